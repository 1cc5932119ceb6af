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
    """Analyse one region, as a refresh does (the opinion model of "Lending sociodynamics").

    Args:
        series: The columns `series`, `period` (a date) and `value`, for the survey and its drivers.
        region: A name in the settings' `regions`.
        settings: By default those of an empty `[sentiment]`.
        calibration: The tables of a calibration, for the model with selected drivers.

    Returns:
        The indicator values, the tables that `what_if` and the charts read, and notes.

    Raises:
        InputError: If the survey is out of range or in another unit.
        TooLittleDataError: If the survey is not among the series.
    """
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
    """Estimate one of the paper's opinion models by maximum likelihood.

    Args:
        index: The share of banks that eased less the share that tightened, in [-1, 1], by quarter
            or by date.
        model: `model1`, `model2` (peers split by sign) or `model3` (and the survey before).
        banks: How many answer the survey: the paper's 2N.
        drivers: A column a driver, indexed like `index`. A quarter's drivers are paired with the
            next quarter's index.
        likelihood: `quasi` for one normal step a quarter, or `exact` for the master equation.

    Returns:
        The estimates, with ν a year, their standard errors, and the log-likelihood.

    Raises:
        FitError: If terms are collinear, steps are too few, or the fit does not converge.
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
