"""The forecast of every past survey from what was published before it, and what its errors teach.

The model is mixed with a forecast of no change, in the proportion that would have scored best so
far. Bands beyond the next quarter are widened until they would have covered nine outcomes in ten.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import drivers, estimation, survey
from monitor.analyses.sentiment.forecast import Distribution
from monitor.analyses.sentiment.information import (
    Forecast,
    InformationSet,
    RegionData,
    RegionResults,
    chance_limits,
    complete_pairs,
    forecast_from,
    sharp_limit,
    usual_move,
)
from monitor.analyses.sentiment.opinion import FitError, PeerTerms, Steps, grid, on_grid, propagate
from monitor.analyses.sentiment.scores import DEFAULT, HORIZONS, SUMMARY, summarise_scores
from monitor.analyses.sentiment.spec import CHANCES
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats

ORIGINS = ("release", "quarter-end")
STATISTICS = ("mean", "q05", "q95", "crps", "chance", "surprise")
OPINION = ("opinion", "The survey's own level")

HALF_LIFE = 12  # surveys, after which a past score counts half
PRIOR_SURVEYS = 4  # the belief in half and half is worth this many scores
COVERAGE = 0.9
FEWEST_FOR_WIDENING = 9  # with fewer errors, not even the largest is their ninth decile
LEAST_EFFECT = 0.005  # on the chance; a driver with less is not worth naming

Arrays = tuple[Floats, Floats, Floats]


@dataclass
class PastErrors:
    """What the forecasts scored so far say of the next one.

    The CRPS of a mixture with the weight w is w·A + (1 − w)·B − w(1 − w)·D, for the scores A and B
    of its parts and the squared distance D between their distribution functions. So the best
    weight over any surveys is ½ + Σ(B − A) / 2ΣD.
    """

    gain: float = 0.0  # Σ(B − A), discounted
    distance: float = 0.0  # ΣD, discounted
    distances: list[float] = field(default_factory=list)
    # For each forecast beyond the next quarter: its horizon, the position of its survey, and the
    # widening that would have covered it.
    misses: list[tuple[int, int, float]] = field(default_factory=list)

    @property
    def model_weight(self) -> float:
        if not any(self.distances):
            return 0.5
        prior = PRIOR_SURVEYS * sum(self.distances) / len(self.distances)
        return min(max(0.5 + self.gain / (2 * (self.distance + prior)), 0.0), 1.0)

    def widening(self, horizon: int, position: int) -> float:
        """For a forecast made in that quarter, from the errors at its horizon known by then.

        Those do not overlap, so their rank gives the coverage, as in conformal prediction.
        """
        needed = sorted(by for ahead, at, by in self.misses if ahead == horizon and at <= position)
        if len(needed) < FEWEST_FOR_WIDENING:
            return 1.0
        return max(needed[ceil(round(COVERAGE * (len(needed) + 1), 9)) - 1], 1.0)

    def learn(self, model: Distribution, unchanged: Distribution, outcome: float) -> None:
        ours, theirs = model.crps(outcome), unchanged.crps(outcome)
        halves = model.pooled(unchanged, 0.5).crps(outcome)
        self.distances.append(max(2 * (ours + theirs) - 4 * halves, 0.0))
        kept = 0.5 ** (1 / HALF_LIFE)
        self.gain = kept * self.gain + theirs - ours
        self.distance = kept * self.distance + self.distances[-1]


def add_record(results: RegionResults, data: RegionData) -> PastErrors:
    """Add each past survey's forecast and score, and the record that they make."""
    origins = ORIGINS[1:] if data.signals_only else ORIGINS
    gathered = {origin: data.information_on(_origin_days(data, origin)) for origin in origins}
    opinion, periods = data.index.to_numpy(), data.quarters.astype(str).tolist()
    positions = complete_pairs(opinion)[data.settings.fewest_training_steps :].tolist()
    known = [
        {at: whole.through(position) for at, whole in gathered.items()} for position in positions
    ]
    tasks = [_task(data, position, then) for position, then in zip(positions, known, strict=True)]
    errors, lines, longer = PastErrors(), [], []
    answers = data.executor.map(past_forecast, tasks)
    for position, then, task, answer in zip(positions, known, tasks, answers, strict=True):
        period, start, outcome = periods[position + 1], opinion[position], opinion[position + 1]
        weight, past = errors.model_weight, opinion[: position + 1]
        made = {name: Distribution(answer[name]) for name in answer if name != "effects"}
        unchanged = no_change(past)
        pooled = {at: made[at].pooled(unchanged, weight) for at in origins if at in made}
        benchmarks = (
            {}
            if data.signals_only
            else {"no-change": unchanged} | {n: made.get(n) for n in BENCHMARKS}
        )
        limit = sharp_limit(start, data.settings.sharp_fall)
        scored = {name: _scores_of(rival, outcome, limit) for name, rival in benchmarks.items()}
        for origin in origins:
            by_forecast = {DEFAULT: _scores_of(pooled.get(origin), outcome, limit)} | scored
            lines += [
                (period, origin, name, outcome, *scores) for name, scores in by_forecast.items()
            ]
        for horizon in task[1]:
            if (model := made.get(f"h{horizon}")) and np.isfinite(
                later := _at(opinion, position + horizon)
            ):
                mixed = model.pooled(no_change(past, horizon), weight)
                widened = mixed.widened(errors.widening(horizon, position))
                longer.append((horizon, widened.crps(later), widened.widening_to_cover(later) <= 1))
                errors.misses.append((horizon, position + horizon, mixed.widening_to_cover(later)))
        if latest := pooled.get("quarter-end"):
            effects = weight * answer["effects"]
            add_signals(results.rows, data, position, then["quarter-end"].names, latest, effects)
            results.rows.add("surprise", "", period, latest.chance_below(outcome))
            results.rows.add("model_weight", "", period, weight)
            errors.learn(made["quarter-end"], unchanged, outcome)
    record = pd.DataFrame(lines, columns=["period", "origin", "forecast", "outcome", *STATISTICS])
    failed = record[(record["forecast"] == DEFAULT) & record["mean"].isna()]
    if listed := ", ".join(failed["period"].unique()):
        results.notes.append(f"A past forecast did not converge, and is left out, for {listed}.")
    if lines and not data.signals_only:
        _add_scores(results, record)
        _add_longer_scores(results.rows, periods[-1], longer)
    return errors


