"""The tables of inputs, runs, results and job attempts. docs/architecture.md explains them."""

import pkgutil
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

import sqlalchemy as sa

import monitor.store

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Moment(sa.TypeDecorator[datetime]):
    """An instant in UTC. SQLite would drop an offset without converting it."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def identity() -> sa.Column[int]:
    # SQLite numbers rows itself only in a column declared exactly INTEGER.
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def required(name: str, *definition: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False)


loads = sa.Table(
    "loads",
    metadata,
    identity(),
    required("kind", sa.Text),
    required("dataset", sa.Text),
    required("loaded_at", Moment),
    required("known_at", Moment),
    required("added", sa.BigInteger),
    required("revised", sa.BigInteger),
    required("withdrawn", sa.BigInteger),
    required("notes", sa.JSON),
    # Compressed JSON, {subject: [first period, last period]}: what it stated, changed or not.
    required("coverage", sa.LargeBinary),
)

files = sa.Table(
    "files",
    metadata,
    identity(),
    required("load_id", sa.BigInteger, sa.ForeignKey("loads.id")),
    required("path", sa.Text),
    required("sha256", sa.Text),
    required("stamp", sa.Text),  # size and times, which spare an untouched file its hashing
    required("options", sa.Text),
    required("books", sa.JSON),  # of a loans file, {period: [lenders]}
)

observations = sa.Table(
    "observations",
    metadata,
    identity(),
    # No foreign key, whose check on each row would slow a bulk load.
    required("load_id", sa.BigInteger),
    required("kind", sa.Text),
    required("dataset", sa.Text),
    required("subject", sa.Text),
    required("period", sa.Text),
    required("known_from", Moment),
    sa.Column("value", sa.Double),
    required("label", sa.Text),
    required("detail", sa.LargeBinary),
    sa.Column("digest", sa.BigInteger),  # NULL withdraws the observation
    sa.Index(None, "kind", "dataset", "subject", "period"),
)

runs = sa.Table(
    "runs",
    metadata,
    identity(),
    required("analysis", sa.Text),
    required("dataset", sa.Text),
    required("purpose", sa.Text),
    required("known_at", Moment),
    required("computed_at", Moment),
    required("last_load_id", sa.BigInteger),
    required("input_version", sa.Text),
    required("input_digest", sa.Text),
    required("settings", sa.JSON),
    required("code_version", sa.Text),
    sa.Column("calibration_id", sa.BigInteger, sa.ForeignKey("runs.id")),
    sa.Column("data_through", sa.Text),  # NULL where there was too little data
    sa.Column("overdue_after", sa.Date),
    required("notes", sa.JSON),
    required("software", sa.JSON),  # versions by name
    sa.Index(None, "analysis", "dataset"),
)


def _span_of_runs() -> list[sa.Column[Any]]:
    """A row belongs to its analysis's and dataset's runs with from_run <= id < until_run."""
    return [
        identity(),
        required("analysis", sa.Text),
        required("dataset", sa.Text),
        required("from_run", sa.BigInteger),
        sa.Column("until_run", sa.BigInteger),
    ]


indicator_values = sa.Table(
    "indicator_values",
    metadata,
    *_span_of_runs(),
    required("indicator", sa.Text),
    required("subject", sa.Text),
    required("period", sa.Text),
    sa.Column("value", sa.Double),
    required("label", sa.Text),
    sa.Index(None, "analysis", "dataset", "indicator"),
)

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    required("content", sa.LargeBinary),
)

run_tables = sa.Table(
    "run_tables",
    metadata,
    *_span_of_runs(),
    required("purpose", sa.Text),
    required("name", sa.Text),
    required("sha256", sa.Text, sa.ForeignKey("contents.sha256")),
    sa.Index(None, "analysis", "dataset", "name"),
)

job_attempts = sa.Table(
    "job_attempts",
    metadata,
    identity(),
    required("job", sa.Text),
    required("started_at", Moment),
    sa.Column("finished_at", Moment),
    required("summary", sa.Text),
    required("problems", sa.JSON),
    # Idle polls that follow each other share a row, so that the table stays small.
    sa.Column("repeats", sa.Integer, nullable=False, server_default="1"),
    sa.Index(None, "job", "id"),
)


def whole_schema() -> sa.MetaData:
    """The metadata, once every module of the store has declared its tables in it."""
    for module in pkgutil.iter_modules(monitor.store.__path__):
        import_module(f"monitor.store.{module.name}")
    return metadata
