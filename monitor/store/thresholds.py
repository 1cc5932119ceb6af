"""The thresholds that users have given to default rules, which move the headlines' colours too.

They are stored when the rules are evaluated, so every reader colours by the rules that alert.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase

import sqlalchemy as sa

from monitor.analyses.contract import WorryScale
from monitor.store.alert_schema import thresholds
from monitor.store.database import Database

Thresholds = Mapping[str, tuple[str, float]]  # by rule, its pattern of datasets and its `above`


def stored_thresholds(database: Database) -> Thresholds:
    with database.reading() as connection:
        rows = connection.execute(sa.select(thresholds).order_by(thresholds.c.rule))
        return {row.rule: (row.dataset, row.above) for row in rows}


def store_thresholds(database: Database, moved: Thresholds) -> None:
    if stored_thresholds(database) != moved:
        with database.writing() as connection:
            connection.execute(thresholds.delete())
            for rule, (dataset, above) in moved.items():
                connection.execute(thresholds.insert().values((rule, dataset, above)))


def scale_in_force(database: Database, scale: WorryScale, dataset: str) -> WorryScale:
    """A declared scale, under its rule's threshold for a dataset."""
    moved = stored_thresholds(database).get(scale.rule) if scale.rule else None
    if moved is None:
        return scale
    datasets, above = moved
    return scale.with_threshold(above) if fnmatchcase(dataset, datasets) else scale
