"""The record of loads and their files: what each did, what is held, what was entered late."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from monitor.core.notes import Note, Topic, on_topic
from monitor.core.words import first_lines
from monitor.errors import MonitorError
from monitor.kinds import SERIES_POOL, Kind
from monitor.store.schema import files, loads, observations, retirements, runs, set_aside

MOST_REASONS = 5

# The rows of `loads` that a file's `accepted_by` and `retracted_by` point to.
acceptances, retractions = loads.alias("acceptances"), loads.alias("retractions")


class LoadEvent(StrEnum):
    LOAD = "load"
    REREAD = "reread"  # a load of known files or periods, for the sake of further items
    ACCEPT = "accept"
    RETRACT = "retract"


@dataclass(frozen=True, kw_only=True)
class SourceFile:
    """A file as it lies on the disk. The columns of `files` explain the fields."""

    path: str
    sha256: str
    stamp: str
    options: str  # how it is read, as JSON

    @property
    def content(self) -> tuple[str, str]:
        return self.sha256, self.options


class LoadedFile(NamedTuple):
    """One version of a file. The columns of `files` explain the fields."""

    id: int
    load_id: int
    lineage: int
    place: str
    sha256: str
    stamp: str
    options: str
    is_named: bool
    is_removed: bool
    is_retracted: bool
    is_of_first_release: bool  # which did not record what each file stated
    known_at: datetime

    @property
    def content(self) -> tuple[str, str]:
        return self.sha256, self.options


def loaded_files(
    connection: sa.Connection, only: tuple[str, str] | None = None
) -> dict[tuple[str, str], list[LoadedFile]]:
    """By kind and dataset, or of only one, every version of every file in the order of loading."""
    query = sa.select(
        *loads.c["kind", "dataset"],
        *files.c[LoadedFile._fields[:-3]],
        files.c.retracted_by.is_not(None),
        files.c.stated.is_(None),
        loads.c.known_at,
    ).join_from(files, loads)
    if only:
        query = query.where(loads.c.kind == only[0], loads.c.dataset == only[1])
    by_dataset = defaultdict(list)
    for row in connection.execute(query.order_by(files.c.id)):
        by_dataset[row[0], row[1]].append(LoadedFile._make(row[2:]))
    return by_dataset


def seen_at(connection: sa.Connection, loaded: LoadedFile, source: SourceFile) -> None:
    """Note that a file, and so its earlier versions, now has another place or stamp."""
    versions = files.update().filter_by(lineage=loaded.lineage)
    connection.execute(versions.values(place=source.path, is_removed=False))
    connection.execute(files.update().filter_by(id=loaded.id).values(stamp=source.stamp))


def mark_removed(connection: sa.Connection, lineages: Iterable[int]) -> None:
    change = files.update().where(files.c.lineage == sa.bindparam("removed"))
    connection.execute(
        change.values(is_removed=True), [{"removed": lineage} for lineage in lineages]
    )


class FileOfLoad(NamedTuple):
    """A file as the list of loads shows it."""

    id: int
    path: str
    place: str  # where it was last seen
    rows_held: int  # that still await a decision
    accepted_at: datetime | None
    retracted_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Load:
    """One arrival of files, with the counts of the observations that it changed."""

    id: int
    event: str
    kind: str
    dataset: str
    loaded_at: datetime
    known_at: datetime
    added: int
    revised: int
    withdrawn: int
    completed: int
    notes: list[str]
    files: list[FileOfLoad]

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def is_reread(self) -> bool:
        return self.event == LoadEvent.REREAD

    @property
    def rows_held(self) -> int:
        return sum(file.rows_held for file in self.files)

    @property
    def changes(self) -> str:
        names = ("added", "revised", "withdrawn", "completed")
        counts = {name: getattr(self, name) for name in names} | {"held": self.rows_held}
        said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        return said or "no change"

    @property
    def file_names(self) -> str:
        names = [Path(path).name for path in self.paths]
        return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1:,} more"

    @property
    def state(self) -> str:
        retracted = [file.retracted_at is not None for file in self.files]
        if self.rows_held:
            return "held"
        if any(retracted):
            return "retracted" if all(retracted) else "partly retracted"
        return "loaded"

    def files_named(self, names: Collection[str]) -> list[FileOfLoad]:
        """The files with these names or paths, or all if none is given."""
        chosen = []
        for name in names:
            wanted = {name, str(Path(name).absolute())}
            matches = [
                file
                for file in self.files
                if any(path in wanted or path.endswith(f"/{name}") for path in file[1:3])
            ]
            if len(matches) != 1:
                raise MonitorError(
                    f"Load {self.id} has {len(matches) or 'no'} files named {name}. "
                    f"`monitor loads show {self.id}` lists their paths."
                )
            chosen += matches
        return chosen or self.files


def list_loads(connection: sa.Connection, moment: datetime | None = None) -> list[Load]:
    """The loads, oldest first, as they stood at a moment or stand now."""
    return _select(connection, sa.true(), moment)


def get_load(connection: sa.Connection, load_id: int) -> Load:
    selected = _select(connection, loads.c.id == load_id, None) if 0 < load_id < 2**63 else []
    if not selected:
        raise MonitorError(f"There is no load {load_id}. `monitor loads` lists them.")
    return selected[0]


def _select(
    connection: sa.Connection, condition: sa.ColumnElement[bool], moment: datetime | None
) -> list[Load]:
    condition &= loads.c.event.in_([LoadEvent.LOAD.value, LoadEvent.REREAD.value])
    if moment:
        condition &= loads.c.known_at <= moment
    query = (
        sa.select(
            *files.c["load_id", "id", "path", "place"],
            sa.case((_is_held(moment), files.c.rows_held), else_=0),
            acceptances.c.known_at,
            retractions.c.known_at,
        )
        .join_from(files, loads, files.c.load_id == loads.c.id)
        .outerjoin(acceptances, _is_event(acceptances, files.c.accepted_by, moment))
        .outerjoin(retractions, _is_event(retractions, files.c.retracted_by, moment))
    )
    of_load = defaultdict(list)
    for row in connection.execute(query.where(condition).order_by(files.c.id)):
        of_load[row[0]].append(FileOfLoad._make(row[1:]))
    columns = [column for column in loads.c if column is not loads.c.coverage]
    rows = connection.execute(sa.select(*columns).where(condition).order_by(loads.c.id))
    return [Load(**row, files=of_load[row["id"]]) for row in rows.mappings()]


def _is_event(
    events: sa.FromClause, event_id: sa.Column[int], moment: datetime | None
) -> sa.ColumnElement[bool]:
    return (events.c.id == event_id) & (events.c.known_at <= moment if moment else sa.true())


def _is_held(moment: datetime | None) -> sa.ColumnElement[bool]:
    later = files.c.held_until > moment if moment else sa.false()
    return (files.c.rows_held > 0) & (files.c.held_until.is_(None) | later)


class HeldRow(NamedTuple):
    path: str
    subject: str
    period: str
    reason: str


class Hold(NamedTuple):
    """A load with rows that look like slips. Only `reasons` and `unconfirmed` name banks."""

    load_id: int
    kind: str
    dataset: str
    known_at: datetime
    rows: int
    summary: str
    reasons: list[str]  # the first few that differ
    subjects: frozenset[str]
    unconfirmed: list[Note]  # the grave news in those rows


def holds(connection: sa.Connection, moment: datetime | None = None) -> list[Hold]:
    """The loads with rows that await a decision, at a moment or now. Not a retired dataset's."""
    ended = retirements.c
    retired: sa.ColumnElement[bool] = ended.resumed_at.is_(None)
    if moment:
        retired = (ended.retired_at <= moment) & (retired | (ended.resumed_at > moment))
    of_dataset = (ended.kind == loads.c.kind) & (ended.dataset == loads.c.dataset)
    holding = sa.select(loads.c.id).join(files).where(_is_held(moment))
    if not (
        load_ids := set(connection.scalars(holding.where(~sa.exists().where(of_dataset, retired))))
    ):
        return []
    return [
        Hold(
            load.id,
            load.kind,
            load.dataset,
            load.known_at,
            load.rows_held,
            f"Load {load.id} ({title(load.kind, load.dataset)}) {advice(load.id, load.rows_held)}",
            reasons_of(row.reason for row in rows),
            frozenset(row.subject for row in rows),
            _still_unconfirmed(load, rows),
        )
        for load in _select(connection, loads.c.id.in_(load_ids), moment)
        for rows in [held_rows(connection, load)]
    ]


