"""Cutting returns into epochs, and deciding which stocks take part in each."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.panel import FLAT, GAP, Days, ReturnPanel
from monitor.analyses.markets.settings import WITH_DYAD, MarketSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError, TooLittleDataError

MOST_EPOCHS = 1500  # 250 years of 42 days
# Epochs to a task. Fewer would spend more time on the cache than on the work.
BLOCK = 16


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
        raise TooLittleDataError(
            f"Market states need {needed} epochs in which at least {settings.min_stocks} stocks "
            f"trade. There are {len(epochs)}, and the number of tickers is {len(panel.tickers)}."
        )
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
    return pd.DataFrame({"date": days.astype("datetime64[s]"), "counted": _counted(settings)})


def published_days(calendar: pd.DataFrame | None, settings: MarketSettings) -> Days:
    """Epochs × days from an earlier run's `calendar_table`; none if its settings differed."""
    if calendar is None or (calendar["counted"] != _counted(settings)).any():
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


def _counted(settings: MarketSettings) -> str:
    return f"{settings.epoch_days} days from {settings.first_day or 'the first return'}"


def _windows(panel: ReturnPanel, starts: Integers, settings: MarketSettings) -> Epochs:
    length = settings.epoch_days
    used = [_trading(panel.returns[:, s : s + length], settings.min_coverage) for s in starts]
    epochs = Epochs(panel=panel, length=length, starts=starts, used=np.array(used))
    return epochs.only(epochs.used.sum(axis=1) >= settings.min_stocks)


def _trading(window: Floats, min_coverage: float) -> Flags:
    """The stocks with a return on enough days, and a price that moves on at least a third."""
    returns = np.ascontiguousarray(window.T)  # sums down the columns are several times quicker
    known = ~np.isnan(returns)
    # A day without any return, as between two files that do not overlap, is no stock's fault.
    covered = known.sum(axis=0) >= min_coverage * known.any(axis=1).sum()
    moving = (np.abs(returns) > FLAT).sum(axis=0) >= len(returns) / 3
    varied = np.fmax.reduce(returns) - np.fmin.reduce(returns) > FLAT
    return np.asarray(covered & moving & varied)
