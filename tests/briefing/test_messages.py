from datetime import date, timedelta
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from monitor.analyses import registry
from monitor.analyses.contract import Headline, Unit, WorryScale
from monitor.core import periods
from monitor.overview import board
from monitor.overview.headlines import Freshness, HeadlineStatus, Worry
from monitor.overview.messages import Overview, listed
from monitor.store.published import Part, Value

TODAY = date(2021, 2, 1)
LOW, USUAL, RAISED, HIGH = 0.05, 0.15, 0.25, 0.35
RUN_IDS = count(1)


def reading(dataset, values, *, last="2020Q4", names=(), **changes):
    """A headline whose worry is low under 10%, raised from 20% and high from 30%."""
    declared = {
        "indicator": "loans.absorption_5",
        "subject": "",
        "title": "A share",
        "sentence": lambda facts: f"It was {facts.value:.0%} in {facts.period}.",
        "unit": Unit.PERCENT,
        "worry": WorryScale(bands=(0.1, 0.2, 0.3)),
        "behind": ("loans.contribution",) if names else (),
    }
    history = [
        Value(
            "loans.absorption_5", dataset, "", periods.shift(last, at + 1 - len(values)), each, ""
        )
        for at, each in enumerate(values)
    ]
    parts = [Part("loans.contribution", name, name, 1.0) for name in names]
    run = SimpleNamespace(id=next(RUN_IDS), analysis="loans", dataset=dataset, data_through=last)
    published = SimpleNamespace(behind=lambda *_, **__: parts, rows=lambda *_, **__: [])
    return HeadlineStatus(Headline(**declared | changes), run, history, published)


def overview(*readings, held=()):
    def state(run):
        is_late = periods.last_day(run.data_through) < TODAY - timedelta(days=180)
        return "held" if run.dataset in held else "overdue" if is_late else "current"

    states = [
        Freshness("loans", each.run.dataset, state(each.run), each.run.data_through, each.run.id)
        for each in readings
    ]
    return Overview(readings, [*states, Freshness("markets", None, "no data", None, None)])


def said(*readings, **options):
    return [str(each) for each in overview(*readings).key_messages(**options)]


@pytest.mark.parametrize(
    ("values", "direction", "shown"),
    [
        ([0.2, 0.258], "up", "▲ +5.8 points"),
        ([0.258, 0.2], "down", "▼ −5.8 points"),
        ([0.2, 0.2], "flat", "no clear change"),
    ],
)
def test_the_arrow_points_the_way_that_the_value_went(values, direction, shown):
    one = reading("a", values)
    assert one.direction == direction
    assert f'<span class="move">{shown}</span>' in board.board(overview(one), TODAY)


def test_they_tell_the_gravest_worry_then_the_change_then_the_gap():
    assert said(
        reading("calm", [LOW, LOW]),
        reading("rising", [USUAL, RAISED]),
        reading("grave", [HIGH, HIGH], names=["Ash", "Birch", "Cedar", "Date"]),
        reading("old", [HIGH, HIGH], last="2015Q1"),
    ) == [
        "High worry: a share (grave). It was 35% in 2020Q4. "
        f"{registry.indicators()['loans.contribution'].named_as}: Ash, Birch and Cedar.",
        "Worry rose from usual to raised: a share (rising). It was 25% in 2020Q4.",
        "1 of 4 datasets is not current. Nothing is known of loans (old) after 2015Q1. "
        "Worry was high when last measured: a share (old).",
    ]


def test_banks_come_before_markets_and_those_to_look_at_are_named_without_a_place():
    readings = [
        reading("market", [USUAL, HIGH], about_banks=False),
        reading("books", [RAISED, RAISED], names=["Ash"]),
        reading("count", [RAISED, RAISED], names=["Birch"], is_total=True, last="2020Q3"),
        reading("old", [LOW, LOW], last="2015Q1"),
    ]
    worry, change, _ = said(*readings)
    assert worry.startswith("Raised worry: a share (books).") and worry.endswith(": Birch.")
    assert change.startswith("Worry rose from usual to high: a share (market).")
    assert said(*readings, masked=True)[0].endswith("Also raised or high: a share (count).")


def test_old_data_still_tells_its_worries_and_none_goes_unmentioned():
    old = [reading(name, [HIGH, HIGH], last="2006Q4") for name in "abc"]
    assert said(*old, reading("d", [RAISED] * 2, last="2001Q1")) == [
        "High worry: a share (a), when last measured. It was 35% in 2006Q4.",
        "High worry: a share (b), when last measured. It was 35% in 2006Q4. "
        "Also raised or high: a share (c).",
        "None of the data is current. Nothing is known of loans (a) after 2006Q4, of loans (b) "
        "after 2006Q4 or of loans (c) after 2006Q4. 1 more is not current either.",
    ]


def test_calm_is_said_only_of_current_data_and_an_unused_analysis_is_no_gap():
    calm, old = reading("a", [USUAL, LOW]), reading("b", [LOW, LOW], last="2015Q1")
    assert said(calm)[0] == "Nothing stands out. No headline is raised."
    assert "market" not in f"{said(calm)}{board.board(overview(calm), TODAY)}".lower()
    assert said(calm, old)[0].startswith("Nothing stands out in the data that is current.")
    assert said(old)[0].startswith("Today's risk cannot be judged.")
    assert "changed" not in " ".join(said(old))
    assert said(reading("a", [LOW], worry=WorryScale()))[0].startswith("Too early to judge.")


