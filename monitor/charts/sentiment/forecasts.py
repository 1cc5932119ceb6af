"""The index, its forecast, and the forecast's record."""

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Figure, Results, dated, ranked_bars, time_axis
from monitor.charts.history import history
from monitor.charts.sentiment import parts

BANDS = (("q05", "q95"), ("q15", "q85"), ("q25", "q75"))
SURVEY = {"survey": ("Survey", palette.INK)}
WHAT_IF_QUARTERS = 16


def fan(results: Results, years: int) -> Figure:
    ahead = results.values("sentiment.forecast")
    data = _joined(parts.survey(results).tail(4 * years), parts.by_statistic(ahead))
    shade = parts.recessions(results, data["date"].min(), data["date"].max())
    forecast = {} if ahead.empty else {"mean": ("Forecast", palette.BLUE)}
    lines = parts.lines(data, SURVEY | forecast)
    return Figure(
        title="The index and its forecast" if forecast else "The index",
        chart=alt.layer(*shade, parts.zero(), *_bands(data), lines, height=320),
        how_to_read="Above zero, more banks narrowed their loan spreads than widened them."
        + " The fan holds the middle 50, 70 and 90% of outcomes." * bool(forecast)
        + " Grey marks recessions." * bool(shade),
        data=data.drop(columns="date"),
    )


def scenario(results: Results, moved: pd.DataFrame) -> Figure:
    """`moved` is what `what_if` returns."""
    recent = parts.survey(results).tail(WHAT_IF_QUARTERS)
    actual = _joined(recent, parts.by_statistic(results.values("sentiment.forecast")))
    data = _joined(recent, moved.drop(columns="tightening_chance")).assign(actual=actual["mean"])
    drawn = {"actual": ("Published forecast", palette.ORANGE), "mean": ("What if", palette.BLUE)}
    return Figure(
        title="The forecast under these moves",
        chart=alt.layer(parts.zero(), *_bands(data), parts.lines(data, SURVEY | drawn), height=320),
        how_to_read="The fan holds the middle 50, 70 and 90% of outcomes. It shows what has gone"
        " with such moves in the past, not what they cause. No driver counts for more than three"
        " standard deviations.",
        data=data.drop(columns="date").rename(columns={"actual": "published_mean"}),
    )


def contributions(results: Results) -> Figure:
    every = results.values("sentiment.contribution")
    period = every["period"].max()
    return ranked_bars(
        every[every["period"] == period].rename(columns={"label": "driver"}),
        name="driver",
        title=f"What each driver adds to the forecast for {period}",
        unit="Change of the index",
        how_to_read="Bars to the left push towards tightening. Each compares a driver with its own"
        " average, and together they are the forecast change.",
        number_format="+.3f",
        most=20,
        rise_is_worrying=False,
    )


def chance(results: Results) -> Figure:
    fall = results.run.settings["sharp_fall"]
    return history(
        results.values("sentiment.tightening_chance"),
        title="Chance of a sharp tightening",
        unit="Chance",
        how_to_read=f"The chance that the index falls by {fall:g} or more, to below zero, as"
        " forecast before each survey from earlier data only.",
        number_format=".0%",
        height=200,
    )


def updates(results: Results) -> Figure:
    data = dated(parts.by_statistic(results.values("sentiment.forecast_update")))
    tips = [alt.Tooltip(f"{name}:Q", format="+.2f") for name in ("mean", "q05", "q95")]
    base = alt.Chart(data).encode(
        alt.X("date:T", title=None, axis=alt.Axis(format="%d %b", values=list(data["date"]))),
        tooltip=[alt.Tooltip("period:N", title="day"), *tips],
    )
    ranges = base.mark_rule(color=palette.BLUE, opacity=0.3, strokeWidth=8)
    layers = [
        ranges.encode(parts.index_axis("q05"), y2="q95:Q"),
        base.mark_line(point=True).encode(parts.index_axis("mean")),
    ]
    return Figure(
        title="The next survey's forecast, week by week",
        chart=alt.layer(*layers, height=200),
        how_to_read="The mean and 90% band, from the data published by each day.",
        data=data.drop(columns="date"),
    )


def record(results: Results, origin: str) -> Figure:
    made = parts.by_statistic(results.values("sentiment.past_forecast", f"{origin}/*"))
    data = parts.unbroken(made.merge(parts.survey(results)))
    missed = data[(data["survey"] < data["q05"]) | (data["survey"] > data["q95"])]
    rings = alt.Chart(missed[["date", "survey"]]).mark_point(color=palette.RED, size=70, opacity=1)
    chart = alt.layer(
        parts.band(data, "q05", "q95"),
        parts.lines(data, SURVEY | {"mean": ("Forecast", palette.BLUE)}),
        rings.encode(time_axis(), parts.index_axis("survey")),
        height=300,
    )
    return Figure(
        title="Each survey beside its forecast",
        chart=chart,
        how_to_read="Every forecast was made from earlier data only, in today's vintage. Rings"
        " mark surveys outside the 90% band: one in ten should be.",
        data=data.drop(columns="date"),
    )


def lead(results: Results, origin: str) -> Figure:
    scores = results.table("past-forecasts").query("origin == @origin")
    wide = scores.pivot(index="period", columns="forecast", values="crps")
    rivals = [name for name in parts.FORECASTS if name != "default"]
    saved = wide[rivals].sub(wide["default"], axis=0).cumsum().rename(columns=parts.FORECASTS)
    return history(
        saved.reset_index().melt("period", var_name="rival"),
        by="rival",
        title="The forecast's lead over each rival",
        unit="CRPS saved, cumulative",
        how_to_read="A line rises where this forecast was nearer the survey than the rival was.",
        number_format="+.2f",
        thresholds=[0],
    )


def _joined(surveys: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
    """The surveys, then the forecasts, whose fan opens from the last survey."""
    last = surveys.iloc[-1]
    opening = {name: [last["survey"]] for name in ahead} | {"period": [last["period"]]}
    fanned = pd.concat([pd.DataFrame(opening), ahead])
    return parts.unbroken(surveys.merge(fanned, how="outer"))


def _bands(data: pd.DataFrame) -> list[alt.Chart]:
    drawn = [pair for pair in BANDS if pair[0] in data]
    return [parts.band(data.dropna(subset="mean"), low, high, 0.18) for low, high in drawn]
