"""Series: the templates, surveys' counts of answers, and the exports of publishers."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.sources.cells.dates import MONTHS, parse_period, part_of_year
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import joined_names, renamed
from monitor.sources.cells.numbers import read_numbers, unit_columns
from monitor.sources.cells.rows import YEAR, calendar_columns, read_table, without_numbers
from monitor.sources.cells.table import some
from monitor.sources.layouts import Layout
from monitor.sources.layouts.fields import (
    CLOSES,
    best_columns,
    block_headings,
    field_of,
    fields_row,
    stacked_headings,
)
from monitor.sources.layouts.observations import long_series, wide_series
from monitor.sources.layouts.wide import (
    blocks_in_turn,
    blocks_of,
    headings_of,
    period_columns,
    period_label,
    stacked,
)
from monitor.sources.options import ECB_KEY
from monitor.sources.proposals import UndeclaredError

ANSWERS = (
    "eased_considerably",
    "eased_somewhat",
    "unchanged",
    "tightened_somewhat",
    "tightened_considerably",
)
PORTAL_TITLE = re.compile(rf".*\(({ECB_KEY})\)")
NOT_DIMENSIONS = re.compile(r"dataflow|structure.*|action|lastupdate")  # in SDMX files
KEY_TITLES = ("key", "serieskey", "timeserieskey", "timeperiod")  # the last is the BIS's
NOT_NAMES = re.compile(r"line|units?|scale|description|notes?|source")
MONEY = re.compile(r"M\d")  # M1 to M4 are series, and M01 is January
REMARKS = re.compile(r"(obs)?(status|flags?|comments?|(foot)?notes?)")
EUROSTAT_FLAGS = r" [a-z@]{0,3}$"


def _read_by_row(header: Header) -> pd.DataFrame:
    """A row a value. A column names its series, or SDMX's dimensions do, or else the file does."""
    keys: dict[str, int | list[int]] = {**header.columns("series", "period", "known_from")}
    if "series" not in keys and header.has("time_period", "obs_value"):
        if naming := _naming_columns(header, header.find("time_period") or 0, NOT_DIMENSIONS):
            keys["series"] = naming
    elif "series" not in keys:
        known = {*header.columns("period", "value", "known_from", "realtime_end").values()}
        known |= {*calendar_columns(header), *unit_columns(header, known), *header.set_aside}
        others = [header.names[at] for at in header.named if at not in known]
        if others := [name for name in others if not REMARKS.fullmatch(plain(name))]:
            cause = f"row {header.row + 1}: no column 'series', though {some(others)} may name them"
            raise UndeclaredError(cause, {"columns": {"series": others[0]}}, {"ignore": others})
    table = read_table(header, keys, header.columns("value"))
    return long_series(table, read_numbers(table)[0])


def _naming_columns(header: Header, before: int, except_for: re.Pattern[str]) -> list[int]:
    """The column of a series' key, or else those of its codes, or else all before `before`.

    So a name does not depend on which other series a file happens to hold.
    """
    titles = {at: plain(header.names[at]) for at in header.named if at < before}
    columns = [at for at in titles if not except_for.fullmatch(titles[at])]
    keys = [at for at in columns if titles[at] in KEY_TITLES]
    # A merged cell repeats its title over each column that it spans.
    keys = [at for at in keys if titles[at] == titles[keys[0]] and header.first_cells(at)]
    return keys or [at for at in columns if titles[at].endswith("code")] or columns


def _read_answers(header: Header) -> pd.DataFrame:
    """The share of banks that eased less the share that tightened, however much they did."""
    table = read_table(header, header.columns("series", "period"), header.columns(*ANSWERS))
    counts = np.nan_to_num(read_numbers(table))
    for answer, count in zip(ANSWERS, counts, strict=True):
        table.refuse(answer, count < 0, "is a negative number of banks")
    banks = counts.sum(axis=0)
    table.note_left_out(banks == 0, "without answers")
    index = (counts[:2].sum(axis=0) - counts[3:].sum(axis=0)) / np.where(banks, banks, np.nan)
    header.log.understood.append("values: a fraction, with easing positive")
    frame = long_series(table, index)
    frame.attrs["counted_answers"] = tuple(frame["series"].unique())
    return frame


def _locate_names(header: Header) -> Header | None:
    if not (headings := headings_of(header, "period")):
        return None
    row = headings.names_row
    is_by_row = row.has("series", "period") or any(map(_has_years_down, headings.rows))
    return None if is_by_row else row


def _are_fields(names: Collection[str]) -> bool:
    """Whether they are an index's close and other fields. `Price` alone is a series' name."""
    is_named = len(names) > 1 or re.search("(?i)close|last", "".join(names))
    return bool(is_named and all(map(field_of, names)) and {*map(field_of, names)} & {*CLOSES})


