"""Where each headline stands: what `status`, the overview and the briefing all show."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from monitor.analyses import registry
from monitor.analyses.contract import Headline
from monitor.core import periods
from monitor.core.percentiles import past_only_percentiles
from monitor.store.published import Published, Value
from monitor.store.runs import Run


@dataclass(frozen=True)
class HeadlineStatus:
    headline: Headline
    run: Run
    history: Sequence[Value]  # oldest first, and never empty

    @property
    def latest(self) -> Value:
        return self.history[-1]

    @property
    def level(self) -> str:
        value = self.latest.value
        return self.latest.label if value is None else format(value, self.headline.number_format)

    @property
    def sentence(self) -> str:
        points = 100 * (self.latest.value or 0)
        return self.headline.sentence.format(**self.latest._asdict(), points=points)

    @property
    def direction(self) -> Literal["up", "down", "flat"] | None:
        """Against the period before; None across a gap."""
        if len(self.history) < 2:
            return None
        before, now = self.history[-2:]
        if before.value is None or now.value is None:
            return None
        if not periods.follows(before.period, now.period):
            return None
        return "flat" if now.value == before.value else "up" if now.value > before.value else "down"

    @property
    def percentile(self) -> float | None:
        return past_only_percentiles([row.value for row in self.history])[-1]


class Freshness(NamedTuple):
    analysis: str
    dataset: str | None
    state: Literal["current", "overdue", "too little data", "no data"]
    data_through: str | None
    run: int | None


def freshness(published: Published, today: date) -> list[Freshness]:
    """Each dataset's state, and each analysis that has none: missing data never looks fine."""
    found = []
    for name in registry.NAMES:
        own = [run for run in published.runs.values() if run.analysis == name]
        found += [_freshness(run, today) for run in own] or [
            Freshness(name, None, "no data", None, None)
        ]
    return found


def _freshness(run: Run, today: date) -> Freshness:
    if run.data_through is None:
        return Freshness(run.analysis, run.dataset, "too little data", None, run.id)
    state: Literal["current", "overdue"] = "overdue" if run.is_overdue(today) else "current"
    return Freshness(run.analysis, run.dataset, state, run.data_through, run.id)


def readings(published: Published) -> list[HeadlineStatus]:
    """Every headline that has a value, in the registry's order."""
    return [
        HeadlineStatus(headline, run, history)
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
