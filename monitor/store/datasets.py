"""Books, markets and banking systems as wholes: listing, retiring and renaming them."""

from collections.abc import Collection
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

import sqlalchemy as sa

from monitor.analyses import registry
from monitor.errors import MonitorError
from monitor.kinds import COMPANIONS, Kind
from monitor.settings import Settings
from monitor.store import alerts
from monitor.store.loads import present
from monitor.store.runs import in_force
from monitor.store.schema import former_names, loads, retirements, whole_schema


class Dataset(NamedTuple):
    """A loan book, a market or a banking system."""

    kind: Kind
    name: str
    last_known_at: datetime
    retired_at: datetime | None

    @property
    def state(self) -> str:
        return "retired" if self.retired_at else "active"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def list_datasets(connection: sa.Connection) -> list[Dataset]:
    """All that have been loaded. Series belong to none."""
    ended = sa.select(*retirements.c["kind", "dataset", "retired_at"]).filter_by(resumed_at=None)
    retired = {row[:2]: row[2] for row in connection.execute(ended)}
    query = (
        sa.select(*loads.c["kind", "dataset"], sa.func.max(loads.c.known_at))
        .where(loads.c.kind.in_([kind.value for kind in COMPANIONS]))
        .group_by(*loads.c["kind", "dataset"])
    )
    return sorted(
        Dataset(Kind(row[0]), row[1], row[2], retired.get(row[:2]))
        for row in connection.execute(query)
    )


def named(connection: sa.Connection, name: str, kind: Kind | None = None) -> list[Dataset]:
    """The datasets of a name, of any kind or of one. It is an error if there is none."""
    datasets_named = [dataset for dataset in list_datasets(connection) if dataset.name == name]
    if not (
        datasets_named := [dataset for dataset in datasets_named if kind in (None, dataset.kind)]
    ):
        what = f"dataset of {kind}" if kind else "dataset"
        raise MonitorError(f"There is no {what} named {name!r}. `monitor datasets` lists them.")
    return datasets_named


def _analyses_led_by(kind: Kind) -> list[str]:
    return [spec.name for spec in registry.analyses() if spec.kinds[0] is kind]


def retire(connection: sa.Connection, kind: Kind | None, name: str, now: datetime) -> str:
    """Leave a dataset without a run in force until a new file is loaded into it, and say so."""
    chosen = _one_that_is(connection, "active", kind, name)
    retire_if_active(connection, chosen.kind, name, present(connection, now))
    return (
        f"Retired {chosen}. The next refresh ends its alerts. A new or changed file, a download "
        "or `monitor datasets resume` makes it active again."
    )


def resume(connection: sa.Connection, kind: Kind | None, name: str, now: datetime) -> str:
    """End a dataset's retirement, and say so."""
    chosen = _one_that_is(connection, "retired", kind, name)
    resume_if_retired(connection, chosen.kind, name, present(connection, now))
    return f"Resumed {chosen}. The next refresh judges its rules again."


def _one_that_is(connection: sa.Connection, state: str, kind: Kind | None, name: str) -> Dataset:
    alike = named(connection, name, kind)
    if not (in_state := [dataset for dataset in alike if dataset.state == state]):
        raise MonitorError(f"The dataset {name} is {alike[0].state} already.")
    if len(in_state) > 1:
        choices = " or ".join(f"`{dataset}`" for dataset in in_state)
        raise MonitorError(f"Several datasets are named {name}. Give the kind too: {choices}.")
    return in_state[0]


def retire_if_active(connection: sa.Connection, kind: Kind, name: str, now: datetime) -> None:
    if any(
        dataset[:2] == (kind, name) and not dataset.retired_at
        for dataset in list_datasets(connection)
    ):
        row = {"kind": kind.value, "dataset": name, "retired_at": now}
        for analysis in _analyses_led_by(kind):
            connection.execute(retirements.insert(), row | {"analysis": analysis})


