"""A file's way from the inbox to the store, in five steps.

1. Find the files that are new (`inbox.py`).
2. Read each into a frame (`parsing.py`).
3. Check them against their dataset's conventions and each other (`checking.py`).
4. Compare them with what is stored (`store/updates.py`), and find the slips (`slips.py`).
5. Record the load (`store/recording.py`).

Until a file is new, this imports no reader and no pandas.
"""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor.core.jobs import JobReport, step
from monitor.core.notes import Note, Topic, on_topic
from monitor.core.software import shipped
from monitor.core.unconfirmed import in_words
from monitor.core.words import counted
from monitor.errors import InputError
from monitor.ingest.failures import Failures
from monitor.ingest.inbox import LAYOUT, Arrivals, Batch, Inbox, Ledger
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import entry_of, settings_block
from monitor.store import datasets, jobs, loads
from monitor.store.database import Database
from monitor.store.loads import LoadedFile
from monitor.store.observations import in_bulk

if TYPE_CHECKING:
    from monitor.ingest.parsing import ParsedFile
    from monitor.ingest.slips import Screen
    from monitor.sources.reading import ReadResult
    from monitor.store.recording import Receipt
    from monitor.store.updates import NewFile, NewLoad

MOST_LINES_LOGGED = 5


@dataclass(kw_only=True)
class Loader:
    """Loads files, and says in its report what it did.

    Use it under `database.lock(REFRESH_LOCK)`, so that nothing else loads the same files.
    """

    database: Database
    settings: Settings
    report: JobReport
    now: datetime
    known_at: datetime | None = None
    again: bool = False  # restate content that was loaded before
    dry_run: bool = False
    backing_off: bool = False  # leave a failed file alone until it is due for another attempt
    # Given each batch's new bytes, and the kinds of file that are yet to be loaded.
    before_reading: Callable[[int, Collection[Kind]], None] = lambda size, awaited: None
    quoting: bool = False  # messages go to a person at a terminal, and may quote any cell

    def __post_init__(self) -> None:
        self.failures = Failures(self.report, self.now)
        with self.database.reading() as connection:
            self._names = datasets.present_names(connection)
            self._loaded = loads.loaded_files(connection)

    def load_inbox(self, inbox: Inbox) -> None:
        """Load what is new in each folder, and keep the record of failed and removed files."""
        batches, misplaced = inbox.walk(self._names, self.report)
        with self.database.reading() as connection:
            failed_before = {file.path: file for file in jobs.failed_files(connection)}
        for path in misplaced:
            with self.failures.blame(str(path)):
                raise InputError(f"{path} was not loaded: data files belong in {LAYOUT}.")
        for entry in inbox.options if inbox.folder == self.settings.inbox else ():
            if not (inbox.folder / entry).exists():
                self.report.note(
                    f'[files."{entry}"] is unused: the inbox has no such file or folder.'
                )
        for place, batch in enumerate(batches):
            if not (self.backing_off and self.failures.backs_off(batch, failed_before)):
                self.load(batch, {later.kind for later in batches[place:]})
                self.failures.stamp_folder(batch)
        if (failed := self.failures.lasting(inbox, failed_before)) != failed_before:
            with self.database.writing() as connection:
                jobs.replace_failed_files(connection, failed.values())
        self._note_removals(inbox, {str(path) for batch in batches for path in batch.files})

    def load(self, batch: Batch, awaited: Collection[Kind] = tuple(Kind)) -> None:
        """Store the batch's good, new files in one transaction, and report each bad one.

        Args:
            batch: The files of one dataset.
            awaited: Its kind and those of the batches that may follow, for `before_reading`.
        """
        batch = replace(batch, dataset=self._names.get((batch.kind, batch.dataset), batch.dataset))
        with self.report.catch(str(batch)):
            if (arrivals := self._find(batch)).new:
                paths = (Path(version.source.path) for version in arrivals.new)
                self.before_reading(sum(p.stat().st_size for p in paths if p.exists()), awaited)
                with step(f"Loading {batch}"), in_bulk():
                    if receipt := self._load_new_files(batch, arrivals):
                        self._report_load(batch, receipt)

    def _load_new_files(self, batch: Batch, arrivals: Arrivals) -> Receipt | None:
        """Read, check, compare and record. There is no receipt if no file was good."""
        from monitor.ingest.slips import Screen
        from monitor.store.recording import record
        from monitor.store.statements import InForce, Statements
        from monitor.store.updates import compare

        if not (parsed := self._read(batch, arrivals)):
            return None
        with self._changing(batch) as connection:
            now = loads.present(connection, self.now)
            known = InForce(Statements(connection, batch.kind, batch.dataset), self.known_at or now)
            screen = Screen(known, holding=not batch.is_reread, comparing=self.dry_run)
            if not (load := self._check(batch, arrivals, parsed, screen, now)).files:
                return None
            update = compare(known.statements, load)
            return record(connection, update, now, screen.check(update))

    def _find(self, batch: Batch) -> Arrivals:
        """Tell which files are new, and bring the record of the others up to date."""
        ledger, sources = Ledger(self._loaded[batch.kind, batch.dataset]), []
        for path, options in batch.files.items():
            with self.failures.blame(str(path)):
                sources.append(ledger.identify(path, options))
        arrivals = ledger.arrivals(batch, sources, self.known_at, self.again)
        if not self.dry_run and (arrivals.moved or self._is_of_first_release(batch)):
            self._update_old_files(batch, arrivals)
        return arrivals

    def _read(self, batch: Batch, arrivals: Arrivals) -> list[ParsedFile]:
        """Read the new files. In a folder, one that is still being copied waits for later."""
        from monitor.ingest.parsing import let_settle, read_files

        sources = [version.source for version in arrivals.new]
        let_settle(sources, self.settings.settle_seconds if batch.is_folder else 0)
        blame = self.failures.blame_unless_copying if batch.is_folder else self.failures.blame
        return read_files(
            batch.kind, arrivals.new, self.settings, blame, quoting=self.quoting, files=batch.files
        )

    def _check(
        self,
        batch: Batch,
        arrivals: Arrivals,
        parsed: list[ParsedFile],
        screen: Screen,
        now: datetime,
    ) -> NewLoad:
        """Make a load of the files that agree with their dataset and with each other."""
        from monitor.ingest.checking import conform, drop_conflicting, stored_coverage
        from monitor.store.updates import NewLoad

        kind, known, blame = batch.kind, screen.known, self.failures.blame
        stored = stored_coverage(parsed, known, now)
        readings = conform(kind, parsed, stored, known.moment, blame, by_hand=batch.is_by_hand)
        if self.dry_run:
            self._report_readings(readings)
        for file, reading in readings.items():
            file.frame = screen.with_left_out(file.frame, reading.left_out)
        beside = arrivals.present if batch.is_folder else set()
        good = drop_conflicting(kind, list(readings), known, beside, blame)
        notes = [
            Note.of(note).placed(file.source.path, Path(file.source.path).name)
            for file in good
            for note in readings[file].notes
        ]
        return NewLoad(
            kind=kind,
            dataset=batch.dataset,
            known_at=known.moment,
            files=good,
            beside=beside,
            notes=notes,
            is_reread=batch.is_reread,
        )

    @contextmanager
    def _changing(self, batch: Batch) -> Iterator[sa.Connection]:
        """A transaction on the batch's dataset, which a dry run rolls back."""
        dataset = batch.kind, batch.dataset
        with self.database.writing() as connection:
            if self.dry_run:
                trial = connection.begin_nested()
                if self._is_of_first_release(batch):
                    now = loads.present(connection, self.now)
                    first_release().Adoption(connection, *dataset).adopt({}, now)
            yield connection
            if self.dry_run:
                trial.rollback()
            loaded = loads.loaded_files(connection, dataset)
        self._loaded.update(loaded)

    def _is_of_first_release(self, batch: Batch) -> bool:
        return any(file.is_of_first_release for file in self._loaded[batch.kind, batch.dataset])

    def _update_old_files(self, batch: Batch, arrivals: Arrivals) -> None:
        """Record where loaded files now lie, and migrate those that the first release loaded."""
        with self._changing(batch) as connection:
            for loaded, source in arrivals.moved:
                loads.seen_at(connection, loaded, source)
            if self._is_of_first_release(batch):
                first_release().migrate(
                    connection, batch.kind, batch.dataset, self.settings, self.report, self.now
                )

    def _report_readings(self, readings: Mapping[NewFile, ReadResult]) -> None:
        for file, reading in readings.items():
            heading = f"{file.source.path} was understood so:"
            self.report.did("\n  ".join([heading, *reading.understood]))
            if file.source.options != "{}":
                options = ReadOptions.model_validate_json(file.source.options)
                block = settings_block(entry_of(Path(file.source.path)), options)
                self.report.did(f"Its settings, for monitor.toml:\n{block}")

    def _report_load(self, batch: Batch, receipt: Receipt) -> None:
        held, tally = len(receipt.held), receipt.tally
        if self.dry_run:
            self.report.did(f"Would load {batch}: {tally}.")
        else:
            self.report.did(f"Loaded {batch}: {tally}. This is load {receipt.load_id}.")
        news = on_topic(receipt.notes, Topic.UNCONFIRMED)
        notes = [note for note in receipt.notes if Note.of(note).topic is not Topic.UNCONFIRMED]
        self.report.note(*notes, most=MOST_LINES_LOGGED if batch.is_folder else None)
        if held and self.dry_run:
            self.report.did(f"Would hold {counted(held, 'row')}:")
        elif held:
            self.report.did(f"Load {receipt.load_id} {loads.advice(receipt.load_id, held)}")
        self.report.note(*loads.reasons_of(receipt.held.values()))
        if held and news:
            self.report.did(in_words(news))

    def _note_removals(self, inbox: Inbox, seen: set[str]) -> None:
        """Mark the loaded files that have left the inbox, and say how to retract them."""
        gone: dict[int, list[LoadedFile]] = defaultdict(list)
        for loaded in self._loaded.values():
            for file in (file for file in loaded if file.place not in seen and not file.is_removed):
                if inbox.contains(file.place) and not Path(file.place).exists():
                    gone[file.lineage].append(file)
        if not gone:
            return
        with self.database.writing() as connection:
            loads.mark_removed(connection, gone)
        counting = (
            [file for file in versions if not file.is_retracted] for versions in gone.values()
        )
        told = [versions for versions in counting if versions]
        for versions in told[:MOST_LINES_LOGGED]:
            command = self._retract_command(versions)
            self.report.did(
                f"{versions[0].place} was removed. Its data stays, unless you run `{command}`."
            )
        if (more := len(told) - MOST_LINES_LOGGED) > 0:
            self.report.did(f"So does that of {more:,} more removed files: see `monitor loads`.")

    def _retract_command(self, versions: Sequence[LoadedFile]) -> str:
        ids, lineage = sorted({file.load_id for file in versions}), versions[0].lineage
        everything = (file for loaded in self._loaded.values() for file in loaded)
        came_alone = all(file.lineage == lineage for file in everything if file.load_id in ids)
        named = "" if came_alone else f" --file {shlex.quote(versions[0].place)}"
        return f"monitor loads retract {' '.join(map(str, ids))}{named}"


def first_release() -> ModuleType:
    """The migration of files that the first release loaded, which waits until they are at hand."""
    from alembic.util import load_python_file

    return load_python_file(shipped("migrations"), "first_release.py")
