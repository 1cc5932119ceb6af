"""`monitor loads`: the record of loads, and accepting or retracting one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli.common import ListFormat, Listing, opened, print_json, print_table, printable
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport, log

if TYPE_CHECKING:
    from monitor.ingest.loading import Loader
    from monitor.store.loads import Load

app = typer.Typer()

LoadId = Annotated[int, typer.Argument(metavar="ID")]

MOST_ROWS_SHOWN = 50
COUNTS = ("added", "revised", "withdrawn", "completed")


@app.callback(invoke_without_command=True)
def loads(context: typer.Context, listing: Listing = ListFormat.TEXT) -> None:
    """List the loads, oldest first. Show, accept or retract one."""
    if context.invoked_subcommand:
        return
    from monitor.store.loads import list_loads

    with opened() as (_, database), database.reading() as connection:
        found = list_loads(connection)
    if listing is ListFormat.JSON:
        print_json([_record(load) for load in found])
    elif not found:
        print("Nothing has been loaded.")
    else:
        print_table(
            ("id", "kind", "dataset", "known at", "loaded at", "state", "changes", "files"),
            (
                (
                    *_record(
                        load, "id", "kind", "dataset", "known_at", "loaded_at", "state"
                    ).values(),
                    load.changes,
                    load.file_names,
                )
                for load in found
            ),
        )


@app.command()
def show(load_id: LoadId, listing: Listing = ListFormat.TEXT) -> None:
    """Show what a load stated, and what it holds."""
    from monitor.store.loads import get_load, held_rows, title
    from monitor.store.statements import describe_files

    with opened() as (_, database), database.reading() as connection:
        load = get_load(connection, load_id)
        held, stated = held_rows(connection, load), describe_files(connection, load)
    if listing is ListFormat.JSON:
        print_json(_record(load) | {"stated": stated, "held_rows": [row._asdict() for row in held]})
        return
    reasons = list(dict.fromkeys(row.reason for row in held))
    lines = [
        f"Load {load.id}: {title(load.kind, load.dataset)}, {load.state}.",
        f"Known at {load.known_at:%Y-%m-%d %H:%M} and loaded at "
        f"{load.loaded_at:%Y-%m-%d %H:%M} UTC: {load.changes}.",
        *_section("Files", stated),
        *_section("Notes", load.notes),
        *_section("Held", reasons),
    ]
    if held:
        lines.append(
            f"\nCorrect the file and load it again, or run `monitor loads accept {load.id}` if "
            "these rows are right."
        )
    print(printable("\n".join(lines)))


@app.command()
def accept(load_id: LoadId) -> None:
    """Put a load's held rows in force, from now."""
    with _loader() as loader:
        loader.accept(load_id)


@app.command()
def retract(
    load_ids: Annotated[list[int], typer.Argument(metavar="ID...")],
    file: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this file of the load.")
    ] = None,
) -> None:
    """Undo a load: from now on, things stand as if it had never come."""
    with _loader() as loader:
        loader.retract(load_ids, file or ())


@contextmanager
def _loader() -> Iterator[Loader]:
    from monitor.ingest.loading import Loader
    from monitor.store.database import REFRESH_LOCK

    with opened() as (settings, database), database.lock(REFRESH_LOCK):
        yield Loader(database=database, settings=settings, report=JobReport(), now=utc_now())
    log.info("`monitor refresh` recomputes.")


def _record(load: Load, *only: str) -> dict[str, Any]:
    names = only or ("id", "kind", "dataset", "known_at", "loaded_at", "state", *COUNTS, "notes")
    record = {name: getattr(load, name) for name in names}
    return record if only else record | {"files": load.paths, "held": load.rows_held}


def _section(heading: str, lines: list[str]) -> list[str]:
    shown = [f"  {line}" for line in lines[:MOST_ROWS_SHOWN]]
    if (more := len(lines) - MOST_ROWS_SHOWN) > 0:
        shown.append(f"  and {more:,} more, which --format json lists.")
    return [f"\n{heading}:", *shown] if lines else []
