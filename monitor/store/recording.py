"""The events that change the inputs: a load, and the accepting or retracting of one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sa

from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.sources.joining import concatenated
from monitor.store import database, datasets
from monitor.store.coverage import NOTHING, Coverage
from monitor.store.files import SourceFile
from monitor.store.loads import Event, Load, get_load
from monitor.store.observations import Key, Observation, Tally
from monitor.store.packing import PACKINGS, prices
from monitor.store.schema import files, loads, set_aside
from monitor.store.statements import (
    Statement,
    Statements,
    StoredVersions,
    Version,
    vintage_subject,
)


class Replaces(Enum):
    """What a file ends of its earlier versions."""

    FROM_ITS_FIRST_PERIOD = auto()  # since many downloads are a rolling window
    ALL = auto()
    NOTHING = auto()


@dataclass(eq=False, kw_only=True)
class NewFile:
    kind: Kind
    source: SourceFile
    frame: pd.DataFrame
    known_at: datetime
    lineage: int | None = None  # of the file that it is a new version of
    is_version_if_alike: bool = False  # only if it restates most of that file
    replaces: Replaces = Replaces.FROM_ITS_FIRST_PERIOD
    is_named: bool = False

    def __post_init__(self) -> None:
        if PACKINGS[self.kind].layered:
            self.frame = prices.at_edges(self.frame)

    @property
    def is_dated(self) -> bool:
        return "known_from" in self.frame

    @cached_property
    def observations(self) -> dict[Key, Observation]:
        packed = PACKINGS[self.kind].pack(self.frame) if len(self.frame) else ()
        return {each[:2]: each for each in packed}

    @cached_property
    def vintages(self) -> dict[tuple[Key, datetime], Observation]:
        """Of a file that dates its own rows. None is known later than the file itself."""
        frame = self.frame.sort_values("known_from", kind="stable")
        latest = pd.Timestamp(self.known_at)
        dated = pd.to_datetime(frame["known_from"], utc=True).fillna(latest)
        moments = (min(each.to_pydatetime(), self.known_at) for each in dated)
        packed = PACKINGS[self.kind].pack(frame)
        return {(each.key, moment): each for each, moment in zip(packed, moments, strict=True)}

    @cached_property
    def stated(self) -> Coverage:
        if (packing := PACKINGS[self.kind]).layered:
            return packing.coverage(self.frame, ())
        return Coverage.of(self.observations)

    def columns(self) -> dict[str, Any]:
        """Those of its row in `files` that say what it stated."""
        vintages = None
        if self.is_dated:
            rows = ((vintage_subject(key), moment.isoformat()) for key, moment in self.vintages)
            vintages = Coverage.of(rows).encoded()
        return stated_columns(self.stated) | {"vintages": vintages, "is_named": self.is_named}


def stated_columns(stated: Coverage) -> dict[str, Any]:
    first, last = stated.span
    return {"stated": stated.encoded(), "first_period": first, "last_period": last}


@dataclass(frozen=True, kw_only=True)
class NewLoad:
    kind: Kind
    dataset: str
    known_at: datetime
    files: Sequence[NewFile]
    beside: Collection[int] = ()  # the lineages of the other files in the folder
    notes: Sequence[str] = ()
    is_reread: bool = False


class Update(NamedTuple):
    """A load, as the checks for slips see it."""

    load: NewLoad
    stated: Mapping[Key, Observation]
    known: Mapping[Key, Observation]  # what is in force of the same keys


class Screening(NamedTuple):
    held: Mapping[Key, str] = {}  # with the reason for each
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Receipt:
    load_id: int
    tally: Tally
    notes: Sequence[str] = ()
    held: Mapping[Key, str] = field(default_factory=dict)


def record(
    connection: sa.Connection,
    load: NewLoad,
    now: datetime,
    screen: Callable[[Update], Screening] = lambda update: Screening(),
) -> Receipt:
    """Store a load, and put in force what is new in it, but for the rows that `screen` holds."""
    kind, dataset, packing = load.kind, load.dataset, PACKINGS[load.kind]
    later = sa.exists().where(_of_dataset(kind, dataset), loads.c.known_at > load.known_at)
    is_latest = not connection.scalar(sa.select(later))
    before = Statements(connection, kind, dataset).counting_since(load.known_at)
    for file in load.files:
        if file.is_version_if_alike and not _restates_most(file, before):
            file.lineage = None
    event = Event.REREAD if load.is_reread else Event.LOAD
    load_id = _begin(connection, event, kind, dataset, load.known_at, now)
    _insert_files(connection, load, load_id)
    statements = Statements(connection, kind, dataset)
    own = [each for each in reversed(statements.all) if each.load_id == load_id]
    new = dict(zip(own, load.files, strict=True))
    stated = _stated(load)
    for statement, file in new.items():
        statement.stated, statement.arriving = file.stated, _values_of(file, stated)
    dropped = {each: statements.replaced_by(each, before) for each in new}
    gone = [coverage for each in dropped.values() for coverage in each]
    versions = statements.versions([*(file.stated for file in load.files), *gone])
    known = versions.in_force(load.known_at, stated)
    held, notes = screen(Update(load, stated, known))
    shared = _link_parts(statements, new, load.beside) if packing.adds_up else {}
    for statement, file in new.items():
        _set_aside(statement, file, stated, held, shared.get(statement, NOTHING))

    if is_latest and not any(file.is_dated for file in load.files):
        # Nothing is known later, so each row is simply in force from now.
        apart = {*held, *(key for each in shared.values() for key in each)}
        plain = (item for item in stated.items() if not apart or item[0] not in apart)
        affected = [*gone, *shared.values()]
        tally = _put_in_force(load, load_id, plain, known, versions, remember=any(affected))
        tally.add_changes(statements.settle(affected, versions, load_id, load.known_at))
    else:
        affected = [*(file.stated for file in load.files), *gone]
        earlier = _new_vintages(new, before if is_latest else [], versions)
        tally = statements.settle(affected, versions, load_id, load.known_at, earlier)
    notes = [*load.notes, *notes, *_withdrawals(dropped, tally)]
    if not load.is_reread and datasets.resume(connection, kind, dataset, now):
        notes.append("The dataset was retired, and is active again with this load.")
    _finish(statements, versions, load_id, tally, notes, now)
    return Receipt(load_id, tally, notes, held)


def _restates_most(file: NewFile, before: Sequence[Statement]) -> bool:
    """Whether it states most of what its namesake did, from its own first period on."""
    last = next((each for each in before if each.lineage == file.lineage), None)
    first = file.stated.span[0]
    if last is None:
        return False
    window = last.stated.narrowed(lambda _, periods: [each for each in periods if each >= first])
    return 2 * len(window - file.stated) < len(window) or not window


def _stated(load: NewLoad) -> dict[Key, Observation]:
    """What the files state together, but for vintages."""
    packing, plain = PACKINGS[load.kind], [file for file in load.files if not file.is_dated]
    if len(plain) == 1:
        return plain[0].observations
    if packing.layered:  # a thousand daily files make as few observations as one long file
        frame = concatenated([file.frame for file in plain])
        return {each.key: each for each in packing.pack(frame)}
    stated: dict[Key, Observation] = {}
    for file in plain:
        own = file.observations
        both = {
            key: packing.combined([stated[key], own[key]]) for key in own.keys() & stated.keys()
        }
        stated |= own
        stated |= both
    return stated


def _values_of(
    file: NewFile, stated: Mapping[Key, Observation]
) -> Callable[[Key, datetime], Observation]:
    if file.is_dated:
        return lambda key, moment: file.vintages[key, moment]
    return lambda key, _: (file.observations if PACKINGS[file.kind].adds_up else stated)[key]


def _insert_files(connection: sa.Connection, load: NewLoad, load_id: int) -> None:
    last = connection.scalar(sa.select(sa.func.max(files.c.lineage))) or 0
    rows = []
    for number, file in enumerate(load.files, last + 1):
        replaces_from = {
            Replaces.FROM_ITS_FIRST_PERIOD: file.stated.span[0] if file.stated else None,
            Replaces.ALL: "",
            Replaces.NOTHING: None,
        }[file.replaces]
        placed = {"load_id": load_id, "lineage": file.lineage or number, "place": file.source.path}
        rows.append(
            asdict(file.source)
            | placed
            | file.columns()
            | {"replaces_from": replaces_from, "books": {}}
        )
    connection.execute(files.insert(), rows)


def _link_parts(
    statements: Statements, new: Collection[Statement], beside: Collection[int]
) -> dict[Statement, Coverage]:
    """Note which files of a folder share loan books with each new one, and give those books."""
    present = {*beside, *(each.lineage for each in new)}
    return {each: share_books(each, statements.all, present) for each in new}


def share_books(
    statement: Statement, others: Iterable[Statement], lineages: Collection[int]
) -> Coverage:
    """Mark a file as adding to those of some lineages that speak of its books, and give these."""
    shared: set[Key] = set()
    for other in others:
        near = other.lineage in lineages and other.lineage != statement.lineage
        if near and other.overlaps(statement) and statement.stated.meets(other.stated):
            shared.update(statement.stated & other.stated)
            statement.adds_to = sorted({*statement.adds_to, other.lineage})
    if shared:
        update_files(statement.connection, [statement.id], adds_to=statement.adds_to)
    return Coverage.of(shared) if shared else NOTHING


def _set_aside(
    statement: Statement,
    file: NewFile,
    stated: Mapping[Key, Observation],
    reasons: Mapping[Key, str],
    shared: Coverage,
) -> None:
    """Keep the values that will not be in force as the file states them, and mark those held."""
    packing, subjects = PACKINGS[file.kind], {subject for subject, _ in reasons}
    held = [
        (subject, period)
        for subject in subjects
        for period in file.stated.of_subject(subject)
        if (subject, packing.period_of(period)) in reasons and not file.is_dated
    ]
    keys = {(subject, packing.period_of(period)) for subject, period in held}
    value = _values_of(file, stated)
    rows = [(reasons.get(key, ""), value(key, file.known_at)) for key in sorted({*keys, *shared})]
    keep_aside(statement, rows)
    if held:
        statement.held, statement.rows_held = Coverage.of(held), len(keys)
        marks = {"held": statement.held.encoded(), "rows_held": len(keys)}
        update_files(statement.connection, [statement.id], **marks)


def keep_aside(statement: Statement, rows: Sequence[tuple[str, Observation]]) -> None:
    """Store observations of a file, each with the reason why it is held, or with none."""
    if rows:
        columns = ("file_id", "reason", *Observation._fields)
        stored = ((statement.id, reason, *observation) for reason, observation in rows)
        database.insert(statement.connection, set_aside, columns, stored)


def _put_in_force(
    load: NewLoad,
    load_id: int,
    stated: Iterable[tuple[Key, Observation]],
    known: Mapping[Key, Observation],
    versions: StoredVersions,
    *,
    remember: bool,
) -> Tally:
    tally, news = Tally(), PACKINGS[load.kind].news
    nothing = Observation.withdrawal("", "")
    changes = filter(None, (news(each, known.get(key, nothing), tally) for key, each in stated))
    if remember:
        for change in changes:
            versions.append(Version(load.known_at, load_id, change))
    else:
        versions.write(load.known_at, load_id, changes)
    return tally


def _new_vintages(
    new: Mapping[Statement, NewFile], before: Sequence[Statement], versions: StoredVersions
) -> dict[Key, list[datetime]]:
    """The moments of a file's rows, less those that its last version stated just so."""
    moments = defaultdict(list)
    for statement, file in new.items():
        last = next((each for each in before if each.lineage == statement.lineage), None)
        had = set(last.vintages) if last else set()
        for (key, moment), observation in file.vintages.items() if file.is_dated else ():
            repeats = (vintage_subject(key), moment.isoformat()) in had
            if not repeats or versions.known(key, moment).digest != observation.digest:
                moments[key].append(moment)
    return moments


