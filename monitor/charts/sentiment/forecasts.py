"""The index, its forecast, and the forecast's record."""

from collections.abc import Mapping, Sequence

import altair as alt
import pandas as pd

from monitor.analyses.sentiment.scores import HORIZONS, summarise_scores
from monitor.analyses.sentiment.spec import CHANCE, CHANCES, MARKED, SEVERE
from monitor.charts import palette
from monitor.charts.figure import Figure, Results, coloured, dashes, dated, ranked_bars, time_axis
from monitor.charts.history import history, value_axis
from monitor.store.thresholds import scale_in_force

UNIT, POINTS = "Net share of banks easing", "Percentage points"
SHARE = "+.0%"
FORECASTS = {
    "default": "This forecast",
    "no-change": "No change",
    "ar1": "AR(1)",
    "model1": "Model 1",
}
BANDS = (("q05", "q95"), ("q15", "q85"), ("q25", "q75"))
SURVEY = {"survey": ("Survey", palette.INK)}
WHAT_IF_QUARTERS = 16


def fan(results: Results, years: int) -> Figure:
    ahead = results.values("sentiment.forecast")
    data = _joined(survey(results).tail(4 * years), by_statistic(ahead))
    shade = recessions(results, data["date"].min(), data["date"].max())
    drawn = SURVEY if ahead.empty else SURVEY | {"mean": ("Forecast", palette.BLUE)}
    beneath = [*shade, zero(), dashes(MARKED, SEVERE), *_bands(data)]
    guide = [
        "Above zero, more banks narrowed their loan spreads than widened them: the sign is opposite"
        " to the Fed's. Worry is raised below the first dashes, and high below the second.",
        "" if ahead.empty else "The fan holds the middle 50, 70 and 90% of outcomes.",
        "Grey marks recessions." if shade else "",
    ]
    return Figure(
        title="Banks easing or tightening" + ("" if ahead.empty else ", and the forecast"),
        chart=alt.layer(*beneath, lines(data, drawn), height=320),
        how_to_read=" ".join(filter(None, guide)),
        data=data.drop(columns="date"),
    )


def scenario(results: Results, moved: pd.DataFrame) -> Figure:
    """`moved` is what `what_if` returns."""
    recent = survey(results).tail(WHAT_IF_QUARTERS)
    actual = _joined(recent, by_statistic(results.values("sentiment.forecast")))
    data = _joined(recent, moved.drop(columns=list(CHANCES))).assign(actual=actual["mean"])
    drawn = {"actual": ("Published forecast", palette.ORANGE), "mean": ("What if", palette.BLUE)}
    return Figure(
        title="The forecast under these moves",
        chart=alt.layer(zero(), *_bands(data), lines(data, SURVEY | drawn), height=320),
        how_to_read="The fan holds the middle 50, 70 and 90% of outcomes. It shows what has gone"
        " with such moves in the past, not what they cause. A level far beyond a series' usual"
        " range counts as if it were at its edge.",
        data=data.drop(columns="date").rename(columns={"actual": "published_mean"}),
    )


def contributions(results: Results) -> Figure:
    how = (
        "Red pushes towards tightening. Each bar compares a driver with its own average, and"
        " together they are the change that is forecast."
    )
    return _effects(results, "contribution", "forecast", how, rise_is_worrying=False)


def chance_drivers(results: Results) -> Figure | None:
    """What raises and lowers the latest chance; None if no driver has an effect worth naming."""
    how = (
        "Red raises the chance of a sharp or severe tightening. Each bar is the chance less what it"
        " would be with that driver at its average."
    )
    figure = _effects(results, "stress_contribution", "chance", how, rise_is_worrying=True)
    return None if figure.data.empty else figure


def _effects(
    results: Results, indicator: str, moved: str, how_to_read: str, *, rise_is_worrying: bool
) -> Figure:
    period = results.values("sentiment.contribution")["period"].max()
    rows = results.values(f"sentiment.{indicator}", period=period)
    return ranked_bars(
        pd.DataFrame({"driver": rows["label"], "value": 100 * rows["value"]}),
        name="driver",
        title=f"What moves the {moved} for {period}",
        unit=POINTS,
        how_to_read=how_to_read,
        number_format="+.1f",
        most=20,
        rise_is_worrying=rise_is_worrying,
        changes=True,
    )


