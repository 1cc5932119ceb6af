"""The inputs in a scope, as the frames that analyses take."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import sha256
from itertools import groupby
from operator import attrgetter
from typing import Any

import pandas as pd
import sqlalchemy as sa

from monitor.analyses.contract import Deferred
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store.database import Database
from monitor.store.observations import Key, Observation, Scope
from monitor.store.packing import PACKINGS
from monitor.store.schema import observations

Span = tuple[str, str]  # a first and a last period


class AlteredInputError(MonitorError):
    """A stored input is no longer what was loaded."""


class StoredInputs:
    def __init__(self, database: Database, scope: Scope) -> None:
        self.database, self.scope = database, scope

    def frame(self, kind: Kind, span: Span | None = None) -> pd.DataFrame:
        return PACKINGS[kind].unpack(self.observations(kind, span))

    def by_period(self, kind: Kind) -> dict[str, Deferred]:
        digests = defaultdict(list)
        for (_, period), digest in self.digests(kind).items():
            digests[period].append(digest)
        return {
            period: Deferred(_joint(digests[period]), partial(self.frame, kind, (period, period)))
            for period in sorted(digests)
        }

    def digest(self) -> str:
        """One digest of all that is known. Equal digests mean equal inputs."""
        return _joint(each for kind in self.scope.kinds for each in self.digests(kind).values())

    def digests(self, kind: Kind) -> dict[Key, int | None]:
        """The digests of `observations`, without fetching what may be gigabytes of loans."""
        if PACKINGS[kind].layered:
            return {each.key: each.digest for each in self.observations(kind)}
        rows = self._rows(kind, ("subject", "period", "digest"), None)
        latest = {(subject, period): digest for subject, period, digest in rows}
        return {key: latest[key] for key in sorted(latest) if latest[key] is not None}

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        """What was known, in the order of subject and period, each checked against its digest."""
        versions = [_intact(kind, row) for row in self._rows(kind, Observation._fields, span)]
        by_key = groupby(sorted(versions, key=attrgetter("key")), attrgetter("key"))
        known = (PACKINGS[kind].overlaid(list(layers)) for _, layers in by_key)
        return [observation for observation in known if observation.digest is not None]

    def _rows(self, kind: Kind, columns: tuple[str, ...], span: Span | None) -> Sequence[Any]:
        query = sa.select(*observations.c[columns]).where(self.scope.selects(kind))
        if span:
            query = query.where(observations.c.period.between(*span))
        with self.database.reading() as connection:
            return connection.execute(query.order_by(*observations.c["known_from", "id"])).all()


def _intact(kind: Kind, row: Any) -> Observation:
    observation = Observation(*row)
    if not observation.is_intact:
        raise AlteredInputError(
            f"The stored {kind} of {observation.subject!r} for {observation.period} was altered "
            "after it was loaded. Restore the database from a backup."
        )
    return observation


def _joint(digests: Iterable[int | None]) -> str:
    return sha256(repr(list(digests)).encode()).hexdigest()
