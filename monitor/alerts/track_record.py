"""What each rule has been worth in backtests, in the one sentence that its alerts carry."""

import json
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import sqlalchemy as sa

from monitor.alerts.rules import Rule, indicator_of
from monitor.core.models import Frozen
from monitor.store.backtests import POOLED, latest_record

SIGNIFICANCE = 0.05
STRESS_EVENT = "a stress event"


class TrackRecord(Frozen):
    """The gist of a backtest of one rule on one dataset.

    Attributes:
        condition: The rule's `condition_digest`. The record says nothing of any other.
        data: What it was scored on, with the years.
        outcome: What counted as an event, such as "a fall of 15%".
        events: How many there were.
        hits: How many of them an alert came before.
        by_chance: The hits that the same alerts would have had for events at random times.
        p_value: The probability of at least as many hits by chance.
    """

    condition: str
    data: str
    outcome: str
    events: int
    hits: int
    by_chance: float
    p_value: float

    @property
    def verdict(self) -> str:
        return verdict(self.events, self.hits, self.by_chance, self.p_value)


def verdict(events: int, hits: int, by_chance: float, p_value: float) -> str:
    """A record's worth in words."""
    if not events:
        return "untested"
    if p_value < SIGNIFICANCE:
        return "better than chance"
    return "within what chance gives" if hits > round(by_chance, 1) else "no better than chance"


def p_in_words(p_value: float) -> str:
    return "below 0.001" if p_value < 0.001 else f"{p_value:.{3 if p_value < 0.1 else 2}f}"


@cache
def shipped_records() -> dict[str, TrackRecord]:
    """The default rules' records on public data, by rule."""
    written = tomllib.loads(files("monitor.alerts").joinpath("records.toml").read_text("utf-8"))
    return {name: TrackRecord.model_validate(record) for name, record in written.items()}


def best_record(rule: Rule, candidates: Iterable[TrackRecord | None] = ()) -> TrackRecord | None:
    """Of the candidates and the shipped record, the one of this condition with most events."""
    records = (*candidates, shipped_records().get(rule.name))
    valid = (record for record in records if record and record.condition == rule.condition_digest)
    return max(valid, key=lambda record: record.events, default=None)


def worth_of(connection: sa.Connection, rule: Rule, dataset: str) -> str:
    """Whether a rule describes or warns, and its record, for an alert on a dataset."""
    # Backtests from before records had a p-value have no summary.
    stored = (latest_record(connection, rule.name, name) for name in (dataset, POOLED))
    summaries = filter(None, (json.loads(record or "{}").get("summary") for record in stored))
    return in_a_sentence(rule, best_record(rule, map(TrackRecord.model_validate, summaries)))


def in_a_sentence(rule: Rule, record: TrackRecord | None) -> str:
    """A rule's kind and record in one short clause. The page has the whole record."""
    if indicator_of(rule.indicator).is_event:
        return "Reports a fact."
    kind = "Warns" if rule.kind == "warns" else "Describes the present"
    if not (record and record.events):
        return f"{kind}, with no record yet."
    hits = f"{record.hits} of {record.events} past events"
    return f"{kind}, and came before {hits} ({record.by_chance:.1f} by chance)."
