"""One clustering for each epoch, of the epochs up to it."""

from dataclasses import dataclass

import numpy as np

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.markets import bisecting
from monitor.analyses.markets.distances import completed
from monitor.analyses.markets.epochs import Floats, Integers
from monitor.analyses.markets.numbering import agrees_on_last, memberships
from monitor.analyses.markets.settings import APPROACHES, Approach, Cut, MarketSettings

# Fits start this many epochs before the first live state, so that its novelty has a past.
WARM_UP = 6


@dataclass(frozen=True, kw_only=True)
class Fit:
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
) -> dict[Approach, list[Fit]]:
    """For each approach, the fit that ends at each epoch from the warm-up on."""
    stacked = np.array([distances[approach] for approach in APPROACHES])
    cuts = tuple(settings.cut(approach) for approach in APPROACHES)
    search = (settings.restarts, settings.subset_restarts, settings.seed, settings.max_states)
    stops = range(settings.first_live_epoch - WARM_UP, stacked.shape[-1] + 1)
    spans = [slice(max(stop - settings.memory_epochs, 0), stop) for stop in stops]
    pieces = executor.map(fit_so_far, [(stacked[..., span, span], cuts, *search) for span in spans])
    return {
        approach: [
            Fit(span=span, labels=piece["labels"][index], confidence=piece["confidence"][index])
            for span, piece in zip(spans, pieces, strict=True)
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
    draws, fewer = bisecting.starts(restarts, seed), bisecting.starts(subset_restarts, seed)
    labels, confidence = [], []
    for (whole, *halves), cut in zip(distances, cuts, strict=True):
        fit = bisecting.fit(completed(whole), cut, draws, max_states)
        usable = [completed(half) for half in halves if np.isfinite(half[-1, :-1]).any()]
        votes = [agrees_on_last(fit, bisecting.fit(d, cut, fewer, max_states)) for d in usable]
        labels.append(fit)
        confidence.append(np.mean(votes) if votes else np.nan)
    return {"labels": np.array(labels), "confidence": np.array(confidence)}
