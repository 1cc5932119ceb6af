"""Live states: each epoch's state from a fit on the epochs up to it, and all else known by then.

A fixed number of states splits even a market in which nothing changes, so a label alone is no
evidence. Each signal therefore says how far the epoch lies from its past, in units of the noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from statistics import mode

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Executor
from monitor.analyses.markets import ticks
from monitor.analyses.markets.epochs import Epochs, latest_window
from monitor.analyses.markets.fits import WARM_UP, LiveFit, StateNumbering, fit_histories
from monitor.analyses.markets.matrices import (
    StockSubsets,
    cached_distances,
    factor,
    factors,
    fisher_scores,
    mean_correlations,
    rows_from,
    symmetric,
)
from monitor.analyses.markets.sectors import BASELINE_EPOCHS, SectorSums, StateNamer
from monitor.analyses.markets.settings import APPROACHES, Approach, MarketSettings
from monitor.analyses.markets.spec import CORRELATION_BANDS, LEVEL_NAMES, UNFAMILIARITY_BANDS
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.percentiles import past_only_percentiles

DAYS_A_MONTH = 21
# Of an unfamiliar epoch, its days of the largest moves are each left out in turn. Those are
# named without which at least this share of the unfamiliarity goes.
DAYS_TRIED, DOMINANT_SHARE = 3, 0.1

# Distances among many stocks barely vary, and a few per cent more is then still no news.
SMALLEST_SPREAD = 0.05
HALF_YEAR_DAYS = 126


@dataclass(frozen=True, kw_only=True)
class LiveReading:
    """One approach's view of one epoch. The indicators' reference says what each field means."""

    state: int
    name: str
    age: float  # months in that state
    rank: int  # by mean correlation among the fit's states, 1 for the highest
    confidence: float
    mean_correlation: float
    usual_correlation: float
    correlation_excess: float
    distance: float  # to the nearest state of the fit before
    novelty: float  # that distance's percentile among earlier ones
    novelty_excess: float
    high_correlation: float
    confirmed_change: float


@dataclass(frozen=True, kw_only=True)
class ProvisionalReading:
    """The known state nearest to the last days, which need not end an epoch."""

    state: int
    name: str
    mean_correlation: float
    novelty: float


@dataclass(kw_only=True)
class LiveMarket:
    """What is known without hindsight. Most is empty while the history is too short.

    Attributes:
        suspects: The columns ticker, date, log_return and reason.
        index_falls: By the epoch's last day; see `index_falls`.
        readings: By the epoch's last day, in the columns of `LiveReading`.
        provisional: Of the last days loaded.
        sector_moves: The columns end, pair and change.
        sector_levels: The columns of `SectorSums.levels`, for the standard approach only.
        unfamiliar_days: The columns end, day and effect: the unfamiliarity that the day adds.
        squared_distances: Epochs × epochs. Given only if no return is suspect, for then they
            serve the states with hindsight too.
    """

    suspects: pd.DataFrame
    index_falls: "pd.Series[float]"
    readings: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    provisional: dict[Approach, ProvisionalReading] = field(default_factory=dict)
    sector_moves: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    sector_levels: dict[Approach, pd.DataFrame] = field(default_factory=dict)
    unfamiliar_days: pd.DataFrame = field(default_factory=pd.DataFrame)
    squared_distances: dict[Approach, Floats] = field(default_factory=dict)

    @property
    def unfamiliarity(self) -> "pd.Series[float]":
        """By the epoch's last day, the largest `novelty_excess` of any approach."""
        excess = {approach: table["novelty_excess"] for approach, table in self.readings.items()}
        return pd.DataFrame(excess).max(axis=1).dropna()


