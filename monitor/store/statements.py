"""What each file stated, and which statement is in force at any moment.

Of the statements on one subject and period that count at a moment, the last known is in force.
A statement counts from when it is known until it is retracted, or a later version of its file
replaces it. Its held rows count once they are accepted, and until then they replace nothing.
tests/store/model.py is the same rule in twenty lines.

The table of observations holds the outcome of that rule, so that readers need know nothing of
it. After each event, `Statements.settle` appends the versions that make it true again.

A statement stores no values of its own: they are what was in force just after its load. The
exceptions, held rows and parts of shared loan books, are set aside.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from monitor.core.words import first_few
from monitor.kinds import Kind
from monitor.store.coverage import Coverage, Span
from monitor.store.inputs import StoredVersions, Version
from monitor.store.loads import Load, acceptances, retractions
from monitor.store.observations import Key, Observation, Tally
from monitor.store.packing import PACKINGS
from monitor.store.packing.base import Claim
from monitor.store.schema import files, loads, set_aside

_STATEMENTS = (
    sa.select(
        *files.c["id", "load_id", "lineage", "path", "first_period", "last_period"],
        *files.c["replaces_from", "adds_to", "rows_held"],
        loads.c.known_at,
        files.c.vintages.is_not(None).label("is_dated"),
        acceptances.c.known_at.label("accepted_at"),
        retractions.c.known_at.label("retracted_at"),
    )
    .join_from(files, loads, files.c.load_id == loads.c.id)
    .outerjoin(acceptances, files.c.accepted_by == acceptances.c.id)
    .outerjoin(retractions, files.c.retracted_by == retractions.c.id)
    .where(loads.c.kind == sa.bindparam("kind"), loads.c.dataset == sa.bindparam("dataset"))
    .order_by(loads.c.known_at.desc(), files.c.id.desc())
)
_COVERAGES = {
    name: sa.select(files.c[name]).where(files.c.id == sa.bindparam("id"))
    for name in ("stated", "held", "vintages")
}


@dataclass(eq=False, kw_only=True)
class Statement:
    """One version of one file. The columns of `files` explain the fields."""

    connection: sa.Connection
    id: int
    load_id: int
    lineage: int
    path: str
    known_at: datetime
    first_period: str
    last_period: str
    replaces_from: str | None
    adds_to: list[int]
    rows_held: int
    is_dated: bool  # a file of vintages, whose rows say when they were known
    accepted_at: datetime | None
    retracted_at: datetime | None
    # While it is being loaded, its values: by key, and in a file of vintages by moment too.
    arriving: Callable[[Key, datetime], Observation] | None = field(default=None, repr=False)

    @cached_property
    def stated(self) -> Coverage:
        """Every subject and period of the file, held or not."""
        return self._coverage("stated")

    @cached_property
    def held(self) -> Coverage:
        return self._coverage("held")

    @cached_property
    def vintages(self) -> Coverage:
        return self._coverage("vintages")

    @cached_property
    def set_aside(self) -> dict[Key, Observation]:
        query = sa.select(*set_aside.c[Observation._fields]).filter_by(file_id=self.id)
        return {row.key: row for row in map(Observation._make, self.connection.execute(query))}

    def _coverage(self, column: str) -> Coverage:
        return Coverage.decoded(self.connection.scalar(_COVERAGES[column], {"id": self.id}))

    def is_holding(self, moment: datetime) -> bool:
        """Whether it has held rows that had not been accepted by a moment."""
        return self.rows_held > 0 and not (self.accepted_at and self.accepted_at <= moment)

    def spared(self, subject: str, periods: set[str]) -> set[str]:
        """Of some periods that an earlier version stated, those that it leaves while it holds rows.

        A file with the wrong unit or columns must not withdraw what the right one stated. So it
        leaves the rows that it holds, and those that it drops of a subject with a held row, or of
        a period that is wholly held. A file that is wholly held leaves everything.
        """
        if self._is_wholly_held:
            return periods
        dropped = periods.difference(self.stated.of_subject(subject))
        if subject not in self.held.runs:
            dropped &= self._periods_wholly_held
        return dropped | periods.intersection(self.held.of_subject(subject))

    @cached_property
    def _is_wholly_held(self) -> bool:
        return len(self.held) == len(self.stated)

    @cached_property
    def _periods_wholly_held(self) -> set[str]:
        return set(self.held.periods) - set((self.stated - self.held).periods)

    def is_retracted(self, moment: datetime) -> bool:
        return self.retracted_at is not None and self.retracted_at <= moment

    def overlaps(self, other: "Statement") -> bool:
        return self.first_period <= other.last_period and other.first_period <= self.last_period

    def moments(self, key: Key) -> list[datetime]:
        """When it stated an observation, earliest first."""
        if not self.is_dated:
            return [self.known_at]
        return list(map(datetime.fromisoformat, self.vintages.of_subject(vintage_subject(key))))

    def value(self, key: Key, moment: datetime, versions: StoredVersions) -> Observation:
        """What it stated at one of its `moments`."""
        if self.arriving:
            return self.arriving(key, moment)
        return self.set_aside.get(key) or versions.known(key, moment, self.load_id)

    def is_part_with(self, other: "Statement") -> bool:
        """Whether the two held parts of the same loan books when the later of them came."""
        earlier, later = sorted((self, other), key=attrgetter("id"))
        return earlier.lineage in later.adds_to


def vintage_subject(key: Key) -> str:
    """An observation's key as a subject in a coverage of vintages, whose periods are moments."""
    return "\0".join(key)


