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
from monitor.store.encoding import decode, encode
from monitor.store.published import Value
from monitor.store.runs import Purpose, Run, RunSpec, get_run
from monitor.store.schema import contents, indicator_values, run_tables, runs

IDS_A_STATEMENT = 10_000
ROWS_AT_ONCE = 50_000
YEAR_DIGITS = 4  # with which a period begins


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
    _publish_tables(connection, stream | {"purpose": run.purpose}, run.id, result.tables)
    return run


def as_values(result: Result, dataset: str) -> list[Value]:
    """A result's values as they would read once published."""
    return [Value(indicator, dataset, *rest) for indicator, *rest in _rows(result.values)]


def _publish_values(
    connection: sa.Connection, stream: Mapping[str, str], run_id: int, values: pd.DataFrame
) -> None:
    """Compare and store the years whose digests differ, which after a new period is one."""
    years, kept = values["period"].str[:YEAR_DIGITS], {**stream, "purpose": "digests"}
    digests = _digests_by_year(values, years)
    query = sa.select(contents.c.content).join(run_tables).filter_by(**kept, until_run=None)
    among: sa.ColumnElement[bool] = sa.true()
    if content := connection.scalar(query):
        same = digests.merge(decode(content))["year"].tolist()
        values = values[~years.isin(same)]
        among = sa.func.substr(indicator_values.c.period, 1, YEAR_DIGITS).not_in(same)
    _publish_tables(connection, kept, run_id, {"years": digests})

    # A large indicator goes by itself, so that millions of rows are never held as objects.
    sizes, column = values["indicator"].value_counts(), indicator_values.c.indicator
    large = sizes.index[sizes > ROWS_AT_ONCE].tolist()
    shares = [(column == name, values["indicator"] == name) for name in large]
    for stored, chosen in [*shares, (column.not_in(large), ~values["indicator"].isin(large))]:
        rows = _rows(values[chosen])
        _succeed(connection, indicator_values, stream, run_id, VALUE_COLUMNS, rows, stored, among)


def _digests_by_year(values: pd.DataFrame, years: pd.Series) -> pd.DataFrame:
    """Each `year` with a `digest` of its values, whatever their order."""
    hashes = pd.util.hash_pandas_object(values[list(VALUE_COLUMNS)], index=False)
    return hashes.groupby(years.rename("year")).sum().reset_index(name="digest")


def _rows(values: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The values as stored: NaN is NULL, since PostgreSQL holds NaN greater than any number."""
    for start in range(0, len(values), ROWS_AT_ONCE):
        some = values.iloc[start : start + ROWS_AT_ONCE]
        columns = {name: some[name].tolist() for name in VALUE_COLUMNS}
        columns["value"] = [None if isnan(value) else value + 0.0 for value in columns["value"]]
        yield from zip(*columns.values(), strict=True)


def _publish_tables(
    connection: sa.Connection, stream: Mapping[str, str], run_id: int, tables: Tables
) -> None:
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
    _succeed(connection, run_tables, stream, run_id, ("name", "sha256"), named)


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
