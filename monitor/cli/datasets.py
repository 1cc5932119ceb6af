"""`monitor datasets`."""

from typing import Annotated

import typer

from monitor.cli.common import ListFormat, Listing, opened, print_json, print_table
from monitor.core.clock import utc_now
from monitor.core.jobs import log
from monitor.kinds import COMPANIONS, Kind

app = typer.Typer()


@app.callback(invoke_without_command=True)
def datasets(context: typer.Context, listing: Listing = ListFormat.TEXT) -> None:
    """List the loan books, markets and banking systems. Retire or rename one."""
    if context.invoked_subcommand:
        return
    from monitor.store.datasets import list_datasets

    with opened() as (_, database), database.reading() as connection:
        found = list_datasets(connection)
    columns = ("kind", "dataset", "state", "last_known_at", "retired_at")
    rows = [
        (each.kind, each.name, each.state, each.last_known_at, each.retired_at) for each in found
    ]
    if listing is ListFormat.JSON:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif rows:
        print_table([name.replace("_", " ") for name in columns], rows)
    else:
        print("No loan book, market or banking system has been loaded.")


@app.command()
def retire(words: Annotated[list[str], typer.Argument(metavar="[KIND] NAME")]) -> None:
    """Take a dataset out of status, alerts and the page. --as-of still shows its past."""
    from monitor.store import datasets
    from monitor.store.database import REFRESH_LOCK

    kind, (name,) = _kind_and_names(words, 1)
    with opened() as (_, database), database.lock(REFRESH_LOCK), database.writing() as connection:
        done = datasets.retire(connection, kind, name, utc_now())
    log.info("%s", done)


@app.command()
def rename(words: Annotated[list[str], typer.Argument(metavar="[KIND] OLD NEW")]) -> None:
    """Give a dataset another name, in its past too."""
    from monitor.store import datasets
    from monitor.store.database import REFRESH_LOCK

    kind, (old, new) = _kind_and_names(words, 2)
    with (
        opened() as (settings, database),
        database.lock(REFRESH_LOCK),
        database.writing() as connection,
    ):
        done = datasets.rename(connection, settings, kind, old, new)
    log.info("%s", done)


def _kind_and_names(words: list[str], count: int) -> tuple[Kind | None, list[str]]:
    if len(words) == count:
        return None, words
    if len(words) == count + 1 and words[0].lower() in COMPANIONS:
        return Kind(words[0].lower()), words[1:]
    names = "a name" if count == 1 else "the old and the new name"
    raise typer.BadParameter(
        f"give {names}, and before that at most one of {', '.join(COMPANIONS)}"
    )
