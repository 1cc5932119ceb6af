"""Connections, transactions, locks, migrations and bulk writes, on SQLite and PostgreSQL alike."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor.core.jobs import log
from monitor.core.software import shipped
from monitor.errors import MonitorError, SettingsError
from monitor.settings import Settings
from monitor.store.schema import Moment, loads

if TYPE_CHECKING:
    import pyarrow as pa
    from filelock import ReadWriteLock

REFRESH_LOCK = "refresh"  # held while loading, computing and alerting
SERVING_LOCK = "serving"  # shared by schedulers and pages, and refused to a restore
SQLITE_FILE = "monitor.sqlite"
SQLITE_WAIT_SECONDS = 600  # a writer may queue behind a credit register's load
CONNECT_SECONDS = 10
MOST_PARAMETERS = 32_766  # of a statement, since SQLite 3.32

_POSTGRESQL_TYPES = {
    "TEXT": "text",
    "BIGINT": "int8",
    "DOUBLE PRECISION": "float8",
    "INTEGER": "int4",
    "BOOLEAN": "bool",
    "DATE": "date",
    "JSON": "json",
    "BYTEA": "bytea",
    "TIMESTAMP WITH TIME ZONE": "timestamptz",
}
_ARROW_TYPES = {sa.Text: "string", sa.BigInteger: "int64", Moment: "timestamp[us]"}


class DatabaseError(MonitorError):
    """The database could not be reached, or refused a statement."""


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url)

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self.explaining(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction. Writers take turns, so ids rise in the order of their commits."""
        with self.reading() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_key("writing"))))
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for, then hold, a lock that all processes share and that dies with its holder."""
        if self.is_sqlite:
            from filelock import FileLock

            with FileLock(f"{self.url.database}.{name}.lock"):
                yield
            return
        with self.reading() as connection:
            # Out of the pool, so that closing ends the session and with it the lock.
            connection.detach()
            connection.execute(sa.select(sa.func.pg_advisory_lock(_key(name))))
            connection.commit()
            yield

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Keep any restore out while a scheduler or a page runs. One under way ends first."""
        if self.is_sqlite:
            with self._serving_lock() as lock, lock.read_lock():
                yield
        else:
            self.mark_connections()
            yield

    def mark_connections(self) -> None:
        """Make every PostgreSQL session keep a restore out, even one opened after an outage."""

        def mark(connection: Any, _: object) -> None:
            connection.execute("SELECT pg_advisory_lock_shared(%s)", [_key(SERVING_LOCK).value])
            connection.commit()

        if not self.is_sqlite:
            sa.event.listen(self.engine, "connect", mark)
            self.engine.dispose()
            with self.reading():  # the pool then keeps this session open
                pass

    @contextmanager
    def not_serving(self) -> Iterator[None]:
        """Refuse if a scheduler or a page runs, and make any that starts wait."""
        from filelock import Timeout

        refusal = MonitorError(
            "A scheduler or a page is using this database, so nothing was changed. "
            "Stop `monitor serve` and `monitor ui` first."
        )
        with ExitStack() as held:
            if self.is_sqlite:
                lock = held.enter_context(self._serving_lock())
                try:
                    held.enter_context(lock.write_lock(blocking=False))
                except Timeout:
                    raise refusal from None
            else:
                connection = held.enter_context(self.reading())
                connection.detach()
                if not connection.scalar(sa.func.pg_try_advisory_lock(_key(SERVING_LOCK))):
                    raise refusal
                connection.commit()
            yield

    def _serving_lock(self) -> "closing[ReadWriteLock]":
        from filelock import ReadWriteLock

        path = f"{self.url.database}.{SERVING_LOCK}.lock"
        return closing(ReadWriteLock(path, is_singleton=False))

    def migrate(self) -> None:
        with self.reading() as connection:
            if is_current(connection):
                return
        with self.lock("migrate"):
            if self.is_sqlite:
                # Both are kept in the file. WAL lets the page read while a refresh writes.
                with self.reading() as connection:
                    connection.exec_driver_sql("PRAGMA page_size = 16384")  # for large loads
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.writing() as connection:
                upgrade(connection)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the driver's errors into a `DatabaseError`."""
        try:
            yield
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            # Not the URL, which can hold a password in its query too.
            place = "/".join(filter(None, (self.url.host, self.url.database)))
            raise DatabaseError(f"The database {place} failed: {cause}") from None


def open_database(settings: Settings) -> Database:
    """The database that the settings choose, migrated to this version's schema."""
    database = Database(database_url(settings))
    database.migrate()
    if not database.is_sqlite and (left := settings.home / SQLITE_FILE).exists():
        _warn_if_left_behind(left, database)
    return database


def _warn_if_left_behind(path: Path, database: Database) -> None:
    """A history that was moved begins with the same load in both databases."""
    first = sa.select(sa.func.min(loads.c.loaded_at))
    with suppress(DatabaseError), Database(sa.URL.create("sqlite", database=str(path))) as old:
        with old.reading() as there, database.reading() as here:
            if (began := there.scalar(first)) is None or began == here.scalar(first):
                return
        log.warning(
            "%s holds a history that this PostgreSQL database lacks. To bring it over, run "
            "`monitor backup FILE` without the database's URL, then `monitor restore FILE` with "
            "it. To start afresh, move that file away.",
            path,
        )


