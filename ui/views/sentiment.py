"""Lending sentiment: the survey's index, its forecast, and the models behind them."""

import re

import pandas as pd
import streamlit as st

from monitor import page
from monitor.analyses.sentiment import outlook
from monitor.charts.sentiment import forecasts, models, parts, tables

YEARS = {"250": "All", "10": "Ten", "4": "Four"}
ORIGINS = {"quarter-end": "At the quarter's end", "release": "At the previous survey"}

results = page.open_analysis(
    "sentiment",
    lead="Are loan officers easing or tightening together, and what will the next survey say?",
    dataset="Region",
)


def forecast() -> None:
    page.show_stats(_key_numbers())
    page.draw(forecasts.fan, results, int(page.switch("Years shown", YEARS, key="years")))
    if results.values("sentiment.forecast_update").empty:
        return
    left, right = st.columns(2, gap="large")
    with left:
        page.draw(forecasts.contributions, results)
    with right:
        page.draw(forecasts.chance, results)
        page.draw(forecasts.updates, results)


def _key_numbers() -> list[page.Stat]:
    latest = results.values("sentiment.dics").iloc[-1]
    run = results.values("sentiment.easing_run")["value"].iloc[-1]
    stats = [page.Stat("Net share easing", f"{latest['value']:+.2f}", f"{latest['period']} survey")]
    ahead = results.values("sentiment.forecast", "h1/*")
    if not ahead.empty:
        chance = results.values("sentiment.tightening_outlook", "h1")["value"].iloc[0]
        stats += _forecast_numbers(parts.by_statistic(ahead).iloc[0], chance)
    return [*stats, page.Stat("Run of easing", f"{run:.0f}", "surveys in a row")]


def _forecast_numbers(ahead: pd.Series, chance: float) -> list[page.Stat]:
    band = f"90% band {ahead['q05']:+.2f} to {ahead['q95']:+.2f}"
    return [
        page.Stat(f"Forecast for {ahead['period']}", f"{ahead['mean']:+.2f}", band),
        page.Stat("Chance of a sharp tightening", f"{chance:.0%}", f"in {ahead['period']}"),
    ]


def what_if() -> None:
    if outlook.TABLES[0] not in results.table_names:
        page.note("There is no forecast to vary.")
        return
    stored = page.remembered(
        results.run, "what-if", lambda: {name: results.table(name) for name in outlook.TABLES}
    )
    levers = outlook.levers(stored)
    if levers.empty:
        page.note("The forecast reads no driver: load some, and they can be varied here.")
        return
    left, right = st.columns([1, 3], gap="large")
    with left:
        moves = {str(series): _move(str(series), lever) for series, lever in levers.iterrows()}
    moved = outlook.what_if(stored, moves)
    with right:
        page.show_stats(_forecast_numbers(moved.iloc[0], moved["tightening_chance"].iloc[0]))
        page.show(forecasts.scenario(results, moved))


def _move(series: str, lever: pd.Series) -> float:
    form = "+.0%" if lever["relative"] else "+g"
    return page.choose(
        _plain(lever["title"]),
        outlook.moves_on_offer(lever),
        key=f"move-{series}",
        default=0.0,
        names=lambda move: f"{move:{form}}" if move else "As it is",
        width=300,
    )


def _plain(title: str) -> str:
    """A label renders Markdown, so only a title's words and numbers may stand in it."""
    return " ".join(re.findall(r"[^\W_]+", title))


def record() -> None:
    if "past-forecasts" not in results.table_names:
        page.note("There are too few surveys for a past forecast to be scored.")
        return
    scored = sorted(set(results.table("past-forecasts")["period"]))
    with page.controls():
        origin = page.switch("Forecast made", ORIGINS, key="origin")
        since = page.choose("Table from", scored, key="since", width=150)
    page.show_table(
        tables.record(results, origin, since),
        title="The record beside three plain forecasts",
        how_to_read="CRPS is the distance between a forecast's distribution and the survey: lower"
        " is better. A p-value under 0.05 says that the gain or loss is unlikely to be luck.",
        formats={
            "CRPS": "%.4f",
            "Inside 90% band": "percent",
            "This forecast's gain": "percent",
            "p-value": "%.3f",
        },
    )
    page.draw(forecasts.record, results, origin)
    page.draw(forecasts.lead, results, origin)


