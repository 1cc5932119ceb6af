"""Live states: everything that is known without hindsight."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Executor
from monitor.analyses.markets import distances, signals, ticks
from monitor.analyses.markets.distances import StockSubsets, cached_distances, completed
from monitor.analyses.markets.epochs import Epochs, latest_window
from monitor.analyses.markets.fits import WARM_UP, LiveFit, Numbering, fit_histories
from monitor.analyses.markets.matrices import factors, mean_correlations
from monitor.analyses.markets.sectors import largest_moves, with_market
from monitor.analyses.markets.settings import APPROACHES, Approach, MarketSettings
from monitor.core.arrays import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class LiveReading:
    state: int
    rank: int  # by mean correlation among the fit's states, 1 for the highest
    confidence: float
    mean_correlation: float
    distance: float  # to the nearest state of the fit before
    novelty: float  # that distance's percentile among earlier ones
    novelty_excess: float
    high_correlation: float
    confirmed_change: float


@dataclass(frozen=True, kw_only=True)
class ProvisionalReading:
    state: int
    mean_correlation: float
    novelty: float


@dataclass(frozen=True, kw_only=True)
class LiveSeries:
    """One approach's readings, indexed by the epoch's last day, in the fields of `LiveReading`."""

    readings: pd.DataFrame
    latest_fit: LiveFit
    numbers: list[int]  # of its clusters, as states
    squared_distances: Floats
    past_distances: Floats  # of each epoch to the nearest state known before it

    def nearest(self, to_epochs: Floats, mean_correlation: float) -> ProvisionalReading:
        """The known state nearest to a window at these squared distances from the epochs."""
        cluster, distance = self.latest_fit.nearest(to_epochs, self.squared_distances)
        return ProvisionalReading(
            state=self.numbers[cluster],
            mean_correlation=mean_correlation,
            novelty=signals.percentile(distance, self.past_distances),
        )


def follow(epochs: Epochs, measured: Floats, means: Floats, fits: list[LiveFit]) -> LiveSeries:
    """Read one approach's fits in order. `measured` holds the whole market's distances."""
    distances = completed(measured)
    strayed = np.array([fit.nearest(distances[fit.span.stop], distances)[1] for fit in fits[:-1]])
    numbering = Numbering()
    states = [numbering.state_of_last(fit.labels, fit.span.start) for fit in fits[WARM_UP:]]
    # The first fit stands in for the live states that the epochs before it never had.
    history = _History(epochs, distances, means, np.r_[fits[WARM_UP].labels[:-1], states], strayed)
    index = pd.DatetimeIndex(epochs.ends[-len(states) :], name="end")
    readings = pd.DataFrame([vars(history.reading(fit)) for fit in fits[WARM_UP:]], index=index)
    return LiveSeries(
        readings=_unjudged_across_breaks(readings, epochs, measured),
        latest_fit=fits[-1],
        numbers=numbering.current_numbers(),
        squared_distances=distances,
        past_distances=strayed,
    )


def _unjudged_across_breaks(
    readings: pd.DataFrame, epochs: Epochs, measured: Floats
) -> pd.DataFrame:
    """A break is missing days, or an epoch with no stocks in common with the one before."""
    broken = np.r_[False, np.isnan(np.diag(measured, -1))] | epochs.after_gap
    # A change compares two epochs with those before, most of which must lie on the same side.
    recently = np.convolve(broken, np.ones(2 + signals.BASELINE_EPOCHS // 2))[: len(epochs)] > 0
    return readings.assign(
        novelty_excess=readings["novelty_excess"].mask(broken[-len(readings) :]),
        confirmed_change=readings["confirmed_change"].mask(recently[-len(readings) :]),
    )


@dataclass(frozen=True)
class _History:
    epochs: Epochs
    distances: Floats
    means: Floats
    states: Integers
    strayed: Floats  # of the last epochs

    def reading(self, fit: LiveFit) -> LiveReading:
        """Of the fit's last epoch, from nothing later."""
        span, rank = fit.span, fit.rank_of_last(self.means)
        step = span.stop - 1 - len(self.epochs)  # counted from the end
        distance, past = self.strayed[step], self.strayed[:step]
        has_left = signals.has_left(self.states[span])
        return LiveReading(
            state=int(self.states[step]),
            rank=rank,
            confidence=fit.confidence,
            mean_correlation=self.means[span][-1],
            distance=distance,
            novelty=signals.percentile(distance, past),
            novelty_excess=signals.novelty_excess(distance, past),
            high_correlation=self._excess(span) if rank == 1 else 0.0,
            confirmed_change=signals.shared_shift(self.distances[span, span]) if has_left else 0.0,
        )

    def _excess(self, span: slice) -> float:
        stocks = self.epochs.used[span.stop - 1].sum()
        return signals.correlation_excess(self.means[span], stocks, self.epochs.length)


@dataclass(frozen=True, kw_only=True)
class LiveMarket:
    """The dictionaries are empty while the history is too short for a live state."""

    suspects: pd.DataFrame  # ticker, date, log_return, reason
    # By the epoch's last day, in the columns of `LiveReading`.
    readings: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    # Of the last days loaded.
    provisional: dict[Approach, ProvisionalReading] = field(default_factory=dict)
    # Columns: end, pair, change.
    sector_moves: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    # Columns: end, sector, correlation. For the standard approach only.
    sector_levels: dict[Approach, pd.DataFrame] = field(default_factory=dict)


def track_market(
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
    subsets = StockSubsets.halves(epochs.panel.tickers, halves, settings.seed)
    measured = cached_distances(epochs, APPROACHES, subsets, executor)
    for approach, fits in fit_histories(measured, settings, executor).items():
        stack = factors(windows, approach)
        means = mean_correlations(stack, windows)
        states = follow(epochs, measured[approach][0], means, fits)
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


def _nearest(
    states: LiveSeries, stack: Floats, windows: Epochs, mean: float
) -> ProvisionalReading | None:
    """The reading of the last window, unless it shares too few stocks with every epoch."""
    row = distances.to_last(stack, windows.used, StockSubsets.whole(stack.shape[1]))[0, :-1]
    if np.isnan(row).all():
        return None
    return states.nearest(np.nan_to_num(row, nan=float(np.nanmean(row))).astype(float), mean)


def _last(states: LiveSeries) -> ProvisionalReading:
    """On an epoch's last day, the last days are that epoch."""
    last = states.readings.iloc[-1]
    return ProvisionalReading(
        state=int(last["state"]), mean_correlation=last["mean_correlation"], novelty=last["novelty"]
    )
