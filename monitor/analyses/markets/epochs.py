"""Trading days, the epochs that they are cut into, and the stocks that take part in each.

Not every date in the data is a trading day. One on which most stocks have no price, or on which
the last prices were merely repeated, would shift every later epoch and dilute its own.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.settings import WITH_DYAD, MarketSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError, TooLittleDataError

Days = NDArray[np.datetime64]

# A range of returns this small is rounding: the price stood still or grew at a fixed rate.
FLAT = 1e-12
# Longer than any holiday, the New Year weeks of Asian exchanges included.
GAP = np.timedelta64(14, "D")
# Holidays open one gap of five days, or two running. Four running are weekly prices.
WEEK, WEEKS_RUNNING = np.timedelta64(5, "D"), 4
# A day is compared with the upper quartile of this many dates up to it, and so with no later one.
RECENT_DATES = 20
# So many thin dates running are no holiday: the market has become smaller.
LASTING_DATES = 14
# The least share of the usual stocks whose price must move, on a weekday and at a weekend. A
# vendor's stale copy of a real weekday has had a sixth.
MOVING = (0.05, 1 / 3)
# Rows placed at a time, so that the index arrays stay small beside 19 million returns.
CHUNK_ROWS = 100_000
# Tickers times days: 16,000 stocks over 25 years.
MOST_CELLS = 100_000_000

MOST_EPOCHS = 1500  # 250 years of 42 days
FEWEST_MOVES = 1 / 3  # the share of an epoch's days on which a trading stock's price changes
# Epochs to a task. Fewer would spend more time on the cache than on the work.
BLOCK = 16


@dataclass(frozen=True, kw_only=True)
class ReturnPanel:
    tickers: NDArray[np.str_]  # sorted
    days: Days  # sorted
    returns: Floats  # stocks × days, NaN where there is none
    notes: tuple[str, ...] = ()  # on the dates that were left out


def panel_from_long(frame: pd.DataFrame, settings: MarketSettings, fixed: Days) -> ReturnPanel:
    """The panel of stored returns.

    Args:
        frame: The columns ticker, date and log_return, which is NaN on a day that has a price
            but no return.
        settings: Its `first_day` and `min_stocks` say where the panel starts.
        fixed: Days of published epochs, which remain trading days while enough stocks have them.
    """
    ticker = frame["ticker"].astype("category").cat
    names, codes = ticker.categories.to_numpy(dtype=str), ticker.codes.to_numpy()
    values = frame["log_return"].to_numpy(dtype=float)
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(frame), CHUNK_ROWS)]
    offsets, first = _day_offsets(frame["date"].to_numpy(), chunks)
    priced, rows_each = np.zeros(offsets.max(initial=-1) + 1, int), np.zeros(len(names), int)
    for chunk in chunks:
        priced += np.bincount(offsets[chunk], minlength=len(priced))
        rows_each += np.bincount(codes[chunk], minlength=len(names))
    tickers, days = np.sort(names[rows_each > 0]), first + np.flatnonzero(priced)
    if len(tickers) * len(days) > MOST_CELLS:
        raise InputError(
            f"{len(tickers):,} tickers over {len(days):,} days is past the limit of "
            f"{MOST_CELLS:,} for their product. Divide them among several markets."
        )
    returns = np.full((len(tickers), len(days)), np.nan)
    row_starts, columns = np.searchsorted(tickers, names) * len(days), np.cumsum(priced > 0) - 1
    for chunk in chunks:
        returns.ravel()[row_starts.take(codes[chunk]) + columns.take(offsets[chunk])] = values[
            chunk
        ]
    panel = ReturnPanel(tickers=tickers, days=days, returns=returns)
    return _on_trading_days(panel, priced[priced > 0], settings, fixed)


def panel_from_wide(returns: pd.DataFrame, settings: MarketSettings) -> ReturnPanel:
    """The panel of log returns that have dates as their index and one column a ticker."""
    if pd.api.types.is_numeric_dtype(returns.index):
        raise InputError("The returns need dates as their index.")
    dated = returns.set_axis(pd.DatetimeIndex(returns.index).tz_localize(None).normalize())
    dated = dated.rename(columns=str).sort_index().sort_index(axis=1)
    for axis in dated.axes:
        if axis.has_duplicates:
            raise InputError(f"The returns hold {axis[axis.duplicated()].astype(str)[0]} twice.")
    values = np.array(dated.to_numpy(dtype=float, na_value=np.nan).T, order="C")
    days = dated.index.to_numpy().astype("datetime64[D]")
    panel = ReturnPanel(tickers=dated.columns.to_numpy(dtype=str), days=days, returns=values)
    return _on_trading_days(panel, (~np.isnan(values)).sum(axis=0), settings, days[:0])


def is_thin(counts: Integers, share: float | Floats = 0.5) -> Flags:
    """For each date, whether its count of stocks is for a while under `share` of the usual one."""
    usual = pd.Series(counts).rolling(RECENT_DATES, min_periods=1).quantile(0.75)
    thin = np.asarray(counts < share * usual.to_numpy())
    spells = np.cumsum(~thin)
    return np.asarray(thin & (np.bincount(spells, thin)[spells] < LASTING_DATES))


def _day_offsets(dates: Days, chunks: list[slice]) -> tuple[NDArray[np.int32], np.datetime64]:
    """Each date as days from the first, and that first one."""
    offsets = np.empty(len(dates), np.int32)
    if not chunks:
        return offsets, np.datetime64(0, "D")
    ticks_a_day = int(np.datetime64(1, "D").astype(dates.dtype).astype(np.int64))
    for chunk in chunks:
        offsets[chunk] = dates[chunk].view(np.int64) // ticks_a_day
    first = int(offsets.min())
    offsets -= first
    return offsets, np.datetime64(first, "D")


def _on_trading_days(
    panel: ReturnPanel, priced: Integers, settings: MarketSettings, fixed: Days
) -> ReturnPanel:
    """Without the other dates. `priced` counts each date's stocks; the returns are overwritten."""
    _refuse_infinite(panel)
    known = (~np.isnan(panel.returns)).sum(axis=0)
    unchanged = ((panel.returns >= -FLAT) & (panel.returns <= FLAT)).sum(axis=0)
    span = _span(panel.days, np.where(known > unchanged, known, 0), settings)
    days, returns, priced = panel.days[span], panel.returns[:, span], priced[span]
    unchanged = unchanged[span]
    movable = ~(np.isin(days, fixed) & (priced - unchanged >= settings.min_stocks))
    thin = is_thin(priced) & movable
    repeated = is_thin(priced - unchanged, np.where(np.is_busday(days), *MOVING)) & movable & ~thin
    weekly = np.zeros(len(days), bool)
    closed = thin | repeated
    weekly[~closed] = _is_weekly(days[~closed])
    traders = panel.tickers[~np.isnan(returns[:, thin]).all(axis=1)]
    whose = f" ({', '.join(traders[:3])}{' and others' if len(traders) > 3 else ''} did)"
    causes = {
        f"most stocks did not trade{whose if len(traders) else ''}": thin,
        "nearly all prices repeat the day before's": repeated,
        "they lie a week or more apart, and prices must be daily": weekly,
    }
    notes = tuple(
        f"Dates left out because {cause}: {left.sum():,}, the last {days[left][-1]}."
        for cause, left in causes.items()
        if left.any()
    )
    if notes:
        _carry_forward(returns, days, closed)
        days, returns = days[~closed & ~weekly], returns.compress(~closed & ~weekly, axis=1)
    if len(days) and (later := panel.days[span.stop :]).size:
        notes += (
            f"The last {len(later):,} dates, from {later[0]}, are left out: fewer than "
            f"{settings.min_stocks} stocks have a return, or no price moves.",
        )
    return ReturnPanel(tickers=panel.tickers, days=days, returns=returns, notes=notes)


