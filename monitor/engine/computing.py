"""Computing a run: its inputs from the store, through its analysis, to a checked result."""

from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.analyses import registry
from monitor.analyses.contract import Executor, Inputs, Request, Result, Tables
from monitor.analyses.values import IndicatorRows
from monitor.core.tasks import one_thread
from monitor.engine.planning import code_version, scope_of
from monitor.engine.tasks import TaskCache, TaskExecutor
from monitor.errors import TooLittleDataError
from monitor.settings import Settings, recorded_settings
from monitor.store.database import Database
from monitor.store.encoding import encode
from monitor.store.inputs import StoredInputs
from monitor.store.published import StoredTables
from monitor.store.publishing import publish
from monitor.store.runs import Purpose, Run, RunSpec, carried_from, get_run


class Computed(NamedTuple):
    """A run that is ready to be published."""

    result: Result
    input_digest: str


def compute_and_publish(
    database: Database,
    settings: Settings,
    spec: RunSpec,
    now: datetime,
    computed: Computed | None = None,
) -> Run:
    """Store a run in one transaction.

    Args:
        database: Holds the inputs, and takes the run.
        settings: Say where tasks run and are cached.
        spec: What the run is made of.
        now: The time of publishing.
        computed: Its result, if a worker has computed that already.
    """
    result, input_digest = computed or _compute_from_store(database, settings, spec, now)
    with database.writing() as connection:
        return publish(connection, spec, result, input_digest, now)


def compute_in_worker(url: sa.URL, home: Path, spec: RunSpec, now: datetime) -> Computed:
    """A run's result, with its tables encoded. The database is only read."""
    with Database(url) as database:
        settings = Settings.model_construct(home=home, workers=1)
        result, input_digest = _compute_from_store(database, settings, spec, now)
    encoded = {name: encode(table) for name, table in result.tables.items()}
    return Computed(replace(result, tables=encoded), input_digest)


def _compute_from_store(
    database: Database, settings: Settings, spec: RunSpec, now: datetime
) -> Computed:
    inputs, cache = stored_inputs(database, spec), task_cache(settings, spec)
    inputs.share_workbench(spec.input_version)
    computed = Computed(compute(database, spec, inputs, cache), inputs.digest())
    if spec.known_at >= now:
        cache.forget_unused()
    return computed


def compute(
    database: Database,
    spec: RunSpec,
    inputs: Inputs,
    executor: Executor,
    *,
    signals_only: bool = False,
) -> Result:
    """A spec's result on any inputs. Too little data gives no values, and the reason."""
    request: Request[Any] = Request(
        dataset=spec.dataset,
        inputs=inputs,
        settings=recorded_settings(spec.analysis, spec.settings),
        executor=executor,
        calibration=calibration_of(database, spec),
        previous=carried_tables(database, spec),
        signals_only=signals_only,
    )
    entry_points = registry.entry_points(spec.analysis)
    calibrating = spec.purpose == Purpose.CALIBRATION
    function = (entry_points.calibrate if calibrating else None) or entry_points.compute
    try:
        with one_thread():  # as in every worker, so that results do not depend on where
            result = function(request)
    except TooLittleDataError as reason:
        nothing = IndicatorRows(spec.analysis).frame()
        return Result(values=nothing, notes=(str(reason),), data_through=None, overdue_after=None)
    return result if calibrating else _check_result(spec.analysis, result)


def stored_inputs(database: Database, spec: RunSpec) -> StoredInputs:
    return StoredInputs(database, scope_of(spec))


def calibration_of(database: Database, spec: RunSpec) -> Tables:
    if spec.calibration_id is None:
        return {}
    with database.reading() as connection:
        calibration = get_run(connection, spec.calibration_id)
    return dict(StoredTables(database, calibration))


def carried_tables(database: Database, spec: RunSpec) -> Tables:
    """What a new run takes over from the one before it. A stored run takes its own."""
    if not (names := registry.analysis(spec.analysis).carries):
        return {}
    with database.reading() as connection:
        run = spec if isinstance(spec, Run) else carried_from(connection, spec)
    tables: Tables = StoredTables(database, run) if run else {}
    return {name: tables[name] for name in names if name in tables}


def task_executor(settings: Settings) -> TaskExecutor:
    return TaskExecutor(workers=settings.workers, dask_scheduler=settings.dask_scheduler)


def task_cache(settings: Settings, spec: RunSpec, namespace: str | None = None) -> TaskCache:
    """The dataset's cache of tasks. A `namespace` keeps a replay's own apart."""
    name = sha256(spec.dataset.encode()).hexdigest()[:16]  # a dataset's name is the user's text
    folder = settings.cache / spec.analysis / f"{name}-{namespace or spec.purpose}"
    shared = sorted({*settings.cache.glob(f"*/{name}-*")} - {folder})
    return TaskCache(folder, code_version(spec.analysis), task_executor(settings), shared)


def _check_result(name: str, result: Result) -> Result:
    """Fail a run whose values are undeclared, infinite or repeated, and so doubtful."""
    values = result.values
    declared = [indicator.name for indicator in registry.analysis(name).indicators]
    faults = {
        "is not declared": ~values["indicator"].isin(declared),
        "is infinite": np.isinf(values["value"]),
        "has two values": _repeats_key(values),
    }
    for fault, rows in faults.items():
        if rows.any():
            key = values.loc[rows, ["indicator", "subject", "period"]].iloc[0]
            raise ValueError(f"{' '.join(key)} {fault}")
    return result


def _repeats_key(values: pd.DataFrame) -> pd.Series:
    """Which rows share their key, as `duplicated` would say, in a third of its memory."""
    keys = np.zeros(len(values), dtype=np.int64)
    for name in ("indicator", "subject", "period"):
        codes, distinct = pd.factorize(values[name])
        keys *= len(distinct)
        keys += codes
    ordered = np.sort(keys)
    return pd.Series(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]), values.index)
