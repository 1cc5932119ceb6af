"""The cells under a header, with the row numbers and titles that messages need."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from monitor.core.words import first_few
from monitor.errors import InputError
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import (
    by_row,
    categorical,
    encode_names,
    holds_any,
    in_digits,
    renamed,
    strip_number_format,
)
from monitor.sources.formats.sheet import MAX_NAME_BYTES
from monitor.sources.proposals import Choice, UndeclaredError

Mask = NDArray[np.bool_]

DAMAGED_ID = r"^\d[.,]\d+[eE]\+\d+$"
SPREADSHEET_ERRORS = ("#N/A", "#NV", "#REF!", "#NAME?", "#VALUE!")
MOST_LISTED = 10
MOST_COLUMNS_COMPARED = 40


@dataclass(frozen=True, kw_only=True)
class Table:
    """`keys` hold names and dates, `values` hold numbers; both are looked up by our name."""

    header: Header
    keys: dict[str, pa.DictionaryArray]
    values: dict[str, pa.ChunkedArray]
    titles: dict[str, str]  # the file's name for each column
    row_numbers: NDArray[np.int32]
    skip: int = 0  # rows between the header and the data

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, keep: Mask) -> Self:
        if keep.all():
            return self
        mask = pa.array(keep)
        keys = {k: renamed(v.indices.filter(mask), v.dictionary) for k, v in self.keys.items()}
        values = {name: cells.filter(mask) for name, cells in self.values.items()}
        return replace(self, keys=keys, values=values, row_numbers=self.row_numbers[keep])

    def names(self, key: str, *, required: bool = True) -> "pd.Categorical[Any]":
        """A column of identifiers. One that is not required may be absent, or have gaps."""
        if key not in self.keys:
            return constant("", len(self))
        column = self.keys[key]
        distinct = column.dictionary
        too_long = pc.greater(pc.binary_length(distinct), MAX_NAME_BYTES)
        self.refuse_names(key, too_long, f"is over {MAX_NAME_BYTES} bytes long")
        if required:
            self.refuse_names(key, pc.equal(distinct, ""), "is empty")
            errors = pc.is_in(distinct, pa.array(SPREADSHEET_ERRORS))
            self.refuse_names(key, errors, "is a spreadsheet's error, and no name")
        if key != "name" and _has_exponents(distinct):
            spelt_out = pa.array(map(in_digits, distinct.to_pylist()), pa.string())
            damaged = pc.match_substring_regex(spelt_out, DAMAGED_ID)
            self.refuse_names(key, damaged, "is an identifier that a spreadsheet has rounded")
            column = renamed(column.indices, spelt_out)
        return categorical(strip_number_format(column))

    def tickers(self) -> "pd.Categorical[Any]":
        """In capitals, so that prices and sectors meet however each was typed."""
        names = self.names("ticker")
        capitals = pa.array(map(str.upper, names.categories), pa.string())
        return categorical(renamed(names.codes, capitals))

    def refuse_names(self, key: str, wrong: ArrayLike, cause: str, *choices: Choice) -> None:
        """Raise at the first row whose name is wrong; `wrong` has an entry a distinct name."""
        if np.any(np.asarray(wrong, bool)):
            self.refuse(key, by_row(self.keys[key], wrong), cause, *choices)

    def refuse(self, column: str, wrong: Mask, cause: str, *choices: Choice) -> None:
        if wrong.any():
            raise self.fault(column, int(wrong.argmax()), cause, *choices)

    def fault(self, column: str, position: int, cause: str, *choices: Choice) -> InputError:
        """The error for one cell, with any settings that would let it be read."""
        text = self.cell(column, position)
        place = f"row {self.row_numbers[position]}, column {self.titles[column]!r}"
        quoted = text and not self.header.confidential
        cause = f"{place}: {quote(text) if quoted else 'the cell'} {cause}"
        return UndeclaredError(cause, *choices) if choices else InputError(cause)

    def cell(self, column: str, position: int) -> str:
        value = (self.keys[column] if column in self.keys else self.values[column])[position]
        return str(value.cast(pa.string())).strip() if value.is_valid else ""

    def unread_columns(self) -> list[int]:
        """Those that neither the layout nor the options make use of."""
        header = self.header
        used = {part for title in self.titles.values() for part in (title, *title.split(" + "))}
        return [
            at for at in header.named if header.names[at] not in used and at not in header.set_aside
        ]

    def further(self, columns: Sequence[int]) -> dict[str, pa.DictionaryArray]:
        """More columns of these rows, by title. This reads the sheet again."""
        if not columns:
            return {}
        header = self.header
        body = header.sheet.body(header.row + 1 + self.skip, columns, header.width)
        rows = np.searchsorted(body.row_numbers, self.row_numbers)
        pairs = zip(columns, body.columns, strict=True)
        return {header.names[at]: encode_names(cells.take(rows)) for at, cells in pairs}

    def conflict(self, cause: str, first: int, second: int) -> InputError:
        """The error for two rows, given by number, that state one thing differently."""
        pair = replace(self, row_numbers=np.array([first, second], np.int32))
        for title, cells in pair.further(self.unread_columns()[:MOST_COLUMNS_COMPARED]).items():
            if len(cells.dictionary) > 1:
                choices: list[Choice] = [{"only": {title: [cells[0].as_py()]}}]
                if {"bank", "lender"} & self.keys.keys():
                    choices.append({"add_up": [title]})
                if "date" in self.keys and "ticker" not in self.keys:
                    choices.insert(0, {"columns": {"ticker": title}})
                is_year = "period" in self.keys and self.cell("period", 0).isdecimal()
                if is_year and re.search(r"\d", cells[0].as_py()):
                    choices.append({"columns": {"period": [self.titles["period"], title]}})
                return UndeclaredError(f"{cause}: they differ in {title!r}", *choices)
        return InputError(cause)

    def note_left_out(self, rows: Mask, what: str) -> None:
        if rows.any():
            self.header.log.notes.append(left_out_note(self.row_numbers[rows], what))


def left_out_note(numbers: Sequence[int] | NDArray[np.int32], what: str) -> str:
    noun = "row" if len(numbers) == 1 else "rows"
    first = first_few([str(number) for number in numbers[:MOST_LISTED]], MOST_LISTED, len(numbers))
    return f"left out {len(numbers):,} {noun} {what} ({noun} {first})"


def _has_exponents(names: pa.Array) -> bool:
    return holds_any(names, b"+") and pc.any(pc.match_substring_regex(names, DAMAGED_ID)).as_py()


def constant(name: str, count: int) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([name]))


def quote(text: str) -> str:
    """A cell in quotation marks, cut if it is long."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def some(names: Sequence[str]) -> str:
    """The first few names in quotation marks, and how many more there are."""
    return first_few([quote(name) for name in names[:MOST_LISTED]], MOST_LISTED, len(names))


def without_repeats(
    frame: pd.DataFrame,
    key: Sequence[str],
    place: Callable[[int], str],
    table: Table | None = None,
) -> pd.DataFrame:
    """One row a key. Rows that disagree are an error.

    Args:
        frame: The rows.
        key: The columns that identify a row.
        place: Names a row by its index label.
        table: The cells, if the labels are its row numbers. The error then names the column
            that tells the rows apart.
    """
    if frame.duplicated(key).any():
        frame = frame.drop_duplicates()
        if (repeated := frame.duplicated(key)).any():
            second = frame[repeated].iloc[0]
            same = np.logical_and.reduce([frame[name] == second[name] for name in key])
            rows = frame.index[same][:2]
            what = ", ".join(str(second[name]).removesuffix(" 00:00:00") for name in key)
            cause = f"{' and '.join(map(place, rows))} give different values for {what}"
            raise table.conflict(cause, *rows) if table else InputError(cause)
    return frame.reset_index(drop=True)


def row_place(number: int) -> str:
    return f"row {number}"
