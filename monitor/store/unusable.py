"""How many of a banking system's filings its files give in a form that cannot be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.core.notes import Topic, on_topic
from monitor.kinds import Kind
from monitor.store import loads
from monitor.store.observations import Scope
from monitor.store.schema import observations
from monitor.store.statements import Statements


@dataclass(frozen=True)
class UnusableFilings:
    count: int
    filings: int  # those and the ones in force
    files: int
    period: str | None  # the last in which they are known to have had assets
    share: float  # of all banks' assets in that period


def unusable_filings(
    connection: sa.Connection, dataset: str, moment: datetime
) -> UnusableFilings | None:
    """Add up the files that count at a moment. What is left out is known only from their notes."""
    kind = Kind.BALANCE_SHEETS
    oldest_first = reversed(Statements(connection, kind, dataset).counting(moment))
    latest_loads = {file.path: file.load_id for file in oldest_first}
    figures = [
        note.figures
        for load_id in set(latest_loads.values())
        for note in on_topic(loads.get_load(connection, load_id).notes, Topic.UNUSABLE_FILINGS)
        if latest_loads.get(note.place) == load_id
    ]
    if not figures:
        return None
    last = loads.last_load_id(connection)
    scope = Scope(dataset=dataset, kinds=(kind,), known_at=moment, last_load_id=last)
    usable = _in_force(connection, scope)
    count = sum(part["unusable"] for part in figures)
    period = max((part["period"] for part in figures if part.get("assets")), default=None)
    lost = sum(part["assets"] for part in figures if period and part.get("period") == period)
    kept = sum(row.assets for row in usable if row.period == period)
    filings = count + sum(row.filings for row in usable)
    return UnusableFilings(count, filings, len(latest_loads), period, lost and lost / (lost + kept))


def _in_force(connection: sa.Connection, scope: Scope) -> Sequence[Any]:
    """For each period, the number of `filings` in force and their total `assets`."""
    columns = observations.c
    newest_first = sa.func.row_number().over(
        partition_by=columns["period", "subject"],
        order_by=(columns.known_from.desc(), columns.id.desc()),
    )
    versions = sa.select(*columns["period", "value", "digest"], newest_first.label("place"))
    known = versions.where(scope.selects(Kind.BALANCE_SHEETS)).subquery().c
    sums = sa.func.count().label("filings"), sa.func.sum(known.value).label("assets")
    query = sa.select(known.period, *sums).where(known.place == 1, known.digest.is_not(None))
    return connection.execute(query.group_by(known.period)).all()
