"""The headline means what it says: its direction, its colour, its breaks and its names."""

from bisect import bisect_right

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.contract import Facts
from monitor.analyses.herding.portfolios import FUNDING
from monitor.analyses.herding.spec import ANALYSIS
from monitor.overview.worry import Worry
from tests.herding.helpers import (
    AMOUNTS,
    RETAIL,
    TO_WHOLESALE,
    compute,
    elapsed,
    fired,
    herd,
    merged,
    rows,
    series,
    shifted,
    signals,
    system,
)

HEADLINE = ANALYSIS.headlines[0]
TO_CORE = {"core_deposits": 1, "non_core_deposits": -1}


def worries(result):
    changes = series(result, "wholesale_change", "all")
    return changes.map(lambda change: Worry(bisect_right(HEADLINE.worry.bands, change)))


def breaks(result):
    return list(series(result, "wholesale_break", "all").index)


def test_the_share_is_of_all_banks_together_and_its_parts_sum_to_it():
    sheets = system(6, 2)
    result = signals(sheets)
    totals = sheets.groupby("period")[AMOUNTS].sum()
    expected = totals[list(FUNDING.categories[1:-1])].sum(axis=1) / totals["total_assets"]
    np.testing.assert_allclose(series(result, "wholesale_share", "all"), expected)
    np.testing.assert_allclose(
        rows(result, "wholesale_part").groupby("period").value.sum(), expected
    )


def test_the_share_rises_all_the_way_while_the_energy_turns():
    sheets = system(1, 4, drift=0)
    moved = np.array([0, 0.2, 0.6, 1]) * sheets["core_deposits"] / sheets["total_assets"]
    result = signals(shifted(sheets, {"core_deposits": -1, "repos": 1}, moved))
    assert (series(result, "wholesale_share", "all").diff()[1:] > 0).all()
    assert np.sign(series(result, "group_energy").diff()[1:]).tolist() == [-1, 1, 1]