def _still_unconfirmed(load: Load, rows: Iterable[HeldRow]) -> list[Note]:
    keys = {(row.subject, row.period) for row in rows}
    return [
        note
        for note in on_topic(load.notes, Topic.UNCONFIRMED)
        if (note.figures["subject"], note.figures["period"]) in keys
        and not note.figures.get("is_corrected")
    ]


def title(kind: str, dataset: str) -> str:
    """Such as "loans corporate", or just "series"."""
    return f"{kind} {dataset}".strip()


def advice(load_id: int, rows: int) -> str:
    """The end of a sentence on a load that holds rows, with what to do about them."""
    what = "1 row that looks like a slip" if rows == 1 else f"{rows:,} rows that look like slips"
    return (
        f"holds {what}. See `monitor loads show {load_id}`, then correct the file or run "
        f"`monitor loads accept {load_id}`."
    )


def reasons_of(reasons: Iterable[str]) -> list[str]:
    """The first few that differ, and a count of the rest."""
    return first_lines(list(dict.fromkeys(reasons)), MOST_REASONS)


def held_rows(connection: sa.Connection, load: Load) -> list[HeldRow]:
    """The rows that were held of a load's files that still await a decision."""
    query = (
        sa.select(files.c.path, *set_aside.c["subject", "period", "reason"])
        .join_from(set_aside, files)
        .where(files.c.id.in_([file.id for file in load.files if file.rows_held]))
        .where(set_aside.c.reason != "")
    )
    return list(map(HeldRow._make, connection.execute(query.order_by(set_aside.c.id))))


