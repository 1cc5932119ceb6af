"""A backtest from end to end: replay each dataset, score each rule, keep the records."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from hashlib import sha256
from importlib.resources import files
from itertools import zip_longest
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from monitor.alerts.episodes import RuleEvaluation, RuleSeries
from monitor.alerts.rules import Rule, Rulebook
from monitor.analyses import registry
from monitor.backtest.records import RuleRecord, ThresholdScore, method_of
from monitor.backtest.replay import Arrivals, Replay, Snapshot
from monitor.backtest.scoring import Alarm, Scorer
from monitor.core.clock import start_of
from monitor.core.jobs import JobReport, step
from monitor.engine import planning
from monitor.engine.computing import task_cache
from monitor.settings import Settings
from monitor.settings.events import events_of
from monitor.store import loads
from monitor.store.alerts import Episode
from monitor.store.backtests import add_records
from monitor.store.database import Database
from monitor.store.runs import RunSpec

SWEEP_QUANTILES = (0, 0.4, 0.6, 0.8, 0.9, 0.96)  # of the values beyond the median


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """It publishes no run, raises no alert and sends nothing."""

    database: Database
    settings: Settings
    book: Rulebook
    now: datetime
    every_release: bool = False

    def run(self, rules: Sequence[Rule], datasets: str, report: JobReport) -> list[RuleRecord]:
        """The records of some rules on the datasets that match a glob."""
        records = []
        for spec in self._specs(datasets):
            own = [rule for rule in rules if _concerns(rule, spec)]
            what = f"{spec.analysis} {spec.dataset}"
            if own:
                with report.catch(what), step(f"Replaying {what}"):
                    records += self._of_dataset(spec, own, report)
        return records

    def _specs(self, pattern: str) -> list[RunSpec]:
        with self.database.reading() as connection:
            now = loads.present(connection, self.now)
            found = [
                planning.spec_at(connection, self.settings, name, dataset, now)
                for name in registry.NAMES
                for dataset in planning.datasets(connection, self.settings, name)
                if fnmatchcase(dataset, pattern)
            ]
        return [spec for spec in found if spec]

    def _of_dataset(self, spec: RunSpec, rules: list[Rule], report: JobReport) -> list[RuleRecord]:
        replay, records = self._replayed(spec), []
        for rule in rules:
            if record := self._record(rule, replay):
                records.append(record)
            else:
                report.note(f"{rule.name} never had a value to judge in {spec.dataset}.")
        with self.database.writing() as connection:
            by_rule = {record.rule: record.model_dump_json() for record in records}
            add_records(connection, spec.dataset, by_rule, self.now)
        report.did(f"Replayed {len(replay.snapshots):,} days of {spec.analysis} {spec.dataset}.")
        return records

    def _replayed(self, spec: RunSpec) -> Replay:
        """Each month's last release, and then enough others to pin each firing to its day."""
        # All of the dataset's rules, so that a rule's record does not depend on which were asked.
        rules = [rule for rule in self.book.rules.values() if _concerns(rule, spec)]
        arrivals = Arrivals(self.database, spec)
        executor = task_cache(self.settings, spec, _namespace())
        replay = Replay(spec, arrivals, tuple(sorted({rule.indicator for rule in rules})), executor)
        monthly = {(day.year, day.month): day for day in arrivals.days}
        days = arrivals.days if self.every_release else list(monthly.values())
        while days:
            replay.cover(days)
            days = [day for rule in rules for day in _halfway_before_firings(rule, replay)]
        executor.forget_unused()
        return replay

    def _record(self, rule: Rule, replay: Replay) -> RuleRecord | None:
        dataset = replay.spec.dataset
        daily = series_by_day(rule, dataset, replay.snapshots)
        if not (covered := days_covered(daily, replay.snapshots)):
            return None
        replayed = sorted(daily.keys() & covered)
        events = events_of(self.settings.events, dataset)
        window = timedelta(days=self.settings.warning_days)
        scorer = Scorer(events=events, window=window, covered=covered, today=self.now.date())
        alarms = alarms_of(rule, dataset, daily)
        return RuleRecord(
            rule=rule.name,
            title=rule.heading,
            condition=rule.condition,
            rule_digest=rule.digest,
            analysis=rule.analysis,
            dataset=dataset,
            input_version=replay.spec.input_version,
            method=method_of(replay.spec),
            computed_at=self.now,
            events=events,
            warning_days=window.days,
            watched_from=covered[0],
            watched_until=covered[-1],
            days_replayed=len(replayed),
            days_rebuilt=len(replay.arrivals.rebuilt(replayed)),
            notes=list(_failures(replay)),
            alarms=alarms,
            score=scorer.score(alarms),
            sweep=list(sweep(rule, dataset, daily, scorer)),
        )


def _concerns(rule: Rule, spec: RunSpec) -> bool:
    return rule.analysis == spec.analysis and rule.applies_to(spec.dataset)


def _halfway_before_firings(rule: Rule, replay: Replay) -> Iterator[date]:
    """For each firing, the middle one of the releases skipped just before it, if any were."""
    releases, replayed = replay.arrivals.days, list(replay.snapshots)
    daily = series_by_day(rule, replay.spec.dataset, replay.snapshots)
    for alarm in alarms_of(rule, replay.spec.dataset, daily):
        at = bisect_left(replayed, alarm.fired_on)
        start = bisect_left(releases, replayed[at - 1]) + 1 if at else 0
        if skipped := releases[start : bisect_left(releases, alarm.fired_on)]:
            yield skipped[len(skipped) // 2]


def _failures(replay: Replay) -> Iterator[str]:
    if failed := [(day, each.problem) for day, each in replay.snapshots.items() if each.problem]:
        day, problem = failed[0]
        yield f"The analysis failed on {len(failed)} of the days replayed. On {day}: {problem}"


def _namespace() -> str:
    """Cached tasks are named by the analysis's code. These depend on the replay's too."""
    code = files("monitor.backtest").joinpath("replay.py").read_bytes()
    return f"backtest-{sha256(code).hexdigest()[:8]}"


def series_by_day(
    rule: Rule, dataset: str, snapshots: Mapping[date, Snapshot]
) -> dict[date, RuleSeries]:
    """A day on which the analysis would have failed publishes nothing, so it is left out."""
    daily = {}
    for day, snapshot in snapshots.items():
        if not snapshot.problem:
            rows = snapshot.rows.get(rule.indicator, ())
            own = (row for row in rows if rule.applies_to(dataset, row.subject))
            daily[day] = RuleSeries.of(rule, own, snapshot.data_through)
    return daily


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
        still_open = [each for each in episodes.values() if each.state != "resolved"]
        evaluation = RuleEvaluation(rule=rule, dataset=dataset, moment=start_of(day))
        for change in evaluation.advance(before, rule_series, still_open):
            number = change.id or len(episodes) + 1
            episodes[number] = replace(change, id=number)
        before = rule_series
    alarms = (
        Alarm(
            subject=each.subject,
            period=each.first_period,
            fired_on=each.fired_at.date(),
            ended_on=each.changed_at.date() if each.state == "resolved" else max(daily),
        )
        for each in episodes.values()
        if each.fired_at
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


def _upper_half(values: NDArray[np.float64]) -> list[float]:
    """Many signals are zero when quiet, so plain quantiles would all be zero."""
    beyond = values[values > np.median(values)]
    if not len(beyond):
        return []
    return [float(f"{each:.2g}") for each in np.quantile(beyond, SWEEP_QUANTILES, method="lower")]
