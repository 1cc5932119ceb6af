"""What people may see who are not to learn of any one bank: published values, headlines, alerts.

`MaskedPublished` decides, value by value. All else here only follows it, so whatever is made from
these records, in any format, is masked too. docs/briefing.md states the rule.
"""

import glob
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose, nan
from typing import Any

import numpy as np

from monitor.analyses import registry
from monitor.analyses.contract import Facts, Headline, Unit, default_rules
from monitor.core.disclosure import DIGITS, Basis, Key, disclosable_totals
from monitor.core.unconfirmed import without_banks
from monitor.core.words import counted
from monitor.kinds import Kind
from monitor.overview.headlines import HeadlineStatus, facts_of
from monitor.overview.messages import Overview
from monitor.overview.worry import Worry
from monitor.store.alerts import Episode
from monitor.store.published import Published, Value
from monitor.store.runs import Run, predecessor

WITHHELD = "withheld"
WHY_WITHHELD = "Its figures are withheld, since they could give away a single bank's."
OVERDUE = "monitor.days_overdue"  # the one check of the monitor's own that quotes no data
COUNTS = ("banks", "lenders")


class WithheldError(Exception):
    """A sentence or a chart has asked for what it may not show."""


def is_about_banks(indicator: str) -> bool:
    """Whether an indicator, or an analysis, may tell of banks or lenders. An unknown one may."""
    name = indicator.partition(".")[0]
    if name not in registry.NAMES:
        return name != "series"
    return not {Kind.BALANCE_SHEETS, Kind.LOANS}.isdisjoint(registry.analysis(name).kinds)


def is_public(indicator: str) -> bool:
    """Whether every value of an indicator may be shown."""
    if not is_about_banks(indicator):
        return True
    declared = registry.indicators().get(indicator)
    return bool(
        declared and not declared.confidential and (declared.public or declared.unit in COUNTS)
    )


class MaskedPublished(Published):
    """The values that may be shown, with totals rounded.

    Args:
        published: All of the values.
        earlier: What the same people saw last. By default, the runs that these replaced.
    """

    def __init__(self, published: Published, earlier: Published | None = None) -> None:
        super().__init__(published.database, published.runs.values())
        self._earlier = earlier
        self._totals: dict[int, dict[Key, Basis]] = {}  # those that may be shown, by run

    def rows(self, indicator: str = "*", **narrowing: Any) -> list[Value]:
        return [
            row if is_public(row.indicator) else row._replace(value=round_total(row.value))
            for row in super().rows(indicator, **narrowing)
            if self.shows(row)
        ]

    def shows(self, row: Value) -> bool:
        """Whether a value is public, or every total that it rests on may be shown."""
        if is_public(row.indicator):
            return True
        declared = registry.indicators().get(row.indicator)
        run = self.runs.get((row.indicator.partition(".")[0], row.dataset))
        if declared is None or declared.confidential or run is None:
            return False
        if declared.rests_on and row.value == 0:  # a signal that is quiet
            return True
        if run.id not in self._totals:
            seen = disclosable_totals(self._bases(self._seen_before(run)), {})
            self._totals[run.id] = disclosable_totals(self._bases(run), seen)
        bases = [(name, row.period) for name in declared.rests_on or [row.indicator]]
        if declared.change_in:
            year_before = f"{int(row.period[:4]) - 1}{row.period[4:]}"
            bases += [(declared.change_in, row.period), (declared.change_in, year_before)]
        others = (row.label, row.subject.partition("/")[0]) if declared.rests_on else ()
        return all(
            any(
                (f"{name.partition('.')[2]}/{subject}", period) in self._totals[run.id]
                for subject in (row.subject, *others)
            )
            for name, period in bases
        )

    def as_shown(self, headline: Headline, row: Value) -> Value:
        """A headline's value as it is printed, or marked as withheld."""
        if not self.shows(row):
            return row._replace(value=None, label=WITHHELD)
        return row._replace(value=row.value and as_shown(headline, row.value))

    def overview(self, whole: Overview) -> Overview:
        """An overview of the same runs, on these values."""
        readings = [MaskedStatus.of(reading, self) for reading in whole.readings]
        return Overview(readings, whole.freshness, without_banks(whole.unconfirmed))

    def episodes(self, episodes: Iterable[Episode]) -> list[Episode]:
        """Alerts as they may be told. Those about single banks are counted, in one for a rule."""
        masked, by_rule = [], defaultdict(list)
        for episode in episodes:
            declared = registry.indicators().get(episode.indicator)
            if declared and declared.confidential:
                by_rule[episode.rule, episode.dataset, episode.state].append(episode)
            else:
                masked.append(_masked_episode(episode, self))
        return [*masked, *map(_count_of, by_rule.values())]

    def _seen_before(self, run: Run) -> Run | None:
        if self._earlier is not None:
            return self._earlier.runs.get((run.analysis, run.dataset))
        with self.database.reading() as connection:
            return predecessor(connection, run)

    def _bases(self, run: Run | None) -> dict[Key, Basis]:
        rows = Published(self.database, [run]).rows(f"{run.analysis}.basis") if run else []
        return {
            (row.subject, row.period): Basis(np.array(row.label.split(), float), row.value or 1.0)
            for row in rows
        }


