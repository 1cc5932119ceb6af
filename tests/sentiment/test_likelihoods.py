import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from benchmarks.sentiment import scipy_fit
from monitor.analyses.sentiment import FitError, estimation, fit_model, opinion
from monitor.analyses.sentiment.opinion import BASIC_MODELS, PeerTerms, steps_of
from monitor.errors import InputError
from tests.sentiment.helpers import jumping_survey, quarterly, transitions


def planted(count, seed=0):
    random = np.random.default_rng(seed)
    driver = quarterly(random.normal(size=count + 1), "1700Q1").to_frame("z")
    index = jumping_survey(0.05 - 0.3 * driver["z"][:-1], 1.2, 0.8, random)
    return index.set_axis(driver.index), driver


@pytest.mark.parametrize("banks", [11, 50, 70, 140])
def test_propagation_agrees_with_the_matrix_exponential(banks):
    random = np.random.default_rng(banks)
    for _ in range(4):
        nu, constant, peer = random.uniform([0.05, -1.5, -2], [4, 1.5, 2])
        pressure = constant + peer * np.linspace(-1, 1, banks + 1)
        ours = opinion.propagate(np.eye(banks + 1), np.tile(pressure, (banks + 1, 1)), nu)
        assert np.abs(ours - transitions(pressure, nu)).max() < 1e-11


@pytest.mark.parametrize("model", BASIC_MODELS)
def test_the_exact_likelihood_agrees_with_the_matrix_exponential(model):
    random, states = np.random.default_rng(1), np.linspace(-1, 1, 71)
    index = quarterly([-1, -0.8, *np.cumsum(random.normal(0, 0.15, 20)).clip(-0.9, 0.9), 0.7, 1])
    driver = quarterly(random.normal(size=len(index))).to_frame("z")
    steps = steps_of(index, BASIC_MODELS[model], 70, driver)
    weights = dict(zip(steps.names, random.uniform(0.2, 0.6, len(steps.names)), strict=True))
    expected = 0
    for start, end, terms in zip(steps.start, steps.end, steps.terms, strict=True):
        own = {
            "peer": states,
            "peer-positive": states.clip(0),
            "peer-negative": states.clip(None, 0),
        }
        values = dict(zip(steps.names, terms, strict=True)) | own
        chances = transitions(sum(weight * values[name] for name, weight in weights.items()), 1.7)
        arrived = [np.interp(start, states, column) for column in chances.T]
        expected += np.log(35 * np.interp(end, states, arrived))
    found = opinion.exact_log_likelihood(np.array([np.log(1.7), *weights.values()]), steps)[0]
    assert found == pytest.approx(expected, abs=1e-8)


def test_the_quasi_likelihood_is_the_papers_normal_density():
    steps = steps_of(planted(30)[0], PeerTerms(), 70)
    x, pressure = steps.start, 0.1 + 0.9 * steps.start
    drift = 2 * 1.5 * np.cosh(pressure) * (np.tanh(pressure) - x)
    diffusion = 2 * 1.5 * np.cosh(pressure) * (1 - x * np.tanh(pressure)) / 35
    expected = norm.logpdf(steps.end, x + drift / 4, np.sqrt(diffusion / 4)).sum()
    found = opinion.quasi_log_likelihood(np.array([np.log(1.5), 0.1, 0.9]), steps)[0]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("likelihood", "function"),
    [("quasi", opinion.quasi_log_likelihood), ("exact", opinion.exact_log_likelihood)],
)
def test_standard_errors_match_a_numerical_hessian(likelihood, function):
    index, driver = planted(60)
    steps = steps_of(index, BASIC_MODELS["model3"], 70, driver)
    fit = estimation.fit(steps, likelihood)

    def height(at):
        return function(np.array([np.log(at[0]), *at[1:]]), steps)[0]

    best = fit.estimates.to_numpy()
    assert np.abs(approx_fprime(best, height, centered=True)).max() < 2e-3
    expected = np.sqrt(np.diag(np.linalg.inv(-approx_hess(best, height))))
    assert fit.standard_errors.to_numpy() == pytest.approx(expected, rel=1e-3)


