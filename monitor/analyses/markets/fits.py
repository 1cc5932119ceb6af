"""One clustering for each epoch, of the epochs up to it, and their states' numbers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.markets import clustering
from monitor.analyses.markets.epochs import blocks
from monitor.analyses.markets.matrices import symmetric
from monitor.analyses.markets.settings import Approach, Cut, MarketSettings
from monitor.core.arrays import Floats, Integers

# Fits start this many epochs before the first live state, so that its novelty has a past.
WARM_UP = 6

# A dormant state takes a cluster from one of the last fit only if it overlaps this much better.
INCUMBENCY = 2


@dataclass(frozen=True, kw_only=True)
class LiveFit:
    span: slice  # of epochs
    labels: Integers  # their clusters: 1, 2, ...
    confidence: float  # in the last one's

    def rank_of_last(self, means: Floats) -> int:
        """The place of the last epoch's cluster by mean correlation, 1 for the highest."""
        typical = self._mean_weights @ means[self.span]
        return 1 + int((typical > typical[self.labels[-1] - 1]).sum())

    def nearest(self, to_epochs: Floats, distances: Floats) -> tuple[int, float]:
        """The position of the nearest centroid, and the root mean square difference from it."""
        weights = self._mean_weights
        scatter = (weights @ distances[self.span, self.span] * weights).sum(axis=1) / 2
        squared = np.maximum(weights @ to_epochs[self.span] - scatter, 0)
        return int(squared.argmin()), float(np.sqrt(squared.min()))

    @cached_property
    def _mean_weights(self) -> Floats:
        """Clusters × epochs: the weights that give each cluster's mean."""
        members = memberships(self.labels)
        return np.asarray(members / members.sum(axis=1, keepdims=True))


def fit_histories(
    distances: dict[Approach, Floats], settings: MarketSettings, executor: Executor
) -> dict[Approach, list[LiveFit]]:
    """For each approach, the fit that ends at each epoch from the warm-up on.

    Args:
        distances: Subsets × epochs × epochs, from `matrices.rows_from`.
        settings: The cuts, the search and the length of the memory.
        executor: Fits are its tasks, a block of epochs to each.
    """
    memory, count = settings.memory_epochs, distances["standard"].shape[-1]
    cuts = tuple(settings.cut(approach) for approach in distances)
    search = (settings.restarts, settings.subset_restarts, settings.seed, settings.max_states)
    parts, tasks = blocks(settings.first_live_epoch - WARM_UP - 1, count), []
    for part in parts:
        seen = slice(_memory_span(part.start, memory).start, part.stop)
        stacked = np.array([apart[:, seen, seen] for apart in distances.values()])
        tasks.append((stacked, len(part), memory, cuts, *search))
    fits: dict[Approach, list[LiveFit]] = {approach: [] for approach in distances}
    for part, tables in zip(parts, executor.map(fit_so_far, tasks), strict=True):
        for history, *answers in zip(
            fits.values(), tables["labels"], tables["confidence"], strict=True
        ):
            history.extend(
                LiveFit(span=_memory_span(e, memory), labels=labels[labels > 0], confidence=share)
                for e, labels, share in zip(part, *answers, strict=True)
            )
    return fits


def fit_so_far(
    distances: Floats,
    newest: int,
    memory: int,
    cuts: tuple[Cut, ...],
    restarts: int,
    subset_restarts: int,
    seed: int,
    max_states: int,
) -> Tables:
    """The fits that end at the `newest` epochs, from approaches × subsets × epochs × epochs.

    Returns:
        `labels`, approaches × fits × epochs and 0 outside a fit's memory; and `confidence`,
        approaches × fits.
    """
    draws, fewer = clustering.starts(restarts, seed), clustering.starts(subset_restarts, seed)
    count = distances.shape[-1]
    labels = np.zeros((len(cuts), newest, count), np.int16)
    confidence = np.full((len(cuts), newest), np.nan)
    for (approach, cut), at in product(enumerate(cuts), range(newest)):
        span = _memory_span(count - newest + at, memory)
        whole, *halves = distances[approach, :, span, span]
        labels[approach, at, span] = fit = clustering.fit(symmetric(whole), cut, draws, max_states)
        usable = [symmetric(half) for half in halves if np.isfinite(half[-1, :-1]).any()]
        votes = [agrees_on_last(fit, clustering.fit(d, cut, fewer, max_states)) for d in usable]
        if votes:
            confidence[approach, at] = sum(votes) / len(votes)
    return {"labels": labels, "confidence": confidence}


def _memory_span(last: int, memory: int) -> slice:
    return slice(max(last + 1 - memory, 0), last + 1)


class StateNumbering:
    """Matches each fit's clusters to the known states that they most overlap.

    A state that a fit merges away keeps its last members, so that it is recognised if it
    returns. A cluster that overlaps no free state is a new one. The first fit's states are
    numbered at once, and any other when an epoch first ends in it.
    """

    def __init__(self) -> None:
        self._members: Floats = np.zeros((0, 0))  # known states × epochs
        self._first = 0  # the epoch of its first column
        self._current: list[int] = []  # the state of each cluster in the last fit
        self._numbers: dict[int, int] = {}

    def state_of_last(self, labels: Integers, first: int = 0) -> int:
        """The number for the next fit's last epoch. It labels epochs from `first` as 1, 2, ..."""
        self._members, self._first = self._members[:, first - self._first :], first
        self._match(memberships(labels))
        for state in [self._current[labels[-1] - 1]] if self._numbers else self._current:
            self._numbers.setdefault(state, len(self._numbers) + 1)
        return self._numbers[self._current[labels[-1] - 1]]

    def current_numbers(self) -> list[int]:
        """For each cluster of the last fit; one without a number would get the next."""
        return [self._numbers.get(state, len(self._numbers) + 1) for state in self._current]

    def _match(self, clusters: Floats) -> None:
        known, epochs = self._members.shape
        members = np.pad(self._members, [(0, len(clusters)), (0, clusters.shape[1] - epochs)])
        overlaps = _overlaps(clusters, members[:known])
        overlaps[:, self._current] *= INCUMBENCY
        matched, unused = _best_matches(overlaps), iter(range(known, len(members)))
        self._current = [matched[c] if c in matched else next(unused) for c in range(len(clusters))]
        members[self._current] = clusters
        self._members = members[: max(known, max(self._current) + 1)]


def agrees_on_last(labels: Integers, other: Integers) -> bool:
    """Whether two fits of the same epochs, once matched, put the last epoch in one state."""
    matched = _best_matches(_overlaps(memberships(labels), memberships(other)))
    return bool(matched.get(labels[-1] - 1) == other[-1] - 1)


def memberships(labels: Integers) -> Floats:
    """Clusters × epochs, 1 or 0."""
    return np.eye(labels.max()).take(labels - 1, axis=1)


def _overlaps(clusters: Floats, known: Floats) -> Floats:
    """Jaccard's index, clusters × known."""
    shared = clusters @ known.T
    return np.asarray(shared / (clusters.sum(axis=1)[:, None] + known.sum(axis=1) - shared))


def _best_matches(overlaps: Floats) -> dict[int, int]:
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if overlaps[row, column] > 0}
