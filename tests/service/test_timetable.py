"""Crontab lines, against a plain reading of the clock's face."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from monitor.scheduler.job import Timetable

SUNDAY = datetime(2021, 1, 3, tzinfo=UTC)


def firings(line, start, end, zone="UTC"):
    timetable, found = Timetable(line, ZoneInfo(zone)), []
    while (start := timetable.after(start)) < end:
        found.append(start)
    return found


@pytest.mark.parametrize(
    ("weekdays", "meant"),
    [
        ("1", "Mon"),
        ("0", "Sun"),
        ("7", "Sun"),
        ("1-5", "Mon Tue Wed Thu Fri"),
        ("0-2,6", "Sun Mon Tue Sat"),
        ("5-7", "Sun Fri Sat"),
        ("Fri,sat,sun-mon", "Sun Mon Fri Sat"),
    ],
)
def test_weekdays_are_counted_as_cron_counts_them(weekdays, meant):
    week = firings(f"0 9 * * {weekdays}", SUNDAY, SUNDAY + timedelta(days=7))
    assert " ".join(f"{moment:%a}" for moment in week) == meant


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
@pytest.mark.parametrize("hour", [1, 2, 3])
def test_a_time_of_day_comes_once_a_day_through_both_clock_changes(zone, hour):
    start = datetime(2021, 1, 1, tzinfo=ZoneInfo(zone))
    year = firings(f"15 {hour} * * *", start, start.replace(year=2022), zone)
    local = [moment.astimezone(ZoneInfo(zone)) for moment in year]
    assert len({moment.date() for moment in local}) == len(local) == 365
    assert sum((moment.hour, moment.minute) != (hour, 15) for moment in local) <= 1


def test_a_start_within_the_repeated_hour_does_not_repeat_its_job():
    second_passing = datetime(2021, 10, 31, 2, 10, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    following = Timetable("30 2 * * *", second_passing.tzinfo).after(second_passing.astimezone(UTC))
    assert following == datetime(2021, 11, 1, 1, 30, tzinfo=UTC)


@pytest.mark.parametrize("night", [(2021, 3, 27), (2021, 10, 30)])
def test_a_poll_neither_pauses_nor_hurries_when_the_clocks_change(night):
    start = datetime(*night, 22, tzinfo=UTC)
    polls = firings("*/20 * * * *", start, start + timedelta(hours=6), "Europe/Berlin")
    assert polls == [start + timedelta(minutes=20 * count) for count in range(1, 18)]
