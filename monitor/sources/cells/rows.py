"""The rows under a header: which hold data, and what their key columns say together."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.words import first_few
from monitor.kinds import ATTRIBUTES
from monitor.sources.cells.dates import is_date, part_of_year
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import (
    TOTAL_WORDS,
    by_row,
    encode_names,
    joined_names,
    renamed,
    tidy,
)
from monitor.sources.cells.numbers import is_number, refuse_mixed_units, unit_columns
from monitor.sources.cells.table import Mask, Table, left_out_note, quote, some
from monitor.sources.formats.sheet import on_all_cores

TOTAL = rf"(?i)^({'|'.join(TOTAL_WORDS)}|.* total|(sub)?total\b.*):?$"
FIGURE = re.compile(r"\W{0,2}(?!000)\d|.*[12]\d{3}")  # but not `'000s`, or `EUR m`
NUMBER_LIKE = r"^\PL*\d"
YEAR = re.compile(r"(?:fy ?)?([12])[,. ]?(\d{3})(?:\.0+)?年?", re.IGNORECASE)
DATE_KEYS = ("period", "date")
OPTIONAL_KEYS = ("maturity", "name", "alias", "parent", "country", *ATTRIBUTES)
# The title of a column that may say which rows count.
STRUCK_OUT = re.compile("delet|cancel|void|exclude|supersed|duplicate|invalid")
FLAG = re.compile(f"{STRUCK_OUT.pattern}|^(is)?(valid|included?|latest|completed)(flag)?$")
MOST_COLUMNS_SHOWN = 25


def read_table(
    header: Header,
    keys: Mapping[str, int | list[int]],
    values: Mapping[str, int],
    *,
    skip: int = 0,
    numeric: bool = False,
) -> Table:
    """The rows of data under a header. Whatever is left out is told in the header's log.

    Rows of description, totals, remarks and those that the options filter out are left out.
    A key that the options build from several columns is joined, and so are a year and a quarter.

    Args:
        header: The row of names.
        keys: The columns of names and dates, by our name for each. Several make one name.
        values: The columns of numbers, by our name for each.
        skip: How many rows below the header to pass over unseen.
        numeric: Whether the values will be read only as numbers, which can be quicker.

    Raises:
        InputError: If a column that is not read shows that amounts are in several units.
    """
    parts = _key_parts(header, keys)
    in_keys = {column for columns in parts.values() for column in columns}
    given = {*header.options.columns}
    values = {
        name: column
        for name, column in values.items()
        if name in given or column not in in_keys | header.set_aside
    }
    units = unit_columns(header, in_keys | header.set_aside)
    filters = _filters(header)
    coded = list({*in_keys, *units, *(column for column, *_ in filters)})
    read = list(dict.fromkeys([*coded, *values.values()]))
    firsts = {name: columns[0] for name, columns in parts.items()}
    skip += _description_rows(header, firsts, values, skip)
    start, width = header.row + 1 + skip, max(header.width, max(read) + 1)
    numbers = {*values.values()} - {*coded} if numeric and header.options.decimal != "comma" else ()
    body = header.sheet.numeric_body(start, read, width, numbers)
    cells = dict(zip(read, body.columns, strict=True))
    encodings = on_all_cores(
        encode_names, [cells[column] for column in coded], len(body.row_numbers)
    )
    names = dict(zip(coded, encodings, strict=True))
    titles = {name: header.title(column) or name for name, column in (firsts | values).items()}
    table = Table(
        header=header,
        keys={name: names[columns[0]] for name, columns in parts.items()},
        values={name: cells[column] for name, column in values.items()},
        titles=titles | {name: " + ".join(map(header.title, parts[name])) or name for name in keys},
        row_numbers=body.row_numbers,
        skip=skip,
    )
    _note_guessed_encoding(table)
    if len(parts.get("period", ())) > 1:
        year, part = parts["period"][:2]
        table.keys["period"] = names[year] = _fill_years_down(names[year], names[part])
    keep = ~(_filler(table) | _repeated_headers(table, parts))
    keep &= _apply_filters(table, keep, filters, names)
    for name in (name for name in parts if len(parts[name]) > 1):
        columns = [names[column] for column in parts[name]]
        if name in DATE_KEYS:
            table.keys[name] = _joined_period(header, columns, parts[name][1])
        else:
            table.keys[name] = joined_names(columns, "." if name == "series" else " / ")
    for column in units:
        refuse_mixed_units(table, keep, header.title(column), names[column])
    table = table.where(keep)
    _describe(table)
    return table


def without_numbers(table: Table) -> Mask:
    """The rows in which no value is a number."""
    return _without_cells_like(table, np.ones(len(table), bool), NUMBER_LIKE)


def calendar_columns(header: Header) -> list[int]:
    """The columns that give a row's year, quarter or month, whether or not they date it."""
    year, *parts = map(header.find, ("year", "quarter", "month"))
    columns = [at for at in parts if at is not None and _holds_parts_of_year(header, at)]
    if year is not None and _most_are(header, year, YEAR):
        columns.append(year)
    columns += [at for at in map(header.find, ("weekday", "day_of_week")) if at is not None]
    return [*columns, *_period_parts(header)]


