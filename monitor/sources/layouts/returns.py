"""From quotations to the frame of daily log returns, all taken within one file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.words import first_few
from monitor.errors import InputError
from monitor.sources.cells.dates import read_dates
from monitor.sources.cells.numbers import CODES_FOR_NO_VALUE
from monitor.sources.cells.table import Table
from monitor.sources.formats.sheet import on_all_cores
from monitor.sources.options import Quotation
from monitor.sources.proposals import UndeclaredError, either

DayNumbers = NDArray[np.int32]  # since 1970

SECONDS_A_DAY = 86_400
LONGEST_CLOSURE_DAYS = 14  # Exchanges shut for up to 11 days at a festival.
WEEKLY_DAYS = 5  # Daily prices lie so far apart only over a holiday.
# What a worthless stock is quoted as. No real quotation is as low.
FLOORS = {"prices": 0, "returns": -1, "percent-returns": -100, "log-returns": -np.inf}
CRSP_CODES = (-66, -77, -88, -99)  # for why a return is missing
MOST_DIGITS = 7  # Vendors compute in single precision, whatever they print.
SINGLE_PRECISION = float(np.finfo(np.float32).eps)
PRECISION_SAMPLE = 50
POWERS_OF_TEN = 10.0 ** np.arange(-9, 16)
CHUNK = 2**16  # quotations worked on at a time, which stay in the processor's cache


@dataclass(frozen=True, kw_only=True)
class Quotes:
    """A file's numbers, ticker after ticker, each ticker's in order of date and without gaps."""

    tickers: list[str]
    counts: Integers  # of each ticker's numbers
    days: DayNumbers
    values: Floats
    row_of: Callable[[str, int], int]  # the file's row for a ticker and day

    @classmethod
    def by_column(cls, table: Table, tickers: list[str], values: Floats) -> "Quotes":
        """From tickers × the table's rows, with NaN for no number."""
        days, rows = _day_numbers(table), table.row_numbers
        if len(np.unique(days)) < len(days):
            codes, width = np.arange(len(tickers)).repeat(len(days)), len(tickers)
            return _sort_quotes(table, tickers, codes, np.tile(days, width), values.ravel())
        if (np.diff(days) < 0).any():
            order = np.argsort(days)
            days, rows, values = days[order], rows[order], values.take(order, axis=1)
        quotes = cls(
            tickers=tickers,
            counts=np.full(len(tickers), len(days)),
            days=np.tile(days, len(tickers)),
            values=values.ravel(),
            row_of=lambda ticker, day: int(rows[np.searchsorted(days, day)]),
        )
        return quotes.without(np.isnan(quotes.values))

    @classmethod
    def by_row(cls, table: Table, tickers: "pd.Categorical[str]", values: Floats) -> "Quotes":
        """From a ticker and a number for each of the table's rows, with NaN for no number."""
        names, codes = list(tickers.categories), tickers.codes.astype(np.intp)
        return _sort_quotes(table, names, codes, _day_numbers(table), values)

    @property
    def bounds(self) -> Integers:
        """Where each ticker's numbers start, and where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    def series(self) -> "pd.Series[float]":
        """The numbers by ticker and day."""
        return pd.Series(self.values, [np.repeat(self.tickers, self.counts), self.days])

    def ticker_at(self, position: int) -> str:
        return self.tickers[np.searchsorted(self.bounds, position, side="right") - 1]

    def without(self, dropped: Flags) -> "Quotes":
        """Less those numbers, and less the tickers that then have none."""
        counts, days, values = self.counts, self.days, self.values
        if dropped.any():
            counts = counts - np.diff(np.searchsorted(np.flatnonzero(dropped), self.bounds))
            days, values = days[~dropped], values[~dropped]
        tickers = [ticker for ticker, count in zip(self.tickers, counts, strict=True) if count]
        return replace(self, tickers=tickers, counts=counts[counts > 0], days=days, values=values)


def returns_frame(quotes: Quotes, quoted_as: Quotation, notes: list[str]) -> pd.DataFrame:
    """The frame of `Kind.PRICES`, with `close`.

    Args:
        quotes: The file's numbers.
        quoted_as: What they are.
        notes: Is told what was left out.

    Raises:
        InputError: If a number is impossible, or the dates are not daily.
    """
    quotes = _while_listed(quotes, quoted_as, notes)
    days, values = quotes.days, quotes.values
    if quoted_as == "returns" and len(values) > 2 and np.median(np.abs(values[:CHUNK])) > 0.25:
        cause = "most returns are above 25% a day, so they are per cent, or else an index"
        raise UndeclaredError(cause, {"quoted_as": "percent-returns"})
    first_day, earliest = _earliest_closes(days)
    returns, rounding = np.empty(len(days)), np.empty(len(days), np.float32)
    seconds = np.empty(len(days), np.int64)

    def fill(chunk: tuple[slice, Integers]) -> None:
        span, counts = chunk
        np.multiply(days[span], SECONDS_A_DAY, out=seconds[span], dtype=np.int64)
        if quoted_as == "prices":
            follows = days[span][:-1] >= earliest.take(days[span][1:] - first_day)
            _from_prices(values[span], counts, follows, returns[span], rounding[span])
        else:
            returns[span], rounding[span] = _as_log_returns(values[span], counts, quoted_as)

    on_all_cores(fill, _chunks(quotes), len(days))
    names = pd.Index(quotes.tickers, dtype="str")
    codes = pd.Categorical(names, categories=names).codes.repeat(quotes.counts)
    columns = {
        "ticker": pd.Categorical.from_codes(codes, names, validate=False),
        "date": seconds.view("datetime64[s]"),
        "log_return": returns,
        "rounding": rounding,
        "close": values if quoted_as == "prices" else np.full(len(days), np.nan),
    }
    return pd.DataFrame(columns, copy=False)


def undo_splits(frame: pd.DataFrame, factors: Quotes) -> int:
    """Take out of raw returns the jumps that a column of split factors explains.

    Vendors multiply or divide by a factor that is cumulative, or given on the day of a split
    alone. And some give it beside prices that are adjusted already. So each way is tried, and
    the best is taken if it removes most of the movement on the days that it touches.

    Returns:
        How many of the frame's returns were changed.
    """
    days = frame["date"].to_numpy("datetime64[D]").astype(np.int32)
    keys = pd.MultiIndex.from_arrays([frame["ticker"].astype("str"), days])
    by_return = factors.series().reindex(keys).to_numpy()
    logs, returns = (
        np.log(np.where(by_return > 0, by_return, np.nan)),
        frame["log_return"].to_numpy(),
    )
    ways = [np.diff(logs, prepend=np.nan), logs]
    steps = [np.nan_to_num(sign * way) * ~np.isnan(returns) for way in ways for sign in (1, -1)]
    best = min(steps, key=lambda step: np.nansum((returns + step) ** 2))
    touched = best != 0
    if 2 * ((returns + best)[touched] ** 2).sum() >= (returns[touched] ** 2).sum():
        return 0
    frame["log_return"] = returns + best
    return int(touched.sum())


def _day_numbers(table: Table) -> DayNumbers:
    dates = read_dates(table, "date")
    table.refuse_names("date", list(dates.months > 0), "is not a day, and prices must be daily")
    days: DayNumbers = dates.days.view(np.int64).astype(np.int32)[dates.codes]
    return days


def _date(day: int) -> np.datetime64:
    return np.datetime64(int(day), "D")


def _sort_quotes(
    table: Table, tickers: list[str], codes: Integers, days: DayNumbers, values: Floats
) -> Quotes:
    """Quotes in order, with each ticker's day once. A repeated day must repeat its number."""
    rows = np.resize(table.row_numbers, len(values))
    order = np.flatnonzero(~np.isnan(values))
    keys = (codes[order] << 32) + days[order]
    by_key = np.argsort(keys, kind="stable")
    order, repeated = order[by_key], np.diff(keys[by_key]) == 0
    for one, other in zip(order[:-1][repeated], order[1:][repeated], strict=True):
        if values[one] != values[other]:
            cause = f"{tickers[codes[one]]} has two prices for {_date(days[one])}"
            cause = f"rows {rows[one]} and {rows[other]}: {cause}"
            raise table.conflict(cause, rows[one], rows[other])
    order = np.delete(order, np.flatnonzero(repeated))
    quotes = Quotes(
        tickers=tickers,
        counts=np.bincount(codes[order], minlength=len(tickers)),
        days=days[order],
        values=values[order],
        row_of=lambda ticker, day: int(rows[(codes == tickers.index(ticker)) & (days == day)][0]),
    )
    return quotes.without(np.zeros(0, bool))


