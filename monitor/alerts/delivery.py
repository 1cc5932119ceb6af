"""The last step of a refresh: evaluate the rules, then empty the outbox, at least once each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.alerts.checks import EVALUATION_JOB, alert_text
from monitor.alerts.evaluation import evaluate
from monitor.alerts.listing import describe_failures
from monitor.alerts.notices import Notice, NotificationPlanner, audience
from monitor.alerts.rules import IDLE, rulebook
from monitor.core.clock import retry_wait
from monitor.core.jobs import JobReport
from monitor.core.notes import Note, Topic, on_topic
from monitor.errors import MonitorError, SettingsError
from monitor.settings import Settings
from monitor.store import jobs, outbox, runs
from monitor.store.alerts import Episode
from monitor.store.database import Database
from monitor.store.outbox import Delivery, Envelope, Message, new_message_id
from monitor.store.thresholds import store_thresholds

DELIVERY_LOCK = "delivery"
TOTAL_CRASH = "No alert could be raised"
FIRST_WAIT, LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)


def raise_and_deliver(
    database: Database,
    settings: Settings,
    now: datetime,
    report: JobReport,
    *,
    backing_off: bool = False,
) -> None:
    """Evaluate the rules, and deliver what is in the outbox.

    Call this under the refresh lock. `backing_off` is for a caller that comes every minute.
    """
    of_rules, of_all = JobReport(), JobReport()
    with of_all.catch(TOTAL_CRASH):
        _close_mended(database, report, now)
        unaddressed = _raise(database, settings, now, report, of_rules)
        if unaddressed and (report.done or not backing_off):
            report.note(
                f"{unaddressed:,} alert{'s have' if unaddressed > 1 else ' has'} not been sent: "
                "see `monitor alerts list`. To send them, set MONITOR_SMTP_URL and MONITOR_MAIL_TO."
            )
    report.problems += [*of_rules.problems, *of_all.problems]
    with report.catch("Alerts"):
        _record_crashes(database, settings, now, of_rules.problems, of_all.problems)
    deliver(database, settings, now, report, backing_off=backing_off)


def _close_mended(database: Database, report: JobReport, now: datetime) -> None:
    """End another job's failure of an analysis that worked in this refresh."""
    failing = {problem.place for problem in report.problems}

    def is_mended(problem: Note) -> bool:
        return problem.topic is Topic.FAILED_RUN and problem.place not in failing

    with database.reading() as connection:
        stale = [
            attempt
            for attempt in jobs.last_finished(connection)
            if any(map(is_mended, attempt.problems))
        ]
    for last in stale:
        left = [problem for problem in last.problems if not is_mended(problem)]
        with database.writing() as connection:
            # With the same start, so that the job misses no date.
            attempt = jobs.start_attempt(connection, last.job, last.started_at)
            jobs.finish_attempt(connection, attempt, now, "Mended by another refresh.", left)


def _raise(
    database: Database, settings: Settings, now: datetime, report: JobReport, crashes: JobReport
) -> int:
    """Evaluate the rules and queue their news. Returns how many alerts have no one to go to."""
    book = rulebook(settings)
    for fault in book.faults.values():
        report.fail(fault)
    with database.reading() as connection:
        in_force = runs.in_force(connection).values()
    for run in in_force:
        for note in on_topic(run.notes, Topic.BAD_SETTING):
            crashes.fail(f"{run.analysis} {run.dataset}: {note}")
    store_thresholds(database, book.moved_thresholds)
    changes = evaluate(database, book, now, crashes)
    planner = NotificationPlanner(database, settings, book, now)
    if not changes:
        with database.reading() as connection:
            if not (plan := planner.plan(connection)):
                return plan.unaddressed
    # One transaction: an episode never changes without its messages, nor the other way round.
    with database.writing() as connection:
        changes.save(connection)
        if plan := planner.plan(connection):
            planner.queue(connection, plan)
    _report([episode for episode, _ in changes.episodes], report)
    return plan.unaddressed


