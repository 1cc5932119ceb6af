"""What changed, and would it come out the same: `monitor diff` and `reproduce`."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli.common import (
    ListFormat,
    Listing,
    note_if_entered_later,
    opened,
    pairs,
    parse_day,
    print_json,
    print_table,
    printable,
)
from monitor.core.clock import end_of
from monitor.core.jobs import step

if TYPE_CHECKING:
    from monitor.analyses.contract import Headline
    from monitor.engine.bridge import Bridge
    from monitor.engine.diff import Explanation
    from monitor.engine.reproduce import Reproduction
    from monitor.store.database import Database
    from monitor.store.published import Published, Value

app = typer.Typer()


MOST_ROWS_SHOWN = 10
_ROLES = {"stayed": "", "joined": "those that joined: ", "left": "those that left: "}


@app.command()
def diff(
    start: Annotated[str | None, typer.Argument(metavar="FROM", help="A run or a date.")] = None,
    end: Annotated[str | None, typer.Argument(metavar="TO", help="Default: now.")] = None,
    listing: Listing = ListFormat.TEXT,
) -> None:
    """Explain what changed between two runs or dates, and why.

    With no argument, each dataset's latest run is set against the one that it replaced.
    """
    from monitor.engine.diff import explain_between

    with opened() as (settings, database):
        explanations = explain_between(settings, *_sides(database, start, end))
    if listing is ListFormat.JSON:
        print_json([_explanation_document(explanation) for explanation in explanations])
        return
    for explanation in explanations:
        _print_explanation(explanation)
    if not explanations:
        print("Nothing changed.")


def _sides(database: Database, start: str | None, end: str | None) -> tuple[Published, Published]:
    """The results before and after.

    A run stands for its own dataset. Runs of two datasets stand for all, at their times.
    """
    from monitor.engine.diff import previous
    from monitor.store.published import Published
    from monitor.store.runs import get_run

    if start is None:
        return previous(now := Published.as_of(database)), now
    with database.reading() as connection:
        runs = {
            text: get_run(connection, int(text)) for text in (start, end) if text and text.isdigit()
        }
    datasets = {(run.analysis, run.dataset) for run in runs.values()}

    def side(text: str | None) -> Published:
        moment = runs[text].known_at if text in runs else end_of(parse_day(text)) if text else None
        if moment and text not in runs:
            note_if_entered_later(database, moment)
        stood = Published.as_of(database, moment).runs
        if text in runs:
            stood |= Published(database, [runs[text]]).runs
        kept = (run for key, run in stood.items() if len(datasets) != 1 or key in datasets)
        return Published(database, kept)

    return side(start), side(end)


def _explanation_document(explanation: Explanation) -> dict[str, Any]:
    before, after = explanation.before, explanation.after
    return {
        "analysis": after.analysis,
        "dataset": after.dataset,
        "from_run": before and before.id,
        "to_run": after.id,
        "code_changed": before is not None and before.code_version != after.code_version,
        "bridges": [_bridge_document(bridge) for bridge in explanation.bridges],
        "settings": [setting._asdict() for setting in explanation.settings],
        "restated": [row._asdict() for row in explanation.restated],
    }


def _bridge_document(bridge: Bridge) -> dict[str, Any]:
    return {
        "headline": bridge.headline.title,
        "before": bridge.before and bridge.before._asdict(),
        "after": bridge.after and bridge.after._asdict(),
        "change": bridge.change,
        "causes": dict(bridge.causes),
        "movers": [mover._asdict() | {"role": mover.role} for mover in bridge.movers],
    }


def _print_explanation(explanation: Explanation) -> None:
    from monitor.overview.changes import setting_in_words

    before, after = explanation.before, explanation.after
    runs = f"run {before.id} to run {after.id}" if before else f"first run ({after.id})"
    print(printable(f"{after.analysis.upper()} {after.dataset}: {runs}\n"))
    _print_bridges(explanation.bridges)
    for name, old, new in explanation.settings:
        print(printable(f"Setting {name}: {setting_in_words(old)} -> {setting_in_words(new)}"))
    if before and before.code_version != after.code_version:
        print(f"Code: {before.code_version} -> {after.code_version}")
    if restated := explanation.restated:
        print(f"Restated inputs: {len(restated):,} (--format json lists all)")
        shown = restated[-MOST_ROWS_SHOWN:]
        rows = [(*row[:-2], _figure(row.before), _figure(row.after)) for row in shown]
        print_table(restated[0]._fields, rows)
    print()


def _print_bridges(bridges: Sequence[Bridge]) -> None:
    """Each headline's two values, the causes of the change, and who pushed it that way."""
    for bridge in bridges:
        headline = bridge.headline
        moved = partial(headline.unit.change, decimals=headline.decimals + 1)
        if bridge.before or bridge.after:
            sides = (_at(headline, side) for side in (bridge.before, bridge.after))
            print(printable(f"{headline.title}: {' -> '.join(sides)}"))
        for cause, amount in bridge.causes.items():
            if amount:
                print(f"  {moved(amount):>14}  {cause}")
        for role, movers in groupby(bridge.movers, key=lambda mover: mover.role):
            way = "up" if (bridge.change or 0) > 0 else "down"
            names = ", ".join(f"{mover.name} ({moved(mover.change)})" for mover in movers)
            print(printable(f"  pushed {way} by {_ROLES[role]}{names}"))


def _figure(value: float | None) -> str:
    return "" if value is None else format(value, ",.0f" if abs(value) >= 1e5 else ",.6g")


def _at(headline: Headline, row: Value | None) -> str:
    from monitor.overview.headlines import level_of, position_of

    if row is None:
        return "no value"
    return f"{position_of(headline, row)} {level_of(headline, row)} in {row.period}".lstrip()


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

    chosen, is_trial = _parse_settings(pairs(changes, "--set")), bool(changes or without)
    with opened() as (settings, database), step(f"Recomputing run {run}"):
        with database.reading() as connection:
            recorded = get_run(connection, run)
        comparison = reproduce.reproduce(
            database, settings, recorded, changes=chosen, without=without or ()
        )
    if listing is ListFormat.JSON:
        print_json(_reproduction_document(comparison, is_trial))
    else:
        _print_reproduction(comparison, is_trial)
    raise typer.Exit(0 if is_trial or comparison.agrees else 1)


def _parse_settings(changes: dict[str, str]) -> dict[str, Any]:
    """Settings from the pairs of `--set`.

    Dotted names become tables. A value is read as in TOML, where bare words are text too.
    """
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


def _reproduction_document(comparison: Reproduction, is_trial: bool) -> dict[str, Any]:
    return {
        "run": comparison.run.id,
        "trial": is_trial,
        "agrees": comparison.agrees,
        "compared": comparison.compared,
        "headlines": [_bridge_document(bridge) for bridge in comparison.headlines],
        "differences": [difference._asdict() for difference in comparison.differences],
        "differing_tables": list(comparison.differing_tables),
    }


def _print_reproduction(comparison: Reproduction, is_trial: bool) -> None:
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
    _print_bridges(comparison.headlines)
    if differences:
        print_table(differences[0]._fields, differences[:MOST_ROWS_SHOWN])
