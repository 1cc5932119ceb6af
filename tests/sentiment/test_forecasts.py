import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from statsmodels.tools.numdiff import approx_fprime

from monitor.analyses.sentiment import forecast, outlook, run, what_if
from monitor.analyses.sentiment.forecast import Distribution
from monitor.analyses.sentiment.scores import diebold_mariano
from monitor.errors import InputError
from monitor.kinds import Kind
from tests.sentiment import helpers
from tests.sentiment.helpers import (
    CountingExecutor,
    compute,
    past_forecasts,
    picked,
    request_for,
    settings_for,
)


def released_by(frame, day):
    return run.release_dates(Kind.SERIES, frame, settings_for(), "land") <= day


def scrambled_after(frame, day):
    noise = np.random.default_rng(0).uniform(-90, 90, len(frame))
    return frame.assign(value=frame["value"].where(released_by(frame, day), noise))


def past_record(frame):
    record = past_forecasts(request_for(frame))
    return record.set_index(["origin", "period", "forecast"])


@pytest.mark.parametrize(
    ("origin", "day"), [("release", "2006-05-10"), ("quarter-end", "2006-06-30")]
)
def test_values_released_after_a_forecast_do_not_change_it(world, result, origin, day):
    columns = ["mean", "q05", "q95", "chance"]
    before = result.tables["past-forecasts"].set_index(["origin", "period", "forecast"])
    before = before.loc[origin, columns]
    after = past_record(scrambled_after(world, day)).loc[origin, columns]
    pd.testing.assert_frame_equal(before[:"2006Q3"], after[:"2006Q3"], check_exact=True)
    sooner = scrambled_after(world, pd.Timestamp(day) - pd.Timedelta(days=1))
    changed = past_record(sooner).loc[(origin, "2006Q3", "default"), "mean"]
    assert changed != before.loc[("2006Q3", "default"), "mean"]


@pytest.mark.parametrize(
    ("origin", "day"), [("release", "2006-05-10"), ("quarter-end", "2006-06-30")]
)
def test_a_past_forecast_is_what_was_published_on_its_day(world, result, origin, day):
    then = compute(world[released_by(world, day)])
    for name in ("mean", "q05", "q95"):
        stored = picked(result, "past_forecast", f"{origin}/{name}")["2006Q3"]
        assert picked(then, "forecast", f"h1/{name}")["2006Q3"] == pytest.approx(stored, abs=1e-9)


def test_the_forecast_is_updated_between_surveys(world, result):
    midway = world[released_by(world, "2007-06-07")]
    chance = picked(compute(midway, signals_only=True), "tightening_chance", "")["2007Q3"]
    updates = picked(result, "forecast_update", "tightening_chance")
    assert (updates.index[0], updates.index[-1]) == ("2007-05-10", "2007-06-30")
    assert updates["2007-06-07"] == pytest.approx(chance)
    shock = 3 * ((midway["series"] == "STRESS") & (midway["period"] > "2007-05-10"))
    stressed = compute(midway.assign(value=midway["value"] + shock), signals_only=True)
    assert picked(stressed, "tightening_chance", "")["2007Q3"] > 3 * chance


def test_a_new_survey_adds_one_past_forecast_and_redoes_none(world):
    executor = CountingExecutor()
    compute(world[released_by(world, "2007-05-09")], executor=executor)
    assert executor.computed.count("past_forecast") == 8
    executor.computed.clear()
    compute(world[released_by(world, "2007-05-10")], executor=executor)
    assert executor.computed.count("past_forecast") == 1
    executor.computed.clear()
    compute(world, executor=executor)
    assert executor.computed == []


def test_a_planted_driver_gives_skill_and_a_calibrated_band():
    found = compute(helpers.world(surveys=100, seed=1))
    record = picked(found, "forecast_record")
    assert record["quarter-end/no-change/gain"] > 0.25
    assert record["quarter-end/no-change/p_value"] < 0.01
    assert record["quarter-end/default/crps"] < record["release/default/crps"]
    assert 0.82 <= record["quarter-end/default/coverage"] <= 0.97
    sizes = picked(found, "contribution").abs().groupby(level=0).mean()
    assert sizes["stress"] > 4 * sizes["noise"]