def _record_crashes(
    database: Database, settings: Settings, now: datetime, of_rules: list[Note], of_all: list[Note]
) -> None:
    """Keep crashes where `monitor status` sees them, until an evaluation gets through.

    One rule's crash has raised an alert. A crash of the whole step could not, so it is sent by
    a message that depends on no rule and no result.
    """
    problems = [
        Note(alert_text(crash), place=crash.place, banks=None) for crash in of_rules + of_all
    ]
    with database.reading() as connection:
        last = jobs.latest_attempts(connection, EVALUATION_JOB, 1)
    if problems == (known := last[0].problems if last else []):
        return
    with database.writing() as connection:
        attempt = jobs.start_attempt(connection, EVALUATION_JOB, now)
        jobs.finish_attempt(connection, attempt, now, "Evaluated the rules.", problems)
        if of_all and not any(problem.place == TOTAL_CRASH for problem in known):
            words = f"{problems[-1]}. Until this is put right, the lack of an alert means nothing."
            notice = _bare_notice(settings, now, "alerts have stopped", words)
            for recipient in audience(settings):
                outbox.queue(connection, notice.addressed_to(recipient), now)


def _report(changed: list[Episode], report: JobReport) -> None:
    counts = Counter(
        (episode.state, episode.title, episode.dataset) for episode in changed if episode.fired_at
    )
    for (state, title, dataset), count in counts.items():
        details = ", ".join(filter(None, (dataset, f"{count:,} alerts" if count > 1 else "")))
        report.did(f"Alert {state}: {title}{f' ({details})' if details else ''}.")
    firing = (episode for episode in changed if episode.state == "firing")
    report.note(*(episode.reading for episode in firing if episode.indicator == IDLE))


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
    for problem in describe_failures(failed):
        report.fail(problem)


def is_due(delivery: Delivery, now: datetime) -> bool:
    """Whether a message has waited long enough to be tried again.

    The wait doubles with each failure. A clock that was set back does not lengthen it.
    """
    if delivery.attempted_at is None or delivery.attempted_at > now:
        return True
    return now >= delivery.attempted_at + retry_wait(delivery.attempts, FIRST_WAIT, LONGEST_WAIT)


def give_up_on(database: Database, recipient: str, instead: str | None, now: datetime) -> int:
    """Cancel a recipient's waiting messages, or pass them to another. Returns how many."""
    with database.lock(DELIVERY_LOCK), database.writing() as connection:
        pending = outbox.pending(connection)
        addressed = [
            delivery for delivery in pending if delivery.recipient.lower() == recipient.lower()
        ]
        if not addressed:
            raise MonitorError(f"Nothing waits for {recipient}: see `monitor alerts outbox`.")
        for delivery in addressed:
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
    return len(addressed)


def _to_try(database: Database, now: datetime, backing_off: bool) -> list[Delivery]:
    with database.reading() as connection:
        pending = outbox.pending(connection)
    return [delivery for delivery in pending if not backing_off or is_due(delivery, now)]


def send_test(settings: Settings, recipients: Sequence[str], now: datetime) -> JobReport:
    """Send a test to some addresses or, with none given, to everyone whom any rule could tell.

    It bypasses the outbox, so nothing is stored.
    """
    from monitor.alerts.senders import Sender

    book, report = rulebook(settings), JobReport()
    everyone = {
        address for rule in [None, *book.rules.values()] for address in audience(settings, rule)
    }
    if not (recipients or everyone):
        raise SettingsError(
            "There is no one to send to. Set MONITOR_SMTP_URL and MONITOR_MAIL_TO, "
            "or MONITOR_WEBHOOK_URL."
        )
    for fault in book.faults.values():
        report.fail(fault)
    words = "This is a test, and no alert. The monitor's messages reach you."
    notice = _bare_notice(settings, now, "test message", words)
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


def _bare_notice(settings: Settings, now: datetime, title: str, words: str) -> Notice:
    return Notice(
        title=f"Systemic risk: {title}",
        made_at=now,
        simulated=settings.simulated,
        link=f"{settings.page_url}/alerts",
        preface=words,
    )
