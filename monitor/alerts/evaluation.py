"""Evaluating every rule on what is stored, and deciding which changes are worth a message.

A change that new software alone caused is stored and shown, but not sent. That covers new
code, new or changed default rules, a new analysis, and files that newer readers read again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

import sqlalchemy as sa

from monitor.alerts import checks
from monitor.alerts.checks import CheckResult, input_of
from monitor.alerts.episodes import (
    CHANGED_RULE,
    FIRST_LOAD,
    OWN_CHECKS,
    RuleEvaluation,
    continue_episode,
)
from monitor.alerts.idle import idle_rules
from monitor.alerts.rules import (
    FAILURES,
    HELD,
    IDLE,
    OVERDUE,
    OWN,
    REVISION,
    Rule,
    Rulebook,
    indicator_of,
)
from monitor.alerts.series import RuleSeries, loaded_series, series_scope
from monitor.alerts.track_record import worth_of
from monitor.core.jobs import JobReport
from monitor.core.notes import Note
from monitor.engine.bridge import Cause
from monitor.engine.planning import scope_of
from monitor.kinds import SERIES_POOL, Kind
from monitor.store import alerts, loads, runs
from monitor.store.alerts import Checkpoint, Episode, News
from monitor.store.database import Database
from monitor.store.published import Published
from monitor.store.runs import Run

WITHDRAWN = "Its rule no longer applies to this."
RETIRED = "Its dataset was retired, or has no data left."
NO_LONGER_NEWS = "It is no longer news."
_ALL_CLEAR = {
    OVERDUE: "The data is no longer overdue.",
    FAILURES: "This no longer fails.",
    HELD: "These rows are no longer held.",
    IDLE: "The rule is no longer idle.",
    REVISION: "A later run has taken its place.",
}
_ENDED: tuple[News, ...] = ("ended",)
_ENDINGS: tuple[News, ...] = (*_ENDED, "passed")
_ALL_NEWS: tuple[News, ...] = ("fired", *_ENDINGS)


@dataclass
class AlertChanges:
    """What one evaluation found, to be stored in one transaction.

    Attributes:
        episodes: Those that are new or changed, each with the news of it that is not to be sent.
        checkpoints: All of them, if any has moved.
        not_new: Runs that are an analysis's first, though their data is not new. They get no
            summary of a first load.
    """

    episodes: list[tuple[Episode, Collection[News]]] = field(default_factory=list)
    checkpoints: list[Checkpoint] | None = None
    not_new: set[tuple[str, str]] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.episodes) or self.checkpoints is not None

    def add(self, episodes: Iterable[Episode], not_sent: Collection[News] = ()) -> None:
        self.episodes += [(episode, not_sent) for episode in episodes]

    def save(self, connection: sa.Connection) -> None:
        for episode, not_sent in self.episodes:
            alerts.save(connection, episode, not_sent)
        if self.checkpoints is not None:
            alerts.replace_checkpoints(connection, self.checkpoints)
        if self.not_new:
            alerts.mark_summarised(connection, self.not_new - alerts.summarised(connection))


def evaluate(database: Database, book: Rulebook, now: datetime, crashes: JobReport) -> AlertChanges:
    """What has changed since the rules were last evaluated. With no new run, no value is read.

    A rule that crashes holds up no other. It goes into `crashes`, raises a `job-failed` alert,
    and is tried again from the same place next time.
    """
    with database.reading() as connection:
        return _Evaluator(database, connection, book, now).evaluate(crashes)


class _Evaluator:
    def __init__(
        self, database: Database, connection: sa.Connection, book: Rulebook, now: datetime
    ) -> None:
        self.database, self.connection, self.book, self.now = database, connection, book, now
        self.published = Published(database, runs.in_force(connection).values())
        self.checkpoints = alerts.list_checkpoints(connection)
        self.open = alerts.open_episodes(connection)
        self.changes = AlertChanges()
        self._gains: dict[tuple[int, int], bool] = {}  # by the ids of two runs
        defaults = {checkpoint.defaults_digest for checkpoint in self.checkpoints.values()}
        self.has_new_defaults = bool(defaults) and book.defaults_digest not in defaults

    def evaluate(self, crashes: JobReport) -> AlertChanges:
        # A rule with a typing error keeps its alerts and its place until it is mended.
        spared = self.book.faults.keys() - self.book.rules.keys()
        reached = {key: last for key, last in self.checkpoints.items() if last.rule in spared}
        by_rule = self._end_orphans(spared)
        # Failures come last, so that they include the crashes of the others.
        for rule in sorted(self.book.rules.values(), key=lambda rule: rule.indicator == FAILURES):
            for run in self._runs_of(rule):
                key = rule.name, run.analysis, run.dataset
                if key in self.checkpoints:
                    reached[key] = self.checkpoints[key]
                with crashes.catch(f"Rule {rule.name} on {run.dataset}"):
                    reached[key] = self._evaluate_run(rule, run, by_rule[rule.name])
            with crashes.catch(f"Rule {rule.name}"):
                if rule.series:
                    key = rule.name, rule.analysis, SERIES_POOL
                    if key in self.checkpoints:
                        reached[key] = self.checkpoints[key]
                    reached[key] = self._evaluate_series(rule, by_rule[rule.name])
                elif rule.indicator in (OVERDUE, HELD, IDLE, FAILURES):
                    self._evaluate_check(rule, by_rule[rule.name], crashes.problems)
        if reached != self.checkpoints:
            self.changes.checkpoints = list(reached.values())
        return self.changes

    def _runs_of(self, rule: Rule) -> Iterator[Run]:
        for run in self.published.runs.values():
            concerned = rule.indicator == REVISION or rule.analysis == run.analysis
            if concerned and rule.applies_to(run.dataset):
                yield run

    def _end_orphans(self, spared: set[str]) -> dict[str, list[Episode]]:
        """Ends the episodes whose rule or dataset has gone, and returns the others by rule."""
        kept: dict[str, list[Episode]] = defaultdict(list)
        for episode in self.open:
            rule, analysis = self.book.rules.get(episode.rule), _analysis_of(episode)
            same = rule is not None and rule.indicator == episode.indicator
            if analysis and (analysis, episode.dataset) not in self.published.runs:
                self.changes.add([episode.resolved(RETIRED, self.now)], _ENDINGS)
            elif rule and same and rule.applies_to(episode.dataset, episode.subject):
                kept[episode.rule].append(episode)
            elif episode.rule not in spared:
                self.changes.add([episode.resolved(WITHDRAWN, self.now)], _ENDINGS)
        return kept

    # Rules on a run's indicators

    def _evaluate_run(self, rule: Rule, run: Run, episodes: list[Episode]) -> Checkpoint:
        key = rule.name, run.analysis, run.dataset
        last = self.checkpoints.get(key)
        reached = Checkpoint(*key, rule.digest, self.book.defaults_digest, run.id)
        if reached == last:
            return reached
        before = self._run(last.run_id) if last and last.run_id else self._run_before(run)
        # A back-dated run's alerts are dated with it, so that `--as-of` finds them.
        moment = self.now if run in self._evaluated.values() else run.known_at
        blaming = partial(
            RuleEvaluation, rule=rule, dataset=run.dataset, moment=moment, run_id=run.id
        )
        episodes = [episode for episode in episodes if episode.dataset == run.dataset]
        if before and self._has_new_software(last, before, run):
            self._take_baseline(blaming(otherwise=Cause.SETTINGS_OR_CODE), before, run, episodes)
            return reached
        evaluation = blaming(otherwise=self._cause(rule, last, before, run))
        if rule.indicator != REVISION:
            self.changes.add(self._advance(evaluation, before, run, episodes), _never_sent(rule))
        elif before and before.input_version != run.input_version:
            self._alert_on_revisions(evaluation, before, run, episodes)
        return reached

    def _take_baseline(
        self, evaluation: RuleEvaluation, before: Run, run: Run, episodes: list[Episode]
    ) -> None:
        """Store a rule's alerts as new software sees them, and send only what new periods did."""
        if run.data_through and (before.analysis != run.analysis or not before.data_through):
            self.changes.not_new.add((run.analysis, run.dataset))
        if evaluation.rule.indicator == REVISION:
            return
        # A series may now reach further than it did, though the data does not.
        has_new_periods = (run.data_through or "") > (before.data_through or "")
        firing = {episode.id for episode in episodes if episode.state == "firing"}
        for episode in self._advance(
            evaluation, before if has_new_periods else None, run, episodes
        ):
            if episode.id in firing:
                is_news = episode.state == "firing" or (
                    has_new_periods and episode.run_id == run.id
                )
            else:
                is_news = episode.cause == Cause.NEW_DATA
            self.changes.add([episode], _never_sent(evaluation.rule) if is_news else _ALL_NEWS)

    def _advance(
        self, evaluation: RuleEvaluation, before: Run | None, run: Run, episodes: list[Episode]
    ) -> list[Episode]:
        """The episodes that began, changed or ended between two runs."""
        rule, changed = evaluation.rule, []
        earlier = (
            RuleSeries.of_run(rule, self.database, before) if before and before != run else None
        )
        latest = RuleSeries.of_run(rule, self.database, run)
        for episode in evaluation.advance(earlier, latest, episodes):
            # An episode that was revised away keeps the parts and record of the run that raised it.
            if episode.run_id == run.id:
                episode = self._explain(episode, rule)
            if episode.ending and indicator_of(rule.indicator).is_event:
                episode = replace(episode, ending=NO_LONGER_NEWS)
            changed.append(episode)
        return changed

    def _explain(self, episode: Episode, rule: Rule) -> Episode:
        """Add the banks or drivers behind an episode, and its rule's track record."""
        parts = (
            part
            for name in rule.behind
            for part in self.published.behind(
                name, dataset=episode.dataset, subject=episode.subject, period=episode.period
            )
        )
        record = worth_of(self.connection, rule, episode.dataset)
        return replace(episode, behind=tuple(parts), record=record)

    def _alert_on_revisions(
        self, evaluation: RuleEvaluation, before: Run, run: Run, episodes: list[Episode]
    ) -> None:
        """Raise alerts on what a run revised, and end those on the revisions of the run before."""
        results = list(_beyond(evaluation.rule, checks.revisions(self.database, before, run)))
        earlier = (episode for episode in episodes if _analysis_of(episode) == run.analysis)
        ended = (episode.resolved(_ALL_CLEAR[REVISION], evaluation.moment) for episode in earlier)
        self.changes.add(ended, _ENDED)
        cause = evaluation.otherwise
        self.changes.add(evaluation.fired(subject, point, cause) for _, subject, point in results)

    @cached_property
    def _evaluated(self) -> dict[tuple[str, str], Run]:
        """By analysis and dataset, the last run that any rule was evaluated on."""
        oldest_first = sorted(self.checkpoints.values(), key=lambda last: last.run_id or 0)
        ids = {(last.analysis, last.dataset): last.run_id for last in oldest_first}
        return {key: self._run(run_id) for key, run_id in ids.items() if run_id}

    def _run(self, run_id: int) -> Run:
        return runs.get_run(self.connection, run_id)

    def _run_before(self, run: Run) -> Run | None:
        """How far the data had been seen, for a rule or an analysis that is new to it."""
        if evaluated := self._evaluated.get((run.analysis, run.dataset)):
            return evaluated
        others = (other for other in self._evaluated.values() if input_of(other) == input_of(run))
        return next(others, None) if self.has_new_defaults else None

    def _has_new_software(self, last: Checkpoint | None, before: Run, run: Run) -> bool:
        """Whether the default rules, the analysis or the readers have changed between two runs."""
        if last.defaults_digest != self.book.defaults_digest if last else self.has_new_defaults:
            return True
        return before.code_version != run.code_version or (
            before.input_version != run.input_version
            and loads.only_completed(
                self.connection, run.dataset, before.last_load_id, run.last_load_id
            )
        )

    def _cause(self, rule: Rule, last: Checkpoint | None, before: Run | None, run: Run) -> str:
        """Why a period that was evaluated before may now come out differently."""
        if before is None or before.data_through is None:
            return FIRST_LOAD
        if rule.indicator != REVISION and (last is None or last.rule_digest != rule.digest):
            return CHANGED_RULE
        if before.settings != run.settings:
            return Cause.SETTINGS_OR_CODE
        if before.calibration_id != run.calibration_id:
            return Cause.RE_ESTIMATION
        if (before.id, run.id) not in self._gains:
            self._gains[before.id, run.id] = self._only_gained(before, run)
        return Cause.NEW_DATA if self._gains[before.id, run.id] else Cause.REVISED_DATA

    def _only_gained(self, before: Run, run: Run) -> bool:
        """Whether inputs were only added. A late driver moves the past, and revises nothing."""
        scopes = scope_of(before), scope_of(run)
        kinds = scopes[1].kinds
        if kinds[0] is not Kind.SERIES:  # too large to compare row by row, so by its version
            was, now = (scopes[1].by_kind(side.input_version) for side in (before, run))
            if was.get(kinds[0]) != now.get(kinds[0]):
                return False
            kinds = kinds[1:]
        from monitor.store.inputs import StoredInputs

        old, new = (
            {(kind, digest) for kind in kinds for digest in inputs.digests(kind)["digest"]}
            for inputs in (StoredInputs(self.database, scope) for scope in scopes)
        )
        # A longer list of entities regroups the banks, which restates their figures.
        return old < new and all(kind is not Kind.ENTITIES for kind, _ in new - old)

    # Rules on a loaded series

    def _evaluate_series(self, rule: Rule, episodes: list[Episode]) -> Checkpoint:
        key = rule.name, rule.analysis, SERIES_POOL
        scope, last = series_scope(self.connection, rule, self.now), self.checkpoints.get(key)
        version = scope.version(self.connection)
        through = last.data_through if last else None
        reached = Checkpoint(*key, rule.digest, self.book.defaults_digest, None, version, through)
        if reached != last:
            series = loaded_series(rule, self.database, scope)
            is_same_rule = last is not None and last.rule_digest == rule.digest
            cause = Cause.REVISED_DATA if through else FIRST_LOAD
            evaluation = RuleEvaluation(
                rule=rule,
                dataset=SERIES_POOL,
                moment=self.now,
                otherwise=cause if is_same_rule else CHANGED_RULE,
            )
            before = RuleSeries({}, through) if is_same_rule else None
            changed = evaluation.advance(before, series, episodes)
            self.changes.add([self._explain(episode, rule) for episode in changed])
            reached = reached._replace(data_through=series.data_through)
        return reached

    # The monitor's checks of itself

    def _evaluate_check(self, rule: Rule, episodes: list[Episode], crashes: list[Note]) -> None:
        today = self.now.date()
        results: Iterable[CheckResult]
        if rule.indicator == OVERDUE:
            results = checks.days_overdue(self.published.runs.values(), today)
        elif rule.indicator == HELD:
            results = checks.held_rows(loads.holds(self.connection))
        elif rule.indicator == IDLE:
            results = idle_rules(self.book, self.published, self.now)
        else:
            results = checks.failures(
                self.connection, [*self.book.faults.values(), *crashes], today
            )
        still_open = {(episode.dataset, episode.subject): episode for episode in episodes}
        changed = []
        for dataset, subject, point in _beyond(rule, results):
            evaluation = RuleEvaluation(rule=rule, dataset=dataset, moment=self.now)
            fired = evaluation.fired(subject, point, OWN_CHECKS)
            if (episode := still_open.pop((dataset, subject), None)) is None:
                changed.append(fired)
            elif (episode.reading, episode.severity) != (fired.reading, fired.severity):
                self.changes.add([continue_episode(episode, fired)])
        all_clear = _ALL_CLEAR[rule.indicator]
        changed += [episode.resolved(all_clear, self.now) for episode in still_open.values()]
        for episode in changed:
            self.changes.add([episode], _ALL_NEWS if self._deadline_has_moved(episode) else ())

    def _deadline_has_moved(self, episode: Episode) -> bool:
        """Whether new code, and not the data or the date, began or ended an overdue alert."""
        if episode.indicator != OVERDUE:
            return False
        run = self.published.runs[episode.subject, episode.dataset]
        before = self._run_before(run)
        if before is None or before.code_version == run.code_version:
            return False
        if before.data_through not in (None, run.data_through):
            return False
        was_overdue, is_firing = before.is_overdue(self.now.date()), episode.state == "firing"
        return not (was_overdue and is_firing and before.analysis == run.analysis)


def _never_sent(rule: Rule) -> tuple[News, ...]:
    """The news of a rule's alerts that nobody is told: an event cannot be over."""
    return _ENDED if indicator_of(rule.indicator).is_event else ()


def _analysis_of(episode: Episode) -> str | None:
    """The analysis whose run an alert is about, if it is about one."""
    if episode.indicator in (OVERDUE, REVISION):
        return episode.subject.partition(".")[0]
    return episode.analysis if episode.analysis != OWN and episode.run_id else None


def _beyond(rule: Rule, results: Iterable[CheckResult]) -> Iterator[CheckResult]:
    for result in results:
        is_beyond = rule.crossed(result.point.value) is not None
        if is_beyond and rule.applies_to(result.dataset, result.subject):
            yield result