def test_contributions_sum_to_the_forecast_change(result):
    parts = result.values.query("indicator == 'sentiment.contribution'").groupby("period")["value"]
    means = [
        picked(result, "past_forecast", "quarter-end/mean"),
        picked(result, "forecast", "h1/mean"),
    ]
    before = picked(result, "dics", "").to_numpy()[-parts.ngroups :]
    assert parts.sum().to_numpy() == pytest.approx(pd.concat(means).to_numpy() - before)


@pytest.mark.parametrize("seed", range(2))
def test_nothing_leaves_the_range_of_the_index(world, seed):
    random, frame = np.random.default_rng(seed), world.copy()
    surveyed = frame["series"] == "SURVEY"
    frame.loc[surveyed, "value"] = (frame["value"] * 5 + random.normal(0, 60)).clip(-100, 100)
    frame.loc[~surveyed, "value"] = 1e3 * random.standard_cauchy((~surveyed).sum())
    found = compute(frame)
    assert picked(found, "forecast").between(-1, 1).tolist() == [True] * 32
    for name, table in found.tables.items():
        if name.endswith(("simulation", "past-forecasts")):
            assert table[["mean", "q05", "q95"]].abs().max().max() <= 1
    assert what_if(found.tables, {"STRESS": 1e12}).iloc[:, 1:].abs().max().max() <= 1


def test_what_if_is_the_forecast_had_the_driver_been_higher(world, result):
    assert what_if(result.tables, {})["mean"].tolist() == pytest.approx(
        picked(result, "forecast").filter(like="/mean").tolist()
    )
    moves = {"STRESS": 0.7, "NOISE": -0.5}
    # Only the readings of the last quarter's end move: its days, and April, published in June.
    recent = world["period"].between("2007-04-01", "2007-06-30")
    moved = world.assign(value=world["value"] + recent * world["series"].map(moves).fillna(0))
    expected = picked(compute(moved), "forecast")
    found = what_if(result.tables, moves)
    assert found["q05"].tolist() == pytest.approx(expected.filter(like="/q05").tolist(), abs=1e-4)
    assert found["mean"][0] < picked(result, "forecast")["h1/mean"] - 0.05
    assert list(outlook.levers(result.tables).index) == ["NOISE", "STRESS"]
    with pytest.raises(InputError, match="not VIX"):
        what_if(result.tables, {"VIX": 1})


@pytest.mark.parametrize("banks", [15, 70])
@pytest.mark.parametrize("opinion", [-1, -0.437, 0.2, 1])
def test_the_closed_form_solves_the_master_equation(opinion, banks):
    pressures, states = np.array([-2.0, 0.1, 1.3]), np.linspace(-1, 1, banks + 1)
    ours = forecast.held_step(opinion, pressures, 2 * 1.4 * 0.25, banks)
    for found, pressure in zip(ours, pressures, strict=True):
        chances = helpers.transitions(np.full(banks + 1, pressure), 1.4)
        assert found == pytest.approx([np.interp(opinion, states, c) for c in chances.T], abs=1e-12)


def test_the_forecasters_gradient_is_that_of_its_likelihood():
    random = np.random.default_rng(0)
    start = random.uniform(-0.9, 0.9, 30)
    terms = np.column_stack([np.ones(30), start, random.normal(size=30)])
    data = (start, (start + random.normal(0, 0.2, 30)).clip(-1, 1), terms, 70)
    at = np.array([-0.7, -2.2, 0.02, -0.1, 0.08])
    expected = approx_fprime(at, lambda p: forecast.log_likelihood(p, *data)[0], centered=True)
    assert forecast.log_likelihood(at, *data)[1].sum(axis=0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("outcome", [-0.5, 0.1, 0.3])
def test_crps_agrees_with_the_normal_formula(outcome):
    z = (outcome - 0.1) / 0.15
    expected = 0.15 * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - 1 / np.sqrt(np.pi))
    assert Distribution.normal(0.1, 0.15).crps(outcome) == pytest.approx(expected, abs=5e-5)


def test_the_test_of_a_difference_agrees_with_statsmodels():
    differences = np.convolve(np.random.default_rng(0).normal(0.2, 1, 77), [1, 0.6], "valid")
    options = {"maxlags": 4, "use_correction": True}
    fit = sm.OLS(differences, np.ones(76)).fit(cov_type="HAC", cov_kwds=options, use_t=True)
    assert diebold_mariano(differences) == pytest.approx(fit.pvalues[0])
