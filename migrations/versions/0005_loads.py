"""What each file stated, held rows, retractions, failed files, retired and renamed datasets."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

MOMENT = sa.DateTime(timezone=True)

NEW_COLUMNS: dict[str, dict[str, tuple[Any, Any]]] = {
    "loads": {"event": (sa.Text, "load"), "completed": (sa.BigInteger, "0")},
    "files": {
        "lineage": (sa.BigInteger, "0"),
        "place": (sa.Text, ""),
        "is_removed": (sa.Boolean, sa.false()),
        "is_named": (sa.Boolean, sa.false()),
        "first_period": (sa.Text, ""),
        "last_period": (sa.Text, ""),
        "replaces_from": (sa.Text, None),
        "adds_to": (sa.JSON, "[]"),
        "rows_held": (sa.BigInteger, "0"),
        "held_until": (MOMENT, None),
        "accepted_by": (sa.BigInteger, None),
        "retracted_by": (sa.BigInteger, None),
        "stated": (sa.LargeBinary, None),
        "held": (sa.LargeBinary, None),
        "vintages": (sa.LargeBinary, None),
    },
}
FILES = """
SELECT files.id, kind, dataset, path FROM files JOIN loads ON loads.id = load_id ORDER BY files.id
"""
PLACE = """
UPDATE files SET place = path, lineage = :lineage, replaces_from = :replaces_from WHERE id = :id
"""
LATEST_RUNS = """
SELECT id AS run_id, analysis, dataset, known_at, computed_at, data_through, overdue_after
FROM (
    SELECT *, row_number() OVER (
        PARTITION BY analysis, dataset ORDER BY known_at DESC, id DESC
    ) AS place
    FROM runs WHERE purpose = 'indicators'
) AS ranked
WHERE place = 1 AND NOT EXISTS (
    SELECT 1 FROM retirements AS r
    WHERE r.analysis = ranked.analysis AND r.dataset = ranked.dataset AND r.resumed_at IS NULL
)
"""


def upgrade() -> None:
    for table, columns in NEW_COLUMNS.items():
        for name, (kind, default) in columns.items():
            op.add_column(
                table, sa.Column(name, kind, nullable=default is None, server_default=default)
            )
    _link_versions()
    _create_tables()
    _index_by_period()
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW latest_runs")
        op.execute(f"CREATE VIEW latest_runs AS {LATEST_RUNS}")
    else:  # which keeps the views built on it, and its grants
        op.execute(f"CREATE OR REPLACE VIEW latest_runs AS {LATEST_RUNS}")


def _link_versions() -> None:
    """Files loaded from one path are versions of one file. A list of mergers is always whole."""
    connection, firsts = op.get_bind(), dict[tuple[str, str, str], int]()
    rows = [
        {
            "id": file_id,
            "lineage": firsts.setdefault((kind, dataset, path), file_id),
            "replaces_from": "" if kind == "mergers" else None,
        }
        for file_id, kind, dataset, path in connection.execute(sa.text(FILES))
    ]
    if rows:
        connection.execute(sa.text(PLACE), rows)


def _create_tables() -> None:
    op.create_table(
        "set_aside",
        _identity(),
        sa.Column("file_id", sa.BigInteger, sa.ForeignKey("files.id"), nullable=False),
        *_required(sa.Text, "subject", "period", "reason"),
        sa.Column("value", sa.Double),
        *_required(sa.Text, "label"),
        *_required(sa.LargeBinary, "detail"),
        sa.Column("digest", sa.BigInteger),
    )
    op.create_index("ix_set_aside_file_id", "set_aside", ["file_id"])
    op.create_table(
        "failed_files",
        sa.Column("path", sa.Text, primary_key=True),
        *_required(sa.Text, "problem"),
        *_required(MOMENT, "since", "tried_at"),
        *_required(sa.Integer, "attempts"),
        *_required(sa.Text, "folder_stamp"),
    )
    op.create_table(
        "retirements",
        _identity(),
        *_required(sa.Text, "kind", "analysis", "dataset"),
        *_required(MOMENT, "retired_at"),
        sa.Column("resumed_at", MOMENT),
    )
    op.create_table(
        "former_names",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        *_required(sa.Text, "dataset"),
    )


def _index_by_period() -> None:
    op.drop_index("ix_observations_kind_dataset_subject_period", "observations")
    covering = ["kind", "dataset", "period", "subject", "known_from", "load_id", "digest"]
    op.create_index("ix_observations_period", "observations", covering)
    is_series = sa.text("kind = 'series'")
    op.create_index(
        "ix_observations_series",
        "observations",
        ["kind", "dataset", "subject", "period"],
        sqlite_where=is_series,
        postgresql_where=is_series,
    )


def _identity() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
