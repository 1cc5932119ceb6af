"""A ticker's returns within one year as one observation, whose detail is the days' records.

A later version holds only the days that it adds or revises, and lies over the earlier ones.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.store.observations import Observation
from monitor.store.packing.columns import repeated, run_starts, sorted_codes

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


def news(stated: Observation, known: Observation) -> tuple[Days, int]:
    """The stated days that add to or revise what is known, and how many of them revise."""
    new, old = days_of(stated), days_of(known)
    old = old[np.searchsorted(old["date"], new["date"]).clip(max=len(old) - 1)]
    met = old["date"] == new["date"]
    fills = np.isnan(old["log_return"]) & ~np.isnan(new["log_return"])
    revises = met & differ(new, old)
    return new[~met | fills | revises], int(revises.sum())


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
