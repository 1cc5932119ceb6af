"""The tables of inputs, runs, results and job attempts. docs/architecture.md explains them."""

import pkgutil
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from importlib import import_module
from typing import Any

import sqlalchemy as sa

import monitor.store
from monitor.core.notes import Note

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
        return value and _in_utc(value)


@lru_cache(maxsize=4096)  # a million observations share a few moments
def _in_utc(value: datetime) -> datetime:
    return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Notes(sa.TypeDecorator[Sequence[str]]):
    """A list in JSON, with an object for each `Note`. Plain text stays as it is."""

    impl = sa.JSON
    cache_ok = True

    def process_bind_param(self, value: Sequence[str] | None, dialect: sa.Dialect) -> list[Any]:
        return [
            {"words": note, **vars(note)} if isinstance(note, Note) else note
            for note in value or ()
        ]

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> list[str]:
        return [Note(**note) if isinstance(note, dict) else note for note in value]


def identity() -> sa.Column[int]:
    # SQLite numbers rows itself only in a column declared exactly INTEGER.
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def required(name: str, *definition: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False)


def _with_default(name: str, kind: Any, default: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


# Every event that changes the inputs: a load, and the accepting or retracting of one.
loads = sa.Table(
    "loads",
    metadata,
    identity(),
    _with_default("event", sa.Text, "load"),
    required("kind", sa.Text),
    required("dataset", sa.Text),
    required("loaded_at", Moment),
    required("known_at", Moment),
    required("added", sa.BigInteger),
    required("revised", sa.BigInteger),
    required("withdrawn", sa.BigInteger),
    _with_default("completed", sa.BigInteger, "0"),
    required("notes", Notes),
    # Written by the first release alone: compressed JSON, {subject: [first period, last period]}.
    required("coverage", sa.LargeBinary),
)

# Each version of each file. A file's versions share a lineage, whatever it is renamed to.
files = sa.Table(
    "files",
    metadata,
    identity(),
    required("load_id", sa.BigInteger, sa.ForeignKey("loads.id")),
    _with_default("lineage", sa.BigInteger, "0"),
    required("path", sa.Text),  # from which it was loaded
    _with_default("place", sa.Text, ""),  # at which it was last seen
    _with_default("is_removed", sa.Boolean, sa.false()),  # and the user has been told so
    required("sha256", sa.Text),
    required("stamp", sa.Text),  # size and times, which spare an untouched file its hashing
    required("options", sa.Text),
    _with_default("is_named", sa.Boolean, sa.false()),  # its name gave its series or ticker
    _with_default("first_period", sa.Text, ""),
    _with_default("last_period", sa.Text, ""),
    sa.Column("replaces_from", sa.Text),  # the period from which it ends its earlier versions
    _with_default("adds_to", sa.JSON, "[]"),  # the lineages that hold other parts of its loan books
    _with_default("rows_held", sa.BigInteger, "0"),
    sa.Column("held_until", Moment),  # from when none of them awaited a decision any more
    sa.Column("accepted_by", sa.BigInteger),  # the event, in `loads`
    sa.Column("retracted_by", sa.BigInteger),
    required("books", sa.JSON),  # written by the first release alone: {period: [lenders]}
    # Each is a `Coverage`. The first release recorded none.
    sa.Column("stated", sa.LargeBinary),
    sa.Column("held", sa.LargeBinary),
    sa.Column("vintages", sa.LargeBinary),
)


def _content() -> list[sa.Column[Any]]:
    return [
        sa.Column("value", sa.Double),
        required("label", sa.Text),
        required("detail", sa.LargeBinary),
        sa.Column("digest", sa.BigInteger),  # NULL withdraws the observation
    ]


_is_series = sa.text("kind = 'series'")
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
    *_content(),
    # It answers whether inputs have changed by itself, without a visit to rows of many megabytes.
    sa.Index(
        "ix_observations_period",
        *("kind", "dataset", "period", "subject", "known_from", "load_id", "digest"),
    ),
    sa.Index(
        "ix_observations_series",
        *("kind", "dataset", "subject", "period"),
        sqlite_where=_is_series,
        postgresql_where=_is_series,
    ),
)

# What a file stated that is not in force as such: held rows, and its part of a shared loan book.
set_aside = sa.Table(
    "set_aside",
    metadata,
    identity(),
    required("file_id", sa.BigInteger, sa.ForeignKey("files.id")),
    required("subject", sa.Text),
    required("period", sa.Text),
    required("reason", sa.Text),  # why it is held; empty if it is not
    *_content(),
    sa.Index(None, "file_id"),
)

# Inbox files that could not be loaded. A row goes when its file loads, or is taken away.
failed_files = sa.Table(
    "failed_files",
    metadata,
    sa.Column("path", sa.Text, primary_key=True),
    required("problem", sa.Text),
    required("since", Moment),
    required("tried_at", Moment),
    required("attempts", sa.Integer),
    required("folder_stamp", sa.Text),  # while it stays the same, another attempt would fail too
)

# A row for each analysis that read the dataset.
retirements = sa.Table(
    "retirements",
    metadata,
    identity(),
    required("kind", sa.Text),
    required("analysis", sa.Text),
    required("dataset", sa.Text),
    required("retired_at", Moment),
    sa.Column("resumed_at", Moment),
)

# Files and downloads that still come under a dataset's old name go to its new one.
former_names = sa.Table(
    "former_names",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    required("dataset", sa.Text),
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
    required("notes", Notes),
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
    required("problems", Notes),
    # Idle polls that follow each other share a row, so that the table stays small.
    sa.Column("repeats", sa.Integer, nullable=False, server_default="1"),
    sa.Index(None, "job", "id"),
)


def whole_schema() -> sa.MetaData:
    """The metadata, once every module of the store has declared its tables in it."""
    for module in pkgutil.iter_modules(monitor.store.__path__):
        import_module(f"monitor.store.{module.name}")
    return metadata
