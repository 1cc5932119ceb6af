"""Each run records the software that computed it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

# Only this release wrote the schema before. It did not record its libraries.
FIRST_RELEASE = '{"monitor": "0.1.0", "commit": "473cd79"}'


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("software", sa.JSON, nullable=False, server_default=FIRST_RELEASE)
    )