def _period_parts(header: Header) -> list[int]:
    """The columns of the year, its quarter or month, and the day, where a period is so split."""
    period, year = header.find("period"), header.find("year")
    if period is None or len(header.given("period")) > 1:
        return []
    years = [at for at in (period, year) if at is not None and _most_are(header, at, YEAR)]
    within = [header.find("month"), header.find("quarter"), period]
    parts = [at for at in within if at is not None and _holds_parts_of_year(header, at)]
    if not years or not parts or period not in (*years, *parts):
        return []
    day = header.find("day") if parts[0] == header.find("month") else None
    return [years[0], parts[0]] if day is None else [years[0], parts[0], day]


def _most_are(header: Header, column: int, pattern: re.Pattern[str]) -> bool:
    cells = header.first_cells(column)[:9]
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)


def _holds_parts_of_year(header: Header, column: int) -> bool:
    """Whether the column's cells are quarters or months without their year."""
    cells = header.first_cells(column)[:9]
    return 2 * sum(part_of_year(cell, "q") != cell for cell in cells) >= max(len(cells), 1)


def _key_parts(header: Header, keys: Mapping[str, int | list[int]]) -> dict[str, list[int]]:
    parts = {name: [at] if isinstance(at, int) else at for name, at in keys.items()}
    for name, column in keys.items():
        if len(given := header.given(name)) > 1:
            parts[name] = [header.column_named(theirs, "columns") for theirs in given]
        elif name in DATE_KEYS and column in (split := _period_parts(header)):
            parts[name] = split
    return parts


def _fill_years_down(years: pa.DictionaryArray, parts: pa.DictionaryArray) -> pa.DictionaryArray:
    """Give each row the year above it, where a table has one only beside its first quarter."""
    is_part = [part_of_year(text, "q") != text for text in parts.dictionary.to_pylist()]
    gaps = by_row(years, pc.equal(years.dictionary, "")) & by_row(parts, is_part)
    above = np.maximum.accumulate(np.where(gaps, 0, np.arange(len(years))))
    return years.take(above) if gaps.any() else years


