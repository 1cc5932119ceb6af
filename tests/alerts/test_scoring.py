from datetime import date, timedelta

import pytest

from monitor.backtest.records import in_words
from monitor.backtest.scoring import Alarm, Scorer
from monitor.errors import SettingsError
from monitor.settings import load_settings
from monitor.settings.events import Event, events_of

FIRST = date(2000, 1, 1)


def day(number):
    return FIRST + timedelta(days=number)


def event(start, end):
    return Event(name=str(start), start=day(start), end=day(end))


def score(events, *spans):
    """A rule that watched from day 0 to day 1000, today, with a window of 100 days."""
    covered = [day(number) for number in range(1001)]
    scorer = Scorer(events=events, window=timedelta(days=100), covered=covered, today=day(1000))
    alarms = [Alarm(subject="", period="", fired_on=day(a), ended_on=day(b)) for a, b in spans]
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


def test_the_hit_rate_by_chance_is_that_of_events_on_every_day():
    spans = [(100, 150), (120, 200), (950, 1000)]
    everywhere = score([event(number, number) for number in range(1, 1001)], *spans)
    assert everywhere.chance * 1001 == pytest.approx(everywhere.count("hit")) == 250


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
