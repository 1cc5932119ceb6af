"""What a rule reads, and how its episodes begin, go on and end, in refreshes and backtests."""

import glob
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from monitor.alerts.rules import OWN, Rule, in_unit
from monitor.analyses.contract import Absence, Unit
from monitor.core import periods
from monitor.core.percentiles import past_only_percentiles
from monitor.engine.bridge import Cause
from monitor.kinds import SERIES_POOL, Kind
from monitor.overview.evidence import HELD, REASONS, YEAR_RAN_OUT, Evidence
from monitor.store import loads
from monitor.store.alerts import Episode
from monitor.store.database import Database
from monitor.store.observations import Scope
from monitor.store.published import Published, Value
from monitor.store.runs import Run

# A series labelled by days has stopped after two of its own steps, or after this if longer.
SHORTEST_GAP = timedelta(days=120)
MOST_POINTS_A_YEAR = 12  # of a series of filings

STOPPED = "The series can no longer be measured."
# How an alert about one bank ends when that bank is gone.
GONE: dict[str | None, str] = {
    Absence.FAILED: "The bank has failed.",
    Absence.LAPSED: "The bank has been absent for a year, so nothing more is known of it.",
}
# What can set an alert off, besides the `Cause`s that move a published figure.
FIRST_LOAD, CHANGED_RULE = "a first load", "a new or changed rule"
OWN_CHECKS = "the monitor's own checks"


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
        """`rows` are those of the rule's subjects, in the order of subject and period."""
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
        ahead, step = sorted(points, reverse=True), _step_of(measured)  # the next period is last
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
            following = periods.shift(points[-1].period, _step_of(points))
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


def _step_of(series: Sequence[Point | Value]) -> int:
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
    changes, step = [], _step_of(rows)
    for at, row in enumerate(rows):
        if periods.months_in(row.period):
            earlier = levels.get(periods.shift(row.period, -lag * step))
        else:
            earlier = rows[at - lag].value if at >= lag else None
        changes.append(None if earlier is None or row.value is None else row.value - earlier)
    return changes


@dataclass(frozen=True, kw_only=True)
class RuleEvaluation:
    """One rule, evaluated on one run of a dataset."""

    rule: Rule
    dataset: str
    moment: datetime
    run_id: int | None = None
    # What is to blame for a change in a period that had been judged before.
    otherwise: str = Cause.REVISED_DATA

    def advance(
        self, before: RuleSeries | None, rule_series: RuleSeries, open_episodes: Iterable[Episode]
    ) -> list[Episode]:
        """The episodes that are new or have changed between two runs' series."""
        by_subject = {episode.subject: episode for episode in open_episodes}
        changes: list[Episode] = []
        rule_series = rule_series.kept_open(self.rule, by_subject, before)
        for subject in sorted(rule_series.series):
            series = _SubjectSeries(
                evaluation=self,
                subject=subject,
                points=rule_series.series[subject],
                evidence=rule_series.evidence,
                seen=rule_series.count_seen(subject, before),
                stopped=rule_series.has_stopped(subject),
            )
            changes += series.changes(by_subject.get(subject))
        return changes

    def fired(self, subject: str, point: Point, cause: str) -> Episode:
        """The episode that a point beyond the threshold would begin."""
        rule, threshold = self.rule, self.rule.crossed(point.value)
        assert threshold is not None
        named = rule.series or " ".join(filter(None, (rule.indicator, subject)))
        value = in_unit(rule.indicator, rule.measured, point.value)
        plain = f"The {rule.measured} of {named} was {value} in {point.period}."
        reading = rule.reading.format(
            **point._asdict(),
            points=Unit.POINTS.change(point.value),
            threshold=threshold,
            dataset=self.dataset,
            subject=subject,
        )
        return Episode(
            rule=rule.name,
            dataset=self.dataset,
            subject=subject,
            indicator=rule.indicator,
            title=rule.heading,
            severity=rule.severity,
            state="firing",
            cause=str(cause),
            first_period=point.period,
            period=point.period,
            value=point.value,
            threshold=threshold,
            measure=rule.measured,
            reading=reading or plain,
            kind="" if rule.analysis == OWN else rule.kind,
            briefing_only=rule.briefing_only,
            run_id=self.run_id,
            changed_at=self.moment,
            fired_at=self.moment,
        )


def continued(episode: Episode, latest: Episode) -> Episode:
    """An open episode with its latest figures. Once it has fired, it is never pending again."""
    moment = max(latest.changed_at, episode.changed_at)
    first = min(episode.first_period, latest.first_period)
    latest = replace(latest, id=episode.id, first_period=first, changed_at=moment)
    if episode.fired_at is None:
        return latest
    state = "firing" if latest.state == "pending" else latest.state
    return replace(latest, state=state, cause=episode.cause, fired_at=episode.fired_at)