def _withdrawals(dropped: Mapping[Statement, Sequence[Coverage]], tally: Tally) -> list[str]:
    if not tally.withdrawn:
        return []
    return [
        f"{statement.path} replaces its earlier version: what only that stated is withdrawn."
        for statement, coverages in dropped.items()
        if any(coverages)
    ]


def accept(connection: sa.Connection, load_id: int, now: datetime) -> Tally:
    """Put a load's held rows in force from now, unless a later file has stated them since."""
    load = get_load(connection, load_id)
    if not (chosen := [file.id for file in load.files if file.rows_held]):
        raise MonitorError(f"Load {load_id} holds nothing: it is {load.state}.")
    before = Statements(connection, Kind(load.kind), load.dataset).counting(now)
    event_id = _begin(connection, Event.ACCEPT, Kind(load.kind), load.dataset, now, now)
    update_files(connection, chosen, accepted_by=event_id)
    statements = Statements(connection, Kind(load.kind), load.dataset)
    own = [each for each in statements.all if each.id in chosen]
    spared = [coverage for each in own for coverage in statements.replaced_by(each, before)]
    return _settled(statements, [*(each.held for each in own), *spared], event_id, now)


def retract(
    connection: sa.Connection, load_id: int, now: datetime, names: Collection[str] = ()
) -> Tally:
    """From now on, let things stand as if a load, or the files of it that are named, never came."""
    load = get_load(connection, load_id)
    chosen = _with_rereads(connection, load, [file.id for file in load.files_named(names)])
    if not chosen:
        raise MonitorError(
            f"{'That file of load' if names else 'Load'} {load_id} is retracted already."
        )
    event_id = _begin(connection, Event.RETRACT, Kind(load.kind), load.dataset, now, now)
    update_files(connection, chosen, retracted_by=event_id)
    statements = Statements(connection, Kind(load.kind), load.dataset)
    own, counting = [each for each in statements.all if each.id in chosen], statements.counting(now)
    revived = [coverage for each in own for coverage in statements.replaced_by(each, counting)]
    tally = _settled(statements, [*(each.stated for each in own), *revived], event_id, now)
    if not counting:
        datasets.retire_if_active(connection, Kind(load.kind), load.dataset, now)
    return tally


