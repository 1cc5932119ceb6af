"""Squared distances between epochs' matrices, like for like.

A distance is the mean squared difference over the pairs of stocks that both epochs hold. On a
complete panel that is the paper's Euclidean distance, squared, over a constant. It depends on
its two epochs alone, so neither later prices nor later listings change it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import combinations, combinations_with_replacement
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Deferred, Executor, Tables
from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.matrices import factors
from monitor.analyses.markets.settings import Approach
from monitor.core.arrays import Flags, Floats, Integers

GROUPS = 8
TILE_STOCKS = 96
FEWEST_COMMON = 3

# Up to this many new epochs, comparing each with its past beats comparing all at once.
FEW_EPOCHS = 3


@dataclass(frozen=True, kw_only=True)
class StockSubsets:
    """The whole market, then halves of it, each a union of the same few groups of stocks."""

    group: Integers  # of each stock
    holds: Floats  # subsets × groups, 1 or 0

    @classmethod
    def whole(cls, stocks: int) -> "StockSubsets":
        return cls(group=np.zeros(stocks, dtype=int), holds=np.ones((1, 1)))

    @classmethod
    def halves(cls, tickers: NDArray[np.str_], count: int, seed: int) -> "StockSubsets":
        """A stock's group follows from its ticker, so other stocks' listings never move it."""
        if not count:
            return cls.whole(len(tickers))
        draws = [np.random.default_rng([abs(seed), crc32(name.encode())]) for name in tickers]
        group = np.array([draw.integers(GROUPS) for draw in draws])
        every_half = list(combinations(range(GROUPS), GROUPS // 2))
        chosen = np.random.default_rng(abs(seed)).permutation(every_half)[:count]
        holds = [np.isin(range(GROUPS), groups) for groups in (range(GROUPS), *chosen)]
        return cls(group=group, holds=np.array(holds, dtype=float))

    def members(self) -> list[Integers]:
        return [np.flatnonzero(self.group == group) for group in range(self.holds.shape[1])]


def on_whole_market(stack: Floats, used: Flags) -> Floats:
    """Epochs × epochs."""
    return completed(between_all(stack, used, StockSubsets.whole(used.shape[1]))[0])


def between_all(stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """Subsets × epochs × epochs, from factors of epochs × stocks × days.

    The matrices are formed a tile at a time and never whole, which for many epochs at once
    takes fewer operations than `to_last` on each.
    """
    sums = np.zeros((len(subsets.holds), len(stack), len(stack)))
    for (g, rows), (h, columns) in combinations_with_replacement(_tiles(subsets), 2):
        inside = subsets.holds[:, g] * subsets.holds[:, h] > 0
        sums[inside] += _tile_sums(stack, used, rows, columns)
    shared = [used[:, stocks] @ used[:, stocks].T.astype(float) for stocks in subsets.members()]
    return _per_pair(sums, np.tensordot(subsets.holds, shared, axes=1))


def to_last(stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """Subsets × epochs: the last epoch's distances, through days × days products alone."""
    members = subsets.members()
    common = used & used[-1]
    last = [stack[-1, stocks] for stocks in members]
    blocks = [
        _block_sums([rows[stocks] for stocks in members], last, [both[s] for s in members])
        for rows, both in zip(stack, common, strict=True)
    ]
    sums = np.einsum("sg,egh,sh->se", subsets.holds, np.array(blocks), subsets.holds)
    return _per_pair(sums, subsets.holds @ [common[:, stocks].sum(axis=1) for stocks in members])


def completed(distances: Floats) -> Floats:
    """The symmetric matrix from its lower triangle.

    Where two epochs share too few stocks, the later one's usual distance to its past stands in.
    """
    lower = np.tril(distances, -1).astype(float)
    for epoch in np.flatnonzero(np.isnan(lower).any(axis=1)).tolist():
        row = lower[epoch, :epoch]
        usual = row if np.isfinite(row).any() else lower[np.tril_indices(epoch, -1)]
        row[np.isnan(row)] = np.nanmean(usual) if usual.size else 0
    return np.asarray(lower + lower.T)


