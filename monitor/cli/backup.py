"""`monitor backup` and `monitor restore`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.common import opened
from monitor.core.jobs import log, step

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Such as monitor-backup.zip.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a file that is not an earlier backup.")
    ] = False,
) -> None:
    """Write the whole database to one checked file."""
    from monitor.settings import load_settings
    from monitor.store.backup import back_up
    from monitor.store.database import existing_database

    with existing_database(load_settings()) as database, step("Backing up"):
        database.migrate()
        held = back_up(database, file, replace=replace)
    log.info("Backed up to %s: %s loads and %s runs.", file, held["loads"], held["runs"])


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `monitor backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the data that the database holds.")
    ] = False,
) -> None:
    """Fill the database, SQLite or PostgreSQL, from a backup of either."""
    from monitor.settings import load_settings
    from monitor.store.backup import restore, unpacked

    home = load_settings().home
    scratch = next(folder for folder in (home, *home.parents) if folder.is_dir())
    with step("Restoring"), unpacked(file, scratch) as backup, opened() as (_, database):
        held = restore(backup, database, replace=replace)
    log.info("Restored from %s: %s loads and %s runs.", file, held["loads"], held["runs"])
