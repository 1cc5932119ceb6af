"""The forecast of every past survey, from what was published before it, beside benchmarks."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import estimation, information, master, survey
from monitor.analyses.sentiment.forecast import Distribution
from monitor.analyses.sentiment.information import RegionData, RegionResults, complete_pairs
from monitor.analyses.sentiment.opinion import FitError, PeerTerms, Steps
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats

ORIGINS = ("release", "quarter-end")
STATISTICS = ("mean", "q05", "q95", "crps", "chance", "surprise")
OPINION = ("opinion", "Opinion alone")

Arrays = tuple[Floats, Floats, Floats]

DEFAULT = "default"
SUMMARY = ("surveys", "crps", "coverage", "gain", "p_value")
FEWEST_FOR_TEST = 8


def add_record(results: RegionResults, data: RegionData) -> None:
    """Add each past survey's forecast and score, and the record that they make."""
    origins = ORIGINS[1:] if data.signals_only else ORIGINS
    benchmarks = () if data.signals_only else tuple(BENCHMARKS)
    gathered = [data.information_on(_origin_days(data, origin)) for origin in origins]
    opinion, settings = gathered[0].opinion, data.settings
    positions = information.complete_pairs(opinion)[settings.fewest_training_steps :]
    known = [[one.through(position) for one in gathered] for position in positions]
    shared = (benchmarks, data.region.banks, settings.sharp_fall)
    tasks = [
        (tuple(one.arrays for one in then), float(opinion[position + 1]), *shared)
        for position, then in zip(positions, known, strict=True)
    ]
    answers = data.executor.map(past_forecast, tasks)
    periods = list(data.quarters[positions + 1].astype(str))
    titles = information.driver_titles(data.region)
    lines: list[tuple[Any, ...]] = []
    for period, then, task, answer in zip(periods, known, tasks, answers, strict=True):
        scores, parts = np.split(answer["numbers"], [len(STATISTICS) * len(origins + benchmarks)])
        table = dict(zip(origins + benchmarks, scores.reshape(-1, len(STATISTICS)), strict=True))
        add_contributions(results.rows, period, then[-1].names, parts, titles)
        for origin in origins:
            lines.append((period, origin, DEFAULT, task[1], *table[origin]))
            lines += [
                (period, origin, benchmark, task[1], *table[benchmark]) for benchmark in benchmarks
            ]
    record = pd.DataFrame(lines, columns=["period", "origin", "forecast", "outcome", *STATISTICS])
    _add_scores(results, record, data.signals_only)


def past_forecast(
    origins: tuple[Arrays, ...],
    outcome: float,
    benchmarks: tuple[str, ...],
    banks: int,
    fall: float,
) -> Tables:
    """`STATISTICS` for each origin and benchmark, then the last origin's contributions.

    They are one array, which is the quickest thing to remember. A failed fit is NaN.
    """
    opinion = origins[0][0]
    scores = np.full((len(origins) + len(benchmarks), len(STATISTICS)), np.nan)
    for row, arrays in enumerate(origins):
        parts = np.full(len(arrays[2]) + 1, np.nan)
        with suppress(FitError):
            forecast = information.forecast_from(*arrays, banks)
            distribution = forecast.distribution()
            scores[row] = _scored(distribution, opinion[-1], outcome, fall)
            parts = contributions(forecast, distribution)
    for row, benchmark in enumerate(benchmarks, len(origins)):
        with suppress(FitError):
            scores[row] = _scored(BENCHMARKS[benchmark](opinion, banks), opinion[-1], outcome, fall)
    return {"numbers": np.concatenate([scores.ravel(), parts])}


def contributions(forecast: information.Forecast, distribution: Distribution) -> Floats:
    """Each driver's part in the forecast change, then what opinion alone would do."""
    parts = forecast.contributions()
    return np.append(parts, distribution.mean - forecast.model.opinion - parts.sum())


def add_contributions(
    rows: IndicatorRows, period: str, names: tuple[str, ...], parts: Floats, titles: dict[str, str]
) -> None:
    labelled = [*((name, titles[name]) for name in names), OPINION]
    for (name, title), part in zip(labelled, parts, strict=True):
        if np.isfinite(part):
            rows.add("contribution", name, period, part, title)


def _origin_days(data: RegionData, origin: str) -> pd.DatetimeIndex:
    if origin == "release":
        return survey.released(data.quarters, data.region)
    return survey.last_days(data.quarters)


