"""The analysis on plain frames, with no database."""

import pandas as pd

from monitor.analyses.contract import Request, Result, Tables
from monitor.analyses.inputs import Frames
from monitor.analyses.sentiment import estimation, run, survey
from monitor.analyses.sentiment.opinion import BASIC_MODELS, steps_of
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.errors import InputError, SettingsError
from monitor.kinds import Kind


def analyse(
    series: pd.DataFrame,
    region: str = "us",
    settings: SentimentSettings | None = None,
    calibration: Tables | None = None,
) -> Result:
    """Everything that a refresh computes, from a frame of series, period and value."""
    dates = pd.to_datetime(series["period"], format="mixed")
    request = Request(
        dataset=region,
        inputs=Frames({Kind.SERIES: series.assign(period=dates)}),
        settings=settings or SentimentSettings(),
        calibration=calibration or {},
    )
    return run.compute(request)


def fit_model(
    index: pd.Series,
    model: str = "model1",
    banks: int = 70,
    drivers: pd.DataFrame | None = None,
    likelihood: estimation.Likelihood = "quasi",
) -> estimation.OpinionFit:
    """One model's estimates. `index` lies in [-1, 1], by quarter or by date.

    A quarter's `drivers` are paired with the next quarter's index. Raises `FitError` if they
    are collinear or the fit does not converge.
    """
    if model not in BASIC_MODELS:
        raise SettingsError(f"There is no model {model!r}, only {', '.join(BASIC_MODELS)}.")
    opinion = _quarterly(index.rename(str(index.name or "The index")))
    if opinion.empty or not opinion.abs().max() <= 1:
        raise InputError("The index must have values, all between -1 and 1. Is it in per cent?")
    columns = None if drivers is None else drivers.apply(_quarterly)
    return estimation.fit(steps_of(opinion, BASIC_MODELS[model], banks, columns), likelihood)


def _quarterly(series: pd.Series) -> pd.Series:
    dates = series.index
    dates = dates.to_timestamp() if isinstance(dates, pd.PeriodIndex) else pd.to_datetime(dates)
    return survey.by_quarter(series.set_axis(dates).dropna())
