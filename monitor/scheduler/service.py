"""The scheduler's process: its signs of life, its log, and how it stops.

APScheduler fires at each job's times, but would forget those that pass while it is down. So it
only starts a round, which runs whatever the record shows to be due. Jobs run in the main
thread, where a signal can cut them short.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from queue import Empty, SimpleQueue

from apscheduler.schedulers.background import BackgroundScheduler

from monitor.alerts.listing import delivery_problems
from monitor.core.clock import Clock, utc_now
from monitor.core.jobs import JobReport, log
from monitor.errors import MonitorError
from monitor.ingest.publishers.client import Client
from monitor.scheduler import ALIVE_FILE, BEAT_SECONDS
from monitor.scheduler.job import Job, jobs_of
from monitor.scheduler.running import JobRunner
from monitor.settings import Settings, load_settings
from monitor.store.database import Database

# The longest sleep. It is timed apart from the wall clock, and catches retries that fall due.
ROUND_SECONDS = 65

WATCHER_SECONDS = 10


class Scheduler:
    def __init__(
        self, database: Database, settings: Settings, *, download: bool, clock: Clock = utc_now
    ) -> None:
        self._database, self._download, self._clock = database, download, clock
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # safe to use in a signal handler
        self._timers = BackgroundScheduler(timezone=UTC)
        self._repeats, self._heartbeat = RepeatLogFilter(), Heartbeat(database, settings)
        self._stopping = False
        self._adopt(settings, jobs_of(settings, download=download))

    def serve(self) -> None:
        stopping = stopping_on_signals(self._settings.stop_seconds, self._stop)
        with self._repeats.kept():
            log.info("Running the jobs %s.", ", ".join(job.name for job in self._jobs) or "(none)")
            self._timers.start()
            with stopping, self._heartbeat.beating():
                while not self._stopping:
                    self.run_round()
                    self._sleep()
            self._timers.shutdown(wait=False)
            log.info("Stopped.")

    def run_round(self) -> None:
        """Run each job that is due. What fails here, such as the database, is tried next round."""
        rereading = JobReport()
        with rereading.catch("The scheduler goes on with its last good settings"):
            self._reread_settings()
        runner = JobRunner(
            database=self._database,
            settings=self._settings,
            clock=self._clock,
            since=self._since,
        )
        report = JobReport()
        with report.catch():
            runner.record_if_changed("settings", rereading.problems)
            runner.close_stray_failures([job.name for job in self._jobs])
        for job in self._jobs:
            with report.catch():
                if not self._stopping and runner.is_due(job):
                    self._run(runner, job)
        self._heartbeat.stay_healthy_for(0 if report.problems else 2 * ROUND_SECONDS)
        self._repeats.next_round()

    def _run(self, runner: JobRunner, job: Job) -> None:
        self._heartbeat.stay_healthy_for(60 * job.overdue_minutes)
        runner.run_if_due(job)

    def _reread_settings(self) -> None:
        """Take up changed settings, or the scheduler would undo a refresh made with them."""
        if (settings := load_settings(self._settings.home)) != self._settings:
            self._adopt(settings, jobs_of(settings, download=self._download))
            log.info("The settings have changed.")

    def _adopt(self, settings: Settings, jobs: list[Job]) -> None:
        self._settings, self._jobs, self._since = settings, jobs, self._clock()
        self._timers.remove_all_jobs()
        for job in jobs:
            timetable = job.timetable(settings)
            self._timers.add_job(self._wake, timetable, id=job.name, misfire_grace_time=None)

    def _wake(self) -> None:
        self._wakeups.put(None)

    def _stop(self) -> None:
        self._stopping = True
        self._wake()

    def _sleep(self) -> None:
        with suppress(Empty):
            self._wakeups.get(timeout=ROUND_SECONDS)
        # Jobs that share a time fire one after another, and need one round between them.
        with suppress(Empty):
            while True:
                self._wakeups.get(timeout=0.1)


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, it passes every handler of failures and rolls back what is open."""


@contextmanager
def stopping_on_signals(grace_seconds: float, ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """The first signal asks. A second, which follows by itself after the grace, insists."""
    timer = threading.Timer(grace_seconds, os.kill, (os.getpid(), signal.SIGTERM))
    timer.daemon = True
    received = 0

    def handle(*_: object) -> None:
        nonlocal received
        received += 1
        if received > 1:
            raise OutOfTime
        ask_to_stop()
        timer.start()

    before = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    except OutOfTime:
        log.warning("A job was cut short. Nothing is lost: it runs again at the next start.")
    finally:
        timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


class RepeatLogFilter(logging.Filter):
    """Dates each line, and drops those that this round or the one before has said."""

    def __init__(self) -> None:
        super().__init__()
        self._before: set[str] = set()
        self._now: set[str] = set()

    def next_round(self) -> None:
        self._before, self._now = self._now, set()

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        # Progress lines do recur within a round, as in loading from two publishers.
        echoes = record.levelno >= logging.ERROR and message in self._now
        self._now.add(message)
        return not echoes and message not in self._before

    @contextmanager
    def kept(self) -> Iterator[None]:
        dated = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        dated.converter = time.gmtime
        for handler in log.handlers:
            handler.setFormatter(dated)
        log.addFilter(self)
        try:
            yield
        finally:
            log.removeFilter(self)


class Heartbeat:
    """It beats only while the scheduler reports in time, so a job that hangs stops it."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._deadline = 0.0
        self._reported = threading.Event()

    def stay_healthy_for(self, seconds: float) -> None:
        """Report that the scheduler is well, and will say so again within this time."""
        self._deadline = time.monotonic() + seconds
        self._reported.set()

    @contextmanager
    def beating(self) -> Iterator[None]:
        stopped, path = threading.Event(), self._settings.home / ALIVE_FILE
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        beats: list[tuple[Callable[[], None], float]] = [(path.touch, BEAT_SECONDS)]
        if self._settings.heartbeat_url:
            beats.append((self.call_watcher, self._settings.heartbeat_seconds))
        for beat in beats:
            threading.Thread(target=self._repeat, args=(*beat, stopped), daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
            with suppress(OSError):
                path.unlink()

    def call_watcher(self) -> None:
        """Withheld while mail is stuck, which is the one failure that mail cannot report."""
        url = self._settings.heartbeat_url
        if url and not delivery_problems(self._database):
            with Client(timeout_seconds=WATCHER_SECONDS, attempts=3, pause_seconds=0.25) as client:
                client.call(url.get_secret_value())

    def _repeat(self, beat: Callable[[], None], seconds: float, stopped: threading.Event) -> None:
        self._reported.wait()
        while not stopped.is_set():
            try:
                if time.monotonic() < self._deadline:
                    beat()
            except (MonitorError, OSError) as error:
                log.warning("The heartbeat failed: %s", error)
            stopped.wait(seconds)