def _joined_period(
    header: Header, columns: list[pa.DictionaryArray], part: int
) -> pa.DictionaryArray:
    """From a year, then a quarter or month, which is column `part`, and perhaps a day."""
    numbers = [int(n) for n in columns[1].dictionary.to_pylist() if n.isdecimal() and len(n) < 3]
    monthly = part == header.find("month") or header.options.frequency == "monthly"
    mark = "m" if monthly or len(columns) > 2 or max(numbers, default=0) > 4 else "q"
    if part == header.find("quarter"):
        mark = "q"
    texts = [column.dictionary.to_pylist() for column in columns]
    texts[0] = [YEAR.sub(r"\1\2", year) for year in texts[0]]
    texts[1] = [part_of_year(text, mark) for text in texts[1]]
    if len(columns) > 2:
        texts[1:3] = [text.replace("M", "") for text in texts[1]], [f"-{d}" for d in texts[2]]
    pairs = zip(columns, texts, strict=True)
    return joined_names([renamed(c.indices, pa.array(t, pa.string())) for c, t in pairs], "")


def _description_rows(
    header: Header, keys: Mapping[str, int], values: Mapping[str, int], skip: int
) -> int:
    """How many rows of titles, units or codes stand between the header and the data."""
    first = header.row + 1 + skip
    described = []
    for number, row in enumerate(header.sheet.head[first:], start=first + 1):
        cells = dict(enumerate(map(tidy, row)))
        if not any(cells.values()):
            continue
        if not values or not _describes(cells, keys, values):
            break
        described.append(number)
    else:
        return 0  # Without a row of data to follow, a fault in these must be shown.
    if not described:
        return 0
    header.log.notes.append(left_out_note(described, "of units or description"))
    return described[-1] - first


def _describes(cells: dict[int, str], keys: Mapping[str, int], values: Mapping[str, int]) -> bool:
    amounts = [cells.get(column, "") for column in values.values()]
    labels = {key: cells.get(keys[key], "") for key in keys if key not in OPTIONAL_KEYS}
    label = next((labels[key] for key in DATE_KEYS if key in labels), None)
    if label is not None and (is_date(label) or part_of_year(label, "q") != label):
        return False
    if any(map(is_number, amounts)):  # such as FRED-MD's `Transform:`, then a code a series
        return len(labels) == 1 and bool(label) and not FIGURE.match(label or "")
    if label is None:
        return not all(labels.values()) and not any(map(FIGURE.match, amounts))
    return not label[:1].isdigit()


def _filters(header: Header) -> list[tuple[int, str, tuple[str, ...]]]:
    settings = {"only": header.options.only, "without": header.options.without}
    return [
        (header.column_named(theirs, setting), setting, wanted)
        for setting, filters in settings.items()
        for theirs, wanted in filters.items()
    ]


def _apply_filters(
    table: Table,
    among: Mask,
    filters: list[tuple[int, str, tuple[str, ...]]],
    names: Mapping[int, pa.DictionaryArray],
) -> Mask:
    """The rows that pass the options `only` and `without`."""
    chosen, log = among.copy(), table.header.log
    for column, setting, wanted in filters:
        title = table.header.title(column)
        present = pc.utf8_lower(names[column].dictionary)
        values = pc.utf8_lower(pa.array(map(tidy, wanted), pa.string()))
        is_named = by_row(names[column], pc.is_in(present, values))
        if setting == "only" and not (is_named & among).any():
            raise table.header.fault(f"`only` leaves no row: none has {title} = {wanted[0]!r}")
        if absent := np.flatnonzero(~np.asarray(pc.is_in(values, present))).tolist():
            unmet = ", ".join(repr(wanted[at]) for at in absent)
            log.notes.append(f"`{setting}` names {unmet}, which no row has as its {title}")
        chosen &= is_named if setting == "only" else ~is_named
    if filters:
        log.understood.append(f"filters: {chosen.sum():,} of {among.sum():,} rows are read")
    return chosen


