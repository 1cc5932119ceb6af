"""Exactly which subjects and periods a file stated, in a few bytes for a million rows."""

import json
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Span = tuple[str, str]  # a first and a last period


@dataclass(frozen=True)
class Coverage:
    """For each subject, the start and stop of each unbroken run of places in `periods`."""

    periods: list[str]
    runs: dict[str, list[int]]

    @classmethod
    def of(cls, pairs: Iterable[Sequence[Any]]) -> Self:
        """From rows that begin with a subject and a period, such as observations."""
        rows = list(pairs)
        subject_codes, subjects = pd.factorize(np.array([row[0] for row in rows], object))
        period_codes, periods = pd.factorize(np.array([row[1] for row in rows], object), sort=True)
        order = np.lexsort((period_codes, subject_codes))
        return cls.of_codes(subjects, subject_codes[order], periods, period_codes[order])

    @classmethod
    def of_codes(
        cls,
        subjects: Iterable[str],
        subject_codes: NDArray[Any],
        periods: Iterable[str],
        period_codes: NDArray[Any],
    ) -> Self:
        """From each row's place among the subjects and periods. Rows in order take least room."""
        begins = np.ones(len(subject_codes), bool)
        begins[1:] = (np.diff(subject_codes) != 0) | (np.diff(period_codes) != 1)
        starts = np.flatnonzero(begins)
        firsts, names = period_codes[starts], list(subjects)
        stops = firsts + np.diff(starts, append=len(begins))
        runs: dict[str, list[int]] = {}
        columns = subject_codes[starts].tolist(), firsts.tolist(), stops.tolist()
        for code, first, stop in zip(*columns, strict=True):
            runs.setdefault(names[code], []).extend((first, stop))
        return cls(list(periods), runs)

    @classmethod
    def decoded(cls, content: bytes | None) -> Self:
        return cls(*json.loads(zlib.decompress(content))) if content else cls([], {})

    def encoded(self) -> bytes:
        return zlib.compress(json.dumps([self.periods, self.runs], separators=(",", ":")).encode())

    def __len__(self) -> int:
        return sum(sum(runs[1::2]) - sum(runs[::2]) for runs in self.runs.values())

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((subject, period) for subject in self.runs for period in self.of_subject(subject))

    def of_subject(self, subject: str) -> Iterator[str]:
        runs = iter(self.runs.get(subject, ()))
        slices = (self.periods[start:stop] for start, stop in zip(runs, runs, strict=True))
        return chain.from_iterable(slices)

    @property
    def span(self) -> Span:
        return min(self.periods, default=""), max(self.periods, default="")

    def narrowed(self, keep: Callable[[str, set[str]], Collection[str]]) -> "Coverage":
        """Only the periods that `keep`, given a subject and its periods, returns."""
        places = {period: place for place, period in enumerate(self.periods)}
        kept = [
            np.sort(np.fromiter(map(places.get, keep(name, set(self.of_subject(name)))), np.int32))
            for name in self.runs
        ]
        used, codes = np.unique(np.concatenate([np.empty(0, np.int32), *kept]), return_inverse=True)
        subjects = np.repeat(np.arange(len(kept)), [len(each) for each in kept])
        return Coverage.of_codes(self.runs, subjects, (self.periods[at] for at in used), codes)

    def meets(self, other: "Coverage") -> bool:
        if set(self.periods).isdisjoint(other.periods):
            return False
        both = self.runs.keys() & other.runs.keys()
        return any(set(self.of_subject(name)).intersection(other.of_subject(name)) for name in both)

    def __sub__(self, other: "Coverage") -> "Coverage":
        return self.narrowed(lambda name, periods: periods.difference(other.of_subject(name)))

    def __and__(self, other: "Coverage") -> "Coverage":
        return self.narrowed(lambda name, periods: periods.intersection(other.of_subject(name)))


NOTHING = Coverage([], {})
