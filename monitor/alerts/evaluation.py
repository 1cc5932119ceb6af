"""Evaluating every rule on what is stored, the monitor's checks of itself among them."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import pairwise, takewhile
from statistics import fmean
from typing import NamedTuple

import sqlalchemy as sa

from monitor.alerts.episodes import (
    CHANGED_RULE,
    FIRST_LOAD,
    OWN_CHECKS,
    Point,
    RuleEvaluation,
    RuleSeries,
    continued,
)
from monitor.alerts.rules import FAILURES, OVERDUE, REVISION, Rule, Rulebook
from monitor.analyses import registry
from monitor.analyses.contract import Headline
from monitor.engine.bridge import Cause
from monitor.overview.headlines import history_of
from monitor.store import alerts, jobs, runs
from monitor.store.alerts import Checkpoint, Episode, News, Part
from monitor.store.database import Database
from monitor.store.published import Published
from monitor.store.runs import Run

MOST_ATTEMPTS_COUNTED = 100
LONGEST_FAILURE = 1000

WITHDRAWN = "Its rule no longer applies to this."
_ALL_CLEAR = {
    OVERDUE: "The data is no longer overdue.",
    FAILURES: "This no longer fails.",
    REVISION: "A later run has taken its place.",
}
_NOT_MAILED: dict[str, tuple[News, ...]] = {
    WITHDRAWN: ("ended", "passed"),
    _ALL_CLEAR[REVISION]: ("ended",),
}

MOST_PARTS = 5  # of each indicator


class CheckResult(NamedTuple):
    dataset: str
    subject: str
    point: Point

    @classmethod
    def of(cls, dataset: str, subject: str, period: str, value: float, label: str) -> "CheckResult":
        return cls(dataset, subject, Point(period, value, value, label))


def days_overdue(runs: Iterable[Run], today: date) -> Iterator[CheckResult]:
    for run in runs:
        if run.data_through and run.overdue_after:
            days, due = (today - run.overdue_after).days, str(run.overdue_after)
            yield CheckResult.of(run.dataset, run.analysis, run.data_through, days, due)


def failures(
    connection: sa.Connection, rule_faults: Iterable[str], today: date
) -> list[CheckResult]:
    """For each thing that fails now, in how many of its job's last attempts it has.

    Failures are told apart by the place that they name, so that one file which stays broken
    neither alerts again nor hides the next failure.
    """
    counted = {_place(fault): (1, fault) for fault in rule_faults}
    for attempt in (each for each in jobs.last_finished(connection) if each.problems):
        recent = jobs.latest_attempts(connection, attempt.job, MOST_ATTEMPTS_COUNTED)
        for problem in attempt.problems:
            place = _place(problem)
            said = _storable(f"In the job {attempt.job}: {problem}")
            found = _failures_in_a_row(place, recent), said
            counted[place] = max(found, counted.get(place, found))
    return [CheckResult.of("", place, str(today), *found) for place, found in counted.items()]


def revisions(database: Database, before: Run, run: Run) -> Iterator[CheckResult]:
    """Each headline's largest revision, as a multiple of its mean move between two periods."""
    for headline in registry.analysis(run.analysis).headlines:
        old, new = (_levels(database, headline, each) for each in (before, run))
        moves = [abs(later - earlier) for earlier, later in pairwise(old.values())]
        if any(moves) and (common := sorted(old.keys() & new.keys(), reverse=True)):
            size, period = max((abs(new[each] - old[each]), each) for each in common)
            was, now = (format(levels[period], headline.number_format) for levels in (old, new))
            label = f"{headline.title} for {period} was {was} in run {before.id}, and is now {now}"
            subject = "/".join(filter(None, (headline.indicator, headline.subject)))
            yield CheckResult.of(run.dataset, subject, period, size / fmean(moves), label)


def _levels(database: Database, headline: Headline, run: Run) -> dict[str, float]:
    rows = history_of(Published(database, [run]), headline, run.dataset)
    return {row.period: row.value for row in rows if row.value is not None}


def _place(problem: str) -> str:
    return _storable(problem.partition(": ")[0])


