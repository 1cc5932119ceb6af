"""Backups: one checked file, from either database and into either.

A backup is a zip of a manifest and a SQLite database. One from an earlier release is therefore
brought up to date by the ordinary migrations before it is restored.
"""

import errno
import json
import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from monitor.core.clock import utc_now
from monitor.core.users import Action, User
from monitor.errors import MonitorError
from monitor.store.actions import keep_actions, list_actions, record_action
from monitor.store.database import REFRESH_LOCK, Database, insert
from monitor.store.editions import keep_numbers, list_editions
from monitor.store.schema import loads, runs, whole_schema

FORMAT = 1
MANIFEST, CONTENT = "manifest.json", "monitor.sqlite"
ROWS_AT_ONCE = 500  # a row may be a lender's whole book
# What zipfile raises on a file that is cut short, or has a bit flipped in its data or its index.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)

Manifest = dict[str, Any]


def back_up_as(user: User, database: Database, file: Path, *, replace: bool = False) -> Manifest:
    """`back_up`, for a user who has the right to, and logged."""
    user.check(Action.BACK_UP)
    manifest = back_up(database, file, replace=replace)
    with database.writing() as connection:
        record_action(connection, user, Action.BACK_UP, str(file.absolute()), utc_now())
    return manifest


def new_file(home: Path, prefix: str = "") -> Path:
    """Where to keep a backup that its maker does not name."""
    (home / "backups").mkdir(mode=0o700, exist_ok=True)
    return home / "backups" / f"{prefix}{utc_now():%Y-%m-%d-%H%M%S-%f}.zip"


def back_up(database: Database, file: Path, *, replace: bool = False) -> Manifest:
    """Write all that the database holds at one moment. The service may go on running.

    Args:
        database: It must hold some data.
        file: Readable by its owner alone, and only ever replaced by a whole backup.
        replace: Overwrite a file that is not an earlier backup of this same database.

    Returns:
        The manifest, with the numbers of `loads` and `runs`.
    """
    if not (current := _manifest(database))["loads"]:
        raise MonitorError(
            "This database holds no data, so no backup was made. Check MONITOR_HOME."
        )
    if file.is_dir():
        raise MonitorError(f"{file} is a folder. Name a file, such as {file / 'backup.zip'}.")
    if file.exists() and not replace and not _is_earlier_backup(file, current):
        raise MonitorError(
            f"{file} is not an earlier backup of this database. Give --replace to overwrite it."
        )
    if not file.parent.is_dir():
        raise MonitorError(f"There is no folder {file.parent}.")
    with TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        content, draft = Path(folder, CONTENT), Path(folder, "draft")
        _write_sqlite(database, content)
        with _sqlite(content) as copy:
            manifest = _manifest(copy)
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(MANIFEST, json.dumps(manifest))
                archive.write(content, CONTENT)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    return manifest


@contextmanager
def unpacked(file: Path, scratch: Path) -> Iterator[Database]:
    """A backup as a database at today's schema, once all of it has passed its checksums.

    Args:
        file: The backup, which is only read.
        scratch: A folder with room for the database.
    """
    if not file.is_file():
        raise MonitorError(f"There is no file {file}. Nothing was changed.")
    with TemporaryDirectory(dir=scratch, prefix=".restore-") as folder:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                content = Path(archive.extract(CONTENT, folder))
        except _DAMAGE as error:
            # A damaged index leads to an invalid seek. Any other error number is the machine's.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise MonitorError(
                    f"{file} could not be unpacked in {scratch}: {error.strerror}. "
                    "Nothing was changed."
                ) from None
            raise MonitorError(
                f"{file} is damaged, or was not made by `monitor backup` ({error}). "
                "Nothing was changed."
            ) from None
        if manifest["format"] > FORMAT:
            raise MonitorError(f"{file} is from a later version of the monitor. Install that one.")
        with _sqlite(content) as backup:
            backup.migrate()
            yield backup


