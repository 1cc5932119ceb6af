"""A ticker's returns within one year as one observation, whose detail is the days' records.

A later version holds only the days that it adds or revises, and lies over the earlier ones, back
to the last withdrawal. The closes at a file's edges are kept too, so that files which do not
overlap can be joined whichever comes first, and parted again when one is retracted.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core.arrays import Flags
from monitor.store.coverage import Coverage
from monitor.store.observations import Key, Observation, Tally
from monitor.store.packing.base import (
    ChangedFigure,
    Claim,
    Packing,
    repeated,
    run_starts,
    sorted_codes,
)

DAY = np.dtype([("date", "<i4"), ("log_return", "<f8"), ("rounding", "<f4")])  # days from 1970
DAY_WITH_CLOSE = np.dtype([*DAY.descr, ("close", "<f8")])
WITH_CLOSES = "closes"  # the label of an observation whose records are the longer ones
# In a coverage, "2024-01-02" says that the file gave that day's return, and this suffix its close.
CLOSE = " close"

ARITHMETIC_NOISE = 1e-12
ONE_YEAR = np.timedelta64(1, "Y")
# Between two files, a longer break is more often a lost file than a holiday.
MOST_WEEKDAYS_CLOSED = 2

Days = NDArray[Any]


def at_edges(frame: pd.DataFrame) -> pd.DataFrame:
    """One file's frame, with closes only on the days before and after a break in its returns."""
    if "close" not in frame:
        return frame
    begins = frame["log_return"].isna().to_numpy()
    other_ticker = np.diff(pd.Categorical(frame["ticker"]).codes) != 0
    ends = np.append(begins[1:] | other_ticker, True)[: len(frame)]
    return frame.assign(close=frame["close"].where(begins | ends))


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    """One observation for each ticker and year.

    Files may overlap in the frame, and should each have been through `at_edges`.
    """
    codes, tickers = sorted_codes(frame["ticker"])
    columns = {name: frame[name].to_numpy() for name in DAY_WITH_CLOSE.names or () if name in frame}
    order = np.argsort(codes, kind="stable")
    for start, end in pairwise([*run_starts(codes[order]), len(order)]):
        rows = order[start:end]
        days = np.empty(len(rows), DAY_WITH_CLOSE)
        days["close"] = np.nan
        for name, column in columns.items():
            days[name] = _numbers(column[rows]) if name == "date" else column[rows]
        yield from _years(tickers[codes[rows[0]]].as_py(), _merge_days(days))


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    """A day without a return gets one from the close of the trading day before, if that is kept."""
    records, counts, closes = bytearray(), [], {}
    for row in stored:
        detail = row.detail
        if row.label == WITH_CLOSES:
            closes[len(records) // DAY.itemsize] = (year_days := days_of(row))["close"]
            detail = _without_closes(year_days)
        records += detail
        counts.append(len(detail) // DAY.itemsize)
    days = np.frombuffer(records, DAY)
    tickers = repeated([row.subject for row in stored], counts)
    if closes:
        rows = np.concatenate([np.arange(len(year)) + start for start, year in closes.items()])
        _join_files(days, tickers.codes, rows, np.concatenate(list(closes.values())))
    columns = {
        "ticker": tickers,
        "date": (days["date"] * np.int64(86_400)).view("datetime64[s]"),
        "log_return": days["log_return"].copy(),
        "rounding": days["rounding"].copy(),
    }
    return pd.DataFrame(columns, copy=False)


def _join_files(
    days: Days, tickers: NDArray[Any], rows: NDArray[Any], closes: NDArray[Any]
) -> None:
    """Fill in returns between consecutive `rows` of `days`, whose `closes` are given."""
    ratios = closes[1:] / closes[:-1]
    pairs = (np.diff(rows) == 1) & ~np.isnan(ratios) & np.isnan(days["log_return"][rows[1:]])
    pairs &= tickers[rows[1:]] == tickers[rows[:-1]]
    if not pairs.any():
        return
    later, first = rows[1:][pairs], days["date"].min()
    before, after = days["date"][later - 1], days["date"][later]
    # A day on which few tickers have a price, such as a Sunday, is no trading day of the market.
    priced = np.bincount(days["date"] - first)
    window = np.lib.stride_tricks.sliding_window_view(np.pad(priced, 7), 15)
    trading_days = np.cumsum(2 * priced >= window.max(axis=1).clip(min=1))
    skipped = trading_days[after - first - 1] - trading_days[before - first]
    closed = np.busday_count((before + 1).astype("datetime64[D]"), after.astype("datetime64[D]"))
    joined = (skipped == 0) & (closed <= MOST_WEEKDAYS_CLOSED)
    days["log_return"][later[joined]] = np.log(ratios[pairs][joined])
    days["rounding"][later[joined]] += days["rounding"][later[joined] - 1]


def days_of(observation: Observation) -> Days:
    layout = DAY_WITH_CLOSE if observation.label == WITH_CLOSES else DAY
    return np.frombuffer(observation.detail, layout)


def overlaid(versions: Sequence[Observation]) -> Observation:
    """One observation with each day's return and close from the last version that has it."""
    layers = list(takewhile(lambda layer: layer.digest is not None, reversed(versions)))[::-1]
    if len(layers) <= 1:
        return versions[-1]
    details = (
        layer.detail if layer.label == WITH_CLOSES else _with_closes(layer).tobytes()
        for layer in layers
    )
    return _block(versions[0].key, _merge_days(np.frombuffer(b"".join(details), DAY_WITH_CLOSE)))


def common_days(one: Observation, other: Observation) -> tuple[Days, Days]:
    first, second = days_of(one), days_of(other)
    _, at_first, at_second = np.intersect1d(first["date"], second["date"], True, True)
    return first[at_first], second[at_second]


def differ(one: Any, other: Any) -> Any:
    """Whether two returns are further apart than their prices' rounding allows."""
    allowed = one["rounding"] + other["rounding"] + ARITHMETIC_NOISE
    return abs(one["log_return"] - other["log_return"]) > allowed


def _with_closes(observation: Observation) -> Days:
    days = days_of(observation)
    longer = np.empty(len(days), DAY_WITH_CLOSE)
    longer["close"] = np.nan
    longer[list(days.dtype.names or ())] = days
    return longer


def _without_closes(days: Days) -> bytes:
    """The longer records cut to the shorter. NumPy would convert them field by field."""
    return days.view(f"V{DAY.itemsize},f8")["f0"].tobytes()


def _merge_days(days: Days) -> Days:
    """One record a day, in order. Of several, the last that has a return or a close gives it."""
    if (np.diff(days["date"]) > 0).all():
        return days
    by_return = days[::-1][np.lexsort((np.isnan(days["log_return"][::-1]), days["date"][::-1]))]
    by_close = days[::-1][np.lexsort((np.isnan(days["close"][::-1]), days["date"][::-1]))]
    firsts = run_starts(by_return["date"])
    merged: Days = by_return[firsts]
    merged["close"] = by_close["close"][firsts]
    return merged


def _block(key: Key, days: Days) -> Observation:
    if not len(days):
        return Observation.withdrawal(*key)
    if np.isnan(days["close"]).all():
        return Observation.of(*key, detail=_without_closes(days))
    return Observation.of(*key, label=WITH_CLOSES, detail=days.tobytes())


def _years(ticker: str, days: Days) -> Iterator[Observation]:
    first, last = days["date"][[0, -1]].astype("datetime64[D]").astype("datetime64[Y]")
    years = np.arange(first, last + ONE_YEAR, ONE_YEAR)
    starts = np.searchsorted(days["date"], _numbers(years)).tolist()
    for year, (start, end) in zip(years, pairwise([*starts, len(days)]), strict=True):
        if start < end:
            yield _block((ticker, str(year)), days[start:end])


def _numbers(days: Any) -> NDArray[np.int32]:
    return np.asarray(days).astype("datetime64[D]").astype(np.int32)


def _among(days: Days, periods: Iterable[str], *, closes: bool) -> Flags:
    wanted = [period.removesuffix(CLOSE) for period in periods if period.endswith(CLOSE) == closes]
    return np.isin(days["date"], _numbers(np.array(wanted, "datetime64[D]")))


def only(observation: Observation, periods: set[str]) -> Observation:
    """Just the returns and closes that some periods of a coverage name."""
    days = _with_closes(observation)
    returns, closes = _among(days, periods, closes=False), _among(days, periods, closes=True)
    days["log_return"][~returns], days["close"][~closes] = np.nan, np.nan
    return _block(observation.key, days[returns | closes])


class PricePacking(Packing):
    layered = True

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return at_edges(frame)

    def coverage(self, frame: pd.DataFrame | None, packed: Iterable[Observation]) -> Coverage:
        if frame is None:
            blocks = list(packed)
            days = np.concatenate([np.empty(0, DAY_WITH_CLOSE), *map(_with_closes, blocks)])
            counts = [len(days_of(block)) for block in blocks]
            tickers = repeated([block.subject for block in blocks], counts)
            dates, returns, closes = days["date"], days["log_return"], days["close"]
        else:
            tickers, dates = pd.Categorical(frame["ticker"]), _numbers(frame["date"])
            returns, closes = frame["log_return"].to_numpy(), np.asarray(frame.get("close", np.nan))
        has_return = ~np.isnan(returns)
        subjects, places, periods = [], [], list[str]()
        for rows, suffix in ((has_return, ""), (~has_return | ~np.isnan(closes), CLOSE)):
            codes, distinct = pd.factorize(dates[rows], sort=True)
            subjects.append(tickers.codes[rows])
            places.append(codes.astype(np.int32) + len(periods))
            periods += [f"{day}{suffix}" for day in distinct.astype("datetime64[D]").tolist()]
        subject_codes, period_codes = np.concatenate(subjects), np.concatenate(places)
        return Coverage.of_codes(tickers.categories, subject_codes, periods, period_codes)

    def period_of(self, stated: str) -> str:
        return stated[:4]

    def related(self, periods: Iterable[str]) -> set[str]:
        days = {period.removesuffix(CLOSE) for period in periods}
        return days | {day + CLOSE for day in days}

    def combined(self, parts: Sequence[Observation]) -> Observation:
        return overlaid([part for part in parts if part.digest is not None] or parts)

    def resolved(
        self, known: Observation, periods: set[str], claims: Iterable[Claim]
    ) -> Observation:
        days, parts = _with_closes(known), []
        untouched = _block(known.key, days[~_among(days, periods, closes=False)])
        for claim in claims:
            if claimed := claim.periods & periods:
                parts.append(only(claim.fetch(), claimed))
                periods = periods - claimed
        return self.combined([untouched, *reversed(parts)])

    def overlaid(self, versions: Sequence[Observation]) -> Observation:
        return overlaid(versions)

    def replayed(self, known: Sequence[Observation], later: Sequence[Observation]) -> Observation:
        return self.combined([*reversed(later), *([overlaid(known)] if known else [])])

    def news(self, stated: Observation, known: Observation, tally: Tally) -> Observation | None:
        """The stated days that add to or revise what is known. Days are counted, not years."""
        if known.digest is None:
            tally.added += len(days_of(stated))
            return stated if stated.digest is not None else None
        if stated.digest == known.digest:
            tally.unchanged += len(days_of(stated))
            return None
        new, old = _with_closes(stated), _with_closes(known)
        old = old[np.searchsorted(old["date"], new["date"]).clip(max=len(old) - 1)]
        met, has_return = old["date"] == new["date"], ~np.isnan(new["log_return"])
        adds = ~met | (np.isnan(old["log_return"]) & has_return)
        new_close = ~adds & ~np.isnan(new["close"]) & (new["close"] != old["close"])
        completes = new_close & np.isnan(old["close"])
        # Adjusted closes move with each dividend. Only one that stands alone is revised by that.
        alone = ~has_return & ~np.append(has_return[1:], False)
        revises = (met & differ(new, old)) | (new_close & ~completes & alone)
        tally.added += int(adds.sum())
        tally.revise(stated.subject, int(revises.sum()))
        tally.unchanged += int((~adds & ~revises).sum())
        days = new[adds | revises | new_close]
        return _block(stated.key, days) if len(days) else None

    def replacement(
        self, wanted: Observation, known: Observation, tally: Tally
    ) -> list[Observation]:
        """The rows that withdraw a year and store it anew, since layers cannot take days away."""
        self.news(wanted, known, tally)
        gone = np.setdiff1d(days_of(known)["date"], days_of(wanted)["date"])
        tally.withdraw(known.subject, len(gone))
        if wanted.digest == known.digest:
            return []
        if None in (wanted.digest, known.digest):
            return [wanted]
        return [Observation.withdrawal(*known.key), wanted]

    def differences(self, earlier: Observation, later: Observation) -> Iterator[ChangedFigure]:
        old, new = common_days(earlier, later)
        differing = differ(old, new)
        for was, now in zip(old[differing], new[differing], strict=True):
            day = str(np.datetime64(int(was["date"]), "D"))
            yield ChangedFigure(day, self.item, float(was["log_return"]), float(now["log_return"]))

    def arrived(
        self, later: Observation, earlier: Observation | None, until: date | None
    ) -> Observation | None:
        if later == earlier:
            return later
        days = _with_closes(later)
        kept = np.isin(days["date"], days_of(earlier)["date"] if earlier else [])
        if until:
            kept |= days["date"].astype("datetime64[D]") <= np.datetime64(until)
        return _block(later.key, days[kept]) if kept.any() else None


PRICES = PricePacking(pack, unpack, item="log_return")
