"""Settings of the page and the briefing."""

from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from monitor.core.models import Frozen
from monitor.settings.alerts import Addresses

WebAddress = Annotated[
    str,
    Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$"),
    AfterValidator(lambda address: address.rstrip("/")),
]
Readers = Annotated[str, Field(pattern=r"^(\*|[^\s@*]+)@[^\s@*]+$"), AfterValidator(str.lower)]


class SignIn(Frozen):
    issuer: WebAddress = Field(description="The OpenID Connect provider's issuer address.")
    client_id: str = Field(description="The page's client id at the provider.")
    client_secret: SecretStr = Field(description="The page's client secret at the provider.")
    allowed: tuple[Readers, ...] = Field(
        min_length=1, description="Who may read: email addresses, or `*@domain` for a whole domain."
    )
    hours: float = Field(default=12, gt=0, description="How long a sign-in lasts.")


class PageSettings(Frozen):
    page_address: str = Field(
        default="127.0.0.1",
        description="Where the page listens. Beyond loopback, set `sign_in` or a trusted proxy.",
    )
    page_url: WebAddress = Field(
        default="http://127.0.0.1:8501",
        description="The address at which readers open the page. Links in mail lead here.",
    )
    page_trusted_proxy: bool = Field(
        default=False,
        description="Only a proxy that signs readers in can reach the page, so it asks no one.",
    )
    page_user_header: str | None = Field(
        default=None, description="The header in which the trusted proxy names the reader."
    )
    sign_in: SignIn | None = Field(
        default=None, description="Ask readers to sign in with OpenID Connect."
    )
    briefing_to: Addresses = Field(default=(), description="Who gets the briefing each quarter.")
    briefing_masks_names: bool = Field(
        default=True, description="Mask banks' names in the briefing that goes out by mail."
    )
    briefing_needs_approval: bool = Field(
        default=False,
        description="The scheduled briefing waits as a draft until someone approves it. "
        "`mail_to` is told.",
    )
