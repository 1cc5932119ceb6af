"""A backtest from end to end: replay each dataset, score each rule, keep the records."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256
from importlib.resources import files
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from monitor.alerts.episodes import RuleEvaluation
from monitor.alerts.rules import OWN, Rule, Rulebook, find_indicator
from monitor.alerts.series import Point, RuleSeries, series_scope
from monitor.alerts.track_record import STRESS_EVENT, TrackRecord
from monitor.analyses import registry
from monitor.backtest import pooling
from monitor.backtest.records import RuleRecord, ThresholdScore, method_of, stored_records
from monitor.backtest.replay import AnalysisReplay, PastOnlyReplay, Replay, SeriesReplay, Snapshot
from monitor.backtest.scoring import Alarm, Scorer
from monitor.core import periods
from monitor.core.arrays import Floats
from monitor.core.clock import start_of
from monitor.core.jobs import JobReport, step
from monitor.engine import planning
from monitor.engine.computing import task_cache
from monitor.errors import MonitorError
from monitor.overview.evidence import Evidence
from monitor.settings import Settings
from monitor.settings.alerts import Event, events_of
from monitor.store import loads
from monitor.store.alerts import Episode
from monitor.store.backtests import POOLED, add_records
from monitor.store.database import Database
from monitor.store.published import Published
from monitor.store.runs import RunSpec

SWEEP_QUANTILES = (0, 0.4, 0.6, 0.8, 0.9, 0.96)  # of the values beyond the median


class Trial(NamedTuple):
    """One rule replayed on one dataset, and ready to be scored."""

    replay: Replay
    daily: dict[date, RuleSeries]
    scorer: Scorer
    alarms: list[Alarm]

    @property
    def days(self) -> list[date]:
        """The days replayed on which the rule had a series to judge."""
        return sorted(self.daily.keys() & self.scorer.covered)


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """Replays rules and stores their records. It publishes no run and sends nothing."""

    database: Database
    settings: Settings
    book: Rulebook
    now: datetime
    every_release: bool = False
    crises: Sequence[Event] = ()  # by country; without any, those of the last pooled record

    def run(self, rules: Sequence[Rule], datasets: str, report: JobReport) -> list[RuleRecord]:
        """The records of some rules on the datasets that match a glob."""
        records = []
        for rule in rules:
            if rule.series:
                with report.catch(rule.name), step(f"Replaying {rule.series}"):
                    records += self._of_series(rule, report)
            elif rule.analysis != OWN and not find_indicator(rule.indicator).signal:
                report.note(f"{rule.name} cannot be replayed: {rule.indicator} is not a signal.")
        for spec in self._specs(datasets):
            concerned = [rule for rule in rules if _concerns(rule, spec)]
            what = f"{spec.analysis} {spec.dataset}"
            if concerned:
                with report.catch(what), step(f"Replaying {what}"):
                    replay = self._replay(spec)
                    made_from = spec.input_version, method_of(spec)
                    records += self._score(concerned, replay, made_from, report)
                    report.did(f"Replayed {len(replay.snapshots):,} days of {what}.")
        for name in registry.NAMES if fnmatchcase(POOLED, datasets) else ():
            concerned = [
                rule
                for rule in rules
                if rule.analysis == name and find_indicator(rule.indicator).signal
            ]
            with report.catch(f"{name} in {POOLED}"):
                records += self._score_pooled(name, concerned, report)
        return records

    def _specs(self, pattern: str) -> list[RunSpec]:
        with self.database.reading() as connection:
            now = loads.present(connection, self.now)
            specs = [
                planning.spec_at(connection, self.settings, name, dataset, now)
                for name in registry.NAMES
                for dataset in planning.datasets(connection, self.settings, name)
                if fnmatchcase(dataset, pattern)
            ]
        return [spec for spec in specs if spec]

    def _of_series(self, rule: Rule, report: JobReport) -> list[RuleRecord]:
        with self.database.reading() as connection:
            scope = series_scope(connection, rule, self.now)
            version = scope.version(connection)
        replay = SeriesReplay(self.database, scope, rule.indicator)
        self._cover(replay, [rule])
        return self._score([rule], replay, (version, ""), report)

    def _replay(self, spec: RunSpec, further: Sequence[Rule] = ()) -> Replay:
        # All of the dataset's rules, so that a rule's record does not depend on which were asked.
        rules = [r for r in self.book.rules.values() if _concerns(r, spec) or r in further]
        read = {rule.indicator for rule in rules}
        indicators = tuple(sorted(read.union(*(Evidence(name).indicators for name in read))))
        executor = task_cache(self.settings, spec, _namespace())
        if registry.analysis(spec.analysis).past_only and not self.every_release:
            replay: Replay = PastOnlyReplay(self.database, spec, indicators, executor)
            self._cover(replay, [])
        else:
            replay = AnalysisReplay(self.database, spec, indicators, executor)
            self._cover(replay, rules)
        executor.forget_unused()
        return replay

    def _cover(self, replay: Replay, rules: Sequence[Rule]) -> None:
        """Replay each month's last release, and enough others to pin firings to their days."""
        monthly = {(day.year, day.month): day for day in replay.inputs.days}
        days = replay.inputs.days if self.every_release else list(monthly.values())
        while days:
            replay.cover(days)
            days = [day for rule in rules for day in _halfway_before_firings(rule, replay)]

    def _score_pooled(
        self, name: str, rules: Sequence[Rule], report: JobReport
    ) -> list[RuleRecord]:
        """Score an analysis's rules on the crises of every country that is loaded."""
        pooled = registry.analysis(name).pooled
        if not (pooled and rules and (crises := self.crises or self._last_crises(name))):
            return []
        with self.database.reading() as connection:
            now = loads.present(connection, self.now)
            countries = pooled(self.settings.of_analysis(name))
            spec_of = partial(planning.spec_at, connection, self.settings, name)
            specs = [spec for country in countries if (spec := spec_of(country, now))]
        with step(f"Replaying {name} in {len(specs)} countries"):
            replays = [self._replay(spec, rules) for spec in specs]
        records = []
        for rule in rules:
            if trials := list(
                filter(None, (self._trial(rule, replay, crises) for replay in replays))
            ):
                records.append(self._record(rule, POOLED, trials, crises))
        if records:
            report.did(f"Replayed {name} in {len(specs)} countries.")
            loaded = {spec.dataset for spec in specs}
            if unknown := sorted({code for c in crises for code in c.datasets} - loaded):
                listed = ", ".join(unknown).upper()
                report.note(f"Crises are left out, since no data is loaded for {listed}.")
        return self._store(POOLED, records)

    def _last_crises(self, analysis: str) -> list[Event]:
        """The list that an analysis's pooled record was last scored on, if it has one."""
        records = stored_records(self.database, self.book, self.now)
        pooled = [r for r in records if (r.analysis, r.dataset) == (analysis, POOLED)]
        return max(pooled, key=lambda record: record.computed_at).events if pooled else []

    def _score(
        self, rules: Sequence[Rule], replay: Replay, made_from: tuple[str, str], report: JobReport
    ) -> list[RuleRecord]:
        """Score rules on a replay, which is `made_from` a version of the inputs and a method."""
        records = []
        for rule in rules:
            with report.catch(f"{rule.name} on {replay.dataset or rule.series}"):
                if trial := self._trial(rule, replay):
                    events = trial.scorer.events
                    records.append(self._record(rule, replay.dataset, [trial], events, *made_from))
                else:
                    where = replay.dataset or rule.series
                    report.note(f"{rule.name} never had a value to judge in {where}.")
        return self._store(replay.dataset, records)

    def _store(self, dataset: str, records: list[RuleRecord]) -> list[RuleRecord]:
        with self.database.writing() as connection:
            by_rule = {record.rule: record.model_dump_json() for record in records}
            add_records(connection, dataset, by_rule, self.now)
        return records

    def _trial(self, rule: Rule, replay: Replay, crises: Sequence[Event] = ()) -> Trial | None:
        """Replay a rule on one dataset. Any `crises` take the place of its usual events."""
        daily = replay.series_by_day(rule)
        if not (covered := days_covered(daily, replay.snapshots)):
            return None
        days = rule.outcome.within_days if rule.outcome else self.settings.warning_days
        scorer = Scorer(
            events=events_of(crises, replay.dataset) if crises else self._events(rule, replay),
            window=timedelta(days=pooling.WINDOW_DAYS if crises else days),
            covered=covered,
            # An outcome is known only as far as the data goes.
            today=covered[-1] if rule.outcome else self.now.date(),
        )
        return Trial(replay, daily, scorer, alarms_of(rule, replay.dataset, daily))

    def _record(
        self,
        rule: Rule,
        dataset: str,
        trials: Sequence[Trial],
        events: Sequence[Event],
        version: str = "",
        method: str = "",
    ) -> RuleRecord:
        """The record of one trial, or of all countries' together if the dataset is `POOLED`."""
        notes = [note for trial in trials for note in _failures(trial.replay)]
        if dataset == POOLED:
            score = pooling.pooled_score([(trial.scorer, trial.alarms) for trial in trials])
            alarms = [
                alarm.model_copy(update={"subject": trial.replay.dataset.upper()})
                for trial in trials
                for alarm in trial.alarms
            ]
            notes.append(f"{rule.name}: {pooling.recent_record(alarms, score)}")
            data, outcome, tried = f"{len(trials)} countries", pooling.CRISIS, []
        else:
            [(_, daily, scorer, alarms)] = trials
            score, tried = scorer.score(alarms), list(sweep(rule, dataset, daily, scorer))
            data = dataset or rule.series
            outcome = rule.outcome.title if rule.outcome else STRESS_EVENT
        assert score.p_value is not None
        first = min(trial.scorer.covered[0] for trial in trials)
        last = max(trial.scorer.covered[-1] for trial in trials)
        return RuleRecord(
            rule=rule.name,
            title=rule.heading,
            condition=rule.condition,
            rule_digest=rule.condition_digest,
            analysis=rule.analysis,
            dataset=dataset,
            input_version=version,
            method=method,
            computed_at=self.now,
            events=list(events),
            warning_days=trials[0].scorer.window.days,
            watched_from=first,
            watched_until=last,
            days_replayed=sum(len(trial.days) for trial in trials),
            days_rebuilt=sum(len(trial.replay.inputs.rebuilt(trial.days)) for trial in trials),
            notes=notes,
            alarms=alarms,
            score=score,
            sweep=tried,
            summary=TrackRecord(
                condition=rule.condition_digest,
                data=f"{data} from {first.year} to {last.year}",
                outcome=outcome,
                events=len(score.results),
                hits=score.count("hit"),
                by_chance=score.hits_by_chance,
                p_value=score.p_value,
            ),
        )

    def _events(self, rule: Rule, replay: Replay) -> list[Event]:
        """The stress events, or the rule's own outcome as today's figures show it."""
        if rule.outcome is None:
            return events_of(self.settings.events, replay.dataset)
        run = Published.as_of(self.database).runs.get((rule.analysis, replay.dataset))
        condition = rule.outcome.as_rule()
        series = RuleSeries.of_run(condition, self.database, run).series if run else {}
        if not (points := series.get(rule.outcome.subject)):
            raise MonitorError(
                f"its outcome, {condition.indicator} with the subject {rule.outcome.subject!r}, "
                "has no values. Check the subject, and run `monitor refresh` first"
            )
        return list(outcome_events(condition, points, replay.snapshots))


