"""Bisecting k-means, the mean quotient ξ(k) and the width threshold.

Heckens, Krause and Guhr (2020), section III.2, equations 9 to 13.

A cluster's sum of squares is the sum of its pairs' squared distances over its size, so no
centroid is ever formed. Each start is polished with Hartigan's single-point moves, which escape
most of the local minima at which Lloyd's iteration stops.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numba import njit

from monitor.analyses.markets.settings import Cut
from monitor.core.arrays import Flags, Floats, Integers

# A gain smaller than this share is rounding. Ignoring it also rules out endless moves.
TOLERANCE = 1e-12


@dataclass(frozen=True, kw_only=True)
class Cluster:
    members: Integers
    width: float  # mean distance to the centroid
    to_sibling: float  # between the two centroids at the split that made it


Level = tuple[Cluster, ...]


def starts(restarts: int, seed: int) -> Floats:
    return np.random.default_rng(abs(seed)).random((restarts, 2))


def levels(distances: Floats, draws: Floats) -> Iterator[Level]:
    """One cluster, two, and so on, splitting the widest until none has any width."""
    level: Level = (_cluster(np.arange(len(distances)), distances.sum(axis=1), np.nan),)
    yield level
    while (widest := max(level, key=lambda cluster: cluster.width)).width > 0:
        level = (
            *(c for c in level if c is not widest),
            *_children(widest.members, distances, draws),
        )
        yield level


def fit(distances: Floats, cut: Cut, draws: Floats, max_states: int) -> Integers:
    """Each epoch's state, numbered from 1 by first appearance."""
    depth = None if cut.threshold else cut.fixed or max_states
    return states(chosen(list(islice(levels(distances, draws), depth)), cut, max_states))


def chosen(hierarchy: list[Level], cut: Cut, max_states: int) -> Level:
    if cut.threshold:
        return hierarchy[int(np.argmax(thresholds(hierarchy) <= cut.threshold))]
    if cut.fixed:
        return hierarchy[: cut.fixed][-1]
    quotients = np.nan_to_num([mean_quotient(level) for level in hierarchy[:max_states]])
    return hierarchy[int(quotients.argmax())]


def mean_quotient(level: Level) -> float:
    """ξ, over the clusters that have a width."""
    quotients = [cluster.to_sibling / cluster.width for cluster in level if cluster.width > 0]
    return float(np.mean(quotients)) if quotients else np.nan


def thresholds(hierarchy: list[Level]) -> Floats:
    """For each level of a whole hierarchy, the smallest p that lets it stand."""
    widths = np.array([max(cluster.width for cluster in level) for level in hierarchy])
    return np.asarray(widths / (widths.max() or 1))


def states(level: Level) -> Integers:
    labels = np.empty(sum(len(cluster.members) for cluster in level), dtype=np.intp)
    for state, cluster in enumerate(sorted(level, key=lambda c: c.members[0]), start=1):
        labels[cluster.members] = state
    return labels


def _children(members: Integers, distances: Floats, draws: Floats) -> tuple[Cluster, Cluster]:
    within = distances.take(members, axis=0).take(members, axis=1)
    leaves = best_split(within, draws)
    stays = ~leaves
    # The centroids' difference is this mix of points, whose weights sum to zero.
    mix = leaves / np.count_nonzero(leaves) - stays / np.count_nonzero(stays)
    apart = max(float(mix @ within @ mix) / -2, 0) ** 0.5
    return (
        _cluster(members[stays], (within @ stays)[stays], apart),
        _cluster(members[leaves], (within @ leaves)[leaves], apart),
    )


def _cluster(members: Integers, to_members: Floats, to_sibling: float) -> Cluster:
    """`to_members` sums each member's squared distances to the others."""
    size = len(members)
    to_centroid = np.sqrt(np.maximum(to_members - to_members.sum() / (2 * size), 0) / size)
    return Cluster(members=members, width=float(to_centroid.sum()) / size, to_sibling=to_sibling)


def best_split(distances: Floats, draws: Floats) -> Flags:
    """Which points leave the first one's side. `draws` is starts × 2, uniform on [0, 1)."""
    best, side = np.zeros((2, len(distances)), dtype=np.bool_)
    _search(distances, distances.sum(axis=1), draws, best, side, np.empty(len(distances)))
    return np.asarray(best != best[0])


# One function of plain loops over arrays that the caller made: that compiles quickest.
@njit(cache=True, error_model="numpy")
def _search(
    distances: Floats, to_all: Floats, draws: Floats, best: Flags, side: Flags, to_side: Floats
) -> None:
    count = len(distances)
    all_pairs = 0.0
    for i in range(count):
        all_pairs += to_all[i] / 2
    lowest = np.inf
    for start in range(len(draws)):
        # Two distinct seeds, and every point with the nearer.
        first = int(draws[start, 0] * count)
        second = (first + 1 + int(draws[start, 1] * (count - 1))) % count
        for i in range(count):
            to_side[i] = 0.0
        size, inside, outside = 0.0, 0.0, all_pairs
        for i in range(count):
            side[i] = i == second or distances[second, i] < distances[first, i]
            if side[i]:
                size += 1
                inside += to_side[i]
                outside -= to_all[i] - to_side[i]
                for j in range(count):
                    to_side[j] += distances[i, j]
        # Go round the points until none gains by changing sides.
        cost = inside / size + outside / (count - size)
        i, idle = 0, 0
        while idle < count:
            step = -1.0 if side[i] else 1.0
            new_size = size + step
            new_inside = inside + step * to_side[i]
            new_outside = outside - step * (to_all[i] - to_side[i])
            new_cost = new_inside / new_size + new_outside / (count - new_size)
            idle += 1
            if 0 < new_size < count and new_cost < cost - TOLERANCE * all_pairs:
                side[i] = not side[i]
                size, inside, outside, cost, idle = new_size, new_inside, new_outside, new_cost, 0
                for j in range(count):
                    to_side[j] += step * distances[i, j]
            i = i + 1 if i + 1 < count else 0
        if cost < lowest - TOLERANCE * all_pairs:
            lowest = cost
            for i in range(count):
                best[i] = side[i]
