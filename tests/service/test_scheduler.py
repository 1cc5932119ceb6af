"""Rounds of the scheduler on a clock of their own."""

import json
import logging
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from monitor.alerts.listing import firing_at
from monitor.core.jobs import log
from monitor.ingest.inbox import make_inbox
from monitor.scheduler.job import Timetable
from monitor.scheduler.service import RepeatLogFilter
from monitor.store import jobs
from tests.alerts.helpers import text_of
from tests.service.helpers import (
    FAULTS,
    NOW,
    Timeline,
    attempts,
    either,
    known,
    only_jobs,
    release_debts,
    release_filings,
    release_survey,
    status,
    stored,
)

GOOD, BROKEN = "series,period,value\nOURS,2020Q4,1.5\n", "series,period,value\nOURS,soon,1.5\n"


@pytest.fixture
def configure(home):
    return lambda *names, more="": (home / "monitor.toml").write_text(only_jobs(*names, more=more))


@pytest.fixture
def inbox_file(home):
    make_inbox(home / "inbox")
    return home / "inbox" / "series" / "ours.csv"


def test_a_first_start_runs_every_job_once_and_mail_last(database):
    timeline = Timeline(database)
    everything = [
        "inbox",
        "balance-sheets",
        "credit",
        "prices",
        "surveys",
        "loans",
        "briefing",
        "mail",
    ]
    assert timeline.round() == everything
    assert [attempt.problems for attempt in attempts(database)] == [[]] * len(everything)
    assert timeline.round(seconds=30) == []
    assert timeline.round(seconds=30) == ["inbox", "mail"]


def test_without_downloads_no_publisher_is_asked(database, publishers):
    assert Timeline(database, download=False).round() == ["inbox", "briefing", "mail"]
    assert publishers.requests == []


def test_runs_missed_while_it_was_down_happen_once_at_the_start(database, configure):
    configure("prices")
    Timeline(database).round()  # on a Saturday

    assert Timeline(database, NOW + timedelta(days=1)).round() == []
    restarted = Timeline(database, NOW + timedelta(days=21))
    assert (restarted.round(), restarted.round(minutes=1)) == (["prices"], [])


@pytest.mark.parametrize("each_database", either("postgresql"), indirect=True)
def test_a_quarterly_job_looks_each_day_until_its_release_and_then_rests(
    each_database, database, publishers, configure
):
    configure("balance-sheets")
    timeline, looked = Timeline(database), []
    for _ in range(86):
        if timeline.round():
            looked.append(f"{timeline.now:%m-%d}")
        if looked[-1] == "02-22" and len(publishers.filings) == 9:
            release_filings(publishers, "2020Q4")
        timeline.now += timedelta(days=1)

    assert looked == ["02-20", "02-21", "02-22", "02-23", "05-15", "05-16"]
    assert "2020Q4" in known(database, "1", timeline.now)


def test_the_yearly_job_awaits_the_year_before_its_december(database, publishers, configure):
    configure("loans")
    timeline = Timeline(database)
    assert (timeline.round(), timeline.round(days=200)) == (["loans"], [])
    assert timeline.round(datetime(2021, 12, 1, 3, tzinfo=UTC)) == ["loans"]
    assert timeline.round(days=40) == ["loans"]  # still looking in the new year
    release_debts(publishers, 2020)
    assert (timeline.round(days=1), timeline.round(days=1)) == (["loans"], [])


def test_a_failed_job_waits_longer_each_time_up_to_its_limit(database, publishers, configure):
    configure("prices", more="[jobs.prices]\nretry_minutes = 30")
    publishers.faults["french"] = status(403)
    timeline = Timeline(database)
    tried = [minutes for minutes in range(0, 100, 5) if timeline.round(NOW, minutes=minutes)]
    assert tried == [0, 5, 15, 35, 65, 95]

    publishers.faults.clear()
    timeline.now += timedelta(minutes=1)
    timeline.restart()
    assert (timeline.round(), timeline.round(minutes=30)) == (["prices"], [])


def test_polling_adds_no_rows_and_no_lines_yet_counts_each_attempt(
    each_database, database, configure, caplog, monkeypatch
):
    configure("inbox", "mail")
    monkeypatch.setattr(log, "propagate", True)
    caplog.set_level(logging.INFO, log.name)
    timeline = Timeline(database)
    for _ in range(12):
        timeline.round(minutes=1)

    assert [(each.job, each.repeats) for each in attempts(database)] == [
        ("inbox", 12),
        ("mail", 12),
    ]
    assert [record for record in caplog.records if record.name == log.name] == []


