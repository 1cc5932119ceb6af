"""Why two runs of one dataset differ, found by recomputing the states between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from monitor.analyses import registry
from monitor.core import periods
from monitor.core.jobs import step
from monitor.core.tasks import sharing
from monitor.engine.bridge import Bridge, Cause, Filers, Step, bridge
from monitor.engine.computing import compute, stored_inputs, task_cache
from monitor.engine.planning import code_version
from monitor.engine.subsets import PartlyArrived, Regrouped
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.store.database import Database
from monitor.store.inputs import KEY, StoredInputs, differing
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS
from monitor.store.packing.base import rows_of
from monitor.store.published import Published, Value
from monitor.store.publishing import as_values
from monitor.store.runs import Run, predecessor


class Restatement(NamedTuple):
    kind: str
    subject: str
    name: str
    period: str
    item: str  # what the two numbers are
    before: float | None
    after: float | None  # None if withdrawn


def restatements(before: StoredInputs, after: StoredInputs) -> list[Restatement]:
    return [figure for kind in after.scope.kinds for figure in _of_kind(kind, before, after)]


def _of_kind(kind: Kind, before: StoredInputs, after: StoredInputs) -> Iterator[Restatement]:
    changed = list(rows_of(differing(before.digests(kind), after.digests(kind)), *KEY))
    if not changed:
        return
    span = min(period for _, period in changed), max(period for _, period in changed)
    old, new = ({row.key: row for row in side.observations(kind, span)} for side in (before, after))
    for key in changed:
        earlier, later = old[key], new.get(key, Observation.withdrawal(*key))
        for figure in PACKINGS[kind].differences(earlier, later):
            if figure.before != figure.after or later.digest is None:
                yield Restatement(kind.value, key[0], earlier.label, *figure)
            elif kind not in (Kind.BALANCE_SHEETS, Kind.SERIES):  # where only a name differs
                # A book with the same total, or an entry of a list, has no figure to show.
                yield Restatement(kind.value, key[0], earlier.label, key[1], "details", None, None)


class SettingChange(NamedTuple):
    name: str
    before: Any
    after: Any


@dataclass(frozen=True, kw_only=True)
class Explanation:
    before: Run | None  # None if the dataset had no run yet
    after: Run
    bridges: Sequence[Bridge]
    restated: Sequence[Restatement] = ()
    settings: Sequence[SettingChange] = ()


@sharing()
def explain_between(settings: Settings, before: Published, after: Published) -> list[Explanation]:
    """One explanation for each dataset whose run differs."""
    return [
        explain(after.database, settings, before.runs.get(key), run)
        for key, run in after.runs.items()
        if before.runs.get(key) != run
    ]


def previous(published: Published) -> Published:
    """The runs that these ones replaced."""
    with published.database.reading() as connection:
        earlier = [predecessor(connection, run) for run in published.runs.values()]
    return Published(published.database, filter(None, earlier))


def last_period(database: Database, run: Run) -> Explanation:
    """The step from a run's previous period to its latest, for when no earlier run exists."""
    values, bridges = _headline_values(database, run), []
    filers = _filers(stored_inputs(database, run))
    for headline in registry.analysis(run.analysis).headlines:
        history = (
            row
            for row in values
            if (row.indicator, row.subject) == (headline.indicator, headline.subject)
        )
        latest = max((row.period for row in history), default="")
        earlier = [row for row in values if row.period < latest]
        bridges.append(bridge(headline, earlier, [Step(Cause.NEW_DATA, values)], (filers, filers)))
    return Explanation(before=None, after=run, bridges=bridges)


def explain(database: Database, settings: Settings, before: Run | None, after: Run) -> Explanation:
    headlines = registry.analysis(after.analysis).headlines
    if before is None:
        first = [Step(Cause.NEW_DATA, _headline_values(database, after))]
        return Explanation(
            before=None, after=after, bridges=[bridge(h, [], first) for h in headlines]
        )
    with step(f"Explaining {after.analysis} of {after.dataset}"):
        # Under the later settings, which may read other series.
        resettled = replace(before, settings=after.settings)
        inputs = stored_inputs(database, resettled), stored_inputs(database, after)
        with database.reading() as connection:
            for side in inputs:
                side.share_workbench(side.scope.version(connection))
        start = _headline_values(database, before)
        steps = list(_steps(_States(database, settings, before, after), before, after, *inputs))
        filers = _filers(inputs[0]), _filers(inputs[1])
        return Explanation(
            before=before,
            after=after,
            bridges=[bridge(headline, start, steps, filers) for headline in headlines],
            restated=restatements(*inputs),
            settings=list(_setting_changes(before.settings, after.settings)),
        )


class _States:
    """A run's values on other inputs under today's code, computed only if not yet known."""

    def __init__(self, database: Database, settings: Settings, *runs: Run) -> None:
        self.database, self._settings = database, settings
        self._known = [
            (self._identity(run, run.input_digest), _headline_values(database, run))
            for run in runs
            if run.code_version == code_version(run.analysis)
        ]

    def of(self, run: Run, inputs: StoredInputs) -> list[Value]:
        identity = self._identity(run, inputs.digest())
        for known, values in self._known:
            if known == identity:
                return values
        executor = task_cache(self._settings, run)
        result = compute(self.database, run, inputs, executor, signals_only=True)
        wanted = result.values[result.values["indicator"].isin(_read_by_headlines(run))]
        self._known.append((identity, as_values(replace(result, values=wanted), run.dataset)))
        return self._known[-1][1]

    @staticmethod
    def _identity(run: Run, input_digest: str) -> tuple[object, ...]:
        return run.settings, run.calibration_id, input_digest


def _steps(
    states: _States, before: Run, after: Run, old: StoredInputs, new: StoredInputs
) -> Iterator[Step]:
    reach = periods.last_day(before.data_through) if before.data_through else None
    if before.settings != after.settings:
        old = Regrouped(old, new)  # consolidation is switched on together with its list of parents
    yield Step(Cause.SETTINGS_OR_CODE, states.of(replace(before, settings=after.settings), old))
    yield Step(Cause.RE_ESTIMATION, states.of(after, old))
    yield Step(Cause.REVISED_DATA, states.of(after, PartlyArrived(old, new, until=None)))
    yield Step(Cause.NEW_DATA, states.of(after, PartlyArrived(old, new, until=reach)))
    yield Step(Cause.NEW_DATA, states.of(after, new), adds_periods=True)
    # No step at all, unless the later run came from other code than today's.
    yield Step(Cause.SETTINGS_OR_CODE, _headline_values(states.database, after))


def _filers(inputs: StoredInputs) -> Filers:
    def filers_in(period: str) -> set[str]:
        filings = inputs.observations(inputs.scope.kinds[0], (period, period))
        return {filing.subject for filing in filings}

    return cache(filers_in)


def _headline_values(database: Database, run: Run) -> list[Value]:
    return [
        row for name in _read_by_headlines(run) for row in Published(database, [run]).rows(name)
    ]


def _read_by_headlines(run: Run) -> set[str]:
    return {
        name
        for line in registry.analysis(run.analysis).headlines
        for name in (line.indicator, line.parts, line.weights, line.fingerprints, line.breaks)
        if name
    }


def _setting_changes(
    before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = ""
) -> Iterator[SettingChange]:
    for name in sorted({*before, *after}):
        old, new = before.get(name), after.get(name)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _setting_changes(old, new, f"{prefix}{name}.")
        elif old != new:
            yield SettingChange(prefix + name, old, new)
