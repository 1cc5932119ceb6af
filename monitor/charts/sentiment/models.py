"""The paper's models, all on the whole sample: estimates, simulations, tipping, selection."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.sentiment.opinion import herding_can_tip
from monitor.charts import palette
from monitor.charts.figure import BAR_STEP, Figure, Results, coloured, dated, time_axis
from monitor.charts.history import history, value_axis
from monitor.charts.sentiment import forecasts

_OVERALL = {"fitted_steps": "Steps", "log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
_TERMS = {
    "nu": "Speed of switching, ν",
    "constant": "Own leaning, α₀",
    "peer": "Peers",
    "peer-positive": "Peers, easing",
    "peer-negative": "Peers, tightening",
    "lag-positive": "Peers a quarter before, easing",
    "lag-negative": "Peers a quarter before, tightening",
}
_POINTS = {"Stable": palette.BLUE, "Unstable": palette.RED, "Latest survey": palette.ORANGE}
_SHAPES = {"Stable": "square", "Unstable": "triangle", "Latest survey": "circle"}
_SAMPLES = {
    "whole": ("The model run over history", "Fitted to these same surveys."),
    "forward": ("Forward validation", "Fitted to the earlier surveys only."),
    "backward": ("Backward validation", "Fitted to the later surveys only."),
}


def simulation(results: Results, model: str, sample: str) -> Figure:
    runs = results.table(f"{model}/simulation").query("sample == @sample")
    free, stepped = (runs[runs["run"] == run] for run in ("free-running", "one-step"))
    both = free[["period", "outcome", "mean", "q05", "q95"]].assign(one_step=stepped["mean"].array)
    data, (title, fitted) = forecasts.unbroken(both), _SAMPLES[sample]
    colours = {
        "outcome": ("Survey", palette.INK),
        "one_step": ("One step ahead", palette.ORANGE),
        "mean": ("Running free", palette.BLUE),
    }
    return Figure(
        title=title,
        chart=alt.layer(
            forecasts.band(data, "q05", "q95", 0.14), forecasts.lines(data, colours), height=260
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
        base.mark_area(opacity=0.2).encode(value_axis("Estimate", field="low"), y2="high:Q"),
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
    places = np.array([*rests["value"], forecasts.survey(results)["survey"].iloc[-1]])
    marks = pd.DataFrame(
        {
            "opinion": places,
            "potential": np.interp(places, data["opinion"], data["potential"]),
            "point": [*rests["label"].str.capitalize(), "Latest survey"],
        }
    )
    colours = {kind: colour for kind, colour in _POINTS.items() if kind in set(marks["point"])}
    shapes = alt.Scale(domain=list(colours), range=[_SHAPES[kind] for kind in colours])
    axes = [
        alt.X("opinion:Q", title=forecasts.UNIT, axis=alt.Axis(tickCount=5, format="~%")),
        alt.Y("potential:Q", title="Potential V"),
    ]
    points = (
        alt.Chart(marks)
        .mark_point(size=150, filled=True, opacity=1)
        .encode(
            *axes,
            coloured("point", colours),
            alt.Shape("point:N", title=None, scale=shapes),
            tooltip=["point:N", alt.Tooltip("opinion:Q", format=forecasts.SHARE)],
        )
    )
    return Figure(
        title="The potential",
        chart=alt.layer(
            alt.Chart(data).mark_line(color=palette.GREY).encode(*axes), points, height=320
        ),
        how_to_read="Opinion rolls downhill, and news shakes it. "
        + (
            "With two wells, a shock that carries it over the ridge lasts."
            if can_tip(results, model)
            else "A flat floor lets it wander. Any ridge here is within the estimate's error."
        ),
        data=data,
    )


def can_tip(results: Results, model: str) -> bool:
    """Whether the model's herding is significantly strong enough for a tipping point."""
    return herding_can_tip(*(by_part(results, n, model) for n in ("coefficient", "standard_error")))


