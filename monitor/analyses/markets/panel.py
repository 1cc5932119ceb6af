"""Returns as one stocks × trading days array.

Not every date in the data is a trading day. One on which most stocks have no price, or on which
the last prices were merely repeated, would shift every later epoch and dilute its own.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.settings import MarketSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError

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