def restore(
    backup: Database, database: Database, home: Path, name: str, *, replace: bool = False
) -> list[str]:
    """Put an `unpacked` backup in a database's place, wholly or not at all.

    The log of who did what, and the numbers of editions, outlast what is replaced.

    Args:
        backup: The source.
        database: The target, at today's schema. No scheduler or page may be using it.
        home: Where what is replaced is backed up first.
        name: The backup's, for the log.
        replace: Go on though the target holds data.

    Returns:
        What was done, in sentences.
    """
    with database.not_serving(), database.lock(REFRESH_LOCK):
        held, restored = _manifest(database), _manifest(backup)
        with database.reading() as old, backup.writing() as new:
            lost = keep_numbers(new, list_editions(old))
            keep_actions(new, list_actions(old))
            record_action(new, User.at_command_line(), Action.RESTORE, name, utc_now())
        named = "; ".join(f"edition {e.id}, {e.state} ({e.title})" for e in lost)
        said = [f"Restored from {name}: {restored['loads']} loads and {restored['runs']} runs."]
        if held["loads"] and not replace:
            raise MonitorError(
                f"This database holds {held['loads']:,} loads and {held['runs']:,} runs. "
                + (f"The backup lacks {named}. " if lost else "")
                + "Give --replace to back it up and replace it."
            )
        if held["loads"]:
            back_up(database, copy := new_file(home, "before-restore-"))
            said.append(f"What it replaced is kept in {copy}.")
        if lost:
            said.append(f"The backup lacks {named}. No such number will be used again.")
        overwrite(backup, database)
    return said


def overwrite(source: Database, target: Database) -> None:
    """Make the target hold just what a SQLite database does, in one transaction."""
    if not target.is_sqlite:
        _copy(source, target)
        return
    with (
        target.explaining(),
        closing(sqlite3.connect(str(source.url.database))) as reading,
        closing(sqlite3.connect(str(target.url.database))) as writing,
    ):
        reading.backup(writing)


def _manifest(database: Database) -> Manifest:
    """The time of its first load tells one database's backups from another's."""
    with database.reading() as connection:
        first = connection.scalar(sa.select(loads.c.loaded_at).order_by(loads.c.id).limit(1))
        counts = {
            table.name: connection.scalar(sa.select(sa.func.count()).select_from(table))
            for table in (loads, runs)
        }
    return {"format": FORMAT, "first_load": first and first.isoformat(), **counts}


def _is_earlier_backup(file: Path, current: Manifest) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            theirs = json.loads(archive.read(MANIFEST))
        return bool(
            theirs["first_load"] == current["first_load"] and theirs["loads"] <= current["loads"]
        )
    except _DAMAGE:
        return False


def _sqlite(path: Path) -> Database:
    return Database(sa.URL.create("sqlite", database=str(path)))


def _write_sqlite(database: Database, path: Path) -> None:
    if database.is_sqlite:
        with database.reading() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        return
    with _sqlite(path) as copy:
        copy.migrate()
        _copy(database, copy)


def _copy(source: Database, target: Database) -> None:
    """Replace every row of the target, in one transaction and from one snapshot."""
    tables = whole_schema().sorted_tables
    with source.reading() as reading, target.writing() as writing:
        if not source.is_sqlite:
            reading.execution_options(isolation_level="REPEATABLE READ")
        if not target.is_sqlite:
            names = ", ".join(table.name for table in tables)
            writing.exec_driver_sql(f"TRUNCATE {names} RESTART IDENTITY")
        for table in tables:
            insert(writing, table, table.c.keys(), _rows(reading, table, writing.dialect))
            if not target.is_sqlite and (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
        if not target.is_sqlite:
            writing.exec_driver_sql(f"ANALYZE {names}")


def _rows(connection: sa.Connection, table: sa.Table, dialect: sa.Dialect) -> Iterator[list[Any]]:
    """A table's rows, in the form in which another database's driver takes them."""
    converters = [
        (place, column.nullable, convert)
        for place, column in enumerate(table.c)
        if not isinstance(column.type, sa.LargeBinary)
        and (convert := column.type.dialect_impl(dialect).bind_processor(dialect))
    ]
    query = table.select().order_by(*table.primary_key)
    for stored in connection.execute(query, execution_options={"yield_per": ROWS_AT_ONCE}):
        row = list(stored)
        for place, nullable, convert in converters:
            if row[place] is not None or not nullable:
                row[place] = convert(row[place])
        yield row
