"""The current forecast, one to four quarters ahead, and what it would be under other drivers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import drivers, information, record, survey
from monitor.analyses.sentiment.forecast import Distribution, Forecaster
from monitor.analyses.sentiment.information import (
    Forecast,
    InformationSet,
    RegionData,
    RegionResults,
)
from monitor.analyses.sentiment.opinion import FitError
from monitor.analyses.sentiment.record import PastErrors
from monitor.analyses.sentiment.scores import HORIZONS
from monitor.analyses.sentiment.spec import CHANCES
from monitor.analyses.values import IndicatorRows
from monitor.errors import InputError

TABLES = ("forecast/drivers", "forecast/horizons", "forecast/weights", "forecast/covariances")
# What a forecast holds beside its model, and the values that leave the model as it is.
_UNCORRECTED = {"usual_move": 0.0, "model_weight": 1.0, "widening": 1.0}


def add_outlook(results: RegionResults, data: RegionData, errors: PastErrors) -> None:
    """Add the forecast of the next surveys, and how it moved since the last one."""
    steps = len(information.complete_pairs(data.index.to_numpy()))
    needed = data.settings.fewest_training_steps
    if steps < needed:
        reason = f"it needs {needed} steps between successive surveys, and there are {steps}"
        results.notes.append(f"There is no forecast: {reason}.")
        return
    day, last, rows = forecast_day(data), len(data.quarters) - 1, results.rows
    known, forecasts = _known_on(data, day), {}
    results.notes.extend(_left_out(data, known, day))
    for horizon in HORIZONS[:1] if data.signals_only else HORIZONS:
        try:
            forecasts[horizon] = _forecast(data, known, errors, horizon)
        except FitError as error:
            results.notes.append(
                f"There is no forecast for {data.quarters[-1] + horizon}: {error}."
            )
    if first := forecasts.get(1):
        effects = record.driver_effects(first, data.sources(known.names), data.settings.sharp_fall)
        record.add_signals(
            rows, data, last, known.names, first.distribution(), first.model_weight * effects
        )
        rows.add("model_weight", "", str(data.quarters[-1] + 1), first.model_weight)
    if data.signals_only or not forecasts:
        return
    for horizon, forecast in forecasts.items():
        _add_horizon(rows, data, horizon, forecast.distribution())
    _add_updates(rows, data, errors, day)
    results.tables.update(forecast_tables(data, known.names, forecasts, day))


def _forecast(
    data: RegionData, known: InformationSet, errors: PastErrors, horizon: int = 1
) -> Forecast:
    modelled = information.forecast_from(*known.arrays, data.region.banks, horizon)
    widening = errors.widening(horizon, len(data.quarters) - 1)
    return replace(modelled, model_weight=errors.model_weight, widening=widening)


def forecast_day(data: RegionData) -> pd.Timestamp:
    """The latest day with data, between the last survey's release and its quarter's end.

    The timeliest drivers set it: the others' release days are assumed, and may lie ahead.
    """
    quarter = data.quarters[-1:]
    first, last = survey.released(quarter, data.region)[0], survey.last_days(quarter)[0]
    arrivals = sorted(
        (
            source.releases[-1] - source.ends[-1],
            -source.releases[-1].astype(int),
            source.releases[-1],
        )
        for source in data.forecast_series.values()
        if source.expiries[-1] > first and source.releases[-1] >= source.ends[-1]
    )
    return min(max(pd.Timestamp(arrivals[0][2]), first), last) if arrivals else first


def _known_on(data: RegionData, day: pd.Timestamp) -> InformationSet:
    """What is known on a day.

    Earlier quarters are read on the same day of the quarter, so that the fit suits the day.
    """
    ends, releases = survey.last_days(data.quarters), survey.released(data.quarters, data.region)
    alike = releases + (day - releases[-1])
    days = ends if day == ends[-1] else alike.where(alike < ends, ends)
    return data.information_on(days).through(len(days) - 1)


def _left_out(data: RegionData, known: InformationSet, day: pd.Timestamp) -> list[str]:
    """Why a driver that is loaded is not in the forecast."""
    notes = []
    for name, source in data.forecast_series.items():
        if name not in known.names:
            stopped = source.expiries[-1] <= day
            cause = f"stopped on {source.ends[-1]}" if stopped else "has too few usable readings"
            notes.append(
                f"{source.driver.series} {cause}, so the forecast of {day:%Y-%m-%d} drops it."
            )
    return notes


def _add_horizon(
    rows: IndicatorRows, data: RegionData, horizon: int, distribution: Distribution
) -> None:
    period = str(data.quarters[-1] + horizon)
    rows.add("tightening_outlook", f"h{horizon}", period, _chance(data, distribution))
    for name, value in distribution.summary().items():
        rows.add("forecast", f"h{horizon}/{name}", period, value)


def _add_updates(
    rows: IndicatorRows, data: RegionData, errors: PastErrors, latest: pd.Timestamp
) -> None:
    first = survey.released(data.quarters[-1:], data.region)[0]
    for day in sorted({*pd.date_range(first, latest, freq=timedelta(weeks=1)), latest}):
        with suppress(FitError):
            distribution = _forecast(data, _known_on(data, day), errors).distribution()
            summary = distribution.summary()
            stated = {name: summary[name] for name in ("mean", "q05", "q95")}
            stated["tightening_chance"] = _chance(data, distribution)
            rows.add_many("forecast_update", list(stated), f"{day:%Y-%m-%d}", stated.values())


def _chance(data: RegionData, distribution: Distribution) -> float:
    opinion = float(data.index.iloc[-1])
    return distribution.chance_below(information.sharp_limit(opinion, data.settings.sharp_fall))


def forecast_tables(
    data: RegionData, names: tuple[str, ...], forecasts: Mapping[int, Forecast], day: pd.Timestamp
) -> Tables:
    """`TABLES`, which are all that `what_if` needs, and each horizon's whole distribution."""
    models, any_one = (
        [forecast.model for forecast in forecasts.values()],
        next(iter(forecasts.values())),
    )
    horizons = pd.DataFrame(
        {
            "period": [str(data.quarters[-1] + horizon) for horizon in forecasts],
            **{
                name: [getattr(model, name) for model in models]
                for name in ("banks", "opinion", "turnover", "news")
            },
            **{
                name: [getattr(forecast, name) for forecast in forecasts.values()]
                for name in _UNCORRECTED
            },
            "sharp_fall": data.settings.sharp_fall,
        }
    )
    described = pd.DataFrame(
        [_describe_driver(data, name, day) for name in names],
        columns=["driver", "title", "series", "log", "response", "level", "unit", "bound"],
    ).assign(score=any_one.scores, deviation=any_one.deviations)
    stacked = [
        np.array([getattr(model, name) for model in models]) for name in ("weights", "covariance")
    ]
    quantiles = {
        period: forecast.distribution().quantiles
        for period, forecast in zip(horizons["period"], forecasts.values(), strict=True)
    }
    kept = dict(zip(TABLES, [described, horizons, *stacked], strict=True))
    return kept | {"forecast/quantiles": pd.DataFrame(quantiles)}


