"""The entry points of the lending-sentiment analysis."""

from datetime import timedelta

import pandas as pd

from monitor.analyses.contract import EntryPoints, Request, Result
from monitor.analyses.sentiment import drivers, indicators, models, outlook, record, survey
from monitor.analyses.sentiment.information import RegionData, RegionResults
from monitor.analyses.sentiment.models import candidates
from monitor.analyses.sentiment.settings import Region, SentimentSettings
from monitor.kinds import Kind

GRACE = timedelta(days=14)
# Recessions are dated long after they begin. Only charts read them.
RECESSION_DELAY = timedelta(days=365)


def compute(request: Request[SentimentSettings]) -> Result:
    """One region's index, forecasts and their record, and the paper's models."""
    data, results = RegionData.of(request), RegionResults()
    indicators.add_survey(results, data)
    outlook.add_outlook(results, data, record.add_record(results, data))
    if not request.signals_only:
        offered = candidates(data)
        results.notes.extend(offered.notes)
        models.add_selection(results, request.calibration, offered)
        keep_share = data.settings.selection.keep_share
        selected = models.selected_drivers(request.calibration, offered, keep_share)
        models.add_models(results, data, offered, selected)
    return _result(data, results)


def calibrate(request: Request[SentimentSettings]) -> Result:
    """Boruta's selection of drivers, which later runs reuse."""
    data = RegionData.of(request)
    offered = candidates(data)
    results = RegionResults(notes=offered.notes)
    models.add_selection(results, models.selection_table(data, offered), offered)
    return _result(data, results)


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: SentimentSettings, dataset: str
) -> pd.Series:
    """The day on which each observation is first published, by its series' release lag."""
    region, dates = settings.region(dataset), pd.DatetimeIndex(frame["period"])
    days = dates.to_numpy("datetime64[us]", copy=True)
    for name, rows in frame.groupby("series", observed=True).indices.items():
        days[rows] = _series_release_days(str(name), dates[rows], region)
    return pd.Series(days, frame.index)


def _series_release_days(series: str, dates: pd.DatetimeIndex, region: Region) -> pd.DatetimeIndex:
    if series == region.recessions:
        return dates + RECESSION_DELAY
    readers = [*region.forecast_drivers.values(), *region.drivers.values()]
    driver = next(
        (driver for driver in readers if driver.enabled and driver.series == series), None
    )
    if driver is None or series in region.surveys:
        return survey.released(dates.to_period("Q"), region)
    return drivers.release_days(dates, driver, region)


def _result(data: RegionData, results: RegionResults) -> Result:
    next_release = survey.released(data.quarters[-1:].shift(1), data.region)[0]
    return Result(
        values=results.rows.frame(),
        tables=results.tables,
        notes=tuple(dict.fromkeys(results.notes)),
        data_through=str(data.quarters[-1]),
        overdue_after=(next_release + GRACE).date(),
    )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
