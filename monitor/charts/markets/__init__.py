"""A market through time: its correlation, its states and its novelty, over the stress events."""

from collections.abc import Iterable
from itertools import cycle

import altair as alt
import pandas as pd

from monitor.analyses.markets.spec import LEVEL_NAMES, UNFAMILIARITY_BANDS
from monitor.charts import palette
from monitor.charts.figure import Figure, Results, coloured, dashes, time_axis
from monitor.core.words import capitalised

LEAST_ROOM = 45  # pixels for an event's name
LANE = 32  # pixels, with the state's name above its blocks
MOST_LIVE_LANES = 8
# Room for the y axis, the same in each chart, so that their dates line up down the page.
GUTTER = 56
LIVE, HINDSIGHT = "Live", "Hindsight"
_RISING = (palette.BLUE, palette.GREY, palette.ORANGE, palette.RED)
LEVEL_COLOURS = dict(zip(LEVEL_NAMES, _RISING, strict=True))


def briefing_figures(results: Results) -> list[Figure]:
    """The committee's chart, and then the specialists'."""
    if not results.table_names:
        return []
    return [moving_together(results), states_through_time(results, "correlation")]


def moving_together(results: Results) -> Figure:
    """The mean correlation as it was known at the time, coloured by the state's name."""
    data = _wide(results, "standard", "live_mean_correlation", "usual_correlation")
    data = data.set_axis(["correlation", "usual"], axis=1).rename_axis("to").reset_index()
    data["state"] = results.values("markets.live_state", "standard")["label"].to_numpy()
    reading = (
        "Each point is the mean correlation of all pairs of stocks over the weeks to its date."
    )
    if data.empty:
        epochs = results.table("standard/epochs")
        data = pd.DataFrame({"to": epochs["end"], "correlation": epochs["mean_correlation"]})
    line, points = _line(data, "to", "correlation", "Mean correlation")
    marks = [line, points]
    if "state" in data and data["usual"].notna().any():
        colour = coloured("state", LEVEL_COLOURS, legend=alt.Legend(orient="bottom"))
        usual = line.mark_line(strokeDash=[4, 3], color=palette.GREY).encode(y="usual:Q")
        marks = [usual, line.mark_line(color=palette.GREY, strokeWidth=1), points.encode(colour)]
        reading += (
            " Its colour is the market's state as known then, and the dashed line is the usual "
            "level until then."
        )
    return Figure(
        title="How closely stocks move together",
        chart=_over_events(results, marks, 220),
        how_to_read=f"{reading} Grey bands are stress events.",
        data=data,
    )


def unfamiliarity(results: Results) -> Figure:
    """The headline's score through time, with the days that dominate it."""
    scores, days = (results.values(f"markets.{n}") for n in ("unfamiliarity", "unfamiliar_day"))
    named = days.groupby("period")["subject"].agg(", ".join)
    data = pd.DataFrame({"to": scores["period"], "score": scores["value"]})
    data["days"] = data["to"].map(named).fillna("")
    high = UNFAMILIARITY_BANDS[-1]
    return Figure(
        title="How unfamiliar the market's structure is",
        chart=_over_events(results, [*_line(data, "to", "score", "Score"), dashes(high)], 180),
        how_to_read="How far the pattern of which stocks move together lay from all patterns "
        f"seen before. 0 is usual, and above the dashed line at {high:.0f} it is unfamiliar.",
        data=data,
    )


def mean_correlation(results: Results, approach: str) -> Figure:
    """Each epoch's mean, of all its stocks (the paper's figures 1, 8 and 9)."""
    epochs = results.table(f"{approach}/epochs")[["centre", "mean_correlation", "stocks"]]
    name = mean_name(approach)
    return Figure(
        title=name,
        chart=_over_events(results, _line(epochs, "centre", "mean_correlation", name), 200),
        how_to_read="Each point is the mean over all pairs of stocks in one epoch. "
        + _what_the_mean_says(approach),
        data=epochs,
    )


def novelty(results: Results, approach: str) -> Figure:
    """One approach's distance from the known states, before its noise is allowed for."""
    read = _wide(results, approach, "novelty_distance", "novelty").rename_axis("end").reset_index()
    data = read.rename(columns={"novelty": "percentile", "novelty_distance": "distance"})
    return Figure(
        title="Distance from every known state",
        chart=_over_events(
            results, _line(data, "end", "distance", "Difference in correlation"), 200
        ),
        how_to_read="How far each epoch lay from the nearest state known before it, as the root "
        "mean square difference of correlations. Most of it is the noise of a short sample.",
        data=data,
    )