def _with_rereads(connection: sa.Connection, load: Load, file_ids: list[int]) -> list[int]:
    """The files that are not yet retracted, and the later readings of the same bytes."""
    original = files.alias()
    same = (original.c.lineage == files.c.lineage) & (original.c.sha256 == files.c.sha256)
    reread = (loads.c.event == Event.REREAD.value) & (loads.c.id > load.id)
    query = (
        sa.select(files.c.id)
        .join_from(files, loads, files.c.load_id == loads.c.id)
        .join(original, same & original.c.id.in_(file_ids))
        .where(files.c.retracted_by.is_(None), (files.c.id == original.c.id) | reread)
    )
    return list(connection.scalars(query))


def _settled(
    statements: Statements, affected: Sequence[Coverage], event_id: int, now: datetime
) -> Tally:
    versions = statements.versions(affected)
    tally = statements.settle(affected, versions, event_id, now)
    tally.unchanged = 0
    _finish(statements, versions, event_id, tally, [], now)
    return tally


def _begin(
    connection: sa.Connection,
    event: Event,
    kind: Kind,
    dataset: str,
    known_at: datetime,
    now: datetime,
) -> int:
    row = loads.insert().values(
        event=event.value,
        kind=kind.value,
        dataset=dataset,
        loaded_at=now,
        known_at=known_at,
        **_counts(Tally()),
        notes=[],
        coverage=b"",
    )
    event_id: int = connection.execute(row.returning(loads.c.id)).scalar_one()
    return event_id


def _finish(
    statements: Statements,
    versions: StoredVersions,
    event_id: int,
    tally: Tally,
    notes: list[str],
    now: datetime,
) -> None:
    versions.save()
    connection = statements.connection
    connection.execute(loads.update().filter_by(id=event_id).values(**_counts(tally), notes=notes))
    for each in (each for each in statements.all if each.rows_held):
        if pending := statements.still_held(each, now):
            update_files(connection, [each.id], rows_held=len(pending), held_until=None)
        else:
            ended = sa.func.coalesce(files.c.held_until, sa.literal(now, files.c.held_until.type))
            update_files(connection, [each.id], held_until=ended)


def _counts(tally: Tally) -> dict[str, int]:
    return {name: getattr(tally, name) for name in ("added", "revised", "withdrawn", "completed")}


def update_files(connection: sa.Connection, file_ids: Collection[int], **values: Any) -> None:
    connection.execute(files.update().where(files.c.id.in_(file_ids)).values(**values))


def _of_dataset(kind: Kind, dataset: str) -> sa.ColumnElement[bool]:
    return (loads.c.kind == kind.value) & (loads.c.dataset == dataset)