def levers(tables: Tables) -> pd.DataFrame:
    """The series that `what_if` can move.

    Returns:
        By series: its `title`, `unit`, present `level` and the `bound` on its size, the size of a
        `usual` move, and whether it is `relative`. The forecast then reads its logarithm, and it
        is moved by a share.
    """
    read = tables["forecast/drivers"].query("series != ''")
    absent = {"level": np.nan, "unit": "", "bound": np.inf}  # from runs of earlier releases
    read = read.assign(**{name: value for name, value in absent.items() if name not in read})
    by_series: pd.DataFrame = read.groupby("series", sort=False).agg(
        title=("title", lambda titles: drivers.series_title(titles.iloc[0])),
        relative=("log", "first"),
        usual=("deviation", "median"),
        **{name: (name, "last") for name in absent},
    )
    return by_series


def moves_on_offer(lever: pd.Series) -> dict[float, float]:
    """Round moves of a row of `levers`, up to three usual ones, with the levels that they give."""
    sizes = lever["usual"] * np.array([3, 2, 1, 0.5, 0, -0.5, -1, -2, -3])
    if lever["relative"]:
        shares = (max(round(float(share), 2), -0.99) + 0.0 for share in np.expm1(sizes))
        return {share: lever["level"] * (1 + share) for share in shares}
    levels = {move: lever["level"] + move for move in (float(f"{size:.2g}") for size in sizes)}
    return {
        move: level for move, level in levels.items() if not (move and abs(level) > lever["bound"])
    }


