"""Runs that workers compute ahead of their turn. Importing this loads no numerical library."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Self

from monitor.core.tasks import workbench
from monitor.engine.planning import scope_of
from monitor.engine.workers import Workers, take_result
from monitor.settings import Settings
from monitor.store.database import Database
from monitor.store.runs import RunSpec

if TYPE_CHECKING:
    from monitor.engine.computing import Computed

WORTH_WARMING_BYTES = 2**20  # of new files
SMALL_BYTES = 32 * 2**20  # of stored inputs; larger runs would not fit in memory side by side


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
        workbench.cache_clear()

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
            sizes = {
                spec: scope_of(spec).size(connection, spec.input_version) for spec in specs[1:]
            }
        small = [spec for spec, size in sizes.items() if size < SMALL_BYTES]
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
        computed = take_result(offered[1])
        return computed if offered[0].repeats(spec) else None
