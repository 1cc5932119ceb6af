"""Which runs are due, and what each is made of. This imports no numerical library."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

import sqlalchemy as sa

import monitor.analyses
from monitor.analyses import registry
from monitor.core.software import source_digest
from monitor.errors import SettingsError
from monitor.settings import Settings, recorded_settings
from monitor.store import loads, runs
from monitor.store.observations import Scope
from monitor.store.runs import Purpose, RunSpec

_CORE_OF_ANALYSES = ("formulas", "names", "percentiles", "periods")


def datasets(connection: sa.Connection, settings: Settings, name: str) -> list[str]:
    analysis = registry.analysis(name)
    if analysis.datasets:
        return list(analysis.datasets(settings.of_analysis(name)))
    return loads.datasets(connection, analysis.kinds[0])


def spec_at(
    connection: sa.Connection,
    settings: Settings,
    name: str,
    dataset: str,
    moment: datetime,
    purpose: Purpose = Purpose.INDICATORS,
) -> RunSpec | None:
    """The run that the inputs known at a moment call for; None if there are none."""
    calibrations = runs.in_force(connection, moment, Purpose.CALIBRATION)
    calibration = calibrations.get((name, dataset)) if purpose is Purpose.INDICATORS else None
    spec = RunSpec(
        analysis=name,
        dataset=dataset,
        purpose=purpose,
        known_at=moment,
        last_load_id=loads.last_load_id(connection),
        input_version="",
        settings=settings.of_analysis(name, dataset).model_dump(mode="json"),
        code_version=code_version(name),
        calibration_id=calibration.id if calibration else None,
    )
    scope = scope_of(spec)
    if not scope.has_data(connection):
        return None
    return replace(spec, input_version=scope.version(connection))


def due(
    connection: sa.Connection, settings: Settings, name: str, dataset: str, now: datetime
) -> Iterator[RunSpec]:
    """The runs that are missing, oldest first. Publish each before asking for the next.

    A back-dated load is owed a run as of its date, so that `--as-of` finds one there.
    """
    if (present := spec_at(connection, settings, name, dataset, now)) is None:
        return
    for moment in loads.back_dates(connection, after=runs.last_load_seen(connection, present)):
        past = spec_at(connection, settings, name, dataset, moment)
        stood = runs.in_force(connection, moment).get((name, dataset))
        if past and not (stood and stood.input_version == past.input_version):
            yield past
    if not is_published(connection, present):
        yield present


def behind(connection: sa.Connection, settings: Settings, moment: datetime) -> Iterator[str]:
    """The datasets whose figures do not yet follow from what is loaded and set."""
    now = loads.present(connection, moment)
    for name in registry.NAMES:
        with suppress(SettingsError):  # a refresh reports that
            for dataset in datasets(connection, settings, name):
                spec = spec_at(connection, settings, name, dataset, now)
                if spec and not is_published(connection, spec):
                    yield f"{name} {dataset}"


def is_published(connection: sa.Connection, spec: RunSpec) -> bool:
    run = runs.in_force(connection, spec.known_at, spec.purpose).get((spec.analysis, spec.dataset))
    return run is not None and spec.repeats(run)


def scope_of(spec: RunSpec) -> Scope:
    analysis = registry.analysis(spec.analysis)
    chosen = recorded_settings(spec.analysis, spec.settings)
    return Scope(
        dataset=spec.dataset,
        kinds=analysis.kinds,
        series=analysis.series(chosen, spec.dataset),
        known_at=spec.known_at,
        last_load_id=spec.last_load_id,
    )


@cache
def code_version(name: str) -> str:
    """A digest of the analysis's source, so that a change to the page recomputes nothing."""
    analyses = Path(monitor.analyses.__file__).parent
    # Not the registry, so that a further analysis recomputes no other.
    shared = {*analyses.glob("*.py"), analyses.parent / "kinds.py"} - {analyses / "registry.py"}
    shared |= {analyses.parent / "core" / f"{module}.py" for module in _CORE_OF_ANALYSES}
    return source_digest([*shared, *(analyses / name).rglob("*.py")])
