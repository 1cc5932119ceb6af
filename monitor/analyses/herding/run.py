"""The entry points of the herding analysis."""

import numpy as np
import pandas as pd

from monitor.analyses.contract import EntryPoints, Request, Result, Tables
from monitor.analyses.herding import calibration, extensions, indicators, signals
from monitor.analyses.herding.absence import add_companions, call_roll
from monitor.analyses.herding.changes import Comparison, compare
from monitor.analyses.herding.groups import Placement
from monitor.analyses.herding.indicators import HerdingRows
from monitor.analyses.herding.movements import lasting_switches
from monitor.analyses.herding.panel import Panel, panel_of
from monitor.analyses.herding.portfolios import SIDES
from monitor.analyses.herding.settings import HerdingSettings
from monitor.core.periods import QUARTER, YEAR
from monitor.filings import system
from monitor.kinds import Kind


def compute(request: Request[HerdingSettings]) -> Result:
    """The indicators and tables of one banking system."""
    panel = panel_of(request.inputs, request.settings, request.executor)
    rows = HerdingRows(panel)
    with_absent = call_roll(rows, panel)
    placed = Placement.of(panel)
    step = compare(placed, np.arange(len(panel.periods)) - 1)
    year = compare(placed, panel.periods_before(YEAR))
    tables = signals.group_signals(step, year)
    leads = signals.add_signals(rows, step, year, tables)
    lasting = {side: lasting_switches(step, side) for side in SIDES}
    for side in SIDES:
        signals.add_switch_signals(rows, step, side, lasting[side])
    add_companions(rows, tables, with_absent)
    if request.signals_only:
        return _result(panel, rows, {}, panel.notes)

    earlier = panel.periods_before(QUARTER)
    quarter = step if np.array_equal(earlier, step.earlier) else compare(placed, earlier)
    indicators.add_changes(rows, "quarter", quarter)
    indicators.add_changes(rows, "year", year)
    indicators.add_chained_energies(rows, step)
    extensions.add_pro_forma_energies(rows, panel)
    moving = extensions.add_moving_energies(rows, placed)
    new = {side: extensions.new_groups(placed, side) for side in SIDES}
    frames = indicators.event_tables(step, lasting, new) | dict(request.calibration)
    for side in SIDES:
        sizes = np.bincount(placed.filings.period[new[side]], minlength=len(panel.periods))
        rows.add_many("new_group_size", side.name, panel.periods, sizes)
        frames[f"model/{side.name}"] = indicators.portfolio_table(side, panel.portfolios[side.name])
        frames[f"moving/{side.name}"] = indicators.portfolio_table(side, moving[side.name])
    frames["co_movement"], missing = _co_movement(rows, quarter, year, request)
    figures = _bank_figures(rows, placed, request) | indicators.lead_columns(year, leads)
    frames |= indicators.bank_tables(quarter, year, figures)
    del step, quarter, year  # which take as much room as the rows that follow
    indicators.add_levels(rows, placed)
    return _result(panel, rows, frames, (*panel.notes, *missing))


def calibrate(request: Request[HerdingSettings]) -> Result:
    """The calibrated portfolios of one banking system, with their summary."""
    panel = panel_of(request.inputs, request.settings, request.executor)
    rows, tables = HerdingRows(panel), calibration.calibrated_tables(panel, request.executor)
    calibration.add_summary(rows, tables)
    return _result(panel, rows, tables, calibration.summary_notes(tables))


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: HerdingSettings, dataset: str
) -> pd.Series:
    """The economy's quarters become known with the filings, `release_days` after they end."""
    if kind != Kind.SERIES:
        return system.release_dates(kind, frame, settings, dataset)
    ends = (pd.to_datetime(frame["period"]) + pd.offsets.QuarterEnd(0)).dt.normalize()
    return ends + pd.Timedelta(days=settings.release_days)


def _bank_figures(
    rows: HerdingRows, placed: Placement, request: Request[HerdingSettings]
) -> indicators.Columns:
    """Figures that are published as groups' means, and kept for each bank in its table."""
    columns: indicators.Columns = {
        "diversify_energy": extensions.diversify_energy(placed),
        "return_on_assets": extensions.return_on_assets(placed.panel),
    }
    for name, values in columns.items():
        rows.add_groups(name, None, placed.groups.weighted(values, np.ones(len(values))))
    if request.calibration:
        portfolios = calibration.stored_portfolios(request.calibration)
        calibrated = Placement.of(placed.panel, portfolios=portfolios)
        indicators.add_group_energies(rows, "calibrated_energy", calibrated)
        calibration.add_summary(rows, request.calibration)
        columns |= indicators.places(calibrated, "calibrated_")
    return columns


def _co_movement(
    rows: HerdingRows, quarter: Comparison, year: Comparison, request: Request[HerdingSettings]
) -> tuple[pd.DataFrame, list[str]]:
    """Its table, and a note if a series is not loaded."""
    panel, series = year.later.panel, request.inputs.frame(Kind.SERIES)
    economy, loaded = (
        request.settings.economy.series(is_us=panel.is_us),
        {*series["series"].unique()},
    )
    present = {role: name for role, name in economy.items() if name in loaded}
    table = extensions.co_movement(quarter, year, series, present)
    subjects = table["subject"] + "/" + table["change"] + "/" + table["series"]
    rows.add_many("co_movement", subjects, panel.periods[-1], table["correlation"])
    absent = ", ".join(sorted({*economy.values()} - loaded))
    return table, [f"No co-movement with {absent}: not loaded."] if absent else []


def _result(panel: Panel, rows: HerdingRows, tables: Tables, notes: tuple[str, ...]) -> Result:
    return Result(
        values=rows.frame(),
        tables=tables,
        notes=notes,
        data_through=panel.periods[-1],
        overdue_after=panel.settings.overdue_after(panel.periods.tolist()),
    )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
