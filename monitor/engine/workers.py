"""Worker processes on this machine's other cores. Importing this loads no numerical library.

The caller works through its list from the first, the workers from the last, and the caller takes
back whatever they have not begun. So no one waits for a process to start, or for a dead one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from monitor.analyses import registry
from monitor.core.jobs import collect_garbage_seldom
from monitor.engine.planning import scope_of
from monitor.settings import Settings
from monitor.store.database import Database
from monitor.store.runs import RunSpec

if TYPE_CHECKING:
    from monitor.engine.computing import Computed

IDLE_SECONDS = 120  # after which a worker ends, if nothing has stopped it
WORTH_WARMING_BYTES = 2**20  # of new files
SMALL_BYTES = 32 * 2**20  # of stored inputs; larger runs would not fit in memory side by side

T = TypeVar("T")


class Workers:
    """This process's pool, which `start` makes and `stop` ends."""

    running: ClassVar[Workers | None] = None

    def __init__(self, count: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(count, timeout=IDLE_SECONDS, initializer=_import_analyses)
        ready = self._pool.submit(int)
        # The pool would claim calls that it cannot begin yet. These threads hand them over one
        # at a time, and only once it is ready.
        self._turns = ThreadPoolExecutor(count, initializer=ready.exception)

    @classmethod
    def start(cls, processes: int | None) -> Workers | None:
        """The pool; None if there is to be only this process.

        Args:
            processes: How many may compute at once, this one among them. Default: one a core.
        """
        if cls.running is None and processes != 1:
            from joblib import cpu_count

            if count := (processes or cpu_count()) - 1:
                cls.running = cls(count)
        return cls.running if processes != 1 else None

    @classmethod
    def stop(cls) -> None:
        """End the workers at once, and free their memory."""
        if workers := cls.running:
            cls.running = None
            workers._turns.shutdown(wait=False, cancel_futures=True)
            workers._pool.shutdown(kill_workers=True)

    def offer(
        self, function: Callable[..., T], arguments: Sequence[Callable[[], tuple[Any, ...]]]
    ) -> list[Future[T]]:
        """Queue calls of a module-level function, the last first.

        Args:
            function: What to call.
            arguments: For each call, what fetches its arguments when its turn comes.

        Returns:
            A future for each call, in the order given, to be passed to `taken`.
        """

        def call(fetch: Callable[[], tuple[Any, ...]]) -> T:
            result: T = self._pool.submit(function, *fetch()).result()
            return result

        return [self._turns.submit(call, fetch) for fetch in reversed(arguments)][::-1]


def taken(future: Future[T] | None) -> T | None:
    """A worker's result, or None if the caller is to do the work itself.

    That is so after a failure too, which the caller then meets with its own traceback.
    """
    return None if future is None or future.cancel() or future.exception() else future.result()


class RunsAhead:
    """Small runs, computed by the workers ahead of their turn in a refresh.

    A large run shares out its own tasks instead. Only the refresh publishes, so runs get the same
    numbers and values on any count of cores. The workers end when this context does.

    Args:
        database: Workers read their inputs from it.
        settings: With `workers = 1`, or a Dask cluster, every run is left to the refresh.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._bytes_read = database, settings, 0
        self._processes = 1 if settings.dask_scheduler else settings.workers
        self._offered: dict[tuple[str, str], tuple[RunSpec, Future[Computed]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Workers.stop()

    def warm_up(self, size: int) -> None:
        """Let workers load their libraries while files of `size` bytes are read, if it pays."""
        self._bytes_read += size
        if self._bytes_read > WORTH_WARMING_BYTES:
            Workers.start(self._processes)

    def offer(self, specs: Sequence[RunSpec], now: datetime) -> None:
        """Let the workers begin on runs that the refresh will `take` in this order."""
        if len(specs) < 2 or self._processes == 1:
            return
        with self._database.reading() as connection:
            small = [each for each in specs[1:] if scope_of(each).size(connection) < SMALL_BYTES]
        if small and (workers := Workers.start(self._processes)):
            from monitor.engine.computing import compute_in_worker

            place = self._database.url, self._settings.home
            calls = [partial(tuple, (*place, spec, now)) for spec in small]
            for spec, future in zip(small, workers.offer(compute_in_worker, calls), strict=True):
                self._offered[spec.analysis, spec.dataset] = spec, future

    def take(self, spec: RunSpec) -> Computed | None:
        """A run's result, if a worker has begun on just that run."""
        if (offered := self._offered.pop((spec.analysis, spec.dataset), None)) is None:
            return None
        computed = taken(offered[1])
        return computed if offered[0].repeats(spec) else None


def _import_analyses() -> None:
    collect_garbage_seldom()
    import_module("monitor.engine.computing")
    for name in registry.NAMES:
        registry.entry_points(name)
