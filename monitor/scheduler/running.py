"""Running a job if it is due. Schedulers that share a database take turns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from zoneinfo import ZoneInfo

from monitor.alerts.checks import EVALUATION_JOB
from monitor.alerts.delivery import deliver
from monitor.core import periods
from monitor.core.clock import Clock
from monitor.core.jobs import JobReport
from monitor.core.notes import Note
from monitor.ingest.publishers import download
from monitor.refresh import Refresher
from monitor.scheduler.job import Due, Job, next_due
from monitor.settings import Settings
from monitor.store import jobs
from monitor.store.database import REFRESH_LOCK, Database

SCHEDULER_LOCK = "scheduler"
BY_HAND = "refresh"
IDLE = "Nothing new."
NOT_SCHEDULED = "Not scheduled, so its last failure is closed."
CUT_SHORT = "The job was cut short twice in a row. If no one stopped it, it may lack memory."


@dataclass(frozen=True, kw_only=True)
class JobRunner:
    database: Database
    settings: Settings
    clock: Clock
    since: datetime  # when these settings came into force

    def is_due(self, job: Job) -> bool:
        return self._due_now(job) is not None

    def run_if_due(self, job: Job) -> None:
        with self.database.lock(SCHEDULER_LOCK):
            # Another scheduler may have run it during the wait.
            if (due := self._due_now(job)) is None or self._keeps_dying(job):
                return
            self._run(job, due)
            with self.database.writing() as connection:
                jobs.fold_repeat(connection, job.name, IDLE)

    def record_if_changed(self, name: str, problems: list[Note]) -> None:
        """Put a fault of the scheduler's own, or its end, where the rules on failures see it."""
        with self.database.reading() as connection:
            last = jobs.latest_attempts(connection, name, 1)
        if problems != (last[0].problems if last else []):
            self._attempt(name, lambda report: report.problems.extend(problems))

    def close_stray_failures(self, scheduled: Collection[str]) -> None:
        """Close the failures of jobs that are switched off, and of a refresh made by hand.

        Nothing would retry them, so they would stay open. If a cause remains, a job here meets it.
        """
        if self._stray_failures(scheduled):
            # A refresh that has just failed holds the lock until it has raised its alert.
            with self.database.lock(REFRESH_LOCK):
                for name in self._stray_failures(scheduled):
                    self._attempt(name, lambda report: report.done.append(NOT_SCHEDULED))

    def _stray_failures(self, scheduled: Collection[str]) -> list[str]:
        with self.database.reading() as connection:
            failed = [attempt for attempt in jobs.last_finished(connection) if attempt.problems]
        # A job that fails after `since` is another scheduler's.
        strays = [
            attempt
            for attempt in failed
            if attempt.job == BY_HAND or attempt.started_at < self.since
        ]
        # Every refresh evaluates the rules again, and closes that failure itself.
        return [
            attempt.job for attempt in strays if attempt.job not in (*scheduled, EVALUATION_JOB)
        ]

    def _due_now(self, job: Job) -> Due | None:
        now = self.clock()
        with self.database.reading() as connection:
            due = next_due(connection, self.settings, job, now, self.since)
        return due if due.at <= now else None

    def _keeps_dying(self, job: Job) -> bool:
        """Whether a job was cut short twice in a row.

        Such a job becomes a failure, so that it backs off, alerts, and lets others run.
        """
        with self.database.reading() as connection:
            attempts = jobs.latest_attempts(connection, job.name, 2)
        if dying := sum(attempt.finished_at is None for attempt in attempts) == 2:
            problem = f"{job.name}: {CUT_SHORT}"
            self._attempt(job.name, lambda report: report.fail(problem, job.name))
        return dying

    def _run(self, job: Job, due: Due) -> None:
        if job.send == "mail":
            self._attempt(job.name, self._retry_mail)
        elif job.send == "briefing" and due.is_first:
            self._attempt(job.name, lambda report: None)  # the record that later dates count from
        elif job.send == "briefing":
            self._attempt(job.name, partial(self._issue_edition, job))
        else:
            refresher = Refresher(self.database, self.settings, self.clock, backing_off=True)
            sources = [
                refresher.inbox()
                if name == "inbox"
                else download(refresher.settings, refresher.clock, name)
                for name in job.fetch
            ]
            refresher.refresh(sources, job=job.name)

    def _attempt(self, name: str, act: Callable[[JobReport], None]) -> None:
        """Do something as an attempt of a job, and record how it went."""
        report = JobReport()
        with self.database.writing() as connection:
            attempt = jobs.start_attempt(connection, name, self.clock())
        with report.catch(name):
            act(report)
        with self.database.writing() as connection:
            summary = " ".join(report.done) or IDLE
            jobs.finish_attempt(connection, attempt, self.clock(), summary, report.problems)

    def _retry_mail(self, report: JobReport) -> None:
        # The outbox keeps its own failures. As this job's, they would raise more mail to fail.
        delivery = JobReport()
        deliver(self.database, self.settings, self.clock(), delivery, backing_off=True)
        report.done += [*delivery.done, *delivery.problems]

    def _issue_edition(self, job: Job, report: JobReport) -> None:
        if not self.settings.briefing_to:
            return
        from monitor.briefing.editions import issue_scheduled

        now = self.clock()
        quarter = self._quarter_of_last_date(job, now)
        if done := issue_scheduled(self.database, self.settings, now, quarter):
            report.did(done)
            self._retry_mail(report)

    def _quarter_of_last_date(self, job: Job, now: datetime) -> str:
        """The quarter in which a job's last date fell.

        A briefing made up for after its quarter's end must not take the next one's place.
        """
        zone = ZoneInfo(self.settings.time_zone)
        quarter = periods.containing(now.astimezone(zone).date(), 3)
        eve = datetime.combine(periods.last_day(periods.shift(quarter, -1)), time.max, zone)
        has_come = job.timetable(self.settings).after(eve) <= now
        return quarter if has_come else periods.shift(quarter, -1)
