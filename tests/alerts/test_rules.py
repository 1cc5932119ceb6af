"""How rules are read, and how their alerts begin and end in planted series."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alerts.episodes import STOPPED, RuleEvaluation
from monitor.alerts.rules import Rule, indicator_of, rulebook
from monitor.alerts.series import RuleSeries
from monitor.alerts.track_record import SIGNIFICANCE, best_record
from monitor.analyses import registry
from monitor.errors import SettingsError
from monitor.settings import load_settings
from monitor.store.published import Value
from tests.alerts.helpers import RULE, SIGNAL, quarters

OUTCOME = 'outcome = { title = "x", indicator = "loans.absorption_5", above = 1, within_days = 9 }'


@pytest.fixture
def book(home):
    def read(toml):
        (home / "monitor.toml").write_text(toml)
        return rulebook(load_settings())

    return read


def test_every_analysis_has_default_rules_named_after_it(book):
    rules = [rule for rule in book("").rules.values() if rule.analysis != "monitor"]
    assert {rule.analysis for rule in rules} == set(registry.NAMES)
    assert all(rule.name.startswith(rule.analysis) and rule.reading for rule in rules)


def test_a_default_has_a_record_and_warns_only_if_that_beats_chance(book):
    """After a change to a default rule, benchmarks/alerts.py writes its record anew."""
    for rule in (rule for rule in book("").rules.values() if rule.analysis != "monitor"):
        if indicator_of(rule.indicator).is_event:  # a fact needs no record
            continue
        record = best_record(rule)
        # No public loan book has maturities.
        assert bool(record) == (rule.name != "loans-more-alike-at-one-maturity"), rule.name
        if not (record and record.p_value < SIGNIFICANCE):
            assert (rule.kind, rule.severity) == ("describes", "info"), rule.name


def test_a_defaults_record_holds_for_other_recipients_but_not_for_another_threshold(book):
    change = '[[rules]]\nname = "markets-high-correlation"\n'
    assert best_record(book(change + 'recipients = "a@x.org"').rules["markets-high-correlation"])
    assert not best_record(book(change + "above = 2").rules["markets-high-correlation"])


def test_a_rule_with_a_defaults_name_changes_only_what_it_states(book):
    default = book("").rules["large-revision"]
    changed = book('[[rules]]\nname = "large-revision"\nabove = 3').rules["large-revision"]
    assert changed == default.model_copy(update={"above": 3}) != default


def test_a_faulty_change_leaves_the_default_in_force(book):
    read = book('[[rules]]\nname = "job-failed"\nseverity = "loud"')
    assert (
        read.rules["job-failed"].severity == "warning" and "severity" in read.faults["job-failed"]
    )


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (RULE.replace("absorption_1", "absorbtion_1"), "Did you mean loans.absorption_1?"),
        (RULE.replace("loans.contribution", "loans.contributions"), "no indicator"),
        (RULE.replace("loans.contribution", "herding.leader"), "only indicators of loans"),
        (RULE.replace("above = 1", ""), "needs `above` or `below`"),
        (RULE.replace("above = 1", "above = nan"), "finite"),
        (RULE.replace("above", "abve"), "abve: no such setting"),
        (RULE + "below = 2", "would always fire"),
        (RULE + "lag = 4", "takes a `lag`"),
        (RULE + "persistence = 0", "persistence"),
        (RULE.replace("above = 1", 'above = 100\nmeasure = "percentile"'), "between 0 and 100"),
        (RULE.replace("{period}", "{perod}"), "{perod} is not one of"),
        (RULE.replace("{period}", "{period.upper}"), "is not one of"),
        (RULE.replace("{period}", "{period:.2f}"), "reading"),
        (RULE + 'recipients = ["the desk"]', "not a mail address"),
        (RULE + 'series = "NFCI"', "takes the place of"),
        (RULE + 'kind = "predicts"', "'describes' or 'warns'"),
        (RULE + OUTCOME.replace("above = 1, ", ""), "outcome: needs `above` or `below`"),
        (RULE + OUTCOME.replace("loans.absorption_5", "sentiment.dics"), "an indicator of loans"),
        ('[[rules]]\nname = "herding-build-up"\nbelow = -0.08', "fires `above` a threshold"),
        ('[[rules]]\nname = "markets-novel-epoch"\nsubject = "standard"', "has no subjects"),
        (RULE + RULE, "an earlier rule has this name"),
        ('[[rules]]\nname = "job-faild"\nabove = 2', "Did you mean job-failed?"),
        ('[[rules]]\nname = "job-failed"\npersistence = 2', "only by its level"),
    ],
)
def test_a_faulty_rule_is_named_with_its_cause(book, toml, cause):
    [(name, fault)] = book(toml).faults.items()
    assert fault.startswith(f"Rule {name} in monitor.toml") and cause in fault


@pytest.mark.parametrize(
    "written",
    ["a@x.org,b@y.org", " a@x.org ; b@y.org, ", '"Doe, Ann" <a@x.org>, Bö <b@y.org>'],
)
def test_recipients_are_read_as_people_write_them(monkeypatch, written):
    monkeypatch.setenv("MONITOR_MAIL_TO", written)
    assert load_settings().mail_to == ("a@x.org", "b@y.org")


@pytest.mark.parametrize("name", ["MONITOR_MAIL_TO", "MONITOR_MAIL_FROM"])
@pytest.mark.parametrize("written", ["desk", "a@x.org b@y.org", "a@x.org\nBcc: b@y.org"])
def test_what_is_not_an_address_is_refused(monkeypatch, name, written):
    monkeypatch.setenv(name, written)
    with pytest.raises(SettingsError, match="not a mail address"):
        load_settings()


def test_the_manuals_examples_are_valid(book):
    pages = [Path(__file__).parents[2] / f"docs/{name}.md" for name in ("alerts", "backtests")]
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    read = book("".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    assert read.faults == {} and {"funding-energy-low", "tightening-goes-on"} <= set(read.rules)


# The engine alone, against planted series and a plain count of runs.

NOW = datetime(2020, 1, 1, tzinfo=UTC)


def rule(**changes):
    return Rule(**{"name": "r", "indicator": SIGNAL, "above": 1} | changes)


def rule_series(rule, series, through=None):
    rows = [Value(SIGNAL, "d", "s", period, value, "") for period, value in series.items()]
    return RuleSeries.of(rule, rows, through or max(series, default=None))


def follow(rule, *runs_seen):
    """Every episode after these runs_seen, the first of which is the first load."""
    episodes, before = {}, None
    for each in runs_seen:
        each = each if isinstance(each, RuleSeries) else rule_series(rule, quarters(each))
        current = [episode for episode in episodes.values() if episode.state != "resolved"]
        for change in RuleEvaluation(rule=rule, dataset="d", moment=NOW).advance(
            before, each, current
        ):
            number = change.id or len(episodes) + 1
            episodes[number] = replace(change, id=number)
        before = each
    return list(episodes.values())


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(st.sampled_from([0, 1, 2, 2, -2, None]), max_size=20),
    cuts=st.sets(st.integers(1, 20)),
    persistence=st.integers(1, 3),
)
def test_the_same_episodes_fire_however_the_periods_arrive(values, cuts, persistence):
    values = [0, 0, *values, 0]
    labels = list(quarters([0] * len(values)))
    runs = [[at for at, _ in own] for _, own in groupby(enumerate(values), lambda pair: pair[1])]
    expected = [
        (labels[run[0]], labels[run[-1]])
        for run in runs
        if values[run[0]] in (2, -2) and len(run) >= persistence
    ]
    chosen = rule(below=-1, persistence=persistence)
    ends = sorted({1, len(values), *(cut for cut in cuts if cut < len(values))})
    runs_seen = [rule_series(chosen, quarters(values[:end]), labels[end - 1]) for end in ends]
    episodes = follow(chosen, *runs_seen)
    assert [(each.first_period, each.period) for each in episodes if each.fired_at] == expected
    assert all(each.state == "resolved" for each in episodes)


def test_a_first_load_opens_only_what_holds_at_its_end():
    [episode] = follow(rule(persistence=3), [2, 2, 2, 0, 2, 2])
    assert (episode.state, episode.first_period) == ("pending", "2001Q1")


def test_a_bank_that_has_left_holds_no_alert_open():
    chosen, series = rule(), quarters([0, 2])
    assert follow(chosen, rule_series(chosen, series, "2009Q4")) == []
    [episode] = follow(chosen, [0, 2], rule_series(chosen, series, "2000Q3"))
    assert (episode.state, episode.ending) == ("resolved", STOPPED)


@pytest.mark.parametrize(("through", "count"), [("2008-12-01", 1), ("2009-06-01", 0)])
def test_an_epoch_stands_until_the_next_is_long_overdue(through, count):
    series = {"2008-08-06": 0, "2008-10-06": 2}
    assert len(follow(rule(), rule_series(rule(), series, through))) == count


def test_a_forecast_of_a_coming_period_is_live():
    assert len(follow(rule(), rule_series(rule(), {"2000Q3": 2}, "2000Q2"))) == 1


def test_a_series_that_holds_only_its_latest_day_is_one_episode():
    days = [
        rule_series(rule(), {f"2020-03-0{day}": value}) for day, value in enumerate([0, 2, 3, 0], 1)
    ]
    [episode] = follow(rule(), *days)
    assert (episode.first_period, episode.period) == ("2020-03-02", "2020-03-03")
    assert episode.state == "resolved"


def test_quarters_that_are_filed_twice_a_year_follow_each_other():
    values = [0, None, 0, None, 2, None, 3]
    [episode] = follow(rule(persistence=2), values[:3], values[:5], values)
    assert (episode.state, episode.first_period, episode.period) == ("firing", "2001Q1", "2001Q3")
    assert [p.value for p in rule_series(rule(measure="change"), quarters(values)).series["s"]] == [
        0,
        2,
        1,
    ]


def test_a_revision_can_end_an_episode_and_begin_another():
    first, second = follow(rule(), [0], [0, 2], [0, 0.5], [0, 3])
    assert first.ending == "With revised data, it is over in 2000Q2: the level is 50%."
    assert (first.cause, second.cause, second.state) == ("new data", "revised data", "firing")


def test_rewritten_history_raises_nothing():
    assert follow(rule(), [0, 0, 0], [0, 5, 0, 0]) == []


def test_an_alert_that_has_fired_does_not_go_back_to_pending():
    [episode] = follow(rule(persistence=2), [2, 2], [0, 2])
    assert episode.state == "firing"


def test_changes_agree_with_pandas_and_skip_gaps():
    values = [1, 4, None, 9, 16, 25, None, 30]
    expected = pd.Series(values, list(quarters([0] * 8)), dtype=float).diff(2).dropna()
    points = rule_series(rule(measure="change", lag=2), quarters(values)).series["s"]
    assert {point.period: point.value for point in points} == expected.to_dict()


def test_a_percentile_knows_only_the_past():
    chosen = rule(measure="percentile", above=90, reading="{level} at {value:.0f}")
    [episode] = follow(chosen, [5] * 8, [*[5] * 8, 6, 5])
    assert episode.reading == "6 at 100"
    assert rule_series(chosen, quarters([*[5] * 8, 6, 99])).series["s"][0].value == 100
