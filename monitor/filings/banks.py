"""One period's banks as arrays by name."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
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

    def only(self, rows: Any) -> Self:
        """The banks that a mask, a slice or an array of positions selects."""
        return type(self)({name: column[rows] for name, column in self.items()})

    def rows_of(self, ids: Texts) -> Integers:
        """The position of each of some ids, or -1 for one that is not here."""
        rows: Integers = pd.Index(self["bank"], dtype=object).get_indexer(
            pd.Index(ids, dtype=object)
        )
        return rows

    def aligned(self, ids: Texts) -> Self:
        """The banks of some ids, in that order, with NaN for one that is not here."""
        rows = self.rows_of(ids)
        columns = {name: np.append(column, np.nan)[rows] for name, column in self.items()}
        return type(self)(columns, bank=ids)

    def matrix(self, names: Sequence[str]) -> Floats:
        """Banks × names."""
        columns = np.array([self[name] for name in names], np.float64)
        return columns.reshape(len(names), self.count).T


def among(texts: Texts, some: Iterable[str]) -> Flags:
    """As `np.isin`, which is slow on Python's strings."""
    return np.fromiter(map(set(some).__contains__, texts.tolist()), bool, len(texts))


def percentiles(values: Floats, per_cents: Sequence[float] = (50,)) -> Floats:
    """Per cents × columns, as `np.nanpercentile` gives down the rows, but in one sort."""
    ordered, last = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0) - 1
    at = np.outer(per_cents, last.clip(0)) / 100
    low, high = (np.take_along_axis(ordered, f(at).astype(int), 0) for f in (np.floor, np.ceil))
    between: Floats = low + at % 1 * (high - low)
    return between


def or_else(first: Floats, second: Floats | float) -> Floats:
    """The first amounts, with the second where they are blank."""
    return np.where(np.isnan(first), second, first)
