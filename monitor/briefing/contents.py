"""All that a briefing says, gathered from the store."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import pandas as pd

from monitor.alerts.listing import Alert, firing_at
from monitor.charts.figure import Figure, Results
from monitor.core.notes import Note, Topic, not_covered, on_topic
from monitor.core.tasks import sharing
from monitor.core.words import counted
from monitor.engine.diff import Explanation, explain, last_period
from monitor.errors import MonitorError
from monitor.overview.changes import restated_once
from monitor.overview.headlines import HeadlineStatus, in_order, readings
from monitor.overview.masking import WithheldError
from monitor.overview.messages import KeyMessage, Overview
from monitor.settings import Settings
from monitor.settings.alerts import events_of
from monitor.store import loads
from monitor.store.database import Database, DatabaseError
from monitor.store.published import Part, Published
from monitor.store.runs import Purpose, Run, list_runs
from monitor.store.unusable import unusable_filings
from monitor.supervision.follow_up import FollowUp, follow_up

QUARTER = timedelta(days=91)


class Baseline(NamedTuple):
    """What a briefing explains its changes against."""

    published: Published
    day: date
    edition: int | None = None


class NameList(NamedTuple):
    """The banks or drivers behind a headline's latest value, by one indicator."""

    reading: HeadlineStatus
    parts: Sequence[Part]


class WatchList(NamedTuple):
    run: Run
    banks: pd.DataFrame  # bank, name, rank, change, texas_ratio, large, reasons


class Exhibit(NamedTuple):
    run: Run
    figure: Figure
    specialist: bool


@dataclass(frozen=True, kw_only=True)
class Briefing:
    published: Published
    moment: datetime
    baseline: Baseline
    overview: Overview
    earlier: Sequence[HeadlineStatus]  # the headlines of the baseline
    alerts: Sequence[Alert]
    explanations: Sequence[Explanation]  # with no run before, of the last period's change
    unexplained: Sequence[Run]
    watch_lists: Sequence[WatchList]
    follow_up: FollowUp
    results: Sequence[Results]  # what its charts are drawn from
    notes: Mapping[int, Sequence[str]]  # on the data, by run
    left_out: Sequence[Note]  # how much of each banking system the figures do not cover
    entered_later: str | None
    is_simulated: bool
    is_masked: bool = False

    @property
    def day(self) -> date:
        return self.moment.date()

    @cached_property
    def messages(self) -> list[KeyMessage]:
        day, edition = self.baseline.day, self.baseline.edition
        since = f"edition {edition}" if edition else f"{day.day} {day:%B}"
        return self.overview.key_messages(self.earlier, since)

    @property
    def name_lists(self) -> list[NameList]:
        return list(_name_lists(self.overview))

    @property
    def large_banks(self) -> list[tuple[Run, pd.DataFrame]]:
        """Each system's large banks side by side, as text. They go with the watch lists."""
        listed = [watched.run for watched in self.watch_lists]
        shown = (results for results in self.results if results.run in listed)
        tables = ((results.run, _from_charts(results, "briefing_large_banks")) for results in shown)
        return [(run, banks) for run, banks in tables if len(banks)]

    @cached_property
    def exhibits(self) -> list[Exhibit]:
        return list(_exhibits(self.results))

    @property
    def unchanged(self) -> list[Run]:
        changed = [*(explanation.after for explanation in self.explanations), *self.unexplained]
        return [run for run in in_order(self.published) if run not in changed]


def gather(
    database: Database,
    settings: Settings,
    moment: datetime,
    baseline: Baseline | None = None,
    *,
    with_comments: bool = False,
) -> Briefing:
    """What stood at a moment.

    Args:
        database: Where the results are.
        settings: For the stress events, and for recomputing the steps of a change.
        moment: The briefing's own.
        baseline: By default, what stood 13 weeks before.
        with_comments: Keep what people wrote on the open alerts.
    """
    published = Published.as_of(database, moment)
    if not published.runs:
        raise MonitorError(
            f"Nothing had been computed by {moment:%Y-%m-%d}, so there is nothing to brief on. "
            "`monitor refresh` loads the inbox and computes."
        )
    baseline = baseline or _a_quarter_before(published, moment)
    explanations, unexplained = _explain_changes(settings, baseline.published, published)
    overview = Overview.of(published, moment.date())
    alerts = firing_at(database, moment)
    results = [
        Results(database, run, events_of(settings.events, run.dataset))
        for run in sorted(in_order(published), key=_year_of, reverse=True)
        if run.data_through
    ]
    with database.reading() as connection:
        entered_later = loads.entered_later(connection, moment)
    return Briefing(
        published=published,
        moment=moment,
        baseline=baseline,
        overview=overview,
        earlier=readings(baseline.published),
        alerts=alerts if with_comments else [replace(alert, remarks=[]) for alert in alerts],
        explanations=explanations,
        unexplained=unexplained,
        watch_lists=list(_watch_lists(results)),
        follow_up=follow_up(published, moment),
        results=results,
        notes={run.id: run.notes for run in published.runs.values()},
        left_out=list(_left_out(published, moment)),
        entered_later=entered_later,
        is_simulated=settings.simulated,
    )


