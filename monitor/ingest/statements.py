"""Reading a batch's new files into one statement, in the conventions of their dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from monitor.analyses import registry
from monitor.core.jobs import JobReport, advance
from monitor.errors import InputError, SettingsError
from monitor.ingest import merging
from monitor.ingest.inbox import Batch, Ledger, is_being_written
from monitor.ingest.merging import ParsedFile, agreeing
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.sources import alignment
from monitor.sources.reading import ReadResult, naming, read
from monitor.sources.spelling import spelt_alike
from monitor.store import loads
from monitor.store.database import Database
from monitor.store.loads import SourceFile
from monitor.store.observations import Key
from monitor.store.statements import Statement

SUBJECT_COLUMNS = {Kind.SERIES: "series", Kind.LOANS: "lender", Kind.BALANCE_SHEETS: "bank"}


class DatasetConventions:
    """What is stored of a dataset, and what the new files beside one another show."""

    def __init__(self, database: Database, batch: Batch, new: Sequence[ParsedFile]) -> None:
        self._kind, self._column = batch.kind, SUBJECT_COLUMNS.get(batch.kind)
        readings = [part.reading for part in new]
        with database.reading() as connection:
            stored = partial(loads.distinct, connection, batch.kind, batch.dataset)
            self._names = [name for (name,) in stored("subject")] if self._column else []
            if self._kind is Kind.LOANS:
                periods = [period for (period,) in stored("period")]
                self._rhythm = alignment.rhythm_of_book(readings, periods)
            if self._kind is Kind.SERIES:
                self._series = _dates_of_series(stored("subject", "period"), readings)

    def applied_to(self, part: ParsedFile) -> ParsedFile:
        if self._column is None:
            return part
        with naming(part.source.path):
            reading = self._dated(self._respelt(part.reading, self._column))
        books = merging.books_in(reading.frame) if self._kind is Kind.LOANS else {}
        return ParsedFile(replace(part.source, books=books), reading)

    def _respelt(self, reading: ReadResult, column: str) -> ReadResult:
        names = spelt_alike(pd.Categorical(reading.frame[column]), self._names)
        self._names += names.categories.difference(self._names).tolist()
        return replace(reading, frame=reading.frame.assign(**{column: names}))

    def _dated(self, reading: ReadResult) -> ReadResult:
        if self._kind is Kind.LOANS:
            return alignment.book_in_step(reading, self._rhythm)
        if self._kind is Kind.SERIES:
            return alignment.series_in_step(reading, self._series)
        return reading


def _dates_of_series(stored: list[tuple[str, ...]], new: Sequence[ReadResult]) -> pd.DataFrame:
    known = pd.DataFrame(stored, columns=["series", "period"]).astype({"period": "datetime64[s]"})
    frames = (reading.frame[known.columns] for reading in new)
    return pd.concat([known, *(rows[rows.duplicated("series", keep=False)] for rows in frames)])


class StillCopyingError(InputError):
    pass


@dataclass(frozen=True)
class StatementBuilder:
    database: Database
    settings: Settings
    batch: Batch
    ledger: Ledger
    report: JobReport
    explain: bool = False

    def statement(self, sources: Sequence[SourceFile], known_at: datetime) -> Statement | None:
        # An exact copy of a file, such as "loans (1).csv", says nothing more.
        sources = list({(each.sha256, each.options): each for each in reversed(sources)}.values())[
            ::-1
        ]
        parts = self._readable([each for each in sources if not self.ledger.record_of(each)])
        if not parts:
            return None
        conventions = DatasetConventions(self.database, self.batch, parts)
        if not (parts := self._understood(parts, conventions)):
            return None
        withdrawn: set[Key] = set()
        if self.batch.kind is Kind.LOANS:
            frame, withdrawn = self._whole_books(parts, sources, conventions)
        else:
            parts, frame = agreeing(self.batch.kind, parts, self.report)
        if not parts:
            return None
        return Statement(
            kind=self.batch.kind,
            dataset=self.batch.dataset,
            frame=frame,
            known_at=known_at,
            sources=[part.source for part in parts],
            withdrawn=frozenset(withdrawn),
            notes=[f"{_name(part)}: {note}" for part in parts for note in part.reading.notes],
        )

    def _readable(self, sources: Sequence[SourceFile]) -> list[ParsedFile]:
        parts = []
        for done, source in enumerate(sources):
            advance(done, len(sources))
            with self.report.catch():
                try:
                    parts.append(self._read(source))
                except StillCopyingError as waiting:
                    # Routine in a watched folder, but a file named by the user must not be missed.
                    (self.report.note if self.batch.standing else self.report.fail)(str(waiting))
        return parts

    def _read(self, source: SourceFile) -> ParsedFile:
        path = Path(source.path)
        try:
            reading = read(path, self.batch.kind, self.batch.files[path])
        finally:
            if is_being_written(source):
                raise StillCopyingError(f"{path} is still being written, and was not loaded yet.")
        if "scenario" in reading.frame:
            raise InputError(f"{path} has a scenario column. Projections go to `monitor stress`.")
        part = ParsedFile(source, reading)
        if self.batch.kind is Kind.SERIES:
            require_plausible(part, self.settings)
        return part

    def _understood(
        self, read: Sequence[ParsedFile], conventions: DatasetConventions
    ) -> list[ParsedFile]:
        parts = []
        for part in read:
            with self.report.catch():
                parts.append(conventions.applied_to(part))
        for part in parts if self.explain else ():
            heading = f"{part.source.path} was understood so:"
            self.report.did("\n  ".join([heading, *part.reading.understood]))
        return parts

    def _whole_books(
        self,
        new: Sequence[ParsedFile],
        sources: Sequence[SourceFile],
        conventions: DatasetConventions,
    ) -> tuple[pd.DataFrame, set[Key]]:
        keys: set[Key] = set()
        for part in new:
            earlier = self.ledger.earlier_version(part.source) if self.batch.standing else None
            keys |= merging.restated(part.source, earlier)
        read_now = {part.source.path for part in new}
        old = [
            conventions.applied_to(self._read_again(source))
            for source in sources
            if source.path not in read_now and self._spoke_of(source, keys)
        ]
        return merging.whole_books(new, old, keys), keys

    def _spoke_of(self, source: SourceFile, keys: set[Key]) -> bool:
        loaded = self.ledger.record_of(source) or self.ledger.earlier_version(source)
        return loaded is not None and not keys.isdisjoint(merging.keys_of(loaded))

    def _read_again(self, source: SourceFile) -> ParsedFile:
        try:
            return self._read(source)
        except InputError as error:
            raise InputError(
                f"the new files must wait for {source.path}, which holds part of the same books."
            ) from error


def _name(part: ParsedFile) -> str:
    return Path(part.source.path).name


def require_plausible(part: ParsedFile, settings: Settings) -> None:
    with naming(part.source.path):
        for analysis in registry.analyses():
            if analysis.check_series and analysis.datasets:
                with suppress(SettingsError):  # computing reports that
                    for dataset in analysis.datasets(settings.of_analysis(analysis.name)):
                        chosen = settings.of_analysis(analysis.name, dataset)
                        analysis.check_series(part.frame, chosen, dataset)
