"""Runs migrations on the connection that the monitor hands over, or on the settings' database."""

import sqlalchemy as sa
from alembic import context

from monitor.settings import load_settings
from monitor.store.database import Database, database_url
from monitor.store.schema import whole_schema


def migrate(connection: sa.Connection) -> None:
    context.configure(connection=connection, target_metadata=whole_schema(), transactional_ddl=True)
    context.run_migrations()


if handed := context.config.attributes.get("connection"):
    migrate(handed)
else:
    with Database(database_url(load_settings())) as database, database.writing() as opened:
        migrate(opened)
