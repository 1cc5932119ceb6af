"""A worry falls, and an alert is over, only on evidence. All values here are planted."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from monitor.alerts.episodes import RuleEvaluation
from monitor.alerts.rules import Rule
from monitor.alerts.series import RuleSeries
from monitor.analyses import registry
from monitor.overview.evidence import Evidence
from monitor.overview.headlines import readings
from monitor.overview.masking import MaskedPublished
from monitor.overview.messages import Overview
from monitor.overview.worry import Worry
from monitor.store.published import Published, Value
from tests.alerts.helpers import quarters

COUNT, OF_A_BANK = "vulnerability.run_prone_banks", "vulnerability.bank_ratio"
TODAY = date(2001, 1, 1)


def planted(indicator, values, subject="", label=""):
    return [
        (indicator, subject, period, value, label) for period, value in quarters(values).items()
    ]


def absent(reason, counts):
    return [
        *planted("vulnerability.absent_banks", counts, reason),
        *planted("vulnerability.absent_bank", counts, f"{reason}/B1", "Ash"),
    ]


def alerts_after(rule, rows, length, *, held=(), at_once=False):
    """Every alert, as the quarters after the first arrive singly or all at once."""
    episodes, before, arrivals = {}, None, list(quarters([0] * length))
    for through in arrivals[:: length - 1] if at_once else arrivals:
        known = defaultdict(list)
        for indicator, *fields in sorted(row for row in rows if row[2] <= through):
            known[indicator].append(Value(indicator, "d", *fields))
        evidence = Evidence(rule.indicator, known.__getitem__, lambda: held)
        series = RuleSeries.of(rule, known[rule.indicator], through, evidence)
        evaluation = RuleEvaluation(rule=rule, dataset="d", moment=datetime.now(UTC))
        still_open = [episode for episode in episodes.values() if episode.state != "resolved"]
        for change in evaluation.advance(before, series, still_open):
            number = change.id or len(episodes) + 1
            episodes[number] = replace(change, id=number)
        before = series
    return list(episodes.values())


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("own", [[0, 3, 0, 0, 0], [0, 3, None, None, 0]])
def test_an_alert_stays_open_on_its_companion_and_is_not_over_when_the_year_runs_out(own, at_once):
    rule = Rule(name="r", indicator=COUNT, above=1)
    rows = planted(COUNT, own) + planted(f"{COUNT}_with_absent", [None, None, 3, 3])
    rows += absent("failed", [None, None, 1, 1])
    [alert] = alerts_after(rule, rows, 4, at_once=at_once)
    assert (alert.state, alert.period, alert.value) == ("firing", "2000Q2", 3)
    assert "still holds in 2000Q4 with banks that have failed" in alert.reading
    [alert] = alerts_after(rule, rows + absent("lapsed", [None] * 4 + [1]), 6, at_once=at_once)
    assert "not taken as an improvement" in alert.ending and "over" not in alert.ending
    [alert] = alerts_after(rule, rows, 5, at_once=at_once)  # they filed again, and were sound
    assert alert.ending == "With new data, it is over in 2001Q1."


@pytest.mark.parametrize(
    ("condition", "own", "companion", "states"),
    [
        ({"above": 1}, [0, 3, 0], 1, ["resolved"]),
        ({"above": 1}, [0, 0, 0], 3, []),
        ({"above": 1, "persistence": 2}, [0, 3, 0], 3, ["resolved"]),
        ({"below": 1}, [2, 0, 2], 0, ["firing"]),
        ({"above": 1, "measure": "change"}, [0, 2, 2], 4, ["firing"]),
        ({"above": 1, "measure": "change"}, [0, 2, 2], 3, ["resolved"]),
    ],
)
def test_a_companion_is_measured_as_its_rule_says_and_starts_no_alert(
    condition, own, companion, states
):
    rows = planted(COUNT, own) + planted(f"{COUNT}_with_absent", [None, None, companion])
    alerts = alerts_after(Rule(name="r", indicator=COUNT, **condition), rows, 3)
    assert [alert.state for alert in alerts] == states


@pytest.mark.parametrize(
    ("roll_call", "held", "ending"),
    [
        (absent("not-filed", [None, None, 1, 1]), (), ""),
        ([], ("B1",), ""),
        ([], ("B2",), "The series can no longer be measured."),
        (absent("failed", [None, None, 1, 1]), (), "The bank has failed."),
        (
            absent("not-filed", [None, None, 1]) + absent("lapsed", [None, None, None, 1]),
            (),
            "The bank has been absent for a year, so nothing more is known of it.",
        ),
    ],
)
def test_an_alert_about_an_absent_bank_is_never_over(roll_call, held, ending):
    rows = planted(OF_A_BANK, [0, 3], "bad_loans/B1") + roll_call
    [alert] = alerts_after(Rule(name="r", indicator=OF_A_BANK, above=1), rows, 4, held=held)
    assert alert.ending == ending


def test_a_bank_that_files_again_as_weak_as_before_keeps_its_one_alert():
    rows = planted(OF_A_BANK, [0, 3, None, 4], "bad_loans/B1") + absent(
        "not-filed", [None, None, 1]
    )
    [alert] = alerts_after(Rule(name="r", indicator=OF_A_BANK, above=1), rows, 4)
    assert (alert.state, alert.first_period, alert.value) == ("firing", "2000Q2", 4)


def overview_of(desk, rows, analysis="vulnerability"):
    run = desk.publish(rows=rows, analysis=analysis)
    return Overview.of(Published(desk.database, [run]), TODAY)


def test_a_worry_stays_while_absent_banks_count_and_its_end_is_no_good_news(desk):
    rows = planted(COUNT, [3, 0]) + planted(f"{COUNT}_with_absent", [None, 3])
    rows += absent("failed", [None, 1])
    overview = overview_of(desk, rows)
    [reading] = overview.readings
    assert (reading.level, reading.worry, reading.direction) == ("0", Worry.HIGH, None)
    first = overview.key_messages()[0]
    assert first.lead.startswith("Worry stays high over large banks open to a run")
    assert (
        "With banks that have failed counted at their last filings, the figure is 3, so the worry "
        "stays high. Absent: Ash (failed)."
    ) in first.text
    masked = MaskedPublished(reading.published).overview(overview).key_messages()[0]
    assert masked.lead == first.lead and "stays high." in masked.text and "Ash" not in masked.text

    later = overview_of(
        desk, rows + planted(COUNT, [None, None, 0]) + absent("lapsed", [None, None, 1])
    )
    for before in ((), overview.readings):
        change = later.key_messages(before)[0]
        assert "Now shown as usual, and was high" in change.text
        assert change.text.count("not taken as an improvement") == 1


@pytest.mark.parametrize(
    ("own", "companion", "worry", "arrow"),
    [
        ([3, 0], 1, Worry.RAISED, "down"),
        ([0, 0], 3, Worry.USUAL, "flat"),
        ([5, 4], 5, Worry.HIGH, None),
    ],
)
def test_absent_banks_limit_a_fall_and_raise_nothing(desk, own, companion, worry, arrow):
    rows = planted(COUNT, own) + planted(f"{COUNT}_with_absent", [None, companion])
    [reading] = overview_of(desk, rows).readings
    assert (reading.worry, reading.direction) == (worry, arrow)


def test_a_fall_since_an_earlier_run_must_show_in_todays_run_too(desk):
    before = overview_of(desk, planted(COUNT, [3, 3])).readings
    fallen = overview_of(desk, planted(COUNT, [3, 3, 0])).key_messages(before)
    assert "Worry fell from high to usual" in fallen[0].text
    for restated in ([3, 0], [0, 0, 0]):
        change = overview_of(desk, planted(COUNT, restated)).key_messages(before)[0]
        assert "fell" not in change.text and "2000Q2 has been restated" in change.text


def test_every_coverage_says_what_it_is_a_share_of():
    coverages = {indicator.coverage for indicator in registry.indicators().values()} - {None}
    assert [name for name in coverages if not registry.unit_of(name).startswith("share of ")] == []


@pytest.mark.parametrize(("score", "worry"), [(0, None), (2.5, Worry.HIGH)])
def test_a_headline_that_covers_too_little_is_never_calm_and_ends_no_alert(desk, score, worry):
    rows = [
        *planted("loans.absorption_5", [0.4, 0.5, 0.4], "total"),
        *planted("loans.change_score", [0, 9, score], "total"),
        *planted("loans.clear_change", [0, 0.1, 0.02 * score], "total"),
        *planted("loans.reported_lending", [1, 1, 0.2], "total"),
    ]
    desk.arrive(rows=[row for row in rows if row[2] < "2000Q3"])
    desk.arrive(rows=rows)
    [reading] = readings(Published.as_of(desk.database))
    assert reading.worry == worry and "for 80% of the earlier lending" in reading.sentence
    assert [alert.state for alert in desk.episodes()] == ["firing"]


def test_an_arrow_shows_only_the_improvement_that_absent_banks_leave(desk):
    rows = planted(COUNT, [5, 0]) + planted(f"{COUNT}_with_absent", [None, 4])
    [reading] = overview_of(desk, rows).readings
    assert reading.move == "−1"


def test_a_large_failure_leads_even_while_its_filings_are_overdue(desk):
    failures = [
        *planted("vulnerability.recent_failures", [0, 1], label="2000Q2"),
        *planted("vulnerability.recent_failed_assets", [0, 2e8]),
        *planted("vulnerability.failure_share", [0, 0.05]),
        *planted("vulnerability.failed_bank", [None, 0.01], "B1", "Ash"),
    ]
    desk.publish(rows=planted(COUNT, [0, 9]), analysis="vulnerability", dataset="other")
    rows = failures + planted(COUNT, [0, 9])
    desk.publish(rows=rows, analysis="vulnerability", due=date(2000, 12, 1))
    first = Overview.of(Published.as_of(desk.database), TODAY).key_messages()[0]
    assert first.reading.headline.leads and "Failed: Ash." in first.text
