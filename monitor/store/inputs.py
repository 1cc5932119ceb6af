"""Stored observations as they were known: as frames for a run, and as versions for a load."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from hashlib import sha256
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from monitor.analyses.contract import Deferred
from monitor.core.tasks import made_once, workbench
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store import database
from monitor.store.coverage import Span as Span
from monitor.store.database import Database
from monitor.store.observations import Key, Observation, Scope, in_bulk
from monitor.store.packing import PACKINGS
from monitor.store.schema import observations

MOST_SUBJECTS_NAMED = 500  # in a query; more are found by their periods alone

Digests = dict[str, dict[str, int]]  # by period and subject
T = TypeVar("T")


class AlteredInputError(MonitorError):
    """A stored input is no longer what was loaded."""


class StoredInputs:
    """The inputs in a scope, as the frames that analyses take."""

    def __init__(self, database: Database, scope: Scope) -> None:
        self.database, self.scope = database, scope
        # Of the kinds that have been read whole, so that `digest` need not read them again.
        self._digests: dict[Kind, list[int | None]] = {}
        self.workbench: dict[Hashable, Any] = {}

    def share_workbench(self, version: str) -> None:
        """Take up what earlier runs have made of the same files, given the scope's `version`."""
        own = (pair for pair in self.scope.by_kind(version).items() if pair[0] is not Kind.SERIES)
        self.workbench = workbench(self.database, self.scope.dataset, *own)

    def frame(self, kind: Kind, span: Span | None = None) -> pd.DataFrame:
        """In the kind's columns, of all periods or of those from a first to a last."""
        with in_bulk():
            known = self.observations(kind, span)
            if span is None:
                self._digests[kind] = [each.digest for each in known]
            return PACKINGS[kind].unpack(known)

    def by_period(self, kind: Kind) -> dict[str, Deferred]:
        """Each period's frame, which is fetched only if a task on it has to be computed."""
        digests, self._digests[kind] = self._once(self._summary, kind)
        return {
            period: Deferred(digest, partial(self.frame, kind, (period, period)))
            for period, digest in digests.items()
        }

    def _once(self, read: Callable[[Kind], T], kind: Kind) -> T:
        """Each analysis reads its own series, so those are shared with none."""
        key = read.__name__, self.scope if kind is Kind.SERIES else kind
        return made_once(self, key, partial(read, kind))

    def _summary(self, kind: Kind) -> tuple[dict[str, str], list[int | None]]:
        """A digest of each period, and those of all observations."""
        found = self.digests_by_period(kind)
        ordered = {
            period: np.sort(np.fromiter(own.values(), "<i8")) for period, own in found.items()
        }
        by_period = {period: sha256(own.data).hexdigest() for period, own in ordered.items()}
        return by_period, _in_order_of_keys(found)

    def digest(self) -> str:
        """One digest of all that is known. Equal digests mean equal inputs."""
        for kind in set(self.scope.kinds) - self._digests.keys():
            self.by_period(kind)
        every = [each for kind in self.scope.kinds for each in self._digests[kind]]
        return sha256(repr(every).encode()).hexdigest()

    def digests(self, kind: Kind) -> dict[Key, int | None]:
        """The digests of `observations`, without fetching what may be gigabytes of loans."""
        with in_bulk():
            return {
                (subject, period): digest
                for period, own in self.digests_by_period(kind).items()
                for subject, digest in own.items()
            }

    def digests_by_period(self, kind: Kind) -> Digests:
        """The same by period and then by subject, with the periods in order."""
        return self._once(self._read_digests, kind)

    def _read_digests(self, kind: Kind) -> Digests:
        with in_bulk():
            if PACKINGS[kind].layered:
                known = sorted(self.observations(kind), key=attrgetter("period"))
                rows: Iterable[Any] = map(attrgetter("subject", "period", "digest"), known)
            else:
                rows = self._rows(kind, ("subject", "period", "digest"), None)
            found = {}
            for period, versions in groupby(rows, itemgetter(1)):
                latest = dict(map(itemgetter(0, 2), versions))
                if None in latest.values():
                    latest = {name: each for name, each in latest.items() if each is not None}
                found[period] = latest
            del rows  # before the search for cycles resumes, and goes through them
            return {period: found[period] for period in sorted(found) if found[period]}

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        """What was known, in the order of subject and period, each checked against its digest."""
        versions = [_intact(kind, row) for row in self._rows(kind, Observation._fields, span)]
        overlaid, by_key = PACKINGS[kind].overlaid, groupby(_by_key(versions), itemgetter(0, 1))
        known = (overlaid(list(layers)) for _, layers in by_key)
        return [observation for observation in known if observation.digest is not None]

    def _rows(self, kind: Kind, columns: tuple[str, ...], span: Span | None) -> Sequence[Any]:
        """Every version in scope, in the index's order, and so a key's oldest first."""
        query = sa.select(*observations.c[columns]).where(self.scope.selects(kind))
        if span:
            query = query.where(observations.c.period.between(*span))
        ordered = query.order_by(*observations.c["period", "subject", "known_from", "id"])
        with self.database.reading() as connection:
            return database.plain_rows(connection, ordered)


