"""An analysis's independent tasks: run on local cores or a Dask cluster, and cached on disk."""

import json
import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from datetime import date
from functools import partial
from hashlib import sha256
from io import BytesIO
from itertools import product
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal.isal_zlib import crc32
from pydantic import BaseModel

from monitor import filings
from monitor.analyses.contract import Deferred, Tables
from monitor.core.jobs import advance
from monitor.core.tasks import fetch_arguments, one_thread
from monitor.engine.planning import filings_version
from monitor.engine.workers import Workers, take_result
from monitor.errors import MonitorError
from monitor.store.encoding import EncodedTables, encode

TaskFunction = Callable[..., Tables]
Arguments = tuple[Any, ...]

# The work that must be left. A new worker takes most of the first to load its libraries.
WORTH_STARTING_SECONDS = 3.0
WORTH_SHARING_SECONDS = 0.3
CONNECT_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class TaskExecutor:
    """Runs tasks here, on this machine's other cores too, or on a cluster.

    Attributes:
        workers: How many local processes may compute at once. Default: one a core.
        dask_scheduler: The address of a cluster to use instead.
    """

    workers: int | None = None
    dask_scheduler: str | None = None

    def map(self, function: TaskFunction, tasks: Sequence[Arguments]) -> list[Tables]:
        return list(self.stream(function, tasks))

    def stream(self, function: TaskFunction, tasks: Sequence[Arguments]) -> Iterator[Tables]:
        """The results in order, as they come. Only a few tasks' inputs are held at once."""
        results = self._on_cluster if self.dask_scheduler and tasks else self._on_this_machine
        for done, result in enumerate(results(function, tasks), start=1):
            advance(done, len(tasks))
            yield result

    def _on_this_machine(
        self, function: TaskFunction, tasks: Sequence[Arguments]
    ) -> Iterator[Tables]:
        """Begin here, and call in the workers once the pace so far says that they will pay."""
        is_heavy = any(isinstance(part, Deferred) and part.heavy for task in tasks for part in task)
        offered: dict[int, Future[Tables]] = {}
        spent, pace = 0.0, inf if is_heavy else 0.0
        is_shared = False
        try:
            for place, task in enumerate(tasks):
                left = len(tasks) - place - 1
                worth = WORTH_SHARING_SECONDS if Workers.running else WORTH_STARTING_SECONDS
                if left and not is_shared and pace * left > worth:
                    is_shared = True
                    if workers := Workers.start(self.workers):
                        calls = [partial(_call_of, function, later) for later in tasks[-left:]]
                        offered = dict(enumerate(workers.offer(single_threaded, calls), place + 1))
                start = time.perf_counter()
                if (result := take_result(offered.pop(place, None))) is None:
                    result = function(*fetch_arguments(task))
                if place:  # the first also pays for compiling, so it says nothing of the pace
                    spent += time.perf_counter() - start
                    pace = spent / place
                yield result
        finally:
            for future in offered.values():
                future.cancel()

    def _on_cluster(self, function: TaskFunction, tasks: Sequence[Arguments]) -> Iterator[Tables]:
        with _cluster(str(self.dask_scheduler)) as (executor, threads):
            yield from _submit_in_window(executor, 2 * threads, function, tasks)


def _call_of(function: TaskFunction, task: Arguments) -> tuple[TaskFunction, Arguments]:
    """A task as it goes to a local worker, which fetches what it can for itself."""

    def sent(part: Any) -> Any:
        if isinstance(part, Deferred):
            return (
                Deferred(part.digest, part.load_elsewhere) if part.load_elsewhere else part.load()
            )
        return part

    return function, tuple(map(sent, task))


def single_threaded(function: TaskFunction, task: Arguments) -> Tables:
    """Run a task on one thread, since the last digits of a product depend on the count."""
    with one_thread():
        return function(*fetch_arguments(task))


def _submit_in_window(
    executor: Executor, window: int, function: TaskFunction, tasks: Sequence[Arguments]
) -> Iterator[Tables]:
    """Yield tasks' results from a cluster, with at most `window` of them waiting.

    Not joblib's `Parallel`: on Dask it scatters arguments, which a lost worker takes along.
    """
    pending: deque[Future[Tables]] = deque()
    for task in tasks:
        pending.append(executor.submit(single_threaded, function, fetch_arguments(task)))
        if len(pending) > window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client

        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except ImportError:
        raise MonitorError("MONITOR_DASK_SCHEDULER needs the package's `dask` extra.") from None
    except OSError as error:
        raise MonitorError(f"The Dask cluster did not answer, or has no worker: {error}") from None
    with client, warnings.catch_warnings():
        # Arguments travel inside each task, so the scheduler can rerun a lost worker's.
        warnings.filterwarnings("ignore", "Sending large graph")
        yield client.get_executor(pure=False), sum(client.nthreads().values())


