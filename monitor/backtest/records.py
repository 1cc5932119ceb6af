"""A rule's record on one dataset, as it is stored and shown."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from hashlib import sha256
from typing import Any, Literal

from monitor.alerts.rules import Rulebook
from monitor.alerts.track_record import SIGNIFICANCE, STRESS_EVENT, TrackRecord, p_in_words, verdict
from monitor.backtest.scoring import Alarm, Score
from monitor.core.models import Frozen
from monitor.core.words import counted
from monitor.settings.alerts import Event
from monitor.store.backtests import latest_records
from monitor.store.database import Database
from monitor.store.runs import RunSpec

LEGEND = (
    "A hit was raised outside any event, and was firing at some time in the window before one "
    "began. A late alert fired during it. “By chance” is the hit rate for events at random times, "
    "and p is the probability of doing at least as well by chance."
)


class ThresholdScore(Frozen):
    """The score that the rule would have had with another threshold."""

    side: Literal["above", "below"]
    threshold: float
    in_force: bool
    score: Score


class RuleRecord(Frozen):
    rule: str
    title: str
    condition: str
    rule_digest: str
    analysis: str
    dataset: str
    input_version: str
    method: str
    computed_at: datetime
    events: list[Event]
    warning_days: int
    watched_from: date
    watched_until: date
    days_replayed: int
    days_rebuilt: int  # of those, the ones that needed a value which the store learned later
    notes: list[str]
    alarms: list[Alarm]
    score: Score
    sweep: list[ThresholdScore]
    summary: TrackRecord | None = None  # what alerts state; None if stored before there was one

    @property
    def scored_on(self) -> str:
        outcome = self.summary.outcome if self.summary else STRESS_EVENT
        return f"{outcome} within {self.warning_days} days"

    @property
    def basis(self) -> str:
        if not self.days_rebuilt:
            return "true vintages"
        if self.days_rebuilt == self.days_replayed:
            return "rebuilt from later vintages"
        return f"{self.days_rebuilt} of {self.days_replayed} days rebuilt from later vintages"


def method_of(spec: RunSpec) -> str:
    """A digest of an analysis's settings and code."""
    described = json.dumps([spec.settings, spec.code_version], sort_keys=True)
    return sha256(described.encode()).hexdigest()[:16]


def stored_records(database: Database, book: Rulebook, moment: datetime) -> list[RuleRecord]:
    """The last backtest's record of each rule that is in force, in the rules' order."""
    with database.reading() as connection:
        stored = map(RuleRecord.model_validate_json, latest_records(connection, moment))
    names = list(book.rules)
    current = [record for record in stored if record.rule in names]
    return sorted(current, key=lambda record: (names.index(record.rule), record.dataset))


def verdict_of(score: Score) -> str:
    if score.p_value is None:
        return "not judged"
    return verdict(len(score.results), score.count("hit"), score.hits_by_chance, score.p_value)


def total(records: Sequence[RuleRecord]) -> str:
    """All hits against chance. Rules share events and data, so the sum has no p-value."""
    scores = [record.score for record in records if record.score.results]
    if not scores:
        return "No event began while these rules had data, so they are untested."
    hits, cases = (
        sum(score.count("hit") for score in scores),
        sum(len(score.results) for score in scores),
    )
    better = sum(score.p_value is not None and score.p_value < SIGNIFICANCE for score in scores)
    return (
        f"In all, the rules had {counted(hits, 'hit')} in {counted(cases, 'case')}, "
        f"against {sum(score.hits_by_chance for score in scores):.1f} by "
        f"chance. Records that are significantly better than chance: {better} of {len(scores)}, "
        "where luck alone gives up to one in twenty."
    )


def tally(score: Score) -> dict[str, Any]:
    """Counts, with their rates beside them."""
    events, hits, episodes = len(score.results), score.count("hit"), len(score.verdicts)
    return {
        "events_scored": events,
        "hits": hits,
        "late": score.count("late"),
        "missed": score.count("missed"),
        "hit_rate": hits / events if events else None,
        "hit_rate_by_chance": score.chance,
        "hits_by_chance": score.hits_by_chance,
        "p_value": score.p_value,
        "verdict": verdict_of(score),
        "median_lead_days": score.median_lead_days,
        "episodes": episodes,
        "episodes_a_year": episodes / score.years,
        "episodes_decided": score.decided,
        "false_alarms": score.false_alarms,
        "false_alarm_rate": score.false_alarms / score.decided if score.decided else None,
    }


def in_words(score: Score) -> dict[str, str]:
    """`tally` as the columns of a table for people."""
    counts = tally(score)
    return {
        "hits": _share(counts["hits"], counts["events_scored"]),
        "by chance": f"{score.chance:.0%}",
        "p": "" if score.p_value is None or not score.results else p_in_words(score.p_value),
        "verdict": counts["verdict"],
        "late": str(counts["late"]),
        "missed": str(counts["missed"]),
        "median lead": _days(score.median_lead_days),
        "false alarms": _share(score.false_alarms, score.decided),
        "alerts a year": f"{counts['episodes_a_year']:.2f}",
    }


def by_rule(records: Sequence[RuleRecord]) -> list[dict[str, str]]:
    return [
        {"rule": record.rule, "dataset": record.dataset}
        | in_words(record.score)
        | {"scored on": record.scored_on}
        for record in records
    ]


def by_event(records: Sequence[RuleRecord]) -> list[dict[str, str]]:
    return [
        {
            "rule": record.rule,
            "dataset": record.dataset,
            "event": result.event.name,
            "began": str(result.event.start),
            "outcome": result.outcome,
            "fired on": str(result.fired_on or ""),
            "lead": _days(result.lead_days),
        }
        for record in records
        for result in record.score.results
    ]


def by_threshold(records: Sequence[RuleRecord]) -> list[dict[str, str]]:
    """A line for each threshold that was tried.

    Without p-values, since the best of several thresholds would earn a false one.
    """
    return [
        {
            "rule": record.rule,
            "dataset": record.dataset,
            "threshold": f"{tried.side} {tried.threshold:g}"
            + (" (in force)" if tried.in_force else ""),
        }
        | {
            name: words
            for name, words in in_words(tried.score).items()
            if name not in ("p", "verdict")
        }
        for record in records
        for tried in record.sweep
    ]


def by_dataset(records: Sequence[RuleRecord]) -> list[dict[str, str]]:
    """How often all of a dataset's rules together fired, and on what its replay rests."""
    lines = []
    for key in dict.fromkeys((record.analysis, record.dataset) for record in records):
        of_dataset = [record for record in records if (record.analysis, record.dataset) == key]
        longest = max(of_dataset, key=lambda record: record.score.years)
        alarms, years = (
            [alarm for record in of_dataset for alarm in record.alarms],
            longest.score.years,
        )
        lines.append(
            {
                "analysis": longest.analysis,
                "dataset": longest.dataset,
                "covered": f"{longest.watched_from} to {longest.watched_until}",
                "alerts": str(len(alarms)),
                "a year": f"{len(alarms) / years:.2f}",
                "days with a new alert": str(len({alarm.fired_on for alarm in alarms})),
                "history": longest.basis,
            }
        )
    return lines


def _days(count: int | None) -> str:
    return "" if count is None else f"{count} day{'s' * (abs(count) != 1)}".replace("-", "−")


def _share(count: int, whole: int) -> str:
    return f"{count} of {whole} ({count / whole:.0%})" if whole else "0 of 0"
