import numpy as np
import pytest
from scipy.stats import permutation_test

from monitor.analyses.herding.movements import alignment
from monitor.analyses.herding.portfolios import ASSET, FUNDING
from tests.herding.helpers import (
    RETAIL,
    TO_WHOLESALE,
    compute,
    elapsed,
    fired,
    herd,
    rows,
    series,
    shifted,
    signals,
    system,
)


@pytest.mark.parametrize("seed", range(5))
def test_a_drift_to_wholesale_funding_is_a_build_up_with_its_leader(seed):
    result = signals(herd(system(seed=seed)))
    raised = [(subject, period) for rule, subject, period in fired(result) if "build-up" in rule]
    assert {subject for subject, _ in raised} == {"commercial/funding"}
    assert "2006Q1" < raised[0][1] <= "2006Q4"
    first = result.values[result.values["period"] == raised[0][1]].set_index("subject")
    leaders = first[first["indicator"] == "herding.leader"]["value"]
    changes = first[first["indicator"] == "herding.share_change"]["value"]
    assert leaders.idxmax() == "commercial/funding/B07"
    assert changes.abs().idxmax() == "commercial/funding/core_deposits"


@pytest.mark.parametrize("quarters", [("Q1", "Q3"), ("Q4",)])
def test_the_drift_is_seen_in_half_yearly_and_yearly_filings(quarters):
    sheets = herd(system(quarters=16))
    result = signals(sheets[sheets["period"].str.endswith(quarters)])
    assert "herding-build-up" in {rule for rule, *_ in fired(result)}


def test_the_way_back_is_an_unwinding():
    sheets = system()
    result = signals(shifted(sheets, TO_WHOLESALE, 0.1 - 0.012 * elapsed(sheets, "2005Q1")))
    raised = {rule for rule, subject, _ in fired(result) if subject == "commercial/funding"}
    assert raised == {"herding-unwinding"}


def test_energy_that_rises_with_risk_is_never_called_an_unwinding():
    dealers = system(models=([ASSET.portfolios[3] + 0.01], [FUNDING.portfolios[3] + 0.02]))
    steps = 0.012 * elapsed(dealers, "2005Q1")
    more_repos = shifted(dealers, {"repos": 1, "equity": -0.5, "short_term_borrowing": -0.5}, steps)
    more_property = shifted(
        system(), {"real_estate_and_business_loans": 1, "securities": -1}, steps
    )
    expected = {
        ("herding-build-up", "investment/funding"): more_repos,
        ("herding-other-move", "commercial/asset"): more_property,
    }
    for (rule, subject), sheets in expected.items():
        result = signals(sheets)
        assert series(result, "year_energy_change", subject).max() > 0.05
        assert {each[:2] for each in fired(result)} == {(rule, subject)}


def test_independent_drift_seldom_raises_an_alert():
    trials = [signals(system(quarters=12, seed=seed, drift=0.005)) for seed in range(40)]
    assert sum(bool(fired(result)) for result in trials) <= 2


def test_banks_closing_on_their_mean_are_drawing_together():
    sheets = system()
    closed = 1 - 0.9 ** elapsed(sheets, "2005Q1")
    for name, usual in zip(FUNDING.categories, RETAIL, strict=True):
        sheets[name] += closed * (usual * sheets["total_assets"] - sheets[name])
    result = signals(sheets)
    assert {each[:2] for each in fired(result)} == {
        ("herding-drawing-together", "commercial/funding")
    }
    assert series(result, "drawing_together")["2006Q4"] == pytest.approx(0.9**4 - 1, abs=0.02)
    named = rows(result, "converging_category").query("period == '2006Q4'").set_index("label")
    assert named["value"].idxmin() == "core deposits"
    assert (rows(result, "converging_bank")["value"] < 0).all()


def switched(until, amount=0.3):
    sheets = system(drift=0)
    away = (sheets["bank"] == "B04") & sheets["period"].between("2005Q1", until)
    return shifted(sheets, {"core_deposits": -1, "non_core_deposits": 1}, amount * away)


def test_a_switch_that_lasts_a_year_is_raised_once_with_its_bank_and_categories():
    result = compute(switched("2006Q4"))
    assert fired(result) == [("herding-lasting-switch", "retail-non-core/funding", "2005Q4")]
    assert list(rows(result, "switching_bank")["label"]) == ["Bank 4"]
    moved = rows(result, "switch_category").set_index("label")["value"]
    assert moved[["core deposits", "non-core deposits"]].tolist() == pytest.approx([-0.3, 0.3])
    (switch,) = result.tables["lasting_switches"].itertuples()
    assert (switch.left, switch.since, switch.lost) == ("retail-core", "2005Q1", "core_deposits")
    assert fired(signals(switched("2006Q4"), exclude=("B04",))) == []


def test_a_switch_that_reverts_is_listed_but_not_raised():
    result = compute(switched("2005Q3"))
    assert fired(result) == []
    assert list(result.tables["switches"]["period"]) == ["2005Q1", "2005Q4"]


def test_a_bank_that_sits_just_over_a_boundary_is_not_raised():
    amount = next(
        a for a in np.arange(0, 0.3, 0.01) if fired(signals(switched("2007", a), switch_margin=0))
    )
    assert fired(signals(switched("2007", amount))) == []


@pytest.mark.parametrize("banks", [6, 9])
def test_the_herding_test_equals_scipys_exact_sign_flip_test(banks):
    shifts = np.random.default_rng(banks).normal(0.3, 1, (banks, 8))
    directions = shifts / np.linalg.norm(shifts, axis=1, keepdims=True)

    def mean_cosine(signs):
        flipped = directions * signs[:, None]
        return (flipped @ flipped.T)[np.triu_indices(banks, 1)].mean()

    expected = permutation_test(
        (np.ones(banks),), mean_cosine, permutation_type="samples", alternative="greater"
    )
    found = alignment(shifts)
    assert (found.cosine, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("banks", [10, 40, 400])
def test_the_herding_test_holds_its_level_when_one_category_dominates(banks):
    random, scales = np.random.default_rng(0), np.array([10, 1, 1, 1, 0.1, 0.1])
    trials = random.standard_t(3, (600, banks, len(scales))) * scales
    rejected = np.mean([alignment(shifts).p_value <= 0.05 for shifts in trials])
    assert 0.025 < rejected < 0.075
    assert alignment(trials[0] + 5).p_value < 0.05
