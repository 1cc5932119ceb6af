"""`monitor demo`, `refresh` and `calibrate`."""

import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import KnownAt, ListFormat, finish, log_command, opened
from monitor.cli.status import show_status
from monitor.core.clock import utc_now
from monitor.core.jobs import log, step

app = typer.Typer()


FOLDER = "simulated-demo"


@app.command()
def demo(
    no_ui: Annotated[bool, typer.Option("--no-ui", help="Print the readings, and stop.")] = False,
) -> None:
    """Simulate a banking system, refresh on it and show the readings."""
    from monitor.demo.timeline import Timeline
    from monitor.demo.writing import write_demo, write_vintage
    from monitor.refresh import Refresher
    from monitor.settings import default_home

    home = default_home() / FOLDER
    _use_only(home)
    now = utc_now()
    a_year_ago = now - timedelta(days=365)
    with step("Simulating a banking system"):
        write_demo(home, Timeline(now.date()))
        write_vintage(home / "inbox", vintage := home / "a-year-ago", a_year_ago.date())
    with opened() as (settings, database):
        # An earlier refresh gives `diff`, the as-of control and the briefing something to show.
        earlier = Refresher(database, settings, clock=lambda: a_year_ago)
        finish(earlier.refresh([earlier.inbox(vintage)]), "Nothing new.")
        refresher = Refresher(database, settings)
        finish(refresher.refresh([refresher.inbox()]), "Nothing new.")
        show_status(settings, database, ListFormat.TEXT)
    log.info("Every command works on the simulated system with MONITOR_HOME=%s", home)
    if not no_ui and sys.stdout.isatty():
        from monitor.cli.service import open_page

        open_page()


def _use_only(home: Path) -> None:
    """Drop all settings but the home, to keep simulated data from real databases and mail."""
    for name in [name for name in os.environ if name.upper().startswith("MONITOR_")]:
        del os.environ[name]
    os.environ["MONITOR_HOME"] = str(home)


@app.command()
def refresh(
    folder: Annotated[
        Path | None, typer.Argument(metavar="FOLDER", help="Default: the inbox.")
    ] = None,
    known_at: KnownAt = None,
    download: Annotated[
        bool, typer.Option("--download", help="Also fetch from publishers.")
    ] = False,
) -> None:
    """Load what is new, recompute, evaluate rules, deliver mail."""
    if download and known_at:
        raise typer.BadParameter("downloads are known from now", param_hint="--known-at")
    from monitor.ingest.inbox import Inbox, Source
    from monitor.refresh import Refresher

    with opened() as (settings, database):
        refresher = Refresher(database, settings)
        sources: list[Inbox | Source] = [refresher.inbox(folder)]
        if download:
            from monitor.ingest.publishers import every_download

            sources += every_download(refresher.settings, refresher.clock)
        hint = " --known-at dates only new files: `monitor load` dates any." if known_at else ""
        report = refresher.refresh(sources, known_at=known_at)
        if report.done:
            log_command(database)
        finish(report, f"Nothing new.{hint}")


@app.command()
def calibrate(
    analysis: Annotated[
        str | None, typer.Argument(metavar="ANALYSIS", help="Default: all that have any.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="Only this region or system.")] = None,
) -> None:
    """Redo the slow estimates, which refreshes then reuse."""
    from monitor.analyses.registry import analyses
    from monitor.refresh import Refresher

    names = [spec.name for spec in analyses() if spec.calibrates]
    if analysis and analysis not in names:
        raise typer.BadParameter(f"choose from {', '.join(names)}", param_hint="ANALYSIS")
    with opened() as (settings, database):
        report = Refresher(database, settings).calibrate([analysis] if analysis else names, dataset)
        if report.done:
            log_command(database)
        finish(report, "Nothing to calibrate: there is no data, or none since the last time.")