def _storable(text: str) -> str:
    """A failure may quote a file's name or bytes, and must not fail every other alert with it."""
    return text[:LONGEST_FAILURE].replace("\0", "?").encode(errors="replace").decode()


def _failures_in_a_row(place: str, newest_first: Sequence[jobs.Attempt]) -> int:
    finished = (attempt for attempt in newest_first if attempt.finished_at)
    failed = takewhile(lambda attempt: place in map(_place, attempt.problems), finished)
    return sum(attempt.repeats for attempt in failed)


@dataclass
class AlertChanges:
    episodes: list[Episode] = field(default_factory=list)
    checkpoints: list[Checkpoint] | None = None  # all of them, if any has moved

    def __bool__(self) -> bool:
        return bool(self.episodes) or self.checkpoints is not None

    def save(self, connection: sa.Connection) -> None:
        for episode in self.episodes:
            alerts.save(connection, episode, _NOT_MAILED.get(episode.ending, ()))
        if self.checkpoints is not None:
            alerts.replace_checkpoints(connection, self.checkpoints)


def review(database: Database, book: Rulebook, now: datetime) -> AlertChanges:
    """What has changed since the rules were last judged. With no new run, no value is read."""
    with database.reading() as connection:
        return _Review(database, connection, book, now).changes()


