"""What a user can tell the readers, where a file does not settle it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from monitor.core.formulas import Formula
from monitor.core.models import Frozen
from monitor.kinds import COLUMNS, COMPANIONS, Kind

Decimal = Literal["point", "comma"]
ECB_KEY = r"[A-Z]\w*\.[ABDHMQSW](?:\.\w+){2,}"

DateOrder = Literal["day-first", "month-first"]
Quotation = Literal["prices", "returns", "percent-returns", "log-returns"]
DateOrigin = Literal["spreadsheet", "sas", "unix"]


def _listed(given: object) -> object:
    """One value may stand without brackets, and a number without quotation marks."""
    values = given if isinstance(given, list | tuple) else [given]
    return [str(value) if type(value) is int else value for value in values]


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, tuple) and isinstance(new, list):
        return tuple(dict.fromkeys((*old, *new)))
    return new


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
FormulaText = Annotated[str, AfterValidator(lambda text: Formula(text).text)]


class ReadOptions(Frozen):
    layout: str | None = Field(
        default=None, description="The layout, as a dry run names it, where two fit the file."
    )
    columns: dict[str, str | Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        default_factory=dict,
        description="The file's own name for each template column, "
        "or several whose cells make one name together.",
    )
    accounts: dict[str, FormulaText] = Field(
        default_factory=dict,
        description="For each amount of the template, a formula of the file's columns or items.",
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
        return self.model_validate(_merged(self.model_dump(exclude_unset=True), settings))

    def for_kind(self, kind: Kind) -> Self:
        """A dataset's options as they apply to one of its files, which may be a list beside it."""
        if not any(kind in lists for lists in COMPANIONS.values()):
            return self
        shares_names = kind in (Kind.SECTORS, Kind.MERGERS) and {*self.columns} <= {*COLUMNS[kind]}
        unset = dict[str, object](
            accounts={}, only={}, without={}, add_up=(), ignore=(), layout=None
        )
        return self.model_copy(update={**unset, "columns": self.columns if shares_names else {}})
