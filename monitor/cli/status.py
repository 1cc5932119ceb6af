"""`monitor status` and `monitor runs`."""

from __future__ import annotations

from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Any

import typer

from monitor.cli.common import (
    ListFormat,
    Listing,
    opened,
    print_json,
    print_table,
    printable,
    warn_if_behind,
)
from monitor.core.clock import utc_now

if TYPE_CHECKING:
    from monitor.settings import Settings
    from monitor.store.database import Database
    from monitor.store.published import Published

app = typer.Typer()

Records = list[dict[str, Any]]


@app.command()
def status(listing: Listing = ListFormat.TEXT) -> None:
    """Show readings, freshness, alerts and jobs.

    Exits 1 if a job failed, a rule is faulty or mail could not be delivered.
    """
    with opened() as (settings, database):
        problems = show_status(settings, database, listing)
    raise typer.Exit(1 if problems else 0)


@app.command()
def runs(listing: Listing = ListFormat.TEXT) -> None:
    """List the runs: one analysis of one dataset each."""
    from monitor.store.runs import list_runs

    with opened() as (_, database), database.reading() as connection:
        records = [asdict(run) for run in list_runs(connection)]
    if listing is ListFormat.JSON:
        print_json([record | {"seed": record["settings"]["seed"]} for record in records])
        return
    shown = ("id", "analysis", "dataset", "purpose", "known_at", "data_through", "code_version")
    _print_records([{name: record[name] for name in shown} for record in records], "No runs yet.")


def show_status(settings: Settings, database: Database, listing: ListFormat) -> list[str]:
    from monitor.alerts.listing import delivery_problems, open_alerts
    from monitor.alerts.rules import rulebook
    from monitor.store.jobs import last_finished
    from monitor.store.published import Published

    now, published = utc_now(), Published.as_of(database)
    with database.reading() as connection:
        attempts = last_finished(connection)
    sections = {
        "readings": _readings(published),
        "freshness": _freshness(published, now.date()),
        "alerts": open_alerts(database, now),
        "jobs": [
            {"job": each.job, "finished_at": each.finished_at, "problems": len(each.problems)}
            for each in attempts
        ],
    }
    problems = [problem for each in attempts for problem in each.problems]
    problems += [*rulebook(settings).faults.values(), *delivery_problems(database)]
    behind = warn_if_behind(settings, database)
    if listing is ListFormat.JSON:
        troubles = {"awaiting_refresh": behind, "problems": problems}
        print_json({"simulated": settings.simulated, **sections, **troubles})
    else:
        _print_sections(settings, sections, problems)
    return problems


def _readings(published: Published) -> Records:
    from monitor.overview.headlines import readings

    return [
        {
            "reading": reading.headline.title,
            "dataset": reading.run.dataset,
            "period": reading.latest.period,
            "level": reading.level,
            "direction": reading.direction,
            "percentile": None if reading.percentile is None else round(reading.percentile),
            "indicator": reading.headline.indicator,
            "subject": reading.headline.subject,
            "value": reading.latest.value,
        }
        for reading in readings(published)
    ]


def _freshness(published: Published, today: date) -> Records:
    from monitor.overview.headlines import freshness

    return [each._asdict() for each in freshness(published, today)]


def _print_sections(settings: Settings, sections: dict[str, Records], problems: list[str]) -> None:
    if settings.simulated:
        print("All of this data is simulated.\n")
    if not sections["readings"]:
        print(f"No readings yet. Put files in {settings.inbox} and run `monitor refresh`.\n")
    for record in sections["readings"]:
        del record["indicator"], record["subject"], record["value"]
    for title, records in sections.items():
        print(title.upper())
        _print_records(records, "None.")
        print()
    for problem in problems:
        print(printable(f"Broken: {problem}"))


def _print_records(records: Records, if_none: str) -> None:
    if not records:
        print(if_none)
        return
    print_table([name.replace("_", " ") for name in records[0]], [[*r.values()] for r in records])
