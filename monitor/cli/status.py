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
    print_records,
    printable,
    warn_if_behind,
)
from monitor.core.clock import utc_now

if TYPE_CHECKING:
    from collections.abc import Sequence

    from monitor.alerts.listing import Alert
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
        records = [asdict(run) | {"seed": run.settings["seed"]} for run in list_runs(connection)]
    shown = ("id", "analysis", "dataset", "purpose", "known_at", "data_through", "code_version")
    print_records(records, shown, "No runs yet.", listing)


def show_status(settings: Settings, database: Database, listing: ListFormat) -> list[str]:
    """Print it all, and return what is broken."""
    from monitor.alerts.listing import delivery_problems, firing_at, open_alerts
    from monitor.alerts.rules import rulebook
    from monitor.overview.messages import Overview
    from monitor.store.editions import list_editions
    from monitor.store.jobs import last_finished, open_failures
    from monitor.store.published import Published

    now = utc_now()
    overview = Overview.of(Published.as_of(database), now.date())
    with database.reading() as connection:
        attempts, failures = last_finished(connection), open_failures(connection)
        drafts = [edition.id for edition in list_editions(connection) if edition.state == "draft"]
    jobs = [
        {"job": attempt.job, "finished_at": attempt.finished_at, "problems": len(attempt.problems)}
        for attempt in attempts
    ]
    problems = [failure.message for failure in failures]
    problems += [*rulebook(settings).faults.values(), *delivery_problems(database)]
    problems = list(dict.fromkeys(problems))
    behind = warn_if_behind(settings, database)
    if listing is ListFormat.JSON:
        sections = {"alerts": open_alerts(database, now), "jobs": jobs}
        troubles = {"drafts": drafts, "awaiting_refresh": behind, "problems": problems}
        print_json(
            {"simulated": settings.simulated, **_for_programs(overview), **sections, **troubles}
        )
        return problems
    _print_messages(settings, overview)
    _print_section("Readings", _for_people(overview, specialist=False))
    _print_alerts(firing_at(database, None, now))
    if specialists := _for_people(overview, specialist=True):
        _print_section("For specialists", specialists)
    _print_section("Freshness", [data._asdict() for data in overview.freshness if data.run])
    _print_section("Jobs", jobs)
    for edition_id in drafts:
        print(f"Edition {edition_id} of the briefing waits for approval.")
    for problem in problems:
        print(printable(f"Broken: {problem}"))
    return problems


def _for_programs(overview: Overview) -> dict[str, Any]:

    readings = [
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
            "change": reading.change,
            "worry": None if reading.worry is None else reading.worry.word,
            "data": overview.state_of(reading),
            "sentence": reading.sentence,
            "behind": [part._asdict() for part in reading.behind],
            "specialist": reading.headline.specialist,
        }
        for reading in overview.readings
    ]
    return {
        "key_messages": [str(message) for message in overview.key_messages()],
        "readings": readings,
        "freshness": [data._asdict() for data in overview.freshness],
    }


def _for_people(overview: Overview, *, specialist: bool) -> Records:
    from monitor.overview.board import Board

    return [
        {
            "worry": row.worry,
            "reading": row.reading.headline.title,
            "dataset": row.reading.run.dataset,
            "period": row.reading.latest.period,
            "level": row.reading.level,
            # The sign stands for the arrow, which not every terminal has.
            "change": row.move.lstrip("▲▼ "),
        }
        for row in Board.of(overview, specialist=specialist).rows
    ]


def _print_alerts(alerts: Sequence[Alert]) -> None:
    from monitor.alerts.groups import alert_groups, alert_line

    handling = {alert.episode.id: alert.handling for alert in alerts}
    groups = alert_groups([alert.episode for alert in alerts])
    print("ALERTS")
    for group in groups:
        print(printable(" ".join([group.first.title, *(f"({mark})" for mark in group.marks)])))
        for episode in group.shown:
            line = f"{episode.dataset}: {alert_line(episode)}".removeprefix(": ")
            _print_wrapped(f"{line} [{handling[episode.id]}]", f"{episode.id:>5}  ")
    if rest := len(alerts) - sum(len(group.shown) for group in groups):
        print(f"`monitor alerts list` has {rest} more, on overdue data or of the rules above.")
    print("" if alerts else "None.\n")


def _print_wrapped(text: str, label: str = "") -> None:
    indents: dict[str, Any] = {"initial_indent": label, "subsequent_indent": " " * len(label)}
    print(fill(printable(text), LINE_LENGTH, break_on_hyphens=False, **indents))


def _print_messages(settings: Settings, overview: Overview) -> None:
    if settings.simulated:
        print("All of this data is simulated.\n")
    for message in overview.key_messages():
        _print_wrapped(str(message))
        print()
    if not overview.readings:
        from monitor.ingest.inbox import LAYOUT

        print(f"No readings yet. In {settings.inbox}, put files under {LAYOUT}.")
        print("Then run `monitor refresh`, which makes the inbox if there is none.\n")


def _print_section(title: str, records: Records) -> None:
    print(title.upper())
    print_records(records)
    print()