def estimates() -> None:
    page.show_table(
        tables.comparison(results),
        title="The models, on the whole sample",
        how_to_read="Lower AIC and BIC are better, among models with the same number of steps.",
        formats={"Steps": "%d", "Log-likelihood": "%.3f", "AIC": "%.1f", "BIC": "%.1f"},
        if_empty="No model has an estimate.",
    )
    if not (names := tables.estimated(results)):
        return
    model, (left, right) = _choose_model(names), st.columns(2, gap="large")
    with left:
        terms = tables.coefficients(results, model)
        page.show_table(
            terms,
            title="Coefficients",
            how_to_read="A positive weight pushes towards easing. Peers above 1 mean herding strong"
            " enough to hold a mood in place.",
            formats=dict.fromkeys(terms.columns[1:], "%.4f"),
        )
    with right:
        titles = tables.term_titles(results, model)
        term = page.choose("Term", list(titles), key="term", names=titles.__getitem__, width=300)
        page.draw(models.stability, results, model, term)


def validation() -> None:
    if not (names := _models_with("simulation")):
        return
    model = _choose_model(names)
    samples = set(results.table(f"{model}/simulation")["sample"])
    if "whole" in samples:
        page.draw(models.simulation, results, model, "whole")
    for sample, column in zip(("backward", "forward"), st.columns(2, gap="large"), strict=True):
        with column:
            if sample in samples:
                page.draw(models.simulation, results, model, sample)
            else:
                page.note(f"The steps kept for {sample} validation give no usable estimate.")
    errors = tables.validation(results, model)
    page.show_table(
        errors,
        title="Error on the surveys left out",
        how_to_read="The root mean square error of the index.",
        formats=dict.fromkeys(errors.columns[1:], "%.3f"),
    )


def potential() -> None:
    if not (names := _models_with("potential")):
        return
    model = _choose_model(names)
    tipping = tables.by_part(results, "tipping", model)
    stats = [page.Stat("Recovery rate", f"{tipping['recovery_rate']:.2f}", "a year; slow near 0")]
    if "distance" in tipping:
        stats.append(
            page.Stat("Distance to the ridge", f"{tipping['distance']:.2f}", "of the index")
        )
        stats.append(
            page.Stat("Pressure that tips it", f"{tipping['pressure']:+.3f}", "added to U")
        )
    else:
        stats.append(page.Stat("Wells", "1", "no ridge to tip over"))
    page.show_stats(stats)
    page.draw(models.potential, results, model)


def selection() -> None:
    if "selection" in results.table_names:
        page.draw(models.selection, results)
    else:
        page.note("Drivers have not been selected yet. Load some, and run “monitor calibrate”.")


def reasons() -> None:
    given = results.values("sentiment.reason")
    if given.empty:
        page.note("No series of reasons has been loaded for this region.")
        return
    order = given["value"].abs().groupby(given["subject"]).mean().sort_values(ascending=False)
    columns = st.columns(2, gap="large")
    for place, subject in enumerate(order.index):
        with columns[place % 2]:
            page.draw(models.reason, results, subject)


def _models_with(table: str) -> list[str]:
    names = [m for m in tables.estimated(results) if f"{m}/{table}" in results.table_names]
    if not names:
        page.note("No model has an estimate.")
    return names


def _choose_model(names: list[str]) -> str:
    return page.choose(
        "Model", names, key="model", default="selected-drivers", names=parts.model_title, width=300
    )


page.sections(
    {
        "Forecast": forecast,
        "What if": what_if,
        "Record": record,
        "Models": estimates,
        "Validation": validation,
        "Potential": potential,
        "Selection": selection,
        "Reasons": reasons,
    }
)
