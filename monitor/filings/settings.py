"""What users can set under `[filings]`, for every analysis of balance sheets. No NumPy here."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field, field_validator

from monitor.core import periods
from monitor.core.formulas import Formula
from monitor.core.models import Frozen

Name = Annotated[str, Field(pattern=r"^\w+$")]
PERIOD_PATTERN = r"^\d{4}(Q[1-4]|-(0[1-9]|1[0-2]))$"
PeriodLabel = Annotated[str, Field(pattern=PERIOD_PATTERN)]
BankId = Annotated[str, Field(coerce_numbers_to_str=True)]
Source = Literal["fr-y9c", "fdic", "ffiec", "template"]

US_SOURCES = frozenset({"fr-y9c", "fdic", "ffiec"})
US_LARGE_ASSETS = 50e6  # in thousands of dollars
# Prompt corrective action: below these, a US bank is undercapitalised.
US_MINIMUMS: dict[str, float | dict[str, float]] = {
    "total_capital_ratio": {"1992Q4": 0.08},
    "tier_1_ratio": {"1992Q4": 0.04, "2015Q1": 0.06},
    "common_equity_ratio": {"2015Q1": 0.045},
    "leverage_ratio": {"1992Q4": 0.04},
}
HIGHEST_MINIMUM = 2  # any more is a per cent, written for a fraction
GRACE_DAYS = 30  # from a period's release until it is overdue


class FilingsSettings(Frozen):
    currency: str | None = Field(
        default=None,
        max_length=12,
        description="Written before amounts, such as EUR. Unset: USD for US filings.",
    )
    consolidate: bool = Field(
        default=False, description="Add banks up by their topmost parent in entities.csv."
    )
    exclude: tuple[BankId, ...] = Field(
        default=(),
        description="Ids of banks to leave out, such as a subsidiary whose parent also files.",
    )
    exclude_classes: tuple[str, ...] = Field(
        default=("NC", "OI"),
        description="Classes to leave out. These two are the FDIC's uninsured trust companies "
        "and branches of foreign banks.",
    )
    large_assets: float | None = Field(
        default=None,
        ge=0,
        description="A bank is large if it holds a twentieth of the system's assets, or more than "
        "this, in thousands. Unset: $50 billion for US filings, and the share alone for others. "
        "At most the 200 largest are.",
    )
    completeness: float = Field(
        default=0.8,
        ge=0,
        le=1,
        description="A period is incomplete below this share of the last one's banks or assets.",
    )
    deposit_breaks: dict[Source, tuple[PeriodLabel, ...]] = Field(
        default={"fr-y9c": ("2017Q1",), "fdic": ("2010Q1",), "ffiec": ("2010Q1",), "template": ()},
        description="By source, the first periods of a new definition of core deposits.",
    )
    breaks: dict[str, dict[Name, tuple[PeriodLabel, ...]]] = Field(
        default={
            "fdic": {"uninsured_deposits": ("2009Q3", "2010Q4", "2013Q1")},
            "ffiec": {"uninsured_deposits": ("2009Q3", "2010Q4", "2013Q1")},
            "SB": {"non_core_deposits": ("2007Q1",)},
            "SL": {"non_core_deposits": ("2007Q1",)},
            "template": {},
        },
        description="By source or class of bank, and item, the first periods of any other new "
        "definition.",
    )
    chained_breaks: dict[str, dict[Name, tuple[PeriodLabel, ...]]] = Field(
        default={
            source: {"brokered_deposits": ("2018Q2", "2021Q2")} for source in sorted(US_SOURCES)
        },
        description="Like `breaks`, but a position's changes before and after are added up, so "
        "that only the step across is left out.",
    )
    break_size: float = Field(
        default=0.04,
        gt=0,
        description="A break is detected where most of a class of banks move this share of their "
        "assets from one category to another at once. Set it to 1 to detect no such move.",
    )
    release_days: int = Field(
        default=60, ge=0, le=730, description="Days from a period's end to its publication."
    )
    minimums: dict[str, float | dict[PeriodLabel, float]] = Field(
        default={},
        description="Legal minimums, by filed ratio or formula: a fraction, or a table of them by "
        "first period. US filings have the US ones besides. 0 is no minimum.",
    )

    @field_validator("minimums")
    @classmethod
    def _are_fractions(
        cls, minimums: dict[str, float | dict[str, float]]
    ) -> dict[str, float | dict[str, float]]:
        for ratio, given in minimums.items():
            if not Formula(ratio).names:
                raise ValueError(f"{ratio!r} names no item")
            levels = given.values() if isinstance(given, dict) else [given]
            if not all(0 <= level <= HIGHEST_MINIMUM for level in levels):
                raise ValueError(f"{ratio} must be a fraction, such as 0.08 for 8%")
        return minimums

    def minimums_in(self, period: str, is_us: bool) -> dict[str, float]:
        """The legal minimums that hold in a period, by ratio."""
        holding = {}
        for ratio, given in [*(US_MINIMUMS.items() if is_us else ()), *self.minimums.items()]:
            if isinstance(given, dict):
                day = periods.last_day(period)
                begun = [first for first in given if periods.first_day(first) <= day]
                if not begun:
                    continue
                given = given[max(begun, key=periods.first_day)]
            holding[ratio] = given
        return {ratio: minimum for ratio, minimum in holding.items() if minimum}

    def release_day(self, period: str) -> date:
        """The day from which a period's filings count as known."""
        return periods.last_day(period) + timedelta(days=self.release_days)

    def overdue_after(self, published: Sequence[str]) -> date:
        """The day by which the period that follows these should have been loaded."""
        return self.release_day(periods.next_expected(published)) + timedelta(days=GRACE_DAYS)
