"""Building the long table of indicator values."""

from collections.abc import Iterator
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import VALUE_COLUMNS
from monitor.core.disclosure import LOTS, in_lots, is_disclosable
from monitor.core.frames import typed_frame

Row = tuple[str, str, str, float, str]

_TYPES = dict.fromkeys(VALUE_COLUMNS, "str") | {"value": "float64"}
_LOTS_FORMAT = " ".join(["%.7g"] * LOTS)
_MOST_TUPLES = 100_000  # tuples take several times the room of a frame
_FEWEST_FOR_A_FRAME = 2_000  # building a frame costs as much as this many tuples


class IndicatorRows:
    """Collects one analysis's values. A row with neither a number nor a label is left out.

    Args:
        analysis: Its name, which is put before each indicator's: `loans` and `absorption_5`
            give `loans.absorption_5`.
    """

    def __init__(self, analysis: str) -> None:
        self._prefix = f"{analysis}."
        self._rows: list[Row] = []
        self._frames: list[pd.DataFrame] = []

    def add(
        self, name: str, subject: str, period: str, value: float = np.nan, label: str = ""
    ) -> None:
        """One value of the indicator `name`."""
        self._rows.append((self._prefix + name, subject, period, value, label))
        if len(self._rows) > _MOST_TUPLES:
            self._flush()

    def add_many(
        self, name: str, subject: Any, period: Any, value: Any = np.nan, label: Any = ""
    ) -> None:
        """Many values. Each argument but `name` is a sequence or a scalar to repeat.

        At least one is a sequence, and all sequences have one length.
        """
        given = (self._prefix + name, subject, period, value, label)
        length = next(len(part) for part in given if not np.isscalar(part))
        if length > _FEWEST_FOR_A_FRAME:
            plain = (part.array if isinstance(part, pd.Series) else part for part in given)
            self._frames.append(
                _drop_empty(pd.DataFrame(dict(zip(VALUE_COLUMNS, plain, strict=True))))
            )
        else:
            columns = ([part] * length if np.isscalar(part) else part for part in given)
            self._rows.extend(zip(*columns, strict=True))
        if len(self._rows) > _MOST_TUPLES:
            self._flush()

    def add_basis(
        self,
        name: str,
        subject: str,
        period: str,
        banks: Any,
        amounts: Any,
        chosen: Any = None,
        divisor: float = 1.0,
    ) -> None:
        """Say what a total rests on, without which a masked briefing withholds it.

        Args:
            name: The total's indicator.
            subject: Its subject.
            period: Its period.
            banks: The ids of the banks or lenders.
            amounts: Each one's part of the total, or of a ratio's numerator. NaN is no part.
            chosen: Which banks count, if the total is their share of all the amounts. The rest
                could be had by subtraction, so it must pass too.
            divisor: Any other ratio's denominator.
        """
        amounts = np.asarray(amounts, float)
        parts = amounts = np.where(np.isnan(amounts), 0, amounts)
        if chosen is not None:
            parts, divisor = amounts * np.asarray(chosen), amounts.sum()
            if parts.any() and not is_disclosable(amounts - parts):
                return
        if divisor and is_disclosable(parts):
            lots = _LOTS_FORMAT % tuple(in_lots(banks, parts).tolist())
            self.add("basis", f"{name}/{subject}", period, divisor, lots)

    def include(self, frame: pd.DataFrame) -> None:
        """Another collection's `frame()`, such as one that a task returned."""
        self._frames.append(frame)

    def tuples(self) -> Iterator[Row]:
        """All values so far, with any that hold neither a number nor a label."""
        for frame in self._frames:
            yield from map(tuple, frame.to_numpy().tolist())
        yield from self._rows

    def frame(self) -> pd.DataFrame:
        """All values so far, in `VALUE_COLUMNS` and in no promised order."""
        self._flush()
        return pd.concat(self._frames, ignore_index=True)

    def _flush(self) -> None:
        if self._rows or not self._frames:
            filled = (row for row in self._rows if row[4] or not isnan(row[3]))
            self._frames.append(typed_frame(filled, _TYPES))
            self._rows = []


def _drop_empty(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the rows that hold neither a number nor a label."""
    frame = frame.astype(_TYPES)
    return frame[frame["value"].notna() | (frame["label"] != "")].reset_index(drop=True)