def _by_key(rows: Iterable[Any]) -> list[Any]:
    """By subject and period, and else as they were. Two sorts of text beat one of pairs."""
    return sorted(sorted(rows, key=itemgetter(1)), key=itemgetter(0))


def _in_order_of_keys(digests: Digests) -> list[int | None]:
    """By subject and then period, which is how stored runs have their `input_digest`."""
    subjects = pa.array(chain.from_iterable(digests.values()), pa.large_string())
    values = np.fromiter(chain.from_iterable(map(dict.values, digests.values())), np.int64)
    return list(values[pc.sort_indices(subjects).to_numpy()].tolist())


def _intact(kind: Kind, row: Any) -> Observation:
    observation = Observation._make(row)
    if not observation.is_intact:
        raise AlteredInputError(
            f"The stored {kind} of {observation.subject!r} for {observation.period} was altered "
            "after it was loaded. Restore the database from a backup."
        )
    return observation


class Version(NamedTuple):
    """One row of `observations`: what is in force from a moment, by the doing of an event."""

    known_from: datetime
    load_id: int
    observation: Observation


_known_from = attrgetter("known_from")


class StoredVersions:
    """The versions of some observations of one dataset, and those about to be appended."""

    def __init__(self, connection: sa.Connection, kind: Kind, dataset: str) -> None:
        self._connection, self._kind, self._dataset = connection, kind, dataset
        self._versions: dict[Key, list[Version]] = defaultdict(list)
        self._appended: list[Version] = []
        self._packing = PACKINGS[kind]

    def fetch(self, span: Span, subjects: Collection[str] | None = None) -> Self:
        """Read the versions within some periods, of at least the given subjects."""
        first, last = map(self._packing.period_of, span)
        query = (
            sa.select(*observations.c[("known_from", "load_id", *Observation._fields)])
            .filter_by(kind=self._kind.value, dataset=self._dataset)
            .where(observations.c.period.between(first, last))
        )
        if subjects is not None and len(subjects) <= MOST_SUBJECTS_NAMED:
            query = query.where(observations.c.subject.in_(subjects))
        ordered = query.order_by(*observations.c["period", "subject", "known_from", "id"])
        for row in self._connection.execute(ordered):
            self._versions[row[2:4]].append(Version(row[0], row[1], Observation._make(row[2:])))
        return self

    def in_force(
        self, moment: datetime, keys: Iterable[Key] | None = None
    ) -> dict[Key, Observation]:
        """Of some keys, or of all that were fetched, those that have a value at a moment."""
        wanted = self._versions.keys() if keys is None else self._versions.keys() & keys
        found = ((key, self.known(key, moment)) for key in wanted)
        return {key: each for key, each in found if each.digest is not None}

    def known(self, key: Key, moment: datetime, last_load_id: int | None = None) -> Observation:
        """What was in force at a moment, by all loads or by those up to one."""
        versions = self._versions.get(key, [])
        seen = [
            each.observation
            for each in versions[: bisect_right(versions, moment, key=_known_from)]
            if last_load_id is None or each.load_id <= last_load_id
        ]
        return self._packing.overlaid(seen) if seen else Observation.withdrawal(*key)

    def moments(self, key: Key) -> Iterator[datetime]:
        return map(_known_from, self._versions.get(key, ()))

    def append(self, version: Version) -> None:
        insort(self._versions[version.observation.key], version, key=_known_from)
        self._appended.append(version)

    def save(self) -> None:
        """Store the versions that were appended."""
        # A stable sort, since ids order the versions of one moment.
        for (known_from, load_id), versions in groupby(
            sorted(self._appended, key=_known_from), itemgetter(0, 1)
        ):
            self.write(known_from, load_id, (each.observation for each in versions))
        self._appended = []

    def write(self, known_from: datetime, load_id: int, rows: Iterable[Observation]) -> None:
        """Store versions that nothing here will ask for again."""
        moment = database.moment(self._connection, observations.c.known_from, known_from)
        columns = ("kind", "dataset", "known_from", "load_id", *Observation._fields)
        alike = self._kind.value, self._dataset, moment, load_id
        database.insert(self._connection, observations, columns, rows, alike)