class _Review:
    def __init__(
        self, database: Database, connection: sa.Connection, book: Rulebook, now: datetime
    ) -> None:
        self.database, self.connection, self.book, self.now = database, connection, book, now
        self.published = Published(database, runs.in_force(connection).values())
        self.checkpoints = alerts.list_checkpoints(connection)
        self.evaluated_runs = {checkpoint.run_id for checkpoint in self.checkpoints.values()}
        self.open: dict[str, list[Episode]] = defaultdict(list)
        for episode in alerts.open_episodes(connection):
            self.open[episode.rule].append(episode)

    def changes(self) -> AlertChanges:
        # A rule with a typing error keeps its alerts and its place until it is mended.
        spared = self.book.faults.keys() - self.book.rules.keys()
        checkpoints = {
            key: checkpoint
            for key, checkpoint in self.checkpoints.items()
            if checkpoint.rule in spared
        }
        episodes = list(self._withdrawn(spared))
        for rule in self.book.rules.values():
            episodes += self._checked(rule)
            for run in self._runs_of(rule):
                key = rule.name, run.analysis, run.dataset
                checkpoints[key] = Checkpoint(*key, rule.digest, run.id)
                if checkpoints[key] != self.checkpoints.get(key):
                    episodes += self._evaluated(rule, run, self.checkpoints.get(key))
        return AlertChanges(
            episodes, None if checkpoints == self.checkpoints else list(checkpoints.values())
        )

    def _runs_of(self, rule: Rule) -> Iterator[Run]:
        for run in self.published.runs.values():
            concerned = rule.indicator == REVISION or rule.analysis == run.analysis
            if concerned and rule.applies_to(run.dataset):
                yield run

    def _withdrawn(self, spared: set[str]) -> Iterator[Episode]:
        """Ends the episodes that no rule applies to any more, and leaves the others in `open`."""
        for name in sorted(self.open.keys() - spared):
            rule = self.book.rules.get(name)
            for episode in self.open.pop(name):
                same = rule and rule.indicator == episode.indicator
                if rule and same and rule.applies_to(episode.dataset, episode.subject):
                    self.open[name].append(episode)
                else:
                    yield episode.resolved(WITHDRAWN, self.now)

    def _evaluated(self, rule: Rule, run: Run, checkpoint: Checkpoint | None) -> list[Episode]:
        before = runs.get_run(self.connection, checkpoint.run_id) if checkpoint else None
        evaluation = RuleEvaluation(
            rule=rule,
            dataset=run.dataset,
            # A back-dated run's alerts are dated with it, so that `--as-of` finds them.
            moment=self.now if run.id in self.evaluated_runs else run.known_at,
            run_id=run.id,
            otherwise=self._cause(rule, run, checkpoint, before),
        )
        still_open = [each for each in self.open[rule.name] if each.dataset == run.dataset]
        if rule.indicator == REVISION:
            return self._revised(evaluation, before, run, still_open)
        earlier = RuleSeries.of_run(rule, self.database, before) if before else None
        changed = evaluation.advance(
            earlier, RuleSeries.of_run(rule, self.database, run), still_open
        )
        # An episode that was revised away keeps the parts of the run that raised it.
        return [
            with_parts(each, rule, self.published) if each.run_id == run.id else each
            for each in changed
        ]

    def _cause(
        self, rule: Rule, run: Run, checkpoint: Checkpoint | None, before: Run | None
    ) -> str:
        if checkpoint is None or before is None:
            return CHANGED_RULE if run.id in self.evaluated_runs else FIRST_LOAD
        suspects = {
            FIRST_LOAD: before.data_through is None,
            CHANGED_RULE: checkpoint.rule_digest != rule.digest,
            Cause.SETTINGS_OR_CODE: not _same_method(before, run),
            Cause.RE_ESTIMATION: before.calibration_id != run.calibration_id,
        }
        return next((cause for cause, guilty in suspects.items() if guilty), Cause.REVISED_DATA)

    def _revised(
        self, evaluation: RuleEvaluation, before: Run | None, run: Run, still_open: list[Episode]
    ) -> list[Episode]:
        """A revision is an event: it stands until the dataset's next inputs."""
        if before is None or before.input_version == run.input_version:
            return []
        own = (each for each in still_open if each.subject.startswith(f"{run.analysis}."))
        cause = Cause.REVISED_DATA if _same_method(before, run) else Cause.SETTINGS_OR_CODE
        results = _beyond(evaluation.rule, revisions(self.database, before, run))
        return [
            *(each.resolved(_ALL_CLEAR[REVISION], evaluation.moment) for each in own),
            *(evaluation.fired(each.subject, each.point, cause) for each in results),
        ]

    def _checked(self, rule: Rule) -> Iterator[Episode]:
        """The changes of a rule on the clock or the jobs, and not a run."""
        still_open = {(each.dataset, each.subject): each for each in self.open[rule.name]}
        if rule.indicator == OVERDUE:
            results = list(days_overdue(self.published.runs.values(), self.now.date()))
        elif rule.indicator == FAILURES:
            faults = self.book.faults.values()
            results = failures(self.connection, faults, self.now.date())
        else:
            return
        for dataset, subject, point in _beyond(rule, results):
            evaluation = RuleEvaluation(rule=rule, dataset=dataset, moment=self.now)
            found = evaluation.fired(subject, point, OWN_CHECKS)
            if (episode := still_open.pop((dataset, subject), None)) is None:
                yield found
            elif (episode.reading, episode.severity) != (found.reading, found.severity):
                yield continued(episode, found)
        for episode in still_open.values():
            yield episode.resolved(_ALL_CLEAR[rule.indicator], self.now)


def _same_method(before: Run, run: Run) -> bool:
    return (before.settings, before.code_version) == (run.settings, run.code_version)


def _beyond(rule: Rule, results: Iterable[CheckResult]) -> Iterator[CheckResult]:
    for each in results:
        if (
            rule.applies_to(each.dataset, each.subject)
            and rule.crossed(each.point.value) is not None
        ):
            yield each


def with_parts(episode: Episode, rule: Rule, published: Published) -> Episode:
    parts = (part for indicator in rule.behind for part in _largest(episode, indicator, published))
    return replace(episode, behind=tuple(parts))


def _largest(episode: Episode, indicator: str, published: Published) -> Iterator[Part]:
    prefix = f"{episode.subject}/" if episode.subject else ""
    rows = published.rows(
        indicator, dataset=episode.dataset, subject=f"{glob.escape(prefix)}*", period=episode.period
    )
    for row in sorted(rows, key=lambda row: -abs(row.value or 0))[:MOST_PARTS]:
        if row.value:
            part = row.subject.removeprefix(prefix)
            yield Part(indicator, part, row.label or part, row.value)
