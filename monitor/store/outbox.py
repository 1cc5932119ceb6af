"""The outbox: a row for each message and recipient, kept after it has gone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal
from uuid import uuid4

import sqlalchemy as sa

from monitor.store.alert_schema import outbox

WEBHOOK = "webhook"  # stands for the address, which is a secret

# A notice is JSON that is laid out as it is sent; a letter is finished MIME.
Form = Literal["notice", "letter"]


@dataclass(frozen=True, kw_only=True)
class Message:
    recipient: str
    title: str
    form: Form
    content: bytes
    episode_ids: Sequence[int] = ()
    once_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """The same on every attempt, so that a repeated message can be known for one."""

    message_id: str
    recipient: str
    title: str
    form: Form
    queued_at: datetime


@dataclass(frozen=True, kw_only=True)
class Delivery(Envelope):
    id: int
    episode_ids: list[int]
    status: Literal["pending", "delivered", "cancelled"]
    attempts: int
    attempted_at: datetime | None
    problem: str  # of the last attempt


def new_message_id() -> str:
    return f"<{uuid4().hex}@systemic-risk-monitor>"


def queue(connection: sa.Connection, message: Message, now: datetime) -> None:
    fresh = {"queued_at": now, "status": "pending", "attempts": 0, "problem": ""}
    connection.execute(outbox.insert(), asdict(message) | fresh | {"message_id": new_message_id()})


def was_queued(connection: sa.Connection, once_key: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(outbox.c.once_key == once_key))))


def pending(connection: sa.Connection) -> list[Delivery]:
    return _select(connection, outbox.c.status == "pending")


def all_deliveries(connection: sa.Connection) -> list[Delivery]:
    return _select(connection, sa.true())


def content_of(connection: sa.Connection, delivery: Delivery) -> bytes:
    query = sa.select(outbox.c.content).where(outbox.c.id == delivery.id)
    return bytes(connection.execute(query).scalar_one())


def record_attempt(
    connection: sa.Connection, delivery: Delivery, now: datetime, problem: str
) -> None:
    """An attempt with no problem delivered the message."""
    change = outbox.update().where(outbox.c.id == delivery.id)
    attempt = change.values(attempts=outbox.c.attempts + 1, attempted_at=now, problem=problem)
    connection.execute(attempt.values(status="pending" if problem else "delivered"))


def cancel(connection: sa.Connection, delivery: Delivery) -> None:
    connection.execute(outbox.update().where(outbox.c.id == delivery.id).values(status="cancelled"))


def _select(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Delivery]:
    columns = [column for column in outbox.c if column.name not in ("content", "once_key")]
    query = sa.select(*columns).where(condition).order_by(outbox.c.id)
    return [Delivery(**row) for row in connection.execute(query).mappings()]
