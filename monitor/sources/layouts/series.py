"""Series: the templates, surveys' counts of answers, and the exports of publishers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats, Integers
from monitor.sources.cells.dates import MONTHS, is_date, parse_period
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import joined_names, renamed
from monitor.sources.cells.numbers import read_numbers, unit_columns
from monitor.sources.cells.rows import (
    YEAR,
    calendar_columns,
    part_of_year,
    read_table,
    without_numbers,
)
from monitor.sources.cells.table import Table, listed
from monitor.sources.layouts import Layout
from monitor.sources.layouts.fields import closing_column
from monitor.sources.layouts.observations import long_series, wide_series
from monitor.sources.layouts.wide import (
    blocks_in_turn,
    blocks_of,
    heads_dates,
    heads_unnamed_dates,
    name_above,
    names_fields,
    period_columns,
    period_label,
    refuse_repeated_names,
    stacked,
    wide_table,
)
from monitor.sources.options import ECB_KEY

ANSWERS = (
    "eased_considerably",
    "eased_somewhat",
    "unchanged",
    "tightened_somewhat",
    "tightened_considerably",
)
PORTAL_TITLE = re.compile(rf".*\(({ECB_KEY})\)")
BOJ_CORNERS = ("series code", "data code", "データコード")
NOT_DIMENSIONS = re.compile(r"dataflow|structure.*|action|lastupdate")  # in SDMX files
KEY_TITLES = ("key", "serieskey", "timeserieskey", "timeperiod")  # the last is the BIS's
NOT_NAMES = re.compile(r"line|units?|scale|description|notes?|source")
MONEY = re.compile(r"M\d")  # M1 to M4 are series, and M01 is January
REMARKS = re.compile(r"(obs)?(status|flags?|comments?|(foot)?notes?)")
EUROSTAT_FLAGS = r" [a-z@]{0,3}$"


def _read_long(header: Header) -> pd.DataFrame:
    keys = header.columns("series", "period", "known_from")
    table = read_table(header, keys, header.columns("value"))
    return long_series(table, read_numbers(table)[0])


def _is_one_series(header: Header) -> bool:
    """Any further column might tell several series apart."""
    known = {*header.columns("period", "value", "known_from", "realtime_end").values()}
    known |= {*calendar_columns(header), *unit_columns(header, known), *header.set_aside}
    return all(at in known or REMARKS.fullmatch(plain(header.names[at])) for at in header.named)


def _read_sdmx(header: Header) -> pd.DataFrame:
    """SDMX puts the dimensions, which identify a series, before the period."""
    before = header.columns("time_period")["time_period"]
    return _read_long(_with_series_from(header, before, NOT_DIMENSIONS))


def _with_series_from(header: Header, before: int, except_for: re.Pattern[str]) -> Header:
    """Takes a series' name from its key, or else its codes, or else all columns before `before`.

    So a name does not depend on which other series a file happens to hold.
    """
    titles = [header.names[at] for at in header.named if at < before]
    titles = [title for title in titles if not except_for.fullmatch(plain(title))]
    keys = [title for title in titles if plain(title) in KEY_TITLES]
    codes = [title for title in titles if plain(title).endswith("code")]
    if header.has("series") or not titles:
        return header
    return header.with_options(
        columns={**header.options.columns, "series": tuple(keys[:1] or codes or titles)}
    )


def _read_answers(header: Header) -> pd.DataFrame:
    """The share of banks that eased less the share that tightened, however much they did."""
    table = read_table(header, header.columns("series", "period"), header.columns(*ANSWERS))
    counts = np.nan_to_num(read_numbers(table))
    for answer, count in zip(ANSWERS, counts, strict=True):
        table.refuse(answer, count < 0, "is a negative number of banks")
    banks = counts.sum(axis=0)
    table.note_left_out(banks == 0, "without answers")
    index = (counts[:2].sum(axis=0) - counts[3:].sum(axis=0)) / np.where(banks, banks, np.nan)
    header.account.understood.append("values: a fraction, with easing positive")
    frame = long_series(table, index)
    frame.attrs["counted_answers"] = tuple(frame["series"].unique())
    return frame


def _read_wide(header: Header) -> pd.DataFrame:
    if (vintage_end := header.find("realtime_end")) is not None:
        header = header.with_options(ignore=(*header.options.ignore, header.names[vintage_end]))
    date_column, vintage = header.find("period") or 0, header.columns("known_from")
    return wide_series(wide_table(header, "period", date_column=date_column, **vintage))


def _is_wide(header: Header) -> bool:
    """`Series ID` above the dates labels the row of names."""
    is_long = header.has("value") or (header.has("series") and header.has("period"))
    if not is_long and _has_periods_across(header):  # The BIS heads its keys `Time Period`.
        return any(map(is_date, header.first_cells(header.find("period") or 0)))
    return not is_long and not names_fields(header)


def _read_blocks(header: Header) -> pd.DataFrame:
    chosen = []
    for block in blocks_of(header):
        names = {header.names[at]: at for at in block[1:] if header.names[at]}
        column = closing_column(header, names.values())
        if column := column or next((at for n, at in names.items() if plain(n) == "value"), None):
            names = {name_above(header, block): column}
        chosen += [(name, block.start, at) for name, at in names.items()]
    if not chosen:
        raise header.fault("there is no column of values beside the dates")
    return _read_long(blocks_in_turn(header, chosen, *TEMPLATE.needs))


def _read_quotes(header: Header) -> pd.DataFrame:
    """An index as a price vendor gives it is one series, and not five."""
    close = closing_column(header, header.named) or 0
    refuse_repeated_names(header, [name for name in header.names if name == header.names[close]])
    table = read_table(header, {"period": 0}, {"value": close})
    return long_series(table, read_numbers(table)[0])


def _parts_across(header: Header) -> dict[int, str]:
    """The columns that are a year's months or quarters, each with its part, such as `-Q1`."""
    names = {at: header.names[at] for at in header.named if at}
    if period_columns(header):
        return {}
    months = {
        at: MONTHS[n] for at, name in names.items() if (n := name.lower().rstrip(".")) in MONTHS
    }
    if len(months) >= 3:
        # In a language that shares only some names, the others stand where their months belong.
        before, *others = {at - month for at, month in months.items()}
        if not others and all(before + month in names for month in range(1, 13)):
            months = {before + month: month for month in range(1, 13)}
        return {at: f"-M{month}" for at, month in months.items()}
    for mark, count in (("M", 12), ("Q", 4)):  # M1 to M3 alone are measures of money.
        parts = {at: part_of_year(name, mark.lower()) for at, name in names.items()}
        parts = {at: part for at, part in parts.items() if part.startswith(f"-{mark}")}
        if sorted(parts.values()) == sorted(f"-{mark}{n + 1}" for n in range(count)):
            return parts
    return {}