def states_through_time(results: Results, approach: str, end: str = "") -> Figure:
    """A lane for each state, with hindsight and live (the paper's figures 3, 10 and 12).

    The live state of the epoch to `end` has a lane of its own, however long ago it was seen.
    """
    spells = _spells(results, approach)
    drawn = spells.assign(
        lane=spells["view"] + ": " + _lane_names(spells, end),
        colour=spells["view"].map({LIVE: palette.BLUE, HINDSIGHT: palette.ORANGE}),
        opacity=0.3 + 0.7 * spells["confidence"].fillna(1),
    )
    lanes = _lanes(drawn, by_correlation=approach == "standard")
    y = alt.Y("lane:N", title=None, scale=alt.Scale(domain=lanes), axis=_gutter(labels=False))
    base = alt.Chart(drawn).encode(time_axis("start"), y)
    blocks = base.mark_bar(height=10, yOffset=7).encode(
        alt.X2("end:T"),
        alt.Color("colour:N", scale=None),
        alt.Opacity("opacity:Q", scale=None),
        tooltip=[
            *(alt.Tooltip(f"{name}:N") for name in ("view", "name", "days")),
            alt.Tooltip("mean_correlation:Q", format=".3f", title="mean correlation"),
            alt.Tooltip("confidence:Q", format=".0%"),
        ],
    )
    turns = base.transform_filter("datum.turning_point").mark_point(
        shape="triangle-right", filled=True, color=palette.INK, opacity=1, xOffset=-5, yOffset=7
    )
    tracks = alt.Chart(drawn[["lane"]].drop_duplicates()).encode(y)
    marks = [
        tracks.mark_rule(color=palette.GREY, opacity=0.3, yOffset=7),
        blocks,
        turns,
        tracks.mark_text(align="left", x=0, dy=-5, fontSize=11).encode(text="lane:N"),
    ]
    live = "Blue is the state known at the epoch's end, and fainter where it is less certain. "
    return Figure(
        title=f"Market states through time ({approach} approach)",
        chart=_over_events(results, marks, LANE * len(lanes)),
        how_to_read="Each block is one epoch. Orange is its state with hindsight, and a triangle "
        f"marks a turning point. {live if (spells['view'] == LIVE).any() else ''}"
        "Grey bands are stress events.",
        data=spells.drop(columns="days"),
    )


def _what_the_mean_says(approach: str) -> str:
    if approach == "dyad":
        return "It is 1 if all stocks follow the market alike, and falls as some go their own way."
    if approach == "standard":
        return "It jumps in a crisis, when stocks fall together."
    return "Without the market's common motion it is usually small, but a crisis can still lift it."


def _wide(results: Results, approach: str, *indicators: str) -> pd.DataFrame:
    """A column for each indicator, by period."""
    read = {name: results.values(f"markets.{name}", approach) for name in indicators}
    return pd.DataFrame({name: rows.set_index("period")["value"] for name, rows in read.items()})


def _spells(results: Results, approach: str) -> pd.DataFrame:
    epochs = results.table(f"{approach}/epochs")
    turns = results.values("markets.turning_point", approach)["period"]
    whole = epochs.assign(
        view=HINDSIGHT,
        turning_point=epochs["centre"].isin(turns),
        name=epochs["state"].map(state_names(results, approach)),
    )
    read = _wide(results, approach, "live_state", "live_confidence")
    live = epochs.drop(columns="state").join(read, on="end", how="inner")
    live = live.rename(columns={"live_state": "state", "live_confidence": "confidence"})
    live["name"] = live["state"].map(state_names(results, approach, live=True))
    labels = results.values("markets.live_state", approach)["label"]
    if approach == "standard" and (labels != "").all():  # four levels say more than many states
        live["name"] = labels.map(capitalised).to_numpy()
    both = pd.concat([live.assign(view=LIVE, turning_point=False), whole], ignore_index=True)
    columns = ["view", "start", "end", "name", "confidence", "mean_correlation", "turning_point"]
    spells: pd.DataFrame = both[columns].assign(days=both["start"] + " to " + both["end"])
    return spells.astype({"name": "str"})


def live_state_name(results: Results, approach: str, end: str) -> str:
    """What the timeline calls the live state of the epoch to a day."""
    spells = _spells(results, approach)
    return "".join(spells.loc[(spells["view"] == LIVE) & (spells["end"] == end), "name"])


def _lane_names(spells: pd.DataFrame, end: str) -> "pd.Series[str]":
    """A century has dozens of live states, of which those seen longest ago share one lane."""
    live = spells["view"] == LIVE
    recent = spells.loc[live, "name"].drop_duplicates(keep="last").tail(MOST_LIVE_LANES)
    kept = [*recent, *spells.loc[live & (spells["end"] == end), "name"]]
    return spells["name"].mask(live & ~spells["name"].isin(kept), "Earlier states")


