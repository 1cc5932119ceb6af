"""Market states, mean correlation and novelty through time, over the stress events."""

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Figure, Results, time_axis

LANE = 18
MOST_LIVE_LANES = 12
# Room for the y axis, the same in each chart, so that their dates line up down the page.
GUTTER = 84
LIVE, HINDSIGHT = "Live", "Hindsight"


def mean_correlation(results: Results, approach: str) -> Figure:
    epochs = results.table(f"{approach}/epochs")[["centre", "mean_correlation", "state", "stocks"]]
    name = mean_name(approach)
    return Figure(
        title=name,
        chart=_line(results, epochs, "centre", "mean_correlation", name),
        how_to_read="Each point is the mean over all pairs of stocks in one epoch. "
        + _what_the_mean_says(approach),
        data=epochs,
    )


def mean_name(approach: str) -> str:
    return "Mean of the scaled dyad" if approach == "dyad" else "Mean correlation"


def novelty(results: Results, approach: str) -> Figure:
    read = _wide(results, approach, "novelty_distance", "novelty").rename_axis("end").reset_index()
    data = read.rename(columns={"novelty": "percentile", "novelty_distance": "distance"})
    return Figure(
        title="Distance from every known state",
        chart=_line(results, data, "end", "distance", "Difference in correlation"),
        how_to_read="How far each epoch lay from the nearest state known before it, as the root "
        "mean square difference of correlations.",
        data=data,
    )


def states_through_time(results: Results, approach: str) -> Figure:
    spells = _spells(results, approach)
    drawn = spells.assign(
        lane=spells["view"] + " " + _lane_names(spells),
        colour=spells["view"].map({LIVE: palette.BLUE, HINDSIGHT: palette.ORANGE}),
        opacity=0.3 + 0.7 * spells["confidence"].fillna(1),
    )
    lanes = _lanes(drawn, by_correlation=approach == "standard")
    y = alt.Y("lane:N", title=None, scale=alt.Scale(domain=lanes), axis=_gutter(grid=True))
    base = alt.Chart(drawn).encode(time_axis("start"), y)
    blocks = base.mark_bar(height=LANE - 5).encode(
        alt.X2("end:T"),
        alt.Color("colour:N", scale=None),
        alt.Opacity("opacity:Q", scale=None),
        tooltip=[
            *(alt.Tooltip(f"{name}:N") for name in ("view", "state", "days")),
            alt.Tooltip("mean_correlation:Q", format=".3f", title="mean correlation"),
            alt.Tooltip("confidence:Q", format=".0%"),
        ],
    )
    turns = base.transform_filter("datum.turning_point").mark_point(
        shape="triangle-right", filled=True, size=70, color=palette.INK, opacity=1, xOffset=-5
    )
    return Figure(
        title=f"Market states through time ({approach})",
        chart=_over_events(results, [blocks, turns], LANE * len(lanes)),
        how_to_read=_how_to_read_states(has_live=bool((spells["view"] == LIVE).any())),
        data=spells.drop(columns="days"),
    )


def _how_to_read_states(*, has_live: bool) -> str:
    live = (
        "Blue is the live state, known at the epoch's end, and paler where it is less certain. "
        "The two are numbered separately. "
    )
    return (
        "Each block is one epoch. Orange is its state with hindsight, and a triangle marks a "
        f"turning point. {live if has_live else ''}Grey bands are stress events."
    )


def _what_the_mean_says(approach: str) -> str:
    if approach == "dyad":
        return "It is 1 if all stocks follow the market alike, and falls as some go their own way."
    if approach == "standard":
        return "It jumps in a crisis, when stocks fall together."
    return "With the market's common motion removed it stays near zero, and marks no crisis."


def _wide(results: Results, approach: str, *indicators: str) -> pd.DataFrame:
    """A column for each indicator, by period."""
    read = {name: results.values(f"markets.{name}", approach) for name in indicators}
    return pd.DataFrame({name: rows.set_index("period")["value"] for name, rows in read.items()})