def add_note(connection: sa.Connection, load_id: int, note: str) -> None:
    notes = [*get_load(connection, load_id).notes, note]
    connection.execute(loads.update().filter_by(id=load_id).values(notes=notes))


def entered_later(connection: sa.Connection, moment: datetime) -> str | None:
    """A sentence for whatever is shown as of a moment, if data was dated back to before it."""
    late = (loads.c.known_at <= moment) & (loads.c.loaded_at > moment)
    days = [
        moment.date() for moment in connection.scalars(sa.select(loads.c.loaded_at).where(late))
    ]
    if not days:
        return None
    when = f"on {days[0]}" if min(days) == max(days) else f"between {min(days)} and {max(days)}"
    what = "1 load that counts" if len(days) == 1 else f"{len(days):,} loads that count"
    were = "was" if len(days) == 1 else "were"
    return f"{what} as known by {moment:%Y-%m-%d} {were} entered later, {when}."


def only_completed(connection: sa.Connection, dataset: str, after: int, last: int) -> bool:
    """Whether the loads between two ids gave a dataset further items, and revised nothing else."""
    query = sa.select(*loads.c["event", "completed", "revised", "withdrawn"]).where(
        loads.c.dataset == dataset, loads.c.id > after, loads.c.id <= last
    )
    rows = connection.execute(query).all()
    others = [row for row in rows if row.event != LoadEvent.REREAD]
    completes = len(others) < len(rows) or any(row.completed for row in others)
    return completes and not any(row.revised or row.withdrawn for row in others)


def is_counting() -> sa.ColumnElement[bool]:
    """A condition on `loads` that leaves out those that are wholly retracted."""
    any_file = sa.exists().where(files.c.load_id == loads.c.id)
    return ~any_file | any_file.where(files.c.retracted_by.is_(None))


def retracted_since(
    connection: sa.Connection, kinds: Collection[Kind], dataset: str, last_load_id: int
) -> bool:
    """Whether a dataset's load that a run could see has been retracted after it."""
    since = (files.c.load_id <= last_load_id) & (files.c.retracted_by > last_load_id)
    retracted = sa.exists().where(files.c.load_id == loads.c.id, _read_by(kinds, dataset), since)
    return bool(connection.scalar(sa.select(retracted)))


def _read_by(kinds: Collection[Kind], dataset: str) -> sa.ColumnElement[bool]:
    of_dataset = loads.c.dataset.in_([dataset, SERIES_POOL])
    return of_dataset & loads.c.kind.in_([kind.value for kind in kinds])


def last_load_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(loads.c.id))) or 0


def last_events(connection: sa.Connection) -> dict[tuple[str, str], tuple[int, datetime]]:
    """By kind and dataset, the highest id and the latest moment of the events that changed it."""
    latest = sa.func.max(loads.c.id), sa.func.max(loads.c.known_at)
    query = sa.select(*loads.c["kind", "dataset"], *latest).group_by(*loads.c["kind", "dataset"])
    return {(row[0], row[1]): (row[2], row[3]) for row in connection.execute(query)}


def distinct(
    connection: sa.Connection, kind: Kind, dataset: str, *columns: str
) -> list[tuple[str, ...]]:
    """The values that some columns have taken among a dataset's observations, sorted."""
    query = sa.select(*observations.c[columns]).filter_by(kind=kind.value, dataset=dataset)
    return sorted(map(tuple, connection.execute(query.distinct())))


def back_dates(
    connection: sa.Connection, kinds: Collection[Kind], dataset: str, after: int
) -> list[datetime]:
    """The earlier moments at which a dataset's loads with an id above `after` were known."""
    of_dataset = _read_by(kinds, dataset)
    back_dated = of_dataset & (loads.c.id > after) & (loads.c.known_at < loads.c.loaded_at)
    return sorted(connection.scalars(sa.select(loads.c.known_at).where(back_dated).distinct()))


def present(connection: sa.Connection, now: datetime) -> datetime:
    """`now`, or the last moment on record if the clock has been set back since."""
    stamps = (loads.c.loaded_at, runs.c.computed_at)
    return max(
        now, *(connection.scalar(sa.select(sa.func.max(column))) or now for column in stamps)
    )
