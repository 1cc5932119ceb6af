import traceback

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from monitor.core.clock import utc_now
from monitor.core.notes import Note, Topic
from monitor.errors import MonitorError
from monitor.settings import load_settings
from monitor.store import alert_schema  # noqa: F401 (declares its tables)
from monitor.store.database import Database, database_url, open_database, shipped
from monitor.store.schema import metadata


def test_the_migrations_build_the_declared_schema(each_database, database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def store_as_text(connection, name, **given):
    """A row in the form of schema 0007, with a blank in each other column that needs a value."""
    table = sa.Table(name, sa.MetaData(), autoload_with=connection)
    blanks = {str: "", int: 0, bytes: b"", object: [], type(now := utc_now()): now}
    needed = [c for c in table.c if not (c.nullable or c.server_default or c.primary_key)]
    connection.execute(table.insert(), {c.name: blanks[c.type.python_type] for c in needed} | given)


def test_notes_that_were_stored_as_text_keep_their_words_and_gain_their_facts(
    each_database, settings
):
    unusable = "a.csv: left out 1,002 of 4,000 filings (25.1%), and 2.0% of the assets of 2023Q4"
    caveat, problem = "2023Q4 is left out as incomplete: 2 have filed.", "loans us: no lenders"
    with Database(database_url(settings)) as old, old.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(shipped("migrations")))
        command.upgrade(config, "0007")
        store_as_text(connection, "loads", notes=[unusable, "Other."])
        store_as_text(connection, "files", load_id=1, path="/in/a.csv")
        store_as_text(connection, "runs", notes=[caveat, "Other."])
        store_as_text(connection, "job_attempts", problems=[problem])
    with open_database(settings) as database, database.reading() as connection:
        columns = ("loads", "notes"), ("runs", "notes"), ("job_attempts", "problems")
        stored = [connection.scalar(sa.select(metadata.tables[t].c[c])) for t, c in columns]
    assert stored == [[unusable, "Other."], [caveat, "Other."], [problem]]
    assert [(Note.of(n).topic, n.place, n.figures) for n, *_ in stored] == [
        (Topic.UNUSABLE_FILINGS, "/in/a.csv", {"unusable": 1002}),
        (Topic.NOT_COVERED, "", {}),
        (Topic.FAILED_RUN, "loans us", {}),
    ]


def test_a_database_from_a_later_version_is_refused(each_database, settings, database):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(MonitorError, match="later version"):
        open_database(settings)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@127.0.0.1:1/risk",
        "postgresql://127.0.0.1:1/risk?password=hunter2",
        "postgresql://ann:x@hunter2@127.0.0.1:1/risk",
        "postgresql://ann:hunter2@127.0.0.1:port/risk",
        "mysql://ann:hunter2@127.0.0.1:1/risk",
        "hunter2",
    ],
)
def test_a_database_that_cannot_be_opened_gives_no_password_away(monkeypatch, url):
    monkeypatch.setenv("MONITOR_DATABASE_URL", url)
    with pytest.raises(MonitorError) as failure:
        open_database(load_settings())
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_the_sqlite_file_is_private(database, home):
    assert (home / "monitor.sqlite").stat().st_mode & 0o077 == 0
