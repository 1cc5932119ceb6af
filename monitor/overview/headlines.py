"""Each headline's level, arrow, worry and names, for `status`, mail, page and briefing."""

import glob
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import cached_property, partial
from itertools import pairwise
from math import nan
from typing import Literal, NamedTuple

from monitor.analyses import registry
from monitor.analyses.contract import Facts, Headline, Unit
from monitor.core import periods
from monitor.core.clock import end_of
from monitor.core.names import in_words
from monitor.core.percentiles import past_only_percentiles
from monitor.engine.planning import scope_of
from monitor.kinds import Kind
from monitor.store.loads import Hold, holds
from monitor.store.published import MOST_NAMED, Part, Published, Value
from monitor.store.runs import Run

PERCENTILE_BANDS = (25.0, 75.0, 90.0)
_SCORES: dict[str, Callable[[float], float]] = {"high": float, "low": operator.neg, "either": abs}


class Worry(IntEnum):
    """The one scale on which every headline is coloured."""

    LOW = 0
    USUAL = 1
    RAISED = 2
    HIGH = 3


@dataclass(frozen=True)
class HeadlineStatus:
    """One headline of one run.

    Attributes:
        headline: What its analysis declares of it.
        run: The run that it is read from.
        history: Its values, oldest first and never empty.
        published: Where the indicators beside it are read, each when it is first needed.
    """

    headline: Headline
    run: Run
    history: Sequence[Value]
    published: Published

    @property
    def latest(self) -> Value:
        return self.history[-1]

    @property
    def level(self) -> str:
        """The latest value, in the headline's unit."""
        return level_of(self.headline, self.latest)

    @cached_property
    def sentence(self) -> str:
        """The latest value in plain words, which name no bank."""
        sentence = self.headline.sentence(self._facts(self.latest))
        if count := len(self.missing):
            banks = "One bank that counted" if count == 1 else f"{count} banks that counted"
            sentence += (
                f" {banks} in {self.history[-2].period} {'has' if count == 1 else 'have'} not "
                "filed since, so the worry stays as it was."
            )
        return sentence

    @cached_property
    def missing(self) -> list[Part]:
        """The banks whose filings' absence makes up most of the latest fall, the largest first."""
        headline, recent = self.headline, self.history[-2:]
        fall = (recent[0].value or 0) - (self.latest.value or 0)
        if not (headline.missing and headline.parts and fall > 0):
            return []
        rows = partial(self.published.rows, dataset=self.run.dataset)
        parts = {row.subject: row.value for row in rows(headline.parts, period=recent[0].period)}
        found = [
            Part(row.indicator, row.subject, row.label, row.value or 0)
            for row in rows(headline.missing, period=self.latest.period)
            if parts.get(row.subject)
        ]
        is_most = 2 * sum(parts[each.part] or 0 for each in found) >= fall
        return sorted(found, key=lambda part: -part.value) if is_most else []

    @cached_property
    def change(self) -> float | None:
        """The move that the arrow shows; None across a gap or a break, and for a label."""
        if self.headline.change:
            return self._series(self.headline.change).get(self.latest.period)
        if self.headline.unit is Unit.LABEL or len(self.history) < 2:
            return None
        before, now = self.history[-2:]
        if before.value is None or now.value is None or now.period in self.breaks:
            return None
        # A fall is none if banks have not filed, or if what it is judged by is no longer filed.
        if self.missing or (self._scores[-1] is None and self._scores[-2] is not None):
            return None
        return now.value - before.value if periods.follows(before.period, now.period) else None

    @property
    def move(self) -> str:
        """`change` in the headline's unit, or empty text."""
        headline = self.headline
        return "" if self.change is None else headline.unit.change(self.change, headline.decimals)

    @property
    def direction(self) -> Literal["up", "down", "flat"] | None:
        """The arrow. A move too small to show in the headline's decimals is flat."""
        if self.change is None:
            return None
        if self.move == self.headline.unit.change(0.0, self.headline.decimals):
            return "flat"
        return "up" if self.change > 0 else "down"

    @cached_property
    def breaks(self) -> list[str]:
        """The periods that start a new definition, in order."""
        return sorted(self._series(self.headline.breaks)) if self.headline.breaks else []

    @cached_property
    def percentiles(self) -> list[float | None]:
        """For each of `history`, the per cent of earlier values below it, since the last break."""
        is_label = self.headline.unit is Unit.LABEL
        return self._ranked([None if is_label else row.value for row in self.history])

    @property
    def percentile(self) -> float | None:
        return self.percentiles[-1]

    @cached_property
    def worries(self) -> list[Worry | None]:
        """For each of `history`, its worry; None where there is no scale or too little to judge."""
        if (scale := self.headline.worry) is None:
            return [None] * len(self.history)
        bands = scale.bands or PERCENTILE_BANDS
        return [
            None if each is None else Worry(bisect_right(bands, each))
            for each in (self._scores if scale.bands else self.score_percentiles)
        ]

    @cached_property
    def score_percentiles(self) -> list[float | None]:
        """For each of `history`, the per cent of earlier periods that were less worrying."""
        return self._ranked(self._scores)

    @cached_property
    def _scores(self) -> list[float | None]:
        if (scale := self.headline.worry) is None:
            return [None] * len(self.history)
        judged = self._series(scale.indicator or self.headline.indicator)
        score = _SCORES[scale.worse]
        found = [score(judged[at.period]) if at.period in judged else None for at in self.history]
        if self.missing:
            found[-1] = max((each for each in found[-2:] if each is not None), default=None)
        return found

    @property
    def worry(self) -> Worry | None:
        return self.worries[-1]

    @cached_property
    def behind(self) -> list[Part]:
        """Those who pushed the latest value the way that it went, an indicator after another."""
        place = {"dataset": self.run.dataset, "subject": self.headline.subject}
        named = [
            self.published.behind(indicator, period=self.latest.period, most=MOST_NAMED, **place)
            for indicator in self.headline.behind
        ]
        named.insert(1, self.missing[:MOST_NAMED])
        return [part for parts in named for part in parts]

    def _ranked(self, values: Sequence[float | None]) -> list[float | None]:
        starts = [
            bisect_left(self.history, each, key=lambda row: row.period) for each in self.breaks
        ]
        spans = pairwise([0, *starts, len(values)])
        return [rank for start, end in spans for rank in past_only_percentiles(values[start:end])]

    def _series(self, indicator: str) -> dict[str, float]:
        rows = self.history
        if indicator != self.headline.indicator:
            subject = glob.escape(self.headline.subject)
            rows = self.published.rows(indicator, dataset=self.run.dataset, subject=subject)
        return {row.period: row.value for row in rows if row.value is not None}

    def _facts(self, row: Value) -> Facts:
        def look_up(indicator: str, subject: str | None) -> Facts | None:
            wanted = glob.escape(row.subject if subject is None else subject)
            found = self.published.rows(
                indicator, dataset=row.dataset, subject=wanted, period=row.period
            )
            return self._facts(found[0]) if found else None

        return Facts(row.period, nan if row.value is None else row.value, row.label, look_up)