class TaskCache:
    """Keeps tasks' results on disk, under a hash of their code and arguments.

    Args:
        folder: This cache's own. It may be deleted at any time.
        code_version: Of the analysis whose tasks these are.
        executor: Computes those that are not found, or are found damaged.
        shared: The caches of the same dataset's other analyses. A task of `monitor.filings` that
            one of them holds is read there, so the filings are fetched and prepared once for all.
    """

    def __init__(
        self, folder: Path, code_version: str, executor: TaskExecutor, shared: Sequence[Path] = ()
    ) -> None:
        self._folder, self._code_version, self._executor = folder, code_version, executor
        self._shared, self._used = shared, set[Path]()

    def map(self, function: TaskFunction, tasks: Sequence[Arguments]) -> list[Tables]:
        version, folders = self._code_version, [self._folder]
        if function.__module__.startswith(filings.__name__):
            version, folders = filings_version(), [self._folder, *self._shared]
        name = (version, function.__module__, function.__qualname__)
        paths = [self._folder / fingerprint((name, task)) for task in tasks]
        self._used.update(paths)
        results: dict[Path, Tables] = {}
        for folder, path in product(folders, paths):
            if path not in results and (tables := _read(folder / path.name)) is not None:
                results[path] = tables
        due = {path: task for path, task in zip(paths, tasks, strict=True) if path not in results}
        computed = self._executor.stream(partial(_run_and_encode, function), list(due.values()))
        for path, encoded in zip(due, computed, strict=True):
            _write(path, encoded)
            results[path] = EncodedTables(encoded)
        return [results[path] for path in paths]

    def forget_unused(self) -> None:
        """Keep only the results that were asked for, so that revisions do not pile up."""
        for path in set(self._folder.glob("*")) - self._used:
            path.unlink(missing_ok=True)


def _run_and_encode(function: TaskFunction, *arguments: Any) -> Tables:
    return {name: encode(table) for name, table in function(*arguments).items()}


def _read(path: Path) -> Tables | None:
    """A cached entry's tables; None if it is missing or damaged.

    An entry is a line with its checksum, a line with its tables' sizes, and the tables.
    """
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    if checksum != _checksum(path, body):
        return None
    stream = BytesIO(body)
    sizes = json.loads(stream.readline())
    return EncodedTables({name: stream.read(size) for name, size in sizes.items()})


def _write(path: Path, encoded: Mapping[str, bytes]) -> None:
    sizes = json.dumps({name: len(content) for name, content in encoded.items()})
    body = b"".join([sizes.encode(), b"\n", *encoded.values()])
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A write that is cut short fails its checksum, so no draft file is needed.
    with open(path, "wb", opener=partial(os.open, mode=0o600)) as entry:
        entry.writelines([_checksum(path, body), b"\n", body])


def _checksum(path: Path, body: bytes) -> bytes:
    return b"%d" % crc32(body, crc32(path.name.encode()))


def fingerprint(thing: object) -> str:
    """A hash of content alone. `joblib.hash` differs between equal frames built in two ways."""
    digest = sha256()
    for chunk in _chunks(thing):
        digest.update(len(chunk).to_bytes(8))
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(thing: Any) -> Iterator[bytes]:
    yield type(thing).__name__.encode()
    match thing:
        case None | str() | bytes() | int() | float() | date() | range() | np.generic():
            yield repr(thing).encode()
        case Deferred():
            yield thing.digest.encode()
        case BaseModel():
            yield thing.model_dump_json().encode()
        case np.ndarray() if thing.dtype.kind in "OT":
            yield from _chunks(thing.tolist())
        case np.ndarray():
            yield from (f"{thing.dtype}{thing.shape}".encode(), thing.tobytes())
        case pd.DataFrame():
            yield repr(list(thing.dtypes.astype("str").items())).encode()
            yield pd.util.hash_pandas_object(thing).to_numpy().tobytes()
        case pd.Series():
            yield from _chunks(thing.to_frame())
        case pd.Index():
            yield from _chunks(thing.to_frame(index=False))
        case Mapping():
            yield from _chunks(list(thing.items()))
        case tuple() | list():
            yield len(thing).to_bytes(8)
            for part in thing:
                yield from _chunks(part)
        case _ if is_dataclass(thing):
            yield from _chunks([getattr(thing, field.name) for field in fields(thing)])
        case _:
            raise TypeError(f"A task cannot hold a {type(thing).__name__}.")
