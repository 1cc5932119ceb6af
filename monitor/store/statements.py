"""Recording what some files state: which of it is news. Observations are only ever appended."""

import json
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.kinds import Kind
from monitor.store import database
from monitor.store.loads import SourceFile
from monitor.store.observations import Key, Observation, Tally
from monitor.store.packing import PACKINGS
from monitor.store.packing.prices import days_of
from monitor.store.schema import files, loads, observations

Coverage = dict[str, list[str]]

MOST_SUBJECTS_NAMED = 500  # in a query; more are found by their periods alone


class Version(NamedTuple):
    known_from: datetime
    observation: Observation


class StoredVersions:
    """The versions of some observations of one dataset, and those about to be appended."""

    def __init__(self, kind: Kind, stored: Iterable[Version]) -> None:
        """`stored` is in the order in which the versions became known."""
        self._packing = PACKINGS[kind]
        self._versions: dict[Key, list[Version]] = defaultdict(list)
        for version in stored:
            self._versions[version.observation.key].append(version)
        self.appended: list[Version] = []

    def known(self, key: Key, moment: datetime) -> Observation:
        versions = self._versions.get(key, [])
        if not (count := _known_by(versions, moment)):
            return Observation.withdrawal(*key)
        return self._packing.overlaid([each.observation for each in versions[:count]])

    def state(
        self, stated: Observation, moment: datetime, tally: Tally, confirmed: Iterable[datetime]
    ) -> None:
        """Take in what was stated at a moment.

        A later statement that agreed with its past stored nothing. When the past changes under
        it, what it `confirmed` is stored after all, or a back-dated file would overrule it.
        """
        if (news := self._packing.news(stated, self.known(stated.key, moment), tally)) is None:
            return
        kept = [Version(later, self.known(stated.key, later)) for later in confirmed]
        self._append(Version(moment, news))
        for later, observation in kept:
            if observation.digest is not None:
                self.state(observation, later, Tally(), ())

    def _append(self, version: Version) -> None:
        versions = self._versions[version.observation.key]
        versions.insert(_known_by(versions, version.known_from), version)
        self.appended.append(version)


def _known_by(versions: list[Version], moment: datetime) -> int:
    return bisect_right(versions, moment, key=lambda each: each.known_from)


@dataclass(frozen=True, kw_only=True)
class Statement:
    kind: Kind
    dataset: str
    frame: pd.DataFrame
    known_at: datetime
    sources: Sequence[SourceFile] = ()
    withdrawn: frozenset[Key] = field(default_factory=frozenset)  # unless the frame has them
    notes: Sequence[str] = ()


def record(connection: sa.Connection, statement: Statement, now: datetime) -> Tally:
    """Append what is new in a statement, with the record of its load."""
    stated = _stated(connection, statement)
    appended, tally = _compare(connection, statement, stated)
    # A file of vintages dates its own rows, and confirms nothing as of its loading.
    coverage = {} if "known_from" in statement.frame else _coverage(stated)
    load = loads.insert().values(
        kind=statement.kind.value,
        dataset=statement.dataset,
        loaded_at=now,
        known_at=statement.known_at,
        added=tally.added,
        revised=tally.revised,
        withdrawn=tally.withdrawn,
        notes=tally.notes,
        coverage=zlib.compress(json.dumps(coverage).encode()),
    )
    load_id = connection.execute(load.returning(loads.c.id)).scalar_one()
    if statement.sources:
        described = [asdict(source) | {"load_id": load_id} for source in statement.sources]
        connection.execute(files.insert(), described)
    _append(connection, (load_id, statement.kind.value, statement.dataset), appended)
    return tally


def preview(connection: sa.Connection, statement: Statement) -> Tally:
    """What `record` would add, revise and withdraw."""
    return _compare(connection, statement, _stated(connection, statement))[1]


def _stated(connection: sa.Connection, statement: Statement) -> list[Version]:
    frame, pack = statement.frame, PACKINGS[statement.kind].pack
    if "known_from" in frame:
        frame = frame.sort_values("known_from", kind="stable")
        dated = pd.to_datetime(frame["known_from"], utc=True).fillna(
            pd.Timestamp(statement.known_at)
        )
        moments = [min(each.to_pydatetime(), statement.known_at) for each in dated]
        return list(map(Version, moments, pack(frame)))
    packed = list(pack(frame)) if len(frame) else []
    gone = _restated_keys(connection, statement).difference(each.key for each in packed)
    packed += [Observation.withdrawal(*key) for key in sorted(gone)]
    return [Version(statement.known_at, each) for each in packed]


