"""`monitor refresh` and `monitor calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import KnownAt, finish, opened

app = typer.Typer()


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
        finish(refresher.refresh(sources, known_at=known_at), f"Nothing new.{hint}")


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

    names = [each.name for each in analyses() if each.calibrates]
    if analysis and analysis not in names:
        raise typer.BadParameter(f"choose from {', '.join(names)}", param_hint="ANALYSIS")
    with opened() as (settings, database):
        report = Refresher(database, settings).calibrate([analysis] if analysis else names, dataset)
        finish(report, "Nothing to calibrate: there is no data, or none since the last time.")