class Replacement(NamedTuple):
    """What the later versions of a file have ended of an earlier one."""

    first: str | None = None  # all from this period on
    holding: tuple[Statement, ...] = ()  # and all that these replace, but for what they hold

    def followed(self, version: Statement, moment: datetime) -> "Replacement":
        """This, with what one more later version has ended by a moment."""
        if (first := version.replaces_from) is None:
            return self
        if version.is_holding(moment):
            return self._replace(holding=(*self.holding, version))
        return self._replace(first=first if self.first is None else min(first, self.first))

    def left(self, subject: str, periods: set[str]) -> set[str]:
        """Of the periods that the earlier version stated of a subject, those not ended."""
        if self.first is not None:
            periods = {period for period in periods if period < self.first}
        for version in self.holding:
            before = {period for period in periods if period < (version.replaces_from or "")}
            periods = before | version.spared(subject, periods)
        return periods


class _Said(NamedTuple):
    """The periods of one observation that a statement speaks of, and when it did."""

    statement: Statement
    periods: set[str]
    moments: list[datetime]


class Statements:
    """All that files have stated of one dataset, the last known first."""

    def __init__(self, connection: sa.Connection, kind: Kind, dataset: str) -> None:
        self.connection, self.kind, self.dataset = connection, kind, dataset
        self.packing = PACKINGS[kind]
        rows = connection.execute(_STATEMENTS, {"kind": kind.value, "dataset": dataset}).mappings()
        self.all = [Statement(connection=connection, **row) for row in rows]
        # By file, the moments at which a version of it began or ceased to count.
        self._events: dict[int, set[datetime]] = defaultdict(set)
        for statement in self.all:
            moments = statement.known_at, statement.accepted_at, statement.retracted_at
            self._events[self._file_of(statement)].update(filter(None, moments))
        self._moments = sorted(set().union(*self._events.values()))
        self._counting: dict[int, dict[Statement, Replacement]] = {}  # by place in `_moments`

    def _file_of(self, statement: Statement) -> int:
        # The user keeps one list of mergers, so each version of it is the whole, by any name.
        return 0 if self.kind is Kind.MERGERS else statement.lineage

    def counting(self, moment: datetime) -> dict[Statement, Replacement]:
        """The statements of which anything may count at a moment, and what is replaced of each."""
        if (place := bisect_right(self._moments, moment)) in self._counting:
            return self._counting[place]
        counting = self._counting[place] = {}
        replaced: dict[int, Replacement] = defaultdict(Replacement)
        kept = (statement for statement in self.all if not statement.is_retracted(moment))
        for _, group in groupby(kept, attrgetter("load_id")):
            loaded = [file for file in group if file.known_at <= moment or file.is_dated]
            # Newest first, so `replaced` has all later loads. The files of one end no other.
            for statement in loaded:
                ended = replaced[self._file_of(statement)]
                if ended.first is None or statement.first_period < ended.first:
                    counting[statement] = ended
            for file in (file for file in loaded if file.known_at <= moment):
                replaced[self._file_of(file)] = replaced[self._file_of(file)].followed(file, moment)
        return counting

    def counting_since(self, moment: datetime) -> list[Statement]:
        """The statements of which anything may count at a moment or at any later one."""
        moments = [moment, *self._moments[bisect_right(self._moments, moment) :]]
        counting = set[Statement]().union(*map(self.counting, moments))
        return [statement for statement in self.all if statement in counting]

    def replaced_by(self, version: Statement, among: Iterable[Statement]) -> list[Coverage]:
        """What only earlier versions of a file stated, in the periods that `version` replaces."""
        if (first := version.replaces_from) is None:
            return []

        def dropped(subject: str, periods: set[str]) -> set[str]:
            kept = set(version.stated.of_subject(subject))
            gone = {period for period in periods - kept if period >= first}
            # A close that is no longer at the file's edge stays, and does no harm.
            return {period for period in gone if min(self.packing.related([period])) not in kept}

        return [
            other.stated.narrowed(dropped)
            for other in among
            if self._file_of(other) == self._file_of(version)
            and (other.known_at, other.load_id) < (version.known_at, version.load_id)
            and other.last_period >= first
        ]

    def versions(self, wanted: Sequence[Coverage]) -> StoredVersions:
        """The stored versions of at least these subjects and periods."""
        versions = StoredVersions(self.connection, self.kind, self.dataset)
        if not (wanted := [coverage for coverage in wanted if coverage]):
            return versions
        subjects = set[str]().union(*(coverage.runs for coverage in wanted))
        return versions.fetch(_span_of(wanted), subjects)

    def settle(
        self,
        affected: Sequence[Coverage],
        versions: StoredVersions,
        load_id: int,
        since: datetime,
        earlier: Mapping[Key, Collection[datetime]] | None = None,
    ) -> Tally:
        """Append to `versions` whatever makes some observations right from a moment on.

        Args:
            affected: The subjects and periods that an event may have changed.
            versions: Their stored versions.
            load_id: The event, to which the new versions belong.
            since: The moment of the event.
            earlier: For vintages, the earlier moments at which it states something new.

        Returns:
            What changes at the event's own moments.
        """
        tally, earlier = Tally(), earlier or {}
        if not (affected := [coverage for coverage in affected if coverage]):
            return tally
        first, last = _span_of(affected, self.packing.related)
        start = min((min(moments) for moments in earlier.values()), default=since)
        near = [
            statement
            for statement in self.counting_since(start)
            if statement.first_period <= last and first <= statement.last_period
        ]
        for key, periods, said in self._said_of(affected, near):
            of_event = {since, *earlier.get(key, ())}
            # What is in force can change only at these moments.
            moments = of_event.union(versions.moments(key))
            for stated in said:
                moments.update(stated.moments, self._events[self._file_of(stated.statement)])
            begins = min(of_event)
            for moment in sorted(moment for moment in moments if moment >= begins):
                known = versions.known(key, moment)
                claims = self._claims(key, said, moment, versions)
                wanted = self.packing.resolved(known, periods, claims)
                counted = tally if moment in of_event else Tally()
                for change in self.packing.replacement(wanted, known, counted):
                    versions.append(Version(moment, load_id, change))
        return tally

    def _said_of(
        self, affected: Sequence[Coverage], near: Sequence[Statement]
    ) -> Iterator[tuple[Key, set[str], list[_Said]]]:
        """Each affected observation, its affected periods, and the statements on those."""
        for subject in sorted(set().union(*(coverage.runs for coverage in affected))):
            of_subject = (coverage.of_subject(subject) for coverage in affected)
            periods = self.packing.related(chain.from_iterable(of_subject))
            said = defaultdict(list)
            for statement in near:
                stated = periods.intersection(statement.stated.of_subject(subject))
                for key, within in self._by_key(subject, stated):
                    said[key].append(_Said(statement, within, statement.moments(key)))
            for key, within in self._by_key(subject, periods):
                yield key, within, said[key]

    def _by_key(self, subject: str, periods: set[str]) -> Iterator[tuple[Key, set[str]]]:
        """Periods by the observation that holds them: a ticker's days by year, any other alone."""
        for period, within in groupby(sorted(periods), self.packing.period_of):
            yield (subject, period), set(within)

    def _claims(
        self, key: Key, said: Sequence[_Said], moment: datetime, versions: StoredVersions
    ) -> list[Claim]:
        """What counts of an observation at a moment, the last known first."""
        counting, candidates = self.counting(moment), []
        for statement, stated, moments in said:
            if statement in counting and (count := bisect_right(moments, moment)):
                periods = counting[statement].left(key[0], stated)
                if statement.is_holding(moment):
                    periods = periods.difference(statement.held.of_subject(key[0]))
                if periods:
                    candidates.append((moments[count - 1], statement, periods))
        candidates.sort(key=lambda claim: (claim[0], claim[1].id), reverse=True)
        claims = {
            statement: Claim(periods, partial(statement.value, key, known_at, versions))
            for known_at, statement, periods in candidates
        }
        return self._added_up(claims) if self.packing.adds_up and claims else list(claims.values())

    def _added_up(self, claims: dict[Statement, Claim]) -> list[Claim]:
        """The last known part of a book, with the other parts that stood beside it."""
        (last, claim), *others = claims.items()
        parts = {last.lineage: claim}
        for statement, other in others:
            if statement.is_part_with(last):
                parts.setdefault(statement.lineage, other)
        return [
            Claim(claim.periods, lambda: self.packing.combined([p.fetch() for p in parts.values()]))
        ]

    def still_held(self, statement: Statement, now: datetime) -> set[Key]:
        """A file's held observations, less those that a later file has replaced or corrected."""
        counting = self.counting(now)
        if statement not in counting or not statement.is_holding(now):
            return set()
        later = [
            other
            for other in self.all[: self.all.index(statement)]
            if other in counting
            and other.load_id != statement.load_id
            and not other.is_part_with(statement)
            and other.overlaps(statement)
        ]

        def pending(subject: str, periods: set[str]) -> set[str]:
            periods = counting[statement].left(subject, periods)
            restated = (period for other in later for period in other.stated.of_subject(subject))
            return periods - self.packing.related(restated)

        rows = statement.held.narrowed(pending)
        return {(subject, self.packing.period_of(period)) for subject, period in rows}


