"""Editions of the briefing, with their files. An approved one is never changed."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from typing import Literal

import sqlalchemy as sa

from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store.schema import Moment, identity, metadata, observations, required

editions = sa.Table(
    "editions",
    metadata,
    identity(),
    required("state", sa.Text),
    required("title", sa.Text),
    required("author", sa.Text),
    required("drafted_at", Moment),
    required("as_of", Moment),
    required("runs", sa.JSON),
    required("commentary", sa.Text),
    required("sections", sa.JSON),
    required("is_masked", sa.Boolean),
    required("with_comments", sa.Boolean),
    required("recipients", sa.JSON),
    required("messages", sa.JSON),
    required("warnings", sa.JSON),
    required("sha256", sa.JSON),
    sa.Column("quarter", sa.Text, unique=True),
    sa.Column("approver", sa.Text),
    sa.Column("approved_at", Moment),
    sa.Column("issued_before", sa.Integer),
    sa.Column("awaited", sa.JSON, nullable=False, server_default="[]"),
)

edition_files = sa.Table(
    "edition_files",
    metadata,
    sa.Column("edition_id", sa.BigInteger, sa.ForeignKey("editions.id"), primary_key=True),
    sa.Column("format", sa.Text, primary_key=True),
    required("content", sa.LargeBinary),
)


@dataclass(frozen=True, kw_only=True)
class Edition:
    id: int
    state: Literal["draft", "approved", "discarded", "lost"]  # the last to a restore
    title: str
    author: str
    drafted_at: datetime
    as_of: datetime  # the moment that it describes
    runs: list[int]
    commentary: str
    sections: list[str]
    is_masked: bool
    with_comments: bool  # those on alerts
    recipients: list[str]
    messages: list[str]  # its key messages
    warnings: list[str]  # for its approver
    sha256: dict[str, str]  # of each file, by format
    quarter: str | None = None  # for which the schedule made it
    approver: str | None = None
    approved_at: datetime | None = None
    # How many editions had been issued when it was saved. None if an earlier release saved it.
    issued_before: int | None = None
    awaited: list[str] = field(default_factory=list)  # the datasets that then awaited a refresh


def list_editions(connection: sa.Connection) -> list[Edition]:
    """Oldest first."""
    query = sa.select(editions).order_by(editions.c.id)
    return [Edition(**row) for row in connection.execute(query).mappings()]


def get_edition(connection: sa.Connection, edition_id: int) -> Edition:
    for edition in list_editions(connection):
        if edition.id == edition_id:
            return edition
    raise MonitorError(f"There is no edition {edition_id}. `monitor editions` lists them.")


def get_draft(connection: sa.Connection, edition_id: int) -> Edition:
    """A draft, which may have been discarded."""
    edition = get_edition(connection, edition_id)
    if edition.state not in ("draft", "discarded"):
        raise MonitorError(f"Edition {edition_id} is {edition.state}, and can no longer change.")
    return edition


def next_edition_id(connection: sa.Connection) -> int:
    """The next number, which leaves no gap. Call this in the transaction that saves it."""
    return (connection.scalar(sa.select(sa.func.max(editions.c.id))) or 0) + 1


def save_edition(
    connection: sa.Connection, edition: Edition, files: Mapping[str, bytes]
) -> Edition:
    """Add an edition, or put it in place of the draft with its id. Returns it with its hashes."""
    hashes = {name: sha256(content).hexdigest() for name, content in files.items()}
    edition = replace(edition, sha256=hashes)
    row = asdict(edition)
    if edition.id == next_edition_id(connection):
        connection.execute(editions.insert(), row)
    else:
        get_draft(connection, edition.id)
        connection.execute(editions.update().where(editions.c.id == edition.id), row)
        connection.execute(edition_files.delete().where(edition_files.c.edition_id == edition.id))
    for name, content in files.items():
        file = {"edition_id": edition.id, "format": name, "content": content}
        connection.execute(edition_files.insert(), file)
    return edition


def keep_numbers(connection: sa.Connection, replaced: Iterable[Edition]) -> list[Edition]:
    """Mark in a backup the editions that restoring it loses, so that no number is used twice.

    Args:
        connection: To the unpacked backup.
        replaced: The editions of the database whose place it takes, oldest first.

    Returns:
        Those whose files the backup lacks.
    """
    by_id = {edition.id: edition for edition in list_editions(connection)}
    lost = []
    for edition in replaced:
        kept = by_id.get(edition.id)
        if edition.sha256 and edition.state != "lost" and (not kept or edition.approved_at):
            lost += [] if kept == edition else [edition]
        if kept and (kept.approved_at or not edition.approved_at):
            continue
        taken = {other.quarter for other in by_id.values() if other is not kept}
        quarter = edition.quarter if edition.approved_at and edition.quarter not in taken else None
        connection.execute(edition_files.delete().filter_by(edition_id=edition.id))
        connection.execute(editions.delete().filter_by(id=edition.id))
        trace = replace(edition, state="lost", runs=[], quarter=quarter)
        connection.execute(editions.insert(), asdict(trace))
    return lost


def edition_file(connection: sa.Connection, edition: Edition, file_format: str) -> bytes:
    """One of an edition's files, checked against its hash."""
    if edition.state in ("discarded", "lost"):
        raise MonitorError(f"Edition {edition.id} was {edition.state}, and has no files.")
    columns = edition_files.c
    is_wanted = (columns.edition_id == edition.id) & (columns.format == file_format)
    content = bytes(connection.scalar(sa.select(columns.content).where(is_wanted)) or b"")
    if sha256(content).hexdigest() != edition.sha256[file_format]:
        raise MonitorError(
            f"The stored {file_format} file of edition {edition.id} does not match its hash. "
            "Restore the database from a backup."
        )
    return content


def names_on_file(connection: sa.Connection) -> list[str]:
    """Every name under which a bank or a lender has been loaded, each dataset's largest first."""
    columns, kinds = observations.c, (Kind.BALANCE_SHEETS, Kind.LOANS, Kind.ENTITIES)
    size = sa.func.coalesce(sa.func.max(columns.value), 0)
    rank = sa.func.row_number().over(partition_by=columns["kind", "dataset"], order_by=size.desc())
    query = sa.select(*columns["subject", "label"]).where(columns.kind.in_(map(str, kinds)))
    rows = connection.execute(
        query.group_by(*columns["kind", "dataset", "subject", "label"]).order_by(rank)
    )
    names = [name for row in rows for name in row]
    lists = sa.select(columns.detail).where(columns.kind == str(Kind.ENTITIES))
    for detail in filter(None, connection.scalars(lists)):
        names += [alias for _, alias, *_ in json.loads(detail)]
    return [name for name in dict.fromkeys(names) if name]