def tipping(results: Results, model: str) -> Figure:
    """Each survey beside the level at which it would rest, and beside any tipping point."""
    data = forecasts.unbroken(results.table(f"{model}/tipping"))
    colours = forecasts.SURVEY | {"rest": ("Resting level", palette.BLUE)}
    guide = "The resting level is where the survey would settle if that quarter's drivers lasted."
    if "ridge" in data:
        colours["ridge"] = ("Tipping point", palette.RED)
        guide += " The nearer it is to the tipping point, the smaller the shock that would move it"
        guide += " to the other well for good."
    return Figure(
        title="Nearness to a tipping point" if "ridge" in data else "Where the survey would rest",
        chart=alt.layer(forecasts.zero(), forecasts.lines(data, colours), height=260),
        how_to_read=guide,
        data=data.drop(columns="date"),
    )


def recovery(results: Results, model: str) -> Figure:
    return history(
        results.table(f"{model}/tipping").rename(columns={"recovery_rate": "value"}),
        title="How fast opinion recovers from a shock",
        unit="Recovery rate, a year",
        how_to_read="The rate falls to zero as a tipping point comes near, and shocks then linger.",
        number_format=".2f",
        thresholds=[0],
        height=200,
    )


def selection(results: Results) -> Figure:
    counts = results.table("selection").sort_values(["important", "weak"], ascending=False)
    long = counts.melt("title", ["important", "weak"], "verdict", "runs")
    repeats = int(counts["repeats"].iloc[0])
    runs = alt.X("runs:Q", title=f"Runs, of {repeats}").scale(domain=[0, repeats])
    chart = (
        alt.Chart(long, height=alt.Step(BAR_STEP))
        .mark_bar(height=BAR_STEP - 9)
        .encode(
            runs.axis(tickMinStep=1, tickCount=5),
            alt.Y("title:N", title=None, sort=None),
            coloured("verdict", {"important": palette.BLUE, "weak": palette.ORANGE}),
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


def estimated(results: Results) -> list[str]:
    """The models that have a quasi-likelihood estimate, simplest first."""
    names = results.values("sentiment.log_likelihood")["subject"]
    return sorted((name for name in names if not name.endswith("-exact")), key=_place)


def comparison(results: Results) -> pd.DataFrame:
    columns = {
        title: results.values(f"sentiment.{name}").set_index("subject")["value"]
        for name, title in _OVERALL.items()
    }
    table = pd.DataFrame(columns)
    table = table.loc[sorted(table.index, key=_place)]
    return table.rename(index=model_title).reset_index(names="Model")


def term_titles(results: Results, model: str) -> dict[str, str]:
    rows = results.values("sentiment.coefficient", f"{model}/*")
    fitted = dict(zip(rows["subject"].str.removeprefix(f"{model}/"), rows["label"], strict=True))
    return {term: title for term, title in _TERMS.items() if term in fitted} | {
        term: title for term, title in fitted.items() if term not in _TERMS
    }


def coefficients(results: Results, model: str) -> pd.DataFrame:
    sources = {
        "Estimate": ("coefficient", model),
        "Standard error": ("standard_error", model),
        "Exact estimate": ("coefficient", f"{model}-exact"),
        "Its standard error": ("standard_error", f"{model}-exact"),
    }
    columns = {title: by_part(results, *source) for title, source in sources.items()}
    titles = term_titles(results, model)
    return pd.DataFrame(columns).loc[list(titles)].rename(index=titles).reset_index(names="Term")


def validation(results: Results, model: str) -> pd.DataFrame:
    errors = by_part(results, "validation_error", model)
    runs = {"one-step": "One step ahead", "no-change": "No change", "free-running": "Running free"}
    return pd.DataFrame(
        {
            "Validation": way.capitalize(),
            **{name: errors[f"{way}/{run}"] for run, name in runs.items()},
        }
        for way in ("forward", "backward")
        if f"{way}/one-step" in errors
    )


def by_part(results: Results, indicator: str, model: str) -> "pd.Series[float]":
    """A model's values of one indicator, by the rest of their subjects."""
    rows = results.values(f"sentiment.{indicator}", f"{model}/*")
    return rows["value"].set_axis(rows["subject"].str.removeprefix(f"{model}/"))


def _place(name: str) -> tuple[bool, bool, str]:
    return not name.startswith("model"), name.startswith("all"), name.replace("-exact", " ")


def model_title(name: str) -> str:
    return (
        name.replace("-exact", ", exact").replace("-", " ").replace("model", "Model ").capitalize()
    )
