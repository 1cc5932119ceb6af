"""What the headlines, their colours and their named drivers say of planted surveys."""

import numpy as np
import pytest
from scipy.signal import lfilter

from monitor.analyses.sentiment import what_if
from monitor.analyses.sentiment.forecast import Distribution
from monitor.analyses.sentiment.record import PastErrors
from monitor.analyses.sentiment.spec import CHANCES
from monitor.overview.worry import Worry
from tests.sentiment.helpers import compute, long, picked, quarterly, sentence, worries

NEXT = "2007Q3"  # the survey that the planted world's forecast is for


def planted(world, stress=0.0, tightening=None):
    """With more stress in the last quarter, and with another net per cent in its survey."""
    recent = world["period"] >= "2007-04-01"
    values = world["value"] + stress * (recent & (world["series"] == "STRESS"))
    if tightening is not None:
        values = values.mask(recent & (world["series"] == "SURVEY"), tightening)
    return world.assign(value=values)


@pytest.mark.parametrize("tightening", [-30, 45])
def test_more_stress_never_reads_calmer(world, tightening):
    found = [compute(planted(world, s, tightening), signals_only=True) for s in (-1, 0, 1, 3)]
    chances = [picked(each, "stress_chance", "")[NEXT] for each in found]
    assert chances == sorted(chances)
    assert worries(found[0], "stress_chance")[NEXT] < worries(found[-1], "stress_chance")[NEXT]


def test_a_tighter_survey_never_reads_calmer_even_where_it_can_fall_no_further(world):
    found = [compute(planted(world, 1, t), signals_only=True) for t in (-60, 0, 30, 60, 98)]
    index = [worries(each, "dics")["2007Q2"] for each in found]
    assert index == [Worry.USUAL, Worry.USUAL, Worry.RAISED, Worry.HIGH, Worry.HIGH]
    chance = [worries(each, "stress_chance")[NEXT] for each in found]
    assert chance == sorted(chance) and chance[-1] == Worry.HIGH
    assert picked(found[-1], "tightening_chance", "")[NEXT] < 0.01
    assert sentence(found[-1], "dics", "2007Q2").endswith(
        "98% of banks tightening their loan spreads."
    )
    assert sentence(found[-1], "stress_chance", NEXT).startswith("Lending is already tight")
    assert sentence(found[0], "stress_chance", NEXT).startswith("The chance of a sharp")


def test_one_stray_answer_in_a_flat_survey_is_not_forecast_to_swing_into_a_crisis():
    index = quarterly(np.random.default_rng(1).normal(0, 5, 26))  # the 25th is 14% from zero
    found = compute(long(SURVEY=index), signals_only=True)
    assert picked(found, "expected_dics", "").abs().max() < index.abs().max() / 100
    assert max(worries(found, "stress_chance").values()) < Worry.HIGH


@pytest.mark.parametrize("seed", range(3))
def test_a_calm_survey_never_alarms(seed):
    index = quarterly(lfilter([1], [1, -0.6], np.random.default_rng(seed).normal(0, 4, 45)))
    found = compute(long(SURVEY=index), signals_only=True)
    for name in ("dics", "stress_chance"):
        assert max(worries(found, name).values()) <= Worry.USUAL


@pytest.mark.parametrize(("stress", "tightening"), [(1.5, -30), (1.5, 45), (-1, 45)])
def test_a_named_driver_at_its_average_moves_the_chance_by_its_part(world, stress, tightening):
    found = compute(planted(world, stress, tightening))
    driver = found.tables["forecast/drivers"].set_index("series").loc["STRESS"]
    average = what_if(found.tables, {"STRESS": -driver["score"] * driver["deviation"]}).iloc[0]
    for chance, parts in CHANCES.items():
        effect = picked(found, chance, "")[NEXT] - average[chance]
        assert picked(found, parts, "STRESS").get(NEXT, 0) == pytest.approx(effect, abs=0.005)
    assert picked(found, "stress_contribution", "STRESS")[NEXT] * stress > 0


@pytest.mark.parametrize("truth", [0.0, 0.1, 0.2])
def test_the_models_weight_is_the_one_that_scores_best(truth):
    model, unchanged = Distribution.normal(0.2, 0.1), Distribution.normal(0, 0.1)
    errors, outcomes = PastErrors(), np.random.default_rng(0).normal(truth, 0.1, 40)
    for outcome in outcomes:
        errors.learn(model, unchanged, outcome)
    memory, weights = 0.5 ** (np.arange(40)[::-1] / 12), np.linspace(0, 1, 51)
    scores = [memory @ [model.pooled(unchanged, w).crps(x) for x in outcomes] for w in weights]
    best = weights[np.argmin(scores)]
    # The prior keeps it a little nearer to half and half.
    assert errors.model_weight == pytest.approx(best, abs=0.12)
    assert abs(errors.model_weight - 0.5) <= abs(best - 0.5) + 0.02


def test_bands_that_were_too_narrow_are_widened_by_their_own_known_errors():
    band, outcomes = Distribution.normal(0, 0.1), np.random.default_rng(0).normal(0, 0.2, 2000)
    errors = PastErrors(
        misses=[(2, at, band.widening_to_cover(x)) for at, x in enumerate(outcomes)]
    )
    assert errors.widening(2, 7) == errors.widening(3, 2000) == 1
    assert errors.widening(2, 2000) == pytest.approx(2, abs=0.1)
    wide = band.widened(errors.widening(2, 2000))
    inside = (wide.quantile(0.05) <= outcomes) & (outcomes <= wide.quantile(0.95))
    assert inside.mean() == pytest.approx(0.9, abs=0.005)
