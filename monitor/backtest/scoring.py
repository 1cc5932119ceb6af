"""Scoring a rule's alarms against stress events."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median
from typing import Literal

from monitor.core.models import Frozen
from monitor.settings.events import Event

DAYS_A_YEAR = 365.25


class Alarm(Frozen):
    """An episode, by the days on which a refresh would have reported it."""

    subject: str
    period: str  # the first beyond the threshold
    fired_on: date
    ended_on: date  # the last day replayed, if it never ended


class EventResult(Frozen):
    event: Event
    # A hit was firing at some time in the warning window. A late one fired during the event.
    outcome: Literal["hit", "late", "missed"]
    fired_on: date | None

    @property
    def lead_days(self) -> int | None:
        return None if self.fired_on is None else (self.event.start - self.fired_on).days


Verdict = Literal["warning", "during an event", "false alarm", "too early to say"]


class Score(Frozen):
    results: list[EventResult]  # only of the events that the rule could have warned of
    verdicts: list[Verdict]  # of each alarm
    years: float
    chance: float  # the hit rate for an event that starts on a day drawn at random

    def count(self, outcome: str) -> int:
        return sum(result.outcome == outcome for result in self.results)

    @property
    def false_alarms(self) -> int:
        return self.verdicts.count("false alarm")

    @property
    def decided(self) -> int:
        return len(self.verdicts) - self.verdicts.count("too early to say")

    @property
    def median_lead_days(self) -> int | None:
        leads = [each.lead_days or 0 for each in self.results if each.outcome == "hit"]
        return round(median(leads)) if leads else None


@dataclass(frozen=True, kw_only=True)
class Scorer:
    events: Sequence[Event]
    window: timedelta
    covered: Sequence[date]  # each day on which the rule had a series to judge; at least one
    today: date

    def score(self, alarms: Sequence[Alarm]) -> Score:
        return Score(
            results=[self._result(each, alarms) for each in self.events if self._could_warn(each)],
            verdicts=[self._verdict(alarm) for alarm in alarms],
            years=len(self.covered) / DAYS_A_YEAR,
            chance=self._chance(alarms),
        )

    def _could_warn(self, event: Event) -> bool:
        before = bisect_left(self.covered, event.start)
        return (
            0 < before < len(self.covered) and event.start - self.covered[before - 1] <= self.window
        )

    def _warns(self, alarm: Alarm, start: date) -> bool:
        return alarm.fired_on < start <= alarm.ended_on + self.window

    def _result(self, event: Event, alarms: Sequence[Alarm]) -> EventResult:
        if early := [each.fired_on for each in alarms if self._warns(each, event.start)]:
            return EventResult(event=event, outcome="hit", fired_on=min(early))
        if late := [each.fired_on for each in alarms if _during(each, event)]:
            return EventResult(event=event, outcome="late", fired_on=min(late))
        return EventResult(event=event, outcome="missed", fired_on=None)

    def _verdict(self, alarm: Alarm) -> Verdict:
        if any(self._warns(alarm, event.start) for event in self.events):
            return "warning"
        if any(_during(alarm, event) for event in self.events):
            return "during an event"
        return "too early to say" if alarm.ended_on + self.window > self.today else "false alarm"

    def _chance(self, alarms: Sequence[Alarm]) -> float:
        warned: set[int] = set()
        for fired_on, ended_on in {(alarm.fired_on, alarm.ended_on) for alarm in alarms}:
            warned.update(range(fired_on.toordinal() + 1, (ended_on + self.window).toordinal() + 1))
        return len(warned.intersection(map(date.toordinal, self.covered))) / len(self.covered)


def _during(alarm: Alarm, event: Event) -> bool:
    return event.start <= alarm.fired_on <= event.end
