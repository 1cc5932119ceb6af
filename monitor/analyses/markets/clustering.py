"""Bisecting k-means, the mean quotient ξ(k) and the width threshold.

Heckens, Krause and Guhr (2020), section III.2, equations 9 to 13. All of it works on the square
table of squared distances: a cluster's sum of squares is the sum of its pairs' squared distances
over its size, so no centroid is ever formed.
"""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numba import njit

from monitor.analyses.markets.settings import Cut
from monitor.core.arrays import Flags, Floats, Integers

# A gain smaller than this share is rounding. Ignoring it also rules out endless moves.
TOLERANCE = 1e-12


class EpochCluster(NamedTuple):
    members: Integers  # in order
    width: float  # mean distance to the centroid
    to_sibling: float  # between the two centroids at the split that made it


Level = tuple[EpochCluster, ...]


def starts(restarts: int, seed: int) -> Floats:
    """Restarts × 2, uniform on [0, 1): they pick the two seeds of each try at a split."""
    return np.random.default_rng(seed).random((restarts, 2))


def fit(distances: Floats, cut: Cut, draws: Floats, max_states: int) -> Integers:
    """Each epoch's state, numbered from 1 by first appearance.

    Args:
        distances: Epochs × epochs, squared.
        cut: Where to stop splitting.
        draws: From `starts`.
        max_states: The most states among which the best ξ is sought.
    """
    depth = None if cut.threshold else cut.fixed or max_states
    return states(level_for(list(islice(levels(distances, draws), depth)), cut, max_states))


def levels(distances: Floats, draws: Floats) -> Iterator[Level]:
    """One cluster, two, and so on, splitting the widest until none has any width."""
    count, to_all = len(distances), distances.sum(axis=1)
    width = np.sqrt(np.maximum(to_all - to_all.sum() / (2 * count), 0) / count).sum() / count
    level: Level = (EpochCluster(np.arange(count), float(width), np.nan),)
    yield level
    while (widest := max(level, key=attrgetter("width"))).width > 0:
        level = (*(c for c in level if c is not widest), *split(distances, widest.members, draws))
        yield level


def level_for(hierarchy: list[Level], cut: Cut, max_states: int) -> Level:
    """The level at which `cut` stops: by its threshold, its number of states or the best ξ."""
    if cut.threshold:
        return hierarchy[int(np.argmax(thresholds(hierarchy) <= cut.threshold))]
    if cut.fixed:
        return hierarchy[: cut.fixed][-1]
    quotients = np.nan_to_num([mean_quotient(level) for level in hierarchy[:max_states]])
    return hierarchy[int(quotients.argmax())]


def mean_quotient(level: Level) -> float:
    """ξ: the distance to the sibling over the width, averaged over clusters that have a width."""
    quotients = [cluster.to_sibling / cluster.width for cluster in level if cluster.width > 0]
    return float(np.mean(quotients)) if quotients else np.nan


def thresholds(hierarchy: list[Level]) -> Floats:
    """For each level of a whole hierarchy, the smallest p that stops the splitting there."""
    widths = np.array([max(cluster.width for cluster in level) for level in hierarchy])
    return np.asarray(widths / (widths.max() or 1))


def states(level: Level) -> Integers:
    """Each epoch's cluster, numbered from 1 by first appearance."""
    labels = np.empty(sum(len(cluster.members) for cluster in level), dtype=np.intp)
    for state, cluster in enumerate(sorted(level, key=lambda c: c.members[0]), start=1):
        labels[cluster.members] = state
    return labels


def split(distances: Floats, members: Integers, draws: Floats) -> tuple[EpochCluster, EpochCluster]:
    """The two clusters of `members` with the least sum of squares, the first member's first.

    Each start is polished with Hartigan's single-point moves, which escape most of the local
    minima at which Lloyd's iteration stops.
    """
    count = len(members)
    within, to_all, to_side = np.empty((count, count)), np.empty(count), np.empty(count)
    leaves, side = np.empty(count, np.bool_), np.empty(count, np.bool_)
    _gather(distances, members, within, to_all)
    _search(within, to_all, draws, leaves, side, to_side)
    staying, leaving, apart = _measure(within, leaves, to_side)
    return (
        EpochCluster(members[~leaves], staying, apart),
        EpochCluster(members[leaves], leaving, apart),
    )


