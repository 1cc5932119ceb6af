"""One threshold decides a headline's colour and its alert."""

import pytest

from monitor.alerts.rules import rulebook
from monitor.analyses import registry
from monitor.overview.headlines import readings
from monitor.overview.worry import Worry
from monitor.settings import load_settings
from monitor.store.published import Published

# By rule, a value just over its default threshold, and the worry that it is.
JUST_OVER = {
    "loans-more-alike": (0.011, Worry.RAISED),
    "markets-high-correlation": (3.1, Worry.HIGH),
    "markets-novel-epoch": (4.1, Worry.HIGH),
    "sentiment-sharp-tightening-likely": (0.26, Worry.RAISED),
    "herding-build-up": (0.016, Worry.RAISED),
    "vulnerability-crowded-position": (0.021, Worry.RAISED),
}


def publish(desk, name, value):
    """A run in which the rule's indicator and those of its headline all have one value."""
    rule = rulebook(load_settings(desk.home)).rules[name]
    headlines = registry.analysis(rule.analysis).headlines
    headline = next(each for each in headlines if each.worry and each.worry.rule == name)
    names = {rule.indicator, headline.indicator, headline.worry.indicator or headline.indicator}
    rows = [(indicator, headline.subject, "2019Q4", value, "") for indicator in names]
    if ceiling := headline.worry.at_most:
        rows.append((ceiling.indicator, headline.subject, "2019Q4", 5, ""))
    desk.publish(rows=rows, analysis=rule.analysis)
    return headline


def judged(desk, headline, name, change=""):
    """The headline's worry and whether the rule fires, after a change to the rule."""
    desk.configure(change and f'[[rules]]\nname = "{name}"\n{change}')
    desk.refresh(fails="wrong" in change)
    shown = readings(Published.as_of(desk.database))
    worry = next(reading.worry for reading in shown if reading.headline == headline)
    return worry, name in [episode.rule for episode in desk.episodes("firing")]


@pytest.mark.parametrize("name", JUST_OVER)
def test_a_changed_threshold_moves_the_colour_with_the_alert(desk, name):
    value, worry = JUST_OVER[name]
    headline = publish(desk, name, value)
    assert judged(desk, headline, name) == (worry, True)
    assert judged(desk, headline, name, f"above = {value}") == (worry - 1, False)
    assert judged(desk, headline, name, f"above = {2 * value}") == (Worry.USUAL, False)
    assert judged(desk, headline, name) == (worry, True)


def test_a_lower_threshold_raises_the_worry(each_database, desk):
    headline = publish(desk, name := "loans-more-alike", 0.005)
    assert judged(desk, headline, name) == (Worry.USUAL, False)
    assert judged(desk, headline, name, "above = 0.004") == (Worry.RAISED, True)
    assert judged(desk, headline, name, "above = 0.002") == (Worry.HIGH, True)


@pytest.mark.parametrize(
    "change", ['dataset = "other"', 'measure = "percentile"', "enabled = false", "wrong = 1"]
)
def test_a_threshold_that_does_not_apply_leaves_the_colour(desk, change):
    headline = publish(desk, name := "loans-more-alike", 0.011)
    assert judged(desk, headline, name, f"above = 50\n{change}")[0] == Worry.RAISED