def outcome_events(
    condition: Rule, points: Sequence[Point], snapshots: Mapping[date, Snapshot]
) -> Iterator[Event]:
    """Each unbroken spell beyond the condition's threshold, as an event.

    It lasts until its last period has been published, so that an alarm raised on that period's
    data lies inside it. An epoch has only its last day as a label, and begins once the epoch
    before it has been published.
    """
    reached = [
        (snapshot.data_through, day) for day, snapshot in snapshots.items() if snapshot.data_through
    ]

    def published(period: str) -> date:
        last = periods.last_day(period)
        return max(last, next((day for through, day in reached if through >= period), last))

    for is_beyond, places in groupby(
        range(len(points)), lambda at: condition.crossed(points[at].value) is not None
    ):
        if is_beyond:
            spell = list(places)
            first, last = points[spell[0]].period, points[spell[-1]].period
            start = periods.first_day(first)
            if not periods.months_in(first) and spell[0]:
                start = min(start, published(points[spell[0] - 1].period) + timedelta(days=1))
            yield Event(name=f"{condition.title} ({first})", start=start, end=published(last))


def _concerns(rule: Rule, spec: RunSpec) -> bool:
    is_own = rule.analysis == spec.analysis and rule.applies_to(spec.dataset)
    return is_own and find_indicator(rule.indicator).signal


