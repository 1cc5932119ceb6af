"""A test message, by the same road as an alert but past the outbox."""

from collections.abc import Sequence
from datetime import datetime

from monitor.alerts.notices import Notice, audience
from monitor.alerts.rules import rulebook
from monitor.alerts.senders import Sender
from monitor.core.jobs import JobReport
from monitor.errors import SettingsError
from monitor.settings import Settings
from monitor.store.outbox import Envelope, new_message_id


def send_test(settings: Settings, recipients: Sequence[str], now: datetime) -> JobReport:
    """To some addresses, or with none given, to everyone whom any rule could tell."""
    book, report = rulebook(settings), JobReport()
    everyone = {each for rule in [None, *book.rules.values()] for each in audience(settings, rule)}
    if not (recipients or everyone):
        raise SettingsError(
            "There is no one to send to. Set MONITOR_SMTP_URL and MONITOR_MAIL_TO, "
            "or MONITOR_WEBHOOK_URL."
        )
    for fault in book.faults.values():
        report.fail(fault)
    notice = _notice(settings, now)
    with Sender(settings) as sender:
        for recipient in recipients or sorted(everyone):
            envelope = Envelope(
                message_id=new_message_id(),
                recipient=recipient,
                title=notice.title,
                form="notice",
                queued_at=now,
            )
            if problem := sender.attempt(envelope, notice.model_dump_json().encode()):
                report.fail(f"Delivery to {recipient}: {problem}.")
            else:
                report.did(f"Sent a test message to {recipient}.")
    return report


def _notice(settings: Settings, now: datetime) -> Notice:
    return Notice(
        title="Systemic risk: test message",
        made_at=now,
        simulated=settings.simulated,
        link=f"{settings.page_url}/alerts",
        preface="This is a test, and no alert. The monitor's messages reach you.",
    )
