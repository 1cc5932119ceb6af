"""The events that change the inputs: a load, and the accepting or retracting of one.

Each adds a row to `loads`, marks the files concerned, and has `Statements.settle` append the
versions of observations that follow. Each needs a writing transaction, and the refresh's lock.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.core.notes import Topic, on_topic
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store import database, datasets
from monitor.store.coverage import NOTHING, Coverage
from monitor.store.inputs import StoredVersions, Version
from monitor.store.loads import Load, LoadEvent, get_load
from monitor.store.observations import Key, Observation, Tally
from monitor.store.packing import PACKINGS
from monitor.store.schema import files, loads, retirements, set_aside
from monitor.store.statements import Statement, Statements, vintage_subject
from monitor.store.updates import NewFile, NewLoad, Replaces, Screening, Update


@dataclass(frozen=True)
class Receipt:
    """What a load did."""

    load_id: int
    tally: Tally
    notes: Sequence[str] = ()
    held: Mapping[Key, str] = field(default_factory=dict)


def record(
    connection: sa.Connection, update: Update, now: datetime, screening: Screening | None = None
) -> Receipt:
    """Store a load, and put in force what is new in it.

    Args:
        connection: In the writing transaction in which the update was made.
        update: Its `known_at` may be earlier than other loads', which stay in force from theirs.
        now: The time of loading.
        screening: The rows that look like slips, which are held.
    """
    load, before = update.load, update.before
    kind, dataset, known_at = load.kind, load.dataset, load.known_at
    later = sa.exists().where(_of_dataset(kind, dataset), loads.c.known_at > known_at)
    is_latest = not connection.scalar(sa.select(later))

    # What each file states, and what it drops of its earlier versions.
    event = LoadEvent.REREAD if load.is_reread else LoadEvent.LOAD
    load_id = _begin(connection, event, kind, dataset, known_at, now)
    _insert_files(connection, load, load_id)
    statements = Statements(connection, kind, dataset)
    loaded = [statement for statement in reversed(statements.all) if statement.load_id == load_id]
    new = dict(zip(loaded, load.files, strict=True))
    for statement, file in new.items():
        statement.stated, statement.arriving = file.stated, _values_of(file, update)
    dropped = {statement: statements.replaced_by(statement, before) for statement in new}
    gone = [coverage for coverages in dropped.values() for coverage in coverages]
    affected = [*(file.stated for file in load.files), *gone]
    versions = statements.versions(affected) if any(gone) else update.versions

    # What will not be in force as it is stated: held rows, and parts of shared loan books.
    held, doubts = screening or Screening()
    shared = _link_parts(statements, new, load.beside) if PACKINGS[kind].adds_up else {}
    for statement, file in new.items():
        _set_aside(statement, file, update, held, shared.get(statement, NOTHING))

    if is_latest and not any(file.is_dated for file in load.files):
        # The usual case, and the large one: nothing is known later, so the rest needs no settling.
        apart, affected = set(held).union(*shared.values()), [*gone, *shared.values()]
        plain = (row for row in update.rows() if row.key not in apart) if apart else update.rows()
        tally = _put_in_force(update, load_id, plain, versions, remember=any(affected))
        tally.add_changes(statements.settle(affected, versions, load_id, known_at))
    else:
        earlier = _new_vintages(new, before if is_latest else [], versions)
        tally = statements.settle(affected, versions, load_id, known_at, earlier)

    notes = [*update.notes, *doubts, *_withdrawals(dropped, tally)]
    if not load.is_reread and datasets.resume_if_retired(connection, kind, dataset, now):
        notes.append("The dataset was retired, and is active again with this load.")
    _finish(statements, versions, load_id, tally, notes, now)
    return Receipt(load_id, tally, notes, held)


def _values_of(file: NewFile, update: Update) -> Callable[[Key, datetime], Observation]:
    """A file's values by key and moment. Of a shared loan book, that is only its own part."""
    if file.is_dated:
        return lambda key, moment: file.vintages[key, moment]
    return lambda key, _: (file.observations if PACKINGS[file.kind].adds_up else update.stated)[key]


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
    present = {*beside, *(statement.lineage for statement in new)}
    return {statement: share_books(statement, statements.all, present) for statement in new}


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
    update: Update,
    reasons: Mapping[Key, str],
    shared: Coverage,
) -> None:
    """Keep the values that will not be in force as the file states them, and mark those held."""
    if not reasons and not shared:
        return
    packing, subjects = PACKINGS[file.kind], {subject for subject, _ in reasons}
    held = [
        (subject, period)
        for subject in subjects
        for period in file.stated.of_subject(subject)
        if (subject, packing.period_of(period)) in reasons
    ]
    keys = {(subject, packing.period_of(period)) for subject, period in held}
    # Accepted rows count from then on, so of a file of vintages only the last of each is needed.
    values = update.stated if packing.layered else file.observations
    rows = [(reasons.get(key, ""), values[key]) for key in sorted({*keys, *shared})]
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
    update: Update,
    load_id: int,
    stated: Iterable[Observation],
    versions: StoredVersions,
    *,
    remember: bool,
) -> Tally:
    """Store what differs from what is in force. `remember` it if `versions` is asked again."""
    load, stored = update.load, update.stored
    tally, news, nothing = Tally(), PACKINGS[load.kind].news, Observation.withdrawal("", "")
    compared = (news(row, stored.get(row[:2], nothing), tally) for row in stated)
    changes = filter(None, compared)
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
        last = next((earlier for earlier in before if earlier.lineage == statement.lineage), None)
        had = set(last.vintages) if last else set()
        for (key, moment), observation in file.vintages.items() if file.is_dated else ():
            repeats = (vintage_subject(key), moment.isoformat()) in had
            if not repeats or versions.known(key, moment).digest != observation.digest:
                moments[key].append(moment)
    return moments


