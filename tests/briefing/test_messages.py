from datetime import date, timedelta
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from monitor.analyses import registry
from monitor.analyses.contract import Headline, Question, Unit, WorryScale
from monitor.core import periods
from monitor.core.names import without_capitals
from monitor.core.words import listed
from monitor.overview import board
from monitor.overview.freshness import Freshness
from monitor.overview.headlines import HeadlineStatus
from monitor.overview.messages import Overview
from monitor.overview.worry import Worry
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
        "fact": lambda facts: "It is large",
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
    assert f'<span class="move">{shown}</span>' in board.Board.of(overview(one)).html(TODAY)


def test_each_question_has_its_place_and_what_is_not_known_follows():
    assert said(
        reading("calm", [LOW, LOW]),
        reading("rising", [USUAL, RAISED]),
        reading("grave", [HIGH, HIGH], names=["ASH BANK", "Birch", "Cedar", "Date"]),
        reading("old", [HIGH, HIGH], last="2015Q1"),
        reading("loss", [LOW], question=Question.COST, worry=None),
        reading("weak", [RAISED, RAISED], question=Question.NOW),
    ) == [
        "It is large (weak). It was 25% in 2020Q4.",
        "It is large (grave). It was 35% in 2020Q4. "
        f"{registry.indicators()['loans.contribution'].named_as}: Ash Bank, Birch and Cedar. "
        "It is large (rising). New or worse since the period before: a share (rising).",
        "It is large (loss). It was 5% in 2020Q4.",
        "1 of 6 datasets is not current. Nothing is known of loans (old) after 2015Q1. "
        "Worry was high when last measured: a share (old).",
    ]


def test_a_loan_book_alone_answers_one_question_and_says_why_not_the_others():
    assert said(reading("a", [RAISED])) == [
        "The state of the banks is not known. No filings are loaded.",
        "It is large. It was 25% in 2020Q4.",
        "No cost can be estimated. No filings are loaded.",
    ]


def test_precedence_outranks_gravity_and_a_count_of_banks_names_them():
    readings = [
        reading("market", [HIGH, HIGH], precedence=60),
        reading("books", [RAISED, RAISED], precedence=40),
        reading("count", [RAISED, RAISED], names=["Birch"], is_total=True),
    ]
    building = said(*readings)[1]
    assert building.startswith("It is large (books).")
    assert ": Birch. It is large (market)." in building


def test_old_data_still_answers_a_question_that_no_current_data_does():
    old = reading("a", [HIGH, HIGH], last="2006Q4", question=Question.NOW)
    first, *_ = said(old, reading("b", [LOW, LOW]))
    assert first == "It is large (a), when last measured. It was 35% in 2006Q4."


def test_a_worry_does_not_leave_its_message_because_its_data_is_late():
    calm = reading("b", [LOW, LOW])
    late, old = (reading("a", [RAISED, RAISED], last=last) for last in ("2020Q2", "2019Q3"))
    assert said(late, calm)[1].startswith("It is large (a), when last measured. It was 25%")
    current = reading("c", [HIGH, HIGH])
    assert "It is large (a), when last measured." in said(late, current)[1]
    assert said(old, calm)[1].startswith(
        "No build-up shows, as far as is known. Not raised: a share (b). "
        "Raised or high when last measured: a share (a)."
    )


def test_calm_is_said_only_of_current_data_and_an_unused_analysis_is_no_gap():
    calm, old = reading("a", [USUAL, LOW]), reading("b", [LOW, LOW], last="2015Q1")
    unjudged = reading("c", [LOW], worry=WorryScale())
    assert said(calm)[1].startswith("No build-up shows. Not raised: a share.")
    assert "market" not in f"{said(calm)}{board.Board.of(overview(calm)).html(TODAY)}".lower()
    assert said(calm, old)[1].startswith("No build-up shows, as far as is known.")
    assert said(calm, unjudged)[1].startswith("No build-up shows, as far as is known.")
    assert "Not judged: a share (c)." in said(calm, unjudged)[1]
    assert said(old)[1].startswith("What is building up is not known.")
    assert "is new" not in said(old)[1]
    assert said(unjudged)[1].startswith("It is too early to judge.")