@pytest.mark.parametrize("into", ["short_term_borrowing", "repos", "non_core_deposits"])
@pytest.mark.parametrize("seed", range(2))
def test_a_stronger_build_up_never_reads_calmer(into, seed):
    calm = system(10, 10, seed=seed)
    steps, move = elapsed(calm, "2004Q4"), {"core_deposits": -1, into: 1}
    paces = (0, 0.002, 0.005, 0.012, 0.03, 0.05)
    results = [signals(shifted(calm, move, pace * steps)) for pace in paces]
    for read in (lambda each: series(each, "wholesale_share", "all"), worries):
        by_pace = pd.concat(map(read, results), axis=1).loc["2005Q2":]
        assert (by_pace.diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    assert worries(results[-1]).iloc[-1] == Worry.HIGH


def test_calm_banks_never_alarm():
    for seed in range(20):
        result = signals(system(seed=seed))
        assert (worries(result) == Worry.USUAL).all()
        assert (fired(result), breaks(result)) == ([], [])


def test_the_build_up_alert_holds_for_as_long_as_the_move_does():
    sheets = system(10, 28)
    move = {"core_deposits": -1, "short_term_borrowing": 1}
    result = signals(shifted(sheets, move, 0.012 * elapsed(sheets, "2004Q4")))
    raised = pd.DataFrame(fired(result), columns=["rule", "subject", "period"])
    assert set(raised["rule"]) <= {"herding-build-up", "herding-lasting-switch"}
    held = raised.query("rule == 'herding-build-up'")["period"]
    assert list(held) == sorted(set(sheets.query("period >= '2005Q2'")["period"]))
    assert series(result, "year_energy_change").iloc[-1] > 0.05  # which once read as unwinding


def mixed_system(seed, way):
    """Banks of very different sizes and growth, which draw together as most of them move."""
    sheets, random = system(12, 8, seed=seed), np.random.default_rng(seed)
    steps = elapsed(sheets, "2004Q1")
    for name, usual in zip(FUNDING.categories, RETAIL, strict=True):
        sheets[name] += (1 - 0.9**steps) * (usual * sheets["total_assets"] - sheets[name])
    pace, size, growth = np.tile(
        random.normal([[0.006], [0], [0]], [[0.002], [1], [0.01]], (3, 12)), 8
    )
    sheets = shifted(sheets, TO_CORE, -way * pace * steps)
    sheets[AMOUNTS] = sheets[AMOUNTS].mul(np.exp(size + growth * steps), axis=0)
    return sheets


@pytest.mark.parametrize(("seed", "way"), [(0, 1), (2, -1)])
def test_without_any_named_bank_the_figure_is_smaller(seed, way):
    sheets = mixed_system(seed, way)
    whole = compute(sheets)
    without = {bank: compute(sheets, exclude=(bank,)) for bank in set(sheets["bank"])}
    for names, figure, subject in (
        ("wholesale_contribution", "wholesale_change", "all"),
        ("wholesale_mover", "wholesale_change", "commercial"),
        ("mover", "year_energy_change", "commercial/funding"),
        ("converging_bank", "year_dispersion_change", "commercial/funding"),
    ):
        named = rows(whole, names).query("not subject.str.contains('/asset/')")
        assert len(named), names
        for row in named.itertuples():
            value = series(whole, figure, subject)[row.period]
            rest = series(without[row.subject.rpartition("/")[2]], figure, subject)[row.period]
            assert row.value * value > 0
            assert (value - rest) * value > 0


def test_without_its_leader_a_group_sets_off_later():
    sheets = herd(system(drift=0))
    whole = signals(sheets)
    (leader,) = rows(whole, "leader").query("period == '2006Q4'")["subject"]
    rest = signals(sheets, exclude=(leader.rpartition("/")[2],))
    starts = [
        series(each, "wholesale_change", "commercial").gt(1e-9).idxmax() for each in (whole, rest)
    ]
    assert starts == ["2005Q3", "2006Q2"]


def test_a_bank_that_led_and_then_turned_back_is_no_leader():
    sheets = herd(system(drift=0))
    steps = np.minimum(elapsed(sheets, "2004Q1"), 4) * 0.04 - elapsed(sheets, "2005Q4") * 0.015
    result = compute(shifted(sheets, TO_WHOLESALE, steps * (sheets["bank"] == "B03")))
    leads = result.tables["2006/banks"].query("period == '2006Q4'").set_index("name")
    assert list(leads.index[leads["funding_lead"].isna()]) == ["Bank 3"]
    assert list(rows(result, "leader").query("period == '2006Q4'")["label"]) == ["Bank 7"]


def with_classes(sheets):
    return sheets.assign(bank_class=np.where(sheets["bank"] < "B08", "thrift", "national"))


def test_a_class_that_jumps_alone_is_a_break_for_its_own_banks():
    sheets = with_classes(system(drift=0))
    jumps = (sheets["bank_class"] == "thrift") & (sheets["period"] >= "2005Q2")
    result = compute(
        shifted(
            sheets, {"core_deposits": 1, "repos": -0.2, "non_core_deposits": -0.8}, 0.08 * jumps
        )
    )
    assert breaks(result) == ["2005Q2"]
    assert series(result, "wholesale_change", "all").abs().max() < 1e-12
    assert series(result, "year_banks_compared").tolist() == [20, 12, 12, 12, 12, 20, 20, 20]
    assert series(result, "year_banks_compared", "commercial/asset").min() == 20
    assert "most banks of class thrift moved from non-core deposits to core" in result.notes[0]


def test_a_whole_system_that_jumps_is_a_break_only_between_kinds_of_deposit():
    sheets = with_classes(system())
    jump = 0.08 * (sheets["period"] >= "2005Q2")
    assert breaks(signals(shifted(sheets, TO_CORE, jump))) == ["2005Q2"]
    run = signals(shifted(sheets, {"core_deposits": -1, "short_term_borrowing": 1}, jump))
    assert breaks(run) == []
    assert worries(run)["2005Q2"] == Worry.HIGH


def test_borrowing_that_starts_to_be_filed_apart_is_no_move():
    sheets = herd(system())
    coarse = sheets.copy()
    coarse.loc[coarse["period"] < "2006Q3", list(FUNDING.categories[3:6])] = np.nan
    result, expected = compute(coarse), compute(sheets)
    for name, subject in (("share", "all"), ("change", "all"), ("move", "commercial/funding")):
        assert series(result, f"wholesale_{name}", subject).equals(
            series(expected, f"wholesale_{name}", subject)
        )
    assert (breaks(result), list(series(result, "energy_break").index)) == ([], ["2006Q3"])
    assert series(result, "year_energy_change").index.max() == "2006Q2"


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (0.0191, ", up 1.9 points in a year on the same banks."),
        (-0.02, ", down 2.0 points in a year on the same banks."),
        (-0.0004, ", unchanged in a year on the same banks."),
        (None, "; no filing of a year before is comparable."),
    ],
)
def test_the_sentence_says_the_level_the_money_and_the_change(change, ending):
    known = {"banks": (31, ""), "funding": (4.1e9, "EUR"), "change": change and (change, "")}

    def look_up(indicator, subject):
        found = known[indicator.removeprefix("herding.wholesale_")]
        return found and Facts("2023Q3", *found)

    assert HEADLINE.sentence(Facts("2023Q3", 0.382, "", look_up)) == (
        "The 31 banks covered funded 38.2% of assets wholesale in 2023Q3 (EUR 4.1 trillion)"
        + ending
    )


def test_a_merger_that_is_not_listed_makes_no_leader():
    sheets = herd(system())
    sheets = shifted(sheets, TO_WHOLESALE, 0.3 * (sheets["bank"] == "B00"))
    result = compute(merged(sheets, "B00", "B01", "2005Q1")[0])
    assert list(result.tables["possible_mergers"]["bank"]) == ["B01"]
    leaders = rows(result, "leader").query("period == '2006Q4'").set_index("label")["value"]
    assert leaders.idxmax() == "Bank 7"
