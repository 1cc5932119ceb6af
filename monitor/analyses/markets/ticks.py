"""Returns that may be errors in the data. They are flagged, and never changed.

Size alone proves nothing, since real crashes are as large as bad ticks. A suspect is a move that
one stock makes alone, or that several make by the ratio of a split while the rest lie still.
Each epoch is judged on its own days, so later prices change no flag.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.matrices import FEWEST_COMMON
from monitor.analyses.markets.settings import TickSettings
from monitor.core.arrays import Flags, Floats
from monitor.core.frames import typed_frame

MAD_TO_DEVIATION = 1.4826
# A move that this share of the market joins, such as a run on the banks, is an event.
LONE_SHARE = 0.02
FEWEST_ALONE = 2  # stocks that may move at once, and each still count as alone
REVERSAL_DAYS = 5
# A spike is undone when no more than this share of it remains.
REMAINDER = 0.25
# The usual splits, either way round, and how many of the stock's deviations may hide the ratio.
SPLITS, SPLIT_DEVIATIONS = np.log([1.5, 2, 2.5, 3, 4, 5]), 4
# More stocks than this do not split on one day: that is a sector's fall.
MOST_SPLITS, MOST_SPLITS_SHARE = 5, 0.05
# No group of stocks moves fivefold in a day, and no market nearly twofold. That is a change of
# unit, such as pence to pounds or marks to euros.
UNIT_CHANGE, MARKET_UNIT_CHANGE = np.log([5, 1.9])

REVERSED = "undone within days"
LASTING = "not undone: real news, or an unadjusted split"
AT_EDGE = "at the edge of the days read, so not checked for a reversal"

COLUMNS = ("ticker", "date", "log_return", "reason")


@dataclass(frozen=True, kw_only=True)
class TickScreening:
    suspects: pd.DataFrame  # in `COLUMNS`
    epochs: Epochs  # as live readings take them; the very same if nothing is suspect


def screen(epochs: Epochs, settings: TickSettings) -> TickScreening:
    """Find the suspect returns, and let each of those stocks sit out that epoch.

    Where most stocks are suspect on one day, as when a currency changes, they sit out the day.
    """
    panel, used, ticks, blanks = epochs.panel, epochs.used.copy(), [], []
    for epoch, start in enumerate(epochs.starts):
        stocks, returns = np.flatnonzero(used[epoch]), epochs.returns(epoch)
        # The provisional window overlaps the last epoch, whose flags remain.
        judged = epochs.starts[epoch - 1] + epochs.length if epoch else 0
        suspects = _suspects(returns, settings)
        by_day = Counter(day for _, day, _ in suspects)
        for row, day, reason in suspects:
            stock, column = stocks[row], start + day
            if column >= judged:
                ticks.append(
                    (panel.tickers[stock], str(panel.days[column]), returns[row, day], reason)
                )
            if 2 * by_day[day] > len(stocks):
                undone = _reversal(returns[row], day)
                if column >= judged:
                    blanks += [(stock, start + blank) for blank in {day, undone or day}]
            elif used[epoch].sum() > FEWEST_COMMON:
                used[epoch, stock] = False
    if blanks:
        panel = replace(panel, returns=panel.returns.copy())
        panel.returns[tuple(np.transpose(blanks))] = np.nan
    if blanks or (used != epochs.used).any():
        epochs = replace(epochs, panel=panel, used=used)
    types = dict.fromkeys(COLUMNS, "str") | {"log_return": "float64"}
    return TickScreening(suspects=typed_frame(ticks, types), epochs=epochs)


def _suspects(returns: Floats, settings: TickSettings) -> list[tuple[int, int, str]]:
    """(row, day, reason) of each, from one epoch's stocks × days."""
    suspects, undoing = [], set()
    for row, day in np.argwhere(_lone_moves(returns, settings)).tolist():
        if (row, day) in undoing:
            continue
        if undone := _reversal(returns[row], day):
            undoing.add((row, undone))
            suspects.append((row, day, REVERSED))
        elif day in (0, returns.shape[1] - 1):
            suspects.append((row, day, AT_EDGE))
        elif abs(returns[row, day]) >= settings.jump:
            suspects.append((row, day, LASTING))
    return suspects


def _reversal(returns: Floats, day: int) -> int | None:
    """The day on which one stock's move of `day` is undone, if it soon is."""
    move, later = returns[day], returns[day + 1 : day + 1 + REVERSAL_DAYS]
    reversals = np.flatnonzero(np.abs(move + later) <= REMAINDER * abs(move))
    return day + 1 + int(reversals[0]) if reversals.size else None


def _lone_moves(returns: Floats, settings: TickSettings) -> Flags:
    """Moves that are large for the stock, and far larger than the day's other large moves."""
    sizes = np.fmax(np.abs(returns), 0)
    lone = sizes >= min(settings.spike, settings.jump)
    rows, days = lone.any(axis=1), lone.any(axis=0)
    if not rows.any():
        return lone
    deviations = np.zeros((len(sizes), 1))
    deviations[rows] = MAD_TO_DEVIATION * np.median(sizes[rows], axis=1, keepdims=True)
    lone &= sizes >= settings.own_deviations * deviations
    rebased = _splits_and_unit_changes(returns, lone & (sizes >= settings.jump), deviations)
    others = np.where(rebased, 0, sizes)[:, days]
    rank = len(sizes) - 1 - max(FEWEST_ALONE, int(LONE_SHARE * len(sizes)))
    limit = settings.times_others * np.partition(others, rank, axis=0)[rank]
    alone = (
        sizes[:, days] >= settings.times_others * np.partition(sizes[:, days], rank, axis=0)[rank]
    )
    lone[:, days] &= alone | (rebased[:, days] & (sizes[:, days] >= limit))
    return lone


def _splits_and_unit_changes(returns: Floats, jumps: Flags, deviations: Floats) -> Flags:
    """The jumps that look like a split or a change of unit, given each stock's deviation."""
    splits = np.zeros_like(jumps)
    for row, day in np.argwhere(jumps).tolist():
        move = returns[row, day]
        nearby = returns[row, max(day - REVERSAL_DAYS, 0) : day + 1 + REVERSAL_DAYS]
        lasts = not (np.abs(move + nearby) <= REMAINDER * abs(move)).any()
        splits[row, day] = (
            lasts and np.abs(SPLITS - abs(move)).min() <= SPLIT_DEVIATIONS * deviations[row, 0]
        )
    splits &= splits.sum(axis=0) <= max(MOST_SPLITS, MOST_SPLITS_SHARE * len(returns))
    sizes = np.abs(returns)
    is_market_wide = (sizes >= MARKET_UNIT_CHANGE).mean(axis=0) > 0.5
    rebased = splits | (jumps & ((sizes >= UNIT_CHANGE) | is_market_wide))
    return np.asarray(rebased & (rebased.sum(axis=0) > FEWEST_ALONE))
