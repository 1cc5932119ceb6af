"""What stops a draft from being approved, who gets it, and what a restore does to editions."""

import errno
import json
import sqlite3
from zipfile import ZipFile

import pytest

from monitor.briefing import editions
from monitor.core.clock import utc_now
from monitor.settings import load_settings
from monitor.store.database import open_database
from tests.briefing.helpers import secret_book
from tests.briefing.test_editions import attached, export, mailbox
from tests.core.helpers import listed, write, write_book

__all__ = ["mailbox"]

DRAFT = ("editions", "draft", "--sections", "")


def refusal(monitor, number=1):
    said = monitor("editions", "approve", number, exits=1).stderr
    assert listed(monitor, "editions")[number - 1]["state"] != "approved"
    return said


def test_a_draft_of_retracted_or_unrefreshed_data_is_refused_until_it_is_renewed(
    book, home, monitor, mailbox, monkeypatch
):
    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example")
    write_book(home, secret_book([2022]), "wrong.csv")
    monitor("refresh")
    monitor(*DRAFT)
    monitor("loads", "retract", 2)
    assert "has been retracted" in refusal(monitor)
    monitor("editions", "draft", "--revise", 1)  # too soon: it still holds the retracted year
    assert "await a refresh: loans d" in refusal(monitor)
    monitor("refresh")
    said = refusal(monitor)
    assert "has been retracted" in said and "saved before the refresh of loans d" in said
    assert "draft --revise 1" in said and mailbox.take() == []

    monitor("editions", "draft", "--revise", 1)
    monitor("editions", "approve", 1)
    assert len(mailbox.take()) == 1
    assert [entry["action"] for entry in listed(monitor, "log")].count("approve") == 1


def test_an_analysis_that_fails_does_not_hold_up_the_briefing(book, home, monitor, monkeypatch):
    monkeypatch.setattr("monitor.refresh.Refresher._publish", lambda *_: 1 / 0)
    write_book(home, secret_book([2022]), "more.csv")
    monitor("refresh", exits=1)
    monitor(*DRAFT)
    monitor("editions", "approve", 1)


def test_a_draft_that_compares_with_the_wrong_edition_or_has_an_old_mask_is_refused(
    book, home, monitor
):
    monitor(*DRAFT)
    monitor(*DRAFT)
    monitor("editions", "approve", 2)
    assert "Another edition was issued since" in refusal(monitor)
    with sqlite3.connect(home / "monitor.sqlite") as connection:
        connection.execute("UPDATE editions SET issued_before = NULL")
    assert "an earlier version" in refusal(monitor)


def test_an_edition_goes_to_those_listed_when_it_is_approved(
    each_database, book, home, monitor, mailbox, monkeypatch
):
    monitor(*DRAFT)  # with names, since it has no recipients
    monkeypatch.setenv("MONITOR_BRIEFING_TO", "gone@bank.example, ann@bank.example")
    assert "names banks, and was not saved for gone@" in refusal(monitor)
    words = write(home / "words.md", "We rang Secret/3.")
    monitor("editions", "draft", "--revise", 1, "--mask-names", "--commentary", words)
    assert "--despite-names" in refusal(monitor)

    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example, new@bank.example")
    said = monitor("editions", "approve", 1, "--despite-names", "--by", "Bo").stderr
    first, second = mailbox.take()
    sent_to = [*first.delivered_to, *second.delivered_to]
    assert sent_to == ["ann@bank.example", "new@bank.example"] and ", ".join(sent_to) in said
    assert listed(monitor, "editions")[0]["recipients"] == sent_to
    assert attached(first) == attached(second) == export(monitor, home)
    entry = listed(monitor, "log")[-1]
    assert entry["name"] == "Bo" and entry["via"].startswith("command line, as ")
    assert entry["subject"].endswith("new@bank.example, despite the names in its commentary")


def test_a_discarded_draft_comes_back_with_its_commentary(book, home, monitor):
    monitor(*DRAFT, "--commentary", write(home / "words.md", "Hard won."))
    monitor("editions", "discard", 1)
    assert "was discarded" in refusal(monitor)
    monitor("editions", "draft", "--revise", 1)
    assert b"Hard won." in export(monitor, home)["html"]


def test_the_schedule_renews_its_own_draft_before_it_sends_it(
    book, home, monitor, database, monkeypatch
):
    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example")
    editions.issue_scheduled(database, load_settings(), utc_now())
    [before] = listed(monitor, "editions")
    monitor("loads", "retract", 1)
    write_book(home, secret_book([2020], seed=1), "right.csv")
    monitor("refresh")
    monkeypatch.setenv("MONITOR_BRIEFING_NEEDS_APPROVAL", "false")
    editions.issue_scheduled(database, load_settings(), utc_now())
    [after] = listed(monitor, "editions")
    assert (before["state"], after["state"]) == ("draft", "approved")
    assert after["runs"] == [listed(monitor, "runs")[-1]["id"]] != before["runs"]


def test_a_restore_keeps_what_it_replaces_and_frees_no_editions_number(
    each_database, book, home, monitor
):
    monitor(*DRAFT)
    monitor("backup", early := home / "early.zip")
    monitor("editions", "approve", 1)
    monitor(*DRAFT)
    issued, log = export(monitor, home), listed(monitor, "log")

    said = monitor("restore", early, exits=1).stderr
    assert "edition 1, approved" in said and "edition 2, draft" in said
    with open_database(load_settings()) as served, served.serving():
        assert "is using this database" in monitor("restore", early, "--replace", exits=1).stderr
    assert listed(monitor, "log") == log and not (home / "backups").exists()

    said = monitor("--quiet", "restore", early, "--replace").stderr
    [kept] = (home / "backups").iterdir()
    assert "edition 1, approved" in said and str(kept) in said
    assert listed(monitor, "log")[:-1] == log and listed(monitor, "log")[-1]["action"] == "restore"
    assert "is lost" in refusal(monitor)
    monitor(*DRAFT)
    monitor("restore", early, "--replace")
    assert "Edition 4 is a draft" in monitor(*DRAFT).stdout

    monitor("restore", kept, "--replace")
    assert export(monitor, home) == issued
    states = [edition["state"] for edition in listed(monitor, "editions")]
    assert states == ["approved", "draft", "lost", "lost"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_is_not_called_a_damaged_backup(home, monitor, monkeypatch, code):
    def fill_up(*_):
        raise OSError(code, "The disk is full")

    with ZipFile(home / "backup.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 1}))
    monkeypatch.setattr(ZipFile, "extract", fill_up)
    said = monitor("restore", home / "backup.zip", exits=1).stderr
    assert f"in {home}: The disk is full" in said and "damaged" not in said.replace(str(home), "")
