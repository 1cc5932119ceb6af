"""The distances among all epochs so far, remembered one epoch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256

import numpy as np
import pandas as pd

from monitor.analyses.contract import Deferred, Executor, Tables
from monitor.analyses.markets import distances
from monitor.analyses.markets.distances import Subsets
from monitor.analyses.markets.epochs import Epochs, Floats
from monitor.analyses.markets.matrices import factors
from monitor.analyses.markets.settings import Approach

# Up to this many new epochs, comparing each with its past beats comparing all at once.
FEW_EPOCHS = 3


def remembered_distances(
    epochs: Epochs, approaches: tuple[Approach, ...], subsets: Subsets, executor: Executor
) -> dict[Approach, Floats]:
    """Subsets × epochs × epochs for each approach, filled below the diagonal only."""
    rows = _Rows(epochs, approaches, subsets)
    tasks = [
        (Deferred(digest, partial(rows.of, epoch)), approaches)
        for epoch, digest in enumerate(_digests(epochs, subsets))
    ]
    found = np.zeros((len(approaches), len(subsets.holds), len(epochs), len(epochs)), np.float32)
    for epoch, piece in enumerate(executor.map(distances_to_past, tasks)):
        found[:, :, epoch, :epoch] = piece["distances"]
    return dict(zip(approaches, found, strict=True))


def distances_to_past(rows: pd.DataFrame, approaches: tuple[Approach, ...]) -> Tables:
    """Approaches × subsets × earlier epochs.

    The sums are made while `rows` is fetched, where the returns already are: sending the whole
    past to a worker for each epoch would cost more than they do.
    """
    return {"distances": np.array(np.split(rows.to_numpy(), len(approaches)))}


@dataclass
class _Rows:
    """Computes on demand. If one epoch is not remembered, none after it is either."""

    epochs: Epochs
    approaches: tuple[Approach, ...]
    subsets: Subsets
    known: dict[int, Floats] = field(default_factory=dict)

    def of(self, epoch: int) -> pd.DataFrame:
        if epoch not in self.known:
            by_approach = [self._from(epoch, approach) for approach in self.approaches]
            for later, rows in enumerate(zip(*by_approach, strict=True), start=epoch):
                self.known[later] = np.concatenate(rows)[:, :later]
        return pd.DataFrame(self.known[epoch])

    def _from(self, first: int, approach: Approach) -> list[Floats]:
        stack, used = factors(self.epochs, approach), self.epochs.used
        new = range(first, len(stack))
        if len(new) <= FEW_EPOCHS:
            return [distances.to_last(stack[: e + 1], used[: e + 1], self.subsets) for e in new]
        everything = distances.between_all(stack, used, self.subsets)
        return [everything[:, epoch] for epoch in new]


def _digests(epochs: Epochs, subsets: Subsets) -> Iterator[str]:
    """For each epoch, a fingerprint of it and of every epoch before it."""
    chain = sha256(f"{epochs.length} {subsets.holds.tolist()}".encode())
    for epoch, used in enumerate(epochs.used):
        chain.update(repr(epochs.panel.tickers[used].tolist()).encode())
        chain.update(subsets.group[used].tobytes())
        chain.update(epochs.returns(epoch).tobytes())
        yield chain.hexdigest()
