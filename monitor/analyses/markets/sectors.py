"""Mean correlations between groups of stocks: typical states, their names, and what moved.

`stack` is epochs × stocks × days, from `matrices.factors`, and `used` is epochs × stocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.matrices import fisher_scores
from monitor.analyses.markets.settings import Approach
from monitor.analyses.markets.spec import LEVEL_NAMES
from monitor.core.arrays import Flags, Floats, Integers

UNCLASSIFIED = "No sector"
OTHERS = "Smaller sectors"
# About this many bands to a side keep a heat map quick to draw, whatever the market's size.
BANDS = 26
MOST_SECTORS = 200
# So few tickers without sectors are likely industries, or else each large enough to name.
MOST_TICKERS_AS_SECTORS = 60
# A change is measured from the epochs of the year before.
BASELINE_EPOCHS, MOVES_KEPT = 6, 8
# Later listings add zeros to the sums, which may alter their last bits.
DIGITS = 9

# Where each next name begins, in standard errors of one epoch from the median epoch. The outer
# quarters of pure noise lie 1.3 from it, and are therefore still ordinary.
LEVEL_LIMITS = (-1.5, 1.5, 3.0)


def sectors_of(tickers: NDArray[np.str_], listing: pd.DataFrame) -> NDArray[np.str_]:
    """Each ticker's sector, from a frame with the columns ticker and sector."""
    known = listing[["ticker", "sector"]].dropna().astype(str)
    sector = dict(zip(known["ticker"], known["sector"], strict=True))
    named = np.array([sector.get(ticker) or UNCLASSIFIED for ticker in tickers])
    return _largest(named, named, MOST_SECTORS)


@dataclass(frozen=True)
class SectorSums:
    """Each epoch's correlations off the diagonal, summed by pair of sectors."""

    names: NDArray[np.str_]  # sorted
    members: Flags  # sectors × stocks
    sums: Floats  # epochs × sectors × sectors
    pairs: Floats  # how many correlations each sum holds

    @classmethod
    def of(cls, stack: Floats, used: Flags, sectors: NDArray[np.str_]) -> "SectorSums":
        names = np.unique(sectors)
        members = names[:, None] == sectors
        return cls(names, members, *_block_sums(stack, used, members))

    @classmethod
    def for_naming(cls, stack: Floats, epochs: Epochs, sectors: NDArray[np.str_]) -> "SectorSums":
        """In a small market without sectors, the first epoch's tickers stand in for them."""
        if (sectors == UNCLASSIFIED).all() and epochs.used[0].sum() <= MOST_TICKERS_AS_SECTORS:
            sectors = np.where(epochs.used[0], epochs.panel.tickers, UNCLASSIFIED)
        return cls.of(stack, epochs.used, sectors)

    def levels(self, used: Flags) -> pd.DataFrame:
        """A row for each epoch and sector, unless no stock has a sector.

        Returns:
            The columns epoch, sector, stocks, correlation (the mean of its stocks with all other
            stocks), part (of the market's mean correlation) and effect (that mean less the mean
            of the other sectors).
        """
        sector_sums, own_pairs = self.sums.sum(axis=2), self.pairs.sum(axis=2)
        total, pairs = sector_sums.sum(axis=1, keepdims=True), own_pairs.sum(axis=1, keepdims=True)
        others = _ratio(
            total - 2 * sector_sums + self.sums.diagonal(axis1=1, axis2=2),
            pairs - 2 * own_pairs + self.pairs.diagonal(axis1=1, axis2=2),
        )
        epoch, sector = np.indices(sector_sums.shape).reshape(2, -1)
        columns = {
            "epoch": epoch,
            "sector": self.names[sector],
            "stocks": (used @ self.members.T.astype(float)).ravel(),
            "correlation": _ratio(sector_sums, own_pairs).round(DIGITS).ravel(),
            "part": (sector_sums / pairs).round(DIGITS).ravel(),
            "effect": (total / pairs - others).round(DIGITS).ravel(),
        }
        levels = pd.DataFrame(columns).dropna(subset="correlation")
        return levels if (self.names != UNCLASSIFIED).any() else levels.iloc[:0]

    def largest_moves(self, stack: Floats, used: Flags) -> pd.DataFrame:
        """Each epoch's sector pairs that moved most from the year before: epoch, pair, change.

        An epoch is compared with each earlier one on the stocks that both hold.
        """
        sums, pairs = np.zeros((2, *self.sums.shape))
        for lag in range(1, BASELINE_EPOCHS + 1):
            moved, counted = self.sums[lag:] - self.sums[:-lag], self.pairs[lag:].copy()
            for epoch in np.flatnonzero((used[lag:] != used[:-lag]).any(axis=1)):
                both = slice(epoch, epoch + lag + 1, lag)
                common = np.array([used[both].all(axis=0)] * 2)
                (before, now), (counted[epoch], _) = _block_sums(stack[both], common, self.members)
                moved[epoch] = now - before
            sums[lag:] += moved
            pairs[lag:] += counted
        first, second = self._named_pairs
        labels = [_pair(self.names[a], self.names[b]) for a, b in zip(first, second, strict=True)]
        change = _ratio(sums, pairs)[:, first, second].round(DIGITS)
        top = np.argsort(-np.abs(change), axis=1, kind="stable")[:, :MOVES_KEPT]
        moves = {
            "epoch": np.repeat(np.arange(len(stack)), top.shape[1]),
            "pair": np.array(labels, str)[top].ravel(),
            "change": np.take_along_axis(change, top, axis=1).ravel(),
        }
        return pd.DataFrame(moves).dropna()

    def mark(self, span: slice, inside: Flags) -> str:
        """The sector pair that adds most to the distance between some epochs and the others.

        Args:
            span: The epochs compared.
            inside: For each of them, whether it belongs to the state.

        Returns:
            Such as "Energy closer to Materials"; empty if no sectors can be compared.
        """
        sides = np.array([inside, ~inside], float)
        sums, pairs = (sides @ by_pair[span] for by_pair in self._by_named_pair)
        in_state, others = _ratio(sums, pairs)
        first, second = self._named_pairs
        weights = np.nan_to_num(
            np.square(in_state - others) * pairs[0] * np.where(first == second, 1, 2)
        )
        if not weights.any():
            return ""
        top = weights.argmax()
        one, other, closer = (
            self.names[first[top]],
            self.names[second[top]],
            in_state[top] > others[top],
        )
        if one == other:
            return f"{one} closer together" if closer else f"{one} further apart"
        return f"{one} closer to {other}" if closer else f"{one} further from {other}"

    @cached_property
    def _named_pairs(self) -> tuple[Integers, Integers]:
        named = np.flatnonzero(self.names != UNCLASSIFIED)
        first, second = np.triu_indices(len(named))
        return named[first], named[second]

    @cached_property
    def _by_named_pair(self) -> tuple[Floats, Floats]:
        first, second = self._named_pairs
        return self.sums[:, first, second], self.pairs[:, first, second]


