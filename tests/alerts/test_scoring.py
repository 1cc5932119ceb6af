import random
from datetime import date, timedelta
from statistics import fmean

import pytest

from monitor.backtest.records import in_words
from monitor.backtest.scoring import Alarm, Scorer
from monitor.errors import SettingsError
from monitor.settings import load_settings
from monitor.settings.events import Event, events_of

FIRST = date(2000, 1, 1)


def day(number):
    return FIRST + timedelta(days=number)


COVERED = [day(number) for number in range(1001)]


def event(start, end):
    return Event(name=str(start), start=day(start), end=day(end))


def score(events, *spans, window=100):
    """A rule that had data from day 0 to day 1000, which is today."""
    scorer = Scorer(events=events, window=timedelta(days=window), covered=COVERED, today=day(1000))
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
