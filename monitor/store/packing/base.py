"""What every kind's packing offers, and helpers that spare large columns a loop over rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.core import periods
from monitor.store.coverage import Coverage
from monitor.store.observations import Observation, Tally


class ChangedFigure(NamedTuple):
    """One number that differs between two versions of an observation."""

    period: str
    item: str  # what the two numbers are
    before: float | None
    after: float | None  # None if withdrawn


class Claim(NamedTuple):
    """What a file says of some periods within one observation."""

    periods: set[str]
    fetch: Callable[[], Observation]


@dataclass(frozen=True)
class Packing:
    """How one kind's frame becomes observations, of which each version replaces the last whole.

    Attributes:
        pack: A frame in the kind's columns as observations.
        unpack: Observations as a frame, in their order.
        item: What an observation's `value` is, if it has one.
    """

    pack: Callable[[pd.DataFrame], Iterable[Observation]]
    unpack: Callable[[Sequence[Observation]], pd.DataFrame]
    item: str = ""

    layered = False  # whether a version holds only what it changes, and lies over the earlier ones
    adds_up = False  # whether the files of one folder each hold a part of an observation

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One file's frame as it is checked and packed."""
        return frame

    def coverage(self, frame: pd.DataFrame | None, packed: Iterable[Observation]) -> Coverage:
        """What a file states, given its packed observations, or its frame if that is quicker."""
        return Coverage.of(packed)

    def period_of(self, stated: str) -> str:
        """The period of the observation that holds one period of a coverage."""
        return stated

    def related(self, periods: Iterable[str]) -> set[str]:
        """These periods of a coverage, and any that are stored in one record with them."""
        return set(periods)

    def combined(self, parts: Sequence[Observation]) -> Observation:
        """What several files that were loaded together say of one observation."""
        return parts[-1]

    def resolved(
        self, known: Observation, periods: set[str], claims: Iterable[Claim]
    ) -> Observation:
        """`known`, with some periods as the claims on them have it. The strongest comes first."""
        strongest = next(iter(claims), None)
        return strongest.fetch() if strongest else Observation.withdrawal(*known.key)

    def overlaid(self, versions: Sequence[Observation]) -> Observation:
        """What some versions of one observation, oldest first, leave in force."""
        return versions[-1]

    def replayed(self, known: Sequence[Observation], later: Sequence[Observation]) -> Observation:
        """What the `known` versions say or, where they are silent, the first of the `later`."""
        return known[-1] if known else next((o for o in later if o.digest is not None), later[0])

    def news(self, stated: Observation, known: Observation, tally: Tally) -> Observation | None:
        """The version that must be stored for `stated` to be in force, if any. It is counted."""
        if stated.digest == known.digest:
            tally.unchanged += known.digest is not None
            return None
        if known.digest is None:
            tally.added += 1
        elif stated.digest is None:
            tally.withdraw(stated.subject)
        else:
            tally.revise(stated.subject)
        return stated

    def replacement(
        self, wanted: Observation, known: Observation, tally: Tally
    ) -> list[Observation]:
        """The versions to store for exactly `wanted` to be in force. They are counted."""
        return list(filter(None, [self.news(wanted, known, tally)]))

    def differences(self, earlier: Observation, later: Observation) -> Iterator[ChangedFigure]:
        """The numbers that show a person how an observation was revised."""
        yield ChangedFigure(earlier.period, self.item, earlier.value, later.value)

    def arrived(
        self, later: Observation, earlier: Observation | None, until: date | None
    ) -> Observation | None:
        """`later`, as far as `earlier` spoke of it or its period had begun by a day."""
        begun = until and (not later.period or periods.first_day(later.period) <= until)
        return later if earlier or begun else None


def sorted_codes(column: pd.Series) -> tuple[NDArray[np.int32], pa.LargeStringArray]:
    """Each row's position among the distinct texts, and those texts in order."""
    coded = column.astype("category").cat
    names = pa.table([coded.categories.astype("str")], ["name"])["name"].combine_chunks()
    order = pc.sort_indices(names).to_numpy()
    positions = np.empty(len(order), np.int32)
    positions[order] = np.arange(len(order))
    return positions[coded.codes.to_numpy()], names.take(order).cast(pa.large_string())


def repeated(texts: Sequence[str], counts: Sequence[int]) -> pd.Categorical:
    distinct = pd.Categorical(pd.array(list(texts), "str"))
    return pd.Categorical.from_codes(np.repeat(distinct.codes, counts), dtype=distinct.dtype)


def run_starts(keys: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run of equal keys begins."""
    begins = np.ones(len(keys), bool)
    begins[1:] = keys[1:] != keys[:-1]
    return np.flatnonzero(begins)


def last_of_each(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.intp]:
    """The last row of each pair of codes, in the order of the first and then of the second."""
    keys = (first.astype(np.int64) << 32) + second
    order = np.argsort(keys, kind="stable")
    return np.asarray(order[np.diff(keys[order], append=-1) != 0])


def rows_of(frame: pd.DataFrame, *columns: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(frame[column].tolist() for column in columns), strict=True)


def text_frame(**columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(columns, dtype="str")
