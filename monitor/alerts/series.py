"""What a rule reads: the points that it measures, kept going where their end is in doubt."""

import glob
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from monitor.alerts.rules import Rule
from monitor.analyses.contract import Absence
from monitor.core import periods
from monitor.core.percentiles import past_only_percentiles
from monitor.kinds import SERIES_POOL, Kind
from monitor.overview.evidence import HELD, REASONS, Evidence
from monitor.store import loads
from monitor.store.alerts import Episode
from monitor.store.database import Database
from monitor.store.observations import Scope
from monitor.store.published import Published, Value
from monitor.store.runs import Run

# A series labelled by days has stopped after two of its own steps, or after this if longer.
SHORTEST_GAP = timedelta(days=120)
MOST_POINTS_A_YEAR = 12  # of a series of filings
# How an alert about one bank ends when that bank is gone.
GONE: dict[str | None, str] = {
    Absence.FAILED: "The bank has failed.",
    Absence.LAPSED: "The bank has been absent for a year, so nothing more is known of it.",
}


class Point(NamedTuple):
    period: str
    value: float  # the level, change or percentile that is compared with the threshold
    level: float
    label: str
    # Why an alert stays open in a period that does not cross. The value is then the last that did.
    kept: str = ""


@dataclass(frozen=True)
class RuleSeries:
    series: Mapping[str, Sequence[Point]]  # by subject, oldest first
    data_through: str | None
    rows: Mapping[str, Sequence[Value]] = field(default_factory=dict)  # what was measured
    evidence: Evidence = field(default_factory=Evidence)

    @classmethod
    def of(
        cls,
        rule: Rule,
        rows: Iterable[Value],
        data_through: str | None,
        evidence: Evidence | None = None,
    ) -> "RuleSeries":
        """Measure the rows of a rule's subjects, which are in the order of subject and period."""
        by_subject = {
            key: list(of_subject) for key, of_subject in groupby(rows, attrgetter("subject"))
        }
        series = {subject: _measure(rule, of_subject) for subject, of_subject in by_subject.items()}
        return cls(series, data_through, by_subject, evidence or Evidence())

    @classmethod
    def of_run(cls, rule: Rule, database: Database, run: Run) -> "RuleSeries":
        published = Published(database, [run])
        rows = published.rows(rule.indicator, subject=rule.subject)
        return cls.of(rule, rows, run.data_through, Evidence.of(rule.indicator, published, run))

    def kept_open(
        self, rule: Rule, episodes: Mapping[str, Episode], before: "RuleSeries | None"
    ) -> "RuleSeries":
        """Carry each alert's last point through the periods that give no evidence of its end.

        Args:
            rule: The rule whose thresholds apply.
            episodes: Its open alerts, by subject.
            before: What was seen last time. Older points than a year's before that are settled.
        """
        series = {}
        for subject in self.series.keys() | episodes.keys():
            points, episode = self.series.get(subject, ()), episodes.get(subject)
            start = self.count_seen(subject, before)
            if episode:
                start = min(start, bisect_left(points, episode.period, key=attrgetter("period")))
            start = max(0, start - MOST_POINTS_A_YEAR - rule.persistence)
            series[subject] = [*points[:start], *self._kept_points(rule, subject, start, episode)]
        return replace(self, series=series)

    def _kept_points(
        self, rule: Rule, subject: str, start: int, episode: Episode | None
    ) -> Iterator[Point]:
        """A subject's points from one on, with a kept one wherever an ending is in doubt."""
        measured = self.series.get(subject, ())
        points = {point.period: point for point in measured[start:]}
        ahead, step = sorted(points, reverse=True), step_of(measured)  # the next period is last
        firing: Point | None = None  # the last point of a stay that has lasted long enough to fire
        side, length = None, 0
        # An open alert is firing in its own period, whatever has been withdrawn from it since.
        fired_in = episode.period if episode and episode.fired_at else None
        if fired_in and fired_in not in points:
            ahead = sorted([*ahead, fired_in], reverse=True)
        while ahead:
            period = ahead.pop()
            point = points.get(period)
            if episode and period == fired_in:
                firing = Point(period, episode.value, episode.value, "")
                side, length = episode.is_above, rule.persistence
            now = side_of(rule, point.value) if point else None
            if firing and now is not side and (doubt := self._doubt(rule, subject, period, side)):
                point, now = firing._replace(period=period, kept=doubt), side
            side, length = now, length + 1 if now is side else 1
            firing = point if side is not None and length >= rule.persistence else None
            if point:
                yield point
            if firing and periods.months_in(period):
                following = periods.shift(period, step)
                is_skipped = not ahead or following < ahead[-1]
                if is_skipped and following <= (self.data_through or ""):
                    ahead.append(following)

    def _doubt(self, rule: Rule, subject: str, period: str, side: bool | None) -> str:
        """Why a period does not show that an alert on one side is over; empty if it does."""
        evidence, rows = self.evidence, self.rows.get(subject, ())
        absence = evidence.absence_of(subject, period)
        if not absence and all(row.period < period for row in rows) and evidence.is_held(subject):
            absence = HELD
        if absence in GONE:
            return ""
        if absence:
            return f"the bank is absent in {period} ({REASONS[absence][0]})"
        if (companion := evidence.with_absent(subject, period)) is not None:
            row = Value(rule.indicator, "", subject, period, companion, "")
            measured = _measure(rule, [*(old for old in rows if old.period < period), row])[-1:]
            if any(at.period == period and side_of(rule, at.value) is side for at in measured):
                absent = evidence.who_is_absent(period)
                return f"it still holds in {period} with {absent} counted at their last filings"
        return evidence.coverage_gap(subject, period)

    @property
    def is_live(self) -> bool:
        return not all(map(self.has_stopped, self.series))

    def has_stopped(self, subject: str) -> bool:
        """Whether the dataset has gone on without this series, as when a bank has left."""
        points = self.series.get(subject)
        if not points or self.data_through is None:
            return True
        last = periods.last_day(points[-1].period)
        if periods.months_in(points[-1].period):
            following = periods.shift(points[-1].period, step_of(points))
            return periods.last_day(following) <= periods.last_day(self.data_through)
        stride = last - periods.last_day(points[-2:][0].period)
        return periods.first_day(self.data_through) - last > max(2 * stride, SHORTEST_GAP)

    def count_seen(self, subject: str, before: "RuleSeries | None") -> int:
        """How many of a subject's points are not news. In a first load, all are history."""
        points = self.series.get(subject, ())
        if before is None or before.data_through is None:
            return len(points)
        earlier = before.series.get(subject)
        reach = periods.last_day(earlier[-1].period if earlier else before.data_through)
        return bisect_right(points, reach, key=lambda point: periods.last_day(point.period))