def chance(results: Results) -> Figure:
    names = {"stress_chance": "Sharp or severe", "tightening_chance": "Sharp"}
    chances = [results.values(f"sentiment.{key}").assign(tightening=names[key]) for key in names]
    fall = 100 * results.run.settings["sharp_fall"]
    bands = scale_in_force(results.database, CHANCE, results.dataset).bands or ()
    return history(
        pd.concat(chances, ignore_index=True),
        by="tightening",
        title="Chance of a tightening",
        unit="Chance",
        how_to_read=f"Sharp is a fall of {fall:g} points to below zero, and severe is a net half"
        " of banks tightening. Worry is raised above the first dashes, and high above the second."
        " Past chances are on today's revised data.",
        number_format=".0%",
        thresholds=bands[1:],
        height=220,
    )


def updates(results: Results) -> Figure:
    data = dated(by_statistic(results.values("sentiment.forecast_update")))
    tips = [alt.Tooltip(f"{name}:Q", format=SHARE) for name in ("mean", "q05", "q95")]
    days = time_axis().axis(format="%d %b", values=list(data["date"]), labelOverlap=True)
    base = alt.Chart(data).encode(days, tooltip=[alt.Tooltip("period:N", title="day"), *tips])
    ranges = base.mark_rule(color=palette.BLUE, opacity=0.3, strokeWidth=8)
    layers = [
        ranges.encode(index_axis("q05"), y2="q95:Q"),
        base.mark_line(point=True).encode(index_axis("mean")),
    ]
    return Figure(
        title="The next survey's forecast, week by week",
        chart=alt.layer(*layers, height=200),
        how_to_read="The mean and 90% band, from the data published by each day.",
        data=data.drop(columns="date"),
    )


def record(results: Results, origin: str) -> Figure:
    made = by_statistic(results.values("sentiment.past_forecast", f"{origin}/*"))
    data = unbroken(made.merge(survey(results)))
    missed = data[(data["survey"] < data["q05"]) | (data["survey"] > data["q95"])]
    rings = alt.Chart(missed[["date", "survey"]]).mark_point(color=palette.RED, size=70, opacity=1)
    chart = alt.layer(
        band(data, "q05", "q95"),
        lines(data, SURVEY | {"mean": ("Forecast", palette.BLUE)}),
        rings.encode(time_axis(), index_axis("survey")),
        height=300,
    )
    return Figure(
        title="Each survey beside its forecast",
        chart=chart,
        how_to_read="Every forecast was made from earlier data only, as revised since. Rings"
        " mark surveys outside the 90% band: one in ten should be.",
        data=data.drop(columns="date"),
    )


def record_in_words(record: Mapping[str, float]) -> str:
    """How the forecast did beside no change, from the parts of `forecast_record` of one origin."""
    gain, is_clear = record["no-change/gain"], record.get("no-change/p_value", 1) < 0.05
    side = f"{abs(gain):.0%} {'below' if gain > 0 else 'above'}"
    return (
        f"Over {record['default/surveys']:.0f} surveys, the forecast's error was "
        f"{side if round(gain, 2) else 'about the same as'} that of assuming no change. The "
        f"difference is {'beyond' if is_clear else 'within'} chance. Its 90% band "
        f"held {record['default/coverage']:.0%} of them."
    )


def lead(results: Results, origin: str) -> Figure:
    past = results.table("past-forecasts").query("origin == @origin")
    wide = past.pivot(index="period", columns="forecast", values="crps")
    others = [name for name in FORECASTS if name != "default" and name in wide]
    saved = wide[others].sub(wide["default"], axis=0).cumsum().rename(columns=FORECASTS)
    return history(
        saved.reset_index().melt("period", var_name="benchmark"),
        by="benchmark",
        title="The forecast's lead over each benchmark",
        unit="CRPS saved, cumulative",
        how_to_read="A line rises where this forecast was nearer the survey than the benchmark.",
        number_format="+.2f",
        thresholds=[0],
    )


def scores(results: Results, origin: str, since: str) -> pd.DataFrame:
    past = results.table("past-forecasts").query("origin == @origin and period >= @since")
    summary = summarise_scores(past)
    titles = ["Forecast", "Surveys", "CRPS", "Inside 90% band", "This forecast's gain", "p-value"]
    summary["forecast"] = summary["forecast"].map(FORECASTS)
    return summary.drop(columns="origin").set_axis(titles, axis=1)


def outlook_scores(results: Results) -> pd.DataFrame:
    """The record of the forecasts further ahead, a row a horizon."""
    scored = results.values("sentiment.outlook_record").set_index("subject")["value"]
    titles = {"surveys": "Surveys", "crps": "CRPS", "coverage": "Inside 90% band"}
    return pd.DataFrame(
        {"Quarters ahead": ahead} | {titles[name]: scored[f"h{ahead}/{name}"] for name in titles}
        for ahead in HORIZONS
        if f"h{ahead}/crps" in scored
    )


