"""From dated values to the series frame, in which a period has one key however it is written."""

import re
from datetime import date, timedelta
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.registry import analyses
from monitor.core.arrays import Flags, Floats
from monitor.core.notes import Note, Topic
from monitor.sources.cells.dates import (
    CENTURY_PIVOT,
    ENOUGH_DATES,
    MONTHS_IN,
    Dates,
    Days,
    ends_month,
    month_numbers,
    month_step,
    parse_period,
    read_dates,
    starts_month,
    stated_months,
)
from monitor.sources.cells.names import series_key, spelt_alike
from monitor.sources.cells.numbers import CODES_FOR_NO_VALUE, read_numbers
from monitor.sources.cells.table import Table, constant, row_place, without_repeats
from monitor.sources.layouts.wide import stacked

# A series' name and the time of its vintage: ALFRED's GDP_20240125, or ROUTPUT65Q4.
VINTAGE = re.compile(
    r"(?P<series>.*?)[_ (]*((?i:(?<![a-z])(v|vintage|as of))[_ ]?)?(?P<time>"
    r"(19|20)\d\d-?\d\d(-?\d\d)?|(19|20)?\d\d[:-]?(Q[1-4]|M\d\d?)|[A-Z][a-z]+ (19|20)\d\d)\)?"
)


def long_series(table: Table, values: Floats) -> pd.DataFrame:
    """From a table with a row a value. Without a column of series, the file's name is taken."""
    if "series" in table.keys:
        return _series_frame(table, table.names("series"), values)
    return _series_frame(table, constant(table.header.name_of_file(), len(table)), values)


def wide_series(table: Table) -> pd.DataFrame:
    """From a table with a column a series, or a column a vintage."""
    numbers = read_numbers(table)
    if vintages := _vintages(table):
        return _from_vintages(table, numbers, vintages)
    codes = np.repeat(np.arange(len(table.values)), len(table))
    names = pd.Categorical.from_codes(codes, pd.Index(list(table.values)))
    return _series_frame(table, names, numbers.reshape(-1))


def _vintages(table: Table) -> list[tuple[str, date]]:
    """For each column, its series and the day of its vintage. Empty if they are no vintages."""
    vintages, by_period = [], False
    for match in filter(None, map(VINTAGE.fullmatch, table.values)):
        if period := parse_period(_with_century(match["time"]), "day-first"):
            middle = period.first_day + timedelta(days=15 * period.months)
            vintages.append((match["series"] or table.header.name_of_file(), middle))
            by_period |= bool(period.months)
    repeated = len({series for series, _ in vintages}) < len(vintages)
    if repeated and len(vintages) < len(table.values):
        raise table.header.fault("some columns are vintages and some are not: load them apart")
    if len(vintages) < len(table.values) or (by_period and not repeated):
        return []
    if by_period:
        table.header.log.notes.append("took each vintage as known in the middle of its period")
    return vintages


def _with_century(time: str) -> str:
    if time[:4].isdigit() or time[0].isalpha():
        return time
    return f"{20 if int(time[:2]) < CENTURY_PIVOT else 19}{time}"


def _from_vintages(table: Table, numbers: Floats, vintages: list[tuple[str, date]]) -> pd.DataFrame:
    """A row for each value where it first appears, and wherever it changes or is withdrawn."""
    order = sorted(range(len(vintages)), key=vintages.__getitem__)
    names, days = zip(*(vintages[at] for at in order), strict=True)
    numbers = numbers[order]
    before = pd.DataFrame(numbers).groupby(list(names)).shift().to_numpy()
    changed = ((numbers != before) & ~(np.isnan(numbers) & np.isnan(before))).reshape(-1)
    long = stacked(table, "known_from", [day.isoformat() for day in days])
    long.keys["series"] = stacked(table, "series", list(names)).keys["series"]
    long.titles["series"] = "series"
    table.header.log.understood.append(f"vintages: {min(days)} to {max(days)}")
    return long_series(long.where(changed), numbers.reshape(-1)[changed])


