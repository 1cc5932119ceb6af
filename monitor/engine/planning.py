"""Which runs are due, and what each is made of. This imports no numerical library."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

import monitor.analyses
from monitor.analyses import registry
from monitor.core.software import source_digest
from monitor.errors import SettingsError
from monitor.kinds import SERIES_POOL, Kind
from monitor.settings import Settings, recorded_settings
from monitor.store import loads, runs
from monitor.store.database import Database
from monitor.store.datasets import list_datasets
from monitor.store.observations import Scope
from monitor.store.runs import Purpose, Run, RunSpec

_CORE_OF_ANALYSES = (
    "disclosure entities formulas frames models money names notes percentiles periods tasks words"
)

T = TypeVar("T")


def datasets(connection: sa.Connection, settings: Settings, name: str) -> list[str]:
    analysis = registry.analysis(name)
    if analysis.datasets:
        return list(analysis.datasets(settings.of_analysis(name)))
    return [
        dataset.name
        for dataset in list_datasets(connection)
        if dataset.kind is analysis.kinds[0] and not dataset.retired_at
    ]


def spec_at(
    connection: sa.Connection,
    settings: Settings,
    name: str,
    dataset: str,
    moment: datetime,
    purpose: Purpose = Purpose.INDICATORS,
) -> RunSpec | None:
    """The run that the inputs known at a moment call for; None if there are none."""
    spec = RunSpec(
        analysis=name,
        dataset=dataset,
        purpose=purpose,
        known_at=moment,
        last_load_id=loads.last_load_id(connection),
        input_version="",
        settings=settings.of_analysis(name, dataset).model_dump(mode="json"),
        code_version=code_version(name),
        calibration_id=None,
    )
    scope = scope_of(spec)
    if not scope.has_data(connection):
        return None
    if purpose is Purpose.INDICATORS and (
        run := runs.run_at(connection, spec, Purpose.CALIBRATION)
    ):
        spec = replace(spec, calibration_id=run.id)
    return replace(spec, input_version=scope.version(connection))


class Shortlist:
    """Tells in three queries, however many datasets there are, which need no closer look."""

    def __init__(self, connection: sa.Connection, settings: Settings) -> None:
        self._settings, self._events = settings, loads.last_events(connection)
        self._runs = runs.in_force(connection)
        self._calibrations = runs.in_force(connection, purpose=Purpose.CALIBRATION)
        self._chosen = cache(lambda *key: settings.of_analysis(*key).model_dump(mode="json"))

    def is_current(self, name: str, dataset: str) -> bool:
        """Whether the run in force has seen every event, with today's settings and code.

        So is a dataset that awaits a series while none is loaded.
        """
        analysis = registry.analysis(name)
        keys = ((kind, SERIES_POOL if kind is Kind.SERIES else dataset) for kind in analysis.kinds)
        events = [self._events[key] for key in keys if key in self._events]
        if (run := self._runs.get((name, dataset))) is None:
            awaited = analysis.awaited_series(self._settings.of_analysis(name, dataset), dataset)
            return bool(awaited) and not events
        calibration = self._calibrations.get((name, dataset))
        chosen = self._chosen(
            name, dataset if dataset in self._settings.datasets_named(name) else None
        )
        today = chosen, code_version(name), calibration.id if calibration else None
        if (run.settings, run.code_version, run.calibration_id) != today:
            return False
        return all(last <= run.last_load_id and at <= run.known_at for last, at in events)


def due(
    database: Database, settings: Settings, name: str, dataset: str, now: datetime
) -> Iterator[RunSpec]:
    """The runs that are missing, oldest first. Publish each before asking for the next.

    A back-dated load is owed a run as of its date, and one for each later day whose run lacks it,
    so that `--as-of` finds what was known on any day. A calibration is redone if it used a load
    that has since been retracted.
    """

    def ask(question: Callable[..., T], *arguments: object) -> T:
        """On a connection of its own, since none should stay open while a run is computed."""
        with database.reading() as connection:
            return question(connection, *arguments)

    if (present := ask(spec_at, settings, name, dataset, now)) is None:
        return
    for moment in ask(_days_rewritten, present):
        past = ask(spec_at, settings, name, dataset, moment)
        if past and _has_other_inputs(database, past, ask(runs.run_at, past)):
            yield past
    if calibration := ask(_calibration_to_redo, settings, present):
        yield calibration
        present = ask(spec_at, settings, name, dataset, now) or present
    if not ask(is_published, present):
        yield present


def _calibration_to_redo(
    connection: sa.Connection, settings: Settings, present: RunSpec
) -> RunSpec | None:
    if present.calibration_id is None:
        return None
    name, dataset = present.analysis, present.dataset
    seen = runs.get_run(connection, present.calibration_id).last_load_id
    if not loads.retracted_since(connection, registry.analysis(name).kinds, dataset, seen):
        return None
    spec = spec_at(connection, settings, name, dataset, present.known_at, Purpose.CALIBRATION)
    return spec if spec and not is_published(connection, spec) else None


def _days_rewritten(connection: sa.Connection, present: RunSpec) -> list[datetime]:
    """The last moment of each past day whose run may lack a back-dated load."""
    kinds, seen = (
        registry.analysis(present.analysis).kinds,
        runs.last_load_seen(connection, present),
    )
    if not (dated := loads.back_dates(connection, kinds, present.dataset, after=seen)):
        return []
    later = runs.moments_since(connection, present, dated[0])
    past = (moment for moment in later if moment.date() < present.known_at.date())
    return list({moment.date(): moment for moment in sorted({*dated, *past})}.values())


def _has_other_inputs(database: Database, spec: RunSpec, run: Run | None) -> bool:
    if run is None or run.input_version == spec.input_version:
        return run is None
    from monitor.store.inputs import StoredInputs

    return StoredInputs(database, scope_of(spec)).digest() != run.input_digest


def behind(connection: sa.Connection, settings: Settings, moment: datetime) -> Iterator[str]:
    """The datasets whose figures do not yet follow from what is loaded and set."""
    return (f"{run.analysis} {run.dataset}" for run in unpublished(connection, settings, moment))


def unpublished(
    connection: sa.Connection,
    settings: Settings,
    moment: datetime,
    names: Sequence[str] = registry.NAMES,
) -> Iterator[RunSpec]:
    """The missing runs of some analyses, on the present inputs and settings."""
    now, shortlist = loads.present(connection, moment), Shortlist(connection, settings)
    for name in names:
        with suppress(SettingsError):  # a refresh reports that
            for dataset in datasets(connection, settings, name):
                if not shortlist.is_current(name, dataset):
                    spec = spec_at(connection, settings, name, dataset, now)
                    if spec and not is_published(connection, spec):
                        yield spec


def is_published(connection: sa.Connection, spec: RunSpec) -> bool:
    run = runs.run_at(connection, spec)
    return run is not None and spec.repeats(run)


def scope_of(spec: RunSpec) -> Scope:
    analysis = registry.analysis(spec.analysis)
    chosen = recorded_settings(spec.analysis, spec.settings)
    return Scope(
        dataset=spec.dataset,
        kinds=analysis.kinds,
        series=analysis.series(chosen, spec.dataset),
        awaited_series=analysis.awaited_series(chosen, spec.dataset),
        known_at=spec.known_at,
        last_load_id=spec.last_load_id,
    )


@cache
def code_version(name: str) -> str:
    """A digest of the analysis's source, so that a change to the page recomputes nothing."""
    analyses = Path(monitor.analyses.__file__).parent
    # Not the registry, so that a further analysis recomputes no other.
    shared = {*analyses.glob("*.py"), *_sources_beneath()} - {analyses / "registry.py"}
    if Kind.BALANCE_SHEETS in registry.analysis(name).kinds:
        shared.update(_sources_beneath("filings"))
    shared.add(analyses / name / "rules.toml")  # some results are named by its thresholds
    return source_digest([*shared, *(analyses / name).rglob("*.py")])


@cache
def filings_version() -> str:
    """Likewise of the preparation of filings, whose tasks the analyses share."""
    return source_digest(_sources_beneath("filings"))


def _sources_beneath(*packages: str) -> list[Path]:
    """The files that every analysis rests on, and those of some further packages."""
    root = Path(monitor.analyses.__file__).parents[1]
    core = (root / "core" / f"{module}.py" for module in _CORE_OF_ANALYSES.split())
    further = (path for package in packages for path in (root / package).glob("*.py"))
    return [root / "kinds.py", *core, *further]
