"""Stored results, inputs and alerts from Python, as frames. `monitor.open()` is the way in."""

from dataclasses import asdict, fields
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Self

import pandas as pd
import sqlalchemy as sa

from monitor.alerts.listing import alerts_at
from monitor.core.clock import end_of, utc_now
from monitor.core.jobs import log
from monitor.errors import MonitorError
from monitor.kinds import COMPANIONS, SERIES_POOL, Kind
from monitor.settings import load_settings
from monitor.store import loads
from monitor.store.alerts import Episode
from monitor.store.database import existing_database, is_current
from monitor.store.datasets import list_datasets
from monitor.store.inputs import StoredInputs
from monitor.store.observations import Scope
from monitor.store.published import Published, as_frame
from monitor.store.runs import Run, list_runs

When = str | date | None


class Store:
    """One installation's database, which this only ever reads.

    Wherever a method takes `as_of`, that is a day, such as `"2023-02-28"` or a `date`, and means
    what was known by its end in UTC. A `datetime` means that very moment. The default is now.
    If some of what counts as known by then was entered later, a warning is logged.

    Args:
        home: The home folder. Default: `MONITOR_HOME`. The database is the one that its settings
            or `MONITOR_DATABASE_URL` name.
    """

    def __init__(self, home: str | Path | None = None) -> None:
        settings = load_settings(Path(home).expanduser().absolute() if home else None)
        self._database = existing_database(settings)
        with self._database.reading() as connection:
            if not is_current(connection):
                raise MonitorError(
                    "This database is empty, or from an earlier release. `monitor status` upgrades "
                    "it, which Python does not do because it only reads."
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.engine.dispose()

    def values(
        self,
        indicator: str = "*",
        *,
        dataset: str | None = None,
        subject: str = "*",
        as_of: When = None,
    ) -> pd.DataFrame:
        """Indicator values, as `monitor export` gives them.

        Args:
            indicator: A name, or a glob such as `"herding.*"`.
            dataset: One book, market, region or system. Default: all.
            subject: A glob.
            as_of: A past day.

        Returns:
            The columns `indicator`, `dataset`, `subject`, `period`, `value` and `label`.
        """
        return as_frame(self._published(as_of, dataset).exported(indicator, subject=subject))

    def inputs(self, kind: str, dataset: str | None = None, *, as_of: When = None) -> pd.DataFrame:
        """The data in force, whole, and without rows that are held or retracted.

        Args:
            kind: `series`, `loans`, `prices`, `balance-sheets`, `sectors`, `mergers`, `failures`
                or `entities`.
            dataset: May be left out if there is only one. For series, it names one series.
            as_of: A past day.

        Returns:
            The kind's template columns. Prices come as daily log returns.
        """
        if kind not in tuple(Kind):
            raise MonitorError(f"There is no kind {kind!r}. The kinds are {', '.join(Kind)}.")
        with self._database.reading() as connection:
            scope = Scope(
                **_scope_fields(connection, Kind(kind), dataset),
                kinds=(Kind(kind),),
                known_at=self._moment(as_of) or loads.present(connection, utc_now()),
                last_load_id=loads.last_load_id(connection),
            )
        return StoredInputs(self._database, scope).frame(Kind(kind))

    def tables(self, *, dataset: str | None = None, as_of: When = None) -> pd.DataFrame:
        """The stored tables, matrices and graphs, by `analysis`, `dataset` and `table`.

        Args:
            dataset: Only this one's.
            as_of: A past day.
        """
        published = self._published(as_of, dataset)
        rows = [(*key, name) for key in published.runs for name in published.tables(*key)]
        return pd.DataFrame(rows, columns=["analysis", "dataset", "table"])

    def table(self, name: str, *, dataset: str | None = None, as_of: When = None) -> pd.DataFrame:
        """One stored table, whole even if it is stored a period at a time.

        Args:
            name: As `tables` lists it. Leave out the part that names a period, and the tables of
                all periods come as one. Put `analysis:` first if two analyses share the name.
            dataset: May be left out if only one has such a table.
            as_of: A past day.
        """
        return self._published(as_of, dataset).table(name)

    def runs(self, *, as_of: When = None) -> pd.DataFrame:
        """Every run, with its settings and the software that computed it.

        Args:
            as_of: Only those that were known by this day.
        """
        with self._database.reading() as connection:
            stored = list_runs(connection)
        moment = self._moment(as_of)
        known = [asdict(run) for run in stored if moment is None or run.known_at <= moment]
        return pd.DataFrame(known, columns=_id_first(Run))

    def alerts(self, *, as_of: When = None) -> pd.DataFrame:
        """Every alert, resolved ones too, as `monitor alerts list --all` gives them.

        Args:
            as_of: As they were on this day.
        """
        records = [alert.as_record() for alert in alerts_at(self._database, self._moment(as_of))]
        return pd.DataFrame(records, columns=None if records else _id_first(Episode))

    def _moment(self, as_of: When) -> datetime | None:
        if moment := _parse_moment(as_of):
            with self._database.reading() as connection:
                if sentence := loads.entered_later(connection, moment):
                    log.warning("%s", sentence)
        return moment

    def _published(self, as_of: When, dataset: str | None) -> Published:
        runs = Published.as_of(self._database, self._moment(as_of)).runs.values()
        if dataset is not None and dataset not in {run.dataset for run in runs}:
            with self._database.reading() as connection:
                _one_of({run.dataset for run in list_runs(connection)}, dataset, "dataset")
        return Published(self._database, (run for run in runs if dataset in (None, run.dataset)))


def _scope_fields(connection: sa.Connection, kind: Kind, name: str | None) -> dict[str, Any]:
    """The part of a `Scope` that says whose observations it holds."""
    if kind is not Kind.SERIES:
        leading = [main for main, lists in COMPANIONS.items() if kind in (main, *lists)]
        known = {dataset.name for dataset in list_datasets(connection) if dataset.kind in leading}
        return {"dataset": _one_of(known, name, f"dataset of {kind}")}
    every = {subject for (subject,) in loads.distinct(connection, kind, SERIES_POOL, "subject")}
    return {
        "dataset": SERIES_POOL,
        "series": (_one_of(every, name, "series"),) if name else (*every,),
    }


def _one_of(known: set[str], name: str | None, what: str) -> str:
    if name in known or (name is None and len(known) == 1):
        return name or min(known)
    fault = (
        f"Name the {what}"
        if name is None and known
        else f"There is no {what} {name or ''}".rstrip()
    )
    raise MonitorError(f"{fault}. Stored are: {', '.join(sorted(known)) or 'none'}.")


def _parse_moment(as_of: When) -> datetime | None:
    if isinstance(as_of, datetime):
        # pandas gives a day as its midnight, with no time zone.
        is_day = as_of.tzinfo is None and as_of.time() == datetime.min.time()
        return end_of(as_of.date()) if is_day else as_of.replace(tzinfo=as_of.tzinfo or UTC)
    try:
        day = date.fromisoformat(as_of) if isinstance(as_of, str) else as_of
    except ValueError:
        raise MonitorError(f"as_of={as_of!r} is not a date such as 2023-02-28.") from None
    return end_of(day) if day else None


def _id_first(record: type[Run | Episode]) -> list[str]:
    return sorted((field.name for field in fields(record)), key=lambda name: name != "id")
