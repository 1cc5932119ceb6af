"""From dated values to the series frame, in which a period has one key however it is written."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.registry import analyses
from monitor.sources.cells.dates import (
    ENOUGH_DATES,
    LONE_DATE,
    MONTHS_IN,
    Dates,
    Days,
    ends_month,
    month_numbers,
    month_step,
    read_dates,
    starts_month,
    stated_months,
)
from monitor.sources.cells.names import spelt_alike
from monitor.sources.cells.numbers import read_numbers
from monitor.sources.cells.table import Table, row_place, without_repeats


def wide_series(table: Table, dates: Dates | None = None) -> pd.DataFrame:
    """From a table with one column a series."""
    count = len(table.values)
    codes = np.repeat(np.arange(count), len(table))
    names = pd.Categorical.from_codes(codes, pd.Index(list(table.values)))
    return series_frame(table, names, read_numbers(table).reshape(-1), dates)


def series_frame(
    table: Table,
    names: "pd.Categorical[Any]",
    values: NDArray[np.float64],
    dates: Dates | None = None,
) -> pd.DataFrame:
    """`names` and `values` run through the table's rows, once or several times."""
    dates = dates or read_dates(table, "period")
    codes = np.resize(dates.codes, len(values))
    frame = pd.DataFrame({"series": spelt_alike(names, _default_series()), "value": values})
    periods = dates.days[codes]
    for name, rows in frame.groupby("series", observed=True).indices.items():
        months = _months(table, str(name), dates, codes[rows], values[rows])
        periods[rows] = _first_days(periods[rows], months)
    frame.insert(1, "period", periods.astype("datetime64[s]"))
    frame.index = pd.Index(np.resize(table.row_numbers, len(values)))
    if "known_from" in table.keys:
        frame["known_from"] = _known_from(table)
        return without_repeats(frame, ["series", "period", "known_from"], row_place)
    return without_repeats(frame[~np.isnan(values)], ["series", "period"], row_place)


def _months(
    table: Table, name: str, dates: Dates, codes: NDArray[np.integer], values: NDArray[np.float64]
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
        table.header.account.notes.append(
            f"{name} {LONE_DATE}, taken as the day {days[0]}; {advice}"
        )
    return _spacing(days)


def _spacing(days: Days) -> int:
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
    """As the last working days of months are."""
    return len(days) >= ENOUGH_DATES and bool(np.diff(days).min() >= np.timedelta64(25, "D"))


def _first_days(days: Days, months: int) -> Days:
    return (month_numbers(days) // months * months).astype("datetime64[M]") if months else days


def _known_from(table: Table) -> Days:
    """In UTC. A time of day is kept where it is written in the ISO way."""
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
