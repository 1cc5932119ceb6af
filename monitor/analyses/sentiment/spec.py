"""What the rest of the product knows of the lending-sentiment analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.analyses.contract import Analysis, Facts, Headline, Indicator, Unit, WorryScale
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

# Of the index: a net fifth of banks tightening is about two standard errors of a survey of 70,
# and at a net half three banks tighten for each that eases, if all do one or the other.
MARKED, SEVERE = -0.2, -0.5

_INDEX = "net share of banks"
_INDICATORS = (
    (
        "dics",
        "",
        _INDEX,
        "Banks that eased loan spreads less those that tightened, -1 to 1."
        " The sign is opposite to that of the Fed's figure.",
    ),
    ("easing_run", "", "quarters", "Successive surveys with net easing, up to this one."),
    (
        "tightening_chance",
        "",
        "probability",
        "The chance of a sharp tightening in this survey, as forecast at the end of the quarter"
        " before it, or on the latest day with data.",
    ),
    (
        "stress_chance",
        "",
        "probability",
        "The chance, forecast likewise, of a sharp tightening or of an index below -0.5.",
    ),
    ("expected_dics", "", _INDEX, "The mean of that forecast."),
    ("model_weight", "", "share", "The model's weight in that forecast; no change has the rest."),
    (
        "chance_contribution",
        "<series>",
        "probability",
        "What each driver adds to the chance of a sharp tightening. It is the chance less that with"
        " the driver at its average.",
    ),
    ("sharp_tightening", "", "1 or 0", "Whether this survey was a sharp tightening."),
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
    (
        "outlook_record",
        "h<quarters ahead>/<surveys, crps or coverage>",
        "by statistic",
        "The same for past forecasts further ahead, taken so that they do not overlap.",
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
        "How near the latest survey is to another equilibrium's pull, if herding is significantly"
        " strong enough for one. Whole sample.",
    ),
    (
        "selection",
        "<driver>/<important or weak>",
        "runs",
        "How many runs of Boruta confirmed a driver, or left it as weak. Whole sample.",
    ),
    ("reason", "<reason>", "index, easing positive", "A reason that banks give in the survey."),
)
_SIGNALS = {
    *("dics", "easing_run", "tightening_chance", "stress_chance", "expected_dics"),
    *("model_weight", "surprise", "contribution", "chance_contribution"),
}


def _check_series(frame: pd.DataFrame, settings: SentimentSettings, dataset: str) -> None:
    from monitor.analyses.sentiment.survey import check_file

    check_file(frame, settings.region(dataset))


def _indicator(name: str, subject: str, unit: str, meaning: str) -> Indicator:
    is_effect = name == "chance_contribution"
    return Indicator(
        name=f"sentiment.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        signal=name in _SIGNALS,
        part_of="sentiment.tightening_chance" if is_effect else None,
        shown_as=Unit.POINTS
        if is_effect
        else Unit.PERCENT
        if unit == "probability"
        else Unit.NUMBER,
    )


def net_share(index: float) -> str:
    """The index in words, such as "a net 35% of banks tightening"."""
    if round(index, 2) == 0:
        return "as many banks easing as tightening"
    return f"a net {abs(index):.0%} of banks {'easing' if index > 0 else 'tightening'}"


def _survey(facts: Facts) -> str:
    return f"The {facts.period} survey shows {net_share(facts.value)} their loan spreads."


def _forecast(facts: Facts) -> str:
    chance = "under 1%" if facts.value < 0.005 else f"{facts.value:.0%}"
    sharp = f"The chance of a sharp tightening in the {facts.period} survey is {chance}"
    level, stress = (
        facts.beside(f"sentiment.{name}") for name in ("expected_dics", "stress_chance")
    )
    if not (level and stress):
        return f"{sharp}."
    expected = f"The forecast is {net_share(level.value)} their loan spreads"
    if stress.value - facts.value < 0.05:
        return f"{sharp}. {expected}."
    return (
        f"Lending is already tight. {expected} in the {facts.period} survey. The chance that a net"
        f" half or more tighten is {min(stress.value, 0.99):.0%}, and that of a further sharp"
        f" tightening {chance}."
    )


ANALYSIS = Analysis(
    name="sentiment",
    title="Lending sentiment",
    settings=SentimentSettings,
    kinds=(Kind.SERIES,),
    indicators=tuple(_indicator(*each) for each in _INDICATORS),
    headlines=(
        Headline(
            indicator="sentiment.dics",
            subject="",
            title="Net easing of loan spreads",
            sentence=_survey,
            unit=Unit.PERCENT,
            decimals=0,
            # No reading is low: easing is what comes before a tightening.
            worry=WorryScale(worse="low", bands=(-1.0, -MARKED, -SEVERE)),
        ),
        Headline(
            indicator="sentiment.tightening_chance",
            subject="",
            title="Chance of a sharp tightening",
            sentence=_forecast,
            unit=Unit.PERCENT,
            decimals=0,
            # An index near -1 cannot fall sharply, which is no comfort.
            worry=WorryScale(indicator="sentiment.stress_chance", bands=(0.05, 0.25, 0.5)),
            behind=("sentiment.chance_contribution",),
        ),
    ),
    calibrates=True,
    series=lambda settings, dataset: settings.region(dataset).series_names(),
    awaited_series=SentimentSettings.awaited_series,
    datasets=lambda settings: tuple(name for name, one in settings.regions.items() if one.enabled),
    check_series=_check_series,
)