def _has_years_down(header: Header) -> bool:
    years = header.first_cells(header.find("period") or 0)
    return any(map(YEAR.fullmatch, years)) and bool(_parts_across(header))


def _read_year_by_row(header: Header) -> pd.DataFrame:
    parts = _parts_across(header)
    numbers = [int(part[2:]) for part in parts.values()]
    if numbers not in (sorted(numbers), sorted(numbers)[::-1]):
        raise header.fault(
            "the columns do not follow the calendar year, so some belong to another year than "
            "their row's: give each value a row with its own date"
        )
    keys = {**header.columns("series"), "period": header.find("period") or 0}
    table = read_table(header, keys, {f"{header.names[at]} ({at + 1})": at for at in parts})
    return _by_year_and_part(table, "part", list(parts.values()))


def _has_years_across(header: Header) -> bool:
    years = [header.names[at] for at in period_columns(header).values()]
    parts = header.first_cells(0)[:4]
    is_numbered = all(map(str.isdecimal, parts))
    if not years or not all(map(YEAR.fullmatch, years)) or len(parts) < 3:
        return False
    if is_numbered and 0 not in (header.find("month"), header.find("quarter")):
        return False
    return all(part_of_year(part, "q") != part and not MONEY.fullmatch(part) for part in parts)


def _read_year_by_column(header: Header) -> pd.DataFrame:
    years = period_columns(header)
    table = read_table(header, {"part": 0}, years)
    mark, cells = "m" if header.find("month") == 0 else "q", table.keys["part"]
    parts = pa.array(
        [part_of_year(text, mark) for text in cells.dictionary.to_pylist()], pa.string()
    )
    table.keys["part"] = renamed(cells.indices, parts)
    return _by_year_and_part(table, "period", [header.names[at] for at in years.values()])


def _by_year_and_part(table: Table, across: str, labels: list[str]) -> pd.DataFrame:
    """One key, `period` for the year or `part`, runs down, and the other is `across`."""
    if others := [repr(table.header.names[at]) for at in table.unread_columns()]:
        table.header.account.notes.append(f"left out columns {listed(others[:10], len(others))}")
    long = stacked(table, across, labels)
    long.keys["period"] = joined_names([long.keys["period"], long.keys.pop("part")], "")
    return long_series(long, read_numbers(table).reshape(-1))


def _has_periods_across(header: Header) -> bool:
    """A row of data may hold dates too, but it has a row as full as itself above it."""
    periods = list(period_columns(header).values())
    above = header.sheet.head[header.row - 1] if header.row else []
    if not periods or not periods[0]:
        return False
    if part_of_year(below := header.cell_below(periods[0]), "m") != below and below[0].isalpha():
        return False  # These are only the years of the quarters or months below them.
    has_years_above = period_label(header, periods[0]) != header.names[periods[0]]
    if sum(map(bool, above)) >= len(header.named) and not has_years_above:
        return False
    is_labelled = header.has("series") or plain(header.title(periods[0] - 1)).endswith("code")
    return len(periods) > 1 or is_labelled


