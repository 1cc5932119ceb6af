"""The view of values leaves out the bases that only masking reads, as an export does."""

from alembic import op

revision = "0011"
down_revision = "0010"

LATEST_VALUES = """
SELECT v.indicator, v.dataset, v.subject, v.period, v.value, v.label, r.run_id, r.known_at
FROM latest_runs AS r
JOIN indicator_values AS v ON v.analysis = r.analysis AND v.dataset = r.dataset
WHERE v.from_run <= r.run_id AND (v.until_run IS NULL OR v.until_run > r.run_id)
    AND v.indicator <> v.analysis || '.basis'
"""


def upgrade() -> None:
    # On PostgreSQL, dropping the view would lose its grants, and fail if another is built on it.
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW latest_values")
        op.execute(f"CREATE VIEW latest_values AS {LATEST_VALUES}")
    else:
        op.execute(f"CREATE OR REPLACE VIEW latest_values AS {LATEST_VALUES}")