def _refuse_infinite(panel: ReturnPanel) -> None:
    if (infinite := np.isinf(panel.returns)).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"{panel.tickers[row]} has an infinite return on {panel.days[column]}: is a price zero?"
        )


def _span(days: Days, known: Integers, settings: MarketSettings) -> slice:
    """From the first date on which enough stocks have a return, and some move, to the last."""
    enough = min(settings.min_stocks, known.max(initial=1))
    full = np.flatnonzero(
        (known >= enough) & (days >= np.datetime64(settings.first_day or date.min))
    )
    return slice(full[0], full[-1] + 1) if full.size else slice(0)


def _is_weekly(days: Days) -> Flags:
    after_a_week = pd.Series(np.diff(days, prepend=days[:1]) >= WEEK)
    return np.asarray(after_a_week.rolling(WEEKS_RUNNING).sum() == WEEKS_RUNNING)


def _carry_forward(returns: Floats, days: Days, closed: Flags) -> None:
    """What a stock gains while the market is closed belongs to its next trading day."""
    open_days = np.flatnonzero(~closed)
    shut = np.flatnonzero(closed[: open_days.max(initial=0)])
    for day, later in zip(shut, open_days[np.searchsorted(open_days, shut)], strict=True):
        if days[later] - days[day] <= GAP:
            returns[:, later] += np.nan_to_num(returns[:, day])


