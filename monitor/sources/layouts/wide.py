"""Wide tables: a column a series or ticker beside the dates, or a column a period."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.sources.cells.dates import is_date, part_of_year
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import renamed, tidy
from monitor.sources.cells.numbers import is_number, is_numeric
from monitor.sources.cells.rows import FIGURE, NUMBER_LIKE, YEAR, calendar_columns, read_table
from monitor.sources.cells.table import Table, some

# What pandas calls an index that it saved and reread, and Datastream a request that failed.
NO_NAME = re.compile(r"Unnamed: \d+|#ERROR")
# R, Stata and databases allow no name to start with a digit, and put something before it.
BEFORE_PERIOD = re.compile(r"(?i)^([xyf_]|(amount|value)[_ ]?)(?=\d{4})")
# The label of a row above the dates tells what the row holds. The best names come first.
CODE_ROW = re.compile(r"(series|data)?(code|id|key)|mnemonic|(ticker|symbol)s?|ric|データコード")
DATE_ROW = re.compile(r".*(date|datum|stichtag|fecha|data|zeit|time|index|obs)s?")
NAME_ROW = re.compile("security|name")
LABELS = (CODE_ROW, DATE_ROW, NAME_ROW, re.compile(""), re.compile(".*"))
DESCRIPTION_ROW = re.compile(
    r"(unit|einheit|currency|frequency|period$|source|transform|factor|decimal|multiplier|scale"
    r"|start|end|last|update|export|download|note|comment|seasonal).*"
)


@dataclass(frozen=True, kw_only=True)
class Headings:
    """The rows above a column of dates that could name the columns beside it."""

    key: str  # our name for the dates
    date_column: int
    rows: list[Header]
    width: int  # how many values the first dated row has

    def label(self, row: Header) -> str:
        return plain(row.title(self.date_column))

    def rank(self, row: Header) -> int:
        return next(at for at, label in enumerate(LABELS) if label.fullmatch(self.label(row)))

    def names(self, row: Header) -> dict[int, str]:
        """A row's names by column, less those of the dates and those that the options set aside."""
        taken = {self.date_column, *calendar_columns(row)}
        # A series may be a trend, but no price is.
        before = len(row.names) if self.key == "date" else self.date_column
        taken |= {at for at in range(before) if _counts_rows(row, at, self.date_column)}
        if row.has(self.key) or row.options.ignore:
            taken |= row.set_aside
        named = (at for at in row.named if at not in taken)
        return {at: row.names[at] for at in named if not NO_NAME.fullmatch(row.names[at])}

    @property
    def full_rows(self) -> list[Header]:
        """Those with a name for each value, where a title or a detail of the export has fewer."""
        counts = (len({*row.named} - {self.date_column}) for row in self.rows)
        pairs = zip(self.rows, counts, strict=True)
        return [
            row for row, count in pairs if count >= self.width or not self.rank(row)
        ] or self.rows

    @property
    def names_row(self) -> Header:
        """The last row that heads the dates, or else the one with the best label."""
        rows = self.full_rows
        if dated := [row for row in rows if row.has(self.key)]:
            codes = (row for row in rows if row.row > dated[-1].row and not self.rank(row))
            return next(codes, dated[-1]) if self.key == "date" else dated[-1]
        # Above a table of one column, any `Title,text` would fit, so the nearest is taken.
        nearest_first = rows[::-1] if self.width == 1 and all(map(self.label, rows)) else rows
        return min(nearest_first, key=self.rank)

    def read(self, header: Header, values: dict[str, int], **keys: int) -> Table:
        """The dates, any further `keys`, and those of the `values` that hold numbers."""
        if not values:
            raise header.fault("there is no column of values beside the dates")
        below = header.sheet.head[header.row + 1 :]
        rows = (replace(header, row=header.row + 1 + at) for at in range(len(below)))
        skip = next((at for at, row in enumerate(rows) if _holds_data(row, self.date_column)), 0)
        keys[self.key] = self.date_column
        skip = 0 if header.has(self.key) and header.row == self.names_row.row else skip
        return _without_text_columns(read_table(header, keys, values, skip=skip, numeric=True))

    def read_by_names(self, header: Header, **keys: int) -> Table:
        """Every column of numbers, under its name in that row."""
        names = {at: name for at, name in self.names(header).items() if at not in keys.values()}
        refuse_repeated_names(header, [self.key, *keys, *names.values()])
        for column in range(self.date_column + 1, len(header.names)):
            if not header.names[column] and is_number(header.cell_below(column)):
                raise header.fault(f"column {column + 1} has values but no name")
        return self.read(header, {name: at for at, name in names.items()}, **keys)


def headings_of(header: Header, key: str) -> Headings | None:
    """Those of the header's sheet, if dates run down a column named for them, or else the first."""
    column, width, dates_named = 0, 1, None
    rows: list[Header] = []
    for number in range(len(header.sheet.head)):
        row = replace(header, row=number)
        if len(row.named) > 1 and is_date(row.title(column)):
            width, dates_named = len(row.named) - 1, None
            break
        if dates_named and _holds_data(row, column):
            break
        if len(row.named) > 1 and (named := row.find(key)) is not None:
            column, dates_named = named, row
        rows.append(row)
    else:
        rows = rows[: dates_named.row + 1] if dates_named else []
    if (dates_named and period_columns(dates_named)) or any(map(blocks_of, rows)):
        return None
    rows = [row for row in rows if _could_name_columns(row, key, column)]
    return Headings(key=key, date_column=column, rows=rows, width=width) if rows else None


