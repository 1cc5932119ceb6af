"""A filing as one observation, whose value is its total assets and whose label is its name."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.kinds import BALANCE_SHEET_AMOUNTS
from monitor.store.observations import Observation
from monitor.store.packing.base import ChangedFigure, Packing, rows_of, text_frame

_AMOUNT_BYTES = 8 * len(BALANCE_SHEET_AMOUNTS)


def pack(frame: pd.DataFrame) -> Iterator[Observation]:
    """The detail is the amounts as little-endian doubles, then the source's name."""
    amounts = frame[list(BALANCE_SHEET_AMOUNTS)].to_numpy("<f8") + 0.0
    amounts[np.isnan(amounts)] = np.nan  # one bit pattern, so that equal sheets are equal
    described = rows_of(frame, "bank", "period", "total_assets", "name", "source")
    for (bank, period, total, name, source), row in zip(described, amounts, strict=True):
        yield Observation.of(bank, period, total, name, row.tobytes() + source.encode())


def unpack(stored: Sequence[Observation]) -> pd.DataFrame:
    described = text_frame(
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


class FilingPacking(Packing):
    def differences(self, earlier: Observation, later: Observation) -> Iterator[ChangedFigure]:
        """The amount that moved most."""
        if later.value is None:
            yield from super().differences(earlier, later)
            return
        amounts = np.array([amounts_of(earlier), amounts_of(later)])
        most = int(np.abs(np.diff(np.nan_to_num(amounts), axis=0)).argmax())
        before, after = (None if np.isnan(each) else float(each) for each in amounts[:, most])
        yield ChangedFigure(earlier.period, BALANCE_SHEET_AMOUNTS[most], before, after)


BALANCE_SHEETS = FilingPacking(pack, unpack, item="total_assets")
