"""How a rule's episodes begin, go on and end, in refreshes and backtests."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter

from monitor.alerts.rules import OWN, Rule, in_unit
from monitor.alerts.series import GONE, Point, RuleSeries, side_of, step_of
from monitor.analyses.contract import Unit
from monitor.core import periods
from monitor.engine.bridge import Cause
from monitor.overview.evidence import YEAR_RAN_OUT, Evidence
from monitor.store.alerts import Episode

STOPPED = "The series can no longer be measured."
# What can set an alert off, besides the `Cause`s that move a published figure.
FIRST_LOAD, CHANGED_RULE = "a first load", "a new or changed rule"
OWN_CHECKS = "the monitor's own checks"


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


def continue_episode(episode: Episode, latest: Episode) -> Episode:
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
                yield continue_episode(episode, latest)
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
        return step_of(self.points)

    def _side(self, at: int) -> bool | None:
        return side_of(self.evaluation.rule, self.points[at].value)
