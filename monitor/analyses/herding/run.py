"""The entry points of the herding analysis."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import timedelta

import pandas as pd

from monitor.analyses.contract import EntryPoints, Request, Result, Tables
from monitor.analyses.herding import calibration, extensions, indicators
from monitor.analyses.herding import tables as banks
from monitor.analyses.herding.notes import notes_on
from monitor.analyses.herding.panel import Completeness, Panel, panel_of
from monitor.analyses.herding.record import Details
from monitor.analyses.herding.rows import PeriodRows
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.signals import add_signals
from monitor.analyses.herding.stages import stages
from monitor.analyses.values import IndicatorRows
from monitor.core import periods
from monitor.kinds import Kind

GRACE_DAYS = 30


def compute(request: Request[HerdingSettings]) -> Result:
    history, settings = _history(request), request.settings
    notes = notes_on(history, settings)
    if request.signals_only:
        return _result(history, settings, _walk(history, None, settings), {}, notes)
    record = Details(history, calibration.stored_portfolios(request.calibration), settings)
    details = request.executor.map(indicators.quarter_detail, indicators.tasks(history, settings))
    rows = _walk(history, record, settings)
    for each in details:
        rows.include(each["values"])
    series = request.inputs.frame(Kind.SERIES)
    moves = extensions.co_movement(rows.frame(), series, settings.economy)
    banks.add_bank_values(rows, record.banks)
    subjects = moves["subject"] + "/" + moves["change"] + "/" + moves["series"]
    rows.add_many("co_movement", subjects, history.quarters[-1].period, moves["correlation"])
    if request.calibration:
        calibration.add_summary(rows, request.calibration)
    tables = {
        **record.tables(),
        **request.calibration,
        "co_movement": moves,
        "incomplete_quarters": _turnout_table(history.incomplete),
    }
    notes += (*extensions.missing_series(series, settings.economy),)
    return _result(history, settings, rows, tables, notes)


def calibrate(request: Request[HerdingSettings]) -> Result:
    history = _history(request)
    tables = calibration.calibrated_tables(history, request.settings, request.executor)
    rows = IndicatorRows("herding")
    calibration.add_summary(rows, tables)
    return _result(history, request.settings, rows, tables, calibration.summary_notes(tables))


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: HerdingSettings, dataset: str
) -> pd.Series:
    """Filings, mergers and the economy's quarters all become known some days after the quarter."""
    if kind == Kind.SERIES:
        ends = (pd.to_datetime(frame["period"]) + pd.offsets.QuarterEnd(0)).dt.normalize()
    else:
        labels = frame["period"].astype("str")
        ends = pd.to_datetime(
            labels.map({each: periods.last_day(each) for each in labels.unique()})
        )
    return ends + pd.Timedelta(days=settings.release_days)


def _history(request: Request[HerdingSettings]) -> Panel:
    sheets, mergers = map(request.inputs.frame, (Kind.BALANCE_SHEETS, Kind.MERGERS))
    return panel_of(sheets, mergers, request.settings)


def _walk(history: Panel, record: Details | None, settings: HerdingSettings) -> IndicatorRows:
    rows = IndicatorRows("herding")
    for stage in stages(history, settings):
        sheet = PeriodRows(rows, stage.quarter.period)
        add_signals(sheet, stage, history.names[sheet.period], settings)
        if record:
            record.add(sheet, stage)
    return rows


def _turnout_table(turnouts: Sequence[Completeness]) -> pd.DataFrame:
    types = {field.name: field.type for field in fields(Completeness)}
    return pd.DataFrame(map(asdict, turnouts), columns=list(types)).astype(types)


def _result(
    history: Panel,
    settings: HerdingSettings,
    rows: IndicatorRows,
    tables: Tables,
    notes: tuple[str, ...],
) -> Result:
    last = history.quarters[-1].period
    wait = timedelta(days=settings.release_days + GRACE_DAYS)
    return Result(
        values=rows.frame(),
        tables=tables,
        notes=notes,
        data_through=last,
        overdue_after=periods.last_day(periods.shift(last, 1)) + wait,
    )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
