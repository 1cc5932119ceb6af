"""What a backtest reads and keeps: every version of its inputs, and each rule's record."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.kinds import Kind
from monitor.store.alert_schema import records
from monitor.store.loads import LoadEvent, is_counting
from monitor.store.observations import Key, Observation, Scope
from monitor.store.schema import loads, observations

POOLED = "all countries"  # the dataset of a record over many countries


class Vintage(NamedTuple):
    known_on: date
    self_dated: bool  # by a publisher's file of vintages, and not by the day of its loading
    observation: Observation


def vintages(connection: sa.Connection, scope: Scope, kind: Kind) -> dict[Key, list[Vintage]]:
    """Each observation's versions, oldest first, in the order of subject and period.

    Those of a retracted load are left out. One from a file that was only read again takes the
    place of the version that it completes, so that its further items exist in the past too.
    """
    columns = observations.c.known_from, loads.c.known_at, loads.c.event
    query = (
        sa.select(*columns, *observations.c[Observation._fields])
        .join_from(observations, loads, observations.c.load_id == loads.c.id)
        .where(scope.selects(kind), is_counting())
        .order_by(observations.c.known_from, observations.c.id)
    )
    by_key: dict[Key, list[Vintage]] = {}
    for known_from, load_known_at, event, *fields in connection.execute(query):
        vintage = Vintage(known_from.date(), known_from < load_known_at, Observation(*fields))
        history = by_key.setdefault(vintage.observation.key, [])
        if history and event == LoadEvent.REREAD and kind is Kind.BALANCE_SHEETS:
            history[-1] = history[-1]._replace(observation=vintage.observation)
        else:
            history.append(vintage)
    return dict(sorted(by_key.items()))


def add_records(
    connection: sa.Connection, dataset: str, by_rule: Mapping[str, str], now: datetime
) -> None:
    for rule, record in by_rule.items():
        row = {"rule": rule, "dataset": dataset, "computed_at": now, "record": record}
        connection.execute(records.insert(), row)


def latest_record(connection: sa.Connection, rule: str, dataset: str) -> str | None:
    query = sa.select(records.c.record).filter_by(rule=rule, dataset=dataset)
    record: str | None = connection.scalar(query.order_by(records.c.id.desc()).limit(1))
    return record


def latest_records(connection: sa.Connection, moment: datetime) -> list[str]:
    made = sa.select(sa.func.max(records.c.id)).where(records.c.computed_at <= moment)
    latest = made.group_by(records.c.rule, records.c.dataset)
    return list(connection.scalars(sa.select(records.c.record).where(records.c.id.in_(latest))))