def _while_listed(quotes: Quotes, quoted_as: Quotation, notes: list[str]) -> Quotes:
    """Without the zeros before a listing or after a failure. Any other is a fault."""
    floor, what = FLOORS[quoted_as], "price" if quoted_as == "prices" else "return"
    if quotes.values.min(initial=np.inf) > floor:
        return quotes
    codes = (*CODES_FOR_NO_VALUE, *CRSP_CODES)
    if (coded := np.isin(quotes.values, codes) & (quotes.values < floor)).any():
        notes.append(
            f"took {quotes.values[coded][0]:g} for no value in {coded.sum():,} of the cells"
        )
        return _while_listed(quotes.without(coded), quoted_as, notes)
    low = quotes.values <= floor
    wrong, tickers = quotes.values < floor, []
    for ticker, (start, stop) in zip(quotes.tickers, pairwise(quotes.bounds), strict=True):
        if low[start:stop].any():
            tickers.append(ticker)
            if (real := start + np.flatnonzero(~low[start:stop])).size:
                wrong[real[0] : real[-1]] |= low[real[0] : real[-1]]
    if wrong.any():
        # Returns read as prices have zeros too, but it is their falls that show what they are.
        at = int(np.flatnonzero(wrong)[np.argmax(quotes.values[wrong] < floor)])
        ticker, day, value = quotes.ticker_at(at), quotes.days[at], quotes.values[at]
        cause = (
            f"row {quotes.row_of(ticker, day)}: {ticker} has a {what} of {value:g} on {_date(day)}"
        )
        if value == floor:
            raise InputError(
                f"{cause}, between days on which it traded: correct it, or leave the cell empty"
            )
        cause = f"{cause}, and it must be above {floor}"
        if np.mean(quotes.values < 0) < 0.2 or quoted_as == "percent-returns":
            raise InputError(f"{cause}: correct it, or leave the cell empty")
        is_per_cent = quotes.values.min() < -1
        others = (
            ["percent-returns"] if is_per_cent else ["returns", "log-returns", "percent-returns"]
        )
        raise UndeclaredError(
            f"{cause}, unless these are no {quoted_as}", *either("quoted_as", *others)
        )
    notes.append(
        f"left out {what}s of {floor} before a listing or after a failure: {low.sum():,}, of "
        f"{first_few(tickers, 10)}"
    )
    return quotes.without(low)