def test_a_line_is_logged_again_only_after_a_round_without_it():
    repeats, passed = RepeatLogFilter(), []
    for lines in (["down"], ["down", "note"], [], ["down"]):
        passed.append(
            [
                line
                for line in lines
                if repeats.filter(logging.makeLogRecord({"msg": line, "levelno": logging.ERROR}))
            ]
        )
        repeats.next_round()
    assert passed == [["down"], ["note"], [], ["down"]]


def test_a_broken_file_is_not_read_every_minute_but_its_correction_is(
    database, configure, inbox_file
):
    configure("inbox")
    inbox_file.write_text(BROKEN)
    timeline = Timeline(database, datetime.now(UTC))
    assert timeline.round() == timeline.round(minutes=2) == ["inbox"]
    with database.reading() as connection:
        assert [each.attempts for each in jobs.open_failures(connection)] == [1]

    inbox_file.write_text(GOOD)
    assert timeline.round(minutes=1) == ["inbox"]
    assert known(database, "OURS", timeline.now) == {"2020-10-01": 1.5}


def test_an_interrupted_job_runs_again_and_one_that_keeps_dying_fails(database, configure):
    def die():
        with database.writing() as connection:
            jobs.start_attempt(connection, "prices", NOW)

    configure("prices")
    timeline = Timeline(database)
    die()
    assert timeline.round() == ["prices"] and attempts(database)[-1].result == "ok"
    die()
    die()
    assert (
        timeline.round() == ["prices"] and "cut short twice" in attempts(database)[-1].problems[0]
    )
    assert (timeline.round(minutes=1), timeline.round(hours=1)) == ([], ["prices"])
    assert attempts(database)[-1].result == "ok"


def test_a_clock_set_far_back_stalls_nothing_and_a_little_repeats_nothing(database, configure):
    configure("prices")
    timeline = Timeline(database)
    timeline.round()
    assert timeline.round(minutes=-2) == []
    assert (timeline.round(days=-364), timeline.round(minutes=1)) == (["prices"], [])


def test_changed_settings_take_effect_and_broken_ones_only_alert(database, configure, home):
    configure("prices")
    timeline = Timeline(database)
    timeline.round()
    configure(more='time_zone = "Asia/Tokyo"\n[jobs.night]\nwhen = "0 23 * * *"\nfetch = ["inbox"]')
    assert timeline.round(minutes=1) == ["night"]

    good = (home / "monitor.toml").read_text()
    (home / "monitor.toml").write_text("[jobs.night]\nwhen = 'never'")
    assert timeline.round(NOW.replace(hour=13, minute=59)) == ["settings"]
    assert timeline.round(minutes=1) == ["night"]
    (alert,) = firing_at(database, timeline.now)
    assert "[jobs.night]: when" in alert.episode.reading

    (home / "monitor.toml").write_text(good)
    assert timeline.round(days=1) == ["settings", "night"]
    assert firing_at(database, timeline.now) == []


def test_a_failure_that_nothing_would_retry_is_closed(
    database, monitor, publishers, configure, inbox_file
):
    configure("inbox", "prices")
    publishers.faults["french"] = status(403)
    timeline = Timeline(database)
    timeline.round()
    inbox_file.write_text(BROKEN)
    monitor("refresh", exits=1)
    inbox_file.unlink()

    timeline.now += timedelta(minutes=1)
    timeline.restart(download=False)
    timeline.round()
    monitor("status")