def _read_by_column(header: Header) -> pd.DataFrame:
    """A column a series or vintage. An index as a price vendor gives it is one series, not five."""
    if (vintage_end := header.find("realtime_end")) is not None:
        header = header.with_options(ignore=(*header.options.ignore, header.names[vintage_end]))
    headings = headings_of(header, "period")
    assert headings
    if fields := fields_row(headings, _are_fields):
        named = stacked_headings(headings, fields) or {
            at: (header.name_of_file(), field_of(name))
            for at, name in headings.names(fields).items()
        }
        return wide_series(headings.read(fields, best_columns(fields, named)[0]))
    # The ECB's portal heads a column with the series' title, and its key in brackets.
    titles = enumerate(map(PORTAL_TITLE.fullmatch, header.names))
    if (keys := {title[1]: at for at, title in titles if title}) and header.has("time_period"):
        return wide_series(read_table(header, {"period": header.find("time_period") or 0}, keys))
    return wide_series(headings.read_by_names(header, **header.columns("known_from")))


def _read_blocks(header: Header) -> pd.DataFrame:
    columns, _ = best_columns(header, block_headings(header))
    return _read_by_row(blocks_in_turn(header, columns, "series", "period", "value"))


def _parts_across(header: Header) -> dict[int, str]:
    """The columns that are a year's months or quarters, each with its part, such as `-Q1`."""
    names = {at: header.names[at] for at in header.named if at}
    months = {at: MONTHS[n] for at in names if (n := names[at].lower().rstrip(".")) in MONTHS}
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
    is_candidate = any(map(YEAR.fullmatch, years)) and bool(_parts_across(header))
    return is_candidate and not period_columns(header)


def _has_years_across(header: Header) -> bool:
    parts = header.first_cells(0)[:4]
    if len(parts) < 3 or any(part_of_year(p, "q") == p or MONEY.fullmatch(p) for p in parts):
        return False
    if all(map(str.isdecimal, parts)) and 0 not in (header.find("month"), header.find("quarter")):
        return False
    years = [header.names[at] for at in period_columns(header).values()]
    return bool(years) and all(map(YEAR.fullmatch, years))


def _read_years_by_parts(header: Header) -> pd.DataFrame:
    """Years run down and their months or quarters across, or the other way round."""
    if _has_years_across(header):
        years = period_columns(header)
        table = read_table(header, {"part": 0}, years)
        mark, cells = "m" if header.find("month") == 0 else "q", table.keys["part"]
        texts = [part_of_year(text, mark) for text in cells.dictionary.to_pylist()]
        table.keys["part"] = renamed(cells.indices, pa.array(texts, pa.string()))
        long = stacked(table, "period", [header.names[at] for at in years.values()])
    else:
        parts = _parts_across(header)
        numbers = [int(part[2:]) for part in parts.values()]
        if numbers not in (sorted(numbers), sorted(numbers)[::-1]):
            raise header.fault(
                "the columns do not follow the calendar year, so some belong to another year than "
                "their row's: give each value a row with its own date"
            )
        keys = {**header.columns("series"), "period": header.find("period") or 0}
        table = read_table(header, keys, {f"{header.names[at]} ({at + 1})": at for at in parts})
        long = stacked(table, "part", list(parts.values()))
    if header.log.unread:
        header.log.notes.append(f"left out columns {some(list(header.log.unread))}")
    long.keys["period"] = joined_names([long.keys["period"], long.keys.pop("part")], "")
    return long_series(long, read_numbers(table).reshape(-1))


def _locate_periods(header: Header) -> Header | None:
    if headings_of(header, "period"):
        return None
    rows = (replace(header, row=row) for row in range(len(header.sheet.head)))
    row = next(filter(_has_periods_across, rows), None)
    return None if row is None or _has_years_across(row) else row


def _has_periods_across(header: Header) -> bool:
    """Whether a row heads its columns with periods.

    A row of data may hold dates too, but it has a row as full as itself above it.
    """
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
    first = min(periods.values())
    naming = [
        at for at in _naming_columns(header, first, NOT_NAMES) if not header.names[at].isdecimal()
    ]
    label = first - 1 if header.names[0].lower() == "line" else 0
    table = read_table(header, header.columns("series") or {"series": naming or label}, periods)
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
    numbers = read_numbers(table)
    # The IMF sets a series' years, quarters and months side by side.
    lengths = np.where(np.isnan(numbers), np.inf, months)
    longer = np.isfinite(lengths) & (lengths > lengths.min(axis=0, initial=np.inf))
    if count := int(longer.sum()):
        note = f"read each series at its highest frequency, and left out {count:,} other values"
        header.log.notes.append(note)
    # An empty cell under a date still shows the spacing of its series.
    kept = ((~np.isnan(numbers) & ~longer) | (months == 0)).reshape(-1)
    return long_series(stacked(table, "period", labels).where(kept), numbers.reshape(-1)[kept])


LAYOUTS = (
    Layout(
        name="one row a value",
        needs=("period", "value"),
        optional=("series", "known_from"),
        recognises=lambda header: not blocks_of(header),
        read=_read_by_row,
    ),
    Layout(name="counts of five answers", needs=("period", *ANSWERS), read=_read_answers),
    Layout(name="one column a series", locate=_locate_names, read=_read_by_column),
    Layout(name="one column a period", locate=_locate_periods, read=_read_periods_across),
    Layout(name="tables side by side", recognises=lambda h: bool(blocks_of(h)), read=_read_blocks),
    Layout(
        name="years by months or quarters",
        recognises=lambda header: _has_years_down(header) or _has_years_across(header),
        read=_read_years_by_parts,
    ),
)