def resume_if_retired(connection: sa.Connection, kind: Kind, name: str, now: datetime) -> bool:
    """End a dataset's retirement, and say whether it had one."""
    retired = retirements.update().filter_by(kind=kind.value, dataset=name, resumed_at=None)
    return connection.execute(retired.values(resumed_at=now)).rowcount > 0


def keep_only(
    connection: sa.Connection, analysis: str, chosen: Collection[str], now: datetime
) -> None:
    """Retire the datasets that an analysis's settings no longer name, and resume those named."""
    row = {"kind": Kind.SERIES.value, "analysis": analysis}
    retired = retirements.update().filter_by(**row, resumed_at=None)
    connection.execute(retired.where(retirements.c.dataset.in_(chosen)).values(resumed_at=now))
    for name, dataset in in_force(connection):
        if name == analysis and dataset not in chosen:
            connection.execute(retirements.insert(), row | {"dataset": dataset, "retired_at": now})


def rename(
    connection: sa.Connection,
    settings: Settings,
    kind: Kind | None,
    old: str,
    new: str,
    now: datetime,
) -> str:
    """Rename a dataset, or those of every kind, in all that is stored of it, and say so."""
    chosen = named(connection, old, kind)
    if not new.strip() or new != new.strip() or set(new) & set("/\\\0"):
        raise MonitorError(f"{new!r} cannot name a dataset, since it could not name a folder.")
    kinds = {kind for dataset in chosen for kind in (dataset.kind, *COMPANIONS[dataset.kind])}
    loaded = set(map(tuple, connection.execute(sa.select(*loads.c["kind", "dataset"]).distinct())))
    if taken := sorted(kind for kind in kinds if (kind, new) in loaded):
        raise MonitorError(
            f"There are {taken[0]} named {new!r} already. To join the two, move the files of "
            f"{old!r} to its folder, and run `monitor datasets retire {old}`."
        )
    for other in (dataset for dataset in named(connection, old) if dataset not in chosen):
        if shared := [k for k in COMPANIONS[other.kind] if k in kinds and (k, old) in loaded]:
            raise MonitorError(f"{other} has the same {shared[0]}: give no kind, to rename both.")
    analyses = [name for dataset in chosen for name in _analyses_led_by(dataset.kind)]
    for name in analyses:
        sections = settings.datasets_named(name)
        if old in sections and new not in sections:
            table_of = f"{sections[old]}.datasets"
            raise MonitorError(
                f"First change [{table_of}.{old}] to [{table_of}.{new}] in monitor.toml, "
                "or the dataset would lose its settings."
            )
    narrowing = {"analysis": analyses, "kind": [kind.value for kind in kinds]}
    for table in whole_schema().sorted_tables:
        if "dataset" in table.c and (by := next((c for c in narrowing if c in table.c), None)):
            renaming = table.update().where(table.c.dataset == old, table.c[by].in_(narrowing[by]))
            connection.execute(renaming.values(dataset=new))
    alerts.rename_dataset(connection, analyses, old, new, now)
    renamed = former_names.c.kind.in_(narrowing["kind"]) & former_names.c.name.in_([old, new])
    connection.execute(former_names.delete().where(renamed))
    rows = [{"kind": kind, "name": old, "dataset": new} for kind in narrowing["kind"]]
    connection.execute(former_names.insert(), rows)
    patterns = {str(rule.get("name")): str(rule.get("dataset", "*")) for rule in settings.rules}
    lost = [name for name, at in patterns.items() if fnmatchcase(old, at) > fnmatchcase(new, at)]
    advice = f" Change `dataset` in these rules of monitor.toml: {', '.join(lost)}." if lost else ""
    return (
        f"Renamed {' and '.join(map(str, chosen))} to {new}. Files that still come under the old "
        f"name go to it.{advice}"
    )


def present_names(connection: sa.Connection) -> dict[tuple[str, str], str]:
    """By kind and former name, each renamed dataset's name."""
    return {(kind, name): new for kind, name, new in connection.execute(sa.select(former_names))}
