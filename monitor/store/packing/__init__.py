"""Frames to observations and back. These byte layouts are stored, so they never change.

In series, and in the lists beside a dataset, a row of the frame is one observation, and those
kinds are packed here. Loans, prices and balance sheets each have a module.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isnan
from operator import itemgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.kinds import COLUMNS, Kind
from monitor.store.observations import Observation
from monitor.store.packing import balance_sheets, loans, prices
from monitor.store.packing.base import Packing, rows_of, text_frame


def _pack_series(frame: pd.DataFrame) -> Iterator[Observation]:
    days = _labels(frame["period"])
    for (name, value), day in zip(rows_of(frame, "series", "value"), days, strict=True):
        yield (
            Observation.withdrawal(name, day) if isnan(value) else Observation.of(name, day, value)
        )


def _unpack_series(stored: Sequence[Observation]) -> pd.DataFrame:
    values = np.array([row.value for row in stored], np.float64)
    return text_frame(series=[row.subject for row in stored]).assign(
        period=_days(stored), value=values
    )


def _pack_sectors(frame: pd.DataFrame) -> Iterator[Observation]:
    for ticker, name, sector in rows_of(frame, *COLUMNS[Kind.SECTORS]):
        yield Observation.of(ticker, "", label=sector, detail=name.encode())


def _unpack_sectors(stored: Sequence[Observation]) -> pd.DataFrame:
    return text_frame(
        ticker=[row.subject for row in stored],
        name=[row.detail.decode() for row in stored],
        sector=[row.label for row in stored],
    )


def _pack_mergers(frame: pd.DataFrame) -> Iterator[Observation]:
    for acquired, acquirer, period in rows_of(frame, *COLUMNS[Kind.MERGERS]):
        yield Observation.of(acquired, period, label=acquirer)


def _unpack_mergers(stored: Sequence[Observation]) -> pd.DataFrame:
    return text_frame(
        acquired=[row.subject for row in stored],
        acquirer=[row.label for row in stored],
        period=[row.period for row in stored],
    )


def _pack_failures(frame: pd.DataFrame) -> Iterator[Observation]:
    return map(Observation.of, frame["bank"].tolist(), _labels(frame["date"]))


def _unpack_failures(stored: Sequence[Observation]) -> pd.DataFrame:
    return text_frame(bank=[row.subject for row in stored]).assign(date=_days(stored))


def _pack_entities(frame: pd.DataFrame) -> Iterator[Observation]:
    """One observation for each entity, whose detail is its rows as JSON."""
    rows = sorted(set(rows_of(frame, *COLUMNS[Kind.ENTITIES])))
    for entity, group in groupby(rows, itemgetter(0)):
        entries = [row[1:] for row in group]
        name = max(name for name, *_ in entries)
        yield Observation.of(entity, "", label=name, detail=json.dumps(entries).encode())


def _unpack_entities(stored: Sequence[Observation]) -> pd.DataFrame:
    rows = [(entity.subject, *row) for entity in stored for row in json.loads(entity.detail)]
    return pd.DataFrame(rows, columns=list(COLUMNS[Kind.ENTITIES]), dtype="str")


def _labels(days: pd.Series) -> list[str]:
    labels: list[str] = np.datetime_as_string(days.to_numpy("datetime64[D]")).tolist()
    return labels


def _days(stored: Sequence[Observation]) -> NDArray[np.datetime64]:
    return np.array([row.period for row in stored], "datetime64[D]").astype("datetime64[s]")


PACKINGS: dict[Kind, Packing] = {
    Kind.SERIES: Packing(_pack_series, _unpack_series, item="value"),
    Kind.LOANS: loans.LOANS,
    Kind.PRICES: prices.PRICES,
    Kind.SECTORS: Packing(_pack_sectors, _unpack_sectors),
    Kind.BALANCE_SHEETS: balance_sheets.BALANCE_SHEETS,
    Kind.MERGERS: Packing(_pack_mergers, _unpack_mergers),
    Kind.FAILURES: Packing(_pack_failures, _unpack_failures),
    Kind.ENTITIES: Packing(_pack_entities, _unpack_entities),
}