def test_waiting_mail_is_retried_by_its_own_job_and_not_at_every_poll(
    database, configure, inbox_file, mail
):
    configure("inbox", "mail")
    inbox_file.write_text(BROKEN)
    offered = []
    mail.on_data = lambda message: offered.append(timeline.now) or "451 Try later"
    timeline = Timeline(database)
    for minutes in range(9):
        timeline.round(NOW, minutes=minutes)
    assert [(moment - NOW).seconds // 60 for moment in offered] == [0, 1, 3, 7]

    configure("mail")
    mail.on_data = lambda message: "250 OK"
    timeline.round(NOW, minutes=15)
    assert "ours.csv" in text_of(*mail.take())


def test_the_briefing_goes_on_its_date_or_after_an_outage_but_not_at_a_first_start(
    database, configure, mail
):
    more = 'briefing_to = "committee@example.org"\nbriefing_needs_approval = false'
    configure("briefing", "prices", more=more)
    timeline = Timeline(database)

    def briefings(**later):
        timeline.round(**later)
        return [each["Subject"] for each in mail.take() if "committee" in each["To"]]

    assert briefings() == briefings(days=17) == []
    assert briefings(days=30) == ["Edition 1: Systemic risk briefing, 2021Q1"]  # made in April
    assert briefings(days=-35) == briefings(days=35) == []
    assert briefings(days=64) == ["Edition 2: Systemic risk briefing, 2021Q2"]


def test_a_scheduled_edition_waits_for_approval(database, configure, mail, monitor):
    more = 'briefing_to = "committee@example.org"'
    configure("briefing", "prices", more=more)
    timeline = Timeline(database)
    timeline.round()
    mail.take()
    timeline.round(days=19)
    [request] = [each for each in mail.take() if "briefing" in each["Subject"]]
    assert request["To"] == "desk@example.org" and "To approve" in request["Subject"]
    assert attempts(database, "briefing")[-1].summary.startswith("Edition 1 of the briefing waits")

    monitor("editions", "approve", 1)
    assert [each["To"] for each in mail.take()] == ["committee@example.org"]


@pytest.mark.parametrize("each_database", either("sqlite"), indirect=True)
def test_failing_publishers_stop_no_other_and_alert_and_then_the_stale_data_does(
    each_database, database, publishers, mail, configure, monkeypatch
):
    configure("surveys", "balance-sheets")
    monkeypatch.setenv("MONITOR_DOWNLOADS__ATTEMPTS", "1")
    timeline = Timeline(database)
    timeline.round()
    assert firing_at(database, timeline.now) == []
    before = stored(database, "balance-sheets")

    release_filings(publishers, "2020Q4")
    release_survey(publishers, "2021Q2", "2021-05-03")
    publishers.faults = {"fdic": FAULTS["html"][0], "fred": FAULTS["cut-off"][0]}
    timeline.round(days=100)

    assert stored(database, "balance-sheets") == before
    assert "2021-04-01" in known(database, "ebp", timeline.now)
    firing = {
        (alert.episode.rule, alert.episode.dataset or alert.episode.subject)
        for alert in firing_at(database, timeline.now)
        if alert.episode.indicator.startswith("monitor.")
    }
    assert firing == {
        ("job-failed", "Downloading from the FDIC"),
        ("job-failed", "Downloading from FRED"),
        ("data-overdue", "fdic-banks"),
        ("data-overdue", "us"),
    }
    told = "".join(map(text_of, mail.take()))
    assert "a web page, not data" in told and "fdic-banks has data up to 2020Q3" in told

    publishers.faults.clear()
    timeline.round(days=1)
    assert "job-failed" not in {alert.episode.rule for alert in firing_at(database, timeline.now)}


def test_jobs_are_listed_with_what_they_wait_for(database, monitor, configure):
    configure("balance-sheets", "mail")
    Timeline(database, datetime.now(UTC)).round()

    listed = json.loads(monitor("jobs", "--format", "json").stdout)
    assert [(each["job"], each["result"]) for each in listed] == [
        ("balance-sheets", "ok"),
        ("mail", "ok"),
    ]
    assert "* * * * *" in monitor("jobs").stdout


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("[jobs.prices]\nwhen = '0 9 * *'", "five fields"),
        ("[jobs.prices]\nwhen = '0 25 * * *'", "Bad hour"),
        ("[jobs.prices]\nwhen = '0 9 30 feb *'", "Bad day-of-month"),
        ("[jobs.prices]\nwhen = '0 9 * * 8'", "Bad day-of-week"),
        ("[jobs.prices]\nwhen = '0 9 * * fri-mon'", "Bad day-of-week"),
        ("[jobs.prices]\nfetch = ['yahoo']", "'world-bank'"),
        ("[jobs.prices]\nsend = 'mail'", "either `fetch` or `send`"),
        ("[jobs.surveys]\nawaits = 'quarter'", "can await"),
        ("[jobs.prices]\nevery = 5", "every: no such setting"),
        ("[jobs.price]\nenabled = false", "built-in jobs: balance-sheets"),
        ("time_zone = 'Berlin'", "not a time zone"),
    ],
)
def test_a_mistake_in_a_job_is_explained(monitor, home, written, cause):
    (home / "monitor.toml").write_text(written)
    assert cause in monitor("jobs", exits=1).stderr


# Crontab lines, against a plain reading of the clock's face.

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


def test_a_day_and_a_weekday_together_mean_either():
    found = firings("0 9 15 * mon", SUNDAY, SUNDAY + timedelta(days=14))
    assert [moment.day for moment in found] == [4, 11, 15]


def test_a_time_that_is_skipped_in_spring_comes_at_the_end_of_the_gap():
    berlin = ZoneInfo("Europe/Berlin")
    found = Timetable("30 2 * * *", berlin).after(datetime(2021, 3, 27, 12, tzinfo=UTC))
    assert f"{found.astimezone(berlin):%d %H:%M}" == "28 03:00"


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
