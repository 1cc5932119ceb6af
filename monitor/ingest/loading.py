"""Loading files, and undoing a load. Until a file is new, this imports no reader and no pandas."""

from __future__ import annotations

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor.core.jobs import JobReport, step
from monitor.core.notes import Note, Topic, on_topic
from monitor.core.unconfirmed import in_words
from monitor.core.users import Action, User
from monitor.errors import InputError
from monitor.ingest.inbox import (
    LAYOUT,
    Arrivals,
    Batch,
    Inbox,
    Ledger,
    NewVersion,
    StillCopyingError,
    is_unchanged,
    let_settle,
    stamp,
)
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import entry_of, settings_block
from monitor.store import datasets, jobs, loads
from monitor.store.actions import record_action
from monitor.store.database import Database
from monitor.store.jobs import FailedFile
from monitor.store.loads import LoadedFile, SourceFile
from monitor.store.observations import in_bulk

if TYPE_CHECKING:
    from monitor.ingest.parsing import ParsedFile
    from monitor.store.recording import Receipt

MOST_LINES_LOGGED = 5
FIRST_RETRY, LONGEST_RETRY = timedelta(minutes=5), timedelta(hours=4)


@dataclass(kw_only=True)
class Loader:
    """Makes every change to the inputs, and says in its report what it did.

    Use it under `database.lock(REFRESH_LOCK)`, so that nothing else loads the same files.
    Only `retract` needs no lock: it is one transaction, and a running refresh takes it in.
    """

    database: Database
    settings: Settings
    report: JobReport
    now: datetime
    known_at: datetime | None = None
    again: bool = False  # restate content that was loaded before
    dry_run: bool = False
    backing_off: bool = False  # leave a failed file alone until it is due for another attempt
    before_reading: Callable[[int], None] = lambda size: None  # given each batch's new bytes
    quoting: bool = False  # messages go to a person at a terminal, and may quote any cell
    user: User = field(default_factory=User.at_command_line)  # who accepts, retracts or retires
    problems: dict[str, str] = field(default_factory=dict)  # of the files that failed, by path
    _postponed: set[str] = field(default_factory=set)

    def load_inbox(self, inbox: Inbox) -> None:
        """Load what is new in each folder, and keep the record of failed and removed files."""
        batches, misplaced = inbox.walk(self._names, self.report)
        with self.database.reading() as connection:
            failed = {each.path: each for each in jobs.failed_files(connection)}
        for path in misplaced:
            with self._blame(str(path)):
                raise InputError(f"{path} was not loaded: data files belong in {LAYOUT}.")
        for place in inbox.options if inbox.folder == self.settings.inbox else ():
            if not (inbox.folder / place).exists():
                self.report.note(
                    f'[files."{place}"] is unused: the inbox has no such file or folder.'
                )
        stamps: dict[str, str] = {}
        for batch in batches:
            paths = [str(path) for path in batch.files]
            if before := [failed[path] for path in paths if path in failed]:
                folder_stamp = _stamp_of(batch)
                if self.backing_off and not any(self._is_due(f, folder_stamp) for f in before):
                    self._postponed.update(paths)
                    continue
            self.load(batch)
            if failing := self.problems.keys() & paths:
                stamps |= dict.fromkeys(failing, _stamp_of(batch))
        self._record_failures(inbox, failed, stamps)
        self._note_removals(inbox, {str(path) for batch in batches for path in batch.files})

    def load(self, batch: Batch) -> None:
        """Store the batch's good, new files in one transaction, and report each bad one."""
        if name := self._names.get((batch.kind, batch.dataset)):
            batch = replace(batch, dataset=name)
        ledger, sources = Ledger(self._loaded[batch.kind, batch.dataset]), []
        for path, options in batch.files.items():
            with self._blame(str(path)):
                sources.append(ledger.identify(path, options))
        arrivals = ledger.arrivals(batch, sources, self.known_at, self.again)
        with self.report.catch(str(batch)):
            if not self.dry_run:
                self._record_moves(batch, arrivals)
                self._adopt(batch.kind, batch.dataset)
            if arrivals.new:
                paths = (Path(each.source.path) for each in arrivals.new)
                self.before_reading(sum(path.stat().st_size for path in paths if path.exists()))
                with step(f"Loading {batch}"), in_bulk():
                    self._store(batch, arrivals)

    def accept(self, load_id: int) -> None:
        """Put a load's held rows in force."""
        from monitor.store import recording

        with in_bulk(), self.database.writing() as connection:
            tally = recording.accept(connection, load_id, loads.present(connection, self.now))
            self._sign(connection, load_id, "Accepted")
            self._log(connection, Action.ACCEPT, _named(loads.get_load(connection, load_id)))
        self.report.did(f"Accepted load {load_id}: {tally}.")

    def retract(self, load_ids: Sequence[int], names: Collection[str] = ()) -> None:
        """Retract some loads, or only the named files of them: all of them, or none."""
        from monitor.store import recording

        with self.database.reading() as connection:
            chosen = [loads.get_load(connection, each) for each in sorted(set(load_ids))]
        for load in chosen:
            self._adopt(Kind(load.kind), load.dataset)
        with step("Retracting"), in_bulk(), self.database.writing() as connection:
            now, tallies = loads.present(connection, self.now), []
            for load in chosen:
                tallies.append(recording.retract(connection, load.id, now, names))
                self._sign(connection, load.id, "Retracted")
                self._log(connection, Action.RETRACT, _named(load, names))
            holds = loads.holds(connection)
        for load, tally in zip(chosen, tallies, strict=True):
            changed = tally.added or tally.completed or tally.revised_subjects
            what = _named(load, names)
            self.report.did(f"Retracted {what}: {tally if changed else 'no value changes'}.")
        # Rows are not screened again, and may have been held only for differing from the mistake.
        touched = {(load.kind, load.dataset) for load in chosen}
        for hold in (each for each in holds if (each.kind, each.dataset) in touched):
            self.report.did(f"Load {hold.load_id} still {loads.advice(hold.load_id, hold.rows)}")

    def retire(self, kind: Kind | None, name: str) -> None:
        with self.database.writing() as connection:
            done = datasets.retire(connection, kind, name, self.now)
            self._log(connection, Action.RETIRE, f"{kind or 'dataset'} {name}")
        self.report.did(done)

    def resume(self, kind: Kind | None, name: str) -> None:
        with self.database.writing() as connection:
            done = datasets.resume(connection, kind, name, self.now)
            self._log(connection, Action.RESUME, f"{kind or 'dataset'} {name}")
        self.report.did(done)

    def rename(self, kind: Kind | None, old: str, new: str) -> None:
        with self.database.writing() as connection:
            done = datasets.rename(connection, self.settings, kind, old, new, self.now)
            self._log(connection, Action.RENAME, f"{kind or 'dataset'} {old} to {new}")
        self.report.did(done)

    def _sign(self, connection: sa.Connection, load_id: int, deed: str) -> None:
        loads.add_note(connection, load_id, f"{deed} by {self.user.name} on {self.now:%Y-%m-%d}.")

    def _log(self, connection: sa.Connection, action: Action, subject: str) -> None:
        record_action(connection, self.user, action, subject, self.now)

    @cached_property
    def _names(self) -> dict[tuple[str, str], str]:
        with self.database.reading() as connection:
            return datasets.present_names(connection)

    @cached_property
    def _loaded(self) -> dict[tuple[str, str], list[LoadedFile]]:
        with self.database.reading() as connection:
            return loads.loaded_files(connection)

    @contextmanager
    def _changing(self, kind: Kind, dataset: str) -> Iterator[sa.Connection]:
        with self.database.writing() as connection:
            yield connection
            loaded = loads.loaded_files(connection, (kind, dataset))
        self._loaded.update(loaded)

    @contextmanager
    def _blame(self, *paths: str) -> Iterator[None]:
        count = len(self.report.problems)
        with self.report.catch(place=paths[0]):
            yield
        for problem in self.report.problems[count:]:
            self.problems |= dict.fromkeys(paths, problem)

    @contextmanager
    def _blame_unless_copying(self, *paths: str) -> Iterator[None]:
        """That is routine in an inbox, but a file named by the user must not be missed."""
        with self._blame(*paths):
            try:
                yield
            except StillCopyingError as waiting:
                self._postponed.update(paths)
                self.report.note(str(waiting))

    def _record_moves(self, batch: Batch, arrivals: Arrivals) -> None:
        if arrivals.moved:
            with self._changing(batch.kind, batch.dataset) as connection:
                for loaded, source in arrivals.moved:
                    loads.seen_at(connection, loaded, source)

    def _store(self, batch: Batch, arrivals: Arrivals) -> None:
        from monitor.ingest.parsing import parse

        sources = [each.source for each in arrivals.new]
        let_settle(sources, self.settings.settle_seconds if batch.is_folder else 0)
        blame = self._blame_unless_copying if batch.is_folder else self._blame
        if parsed := parse(
            batch.kind, arrivals.new, self.settings, blame, quoting=self.quoting, files=batch.files
        ):
            with self._changing(batch.kind, batch.dataset) as connection:
                if self.dry_run:
                    trial = connection.begin_nested()
                receipt = self._record(connection, batch, parsed, arrivals.present)
                if self.dry_run:
                    trial.rollback()
            if receipt:
                self._tell(batch, receipt)

    def _record(
        self, connection: sa.Connection, batch: Batch, parsed: list[ParsedFile], present: set[int]
    ) -> Receipt | None:
        from monitor.ingest import parsing, slips
        from monitor.store.adoption import Adoption
        from monitor.store.recording import NewLoad, record
        from monitor.store.statements import InForce, Statements

        kind, now = batch.kind, loads.present(connection, self.now)
        if self.dry_run:
            Adoption(connection, kind, batch.dataset).adopt({}, now)
        known = InForce(Statements(connection, kind, batch.dataset), self.known_at or now)
        versions = (each.version for each in parsed)
        misread = [
            each.earlier.lineage for each in versions if each.earlier and each.is_read_otherwise
        ]
        stored = (
            InForce(known.statements, now).coverages(misread) if kind in parsing.SPELT_ALIKE else []
        )
        readings = parsing.new_files(
            kind, parsed, stored, known.moment, self._blame, by_hand=batch.is_by_hand
        )
        for file, reading in readings.items() if self.dry_run else ():
            heading = f"{file.source.path} was understood so:"
            self.report.did("\n  ".join([heading, *reading.understood]))
            if file.source.options != "{}":
                options = ReadOptions.model_validate_json(file.source.options)
                block = settings_block(entry_of(Path(file.source.path)), options)
                self.report.did(f"Its settings, for monitor.toml:\n{block}")
        screen = slips.Screen(known, holding=not batch.is_reread, comparing=self.dry_run)
        for file, reading in readings.items():
            file.frame = screen.with_left_out(file.frame, reading.left_out)
        beside = present if batch.is_folder else set()
        if not (good := parsing.agreeing(kind, list(readings), known, beside, self._blame)):
            return None
        notes = [
            Note.of(note).placed(file.source.path, Path(file.source.path).name)
            for file in good
            for note in readings[file].notes
        ]
        load = NewLoad(
            kind=kind,
            dataset=batch.dataset,
            known_at=known.moment,
            files=good,
            beside=beside,
            notes=notes,
            is_reread=batch.is_reread,
        )
        return record(connection, load, now, screen)

    def _tell(self, batch: Batch, receipt: Receipt) -> None:
        held, tally = len(receipt.held), receipt.tally
        if self.dry_run:
            self.report.did(f"Would load {batch}: {tally}.")
        else:
            self.report.did(f"Loaded {batch}: {tally}. This is load {receipt.load_id}.")
        news = on_topic(receipt.notes, Topic.UNCONFIRMED)
        notes = [note for note in receipt.notes if Note.of(note).topic is not Topic.UNCONFIRMED]
        self.report.note(*notes, most=MOST_LINES_LOGGED if batch.is_folder else None)
        if held and self.dry_run:
            self.report.did(f"Would hold {held:,} row{'s' if held > 1 else ''}:")
        elif held:
            self.report.did(f"Load {receipt.load_id} {loads.advice(receipt.load_id, held)}")
        self.report.note(*loads.reasons_of(receipt.held.values()))
        if held and news:
            self.report.did(in_words(news))

    def _adopt(self, kind: Kind, dataset: str) -> None:
        """Read once more the files that the first release loaded, if they are still there."""
        loaded = self._loaded[kind, dataset]
        if not any(each.is_of_first_release for each in loaded):
            return
        from monitor.ingest import parsing
        from monitor.store.adoption import Adoption

        latest = {each.lineage: each for each in loaded}.values()
        present = {each.place: each for each in latest if is_unchanged(each)}
        versions = [
            NewVersion(
                SourceFile(
                    path=place, sha256=each.sha256, stamp=stamp(Path(place)), options=each.options
                ),
                each,
            )
            for place, each in present.items()
        ]
        name = loads.title(kind, dataset)
        with step(f"Reading {name} again"), self._changing(kind, dataset) as connection:
            adoption, now = Adoption(connection, kind, dataset), loads.present(connection, self.now)
            parsed = parsing.parse(
                kind, versions, self.settings, self._excuse, quoting=False, files={}
            )
            stored = [adoption.stored] if kind in parsing.SPELT_ALIKE else []
            found = parsing.new_files(kind, parsed, stored, now, self._excuse, by_hand=False)
            for file in found:
                file.known_at = present[file.source.path].known_at
            receipt = adoption.adopt({present[file.source.path].id: file for file in found}, now)
        if receipt:
            self.report.did(f"Read {name} again, for what is newly kept: {receipt.tally}.")

    @contextmanager
    def _excuse(self, path: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.report.note(f"{error} It was loaded before, and what it gave then stays.")

    def _is_due(self, failed: FailedFile, folder_stamp: str) -> bool:
        wait = min(FIRST_RETRY * (1 << min(failed.attempts - 1, 16)), LONGEST_RETRY)
        is_waiting = failed.tried_at <= self.now < failed.tried_at + wait
        return failed.folder_stamp != folder_stamp or not is_waiting

    def _record_failures(
        self, inbox: Inbox, before: dict[str, FailedFile], stamps: dict[str, str]
    ) -> None:
        """A file's failure lasts until it loads or goes, whichever job or folder is refreshed."""
        failed = {
            path: each
            for path, each in before.items()
            if path in self._postponed or (not _is_in(inbox, path) and Path(path).exists())
        }
        for path, problem in self.problems.items():
            path = _storable(path)
            since, attempts = (
                (before[path].since, before[path].attempts) if path in before else (self.now, 0)
            )
            failed[path] = FailedFile(
                path, _storable(problem), since, self.now, attempts + 1, stamps.get(path, "")
            )
        if failed != before:
            with self.database.writing() as connection:
                jobs.replace_failed_files(connection, failed.values())

    def _note_removals(self, inbox: Inbox, seen: set[str]) -> None:
        gone: dict[int, list[LoadedFile]] = defaultdict(list)
        for loaded in self._loaded.values():
            for each in (each for each in loaded if each.place not in seen and not each.is_removed):
                if _is_in(inbox, each.place) and not Path(each.place).exists():
                    gone[each.lineage].append(each)
        if not gone:
            return
        with self.database.writing() as connection:
            loads.mark_removed(connection, gone)
        counting = (
            [each for each in versions if not each.is_retracted] for versions in gone.values()
        )
        told = [versions for versions in counting if versions]
        for versions in told[:MOST_LINES_LOGGED]:
            command = self._retraction(versions)
            self.report.did(
                f"{versions[0].place} was removed. Its data stays, unless you run `{command}`."
            )
        if (more := len(told) - MOST_LINES_LOGGED) > 0:
            self.report.did(f"So does that of {more:,} more removed files: see `monitor loads`.")

    def _retraction(self, versions: Sequence[LoadedFile]) -> str:
        ids, lineage = sorted({each.load_id for each in versions}), versions[0].lineage
        everything = (each for loaded in self._loaded.values() for each in loaded)
        came_alone = all(each.lineage == lineage for each in everything if each.load_id in ids)
        named = "" if came_alone else f" --file {shlex.quote(versions[0].place)}"
        return f"monitor loads retract {' '.join(map(str, ids))}{named}"


def _named(load: loads.Load, files: Collection[str] = ()) -> str:
    part = f"{', '.join(files)} of " if files else ""
    return f"{part}load {load.id} ({loads.title(load.kind, load.dataset)})"


def _is_in(inbox: Inbox, path: str) -> bool:
    return path.startswith(f"{inbox.folder}{os.sep}")


def _stamp_of(batch: Batch) -> str:
    stamps = [(path, path.exists() and stamp(path), each) for path, each in batch.files.items()]
    return sha256(ascii(stamps).encode()).hexdigest()


def _storable(text: str) -> str:
    """A failure may quote a file's name or bytes."""
    return text.replace("\0", "?").encode(errors="replace").decode()
