"""Exactly which subjects and periods a file stated, in a few bytes for a million rows."""

import json
import zlib
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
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

    def counts(self) -> dict[str, int]:
        """How many subjects each period has."""
        counts = _subjects_at(self.runs, len(self.periods)).tolist()
        return dict(zip(self.periods, counts, strict=False))

    def narrowed(
        self, keep: Callable[[str, set[str]], Collection[str]], among: Container[str] | None = None
    ) -> "Coverage":
        """Only the periods that `keep` returns, given a subject and its periods.

        If `among` is given, it is asked only of those subjects, and the others stay whole.
        """
        places, kept = {period: place for place, period in enumerate(self.periods)}, {}
        for name, runs in self.runs.items():
            if among is not None and name not in among:
                kept[name] = runs
            elif periods := keep(name, all_periods := set(self.of_subject(name))):
                kept[name] = (
                    runs
                    if len(periods) == len(all_periods)
                    else _runs(map(places.__getitem__, periods))
                )
        # Periods that no subject has any more are dropped, and the places closed up.
        used = _subjects_at(kept, len(places)) > 0
        closed_up: list[int] = (np.cumsum(used) - used).tolist()
        runs_left = {name: [closed_up[place] for place in runs] for name, runs in kept.items()}
        return Coverage(list(compress(self.periods, used)), runs_left)

    def meets(self, other: "Coverage") -> bool:
        if set(self.periods).isdisjoint(other.periods):
            return False
        both = self.runs.keys() & other.runs.keys()
        return any(set(self.of_subject(name)).intersection(other.of_subject(name)) for name in both)

    def __sub__(self, other: "Coverage") -> "Coverage":
        return self.narrowed(
            lambda name, periods: periods.difference(other.of_subject(name)), other.runs
        )

    def __and__(self, other: "Coverage") -> "Coverage":
        return self.narrowed(lambda name, periods: periods.intersection(other.of_subject(name)))


def _subjects_at(runs: dict[str, list[int]], places: int) -> NDArray[np.int64]:
    """How many runs cover each place, and the one after the last."""
    ends = np.fromiter(chain.from_iterable(runs.values()), np.int64).reshape(-1, 2)
    starts, stops = (np.bincount(indices, minlength=places + 1) for indices in ends.T)
    return np.cumsum(starts - stops)


def _runs(places: Iterable[int]) -> list[int]:
    runs: list[int] = []
    for place in sorted(places):
        if runs and runs[-1] == place:
            runs[-1] += 1
        else:
            runs += place, place + 1
    return runs


NOTHING = Coverage([], {})