def _earliest_closes(days: DayNumbers) -> tuple[int, DayNumbers]:
    """The first day, and for each day from it the earliest close that its return may start from.

    That is the trading day before. A trading day has prices for at least half as many tickers as
    any day within a week, so one ticker that trades on Sundays does not make Sunday one.
    """
    if not days.size:
        return 0, days
    first = int(days.min())
    tickers = np.zeros(days.max() - first + 1, int)
    for start in range(0, len(days), CHUNK):
        tickers += np.bincount(days[start : start + CHUNK] - first, minlength=len(tickers))
    most = np.lib.stride_tricks.sliding_window_view(np.pad(tickers, 7), 15).max(axis=1)
    trading = first + np.flatnonzero((tickers > 0) & (2 * tickers >= most))
    if (np.diff(trading) >= WEEKLY_DAYS).sum() > max(1, (len(trading) - 1) / 2):
        raise InputError("most dates lie a week or more apart, and prices must be daily")
    every_day = first + np.arange(len(tickers))
    before = np.r_[first, trading][np.searchsorted(trading, every_day)]
    return first, np.maximum(before, every_day - LONGEST_CLOSURE_DAYS).astype(np.int32)


def _chunks(quotes: Quotes) -> Iterator[tuple[slice, Integers]]:
    """Runs of whole tickers: where their numbers lie, and how many each has."""
    bounds = quotes.bounds
    firsts = np.unique(np.searchsorted(bounds, [*range(0, bounds[-1], CHUNK), bounds[-1]]))
    for first, stop in pairwise(firsts):
        yield slice(bounds[first], bounds[stop]), quotes.counts[first:stop]


