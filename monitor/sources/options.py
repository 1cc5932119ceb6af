"""What a user can tell the readers, where a file does not settle it."""

import calendar
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from monitor.core.formulas import Formula
from monitor.core.models import Frozen
from monitor.kinds import COLUMNS, COMPANIONS, Kind

Decimal = Literal["point", "comma"]
ECB_KEY = r"[A-Z]\w*\.[ABDHMQSW](?:\.\w+){2,}"

DateOrder = Literal["day-first", "month-first"]
Quotation = Literal["prices", "returns", "percent-returns", "log-returns"]
DateOrigin = Literal["spreadsheet", "sas", "unix"]
PeriodLabel = Annotated[
    str, Field(pattern=r"^\d{4}(Q[1-4]|-(0[1-9]|1[0-2]))?$", coerce_numbers_to_str=True)
]

THOUSANDS_IN = {"units": 1e-3, "thousands": 1.0, "millions": 1e3, "billions": 1e6}
PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.toml"))}


def _as_texts(given: object) -> object:
    """A list of texts.

    One value may stand without brackets, and a number without quotation marks.
    """
    values = given if isinstance(given, list | tuple) else [given]
    return [str(value) if type(value) is int else value for value in values]


def _add_to(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _add_to(old.get(key), value) for key, value in new.items()}
    if isinstance(old, tuple) and isinstance(new, list):
        return tuple(dict.fromkeys((*old, *new)))
    return new


def _account(text: str) -> str:
    if numbers := Formula(text).bare_numbers:
        raise ValueError(
            f"{numbers[0]} is a bare number: put a code in backticks, as `{numbers[0]}`"
        )
    return text


def _month_number(given: object) -> object:
    months = [name.lower() for name in calendar.month_name]
    return (
        months.index(given.lower()) if isinstance(given, str) and given.lower() in months else given
    )


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
FormulaText = Annotated[str, AfterValidator(_account)]
Account = Annotated[
    Annotated[FormulaText, Tag("formula")]
    | Annotated[dict[PeriodLabel, FormulaText], Tag("by period")],
    Discriminator(lambda given: "by period" if isinstance(given, dict) else "formula"),
]
IncomeYear = Literal["calendar", "half-year", "period"] | Annotated[int, Field(ge=1, le=12)]


class Collected(Frozen):
    names: Texts = Field(description="Columns or items, which a file of other periods may lack.")
    since: PeriodLabel | None = Field(default=None, description="Their first period.")
    until: PeriodLabel | None = Field(default=None, description="Their last period.")
    among: int = Field(
        default=0, ge=0, description="Where this many banks all leave one blank, it is missing."
    )


class ReadOptions(Frozen):
    preset: str | None = Field(
        default=None,
        description="A publisher's settings, which these add to. Unset: by the columns.",
    )
    layout: str | None = Field(
        default=None, description="The layout, as a dry run names it, where two fit the file."
    )
    columns: dict[str, str | Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        default_factory=dict,
        description="The file's own name for each template column, "
        "or several whose cells make one name together.",
    )
    accounts: dict[str, Account] = Field(
        default_factory=dict,
        description="For each amount of the template, a formula of the file's columns or items, "
        "or a table of formulas by their first periods.",
    )
    optional: Texts = Field(
        default=(), description="Columns or items that a file may lack. `*` stands for any text."
    )
    collected: tuple[Collected, ...] = Field(
        default=(), description="Columns or items that begin or end at a period."
    )
    extracts: bool = Field(
        default=False,
        description="A file may lack all the columns of an account, which is then left out.",
    )
    required: Texts = Field(default=(), description="Accounts without which a filing is left out.")
    needs: Texts = Field(default=(), description="In a preset, the columns by which it is picked.")
    source: Literal["template", "fdic", "ffiec", "fr-y9c"] = Field(
        default="template", description="The US report, whose rules and breaks then apply."
    )
    period: Annotated[str, BeforeValidator(str)] | None = Field(
        default=None, description="Of balance sheets with no column for it. Unset: from the name."
    )
    income_year: Annotated[IncomeYear | None, BeforeValidator(_month_number)] = Field(
        default=None,
        description="Over which income adds up: calendar, half-year, period, or the month in which "
        "the year starts. Unset: calendar, unless the figures contradict it.",
    )
    dated_day_after: bool = Field(
        default=False, description="A balance sheet of 1 January is that of 31 December."
    )
    only: dict[str, Texts] = Field(
        default_factory=dict, description="By column, the values whose rows are read."
    )
    without: dict[str, Texts] = Field(
        default_factory=dict, description="By column, the values whose rows are left out."
    )
    add_up: Texts = Field(
        default=(), description="Columns, such as a branch, over which amounts are added up."
    )
    ignore: Texts = Field(
        default=(), description="Columns that do not bear on the amounts, whatever they hold."
    )
    totals: dict[str, Texts] = Field(
        default_factory=dict,
        description="Under `bank`, `lender`, `borrower`, `ticker` or a column that is added up, "
        "the names that stand for the sum of others, and are left out.",
    )
    not_totals: dict[str, Texts] = Field(
        default_factory=dict, description="Likewise, the names that only look like totals."
    )
    date_origin: DateOrigin | None = Field(
        default=None,
        description="For dates given as counts of days: from 1899 (spreadsheet), "
        "1960 (sas, also Stata) or 1970 (unix, also R).",
    )
    date_order: DateOrder | None = Field(
        default=None, description="How to read 03/04/2020, where no other date settles it."
    )
    decimal: Decimal | None = Field(
        default=None, description="The decimal mark, where no number settles it."
    )
    encoding: str | None = Field(
        default=None, description="The text encoding, such as cp1252. Detected if unset."
    )
    sheet: str | None = Field(
        default=None, description="The one sheet of a workbook to read. Unset: all that fit."
    )
    frequency: Literal["daily", "monthly", "quarterly", "yearly"] | None = Field(
        default=None,
        description="The period that a date stands for in series and loans. "
        "Unset: the spacing of the dates decides.",
    )
    amounts_in: Literal["units", "thousands", "millions", "billions"] = Field(
        default="thousands", description="The unit of amounts in the balance-sheet template."
    )
    quoted_as: Quotation = Field(
        default="prices", description="What the numbers in a table of prices are."
    )

    def merged(self, settings: Mapping[str, object]) -> Self:
        """These options with further ones. Tables and lists are added to, and not replaced."""
        return self.model_validate(_add_to(self.model_dump(exclude_unset=True), settings))

    def for_kind(self, kind: Kind) -> Self:
        """A dataset's options as they apply to one of its files, which may be a list beside it."""
        if not any(kind in lists for lists in COMPANIONS.values()):
            return self
        shares_names = kind in (Kind.SECTORS, Kind.MERGERS) and {*self.columns} <= {*COLUMNS[kind]}
        unset = dict[str, object](
            accounts={},
            only={},
            without={},
            add_up=(),
            ignore=(),
            layout=None,
            preset=None,
            period=None,
        )
        return self.model_copy(update={**unset, "columns": self.columns if shares_names else {}})