@dataclass(frozen=True, kw_only=True)
class _SubjectSeries:
    evaluation: RuleEvaluation
    subject: str
    points: Sequence[Point]
    evidence: Evidence
    seen: int  # points from this one on are newly arrived
    stopped: bool

    def changes(self, episode: Episode | None) -> Iterator[Episode]:
        last = len(self.points) - 1
        # Where the open episode left off; or the next point, if its period is no longer given.
        anchor = last
        if episode:
            anchor = min(last, bisect_left(self.points, episode.period, key=attrgetter("period")))
            if anchor < 0 or self._side(anchor) is not episode.is_above:
                is_withdrawn = anchor < 0 or self.points[anchor].period < episode.period
                gone = GONE.get(self.evidence.absence_of(self.subject, episode.period), STOPPED)
                ending = gone if is_withdrawn else self._ending_at(anchor)
                yield episode.resolved(ending, self.evaluation.moment)
                episode = None
        for spell in self._spells(min(anchor, self.seen)):
            crossed = [at for at in spell if not self.points[at].kept]
            if episode and anchor in spell and not (crossed and crossed[-1] >= anchor):
                # Its own period no longer crosses, so it has no newer figure to give.
                if ending := self._ending_after(spell):
                    yield episode.resolved(ending, self.evaluation.moment)
                continue
            latest = self._episode(spell, crossed[-1])
            if episode and anchor in spell:
                yield continued(episode, latest)
            # One that is over is told only if it is news, and not history or rewritten history.
            elif latest.state != "resolved" or (latest.fired_at and crossed[-1] >= self.seen):
                yield latest

    def _spells(self, start: int) -> Iterator[range]:
        """The unbroken stays beyond one threshold that reach `start` or come later."""
        while start > 0 and self._carries_on(start):
            start -= 1
        while 0 <= start < len(self.points):
            stop = start + 1
            while stop < len(self.points) and self._carries_on(stop):
                stop += 1
            if self._side(start) is not None:
                yield range(start, stop)
            start = stop

    def _episode(self, spell: range, last_crossed: int) -> Episode:
        persistence = self.evaluation.rule.persistence
        cause = self._cause(spell[:persistence][-1])
        episode = self.evaluation.fired(self.subject, self.points[last_crossed], cause)
        episode = replace(episode, first_period=self.points[spell.start].period)
        if len(spell) < persistence:
            episode = replace(episode, state="pending", fired_at=None)
        if ending := self._ending_after(spell):
            return episode.resolved(ending, episode.changed_at)
        if doubt := self.points[spell[-1]].kept:
            return replace(episode, reading=f"{episode.reading} It stays open, since {doubt}.")
        return episode

    def _ending_after(self, spell: range) -> str:
        """How a stay ended; empty if it goes on."""
        is_last = spell.stop == len(self.points)
        if is_last and not self.stopped:
            return ""
        last = self.points[spell[-1]]
        following = periods.shift(last.period, self._step)
        if gone := GONE.get(self.evidence.absence_of(self.subject, following)):
            return gone
        if last.kept and self.evidence.has_lapses(following):
            return f"It ends in {following}. {YEAR_RAN_OUT}"
        return STOPPED if is_last else self._ending_at(spell.stop)

    def _ending_at(self, at: int) -> str:
        """The sentence that says why a stay ended at a point."""
        point, rule = self.points[at], self.evaluation.rule
        if gone := GONE.get(self.evidence.absence_of(self.subject, point.period)):
            return gone
        if at and self._side(at) is not None and self._side(at) is self._side(at - 1):
            return f"The series has a gap before {point.period}, from which it is counted afresh."
        if self.evidence.is_break(self.subject, point.period):
            return f"The definition changed in {point.period}, so it can no longer be compared."
        when = f"{point.period}, after a gap" if at > 0 and not self._follows(at) else point.period
        value = in_unit(rule.indicator, rule.measured, point.value)
        # Many signals are zero when all is quiet, and that figure would tell a reader nothing.
        now = f": the {rule.measured} is {value}" if point.value else ""
        return f"With {self._cause(at)}, it is over in {when}{now}."

    def _cause(self, at: int) -> str:
        return Cause.NEW_DATA if at >= self.seen else self.evaluation.otherwise

    def _carries_on(self, at: int) -> bool:
        side = self._side(at)
        return side is not None and side is self._side(at - 1) and self._follows(at)

    def _follows(self, at: int) -> bool:
        last_skipped = periods.shift(self.points[at - 1].period, self._step - 1)
        return periods.follows(last_skipped, self.points[at].period)

    @cached_property
    def _step(self) -> int:
        return _step_of(self.points)

    def _side(self, at: int) -> bool | None:
        return side_of(self.evaluation.rule, self.points[at].value)