def test_a_headline_without_a_scale_is_not_one_that_cannot_be_judged():
    plain = reading("b", [LOW, LOW], worry=None)
    assert said(reading("a", [LOW, LOW]), plain)[1].startswith("No build-up shows. ")


def test_data_that_another_analysis_has_read_is_not_called_unknown():
    states = [
        Freshness("herding", "a", "overdue", "2020Q2", next(RUN_IDS)),
        Freshness("vulnerability", "a", "current", "2020Q3", next(RUN_IDS)),
    ]
    [message] = Overview([], states).key_messages()
    assert message.text == "Nothing is known of balance-sheet herding (a) after 2020Q2."


def test_held_data_looks_neither_current_nor_calm_but_can_still_worry():
    held = overview(reading("a", [LOW, LOW]), reading("b", [HIGH, HIGH]), held=("a", "b"))
    assert [(row.worry, row.shade) for row in board.Board.of(held).rows] == [
        ("was high", "high"),
        ("was low", "unjudged"),
    ]
    assert "held as a possible slip" in str(held.key_messages()[-1])


def test_a_change_is_measured_from_the_last_briefing_if_there_was_one():
    now = [reading("a", [HIGH] * 3), reading("b", [RAISED, USUAL, USUAL])]
    assert said(*now)[1].endswith("No worry is new since the period before.")
    before = [reading("a", [USUAL], last="2020Q2"), reading("b", [RAISED], last="2020Q2")]
    assert said(*now, reading("c", [RAISED] * 2), before=before, since="edition 3")[1].endswith(
        "New or worse since edition 3: a share (a) and a share (c). "
        "Worry fell from raised to usual: a share (b)."
    )


def test_that_no_worry_is_new_is_said_once():
    messages = said(*(reading(str(asked), [RAISED] * 2, question=asked) for asked in Question))
    assert ["No worry is new" in message for message in messages] == [True, False, False]


def test_no_fall_is_told_while_the_worry_about_the_banks_is_high():
    unwound = reading("a", [HIGH, USUAL])
    assert "Worry fell" in said(unwound, reading("b", [RAISED] * 2, question=Question.NOW))[1]
    assert "Worry fell" not in said(unwound, reading("b", [HIGH] * 2, question=Question.NOW))[1]


def test_a_fall_in_overdue_data_says_that_it_is_old():
    message = said(reading("a", [HIGH, USUAL], last="2018Q4"))[1]
    assert message.endswith("Worry fell from high to usual: a share, when last measured.")


def test_the_papers_own_measures_are_left_out():
    plain = reading("a", [RAISED])
    building = said(plain, reading("b", [HIGH], specialist=True))[1]
    assert building == "It is large (a). It was 25% in 2020Q4."


def test_whatever_the_headlines_every_recent_worry_and_any_gap_are_told():
    random = np.random.default_rng(0)
    for _ in range(300):
        readings = [
            reading(
                f"d{at}",
                random.uniform(0, 0.4, 3),
                last=random.choice(["2020Q4", "2020Q2", "2018Q1"]),
                question=random.choice(list(Question)),
            )
            for at in range(random.integers(2, 7))
        ]
        whole = overview(*readings)
        messages = {message.question: message for message in whole.key_messages()}
        assert list(messages) == [*Question, *([None] if whole.gaps else [])]
        for one in readings:
            told = messages[one.headline.question]
            if one.run.data_through >= "2020" and one.worry >= Worry.RAISED:
                assert f"It is large ({one.run.dataset})" in str(told)
                assert told.reading.worry >= one.worry
            if one.worry >= Worry.RAISED and not told.reading:
                assert "Raised or high when last measured" in told.text


@pytest.mark.parametrize(
    "name", ["The Bank of New York", "PNC Bank, N.A.", "BB&T Corporation", "HSBC Bank USA", "BBVA"]
)
def test_a_name_in_capitals_is_written_as_a_person_would(name):
    assert without_capitals(name.upper()) == name
    assert without_capitals(name.lower()) == name.lower()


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