def baseline_at(database: Database, moment: datetime) -> Baseline:
    return Baseline(Published.as_of(database, moment), moment.date())


def _a_quarter_before(published: Published, moment: datetime) -> Baseline:
    """The baseline of 13 weeks before. A younger dataset is set against its first run."""
    with published.database.reading() as connection:
        runs = [run for run in list_runs(connection) if run.purpose == Purpose.INDICATORS]
    # Of several runs of one dataset, `Published` keeps the last.
    first_last = sorted(runs, key=lambda run: (run.known_at, run.id), reverse=True)
    earlier = [r for r in first_last if r not in published.runs.values() and r.known_at <= moment]
    stood = Published.as_of(published.database, moment - QUARTER).runs.values()
    return Baseline(Published(published.database, [*earlier, *stood]), (moment - QUARTER).date())


@sharing()
def _explain_changes(
    settings: Settings, then: Published, now: Published
) -> tuple[list[Explanation], list[Run]]:
    """Why each run differs from the earlier one, and the runs for which that cannot be said."""
    explanations, unexplained = [], []
    for run in in_order(now):
        before = then.runs.get((run.analysis, run.dataset))
        try:
            if before is None or before.data_through is None:
                explanations.append(last_period(now.database, run))
            elif before != run:
                explanations.append(explain(now.database, settings, before, run))
        except DatabaseError:
            raise
        except MonitorError:
            # Such as old settings that today's code refuses. The rest is still worth reading.
            unexplained.append(run)
    return restated_once(explanations), unexplained


def _name_lists(overview: Overview) -> Iterator[NameList]:
    for reading in (*overview.by_importance(), *overview.by_importance(specialist=True)):
        for _, parts in groupby(reading.behind, attrgetter("indicator")):
            yield NameList(reading, list(parts))


def _watch_lists(results: Sequence[Results]) -> Iterator[WatchList]:
    for shown in results:
        banks = _from_charts(shown, "briefing_watch_list")
        if banks is not None and not banks.empty:
            yield WatchList(shown.run, banks)


def _exhibits(results: Sequence[Results]) -> Iterator[Exhibit]:
    """Every run's figures.

    An analysis's first figure is for the committee, and the others are for specialists.
    """
    for shown in results:
        with suppress(WithheldError):
            for place, figure in enumerate(_from_charts(shown, "briefing_figures") or ()):
                if not figure.data.empty:
                    yield Exhibit(shown.run, figure, specialist=place > 0)


def _from_charts(results: Results, function: str) -> Any:
    """What a function of an analysis's charts gives; None if it has no such function."""
    module = f"monitor.charts.{results.run.analysis}"
    offered = find_spec(module) and getattr(import_module(module), function, None)
    return offered(results) if offered else None


def _year_of(run: Run) -> str:
    return (run.data_through or "")[:4]


def _left_out(published: Published, moment: datetime) -> Iterator[Note]:
    """For each dataset, the filings that could not be used, and then its runs' caveats."""
    runs = list(in_order(published))
    for dataset in dict.fromkeys(run.dataset for run in runs):
        with published.database.reading() as connection:
            unusable = unusable_filings(connection, dataset, moment)
        if unusable:
            counts = (
                f"{unusable.count:,} of the {unusable.filings:,} filings in "
                f"{counted(unusable.files, 'file')} could not be used"
            )
            assets = f", with {unusable.share:.1%} of the assets of {unusable.period}"
            yield not_covered(counts, assets if unusable.period else "").placed(dataset)
        notes = [note for run in runs if run.dataset == dataset for note in run.notes]
        for caveat in dict.fromkeys(on_topic(notes, Topic.NOT_COVERED)):
            yield caveat.placed(dataset)
