"""Returns that may be errors in the data. They are flagged, and never changed.

Size alone proves nothing, since real crashes are as large as bad ticks. A suspect is a move that
one stock makes alone. Each epoch is judged on its own days, so later prices change no flag.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from monitor.analyses.markets.distances import FEWEST_COMMON
from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.settings import TickSettings
from monitor.analyses.markets.signals import MAD_TO_DEVIATION
from monitor.core.arrays import Flags, Floats

# A move that this share of the market joins, such as a run on the banks, is an event.
LONE_SHARE = 0.02
REVERSAL_DAYS = 5
# A spike is undone when no more than this share of it remains.
REMAINDER = 0.25

REVERSED = "undone within days"
LASTING = "not undone: real news, or an unadjusted split"
AT_EDGE = "at the edge of its epoch, so not checked for a reversal"

COLUMNS = ("ticker", "date", "log_return", "reason")


@dataclass(frozen=True, kw_only=True)
class TickScreening:
    suspects: pd.DataFrame  # in `COLUMNS`
    epochs: Epochs  # in which a stock sits out the epoch of its suspect tick


def screen(epochs: Epochs, settings: TickSettings) -> TickScreening:
    used, found = epochs.used.copy(), []
    for epoch, start in enumerate(epochs.starts):
        stocks, returns = np.flatnonzero(used[epoch]), epochs.returns(epoch)
        # The provisional window overlaps the last epoch, whose flags stand.
        judged = epochs.starts[epoch - 1] + epochs.length if epoch else 0
        for row, day, reason in _suspects(np.nan_to_num(returns), settings):
            ticker, date = epochs.panel.tickers[stocks[row]], epochs.panel.days[start + day]
            if start + day >= judged:
                found.append((str(ticker), str(date), returns[row, day], reason))
            if used[epoch].sum() > FEWEST_COMMON:
                used[epoch, stocks[row]] = False
    suspects = pd.DataFrame(found, columns=list(COLUMNS))
    types = dict.fromkeys(COLUMNS, "str") | {"log_return": "float64"}
    return TickScreening(suspects=suspects.astype(types), epochs=replace(epochs, used=used))


def _suspects(returns: Floats, settings: TickSettings) -> list[tuple[int, int, str]]:
    """(row, day, reason) of each."""
    found, undoing = [], set()
    for row, day in np.argwhere(_lone_moves(returns, settings)).tolist():
        if (row, day) in undoing:
            continue
        move, later = returns[row, day], returns[row, day + 1 : day + 1 + REVERSAL_DAYS]
        reversals = np.flatnonzero(np.abs(move + later) <= REMAINDER * abs(move))
        if reversals.size:
            undoing.add((row, day + 1 + int(reversals[0])))
            found.append((row, day, REVERSED))
        elif day in (0, returns.shape[1] - 1):
            found.append((row, day, AT_EDGE))
        elif abs(move) >= settings.jump:
            found.append((row, day, LASTING))
    return found


def _lone_moves(returns: Floats, settings: TickSettings) -> Flags:
    """Moves that are large for the stock, and far larger than the day's other large moves."""
    sizes = np.abs(returns)
    lone = sizes >= min(settings.spike, settings.jump)
    rows, days = lone.any(axis=1), lone.any(axis=0)
    own = MAD_TO_DEVIATION * np.median(sizes[rows], axis=1, keepdims=True)
    lone[rows] &= sizes[rows] >= settings.own_deviations * own
    rank = len(sizes) - 1 - max(2, int(LONE_SHARE * len(sizes)))
    others = np.partition(sizes[:, days], rank, axis=0)[rank]
    lone[:, days] &= sizes[:, days] >= settings.times_others * others
    return lone
