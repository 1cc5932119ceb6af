"""How many of a banking system's filings its files give in a form that cannot be used."""

from dataclasses import dataclass
from datetime import datetime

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
    count = sum(part["unusable"] for part in figures)
    period = max((part["period"] for part in figures if part.get("assets")), default=None)
    lost = sum(part["assets"] for part in figures if period and part.get("period") == period)
    usable = _in_force(scope)
    assets = sa.select(sa.func.sum(observations.c.value)).where(usable).filter_by(period=period)
    kept = connection.scalar(assets) or 0
    filings = count + connection.execute(sa.select(sa.func.count()).where(usable)).scalar_one()
    return UnusableFilings(count, filings, len(latest_loads), period, lost and lost / (lost + kept))


def _in_force(scope: Scope) -> sa.ColumnElement[bool]:
    """The filings in scope that are neither withdrawn nor followed by a later version."""
    filing, later = observations.c, observations.alias().c
    is_superseded = sa.exists().where(
        *(later[name] == filing[name] for name in ("kind", "dataset", "period", "subject")),
        sa.tuple_(later.known_from, later.id) > sa.tuple_(filing.known_from, filing.id),
        later.known_from <= scope.known_at,
        later.load_id <= scope.last_load_id,
    )
    return scope.selects(Kind.BALANCE_SHEETS) & filing.digest.is_not(None) & ~is_superseded
