"""Running the service: `monitor serve`, `jobs`, `ui`, `log`, `backup` and `restore`."""

from __future__ import annotations

import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from monitor.cli.common import ListFormat, Listing, opened, print_json, print_table, printable
from monitor.core.clock import utc_now
from monitor.core.exporting import ExportTable, as_csv, as_json
from monitor.core.jobs import log, step
from monitor.core.users import User
from monitor.errors import MonitorError

if TYPE_CHECKING:
    from socket import socket

    from monitor.settings import Settings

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

    with opened() as (settings, database), database.serving():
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


PORT = 8501


@app.command()
def ui(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = PORT,
) -> None:
    """Serve the page, to this machine alone by default."""
    from monitor.ingest.inbox import make_inbox
    from monitor.page.server import listen

    # A database that cannot be reached is reported here, not to the first reader.
    with opened() as (settings, database), database.serving():
        listener = listen(settings, port)
        # The empty page tells its reader to put files there. A service may have it read-only.
        with suppress(OSError):
            make_inbox(settings.inbox)
        _serve(settings, listener)


def open_page() -> None:
    """Serve the page on a free port, and open it in the browser."""
    import webbrowser
    from threading import Thread

    from monitor.page.server import listen, local_url

    with opened() as (settings, database), database.serving():
        try:
            listener = listen(settings, PORT)
        except MonitorError:
            listener = listen(settings, 0)
        # A terminal browser does not return until it is closed, and needs the server meanwhile.
        Thread(target=webbrowser.open, args=[local_url(settings, listener)], daemon=True).start()
        _serve(settings, listener)


def _serve(settings: Settings, listener: socket) -> None:
    from monitor.page.server import local_url, serve

    url = settings.page_url if settings.sign_in else local_url(settings, listener)
    log.info("The page is at %s (Ctrl+C stops it)", url)
    if not log.isEnabledFor(logging.DEBUG):
        log.setLevel(logging.WARNING)  # readers see the progress of their own work on the page
    with listener, suppress(KeyboardInterrupt):
        serve(settings, listener)


@app.command("log")
def show_log(
    listing: Annotated[
        Literal["text", "json", "csv"], typer.Option("--format", help="For people or programs.")
    ] = "text",
) -> None:
    """List who did what, on the page and on the command line, oldest first."""
    from monitor.store.actions import LogEntry, list_actions

    with opened() as (_, database), database.reading() as connection:
        entries = list_actions(connection)
    if listing == "text":
        print_table(["when (UTC)", "who", "via", "did", "to"], entries)
    else:
        write = as_csv if listing == "csv" else as_json
        sys.stdout.buffer.write(write(ExportTable(LogEntry._fields, entries)))


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Such as monitor-backup.zip.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a file that is not an earlier backup.")
    ] = False,
) -> None:
    """Write the whole database to one checked file."""
    from monitor.settings import load_settings
    from monitor.store.backup import back_up_as
    from monitor.store.database import existing_database

    with existing_database(load_settings()) as database, step("Backing up"):
        database.migrate()
        held = back_up_as(User.at_command_line(), database, file, replace=replace)
    log.info("Backed up to %s: %s loads and %s runs.", file, held["loads"], held["runs"])


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `monitor backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Back up the data that is there, and replace it.")
    ] = False,
) -> None:
    """Fill the database, SQLite or PostgreSQL, from a backup of either."""
    from monitor.settings import load_settings
    from monitor.store.backup import restore, unpacked

    home = load_settings().home
    scratch = next(folder for folder in (home, *home.parents) if folder.is_dir())
    with step("Restoring"), unpacked(file, scratch) as backup, opened() as (_, database):
        said = restore(backup, database, home, str(file.absolute()), replace=replace)
    log.warning("%s", printable("\n".join(said)))
