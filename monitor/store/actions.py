"""The log of who did what. Writing an action into it is what checks the right to do it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.core.users import Action, User
from monitor.store.schema import Moment, identity, metadata, required

actions = sa.Table(
    "actions",
    metadata,
    identity(),
    required("done_at", Moment),
    required("name", sa.Text),
    required("via", sa.Text),
    required("action", sa.Text),
    required("subject", sa.Text),
)


class LogEntry(NamedTuple):
    done_at: datetime
    name: str
    via: str
    action: str
    subject: str


def record_action(
    connection: sa.Connection,
    user: User,
    action: Action,
    subject: str,
    now: datetime,
    *,
    author: str | None = None,
) -> None:
    """Check a user's right to an action, and log it.

    Args:
        connection: In the action's own transaction, which a refusal then undoes.
        user: Who acts.
        action: What they do.
        subject: What they do it to, such as "edition 3".
        now: When.
        author: Of a draft that is to be approved.
    """
    user.check(action, author)
    entry = LogEntry(now, user.name, user.via, action.value, subject)
    connection.execute(actions.insert(), entry._asdict())


def keep_actions(connection: sa.Connection, entries: Iterable[LogEntry]) -> None:
    """Add those entries of another database's log that this one lacks."""
    logged = set(list_actions(connection))
    if missing := [entry._asdict() for entry in entries if entry not in logged]:
        connection.execute(actions.insert(), missing)


def list_actions(connection: sa.Connection) -> list[LogEntry]:
    """Oldest first."""
    query = sa.select(*actions.c[LogEntry._fields]).order_by(actions.c.done_at, actions.c.id)
    return [LogEntry(*row) for row in connection.execute(query)]
