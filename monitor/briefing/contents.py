"""All that a briefing says, gathered from the store."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from monitor.alerts.listing import firing_at
from monitor.analyses import registry
from monitor.core.exporting import ExportTable
from monitor.engine.diff import Explanation, explain
from monitor.errors import MonitorError
from monitor.overview.headlines import Freshness, HeadlineStatus, freshness, in_order, readings
from monitor.settings import Settings
from monitor.settings.events import Event
from monitor.store.alerts import Episode, Part
from monitor.store.database import Database, DatabaseError
from monitor.store.published import Published
from monitor.store.runs import Purpose, Run, list_runs

QUARTER = timedelta(days=91)
MOST_PARTS = 5


@dataclass(frozen=True)
class Drivers:
    """The largest parts of a headline's latest value."""

    reading: HeadlineStatus
    parts: Sequence[Part]


@dataclass(frozen=True, kw_only=True)
class Briefing:
    published: Published
    day: date
    since: date
    readings: Sequence[HeadlineStatus]
    freshness: Sequence[Freshness]
    alerts: Sequence[Episode]
    explanations: Sequence[Explanation]
    drivers: Sequence[Drivers]
    notes: Mapping[int, Sequence[str]]  # on the data, by run
    unexplained: Sequence[Run]
    events: Sequence[Event]
    commentary: str
    is_simulated: bool
    is_masked: bool = False

    @property
    def unchanged(self) -> list[Run]:
        changed = [*(each.after for each in self.explanations), *self.unexplained]
        return [run for run in in_order(self.published) if run not in changed]


def gather(
    database: Database,
    settings: Settings,
    moment: datetime,
    *,
    since: datetime | None = None,
    commentary: str = "",
) -> Briefing:
    """What stood at `moment`, against what stood at `since`: by default, a quarter before."""
    published = Published.as_of(database, moment)
    if not published.runs:
        raise MonitorError(
            f"Nothing had been computed by {moment:%Y-%m-%d}, so there is nothing to brief on. "
            "`monitor refresh` loads the inbox and computes."
        )
    then = Published.as_of(database, since) if since else _a_quarter_before(published, moment)
    explanations, unexplained = _explained(settings, then, published)
    current = readings(published)
    return Briefing(
        published=published,
        day=moment.date(),
        since=(since or moment - QUARTER).date(),
        readings=current,
        freshness=freshness(published, moment.date()),
        alerts=[each.episode for each in firing_at(database, moment)],
        explanations=explanations,
        drivers=list(_drivers(published, current)),
        notes={run.id: run.notes for run in published.runs.values()},
        unexplained=unexplained,
        events=settings.events,
        commentary=commentary,
        is_simulated=settings.simulated,
    )


def data_dates(published: Published, today: date) -> ExportTable:
    runs = {run.id: run for run in published.runs.values()}
    rows = []
    for each in freshness(published, today):
        run = runs.get(each.run or 0)
        about = (run.overdue_after, run.id, run.known_at, run.code_version) if run else (None,) * 4
        rows.append((registry.analysis(each.analysis).title, *each[1:4], *about))
    columns = ("analysis", "dataset", "state", "data through", "more due by", "run", "known at")
    return ExportTable((*columns, "code"), rows)


def _a_quarter_before(published: Published, moment: datetime) -> Published:
    """A dataset that is younger than that is set against its first run."""
    with published.database.reading() as connection:
        runs = [run for run in list_runs(connection) if run.purpose == Purpose.INDICATORS]
    # Of several runs of one dataset, `Published` keeps the last.
    first_last = sorted(runs, key=lambda run: (run.known_at, run.id), reverse=True)
    earlier = [run for run in first_last if run not in published.runs.values()]
    stood = Published.as_of(published.database, moment - QUARTER).runs.values()
    return Published(published.database, [*(r for r in earlier if r.known_at <= moment), *stood])


def _explained(
    settings: Settings, then: Published, now: Published
) -> tuple[list[Explanation], list[Run]]:
    explanations, unexplained = [], []
    for run in in_order(now):
        before = then.runs.get((run.analysis, run.dataset))
        try:
            if before != run:
                explanations.append(explain(now.database, settings, before, run))
        except DatabaseError:
            raise
        except MonitorError:
            # Such as old settings that today's code refuses. The rest is still worth reading.
            unexplained.append(run)
    return explanations, unexplained


def _drivers(published: Published, current: Sequence[HeadlineStatus]) -> Iterator[Drivers]:
    for reading in current:
        if (indicator := reading.headline.parts) is None:
            continue
        prefix = f"{reading.headline.subject}/".lstrip("/")
        rows = published.rows(
            indicator,
            dataset=reading.run.dataset,
            subject=f"{glob.escape(prefix)}*",
            period=reading.latest.period,
        )
        parts = [
            Part(indicator, part := row.subject.removeprefix(prefix), row.label or part, row.value)
            for row in rows
            if row.value
        ]
        if parts:
            yield Drivers(reading, sorted(parts, key=lambda each: -abs(each.value))[:MOST_PARTS])