def test_a_headline_without_a_scale_is_not_one_that_cannot_be_judged():
    plain = reading("b", [LOW, LOW], worry=None)
    assert said(reading("a", [LOW, LOW]), plain)[0] == "Nothing stands out. No headline is raised."


def test_data_that_another_analysis_has_read_is_not_called_unknown():
    states = [
        Freshness("herding", "a", "overdue", "2020Q2", next(RUN_IDS)),
        Freshness("vulnerability", "a", "current", "2020Q3", next(RUN_IDS)),
    ]
    [message] = Overview([], states).key_messages()
    assert message.text == "Nothing is known of balance-sheet herding (a) after 2020Q2."


def test_held_data_looks_neither_current_nor_calm_but_can_still_worry():
    held = overview(reading("a", [LOW, LOW]), reading("b", [HIGH, HIGH]), held=("a", "b"))
    assert [(row.worry, row.shade) for row in board.board_rows(held)] == [
        ("was high", "high"),
        ("was low", "unjudged"),
    ]
    assert "held as a possible slip" in str(held.key_messages()[-1])


def test_a_change_is_measured_from_the_last_briefing_if_there_was_one():
    now = [reading("a", [HIGH] * 3), reading("b", [RAISED, USUAL, USUAL])]
    assert said(*now)[-1].startswith("Little else has changed.")
    before = [reading("a", [USUAL], last="2020Q2"), reading("b", [RAISED], last="2020Q2")]
    first, second = said(*now, before=before)
    assert first.startswith("High worry, up from usual: a share (a).")
    assert second.startswith("Worry fell from raised to usual: a share (b).")


def test_an_unusual_move_is_told_even_at_a_usual_level():
    steady = [0.11, 0.112] * 6
    assert said(reading("a", [*steady, 0.19]))[1].startswith(
        "An unusual move of +7.8 points: a share (a)."
    )
    assert said(reading("a", [*steady, 0.111]))[1].startswith("Little has changed.")


def test_of_equal_worries_the_rarer_comes_first_and_both_before_an_unusual_move():
    chronic, new = reading("a", [0.29] * 12 + [0.25]), reading("b", [0.21] * 12 + [0.25])
    moved = reading("c", [0.11, 0.112] * 6 + [0.19])
    told = [each.reading for each in overview(moved, chronic, new).key_messages()]
    assert told == [new, chronic]


def test_the_papers_own_measures_and_masked_names_are_left_out():
    plain = reading("a", [RAISED], names=["Ash"])
    assert said(plain, reading("b", [HIGH], specialist=True), masked=True) == [
        "Raised worry: a share (a). It was 25% in 2020Q4."
    ]


def test_whatever_the_headlines_the_gravest_current_one_and_any_gap_are_told():
    random = np.random.default_rng(0)
    for _ in range(300):
        readings = [
            reading(f"d{at}", random.uniform(0, 0.4, 3), last=random.choice(["2020Q4", "2018Q1"]))
            for at in range(random.integers(1, 6))
        ]
        whole = overview(*readings)
        messages = whole.key_messages()
        told = [each.reading.run.id for each in messages if each.reading]
        assert 1 <= len(messages) <= 3 and len(set(told)) == len(told)
        assert (messages[-1].topic == "unknown") == bool(whole.gaps)
        gravest = max((each.worry for each in readings if whole.is_current(each)), default=None)
        assert str(messages[0]).startswith("Nothing") == (gravest in (Worry.LOW, Worry.USUAL))
        worrying = [each for each in whole.recent() if each.worry >= Worry.RAISED]
        assert all(f"({each.run.dataset})" in str([*map(str, messages)]) for each in worrying[:4])
        if gravest in (Worry.RAISED, Worry.HIGH):
            assert messages[0].reading.worry == gravest and whole.is_current(messages[0].reading)


def test_names_that_hold_commas_stay_apart():
    assert listed(["A"]) == "A" and listed(["A, N.A.", "B"]) == "A, N.A.; B"


def test_the_strip_ranks_by_the_past_alone_even_where_it_is_cut_off():
    levels = np.random.default_rng(0).normal(size=60)
    one = reading("a", levels, worry=WorryScale())
    cells = board.cells(one, board.YearSpan(2011, 2020))
    ranks = [100 * np.mean(levels[:at] < levels[at]) for at in range(20, 60)]
    shades = np.array(["low", "usual", "raised", "high"])[np.digitize(ranks, [25, 75, 90])]
    assert [cell.shade for cell in cells] == list(shades)
    assert (cells[0].left, cells[-1].right) == (0, 100)


def test_the_strip_leaves_a_gap_blank_and_runs_to_today():
    one = reading("a", [1, 2, 3])
    days = ("2010-01-29", "2010-03-31", "2015-06-30")
    one.history[:] = [row._replace(period=day) for row, day in zip(one.history, days, strict=True)]
    span = board.YearSpan.of([one], date(2045, 6, 1))
    assert span == board.YearSpan(2016, 2045)
    cells = board.cells(one, board.YearSpan(2000, 2029))
    assert cells[0].right == cells[1].left and cells[2].left > cells[1].right + 15
    assert board.line_path(cells).count("M") == 2
