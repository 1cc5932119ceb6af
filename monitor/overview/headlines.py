"""Each headline's level, arrow, worry and names, for `status`, mail, page and briefing."""

import glob
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Literal

from monitor.analyses import registry
from monitor.analyses.contract import Facts, Headline, Unit
from monitor.core import periods
from monitor.core.names import in_words
from monitor.overview.evidence import YEAR_RAN_OUT, Absentee
from monitor.overview.worry import SCORES, Worry, WorryHistory
from monitor.store.published import MOST_NAMED, Part, Published, Value
from monitor.store.runs import Run


@dataclass(frozen=True)
class HeadlineStatus(WorryHistory):
    """One headline of one run as people are told of it: level, arrow, sentence and names."""

    is_past: bool = field(default=False, kw_only=True)  # see `at`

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
        return replace(reading, history=history, is_past=True) if has_value else None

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
        return " ".join([self.headline.sentence(self._facts), *self.caveats()])

    @property
    def fact(self) -> str:
        """The finding in a few words. A worry that absent banks keep up is not in the figure."""
        title, worry = self.headline.title, self.worry
        if worry is not None and worry >= Worry.RAISED and self._is_kept(-1):
            return f"Worry stays {worry.word} over {title[:1].lower()}{title[1:]}"
        fact = self.headline.fact
        return fact(self._facts) if fact else f"{title}: {self.level}"

    @property
    def spread(self) -> str:
        """How the latest value differs across banks; empty if that is not known."""
        return self.headline.spread(self._facts) if self.headline.spread else ""

    @property
    def coverage(self) -> float | None:
        """The share of the system that the latest value covers, if that is published."""
        evidence = self._evidence(self.headline.indicator)
        return evidence.coverage(self.headline.subject, self.latest.period)

    @property
    def crowd(self) -> str:
        """The crowded position that it prices, if any."""
        return self.headline.crowd(self._facts) if self.headline.crowd else ""

    def caveats(self) -> Iterator[str]:
        """Say why a figure that looks better is not shown as better."""
        period, evidence = self.latest.period, self._evidence(self.headline.indicator)
        if self._has_lapsed(len(self.history) - 1):
            yield YEAR_RAN_OUT
        if self._is_kept_by_absence:
            assert self.worry is not None
            companion = evidence.with_absent(self.headline.subject, period)
            level = level_of(self.headline, self.latest._replace(value=companion))
            figure = "no better" if companion is None else level
            yield (
                f"With {evidence.who_is_absent(period, self._absentees)} counted at their last "
                f"filings, the figure is {figure}, so the worry stays {self.worry.word}."
            )
        if gap := self._coverage_gap(period):
            outcome = "It is not judged" if self.worry is None else "The worry cannot fall"
            yield f"{outcome}, since {gap}." if self.headline.worry else f"Note that {gap}."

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
        return self._absent_parts(period) or self._evidence(self._worry_indicator).absentees(period)

    @property
    def absent(self) -> list[Part]:
        """The absent banks to name, where they keep the worry from falling."""
        named = self._absentees[:MOST_NAMED] if self._is_kept_by_absence else []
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
        """Whether a move may be read as better. Any may, where either way or neither is worse."""
        worse = self.headline.worry.worse if self.headline.worry else "either"
        worse = "low" if self.headline.less_is_worse else worse
        return change != 0 if worse == "either" else SCORES[worse](change) < 0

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
    def percentiles(self) -> list[float | None]:
        """For each of `history`, the per cent of earlier values below it, since the last break."""
        is_label = self.headline.unit is Unit.LABEL
        return self._percentiles_of([None if is_label else row.value for row in self.history])

    @property
    def percentile(self) -> float | None:
        return self.percentiles[-1]

    @cached_property
    def behind(self) -> list[Part]:
        """Those who pushed the latest value the way that it went, an indicator after another."""
        place = {"dataset": self.run.dataset, "subject": self.crowd or self.headline.subject}
        named = [
            self.published.behind(
                indicator, period=self.latest.period, is_past=self.is_past, **place
            )
            for indicator in self.headline.behind
        ]
        named.insert(1, self.absent)
        return [part for parts in named for part in parts]

    @property
    def _facts(self) -> Facts:
        return facts_of(self.latest, self.published)


def facts_of(
    row: Value, published: Published, class_of: Callable[[Value], type[Facts]] = lambda row: Facts
) -> Facts:
    """A value as sentences read it, with a way to the others of its period."""

    def look_up(indicator: str, subject: str | None) -> Facts | None:
        wanted = glob.escape(row.subject if subject is None else subject)
        rows = published.rows(indicator, dataset=row.dataset, subject=wanted, period=row.period)
        return facts_of(rows[0], published, class_of) if rows else None

    return class_of(row)(row.period, nan if row.value is None else row.value, row.label, look_up)


def level_of(headline: Headline, row: Value) -> str:
    """One value of a headline, in its unit."""
    if row.value is None or headline.unit is Unit.LABEL:
        return row.label
    return headline.unit.level(row.value, headline.decimals)


def position_of(headline: Headline, row: Value) -> str:
    """Where a value is the largest of several moves, which of them it is."""
    return in_words(row.label) if headline.unit is Unit.POINTS else ""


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
