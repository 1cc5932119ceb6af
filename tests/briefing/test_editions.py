import sqlite3
from dataclasses import replace
from datetime import timedelta
from hashlib import sha256
from io import BytesIO

import docx
import pytest

from monitor.alerts.delivery import deliver
from monitor.briefing import editions
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.core.users import User
from monitor.errors import MonitorError
from monitor.settings import load_settings
from tests.alerts.helpers import MailCatcher
from tests.briefing.helpers import Written, secret_book
from tests.core.helpers import listed, write, write_book

FORMATS = ("html", "docx", "xlsx")
QUICK = ("--sections", "readings,changes,alerts")
COMMENTARY = """We are **worried**.

1. First
2. Second

## What changed, and why

Mostly *new* data.

1. Again
"""


@pytest.fixture
def mailbox(monkeypatch):
    catcher = MailCatcher().start()
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp://127.0.0.1:{catcher.port}")
    yield catcher
    catcher.stop()


def export(monitor, home, number=1):
    for name in FORMATS:
        monitor("editions", "export", number, "-o", home / f"edition.{name}")
    return {name: (home / f"edition.{name}").read_bytes() for name in FORMATS}


def read(monitor, home, number=1):
    return Written.of(export(monitor, home, number))


def attached(message):
    parts = message.iter_attachments()
    return {part.get_filename()[-4:]: part.get_payload(decode=True) for part in parts}


def scheduled(database, now, quarter=None):
    done = editions.issue_scheduled(database, load_settings(), now, quarter)
    deliver(database, load_settings(), now, JobReport())
    return done


def test_an_edition_gives_the_same_bytes_whatever_happens_later(
    book, home, monitor, postgres_url, monkeypatch
):
    monitor("editions", "draft", "--by", "Ann")
    monitor("editions", "approve", 1, "--by", "Bo")
    issued, [record] = export(monitor, home), listed(monitor, "editions")
    assert record["sha256"] == {name: sha256(each).hexdigest() for name, each in issued.items()}
    assert (record["state"], record["author"], record["approver"]) == ("approved", "Ann", "Bo")
    assert record["runs"] == [run["id"] for run in listed(monitor, "runs")]
    assert (home / "edition.html").stat().st_mode & 0o077 == 0

    values = monitor("export").stdout
    write_book(home, secret_book([2020, 2021], seed=1))
    monitor("refresh")
    earlier = write(home / "2019.csv", secret_book([2019]).to_csv(index=False))
    monitor("load", "loans", earlier, "--name", "d", "--known-at", "2020-04-01")
    monitor("loads", "retract", 1)
    monitor("refresh")
    assert monitor("export").stdout != values
    assert export(monitor, home) == issued

    monitor("backup", home / "backup")
    monkeypatch.setenv("MONITOR_DATABASE_URL", postgres_url)
    monitor("restore", home / "backup")
    assert export(monitor, home) == issued
    assert listed(monitor, "editions") == [record]
    monitor("editions", "draft", *QUICK)
    assert [each["id"] for each in listed(monitor, "editions")] == [1, 2]


def test_what_was_read_is_what_is_sent_and_the_next_edition_explains_the_rest(
    book, home, monitor, mailbox, monkeypatch
):
    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example")
    monitor("editions", "draft", *QUICK, "--by", "Ann")
    draft = read(monitor, home)
    assert "Draft by Ann, not approved" in draft.text and mailbox.take() == []
    assert "Edition 1 of the briefing waits for approval" in monitor("status").stdout

    write_book(home, secret_book([2020, 2021, 2022]))
    monitor("refresh")
    assert "Newer ones now exist" in monitor("editions", "approve", 1, "--by", "Bo").stderr
    [message], sent = mailbox.take(), read(monitor, home)
    assert attached(message) == export(monitor, home)
    assert "Approved by Bo" in sent.text and "Approved by Bo" in sent.word_text
    assert sent.text.partition("Key messages")[2] == draft.text.partition("Key messages")[2]
    [record] = listed(monitor, "editions")
    assert message.get_body().get_content().startswith(record["messages"][0])
    assert "secret" not in sent.everything.lower()

    monitor("editions", "draft", *QUICK, "--show-names")
    following = read(monitor, home, 2)
    change = following.sheet("Changes")[0]
    assert (change["period before"], change["period after"]) == ("2021", "2022")
    assert "Since edition 1" in following.text and "Secret/" in following.text

    for action in (("approve", 1), ("discard", 1), ("draft", "--revise", 1)):
        assert "can no longer change" in monitor("editions", *action, exits=1).stderr
    assert "no edition 9" in monitor("editions", "approve", 9, exits=1).stderr
    assert mailbox.take() == []


