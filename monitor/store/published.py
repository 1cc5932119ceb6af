"""Reading what runs published. pandas is imported only for those who ask for a frame."""

from __future__ import annotations

import glob
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from fnmatch import translate
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from monitor.analyses import registry
from monitor.core.names import told_apart
from monitor.errors import MonitorError
from monitor.store.database import Database, plain_rows
from monitor.store.runs import Run, in_force
from monitor.store.schema import contents, indicator_values, run_tables

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMED = 5
_PERIOD = re.compile(r"(?:^|/)(\d{4}(?:Q\d|(?:-\d\d)*))(?:/|$)")


class Value(NamedTuple):
    indicator: str
    dataset: str
    subject: str
    period: str
    value: float | None
    label: str


class Part(NamedTuple):
    """A bank, borrower, sector or driver behind a value."""

    indicator: str
    part: str  # its identifier
    name: str
    value: float


class Published:
    """The values of some runs, at most one for each analysis and dataset."""

    def __init__(self, database: Database, runs: Iterable[Run]) -> None:
        self.database = database
        self.runs = {(run.analysis, run.dataset): run for run in runs}

    @classmethod
    def as_of(cls, database: Database, moment: datetime | None = None) -> Published:
        """What stood at a moment, or stands now."""
        with database.reading() as connection:
            return cls(database, in_force(connection, moment).values())

    def rows(
        self,
        indicator: str = "*",
        *,
        dataset: str | None = None,
        subject: str = "*",
        period: str | None = None,
    ) -> list[Value]:
        """Sorted values. `indicator` and `subject` are globs; see `glob.escape` for a name."""
        columns = indicator_values.c
        query = sa.select(*columns[Value._fields]).where(
            _prefilter(columns.indicator, indicator), _prefilter(columns.subject, subject)
        )
        if period is not None:
            query = query.where(columns.period == period)
        values: list[Value] = []
        with self.database.reading() as connection:
            for run in self._runs_that_may_hold(indicator, dataset):
                of_run = query.where(_belongs(indicator_values, run))
                values.extend(map(Value._make, plain_rows(connection, of_run)))
        for position, pattern in ((0, indicator), (2, subject)):
            if pattern != "*":
                matches = re.compile(translate(pattern)).match
                values = [row for row in values if matches(row[position])]  # type: ignore[arg-type]
        # Sorted here, since the two databases order text differently. Keys are unique.
        return sorted(values)

    def exported(self, indicator: str = "*", **narrowing: Any) -> list[Value]:
        """`rows` as users get them: without the bases, which only masking reads."""
        rows = self.rows(indicator, **narrowing)
        return [row for row in rows if not row.indicator.endswith(".basis")]

    def frame(self, indicator: str = "*", **narrowing: Any) -> pd.DataFrame:
        """`rows` as a frame, with NaN for no value."""
        return as_frame(self.rows(indicator, **narrowing))

    def behind(
        self, indicator: str, *, dataset: str, subject: str, period: str, is_past: bool = False
    ) -> list[Part]:
        """The largest parts behind one value. Alerts, mail and briefings all name these.

        Args:
            indicator: The indicator of the parts. If it is declared `part_of` another, only the
                parts that pushed in the direction of that one's value are given.
            dataset: The value's dataset.
            subject: The value's own subject, not a glob.
            period: The value's period.
            is_past: It is looked back on, so the banks that have failed since are named too.
        """
        prefix = f"{subject}/" if subject else ""
        rows = partial(self.rows, dataset=dataset, period=period)
        parts = [
            Part(indicator, part := row.subject.removeprefix(prefix), row.label or part, row.value)
            for row in rows(indicator, subject=f"{glob.escape(prefix)}*")
            if row.value
        ]
        if (declared := registry.indicators().get(indicator)) and declared.part_of:
            wholes = rows(declared.part_of, subject=glob.escape(subject))
            whole = sum(row.value or 0.0 for row in wholes)
            parts = [part for part in parts if part.value * whole > 0]
        if declared and declared.without and not is_past:
            failures = self.rows(declared.without, dataset=dataset)
            failed = {row.subject for row in failures if row.period >= period}
            parts = [part for part in parts if part.part not in failed]
        parts = sorted(parts, key=lambda part: -abs(part.value))[:MOST_NAMED]
        names = told_apart([part.name for part in parts], [part.part for part in parts])
        return [part._replace(name=name) for part, name in zip(parts, names, strict=True)]

    def tables(self, analysis: str, dataset: str) -> StoredTables:
        return StoredTables(self.database, self.runs[analysis, dataset])

    def table(self, name: str) -> pd.DataFrame:
        """One run's table as a frame, whole even if it is stored a period at a time.

        Args:
            name: A stored name, or one without the part that names a period. `analysis:` before
                it settles which analysis is meant.

        Raises:
            MonitorError: If no run has such a table, or several have.
        """
        import pandas as pd

        analysis, _, wanted = name.rpartition(":")
        matches = [
            (key, tables, parts)
            for key in self.runs
            if analysis in ("", key[0])
            and (parts := _parts_of(wanted, tables := self.tables(*key)))
        ]
        if not matches:
            raise MonitorError(f"There is no table {name!r}.")
        if len(matches) > 1:
            owners = ", ".join(f"{analysis} of {dataset}" for (analysis, dataset), *_ in matches)
            raise MonitorError(f"Several runs have a table {name!r} ({owners}): choose a dataset.")
        _, tables, parts = matches[0]
        frames = []
        for part, period in parts.items():
            frame = pd.DataFrame(tables[part])
            frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
            if period and "period" not in frame:
                frame.insert(0, "period", period)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def _runs_that_may_hold(self, indicator: str, dataset: str | None) -> Iterator[Run]:
        start = _literal_start(indicator)
        for run in self.runs.values():
            prefix = f"{run.analysis}."
            if dataset in (None, run.dataset) and start[: len(prefix)] == prefix[: len(start)]:
                yield run