def _withdrawals(dropped: Mapping[Statement, Sequence[Coverage]], tally: Tally) -> list[str]:
    """A note on each file that dropped rows of its earlier version."""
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
    event_id = _begin(connection, LoadEvent.ACCEPT, Kind(load.kind), load.dataset, now, now)
    update_files(connection, chosen, accepted_by=event_id)
    statements = Statements(connection, Kind(load.kind), load.dataset)
    accepted = [file for file in statements.all if file.id in chosen]
    spared = [coverage for file in accepted for coverage in statements.replaced_by(file, before)]
    return _settle_event(statements, [*(file.held for file in accepted), *spared], event_id, now)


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
    event_id = _begin(connection, LoadEvent.RETRACT, Kind(load.kind), load.dataset, now, now)
    update_files(connection, chosen, retracted_by=event_id)
    statements = Statements(connection, Kind(load.kind), load.dataset)
    undone = [file for file in statements.all if file.id in chosen]
    counting = statements.counting(now)
    revived = [rows for file in undone for rows in statements.replaced_by(file, counting)]
    tally = _settle_event(statements, [*(file.stated for file in undone), *revived], event_id, now)
    if not counting or _resumed_alone(connection, load, counting):
        datasets.retire_if_active(connection, Kind(load.kind), load.dataset, now)
    return tally


def _resumed_alone(connection: sa.Connection, load: Load, counting: Iterable[Statement]) -> bool:
    """Whether a load ended its dataset's retirement, and nothing counts that came with or since."""
    resumed = sa.select(retirements.c.id).filter_by(
        kind=load.kind, dataset=load.dataset, resumed_at=load.loaded_at
    )
    return all(file.load_id < load.id for file in counting) and bool(connection.scalar(resumed))


def _with_rereads(connection: sa.Connection, load: Load, file_ids: list[int]) -> list[int]:
    """The files that are not yet retracted, and the later readings of the same bytes."""
    original = files.alias()
    same = (original.c.lineage == files.c.lineage) & (original.c.sha256 == files.c.sha256)
    reread = (loads.c.event == LoadEvent.REREAD.value) & (loads.c.id > load.id)
    query = (
        sa.select(files.c.id)
        .join_from(files, loads, files.c.load_id == loads.c.id)
        .join(original, same & original.c.id.in_(file_ids))
        .where(files.c.retracted_by.is_(None), (files.c.id == original.c.id) | reread)
    )
    return list(connection.scalars(query))


def _settle_event(
    statements: Statements, affected: Sequence[Coverage], event_id: int, now: datetime
) -> Tally:
    """Store what follows from an acceptance or a retraction."""
    versions = statements.versions(affected)
    tally = statements.settle(affected, versions, event_id, now)
    tally.unchanged = 0
    _finish(statements, versions, event_id, tally, [], now)
    return tally


def _begin(
    connection: sa.Connection,
    event: LoadEvent,
    kind: Kind,
    dataset: str,
    known_at: datetime,
    now: datetime,
) -> int:
    """Add an event to `loads`, and return its id."""
    row = {"event": event.value, "kind": kind.value, "dataset": dataset, "known_at": known_at}
    empty = {"loaded_at": now, "notes": [], "coverage": b"", **_counts(Tally())}
    added = connection.execute(loads.insert().returning(loads.c.id), row | empty)
    event_id: int = added.scalar_one()
    return event_id


def _finish(
    statements: Statements,
    versions: StoredVersions,
    event_id: int,
    tally: Tally,
    notes: list[str],
    now: datetime,
) -> None:
    """Store an event's versions and counts, and how many held rows still await a decision."""
    versions.save()
    connection = statements.connection
    connection.execute(loads.update().filter_by(id=event_id).values(**_counts(tally), notes=notes))
    for statement in (file for file in statements.all if file.rows_held):
        if pending := statements.still_held(statement, now):
            if len(pending) != statement.rows_held:
                _mark_corrected(statement, pending)
            update_files(connection, [statement.id], rows_held=len(pending), held_until=None)
        else:
            ended = sa.func.coalesce(files.c.held_until, sa.literal(now, files.c.held_until.type))
            update_files(connection, [statement.id], held_until=ended)


def _mark_corrected(statement: Statement, pending: Collection[Key]) -> None:
    """Mark which of a file's notes of grave news are on rows that another file has corrected."""
    notes = get_load(statement.connection, statement.load_id).notes
    for note in on_topic(notes, Topic.UNCONFIRMED):
        subject, period = key = note.figures["subject"], note.figures["period"]
        if period in statement.held.of_subject(subject):
            note.figures = {**note.figures, "is_corrected": key not in pending}
    statement.connection.execute(loads.update().filter_by(id=statement.load_id).values(notes=notes))


def _counts(tally: Tally) -> dict[str, int]:
    return {name: getattr(tally, name) for name in ("added", "revised", "withdrawn", "completed")}


def update_files(connection: sa.Connection, file_ids: Collection[int], **values: Any) -> None:
    connection.execute(files.update().where(files.c.id.in_(file_ids)).values(**values))


def _of_dataset(kind: Kind, dataset: str) -> sa.ColumnElement[bool]:
    return (loads.c.kind == kind.value) & (loads.c.dataset == dataset)
