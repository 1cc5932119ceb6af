"""Runs: each is one analysis of one dataset, with all that is needed to compute it again."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from monitor.analyses import registry
from monitor.core import software
from monitor.errors import MonitorError
from monitor.kinds import SERIES_POOL
from monitor.store.schema import files, loads, retirements, runs


class Purpose(StrEnum):
    INDICATORS = "indicators"
    CALIBRATION = "calibration"


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """All that decides a run's result."""

    analysis: str
    dataset: str
    purpose: str
    known_at: datetime
    last_load_id: int
    input_version: str
    settings: dict[str, Any] = field(hash=False)  # the seed among them
    code_version: str
    calibration_id: int | None

    def repeats(self, other: "RunSpec") -> bool:
        deciding = ("input_version", "settings", "code_version", "calibration_id")
        return all(getattr(self, name) == getattr(other, name) for name in deciding)


@dataclass(frozen=True, kw_only=True)
class Run(RunSpec):
    id: int
    computed_at: datetime
    input_digest: str
    data_through: str | None  # None where there was too little data; the notes then say why
    overdue_after: date | None
    notes: list[str] = field(hash=False)
    software: dict[str, str] = field(hash=False)  # see `core.software.versions`

    def is_overdue(self, today: date) -> bool:
        return self.overdue_after is not None and today > self.overdue_after


def get_run(connection: sa.Connection, run_id: int) -> Run:
    selected = _select(connection, runs.c.id == run_id)
    if not selected:
        raise MonitorError(f"There is no run {run_id}. `monitor runs` lists them.")
    return selected[0]


def list_runs(connection: sa.Connection) -> list[Run]:
    return _select(connection, sa.true())


def in_force(
    connection: sa.Connection,
    moment: datetime | None = None,
    purpose: str = Purpose.INDICATORS,
    only: sa.ColumnElement[bool] | None = None,
) -> dict[tuple[str, str], Run]:
    """By analysis and dataset, the run in force at a moment, or now. A retired dataset has none."""
    newest_first = sa.func.row_number().over(
        partition_by=(runs.c.analysis, runs.c.dataset),
        order_by=(runs.c.known_at.desc(), runs.c.id.desc()),
    )
    ranked = sa.select(runs.c.id, newest_first.label("place")).where(runs.c.purpose == str(purpose))
    retired: sa.ColumnElement[bool] = retirements.c.resumed_at.is_(None)
    if moment is not None:
        ranked = ranked.where(runs.c.known_at <= moment)
        retired = (retirements.c.retired_at <= moment) & (
            retired | (retirements.c.resumed_at > moment)
        )
    places = (ranked if only is None else ranked.where(only)).subquery()
    of_dataset = (retirements.c.analysis == runs.c.analysis) & (
        retirements.c.dataset == runs.c.dataset
    )
    newest = runs.c.id.in_(sa.select(places.c.id).where(places.c.place == 1))
    standing = _select(connection, newest & ~sa.exists().where(of_dataset, retired))
    return dict(sorted({(run.analysis, run.dataset): run for run in standing}.items()))


def run_at(
    connection: sa.Connection,
    spec: RunSpec,
    purpose: str | None = None,
    only: sa.ColumnElement[bool] | None = None,
) -> Run | None:
    """The dataset's run in force at a spec's moment, of the spec's purpose or another."""
    of_dataset = (runs.c.analysis == spec.analysis) & (runs.c.dataset == spec.dataset)
    standing = in_force(
        connection,
        spec.known_at,
        purpose or spec.purpose,
        of_dataset if only is None else of_dataset & only,
    )
    return next(iter(standing.values()), None)


def predecessor(connection: sa.Connection, run: Run) -> Run | None:
    """The run that was in force until this one took its place."""
    earlier = (runs.c.known_at < run.known_at) | (
        (runs.c.known_at == run.known_at) & (runs.c.id < run.id)
    )
    query = sa.select(runs.c.id).where(_alike(run), earlier)
    run_id = connection.scalar(query.order_by(runs.c.known_at.desc(), runs.c.id.desc()).limit(1))
    return None if run_id is None else get_run(connection, run_id)


def carried_from(connection: sa.Connection, spec: RunSpec) -> Run | None:
    """The run whose carried tables a new one takes over: the last that used nothing retracted."""
    used_retracted = (
        sa.exists()
        .where(files.c.load_id == loads.c.id, loads.c.dataset == spec.dataset)
        .where(files.c.load_id <= runs.c.last_load_id, files.c.retracted_by > runs.c.last_load_id)
        .where(loads.c.kind == registry.analysis(spec.analysis).kinds[0].value)
    )
    return run_at(connection, spec, Purpose.INDICATORS, ~used_retracted)


def moments_since(connection: sa.Connection, spec: RunSpec, first: datetime) -> list[datetime]:
    """When the dataset's runs were known, from a moment on."""
    query = sa.select(runs.c.known_at).where(_alike(spec), runs.c.known_at >= first)
    return list(connection.scalars(query.distinct()))


def last_load_seen(connection: sa.Connection, spec: RunSpec) -> int:
    """The last load up to which the dataset's runs are complete, for past days too.

    An analysis that comes with an upgrade adds nothing to the past that earlier releases showed.
    """
    known_later = sa.exists().where(
        loads.c.dataset.in_([spec.dataset, SERIES_POOL]),
        loads.c.kind.in_([kind.value for kind in registry.analysis(spec.analysis).kinds]),
        loads.c.id <= runs.c.last_load_id,
        loads.c.known_at > runs.c.known_at,
    )
    query = sa.select(runs.c.last_load_id).where(_alike(spec), ~known_later)
    if (seen := connection.scalar(query.order_by(runs.c.id.desc()).limit(1))) is not None:
        return int(seen)
    ours = software.versions()
    of_other_release = sa.or_(
        *(runs.c.software[part].as_string() != ours[part] for part in ("monitor", "commit"))
    )
    last = sa.select(sa.func.max(runs.c.last_load_id)).where(of_other_release)
    return connection.scalar(last) or 0


def _alike(spec: RunSpec) -> sa.ColumnElement[bool]:
    same_subject = (runs.c.analysis == spec.analysis) & (runs.c.dataset == spec.dataset)
    return same_subject & (runs.c.purpose == str(spec.purpose))


def _select(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Run]:
    query = sa.select(runs).where(condition).order_by(runs.c.id)
    return [Run(**row) for row in connection.execute(query).mappings()]
