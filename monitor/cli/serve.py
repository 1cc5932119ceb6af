"""`monitor serve` and `monitor jobs`."""

from typing import Annotated, Any

import typer

from monitor.cli.common import ListFormat, Listing, opened, print_json, print_table
from monitor.core.clock import utc_now
from monitor.errors import MonitorError

app = typer.Typer()

Download = Annotated[bool, typer.Option(help="Include the jobs that fetch from publishers.")]


@app.command()
def serve(
    download: Download = True,
    check: Annotated[
        bool, typer.Option("--check", help="Only tell, by the exit code, whether one runs well.")
    ] = False,
) -> None:
    """Run the scheduled jobs until stopped."""
    if check:
        _check_health()
        return
    from monitor.scheduler.service import Scheduler

    with opened() as (settings, database):
        Scheduler(database, settings, download=download).serve()


@app.command()
def jobs(download: Download = True, listing: Listing = ListFormat.TEXT) -> None:
    """Show how each scheduled job went, and when it is next due."""
    records = _job_records(download)
    if listing is ListFormat.JSON:
        print_json(records)
        return
    columns = ("job", "when", "last_started", "result", "next_due", "reason")
    rows = [[record[name] for name in columns] for record in records]
    print_table(["job", "when", "last started (UTC)", "result", "next due (UTC)", "reason"], rows)


def _check_health() -> None:
    from monitor.scheduler import is_alive
    from monitor.settings import default_home

    if not is_alive(default_home()):
        raise MonitorError("The scheduler is stopped, stuck in a job, or without its database.")
    print("The scheduler is running.")


def _job_records(download: bool) -> list[dict[str, Any]]:
    from monitor.scheduler.job import jobs_of, next_due

    with opened() as (settings, database), database.reading() as connection:
        dues = [
            (job, next_due(connection, settings, job, utc_now()))
            for job in jobs_of(settings, download=download)
        ]
    return [
        {
            "job": job.name,
            "description": job.description,
            "when": job.when,
            "last_started": due.last and due.last.started_at,
            "result": due.last and due.last.result,
            "problems": due.last.problems if due.last else [],
            "next_due": due.at,
            "reason": due.reason,
        }
        for job, due in dues
    ]
