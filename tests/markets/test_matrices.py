"""Matrices and distances, against dense textbook versions."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from monitor.analyses.markets import MarketSettings, analyse, market_states, matrices, sectors
from monitor.analyses.markets.epochs import cut_epochs, panel_from_wide
from monitor.analyses.markets.matrices import StockSubsets, factors
from monitor.analyses.markets.settings import APPROACHES, WITH_DYAD
from tests.markets.helpers import DAYS, QUICK, dense_matrix, epoch, sectors_of, simulate

REGIMES = ["calm", "crisis", "paired", "calm", "crossed", "calm", "crisis"]


def changing_market(stocks, seed):
    """Each stock misses about one epoch in seven."""
    returns = simulate(REGIMES, stocks, seed)
    absent = np.random.default_rng(seed).random((len(REGIMES), stocks)) < 0.15
    returns = returns.mask(absent.repeat(DAYS, axis=0))
    return returns, cut_epochs(panel_from_wide(returns, MarketSettings()), MarketSettings())


@pytest.mark.parametrize("approach", WITH_DYAD)
@pytest.mark.parametrize("stocks", [12, 70])
def test_matrices_and_their_means_follow_the_definitions(approach, stocks):
    returns = simulate(REGIMES, stocks)
    found, expected = market_states(returns, approach), dense_matrix(epoch(returns, 1), approach)
    np.testing.assert_allclose(found.matrix(1), expected, atol=1e-10)
    off_diagonal = expected[~np.eye(stocks, dtype=bool)]
    assert found.mean_correlation.iloc[1] == pytest.approx(off_diagonal.mean())


@pytest.mark.parametrize("approach", ["covariance", "correlation"])
@pytest.mark.parametrize(("stocks", "full_rank"), [(12, 12), (70, DAYS - 1)])
def test_a_reduced_matrix_has_a_unit_diagonal_and_rank_one_less(approach, stocks, full_rank):
    returns = simulate(REGIMES, stocks)
    matrix = market_states(returns, approach).matrix(0)
    np.testing.assert_allclose(np.diag(matrix), 1)
    assert np.linalg.matrix_rank(market_states(returns).matrix(0)) == full_rank
    assert np.linalg.matrix_rank(matrix, tol=1e-9) == full_rank - 1


def test_on_a_complete_panel_distances_are_those_of_the_flattened_matrices():
    returns = simulate(REGIMES, 200)  # several tiles
    flat = [dense_matrix(epoch(returns, e), "correlation").ravel() for e in range(len(REGIMES))]
    found = market_states(returns, "correlation").squared_distances
    np.testing.assert_allclose(found * 200 * 199, squareform(pdist(flat) ** 2), rtol=1e-6)


@pytest.mark.parametrize("approach", WITH_DYAD)
def test_distances_take_only_the_pairs_that_both_epochs_and_the_subset_hold(approach):
    _, epochs = changing_market(50, seed=1)
    stack, subsets = factors(epochs, approach), StockSubsets.halves(epochs.panel.tickers, 3, seed=0)
    found = matrices.rows_from(0, stack, epochs.used, subsets)
    for subset, holds in enumerate(subsets.holds):
        for a, b in combinations(range(len(epochs)), 2):
            common = epochs.used[a] & epochs.used[b] & (holds[subsets.group] > 0)
            first, second = (stack[e, common] @ stack[e, common].T for e in (a, b))
            expected = np.square(first - second)[~np.eye(common.sum(), dtype=bool)].mean()
            assert found[subset, b, a] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("approach", WITH_DYAD)
@pytest.mark.parametrize(("stocks", "seed"), [(9, 0), (40, 1), (130, 2)])
def test_one_new_epoch_gets_the_same_bits_as_a_whole_history(approach, stocks, seed):
    _, epochs = changing_market(stocks, seed)
    stack, subsets = factors(epochs, approach), StockSubsets.halves(epochs.panel.tickers, 5, seed)
    whole = matrices.rows_from(0, stack, epochs.used, subsets)
    np.testing.assert_array_equal(matrices.rows_from(6, stack, epochs.used, subsets), whole[:, 6:])


@pytest.mark.parametrize("approach", ["correlation", "dyad"])
@pytest.mark.parametrize("first", [0, 5, 20])
def test_sums_over_days_are_those_over_stocks(approach, first):
    returns = simulate(REGIMES * 3, 40)  # more epochs than one tile holds
    absent = np.random.default_rng(first).random((21, 40)) < 0.15
    absent[8:12] = absent[8]
    panel = panel_from_wide(returns.mask(absent.repeat(DAYS, axis=0)), MarketSettings())
    epochs = cut_epochs(panel, MarketSettings())
    given = first, factors(epochs, approach), epochs.used, StockSubsets.halves(panel.tickers, 3, 0)
    by_days, by_stocks = matrices.sums_over_days(*given), matrices.sums_over_stocks(*given)
    np.testing.assert_allclose(np.tril(by_days, first - 1), np.tril(by_stocks, first - 1))


@pytest.mark.parametrize("approach", APPROACHES)
def test_the_whole_period_matrix_is_the_papers_on_the_stocks_that_last(approach):
    returns = simulate([*REGIMES, "calm"], 12)
    returns.iloc[:100, 11] = np.nan
    found = analyse(returns, settings=QUICK).tables[f"{approach}/whole_period"]
    expected = np.pad(dense_matrix(returns.iloc[:, :11], approach), (0, 1), constant_values=np.nan)
    np.fill_diagonal(expected, np.nan)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_typical_state_averages_each_pair_over_the_epochs_that_hold_it():
    returns, _ = changing_market(20, seed=3)
    found = market_states(returns)
    state = found.states.mode()[0]
    members = [epoch(returns, e).corr() for e in np.flatnonzero(found.states == state)]
    expected = np.ma.masked_invalid(members).mean(axis=0).filled(np.nan)
    typical = found.typical_state(state).reindex(index=returns.columns, columns=returns.columns)
    assert len(members) > 1
    np.testing.assert_allclose(typical, expected)


def test_heat_map_bands_are_block_means_of_the_typical_state_in_sector_order():
    returns = simulate(REGIMES, 120)
    found, sector = market_states(returns), np.array(list(sectors_of(returns).values()))
    layout, bands = sectors.bands(found.epochs, sector)
    stack, states = factors(found.epochs, "standard"), found.states.to_numpy()
    maps = sectors.typical_states(stack, found.epochs.used, states, bands)
    full = found.typical_state(1).to_numpy(copy=True)
    np.fill_diagonal(full, np.nan)
    assert layout["sector"].is_monotonic_increasing
    assert (bands.sum(axis=0) == 1).all()
    assert [set(sector[band]) for band in bands] == [{name} for name in layout["sector"]]
    np.testing.assert_allclose(maps[0], [[np.nanmean(full[a][:, b]) for b in bands] for a in bands])


def test_the_map_holds_the_principal_components_of_the_flattened_matrices():
    returns = simulate(REGIMES, 20)
    flat = np.array([epoch(returns, e).corr().to_numpy().ravel() for e in range(len(REGIMES))])
    u, s, _ = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    expected = np.abs(u[:, :2] * s[:2]) / np.sqrt(20 * 19)
    np.testing.assert_allclose(np.abs(market_states(returns).coordinates()), expected, atol=1e-5)
