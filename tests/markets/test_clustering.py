"""Bisecting k-means and what is read from it."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import BisectingKMeans
from sklearn.metrics import adjusted_rand_score

from monitor.analyses.markets import Cut, MarketSettings, clustering, market_states
from monitor.analyses.markets.fits import StateNumbering, agrees_on_last
from monitor.analyses.markets.hindsight import adjusted_rand, transitions, turning_points
from tests.markets.helpers import DAYS, simulate

DRAWS = clustering.starts(100, seed=0)


def squared(points):
    return squareform(pdist(np.reshape(points, (len(points), -1)), "sqeuclidean"))


def sum_of_squares(points, side):
    return sum(np.square(part - part.mean(axis=0)).sum() for part in (points[side], points[~side]))


@pytest.mark.parametrize("seed", range(8))
def test_a_split_is_the_best_of_all_possible_ones(seed):
    points = np.random.default_rng(seed).normal(size=(2 + seed, 6))
    sides = [np.array([False, *s]) for s in product([False, True], repeat=len(points) - 1)][1:]
    best = min(sides, key=lambda side: sum_of_squares(points, side))
    _, leaving = clustering.split(squared(points), np.arange(len(points)), DRAWS)
    np.testing.assert_array_equal(leaving.members, np.flatnonzero(best))


def test_clear_clusters_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4, 30))[rng.integers(4, size=60)] + rng.normal(0, 0.3, (60, 30))
    theirs = BisectingKMeans(4, n_init=10, random_state=0).fit_predict(points)
    assert adjusted_rand_score(clustering.fit(squared(points), Cut(), DRAWS, 10), theirs) == 1


def test_the_widest_cluster_is_split_though_another_has_more_inertia():
    points = [*np.linspace(0, 4, 40), 100, 104]
    states = clustering.fit(squared(points), Cut(states=3), DRAWS, 10)
    assert states.tolist() == [1] * 40 + [2, 3]


def test_the_mean_quotient_is_sibling_distance_over_width_without_lone_epochs():
    levels = list(clustering.levels(squared([0, 2, 20, 26]), DRAWS))
    assert clustering.mean_quotient(levels[1]) == pytest.approx((22 / 1 + 22 / 3) / 2)
    assert clustering.mean_quotient(levels[2]) == pytest.approx(22 / 1)


@pytest.mark.parametrize(("threshold", "count"), [(0.9, 2), (0.28, 2), (0.27, 3), (0.09, 4)])
def test_a_threshold_splits_until_no_cluster_is_wider(threshold, count):
    # The widths are 11 for all, then 3 and 1.
    assert (
        clustering.fit(squared([0, 2, 20, 26]), Cut(threshold=threshold), DRAWS, 10).max() == count
    )


def test_identical_epochs_are_not_split():
    assert clustering.fit(squared([1, 1, 1, 5, 5]), Cut(), DRAWS, 10).tolist() == [1, 1, 1, 2, 2]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("approach", "regimes"),
    [
        ("standard", ["calm", "crisis"]),
        ("covariance", ["paired", "crossed", "nested"]),
        ("correlation", ["paired", "crossed", "nested"]),
    ],
)
def test_planted_regimes_are_recovered_and_numbered_by_first_appearance(approach, regimes, seed):
    planted = np.tile(np.repeat(np.arange(len(regimes)), 5), 2)
    settings = MarketSettings(**{approach: Cut(states=len(regimes))})
    found = market_states(simulate([regimes[i] for i in planted], seed=seed), approach, settings)
    assert found.states.tolist() == list(planted + 1)
    assert list(found.turning_points.index) == list(found.states.index[5::5])


def test_the_dyad_tells_when_a_sector_moves_against_the_market():
    returns = simulate(["crisis"] * 10)
    returns.iloc[4 * DAYS : 7 * DAYS, ::4] *= -1
    found = market_states(returns, "dyad", MarketSettings(dyad=Cut(states=2)))
    assert found.states.tolist() == [1] * 4 + [2] * 3 + [1] * 3


def test_the_best_quotient_finds_the_planted_number_of_states():
    returns = simulate(["calm"] * 15 + ["crisis"] * 8 + ["calm"] * 7)
    found = market_states(returns, settings=MarketSettings(standard=Cut(states="best")))
    assert found.states.max() == 2


def test_a_brief_excursion_is_no_turning_point():
    states = np.array([1, 1, 1, 2, 1, 1, 1, 2, 2, 3, 3, 3, 3, 1, 1, 1])
    assert turning_points(states, lasting=3) == [9, 13]


def test_transitions_count_each_step_and_share_out_each_states_departures():
    rows = transitions(np.array([1, 1, 1, 2, 1, 1])).to_numpy().tolist()
    assert rows == [[1, 1, 3, 0.75], [1, 2, 1, 0.25], [2, 1, 1, 1]]


@pytest.mark.parametrize("seed", range(10))
def test_the_adjusted_rand_index_is_scikit_learns(seed):
    first, second = np.random.default_rng(seed).integers(1 + seed % 5, size=(2, 30))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_a_state_keeps_its_number_through_a_merger_and_a_new_state_gets_its_own():
    fits = [
        [1, 1, 2, 2, 3, 3],
        [1, 1, 1, 1, 2, 2, 3],  # an outlier forces the first two together
        [1, 1, 1, 1, 2, 2, 3, 2],
        [1, 1, 2, 2, 3, 3, 3, 3, 2],  # and they part again
    ]
    numbering = StateNumbering()
    assert [numbering.state_of_last(np.array(fit)) for fit in fits] == [3, 4, 3, 2]


def test_two_fits_agree_whatever_their_numbering():
    fit = np.array([1, 1, 2, 2, 2])
    assert agrees_on_last(fit, np.array([2, 2, 1, 1, 1]))
    assert not agrees_on_last(fit, np.array([1, 1, 2, 2, 1]))