@dataclass(frozen=True, kw_only=True)
class Epochs:
    """Windows of one length on a panel."""

    panel: ReturnPanel
    length: int
    starts: Integers  # each window's first column
    used: Flags  # epochs × stocks

    def __len__(self) -> int:
        return len(self.starts)

    def returns(self, epoch: int) -> Floats:
        """Used stocks × days."""
        start = self.starts[epoch]
        return self.panel.returns[self.used[epoch], start : start + self.length]

    def dates(self, offset: int) -> NDArray[np.str_]:
        """Each epoch's day number `offset`, counted from 0, as text."""
        return np.datetime_as_string(self.panel.days[self.starts + offset], unit="D")

    @cached_property
    def centres(self) -> NDArray[np.str_]:
        return self.dates(self.length // 2)

    @cached_property
    def ends(self) -> NDArray[np.str_]:
        return self.dates(self.length - 1)

    @property
    def after_gap(self) -> Flags:
        """Whether days are missing within each epoch, or between it and the one before."""
        gaps = np.cumsum(np.diff(self.panel.days, prepend=self.panel.days[0]) > GAP)
        inside = np.diff(gaps[self.starts + self.length - 1], prepend=0) > 0
        return np.asarray(inside | (np.diff(self.starts, prepend=self.starts[0]) > self.length))

    @cached_property
    def digests(self) -> list[str]:
        """For each epoch, a fingerprint of its stocks and returns and of all earlier ones."""
        chain, digests = sha256(str(self.length).encode()), []
        for epoch, used in enumerate(self.used):
            chain.update(repr(self.panel.tickers[used].tolist()).encode())
            chain.update(self.returns(epoch).tobytes())
            digests.append(chain.hexdigest())
        return digests

    def only(self, chosen: Flags | Integers | slice) -> "Epochs":
        return replace(self, starts=self.starts[chosen], used=self.used[chosen])

    def followed_by(self, later: "Epochs") -> "Epochs":
        starts, used = np.r_[self.starts, later.starts], np.r_[self.used, later.used]
        return replace(self, starts=starts, used=used)


def cut_epochs(panel: ReturnPanel, settings: MarketSettings) -> Epochs:
    """The complete epochs that hold enough stocks. One left out does not move the others.

    Raises:
        TooLittleDataError: If there are no more epochs than states.
        InputError: If there are more than `MOST_EPOCHS`.
    """
    starts = np.arange(len(panel.days) // settings.epoch_days) * settings.epoch_days
    needed = 1 + max(settings.cut(approach).fixed or 2 for approach in WITH_DYAD)
    if len(starts) < needed:
        shortfall = (
            f"Market states need {needed * settings.epoch_days} days of returns ({needed} epochs "
            f"of {settings.epoch_days} trading days), and live states need "
            f"{settings.first_live_epoch * settings.epoch_days}. There are {len(panel.days)}."
        )
        raise TooLittleDataError(" ".join([shortfall, *panel.notes]))
    if len(starts) > MOST_EPOCHS:
        raise InputError(
            f"The returns make {len(starts):,} epochs, and the limit is {MOST_EPOCHS:,}. "
            "Set a later first_day or a longer epoch_days."
        )
    epochs = _windows(panel, starts, settings)
    if len(epochs) < needed:
        shortfall = (
            f"Market states need {needed} epochs in which at least {settings.min_stocks} stocks "
            f"trade. There are {len(epochs)}, and the number of tickers is {len(panel.tickers)}."
        )
        known = panel.returns[~np.isnan(panel.returns)]
        if (moving := np.mean(np.abs(known) > FLAT)) < FEWEST_MOVES:
            shortfall += (
                f" Prices change on only {moving:.0%} of the days, as weekly prices do when they "
                "are filled forward, and prices must be daily."
            )
        raise TooLittleDataError(shortfall)
    return epochs


def latest_window(panel: ReturnPanel, settings: MarketSettings) -> Epochs:
    """The last days loaded as one epoch, or as none if too few stocks trade in them."""
    return _windows(panel, np.array([len(panel.days) - settings.epoch_days]), settings)


def blocks(first: int, stop: int) -> list[range]:
    """Those epochs in runs that end at multiples of `BLOCK`, so that later ones move none."""
    starts = range(first - first % BLOCK, stop, BLOCK)
    return [range(max(start, first), min(start + BLOCK, stop)) for start in starts]


def by_centre(values: Any, epochs: Epochs, name: str) -> "pd.Series[Any]":
    """One value an epoch, indexed by the epoch's centre."""
    return pd.Series(values, index=pd.DatetimeIndex(epochs.centres, name="centre"), name=name)


def calendar_table(panel: ReturnPanel, settings: MarketSettings) -> pd.DataFrame:
    """The days of all complete epochs, and the settings that they were counted under."""
    days = panel.days[: len(panel.days) - len(panel.days) % settings.epoch_days]
    return pd.DataFrame(
        {"date": days.astype("datetime64[s]"), "counted": _calendar_settings(settings)}
    )


def published_days(calendar: pd.DataFrame | None, settings: MarketSettings) -> Days:
    """Epochs × days from an earlier run's `calendar_table`; none if its settings differed."""
    if calendar is None or (calendar["counted"] != _calendar_settings(settings)).any():
        return np.empty((0, settings.epoch_days), "datetime64[D]")
    return np.asarray(calendar["date"], "datetime64[D]").reshape(-1, settings.epoch_days)


def around_published(panel: ReturnPanel, published: Days) -> ReturnPanel:
    """Without the days that would move a published epoch.

    Days that arrive late make new epochs before and between the published ones, as far as they
    fill them. From the first epoch that has lost a day, epochs are counted afresh, so that taking
    a wrong day back leaves no trace.

    Args:
        panel: All trading days.
        published: Epochs × days.
    """
    length = published.shape[1]
    intact = np.logical_and.accumulate(np.isin(published, panel.days).all(axis=1))
    columns = np.searchsorted(panel.days, published[intact])
    # An epoch that spanned a long gap in the prices ends when the gap is filled.
    columns = columns[columns[:, -1] - columns[:, 0] < 1.5 * length]
    if not columns.size:
        return panel
    keep = np.zeros(len(panel.days), bool)
    keep[columns] = True
    keep[columns[0, 0] % length : columns[0, 0]] = True
    for start, stop in zip(columns[:-1, -1] + 1, columns[1:, 0], strict=True):
        keep[start : stop - (stop - start) % length] = True
    keep[columns[-1, -1] :] = True
    if keep.all():
        return panel
    note = (
        f"Days left out so that published epochs stay where they are: {(~keep).sum():,}, the last "
        f"{panel.days[~keep][-1]}. To count all epochs afresh, change first_day."
    )
    returns = panel.returns.compress(keep, axis=1)
    return replace(panel, days=panel.days[keep], returns=returns, notes=(*panel.notes, note))


def _calendar_settings(settings: MarketSettings) -> str:
    return f"{settings.epoch_days} days from {settings.first_day or 'the first return'}"


def _windows(panel: ReturnPanel, starts: Integers, settings: MarketSettings) -> Epochs:
    length = settings.epoch_days
    used = [
        _stocks_that_trade(panel.returns[:, s : s + length], settings.min_coverage) for s in starts
    ]
    epochs = Epochs(panel=panel, length=length, starts=starts, used=np.array(used))
    return epochs.only(epochs.used.sum(axis=1) >= settings.min_stocks)


def _stocks_that_trade(window: Floats, min_coverage: float) -> Flags:
    """The stocks with a return on enough days, and a price that moves on at least a third."""
    returns = np.ascontiguousarray(window.T)  # sums down the columns are several times quicker
    known = ~np.isnan(returns)
    # A day without any return, as between two files that do not overlap, is no stock's fault.
    covered = known.sum(axis=0) >= min_coverage * known.any(axis=1).sum()
    moving = (np.abs(returns) > FLAT).sum(axis=0) >= FEWEST_MOVES * len(returns)
    varied = np.fmax.reduce(returns) - np.fmin.reduce(returns) > FLAT
    return np.asarray(covered & moving & varied)
