"""Each epoch's correlation matrix, and the squared distances between them.

Heckens, Krause and Guhr (2020), equations 6, 55 and 57. A matrix is held as a thin factor Z with
C = Z Zᵀ. Throughout, `stack` is epochs × stocks × days, from `factors`, and `used` is epochs ×
stocks.

A distance is the mean squared difference over the pairs of stocks that both epochs hold. On a
complete panel that is the paper's Euclidean distance, squared, over a constant. It depends on
its two epochs alone, so neither later prices nor later listings change it. The same sums can be
taken over pairs of stocks or over pairs of days. The first is quicker for hundreds of stocks,
and the second for thousands or for one new epoch.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import combinations, combinations_with_replacement
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dsyevr
from scipy.sparse.linalg import svds

from monitor.analyses.contract import Deferred, Executor, Tables
from monitor.analyses.markets.epochs import Epochs, blocks
from monitor.analyses.markets.settings import Approach
from monitor.core.arrays import Flags, Floats, Integers

# What is left of a row that lay wholly along the removed dyad is rounding, not a direction.
VANISHED = 1e-10
# Past this, iteration finds the leading direction sooner than the days × days product does.
MOST_DAYS_SQUARED = 300

GROUPS = 8
FEWEST_COMMON = 3
# Stocks and days multiplied at a time: enough for BLAS's full speed, and few enough for the cache.
TILE_STOCKS, TILE_DAYS = 96, 512
MOST_THREADS = 4  # each holds some 25 MB


def factor(returns: Floats, approach: Approach) -> Floats:
    """The factor Z of one stretch of days.

    Args:
        returns: Stocks × days, NaN where there is none.
        approach: The reduced-rank ones remove the largest singular dyad, from the raw returns
            (covariance) or the standardised ones (correlation).

    Returns:
        Stocks × days, or stocks × 1 for the dyad alone.
    """
    rows = _subtract_means(returns)
    if approach != "covariance":
        _scale(rows, 0.0)
    if approach == "standard":
        return rows
    market = _leading_direction(rows)
    loadings = (rows @ market)[:, None]
    if approach == "dyad":
        # With its eigenvalue, the dyad would only repeat the standard approach's states.
        return np.asarray(loadings / np.sqrt(np.square(loadings).mean()))
    rows -= loadings * market
    _scale(rows, VANISHED * np.abs(loadings))
    return rows


def factors(epochs: Epochs, approach: Approach) -> Floats:
    """Epochs × stocks × days, with zeros for a stock that sits an epoch out."""
    stack = np.zeros((*epochs.used.shape, 1 if approach == "dyad" else epochs.length))
    for epoch, used in enumerate(epochs.used):
        stack[epoch, used] = factor(epochs.returns(epoch), approach)
    return stack


def whole_period(epochs: Epochs, approach: Approach, coverage: float) -> tuple[Floats, Flags]:
    """The factor of all days together (the paper's figure 5), and which stocks are its rows.

    Those are the stocks that take part in at least `coverage` of the epochs.
    """
    lasting = epochs.used.mean(axis=0) >= coverage
    returns = epochs.panel.returns[lasting]
    return factor(returns, approach) if len(returns) > 1 else returns, lasting


def mean_correlations(stack: Floats, used: Flags) -> Floats:
    """Each epoch's mean off the diagonal, from its factor and its stocks."""
    return np.array(
        [_mean_off_diagonal(rows[held]) for rows, held in zip(stack, used, strict=True)]
    )


def fisher_scores(means: Sequence[float], stocks: int, days: int) -> Floats:
    """Mean correlations on a scale on which an epoch's standard error is 1 at any level.

    That is Fisher's transformation of an intraclass correlation, over its standard error.
    """
    bounded = np.clip(means, -0.99 / (stocks - 1), 0.99)
    variance = 2 * stocks / ((stocks - 1) * (days - 2))
    return np.asarray(np.log((1 + (stocks - 1) * bounded) / (1 - bounded)) / np.sqrt(variance))


def _mean_off_diagonal(rows: Floats) -> float:
    totals = np.ones(len(rows)) @ rows
    return float((totals @ totals - np.vdot(rows, rows)) / (len(rows) * (len(rows) - 1)))


def _subtract_means(returns: Floats) -> Floats:
    """Returns less each stock's mean.

    A missing day counts as the stock's mean, which adds nothing to any covariance.
    """
    means = returns.mean(axis=1, keepdims=True)
    rows: Floats = returns - means
    if (gaps := np.flatnonzero(np.isnan(means))).size:
        known = returns[gaps]
        rows[gaps] = np.nan_to_num(known - np.nanmean(known, axis=1, keepdims=True), copy=False)
    return rows


def _scale(rows: Floats, least: Floats | float) -> None:
    """To unit length, in place. A row no longer than `least` becomes zero."""
    lengths = np.sqrt(np.einsum("it,it->i", rows, rows))[:, None]
    rows *= 1 / np.where(lengths > least, lengths, np.inf)


def _leading_direction(rows: Floats) -> Floats:
    """The first right singular vector."""
    days = rows.shape[1]
    if days > MOST_DAYS_SQUARED:
        start = np.random.default_rng(0).random(min(rows.shape))
        return np.asarray(svds(rows, k=1, v0=start)[2][0])
    vectors: Floats = dsyevr(rows.T @ rows, range="I", il=days, iu=days)[1]
    return vectors[:, 0]


@dataclass(frozen=True, kw_only=True)
class StockSubsets:
    """The whole market, then halves of it, each a union of the same few groups of stocks."""

    group: Integers  # of each stock
    holds: Floats  # subsets × groups, 1 or 0
    seed: int = 0

    @classmethod
    def whole(cls, stocks: int) -> "StockSubsets":
        return cls(group=np.zeros(stocks, dtype=int), holds=np.ones((1, 1)))

    @classmethod
    def halves(cls, tickers: NDArray[np.str_], count: int, seed: int) -> "StockSubsets":
        """A stock's group follows from its ticker, so other stocks' listings never move it."""
        if not count:
            return cls.whole(len(tickers))
        draws = [np.random.default_rng([seed, crc32(name.encode())]) for name in tickers]
        group = np.array([draw.integers(GROUPS) for draw in draws])
        every_half = list(combinations(range(GROUPS), GROUPS // 2))
        chosen = np.random.default_rng(seed).permutation(every_half)[:count]
        holds = [np.isin(range(GROUPS), groups) for groups in (range(GROUPS), *chosen)]
        return cls(group=group, holds=np.array(holds, dtype=float), seed=seed)

    def members(self) -> list[Integers]:
        """The stocks of each group."""
        return [np.flatnonzero(self.group == group) for group in range(self.holds.shape[1])]


def on_whole_market(stack: Floats, used: Flags) -> Floats:
    """Epochs × epochs, symmetric and without gaps."""
    return symmetric(rows_from(0, stack, used, StockSubsets.whole(used.shape[1]))[0])


def rows_from(first: int, stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """Subsets × epochs from `first` on × all epochs: each one's distance to the earlier ones.

    It is 0 to itself and to later ones, and NaN where two share under `FEWEST_COMMON` stocks.
    """
    epochs, stocks, days = stack.shape
    by_stocks = stocks**2 * epochs * (days + epochs)
    by_days = (epochs**2 - first**2) * days**2 * (stocks + 100 * subsets.holds.shape[1])
    summed = sums_over_days if by_days < by_stocks else sums_over_stocks
    held = [used[:, stocks].astype(float) for stocks in subsets.members()]
    common = np.tensordot(subsets.holds, [holding[first:] @ holding.T for holding in held], axes=1)
    pairs = np.where(common >= FEWEST_COMMON, common * (common - 1), np.nan)
    distances = np.maximum(summed(first, stack, used, subsets), 0) / pairs
    # Single precision drops the last bits, in which the two ways of summing differ.
    return np.asarray(np.tril(distances.astype(np.float32), first - 1))


def symmetric(distances: Floats) -> Floats:
    """The symmetric matrix from its part below the diagonal, with zeros elsewhere.

    Where two epochs share too few stocks, the later one's usual distance to its past stands in.
    """
    lower = distances.astype(float)
    for epoch in np.flatnonzero(np.isnan(lower.sum(axis=1))).tolist():
        row = lower[epoch, :epoch]
        usual = row if np.isfinite(row).any() else lower[np.tril_indices(epoch, -1)]
        row[np.isnan(row)] = np.nanmean(usual) if usual.size else 0
    return np.asarray(lower + lower.T)


def sums_over_stocks(first: int, stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """The summed squared differences of `rows_from`, forming the matrices a tile at a time."""
    sums = np.zeros((len(subsets.holds), len(stack) - first, len(stack)))
    for (g, rows), (h, columns) in combinations_with_replacement(_tiles(subsets), 2):
        tile = _tile_sums(stack, used, rows, columns)[first:]
        for subset in np.flatnonzero(subsets.holds[:, g] * subsets.holds[:, h]):
            sums[subset] += tile
    return sums


def sums_over_days(first: int, stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """The same through days × days products, forming no matrix.

    With P_g = A_gᵀ B_g, the blocks (g, h) of A Aᵀ and B Bᵀ have the inner product ⟨P_g, P_h⟩.
    """
    new = slice(first, None)
    own_new = _own_sums(stack[new], used[new], used, subsets)
    own_all = _own_sums(stack, used, used[new], subsets) if first else own_new
    sums = own_new + own_all.transpose(0, 2, 1) - 2 * _cross_sums(first, stack, used, subsets)
    lengths = np.einsum("eit,eit->ei", stack, stack)
    for holds, stocks in zip(subsets.holds.T, subsets.members(), strict=True):
        squares, held = lengths[:, stocks], used[:, stocks].astype(float)
        diagonal = (
            squares[new] ** 2 @ held.T + held[new] @ squares.T**2 - 2 * squares[new] @ squares.T
        )
        sums[holds > 0] -= diagonal
    return np.asarray(sums)


def cached_distances(
    epochs: Epochs, approach: Approach, stack: Floats, subsets: StockSubsets, executor: Executor
) -> Floats:
    """`rows_from` the first epoch, computed only for the blocks of epochs that are not cached."""
    rows = _RowsOnDemand(stack, epochs.used, subsets)
    parts, kind = blocks(0, len(epochs)), f"{approach} {subsets.holds.tolist()} {subsets.seed}"
    tasks = [
        (Deferred(f"{kind} {epochs.digests[part[-1]]}", partial(rows.of, part)),) for part in parts
    ]
    distances = np.zeros((len(subsets.holds), len(epochs), len(epochs)), np.float32)
    for part, tables in zip(parts, executor.map(distances_to_past, tasks), strict=True):
        distances[:, part.start : part.stop, : part.stop] = tables["rows"]
    return np.asarray(distances)


def distances_to_past(rows: Floats) -> Tables:
    """The task that caches one block's rows.

    The sums are made while `rows` is fetched, where the returns already are: sending the whole
    past to a worker for each block would cost more than they do.
    """
    return {"rows": rows}


@dataclass
class _RowsOnDemand:
    """If one block is not cached, as a rule none after it is, so all are computed together."""

    stack: Floats
    used: Flags
    subsets: StockSubsets
    last_rows: Floats | None = None

    def of(self, part: range) -> Floats:
        if self.last_rows is None or self.last_rows.shape[1] < len(self.stack) - part.start:
            self.last_rows = rows_from(part.start, self.stack, self.used, self.subsets)
        rows = self.last_rows[:, part.start - len(self.stack) :][:, : len(part), : part.stop]
        return np.ascontiguousarray(rows)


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
    down, across = used[:, rows], used[:, columns]
    if down.all() and across.all():
        squares = np.diag(products)[:, None]
    else:  # own[a, b] sums the squares of a over the stocks that b holds, which seldom change
        changes = np.r_[True, np.diff(np.c_[down, across], axis=0).any(axis=1)]
        masks = (down[changes, :, None] & across[changes, None, :]).reshape(changes.sum(), -1)
        squares = (np.square(flat, out=flat) @ masks.astype(float).T)[:, np.cumsum(changes) - 1]
    return np.asarray((1 if rows is columns else 2) * (squares + squares.T - 2 * products))


def _cross_sums(first: int, stack: Floats, used: Flags, subsets: StockSubsets) -> Floats:
    """Subsets × new epochs × epochs up to them: the inner products of their matrices."""
    epochs, _, days = stack.shape
    sums, step = np.zeros((len(subsets.holds), epochs - first, epochs)), TILE_DAYS // days
    groups, by_stock = subsets.members(), stack.swapaxes(0, 1)

    def fill(start: int, early: int) -> None:
        new = slice(start, min(start + step, epochs))
        old = slice(early, min(early + step, new.stop))
        shared = np.asarray(used[new].any(axis=0) & used[old].any(axis=0))
        products = np.empty((new.stop - start, old.stop - early, len(groups), days, days))
        for g, group in enumerate(groups):
            # Many pairs of epochs take one product, over the stocks that both sides have.
            stocks = group[shared[group]]
            left = by_stock[stocks, new]
            right = left if old == new else by_stock[stocks, old]  # symmetry halves the work
            products[:, :, g] = np.tensordot(left, right, axes=(0, 0)).swapaxes(1, 2)
        sums[:, start - first : new.stop - first, old] = _squares(products, subsets)

    tiles = [
        (start, early)
        for start in range(first, epochs, step)
        for early in range(0, min(start + step, epochs), step)
    ]
    _in_threads(fill, *zip(*tiles, strict=True))
    return sums


def _in_threads(fill: Callable[..., None], *tiles: Iterable[int]) -> None:
    """Run `fill` in threads.

    Threads share the stack, which is too large to send to processes.

    Each tile is one thread's, so the sums do not depend on how many there are.
    """
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
        list(threads.map(fill, *tiles))


def _own_sums(stack: Floats, used: Flags, masks: Flags, subsets: StockSubsets) -> Floats:
    """Subsets × epochs × masks: each matrix's squared entries, over the stocks of each mask.

    From one mask to the next, only the stocks that come and go are added and taken away.
    """
    epochs, _, days = stack.shape
    members, step = subsets.members(), TILE_DAYS // days
    changes = np.diff((masks & used.any(axis=0)).astype(float), axis=0, prepend=0)
    moves = [[stocks[steps[stocks] != 0] for stocks in members] for steps in changes]
    sums = np.zeros((len(subsets.holds), epochs, len(masks)))

    def fill(start: int) -> None:
        some, chunk_sums = stack[start : start + step], sums[:, start : start + step]
        products = np.zeros((len(some), len(members), days, days))
        for at, steps in enumerate(changes):
            for g, moved in enumerate(moves[at]):
                if moved.size:
                    rows = some.take(moved, axis=1)
                    products[:, g] += rows.transpose(0, 2, 1) @ (rows * steps[moved, None])
            chunk_sums[:, :, at] = (
                _squares(products, subsets) if steps.any() else chunk_sums[:, :, at - 1]
            )

    _in_threads(fill, range(0, epochs, step))
    return sums


def _squares(products: Floats, subsets: StockSubsets) -> Floats:
    """From … × groups × days × days to subsets × …: the squared norm of each subset's sum."""
    flat = products.reshape(*products.shape[:-2], -1)
    inner = flat @ flat.swapaxes(-1, -2)
    return np.asarray(np.moveaxis((subsets.holds @ inner * subsets.holds).sum(axis=-1), -1, 0))
