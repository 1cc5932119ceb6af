"""Settings of rules and their delivery."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from monitor.core.models import Frozen
from monitor.settings.events import Event, built_in_events

_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(?:\.[\w-]+)*"
_MAILBOX = re.compile(rf"({_ADDRESS})|[^<>@\r\n]*<({_ADDRESS})>", re.ASCII)
_BETWEEN_COMMAS = re.compile(r'(?:"[^"]*"|[^,;])+')


def bare_address(mailbox: str) -> str:
    """`ann@example.org`, from that or from `Ann <ann@example.org>`."""
    if not (found := _MAILBOX.fullmatch(mailbox.strip())):
        raise ValueError(f"{mailbox.strip()!r} is not a mail address")
    return found[1] or found[2]


def _checked_mailbox(mailbox: str) -> str:
    bare_address(mailbox)
    return mailbox.strip()


def _split(written: object) -> object:
    if isinstance(written, str):
        return [part for part in _BETWEEN_COMMAS.findall(written) if part.strip()]
    return written


Addresses = Annotated[
    tuple[Annotated[str, AfterValidator(bare_address)], ...], NoDecode, BeforeValidator(_split)
]


class AlertSettings(Frozen):
    smtp_url: SecretStr | None = Field(
        default=None,
        description="The mail server: `smtp://host:25`, `smtp+starttls://user:password@host:587` "
        "or `smtps://user:password@host:465`.",
    )
    smtp_ca_file: Path | None = Field(
        default=None,
        description="The PEM file of a private authority that signed the mail server's "
        "certificate. Default: the system's authorities.",
    )
    mail_from: Annotated[str, AfterValidator(_checked_mailbox)] | None = Field(
        default=None, description="The sender of mail. Default: `monitor@` this machine's name."
    )
    mail_to: Addresses = Field(
        default=(), description="Who hears of rules with no recipients of their own."
    )
    webhook_url: SecretStr | None = Field(
        default=None, description="An address to which all alerts are also posted, as JSON."
    )
    delivery_timeout_seconds: float = Field(
        default=30, gt=0, description="How long to wait for the mail server or the webhook."
    )
    rules: tuple[dict[str, Any], ...] = Field(
        default=(), description="Alert rules. One with a default rule's name changes that rule."
    )
    events: tuple[Event, ...] = Field(
        default_factory=built_in_events,
        description="Stress events for backtests and charts. They replace the built-in list.",
    )
    warning_days: int = Field(
        default=365, ge=1, description="How long before an event a backtest credits an alert."
    )
