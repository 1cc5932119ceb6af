"""The steps of banks' reviews. A step is added, and never changed or deleted."""

from dataclasses import asdict, dataclass
from datetime import date, datetime

import sqlalchemy as sa

from monitor.kinds import Kind
from monitor.store.schema import Moment, identity, metadata, required

review_steps = sa.Table(
    "review_steps",
    metadata,
    identity(),
    required("kind", sa.Text),  # by which a dataset's rename finds its rows
    required("dataset", sa.Text),
    required("bank", sa.Text),
    required("name", sa.Text),
    required("status", sa.Text),
    required("owner", sa.Text),
    sa.Column("due", sa.Date),
    required("note", sa.Text),
    required("author", sa.Text),
    required("made_at", Moment),
    required("period", sa.Text),
    required("figures", sa.JSON),
)


@dataclass(frozen=True, kw_only=True)
class Step:
    """What someone recorded of a bank, with its `figures` of the `period` that they could see."""

    dataset: str
    bank: str
    name: str
    status: str
    owner: str
    due: date | None
    note: str
    author: str
    made_at: datetime
    period: str
    figures: dict[str, float]


def add_step(connection: sa.Connection, step: Step) -> None:
    connection.execute(review_steps.insert(), asdict(step) | {"kind": Kind.BALANCE_SHEETS.value})


def list_steps(connection: sa.Connection, as_of: datetime | None = None) -> list[Step]:
    """Those that had been made by a moment, or all, in the order of their making."""
    query = sa.select(*review_steps.c[tuple(Step.__annotations__)]).order_by(review_steps.c.id)
    if as_of:
        query = query.where(review_steps.c.made_at <= as_of)
    return [Step(**row) for row in connection.execute(query).mappings()]
