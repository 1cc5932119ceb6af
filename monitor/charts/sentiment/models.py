"""The paper's models, all on the whole sample: simulations, stability, potential, selection."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import BAR_STEP, Figure, Results, dated, time_axis
from monitor.charts.sentiment import parts

_SAMPLES = {
    "whole": ("The model run over history", "Fitted to these same surveys."),
    "forward": ("Forward validation", "Fitted to the earlier surveys only."),
    "backward": ("Backward validation", "Fitted to the later surveys only."),
}


def simulation(results: Results, model: str, sample: str) -> Figure:
    runs = results.table(f"{model}/simulation").query("sample == @sample")
    free, stepped = (runs[runs["run"] == run] for run in ("free-running", "one-step"))
    both = free[["period", "outcome", "mean", "q05", "q95"]].assign(one_step=stepped["mean"].array)
    data, (title, fitted) = parts.unbroken(both), _SAMPLES[sample]
    colours = {
        "outcome": ("Survey", palette.INK),
        "one_step": ("One step ahead", palette.ORANGE),
        "mean": ("Running free", palette.BLUE),
    }
    return Figure(
        title=title,
        chart=alt.layer(
            parts.band(data, "q05", "q95", 0.14), parts.lines(data, colours), height=260
        ),
        how_to_read=f"{fitted} Running free, the model sees the drivers but no survey after the"
        " first; the band is its 90% range.",
        data=runs.drop(columns="sample"),
    )


def stability(results: Results, model: str, term: str) -> Figure:
    data = results.table(f"{model}/stability").query("term == @term")
    margin = 2 * data["standard_error"]
    shown = dated(data).assign(low=data["estimate"] - margin, high=data["estimate"] + margin)
    base = alt.Chart(shown).encode(time_axis())
    tips = [
        "period:N",
        *(alt.Tooltip(f"{n}:Q", format=".3f") for n in ("estimate", "standard_error")),
    ]
    layers = [
        base.mark_area(opacity=0.2).encode(
            alt.Y("low:Q", title="Estimate", scale=alt.Scale(zero=False)), y2="high:Q"
        ),
        base.mark_line(point=True).encode(y="estimate:Q", tooltip=tips),
    ]
    return Figure(
        title="The estimate as the sample grows",
        chart=alt.layer(*layers, height=220),
        how_to_read="Each point is fitted to the surveys up to its date, with two standard errors"
        " either side. A line that settles can be trusted more.",
        data=data,
    )


def potential(results: Results, model: str) -> Figure:
    data = results.table(f"{model}/potential")
    rests = results.values("sentiment.equilibrium", f"{model}/*")
    places = np.array([*rests["value"], parts.survey(results)["survey"].iloc[-1]])
    marks = pd.DataFrame(
        {
            "opinion": places,
            "potential": np.interp(places, data["opinion"], data["potential"]),
            "point": [*rests["label"].str.capitalize(), "Latest survey"],
        }
    )
    kinds = ["Stable", "Unstable", "Latest survey"]
    axes = [
        alt.X("opinion:Q", title=parts.UNIT, axis=alt.Axis(tickCount=10)),
        alt.Y("potential:Q", title="Potential V"),
    ]
    points = (
        alt.Chart(marks)
        .mark_point(size=150, filled=True, opacity=1)
        .encode(
            *axes,
            alt.Color(
                "point:N",
                title=None,
                scale=alt.Scale(domain=kinds, range=[palette.BLUE, palette.RED, palette.ORANGE]),
            ),
            alt.Shape(
                "point:N",
                title=None,
                scale=alt.Scale(domain=kinds, range=["square", "triangle", "circle"]),
            ),
            tooltip=["point:N", alt.Tooltip("opinion:Q", format="+.2f")],
        )
    )
    return Figure(
        title="The potential",
        chart=alt.layer(
            alt.Chart(data).mark_line(color=palette.GREY).encode(*axes), points, height=320
        ),
        how_to_read="Opinion rolls downhill, and news shakes it. With two wells, a shock that"
        " carries it over the ridge lasts; a flat floor lets it wander.",
        data=data,
    )


def selection(results: Results) -> Figure:
    counts = results.table("selection").sort_values(["important", "weak"], ascending=False)
    long = counts.melt("title", ["important", "weak"], "verdict", "runs")
    repeats, verdicts = int(counts["repeats"].iloc[0]), ["important", "weak"]
    chart = (
        alt.Chart(long, height=alt.Step(BAR_STEP))
        .mark_bar(height=BAR_STEP - 9)
        .encode(
            alt.X(
                "runs:Q",
                title=f"Runs, of {repeats}",
                scale=alt.Scale(domain=[0, repeats]),
                axis=alt.Axis(tickMinStep=1, tickCount=5),
            ),
            alt.Y("title:N", title=None, sort=None),
            alt.Color(
                "verdict:N",
                title=None,
                scale=alt.Scale(domain=verdicts, range=[palette.BLUE, palette.ORANGE]),
            ),
            alt.Order("verdict:O"),
            tooltip=["title:N", "verdict:N", "runs:Q"],
        )
    )
    return Figure(
        title=f"Drivers that Boruta selects, on data through {counts['period'].iloc[0]}",
        chart=chart,
        how_to_read="A driver is important in a run if a random forest keeps finding it more useful"
        " than any shuffled driver, and weak if that is likely but unproven.",
        data=counts[["driver", "title", "important", "weak"]],
    )


def reason(results: Results, subject: str) -> Figure:
    given = results.values("sentiment.reason").query("subject == @subject")
    both = given[["period", "value"]].rename(columns={"value": "reason"})
    data = parts.unbroken(both.merge(parts.survey(results), how="left"))
    # The same scale in every panel, so that a reason that matters little looks it.
    reach = max(results.values("sentiment.reason")["value"].abs().max(), data["survey"].abs().max())
    colours = {"survey": ("The index", palette.GREY), "reason": ("This reason", palette.BLUE)}
    lines = parts.lines(
        data,
        colours,
        alt.Y("value:Q", title="Easing positive", scale=alt.Scale(domain=[-reach, reach])),
    )
    return Figure(
        title=subject,
        chart=alt.layer(parts.zero(), lines, height=170),
        how_to_read="Above zero, banks cite it for easing; below, for tightening.",
        data=data.drop(columns="date"),
    )
