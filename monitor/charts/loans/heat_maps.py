"""Lender by lender, and lender by period."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.charts.figure import Figure, Results, period_axis, short_names
from monitor.charts.loans.selection import Selection

MOST_LENDERS = 64  # more cells than 64² make the page slow, and their names illegible
MOST_ROWS, MOST_PERIODS = 40, 60
CELL = 13
LONGEST_NAME = 32

MATRICES = {
    "correlation": "Raw",
    "without_market": "Without the market",
    "group": "Group part",
    "random": "Without market and groups",
    "similarity": "Similarity",
    "shared_borrowers": "Shared borrowers",
}
_MEANINGS = {
    "correlation": "Red pairs lend to the same borrowers. Blocks on the diagonal are communities.",
    "without_market": "Correlations after the strongest mode is removed.",
    "group": "What the significant modes after the first add to each correlation.",
    "random": "What is left after all significant modes. It should show no blocks.",
    "similarity": "Generalised Jaccard index of the amounts: 1 for equal books, 0 for no overlap.",
    "shared_borrowers": "The number of borrowers that two lenders have in common.",
}
_UNSIGNED = ("similarity", "shared_borrowers")


def matrix(results: Results, chosen: Selection, name: str, order: str) -> Figure:
    """`order` is "community" or "centrality"."""
    pairs, lenders = chosen.table(results, "pairs"), chosen.table(results, "lenders")
    column = name if name in _UNSIGNED else chosen.column(name)
    data = pairs[["lender", "other", column]].dropna().astype({"lender": "str", "other": "str"})
    names = _ordered(lenders[lenders["lender"].isin(data["lender"])], order)
    place = pd.Index(names)
    x, y = (place.get_indexer(pd.Index(data[end])) for end in ("lender", "other"))
    cells = pd.DataFrame({"x": x, "y": y, "value": data[column].to_numpy(dtype=float).round(3)})
    cells = cells[(cells["x"] >= 0) & (cells["y"] >= 0) & (cells["x"] != cells["y"])]
    cells = pd.concat([cells, cells.rename(columns={"x": "y", "y": "x"})], ignore_index=True)
    cells = cells.assign(lender=place[cells["y"]], other=place[cells["x"]])
    # The filtered matrices share the raw one's colours, so that what was removed shows.
    scaled_by = column if name in _UNSIGNED else chosen.column("correlation")
    reach = pairs.loc[pairs["lender"] != pairs["other"], scaled_by].abs().quantile(0.99)
    side = max(CELL * len(names), 260)
    chart = _heat(cells, names, float(reach), signed=name not in _UNSIGNED).encode(
        alt.X("other:N", title=None, sort=names, axis=None),
        tooltip=["lender:N", "other:N", "value:Q"],
    )
    cut = _cut(len(names), len(lenders), "that contribute most")
    return Figure(
        title=f"{MATRICES[name]}, {chosen.period}",
        chart=chart.properties(width=side, height=side),
        how_to_read=f"{_MEANINGS[name]} Columns are in the order of the rows.{cut}",
        data=chosen.with_ids(results, data),
    )


def _cut(shown: int, total: int, which: str) -> str:
    return f" It shows the {shown} of {total:,} lenders {which}." if shown < total else ""


def _ordered(lenders: pd.DataFrame, order: str) -> list[str]:
    shown = lenders.nlargest(MOST_LENDERS, "contribution_5").sort_values("u1", ascending=False)
    if order == "community":
        shown = shown.sort_values("community", key=lambda c: c.replace(0, np.inf), kind="stable")
    return shown["lender"].tolist()


def _heat(cells: pd.DataFrame, rows: list[str], reach: float, *, signed: bool) -> alt.Chart:
    reach = reach if reach > 0 else 1
    middle, low = (0, -reach) if signed else (alt.Undefined, 0)
    scale = alt.Scale(domain=[low, reach], domainMid=middle, clamp=True, interpolate="rgb")
    short = dict(zip(rows, short_names(rows, LONGEST_NAME), strict=True))
    labels = alt.Axis(labelFontSize=10.5, labelLimit=200, labelOverlap=False)
    drawn = cells.filter(["lender", "other", "period", "value"])
    chart: alt.Chart = (
        alt.Chart(drawn.assign(row=cells["lender"].map(short)))
        .mark_rect()
        .encode(
            alt.Y("row:N", title=None, sort=list(short.values()), axis=labels),
            alt.Color("value:Q", title=None, scale=scale),
        )
    )
    return chart


def _by_period(data: pd.DataFrame, rows: list[str], unit: str, *, signed: bool) -> alt.Chart:
    cells = data[data["lender"].isin(rows)].round(3)
    heat = _heat(cells, rows, float(cells["value"].abs().max()), signed=signed)
    tooltip = [*map(alt.Tooltip, ("lender:N", "period:N")), alt.Tooltip("value:Q", title=unit)]
    return heat.encode(period_axis(), tooltip=tooltip).properties(height=alt.Step(CELL + 1))


def eigenvector_history(results: Results, chosen: Selection, rank: int) -> Figure:
    lenders = chosen.in_every_period(results, "lenders", MOST_PERIODS)
    data = lenders[["period", "lender", "id"]].assign(value=lenders[f"u{rank}"])
    data = data.dropna(subset="value")
    weight = data["value"].pow(2).groupby(data["lender"]).sum()
    names = weight.nlargest(MOST_ROWS).index.tolist()
    return Figure(
        title=f"Mode {rank} through time",
        chart=_by_period(data, names, "element", signed=True),
        how_to_read="Each lender's element of the eigenvector. "
        "Modes of similar size can swap places, and a mode's sign can flip."
        + _cut(len(names), len(weight), "that weigh most"),
        data=data.rename(columns={"value": "element"}),
    )


def hub_history(results: Results, chosen: Selection, graph: str) -> Figure:
    lenders = chosen.in_every_period(results, "lenders", MOST_PERIODS)
    hubs = lenders[lenders[f"{graph}_hub"]].rename(columns={f"{graph}_degree": "value"})
    data = hubs[["period", "lender", "id", "value"]]
    spells = data.groupby("lender")["period"].agg(["size", "min", "max"])
    names = spells.nlargest(MOST_ROWS, "size").sort_values(["min", "max"]).index.tolist()
    return Figure(
        title="Who the hubs were",
        chart=_by_period(data, names, "links", signed=False),
        how_to_read="A cell for each period in which a lender was a hub; bluer is more links. A "
        "staircase means that one set of hubs gave way to another."
        + _cut(len(names), len(spells), "that were hubs longest"),
        data=data.rename(columns={"value": "links"}),
    )