class StoredTables(Mapping[str, Any]):
    """A run's frames and arrays by name, each fetched when it is asked for."""

    def __init__(self, database: Database, run: Run) -> None:
        self._database = database
        query = sa.select(*run_tables.c["name", "sha256"]).where(
            _belongs(run_tables, run), run_tables.c.purpose == run.purpose
        )
        with database.reading() as connection:
            self.digests: dict[str, str] = dict(sorted(map(tuple, connection.execute(query))))

    def __getitem__(self, name: str) -> Any:
        from monitor.store.encoding import decode

        query = sa.select(contents.c.content).where(contents.c.sha256 == self.digests[name])
        with self._database.reading() as connection:
            return decode(connection.execute(query).scalar_one())

    def __contains__(self, name: object) -> bool:
        return name in self.digests

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)


def as_frame(rows: Iterable[Value]) -> pd.DataFrame:
    from monitor.core.frames import typed_frame

    return typed_frame(rows, dict.fromkeys(Value._fields, "str") | {"value": "float64"})


def _parts_of(name: str, stored: Collection[str]) -> dict[str, str]:
    """The stored tables that make up a named one, each with the period in its name, if any."""
    if name in stored:
        return {name: ""}
    dated = ((stored_name, _PERIOD.search(stored_name)) for stored_name in stored)
    return {
        stored_name: period[1]
        for stored_name, period in dated
        if period and stored_name.replace(period[0], "/", 1).strip("/") == name
    }


def _belongs(table: sa.Table, run: Run) -> sa.ColumnElement[bool]:
    return sa.and_(
        table.c.analysis == run.analysis,
        table.c.dataset == run.dataset,
        table.c.from_run <= run.id,
        table.c.until_run.is_(None) | (table.c.until_run > run.id),
    )


def _prefilter(column: sa.ColumnElement[str], pattern: str) -> sa.ColumnElement[bool]:
    """A condition that keeps at least all that matches a glob, by its literal start."""
    start = _literal_start(pattern)
    if start == pattern:
        return column == pattern
    return column.startswith(start, autoescape=True) if start else sa.true()


def _literal_start(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]