def _tiles(subsets: StockSubsets) -> Iterator[tuple[int, Integers]]:
    for group, stocks in enumerate(subsets.members()):
        for start in range(0, len(stocks), TILE_STOCKS):
            yield group, stocks[start : start + TILE_STOCKS]


def _tile_sums(stack: Floats, used: Flags, rows: Integers, columns: Integers) -> Floats:
    """Epochs × epochs: squared differences summed over one tile and its mirror image."""
    tile = np.take(stack, rows, axis=1) @ np.take(stack, columns, axis=1).transpose(0, 2, 1)
    flat = tile.reshape(len(tile), -1)
    if rows is columns:
        flat[:, :: len(rows) + 1] = 0
    products = flat @ flat.T
    if used[:, rows].all() and used[:, columns].all():
        own = np.diag(products)[:, None]
    else:  # own[a, b] sums the squares of a over the stocks that b holds
        by_row = np.square(tile, out=tile).reshape(-1, len(columns)) @ (1.0 * used[:, columns].T)
        own = np.einsum("aib,ib->ab", by_row.reshape(*tile.shape[:2], -1), 1.0 * used[:, rows].T)
    return np.asarray((1 if rows is columns else 2) * (own + own.T - 2 * products))


def _block_sums(first: list[Floats], second: list[Floats], common: list[Flags]) -> Floats:
    """Groups × groups: squared differences of two epochs' matrices, off the diagonal.

    With P_g = A_gᵀ B_g, the blocks (g, h) of A Aᵀ and B Bᵀ have the inner product ⟨P_g, P_h⟩.
    """
    groups = [(a[both], b[both]) for a, b, both in zip(first, second, common, strict=True)]
    products = np.array([[(a.T @ a), (b.T @ b), (a.T @ b)] for a, b in groups])
    own_a, own_b, cross = products.reshape(len(groups), 3, -1).transpose(1, 0, 2)
    diagonal = [np.square(np.einsum("it,it->i", a + b, a - b)).sum() for a, b in groups]
    return np.asarray(own_a @ own_a.T + own_b @ own_b.T - 2 * cross @ cross.T - np.diag(diagonal))


def _per_pair(sums: Floats, common: Floats) -> Floats:
    pairs = np.where(common >= FEWEST_COMMON, common * (common - 1), np.nan)
    # Single precision drops the last bits, in which the two ways of summing differ.
    return np.asarray(np.maximum(sums, 0) / pairs, dtype=np.float32)


def cached_distances(
    epochs: Epochs, approaches: tuple[Approach, ...], subsets: StockSubsets, executor: Executor
) -> dict[Approach, Floats]:
    """Subsets × epochs × epochs for each approach, filled below the diagonal only."""
    rows = _Rows(epochs, approaches, subsets)
    tasks = [
        (Deferred(digest, partial(rows.of, epoch)), approaches)
        for epoch, digest in enumerate(_digests(epochs, subsets))
    ]
    found = np.zeros((len(approaches), len(subsets.holds), len(epochs), len(epochs)), np.float32)
    for epoch, part in enumerate(executor.map(distances_to_past, tasks)):
        found[:, :, epoch, :epoch] = part["distances"]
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
    subsets: StockSubsets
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
            return [to_last(stack[: e + 1], used[: e + 1], self.subsets) for e in new]
        everything = between_all(stack, used, self.subsets)
        return [everything[:, epoch] for epoch in new]


def _digests(epochs: Epochs, subsets: StockSubsets) -> Iterator[str]:
    """For each epoch, a fingerprint of it and of every epoch before it."""
    chain = sha256(f"{epochs.length} {subsets.holds.tolist()}".encode())
    for epoch, used in enumerate(epochs.used):
        chain.update(repr(epochs.panel.tickers[used].tolist()).encode())
        chain.update(subsets.group[used].tobytes())
        chain.update(epochs.returns(epoch).tobytes())
        yield chain.hexdigest()
