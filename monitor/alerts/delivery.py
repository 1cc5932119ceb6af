"""The last step of a refresh: evaluate the rules, then empty the outbox, at least once each."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.alerts.evaluation import review
from monitor.alerts.listing import waiting
from monitor.alerts.notices import NotificationPlanner
from monitor.alerts.rules import rulebook
from monitor.core.jobs import JobReport
from monitor.errors import MonitorError
from monitor.settings import Settings
from monitor.store import outbox
from monitor.store.alerts import Episode
from monitor.store.database import Database
from monitor.store.outbox import Delivery, Message

DELIVERY_LOCK = "delivery"
FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)


def raise_and_deliver(
    database: Database,
    settings: Settings,
    now: datetime,
    report: JobReport,
    *,
    backing_off: bool = False,
) -> None:
    """Call this under the refresh lock. `backing_off` is for a caller that comes every minute."""
    with report.catch("Alerts"):
        unheard = _raise(database, settings, now, report)
        if unheard and (report.done or not backing_off):
            report.note(
                f"{unheard:,} alert{'s have' if unheard > 1 else ' has'} not been sent: see "
                "`monitor alerts list`. To send them, set MONITOR_SMTP_URL and MONITOR_MAIL_TO."
            )
    deliver(database, settings, now, report, backing_off=backing_off)


def _raise(database: Database, settings: Settings, now: datetime, report: JobReport) -> int:
    """Returns how many alerts have no one to go to."""
    book = rulebook(settings)
    for fault in book.faults.values():
        report.fail(fault)
    changes, announcer = (
        review(database, book, now),
        NotificationPlanner(database, settings, book, now),
    )
    if not changes:
        with database.reading() as connection:
            if not (plan := announcer.plan(connection)):
                return plan.unheard
    # One transaction: an episode never changes without its messages, nor the other way round.
    with database.writing() as connection:
        changes.save(connection)
        if plan := announcer.plan(connection):
            announcer.queue(connection, plan)
    _report(changes.episodes, report)
    return plan.unheard


def _report(changed: list[Episode], report: JobReport) -> None:
    counts = Counter((each.state, each.title, each.dataset) for each in changed if each.fired_at)
    for (state, title, dataset), count in counts.items():
        details = ", ".join(filter(None, (dataset, f"{count:,} alerts" * (count > 1))))
        report.did(f"Alert {state}: {title}{f' ({details})' * bool(details)}.")


def deliver(
    database: Database,
    settings: Settings,
    now: datetime,
    report: JobReport,
    *,
    backing_off: bool = False,
) -> None:
    """Try all that is pending or, when `backing_off`, only what has waited long enough."""
    if not _to_try(database, now, backing_off):
        return
    from monitor.alerts.senders import Sender

    failed = []
    with database.lock(DELIVERY_LOCK), Sender(settings) as sender:
        # Read again: another process may have sent these while this one waited for the lock.
        for delivery in _to_try(database, now, backing_off):
            with database.reading() as connection:
                content = outbox.content_of(connection, delivery)
            problem = sender.attempt(delivery, content)
            # Only now. A crash before this line repeats the message, under the same Message-ID.
            with database.writing() as connection:
                outbox.record_attempt(connection, delivery, now, problem)
            if problem:
                failed.append(replace(delivery, problem=problem))
            else:
                report.did(f"Sent to {delivery.recipient}: {delivery.title}.")
    for problem in waiting(failed):
        report.fail(problem)


def is_due(delivery: Delivery, now: datetime) -> bool:
    """The wait doubles with each failure. A clock that was set back does not lengthen it."""
    if delivery.attempted_at is None or delivery.attempted_at > now:
        return True
    wait = min(FIRST_WAIT * (1 << min(delivery.attempts - 1, 16)), LONGEST_WAIT)
    return now >= delivery.attempted_at + wait


def give_up_on(database: Database, recipient: str, instead: str | None, now: datetime) -> int:
    """Cancel a recipient's waiting messages, or pass them to another. Returns how many."""
    with database.lock(DELIVERY_LOCK), database.writing() as connection:
        pending = outbox.pending(connection)
        own = [each for each in pending if each.recipient.lower() == recipient.lower()]
        if not own:
            raise MonitorError(f"Nothing waits for {recipient}: see `monitor alerts outbox`.")
        for delivery in own:
            outbox.cancel(connection, delivery)
            if instead:
                copy = Message(
                    recipient=instead,
                    title=delivery.title,
                    form=delivery.form,
                    content=outbox.content_of(connection, delivery),
                    episode_ids=delivery.episode_ids,
                )
                outbox.queue(connection, copy, now)
    return len(own)


def _to_try(database: Database, now: datetime, backing_off: bool) -> list[Delivery]:
    with database.reading() as connection:
        pending = outbox.pending(connection)
    return [each for each in pending if not backing_off or is_due(each, now)]
