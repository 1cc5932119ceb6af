"""What the monitor measures about itself: overdue data, held rows, failures and revisions."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import sqlalchemy as sa

from monitor.alerts.series import Point
from monitor.analyses import registry
from monitor.analyses.contract import Headline, Unit
from monitor.core import periods, unconfirmed
from monitor.core.notes import Note, storable
from monitor.kinds import Kind
from monitor.overview.headlines import history_of, level_of
from monitor.store import jobs, loads
from monitor.store.database import Database
from monitor.store.published import Published
from monitor.store.runs import Run

EVALUATION_JOB = "alerts"  # the name under which a failure to evaluate the rules is recorded
LONGEST_FAILURE = 1000
MOST_REASONS = 5
RECENT = timedelta(days=2 * 365)  # before the end of the data; older revisions are history


class CheckResult(NamedTuple):
    dataset: str
    subject: str
    point: Point

    @classmethod
    def of(cls, dataset: str, subject: str, period: str, value: float, label: str) -> "CheckResult":
        return cls(dataset, subject, Point(period, value, value, label))


def input_of(run: Run) -> tuple[str, str]:
    """The data that a run leads with. Two analyses of one banking system share it."""
    kind = registry.analysis(run.analysis).kinds[0]
    return run.analysis if kind is Kind.SERIES else kind, run.dataset


def days_overdue(runs: Iterable[Run], today: date) -> Iterator[CheckResult]:
    """The days by which each input is late, under the first analysis that waits for it."""
    reported = set()
    for run in sorted(runs, key=lambda run: registry.NAMES.index(run.analysis)):
        if run.data_through and run.overdue_after and input_of(run) not in reported:
            days, due = (today - run.overdue_after).days, str(run.overdue_after)
            if days > 0:
                reported.add(input_of(run))
            yield CheckResult.of(run.dataset, run.analysis, run.data_through, days, due)


def held_rows(holds: Iterable[loads.Hold]) -> Iterator[CheckResult]:
    """One result for each load that has rows held."""
    for hold in holds:
        reasons = (f"{reason.removesuffix('.')}." for reason in hold.reasons[:MOST_REASONS])
        sentences = filter(None, [unconfirmed.in_words(hold.unconfirmed), hold.summary, *reasons])
        said, day = alert_text(" ".join(sentences)), str(hold.known_at.date())
        yield CheckResult.of(hold.dataset, f"load {hold.load_id}", day, hold.rows, said)


def failures(connection: sa.Connection, faults: Iterable[str], today: date) -> list[CheckResult]:
    """For each file, job or rule that fails now, in how many attempts in a row it has.

    Failures are told apart by their place, so that one file which stays broken
    neither alerts again nor hides the next failure.

    Args:
        connection: To the database.
        faults: Those of the rules themselves, which are known only to the caller.
        today: The period that the results carry.
    """
    counted = {Note.of(fault).place: (1, str(fault)) for fault in faults}
    for failure in jobs.open_failures(connection):
        # The evaluation's own record is of its last attempt, and this one may have got through.
        if failure.job != EVALUATION_JOB:
            counted.setdefault(failure.place, (failure.attempts, failure.message))
    return [
        CheckResult.of("", alert_text(place), str(today), attempts, alert_text(message))
        for place, (attempts, message) in counted.items()
    ]


def alert_text(text: str) -> str:
    """A failure's words, cut to a length that an alert can carry."""
    return storable(text[:LONGEST_FAILURE])


def revisions(database: Database, before: Run, run: Run) -> Iterator[CheckResult]:
    """Each headline's largest recent revision, over its mean move between two periods.

    A forecast is meant to move until its period's data is in, so it is not revised.
    """
    if before.data_through is None:
        return
    end = periods.last_day(before.data_through)
    for headline in registry.analysis(run.analysis).headlines:
        if headline.unit is Unit.LABEL:
            continue
        old, new = (_numbers(database, headline, side) for side in (before, run))
        moves = [abs(b.value - a.value) for a, b in pairwise(old.values())]
        sizes = [
            (abs(new[period].value - old[period].value), period)
            for period in old.keys() & new.keys()
            if end - RECENT < periods.last_day(period) <= end
        ]
        if any(moves) and sizes:
            size, period = max(sizes)
            was, now = old[period].shown, new[period].shown
            label = f"{headline.title} for {period} was {was} in run {before.id}, and is now {now}"
            subject = "/".join(filter(None, (headline.indicator, headline.subject)))
            yield CheckResult.of(run.dataset, subject, period, size / fmean(moves), label)


class _Number(NamedTuple):
    value: float
    shown: str


def _numbers(database: Database, headline: Headline, run: Run) -> dict[str, _Number]:
    rows = history_of(Published(database, [run]), headline, run.dataset)
    return {
        row.period: _Number(row.value, level_of(headline, row))
        for row in rows
        if row.value is not None
    }
