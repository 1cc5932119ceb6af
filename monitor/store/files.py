"""The files that have been loaded, and those of an inbox that could not be."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.store import schema
from monitor.store.schema import files, loads


@dataclass(frozen=True, kw_only=True)
class SourceFile:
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
    found = defaultdict(list)
    for row in connection.execute(query.order_by(files.c.id)):
        found[row[0], row[1]].append(LoadedFile._make(row[2:]))
    return found


def seen_at(connection: sa.Connection, loaded: LoadedFile, source: SourceFile) -> None:
    """Note that a file, and so its earlier versions, now has another place or stamp."""
    versions = files.update().filter_by(lineage=loaded.lineage)
    connection.execute(versions.values(place=source.path, is_removed=False))
    connection.execute(files.update().filter_by(id=loaded.id).values(stamp=source.stamp))


def mark_removed(connection: sa.Connection, lineages: Iterable[int]) -> None:
    change = files.update().where(files.c.lineage == sa.bindparam("removed"))
    connection.execute(change.values(is_removed=True), [{"removed": each} for each in lineages])


class FailedFile(NamedTuple):
    path: str
    problem: str
    since: datetime
    tried_at: datetime
    attempts: int
    folder_stamp: str


def failed_files(connection: sa.Connection) -> list[FailedFile]:
    rows = connection.execute(sa.select(*schema.failed_files.c[FailedFile._fields]))
    return sorted(map(FailedFile._make, rows))


def replace_failed_files(connection: sa.Connection, failed: Collection[FailedFile]) -> None:
    connection.execute(schema.failed_files.delete())
    if failed:
        connection.execute(schema.failed_files.insert(), [each._asdict() for each in failed])
