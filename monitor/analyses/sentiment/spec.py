"""What the rest of the product knows of the lending-sentiment analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.analyses.contract import Analysis, Headline, Indicator
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

_INDEX = "net share of banks"
_INDICATORS = (
    ("dics", "", _INDEX, "Banks that eased loan spreads less those that tightened, -1 to 1."),
    ("easing_run", "", "quarters", "Successive surveys with net easing, up to this one."),
    (
        "tightening_chance",
        "",
        "probability",
        "The chance of a sharp tightening in this survey, as forecast at the end of the quarter"
        " before it, or on the latest day with data.",
    ),
    (
        "surprise",
        "",
        "probability",
        "The chance that the quarter-end forecast gave to a survey tighter than this one.",
    ),
    (
        "contribution",
        "<driver>",
        _INDEX,
        "What a driver adds to the forecast change of the index. The parts sum to that change.",
    ),
    (
        "forecast",
        "h<quarters ahead>/<mean or quantile>",
        _INDEX,
        "The current forecast of the index.",
    ),
    (
        "tightening_outlook",
        "h<quarters ahead>",
        "probability",
        "The chance that the index will then stand sharply below the latest survey.",
    ),
    (
        "forecast_update",
        "<mean, q05, q95 or tightening_chance>",
        f"{_INDEX}, or probability",
        "The next survey's forecast as it stood on each week since the last survey.",
    ),
    (
        "past_forecast",
        "<origin>/<mean, q05, q95 or crps>",
        _INDEX,
        "The forecast of this survey from earlier data only, and its score (lower is better).",
    ),
    (
        "rival_crps",
        "<origin>/<benchmark>",
        _INDEX,
        "The score of no change, AR(1) or Model 1 for the same survey.",
    ),
    (
        "forecast_record",
        "<origin>/<forecast>/<surveys, crps, coverage, gain or p_value>",
        "by statistic",
        "The mean score, the 90% band's coverage, and the default forecast's gain over a benchmark"
        " with its Diebold-Mariano p-value.",
    ),
    ("coefficient", "<model>/<term>", "by term", "An estimate on the whole sample."),
    ("standard_error", "<model>/<term>", "by term", "From the inverse Hessian."),
    ("log_likelihood", "<model>", "log density", "The maximum, on the whole sample."),
    ("aic", "<model>", "criterion", "Akaike's information criterion, with ν counted."),
    ("bic", "<model>", "criterion", "The Bayesian information criterion, with ν counted."),
    ("fitted_steps", "<model>", "steps", "How many steps between surveys were fitted."),
    ("no_estimate", "<model>", "text", "Why a model has no estimate."),
    (
        "validation_error",
        "<model>/<forward or backward>/<one-step, free-running or no-change>",
        _INDEX,
        "The root mean square error on the steps left out of the fit.",
    ),
    (
        "equilibrium",
        "<model>/<number>",
        _INDEX,
        "Where the index would rest, labelled stable or unstable. Whole sample.",
    ),
    (
        "tipping",
        "<model>/<recovery_rate, distance, barrier or pressure>",
        "by statistic",
        "How near the latest survey is to another equilibrium's pull. Whole sample.",
    ),
    (
        "selection",
        "<driver>/<important or weak>",
        "runs",
        "How many runs of Boruta confirmed a driver, or left it as weak. Whole sample.",
    ),
    ("reason", "<reason>", "index, easing positive", "A reason that banks give in the survey."),
)
_SIGNALS = ("dics", "easing_run", "tightening_chance", "surprise", "contribution")


def _check_series(frame: pd.DataFrame, settings: SentimentSettings, dataset: str) -> None:
    from monitor.analyses.sentiment.survey import check_file

    check_file(frame, settings.region(dataset))


ANALYSIS = Analysis(
    name="sentiment",
    title="Lending sentiment",
    settings=SentimentSettings,
    kinds=(Kind.SERIES,),
    indicators=tuple(
        Indicator(
            name=f"sentiment.{name}",
            subject=subject,
            unit=unit,
            meaning=meaning,
            signal=name in _SIGNALS,
        )
        for name, subject, unit, meaning in _INDICATORS
    ),
    headlines=(
        Headline(
            indicator="sentiment.dics",
            subject="",
            title="Net easing of loan spreads",
            sentence="In {period}, the share of banks that eased loan spreads less the share that"
            " tightened was {value:+.2f}.",
            number_format="+.2f",
            worrying="either",
        ),
        Headline(
            indicator="sentiment.tightening_chance",
            subject="",
            title="Chance of a sharp tightening",
            sentence="The forecast gives a {value:.0%} chance of a sharp tightening in the"
            " {period} survey.",
            number_format=".0%",
            parts="sentiment.contribution",
        ),
    ),
    calibrates=True,
    series=lambda settings, dataset: settings.region(dataset).series_names(),
    awaited_series=lambda settings, dataset: (settings.region(dataset).series,),
    datasets=lambda settings: tuple(name for name, one in settings.regions.items() if one.enabled),
    check_series=_check_series,
)
