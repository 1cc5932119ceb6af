"""Each headline's level, arrow, worry and names, for `status`, mail, page and briefing."""

import glob
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import IntEnum
from functools import cache, cached_property, partial
from itertools import pairwise
from math import nan
from typing import Literal, NamedTuple

from monitor.analyses import registry
from monitor.analyses.contract import Facts, Headline, Unit, WorryScale
from monitor.core import periods
from monitor.core.clock import end_of
from monitor.core.names import in_words
from monitor.core.percentiles import past_only_percentiles
from monitor.overview.evidence import YEAR_RAN_OUT, Absentee, Evidence, awaits
from monitor.store.loads import Hold, holds
from monitor.store.published import MOST_NAMED, Part, Published, Value
from monitor.store.runs import Run
from monitor.store.thresholds import scale_in_force

PERCENTILE_BANDS = (25.0, 75.0, 90.0)
ABSENT_AT_MOST = timedelta(days=380)  # a year of periods after a bank's last filing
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

    def at(self, period: str = "", subject: str = "") -> "HeadlineStatus | None":
        """The same of an earlier period or of another subject; None if it has no value there."""
        reading = self
        if subject not in ("", self.headline.subject):
            headline = replace(self.headline, subject=subject)
            history = history_of(self.published, headline, self.run.dataset)
            reading = replace(self, headline=headline, history=history)
        if period in ("", self.run.data_through) and reading.history:
            return reading
        history = [row for row in reading.history if row.period <= period]
        has_value = history and history[-1].period == period
        return replace(reading, history=history) if has_value else None

    @property
    def settled_period(self) -> str:
        """The period that a later run sets against this one. Failures run ahead of the filings."""
        through = self.run.data_through if self.headline.leads else None
        return through or self.latest.period

    @property
    def level(self) -> str:
        """The latest value, in the headline's unit."""
        return level_of(self.headline, self.latest)

    @cached_property
    def sentence(self) -> str:
        """The latest value in plain words, which name no bank."""
        return " ".join([self.headline.sentence(self._facts(self.latest)), *self.caveats()])

    @property
    def fact(self) -> str:
        """The finding in a few words. A worry that absent banks keep up is not in the figure."""
        title, worry = self.headline.title, self.worry
        if worry is not None and worry >= Worry.RAISED and self._is_kept(-1):
            return f"Worry stays {worry.name.lower()} over {title[:1].lower()}{title[1:]}"
        fact = self.headline.fact
        return fact(self._facts(self.latest)) if fact else f"{title}: {self.level}"

    @property
    def spread(self) -> str:
        """How the latest value differs across banks; empty if that is not known."""
        return self.headline.spread(self._facts(self.latest)) if self.headline.spread else ""

    @property
    def coverage(self) -> float | None:
        """The share of the system that the latest value covers, if that is published."""
        evidence = self._evidence(self.headline.indicator)
        return evidence.coverage(self.headline.subject, self.latest.period)

    @property
    def crowd(self) -> str:
        """The crowded position that it prices, if any."""
        return self.headline.crowd(self._facts(self.latest)) if self.headline.crowd else ""

    def caveats(self) -> Iterator[str]:
        """Say why a figure that looks better is not shown as better."""
        period, evidence = self.latest.period, self._evidence(self.headline.indicator)
        if self._has_lapsed(len(self.history) - 1):
            yield YEAR_RAN_OUT
        if self._is_masked_by_absence:
            assert self.worry is not None
            companion = evidence.with_absent(self.headline.subject, period)
            level = level_of(self.headline, self.latest._replace(value=companion))
            figure = "no better" if companion is None else level
            yield (
                f"With {evidence.who_is_absent(period, self._absentees)} counted at their last "
                f"filings, the figure is {figure}, so the worry stays {self.worry.name.lower()}."
            )
        if gap := self._coverage_gap(period):
            outcome = "It is not judged" if self.worry is None else "The worry cannot fall"
            yield f"{outcome}, since {gap}." if self.headline.worry else f"Note that {gap}."

    @cached_property
    def _is_masked_by_absence(self) -> bool:
        """Whether the latest worry would be lower but for the absent banks."""
        return self._is_kept(-1) and self._worry_with_absent(len(self.history) - 1) is not None

    @property
    def is_move_limited(self) -> bool:
        """Whether the absent banks take back some of the improvement in the published figure."""
        published, left = (
            self.headline.unit.change(change or 0.0, self.headline.decimals)
            for change in (self._own_change, self._change_with_absent)
        )
        return published != left

    @cached_property
    def _absentees(self) -> list[Absentee]:
        """The weak or large absent banks; of those, the ones that were part of the figure."""
        period = self.latest.period
        return self._absent_parts(period) or self._evidence(self._judged).absentees(period)

    def _absent_parts(self, period: str) -> list[Absentee]:
        """The banks that are absent in a period, and were part of the figure in the year before."""
        absentees = self._evidence(self._judged).absentees(period)
        if not (absentees and self.headline.parts):
            return []
        since = periods.last_day(period) - ABSENT_AT_MOST
        rows = self.published.rows(self.headline.parts, dataset=self.run.dataset)
        parts = {row.subject for row in rows if row.value and periods.last_day(row.period) > since}
        return [absentee for absentee in absentees if absentee.bank in parts]

    @property
    def absent(self) -> list[Part]:
        """The absent banks to name, where they keep the worry from falling."""
        named = self._absentees[:MOST_NAMED] if self._is_masked_by_absence else []
        return [absentee.part for absentee in named]

    @cached_property
    def change(self) -> float | None:
        """The move that the arrow shows; None if it would be an improvement without evidence."""
        change = self._own_change
        if change is None or not self._is_improvement(change):
            return change
        # Nor is it one if what the headline is judged by is no longer filed.
        is_unjudged = self._scores[-1] is None and self._scores[-2:][0] is not None
        is_doubtful = is_unjudged or self._coverage_gap(self.latest.period)
        return None if is_doubtful else self._change_with_absent or None

    @cached_property
    def _own_change(self) -> float | None:
        """The move of the published figure; None across a gap or a break, and for a label."""
        if self.headline.change:
            return self._series(self.headline.change).get(self.latest.period)
        if self.headline.unit is Unit.LABEL or len(self.history) < 2:
            return None
        before, now = self.history[-2:]
        if before.value is None or now.value is None or now.period in self.breaks:
            return None
        return now.value - before.value if periods.follows(before.period, now.period) else None

    @cached_property
    def _change_with_absent(self) -> float | None:
        """`_own_change`, less any improvement that the absent banks' last filings take back."""
        change = self._own_change
        evidence = self._evidence(self.headline.change or self.headline.indicator)
        companion = evidence.with_absent(self.headline.subject, self.latest.period)
        if change is None or companion is None or not self._is_improvement(change):
            return change
        start = 0.0 if self.headline.change else self.history[-2].value or 0.0
        return sorted((0.0, change, companion - start))[1]

    def _is_improvement(self, change: float) -> bool:
        """Where either way is worse, or neither is, any move may be read as one."""
        worse = self.headline.worry.worse if self.headline.worry else "either"
        worse = "low" if self.headline.less_is_worse else worse
        return change != 0 if worse == "either" else _SCORES[worse](change) < 0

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
        """For each of `history`, its worry; None where there is no scale or too little to judge.

        Absent banks and thin coverage never raise a worry. They only stop it from falling.
        """
        worries: list[Worry | None] = []
        last: Worry | None = None
        for at, (row, worry) in enumerate(zip(self.history, self._own_worries, strict=True)):
            if last is not None and (worry is None or worry < last):
                with_absent = self._worry_with_absent(at)
                if with_absent is not None and (worry is not None or with_absent >= Worry.RAISED):
                    worry = max(worry or Worry.LOW, min(last, with_absent))
            if worry is not None and self._coverage_gap(row.period):
                worry = max(worry, last or worry) if worry >= Worry.RAISED else None
            worries.append(worry)
            last = last if worry is None else worry
        return worries

    def doubt_about_fall(self, was: Worry, period: str) -> str:
        """Why the fall from the worry that was shown for a period is no improvement, if it is not.

        It is one only if this run too shows that worry then, on the same definition, and no
        absent bank has merely ceased to count since.
        """
        at = bisect_right(self.history, period, key=lambda row: row.period) - 1
        if breaks := [start for start in self.breaks if period < start <= self.latest.period]:
            return f"The definition changed in {breaks[-1]}, so the two cannot be compared."
        if at < 0 or (then := self.worries[at]) is None or then < was:
            return (
                f"The figure for {period} has been restated, on other data or settings, which is "
                "no sign of improvement."
            )
        return YEAR_RAN_OUT if any(map(self._has_lapsed, range(at + 1, len(self.history)))) else ""

    def _is_kept(self, at: int) -> bool:
        """Whether a period's worry is graver than its published figure alone would make it."""
        return self.worries[at] not in (None, self._own_worries[at])

    def _has_lapsed(self, at: int) -> bool:
        """Whether a worry that absent banks had kept up fell as their year ran out."""
        if at < 1 or not self._is_kept(at - 1):
            return False
        before, period = self.history[at - 1].period, self.history[at].period
        evidence = self._evidence(self._judged)
        if (self.worries[at] or 0) >= (self.worries[at - 1] or 0):
            return False
        # Some bank's year runs out in most periods, but those that were in the figure may remain.
        counted = {absentee.bank for absentee in self._absent_parts(before)}
        remain = counted and counted <= {absentee.bank for absentee in evidence.absentees(period)}
        return evidence.has_lapses(period) and not remain

    @cached_property
    def _own_worries(self) -> list[Worry | None]:
        return self._placed(self._scores)

    def _worry_with_absent(self, at: int) -> Worry | None:
        """None where the absent banks make no difference."""
        evidence, scale = self._evidence(self._judged), self.headline.worry
        companion = evidence.with_absent(self.headline.subject, self.history[at].period)
        if companion is None or scale is None:
            return None
        return self._placed([*self._scores[:at], _SCORES[scale.worse](companion)])[-1]

    def _placed(self, scores: Sequence[float | None]) -> list[Worry | None]:
        """Place the scores of the first periods of `history` on the scale."""
        scale = self._scale
        bands = scale.bands if scale else None
        worries = [
            None if place is None else Worry(bisect_right(bands or PERCENTILE_BANDS, place))
            for place in (scores if bands else self._ranked(scores))
        ]
        if scale is None or scale.at_most is None:
            return worries
        ceilings = replace(self, headline=replace(self.headline, worry=scale.at_most))._own_worries
        pairs = zip(worries, ceilings, strict=False)
        return [None if own is None or top is None else min(own, top) for own, top in pairs]

    @cached_property
    def _scale(self) -> WorryScale | None:
        if (scale := self.headline.worry) is None or scale.rule is None:
            return scale
        return scale_in_force(self.published.database, scale, self.run.dataset)

    def _coverage_gap(self, period: str) -> str:
        return self._evidence(self.headline.indicator).coverage_gap(self.headline.subject, period)

    @property
    def _judged(self) -> str:
        """The indicator that the worry is read from."""
        return (self.headline.worry and self.headline.worry.indicator) or self.headline.indicator

    @cached_property
    def _evidence(self) -> Callable[[str], Evidence]:
        return cache(partial(Evidence.of, published=self.published, run=self.run))

    @cached_property
    def _scores(self) -> list[float | None]:
        if (scale := self.headline.worry) is None:
            return [None] * len(self.history)
        judged = self._series(self._judged)
        score = _SCORES[scale.worse]
        return [score(judged[at.period]) if at.period in judged else None for at in self.history]

    @property
    def worry(self) -> Worry | None:
        return self.worries[-1]

    @cached_property
    def behind(self) -> list[Part]:
        """Those who pushed the latest value the way that it went, an indicator after another."""
        place = {"dataset": self.run.dataset, "subject": self.crowd or self.headline.subject}
        named = [
            self.published.behind(indicator, period=self.latest.period, most=MOST_NAMED, **place)
            for indicator in self.headline.behind
        ]
        named.insert(1, self.absent)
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
        ]
        if not (own or registry.analysis(name).unlisted_without_data):
            found.append(Freshness(name, None, "no data", None, None))
    return found


def _state(run: Run, today: date, held: Sequence[Hold]) -> State:
    if run.data_through is None:
        return "too little data"
    if run.is_overdue(today):
        return "overdue"
    return "held" if any(awaits(run, hold) for hold in held) else "current"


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