# Plain loops over arrays that the caller made compile quickest.
@njit(cache=True, nogil=True, error_model="numpy")
def _gather(distances: Floats, members: Integers, within: Floats, to_all: Floats) -> None:
    for i in range(len(members)):
        total = 0.0
        for j in range(len(members)):
            within[i, j] = distances[members[i], members[j]]
            total += within[i, j]
        to_all[i] = total


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    distances: Floats, to_all: Floats, draws: Floats, best: Flags, side: Flags, to_side: Floats
) -> None:
    """Mark in `best` the points that leave the first one. `to_all` sums each one's distances."""
    count = len(distances)
    all_pairs = 0.0
    for i in range(count):
        all_pairs += to_all[i] / 2
    lowest, least_gain = np.inf, TOLERANCE * all_pairs
    for start in range(len(draws)):
        # Two distinct seeds, and every point with the nearer.
        first = int(draws[start, 0] * count)
        second = (first + 1 + int(draws[start, 1] * (count - 1))) % count
        nearer = 0
        for i in range(count):
            side[i] = (i == second) | (distances[second, i] < distances[first, i])
            nearer += side[i]
            to_side[i] = 0.0
        # Only the sums to one side are kept, and the smaller is the less work.
        size, inside, outside = 0.0, 0.0, all_pairs
        for i in range(count):
            side[i] ^= 2 * nearer > count
            if side[i]:
                size += 1
                inside += to_side[i]
                outside -= to_all[i] - to_side[i]
                for j in range(count):
                    to_side[j] += distances[i, j]
        i = 0
        while True:
            # Between two moves the cost of any move is linear in the point's two sums.
            cost = inside / size + outside / (count - size)
            more, fewer = 1 / (size + 1), 1 / (count - size - 1)
            join = inside * more + outside * fewer - cost + least_gain
            less, rest = 1 / (size - 1), 1 / (count - size + 1)
            leave = inside * less + outside * rest - cost + least_gain
            if size + 1 == count:
                join = np.inf
            if size == 1:
                leave = np.inf
            gains = False
            for turn in range(i, i + count):
                at = np.uint64(turn if turn < count else turn - count)  # unsigned: no wrap check
                near, far = to_side[at], to_all[at] - to_side[at]
                if_out, if_in = near * less - far * rest - leave, far * fewer - near * more - join
                if (if_out if side[at] else if_in) > 0:
                    i, gains = turn if turn < count else turn - count, True
                    break
            if not gains:
                break
            step = -1.0 if side[i] else 1.0
            side[i] = not side[i]
            size += step
            inside += step * to_side[i]
            outside -= step * (to_all[i] - to_side[i])
            for j in range(count):
                to_side[j] += step * distances[i, j]
            i = i + 1 if i + 1 < count else 0
        if cost < lowest - least_gain:
            lowest = cost
            for i in range(count):
                best[i] = side[i] != side[0]


@njit(cache=True, nogil=True, error_model="numpy")
def _measure(distances: Floats, leaves: Flags, to_own: Floats) -> tuple[float, float, float]:
    """The widths of those that stay and those that leave, and their centroids' distance."""
    count = len(distances)
    left, among_left, among_stayed, between = 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        within, other = 0.0, 0.0
        for j in range(count):
            within += distances[i, j] if leaves[j] == leaves[i] else 0.0
            other += 0.0 if leaves[j] == leaves[i] else distances[i, j]
        to_own[i] = within
        if leaves[i]:
            left, among_left, between = left + 1, among_left + within, between + other
        else:
            among_stayed += within
    stayed, staying, leaving = count - left, 0.0, 0.0
    scatter_stayed, scatter_left = among_stayed / (2 * stayed**2), among_left / (2 * left**2)
    for i in range(count):
        if leaves[i]:
            leaving += max(to_own[i] / left - scatter_left, 0.0) ** 0.5 / left
        else:
            staying += max(to_own[i] / stayed - scatter_stayed, 0.0) ** 0.5 / stayed
    apart = between / (stayed * left) - scatter_stayed - scatter_left
    return staying, leaving, max(apart, 0.0) ** 0.5
