"""How pure code gets its inputs and runs its tasks. Importing this loads no numerical library."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

# Named frames and arrays, kept as Parquet and NumPy files: text column names, no objects.
Tables: TypeAlias = Mapping[str, Any]
Table: TypeAlias = "pd.DataFrame | NDArray[Any]"
T = TypeVar("T")


@dataclass(frozen=True)
class Deferred:
    """An argument, often a frame, that is fetched only if its task has to be computed."""

    digest: str
    load: Callable[[], Any]
    heavy: bool = False  # a task that takes it is worth a process of its own
    load_elsewhere: Callable[[], Any] | None = None  # the same, but fit to send to a local worker


class Inputs(Protocol):
    """One dataset's frames, in the columns of `monitor.kinds.COLUMNS`; empty if absent."""

    def frame(self, kind: Kind) -> pd.DataFrame: ...

    def by_period(self, kind: Kind) -> Mapping[str, pd.DataFrame | Deferred]:
        """The same, a period at a time and in order, for data too large to hold whole."""


class Executor(Protocol):
    """Runs an analysis's independent tasks. It may cache them, or run them elsewhere."""

    def map(
        self, function: Callable[..., Tables], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Tables]:
        """`function(*task)` for each task, in order.

        `function` is a deterministic module-level function. A task holds frames, arrays,
        settings, plain values, and tuples or dicts of those. A `Deferred` arrives as its frame.
        """


class InProcess:
    """Tasks run here and now, with nothing cached: the default in a notebook."""

    def map(
        self, function: Callable[..., Tables], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Tables]:
        with one_thread():
            return [function(*fetch_arguments(task)) for task in tasks]


def one_thread() -> AbstractContextManager[Any]:
    """Hold the numerical libraries to one thread, on which a product's last digits depend."""
    limit: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(1)
def _thread_pools(modules_imported: int) -> Any:
    """Finding the libraries takes longer than a small task, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def passed_on(tables: Tables, name: str) -> Any:
    """A task's table, to go into a `Result` unread. A cached one is spared its decoding."""
    return getattr(tables, "encoded", tables)[name]


def read_once(tables: Tables, name: str) -> Any:
    """A task's table. A cached one is decoded each time, so that it takes no room in between."""
    return getattr(tables, "decoded", tables.__getitem__)(name)


def made_once(inputs: Inputs, key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gives. Inputs that have a `workbench` keep it there for the next analysis."""
    made: dict[Hashable, T] = getattr(inputs, "workbench", {})
    if key not in made:
        made[key] = make()
    return made[key]


@lru_cache(3)
def workbench(*scope: Hashable) -> dict[Hashable, Any]:
    """What the analyses share, for each of the last few datasets."""
    return {}


@contextmanager
def sharing() -> Iterator[None]:
    """Free every `workbench` at the end, so that a server does not keep a system in memory."""
    try:
        yield
    finally:
        workbench.cache_clear()


def fetch_arguments(task: tuple[Any, ...]) -> tuple[Any, ...]:
    """A task's arguments, with each `Deferred` one loaded."""
    return tuple(part.load() if isinstance(part, Deferred) else part for part in task)
