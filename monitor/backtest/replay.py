"""Replaying history: the inputs as they arrived, and what would have been published from them.

A row arrives on its release date. It has the value that the store knew on the day asked for,
or, if the store learned of it only later, the earliest value that it has. A day that needs
such a later value is "rebuilt".
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import cached_property, lru_cache, partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from monitor.alerts.rules import Rule
from monitor.alerts.series import RuleSeries, period_labels
from monitor.analyses import registry
from monitor.analyses.contract import Deferred, Executor, InProcess, Request, Tables
from monitor.analyses.inputs import Frames
from monitor.core import periods
from monitor.engine.planning import scope_of
from monitor.engine.tasks import fingerprint
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import SERIES_POOL, Kind
from monitor.overview.evidence import Evidence
from monitor.settings import analysis_settings
from monitor.store.backtests import Vintage, vintages
from monitor.store.database import Database
from monitor.store.observations import Key, Observation, Scope
from monitor.store.packing import PACKINGS, prices
from monitor.store.published import Value
from monitor.store.runs import RunSpec

RELEASED = "released"  # the column that frames gain here
# Drivers go on arriving after a survey has ended. They matter until the next one was due.
AFTERMATH = timedelta(days=90)

Releases = Callable[[Kind, pd.DataFrame], "pd.Series[pd.Timestamp]"]

VERSIONS_AT_ONCE = 16  # each holds a copy of the inputs


class InputHistory:
    """The rows in a scope, each with the day of its release.

    Args:
        database: Where they are stored.
        scope: Which rows. The first of its kinds, or of its series, is the leading input.
        releases: The day on which each row of a kind's frame is usually published.
    """

    def __init__(self, database: Database, scope: Scope, releases: Releases) -> None:
        self._scope, self._today = scope, scope.known_at.date()
        with database.reading() as connection:
            self._kinds = [
                _OfKind(kind, vintages(connection, self._scope, kind), releases)
                for kind in self._scope.kinds
            ]
        self._revisions = sorted(
            {day for history in self._kinds for day in history.revision_days()}
        )
        self._last_made: dict[int, dict[Kind, pd.DataFrame]] = {}

    @cached_property
    def days(self) -> list[date]:
        """The days on which something arrived or was revised, while the leading input ran."""
        frames, leading = self.frames(self._today), self._leading_rows(self._today)
        if leading.empty:
            return []
        first, last = leading[RELEASED].min().date(), leading[RELEASED].max().date() + AFTERMATH
        released = {day.date() for frame in frames.values() for day in frame[RELEASED].unique()}
        days = released.union(self._revisions)
        return sorted(day for day in days if first <= day <= min(last, self._today))

    def _leading_rows(self, day: date) -> pd.DataFrame:
        rows = self.frames(day)[self._scope.kinds[0]]
        if self._scope.kinds[0] is not Kind.SERIES:
            return rows
        return rows[rows["series"].isin(self._scope.awaited_series or self._scope.series[:1])]

    def data_through(self, days: Sequence[date], months: int) -> list[str | None]:
        """For some days of one version, the last period of the leading input released by each.

        A series is stored by dates, which are given as periods of so many `months`.
        """
        leading = self._leading_rows(days[0])
        column = "period" if "period" in leading else "date"
        pairs = leading[[RELEASED, column]].drop_duplicates().sort_values(RELEASED)
        released = pairs[RELEASED].dt.date.tolist()
        labels = pairs[column].astype("str").tolist()
        if self._scope.kinds[0] is Kind.SERIES:
            labels = [periods.containing(day, months) for day in pairs[column].dt.date]
        reached = [None, *accumulate(labels, max)]
        return [reached[bisect_right(released, day)] for day in days]

    def version(self, day: date) -> int:
        """A number for the inputs of a day. Days with the same one have the same `frames`."""
        return bisect_right(self._revisions, day)

    def frames(self, day: date) -> dict[Kind, pd.DataFrame]:
        """Every row, with its value on a day and its release date, which may be later."""
        if (version := self.version(day)) not in self._last_made:
            self._last_made = {
                version: {history.kind: history.frame(day) for history in self._kinds}
            }
        return self._last_made[version]

    def rebuilt(self, days: Sequence[date]) -> list[date]:
        spans = [span for history in self._kinds for span in history.unknown_spans()]
        return [day for day in days if any(start <= day < end for start, end in spans)]


class _OfKind:
    def __init__(self, kind: Kind, versions: dict[Key, list[Vintage]], releases: Releases) -> None:
        self.kind, self._versions, self._releases = kind, versions, releases
        self._packing = PACKINGS[kind]
        self._first_vintage: dict[str, date] = defaultdict(lambda: date.max)
        for (subject, _), revisions in versions.items():
            self._first_vintage[subject] = min(self._first_vintage[subject], revisions[0].known_on)

    def revision_days(self) -> Iterator[date]:
        for revisions in self._versions.values():
            # Later layers of prices mostly just add days.
            if len(revisions) > 1 and (not self._packing.layered or _overlap(revisions)):
                yield from (vintage.known_on for vintage in revisions[1:])

    def frame(self, day: date) -> pd.DataFrame:
        chosen = (self._on(day, revisions) for revisions in self._versions.values())
        return self._with_release_days(
            [observation for observation in chosen if observation.digest is not None]
        )

    def unknown_spans(self) -> Iterator[tuple[date, date]]:
        """From the release of some rows to the day on which the store first knew them."""
        by_day = defaultdict(list)
        for revisions in self._versions.values():
            for vintage in revisions if self._packing.layered else revisions[:1]:
                if vintage.observation.digest is not None and not self._is_first_release(vintage):
                    by_day[vintage.known_on].append(vintage.observation)
        for known_on, observations in by_day.items():
            yield self._with_release_days(observations)[RELEASED].min().date(), known_on

    def _on(self, day: date, revisions: list[Vintage]) -> Observation:
        known = [vintage.observation for vintage in revisions if vintage.known_on <= day]
        return self._packing.replayed(
            known, [vintage.observation for vintage in revisions[len(known) :]]
        )

    def _with_release_days(self, observations: list[Observation]) -> pd.DataFrame:
        frame = self._packing.unpack(observations)
        if frame.empty:
            return frame.assign(**{RELEASED: pd.Series(dtype="datetime64[s]")})
        released = self._releases(self.kind, frame).to_numpy("datetime64[D]")
        if self.kind is Kind.SERIES:  # a row each, and the store may know the day better
            firsts = [self._versions[observation.key][0] for observation in observations]
            known = np.array([first.known_on for first in firsts], "datetime64[D]")
            exact = np.array([self._is_first_release(first) for first in firsts])
            released = np.where(exact, known, np.minimum(released, known))
        return frame.assign(**{RELEASED: released.astype("datetime64[s]")})

    def _is_first_release(self, vintage: Vintage) -> bool:
        """Whether a vintage dates its own release.

        A publisher's first vintage of a series holds its older history too.
        """
        first = self._first_vintage[vintage.observation.subject]
        return vintage.self_dated and vintage.known_on > first


def _overlap(layers: list[Vintage]) -> bool:
    dates = np.concatenate([prices.days_of(layer.observation)["date"] for layer in layers])
    return len(np.unique(dates)) < len(dates)


class Snapshot(NamedTuple):
    """What a refresh on one day would have published, or why it would have failed."""

    rows: dict[str, list[Value]]  # by indicator, sorted
    data_through: str | None
    overdue_after: date | None
    problem: str


class Replay(ABC):
    """The snapshots of one dataset on the days covered so far, oldest first."""

    def __init__(self, dataset: str, inputs: InputHistory) -> None:
        self.dataset, self.inputs = dataset, inputs
        self.snapshots: dict[date, Snapshot] = {}
        self._series: dict[tuple[str, date], RuleSeries] = {}

    def cover(self, days: Sequence[date]) -> None:
        """Add these days' snapshots."""
        wanted = sorted(set(days) - self.snapshots.keys())
        versions = [list(days_alike) for _, days_alike in groupby(wanted, self.inputs.version)]
        for start in range(0, len(versions), VERSIONS_AT_ONCE):
            self.snapshots |= self._compute(versions[start : start + VERSIONS_AT_ONCE])
        self.snapshots = dict(sorted(self.snapshots.items()))

    def series_by_day(self, rule: Rule) -> dict[date, RuleSeries]:
        """What a rule would have read. A day on which the analysis failed is left out."""
        days = [day for day, snapshot in self.snapshots.items() if not snapshot.problem]
        for day in days:
            if (rule.name, day) not in self._series:
                rows, through = self.snapshots[day].rows, self.snapshots[day].data_through
                rule_rows = rows.get(rule.indicator, [])
                wanted = {
                    subject
                    for subject in {row.subject for row in rule_rows}
                    if rule.applies_to(self.dataset, subject)
                }
                rule_rows = [row for row in rule_rows if row.subject in wanted]
                evidence = Evidence(rule.indicator, defaultdict(list, rows).__getitem__)
                self._series[rule.name, day] = RuleSeries.of(rule, rule_rows, through, evidence)
        return {day: self._series[rule.name, day] for day in days}

    @abstractmethod
    def _compute(self, versions: list[list[date]]) -> dict[date, Snapshot]:
        """The snapshots of some days, which are grouped by their version of the inputs."""