def reason(results: Results, subject: str) -> Figure:
    given = results.values("sentiment.reason").query("subject == @subject")
    both = given[["period", "value"]].rename(columns={"value": "reason"})
    data = unbroken(both.merge(survey(results), how="left"))
    # The same scale in every panel, so that a reason that matters little looks it.
    reach = max(results.values("sentiment.reason")["value"].abs().max(), data["survey"].abs().max())
    colours = {"survey": ("Survey", palette.GREY), "reason": ("This reason", palette.BLUE)}
    drawn = lines(data, colours, value_axis("Easing positive", SHARE).scale(domain=[-reach, reach]))
    return Figure(
        title=subject,
        chart=alt.layer(zero(), drawn, height=170),
        how_to_read="Above zero, banks cite it for easing; below, for tightening.",
        data=data.drop(columns="date"),
    )


def _joined(surveys: pd.DataFrame, ahead: pd.DataFrame) -> pd.DataFrame:
    """The surveys, then the forecasts, whose fan opens from the last survey."""
    last = surveys.iloc[-1]
    opening = {name: [last["survey"]] for name in ahead} | {"period": [last["period"]]}
    fanned = pd.concat([pd.DataFrame(opening), ahead])
    return unbroken(surveys.merge(fanned, how="outer"))


def _bands(data: pd.DataFrame) -> list[alt.Chart]:
    drawn = [pair for pair in BANDS if pair[0] in data]
    return [band(data.dropna(subset="mean"), low, high, 0.18) for low, high in drawn]


def by_statistic(values: pd.DataFrame) -> pd.DataFrame:
    """One row a period, and one column for each last part of the subjects."""
    statistic = values["subject"].str.rsplit("/", n=1).str[-1].rename(None)
    wide = values.assign(statistic=statistic).pivot(
        index="period", columns="statistic", values="value"
    )
    return wide.rename_axis(columns=None).reset_index()


def unbroken(frame: pd.DataFrame) -> pd.DataFrame:
    """Dated, with an empty row for each missing quarter, at which lines and bands then break."""
    quarters = pd.period_range(frame["period"].min(), frame["period"].max(), freq="Q")
    every = pd.Index(quarters.astype(str), name="period")
    return dated(frame.set_index("period").reindex(every).reset_index())


def survey(results: Results) -> pd.DataFrame:
    return results.values("sentiment.dics")[["period", "value"]].rename(columns={"value": "survey"})


def index_axis(field: str) -> alt.Y:
    return value_axis(UNIT, SHARE, field)


def band(frame: pd.DataFrame, low: str, high: str, opacity: float = 0.2) -> alt.Chart:
    area = alt.Chart(frame[["date", low, high]]).mark_area(color=palette.BLUE, opacity=opacity)
    drawn: alt.Chart = area.encode(time_axis(), index_axis(low), y2=f"{high}:Q")
    return drawn


def lines(
    frame: pd.DataFrame, colours: dict[str, tuple[str, str]], y: alt.Y | None = None
) -> alt.LayerChart:
    """A line for each column in `colours`, given as {column: (name, colour)}, with a legend."""
    names = {column: name for column, (name, _) in colours.items()}
    long = frame.rename(columns=names).melt(["period", "date"], list(names.values()), "line")
    base = alt.Chart().encode(
        time_axis(),
        index_axis("value") if y is None else y,
        coloured("line", dict(colours.values()), legend=alt.Legend(symbolOpacity=1)),
    )
    tips = ["period:N", "line:N", alt.Tooltip("value:Q", format=SHARE)]
    marks = [base.mark_line(), base.mark_circle(size=60, opacity=0).encode(tooltip=tips)]
    layered: alt.LayerChart = alt.LayerChart(data=long, layer=marks)
    return layered


def zero() -> alt.Chart:
    rule: alt.Chart = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule(opacity=0.6)
    return rule.encode(y="value:Q")


def recessions(results: Results, since: pd.Timestamp, until: pd.Timestamp) -> Sequence[alt.Chart]:
    if "recessions" not in results.table_names:
        return []
    spans = results.table("recessions").clip(since, until).query("start < end")
    shade = alt.Chart(spans).mark_rect(color=palette.GREY, opacity=0.18)
    return [shade.encode(time_axis("start"), x2="end:T")]
