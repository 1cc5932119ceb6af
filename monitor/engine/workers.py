"""Worker processes on this machine's other cores. Importing this loads no numerical library.

The caller works through its list from the first, the workers from the last, and the caller takes
back whatever they have not begun. So no one waits for a process to start, or for a dead one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from typing import Any, ClassVar, TypeVar

from monitor.analyses import registry
from monitor.core.jobs import tune_interpreter

IDLE_SECONDS = 120  # after which a worker ends, if nothing has stopped it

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


def take_result(future: Future[T] | None) -> T | None:
    """A worker's result, or None if the caller is to do the work itself.

    That is so after a failure too, which the caller then meets with its own traceback.
    """
    return None if future is None or future.cancel() or future.exception() else future.result()


def _import_analyses() -> None:
    tune_interpreter()
    import_module("monitor.engine.computing")
    for name in registry.NAMES:
        registry.entry_points(name)
