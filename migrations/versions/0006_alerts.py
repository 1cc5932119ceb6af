"""What each alert is worth, and what rules were last evaluated on."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("kind", "record"):
        op.add_column(
            "alert_versions", sa.Column(name, sa.Text(), nullable=False, server_default="")
        )
    op.add_column(
        "alert_versions",
        sa.Column("briefing_only", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    # SQLite copies the table to change it. No other refers to this one, so nothing cascades.
    with op.batch_alter_table("alert_watches") as table:
        table.alter_column("run_id", existing_type=sa.BigInteger(), nullable=True)
        for name in ("defaults_digest", "input_version"):
            table.add_column(sa.Column(name, sa.Text(), nullable=False, server_default=""))
        table.add_column(sa.Column("data_through", sa.Text(), nullable=True))
