"""Wide tables: a column a series or ticker beside the dates, or a column a period."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import renamed, tidy
from monitor.sources.cells.numbers import is_number, is_numeric
from monitor.sources.cells.rows import (
    FIGURE,
    NUMBER_LIKE,
    YEAR,
    calendar_columns,
    part_of_year,
    read_table,
)
from monitor.sources.cells.table import Table, listed, shown
from monitor.sources.layouts.fields import closing_column, field_of

# What pandas calls an index that it saved and reread, and Datastream a request that failed.
NO_NAME = re.compile(r"Unnamed: \d+|#ERROR")
# R, Stata and databases allow no name to start with a digit, and put something before it.
BEFORE_PERIOD = re.compile(r"(?i)^([xyf_]|(amount|value)[_ ]?)(?=\d{4})")
# The first cell of a row above the dates tells what the row holds.
CODE_ROW = re.compile(r"(series|data)?(code|id|key)|mnemonic|ticker|symbol|security|データコード")
DATE_ROW = re.compile(r".*(date|datum|stichtag|fecha|data|zeit|time|index|obs)")
DESCRIPTION_ROW = re.compile(
    r"(unit|einheit|currency|frequency|period$|source|transform|factor|decimal|multiplier|scale"
    r"|start|end|last|update|export|download|note|comment|seasonal).*"
)


def heads_dates(header: Header, date: str) -> bool:
    """Whether dates follow in the date column, at once or under rows of description.

    A line of export details such as `Date,2024-05-01` has the real header below it.
    """
    column = header.find(date) or 0
    for row, cells in enumerate(header.sheet.head[header.row + 1 :], start=header.row + 1):
        if column < len(cells) and is_date(tidy(cells[column])):
            break
        if replace(header, row=row).has(date):
            return False
    return len(header.named) > 1


def heads_unnamed_dates(header: Header) -> bool:
    """Whether this row names the columns beside a first column of dates, whatever its own name.

    Of several rows that could, one of codes comes first, then one that names the dates.
    """
    if header.options.columns or not _could_name_columns(header):
        return False
    rows = (replace(header, row=row) for row in range(len(header.sheet.head)))
    above: list[Header] = []
    for row in rows:
        if is_date(row.title(0)) and len(row.names) > 1:
            break
        above.append(row)
    else:
        return False
    if any(map(_holds_data, above[header.row :])):
        return False
    width = max(len(row.named) - bool(row.title(0)), 1)
    fit = [h for h in above if _could_name_columns(h) and len(h.named) - bool(h.title(0)) >= width]
    fit = [each for each in fit if not names_fields(each)] or fit
    for corner in (CODE_ROW, DATE_ROW, re.compile(".*")):
        if found := [each for each in fit if corner.fullmatch(plain(each.title(0)))]:
            # Above a table of one column, any `Title,text` would fit.
            return header.row == found[-1 if width == 1 and found[0].title(0) else 0].row
    return False


def _could_name_columns(header: Header) -> bool:
    names = [header.names[column] for column in header.named if column]
    if not names or is_date(header.title(0)) or DESCRIPTION_ROW.fullmatch(plain(header.title(0))):
        return False
    return not (header.row and all(map(is_date, names)))


def _holds_data(row: Header) -> bool:
    """As a first row does whose date is mistyped."""
    return bool(FIGURE.match(row.title(0))) and any(map(is_number, row.names[1:]))


def names_fields(header: Header) -> bool:
    """Whether the columns after the first are fields such as `Close` or `PX_LAST`."""
    columns = [column for column in header.named if column]
    if len(columns) == 1 and not re.search("(?i)close|last", header.names[columns[0]]):
        return False  # `Price` alone is a series' name.
    is_field = all(field_of(header.names[column]) for column in columns)
    return is_field and closing_column(header, columns) is not None


def wide_table(header: Header, key: str, *, date_column: int, skip: int = 0, **keys: int) -> Table:
    """The date column as `key`, any further `keys`, and every column of numbers by its name."""
    keys = {key: date_column, **keys}
    taken = {*keys.values(), *calendar_columns(header), *header.set_aside}
    taken |= {column for column in range(date_column) if _counts_rows(header, column)}
    columns = [
        column
        for column in header.named
        if column not in taken and not NO_NAME.fullmatch(header.names[column])
    ]
    if not columns:
        raise header.fault("there is no column of values beside the dates")
    names = [header.names[column] for column in columns]
    refuse_repeated_names(header, [*keys, *names])
    _refuse_unnamed_values(header, date_column)
    values = dict(zip(names, columns, strict=True))
    return _without_text_columns(read_table(header, keys, values, skip=skip, numeric=True))


def refuse_repeated_names(header: Header, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise header.fault(f"{count} columns are named {name!r}")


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


def blocks_of(header: Header) -> list[range]:
    """The columns of each table, if several stand side by side with dates of their own."""
    title = plain(header.title(0))
    if not DATE_ROW.fullmatch(title.removesuffix("s")) or header.options.columns:
        return []
    firsts = [at for at in header.named if plain(re.sub(r"\.\d+$", "", header.names[at])) == title]
    if len(firsts) < 2 or not any(is_date(header.cell_below(at)) for at in firsts[1:]):
        return []
    return [range(start, stop) for start, stop in pairwise([*firsts, len(header.names)])]


def blocks_in_turn(header: Header, chosen: list[tuple[str, int, int]], *names: str) -> Header:
    """Tables that stand side by side, one below the other.

    Args:
        header: Their row of names.
        chosen: For each series or ticker, its name, its column of dates and its column of values.
        names: What to call those three columns.
    """
    subjects, dates, values = zip(*chosen, strict=True)
    refuse_repeated_names(header, list(subjects))
    read = sorted({*dates, *values})
    body = header.sheet.body(header.row + 1, read, header.width)
    cells = dict(zip(read, body.columns, strict=True))
    columns = [pa.array(subjects).take(np.arange(len(chosen)).repeat(len(body.row_numbers)))]
    dated = np.zeros(len(columns[0]), bool)  # A shorter table leaves rows that hold nothing.
    for side in (dates, values):
        columns.append(pa.concat_arrays([chunk for at in side for chunk in cells[at].chunks]))
        dated |= np.asarray(pc.match_substring_regex(columns[-1].fill_null(""), NUMBER_LIKE))
    kept = {name: column.filter(dated) for name, column in zip(names, columns, strict=True)}
    return header.over(kept, np.tile(body.row_numbers, len(chosen))[dated])


def name_above(header: Header, block: range) -> str:
    """The nearest title over one of several tables that stand side by side."""
    rows = reversed(header.sheet.head[: header.row])
    return next((tidy(cell) for row in rows for cell in row[block.start : block.stop] if cell), "")


def _counts_rows(header: Header, column: int) -> bool:
    cells = header.first_cells(column)
    counts = ([str(first + at) for at in range(len(cells))] for first in (0, 1))
    return len(cells) > 2 and cells in counts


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
    read = (*table.header.options.ignore, *(table.titles[name] for name in table.values))
    header = table.header.with_options(ignore=read)
    return replace(
        table, header=header, keys=keys, values={}, titles=titles, row_numbers=row_numbers
    )


def _refuse_unnamed_values(header: Header, date_column: int) -> None:
    for column in range(date_column + 1, len(header.names)):
        if not header.names[column] and is_number(header.cell_below(column)):
            raise header.fault(f"column {column + 1} has values but no name")


def _without_text_columns(table: Table) -> Table:
    """Such as comments. One number among the words makes it a column of numbers, with faults."""
    numbers = {name: cells for name, cells in table.values.items() if not _is_text(cells)}
    if not numbers:
        return table
    if words := [name for name in table.values if name not in numbers]:
        note = f"left out columns without numbers: {listed([*map(shown, words[:10])], len(words))}"
        table.header.account.notes.append(note)
    return replace(table, values=numbers)


def _is_text(cells: pa.ChunkedArray) -> bool:
    if is_numeric(cells):
        return False
    if cells.null_count == len(cells) or str(cells[-1].as_py())[:1].isdigit():
        return False
    return not pc.any(pc.match_substring_regex(cells.cast(pa.string()), NUMBER_LIKE)).as_py()
