"""`monitor stress`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, cast

import typer

from monitor.cli import common
from monitor.cli.common import ListFormat, Listing, opened, pairs, print_table
from monitor.core.clock import utc_now
from monitor.core.exporting import ExportTable, as_csv, as_json, as_workbook
from monitor.core.jobs import log
from monitor.core.money import money
from monitor.errors import InputError, MonitorError
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

    from monitor.analyses.solvency import SolvencySettings
    from monitor.filings import BankColumns
    from monitor.settings import Settings
    from monitor.sources.options import ReadOptions
    from monitor.store.database import Database
    from monitor.store.inputs import StoredInputs

app = typer.Typer()

OBSERVED = (Kind.BALANCE_SHEETS, Kind.MERGERS, Kind.ENTITIES)
HEADINGS = ("scenario", "bank", "name", "side", "from", "flag", "what moved")
CAPITAL_HEADINGS = ("scenario", "bank", "name", "lowest in", "leverage", "minimum", "capital")
FAILING_HEADINGS = ("bank", "name", "leverage", "after", "economic", "shortfall", "it would")
MOST_SHOWN = 20

Report: TypeAlias = "tuple[pd.DataFrame, Callable[[], None]]"  # every row, and what prints the gist


@app.command()
def stress(
    file: Annotated[
        Path | None,
        typer.Argument(help="Projections: the balance-sheet template, with `scenario`."),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(help="One of the settings' to apply, or with a file, one of the file's."),
    ] = None,
    fit: Annotated[
        str | None,
        typer.Option(
            metavar="PERIOD",
            help="Print a scenario fitted to the three years after a December, or the `worst`.",
        ),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option("--dataset", "--name", help="The banking system, if it is in doubt."),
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
    """Apply a scenario, fit one, or check projected balance sheets. Stores nothing."""
    from monitor.sources.options import ReadOptions

    if bool(fit) == bool(file or scenario):
        raise typer.BadParameter("give --scenario NAME or a file of projections, or else --fit")
    options = ReadOptions(
        columns={**pairs(column, "--column")},
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    if file and output and output.resolve() == file.resolve():
        raise typer.BadParameter("that would overwrite the projections", param_hint="--output")
    projected = _read_projections(file, options, scenario) if file else None
    with opened() as (settings, database):
        systems = _systems(database, settings)
        name = _choose_system(systems, dataset, projected)
        if fit:
            _print_fitted(systems[name], _solvency_settings(settings, name), fit)
            return
        if projected is None:
            table, print_text = _apply_scenario(database, settings, name, scenario or "")
        else:
            table, print_text = _check_projections(systems[name], settings, name, projected)
    everything = ExportTable.of_frame(table)
    if output:
        workbook = output.suffix.lower() == ".xlsx"
        output.write_bytes(as_workbook({"stress": everything}) if workbook else as_csv(everything))
    if listing is ListFormat.JSON:
        print(as_json(everything).decode(), end="")
    else:
        print_text()


def _solvency_settings(settings: Settings, dataset: str) -> SolvencySettings:
    return cast("SolvencySettings", settings.of_analysis("solvency", dataset))


def _systems(database: Database, settings: Settings) -> dict[str, StoredInputs]:
    from monitor.engine.computing import stored_inputs
    from monitor.engine.planning import datasets, spec_at

    with database.reading() as connection:
        specs = [
            spec_at(connection, settings, "solvency", name, utc_now())
            for name in datasets(connection, settings, "solvency")
        ]
    return {spec.dataset: stored_inputs(database, spec) for spec in specs if spec}


def _choose_system(
    systems: dict[str, StoredInputs], asked: str | None, projected: pd.DataFrame | None
) -> str:
    """The one that is asked for, or the only one, or the only one that has the projected banks."""
    if not systems:
        raise MonitorError("No observed balance sheets are loaded.")
    if asked and asked not in systems:
        raise MonitorError(f"There is no system {asked!r}. Choose from: {', '.join(systems)}.")
    names = [asked] if asked else list(systems)
    if projected is not None:
        banks = set(projected["bank"])
        names = [
            name
            for name in names
            if systems[name].digests(Kind.BALANCE_SHEETS)["subject"].isin(banks).any()
        ]
        if not names:
            raise MonitorError(
                f"None of these banks, such as {min(banks)}, has been observed there."
            )
    if len(names) > 1:
        raise MonitorError(f"That could be {' or '.join(names)}: choose with --dataset.")
    return names[0]


def _print_fitted(inputs: StoredInputs, settings: SolvencySettings, start: str) -> None:
    from monitor.analyses.contract import InProcess
    from monitor.analyses.solvency.fitting import episode, fit, worst_start
    from monitor.filings import System

    system = System(inputs, settings, InProcess())
    start = worst_start(system) if start == "worst" else start
    print(fit(episode(system, start, settings), start).as_settings(f"after-{start}"), end="")


def _apply_scenario(database: Database, settings: Settings, dataset: str, name: str) -> Report:
    """Today's terms of a scenario, on the filings of the last refresh."""
    import pandas as pd

    from monitor.analyses.solvency.losses import Totals, apply
    from monitor.filings import BankColumns
    from monitor.store.published import Published

    scenarios, published = (
        _solvency_settings(settings, dataset).scenarios,
        Published.as_of(database),
    )
    if name not in scenarios:
        raise MonitorError(f"There is no scenario {name!r}. Choose from: {', '.join(scenarios)}.")
    if not (run := published.runs.get(("solvency", dataset))) or not run.data_through:
        raise MonitorError(f"No filings of {dataset} have been analysed. Run `monitor refresh`.")
    books = BankColumns.of(published.tables("solvency", dataset)["books"])
    banks, period = apply(scenarios[name], books), run.data_through
    if not banks.count:
        raise MonitorError(f"No bank of {dataset} files the items that {name} acts on.")
    table = pd.DataFrame({column: books[column] for column in ("bank", "name", "total_assets")})
    table = table.merge(pd.DataFrame(banks), how="left").assign(scenario=name, period=period)
    table = table.drop(columns=["no_loan_kinds", "bearable_loan_losses"])
    table = table.replace(math.inf, math.nan).sort_values("total_assets", ascending=False)
    currency = published.rows("solvency.loan_losses", dataset=dataset, period=period)[:1]
    amount = partial(money, currency=currency[0].label if currency else "")

    def print_text() -> None:
        totals, failing = Totals.of(banks), table[table["fails"].eq(True)]
        hindsight = ", with hindsight" * scenarios[name].has_hindsight(period)
        print(f"Under {name}, on the filings of {period} ({dataset}){hindsight}.")
        print("This is what would happen if, and no forecast.")
        breaches = (
            f"{totals.expected_breaches:,.1f} ({totals.fewest_breaches:,} to "
            f"{totals.most_breaches:,}), with {totals.breach_assets:.1%} of the assets"
        )
        figures = {
            "banks tested": f"{banks.count:,} of {books.count:,}",
            "loan losses": amount(totals.loan_losses),
            "losses on securities": amount(totals.securities_losses),
            "capital": f"from {totals.capital_before:.1%} to {totals.capital_after:.1%} of assets",
            "expected breaches": breaches,
            "shortfall": amount(totals.shortfall),
            "would not pass": f"{len(failing):,}, at these very rates",
        }
        print_table(("figure", "value"), figures.items())
        if len(failing):
            print("\nThe largest that would not pass:")
            print_table(FAILING_HEADINGS, _failing(BankColumns.of(failing.head(MOST_SHOWN))))

    return table, print_text


