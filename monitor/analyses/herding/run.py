"""The entry points of the herding analysis."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from datetime import timedelta

import pandas as pd

from monitor.analyses import values
from monitor.analyses.contract import EntryPoints, Request, Result, Tables
from monitor.analyses.herding import banks, calibration, detail, economy
from monitor.analyses.herding.completeness import Turnout
from monitor.analyses.herding.history import History, history_of
from monitor.analyses.herding.notes import notes_on
from monitor.analyses.herding.record import Record
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.stages import stages
from monitor.analyses.herding.watch import watched
from monitor.core import periods
from monitor.kinds import Kind

GRACE_DAYS = 30


def compute(request: Request[HerdingSettings]) -> Result:
    history, settings = _history(request), request.settings
    notes = notes_on(history, settings)
    if request.signals_only:
        return _result(history, settings, [_walk(history, None, settings)], {}, notes)
    record = Record(history, calibration.stored_portfolios(request.calibration), settings)
    details = request.executor.map(detail.quarter_detail, detail.tasks(history, settings))
    groups = values.combined([_walk(history, record, settings), *(d["values"] for d in details)])
    series = request.inputs.frame(Kind.SERIES)
    moves = economy.co_movement(groups, series, settings.economy)
    frames = [groups, *banks.bank_values(record.banks), _co_movement_values(moves, history)]
    if request.calibration:
        frames.append(values.from_rows(calibration.summary_sheet(request.calibration).rows))
    tables = {
        **record.tables(),
        **request.calibration,
        "co_movement": moves,
        "incomplete_quarters": _turnout_table(history.incomplete),
    }
    notes += (*economy.missing_series(series, settings.economy),)
    return _result(history, settings, frames, tables, notes)


def calibrate(request: Request[HerdingSettings]) -> Result:
    history = _history(request)
    tables = calibration.calibrated_tables(history, request.settings, request.executor)
    frames = [values.from_rows(calibration.summary_sheet(tables).rows)]
    return _result(history, request.settings, frames, tables, calibration.summary_notes(tables))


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


def _history(request: Request[HerdingSettings]) -> History:
    sheets, mergers = map(request.inputs.frame, (Kind.BALANCE_SHEETS, Kind.MERGERS))
    return history_of(sheets, mergers, request.settings)


def _walk(history: History, record: Record | None, settings: HerdingSettings) -> pd.DataFrame:
    frames, rows = [], []
    for stage in stages(history, settings):
        sheet = watched(stage, history.names[stage.quarter.period], settings)
        if record:
            record.add(sheet, stage)
        rows += sheet.rows
        if len(rows) > 100_000:  # tuples take several times the room of a frame
            frames.append(values.from_rows(rows))
            rows = []
    return values.combined([*frames, values.from_rows(rows)])


def _co_movement_values(moves: pd.DataFrame, history: History) -> pd.DataFrame:
    subjects = moves["subject"] + "/" + moves["change"] + "/" + moves["series"]
    last = history.quarters[-1].period
    return values.from_columns("herding.co_movement", subjects, last, moves["correlation"])


def _turnout_table(turnouts: Sequence[Turnout]) -> pd.DataFrame:
    types = {field.name: field.type for field in fields(Turnout)}
    return pd.DataFrame(map(asdict, turnouts), columns=list(types)).astype(types)


def _result(
    history: History,
    settings: HerdingSettings,
    frames: Sequence[pd.DataFrame],
    tables: Tables,
    notes: tuple[str, ...],
) -> Result:
    last = history.quarters[-1].period
    wait = timedelta(days=settings.release_days + GRACE_DAYS)
    return Result(
        values=values.combined(frames),
        tables=tables,
        notes=notes,
        data_through=last,
        overdue_after=periods.last_day(periods.shift(last, 1)) + wait,
    )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
