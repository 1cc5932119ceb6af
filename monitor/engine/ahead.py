"""Runs that workers compute ahead of their turn. Importing this loads no numerical library."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from monitor.analyses import registry
from monitor.core.clock import Clock
from monitor.core.tasks import workbench
from monitor.engine.planning import scope_of, unpublished
from monitor.engine.workers import Workers, take_result
from monitor.kinds import Kind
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
        clock: Says which inputs are known.
    """

    def __init__(self, database: Database, settings: Settings, clock: Clock) -> None:
        self._database, self._settings, self._clock = database, settings, clock
        self._bytes_read = 0
        # What a run carries over depends on the runs before it, which are planned after the loads.
        self._waiting = {
            spec.name: {*spec.kinds} for spec in registry.analyses() if not spec.carries
        }
        self._processes = 1 if settings.dask_scheduler else settings.workers
        self._offered: dict[tuple[str, str], tuple[RunSpec, Future[Computed]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Workers.stop()
        workbench.cache_clear()

    def warm_up(self, size: int, awaited: Collection[Kind]) -> None:
        """Start the workers if that will pay, and offer them the runs whose files are all loaded.

        Args:
            size: The bytes of the files that are about to be read.
            awaited: Their kind, and those of all that may follow.
        """
        self._bytes_read += size
        if self._bytes_read < WORTH_WARMING_BYTES or not Workers.start(self._processes):
            return
        if ready := [name for name, kinds in self._waiting.items() if kinds.isdisjoint(awaited)]:
            for name in ready:
                del self._waiting[name]
            with self._database.reading() as connection:
                specs = list(unpublished(connection, self._settings, now := self._clock(), ready))
            self.offer(specs, now)

    def offer(self, specs: Sequence[RunSpec], now: datetime) -> None:
        """Let the workers begin on runs that the refresh will `take` in this order."""
        if self._processes == 1:
            return
        with self._database.reading() as connection:
            small = [
                spec
                for spec in specs
                if not self._is_offered(spec)
                and scope_of(spec).size(connection, spec.input_version) < SMALL_BYTES
            ]
        if small and (workers := Workers.start(self._processes)):
            place = self._database.url, self._settings.home
            calls = [partial(tuple, (*place, spec, now)) for spec in small]
            for spec, future in zip(small, workers.offer(_compute, calls), strict=True):
                self._offered[spec.analysis, spec.dataset] = spec, future

    def take(self, spec: RunSpec) -> Computed | None:
        """A run's result, if a worker has begun on just that run."""
        if not self._is_offered(spec):
            return None
        return take_result(self._offered.pop((spec.analysis, spec.dataset))[1])

    def _is_offered(self, spec: RunSpec) -> bool:
        """Whether just this run is on offer. One of its dataset on other inputs is withdrawn."""
        key = spec.analysis, spec.dataset
        if key in self._offered and not self._offered[key][0].repeats(spec):
            take_result(self._offered.pop(key)[1])  # It must end first, since they share a cache.
        return key in self._offered


def _compute(url: sa.URL, home: Path, spec: RunSpec, now: datetime) -> Computed:
    """Imports the libraries in the worker, and not in the refresh that offers the run."""
    from monitor.engine.computing import compute_in_worker

    return compute_in_worker(url, home, spec, now)
