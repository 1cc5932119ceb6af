"""The S&P 500, against a plain dense implementation and the paper."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import MarketSettings, clustering, live_states, market_states
from monitor.analyses.markets.settings import APPROACHES
from tests.markets.helpers import DAYS, compute, episodes, real_returns, series

LEHMAN = "2008-11-03"  # the end of the epoch that holds 15 September 2008
DEFAULTS = MarketSettings()


@pytest.fixture(scope="module")
def returns(shared_data):
    return real_returns(shared_data / "inbox/prices/sp500")


@pytest.fixture(scope="module")
def reference(shared_data):
    return pd.read_csv(shared_data / "reference/markets-sp500.csv", index_col="centre")


@pytest.fixture(scope="module")
def result(returns):
    return compute(returns, MarketSettings(subsets=0))


@pytest.mark.parametrize("approach", APPROACHES)
def test_states_and_mean_correlations_are_the_reference(result, reference, approach):
    assert series(result, "state", approach).to_dict() == reference[f"{approach}_state"].to_dict()
    means = series(result, "mean_correlation", approach)
    np.testing.assert_allclose(means, reference[f"{approach}_mean_correlation"], atol=1e-8)
    assert list(series(result, "live_state", approach).index) == list(reference["end"][11:])


@pytest.mark.parametrize("approach", APPROACHES)
def test_any_seed_gives_the_reference_sequence(result, reference, approach):
    distances = result.tables[f"{approach}/distances"] ** 2
    for seed in range(30):
        draws = clustering.starts(DEFAULTS.restarts, seed)
        states = clustering.fit(distances, DEFAULTS.cut(approach), draws, DEFAULTS.max_states)
        assert states.tolist() == reference[f"{approach}_state"].tolist()


def test_the_standard_quotient_peaks_at_two_and_rises_again_at_four(result):
    quotient = result.tables["standard/quotients"].set_index("states")["quotient"]
    assert quotient.idxmax() == 2
    assert quotient[3] < quotient[4] > quotient[5]


@pytest.mark.parametrize("approach", ["covariance", "correlation"])
def test_reduced_matrices_have_a_unit_diagonal_and_rank_one_less(returns, approach):
    found = market_states(returns, approach)
    sketch = np.random.default_rng(0).normal(size=(254, 50))  # keeps any rank up to 50
    for number in range(0, 87, 8):
        matrix = found.matrix(number).to_numpy()
        np.testing.assert_allclose(np.diag(matrix), 1)
        assert np.linalg.matrix_rank(matrix @ sketch, tol=1e-8) == DAYS - 2


def test_live_the_lehman_epoch_is_in_the_most_correlated_state(result):
    states = series(result, "live_state", "standard")
    means = series(result, "live_mean_correlation", "standard")
    assert series(result, "live_rank", "standard")[LEHMAN] == 1
    assert states[LEHMAN] == means.groupby(states).mean().idxmax()


def test_later_prices_change_no_live_state(result, returns):
    known = live_states(returns[:"2008-12-15"], settings=MarketSettings(subsets=0))
    for approach, readings in known.readings.items():
        assert (
            readings["state"].tolist() == series(result, "live_state", approach)[:LEHMAN].tolist()
        )


def test_each_rule_fires_before_lehman_and_there_are_at_most_two_episodes_a_year(result):
    found = episodes(result)
    early = {each.rule for each in found if "2007-08" < each.first_period < "2008-09-15"}
    assert early == {"markets-high-correlation", "markets-state-change", "markets-novel-epoch"}
    assert len(found) <= 2 * 76 * DAYS / 252


def test_a_market_with_listings_and_gaps_uses_its_incomplete_stocks(shared_data):
    returns = real_returns(shared_data / "revised/prices/sp500-wide")["2005":"2009"]
    result = compute(returns, signals_only=True)
    stocks = series(result, "stocks", "")
    assert returns.notna().all().sum() <= stocks.min() < stocks.median()
    assert any(later > earlier for earlier, later in pairwise(stocks))
    for approach in APPROACHES:
        assert len(series(result, "live_state", approach)) == len(returns) // DAYS - 11
    assert series(result, "live_rank", "standard")["2008-09-15":].iloc[0] == 1
