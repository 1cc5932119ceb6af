"""How worrying each period of a headline is. A worry falls only on evidence."""

import glob
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import IntEnum
from functools import cache, cached_property, partial
from itertools import pairwise

from monitor.analyses.contract import Headline, WorryScale
from monitor.core import periods
from monitor.core.percentiles import past_only_percentiles
from monitor.overview.evidence import YEAR_RAN_OUT, Absentee, Evidence
from monitor.store.published import Published, Value
from monitor.store.runs import Run
from monitor.store.thresholds import scale_in_force

PERCENTILE_BANDS = (25.0, 75.0, 90.0)
ABSENT_AT_MOST = timedelta(days=380)  # a year of periods after a bank's last filing
SCORES: dict[str, Callable[[float], float]] = {"high": float, "low": operator.neg, "either": abs}


class Worry(IntEnum):
    """The one scale on which every headline is coloured."""

    LOW = 0
    USUAL = 1
    RAISED = 2
    HIGH = 3

    @property
    def word(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class WorryHistory:
    """One headline of one run, with the worry of each of its periods.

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
    def worry(self) -> Worry | None:
        return self.worries[-1]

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

    @cached_property
    def breaks(self) -> list[str]:
        """The periods that start a new definition, in order."""
        return sorted(self._series(self.headline.breaks)) if self.headline.breaks else []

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

    @cached_property
    def _is_kept_by_absence(self) -> bool:
        """Whether the latest worry would be lower but for the absent banks."""
        if not self._is_kept(-1):
            return False
        with_absent = self._worry_with_absent(len(self.history) - 1)
        return with_absent is not None and with_absent >= (self.worry or Worry.LOW)

    def _has_lapsed(self, at: int) -> bool:
        """Whether a worry that absent banks had kept up fell as their year ran out."""
        if at < 1 or not self._is_kept(at - 1):
            return False
        before, period = self.history[at - 1].period, self.history[at].period
        evidence = self._evidence(self._worry_indicator)
        if (self.worries[at] or 0) >= (self.worries[at - 1] or 0):
            return False
        # Some bank's year runs out in most periods, but those that were in the figure may remain.
        counted = {absentee.bank for absentee in self._absent_parts(before)}
        remain = counted and counted <= {absentee.bank for absentee in evidence.absentees(period)}
        return evidence.has_lapses(period) and not remain

    def _absent_parts(self, period: str) -> list[Absentee]:
        """The banks that are absent in a period, and were part of the figure in the year before."""
        absentees = self._evidence(self._worry_indicator).absentees(period)
        if not (absentees and self.headline.parts):
            return []
        since = periods.last_day(period) - ABSENT_AT_MOST
        rows = self.published.rows(self.headline.parts, dataset=self.run.dataset)
        parts = {row.subject for row in rows if row.value and periods.last_day(row.period) > since}
        return [absentee for absentee in absentees if absentee.bank in parts]

    @cached_property
    def _own_worries(self) -> list[Worry | None]:
        return self._place_on_scale(self._scores)

    def _worry_with_absent(self, at: int) -> Worry | None:
        """A period's worry with the absent banks counted; None where they make no difference."""
        evidence, scale = self._evidence(self._worry_indicator), self.headline.worry
        companion = evidence.with_absent(self.headline.subject, self.history[at].period)
        if companion is None or scale is None:
            return None
        return self._place_on_scale([*self._scores[:at], SCORES[scale.worse](companion)])[-1]

    def _place_on_scale(self, scores: Sequence[float | None]) -> list[Worry | None]:
        """Place the scores of the first periods of `history` on the scale."""
        scale = self._scale
        bands = scale.bands if scale else None
        worries = [
            None if place is None else Worry(bisect_right(bands or PERCENTILE_BANDS, place))
            for place in (scores if bands else self._percentiles_of(scores))
        ]
        if scale is None or scale.at_most is None:
            return worries
        ceilings = replace(self, headline=replace(self.headline, worry=scale.at_most))._own_worries
        pairs = zip(worries, ceilings, strict=False)
        return [None if worry is None or top is None else min(worry, top) for worry, top in pairs]

    def _percentiles_of(self, values: Sequence[float | None]) -> list[float | None]:
        """The past-only percentiles of some values of `history`, begun anew at each break."""
        starts = [
            bisect_left(self.history, start, key=lambda row: row.period) for start in self.breaks
        ]
        spans = pairwise([0, *starts, len(values)])
        return [rank for start, end in spans for rank in past_only_percentiles(values[start:end])]

    @cached_property
    def _scores(self) -> list[float | None]:
        if (scale := self.headline.worry) is None:
            return [None] * len(self.history)
        judged = self._series(self._worry_indicator)
        score = SCORES[scale.worse]
        return [score(judged[at.period]) if at.period in judged else None for at in self.history]

    @cached_property
    def _scale(self) -> WorryScale | None:
        if (scale := self.headline.worry) is None or scale.rule is None:
            return scale
        return scale_in_force(self.published.database, scale, self.run.dataset)

    @property
    def _worry_indicator(self) -> str:
        """The indicator that the worry is read from."""
        return (self.headline.worry and self.headline.worry.indicator) or self.headline.indicator

    def _coverage_gap(self, period: str) -> str:
        return self._evidence(self.headline.indicator).coverage_gap(self.headline.subject, period)

    @cached_property
    def _evidence(self) -> Callable[[str], Evidence]:
        return cache(partial(Evidence.of, published=self.published, run=self.run))

    def _series(self, indicator: str) -> dict[str, float]:
        rows = self.history
        if indicator != self.headline.indicator:
            subject = glob.escape(self.headline.subject)
            rows = self.published.rows(indicator, dataset=self.run.dataset, subject=subject)
        return {row.period: row.value for row in rows if row.value is not None}