def _from_prices(
    prices: Floats, counts: Integers, follows: Flags, returns: Floats, rounding: NDArray[np.float32]
) -> None:
    """Fills `returns` and `rounding`. `follows` says which prices may start the next's return."""
    logs = np.log(prices)
    error = _last_digit(prices, logs, counts, fewest_decimals=2)
    error /= 2 * np.maximum(prices, POWERS_OF_TEN[0])
    np.maximum(error, SINGLE_PRECISION, out=error)
    np.subtract(logs[1:], logs[:-1], out=returns[1:])
    rounding[1:] = error[1:] + error[:-1]
    firsts = np.concatenate([np.cumsum(counts) - counts, np.flatnonzero(~follows) + 1])
    returns[firsts], rounding[firsts] = np.nan, 0.0


def _as_log_returns(
    values: Floats, counts: Integers, quoted_as: Quotation
) -> tuple[Floats, Floats]:
    """Quoted returns as log returns, and the error that their rounding may hold."""
    scale, fewest_decimals = (100, 2) if quoted_as == "percent-returns" else (1, 4)
    returns, logs = values / scale, np.log(np.maximum(np.abs(values), POWERS_OF_TEN[0]))
    error = _last_digit(values, logs, counts, fewest_decimals) / 2 / scale
    if quoted_as == "log-returns":
        return returns, error
    return np.log1p(returns), error / (1 + returns)


def _last_digit(values: Floats, logs: Floats, counts: Integers, fewest_decimals: int) -> Floats:
    """The worth of each number's last digit. `logs` are the logarithms of their sizes.

    A file has a fixed number of decimals or of significant digits, and may drop final zeros:
    `70` among `69.8125` is exact to four decimals. So both counts are taken over the ticker.
    """
    powers = logs * (1 / np.log(10)) + (9 + 1e-12)  # the margin keeps 1000 from becoming 999.99…
    magnitude: Floats = POWERS_OF_TEN.take(powers.astype(np.intp), mode="clip")
    steps = counts // PRECISION_SAMPLE + 1
    sizes = -(-counts // steps)
    firsts = np.cumsum(sizes) - sizes
    places = np.arange(sizes.sum()) - firsts.repeat(sizes)
    sample = (np.cumsum(counts) - counts).repeat(sizes) + places * steps.repeat(sizes)
    decimals = np.maximum(_decimals(values[sample], firsts), fewest_decimals)
    digits = np.clip(_decimals(values[sample] / magnitude[sample], firsts), 3, MOST_DIGITS)
    magnitude *= (10.0**-digits).repeat(counts)
    np.maximum(magnitude, (10.0**-decimals).repeat(counts), out=magnitude)
    return magnitude


def _decimals(values: Floats, firsts: Integers) -> Integers:
    """For each run of values, the fewest decimals that write them all, up to 9."""
    scaled = np.multiply.outer(10.0 ** np.arange(9), values)
    whole = np.abs(scaled - np.rint(scaled)) <= 1e-13 * np.abs(scaled)
    return np.asarray(9 - np.logical_and.reduceat(whole, firsts, axis=1).sum(axis=0))
