"""Mean correlations between groups of stocks: typical states, and the sector pairs that moved."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.signals import BASELINE_EPOCHS
from monitor.core.arrays import Flags, Floats, Integers

UNCLASSIFIED = "No sector"
OTHERS = "Smaller sectors"
# About this many bands to a side keep a heat map quick to draw, whatever the market's size.
BANDS = 26
MOST_SECTORS = 200
MOVES_SHOWN = 5
# Later listings add zeros to the sums, which may alter their last bits.
DIGITS = 9


def sectors_of(tickers: NDArray[np.str_], listing: pd.DataFrame) -> NDArray[np.str_]:
    """From a frame with the columns ticker and sector."""
    known = listing[["ticker", "sector"]].dropna().astype(str)
    sector = dict(zip(known["ticker"], known["sector"], strict=True))
    named = np.array([sector.get(ticker) or UNCLASSIFIED for ticker in tickers])
    return _largest(named, named, MOST_SECTORS)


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
    return np.array([_ratio(sums[own].sum(axis=0), pairs[own].sum(axis=0)) for own in members])


def largest_moves(stack: Floats, used: Flags, sectors: NDArray[np.str_]) -> pd.DataFrame:
    """Each epoch's sector pairs that moved most from the year before: epoch, pair, change.

    They are picked by their share of the squared distance moved, as two small sectors would
    otherwise win by noise alone.
    """
    names = np.setdiff1d(sectors, [UNCLASSIFIED])
    first, second = np.triu_indices(len(names))
    labels = np.array([_pair(names[a], names[b]) for a, b in zip(first, second, strict=True)])
    sums, pairs = _changes(stack, used, names[:, None] == sectors)
    change, pairs = _ratio(sums, pairs)[:, first, second], pairs[:, first, second]
    weight = np.square(change) * pairs * np.where(first == second, 1, 2)
    top = np.argsort(-weight, axis=1, kind="stable")[:, :MOVES_SHOWN]
    moves = {
        "epoch": np.repeat(np.arange(len(stack)), top.shape[1]),
        "pair": labels[top].ravel(),
        "change": np.take_along_axis(change, top, axis=1).ravel().round(DIGITS),
    }
    return pd.DataFrame(moves).dropna()


def with_market(stack: Floats, used: Flags, sectors: NDArray[np.str_]) -> pd.DataFrame:
    """The mean correlation of each sector's stocks with all others: epoch, sector, correlation."""
    names = np.unique(sectors)
    sums, pairs = _block_sums(stack, used, names[:, None] == sectors)
    means = _ratio(sums.sum(axis=2), pairs.sum(axis=2)).round(DIGITS)
    epoch, sector = np.indices(means.shape).reshape(2, -1)
    levels = pd.DataFrame({"epoch": epoch, "sector": names[sector], "correlation": means.ravel()})
    return levels[levels["sector"] != UNCLASSIFIED].dropna()


def _largest(sectors: NDArray[np.str_], counted: NDArray[np.str_], most: int) -> NDArray[np.str_]:
    """With all but the `most` commonest of `counted` merged into one."""
    names, counts = np.unique(counted, return_counts=True)
    kept = names[np.argsort(-counts, kind="stable")[:most]]
    return np.where(np.isin(sectors, kept), sectors, OTHERS)


def _span(tickers: NDArray[np.str_]) -> str:
    return ", ".join(tickers) if len(tickers) < 3 else f"{tickers[0]} to {tickers[-1]}"


def _pair(first: str, second: str) -> str:
    return f"within {first}" if first == second else f"{first} with {second}"


def _changes(stack: Floats, used: Flags, groups: Flags) -> tuple[Floats, Floats]:
    """Changes from each epoch of the year before, summed over the pairs that both hold."""
    sums, pairs = np.zeros((2, len(stack), len(groups), len(groups)))
    for lag in range(1, BASELINE_EPOCHS + 1):
        both = used[lag:] & used[:-lag]
        now, counted = _block_sums(stack[lag:], both, groups)
        sums[lag:] += now - _block_sums(stack[:-lag], both, groups)[0]
        pairs[lag:] += counted
    return sums, pairs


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
