"""The kinds in which one row of the frame is one observation."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.kinds import BALANCE_SHEET_AMOUNTS, COLUMNS, Kind
from monitor.store.observations import Observation

_AMOUNT_BYTES = 8 * len(BALANCE_SHEET_AMOUNTS)


def pack_series(frame: pd.DataFrame) -> Iterator[Observation]:
    days = np.datetime_as_string(frame["period"].to_numpy("datetime64[D]")).tolist()
    for (name, value), day in zip(_rows(frame, "series", "value"), days, strict=True):
        yield (
            Observation.withdrawal(name, day) if isnan(value) else Observation.of(name, day, value)
        )


def unpack_series(stored: Sequence[Observation]) -> pd.DataFrame:
    days = np.array([row.period for row in stored], "datetime64[D]").astype("datetime64[s]")
    values = np.array([row.value for row in stored], np.float64)
    return _text(series=[row.subject for row in stored]).assign(period=days, value=values)


def pack_balance_sheets(frame: pd.DataFrame) -> Iterator[Observation]:
    """The detail is the amounts as little-endian doubles, then the source's name."""
    amounts = frame[list(BALANCE_SHEET_AMOUNTS)].to_numpy("<f8") + 0.0
    amounts[np.isnan(amounts)] = np.nan  # one bit pattern, so that equal sheets are equal
    described = _rows(frame, "bank", "period", "total_assets", "name", "source")
    for (bank, period, total, name, source), row in zip(described, amounts, strict=True):
        yield Observation.of(bank, period, total, name, row.tobytes() + source.encode())


def unpack_balance_sheets(stored: Sequence[Observation]) -> pd.DataFrame:
    described = _text(
        bank=[row.subject for row in stored],
        period=[row.period for row in stored],
        name=[row.label for row in stored],
        source=[row.detail[_AMOUNT_BYTES:].decode() for row in stored],
    )
    amounts = np.frombuffer(b"".join(row.detail[:_AMOUNT_BYTES] for row in stored), "<f8")
    by_bank = amounts.reshape(-1, len(BALANCE_SHEET_AMOUNTS))
    return described.join(pd.DataFrame(by_bank, columns=list(BALANCE_SHEET_AMOUNTS)))


def amounts_of(sheet: Observation) -> NDArray[np.float64]:
    return np.frombuffer(sheet.detail[:_AMOUNT_BYTES], "<f8")


def pack_sectors(frame: pd.DataFrame) -> Iterator[Observation]:
    for ticker, name, sector in _rows(frame, *COLUMNS[Kind.SECTORS]):
        yield Observation.of(ticker, "", label=sector, detail=name.encode())


def unpack_sectors(stored: Sequence[Observation]) -> pd.DataFrame:
    return _text(
        ticker=[row.subject for row in stored],
        name=[row.detail.decode() for row in stored],
        sector=[row.label for row in stored],
    )


def pack_mergers(frame: pd.DataFrame) -> Iterator[Observation]:
    for acquired, acquirer, period in _rows(frame, *COLUMNS[Kind.MERGERS]):
        yield Observation.of(acquired, period, label=acquirer)


def unpack_mergers(stored: Sequence[Observation]) -> pd.DataFrame:
    return _text(
        acquired=[row.subject for row in stored],
        acquirer=[row.label for row in stored],
        period=[row.period for row in stored],
    )


def _rows(frame: pd.DataFrame, *columns: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(frame[column].tolist() for column in columns), strict=True)


def _text(**columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(columns, dtype="str")