@dataclass(frozen=True)
class InForce:
    """A dataset as it is known at a moment, for comparing a new file with it."""

    statements: Statements
    moment: datetime

    def coverages(self, without: Collection[int] = ()) -> list[Coverage]:
        """What the files that count have stated, but for those of some lineages."""
        return [
            file.stated - file.held if file.is_holding(self.moment) else file.stated
            for file in self.statements.counting(self.moment)
            if file.lineage not in without
        ]

    @cached_property
    def periods(self) -> list[str]:
        return sorted(set().union(*(coverage.periods for coverage in self.coverages())))

    def during(self, span: Span, subjects: Collection[str] | None = None) -> list[Observation]:
        """In the order of subject and period. Other subjects may come too."""
        if subjects is not None and not subjects:
            return []
        in_force = self.statements.versions([]).fetch(span, subjects).in_force(self.moment)
        return [in_force[key] for key in sorted(in_force)]

    def stated_by(self, statement: Statement) -> list[Observation]:
        """A loan file's own parts of the books that it still speaks of."""
        versions = self.statements.versions([statement.stated])
        left = statement.stated.narrowed(self.statements.counting(self.moment)[statement].left)
        return [statement.value(key, statement.known_at, versions) for key in left]


def describe_files(connection: sa.Connection, load: Load) -> list[str]:
    """A line for each file of a load: what it stated, and what has become of that."""
    statements = Statements(connection, Kind(load.kind), load.dataset)
    counting, lines = statements.counting(datetime.max.replace(tzinfo=UTC)), []
    for statement in (file for file in reversed(statements.all) if file.load_id == load.id):
        names, (first, last) = sorted(statement.stated.runs), statement.stated.span
        periods = " to ".join(dict.fromkeys((first[:10], last[:10])))
        said = [" for ".join(filter(None, (periods, first_few(names, 3))))]
        if statement.accepted_at:
            said.append(f"accepted on {statement.accepted_at:%Y-%m-%d}")
        if statement.retracted_at:
            said.append(f"retracted on {statement.retracted_at:%Y-%m-%d}")
        elif names and statement not in counting:
            said.append("replaced since")
        lines.append(": ".join(filter(None, (statement.path, "; ".join(filter(None, said))))))
    return lines


def _span_of(
    coverages: Iterable[Coverage], widen: Callable[[Iterable[str]], set[str]] = set
) -> Span:
    ends = widen(period for coverage in coverages for period in coverage.span)
    return min(ends), max(ends)
