"""Everything that is known without hindsight, for all three approaches."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Executor
from monitor.analyses.markets import distances, live, ticks
from monitor.analyses.markets.distances import Subsets
from monitor.analyses.markets.epochs import Epochs, Floats, latest_window
from monitor.analyses.markets.fits import fit_histories
from monitor.analyses.markets.history import remembered_distances
from monitor.analyses.markets.live import LiveStates, Provisional
from monitor.analyses.markets.matrices import factors, mean_correlations
from monitor.analyses.markets.sectors import largest_moves, with_market
from monitor.analyses.markets.settings import APPROACHES, Approach, MarketSettings


@dataclass(frozen=True, kw_only=True)
class LiveMarket:
    """The dictionaries are empty while the history is too short for a live state."""

    suspects: pd.DataFrame  # ticker, date, log_return, reason
    # By the epoch's last day, in the columns of `live.Reading`.
    readings: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    # Of the last days loaded.
    provisional: dict[Approach, Provisional] = field(default_factory=dict)
    # Columns: end, pair, change.
    sector_moves: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    # Columns: end, sector, correlation. For the standard approach only.
    sector_levels: dict[Approach, pd.DataFrame] = field(default_factory=dict)


def watch(
    epochs: Epochs,
    sectors: NDArray[np.str_],
    settings: MarketSettings,
    executor: Executor,
    *,
    signals_only: bool = False,
) -> LiveMarket:
    """`signals_only` leaves out the confidence and the sector moves, which are most of the work."""
    window = latest_window(epochs.panel, settings)
    is_new = len(window) > 0 and window.starts[0] > epochs.starts[-1]
    screening = ticks.screen(epochs.followed_by(window) if is_new else epochs, settings.ticks)
    market = LiveMarket(suspects=screening.suspects)
    if len(epochs) < settings.first_live_epoch:
        return market
    windows, epochs = screening.epochs, screening.epochs.only(slice(len(epochs)))
    halves = 0 if signals_only else settings.subsets
    subsets = Subsets.halves(epochs.panel.tickers, halves, settings.seed)
    measured = remembered_distances(epochs, APPROACHES, subsets, executor)
    for approach, fits in fit_histories(measured, settings, executor).items():
        stack = factors(windows, approach)
        means = mean_correlations(stack, windows)
        states = live.follow(epochs, measured[approach][0], means, fits)
        market.readings[approach] = states.readings
        reading = _nearest(states, stack, windows, means[-1]) if is_new else _last(states)
        if reading and len(window):
            market.provisional[approach] = reading
        if not signals_only:
            moves = largest_moves(stack[: len(epochs)], epochs.used, sectors)
            market.sector_moves[approach] = _from_first_live(moves, epochs, settings)
        if approach == "standard":
            levels = with_market(stack[: len(epochs)], epochs.used, sectors)
            market.sector_levels[approach] = _from_first_live(levels, epochs, settings)
    return market


def _from_first_live(rows: pd.DataFrame, epochs: Epochs, settings: MarketSettings) -> pd.DataFrame:
    """With each epoch's last day in place of its number."""
    rows = rows[rows["epoch"] >= settings.first_live_epoch - 1].reset_index(drop=True)
    return rows.assign(epoch=epochs.ends[rows["epoch"].to_numpy()]).rename(columns={"epoch": "end"})


def _nearest(states: LiveStates, stack: Floats, windows: Epochs, mean: float) -> Provisional | None:
    """The reading of the last window, unless it shares too few stocks with every epoch."""
    row = distances.to_last(stack, windows.used, Subsets.whole(stack.shape[1]))[0, :-1]
    if np.isnan(row).all():
        return None
    return states.nearest(np.nan_to_num(row, nan=float(np.nanmean(row))).astype(float), mean)


def _last(states: LiveStates) -> Provisional:
    """On an epoch's last day, the last days are that epoch."""
    last = states.readings.iloc[-1]
    return Provisional(
        state=int(last["state"]), mean_correlation=last["mean_correlation"], novelty=last["novelty"]
    )