def round_total(value: float | None) -> float | None:
    return value and float(f"{value:.{DIGITS}g}")


class _WithheldFacts(Facts):
    is_withheld = True

    def __getattribute__(self, name: str) -> Any:
        if name in ("value", "label"):
            raise WithheldError
        return super().__getattribute__(name)


@dataclass(frozen=True)
class MaskedStatus(HeadlineStatus):
    """A headline on masked values. Its worry is that of the `whole`, so masking never calms it."""

    published: MaskedPublished
    whole: HeadlineStatus

    @classmethod
    def of(cls, whole: HeadlineStatus, published: MaskedPublished) -> HeadlineStatus:
        if not is_about_banks(whole.headline.indicator):
            return whole
        history = [published.as_shown(whole.headline, row) for row in whole.history]
        return cls(whole.headline, whole.run, history, published, whole)

    @cached_property
    def sentence(self) -> str:
        with suppress(WithheldError):
            return " ".join([self.headline.sentence(self._facts), *self.caveats()])
        period = self.latest.period
        words = f"The figure for {period} is {self.level}."
        if self.latest.value is None:
            words = f"The figure for {period} is withheld, since it could give away one bank's."
        return " ".join([words, *self.caveats()])

    @property
    def fact(self) -> str:
        with suppress(WithheldError):
            return super().fact
        worry = "" if self.worry is None else f", and the worry is {self.worry.word}"
        return f"{self.headline.title}: {self.level}{worry}"

    @property
    def spread(self) -> str:
        with suppress(WithheldError):
            return super().spread
        return ""

    @cached_property
    def change(self) -> float | None:
        """The arrow's move; None if it would give back a withheld value or the absent banks."""
        change = self.whole.change
        if self._own_change is None or change is None or change != self.whole._own_change:
            return None
        return as_shown(self.headline, change)

    @cached_property
    def percentiles(self) -> list[float | None]:
        pairs = zip(self.history, self.whole.percentiles, strict=True)
        return [None if row.value is None else percentile for row, percentile in pairs]

    @cached_property
    def worries(self) -> list[Worry | None]:
        return self.whole.worries

    @cached_property
    def breaks(self) -> list[str]:
        return self.whole.breaks

    @cached_property
    def _is_kept_by_absence(self) -> bool:
        return self.whole._is_kept_by_absence

    def _is_kept(self, at: int) -> bool:
        return self.whole._is_kept(at)

    def _has_lapsed(self, at: int) -> bool:
        return self.whole._has_lapsed(at)

    def _coverage_gap(self, period: str) -> str:
        return self.whole._coverage_gap(period) and f"the figure for {period} covers too little"

    @property
    def _facts(self) -> Facts:
        """The whole run's facts, so that what is withheld is never taken to be missing."""

        def class_of(row: Value) -> type[Facts]:
            return Facts if self.published.shows(row) else _WithheldFacts

        return facts_of(self.whole.latest, self.whole.published, class_of)


def as_shown(headline: Headline, amount: float) -> float:
    """An amount with no more digits than its headline prints."""
    return round(amount, headline.decimals + (0 if headline.unit is Unit.NUMBER else 2))


def _masked_episode(episode: Episode, published: MaskedPublished) -> Episode:
    if episode.indicator == OVERDUE or not is_about_banks(episode.indicator):
        return episode
    if episode.indicator not in registry.indicators():  # a failed job or a held load quotes rows
        return replace(_without_figures(episode, f"The details are {WITHHELD}."), subject="")
    behind = tuple(part for part in episode.behind if is_public(part.indicator))
    place = {"dataset": episode.dataset, "period": episode.period}
    rows = published.rows(episode.indicator, subject=glob.escape(episode.subject), **place)
    run = published.runs.get((episode.analysis, episode.dataset))
    # Its words may also give a change, the figure on which it ended, or the share that is absent.
    value = episode.value if is_public(episode.indicator) else round_total(episode.value) or 0.0
    is_latest = run and not episode.ending and episode.period >= (run.data_through or "")
    is_shown = is_latest and rows and isclose(rows[0].value or 0.0, value)
    if is_shown or registry.indicators()[episode.indicator].is_event:
        return replace(episode, value=value, behind=behind)
    return _without_figures(episode, WHY_WITHHELD)


def _count_of(episodes: list[Episode]) -> Episode:
    """One alert in place of those of a rule on single banks. A user's title may name a bank."""
    latest = max(episodes, key=lambda episode: episode.period)
    noun, period = registry.part_name_of(latest.indicator), latest.period
    depth = registry.indicators()[latest.indicator].subject.count("/")
    count = len({episode.subject.split("/", depth)[-1] for episode in episodes})
    default = default_rules(f"monitor.analyses.{latest.analysis}").get(latest.rule)
    return replace(
        _without_figures(latest, f"It concerns {counted(count, noun)}, up to {period}."),
        rule=latest.rule if default else WITHHELD,
        title=default["title"] if default else f"A rule on single {noun}s",
        subject="",
        first_period=period,
        record=latest.record if default else "",
    )


def _without_figures(episode: Episode, reading: str) -> Episode:
    ending = episode.ending and f"Why it ended is {WITHHELD}, and need not be an improvement."
    return replace(episode, reading=reading, ending=ending, value=nan, behind=())
