"""Loading a batch of files. Until one is new, this imports no reader and no pandas."""

from dataclasses import dataclass
from datetime import datetime

from monitor.core.jobs import JobReport, step
from monitor.ingest.inbox import Batch, Ledger, let_settle
from monitor.settings import Settings
from monitor.store import loads
from monitor.store.database import Database
from monitor.store.loads import SourceFile

MOST_NOTES_LOGGED = 5


@dataclass(frozen=True, kw_only=True)
class Loader:
    """Use it under `database.lock(REFRESH_LOCK)`, so that nothing else loads the same files."""

    database: Database
    settings: Settings
    report: JobReport
    now: datetime
    known_at: datetime | None = None
    again: bool = False  # restate content that was loaded before
    dry_run: bool = False

    def load(self, batch: Batch) -> None:
        """Store the batch's good, new files in one transaction, and report each bad one."""
        with self.database.reading() as connection:
            now = loads.present(connection, self.now)
            known_at = self.known_at or now
            loaded = loads.loaded_files(connection, batch.kind, batch.dataset, known_at)
        ledger = Ledger([] if self.again else loaded)
        sources = self._identified(batch, ledger)
        if new := [source for source in sources if not ledger.record_of(source)]:
            with step(f"Loading {batch}"), self.report.catch(str(batch)):
                let_settle(new, self.settings.settle_seconds if batch.standing else 0)
                self._store(batch, ledger, sources, known_at, now)

    def _identified(self, batch: Batch, ledger: Ledger) -> list[SourceFile]:
        sources = []
        for path, options in batch.files.items():
            with self.report.catch():
                sources.append(ledger.identify(path, options))
        return sources

    def _store(
        self,
        batch: Batch,
        ledger: Ledger,
        sources: list[SourceFile],
        known_at: datetime,
        now: datetime,
    ) -> None:
        from monitor.ingest.statements import StatementBuilder
        from monitor.store import statements

        builder = StatementBuilder(
            self.database, self.settings, batch, ledger, self.report, explain=self.dry_run
        )
        if (statement := builder.statement(sources, known_at)) is None:
            return
        if self.dry_run:
            with self.database.reading() as connection:
                tally = statements.preview(connection, statement)
        else:
            with self.database.writing() as connection:
                tally = statements.record(connection, statement, now)
        self.report.did(f"{'Would load' if self.dry_run else 'Loaded'} {batch}: {tally}.")
        self.report.note(*tally.notes, most=MOST_NOTES_LOGGED if batch.standing else None)
