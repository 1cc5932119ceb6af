"""Series: the templates, surveys' counts of answers, and the exports of publishers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from monitor.core.arrays import Floats, Integers
from monitor.sources.cells.dates import MONTHS, is_date, parse_period
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import joined_names, renamed
from monitor.sources.cells.numbers import read_numbers, unit_columns
from monitor.sources.cells.rows import calendar_columns, part_of_year, read_table, without_numbers
from monitor.sources.cells.table import Table, listed
from monitor.sources.layouts import Layout
from monitor.sources.layouts.observations import long_series, wide_series
from monitor.sources.layouts.wide import (
    QUOTE_FIELDS,
    heads_dates,
    heads_unnamed_dates,
    names_fields,
    period_columns,
    stacked,
    wide_table,
)

ANSWERS = (
    "eased_considerably",
    "eased_somewhat",
    "unchanged",
    "tightened_somewhat",
    "tightened_considerably",
)
ECB_KEY = r"[A-Z]\w*\.[ABDHMQSW](?:\.\w+){2,}"
PORTAL_TITLE = re.compile(rf".*\(({ECB_KEY})\)")
BOJ_CORNERS = ("series code", "data code", "データコード")
NOT_DIMENSIONS = re.compile(r"dataflow|structure.*|action|lastupdate")  # in SDMX files
NOT_NAMES = re.compile(r"units?|scale|description|notes?|source")
EUROSTAT_FLAGS = r" [a-z@]{0,3}$"


def _read_long(header: Header) -> pd.DataFrame:
    keys = header.columns("series", "period", "known_from")
    table = read_table(header, keys, header.columns("value"))
    return long_series(table, read_numbers(table)[0])


def _is_one_series(header: Header) -> bool:
    """Any further column might tell several series apart."""
    known = {*header.columns("period", "value", "known_from", "realtime_end").values()}
    known |= {*calendar_columns(header), *unit_columns(header, known), *header.set_aside}
    return known.issuperset(header.named)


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
    keys = [title for title in titles if plain(title) in ("key", "serieskey", "timeserieskey")]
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
    return not is_long and not names_fields(header)


def _read_quotes(header: Header) -> pd.DataFrame:
    """An index as a price vendor gives it is one series, and not five."""
    best = next(field for field in QUOTE_FIELDS if header.has(field))
    table = read_table(header, {"period": 0}, {"value": header.columns(best)[best]})
    return long_series(table, read_numbers(table)[0])


def _parts_across(header: Header) -> dict[str, int]:
    """The columns that are a year's months or quarters. M1 to M3 alone are measures of money."""
    parts = {name: at for at in header.named if part_of_year(name := header.names[at], "m") != name}
    months = {name: at for name, at in parts.items() if name.lower().rstrip(".") in MONTHS}
    quarters = {name: at for name, at in parts.items() if "Q" in part_of_year(name, "m")}
    if len(months) >= 3 or len(parts) - len(quarters) == 12:
        return {name: at for name, at in parts.items() if name not in quarters}
    return quarters if len(quarters) == 4 else {}


def _read_year_by_row(header: Header) -> pd.DataFrame:
    parts = _parts_across(header)
    keys = {**header.columns("series"), "period": header.find("period") or 0}
    table = read_table(header, keys, parts)
    taken = {*keys.values(), *parts.values()}
    if others := [repr(header.names[at]) for at in header.named if at not in taken]:
        header.account.notes.append(f"left out columns {listed(others[:10], len(others))}")
    long = stacked(table, "part", [part_of_year(name, "m") for name in parts])
    long.keys["period"] = joined_names([long.keys["period"], long.keys.pop("part")], "")
    return long_series(long, read_numbers(table).reshape(-1))


def _has_periods_across(header: Header) -> bool:
    """A row of data may hold dates too, but it has a row as full as itself above it."""
    periods = list(period_columns(header).values())
    above = header.sheet.head[header.row - 1] if header.row else []
    if not periods or not periods[0] or sum(map(bool, above)) >= len(header.named):
        return False
    is_labelled = header.has("series") or plain(header.title(periods[0] - 1)).endswith("code")
    return len(periods) > 1 or is_labelled


def _read_periods_across(header: Header) -> pd.DataFrame:
    periods = period_columns(header)
    header = _with_series_from(header, min(periods.values()), NOT_NAMES)
    table = read_table(header, header.columns("series") or {"series": 0}, periods)
    if "\\" in table.titles["series"]:  # Eurostat: `freq,unit,geo\TIME_PERIOD`, then `1.5 p`
        values = table.values.items()
        unflagged = {k: pc.replace_substring_regex(v, EUROSTAT_FLAGS, "") for k, v in values}
        codes = table.keys["series"]
        dotted = renamed(codes.indices, pc.replace_substring(codes.dictionary, ",", "."))
        table = replace(table, keys={"series": dotted}, values=unflagged)
    table.note_left_out(wordy := without_numbers(table), "without numbers")
    table = table.where(~wordy)
    labels = [header.names[column] for column in periods.values()]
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
        name="a row a year, and a column a month or quarter",
        recognises=lambda header: bool(_parts_across(header)),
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