def test_the_exact_fit_recovers_planted_parameters():
    index, driver = planted(800)
    fit = fit_model(index, drivers=driver, likelihood="exact")
    assert (np.abs(fit.estimates - [1.2, 0.05, 0.8, -0.3]) < 3 * fit.standard_errors).all()
    assert (fit.standard_errors < [0.1, 0.02, 0.05, 0.03]).all()


def test_the_quasi_fit_recovers_the_parameters_of_its_own_process():
    random, opinions = np.random.default_rng(2), [0.0]
    driver = quarterly(random.normal(size=1001), "1700Q1").to_frame("z")
    for z in driver["z"][:-1]:
        x, pressure = opinions[-1], 0.05 + 0.6 * opinions[-1] - 0.2 * z
        drift = 2.4 * (np.sinh(pressure) - x * np.cosh(pressure))
        diffusion = 2.4 * (np.cosh(pressure) - x * np.sinh(pressure)) / 35
        opinions.append(random.normal(x + drift / 4, np.sqrt(diffusion / 4)))
    fit = fit_model(quarterly(opinions, "1700Q1"), drivers=driver)
    assert (np.abs(fit.estimates - [1.2, 0.05, 0.6, -0.2]) < 3 * fit.standard_errors).all()
    assert (fit.standard_errors < [0.1, 0.02, 0.05, 0.03]).all()


@pytest.mark.parametrize("driven", [False, True])
def test_scipy_finds_the_same_exact_maximum(driven):
    index, driver = planted(25)
    steps = steps_of(index, PeerTerms(), 70, driver if driven else None)
    assert estimation.fit(steps, "exact").log_likelihood == pytest.approx(
        scipy_fit(steps), abs=1e-4
    )


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_drivers_unit_changes_only_its_own_weight(unit):
    index, driver = planted(60)
    plain, scaled = (fit_model(index, drivers=driver * k, likelihood="exact") for k in (1, unit))
    for name in ("estimates", "standard_errors"):
        rescaled = getattr(scaled, name) * [1, 1, 1, unit]
        assert rescaled.to_numpy() == pytest.approx(getattr(plain, name).to_numpy(), rel=1e-3)


def test_collinear_drivers_are_named_and_the_innocent_one_is_not():
    index, driver = planted(60)
    other = pd.Series(np.random.default_rng(5).normal(size=61), index.index)
    with pytest.raises(FitError, match=r"collinear: constant, z, twin$"):
        fit_model(index, drivers=driver.assign(twin=3 * driver["z"] + 1, innocent=other))


@pytest.mark.parametrize(
    ("values", "model", "cause"),
    [
        ([0.1, 0.3, 0.2], "model1", "needs 12 steps"),
        ([0.2] * 30, "model1", "collinear"),
        ([0.3, -0.3] * 15, "model1", "exactly"),
        (np.random.default_rng(0).uniform(0.1, 0.4, 30), "model2", "always zero: peer-negative"),
    ],
)
def test_a_survey_that_cannot_be_fitted_gives_its_reason(values, model, cause):
    with pytest.raises(FitError, match=cause):
        fit_model(quarterly(values), model)


def test_an_exact_fit_with_no_maximum_gives_no_estimate():
    # Opinion that forgets its past entirely drives ν to infinity.
    random = np.random.default_rng(3)
    index = quarterly(random.normal(0, 0.1, 60) + np.tile([0.05, -0.05], 30))
    with pytest.raises(FitError, match="did not converge"):
        fit_model(index, likelihood="exact")


def test_an_index_in_per_cent_is_refused_in_a_notebook_too():
    with pytest.raises(InputError, match="per cent"):
        fit_model(100 * planted(30)[0])