def existing_database(settings: Settings) -> Database:
    """The database that the settings choose, as it is. A mistyped home is not created."""
    if settings.database_url is None and not (settings.home / SQLITE_FILE).exists():
        raise MonitorError(f"There is no database in {settings.home}. Check MONITOR_HOME.")
    return Database(database_url(settings))


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sa.URL.create("sqlite", database=str(settings.home / SQLITE_FILE))
    # The inbox and the cache are confidential too. A page that only reads may have no home.
    with suppress(OSError):
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    advice = "MONITOR_DATABASE_URL must read postgresql://user:password@host/database"
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise SettingsError(advice) from None
    if "@" in f"{url.host}{url.database}":
        raise SettingsError(f"{advice}, with any @ in the password written %40")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    raise SettingsError(advice)


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    defaults = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8"}
    arguments = {name: value for name, value in defaults.items() if name not in url.query}
    return sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, hide_parameters=True)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    if not path.exists():
        path.touch(mode=0o600)  # it will hold confidential data
    # With no isolation level the driver begins nothing itself, and `writing` begins.
    arguments = {"timeout": SQLITE_WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=arguments, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA cache_size = -65536")  # KiB: a large load's index pages fit

    return engine


def _key(name: str) -> sa.BindParameter[int]:
    return sa.literal(zlib.crc32(f"systemic-risk-monitor/{name}".encode()), sa.BigInteger)


def is_current(connection: sa.Connection) -> bool:
    """Told from the migrations' file names, to spare every command the import of Alembic."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    known = sorted(path.name[:4] for path in (shipped("migrations") / "versions").glob("0*.py"))
    if stored is not None and stored not in known:
        raise MonitorError(
            f"The database is at schema {stored}, from a later version of the monitor. "
            "Install that version or a newer one."
        )
    return bool(stored == known[-1])


def upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")


def insert(
    connection: sa.Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    alike: Sequence[Any] = (),
) -> None:
    """Append rows, whose moments have been through `moment`, in the open transaction.

    If the first columns are `alike` in every row, give their values once, and not in the rows.
    """
    target = f"{table.name} ({', '.join(columns)})"
    cursor: Any
    with closing(connection.connection.cursor()) as cursor:
        if connection.dialect.name == "sqlite":
            numbered = [f"?{number + 1}" for number in range(len(alike))]
            places = f"({', '.join([*numbered, *'?' * (len(columns) - len(alike))])})"
            if not alike:
                cursor.executemany(f"INSERT INTO {target} VALUES {places}", rows)
                return
            # SQLite runs each statement without Python's lock, while the next rows are made.
            remaining, running = iter(rows), None
            with ThreadPoolExecutor(1) as thread:
                while some := list(islice(remaining, MOST_PARAMETERS // len(columns))):
                    statement = f"INSERT INTO {target} VALUES {', '.join([places] * len(some))}"
                    values = [*alike, *chain(*some)]
                    if running:
                        running.result()
                    running = thread.submit(cursor.execute, statement, values)
                if running:
                    running.result()
            return
        types = [table.c[name].type.compile(connection.dialect) for name in columns]
        with cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([_POSTGRESQL_TYPES[name] for name in types])
            for row in rows:
                copy.write_row((*alike, *row))


def plain_rows(connection: sa.Connection, query: sa.Executable) -> Sequence[Any]:
    """The driver's own tuples, in half the time. Only for columns of text, numbers and bytes."""
    with connection.execute(query) as result:
        return result.cursor.fetchall()


def narrow_table(
    connection: sa.Connection,
    columns: Sequence[sa.Column[Any]],
    condition: sa.ColumnElement[bool],
    batches: sa.Column[Any],
) -> "pa.Table":
    """Fetch a million short rows as a text for each column, several times as fast as tuples.

    Args:
        connection: To either database. Both give a row to all aggregates at once.
        columns: Of integers, moments, and names, in which the readers leave no line break.
        condition: Chooses the rows, which come in no promised order.
        batches: The rows that agree in this column come together.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    def as_lines(column: sa.Column[Any]) -> sa.ColumnElement[str]:
        has_zone = isinstance(column.type, Moment) and connection.dialect.name == "postgresql"
        text = sa.cast(sa.func.timezone("UTC", column) if has_zone else column, sa.Text)
        return sa.func.aggregate_strings(
            sa.func.coalesce(text, "") if column.nullable else text, "\n"
        )

    query = sa.select(*map(as_lines, columns)).where(condition).group_by(batches)
    rows, table = plain_rows(connection, query), {}
    for place, column in enumerate(columns):
        cells = pc.split_pattern(pa.array([row[place] for row in rows], pa.string()), "\n").values
        cells = pc.if_else(pc.equal(cells, ""), None, cells) if column.nullable else cells
        table[column.name] = cells.cast(_ARROW_TYPES[type(column.type)])
    return pa.table(table)


def moment(connection: sa.Connection, column: sa.Column[Any], value: datetime) -> Any:
    """A moment in the form in which SQLAlchemy would hand it to the driver."""
    convert = column.type.dialect_impl(connection.dialect).bind_processor(connection.dialect)
    return convert(value) if convert else value