def _scored(forecast: Distribution, opinion: float, outcome: float, fall: float) -> list[float]:
    band = [forecast.quantile(0.05), forecast.quantile(0.95)]
    chance = information.sharp_tightening(forecast, opinion, fall)
    return [forecast.mean, *band, forecast.crps(outcome), chance, forecast.chance_below(outcome)]


def _add_scores(results: RegionResults, record: pd.DataFrame, signals_only: bool) -> None:
    rows, ours = results.rows, record[record["forecast"] == DEFAULT]
    latest = ours[ours["origin"] == "quarter-end"]
    rows.add_many("tightening_chance", "", latest["period"], latest["chance"])
    rows.add_many("surprise", "", latest["period"], latest["surprise"])
    if failed := ", ".join(ours.loc[ours["mean"].isna(), "period"].unique()):
        results.notes.append(f"A past forecast did not converge, and is left out, for {failed}.")
    if signals_only or record.empty:
        return
    for name in STATISTICS[:4]:
        rows.add_many("past_forecast", ours["origin"] + f"/{name}", ours["period"], ours[name])
    others = record[record["forecast"] != DEFAULT]
    rows.add_many("rival_crps", _subjects(others), others["period"], others["crps"])
    scores, last = summarise_scores(record), record["period"].iloc[-1]
    for name in SUMMARY:
        rows.add_many("forecast_record", _subjects(scores) + f"/{name}", last, scores[name])
    results.tables["past-forecasts"] = record


def _subjects(table: pd.DataFrame) -> pd.Series:
    return table["origin"] + "/" + table["forecast"]


def no_change(opinion: Floats, banks: int) -> Distribution:
    return Distribution.normal(opinion[-1], np.sqrt(np.nanmean(np.diff(opinion) ** 2)))


def autoregression(opinion: Floats, banks: int) -> Distribution:
    steps = _steps(opinion, banks)
    weights = np.linalg.lstsq(steps.terms, steps.end)[0]
    variance = np.sum((steps.end - steps.terms @ weights) ** 2) / (len(steps) - 2)
    return Distribution.normal(weights[0] + weights[1] * opinion[-1], np.sqrt(variance))


def model1(opinion: Floats, banks: int) -> Distribution:
    log_nu, constant, peer = estimation.maximise(_steps(opinion, banks))
    pressure = constant + peer * master.grid(banks)[None, :]
    masses = master.propagate(master.on_grid(opinion[-1:], banks), pressure, np.exp(log_nu))
    return Distribution.on_grid(masses[0])


BENCHMARKS: dict[str, Callable[[Floats, int], Distribution]] = {
    "no-change": no_change,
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


def summarise_scores(record: pd.DataFrame) -> pd.DataFrame:
    """`SUMMARY` by origin and forecast, from rows of the table "past-forecasts".

    `gain` is the share by which the default's CRPS is lower, on the surveys that both forecast.
    """
    lines = []
    for origin, rows in record.dropna(subset="crps").groupby("origin", sort=False):
        ours = rows[rows["forecast"] == DEFAULT].set_index("period")["crps"]
        for name, own in rows.groupby("forecast", sort=False):
            covered = own["outcome"].between(own["q05"], own["q95"]).mean()
            theirs = own.set_index("period")["crps"]
            contest = (np.nan, np.nan) if name == DEFAULT else _contest(ours, theirs)
            lines.append((origin, name, len(own), theirs.mean(), covered, *contest))
    return pd.DataFrame(lines, columns=["origin", "forecast", *SUMMARY])


def diebold_mariano(differences: Floats) -> float:
    """The two-sided p-value of no difference in mean score.

    The variance is Newey and West's, since crises bring runs of large errors.
    """
    count = len(differences)
    if count < FEWEST_FOR_TEST or np.ptp(differences) == 0:
        return np.nan
    centred, lags = differences - differences.mean(), int(count ** (1 / 3))
    products = np.array([centred[lag:] @ centred[: count - lag] for lag in range(lags + 1)])
    long_run = 2 * products @ (1 - np.arange(lags + 1) / (lags + 1)) - products[0]
    statistic = differences.mean() / np.sqrt(long_run / (count * (count - 1)))
    return float(2 * stdtr(count - 1, -abs(statistic)))


def _contest(ours: pd.Series, theirs: pd.Series) -> tuple[float, float]:
    ours, theirs = ours.align(theirs, join="inner")
    gain = 1 - ours.sum() / theirs.sum() if theirs.sum() > 0 else np.nan
    return gain, diebold_mariano((ours - theirs).to_numpy())
