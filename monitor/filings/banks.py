"""One period's banks as arrays by name."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from monitor.core.arrays import Flags, Floats, Integers

Texts = NDArray[np.object_]


class BankColumns(dict[str, NDArray[Any]]):
    """Arrays by name, with an entry for each `bank`. A name that is absent reads as all NaN.

    A frame would do, but takes several times as long for a system of a few dozen banks.
    """

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls({str(name): column.to_numpy() for name, column in frame.items()})

    @classmethod
    def joined(cls, parts: Sequence["BankColumns"]) -> Self:
        """Several sets of banks, one after another."""
        names = dict.fromkeys(name for part in parts for name in part)
        return cls({name: np.concatenate([part[name] for part in parts]) for name in names})

    def __missing__(self, name: str) -> Floats:
        return np.full(self.count, np.nan)

    @property
    def count(self) -> int:
        return len(self["bank"])

    @property
    def amount_names(self) -> list[str]:
        """The columns that hold amounts."""
        return [name for name, column in self.items() if column.dtype == np.float64]

    def for_each(self, text: str) -> Texts:
        """A column in which every bank has one text. `np.full` would copy it for each."""
        return np.array([text], object).repeat(self.count)

    def only(self, rows: Any) -> Self:
        """The banks that a mask, a slice or an array of positions selects."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # once, and not for each column
        return type(self)({name: column[rows] for name, column in self.items()})

    def rows_of(self, ids: Texts) -> Integers:
        """The position of each of some ids, or -1 for one that is not here."""
        return np.fromiter(map(self._rows.get, ids.tolist(), repeat(-1)), np.int64, len(ids))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self["bank"].tolist(), range(self.count), strict=True))

    def aligned(self, ids: Texts, names: Sequence[str] = ()) -> Self:
        """All columns, or some `names`, in the order of some ids. One not here has NaN."""
        rows = self.rows_of(ids)
        columns = {name: np.concatenate((self[name], [np.nan]))[rows] for name in names or self}
        return type(self)(columns, bank=ids)

    def matrix(self, names: Sequence[str]) -> Floats:
        """Banks × names."""
        columns = np.array([self[name] for name in names], np.float64)
        return columns.reshape(len(names), self.count).T


def as_text(column: pd.Series) -> pa.ChunkedArray:
    """A column as Arrow's text, with none null. A categorical one's categories are not copied."""
    cells = pa.array(
        (column.astype("str") if column.dtype == object else column).array, from_pandas=True
    )
    return pa.table([cells], ["text"])[0].cast(pa.large_string()).fill_null("")


def among(texts: Texts, some: Iterable[str]) -> Flags:
    """As `np.isin`, which is slow on Python's strings."""
    if not (wanted := some if isinstance(some, set) else set(some)):
        return np.zeros(len(texts), bool)
    return np.fromiter(map(wanted.__contains__, texts.tolist()), bool, len(texts))


def percentiles(values: Floats, per_cents: Sequence[float] = (50,)) -> Floats:
    """Per cents × columns, as `np.nanpercentile` gives down the rows, but in one sort."""
    ordered, last = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0) - 1
    at = np.outer(per_cents, last.clip(0)) / 100
    low, high = (ordered[f(at).astype(int), np.arange(len(last))] for f in (np.floor, np.ceil))
    between: Floats = low + at % 1 * (high - low)
    return between


def or_else(first: Floats, second: Floats | float) -> Floats:
    """The first amounts, with the second where they are blank."""
    return np.where(np.isnan(first), second, first)
