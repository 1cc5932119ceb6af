"""Lending sentiment: the survey, its forecast, and the models behind them."""

import re

import numpy as np
import pandas as pd
import streamlit as st

from monitor import page
from monitor.analyses.contract import Unit
from monitor.analyses.sentiment import outlook
from monitor.analyses.sentiment.spec import chance_in_words
from monitor.charts.sentiment import forecasts, models

YEARS = {"250": "All", "10": "Ten", "4": "Four"}
ORIGINS = {"quarter-end": "At the quarter's end", "release": "At the previous survey"}
LEVER = "move-"  # how a lever's name in the address begins
NO_RECORD = "There are too few surveys for the forecast's record to be scored."
TERMS = {
    "DICS, or the index": "The share of banks that eased their loan spreads less the share that "
    "tightened them. Its sign is opposite to that of the Fed's figure.",
    "CRPS": "The distance between a forecast's whole distribution and the survey. Lower is better.",
    "AR(1)": "A straight-line forecast from the last survey alone.",
    "Models 1 to 3": "The paper's models, in which banks follow their peers. Model 2 treats easing "
    "and tightening apart, and Model 3 adds the survey before.",
    "Exact": "Fitted by following every bank's change of mind, and not by one normal step.",
    "AIC, BIC": "Measures of misfit that penalise each further term. Lower is better.",
    "Potential": "A landscape in whose wells the index comes to rest. A ridge between two wells "
    "is a tipping point.",
    "Boruta": "A test of each driver against shuffled copies, in random forests.",
}

results = page.open_analysis(
    "sentiment",
    lead="Are loan officers easing or tightening together, and what will the next survey say?",
    dataset="Region",
)
page.finding()


def percent(share: float) -> str:
    return Unit.PERCENT.level(share, 0)


def way_of(share: float) -> str:
    return "tightening" if share < 0 else "easing"


def forecast() -> None:
    page.finding(results)
    page.show_stats(_key_numbers())
    page.draw(forecasts.fan, results, int(page.switch("Years shown", YEARS, key="years")))
    if results.values("sentiment.forecast_update").empty:
        return
    left, right = st.columns(2, gap="large")
    with left:
        page.draw(forecasts.chance, results)
        if drivers := forecasts.chance_drivers(results):
            page.show(drivers)
    with right:
        page.draw(forecasts.contributions, results)
    page.draw(forecasts.updates, results)


def _key_numbers() -> list[page.Stat]:
    latest = results.values("sentiment.dics").iloc[-1]
    stats = [page.Stat("Net share easing", percent(latest["value"]), f"{latest['period']} survey")]
    if len(quantiles := results.values("sentiment.forecast", "h1/*")):
        ahead = forecasts.by_statistic(quantiles).iloc[0]
        band = f"90% band {percent(ahead['q05'])} to {percent(ahead['q95'])}"
        stats.append(page.Stat(f"Forecast for {ahead['period']}", percent(ahead["mean"]), band))
        stats += [
            page.Stat(
                "Sharp or severe tightening",
                chance_in_words(chance),
                f"chance in {ahead['period']}",
            )
            for chance in results.values("sentiment.stress_chance", "", ahead["period"])["value"]
        ]
    run = results.values("sentiment.easing_run")["value"].iloc[-1]
    return [*stats, page.Stat("Run of easing", f"{run:.0f}", "surveys in a row")]


def what_if() -> None:
    if outlook.TABLES[0] not in results.table_names:
        page.finding("There is no forecast to vary.")
        return
    stored = page.remembered(
        results.run, "what-if", lambda: {name: results.table(name) for name in outlook.TABLES}
    )
    levers = outlook.levers(stored)
    if levers.empty:
        page.finding("The forecast reads no driver: load some, and they can be varied here.")
        return
    with page.controls():
        moves = {str(series): _move(str(series), lever) for series, lever in levers.iterrows()}
        st.button("Reset", on_click=_reset, disabled=not any(moves.values()))
    moved = outlook.what_if(stored, moves)
    ahead, published = moved.iloc[0], outlook.what_if(stored, {}).iloc[0]
    mean = ahead["mean"]
    page.finding(
        f"With {'these moves' if any(moves.values()) else 'no driver moved'}, the forecast for "
        f"{ahead['period']} is a net {percent(abs(mean))} of banks {way_of(mean)}."
    )
    shown = {
        "mean": (f"Net share easing in {ahead['period']}", percent),
        "stress_chance": ("Chance of a sharp or severe tightening", chance_in_words),
    }
    page.show_stats(
        [
            page.Stat(name, written(ahead[key]), f"published: {written(published[key])}")
            for key, (name, written) in shown.items()
        ]
    )
    page.show(forecasts.scenario(results, moved))


def _move(series: str, lever: pd.Series) -> float:
    levels = outlook.moves_on_offer(lever)

    def name(move: float) -> str:
        size = f"{abs(move):.0%}" if lever["relative"] else f"{abs(move):g}"
        change = f"{'up' if move > 0 else 'down'} {size}" if move else "as it is"
        if np.isnan(level := levels[move]):  # a run of an earlier release
            return change
        written = Unit.NUMBER.level(level, 0 if abs(level) >= 100 else 1 if abs(level) >= 3 else 2)
        unit = lever["unit"] if lever["unit"] in ("", "%") else f" {lever['unit']}"
        return f"{written}{unit}, {change}"

    # A label renders Markdown, so only a title's words and numbers may stand in it.
    label = " ".join(re.findall(r"[^\W_]+", lever["title"]))
    return page.choose(label, list(levels), key=LEVER + series, default=0.0, names=name, width=320)