def bands(epochs: Epochs, sectors: NDArray[np.str_]) -> tuple[pd.DataFrame, Flags]:
    """Runs of stocks in sector order: their sector, size and name, and bands × stocks."""
    ever, tickers = epochs.used.any(axis=0), epochs.panel.tickers
    sectors = _largest(sectors, sectors[ever], BANDS)
    size = max(1, ever.sum() / BANDS)
    by_sector = [np.flatnonzero(ever & (sectors == name)) for name in np.unique(sectors[ever])]
    runs = [r for s in by_sector for r in np.array_split(s, max(1, round(len(s) / size)))]
    rows = [(str(sectors[run[0]]), len(run), _span(tickers[run])) for run in runs]
    layout = pd.DataFrame(rows, columns=["sector", "stocks", "tickers"])
    return layout, np.array([np.isin(np.arange(len(sectors)), run) for run in runs])


def typical_states(stack: Floats, used: Flags, states: Integers, groups: Flags) -> Floats:
    """States × groups × groups: mean correlations off the diagonal; NaN where there is no pair."""
    sums, pairs = _block_sums(stack, used, groups)
    members = [states == state for state in np.unique(states)]
    return np.array(
        [_ratio(sums[epochs].sum(axis=0), pairs[epochs].sum(axis=0)) for epochs in members]
    )


def _largest(sectors: NDArray[np.str_], counted: NDArray[np.str_], most: int) -> NDArray[np.str_]:
    """With all but the `most` commonest of `counted` merged into one."""
    names, counts = np.unique(counted, return_counts=True)
    kept = names[np.argsort(-counts, kind="stable")[:most]]
    return np.where(np.isin(sectors, kept), sectors, OTHERS)


def _span(tickers: NDArray[np.str_]) -> str:
    return ", ".join(tickers) if len(tickers) < 3 else f"{tickers[0]} to {tickers[-1]}"


def _pair(first: str, second: str) -> str:
    return f"within {first}" if first == second else f"{first} with {second}"


def _block_sums(stack: Floats, used: Flags, groups: Flags) -> tuple[Floats, Floats]:
    """Epochs × groups × groups: sums of correlations off the diagonal, and their number."""
    weights = groups.astype(float)
    totals = np.array([(weights * held) @ rows for rows, held in zip(stack, used, strict=True)])
    sizes = (used @ weights.T)[:, :, None]
    diagonal = (np.einsum("eit,eit->ei", stack, stack) * used @ weights.T)[:, :, None]
    same = np.eye(len(groups))
    sums = totals @ totals.transpose(0, 2, 1) - same * diagonal
    return sums, sizes * sizes.transpose(0, 2, 1) - same * sizes


def _ratio(sums: Floats, pairs: Floats) -> Floats:
    return np.asarray(sums / np.where(pairs > 0, pairs, np.nan))


@dataclass(frozen=True, kw_only=True)
class StateNamer:
    """Names one approach's states by what they are, since numbers differ from fit to fit."""

    epochs: Epochs
    means: Floats  # each epoch's mean correlation
    sectors: SectorSums | None  # None for the standard approach, which is named by its level

    @classmethod
    def of(
        cls,
        approach: Approach,
        epochs: Epochs,
        stack: Floats,
        means: Floats,
        sectors: NDArray[np.str_],
    ) -> "StateNamer":
        sums = None if approach == "standard" else SectorSums.for_naming(stack, epochs, sectors)
        return cls(epochs=epochs, means=means, sectors=sums)

    def name(self, span: slice, inside: Flags) -> str:
        """The name of the state whose epochs are marked `inside`, among those of `span`."""
        if self.sectors:
            first = self.epochs.ends[span][inside][0]
            return self.sectors.mark(span, inside) or f"the pattern of {first[:7]}"
        means, stocks = self.means[span], self.epochs.used[span.stop - 1].sum()
        usual, level = fisher_scores(
            [np.median(means), means[inside].mean()], stocks, self.epochs.length
        )
        return LEVEL_NAMES[int(np.searchsorted(LEVEL_LIMITS, level - usual))]
