import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from monitor.core import clock
from monitor.store.database import SQLITE_FILE, Database


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / SQLITE_FILE
    with Database(sa.URL.create("sqlite", database=str(path))) as database:
        database.migrate()
    return path


@pytest.fixture(autouse=True)
def migrated(home, empty_database):
    """Migrating a new database would take longer than most of these tests."""
    shutil.copy(empty_database, home)


@pytest.fixture
def on(monkeypatch):
    """`on("2024-01-02")` sets the day for all commands. Time goes on within it."""

    def set_day(day):
        offset = datetime.fromisoformat(day).replace(hour=9, tzinfo=UTC) - datetime.now(UTC)
        moved = SimpleNamespace(now=lambda _: datetime.now(UTC) + offset, combine=datetime.combine)
        monkeypatch.setattr(clock, "datetime", moved)

    return set_day