def track_market(
    epochs: Epochs,
    sectors: NDArray[np.str_],
    settings: MarketSettings,
    executor: Executor,
    *,
    signals_only: bool = False,
) -> LiveMarket:
    """Follow the market from epoch to epoch, by all approaches but the dyad.

    Args:
        epochs: The complete epochs, with all their stocks.
        sectors: The sector of each ticker.
        settings: The analysis's settings.
        executor: Runs and caches the distances and the fits.
        signals_only: Leave out the confidence, the sector moves and the unfamiliar days.
    """
    count, window = len(epochs), latest_window(epochs.panel, settings)
    is_new = len(window) > 0 and window.starts[0] > epochs.starts[-1]
    unscreened = epochs.followed_by(window) if is_new else epochs
    screening = ticks.screen(unscreened, settings.ticks)
    windows = screening.epochs
    epochs = epochs if windows is unscreened else windows.only(slice(count))
    falls = pd.Series(index_falls(epochs), pd.DatetimeIndex(epochs.ends, name="end"))
    market = LiveMarket(suspects=screening.suspects, index_falls=falls)
    if count < settings.first_live_epoch:
        return market
    halves = 0 if signals_only else settings.subsets
    subsets = StockSubsets.halves(epochs.panel.tickers, halves, settings.seed)
    measured, namers, to_window = {}, {}, {}
    for approach in APPROACHES:  # One stack is held at a time: each is as large as the returns.
        with_window = factors(windows, approach)
        stack, means = with_window[:count], mean_correlations(with_window, windows.used)
        measured[approach] = cached_distances(epochs, approach, stack, subsets, executor)
        namers[approach] = StateNamer.of(approach, epochs, stack, means, sectors)
        if is_new:
            to_window[approach] = _to_epochs(count, with_window, windows.used)[0]
        if approach == "standard" or not signals_only:
            sums = SectorSums.of(stack, epochs.used, sectors)
        if approach == "standard":
            market.sector_levels[approach] = _by_end(sums.levels(epochs.used), epochs, settings)
        if not signals_only:
            moves = sums.largest_moves(stack, epochs.used)
            market.sector_moves[approach] = _by_end(moves, epochs, settings)
        del with_window, stack
    tracks = {
        approach: _Track(approach, namers[approach], measured[approach][0], fits)
        for approach, fits in fit_histories(measured, settings, executor).items()
    }
    for approach, track in tracks.items():
        market.readings[approach] = readings = track.readings()
        reading = track.nearest(to_window[approach]) if is_new else _as_provisional(readings)
        if reading and len(window):
            market.provisional[approach] = reading
        if windows is unscreened:
            market.squared_distances[approach] = track.distances
    if not signals_only:
        market.unfamiliar_days = _unfamiliar_days(market, tracks)
    return market


