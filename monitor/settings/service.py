"""Settings of the page, the briefing, scheduled jobs and downloads."""

from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr

from monitor.core.models import Frozen
from monitor.core.users import Role
from monitor.kinds import Kind
from monitor.settings.alerts import Addresses
from monitor.sources.options import ECB_KEY

WebAddress = Annotated[
    str,
    Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$"),
    AfterValidator(lambda address: address.rstrip("/")),
]
Account = Annotated[
    str, Field(pattern=r"^(\*@[^\s@*]+|[^@*]+(@[^\s@*]+)?)$"), AfterValidator(str.lower)
]


class SignIn(Frozen):
    issuer: WebAddress = Field(description="The OpenID Connect provider's issuer address.")
    client_id: str = Field(description="The page's client id at the provider.")
    client_secret: SecretStr = Field(description="The page's client secret at the provider.")
    allowed: tuple[Account, ...] = Field(
        default=(), description="Analysts, beside those under `roles`."
    )
    hours: float = Field(default=12, gt=0, description="How long a sign-in lasts.")


class Roles(Frozen):
    """Each lists email addresses, a proxy's user names, or `*@domain` for all others there."""

    readers: tuple[Account, ...] = Field(
        default=(), description="Who sees what a masked briefing shows, and no more."
    )
    analysts: tuple[Account, ...] = Field(
        default=(), description="Who sees banks, and comments, reviews and drafts."
    )
    approvers: tuple[Account, ...] = Field(
        default=(), description="Analysts who approve others' drafts. Default: every analyst."
    )
    operators: tuple[Account, ...] = Field(
        default=(), description="Who handles loads and datasets, and makes backups."
    )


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
    page_proxy_role: Role = Field(
        default=Role.READER,
        description="Everyone's role behind a trusted proxy with no `page_user_header`.",
    )
    sign_in: SignIn | None = Field(
        default=None, description="Ask readers to sign in with OpenID Connect."
    )
    roles: Roles = Field(default_factory=Roles, description="Who may do what, once signed in.")
    briefing_to: Addresses = Field(default=(), description="Who gets the briefing each quarter.")
    briefing_masks_names: bool = Field(
        default=True, description="Mask banks' names in the briefing that goes out by mail."
    )
    briefing_needs_approval: bool = Field(
        default=True,
        description="The scheduled briefing waits as a draft until someone approves it. "
        "`mail_to` and the approvers are told.",
    )


BOJ_CODE = r"[A-Z0-9]+'[\w@%]+"
# FRED's terms require these very words.
FRED_NOTICE = (
    "This product uses the FRED® API but is not endorsed or certified by the Federal Reserve "
    "Bank of St. Louis."
)

Publisher = Literal["fred", "bond-premium", "ecb", "boj", "bis", "fdic", "french", "world-bank"]

Year = Annotated[int, Field(ge=1900, le=2200)]
Dataset = Annotated[str, Field(pattern=r"^\w[\w .-]*$")]


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None


class DownloadSettings(Frozen):
    skip: tuple[Publisher, ...] = Field(default=(), description="Publishers never to contact.")
    timeout_seconds: float = Field(
        default=60, gt=0, description="The longest silence. A whole reply may take ten times this."
    )
    attempts: int = Field(default=4, ge=1, le=10, description="Tries of one request.")
    pause_seconds: float = Field(
        default=0.6,
        ge=0,
        description="The least time between requests to a publisher. A retry waits four times "
        "this, and then twice as long each time.",
    )

    fred_url: WebAddress = Field(
        default="https://fred.stlouisfed.org/graph/fredgraph.csv", description="FRED without a key."
    )
    fred_api_url: WebAddress = Field(
        default="https://api.stlouisfed.org/fred", description="FRED with a key."
    )
    fred_series: tuple[Annotated[str, Field(pattern=r"^[A-Z0-9_]+$")], ...] = Field(
        default=(), description="More FRED series to fetch, such as a driver of your own."
    )
    bond_premium_url: WebAddress = Field(
        default="https://www.federalreserve.gov/econres/notes/feds-notes/ebp_csv.csv",
        description="The Federal Reserve's file of the excess bond premium.",
    )
    ecb_url: WebAddress = Field(
        default="https://data-api.ecb.europa.eu/service", description="The ECB's data service."
    )
    ecb_series: tuple[Annotated[str, Field(pattern=f"^{ECB_KEY}$")], ...] = Field(
        default=(), description="ECB series to fetch though no analysis reads them, by full key."
    )
    boj_url: WebAddress = Field(
        default="https://www.stat-search.boj.or.jp/api/v1",
        description="The Bank of Japan's time-series service.",
    )
    boj_series: tuple[Annotated[str, Field(pattern=f"^{BOJ_CODE}$")], ...] = Field(
        default=("CO'TK99F1000601GCQ01000", "CO'TK99F2000601GCQ01000"),
        description="Bank of Japan series to fetch though no analysis reads them, as DB'CODE. "
        "Default: TANKAN business conditions of large manufacturers and of other large firms.",
    )
    bis_url: WebAddress = Field(
        default="https://stats.bis.org/api/v2", description="The BIS's data service."
    )

    fdic_url: WebAddress = Field(default="https://api.fdic.gov/banks", description="FDIC BankFind.")
    fdic_system: Dataset = Field(default="fdic-banks", description="The system that it fills.")
    fdic_first_year: Year = Field(default=2002, description="The first year of filings.")
    fdic_minimum_assets: int = Field(
        default=0, ge=0, description="The smallest bank to fetch, in thousands of dollars."
    )
    french_url: WebAddress = Field(
        default="https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp/"
        "49_Industry_Portfolios_daily_CSV.zip",
        description="A file of daily industry returns in Kenneth French's library.",
    )
    french_market: Dataset = Field(default="us-industries", description="The market that it fills.")
    french_first_year: Year = Field(default=1990, description="The first year of returns.")
    world_bank_url: WebAddress = Field(
        default="https://api.worldbank.org/v2", description="The World Bank's data service."
    )
    world_bank_book: Dataset = Field(
        default="sovereign-debt", description="The loan book that it fills."
    )
    world_bank_first_year: Year = Field(default=1990, description="The first year of debts.")

    def dataset_of(self, publisher: str) -> tuple[Kind, str] | None:
        """The kind and name of the dataset that a publisher fills; None for one of series."""
        return {
            "fdic": (Kind.BALANCE_SHEETS, self.fdic_system),
            "french": (Kind.PRICES, self.french_market),
            "world-bank": (Kind.LOANS, self.world_bank_book),
        }.get(publisher)


class ServiceSettings(Frozen):
    fred_api_key: SecretStr | None = Field(
        default=None, description="With a key, FRED's series come with every vintage."
    )
    fdic_api_key: SecretStr | None = Field(
        default=None, description="A key for the FDIC's BankFind, should it ask for one."
    )
    downloads: DownloadSettings = Field(
        default_factory=DownloadSettings, description="What to fetch, from where, how patiently."
    )
    jobs: dict[str, dict[str, Any]] = Field(
        default={}, description="Changes to scheduled jobs, by name. A new name adds a job."
    )
    time_zone: Annotated[str, AfterValidator(_known_zone)] = Field(
        default="UTC", description="The zone of the jobs' times, such as Europe/Berlin."
    )
    stop_seconds: float = Field(
        default=20, ge=0, description="How long a running job may go on after SIGTERM."
    )
    heartbeat_url: SecretStr | None = Field(
        default=None,
        description="An address that the scheduler calls while it is well and mail is leaving.",
    )
    heartbeat_seconds: float = Field(default=300, gt=0, description="The time between such calls.")
