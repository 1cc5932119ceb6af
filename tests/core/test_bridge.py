"""Who is named behind a change, on a headline that is a weighted mean of banks."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.analyses.contract import Headline
from monitor.engine.bridge import Cause, Step, bridge
from monitor.store.published import Value

HEADLINE = Headline(
    indicator="mean", subject="", title="", sentence=str, parts="part", weights="size"
)


def mean(banks):
    return np.average([x for x, _ in banks.values()], weights=[size for _, size in banks.values()])


def published(banks):
    total = sum(size for _, size in banks.values())
    rows = [Value("mean", "d", "", "2020", mean(banks), "")]
    for bank, (x, size) in banks.items():
        rows.append(Value("part", "d", bank, "2020", x * size / total, bank))
        rows.append(Value("size", "d", bank, "2020", size, ""))
    return rows


def movers(before, after):
    return bridge(HEADLINE, published(before), [Step(Cause.NEW_DATA, published(after))]).movers


def test_a_large_joiner_that_lowers_a_rising_figure_is_not_named():
    before = {"A": (0.3, 1), "B": (0.3, 1), "Gone": (0.1, 1)}
    after = {"A": (0.6, 1), "B": (0.3, 1), "Low": (0.2, 3), "High": (0.9, 1)}
    named = [(each.name, each.role) for each in movers(before, after)]
    assert named == [("A", "stayed"), ("High", "joined"), ("Gone", "left")]


@pytest.mark.parametrize("seed", range(20))
def test_undoing_a_named_banks_move_takes_back_some_of_the_change(seed):
    random = np.random.default_rng(seed)
    before = {f"B{n}": (random.random(), random.uniform(1, 3)) for n in range(12)}
    after = {bank: (x + random.normal(0, 0.1), size) for bank, (x, size) in before.items()}
    change = mean(after) - mean(before)
    named = movers(before, after)
    assert named
    for mover in named:
        undone = mean(after) - mean(after | {mover.part: before[mover.part]})
        assert mover.change == pytest.approx(undone) and undone * change > 0


def test_any_joiner_raises_a_total_and_no_leaver_does():
    def of(banks):
        parts = [Value("part", "d", bank, "2020", x, bank) for bank, x in banks.items()]
        return [Value("mean", "d", "", "2020", sum(banks.values()), ""), *parts]

    total = replace(HEADLINE, weights=None, is_total=True)
    steps = [Step(Cause.NEW_DATA, of({"A": 6, "Small": 1, "Large": 9}))]
    named = bridge(total, of({"A": 5, "Gone": 0.5}), steps).movers
    assert [(each.name, each.change) for each in named] == [("A", 1), ("Large", 9), ("Small", 1)]
