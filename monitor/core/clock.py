"""Moments in time. All are in UTC, and the clock is always passed in."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta

Clock = Callable[[], datetime]
MOST_DOUBLINGS = 20  # of a wait, which by then is longer than any limit


def utc_now() -> datetime:
    return datetime.now(UTC)


def start_of(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, UTC)


def retry_wait(failures: int, first: timedelta, longest: timedelta) -> timedelta:
    """How long to wait after some failures in a row. It doubles with each, up to `longest`."""
    return min(first * (1 << min(failures - 1, MOST_DOUBLINGS)), longest)
