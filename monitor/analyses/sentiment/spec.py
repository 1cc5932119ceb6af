"""What the rest of the product knows of the lending-sentiment analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from monitor.analyses.contract import (
    Analysis,
    Facts,
    Headline,
    Indicator,
    Unit,
    WorryScale,
    default_rules,
)
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.kinds import Kind

if TYPE_CHECKING:
    import pandas as pd

# Of the index: a net fifth of banks tightening is about two standard errors of a survey of 70,
# and at a net half three banks tighten for each that eases, if all do one or the other.
MARKED, SEVERE = -0.2, -0.5
# An easing is long from this many surveys in a row, and its mean is then judged by the same marks.
LONG_RUN = default_rules("monitor.analyses.sentiment")["sentiment-long-easing"]["above"] + 1
# Of the chance: under one in twenty is low, its alert is raised, and more likely than not is high.
CHANCE = WorryScale.of_rule(
    "sentiment", "sentiment-sharp-tightening-likely", lambda above: (min(0.05, above), above, 0.5)
)
# Each chance that is forecast, with the indicator of its drivers' effects.
CHANCES = {"tightening_chance": "chance_contribution", "stress_chance": "stress_contribution"}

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
    ("long_easing", "", _INDEX, "The mean of the last eight surveys if all eased, or else 0."),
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
        "The chance, forecast likewise, of a sharp or a severe tightening (an index below -0.5).",
    ),
    ("expected_dics", "", _INDEX, "The mean of that forecast."),
    ("model_weight", "", "share", "The model's weight in that forecast; no change has the rest."),
    (
        "chance_contribution",
        "<series>",
        "probability",
        "What each driver adds to the chance of a sharp tightening, against that with the driver at"
        " its average.",
    ),
    (
        "stress_contribution",
        "<series>",
        "probability",
        "What each driver adds to the chance of a sharp or severe tightening.",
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
    *("dics", "easing_run", "long_easing", "tightening_chance", "stress_chance"),
    *("expected_dics", "model_weight", "surprise", "contribution", *CHANCES.values()),
}


def _check_series(frame: pd.DataFrame, settings: SentimentSettings, dataset: str) -> None:
    from monitor.analyses.sentiment.survey import check_file

    check_file(frame, settings.region(dataset))


def _indicator(name: str, subject: str, unit: str, meaning: str) -> Indicator:
    whole = next((chance for chance, parts in CHANCES.items() if parts == name), None)
    is_share = unit in ("probability", "share", _INDEX)
    is_effect = name.endswith("contribution")
    return Indicator(
        name=f"sentiment.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        signal=name in _SIGNALS,
        part_of=whole and f"sentiment.{whole}",
        shown_as=Unit.POINTS if is_effect else Unit.PERCENT if is_share else Unit.NUMBER,
        named_as="Raising the chance most" if whole else Indicator.named_as,
    )


def net_share(index: float) -> str:
    """The index in words, such as "a net 35% of banks tightening"."""
    if round(index, 2) == 0:
        return "as many banks easing as tightening"
    return f"a net {abs(index):.0%} of banks {'easing' if index > 0 else 'tightening'}"


def chance_in_words(chance: float) -> str:
    """A forecast's chance, which is never called certain or impossible."""
    return Unit.PERCENT.level(min(max(chance, 0.001), 0.999), 0)


def _survey(facts: Facts) -> str:
    return f"The {facts.period} survey shows {net_share(facts.value)} their loan spreads."


def _easing(facts: Facts) -> str:
    surveys = f"the {LONG_RUN} surveys to {facts.period}"
    if not facts.value:
        return f"Not all of {surveys} showed a net easing."
    return f"All {surveys} showed a net easing, by {facts.value:.0%} of banks on average."


def _easing_fact(facts: Facts) -> str:
    quarters = facts.value_of("sentiment.easing_run")
    return f"Banks have cut their loan spreads for {quarters:.0f} quarters in a row"


def _stress_fact(facts: Facts) -> str:
    return f"The chance of a sharp or severe tightening is {chance_in_words(facts.value)}"


def _sharp(facts: Facts) -> str:
    chance = chance_in_words(facts.value)
    return f"The chance of a sharp tightening in the {facts.period} survey is {chance}."


def _stress(facts: Facts) -> str:
    """The sentence on the chance of stress.

    Where lending is tight already, a severe reading is nearer than a sharp fall.
    """
    index = facts.value_of("sentiment.expected_dics")
    expected = f"The forecast is {net_share(index)} their loan spreads."
    if facts.value <= facts.value_of("sentiment.tightening_chance"):
        return f"{_sharp(facts)} {expected}"
    return (
        f"Lending is already tight, and the chance that a net half or more of banks tighten in the "
        f"{facts.period} survey is {chance_in_words(facts.value)}. {expected}"
    )


ANALYSIS = Analysis(
    name="sentiment",
    title="Lending sentiment",
    settings=SentimentSettings,
    kinds=(Kind.SERIES,),
    indicators=tuple(_indicator(*row) for row in _INDICATORS),
    headlines=(
        Headline(
            indicator="sentiment.dics",
            subject="",
            title="Banks easing minus banks tightening",
            sentence=_survey,
            fact=lambda facts: "Banks are widening their loan spreads",
            precedence=30,
            unit=Unit.PERCENT,
            decimals=0,
            # No reading is low: easing is what comes before a tightening.
            worry=WorryScale(worse="low", bands=(-1.0, -MARKED, -SEVERE)),
        ),
        Headline(
            indicator="sentiment.long_easing",
            subject="",
            title="A long, broad easing",
            sentence=_easing,
            fact=_easing_fact,
            precedence=30,
            unit=Unit.PERCENT,
            decimals=0,
            worry=WorryScale(bands=(0, -MARKED, -SEVERE)),
        ),
        Headline(
            indicator="sentiment.stress_chance",
            subject="",
            title="Chance of a sharp or severe tightening",
            sentence=_stress,
            fact=_stress_fact,
            precedence=31,
            unit=Unit.PERCENT,
            decimals=0,
            worry=CHANCE,
            behind=("sentiment.stress_contribution",),
        ),
        # No colour: an index near -1 cannot fall sharply, which is no comfort.
        Headline(
            indicator="sentiment.tightening_chance",
            subject="",
            title="Chance of a sharp tightening",
            sentence=_sharp,
            unit=Unit.PERCENT,
            decimals=0,
            behind=("sentiment.chance_contribution",),
            specialist=True,
        ),
    ),
    calibrates=True,
    series=lambda settings, dataset: settings.region(dataset).series_names(),
    awaited_series=SentimentSettings.awaited_series,
    datasets=lambda settings: tuple(
        name for name, region in settings.regions.items() if region.enabled
    ),
    check_series=_check_series,
)
