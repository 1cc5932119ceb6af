"""Scenarios, and what else users can set under `[solvency]`. This loads no NumPy."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from monitor.analyses.contract import AnalysisSettings
from monitor.core.models import Frozen
from monitor.filings.settings import FilingsSettings

LoanKind = Literal[
    "construction_loans",
    "commercial_property_loans",
    "multifamily_loans",
    "home_loans",
    "business_loans",
    "credit_card_loans",
    "other_consumer_loans",
    "other_loans",
]
LOAN_KINDS: tuple[LoanKind, ...] = get_args(LoanKind)
RiskSign = Literal["brokered_deposits", "bad_loans", "local_bad_loans"]
RISK_SIGNS: tuple[RiskSign, ...] = get_args(RiskSign)
# The categories of the balance sheet that hold several kinds.
KINDS_IN: dict[str, tuple[str, ...]] = {
    "real_estate_and_business_loans": LOAN_KINDS[:5],
    "consumer_loans": LOAN_KINDS[5:7],
}
LOANS, RATES = "loans", "rates"  # the risks, each with a headline

Share = Annotated[float, Field(ge=0, le=1)]
ScenarioName = Annotated[str, Field(pattern=r"^[\w-]+$")]


class Spread(Frozen):
    """By default that of the bigger US banks in 2008 to 2010, whose mean is close to 1."""

    median: float = Field(
        default=0.84, gt=0, description="The median bank's loan losses, over those at the rates."
    )
    one_in_ten: float = Field(
        default=1.6, gt=0, description="The multiple that one bank in ten exceeds."
    )
    tilts: dict[RiskSign, Annotated[float, Field(ge=0, le=100)]] = Field(
        default={},
        description="The per cent by which both rise for each point of assets that a bank has of "
        "these beyond the mean bank.",
    )

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.one_in_ten <= self.median:
            raise ValueError("one_in_ten must be above the median")
        return self


class LoanLosses(Frozen):
    loss_rates: dict[LoanKind, Share] = Field(
        default={},
        description="The share lost of each kind of loan, over the whole horizon. The rate of "
        "`other_loans` holds for every kind that has none.",
    )
    bad_loans_lost: Share = Field(
        default=0,
        description="The further share lost of repossessed property and of loans that are already "
        "30 days late or more.",
    )
    spread: Spread = Field(default=Spread(), description="How unevenly loan losses fall.")

    def rate_of(self, kind: LoanKind) -> float:
        return self.loss_rates.get(kind, self.loss_rates.get("other_loans", 0.0))


class DepositsLost(Frozen):
    uninsured: Share = Field(default=0, description="The share of uninsured deposits that leaves.")
    insured: Share = Field(default=0, description="The share of insured deposits that leaves.")


class Scenario(LoanLosses):
    title: str = Field(
        default="", description='Its words in a sentence, such as "a crisis like that of 2008".'
    )
    source: str = Field(default="", description="Where its figures come from.")
    known_from: int | None = Field(
        default=None, description="Results for earlier years than this are marked as hindsight."
    )
    years: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="For how long earnings come in. Unset: 1 with `earnings_kept`, else 0.",
    )
    earnings_kept: Share | None = Field(
        default=None,
        description="Of earnings before provisions. Unset: all. A running loss goes on in full.",
    )
    tax_rate: float = Field(
        default=0, ge=0, lt=1, description="On a profit over the horizon. A loss earns no credit."
    )
    rate_rise: float = Field(
        default=0, ge=0, le=0.25, description="The rise in interest rates: 0.03 is three points."
    )
    deposits_lost: DepositsLost = Field(default=DepositsLost(), description="The run.")
    bigger_banks: LoanLosses | None = Field(
        default=None, description="Other loan losses for the banks of `bigger_from` or more."
    )

    @property
    def horizon(self) -> float:
        """In years."""
        return float(self.earnings_kept is not None) if self.years is None else self.years

    def has_hindsight(self, period: str) -> bool:
        """Whether it rests on what happened after a period."""
        return int(period[:4]) < (self.known_from or 0)

    def as_settings(self, name: str) -> str:
        """The scenario as a block for monitor.toml."""
        given = self.model_dump(exclude_defaults=True)
        return "\n".join(_toml_lines(f"solvency.scenarios.{name}", given)) + "\n"


def _toml_lines(heading: str, table: Mapping[str, Any]) -> Iterator[str]:
    yield f"[{heading}]"
    tables = {key: inner for key, inner in table.items() if isinstance(inner, dict)}
    for key in (key for key in table if key not in tables):
        yield f"{key} = {json.dumps(table[key], ensure_ascii=False)}"
    for key, inner in tables.items():
        yield from ("", *_toml_lines(f"{heading}.{key}", inner))


def _built_in() -> dict[str, Scenario]:
    written = tomllib.loads(files(__package__).joinpath("scenarios.toml").read_text("utf-8"))
    return {name: Scenario(**terms) for name, terms in written["solvency"]["scenarios"].items()}


class SolvencySettings(FilingsSettings, AnalysisSettings):
    scenarios: dict[ScenarioName, Scenario] = Field(
        default_factory=_built_in,
        description="Your own scenarios, and your changes to the three built-in ones, by name.",
    )
    loans_scenario: str = Field(
        default="crisis-2008",
        description="The scenario of the headline on loan losses, which prices a crowded loan.",
    )
    rates_scenario: str = Field(
        default="rates-and-run", description="The scenario of the headline on rates and a run."
    )
    bigger_from: float | None = Field(
        default=None,
        ge=0,
        description="The total assets, in thousands, from which a scenario's `bigger_banks` "
        "holds. Unset: 10 billion in US filings, and elsewhere the large banks.",
    )

    def risks(self) -> dict[str, str]:
        """The name of each headline's scenario."""
        return {LOANS: self.loans_scenario, RATES: self.rates_scenario}

    @model_validator(mode="after")
    def _headlines_have_scenarios(self) -> Self:
        for name in {*self.risks().values()} - set(self.scenarios):
            raise ValueError(f"there is no scenario {name!r} among {', '.join(self.scenarios)}")
        return self