def _task(data: RegionData, position: int, known: dict[str, InformationSet]) -> tuple[Any, ...]:
    """The arguments of `past_forecast` for one quarter.

    A forecast h quarters ahead is scored in every h-th quarter, so that none overlap.
    """
    quarter = data.quarters[position].ordinal
    horizons = () if data.signals_only else tuple(h for h in HORIZONS[1:] if quarter % h == 0)
    return (
        {origin: information.arrays for origin, information in known.items()},
        horizons,
        () if data.signals_only else tuple(BENCHMARKS),
        data.sources(known["quarter-end"].names),
        data.region.banks,
        data.settings.sharp_fall,
    )


def past_forecast(
    origins: dict[str, Arrays],
    horizons: tuple[int, ...],
    benchmarks: tuple[str, ...],
    sources: tuple[str, ...],
    banks: int,
    sharp_fall: float,
) -> Tables:
    """The task for one past quarter: the model's own forecasts, before any correction.

    Returns:
        Quantiles by origin, by longer horizon (`h2`) and by benchmark, and the `driver_effects`
        at the quarter's end as `effects`. A fit that fails is absent.
    """
    tables, latest = {}, origins["quarter-end"]
    for origin, arrays in origins.items():
        with suppress(FitError):
            forecast = forecast_from(*arrays, banks)
            tables[origin] = forecast.distribution().quantiles
            if arrays is latest:
                tables["effects"] = driver_effects(forecast, sources, sharp_fall)
    for horizon in horizons:
        with suppress(FitError):
            tables[f"h{horizon}"] = forecast_from(*latest, banks, horizon).distribution().quantiles
    for name in benchmarks:
        with suppress(FitError):
            tables[name] = BENCHMARKS[name](latest[0], banks).quantiles
    return tables


def driver_effects(forecast: Forecast, sources: tuple[str, ...], sharp_fall: float) -> Floats:
    """Each driver's effect on the model's own mean, and then each source's on each chance."""
    return np.append(forecast.mean_effects(), forecast.chance_effects(sources, sharp_fall))


