"""`monitor reproduce`."""

from __future__ import annotations

import tomllib
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli.common import (
    ListFormat,
    Listing,
    opened,
    pairs,
    print_json,
    print_table,
    printable,
)
from monitor.cli.diff import bridge_document, print_bridges
from monitor.core.jobs import step

if TYPE_CHECKING:
    from monitor.engine.reproduce import Reproduction

app = typer.Typer()

MOST_DIFFERENCES_SHOWN = 10


@app.command()
def reproduce(
    run: Annotated[int, typer.Argument(help="Its id, from `monitor runs`.")],
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A trial with this setting changed."),
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A trial without this bank or stock.")
    ] = None,
    listing: Listing = ListFormat.TEXT,
) -> None:
    """Recompute a run from its record, or as a trial, and compare.

    A trial is never stored, and raises no alert.
    """
    from monitor.engine import reproduce
    from monitor.store.runs import get_run

    chosen, is_trial = _nested(pairs(changes, "--set")), bool(changes or without)
    with opened() as (settings, database), step(f"Recomputing run {run}"):
        with database.reading() as connection:
            recorded = get_run(connection, run)
        comparison = reproduce.reproduce(
            database, settings, recorded, changes=chosen, without=without or ()
        )
    if listing is ListFormat.JSON:
        print_json(_document(comparison, is_trial))
    else:
        _print(comparison, is_trial)
    raise typer.Exit(0 if is_trial or comparison.agrees else 1)


def _nested(changes: dict[str, str]) -> dict[str, Any]:
    """Dotted names become tables. A value is read as in TOML, where bare words are text too."""
    nested: dict[str, Any] = {}
    for name, text in changes.items():
        *parents, last = name.split(".")
        table = nested
        for parent in parents:
            table = table.setdefault(parent, {})
        try:
            table[last] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            table[last] = text
    return nested


def _document(comparison: Reproduction, is_trial: bool) -> dict[str, Any]:
    return {
        "run": comparison.run.id,
        "trial": is_trial,
        "agrees": comparison.agrees,
        "compared": comparison.compared,
        "headlines": [bridge_document(bridge) for bridge in comparison.headlines],
        "differences": [each._asdict() for each in comparison.differences],
        "differing_tables": list(comparison.differing_tables),
    }


def _print(comparison: Reproduction, is_trial: bool) -> None:
    from monitor.core.software import versions

    run, differences = comparison.run, comparison.differences
    name = printable(
        f"{'A trial of run' if is_trial else 'Run'} {run.id} ({run.analysis} {run.dataset})"
    )
    if comparison.agrees:
        print(f"{name} reproduces: all {comparison.compared:,} values and every table agree.")
        return
    tables = len(comparison.differing_tables)
    print(f"{name} differs in {len(differences):,} values and {tables:,} tables.")
    if comparison.former_settings:
        print(f"This release has no setting {', '.join(comparison.former_settings)}.")
    if not is_trial and run.software != versions():
        libraries = dict(run.software)
        release, commit = libraries.pop("monitor"), libraries.pop("commit") or "unknown"
        named = "".join(f", {name} {version}" for name, version in libraries.items())
        print(f"To compute it as it was, install release {release} (commit {commit}){named}.")
    print_bridges(comparison.headlines)
    if differences:
        print_table(differences[0]._fields, differences[:MOST_DIFFERENCES_SHOWN])
