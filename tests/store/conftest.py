import shutil
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from monitor.core import clock


@pytest.fixture(autouse=True)
def migrated(home, empty_sqlite):
    """Migrating a new database would take longer than most of these tests."""
    shutil.copy(empty_sqlite, home)


@pytest.fixture
def on(monkeypatch):
    """`on("2024-01-02")` sets the day for all commands. Time goes on within it."""

    def set_day(day):
        offset = datetime.fromisoformat(day).replace(hour=9, tzinfo=UTC) - datetime.now(UTC)
        moved = SimpleNamespace(now=lambda _: datetime.now(UTC) + offset, combine=datetime.combine)
        monkeypatch.setattr(clock, "datetime", moved)

    return set_day