def _restated_keys(connection: sa.Connection, statement: Statement) -> frozenset[Key]:
    if statement.kind is not Kind.MERGERS:
        return statement.withdrawn
    # The user keeps one list of mergers, so each version of it is the whole.
    query = sa.select(observations.c.subject, observations.c.period).filter_by(
        kind=statement.kind.value, dataset=statement.dataset
    )
    return frozenset((subject, period) for subject, period in connection.execute(query))


def _compare(
    connection: sa.Connection, statement: Statement, stated: list[Version]
) -> tuple[list[Version], Tally]:
    history = StoredVersions(statement.kind, _stored(connection, statement, _coverage(stated)))
    later_loads = _later_loads(connection, statement)
    tally = Tally(notes=list(statement.notes))
    for moment, observation in stated:
        confirmed = [later for later, coverage in later_loads if _covers(coverage, observation)]
        history.state(observation, moment, tally, confirmed)
    if PACKINGS[statement.kind].layered:
        tally.notes += missing_returns(connection, statement.dataset, history)
    return history.appended, tally


def _stored(connection: sa.Connection, statement: Statement, wanted: Coverage) -> Iterator[Version]:
    if not wanted:
        return
    first, last = zip(*wanted.values(), strict=True)
    query = (
        sa.select(observations.c.known_from, *observations.c[Observation._fields])
        .where(observations.c.kind == statement.kind.value)
        .where(observations.c.dataset == statement.dataset)
        .where(observations.c.period.between(min(first), max(last)))
    )
    if len(wanted) <= MOST_SUBJECTS_NAMED:
        query = query.where(observations.c.subject.in_(wanted))
    for row in connection.execute(query.order_by(observations.c.known_from, observations.c.id)):
        yield Version(row[0], Observation(*row[1:]))


def _later_loads(
    connection: sa.Connection, statement: Statement
) -> list[tuple[datetime, Coverage]]:
    query = (
        sa.select(loads.c.known_at, loads.c.coverage)
        .where(loads.c.kind == statement.kind.value, loads.c.dataset == statement.dataset)
        .where(loads.c.known_at > statement.known_at)
        .order_by(loads.c.known_at)
    )
    rows = connection.execute(query)
    return [(moment, json.loads(zlib.decompress(coverage))) for moment, coverage in rows]


def _coverage(stated: list[Version]) -> Coverage:
    coverage: Coverage = {}
    for _, (subject, period, *_) in stated:
        first, last = coverage.get(subject, (period, period))
        coverage[subject] = [min(first, period), max(last, period)]
    return coverage


def _covers(coverage: Coverage, observation: Observation) -> bool:
    span = coverage.get(observation.subject)
    return span is not None and span[0] <= observation.period <= span[1]


def _append(connection: sa.Connection, origin: tuple[int, str, str], new: list[Version]) -> None:
    moment = cache(lambda value: database.moment(connection, observations.c.known_from, value))
    columns = ("load_id", "kind", "dataset", "known_from", *Observation._fields)
    rows = ((*origin, moment(known_from), *observation) for known_from, observation in new)
    database.insert(connection, observations, columns, rows)


def missing_returns(connection: sa.Connection, dataset: str, history: StoredVersions) -> list[str]:
    gaps = list(_gaps(history, _first_years(connection, dataset)))
    if not gaps:
        return []
    day, ticker = max(gaps)
    return [
        f"{len(gaps):,} returns are missing (the latest: {ticker} on {day}), since the price of "
        "the trading day before is not in the same file. An update should repeat the last day "
        "already loaded."
    ]


def _gaps(
    history: StoredVersions, first_years: dict[str, str]
) -> Iterator[tuple[np.datetime64, str]]:
    for moment, block in history.appended:
        days = days_of(block)
        dates = days["date"][np.isnan(days["log_return"])]
        if block.period <= first_years.setdefault(block.subject, block.period):
            first_years[block.subject] = block.period
            dates = dates[dates > days_of(history.known(block.key, moment))["date"][0]]
        yield from ((day, block.subject) for day in dates.astype("datetime64[D]"))


def _first_years(connection: sa.Connection, dataset: str) -> dict[str, str]:
    query = (
        sa.select(observations.c.subject, sa.func.min(observations.c.period))
        .where(observations.c.kind == Kind.PRICES.value, observations.c.dataset == dataset)
        .group_by(observations.c.subject)
    )
    return dict(connection.execute(query).all())
