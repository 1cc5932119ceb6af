"""Returns as one stocks × days array, cut into epochs."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.settings import WITH_DYAD, MarketSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError, TooLittleDataError

# A range of returns this small is rounding: the price stood still or grew at a fixed rate.
FLAT = 1e-12
# Longer than any holiday, the New Year weeks of Asian exchanges included.
GAP = np.timedelta64(14, "D")
MOST_EPOCHS = 1500  # 250 years of 42 days

# Rows placed at a time, so that the index arrays stay small beside 19 million returns.
CHUNK_ROWS = 1_000_000
# Tickers times days: 16,000 stocks over 25 years.
MOST_CELLS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class ReturnPanel:
    tickers: NDArray[np.str_]  # sorted
    days: NDArray[np.datetime64]  # sorted
    returns: Floats  # stocks × days, NaN where there is none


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
        return np.datetime_as_string(self.panel.days[self.starts + offset], unit="D")

    @property
    def centres(self) -> NDArray[np.str_]:
        return self.dates(self.length // 2)

    @property
    def ends(self) -> NDArray[np.str_]:
        return self.dates(self.length - 1)

    @property
    def after_gap(self) -> Flags:
        """Whether days are missing within each epoch, or between it and the one before."""
        gaps = np.cumsum(np.diff(self.panel.days, prepend=self.panel.days[0]) > GAP)
        inside = np.diff(gaps[self.starts + self.length - 1], prepend=0) > 0
        return np.asarray(inside | (np.diff(self.starts, prepend=self.starts[0]) > self.length))

    def only(self, chosen: Flags | slice) -> "Epochs":
        return replace(self, starts=self.starts[chosen], used=self.used[chosen])

    def followed_by(self, later: "Epochs") -> "Epochs":
        starts, used = np.r_[self.starts, later.starts], np.r_[self.used, later.used]
        return replace(self, starts=starts, used=used)


def cut_epochs(panel: ReturnPanel, settings: MarketSettings) -> Epochs:
    """The complete epochs that hold enough stocks. One left out does not move the others."""
    starts = np.arange(len(panel.days) // settings.epoch_days) * settings.epoch_days
    needed = 1 + max(settings.cut(approach).fixed or 2 for approach in WITH_DYAD)
    if len(starts) < needed:
        raise TooLittleDataError(
            f"Market states need {needed * settings.epoch_days} days of returns ({needed} epochs "
            f"of {settings.epoch_days} trading days), and live states need "
            f"{settings.first_live_epoch * settings.epoch_days}. There are {len(panel.days)}."
        )
    if len(starts) > MOST_EPOCHS:
        raise InputError(
            f"The returns make {len(starts):,} epochs, and the limit is {MOST_EPOCHS:,}. "
            "Set a later first_day or a longer epoch_days."
        )
    epochs = _windows(panel, starts, settings)
    if len(epochs) < needed:
        raise TooLittleDataError(
            f"Market states need {needed} epochs in which at least {settings.min_stocks} stocks "
            f"trade. There are {len(epochs)}, and the number of tickers is {len(panel.tickers)}."
        )
    return epochs


def latest_window(panel: ReturnPanel, settings: MarketSettings) -> Epochs:
    """The last days loaded as one epoch, or as none if too few stocks trade in them."""
    return _windows(panel, np.array([len(panel.days) - settings.epoch_days]), settings)


def _windows(panel: ReturnPanel, starts: Integers, settings: MarketSettings) -> Epochs:
    length = settings.epoch_days
    used = [_trading(panel.returns[:, s : s + length], settings.min_coverage) for s in starts]
    epochs = Epochs(panel=panel, length=length, starts=starts, used=np.array(used))
    return epochs.only(epochs.used.sum(axis=1) >= settings.min_stocks)


def _trading(returns: Floats, min_coverage: float) -> Flags:
    """The stocks with a return on enough days, and a price that moves on at least a third."""
    known = ~np.isnan(returns)
    # A day without any return, as between two files that do not overlap, is no stock's fault.
    covered = known.sum(axis=1) >= min_coverage * known.any(axis=0).sum()
    moving = (np.abs(returns) > FLAT).sum(axis=1) >= returns.shape[1] / 3
    varied = np.fmax.reduce(returns, axis=1) - np.fmin.reduce(returns, axis=1) > FLAT
    return np.asarray(covered & moving & varied)


def by_centre(values: Any, epochs: Epochs, name: str) -> "pd.Series[Any]":
    return pd.Series(values, index=pd.DatetimeIndex(epochs.centres, name="centre"), name=name)


def panel_from_long(frame: pd.DataFrame, first_day: date | None) -> ReturnPanel:
    """From the columns ticker, date and log_return."""
    ticker = frame["ticker"].astype("category").cat
    names, codes = ticker.categories.to_numpy(dtype=str), ticker.codes.to_numpy()
    tickers = np.sort(names[pd.unique(codes)])
    rows = np.searchsorted(tickers, names)
    dates, values = frame["date"].to_numpy(), frame["log_return"].to_numpy(dtype=float)
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(frame) + 1, CHUNK_ROWS)]
    days = np.unique(np.concatenate([pd.unique(dates[chunk]) for chunk in chunks]))
    if len(tickers) * len(days) > MOST_CELLS:
        raise InputError(
            f"{len(tickers):,} tickers over {len(days):,} days is past the limit of "
            f"{MOST_CELLS:,} for their product. Divide them among several markets."
        )
    returns = np.full((len(tickers), len(days)), np.nan)
    calendar = pd.Index(days)
    for chunk in chunks:
        columns = calendar.get_indexer(pd.Index(dates[chunk]))
        returns[rows[codes[chunk]], columns] = values[chunk]
    return _from_first_return(tickers, days, returns, first_day)


def panel_from_wide(returns: pd.DataFrame, first_day: date | None) -> ReturnPanel:
    """From log returns with dates down the index and one column a ticker."""
    if pd.api.types.is_numeric_dtype(returns.index):
        raise InputError("The returns need dates as their index.")
    dated = returns.set_axis(pd.DatetimeIndex(returns.index).tz_localize(None).normalize())
    dated = dated.rename(columns=str).sort_index().sort_index(axis=1)
    for axis in dated.axes:
        if axis.has_duplicates:
            raise InputError(f"The returns hold {axis[axis.duplicated()].astype(str)[0]} twice.")
    values = np.ascontiguousarray(dated.to_numpy(dtype=float, na_value=np.nan).T)
    tickers = dated.columns.to_numpy(dtype=str)
    return _from_first_return(tickers, dated.index.to_numpy(), values, first_day)


def _from_first_return(
    tickers: NDArray[np.str_], days: NDArray[np.datetime64], returns: Floats, first_day: date | None
) -> ReturnPanel:
    days = days.astype("datetime64[D]")
    for row, column in np.argwhere(np.isinf(returns))[:1]:
        raise InputError(
            f"{tickers[row]} has an infinite return on {days[column]}: is a price zero?"
        )
    opens = ~np.isnan(returns).all(axis=0) & (days >= np.datetime64(first_day or date.min))
    first = int(opens.argmax()) if opens.any() else len(days)
    return ReturnPanel(tickers=tickers, days=days[first:], returns=returns[:, first:])