def _reset() -> None:
    for key in [key for key in st.query_params if key.startswith(LEVER)]:
        del st.query_params[key]


def record() -> None:
    if "past-forecasts" not in results.table_names:
        page.finding(NO_RECORD)
        return
    origin = page.switch("Forecast made", ORIGINS, key="origin")
    scored = dict(models.by_part(results, "forecast_record", origin))
    page.finding(forecasts.record_in_words(scored) if "no-change/gain" in scored else NO_RECORD)
    if len(weights := results.values("sentiment.model_weight")):
        weight = weights["value"].iloc[-1]
        page.text(
            f"By their past scores, the model now has a weight of {weight:.0%} in the forecast, "
            f"and no change has {1 - weight:.0%}."
        )
    page.draw(forecasts.record, results, origin)


def scores() -> None:
    if "past-forecasts" not in results.table_names:
        page.note(NO_RECORD)
        return
    scored = sorted(set(results.table("past-forecasts")["period"]))
    with page.controls():
        origin = page.switch("Scored as made", ORIGINS, key="scored")
        since = page.choose("Table from", scored, key="since", width=150)
    formats = {"Surveys": "%d", "CRPS": "%.4f", "Inside 90% band": "percent"}
    page.show_table(
        forecasts.scores(results, origin, since),
        title="The record beside three plain forecasts",
        how_to_read="A p-value under 0.05 says that the gain or loss is unlikely to be luck.",
        formats=formats | {"This forecast's gain": "percent", "p-value": "%.3f"},
    )
    page.draw(forecasts.lead, results, origin)
    page.show_table(
        forecasts.outlook_scores(results),
        title="The record further ahead",
        how_to_read="Of forecasts made at a quarter's end, and taken so that they do not overlap.",
        formats=formats,
    )


def estimates() -> None:
    page.show_table(
        models.comparison(results),
        title="The models, on the whole sample",
        how_to_read="Lower AIC and BIC are better, among models with the same number of steps.",
        formats={"Steps": "%d", "Log-likelihood": "%.3f", "AIC": "%.1f", "BIC": "%.1f"},
        if_empty="No model has an estimate.",
    )
    if not (names := models.estimated(results)):
        return
    model, (left, right) = _choose_model(names), st.columns(2, gap="large")
    with left:
        terms = models.coefficients(results, model)
        page.show_table(
            terms,
            title="Coefficients",
            how_to_read="A positive weight pushes towards easing. Peers above 1 mean herding strong"
            " enough to hold a mood in place.",
            formats=dict.fromkeys(terms.columns[1:], "%.4f"),
        )
    with right:
        titles = models.term_titles(results, model)
        term = page.choose("Term", titles, key="term", width=300)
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
    errors = models.validation(results, model)
    page.show_table(
        errors,
        title="Error on the surveys left out",
        how_to_read="The root mean square error of the index.",
        formats=dict.fromkeys(errors.columns[1:], "%.3f"),
    )


def tipping() -> None:
    if not (names := _models_with("potential")):
        return
    model = _choose_model(names)
    measures = models.by_part(results, "tipping", model)
    stats = [page.Stat("Recovery rate", f"{measures['recovery_rate']:.2f}", "a year; slow near 0")]
    if not models.can_tip(results, model):
        stats.append(page.Stat("Tipping point", "none", "no peer weight is significantly above 1"))
    elif "distance" in measures:
        distance = f"{100 * measures['distance']:.0f} points"
        stats.append(page.Stat("Tipping point", distance, "from the latest survey"))
        stats.append(
            page.Stat("Pressure that tips it", f"{measures['pressure']:+.3f}", "added to U")
        )
    else:
        stats.append(page.Stat("Tipping point", "none now", "the latest drivers leave one well"))
    page.show_stats(stats)
    page.draw(models.potential, results, model)
    if f"{model}/tipping" in results.table_names:
        page.draw(models.tipping, results, model)
        page.draw(models.recovery, results, model)


def selection() -> None:
    if "selection" in results.table_names:
        page.draw(models.selection, results)
    else:
        page.note("Drivers have not been selected yet. Load some, and run “monitor calibrate”.")


def reasons() -> None:
    given = results.values("sentiment.reason")
    if given.empty:
        page.finding("No series of reasons has been loaded for this region.")
        return
    latest = given[given["period"] == given["period"].max()].sort_values("value", key=abs).iloc[-1]
    cited = f"“{latest['subject']}” weighed most, towards {way_of(latest['value'])}"
    page.finding(
        f"In {latest['period']}, {cited if latest['value'] else 'no reason weighed either way'}."
    )
    order = given["value"].abs().groupby(given["subject"]).mean().sort_values(ascending=False)
    columns = st.columns(2, gap="large")
    for place, subject in enumerate(order.index):
        with columns[place % 2]:
            page.draw(forecasts.reason, results, subject)


def _models_with(table: str) -> list[str]:
    names = [m for m in models.estimated(results) if f"{m}/{table}" in results.table_names]
    if not names:
        page.note("No model has an estimate.")
    return names


def _choose_model(names: list[str]) -> str:
    return page.choose(
        "Model", names, key="model", default="selected-drivers", names=models.model_title, width=300
    )


page.sections({"Forecast": forecast, "What if": what_if, "Record": record, "Reasons": reasons})
with page.for_specialists(TERMS) as is_open:
    if is_open:
        views = {"Scores": scores, "Models": estimates, "Validation": validation}
        page.sections(views | {"Tipping": tipping, "Selection": selection}, key="detail")
