import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq

from monitor.analyses.contract import Result
from monitor.analyses.sentiment import estimation, models
from monitor.analyses.sentiment.opinion import BASIC_MODELS, PeerTerms, Potential, steps_of
from tests.sentiment.helpers import (
    jumping_survey,
    picked,
    quarterly,
    transitions,
)

STATES = np.linspace(-1, 1, 71)


def landscape(constant, peer):
    return Potential.of(PeerTerms(), 1.5, np.array([peer]), constant)


def drift(x):
    return 3 * (np.sinh(0.02 + 1.3 * x) - x * np.cosh(0.02 + 1.3 * x))


@pytest.fixture(scope="module")
def index():
    return jumping_survey(np.zeros(60), 1.5, 0.9, np.random.default_rng(0))


def test_weak_herding_has_one_well_and_nothing_to_tip():
    found = landscape(0, 0.6)
    assert found.equilibria == pytest.approx([0], abs=1e-9)
    assert found.seen_from(0.4) == pytest.approx({"rest": 0, "recovery_rate": 1.2}, abs=1e-4)


def test_strong_herding_has_two_wells_and_a_ridge():
    found = landscape(0.02, 1.3)
    roots = [brentq(drift, *span) for span in [(-1, -0.4), (-0.4, 0.3), (0.3, 1)]]
    assert found.equilibria == pytest.approx(roots, abs=1e-6)
    assert found.seen_from(0.5)["distance"] == pytest.approx(0.5 - roots[1], abs=1e-6)
    assert found.seen_from(0.5)["barrier"] == pytest.approx(quad(drift, roots[1], 0.5)[0], abs=1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_the_tipping_pressure_is_that_of_the_fold(side):
    edge = np.sqrt(1 - 1 / 1.3)
    fold = side * (np.arctanh(edge) - 1.3 * edge)
    assert landscape(0.02, 1.3).seen_from(side / 2)["pressure"] == pytest.approx(
        fold - 0.02, abs=1e-6
    )
    assert [len(landscape(k * fold, 1.3).equilibria) for k in (0.99, 1.01)] == [3, 1]


@pytest.mark.parametrize(("steps", "shown"), [(79, False), (480, True)])
def test_a_tipping_point_is_shown_only_where_herding_is_significantly_strong(
    steps, shown, monkeypatch
):
    """The same weight of 1.15 makes two wells, but a short survey cannot prove it."""
    monkeypatch.setattr(models, "STEPS_A_YEAR", 1000)  # spares the refits on growing samples
    index = jumping_survey(np.zeros(steps), 1.5, 1.15, np.random.default_rng(2), banks=30)
    data = pd.DataFrame({"@quarter": index.index.astype("int64"), "@dics": index.to_numpy()})
    tables = models.model_tables("model1", data, [], 30, 0.7)
    found = Result(values=tables["values"], data_through=None, overdue_after=None)
    estimate, error = (picked(found, n)["model1/peer"] for n in ("coefficient", "standard_error"))
    assert estimate > 1 and (estimate - 1.645 * error > 1) == shown
    assert ("model1/distance" in picked(found, "tipping")) == shown
    assert len(picked(found, "equilibrium").filter(like="model1/")) == (3 if shown else 1)
    through_time = tables["tipping"]
    assert len(through_time) == steps and ("ridge" in through_time) == shown
    if shown:
        ridge = picked(found, "equilibrium")["model1/2"]
        assert through_time["distance"].tolist() == pytest.approx(
            (index[1:] - ridge).abs().tolist()
        )


def test_simulations_follow_the_matrix_exponential_and_restart_after_a_gap():
    steps = steps_of(quarterly([0.4, 0.2, -0.2, 0, np.nan, -0.6, 0]), PeerTerms(), 70)
    runs = models.simulate(steps, np.array([np.log(1.5), 0.1, 0.9])).set_index("run")["mean"]
    step = transitions(0.1 + 0.9 * STATES, 1.5)
    assert runs["one-step"].tolist() == pytest.approx(step[[49, 42, 28, 14]] @ STATES)
    free = [np.linalg.matrix_power(step, count)[49] for count in (1, 2, 3)] + [step[14]]
    assert runs["free-running"].tolist() == pytest.approx(np.array(free) @ STATES)


def test_a_free_run_with_a_lag_sees_no_later_survey(index):
    parameters, other = np.array([0.4, 0.05, 1, 1.2, -0.2, -0.3]), index.copy()
    other.iloc[2:] = 0.9
    runs = [
        models.simulate(steps_of(one, BASIC_MODELS["model3"], 70), parameters)
        for one in (index, other)
    ]
    first, second = (run.query("run == 'free-running'")["mean"].to_numpy() for run in runs)
    assert first == pytest.approx(second)


def test_validation_fits_only_the_steps_that_it_does_not_score(index):
    steps = steps_of(index, PeerTerms(), 70)
    trials = models.validate(steps, 0.7)
    assert set(trials["forward"]["period"]) == set(steps.arrivals[42:])
    assert set(trials["backward"]["period"]) == set(steps.arrivals[:18])
    early = estimation.maximise(steps_of(index[:43], PeerTerms(), 70))
    assert trials["forward"]["mean"].tolist() == models.simulate(steps[42:], early)["mean"].tolist()


def test_stability_grows_from_a_short_sample_to_the_whole(index):
    table = models.stability(steps_of(index, PeerTerms(), 70)).query("term == 'peer'")
    for period, row in table.set_index("period").iloc[[2, -1]].iterrows():
        fit = estimation.fit(steps_of(index[:period], PeerTerms(), 70))
        assert row["estimate"] == pytest.approx(fit.estimates["peer"])
    assert table["period"].iloc[-1] == str(index.index[-1])
