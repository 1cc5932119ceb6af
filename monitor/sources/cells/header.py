"""A row that may be a sheet's header, and the template's columns in it."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.sources.cells.names import tidy
from monitor.sources.formats.sheet import RearrangedSheet, Sheet
from monitor.sources.options import ReadOptions


def _with_qualifiers(word: str) -> list[str]:
    return [word, *(f"{which}_{word}" for which in ("report", "reporting", "reference", "fiscal"))]


DATE_NAMES = (
    "date",
    "observation_date",
    "time_period",
    *_with_qualifiers("date")[1:],
    "ref_date",
    "as_of_date",
)
YEAR_NAMES = (
    *_with_qualifiers("year"),
    "yr",
    "yy",
    "fyear",
    "fy",
    "jahr",
    "année",
    "año",
    "ano",
    "anno",
    "年",
)
QUARTER_NAMES = (
    *_with_qualifiers("quarter"),
    "qtr",
    "fqtr",
    "q",
    "qq",
    "quartal",
    "trimestre",
    "四半期",
)
MONTH_NAMES = (*_with_qualifiers("month"), "mth", "monat", "mois", "mes", "mês", "mese", "月")
# Other names that a column often has, the most telling first.
SYNONYMS = {
    "period": (*DATE_NAMES, "quarter", "month", *YEAR_NAMES, "qtr", "time"),
    "date": (*DATE_NAMES, "period", "datetime", "timestamp", "dates", "datadate", "trade_date"),
    "year": YEAR_NAMES,
    "quarter": QUARTER_NAMES,
    "month": MONTH_NAMES,
    "known_from": ("realtime_start", "realtime_start_date", "vintage_date", "vintage"),
    "FAILDATE": ("closing_date",),
    "realtime_end": ("realtime_end_date",),
    "series": ("series_id",),
    "value": ("obs_value",),
    "lender": ("lender_id", "bank", "creditor"),
    "borrower": ("borrower_id", "company", "firm", "debtor", "obligor"),
    "ticker": (
        *("symbol", "ticker_symbol", "stock_code", "ts_code", "permno", "tic", "ric", "isin"),
        *("instrument", "security", "name"),
    ),
    "adjusted_close": ("adj_close", "close_adj"),
    "close": ("close_last", "price"),
    "return": ("ret", "returns"),
    "name": ("bank_name", "namefull", "security", "company"),
    "sector": ("gics_sector", "industry"),
    "bank": ("bank_id",),
    "id": ("entity_id", "lei", "lei_code", "bank_id"),
    "parent": ("parent_id",),
    "country": ("country_code",),
    "item": ("item_code", "account"),
}


@dataclass
class ReadingLog:
    """What is told to the user: how a file was understood, and what was left out."""

    understood: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lone_date: date | None = None
    named_after_file: bool = False
    left_out: pd.DataFrame | None = None
    unread: dict[str, list[str]] = field(default_factory=dict)  # some cells of each such column
    dated_on_firsts: bool = False
    never_given: frozenset[str] = frozenset()  # categories that the publisher does not report


@dataclass(frozen=True, kw_only=True)
class Header:
    sheet: Sheet
    row: int  # counted from 0
    file_stem: str
    options: ReadOptions
    confidential: bool = False  # No message or note may quote a cell.
    log: ReadingLog = field(default_factory=ReadingLog)

    @cached_property
    def names(self) -> list[str]:
        return [tidy(cell) for cell in self.sheet.head[self.row]]

    @cached_property
    def named(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if name]

    @cached_property
    def width(self) -> int:
        """How many columns have a heading, in this row or in one above it."""
        rows = (row[: len(self.names)] for row in self.sheet.head[: self.row + 1])
        return max(at for row in rows for at, cell in enumerate(row) if cell.strip()) + 1

    @cached_property
    def _plain_names(self) -> list[str]:
        return [plain(name) for name in self.sheet.head[self.row]]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self._plain_names)

    def title(self, column: int) -> str:
        return self.names[column] if column < len(self.names) else ""

    def find(self, ours: str) -> int | None:
        """The column that the options give for one of ours, or else the one named like it."""
        name = self._their_name(ours)
        return self._plain_names.index(name) if name else None

    def has(self, *ours: str) -> bool:
        return all(map(self._their_name, ours))

    def column_named(self, theirs: str, setting: str) -> int:
        """The column that a setting names, which must be there."""
        if not (count := self._counts[plain(theirs)]):
            raise self.fault(f"`{setting}` names the column {theirs!r}, which is not there")
        if count > 1 and self.names.count(theirs) != 1:
            raise self.fault(f"{count} columns are named {theirs!r}")
        return self.names.index(theirs) if count > 1 else self._plain_names.index(plain(theirs))

    def given(self, ours: str) -> tuple[str, ...]:
        """The columns that the options give for one of ours. `A+B` is two, unless it is one."""
        theirs = self.options.columns.get(ours, ())
        if isinstance(theirs, str):
            return (theirs,) if plain(theirs) in self._counts else tuple(theirs.split("+"))
        return theirs

    @cached_property
    def set_aside(self) -> set[int]:
        """The columns that the options filter by, add up over or ignore."""
        options = self.options
        named = {name: getattr(options, name) for name in ("only", "without", "add_up")}
        used = {self.column_named(title, name) for name in named for title in named[name]}
        ignored = set(map(plain, options.ignore))
        return used | {at for at in self.named if self._plain_names[at] in ignored}

    def with_options(self, **changes: object) -> Self:
        return replace(self, options=self.options.model_copy(update=changes))

    def over(self, columns: dict[str, pa.Array], row_numbers: NDArray[np.int32]) -> Self:
        """A header of those names over rearranged cells, so that a simpler layout can read them."""
        kept = {"amounts_in", "frequency", "date_order", "date_origin", "decimal", "quoted_as"}
        sheet = RearrangedSheet(self.sheet, self.row, columns, row_numbers)
        return replace(
            self, sheet=sheet, options=ReadOptions(**self.options.model_dump(include=kept))
        )

    def name_of_file(self) -> str:
        """For a series that has no other name, less a browser's mark of a second download."""
        self.log.named_after_file = True
        return re.sub(r" ?\(\d\d?\)$", "", self.file_stem)

    def columns(self, *ours: str) -> dict[str, int]:
        """Those that are present, each of which must be there only once."""
        present = {name: column for name in ours if (column := self.find(name)) is not None}
        for column in present.values():
            if (count := self._counts[self._plain_names[column]]) > 1:
                raise self.fault(f"{count} columns are named {self.names[column]!r}")
        return present

    @cached_property
    def rows_below(self) -> list[list[str]]:
        """The first few, less blank ones."""
        return [row for row in self.sheet.head[self.row + 1 :] if any(map(str.strip, row))]

    def cell_below(self, column: int) -> str:
        row = self.rows_below[0] if self.rows_below else []
        return tidy(row[column]) if column < len(row) else ""

    def first_cells(self, column: int) -> list[str]:
        """Those that are filled among the first rows below."""
        cells = (row[column] for row in self.rows_below if column < len(row))
        return list(filter(None, map(tidy, cells)))

    def text_above(self) -> str:
        return " ".join(cell for row in self.sheet.head[: self.row] for cell in row)

    def fault(self, cause: str) -> InputError:
        return InputError(f"row {self.row + 1}: {cause}")

    def _their_name(self, ours: str) -> str:
        if ours in self.options.columns:
            names = [plain(name) for name in self.given(ours)]
            return names[0] if all(name in self._counts for name in names) else ""
        usual = (plain(name) for name in (ours, *SYNONYMS.get(ours, ())))
        return next((n for n in usual if n in self._counts and n not in self._names_in_options), "")

    @cached_property
    def _names_in_options(self) -> set[str]:
        given = (name for ours in self.options.columns for name in self.given(ours))
        return set(map(plain, (*given, *self.options.ignore)))


@lru_cache(2**12)
def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Adj. Close` is `adj_close`."""
    return (name if name.isalnum() else re.sub(r"[\W_]", "", tidy(name))).casefold()