def add_signals(
    rows: IndicatorRows,
    data: RegionData,
    position: int,
    names: tuple[str, ...],
    forecast: Distribution,
    effects: Floats,
) -> None:
    """Add what headlines and rules read of one forecast.

    Args:
        rows: Where to add them.
        data: The region.
        position: Of the quarter in which it was made, for the survey after.
        names: The drivers that it read.
        forecast: Its distribution.
        effects: Its `driver_effects`, times the model's weight.
    """
    period, start = str(data.quarters[position] + 1), float(data.index.iloc[position])
    rows.add("expected_dics", "", period, forecast.mean)
    on_mean, on_chances = effects[: len(names)].tolist(), effects[len(names) :]
    for name, effect in zip(names, on_mean, strict=True):
        rows.add("contribution", name, period, effect, data.titles[name])
    rows.add("contribution", OPINION[0], period, forecast.mean - start - sum(on_mean), OPINION[1])
    titles = {
        source: drivers.series_title(data.titles[name])
        for source, name in zip(data.sources(names), names, strict=True)
    }
    limits = chance_limits(start, data.settings.sharp_fall)
    for (chance, parts), limit, on_chance in zip(
        CHANCES.items(), limits, np.split(on_chances, len(CHANCES)), strict=True
    ):
        rows.add(chance, "", period, forecast.chance_below(limit))
        for (source, title), effect in zip(titles.items(), on_chance.tolist(), strict=True):
            if abs(effect) >= LEAST_EFFECT:
                rows.add(parts, source, period, effect, title)


def _origin_days(data: RegionData, origin: str) -> pd.DatetimeIndex:
    if origin == "release":
        return survey.released(data.quarters, data.region)
    return survey.last_days(data.quarters)


def _at(opinion: Floats, position: int) -> float:
    return float(opinion[position]) if position < len(opinion) else np.nan


def _scores_of(forecast: Distribution | None, outcome: float, limit: float) -> list[float]:
    """`STATISTICS`, which are NaN for a fit that failed."""
    if forecast is None:
        return [np.nan] * len(STATISTICS)
    band = [forecast.quantile(0.05), forecast.quantile(0.95)]
    chances = [forecast.chance_below(limit), forecast.chance_below(outcome)]
    return [forecast.mean, *band, forecast.crps(outcome), *chances]


def _add_scores(results: RegionResults, record: pd.DataFrame) -> None:
    rows, is_ours = results.rows, record["forecast"] == DEFAULT
    ours, others = record[is_ours].to_dict("list"), record[~is_ours].to_dict("list")
    for name in STATISTICS[:4]:
        subjects = [f"{origin}/{name}" for origin in ours["origin"]]
        rows.add_many("past_forecast", subjects, ours["period"], ours[name])
    subjects = [
        f"{at}/{name}" for at, name in zip(others["origin"], others["forecast"], strict=True)
    ]
    rows.add_many("rival_crps", subjects, others["period"], others["crps"])
    for line in summarise_scores(record).to_dict("records"):
        subjects = [f"{line['origin']}/{line['forecast']}/{name}" for name in SUMMARY]
        rows.add_many("forecast_record", subjects, ours["period"][-1], [line[n] for n in SUMMARY])
    results.tables["past-forecasts"] = record


def _add_longer_scores(
    rows: IndicatorRows, period: str, scores: list[tuple[int, float, bool]]
) -> None:
    for horizon in HORIZONS[1:]:
        if at_horizon := [line[1:] for line in scores if line[0] == horizon]:
            subjects = [f"h{horizon}/{name}" for name in SUMMARY[:3]]
            rows.add_many(
                "outlook_record", subjects, period, [len(at_horizon), *np.mean(at_horizon, axis=0)]
            )


def no_change(opinion: Floats, horizon: int = 1) -> Distribution:
    """The last survey again, give or take the usual move over `horizon` quarters."""
    return Distribution.normal(opinion[-1], usual_move(opinion, horizon))


def autoregression(opinion: Floats, banks: int) -> Distribution:
    """A linear autoregression of order one, with normal errors."""
    steps = _steps(opinion, banks)
    weights = np.linalg.lstsq(steps.terms, steps.end)[0]
    variance = np.sum((steps.end - steps.terms @ weights) ** 2) / (len(steps) - 2)
    return Distribution.normal(weights[0] + weights[1] * opinion[-1], np.sqrt(variance))


def model1(opinion: Floats, banks: int) -> Distribution:
    """The paper's Model 1 by quasi likelihood, run through the master equation."""
    log_nu, constant, peer = estimation.maximise(_steps(opinion, banks))
    pressure = constant + peer * grid(banks)[None, :]
    masses = propagate(on_grid(opinion[-1:], banks), pressure, np.exp(log_nu))
    return Distribution.on_grid(masses[0])


# Beside no change, which needs no fit.
BENCHMARKS: dict[str, Callable[[Floats, int], Distribution]] = {
    "ar1": autoregression,
    "model1": model1,
}


def _steps(opinion: Floats, banks: int) -> Steps:
    rows = complete_pairs(opinion)
    return Steps(
        form=PeerTerms(),
        banks=banks,
        names=("constant", "peer"),
        quarters=rows,
        start=opinion[rows],
        end=opinion[rows + 1],
        terms=np.column_stack([np.ones(len(rows)), opinion[rows]]),
    )