def _filler(table: Table) -> Mask:
    """Blank rows, remarks and totals. They lack a key or, if that is the only one, a date."""
    required = [column for key, column in table.keys.items() if key not in OPTIONAL_KEYS]
    filled = np.full(len(table), len(required), np.int8)
    for column in required:
        filled -= by_row(column, pc.equal(column.dictionary, ""))
    is_dated = any(key in table.keys for key in DATE_KEYS)
    if len(required) == 1 and not is_dated and not table.values:  # a list of identifiers
        return ~_any_key_matches(table, ".", np.ones(len(table), bool))
    suspect = filled < max(len(required), 2)
    if "period" in table.keys:
        suspect |= is_total(table.keys["period"])
    if not suspect.any():
        return suspect
    totals = suspect & _any_key_matches(table, TOTAL, suspect)
    undated = (filled <= 1) & ~_any_key_matches(table, r"^\d", suspect)
    bare = _without_cells_like(table, undated, NUMBER_LIKE if is_dated else r"\S")
    blank = _without_cells_like(table, bare & (filled == 0), r"\S")
    table.note_left_out(totals, "of totals")
    table.note_left_out(bare & ~blank & ~totals, "of remarks")
    return totals | bare


def is_total(column: pa.DictionaryArray) -> Mask:
    """For each row, whether its cell is a word for a total."""
    return by_row(column, pc.is_in(pc.utf8_lower(column.dictionary), pa.array(TOTAL_WORDS)))


def _any_key_matches(table: Table, pattern: str, among: Mask) -> Mask:
    matches = np.zeros(len(table), bool)
    for column in table.keys.values():
        cells = column.filter(pa.array(among)).dictionary_decode()
        matches[among] |= np.asarray(pc.match_substring_regex(cells, pattern))
    return matches


def _without_cells_like(table: Table, among: Mask, pattern: str) -> Mask:
    without = among.copy()
    for cells in table.values.values():
        if not without.any():
            break
        text = cells.filter(pa.array(without)).cast(pa.string()).fill_null("")
        without[without] = ~np.asarray(pc.match_substring_regex(text, pattern))
    return without


def _repeated_headers(table: Table, parts: Mapping[str, list[int]]) -> Mask:
    """The rows that repeat the header, as in files that were joined end to end."""
    titles = {key: table.header.title(parts[key][0]) or key for key in table.keys}
    same = [by_row(v, pc.equal(v.dictionary, titles[k])) for k, v in table.keys.items()]
    repeated: Mask = np.logical_and.reduce(same)
    for name, cells in table.values.items() if repeated.any() else ():
        written = pc.utf8_trim_whitespace(cells.filter(repeated).cast(pa.string()).fill_null(""))
        other = repeated.copy()
        other[repeated] = np.asarray(pc.not_equal(written, table.titles[name]))
        table.refuse(name, other, "heads a second table, with other columns")
    return repeated


def _describe(table: Table) -> None:
    """Put in the log which columns are read, and some cells of those that are not."""
    header, unread = table.header, table.unread_columns()
    pairs = [ours if ours == name else f"{ours} = {name}" for ours, name in table.titles.items()]
    log = header.log
    log.understood.append(f"header: row {header.row + 1}")
    log.understood.append(f"columns: {first_few(pairs, MOST_COLUMNS_SHOWN)}")
    if unread:
        log.understood.append(f"not read: {some([header.names[at] for at in unread])}")
    rows = header.rows_below[:20]
    log.unread |= {header.names[at]: [r[at] for r in rows if at < len(r)] for at in unread}
    flags = [at for at in unread if not table.values or FLAG.search(plain(header.names[at]))]
    for title, cells in table.further(flags).items():
        log.unread[title] = cells.dictionary.to_pylist()


def _note_guessed_encoding(table: Table) -> None:
    if encoding := table.header.sheet.guessed_encoding:
        columns = [pa.array(list(table.values), pa.string())]
        names = pa.concat_arrays(columns + [column.dictionary for column in table.keys.values()])
        if len(accented := names.filter(pc.invert(pc.string_is_ascii(names)))):
            example = "a name" if table.header.confidential else quote(accented[0].as_py())
            note = f"read as {encoding}; if {example} is misspelt, load it with --encoding"
            table.header.log.notes.append(note)
