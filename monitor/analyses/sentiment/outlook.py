"""The current forecast, one to four quarters ahead, and what it would be under other drivers."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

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
from monitor.analyses.values import IndicatorRows
from monitor.errors import InputError

HORIZONS = (1, 2, 3, 4)

TABLES = ("forecast/drivers", "forecast/horizons", "forecast/weights", "forecast/covariances")


def add_outlook(results: RegionResults, data: RegionData) -> None:
    """Add the forecast of the next surveys, and how it moved since the last one."""
    steps = len(information.complete_pairs(data.index.to_numpy()))
    needed = data.settings.fewest_training_steps
    if steps < needed:
        reason = f"it needs {needed} steps between successive surveys, and there are {steps}"
        results.notes.append(f"There is no forecast: {reason}.")
        return
    day = forecast_day(data)
    known, forecasts = _known_on(data, day), {}
    results.notes.extend(_left_out(data, known, day))
    for horizon in HORIZONS[:1] if data.signals_only else HORIZONS:
        try:
            forecasts[horizon] = information.forecast_from(
                *known.arrays, data.region.banks, horizon
            )
        except FitError as error:
            results.notes.append(
                f"There is no forecast for {data.quarters[-1] + horizon}: {error}."
            )
    if 1 in forecasts:
        _add_signals(results.rows, data, known, forecasts[1])
    if data.signals_only or not forecasts:
        return
    for horizon, forecast in forecasts.items():
        _add_horizon(results.rows, data, horizon, forecast.distribution())
    _add_updates(results.rows, data, day)
    results.tables.update(forecast_tables(data, known.names, forecasts))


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
    """Earlier quarters are read on the same day of the quarter, so that the fit suits the day."""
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


def _add_signals(
    rows: IndicatorRows, data: RegionData, known: InformationSet, forecast: Forecast
) -> None:
    period, distribution = str(data.quarters[-1] + 1), forecast.distribution()
    rows.add("tightening_chance", "", period, _chance(data, distribution))
    parts = record.contributions(forecast, distribution)
    record.add_contributions(
        rows, period, known.names, parts, information.driver_titles(data.region)
    )


def _add_horizon(
    rows: IndicatorRows, data: RegionData, horizon: int, distribution: Distribution
) -> None:
    period = str(data.quarters[-1] + horizon)
    rows.add("tightening_outlook", f"h{horizon}", period, _chance(data, distribution))
    for name, value in distribution.summary().items():
        rows.add("forecast", f"h{horizon}/{name}", period, value)


def _add_updates(rows: IndicatorRows, data: RegionData, latest: pd.Timestamp) -> None:
    first = survey.released(data.quarters[-1:], data.region)[0]
    for day in sorted({*pd.date_range(first, latest, freq=timedelta(weeks=1)), latest}):
        with suppress(FitError):
            made = information.forecast_from(*_known_on(data, day).arrays, data.region.banks)
            distribution = made.distribution()
            stated = {name: distribution.summary()[name] for name in ("mean", "q05", "q95")}
            stated["tightening_chance"] = _chance(data, distribution)
            rows.add_many("forecast_update", list(stated), f"{day:%Y-%m-%d}", stated.values())


def _chance(data: RegionData, distribution: Distribution) -> float:
    opinion = float(data.index.iloc[-1])
    return information.sharp_tightening(distribution, opinion, data.settings.sharp_fall)


def forecast_tables(
    data: RegionData, names: tuple[str, ...], forecasts: Mapping[int, Forecast]
) -> Tables:
    """`TABLES`, which are all that `what_if` needs, and each horizon's whole distribution."""
    models, any_one = [one.model for one in forecasts.values()], next(iter(forecasts.values()))
    horizons = pd.DataFrame(
        {
            "period": [str(data.quarters[-1] + horizon) for horizon in forecasts],
            **{
                name: [getattr(model, name) for model in models]
                for name in ("banks", "opinion", "turnover", "news")
            },
            "sharp_fall": data.settings.sharp_fall,
        }
    )
    described = pd.DataFrame(
        [_described(data, name) for name in names],
        columns=["driver", "title", "series", "log", "response"],
    ).assign(score=any_one.scores, deviation=any_one.deviations)
    stacked = [
        np.array([getattr(one, name) for one in models]) for name in ("weights", "covariance")
    ]
    quantiles = {
        period: one.distribution().quantiles
        for period, one in zip(horizons["period"], forecasts.values(), strict=True)
    }
    kept = dict(zip(TABLES, [described, horizons, *stacked], strict=True))
    return kept | {"forecast/quantiles": pd.DataFrame(quantiles)}


def levers(tables: Tables) -> pd.DataFrame:
    """The series that `what_if` can move, each with a title and the size of a usual move.

    A series is `relative` if the forecast reads its logarithm: it is then moved by a share.
    """
    read = tables["forecast/drivers"].query("series != ''")
    read = read.assign(title=read["title"].str.split(",").str[0])
    found: pd.DataFrame = read.groupby("series", sort=False).agg(
        title=("title", "first"), relative=("log", "first"), usual=("deviation", "median")
    )
    return found


def moves_on_offer(lever: pd.Series) -> list[float]:
    """Round moves for a row of `levers`, up to a few times the usual one either way."""
    sizes = lever["usual"] * np.array([3, 2, 1, 0.5, 0, -0.5, -1, -2, -3])
    if lever["relative"]:
        return list(dict.fromkeys(max(round(float(x), 2), -0.99) + 0.0 for x in np.expm1(sizes)))
    return [float(f"{size:.2g}") for size in sizes]


def what_if(tables: Tables, moves: Mapping[str, float]) -> pd.DataFrame:
    """The forecast by period, had each series' latest reading been higher by its move.

    A move is in the series' own unit, or a share (0.5 for half as much again) if `relative`.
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
        made = _restored(tables, position).distribution(shifts * read["response"].to_numpy(float))
        chance = information.sharp_tightening(made, horizon["opinion"], horizon["sharp_fall"])
        lines.append({"period": horizon["period"], **made.summary(), "tightening_chance": chance})
    return pd.DataFrame(lines)


def _described(data: RegionData, name: str) -> tuple[str, str, str, bool, float]:
    title = information.driver_titles(data.region)[name]
    if name in information.OWN_TITLES:
        return name, title, "", False, 0.0
    driver = data.region.forecast_drivers[name]
    # A moving average follows part of any move, and the gap from it shows only the rest.
    response = 1 - drivers.NEWEST_WEIGHT if driver.demean else 1.0
    return name, title, driver.series, driver.log, response


def _restored(tables: Tables, position: int) -> Forecast:
    read, horizon = (
        tables["forecast/drivers"],
        tables["forecast/horizons"].iloc[position],
    )
    model = Forecaster(
        banks=int(horizon["banks"]),
        opinion=horizon["opinion"],
        turnover=horizon["turnover"],
        news=horizon["news"],
        weights=tables["forecast/weights"][position],
        covariance=tables["forecast/covariances"][position],
    )
    scores, deviations = (read[name].to_numpy(float) for name in ("score", "deviation"))
    return Forecast(model=model, scores=scores, deviations=deviations)
