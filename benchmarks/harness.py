"""Timing a piece of the product beside its fastest peer, each case in a process of its own."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.memory import PeakMemory

Action = Callable[[], object]

REPEAT_SECONDS = 3.0
MOST_REPEATS = 5


@dataclass(frozen=True, kw_only=True)
class Contest:
    """What to time. The peer does the same job on the same input, with a well-known library."""

    ours: Action
    peer: Action | None = None
    before_each: Action | None = None  # untimed, such as emptying a database
    close: Action = lambda: None


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a row of the table is about, and what it should reach."""

    name: str
    size: str
    peer: str = ""
    target_ratio: float | None = None  # the peer's time over ours, at least
    target_seconds: float | None = None
    target_mib: float | None = None


@dataclass(frozen=True, kw_only=True)
class Case(Work):
    # Given a scratch folder, makes fresh inputs and warms what a user would have warm.
    prepare: Callable[[Path], Contest]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float | None
    peer_seconds: float | None


def measure(case: Case) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        contest = case.prepare(Path(scratch))
        try:
            ours = list(repeats(contest.ours, contest.before_each))
            peer = list(repeats(contest.peer, contest.before_each)) if contest.peer else []
        finally:
            contest.close()
    seconds, peaks = zip(*ours, strict=True)
    return Timing(min(seconds), max(peaks), min(peer)[0] if peer else None)


def repeats(action: Action, before_each: Action | None) -> Iterator[tuple[float, float]]:
    """The seconds and peak MiB of each run."""
    spent = 0.0
    for _ in range(MOST_REPEATS):
        if before_each:
            before_each()
        with PeakMemory() as memory:
            start = time.perf_counter()
            action()
            seconds = time.perf_counter() - start
        yield seconds, memory.mib
        if (spent := spent + seconds) >= REPEAT_SECONDS:
            return
