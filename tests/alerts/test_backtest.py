"""Backtests of a planted survey, through the real store, refresh and rules."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from statistics import fmean

import pandas as pd
import pytest

from monitor.alerts.listing import alerts_at
from monitor.alerts.rules import Rule, rulebook
from monitor.alerts.series import Point
from monitor.analyses import registry
from monitor.analyses.contract import InProcess
from monitor.backtest.records import in_words, stored_records
from monitor.backtest.replay import AnalysisReplay, PastOnlyReplay, Snapshot
from monitor.backtest.running import outcome_events
from monitor.backtest.scoring import Alarm, Scorer
from monitor.core import periods
from monitor.core.clock import start_of, utc_now
from monitor.engine import planning
from monitor.errors import SettingsError
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.settings.alerts import Event, events_of
from monitor.store.published import Published
from monitor.store.runs import list_runs
from tests.alerts.helpers import (
    DRIVER,
    SETTINGS,
    SIGNAL,
    SURVEY,
    VALUES,
    quarters,
    text_of,
    write_survey,
)


def refresh_on(database, day):
    refresher = Refresher(database, load_settings(), lambda: start_of(day))
    assert refresher.refresh([refresher.inbox()]).problems == []


def record(monitor, *options):
    [found] = json.loads(monitor("backtest", "high", "--format", "json", *options).stdout)
    return found


def spans(found):
    return [(each["fired_on"], each["ended_on"]) for each in found["alarms"]]


def test_a_backtest_fires_on_the_days_on_which_live_refreshes_did(
    computed, database, home, monitor
):
    for count, period in enumerate(quarters(VALUES), start=1):
        write_survey(home, VALUES[:count])
        refresh_on(database, periods.first_day(period) + timedelta(days=40))
    live = sorted(
        (str(alert.episode.fired_at.date()), str(alert.episode.changed_at.date()))
        for alert in alerts_at(database, None)
    )
    found = record(monitor)
    assert spans(found) == live == [("2001-05-11", "2001-11-10"), ("2003-08-10", "2003-11-10")]
    assert found["basis"] == "true vintages"
    assert (found["hits"], found["median_lead_days"], found["false_alarms"]) == (1, 235, 1)


def test_history_loaded_later_is_labelled_rebuilt_and_leaves_no_trace_but_its_record(
    computed, database, home, monitor, mail
):
    write_survey(home, VALUES)
    monitor("refresh")
    mail.take()
    with database.reading() as connection:
        runs = list_runs(connection)
    said = monitor("backtest", "high", "--events", "--sweep").stdout
    assert "rebuilt from later vintages" in said and "1 of 1 (100%)" in said and "Crash" in said
    with database.reading() as connection:
        assert list_runs(connection) == runs
    assert [each.episode.rule for each in alerts_at(database, None)] == ["data-overdue"]
    assert mail.take() == []
    [kept] = stored_records(database, rulebook(load_settings()), utc_now())
    episodes = {trial.threshold: len(trial.score.verdicts) for trial in kept.sweep}
    assert episodes[1] == 2 and episodes[max(episodes)] == 1 and max(episodes) == 3


def test_a_publishers_vintages_give_the_value_and_the_day_of_the_time(
    each_database, computed, home, monitor
):
    rows = [
        "2000Q1,0,2000-05-20",
        "2000Q2,0,2000-05-20",
        "2000Q3,2,2000-09-15",  # five weeks later than usual
        "2000Q3,0,2000-10-02",  # and then revised away
        "2000Q4,0,2000-11-10",
    ]
    lines = "".join(f"{SURVEY},{row}\n" for row in rows)
    (home / "inbox/series/survey.csv").write_text("series,period,value,known_from\n" + lines)
    monitor("refresh")
    found = record(monitor)
    assert spans(found) == [("2000-09-15", "2000-10-02")]
    assert found["basis"] == "2 of 5 days rebuilt from later vintages"  # those before 20 May


def test_a_firing_among_daily_releases_is_pinned_to_its_day(computed, home, monitor):
    write_survey(home, VALUES[4:8])
    days = pd.date_range("2000-01-01", "2000-12-31")
    daily = pd.DataFrame({"series": DRIVER, "period": days, "value": 1.0})
    daily.to_csv(home / "inbox/series/driver.csv", index=False)
    monitor("refresh")
    found = record(monitor)
    assert found["alarms"][0]["fired_on"] == "2000-05-11" and found["days_replayed"] < 20


def test_no_replay_sees_a_row_before_its_release_and_a_second_computes_only_the_new_year(
    computed, home, monitor
):
    write_survey(home, VALUES)
    monitor("refresh")
    computed.clear()
    record(monitor)
    assert [len(rows) for rows in computed] == list(range(1, 17))
    write_survey(home, [*VALUES, 7])
    monitor("refresh")
    computed.clear()
    assert len(record(monitor)["alarms"]) == 3
    assert [len(rows) for rows in computed] == [17]


def test_days_on_which_the_analysis_would_have_failed_are_reported(
    computed, database, home, monitor
):
    for values, day in (([0, -99], date(2000, 5, 11)), ([0, 2], date(2000, 6, 1))):
        write_survey(home, values)
        refresher = Refresher(database, load_settings(), lambda day=day: start_of(day))
        refresher.refresh([refresher.inbox()])
    found = record(monitor)
    assert found["alarms"][0]["fired_on"] == "2000-06-01"
    assert found["notes"] == [
        "The analysis failed on 1 of the days replayed. On 2000-05-11: -99 is no answer"
    ]


def test_years_without_data_count_neither_as_quiet_nor_as_misses(computed, home, monitor):
    write_survey(home, [0, 2, 0, *[None] * 37, 0, 0])
    monitor("refresh")
    found = record(monitor, "--every-release")
    assert (found["events_scored"], found["watched_until"]) == (0, "2010-05-11")
    assert found["score"]["years"] == pytest.approx((326 + 91) / 365.25)


def test_an_empty_database_or_a_misspelt_rule_is_explained(monitor):
    assert "Nothing to replay" in monitor("backtest").stderr
    assert "Did you mean job-failed?" in monitor("backtest", "job-faild", exits=1).stderr


def test_a_rule_is_scored_on_its_own_outcome_and_its_next_alert_states_that_record(
    computed, home, monitor, mail
):
    slump = 'title = "a slump", indicator = "sentiment.dics", below = -1, within_days = 92'
    outcome = f"outcome = {{ {slump} }}"
    (home / "monitor.toml").write_text(
        SETTINGS.replace("above = 1", f'above = 1\nkind = "warns"\n{outcome}')
    )
    values = [0] * 40
    for at in (4, 11, 23, 28, 37):
        values[at - 1 : at + 1] = 2, -2
    values[17:19] = -2, -2
    write_survey(home, values)
    monitor("refresh")

    found = record(monitor)
    assert (found["hits"], found["events_scored"], found["verdict"]) == (5, 6, "better than chance")
    assert [found["events"][2][end] for end in ("start", "end")] == ["2004-04-01", "2004-09-30"]
    assert "had 5 hits in 6 cases" in monitor("backtest", "high").stdout
    write_survey(home, [*values, 2])
    monitor("refresh")
    said = text_of(mail.take()[-1])
    assert "Warns, and came before 5 of 6 past events" in said

    (home / "monitor.toml").write_text(SETTINGS.replace("above = 1", "above = 1.5"))
    monitor("refresh")
    assert "with no record yet" in monitor("alerts", "show", 2).stdout


def test_an_alarm_on_an_epochs_data_lies_inside_that_epochs_event_and_before_the_next():
    ends = ["2020-01-31", "2020-03-31", "2020-05-29"]
    points = [Point(end, value, value, "") for end, value in zip(ends, (0, -1, 0), strict=True)]
    mornings = [date.fromisoformat(end) + timedelta(days=1) for end in ends]
    snapshots = {day: Snapshot({}, end, None, "") for day, end in zip(mornings, ends, strict=True)}
    [event] = outcome_events(Rule(name="fall", indicator=SIGNAL, below=-0.5), points, snapshots)
    assert mornings[0] < event.start < mornings[1] == event.end


def test_a_rule_on_a_loaded_series_alerts_on_new_periods_and_is_backtested(
    computed, home, monitor, mail
):
    def arrive(*values):
        rows = [f"OURS,{period},{value}\n" for period, value in quarters(values).items()]
        (home / "inbox/series/ours.csv").write_text("series,period,value\n" + "".join(rows))
        monitor("refresh")
        return "".join(map(text_of, mail.take()))

    rule = 'series = "OURS"\nmeasure = "change"'
    (home / "monitor.toml").write_text(SETTINGS.replace('indicator = "sentiment.dics"', rule))
    assert "high can never fire: the series OURS is not loaded." in monitor("refresh").stderr
    assert "OURS is not loaded" in text_of(*mail.take())
    history = [0, 0, 1, 1, 2, 4, 4, 4, 3, 3]
    assert "no longer idle" in arrive(*history)
    assert "The change over 1 period of OURS was 2 in 2002Q3" in arrive(*history, 5)
    assert arrive(*history, 5) == ""
    assert "ENDED" in arrive(*history, 5, 5)
    found = record(monitor)
    assert spans(found) == [("2001-07-01", "2001-10-01"), ("2002-10-01", "2003-01-01")]
    assert found["hits"] == 1


def test_a_rule_on_an_indicator_that_is_no_signal_is_said_not_to_be_replayed(home, monitor):
    other = next(each.name for each in registry.indicators().values() if not each.signal)
    (home / "monitor.toml").write_text(SETTINGS.replace("sentiment.dics", other))
    assert f"{other} is not a signal" in monitor("backtest", "high").stderr


def test_real_filings_cut_from_one_run_equal_those_recomputed_on_each_day_and_those_published(
    shared_data, database, settings, monitor
):
    files = sorted((shared_data / "inbox/balance-sheets/us").iterdir())[:9]
    monitor("load", "balance-sheets", *files, "--name", "us")
    monitor("refresh")
    with database.reading() as connection:
        spec = planning.spec_at(connection, settings, "herding", "us", datetime.now(UTC))
    signals = tuple(each.name for each in registry.analysis("herding").indicators if each.signal)
    recomputed, cut = (
        sort(database, spec, signals, InProcess()) for sort in (AnalysisReplay, PastOnlyReplay)
    )
    for replay in (recomputed, cut):
        replay.cover(replay.inputs.days)
    published = Published.as_of(database)
    assert recomputed.snapshots.keys() == cut.snapshots.keys() and len(cut.snapshots) > 5
    for day, snapshot in recomputed.snapshots.items():
        other = cut.snapshots[day]
        assert snapshot.data_through == other.data_through
        assert abs(snapshot.overdue_after - other.overdue_after) <= timedelta(days=3)
        for name in signals:
            rows = published.rows(name)
            then = [
                row for row in rows if row.period <= snapshot.data_through and row.value is not None
            ]
            assert snapshot.rows.get(name, []) == other.rows.get(name, []) == then


# Scoring alone, on planted alarms and events.

FIRST = date(2000, 1, 1)


def nth_day(number):
    return FIRST + timedelta(days=number)


COVERED = [nth_day(number) for number in range(1001)]


def event(start, end):
    return Event(name=str(start), start=nth_day(start), end=nth_day(end))


def score(events, *spans, window=100):
    """A rule that had data from day 0 to day 1000, which is today."""
    scorer = Scorer(
        events=events, window=timedelta(days=window), covered=COVERED, today=nth_day(1000)
    )
    alarms = [
        Alarm(subject="", period="", fired_on=nth_day(a), ended_on=nth_day(b)) for a, b in spans
    ]
    return scorer.score(alarms)


@pytest.mark.parametrize(
    ("span", "outcome", "lead", "verdict"),
    [
        ((300, 399), "missed", None, "false alarm"),
        ((300, 400), "hit", 200, "warning"),
        ((499, 510), "hit", 1, "warning"),
        ((500, 510), "late", 0, "during an event"),
        ((550, 560), "late", -50, "during an event"),
        ((551, 560), "missed", None, "false alarm"),
        ((890, 901), "missed", None, "too early to say"),
    ],
)
def test_an_alarm_is_judged_by_when_it_was_firing(span, outcome, lead, verdict):
    scored = score([event(500, 550)], span)
    [result] = scored.results
    assert (result.outcome, result.lead_days, scored.verdicts) == (outcome, lead, [verdict])


def test_events_that_the_rule_could_not_have_warned_of_are_not_misses():
    scored = score([event(-50, 20), event(500, 550), event(1050, 1100)], (10, 30), (980, 990))
    assert [result.event.name for result in scored.results] == ["500"]
    assert scored.verdicts == ["during an event", "warning"]


def test_an_alarm_raised_inside_an_event_warns_of_no_later_one_and_adds_no_chance():
    events = [event(400, 450), event(500, 550)]
    inside, before = score(events, (410, 460)), score(events, (399, 460))
    assert [each.outcome for each in inside.results] == ["late", "missed"]
    assert (inside.verdicts, inside.chance, inside.p_value) == (["during an event"], 0, 1)
    assert [each.outcome for each in before.results] == ["hit", "hit"]


@pytest.mark.parametrize("seed", range(5))
def test_chance_and_its_p_value_agree_with_a_plain_count_over_every_shift(seed):
    draw = random.Random(seed)
    starts = sorted(draw.sample(range(20, 960, 40), 5))
    spans = [(at, at + draw.randrange(30)) for at in draw.sample(range(1000), 4)]
    scored = score([event(at, at + 30) for at in starts], *spans)

    free = [n for n in range(1001) if not any(at < n <= at + 30 for at in starts)]
    counted = [(a, b) for a, b in spans if not any(at <= a <= at + 30 for at in starts)]
    warned = [any(a < n <= b + 100 for a, b in counted) for n in free]
    hits = [
        sum(warned[(free.index(at) + shift) % len(free)] for at in starts)
        for shift in range(len(free))
    ]
    assert scored.count("hit") == hits[0]
    assert scored.hits_by_chance == pytest.approx(fmean(hits))
    assert scored.p_value == pytest.approx(fmean(each >= hits[0] for each in hits))


def test_foresight_is_significant_and_random_alarms_seldom_are_though_events_come_in_bunches():
    draw, significant = random.Random(0), []
    for _ in range(300):
        bunches = draw.sample(range(10, 950, 50), 2)
        events = [event(at + later, at + later + 2) for at in bunches for later in (0, 10, 20)]
        alarm = draw.randrange(1000)
        significant.append(score(events, (alarm, alarm), window=30).p_value < 0.05)
    assert fmean(significant) <= 0.05

    starts = (130, 290, 560, 620, 910)
    seer = score(
        [event(at, at + 5) for at in starts], *((at - 9, at - 9) for at in starts), window=30
    )
    assert seer.p_value < 0.05 and in_words(seer)["verdict"] == "better than chance"


def test_counts_stand_beside_rates():
    words = in_words(score([event(500, 550), event(700, 710)], (450, 460), (10, 20), (30, 40)))
    assert (words["hits"], words["false alarms"]) == ("1 of 2 (50%)", "2 of 3 (67%)")


def test_users_events_replace_the_built_in_ones_and_can_name_datasets(home):
    assert "Japan's banking crisis" not in [e.name for e in events_of(load_settings().events, "us")]
    own = '[[events]]\nname = "Run"\nstart = 2001-02-03\nend = 2001-03-04\ndatasets = ["us*"]'
    (home / "monitor.toml").write_text(own)
    events = load_settings().events
    assert [len(events_of(events, name)) for name in ("us-banks", "japan")] == [1, 0]
    (home / "monitor.toml").write_text(own.replace("2001-03", "2000-03"))
    with pytest.raises(SettingsError, match="'Run' ends before it starts"):
        load_settings()