class _Track:
    """One approach's fits, read in order. Epochs are counted from the first of the market."""

    def __init__(
        self, approach: Approach, namer: StateNamer, measured: Floats, fits: list[LiveFit]
    ) -> None:
        self.approach, self.namer, self.epochs = approach, namer, namer.epochs
        self.distances = symmetric(measured)
        self.fits = {fit.span.stop - 1: fit for fit in fits}
        first_judged, self.live = min(self.fits) + 1, list(self.fits)[WARM_UP:]
        # Of each epoch from `first_judged` on, to the nearest state known before it.
        self.strayed = {
            epoch: self._stray(epoch, self.distances[epoch])
            for epoch in range(first_judged, len(self.epochs))
        }
        self.strays = np.array(list(self.strayed.values()))
        self.numbering = StateNumbering()
        states = [self.numbering.state_of_last(f.labels, f.span.start) for f in fits[WARM_UP:]]
        # The first fit stands in for the live states that the epochs before it never had.
        self.states = np.r_[fits[WARM_UP].labels[:-1], states]
        # A break is missing days, or an epoch with no stocks in common with the one before.
        self.breaks = np.r_[False, np.isnan(np.diag(measured, -1))] | self.epochs.after_gap

    def readings(self) -> pd.DataFrame:
        """A `LiveReading` for each live epoch, by its last day."""
        percentiles = past_only_percentiles(self.strays.tolist(), fewest=1)
        novelty = dict(zip(self.strayed, percentiles, strict=True))
        ages = [age for _, spell in groupby(self.states) for age, _ in enumerate(spell, start=1)]
        rows = [vars(self._reading(e, ages[e], float(novelty[e] or 0))) for e in self.live]
        return pd.DataFrame(rows, index=pd.DatetimeIndex(self.epochs.ends[self.live], name="end"))

    def nearest(self, to_epochs: Floats) -> ProvisionalReading | None:
        """The reading of the last window, unless it shares too few stocks with every epoch."""
        if np.isnan(to_epochs).any():
            return None
        fit = self.fits[self.live[-1]]
        cluster, distance = fit.nearest(to_epochs, self.distances)
        return ProvisionalReading(
            state=self.numbering.current_numbers()[cluster],
            name=self.namer.name(fit.span, fit.labels == cluster + 1),
            mean_correlation=self.namer.means[-1],
            novelty=float(past_only_percentiles([*self.strays, distance], fewest=1)[-1] or 0),
        )

    def without_days(self, odd: list[int]) -> Iterator[tuple[int, int, float]]:
        """(epoch, day, novelty excess without that day) for those epochs' most turbulent days."""
        count, tried = len(self.epochs), np.repeat(odd, DAYS_TRIED)
        windows = self.epochs.only(np.r_[:count, tried])
        stack, days = factors(windows, self.approach), []
        for at, epoch in enumerate(tried):
            days.append(int(np.argsort(-np.square(stack[epoch]).sum(axis=0))[at % DAYS_TRIED]))
            returns = self.epochs.returns(epoch)
            returns[:, days[-1]] = np.nan
            stack[count + at, self.epochs.used[epoch]] = factor(returns, self.approach)
        for epoch, day, row in zip(
            tried, days, _to_epochs(count, stack, windows.used), strict=True
        ):
            yield epoch, day, self._novelty_excess(epoch, self._stray(epoch, row))

    def _reading(self, epoch: int, epochs_in_state: int, novelty: float) -> LiveReading:
        fit, means = self.fits[epoch], self.namer.means
        span, rank = fit.span, fit.rank_of_last(means)
        stocks = self.epochs.used[epoch].sum()
        excess = correlation_excess(means[span], stocks, self.epochs.length)
        # The most correlated state may hold a quarter of all epochs, and so be merely elevated.
        is_crisis = self.approach == "standard" and rank == 1 and excess >= CORRELATION_BANDS[-1]
        return LiveReading(
            state=int(self.states[epoch]),
            name=LEVEL_NAMES[-1]
            if is_crisis
            else self.namer.name(span, fit.labels == fit.labels[-1]),
            age=epochs_in_state * self.epochs.length / DAYS_A_MONTH,
            rank=rank,
            confidence=fit.confidence,
            mean_correlation=means[epoch],
            usual_correlation=float(np.median(means[span][:-1])),
            correlation_excess=excess,
            distance=self.strayed[epoch],
            novelty=novelty,
            novelty_excess=self._novelty_excess(epoch, self.strayed[epoch]),
            high_correlation=excess if rank == 1 else 0.0,
            confirmed_change=self._confirmed_change(span),
        )

    def _stray(self, epoch: int, to_epochs: Floats) -> float:
        return self.fits[epoch - 1].nearest(to_epochs, self.distances)[1]

    def _novelty_excess(self, epoch: int, distance: float) -> float:
        past = self.strays[: epoch - len(self.epochs)]
        return np.nan if self.breaks[epoch] else novelty_excess(distance, past)

    def _confirmed_change(self, span: slice) -> float:
        # A change compares two epochs with those before, most of which must lie on the same side.
        if self.breaks[span][-2 - BASELINE_EPOCHS // 2 :].any():
            return np.nan
        return shared_shift(self.distances[span, span]) if has_left(self.states[span]) else 0.0


def _to_epochs(count: int, stack: Floats, used: Flags) -> Floats:
    """Of each window after the first `count`, to those; its mean stands in for a gap."""
    rows = pd.DataFrame(
        rows_from(count, stack, used, StockSubsets.whole(used.shape[1]))[0, :, :count]
    )
    return rows.astype(float).mask(rows.isna(), rows.mean(axis=1), axis=0).to_numpy(float)


def _unfamiliar_days(market: LiveMarket, tracks: dict[Approach, _Track]) -> pd.DataFrame:
    """The days behind each unfamiliar epoch, by the approach that gave its unfamiliarity."""
    effects, unfamiliarity = [], market.unfamiliarity
    for approach, track in tracks.items():
        excess, epochs = market.readings[approach]["novelty_excess"], track.epochs
        is_odd = (excess >= UNFAMILIARITY_BANDS[1]) & (
            excess == unfamiliarity.reindex(excess.index)
        )
        odd = dict(zip(np.array(track.live)[is_odd], excess[is_odd], strict=True))
        for epoch, day, without in track.without_days(list(odd)) if odd else ():
            if (effect := round(odd[epoch] - without, 4)) >= DOMINANT_SHARE * odd[epoch]:
                effects.append((epochs.ends[epoch], epochs.dates(day)[epoch], effect))
    return pd.DataFrame(effects, columns=["end", "day", "effect"])


def _by_end(rows: pd.DataFrame, epochs: Epochs, settings: MarketSettings) -> pd.DataFrame:
    """The live epochs' rows, with each one's last day in place of its number."""
    rows = rows[rows["epoch"] >= settings.first_live_epoch - 1].reset_index(drop=True)
    return rows.assign(epoch=epochs.ends[rows["epoch"].to_numpy()]).rename(columns={"epoch": "end"})


def _as_provisional(readings: pd.DataFrame) -> ProvisionalReading:
    """The last epoch's reading as that of the last days, which it is on the epoch's last day."""
    last = readings.iloc[-1]
    return ProvisionalReading(
        state=int(last["state"]),
        name=last["name"],
        mean_correlation=last["mean_correlation"],
        novelty=last["novelty"],
    )


def correlation_excess(means: Floats, stocks: int, days: int) -> float:
    """The last of the mean correlations above the median of the others, in standard errors."""
    usual, now = fisher_scores([float(np.median(means[:-1])), means[-1]], stocks, days)
    return float((now - usual) / np.sqrt(1 + np.pi / 2 / (len(means) - 1)))


def novelty_excess(distance: float, past: Floats) -> float:
    """The distance above the median of past ones, in robust standard deviations."""
    usual = float(np.median(past))
    spread = max(_deviation(past - usual), SMALLEST_SPREAD * usual)
    return (distance - usual) / spread if spread else np.nan


def has_left(states: Integers) -> bool:
    """Whether the last two live states both differ from the commonest of the year before."""
    return mode(states[-2 - BASELINE_EPOCHS : -2].tolist()) not in states[-2:]


def shared_shift(distances: Floats) -> float:
    """How far the last two epochs have moved one way from the year before, in standard errors.

    With x and y the two, ⟨x − a, y − b⟩ averaged over distinct earlier a and b estimates the
    squared shift without bias: noise in a single epoch, however large, adds nothing to it.

    Args:
        distances: Epochs × epochs, squared.
    """
    count = BASELINE_EPOCHS
    before = slice(-2 - count, -2)
    among = distances[before, before].sum() / (count * (count - 1))
    singly = distances[-2:, before].mean(axis=1) - among  # each epoch's own squared shift
    shift = (singly.sum() + among - distances[-1, -2]) / 2
    noise = _product_noise(distances[:-2, :-2])
    # One epoch's lone move multiplies the other's noise, whose variance in any direction is at
    # most `noise`. Without this term a single odd epoch could confirm itself.
    lone = max(singly.max() - shift, 0) * noise * (1 + 1 / count)
    error = np.sqrt(noise**2 * (1 + 2 / count + 2 / (count * (count - 1))) + lone)
    return float(shift / error) if error else np.nan


def index_falls(epochs: Epochs) -> Floats:
    """Each epoch's deepest fall of the equal-weighted index from its high of the last half year.

    A fall of 15% is -0.15. The rules' records are scored against it.
    """
    gains = [np.nan_to_num(np.expm1(epochs.returns(e))).mean(axis=0) for e in range(len(epochs))]
    index = pd.Series(np.log1p(np.concatenate([[0], *gains])).cumsum())
    falls = (index - index.rolling(HALF_YEAR_DAYS + 1, min_periods=1).max()).to_numpy()
    return np.asarray(np.expm1(falls[1:].reshape(len(epochs), -1).min(axis=1)))


def _product_noise(distances: Floats) -> float:
    """The spread of the inner product of two epochs' noise.

    It is read from steps between neighbours that share no epoch, in which the states cancel.
    """
    steps = np.diff(np.diff(distances, axis=0), axis=1) / -2
    return _deviation(steps[np.tri(len(steps), k=-2, dtype=bool)]) / 2


def _deviation(residuals: Floats) -> float:
    """The standard deviation of normal residuals with this median size."""
    return ticks.MAD_TO_DEVIATION * float(np.median(np.abs(residuals)))
