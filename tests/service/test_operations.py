"""The commands of docs/operations.md for backup, restore and upgrade."""

import os
import shutil
import subprocess

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from monitor.core.resources import shipped
from monitor.refresh import Refresher
from monitor.store.database import Database, database_url, is_current
from tests.service.helpers import quarters


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on the PATH")
    subprocess.run([program, *map(str, arguments)], check=True)


class SQLiteBackup:
    def __init__(self, home, path):
        self.file, self.path = home / "monitor.sqlite", path

    def make(self):
        run("sqlite3", self.file, f".backup {self.path}")

    def restore(self):
        run("sqlite3", self.file, f".restore {self.path}")


class PostgreSQLBackup:
    def __init__(self, home, path):
        self.url = sa.make_url(os.environ["MONITOR_DATABASE_URL"]).set(drivername="postgresql")
        self.path = path

    def make(self):
        run("pg_dump", "--format=custom", f"--file={self.path}", self.address(self.url.database))

    def restore(self):
        name, server = self.url.database, f"--maintenance-db={self.address('postgres')}"
        run("dropdb", server, name)
        run("createdb", server, name)
        run("pg_restore", "--single-transaction", f"--dbname={self.address(name)}", self.path)

    def address(self, name):
        return self.url.set(database=name).render_as_string(hide_password=False)


def test_a_restored_backup_gives_its_days_numbers_and_then_catches_up(
    each_database, monitor, home, tmp_path
):
    def survey_arrives(first, last):
        rows = [f"DRISCFLM,{quarter},{quarter[-1]}\n" for quarter in quarters(first, last)]
        (home / "inbox" / "series" / f"{last}.csv").write_text(
            f"series,period,value\n{''.join(rows)}"
        )
        monitor("refresh")
        return monitor("export").stdout

    kind = SQLiteBackup if each_database == "sqlite" else PostgreSQLBackup
    backup = kind(home, tmp_path / "backup")
    monitor("refresh")
    backed_up = survey_arrives("2019Q1", "2019Q4")
    backup.make()
    latest = survey_arrives("2020Q1", "2020Q2")

    backup.restore()

    assert monitor("export").stdout == backed_up != latest
    monitor("reproduce", 1)
    monitor("refresh")
    assert monitor("export").stdout == latest


def test_a_refresh_upgrades_a_database_from_before_alerts_and_keeps_its_runs(
    each_database, settings, monitor, monkeypatch
):
    with Database(database_url(settings)) as database:
        with database.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(shipped("migrations")))
            command.upgrade(config, "0002")
        older = Refresher(database, settings)
        inbox = older.inbox()
        (settings.inbox / "series" / "a.csv").write_text("series,period,value\nDRISCFLM,2020Q1,5\n")
        with monkeypatch.context() as patched:
            patched.setattr("monitor.refresh.raise_and_deliver", lambda *_, **__: None)
            assert older.refresh([inbox]).problems == []

        assert "Computing" not in monitor("refresh").stderr
        with database.reading() as connection:
            assert is_current(connection)
    assert "sentiment.dics,us,,2020Q1,-0.05" in monitor("export").stdout
    assert "data-overdue" in monitor("alerts", "list").stdout
