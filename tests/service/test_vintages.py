"""FRED with a key: what was known when, and a key that goes nowhere else."""

import logging
import random
from datetime import date, timedelta

import pytest

from monitor.core.clock import end_of
from monitor.ingest.publishers import fred
from tests.service.helpers import FAULTS, NOW, SURVEY, THOROUGH, fetch, known, stored
from tests.service.publishers import KEY


@pytest.fixture(autouse=True)
def key(publishers, monkeypatch):
    monkeypatch.setenv("MONITOR_FRED_API_KEY", f"{KEY}\n")


def random_vintages(seed, count):
    """Values that appear, are revised, go missing, are dropped and come back."""
    draw, values, vintages = random.Random(seed), {"2009-01-01": 1}, {}
    for number in range(count):
        period = f"20{draw.randint(10, 14)}-01-01"
        values = values | {period: draw.choice([1, 2, 3, ".", None])}
        day = date(2015, 1, 1) + timedelta(days=7 * number)
        vintages[str(day)] = {period: value for period, value in values.items() if value}
    return vintages


def assert_known_as_published(database, vintages):
    for day, values in vintages.items():
        numbers = {period: value for period, value in values.items() if value != "."}
        assert known(database, SURVEY, end_of(date.fromisoformat(day))) == numbers, day


@pytest.mark.parametrize("seed", range(4 if THOROUGH else 2))
def test_each_vintage_is_what_was_known_on_its_day(database, publishers, monkeypatch, seed):
    monkeypatch.setattr(fred, "MOST_VINTAGES", 7)
    publishers.page_size = 4
    vintages = random_vintages(seed, 40)
    for count in (10, 11, 25, 40):
        publishers.vintages[SURVEY] = dict(list(vintages.items())[:count])
        day = date.fromisoformat(max(publishers.vintages[SURVEY])) + timedelta(days=seed)
        assert fetch(database, "fred", now=end_of(day)).problems == []
    assert_known_as_published(database, vintages)


def test_more_vintages_than_one_request_allows_leave_no_false_revision(database, publishers):
    days = [str(date(2010, 1, 1) + timedelta(days=number)) for number in range(2100)]
    publishers.vintages[SURVEY] = {
        day: {"2009-01-01": 5, "2009-04-01": number / 100} for number, day in enumerate(days)
    }
    assert fetch(database, "fred").problems == []
    assert len(stored(database)) == 1 + 2100
    assert len(publishers.asked("/observations")) == 2


def test_only_new_vintages_are_asked_for(database, publishers):
    fetch(database, "fred")
    publishers.requests.clear()
    assert fetch(database, "fred").done == []
    assert not publishers.asked("/observations")

    publishers.vintages[SURVEY]["2021-02-10"] = {"2021-01-01": 7}
    fetch(database, "fred", now=NOW + timedelta(days=1))
    (request,) = publishers.asked("/observations")
    assert "realtime_start=2021-02-10&realtime_end=2021-02-10" in request


def test_a_correction_later_on_the_day_of_a_vintage_is_not_missed(database, publishers):
    for hours, value in ((0, 70), (30, 7)):
        publishers.vintages[SURVEY] = {str(NOW.date()): {"2020-10-01": 1, "2021-01-01": value}}
        fetch(database, "fred", now=NOW + timedelta(hours=hours))
    assert known(database, SURVEY, NOW + timedelta(days=2))["2021-01-01"] == 7


def test_an_old_file_loaded_since_the_last_vintage_does_not_outrank_it(
    monitor, database, publishers, tmp_path
):
    (tmp_path / "old.csv").write_text(f"series,period,value\n{SURVEY},2020Q1,99\n")
    monitor("load", "series", tmp_path / "old.csv")

    fetch(database, "fred")
    far_on = NOW.replace(year=2200)
    assert known(database, SURVEY, far_on) == publishers.vintages[SURVEY]["2021-02-05"]


def test_a_series_without_an_archive_comes_as_it_stands(database, publishers):
    publishers.unarchived.add(SURVEY)
    assert fetch(database, "fred").problems == []
    assert known(database, SURVEY) == publishers.vintages[SURVEY]["2021-02-05"]
    assert {row.known_from for row in stored(database)} == {NOW}


def test_no_key_or_password_reaches_a_message_a_log_a_file_or_the_database(
    monitor, publishers, home, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HTTP_PROXY", publishers.url.replace("//", "//me:secret-password@"))
    monkeypatch.setenv("MONITOR_DOWNLOADS__TIMEOUT_SECONDS", "0.1")
    monkeypatch.setenv("MONITOR_DOWNLOADS__ATTEMPTS", "2")
    monkeypatch.setenv("MONITOR_DOWNLOADS__SKIP", '["fdic", "french", "world-bank", "ecb", "boj"]')
    said = []
    for fault, _ in FAULTS.values():
        publishers.faults["fred"] = fault
        said.append(monitor("--verbose", "refresh", "--download", exits=1).stderr)
    publishers.faults.clear()
    monkeypatch.setenv("MONITOR_DOWNLOADS__TIMEOUT_SECONDS", "60")
    said.append(monitor("--verbose", "refresh", "--download").stderr)
    monkeypatch.setenv("MONITOR_FRED_API_KEY", "mistyped secret&key")
    said.append(monitor("--verbose", "refresh", "--download", exits=1).stderr)

    assert "The value [key] for api_key is not registered" in said[-1]
    assert said[-1].count("[key]") == 2  # and not once for every series
    monkeypatch.setenv("MONITOR_DOWNLOADS__FRED_API_URL", f"{publishers.url}?api_key=secret")
    said.append(monitor("--verbose", "refresh", "--download", exits=1).stderr)
    assert publishers.asked(KEY)
    files = [path for path in home.rglob("*") if path.is_file()]
    written = [*map(str, files), *(path.read_text("latin-1") for path in files)]
    assert not [text for text in (*said, caplog.text, *written) if "secret" in text]
