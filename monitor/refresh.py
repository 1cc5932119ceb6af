"""The main job: load what is new, compute what is out of date, evaluate rules, deliver mail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

from monitor.alerts.delivery import raise_and_deliver
from monitor.analyses import registry
from monitor.core.clock import Clock, utc_now
from monitor.core.jobs import JobReport, step
from monitor.core.notes import Topic
from monitor.engine import planning
from monitor.engine.ahead import RunsAhead
from monitor.errors import SettingsError
from monitor.ingest.inbox import Inbox, Source, make_inbox
from monitor.ingest.loading import Loader
from monitor.settings import Settings
from monitor.store import jobs, loads
from monitor.store.database import REFRESH_LOCK, Database
from monitor.store.datasets import keep_only
from monitor.store.runs import Purpose, RunSpec


@dataclass(frozen=True)
class Refresher:
    database: Database
    settings: Settings
    clock: Clock = utc_now
    backing_off: bool = False  # a caller that comes every minute retries only the mail that is due

    def inbox(self, folder: Path | None = None) -> Inbox:
        if folder is None:
            make_inbox(folder := self.settings.inbox)
        return Inbox(folder.absolute(), self.settings.files)

    def refresh(
        self,
        sources: Sequence[Inbox | Source],
        *,
        job: str = "refresh",
        known_at: datetime | None = None,
    ) -> JobReport:
        """Load, compute, alert and deliver. A failure is in the report, and stops nothing else."""
        report, of_files = JobReport(), set[str]()
        ahead = RunsAhead(self.database, self.settings, self.clock)
        with self.database.lock(REFRESH_LOCK), ahead:
            with self.database.writing() as connection:
                attempt = jobs.start_attempt(connection, job, self.clock())
            for source in sources:
                with report.catch(place=job):
                    of_files.update(self._load(source, known_at, report, ahead))
            # A retraction does not wait for the lock, and no alert may rest on what it undid.
            computed_through = None
            while computed_through != (last_event := self._last_event()):
                self._compute(report, ahead)
                computed_through = last_event
            # An inbox file's failure is kept with the file, so that the job need not back off.
            problems = [problem for problem in report.problems if problem not in of_files]
            summary = " ".join(report.done) or "Nothing new."
            with self.database.writing() as connection:
                jobs.finish_attempt(connection, attempt, self.clock(), summary, problems)
            with report.catch("Alerts"):
                raise_and_deliver(
                    self.database,
                    self.settings,
                    self.clock(),
                    report,
                    backing_off=self.backing_off,
                )
        return report

    def calibrate(self, names: Sequence[str], only_dataset: str | None = None) -> JobReport:
        """Redo the slow estimates, and then the runs that use them."""

        def calibrate(name: str, dataset: str, report: JobReport) -> None:
            if only_dataset in (None, dataset):
                self._calibrate(name, dataset, report)
                self._recompute(name, dataset, report)

        report = JobReport()
        with self.database.lock(REFRESH_LOCK):
            self._for_each_dataset(names, calibrate, report)
        return report

    def _load(
        self, source: Inbox | Source, known_at: datetime | None, report: JobReport, ahead: RunsAhead
    ) -> Iterable[str]:
        """Load one source, and return the problems that are on record as its files'."""
        batches = [] if isinstance(source, Inbox) else list(source(report))
        loader = Loader(
            database=self.database,
            settings=self.settings,
            report=report,
            now=self.clock(),
            known_at=known_at,
            backing_off=self.backing_off,
            before_reading=ahead.warm_up,
        )
        if isinstance(source, Inbox):
            loader.load_inbox(source)
            return loader.failures.problems.values()
        for batch in batches:
            loader.load(batch)
        return ()

    def _last_event(self) -> int:
        with self.database.reading() as connection:
            return loads.last_load_id(connection)

    def _compute(self, report: JobReport, ahead: RunsAhead) -> None:
        self._retire_unchosen()
        with self.database.reading() as connection:
            shortlist = planning.Shortlist(connection, self.settings)
            now = loads.present(connection, self.clock())
        planned: list[tuple[RunSpec, Iterator[RunSpec]]] = []  # each dataset's first, and the rest

        def plan(name: str, dataset: str, _: JobReport) -> None:
            if not shortlist.is_current(name, dataset):
                due = planning.due(self.database, self.settings, name, dataset, now)
                planned.extend((first, due) for first in islice(due, 1))

        self._for_each_dataset(registry.NAMES, plan, report)
        ahead.offer([first for first, _ in planned[1:]], now)
        for first, rest in planned:
            with report.catch(f"{first.analysis} {first.dataset}", topic=Topic.FAILED_RUN):
                for spec in chain([first], rest):
                    self._publish(spec, now, report, ahead)

    def _retire_unchosen(self) -> None:
        """Take a country or region that has left the settings off the overview."""
        with self.database.writing() as connection:
            now = loads.present(connection, self.clock())
            for analysis in registry.analyses():
                if analysis.datasets:
                    with suppress(SettingsError):  # reported when its runs are planned
                        chosen = planning.datasets(connection, self.settings, analysis.name)
                        keep_only(connection, analysis.name, chosen, now)

    def _for_each_dataset(
        self, names: Sequence[str], act: Callable[[str, str, JobReport], None], report: JobReport
    ) -> None:
        for name in names:
            with report.catch(name):
                with self.database.reading() as connection:
                    datasets = planning.datasets(connection, self.settings, name)
                for named, section in self.settings.datasets_named(name).items():
                    if named not in datasets:
                        report.note(f"[{section}.datasets.{named}] is unused: no such dataset.")
                for dataset in datasets:
                    with report.catch(f"{name} {dataset}", topic=Topic.FAILED_RUN):
                        act(name, dataset, report)

    def _recompute(self, name: str, dataset: str, report: JobReport) -> None:
        with self.database.reading() as connection:
            now = loads.present(connection, self.clock())
        for spec in planning.due(self.database, self.settings, name, dataset, now):
            self._publish(spec, now, report)

    def _calibrate(self, name: str, dataset: str, report: JobReport) -> None:
        with self.database.reading() as connection:
            now = loads.present(connection, self.clock())
            purpose = Purpose.CALIBRATION
            spec = planning.spec_at(connection, self.settings, name, dataset, now, purpose)
            if spec is None or planning.is_published(connection, spec):
                return
        self._publish(spec, now, report)

    def _publish(
        self, spec: RunSpec, now: datetime, report: JobReport, ahead: RunsAhead | None = None
    ) -> None:
        what = f"{spec.analysis} {spec.purpose} of {spec.dataset}"
        with step(f"Computing {what}"):
            from monitor.engine.computing import compute_and_publish

            computed = ahead.take(spec) if ahead else None
            run = compute_and_publish(self.database, self.settings, spec, now, computed)
        reach = f"data through {run.data_through}" if run.data_through else "too little data"
        report.did(f"Run {run.id}: {what}, {reach}.")
        report.note(*run.notes)
