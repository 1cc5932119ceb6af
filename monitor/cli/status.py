"""`monitor status` and `monitor runs`."""

from __future__ import annotations

from dataclasses import asdict
from textwrap import fill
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
    from monitor.overview.messages import Overview
    from monitor.settings import Settings
    from monitor.store.database import Database

app = typer.Typer()

LINE_LENGTH = 100

Records = list[dict[str, Any]]


@app.command()
def status(listing: Listing = ListFormat.TEXT) -> None:
    """Show the key messages, readings, freshness, alerts and jobs.

    Exits 1 if a job or a file failed, a rule is faulty or mail could not be delivered.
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
    """Print it all, and return what is broken."""
    from monitor.alerts.listing import delivery_problems, open_alerts
    from monitor.alerts.rules import rulebook
    from monitor.overview.messages import Overview
    from monitor.store.editions import list_editions
    from monitor.store.jobs import last_finished, open_failures
    from monitor.store.published import Published

    now = utc_now()
    overview = Overview.of(Published.as_of(database), now.date())
    with database.reading() as connection:
        attempts, failures = last_finished(connection), open_failures(connection)
        drafts = [each.id for each in list_editions(connection) if each.state == "draft"]
    sections = {
        "alerts": open_alerts(database, now),
        "jobs": [
            {"job": each.job, "finished_at": each.finished_at, "problems": len(each.problems)}
            for each in attempts
        ],
    }
    problems = [each.message for each in failures]
    problems += [*rulebook(settings).faults.values(), *delivery_problems(database)]
    problems = list(dict.fromkeys(problems))
    behind = warn_if_behind(settings, database)
    if listing is ListFormat.JSON:
        troubles = {"drafts": drafts, "awaiting_refresh": behind, "problems": problems}
        print_json(
            {"simulated": settings.simulated, **_for_programs(overview), **sections, **troubles}
        )
        return problems
    _print_messages(settings, overview)
    for title, records in (_for_people(overview) | sections).items():
        print(title.upper())
        _print_records(records, "None.")
        print()
    for each in drafts:
        print(f"Edition {each} of the briefing waits for approval.")
    for problem in problems:
        print(printable(f"Broken: {problem}"))
    return problems


def _for_programs(overview: Overview) -> dict[str, Any]:
    from monitor.overview.messages import word_for

    readings = [
        {
            "reading": each.headline.title,
            "dataset": each.run.dataset,
            "period": each.latest.period,
            "level": each.level,
            "direction": each.direction,
            "percentile": None if each.percentile is None else round(each.percentile),
            "indicator": each.headline.indicator,
            "subject": each.headline.subject,
            "value": each.latest.value,
            "change": each.change,
            "worry": None if each.worry is None else word_for(each.worry),
            "data": overview.state_of(each),
            "sentence": each.sentence,
            "behind": [part._asdict() for part in each.behind],
            "specialist": each.headline.specialist,
        }
        for each in overview.readings
    ]
    return {
        "key_messages": [str(message) for message in overview.key_messages()],
        "readings": readings,
        "freshness": [each._asdict() for each in overview.freshness],
    }


def _for_people(overview: Overview) -> dict[str, Records]:
    from monitor.overview.board import board_rows

    plain, specialists = (
        [
            {
                "worry": row.worry,
                "reading": row.reading.headline.title,
                "dataset": row.reading.run.dataset,
                "period": row.reading.latest.period,
                "level": row.reading.level,
                # In words, since not every terminal has arrows.
                "change": row.move.replace("▲", "up").replace("▼", "down"),
            }
            for row in board_rows(overview, specialist=specialist)
        ]
        for specialist in (False, True)
    )
    return {
        "readings": plain,
        **({"for specialists": specialists} if specialists else {}),
        "freshness": [each._asdict() for each in overview.freshness if each.run],
    }


def _print_messages(settings: Settings, overview: Overview) -> None:
    if settings.simulated:
        print("All of this data is simulated.\n")
    for message in overview.key_messages():
        print(fill(printable(str(message)), LINE_LENGTH, break_on_hyphens=False), end="\n\n")
    if not overview.readings:
        from monitor.ingest.inbox import LAYOUT

        print(f"No readings yet. In {settings.inbox}, put files under {LAYOUT}.")
        print("Then run `monitor refresh`, which makes the inbox if there is none.\n")


def _print_records(records: Records, if_none: str) -> None:
    if not records:
        print(if_none)
        return
    print_table([name.replace("_", " ") for name in records[0]], [[*r.values()] for r in records])
