"""Tables with a date column, and then one column a series or a ticker."""

import re
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import Header
from monitor.sources.cells.numbers import is_numeric
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, listed, shown

ROW_COUNTER = re.compile(r"Unnamed: \d+")  # what pandas calls an index that it saved and reread
NUMBER_LIKE = r"^\PL*\d"


def heads_dates(header: Header, date: str) -> bool:
    """Whether dates follow in the date column, at once or under a row of units.

    A line of export details such as `Date,2024-05-01` has the real header below it.
    """
    column = header.find(date) or 0
    rows = range(header.row + 1, len(header.sheet.head))
    for below in (replace(header, row=row) for row in rows):
        if is_date(below.title(column)):
            break
        if below.has(date):
            return False
    return len(header.named) > 1


def heads_unnamed_dates(header: Header) -> bool:
    """Whether dates start right below in the first column, whatever it is called."""
    if header.options.columns or header.named in ([], [0]):
        return False
    if is_date(header.title(0)) or not is_date(header.cell_below(0)):
        return False
    above = header.sheet.head[header.row - 1] if header.row else []
    # Under a full row, this one could as well hold units, or be a first row with a bad date.
    return sum(bool(cell.strip()) for cell in above) < len(header.named)


def wide_table(header: Header, key: str, *, date_column: int, skip: int = 0) -> Table:
    """The date column as `key`, and every column of numbers under the name that heads it."""
    columns = [
        column
        for column in header.named
        if column != date_column and not ROW_COUNTER.fullmatch(header.names[column])
    ]
    names = [header.names[column] for column in columns]
    refuse_repeated_names(header, [key, *names])
    _refuse_unnamed_values(header, date_column)
    values = dict(zip(names, columns, strict=True))
    return _without_text_columns(read_table(header, {key: date_column}, values, skip=skip))


def refuse_repeated_names(header: Header, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise header.fault(f"{count} columns are named {name!r}")


def _refuse_unnamed_values(header: Header, date_column: int) -> None:
    for column in range(date_column + 1, len(header.names)):
        if not header.names[column] and header.cell_below(column):
            raise header.fault(f"column {column + 1} has values but no name")


def _without_text_columns(table: Table) -> Table:
    """Such as comments. One number among the words makes it a column of numbers, with faults."""
    numbers = {name: cells for name, cells in table.values.items() if not _is_text(cells)}
    if not numbers:
        return table
    if words := [shown(name) for name in table.values if name not in numbers]:
        note = f"left out columns without numbers: {listed(words[:10], len(words))}"
        table.header.account.notes.append(note)
    return replace(table, values=numbers)


def _is_text(cells: pa.ChunkedArray) -> bool:
    if is_numeric(cells):
        return False
    if cells.null_count == len(cells) or str(cells[-1].as_py())[:1].isdigit():
        return False
    return not pc.any(pc.match_substring_regex(cells.cast(pa.string()), NUMBER_LIKE)).as_py()
