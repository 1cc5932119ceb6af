"""A ticker's returns within one year as one observation, whose detail is the days' records.

A later version holds only the days that it adds or revises, and lies over the earlier ones.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.store.observations import Observation, Tally
from monitor.store.packing.base import ChangedFigure, Packing, repeated, run_starts, sorted_codes

DAY = np.dtype([("date", "<i4"), ("log_return", "<f8"), ("rounding", "<f4")])  # days from 1970
ARITHMETIC_NOISE = 1e-12

Days = NDArray[Any]


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    codes, tickers = sorted_codes(frame["ticker"])
    columns = [frame[name].to_numpy() for name in ("date", "log_return", "rounding")]
    order = np.argsort(codes, kind="stable")
    for start, end in pairwise([*run_starts(codes[order]), len(order)]):
        rows = order[start:end]
        yield from _years(tickers[codes[rows[0]]].as_py(), *(column[rows] for column in columns))


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    days = np.frombuffer(b"".join(row.detail for row in stored), DAY)
    counts = [len(row.detail) // DAY.itemsize for row in stored]
    columns = {
        "ticker": repeated([row.subject for row in stored], counts),
        "date": (days["date"] * np.int64(86_400)).view("datetime64[s]"),
        "log_return": days["log_return"].copy(),
        "rounding": days["rounding"].copy(),
    }
    return pd.DataFrame(columns, copy=False)


def days_of(observation: Observation) -> Days:
    return np.frombuffer(observation.detail, DAY)


def overlaid(versions: Sequence[Observation]) -> Observation:
    """One observation with each day from the last version that has its return."""
    if len(versions) == 1:
        return versions[0]
    days = np.frombuffer(b"".join(version.detail for version in versions), DAY)[::-1]
    days = days[np.lexsort((np.isnan(days["log_return"]), days["date"]))]
    return Observation.of(*versions[0].key, detail=days[run_starts(days["date"])].tobytes())


def differ(one: Any, other: Any) -> Any:
    """Whether two returns are further apart than their prices' rounding allows."""
    allowed = one["rounding"] + other["rounding"] + ARITHMETIC_NOISE
    return abs(one["log_return"] - other["log_return"]) > allowed


def _years(
    ticker: str, dates: NDArray[Any], returns: NDArray[Any], rounding: NDArray[Any]
) -> Iterator[Observation]:
    days = np.empty(len(dates), DAY)
    days["date"] = dates.astype("datetime64[D]").view(np.int64)
    days["log_return"], days["rounding"] = returns, rounding
    days = days[np.argsort(days["date"], kind="stable")]
    years = days["date"].astype("datetime64[D]").astype("datetime64[Y]")
    for start, end in pairwise([*run_starts(years), len(years)]):
        yield Observation.of(ticker, str(years[start]), detail=days[start:end].tobytes())


class PricePacking(Packing):
    layered = True

    def overlaid(self, versions: Sequence[Observation]) -> Observation:
        return overlaid(versions)

    def replayed(self, known: Sequence[Observation], later: Sequence[Observation]) -> Observation:
        return overlaid([*reversed(later), *known])

    def news(self, stated: Observation, known: Observation, tally: Tally) -> Observation | None:
        """The stated days that add to or revise what is known. Days are counted, not years."""
        new, old = days_of(stated), days_of(known)
        if not len(old):
            tally.added += len(new)
            return stated
        old = old[np.searchsorted(old["date"], new["date"]).clip(max=len(old) - 1)]
        met = old["date"] == new["date"]
        adds = ~met | (np.isnan(old["log_return"]) & ~np.isnan(new["log_return"]))
        revises = met & differ(new, old)
        tally.added += int(adds.sum())
        tally.revise(stated.subject, int(revises.sum()))
        days = new[adds | revises]
        tally.unchanged += len(new) - len(days)
        return Observation.of(*stated.key, detail=days.tobytes()) if len(days) else None

    def differences(self, earlier: Observation, later: Observation) -> Iterator[ChangedFigure]:
        old, new = days_of(earlier), days_of(later)
        _, at_old, at_new = np.intersect1d(old["date"], new["date"], return_indices=True)
        old, new = old[at_old], new[at_new]
        differing = differ(old, new)
        for was, now in zip(old[differing], new[differing], strict=True):
            day = str(np.datetime64(int(was["date"]), "D"))
            yield ChangedFigure(day, self.item, float(was["log_return"]), float(now["log_return"]))

    def arrived(
        self, later: Observation, earlier: Observation | None, until: date | None
    ) -> Observation | None:
        if later == earlier:
            return later
        days = days_of(later)
        kept = np.isin(days["date"], days_of(earlier)["date"] if earlier else [])
        if until:
            kept |= days["date"].astype("datetime64[D]") <= np.datetime64(until)
        return Observation.of(*later.key, detail=days[kept].tobytes()) if kept.any() else None


PRICES = PricePacking(pack, unpack, item="log_return")
