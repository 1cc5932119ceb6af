"""Scoring a rule's alarms against events, and against chance."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from statistics import median
from typing import Literal

import numpy as np

from monitor.core.arrays import Integers
from monitor.core.models import Frozen
from monitor.settings.alerts import Event

DAYS_A_YEAR = 365.25


class Alarm(Frozen):
    """An episode, by the days on which a refresh would have reported it."""

    subject: str
    period: str  # the first beyond the threshold
    fired_on: date
    ended_on: date  # the last day replayed, if it never ended


class EventResult(Frozen):
    event: Event
    # A hit was firing at some time in the window before it. A late one fired during the event.
    outcome: Literal["hit", "late", "missed"]
    fired_on: date | None

    @property
    def lead_days(self) -> int | None:
        return None if self.fired_on is None else (self.event.start - self.fired_on).days


Verdict = Literal["warning", "during an event", "false alarm", "too early to say"]


class Score(Frozen):
    """How a rule's alarms did.

    Attributes:
        results: Of the events that the rule could have warned of.
        verdicts: Of each alarm.
        years: How long the rule had data to judge.
        chance: The hit rate for an event that starts on a random day outside the events.
        p_value: The probability of at least as many hits by chance. None in a record stored by
            a release that had none.
    """

    results: list[EventResult]
    verdicts: list[Verdict]
    years: float
    chance: float
    p_value: float | None = None

    @property
    def hits_by_chance(self) -> float:
        return self.chance * len(self.results)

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
        leads = [result.lead_days or 0 for result in self.results if result.outcome == "hit"]
        return round(median(leads)) if leads else None


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """Scores alarms against events.

    An alarm that was raised inside an event tells of that event. It counts as a warning of no
    later one, neither in the hits nor in what chance would give.

    Attributes:
        events: What the alarms should come before.
        window: How long after an alarm's end an event may begin, and still be a hit.
        covered: In order, each day on which the rule had a series to judge; at least one.
        today: Alarms whose window reaches past it are not yet false.
    """

    events: Sequence[Event]
    window: timedelta
    covered: Sequence[date]
    today: date

    def score(self, alarms: Sequence[Alarm]) -> Score:
        outside = [alarm for alarm in alarms if not self._is_inside_an_event(alarm)]
        chance, p_value = self._by_chance(alarms)
        return Score(
            results=[self._result(event, outside, alarms) for event in self._scorable_events],
            verdicts=[self._verdict(alarm) for alarm in alarms],
            years=len(self.covered) / DAYS_A_YEAR,
            chance=chance,
            p_value=p_value,
        )

    @cached_property
    def _scorable_events(self) -> list[Event]:
        """The events that began while the rule had data to judge, or within its window after."""
        places = ((event, bisect_left(self.covered, event.start)) for event in self.events)
        return [
            event
            for event, at in places
            if 0 < at < len(self.covered) and event.start - self.covered[at - 1] <= self.window
        ]

    @cached_property
    def _possible_starts(self) -> Integers:
        """The ordinals of the days on which an event could have begun, as none was going on."""
        days = np.array([day.toordinal() for day in self.covered], dtype=np.int64)
        for event in self.events:
            days = days[(days <= event.start.toordinal()) | (days > event.end.toordinal())]
        return np.union1d(days, self._starts)

    @cached_property
    def _starts(self) -> Integers:
        return np.array(
            [event.start.toordinal() for event in self._scorable_events], dtype=np.int64
        )

    def warned_days(self, alarms: Sequence[Alarm]) -> tuple[Integers, Integers]:
        """The days on which an event could have begun, and 1 for each that would be a hit."""
        days = self._possible_starts
        warned = np.zeros(len(days), dtype=np.int64)
        for alarm in alarms:
            if not self._is_inside_an_event(alarm):
                span = alarm.fired_on.toordinal(), (alarm.ended_on + self.window).toordinal()
                warned[slice(*np.searchsorted(days, span, side="right"))] = 1
        return days, warned

    def _by_chance(self, alarms: Sequence[Alarm]) -> tuple[float, float]:
        """The hit rate by chance, and the p-value of a circular-shift test.

        All events are moved together, by each number of days in turn, round the possible starts.
        That keeps the bunching of both events and alarms, which a binomial test would take for
        skill. The p-value is the share of the shifts with at least as many hits as the real one.
        """
        days, warned = self.warned_days(alarms)
        if not len(days):
            return 0.0, 1.0
        hits = np.zeros_like(warned)
        for place in np.searchsorted(days, self._starts):
            hits += np.roll(warned, -place)
        return float(warned.mean()), float(np.mean(hits >= hits[0]))

    def _is_inside_an_event(self, alarm: Alarm) -> bool:
        return any(_during(alarm, event) for event in self.events)

    def _warns(self, alarm: Alarm, event: Event) -> bool:
        return alarm.fired_on < event.start <= alarm.ended_on + self.window

    def _result(
        self, event: Event, outside: Sequence[Alarm], alarms: Sequence[Alarm]
    ) -> EventResult:
        if early := [alarm.fired_on for alarm in outside if self._warns(alarm, event)]:
            return EventResult(event=event, outcome="hit", fired_on=min(early))
        if late := [alarm.fired_on for alarm in alarms if _during(alarm, event)]:
            return EventResult(event=event, outcome="late", fired_on=min(late))
        return EventResult(event=event, outcome="missed", fired_on=None)

    def _verdict(self, alarm: Alarm) -> Verdict:
        if self._is_inside_an_event(alarm):
            return "during an event"
        if any(self._warns(alarm, event) for event in self.events):
            return "warning"
        return "too early to say" if alarm.ended_on + self.window > self.today else "false alarm"


def _during(alarm: Alarm, event: Event) -> bool:
    return event.start <= alarm.fired_on <= event.end