def _halfway_before_firings(rule: Rule, replay: Replay) -> Iterator[date]:
    """For each firing, the middle one of the releases skipped just before it, if any were."""
    releases, replayed = replay.inputs.days, list(replay.snapshots)
    for alarm in alarms_of(rule, replay.dataset, replay.series_by_day(rule)):
        at = bisect_left(replayed, alarm.fired_on)
        start = bisect_left(releases, replayed[at - 1]) + 1 if at else 0
        if skipped := releases[start : bisect_left(releases, alarm.fired_on)]:
            yield skipped[len(skipped) // 2]


def _failures(replay: Replay) -> Iterator[str]:
    if failed := [
        (day, snapshot.problem) for day, snapshot in replay.snapshots.items() if snapshot.problem
    ]:
        day, problem = failed[0]
        yield f"The analysis failed on {len(failed)} of the days replayed. On {day}: {problem}"


def _namespace() -> str:
    """The cache's name for a replay's tasks, which changes with the replay's code too."""
    code = files("monitor.backtest").joinpath("replay.py").read_bytes()
    return f"backtest-{sha256(code).hexdigest()[:8]}"


def days_covered(
    daily: Mapping[date, RuleSeries], snapshots: Mapping[date, Snapshot]
) -> list[date]:
    """Every calendar day on which the rule had a series to judge that was not overdue."""
    days = []
    for day, following in zip_longest(daily, list(daily)[1:]):
        if daily[day].is_live:
            due = snapshots[day].overdue_after or date.max
            last = min(following - timedelta(days=1), max(due, day)) if following else day
            days += [day + timedelta(days=step) for step in range((last - day).days + 1)]
    return days


def alarms_of(rule: Rule, dataset: str, daily: Mapping[date, RuleSeries]) -> list[Alarm]:
    episodes: dict[int, Episode] = {}
    before = None
    for day, rule_series in daily.items():
        still_open = [episode for episode in episodes.values() if episode.state != "resolved"]
        evaluation = RuleEvaluation(rule=rule, dataset=dataset, moment=start_of(day))
        for change in evaluation.advance(before, rule_series, still_open):
            number = change.id or len(episodes) + 1
            episodes[number] = replace(change, id=number)
        before = rule_series
    alarms = (
        Alarm(
            subject=episode.subject,
            period=episode.first_period,
            fired_on=episode.fired_at.date(),
            ended_on=episode.changed_at.date() if episode.state == "resolved" else max(daily),
        )
        for episode in episodes.values()
        if episode.fired_at
    )
    return sorted(alarms, key=lambda alarm: alarm.fired_on)


def sweep(
    rule: Rule, dataset: str, daily: Mapping[date, RuleSeries], scorer: Scorer
) -> Iterator[ThresholdScore]:
    for side, threshold in _thresholds(rule, list(daily.values())):
        score = scorer.score(alarms_of(rule.model_copy(update={side: threshold}), dataset, daily))
        in_force = threshold == getattr(rule, side)
        yield ThresholdScore(side=side, threshold=threshold, in_force=in_force, score=score)


def _thresholds(
    rule: Rule, daily: Sequence[RuleSeries]
) -> Iterator[tuple[Literal["above", "below"], float]]:
    """The rule's own, and round numbers through the worrying half of the values that it saw."""
    latest = {
        (subject, points[-1])
        for rule_series in daily
        for subject, points in rule_series.series.items()
        if points
    }
    seen = np.array([point.value for _, point in latest])
    if rule.above is not None:
        tried = sorted({rule.above, *_upper_half(seen)})
        yield from (("above", at) for at in tried if rule.below is None or at >= rule.below)
    if rule.below is not None:
        tried = sorted({rule.below, *(0 - at for at in _upper_half(-seen))}, reverse=True)
        yield from (("below", at) for at in tried if rule.above is None or at <= rule.above)


def _upper_half(values: Floats) -> list[float]:
    """Round thresholds above the median.

    Many signals are zero when quiet, so plain quantiles would all be zero.
    """
    beyond = values[values > np.median(values)]
    if not len(beyond):
        return []
    return [float(f"{value:.2g}") for value in np.quantile(beyond, SWEEP_QUANTILES, method="lower")]