def _could_name_columns(row: Header, key: str, date_column: int) -> bool:
    names = [row.names[at] for at in row.named if at != date_column]
    if not names or _holds_data(row, date_column):
        return False
    if row.find(key) == date_column:
        return True
    is_description = DESCRIPTION_ROW.fullmatch(plain(row.title(date_column)))
    return not is_description and not (row.row and all(map(is_date, names)))


def _holds_data(row: Header, date_column: int) -> bool:
    """Whether the row has a date, or else numbers beside what may be a mistyped one."""
    cell = row.title(date_column)
    is_dated = FIGURE.match(cell) or part_of_year(cell, "q") != cell
    return is_date(cell) or bool(is_dated and any(map(is_number, row.names[1:])))


def _counts_rows(header: Header, column: int, date_column: int) -> bool:
    if header.cell_below(column) not in ("0", "1"):
        return False
    cells, first = header.first_cells(column), int(header.cell_below(column))
    is_long = len(cells) >= (3 if column < date_column else 10)
    return is_long and cells == [str(first + at) for at in range(len(cells))]


def _without_text_columns(table: Table) -> Table:
    """Leave out columns such as comments. One number among words makes it one with faults."""
    numbers = {name: cells for name, cells in table.values.items() if not _is_text(cells)}
    if not numbers:
        return table
    if words := [name for name in table.values if name not in numbers]:
        table.header.log.notes.append(f"left out columns without numbers: {some(words)}")
    return replace(table, values=numbers)


def _is_text(cells: pa.ChunkedArray) -> bool:
    if is_numeric(cells) or cells.null_count == len(cells) or str(cells[-1].as_py())[:1].isdigit():
        return False
    return not pc.any(pc.match_substring_regex(cells.cast(pa.string()), NUMBER_LIKE)).as_py()


def refuse_repeated_names(header: Header, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise header.fault(f"{count} columns are named {name!r}")


def blocks_of(header: Header) -> list[range]:
    """The columns of each table, if several stand side by side with dates of their own."""
    title = plain(header.title(0))
    if not DATE_ROW.fullmatch(title) or header.options.columns:
        return []
    firsts = [at for at in header.named if plain(re.sub(r"\.\d+$", "", header.names[at])) == title]
    if len(firsts) < 2 or not any(is_date(header.cell_below(at)) for at in firsts[1:]):
        return []
    return [range(start, stop) for start, stop in pairwise([*firsts, len(header.names)])]


def blocks_in_turn(header: Header, chosen: dict[str, int], *names: str) -> Header:
    """Tables that stand side by side, one below the other.

    Args:
        header: Their row of names.
        chosen: For each series or ticker, its column of values.
        names: What to call the columns of names, dates and values.
    """
    starts = {at: block.start for block in blocks_of(header) for at in block}
    sides = [starts[at] for at in chosen.values()], list(chosen.values())
    read = sorted({*sides[0], *sides[1]})
    body = header.sheet.body(header.row + 1, read, header.width)
    cells = dict(zip(read, body.columns, strict=True))
    columns = [pa.array(list(chosen)).take(np.arange(len(chosen)).repeat(len(body.row_numbers)))]
    dated = np.zeros(len(columns[0]), bool)  # A shorter table leaves rows that hold nothing.
    for side in sides:
        columns.append(pa.concat_arrays([chunk for at in side for chunk in cells[at].chunks]))
        dated |= np.asarray(pc.match_substring_regex(columns[-1].fill_null(""), NUMBER_LIKE))
    kept = {name: column.filter(dated) for name, column in zip(names, columns, strict=True)}
    return header.over(kept, np.tile(body.row_numbers, len(chosen))[dated])


def period_columns(header: Header) -> dict[str, int]:
    """The columns that a period heads, under keys that keep repeated ones apart."""
    dated = (column for column in header.named if is_date(period_label(header, column)))
    return {f"{header.names[column]} ({column + 1})": column for column in dated}


def period_label(header: Header, column: int) -> str:
    """A column's name as a period. A bare quarter or month takes its year from the row above."""
    name = header.names[column]
    if header.row and (part := part_of_year(name, "m")) != name:
        years = [tidy(cell) for cell in header.sheet.head[header.row - 1][1 : column + 1] if cell]
        if years and YEAR.fullmatch(years[-1]):
            return years[-1] + part
    return BEFORE_PERIOD.sub("", name)


def stacked(table: Table, key: str, labels: list[str]) -> Table:
    """The table's keys once for each label, which becomes a further key. It has no values.

    Its rows match `read_numbers(table).reshape(-1)`, if there is a label for each value column.
    """
    keys = {
        name: renamed(np.tile(column.indices, len(labels)), column.dictionary)
        for name, column in table.keys.items()
    }
    keys[key] = renamed(np.arange(len(labels)).repeat(len(table)), pa.array(labels, pa.string()))
    row_numbers = np.tile(table.row_numbers, len(labels))
    titles = {key: key, **table.titles}
    return replace(table, keys=keys, values={}, titles=titles, row_numbers=row_numbers)