def test_commentary_goes_to_its_section_as_words_own_headings_lists_and_tables(book, home, monitor):
    words = ("--commentary", write(home / "words.md", COMMENTARY))
    assert "left out" in monitor("editions", "draft", *words, "--sections", "data", exits=1).stderr
    assert "no section" in monitor("editions", "draft", "--sections", "nope", exits=1).stderr
    monitor("editions", "draft", *QUICK)
    monitor("editions", "draft", "--revise", 1, *words)
    files = export(monitor, home)
    assert "<strong>worried</strong>" in files["html"].decode()
    document = docx.Document(BytesIO(files["docx"]))
    outline = [
        each.text for each in document.paragraphs if each.style.name in ("Heading 1", "List Number")
    ]
    assert outline == [
        *("Key messages", "Commentary", "First", "Second", "Annex 1. Where things stand"),
        *("Annex 2. What changed, and why", "Again", "Annex 3. Open alerts"),
    ]
    numbered = [each for each in document.paragraphs if each.style.name == "List Number"]
    first, second, again = (each._p.pPr.numPr.numId.val for each in numbered)
    assert first == second != again
    assert [run.text for each in document.paragraphs for run in each.runs if run.italic] == ["new"]
    levels = {cell.text.partition("\n")[0] for cell in document.tables[0].columns[-1].cells[1:]}
    status = listed(monitor, "status")["readings"]
    assert levels == {row["level"] for row in status if not row["specialist"]}


def test_comments_on_alerts_are_carried_in_only_when_asked(book, home, monitor):
    [alert, *_] = (each for each in listed(monitor, "alerts", "list") if each["subject"] != "loans")
    monitor("alerts", "comment", alert["id"], "We rang them.", "--by", "Cy")
    for options, is_in in (((), False), (("--alert-comments",), True), (("--mask-names",), False)):
        again = ("--revise", 1) if options else QUICK
        monitor("editions", "draft", *again, *options)
        assert ("“We rang them.”" in read(monitor, home).text) is is_in


def test_a_draft_that_was_saved_again_is_not_approved_unseen(book, database, settings):
    choices = replace(editions.DraftChoices.by_default(settings), sections=[])
    ann, bo, cy = map(User.at_command_line, ("Ann", "Bo", "Cy"))
    seen = editions.draft(database, settings, choices, ann, utc_now())
    assert editions.draft(database, settings, choices, ann, utc_now(), once=True) == seen
    editions.draft(database, settings, choices, cy, utc_now(), replacing=seen)
    with pytest.raises(MonitorError, match="Cy saved edition 1 again"):
        editions.approve(database, settings, seen, bo, utc_now())


def test_a_damaged_or_discarded_edition_is_not_exported(book, home, monitor):
    monitor("editions", "draft", "--sections", "")
    with sqlite3.connect(home / "monitor.sqlite") as connection:
        connection.execute("UPDATE edition_files SET content = x'00'")
    exporting = ("editions", "export", 1, "-o", home / "b.html")
    assert "does not match its hash" in monitor(*exporting, exits=1).stderr
    monitor("editions", "discard", 1)
    assert "was discarded" in monitor(*exporting, exits=1).stderr
    assert not (home / "b.html").exists()


def test_the_scheduled_edition_goes_once_a_quarter_and_can_wait_for_approval(
    book, mailbox, database, monitor, monkeypatch
):
    now = utc_now()
    assert not scheduled(database, now)

    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example, bo@bank.example")
    monkeypatch.setenv("MONITOR_BRIEFING_NEEDS_APPROVAL", "false")
    assert scheduled(database, now, "2020Q1") and not scheduled(database, now, "2020Q1")
    first, second = mailbox.take()
    assert first["Subject"].endswith("2020Q1")
    assert [*first.delivered_to, *second.delivered_to] == ["ann@bank.example", "bo@bank.example"]
    assert "secret" not in Written.of(attached(first)).everything.lower()

    monkeypatch.setenv("MONITOR_BRIEFING_MASKS_NAMES", "false")
    monkeypatch.delenv("MONITOR_BRIEFING_NEEDS_APPROVAL")
    monkeypatch.setenv("MONITOR_MAIL_TO", "head@bank.example")
    assert scheduled(database, now) and not scheduled(database, now + timedelta(seconds=1))
    [request] = mailbox.take()
    assert request.delivered_to == ["head@bank.example"]
    assert "/editions?edition=2" in request.get_content()
    monitor("editions", "approve", 2)
    assert "Secret/" in Written.of(attached(mailbox.take()[0])).text
    assert not scheduled(database, now)
