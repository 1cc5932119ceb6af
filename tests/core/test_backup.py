from contextlib import suppress
from io import BytesIO
from zipfile import ZipFile

import pytest

from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.schema import whole_schema
from tests.core.helpers import listed, loan_book, write, write_book


def every_row():
    with open_database(load_settings()) as database, database.reading() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in whole_schema().sorted_tables
            if table.name != "actions"  # the log outlasts a restore
        }


@pytest.fixture
def backed_up(monitor, home, tmp_path):
    """A backup of two vintages, an alert, a comment and a silence."""
    write_book(home, loan_book([2018]))
    monitor("refresh", "--known-at", "2019-04-01")
    write_book(home, loan_book([2018, 2019]))
    monitor("refresh")
    alert = listed(monitor, "alerts", "list")[0]["id"]
    monitor("alerts", "ack", alert, "--comment", "Seen – 見た\\N")
    monitor("alerts", "silence", "data-overdue")
    monitor("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_goes_to_the_other_database_and_back_with_every_row(
    backed_up, monitor, home, postgres_url, tmp_path, monkeypatch
):
    rows, export = every_row(), monitor("export", "--as-of", "2019-06-01").stdout
    assert all(rows[name] for name in ("runs", "alert_remarks", "alert_silences", "contents"))
    assert backed_up.stat().st_mode & 0o077 == 0

    monkeypatch.setenv("MONITOR_DATABASE_URL", postgres_url)
    monitor("restore", backed_up)
    assert every_row() == rows
    assert monitor("export", "--as-of", "2019-06-01").stdout == export
    write_book(home, loan_book([2020]), "more.csv")
    monitor("refresh")  # new rows must get new ids
    later = every_row()
    assert len(later["runs"]) == len(rows["runs"]) + 1
    monitor("backup", tmp_path / "later.zip")
    monitor("restore", backed_up, "--replace")
    assert every_row() == rows

    monkeypatch.delenv("MONITOR_DATABASE_URL")
    assert "--replace" in monitor("restore", tmp_path / "later.zip", exits=1).stderr
    assert every_row() == rows
    monitor("restore", tmp_path / "later.zip", "--replace")
    assert every_row() == later
    monitor("reproduce", 1)


def contents(backup):
    with suppress(Exception), ZipFile(BytesIO(backup)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_missing_empty_or_damaged_backup_changes_nothing(backed_up, monitor, home, tmp_path):
    write_book(home, loan_book([2020]), "more.csv")
    monitor("refresh")
    rows, whole, bad = every_row(), backed_up.read_bytes(), tmp_path / "bad.zip"
    assert "no file" in monitor("restore", bad, "--replace", exits=1).stderr
    places = range(60, len(whole) - 200, len(whole) // 15)
    flipped = (whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places)
    # A flip may leave the contents as they were, as when it points to another run of zeros.
    harmful = [each for each in flipped if contents(each) != contents(whole)]
    assert len(harmful) > 10
    for content in (b"", b"text", whole[:-30], *harmful):
        bad.write_bytes(content)
        assert "Nothing was changed" in monitor("restore", bad, "--replace", exits=1).stderr
    assert every_row() == rows
    assert not list(home.glob(".restore*"))


def test_a_backup_from_the_wrong_home_overwrites_nothing(backed_up, monitor, tmp_path, monkeypatch):
    monitor("backup", backed_up)  # a nightly job may keep to one name
    good, notes = backed_up.read_bytes(), write(tmp_path / "notes.txt", "mine")
    monitor("backup", notes, exits=1)
    assert "is a folder" in monitor("backup", tmp_path, "--replace", exits=1).stderr
    monkeypatch.setenv("MONITOR_HOME", str(other := tmp_path / "other"))
    assert "no database" in monitor("backup", backed_up, exits=1).stderr
    assert not other.exists()
    monitor("status")
    assert "no data" in monitor("backup", backed_up, "--replace", exits=1).stderr
    write_book(other, loan_book([2018]))
    monitor("refresh")
    assert "--replace" in monitor("backup", backed_up, exits=1).stderr
    assert (backed_up.read_bytes(), notes.read_text()) == (good, "mine")
