"""Period labels as they are exported: 2016, 2007Q4, 2021-12 or 2008-10-06."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from itertools import pairwise

QUARTER, YEAR = 3, 12  # in months


def months_in(period: str) -> int:
    """The period's length in months; 0 for a single day."""
    if len(period) == 4:
        return 12
    if period[4] == "Q":
        return 3
    return 1 if len(period) == 7 else 0


def first_day(period: str) -> date:
    match months_in(period):
        case 12:
            return date(int(period), 1, 1)
        case 3:
            return date(int(period[:4]), 3 * int(period[5]) - 2, 1)
        case 1:
            return date.fromisoformat(f"{period}-01")
        case _:
            return date.fromisoformat(period)


def last_day(period: str) -> date:
    return first_day(shift(period, 1)) - timedelta(days=1)


def month_of(day: date) -> int:
    """The day's month, counted from the year 0."""
    return YEAR * day.year + day.month - 1


@cache
def month_number(period: str) -> int:
    """The `month_of` the period's last day, so that quarters and months compare."""
    return month_of(last_day(period))


def containing(day: date, months: int) -> str:
    """The label of the year (12), quarter (3), month (1) or day (0) that holds `day`."""
    match months:
        case 12:
            return f"{day.year:04}"
        case 3:
            return f"{day.year:04}Q{(day.month + 2) // 3}"
        case 1:
            return f"{day.year:04}-{day.month:02}"
        case _:
            return f"{day.year:04}-{day.month:02}-{day.day:02}"


def shift(period: str, steps: int) -> str:
    """The period `steps` later, of the same length."""
    start, months = first_day(period), months_in(period)
    if not months:
        return containing(start + timedelta(days=steps), 0)
    year, month = divmod(month_of(start) + steps * months, YEAR)
    return containing(date(year, month + 1, 1), months)


def follows(earlier: str, later: str) -> bool:
    """Whether `later` is one step on. Days label epochs, which follow at any distance."""
    return shift(earlier, 1) == later if months_in(earlier) else earlier < later


def step_of(labels: Sequence[str]) -> int:
    """How many periods apart a series comes: 2 for quarters that are filed twice a year."""
    if len(labels) < 3 or not (months := months_in(labels[0])) or follows(*labels[-2:]):
        return 1
    starts = pairwise(month_of(first_day(label)) for label in labels)
    return max(1, min(later - earlier for earlier, later in starts) // months)


def next_expected(labels: Sequence[str]) -> str:
    """The period that should follow these at their own pace, and is at most a year on."""
    return shift(labels[-1], min(step_of(labels), 12 // (months_in(labels[-1]) or 12)))