def _failing(banks: BankColumns) -> Iterator[tuple[Any, ...]]:
    from monitor.analyses.solvency.losses import verdict

    for row in range(banks.count):
        economic = banks["economic_capital_after"][row] / banks["total_assets"][row]
        shares = banks["leverage_ratio"][row], banks["leverage_ratio_after"][row], economic
        yield (
            *(banks["bank"][row], banks["name"][row], *(f"{share:.1%}" for share in shares)),
            *(money(short) if (short := banks["shortfall"][row]) else "", verdict(banks, row)),
        )


def _read_projections(file: Path, options: ReadOptions, scenario: str | None) -> pd.DataFrame:
    from monitor.sources.reading import read

    reading = read(file, Kind.BALANCE_SHEETS, options)
    for note in reading.notes:
        log.warning("%s: %s", file.name, note)
    if (projected := reading.frame).empty:
        raise InputError(f"{file.name}: no balance sheet is left to assess.")
    if "scenario" not in projected:
        return projected.assign(scenario=scenario or "projection")
    if scenario and scenario not in (names := sorted(set(projected["scenario"]))):
        raise InputError(f"{file.name} has no scenario {scenario!r}, only {', '.join(names)}.")
    return projected[projected["scenario"] == scenario] if scenario else projected


def _check_projections(
    inputs: StoredInputs, settings: Settings, dataset: str, projected: pd.DataFrame
) -> Report:
    """Their capital, and then the herding paper's check against each bank's past."""
    from monitor.analyses.herding import HerdingSettings, assess_projections
    from monitor.analyses.solvency.projections import KEY, projected_capital
    from monitor.filings.settings import US_SOURCES

    log.info("Comparing with the observed balance sheets of %s.", dataset)
    sheets, mergers, entities = map(inputs.frame, OBSERVED)
    herding = cast(HerdingSettings, settings.of_analysis("herding", dataset))
    moves = assess_projections(
        sheets, projected, mergers=mergers, entities=entities, settings=herding
    )
    for note in moves.notes:
        log.warning("%s", note)
    if moves.projections.empty:
        raise InputError("No projection comes after an observed balance sheet.")
    is_us = not US_SOURCES.isdisjoint(sheets["source"].unique())
    capital = projected_capital(projected, entities, _solvency_settings(settings, dataset), is_us)
    banks, below = capital["bank"].nunique(), capital[capital["shortfall"] > 0]["bank"].nunique()
    log.info("Below a minimum of capital: %d of %d banks.", below, banks)
    flagged, assessed = moves.flagged["bank"].nunique(), moves.projections["bank"].nunique()
    log.info("Flagged: %d of %d banks.", flagged, assessed)

    def print_text() -> None:
        print_table(CAPITAL_HEADINGS, _lowest_capital(capital))
        if flagged:
            print()
            print_table(HEADINGS, _flags(moves.projections))

    table = moves.projections.merge(capital.drop(columns="name"), how="outer", on=KEY)
    return table, print_text


def _lowest_capital(capital: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Each bank's worst period: all that do not meet the minimums, and the lowest of the rest."""
    ranked = capital.assign(meets=capital["shortfall"] == 0)
    ranked = ranked.sort_values(["meets", "leverage_ratio"]).drop_duplicates(["scenario", "bank"])
    for row in ranked.head(max(MOST_SHOWN, (~ranked["meets"]).sum())).to_dict("records"):
        key = (row[column] for column in ("scenario", "bank", "name", "period"))
        if math.isnan(row["shortfall"]):
            yield *key, "", "", "not tested: it has no capital filed"
        else:
            short = f"below a minimum, short by {money(row['shortfall'])}"
            ratios = (f"{row[name]:.1%}" for name in ("leverage_ratio", "leverage_minimum"))
            yield *key, *ratios, "meets its minimums" if row["meets"] else short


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
