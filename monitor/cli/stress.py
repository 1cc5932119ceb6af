"""`monitor stress`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from monitor.cli import common
from monitor.cli.common import ListFormat, Listing, opened, pairs, print_table
from monitor.core.clock import utc_now
from monitor.core.exporting import ExportTable, as_csv, as_json, as_workbook
from monitor.core.jobs import log
from monitor.errors import InputError, MonitorError
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

    from monitor.analyses.herding.stress import StressResult
    from monitor.settings import Settings
    from monitor.store.database import Database
    from monitor.store.inputs import StoredInputs

app = typer.Typer()

OBSERVED = (Kind.BALANCE_SHEETS, Kind.MERGERS, Kind.ENTITIES)
HEADINGS = ("scenario", "bank", "name", "side", "from", "flag", "what moved")


@app.command()
def stress(
    file: Annotated[Path, typer.Argument(help="The balance-sheet template, with `scenario`.")],
    dataset: Annotated[
        str | None, typer.Option("--dataset", "--name", help="Default: the system of these banks.")
    ] = None,
    column: common.Columns = None,
    date_order: common.DateOrder = None,
    decimal: common.Decimal = None,
    encoding: common.Encoding = None,
    sheet: common.Sheet = None,
    listing: Listing = ListFormat.TEXT,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write every row, as CSV or .xlsx.")
    ] = None,
) -> None:
    """Check projected balance sheets against each bank's past. Stores nothing."""
    from monitor.sources.options import ReadOptions
    from monitor.sources.reading import read

    options = ReadOptions(
        columns={**pairs(column, "--column")},
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    if output and output.resolve() == file.resolve():
        raise typer.BadParameter("that would overwrite the projections", param_hint="--output")
    reading = read(file, Kind.BALANCE_SHEETS, options)
    for note in reading.notes:
        log.warning("%s: %s", file.name, note)
    if reading.frame.empty:
        raise InputError(f"{file.name}: no balance sheet is left to assess.")
    with opened() as (settings, database):
        result = _assessed(database, settings, reading.frame, dataset)
    for note in result.notes:
        log.warning("%s", note)
    if result.projections.empty:
        raise InputError(f"{file.name}: no projection comes after an observed balance sheet.")
    _report(result, listing, output)


def _assessed(
    database: Database, settings: Settings, projected: pd.DataFrame, dataset: str | None
) -> StressResult:
    from monitor.analyses.herding import HerdingSettings, assess_projections

    systems = _systems(database, settings)
    name = _chosen(systems, set(projected["bank"]), dataset)
    chosen = settings.of_analysis("herding", name)
    assert isinstance(chosen, HerdingSettings)
    log.info("Comparing with the observed balance sheets of %s.", name)
    sheets, mergers, entities = map(systems[name].frame, OBSERVED)
    return assess_projections(
        sheets, projected, mergers=mergers, entities=entities, settings=chosen
    )


def _systems(database: Database, settings: Settings) -> dict[str, StoredInputs]:
    from monitor.engine.computing import stored_inputs
    from monitor.engine.planning import datasets, spec_at

    with database.reading() as connection:
        specs = [
            spec_at(connection, settings, "herding", name, utc_now())
            for name in datasets(connection, settings, "herding")
        ]
    return {spec.dataset: stored_inputs(database, spec) for spec in specs if spec}


def _chosen(systems: dict[str, StoredInputs], banks: set[str], asked: str | None) -> str:
    if not systems:
        raise MonitorError("No observed balance sheets are loaded to compare the projections with.")
    if asked and asked not in systems:
        raise MonitorError(f"There is no system {asked!r}. Choose from: {', '.join(systems)}.")
    holders = [
        name
        for name in ([asked] if asked else systems)
        if any(bank in banks for bank, _ in systems[name].digests(Kind.BALANCE_SHEETS))
    ]
    if not holders:
        raise MonitorError(f"None of these banks, such as {min(banks)}, has been observed there.")
    if len(holders) > 1:
        raise MonitorError(f"These banks are in {' and '.join(holders)}: choose with --dataset.")
    return holders[0]


def _report(result: StressResult, listing: ListFormat, output: Path | None) -> None:
    everything = ExportTable.of_frame(result.projections)
    if output:
        workbook = output.suffix.lower() == ".xlsx"
        output.write_bytes(as_workbook({"stress": everything}) if workbook else as_csv(everything))
    if listing is ListFormat.JSON:
        print(as_json(everything).decode(), end="")
    elif len(result.flagged):
        print_table(HEADINGS, _flags(result.projections))
    flagged, assessed = result.flagged["bank"].nunique(), result.projections["bank"].nunique()
    log.info("Flagged: %d of %d banks.", flagged, assessed)


def _flags(projections: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Each kind of flag once for a bank's side in a scenario, at the quarter when it is raised."""
    for key, rows in projections.groupby(["scenario", "bank", "side"], sort=False):
        for flag, words in (("changed_group", _new_group), ("outside_history", _large_move)):
            for row in rows[rows[flag]].head(1).itertuples():
                yield (*key[:2], row.name, row.side, row.period, words(row), _categories(row))


def _new_group(row: Any) -> str:
    return f"changes group: {row.observed_group} to {row.group}"


def _large_move(row: Any) -> str:
    stepped = row.step > row.step_limit
    size, limit = (row.step, row.step_limit) if stepped else (row.move, row.move_limit)
    return f"outside its history: moves {size:.3f}, at most {limit:.3f} before"


def _categories(row: Any) -> str:
    return f"{row.gained} {row.gain:+.1%}, {row.lost} {row.loss:+.1%}"