def _lanes(spells: pd.DataFrame, *, by_correlation: bool) -> list[str]:
    """From the top: the most correlated state or else the newest, and a blank between views."""
    lanes = []
    for _, of_view in spells.groupby("view", sort=False):
        by_lane = of_view.groupby("lane")
        order = by_lane["mean_correlation"].mean() if by_correlation else by_lane["start"].min()
        lanes += [" ", *order.sort_values(ascending=False).index]
    return lanes[1:]


def _line(data: pd.DataFrame, day: str, field: str, unit: str) -> list[alt.Chart]:
    """A line, and its points with all columns as their tooltip."""
    y = alt.Y(f"{field}:Q", title=unit, scale=alt.Scale(zero=False), axis=_gutter())
    base = alt.Chart(data.round(4)).encode(time_axis(day), y)
    tooltip = [alt.Tooltip(f"{name}:N", title=name.replace("_", " ")) for name in data.columns]
    return [
        base.mark_line(),
        base.mark_circle(size=30 if len(data) < 200 else 12, opacity=1).encode(tooltip=tooltip),
    ]


def _gutter(**options: bool) -> alt.Axis:
    return alt.Axis(minExtent=GUTTER, maxExtent=GUTTER, titleX=-GUTTER + 14, **options)  # type: ignore[arg-type]


def _span(results: Results) -> list[str]:
    epochs = results.table("standard/epochs")
    return [epochs["start"].iloc[0], epochs["end"].iloc[-1]]


def _over_events(results: Results, marks: list[alt.Chart], height: int) -> alt.LayerChart:
    first, last = _span(results)
    dated = [(event.name, str(event.start), str(event.end)) for event in results.events]
    rows = [(name, a, b, max(a, first), min(b, last)) for name, a, b in dated]
    spans = pd.DataFrame(rows, columns=["event", "began", "ended", "start", "end"])
    spans = spans[spans["start"] <= spans["end"]].sort_values("start")
    # Names alternate between two lines, since one crisis often follows another. Each has the room
    # up to the next on its line, and is left to the tooltip where that is too little.
    spans["row"] = [-6 - 14 * (place % 2) for place in range(len(spans))]
    spans["until"] = spans["start"].shift(-2, fill_value=last)
    room = "scale('x', toDate(datum.until)) - scale('x', datum.start)"
    base = alt.Chart(spans).encode(time_axis("start"), tooltip=["event:N", "began:N", "ended:N"])
    bands = base.mark_rect(color=palette.GREY, opacity=0.16, minBandSize=2).encode(alt.X2("end:T"))
    names = base.mark_text(
        align="left",
        baseline="bottom",
        fontSize=11,
        y=0,
        dy=alt.expr("datum.row"),
        limit=alt.expr(f"max({room} - 4, 1)"),
        opacity=alt.expr(f"{room} < {LEAST_ROOM} ? 0 : 0.75"),
    ).encode(text="event:N")
    # An unseen line from the first day to the last gives every chart the same dates.
    extent = alt.Chart(pd.DataFrame({"date": [first, last]})).mark_rule(opacity=0)
    shading = [bands, names] if len(spans) else []
    return alt.LayerChart(layer=[extent.encode(time_axis()), *shading, *marks], height=height)


def state_names(results: Results, approach: str, *, live: bool = False) -> dict[int, str]:
    """Each state's name by its number.

    A live state's name can change as it grows. The present one goes by its present name, and the
    others by their commonest.
    """
    indicator = "live_state" if live else "dyad_state" if approach == "dyad" else "state"
    rows = results.values(f"markets.{indicator}", approach)
    states = rows.groupby(rows["value"].astype(int)).agg(
        name=("label", lambda labels: labels.mode()[0]), first=("period", "first")
    )
    if len(rows):
        states.loc[int(rows["value"].iloc[-1]), "name"] = rows["label"].iloc[-1]
    # Runs stored before states had names have only the numbers.
    numbered = pd.Series([f"state {number}" for number in states.index], states.index)
    names = states["name"].where(states["name"] != "", numbered)
    names = names.mask(names.duplicated(keep=False), names + ", from " + states["first"].str[:7])
    return {
        int(number): capitalised(name) for number, name in zip(states.index, names, strict=True)
    }


def state_colours(names: Iterable[str]) -> dict[str, str]:
    """A colour for each of some `state_names`. A level has the same one on every chart."""
    return {
        name: LEVEL_COLOURS.get(name.partition(",")[0].lower(), colour)
        for name, colour in zip(names, cycle(palette.CATEGORIES))
    }


def mean_name(approach: str) -> str:
    return "Mean of the scaled dyad" if approach == "dyad" else "Mean correlation"
