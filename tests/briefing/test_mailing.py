from datetime import timedelta

import pytest

from monitor.alerts.delivery import deliver
from monitor.briefing.mailing import mail_briefing
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.settings import load_settings
from tests.alerts.helpers import MailCatcher
from tests.briefing.helpers import Written
from tests.core.helpers import loan_book, write_book


@pytest.fixture
def mailbox(each_database, home, monitor, monkeypatch):
    book = loan_book([2020, 2021])
    write_book(home, book.assign(lender="Secret " + book["lender"]))
    monitor("refresh")
    catcher = MailCatcher().start()
    monkeypatch.setenv("MONITOR_SMTP_URL", f"smtp://127.0.0.1:{catcher.port}")
    yield catcher
    catcher.stop()


def send(database, now, quarter=None):
    queued = mail_briefing(database, load_settings(), now, quarter)
    deliver(database, load_settings(), now, JobReport())
    return queued


def attached(message):
    html, xlsx = (part.get_payload(decode=True) for part in message.iter_attachments())
    return Written(html.decode(), xlsx)


def test_it_goes_to_each_recipient_once_a_quarter_masked_unless_told(
    mailbox, database, monkeypatch
):
    now = utc_now()
    assert not send(database, now)

    monkeypatch.setenv("MONITOR_BRIEFING_TO", "ann@bank.example, bo@bank.example")
    assert send(database, now, "2020Q1")
    assert mailbox.take()[0]["Subject"].endswith("2020Q1")
    assert send(database, now) and not send(database, now)
    first, second = mailbox.take()
    assert [*first.delivered_to, *second.delivered_to] == ["ann@bank.example", "bo@bank.example"]
    assert "Lender 1" in attached(first).text and "Secret" not in attached(first).everything

    monkeypatch.setenv("MONITOR_BRIEFING_MASKS_NAMES", "false")
    assert send(database, now + timedelta(days=92))
    assert "Secret Bank" in attached(mailbox.take()[0]).text
