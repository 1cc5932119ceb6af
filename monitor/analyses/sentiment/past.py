"""The forecast of every past survey, made from what had been published before it."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import evidence, scoring, survey
from monitor.analyses.sentiment.distribution import Distribution
from monitor.analyses.sentiment.drivers import Floats
from monitor.analyses.sentiment.optimise import FitError
from monitor.analyses.sentiment.rivals import RIVALS
from monitor.analyses.sentiment.study import Findings, Study
from monitor.analyses.values import Row

ORIGINS = ("release", "quarter-end")
STATISTICS = ("mean", "q05", "q95", "crps", "chance", "surprise")
OPINION = ("opinion", "Opinion alone")

Arrays = tuple[Floats, Floats, Floats]


def findings(study: Study) -> Findings:
    origins = ORIGINS[1:] if study.signals_only else ORIGINS
    rivals = () if study.signals_only else tuple(RIVALS)
    gathered = [study.evidence_on(_origin_days(study, origin)) for origin in origins]
    opinion, settings = gathered[0].opinion, study.settings
    positions = evidence.complete_pairs(opinion)[settings.fewest_training_steps :]
    known = [[one.through(position) for one in gathered] for position in positions]
    shared = (rivals, study.region.banks, settings.sharp_fall)
    tasks = [
        (tuple(one.arrays for one in then), float(opinion[position + 1]), *shared)
        for position, then in zip(positions, known, strict=True)
    ]
    answers = study.executor.map(past_forecast, tasks)
    periods = list(study.quarters[positions + 1].astype(str))
    titles, rows = evidence.titles(study.region), []
    lines: list[tuple[Any, ...]] = []
    for period, then, task, answer in zip(periods, known, tasks, answers, strict=True):
        scores, parts = np.split(answer["numbers"], [len(STATISTICS) * len(origins + rivals)])
        table = dict(zip(origins + rivals, scores.reshape(-1, len(STATISTICS)), strict=True))
        rows += contribution_rows(period, then[-1].names, parts, titles)
        for origin in origins:
            lines.append((period, origin, scoring.DEFAULT, task[1], *table[origin]))
            lines += [(period, origin, rival, task[1], *table[rival]) for rival in rivals]
    record = pd.DataFrame(lines, columns=["period", "origin", "forecast", "outcome", *STATISTICS])
    return _with_record(rows, record, study.signals_only)


def past_forecast(
    origins: tuple[Arrays, ...], outcome: float, rivals: tuple[str, ...], banks: int, fall: float
) -> Tables:
    """`STATISTICS` for each origin and rival, then the last origin's contributions.

    They are one array, which is the quickest thing to remember. A failed fit is NaN.
    """
    opinion = origins[0][0]
    scores = np.full((len(origins) + len(rivals), len(STATISTICS)), np.nan)
    for row, arrays in enumerate(origins):
        parts = np.full(len(arrays[2]) + 1, np.nan)
        with suppress(FitError):
            forecast = evidence.forecast(*arrays, banks)
            distribution = forecast.distribution()
            scores[row] = _scored(distribution, opinion[-1], outcome, fall)
            parts = contributions(forecast, distribution)
    for row, rival in enumerate(rivals, len(origins)):
        with suppress(FitError):
            scores[row] = _scored(RIVALS[rival](opinion, banks), opinion[-1], outcome, fall)
    return {"numbers": np.concatenate([scores.ravel(), parts])}


def contributions(forecast: evidence.Forecast, distribution: Distribution) -> Floats:
    """Each driver's part in the forecast change, then what opinion alone would do."""
    parts = forecast.contributions()
    return np.append(parts, distribution.mean - forecast.model.opinion - parts.sum())


def contribution_rows(
    period: str, names: tuple[str, ...], parts: Floats, titles: dict[str, str]
) -> list[Row]:
    labelled = [*((name, titles[name]) for name in names), OPINION]
    return [
        ("contribution", name, period, part, title)
        for (name, title), part in zip(labelled, parts, strict=True)
        if np.isfinite(part)
    ]


def _origin_days(study: Study, origin: str) -> pd.DatetimeIndex:
    if origin == "release":
        return survey.released(study.quarters, study.region)
    return survey.last_days(study.quarters)


def _scored(forecast: Distribution, opinion: float, outcome: float, fall: float) -> list[float]:
    band = [forecast.quantile(0.05), forecast.quantile(0.95)]
    chance = evidence.sharp_tightening(forecast, opinion, fall)
    return [forecast.mean, *band, forecast.crps(outcome), chance, forecast.chance_below(outcome)]


def _with_record(rows: list[Row], record: pd.DataFrame, signals_only: bool) -> Findings:
    ours = record[record["forecast"] == scoring.DEFAULT]
    for line in ours[ours["origin"] == "quarter-end"].to_dict("records"):
        rows.append(("tightening_chance", "", line["period"], line["chance"], ""))
        rows.append(("surprise", "", line["period"], line["surprise"], ""))
    failed = ", ".join(ours.loc[ours["mean"].isna(), "period"].unique())
    notes = [f"A past forecast did not converge, and is left out, for {failed}."] if failed else []
    if signals_only or record.empty:
        return Findings(rows=rows, notes=notes)
    for line in record.to_dict("records"):
        origin, period = line["origin"], line["period"]
        if line["forecast"] == scoring.DEFAULT:
            rows += [
                ("past_forecast", f"{origin}/{s}", period, line[s], "") for s in STATISTICS[:4]
            ]
        else:
            rows.append(("rival_crps", f"{origin}/{line['forecast']}", period, line["crps"], ""))
    rows += _record_rows(record)
    return Findings(rows=rows, tables={"past-forecasts": record}, notes=notes)


def _record_rows(record: pd.DataFrame) -> list[Row]:
    last = record["period"].iloc[-1]
    return [
        ("forecast_record", f"{line['origin']}/{line['forecast']}/{name}", last, line[name], "")
        for line in scoring.summary(record).to_dict("records")
        for name in scoring.SUMMARY
    ]