class SeriesReplay(Replay):
    """A loaded series. Without vintages, a value counts as released when its period is over."""

    def __init__(self, database: Database, scope: Scope, indicator: str) -> None:
        def releases(kind: Kind, frame: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
            labels = period_labels(frame["period"].dt.date.tolist())
            return pd.Series(
                pd.to_datetime([periods.first_day(periods.shift(label, 1)) for label in labels])
            )

        super().__init__(SERIES_POOL, InputHistory(database, scope, releases))
        self._indicator, [self._name] = indicator, scope.series

    def _compute(self, versions: list[list[date]]) -> dict[date, Snapshot]:
        snapshots = {}
        for days in versions:
            frame = self.inputs.frames(days[0])[Kind.SERIES]
            labels = period_labels(frame["period"].dt.date.tolist())
            dated = [
                (released, Value(self._indicator, SERIES_POOL, self._name, label, value, ""))
                for released, label, value in zip(
                    frame[RELEASED].dt.date, labels, frame["value"], strict=True
                )
            ]
            for day in days:
                rows = [row for released, row in dated if released <= day]
                snapshots[day] = Snapshot(
                    {self._indicator: rows}, rows[-1].period if rows else None, None, ""
                )
        return snapshots


class AnalysisReplay(Replay):
    """An analysis, computed again on each day from only the rows that were released by then."""

    def __init__(
        self, database: Database, spec: RunSpec, indicators: tuple[str, ...], executor: Executor
    ) -> None:
        settings = analysis_settings(spec.analysis, spec.settings)
        release_dates = registry.entry_points(spec.analysis).release_dates

        def releases(kind: Kind, frame: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
            return pd.Series(release_dates(kind, frame, settings, spec.dataset))

        super().__init__(spec.dataset, InputHistory(database, scope_of(spec), releases))
        self.spec, self.indicators, self.executor = spec, indicators, executor

    def _compute(self, versions: list[list[date]]) -> dict[date, Snapshot]:
        snapshots: dict[date, Snapshot] = {}
        tasks = [task for days in versions for task in self._tasks(days)]
        for tables in self.executor.map(replay_days, tasks):
            snapshots |= self._snapshots(tables)
        return snapshots

    def _tasks(self, days: list[date]) -> Iterator[tuple[Any, ...]]:
        """A task for each year's days. It has no later row, so it stays cached as data arrives."""
        frames = self.inputs.frames(days[0]).values()
        hashes = [pd.util.hash_pandas_object(frame, index=False) for frame in frames]
        described = self.spec.analysis, self.spec.dataset, self.spec.settings
        for _, days_of_year in groupby(days, lambda day: day.year):
            year = tuple(days_of_year)
            inputs = (
                _rows_released_by(*pair, year[-1]) for pair in zip(frames, hashes, strict=True)
            )
            yield *described, self.indicators, year, *inputs

    def _snapshots(self, tables: Tables) -> dict[date, Snapshot]:
        snapshots = {
            day: Snapshot({}, through or None, date.fromisoformat(due) if due else None, problem)
            for day, through, due, problem in _tuples(tables["days"])
        }
        for day, indicator, subject, period, value, label in sorted(_tuples(tables["values"])):
            row = Value(indicator, self.spec.dataset, subject, period, value, label)
            snapshots[day].rows.setdefault(indicator, []).append(row)
        return {date.fromisoformat(day): snapshot for day, snapshot in snapshots.items()}


class PastOnlyReplay(AnalysisReplay):
    """An analysis whose signals never change as later periods arrive.

    It is computed once for each version of the inputs, and the result is cut at each day. The
    days on which a signal first appeared are added, so every alarm has its exact day.
    """

    def _compute(self, versions: list[list[date]]) -> dict[date, Snapshot]:
        ends, snapshots = super()._compute([days[-1:] for days in versions]), {}
        for days in versions:
            whole, version = ends[days[-1]], self.inputs.version(days[0])
            releases = [
                day
                for day in self.inputs.days
                if self.inputs.version(day) == version and day <= days[-1]
            ]
            signalled = sorted({row.period for rows in whole.rows.values() for row in rows})
            asked, shown = set(days), 0
            months = periods.months_in(whole.data_through) if whole.data_through else 0
            reached = self.inputs.data_through(releases, months)
            labels = sorted({*signalled, *filter(None, (*reached, whole.data_through))})
            for day, through in zip(releases, reached, strict=True):
                count = bisect_right(signalled, through or "")
                if day in asked or count != shown:
                    snapshots[day], shown = _cut(whole, through, labels), count
        return snapshots


def _cut(whole: Snapshot, through: str | None, labels: list[str]) -> Snapshot:
    """As it stood with data `through` one of the periods that `labels` has in order."""
    if not (through and whole.data_through):
        return Snapshot({}, None, None, whole.problem)
    through = min(through, whole.data_through)
    rows = {
        name: [row for row in series if row.period <= through]
        for name, series in whole.rows.items()
    }
    due, last_due = (
        periods.last_day(periods.next_expected(labels[: bisect_right(labels, period)]))
        for period in (through, whole.data_through)
    )
    return Snapshot(
        rows, through, whole.overdue_after and whole.overdue_after + (due - last_due), ""
    )


def replay_days(
    name: str,
    dataset: str,
    chosen: dict[str, Any],
    indicators: tuple[str, ...],
    days: tuple[date, ...],
    *frames: pd.DataFrame,
) -> Tables:
    """The task that computes an analysis's signals on each of some days.

    Calibrations are fitted on the whole sample, so a replay is given none.
    """
    request = partial(
        Request,
        dataset=dataset,
        settings=analysis_settings(name, chosen),
        executor=_cache_of(name, dataset),
        signals_only=True,
    )
    kinds: Sequence[Kind] = registry.analysis(name).kinds
    values, reached = [], []
    for day in days:
        known = {kind: _as_input(frame, day) for kind, frame in zip(kinds, frames, strict=True)}
        try:
            result = registry.entry_points(name).compute(request(inputs=Frames(known)))
        except (TooLittleDataError, InputError) as error:
            problem = str(error) if isinstance(error, InputError) else ""
            reached.append((str(day), "", "", problem))
            continue
        signals = result.values[result.values["indicator"].isin(indicators)]
        values.append(signals.dropna().assign(day=str(day)))
        reached.append((str(day), result.data_through or "", str(result.overdue_after or ""), ""))
    columns = ["day", "indicator", "subject", "period", "value", "label"]
    return {
        "values": pd.concat(values)[columns] if values else pd.DataFrame(columns=columns),
        "days": pd.DataFrame(reached, columns=["day", "data_through", "overdue_after", "problem"]),
    }


class _InMemoryTaskCache:
    """Results kept in this process, so that a day computes only what the day before did not."""

    def __init__(self) -> None:
        self._done: dict[str, Tables] = {}

    def map(
        self, function: Callable[..., Tables], tasks: Sequence[tuple[Any, ...]]
    ) -> list[Tables]:
        names = [fingerprint((function.__module__, function.__qualname__, task)) for task in tasks]
        due = {
            name: task for name, task in zip(names, tasks, strict=True) if name not in self._done
        }
        self._done.update(zip(due, InProcess().map(function, list(due.values())), strict=True))
        return [self._done[name] for name in names]


@lru_cache(maxsize=1)
def _cache_of(analysis: str, dataset: str) -> _InMemoryTaskCache:
    return _InMemoryTaskCache()


def _rows_released_by(frame: pd.DataFrame, hashes: "pd.Series[int]", day: date) -> Deferred:
    released = frame[RELEASED] <= pd.Timestamp(day)
    return Deferred(fingerprint(hashes[released].to_numpy()), lambda: frame[released])


def _as_input(frame: pd.DataFrame, day: date) -> pd.DataFrame:
    return frame[frame[RELEASED] <= pd.Timestamp(day)].drop(columns=RELEASED).reset_index(drop=True)


def _tuples(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*(frame[column].tolist() for column in frame), strict=True)