def _series_frame(table: Table, names: "pd.Categorical[Any]", values: Floats) -> pd.DataFrame:
    """`names` and `values` run through the table's rows, once or several times."""
    dates = read_dates(table, "period")
    codes, periods = (
        np.resize(dates.codes, len(values)),
        np.resize(dates.days[dates.codes], len(values)),
    )
    names, values = spelt_alike(names, _default_series(), series_key), values.copy()
    values[_other_lengths(table, dates)[codes]] = np.nan
    for name, rows in pd.DataFrame({"name": names}).groupby("name").indices.items():
        values[rows] = _without_codes(table, str(name), values[rows])
        months = _months(table, str(name), dates, codes[rows], values[rows])
        periods[rows] = _first_days(periods[rows], months)
    frame = pd.DataFrame(
        {"series": names, "period": periods.astype("datetime64[s]"), "value": values},
        index=np.resize(table.row_numbers, len(values)),
    )
    if "known_from" in table.keys:
        frame["known_from"] = np.resize(_known_from(table), len(values))
        return without_repeats(frame, ["series", "period", "known_from"], row_place, table)
    return without_repeats(frame[~np.isnan(values)], ["series", "period"], row_place, table)


def _other_lengths(table: Table, dates: Dates) -> Flags:
    """Where years, quarters and months share a column, the dates that `frequency` leaves out."""
    wanted = MONTHS_IN.get(table.header.options.frequency or "daily", 0)
    is_there = bool(wanted) and wanted in dates.months
    other: Flags = is_there & (dates.months > 0) & (dates.months != wanted)
    table.note_left_out(other[dates.codes], "of another frequency")
    return other


def _without_codes(table: Table, name: str, values: Floats) -> Floats:
    """Blank a code for no value, such as -999, if the other values never come near it."""
    coded = np.isin(values, CODES_FOR_NO_VALUE)
    rest = np.abs(values[~coded & ~np.isnan(values)])
    if not coded.any() or not len(rest):
        return values
    coded &= np.abs(values) > 5 * rest.max()
    if coded.any():
        note = f"took {values[coded][0]:g} for no value in {coded.sum():,} of {name}'s periods"
        table.header.log.notes.append(note)
    return np.where(coded, np.nan, values)


def _months(
    table: Table, name: str, dates: Dates, codes: NDArray[np.integer], values: Floats
) -> int:
    """The length of one series' periods; 0 for days."""
    if frequency := table.header.options.frequency:
        return MONTHS_IN[frequency]
    filled = np.unique(codes[~np.isnan(values)])
    distinct = filled if len(filled) >= ENOUGH_DATES else np.unique(codes)
    days, stated = np.unique(dates.days[distinct]), stated_months(table, dates, distinct)
    if stated > 1:
        return stated
    if len(days) == 1 and not stated and ends_month(days).all():
        advice = "if it stands for a month or a quarter, load it with --frequency"
        guess = f"{name} has one date, taken as the day {days[0]}; {advice}"
        table.header.log.notes.append(Note(guess, Topic.LONE_DATE, figures={"series": name}))
    return _months_by_spacing(days)


def _months_by_spacing(days: Days) -> int:
    """The months in a period, by how a series' dates are spaced; 0 for days."""
    step, at_ends = month_step(days), ends_month(days).all()
    if not step or not (at_ends or starts_month(days).all() or _months_apart(days)):
        return 0
    # Two corrections to a monthly series can lie a quarter apart by chance.
    if step % 3 or len(days) < (2 if at_ends else 3):
        return 1
    months = month_numbers(days) % 12
    if step == 12 and months[0] in (0, 11):
        return 12
    return 3 if months[0] % 3 != 1 or len(days) >= ENOUGH_DATES else 1


def _months_apart(days: Days) -> bool:
    """Whether days lie a month or more apart, as the last working days of months do."""
    return len(days) >= ENOUGH_DATES and bool(np.diff(days).min() >= np.timedelta64(25, "D"))


def _first_days(days: Days, months: int) -> Days:
    return (month_numbers(days) // months * months).astype("datetime64[M]") if months else days


def _known_from(table: Table) -> Days:
    """Each row's moment of vintage in UTC, with its time of day if that is in ISO form."""
    dates = read_dates(table, "known_from")
    texts = table.keys["known_from"].dictionary.to_pandas()
    timed = texts.where(texts.str.contains(":"))
    moments = pd.to_datetime(timed, format="ISO8601", utc=True, errors="coerce").dt.tz_localize(
        None
    )
    known = np.where(moments.isna(), dates.days, moments.to_numpy("datetime64[us]"))
    return np.asarray(known[dates.codes])


@cache
def _default_series() -> tuple[str, ...]:
    names: list[str] = []
    for analysis in analyses():
        settings = analysis.settings()
        for dataset in analysis.datasets(settings) if analysis.datasets else ("",):
            names += analysis.series(settings, dataset)
    return tuple(names)
