"""The entry points of the lending-sentiment analysis."""

from datetime import timedelta

import pandas as pd

from monitor.analyses import values
from monitor.analyses.contract import EntryPoints, Request, Result
from monitor.analyses.sentiment import drivers, history, models, outlook, past, selection, survey
from monitor.analyses.sentiment.candidates import candidates
from monitor.analyses.sentiment.region import Region
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.analyses.sentiment.study import Findings, Study
from monitor.kinds import Kind

GRACE = timedelta(days=14)
# Recessions are dated long after they begin. Only charts read them.
RECESSION_DELAY = timedelta(days=365)


def compute(request: Request[SentimentSettings]) -> Result:
    study = Study.of(request)
    parts = [history.findings(study), outlook.findings(study), past.findings(study)]
    if not request.signals_only:
        found = candidates(study)
        chosen = selection.chosen(request.calibration, found, study.settings.selection.keep_share)
        parts.append(Findings(notes=found.notes))
        parts.append(selection.findings(request.calibration, found))
        parts.append(models.findings(study, found, chosen))
    return _result(study, parts)


def calibrate(request: Request[SentimentSettings]) -> Result:
    study = Study.of(request)
    found = candidates(study)
    tables = selection.calibrate(study, found)
    return _result(study, [Findings(notes=found.notes), selection.findings(tables, found)])


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: SentimentSettings, dataset: str
) -> pd.Series:
    region, dates = settings.region(dataset), pd.DatetimeIndex(frame["period"])
    days = dates.to_numpy("datetime64[us]", copy=True)
    for name, rows in frame.groupby("series", observed=True).indices.items():
        days[rows] = _released(str(name), dates[rows], region)
    return pd.Series(days, frame.index)


def _released(series: str, dates: pd.DatetimeIndex, region: Region) -> pd.DatetimeIndex:
    if series == region.recessions:
        return dates + RECESSION_DELAY
    readers = [*region.forecast_drivers.values(), *region.drivers.values()]
    driver = next((one for one in readers if one.enabled and one.series == series), None)
    if driver is None or series == region.series:
        return survey.released(dates.to_period("Q"), region)
    return drivers.release_days(dates, driver, region)


def _result(study: Study, parts: list[Findings]) -> Result:
    rows = ((f"sentiment.{row[0]}", *row[1:]) for part in parts for row in part.rows)
    next_release = survey.released(study.quarters[-1:].shift(1), study.region)[0]
    return Result(
        values=values.from_rows(rows),
        tables={name: table for part in parts for name, table in part.tables.items()},
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        data_through=str(study.quarters[-1]),
        overdue_after=(next_release + GRACE).date(),
    )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
