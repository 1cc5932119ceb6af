"""A column of dates or periods. Each distinct one is parsed once."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.core.periods import containing
from monitor.sources.cells import spellings
from monitor.sources.cells.names import renamed
from monitor.sources.cells.table import Table, categorical
from monitor.sources.options import DateOrder

Days = NDArray[np.datetime64]

MONTHS_IN = {"daily": 0, "monthly": 1, "quarterly": 3, "yearly": 12}
FREQUENCIES = {months: name for name, months in MONTHS_IN.items()}
LONE_DATE = "has one date"  # marks a note that `alignment` can settle
NO_DATE = "is not a date or period (2007-12-31, 2007Q4)"
ISO_DAY = r"^(1[7-9]|2[01])\d\d-\d\d-\d\d$"


@dataclass(frozen=True, kw_only=True)
class Dates:
    """Row i holds the period that starts on `days[codes[i]]` and lasts `months[codes[i]]`."""

    codes: NDArray[np.integer]
    days: Days
    months: NDArray[np.int64]  # 0 for a single day

    def labels(self, months: int) -> "pd.Categorical[Any]":
        """For each row, the label of the period of that length in which its own period ends."""
        ends = month_numbers(self.days) + np.maximum(self.months, 1) - 1
        days = ends.astype("datetime64[M]").astype("datetime64[D]").tolist()
        names = pa.array([containing(day, months) for day in days], pa.string())
        return categorical(renamed(self.codes, names))


def read_dates(table: Table, key: str) -> Dates:
    column = table.keys[key]
    codes, distinct = np.asarray(column.indices), column.dictionary
    if (days := _iso_days(distinct)) is not None:
        return _understood(
            table, key, Dates(codes=codes, days=days, months=np.zeros(len(days), int))
        )
    table.refuse_names(key, pc.equal(distinct, ""), "is empty")
    # A column of millions of names must not be parsed to its end to learn that.
    if len(distinct) and not spellings.is_date(table.cell(key, 0)):
        raise table.fault(key, 0, NO_DATE)
    texts: list[str] = distinct.to_pylist()
    order = table.header.options.date_order or _order(table, key, texts)
    parsed = [spellings.parse(text, order) for text in texts]
    ordered = any(spellings.EITHER_ORDER.match(text) for text in texts)
    cause = f"is not a {order} date" if ordered else NO_DATE
    table.refuse_names(key, [period is None for period in parsed], cause)
    periods = list(filter(None, parsed))
    days = np.asarray(pa.array([period.first_day for period in periods], pa.date32()))
    months = np.array([period.months for period in periods], int)
    return _understood(table, key, Dates(codes=codes, days=days, months=months))


def stated_months(table: Table, dates: Dates, codes: NDArray[np.integer]) -> int:
    """The one length of those periods that are written as periods; 0 if all are days."""
    stated = codes[dates.months[codes] > 0]
    if not len(stated):
        return 0
    first, other = stated[0], np.zeros(len(dates.months), bool)
    other[stated] = dates.months[stated] != dates.months[first]
    label = containing(dates.days[first].item(), int(dates.months[first]))
    table.refuse_names("period", other, f"is not as long a period as {label}")
    return int(dates.months[first])


def month_numbers(days: Days) -> NDArray[np.int64]:
    """Months since January 1970."""
    return days.astype("datetime64[M]").astype(np.int64)


def ends_month(days: Days) -> NDArray[np.bool_]:
    return np.asarray(month_numbers(days + np.timedelta64(1, "D")) != month_numbers(days))


def starts_month(days: Days) -> NDArray[np.bool_]:
    return ends_month(days - np.timedelta64(1, "D"))


def month_step(days: Days) -> int:
    """The most months that divide every gap between distinct days; 0 if two share a month."""
    gaps = np.diff(np.sort(month_numbers(days)))
    return int(np.gcd.reduce(gaps)) if gaps.all() else 0


def longest_period(step: int) -> int:
    """The months in a year, quarter or month, whichever first divides the step; 0 for none."""
    return next((months for months in (12, 3, 1) if step and step % months == 0), 0)


def months_to_boundary(day: date) -> int:
    """From New Year to the start of the month that the day opens, or else to its month's end."""
    return (day.month - 1 if day.day == 1 else day.month) or 12


def _iso_days(texts: pa.Array) -> Days | None:
    if not pc.all(pc.match_substring_regex(texts, ISO_DAY)).as_py():
        return None
    try:
        return np.asarray(texts.cast(pa.date32()))
    except pa.ArrowInvalid:
        return None


def _order(table: Table, key: str, texts: list[str]) -> DateOrder:
    """A day above 12 settles the order, and so do years of dates on the first of a month."""
    matches = [spellings.EITHER_ORDER.fullmatch(spellings.normal(text)) for text in texts]
    parts = np.array([match.groups() for match in matches if match], int).reshape(-1, 3)
    first, second, years = parts.T
    if (first == second).all() or max(first.max(), second.max()) > 12:
        return "month-first" if (second > 12).sum() > (first > 12).sum() else "day-first"
    if len(parts) >= 4 and np.ptp(years) and ((first == 1).all() or (second == 1).all()):
        return "day-first" if (first == 1).all() else "month-first"
    doubtful = [bool(match and int(match[1]) != int(match[2])) for match in matches]
    advice = "give --date-order day-first or --date-order month-first"
    table.refuse_names(key, doubtful, f"may have the day or the month first: {advice}")
    return "day-first"


def _understood(table: Table, key: str, dates: Dates) -> Dates:
    if len(dates.days):
        last = int(dates.days.argmax())
        label = containing(dates.days[last].item(), int(dates.months[last]))
        written = table.keys[key].dictionary[last].as_py()
        table.header.account.understood.append(f"dates: {written!r} is {label}")
    return dates
