"""Storing a run. Only what differs from the previous run of its dataset takes room."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from hashlib import sha256
from math import isnan
from typing import Any

import pandas as pd
import sqlalchemy as sa

from monitor.analyses.contract import VALUE_COLUMNS, Result, Tables
from monitor.core import software
from monitor.store import database
from monitor.store.encoding import encode
from monitor.store.published import Value
from monitor.store.runs import Purpose, Run, RunSpec, get_run
from monitor.store.schema import contents, indicator_values, run_tables, runs

IDS_A_STATEMENT = 10_000
ROWS_AT_ONCE = 50_000


def publish(
    connection: sa.Connection, spec: RunSpec, result: Result, input_digest: str, now: datetime
) -> Run:
    row = asdict(spec) | {
        "purpose": str(spec.purpose),
        "computed_at": now,
        "input_digest": input_digest,
        "data_through": result.data_through,
        "overdue_after": result.overdue_after,
        "notes": list(result.notes),
        "software": software.versions(),
    }
    run = get_run(
        connection, connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
    )
    stream = {"analysis": run.analysis, "dataset": run.dataset}
    if run.purpose == Purpose.INDICATORS:
        _publish_values(connection, stream, run.id, result.values)
    named = _store_contents(connection, result.tables)
    stream["purpose"] = run.purpose
    _succeed(connection, run_tables, stream, run.id, ("name", "sha256"), named)
    return run


def as_values(result: Result, dataset: str) -> list[Value]:
    """A result's values as they would read once published."""
    return [Value(indicator, dataset, *rest) for indicator, *rest in _rows(result.values)]


def _publish_values(
    connection: sa.Connection, stream: Mapping[str, str], run_id: int, values: pd.DataFrame
) -> None:
    """A large indicator goes by itself, so that millions of rows are never held as objects."""
    sizes, column = values["indicator"].value_counts(), indicator_values.c.indicator
    large = sizes.index[sizes > ROWS_AT_ONCE].tolist()
    shares = [(column == name, values["indicator"] == name) for name in large]
    for stored, own in [*shares, (column.not_in(large), ~values["indicator"].isin(large))]:
        rows = _rows(values[own])
        _succeed(connection, indicator_values, stream, run_id, VALUE_COLUMNS, rows, stored)


def _rows(values: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The values as stored: NaN is NULL, since PostgreSQL holds NaN greater than any number."""
    for start in range(0, len(values), ROWS_AT_ONCE):
        some = values.iloc[start : start + ROWS_AT_ONCE]
        columns = {name: some[name].tolist() for name in VALUE_COLUMNS}
        columns["value"] = [None if isnan(value) else value + 0.0 for value in columns["value"]]
        yield from zip(*columns.values(), strict=True)


def _store_contents(connection: sa.Connection, tables: Tables) -> list[tuple[str, str]]:
    stored = set(connection.scalars(sa.select(contents.c.sha256)))
    named: list[tuple[str, str]] = []

    def unseen() -> Iterable[tuple[str, bytes]]:
        for name, table in tables.items():
            content = encode(table)
            named.append((name, digest := sha256(content).hexdigest()))
            if digest not in stored:
                stored.add(digest)
                yield digest, content

    database.insert(connection, contents, ("sha256", "content"), unseen())
    return named


def _succeed(
    connection: sa.Connection,
    table: sa.Table,
    stream: Mapping[str, str],
    run_id: int,
    columns: tuple[str, ...],
    rows: Iterable[tuple[Any, ...]],
    *among: sa.ColumnElement[bool],
) -> None:
    """Make `rows` the stream's rows from this run on, and leave earlier runs theirs."""
    query = sa.select(table.c.id, *table.c[columns]).filter_by(**stream, until_run=None)
    current = {row[1:]: row[0] for row in database.plain_rows(connection, query.where(*among))}
    fresh = (row for row in rows if current.pop(row, None) is None)
    alike = (*stream.values(), run_id)
    database.insert(connection, table, (*stream, "from_run", *columns), fresh, alike)
    ended = list(current.values())
    for start in range(0, len(ended), IDS_A_STATEMENT):
        batch = table.c.id.in_(ended[start : start + IDS_A_STATEMENT])
        connection.execute(table.update().where(batch).values(until_run=run_id))
