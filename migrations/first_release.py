"""Migrating the files that the first release loaded, one dataset at a time.

That release kept neither what each file stated, nor further items. Both are read from the files,
so this runs when the dataset is next loaded or retracted from, and not with the schema's versions.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.core.jobs import JobReport, step
from monitor.errors import InputError
from monitor.ingest import checking, parsing
from monitor.ingest.inbox import NewVersion, is_unchanged, stamp
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.store import recording
from monitor.store.coverage import Coverage
from monitor.store.loads import SourceFile, loaded_files, present, title
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS
from monitor.store.recording import Receipt
from monitor.store.schema import files, loads, observations
from monitor.store.statements import Statement, Statements, vintage_subject
from monitor.store.updates import NewFile, NewLoad, Replaces, compare, stated_columns


def migrate(
    connection: sa.Connection,
    kind: Kind,
    dataset: str,
    settings: Settings,
    report: JobReport,
    now: datetime,
) -> None:
    """Read once more the files that the first release loaded, if they are still there."""

    @contextmanager
    def excuse(*_: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            report.note(f"{error} It was loaded before, and what it gave then stays.")

    loaded = loaded_files(connection, (kind, dataset))[kind, dataset]
    if not any(file.is_of_first_release for file in loaded):
        return
    latest = {file.lineage: file for file in loaded}.values()
    unchanged = {file.place: file for file in latest if is_unchanged(file)}
    versions = [
        NewVersion(
            SourceFile(path=at, sha256=file.sha256, stamp=stamp(Path(at)), options=file.options),
            file,
        )
        for at, file in unchanged.items()
    ]
    name, now = title(kind, dataset), present(connection, now)
    with step(f"Reading {name} again"):
        adoption = Adoption(connection, kind, dataset)
        parsed = parsing.read_files(kind, versions, settings, excuse, quoting=False, files={})
        stored = [adoption.stored] if kind in checking.SPELT_ALIKE else []
        read = checking.conform(kind, parsed, stored, now, excuse, by_hand=False)
        for file in read:
            file.known_at = unchanged[file.source.path].known_at
        receipt = adoption.adopt({unchanged[file.source.path].id: file for file in read}, now)
    if receipt:
        report.did(f"Read {name} again, for what is newly kept: {receipt.tally}.")


class Adoption:
    def __init__(self, connection: sa.Connection, kind: Kind, dataset: str) -> None:
        self.connection, self.kind, self.dataset = connection, kind, dataset
        self._own = (observations.c.kind == kind.value) & (observations.c.dataset == dataset)

    @cached_property
    def stored(self) -> Coverage:
        """Every observation of the dataset that there has been."""
        keys = sa.select(*observations.c["subject", "period"]).where(self._own).distinct()
        return Coverage.of(self.connection.execute(keys))

    def adopt(self, read_again: Mapping[int, NewFile], now: datetime) -> Receipt | None:
        """Record what each file stated, and load what today's readers find more in it.

        Args:
            read_again: By their ids, the files that are still there unchanged. What the others
                stated is inferred from their loads.
            now: From when further items are known.
        """
        query = (
            sa.select(*files.c["id", "load_id", "path", "books"], loads.c.coverage)
            .join_from(files, loads)
            .where(loads.c.kind == self.kind.value, loads.c.dataset == self.dataset)
            .where(files.c.stated.is_(None))
        )
        by_load = defaultdict(list)
        for row in self.connection.execute(query):
            by_load[row.load_id].append(row)
        for rows in by_load.values():
            known = {row.id: read_again[row.id] for row in rows if row.id in read_again}
            for file_id, file in known.items():
                recording.update_files(self.connection, [file_id], **file.columns())
            for row in (row for row in rows if row.id not in known):
                inferred = self._inferred(row, [file.stated for file in known.values()])
                recording.update_files(self.connection, [row.id], **inferred)
        statements = Statements(self.connection, self.kind, self.dataset).all[::-1]
        at_hand = {file: read_again[file.id] for file in statements if file.id in read_again}
        if PACKINGS[self.kind].adds_up:
            _keep_parts(at_hand)
        return self._completed(at_hand, now)

    def _inferred(self, row: Any, others: Sequence[Coverage]) -> dict[str, Any]:
        """A file is taken to have stated all of its load that no other file accounts for."""
        if row.books:
            books = (
                (lender, period) for period, lenders in row.books.items() for lender in lenders
            )
            return stated_columns(Coverage.of(books))
        spans, vintages = json.loads(zlib.decompress(row.coverage)), None

        def within(subject: str, periods: set[str]) -> list[str]:
            return [
                p
                for p in periods
                if subject in spans and spans[subject][0] <= p <= spans[subject][1]
            ]

        if spans and not PACKINGS[self.kind].layered:
            stated = self.stored.narrowed(within)
        else:
            versions = self._versions[row.load_id]
            stated = PACKINGS[self.kind].coverage(None, [version for _, version in versions])
            if not spans and versions:
                dated = ((vintage_subject(version.key), at.isoformat()) for at, version in versions)
                vintages = Coverage.of(dated).encoded()
        for other in others:
            stated -= other
        is_named = Path(row.path).name.partition(".")[0].upper() in map(str.upper, spans)
        return stated_columns(stated) | {"vintages": vintages, "is_named": is_named}

    @cached_property
    def _versions(self) -> dict[int, list[tuple[datetime, Observation]]]:
        columns = observations.c[("load_id", "known_from", *Observation._fields)]
        by_load = defaultdict(list)
        for row in self.connection.execute(sa.select(*columns).where(self._own)):
            by_load[row[0]].append((row[1], Observation._make(row[2:])))
        return by_load

    def _completed(self, at_hand: Mapping[Statement, NewFile], now: datetime) -> Receipt | None:
        again = [
            replace(file, frame=frame, lineage=old.lineage, replaces=Replaces.NOTHING, known_at=now)
            for old, file in at_hand.items()
            if len(frame := self._further(old, file.frame))
        ]
        if not again:
            return None
        load = NewLoad(
            kind=self.kind, dataset=self.dataset, known_at=now, files=again, is_reread=True
        )
        with self.connection.begin_nested() as attempt:
            update = compare(Statements(self.connection, self.kind, self.dataset), load)
            receipt = recording.record(self.connection, update, now)
            if self.connection.scalar(
                sa.select(sa.exists().where(self._own, observations.c.load_id == receipt.load_id))
            ):
                return receipt
            attempt.rollback()
        return None

    def _further(self, statement: Statement, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that may say more than is stored, and undo no revision."""
        if "close" in frame:
            return frame[frame["close"].notna()].assign(log_return=np.nan)
        if self.kind is not Kind.BALANCE_SHEETS:
            return frame[:0]
        known_from, at = observations.c.known_from, statement.known_at
        later = (known_from > at) | (
            (known_from == at) & (observations.c.load_id > statement.load_id)
        )
        query = sa.select(*observations.c["subject", "period"]).where(
            self._own, later, observations.c.period.between(*statement.stated.span)
        )
        revised = list(map(tuple, self.connection.execute(query)))
        return (
            frame[~pd.MultiIndex.from_frame(frame[["bank", "period"]]).isin(revised)]
            if revised
            else frame
        )


def _keep_parts(at_hand: Mapping[Statement, NewFile]) -> None:
    """Files of one folder, or of one load, were added up. Only the sums are stored."""
    for statement, file in at_hand.items():
        folder = _inbox_folder(statement)
        beside = {
            other.lineage
            for other in at_hand
            if other.load_id == statement.load_id or (folder and folder == _inbox_folder(other))
        }
        shared = recording.share_books(statement, at_hand, beside)
        recording.keep_aside(statement, [("", file.observations[key]) for key in shared])


def _inbox_folder(statement: Statement) -> Path | None:
    folders = Path(statement.path).parents
    return next((folder for folder in folders if folder.parent.name.lower() == Kind.LOANS), None)
