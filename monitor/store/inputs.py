"""Stored observations as they were known: as frames for a run, and as versions for a load."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from hashlib import sha256
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.analyses.contract import Deferred
from monitor.core.frames import typed_frame
from monitor.core.tasks import made_once, workbench
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store import database
from monitor.store.coverage import Span as Span
from monitor.store.database import Database
from monitor.store.observations import Key, Observation, Scope, in_bulk
from monitor.store.packing import PACKINGS
from monitor.store.packing.base import last_of_each, sorted_codes
from monitor.store.schema import observations

MOST_SUBJECTS_NAMED = 500  # in a query; more are found by their periods alone

KEY = ["subject", "period"]
_INDEX_ORDER = observations.c["period", "subject", "known_from", "id"]


class AlteredInputError(MonitorError):
    """A stored input is no longer what was loaded."""


class StoredInputs:
    """The inputs in a scope, as the frames that analyses take."""

    def __init__(self, database: Database, scope: Scope) -> None:
        self.database, self.scope = database, scope
        self.workbench: dict[Hashable, Any] = {}

    def share_workbench(self, version: str) -> None:
        """Take up what earlier runs have made of the same files, given the scope's `version`."""
        versions = self.scope.by_kind(version).items()
        shared = (pair for pair in versions if pair[0] is not Kind.SERIES)
        self.workbench = workbench(self.database, self.scope.dataset, *shared)

    def frame(self, kind: Kind, span: Span | None = None) -> pd.DataFrame:
        """In the kind's columns, of all periods or of those from a first to a last."""
        with in_bulk():
            known = self.observations(kind, span)
            if span is None:  # which spares `digest` reading them again
                self._digest_list(kind, lambda: [row.digest for row in known])
            return PACKINGS[kind].unpack(known)

    def by_period(self, kind: Kind) -> dict[str, Deferred]:
        """Each period's frame, which is fetched only if a task on it has to be computed."""
        digests, deferred = self.digests(kind), {}
        values, rows = digests["digest"].to_numpy(), digests.groupby("period").indices
        for period in sorted(map(str, rows)):
            deferred[period] = Deferred(
                sha256(values[rows[period]].data).hexdigest(),
                partial(self.frame, kind, (period, period)),
                load_elsewhere=self._loader(kind, (period, period)),
            )
        return deferred

    def _loader(self, kind: Kind, span: Span) -> Callable[[], pd.DataFrame] | None:
        """What a worker can fetch a frame with. A subset lives in this process alone."""
        is_whole = type(self) is StoredInputs
        return partial(_fetch, self.database.url, self.scope, kind, span) if is_whole else None

    def digest(self) -> str:
        """One digest of all that is known. Equal digests mean equal inputs."""
        lists = (self._digest_list(kind) for kind in self.scope.kinds)
        return sha256(f"[{', '.join(filter(None, lists))}]".encode()).hexdigest()

    def _digest_list(self, kind: Kind, read: Callable[[], list[Any]] | None = None) -> str:
        """The digests of one kind with commas between, which is how stored runs hashed them."""
        read = read or (lambda: self.digests(kind)["digest"].tolist())
        return made_once(self, self._key("listed", kind), lambda: repr(read())[1:-1])

    def digests(self, kind: Kind) -> pd.DataFrame:
        """The `subject`, `period` and `digest` of each of `observations`, in their order.

        This does not fetch what may be gigabytes of loans.
        """
        return made_once(self, self._key("digests", kind), partial(self._read_digests, kind))

    def _key(self, what: str, kind: Kind) -> Hashable:
        """On the workbench. Each analysis reads its own series, so those are shared with none."""
        return what, self.scope if kind is Kind.SERIES else kind

    def _read_digests(self, kind: Kind) -> pd.DataFrame:
        if PACKINGS[kind].layered:
            return digests_of(self.observations(kind))
        columns = [*observations.c["subject", "period", "known_from", "id", "digest"]]
        with self.database.reading() as connection:
            versions = database.narrow_table(
                connection, columns, self.scope.selects(kind), observations.c.period
            )
        subject, period = (sorted_codes(versions[name].to_pandas())[0] for name in KEY)
        oldest_first = np.lexsort((versions["id"], versions["known_from"]))
        latest = oldest_first[last_of_each(subject[oldest_first], period[oldest_first])]
        in_force = versions.select([*KEY, "digest"]).take(latest).drop_null()
        digests: pd.DataFrame = in_force.to_pandas()
        return digests

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        """What was known, in the order of subject and period, each checked against its digest."""
        query = sa.select(*observations.c[Observation._fields]).where(self.scope.selects(kind))
        if span:
            query = query.where(observations.c.period.between(*span))
        with self.database.reading() as connection:
            rows = database.plain_rows(connection, query.order_by(*_INDEX_ORDER))
        # By subject and period, and a key's oldest first. Two sorts of text beat one of pairs.
        versions = [_intact(kind, row) for row in rows]
        versions.sort(key=itemgetter(1))
        versions.sort(key=itemgetter(0))
        overlaid, by_key = PACKINGS[kind].overlaid, groupby(versions, itemgetter(0, 1))
        known = (overlaid(list(layers)) for _, layers in by_key)
        return [observation for observation in known if observation.digest is not None]


def _fetch(url: sa.URL, scope: Scope, kind: Kind, span: Span) -> pd.DataFrame:
    with Database(url) as opened:
        return StoredInputs(opened, scope).frame(kind, span)


def digests_of(known: Sequence[Observation]) -> pd.DataFrame:
    """Some observations as `StoredInputs.digests` gives them."""
    rows = [(row.subject, row.period, row.digest) for row in known]
    return typed_frame(rows, dict.fromkeys(KEY, "str") | {"digest": "int64"})


def differing(digests: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Those of some `StoredInputs.digests` that the others lack, or have in another version."""
    return digests[~digests["digest"].isin(others["digest"])]


def _intact(kind: Kind, row: Any) -> Observation:
    observation = Observation._make(row) if row[-1] is None else Observation.of(*row[:-1])
    if observation.digest != row[-1]:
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

    def __bool__(self) -> bool:
        return bool(self._versions)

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
        for row in self._connection.execute(query.order_by(*_INDEX_ORDER)):
            self._versions[row[2:4]].append(Version(row[0], row[1], Observation._make(row[2:])))
        return self

    def in_force(
        self, moment: datetime, keys: Iterable[Key] | None = None
    ) -> dict[Key, Observation]:
        """Of some keys, or of all that were fetched, those that have a value at a moment."""
        wanted = self._versions.keys() if keys is None else self._versions.keys() & keys
        known = ((key, self.known(key, moment)) for key in wanted)
        return {key: row for key, row in known if row.digest is not None}

    def known(self, key: Key, moment: datetime, last_load_id: int | None = None) -> Observation:
        """What was in force at a moment, by all loads or by those up to one."""
        versions = self._versions.get(key, [])
        seen = [
            version.observation
            for version in versions[: bisect_right(versions, moment, key=_known_from)]
            if last_load_id is None or version.load_id <= last_load_id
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
            self.write(known_from, load_id, (version.observation for version in versions))
        self._appended = []

    def write(self, known_from: datetime, load_id: int, rows: Iterable[Observation]) -> None:
        """Store versions that nothing here will ask for again."""
        moment = database.moment(self._connection, observations.c.known_from, known_from)
        columns = ("kind", "dataset", "known_from", "load_id", *Observation._fields)
        alike = self._kind.value, self._dataset, moment, load_id
        database.insert(self._connection, observations, columns, rows, alike)
