"""Series, and the lists beside a dataset: a row of the frame is one observation."""

from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np
import pandas as pd

from monitor.kinds import COLUMNS, Kind
from monitor.store.observations import Observation
from monitor.store.packing.balance_sheets import amounts_of as amounts_of
from monitor.store.packing.base import Packing, rows_of, text_frame


def pack_series(frame: pd.DataFrame) -> Iterator[Observation]:
    days = np.datetime_as_string(frame["period"].to_numpy("datetime64[D]")).tolist()
    for (name, value), day in zip(rows_of(frame, "series", "value"), days, strict=True):
        yield (
            Observation.withdrawal(name, day) if isnan(value) else Observation.of(name, day, value)
        )


def unpack_series(stored: Sequence[Observation]) -> pd.DataFrame:
    days = np.array([row.period for row in stored], "datetime64[D]").astype("datetime64[s]")
    values = np.array([row.value for row in stored], np.float64)
    return text_frame(series=[row.subject for row in stored]).assign(period=days, value=values)


def pack_sectors(frame: pd.DataFrame) -> Iterator[Observation]:
    for ticker, name, sector in rows_of(frame, *COLUMNS[Kind.SECTORS]):
        yield Observation.of(ticker, "", label=sector, detail=name.encode())


def unpack_sectors(stored: Sequence[Observation]) -> pd.DataFrame:
    return text_frame(
        ticker=[row.subject for row in stored],
        name=[row.detail.decode() for row in stored],
        sector=[row.label for row in stored],
    )


def pack_mergers(frame: pd.DataFrame) -> Iterator[Observation]:
    for acquired, acquirer, period in rows_of(frame, *COLUMNS[Kind.MERGERS]):
        yield Observation.of(acquired, period, label=acquirer)


def unpack_mergers(stored: Sequence[Observation]) -> pd.DataFrame:
    return text_frame(
        acquired=[row.subject for row in stored],
        acquirer=[row.label for row in stored],
        period=[row.period for row in stored],
    )


SERIES = Packing(pack_series, unpack_series, item="value")
SECTORS = Packing(pack_sectors, unpack_sectors)
MERGERS = Packing(pack_mergers, unpack_mergers)