def _read_periods_across(header: Header) -> pd.DataFrame:
    periods = period_columns(header)
    header = _with_series_from(header, min(periods.values()), NOT_NAMES)
    first = min(periods.values()) - 1 if header.names[0].lower() == "line" else 0
    table = read_table(header, header.columns("series") or {"series": first}, periods)
    if "\\" in table.titles["series"]:  # Eurostat: `freq,unit,geo\TIME_PERIOD`, then `1.5 p`
        values = table.values.items()
        unflagged = {k: pc.replace_substring_regex(v, EUROSTAT_FLAGS, "") for k, v in values}
        codes = table.keys["series"]
        dotted = renamed(codes.indices, pc.replace_substring(codes.dictionary, ",", "."))
        table = replace(table, keys={"series": dotted}, values=unflagged)
    table.note_left_out(wordy := without_numbers(table), "without numbers")
    table = table.where(~wordy)
    labels = [period_label(header, column) for column in periods.values()]
    written = (parse_period(label, "day-first") for label in labels)
    months = np.array([period.months if period else 0 for period in written])[:, None]
    numbers = _shortest_periods(table, months, read_numbers(table))
    # An empty cell under a date still shows the spacing of its series.
    kept = (~np.isnan(numbers) | (months == 0)).reshape(-1)
    return long_series(stacked(table, "period", labels).where(kept), numbers.reshape(-1)[kept])


def _shortest_periods(table: Table, months: Integers, numbers: Floats) -> Floats:
    """The IMF sets a series' years, quarters and months side by side."""
    lengths = np.where(np.isnan(numbers), np.inf, months)
    longer = np.isfinite(lengths) & (lengths > lengths.min(axis=0, initial=np.inf))
    if count := int(longer.sum()):
        note = f"read each series at its highest frequency, and left out {count:,} other values"
        table.header.account.notes.append(note)
    return np.where(longer, np.nan, numbers)


def _read_below_descriptions(header: Header) -> pd.DataFrame:
    """The header holds series codes, and rows of titles and units come before the first date."""
    below = header.sheet.head[header.row + 1 :]
    skip = next((at for at, row in enumerate(below) if row and is_date(row[0])), len(below))
    return wide_series(wide_table(header, "period", date_column=0, skip=skip))


def _holds_codes(header: Header) -> bool:
    names = [header.names[column] for column in header.named]
    if len(names) > 1 and header.names[0].lower() in BOJ_CORNERS:
        return not period_columns(header)
    return bool(names) and all(re.fullmatch(ECB_KEY, name) for name in names)


def _read_ecb_portal(header: Header) -> pd.DataFrame:
    """The portal heads a column with the series' title, and its key in brackets."""
    matches = enumerate(map(PORTAL_TITLE.fullmatch, header.names))
    keys = {match[1]: column for column, match in matches if match}
    return wide_series(
        read_table(header, {"period": header.columns("time_period")["time_period"]}, keys)
    )


TEMPLATE = Layout(
    name="series template",
    needs=("series", "period", "value"),
    optional=("known_from",),
    read=_read_long,
)
WIDE = Layout(
    name="one column a series",
    needs=("period",),
    recognises=lambda header: _is_wide(header) and heads_dates(header, "period"),
    read=_read_wide,
)
# The first that fits is taken, so the most particular come first.
LAYOUTS = (
    TEMPLATE,
    Layout(
        name="SDMX, as from the ECB's data service",
        needs=("time_period", "obs_value"),
        read=_read_sdmx,
    ),
    Layout(
        name="counts of five answers",
        needs=("period", *ANSWERS),
        optional=("series",),
        read=_read_answers,
    ),
    Layout(
        name="ECB Data Portal",
        needs=("time_period",),
        recognises=lambda header: any(map(PORTAL_TITLE.fullmatch, header.names)),
        read=_read_ecb_portal,
    ),
    Layout(
        name="series codes above rows of description",
        recognises=_holds_codes,
        read=_read_below_descriptions,
    ),
    Layout(
        name="tables side by side",
        recognises=lambda header: bool(blocks_of(header)),
        read=_read_blocks,
    ),
    Layout(
        name="a row a month or quarter, and a column a year",
        recognises=_has_years_across,
        read=_read_year_by_column,
    ),
    Layout(
        name="a row a year, and a column a month or quarter",
        recognises=_has_years_down,
        read=_read_year_by_row,
    ),
    Layout(
        name="one series, named after the file",
        needs=("period", "value"),
        recognises=_is_one_series,
        read=_read_long,
    ),
    WIDE,
    replace(WIDE, needs=(), recognises=lambda row: _is_wide(row) and heads_unnamed_dates(row)),
    Layout(name="one instrument's prices", recognises=names_fields, read=_read_quotes),
    Layout(
        name="a row a series, and a column a period",
        recognises=_has_periods_across,
        read=_read_periods_across,
    ),
)