def what_if(tables: Tables, moves: Mapping[str, float]) -> pd.DataFrame:
    """The forecast, had some series' latest readings been higher. The fit stays as it is.

    Args:
        tables: Those of a result.
        moves: By series, a move in its own unit, or a share (0.5 for half as much again) if the
            forecast reads its logarithm.

    Returns:
        A row for each quarter ahead: `period`, `mean`, the quantiles `q05` to `q95`, and the
        chances of a sharp tightening (`tightening_chance`) and of a sharp or severe one
        (`stress_chance`).

    Raises:
        InputError: For a series that the forecast does not read.
    """
    read, movable = tables["forecast/drivers"], levers(tables)
    if unknown := sorted(set(moves) - set(movable.index)):
        raise InputError(f"The forecast reads {', '.join(movable.index)}, and not {unknown[0]}.")
    shifts = np.zeros(len(read))
    for series, move in moves.items():
        relative = movable.loc[series, "relative"]
        if relative and move <= -1:
            raise InputError(f"{series} cannot fall by {-move:.0%}.")
        moved = (read["series"] == series) & (read["log"] == relative)
        shifts += moved.to_numpy() * (np.log1p(move) if relative else move)
    lines = []
    for position, horizon in enumerate(tables["forecast/horizons"].to_dict("records")):
        made = _forecast_from_tables(tables, position).distribution(
            shifts * read["response"].to_numpy(float)
        )
        limits = information.chance_limits(horizon["opinion"], horizon["sharp_fall"])
        chances = dict(zip(CHANCES, map(made.chance_below, limits), strict=True))
        lines.append({"period": horizon["period"], **made.summary(), **chances})
    return pd.DataFrame(lines)


def _describe_driver(data: RegionData, name: str, day: pd.Timestamp) -> tuple[Any, ...]:
    if name in information.OWN_TITLES:
        return name, data.titles[name], "", False, 0.0, np.nan, "", np.inf
    driver, level = data.region.forecast_drivers[name], data.forecast_series[name].level_on(day)
    # A moving average follows part of any move, and the gap from it shows only the rest.
    response = 1 - drivers.NEWEST_WEIGHT if driver.demean else 1.0
    bound = 100.0 if driver.release_days == "survey" else np.inf  # no net share is larger
    return name, data.titles[name], driver.series, driver.log, response, level, driver.unit, bound


def _forecast_from_tables(tables: Tables, position: int) -> Forecast:
    read, horizon = tables["forecast/drivers"], tables["forecast/horizons"].iloc[position]
    model = Forecaster(
        banks=int(horizon["banks"]),
        opinion=horizon["opinion"],
        turnover=horizon["turnover"],
        news=horizon["news"],
        weights=tables["forecast/weights"][position],
        covariance=tables["forecast/covariances"][position],
    )
    scores, deviations = (read[name].to_numpy(float) for name in ("score", "deviation"))
    corrections = {name: horizon.get(name, unset) for name, unset in _UNCORRECTED.items()}
    return Forecast(model=model, scores=scores, deviations=deviations, **corrections)