def _spells(results: Results, approach: str) -> pd.DataFrame:
    epochs = results.table(f"{approach}/epochs")
    turns = results.values("markets.turning_point", approach)["period"]
    whole = epochs.assign(view=HINDSIGHT, turning_point=epochs["centre"].isin(turns))
    read = _wide(results, approach, "live_state", "live_confidence")
    live = epochs.drop(columns="state").join(read, on="end", how="inner")
    live = live.rename(columns={"live_state": "state", "live_confidence": "confidence"})
    both = pd.concat([live.assign(view=LIVE, turning_point=False), whole]).astype({"state": int})
    columns = ["view", "start", "end", "state", "confidence", "mean_correlation", "turning_point"]
    spells: pd.DataFrame = both[columns].assign(days=both["start"] + " to " + both["end"])
    return spells


def _lane_names(spells: pd.DataFrame) -> "pd.Series[str]":
    """A century has dozens of live states, of which those seen longest ago share one lane."""
    live = spells["view"] == LIVE
    recent = spells.loc[live, "state"].drop_duplicates(keep="last").tail(MOST_LIVE_LANES)
    return spells["state"].astype(str).mask(live & ~spells["state"].isin(recent), "other")


def _lanes(spells: pd.DataFrame, *, by_correlation: bool) -> list[str]:
    """From the top: the most correlated state or else the newest, and a blank between views."""
    lanes = []
    for _, own in spells.groupby("view", sort=False):
        order = own.groupby("lane")["mean_correlation" if by_correlation else "state"].mean()
        lanes += [" ", *order.sort_values(ascending=False).index]
    return lanes[1:]


def _line(results: Results, data: pd.DataFrame, day: str, field: str, unit: str) -> alt.LayerChart:
    y = alt.Y(f"{field}:Q", title=unit, scale=alt.Scale(zero=False), axis=_gutter())
    base = alt.Chart(data.round(4)).encode(time_axis(day), y)
    tooltip = [alt.Tooltip(f"{name}:N", title=name.replace("_", " ")) for name in data.columns]
    points = base.mark_circle(size=24, opacity=1).encode(tooltip=tooltip)
    return _over_events(results, [base.mark_line(), points], 200)


def _gutter(**options: bool) -> alt.Axis:
    return alt.Axis(minExtent=GUTTER, maxExtent=GUTTER, titleX=-GUTTER + 30, **options)  # type: ignore[arg-type]


def _span(results: Results) -> list[str]:
    epochs = results.table("standard/epochs")
    return [epochs["start"].iloc[0], epochs["end"].iloc[-1]]


def _over_events(results: Results, marks: list[alt.Chart], height: int) -> alt.LayerChart:
    first, last = _span(results)
    dated = [(each.name, str(each.start), str(each.end)) for each in results.events]
    rows = [(name, a, b, max(a, first), min(b, last)) for name, a, b in dated]
    spans = pd.DataFrame(rows, columns=["event", "began", "ended", "start", "end"])
    spans = spans[spans["start"] <= spans["end"]]
    base = alt.Chart(spans.assign(row=[-6 - 14 * (i % 2) for i in range(len(spans))])).encode(
        time_axis("start"), tooltip=["event:N", "began:N", "ended:N"]
    )
    bands = base.mark_rect(color=palette.GREY, opacity=0.16, minBandSize=2).encode(alt.X2("end:T"))
    # Names alternate between two lines, since one crisis often follows another.
    names = base.mark_text(
        align="left", baseline="bottom", fontSize=11, opacity=0.75, y=0, dy=alt.expr("datum.row")
    ).encode(text="event:N")
    # An unseen line from the first day to the last gives every chart the same dates.
    extent = alt.Chart(pd.DataFrame({"date": [first, last]})).mark_rule(opacity=0)
    shading = [bands, names] if len(spans) else []
    return alt.LayerChart(layer=[extent.encode(time_axis()), *shading, *marks], height=height)