def level_of(headline: Headline, row: Value) -> str:
    """One value of a headline, in its unit."""
    if row.value is None or headline.unit is Unit.LABEL:
        return row.label
    return headline.unit.level(row.value, headline.decimals)


def position_of(headline: Headline, row: Value) -> str:
    """Where a value is the largest of several moves, which of them it is."""
    return in_words(row.label) if headline.unit is Unit.POINTS else ""


State = Literal["current", "overdue", "held", "too little data", "no data"]


class Freshness(NamedTuple):
    analysis: str
    dataset: str | None
    state: State
    data_through: str | None
    run: int | None


def freshness(published: Published, today: date) -> list[Freshness]:
    """Each dataset's state on a day, and each analysis that has none."""
    with published.database.reading() as connection:
        held = holds(connection, end_of(today))
    found = []
    for name in registry.NAMES:
        own = [run for run in published.runs.values() if run.analysis == name]
        found += [
            Freshness(name, run.dataset, _state(run, today, held), run.data_through, run.id)
            for run in own
        ] or [Freshness(name, None, "no data", None, None)]
    return found


def _state(run: Run, today: date, held: Sequence[Hold]) -> State:
    if run.data_through is None:
        return "too little data"
    if run.is_overdue(today):
        return "overdue"
    return "held" if any(_awaits(run, hold) for hold in held) else "current"


def _awaits(run: Run, hold: Hold) -> bool:
    """Whether a run would read some of the held rows."""
    scope = scope_of(run)
    if hold.kind == Kind.SERIES:
        return not hold.subjects.isdisjoint(scope.series)
    return hold.kind in scope.kinds and hold.dataset == run.dataset


def readings(published: Published) -> list[HeadlineStatus]:
    """Every headline that has a value, in the registry's order."""
    return [
        HeadlineStatus(headline, run, history, published)
        for run in in_order(published)
        for headline in registry.analysis(run.analysis).headlines
        if (history := history_of(published, headline, run.dataset))
    ]


def in_order(published: Published) -> Iterator[Run]:
    for name in registry.NAMES:
        yield from (run for run in published.runs.values() if run.analysis == name)


def history_of(published: Published, headline: Headline, dataset: str) -> list[Value]:
    subject = glob.escape(headline.subject)
    return published.rows(headline.indicator, dataset=dataset, subject=subject)