def side_of(rule: Rule, value: float) -> bool | None:
    """True above a rule's range, False below it, None within."""
    threshold = rule.crossed(value)
    return None if threshold is None else value > threshold


def step_of(series: Sequence[Point | Value]) -> int:
    return periods.step_of([point.period for point in series])


def measured_series(
    rule: Rule, published: Published, episode: Episode, moment: datetime
) -> list[Point]:
    """What the rule measures of an episode's series; nothing for the monitor's own checks."""
    if rule.series:
        with published.database.reading() as connection:
            scope = series_scope(connection, rule, moment)
        return list(loaded_series(rule, published.database, scope).series.get(rule.series, ()))
    subject = glob.escape(episode.subject)
    return _measure(rule, published.rows(rule.indicator, dataset=episode.dataset, subject=subject))


def series_scope(connection: sa.Connection, rule: Rule, moment: datetime) -> Scope:
    """What was known at a moment of the loaded series that a rule names."""
    return Scope(
        dataset=SERIES_POOL,
        kinds=(Kind.SERIES,),
        series=(rule.series,),
        known_at=moment,
        last_load_id=loads.last_load_id(connection),
    )


def loaded_series(rule: Rule, database: Database, scope: Scope) -> RuleSeries:
    from monitor.store.inputs import StoredInputs

    observations = StoredInputs(database, scope).observations(Kind.SERIES)
    days = [date.fromisoformat(observation.period) for observation in observations]
    rows = [
        Value(rule.indicator, SERIES_POOL, rule.series, period, observation.value, "")
        for period, observation in zip(period_labels(days), observations, strict=True)
    ]
    return RuleSeries.of(rule, rows, rows[-1].period if rows else None)


def period_labels(days: Sequence[date]) -> list[str]:
    """The labels of the longest periods that start on these days, by which a series is stored."""
    monthly = all(day.day == 1 for day in days)
    fitting = (n for n in (12, 3, 1) if monthly and all((day.month - 1) % n == 0 for day in days))
    months = next(fitting, 0)
    return [periods.containing(day, months) for day in days]


def _measure(rule: Rule, rows: Sequence[Value]) -> list[Point]:
    """The level, change or percentile that a rule compares, for each row that has one."""
    measures = [row.value for row in rows]
    if rule.measure == "percentile":
        measures = past_only_percentiles(measures)
    elif rule.measure == "change":
        measures = _changes(rows, rule.lag)
    return [
        Point(row.period, measure, row.value, row.label)
        for row, measure in zip(rows, measures, strict=True)
        if measure is not None and row.value is not None
    ]


def _changes(rows: Sequence[Value], lag: int) -> list[float | None]:
    """Each row's change over `lag` periods.

    Calendar periods are counted on the calendar, so a gap gives no change; epochs in order.
    """
    levels = {row.period: row.value for row in rows}
    changes, step = [], step_of(rows)
    for at, row in enumerate(rows):
        if periods.months_in(row.period):
            earlier = levels.get(periods.shift(row.period, -lag * step))
        else:
            earlier = rows[at - lag].value if at >= lag else None
        changes.append(None if earlier is None or row.value is None else row.value - earlier)
    return changes
