"""One clustering for each epoch, of the epochs up to it, and their states' numbers."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.markets import clustering
from monitor.analyses.markets.distances import completed
from monitor.analyses.markets.settings import APPROACHES, Approach, Cut, MarketSettings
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
        typical = self._averaging() @ means[self.span]
        return 1 + int((typical > typical[self.labels[-1] - 1]).sum())

    def nearest(self, to_epochs: Floats, distances: Floats) -> tuple[int, float]:
        """The position of the nearest centroid, and the root mean square difference from it."""
        weights = self._averaging()
        scatter = (weights @ distances[self.span, self.span] * weights).sum(axis=1) / 2
        squared = np.maximum(weights @ to_epochs[self.span] - scatter, 0)
        return int(squared.argmin()), float(np.sqrt(squared.min()))

    def _averaging(self) -> Floats:
        """Clusters × epochs: the weights that give each cluster's mean."""
        members = memberships(self.labels)
        return np.asarray(members / members.sum(axis=1, keepdims=True))


def fit_histories(
    distances: dict[Approach, Floats], settings: MarketSettings, executor: Executor
) -> dict[Approach, list[LiveFit]]:
    """For each approach, the fit that ends at each epoch from the warm-up on."""
    stacked = np.array([distances[approach] for approach in APPROACHES])
    cuts = tuple(settings.cut(approach) for approach in APPROACHES)
    search = (settings.restarts, settings.subset_restarts, settings.seed, settings.max_states)
    stops = range(settings.first_live_epoch - WARM_UP, stacked.shape[-1] + 1)
    spans = [slice(max(stop - settings.memory_epochs, 0), stop) for stop in stops]
    parts = executor.map(fit_so_far, [(stacked[..., span, span], cuts, *search) for span in spans])
    return {
        approach: [
            LiveFit(span=span, labels=part["labels"][index], confidence=part["confidence"][index])
            for span, part in zip(spans, parts, strict=True)
        ]
        for index, approach in enumerate(APPROACHES)
    }


def fit_so_far(
    distances: Floats,
    cuts: tuple[Cut, ...],
    restarts: int,
    subset_restarts: int,
    seed: int,
    max_states: int,
) -> Tables:
    """Each approach's labels and confidence, from approaches × subsets × epochs × epochs."""
    draws, fewer = clustering.starts(restarts, seed), clustering.starts(subset_restarts, seed)
    labels, confidence = [], []
    for (whole, *halves), cut in zip(distances, cuts, strict=True):
        fit = clustering.fit(completed(whole), cut, draws, max_states)
        usable = [completed(half) for half in halves if np.isfinite(half[-1, :-1]).any()]
        votes = [agrees_on_last(fit, clustering.fit(d, cut, fewer, max_states)) for d in usable]
        labels.append(fit)
        confidence.append(np.mean(votes) if votes else np.nan)
    return {"labels": np.array(labels), "confidence": np.array(confidence)}


class Numbering:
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
        matched, unused = _matching(overlaps), iter(range(known, len(members)))
        self._current = [matched[c] if c in matched else next(unused) for c in range(len(clusters))]
        members[self._current] = clusters
        self._members = members[: max(known, max(self._current) + 1)]


def agrees_on_last(labels: Integers, other: Integers) -> bool:
    """Whether two fits of the same epochs, once matched, put the last epoch in one state."""
    matched = _matching(_overlaps(memberships(labels), memberships(other)))
    return bool(matched.get(labels[-1] - 1) == other[-1] - 1)


def memberships(labels: Integers) -> Floats:
    """Clusters × epochs, 1 or 0."""
    return np.eye(labels.max())[:, labels - 1]


def _overlaps(clusters: Floats, known: Floats) -> Floats:
    """Jaccard's index, clusters × known."""
    shared = clusters @ known.T
    return np.asarray(shared / (clusters.sum(axis=1)[:, None] + known.sum(axis=1) - shared))


def _matching(overlaps: Floats) -> dict[int, int]:
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if overlaps[row, column] > 0}
