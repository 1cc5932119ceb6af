"""The planar maximally filtered graph as a picture."""

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Figure, Results
from monitor.charts.loans.selection import Selection
from monitor.charts.loans.through_time import GRAPH_NAMES

MOST_LENDERS = 200
COLOURS = tuple(colour for colour in palette.CATEGORIES if colour != palette.GREY)
OTHERS = "Other or none"
HEIGHT = 600
LABEL_WIDTH, LABEL_HEIGHT = 0.4, 0.06  # in the layout's units, which run from -1 to 1


def network(results: Results, chosen: Selection, graph: str) -> Figure:
    edges = chosen.table(results, "edges").query("graph == @graph").drop(columns="graph")
    names = {f"{graph}_degree": "links", f"{graph}_hub": "hub"}
    lenders = chosen.table(results, "lenders").rename(columns=names)
    nodes = lenders.nlargest(MOST_LENDERS, "links")[["lender", "community", "links", "hub"]]
    shown = edges[edges["lender"].isin(nodes["lender"]) & edges["other"].isin(nodes["lender"])]
    places = _layout(nodes["lender"], shown)
    nodes = nodes.join(places, on="lender")
    segments = shown.join(places, on="lender").join(places, on="other", rsuffix="2")
    layers = [_links(segments), _dots(nodes), *_names(nodes[nodes["hub"]])]
    cut = f" It shows the {len(nodes)} best-connected lenders." * (len(nodes) < len(lenders))
    return Figure(
        title=f"Backbone of the correlations: {GRAPH_NAMES[graph].lower()}, {chosen.period}",
        chart=alt.LayerChart(layer=layers, height=HEIGHT),
        how_to_read="The strongest links that a planar graph can hold (PMFG). Heavy lines are its "
        f"spanning tree, larger dots have more links, and the hubs are named.{cut}",
        data=edges,
    )


def _layout(lenders: pd.Series, edges: pd.DataFrame) -> pd.DataFrame:
    """Kamada-Kawai, with longer links at hubs so that their neighbours have room."""
    graph = nx.Graph()
    graph.add_nodes_from(lenders)
    graph.add_edges_from(zip(edges["lender"], edges["other"], strict=True))
    for one, other, link in graph.edges(data=True):
        link["length"] = (graph.degree[one] + graph.degree[other]) ** 0.5
    apart = nx.floyd_warshall_numpy(graph, weight="length")
    apart = np.minimum(apart, apart[np.isfinite(apart)].max() + 1)
    distances = pd.DataFrame(apart, index=list(graph), columns=list(graph)).to_dict()
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=distances).values()))
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long way across
    points = 2 * (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9) - 1
    return pd.DataFrame(points.round(3), index=list(graph), columns=["x", "y"])


def _placed(frame: pd.DataFrame) -> alt.Chart:
    chart: alt.Chart = alt.Chart(frame).encode(
        alt.X("x:Q", axis=None).scale(domain=[-1.12, 1.12], nice=False),
        alt.Y("y:Q", axis=None).scale(domain=[-1.06, 1.1], nice=False),
    )
    return chart


def _links(segments: pd.DataFrame) -> alt.Chart:
    in_tree = segments["in_tree"]
    styled = segments[["x", "y", "x2", "y2"]].assign(
        width=np.where(in_tree, 1.6, 0.7), opacity=np.where(in_tree, 0.85, 0.35)
    )
    style = (alt.StrokeWidth("width:Q", scale=None), alt.Opacity("opacity:Q", scale=None))
    chart: alt.Chart = _placed(styled).mark_rule().encode(alt.X2("x2:Q"), alt.Y2("y2:Q"), *style)
    return chart


def _dots(nodes: pd.DataFrame) -> alt.Chart:
    numbers = range(1, min(nodes["community"].max(), len(COLOURS)) + 1)
    names = {number: f"Community {number}" for number in numbers}
    dots = nodes.assign(colour=nodes["community"].map(names).fillna(OTHERS))
    colours = dict(zip(names.values(), COLOURS, strict=False))
    colours |= {OTHERS: palette.GREY} if OTHERS in set(dots["colour"]) else {}
    chart: alt.Chart = (
        _placed(dots)
        .mark_circle(opacity=1, stroke=palette.INK)
        .encode(
            alt.Size("links:Q", legend=None).scale(zero=False, range=[45, 520]),
            alt.Color("colour:N", title=None).scale(domain=[*colours], range=[*colours.values()]),
            strokeWidth=alt.when("datum.hub").then(alt.value(1.5)).otherwise(alt.value(0)),
            tooltip=["lender:N", "community:Q", "links:Q"],
        )
    )
    return chart


def _names(hubs: pd.DataFrame) -> list[alt.Chart]:
    """Above each hub, raised where it would cover another name, with a line down to the hub."""
    taken: list[tuple[float, float]] = []
    for x, y in hubs.sort_values("y")[["x", "y"]].to_numpy():
        beside = [other_y for other_x, other_y in taken if abs(other_x - x) < LABEL_WIDTH]
        taken.append((x, max([y, *beside]) + LABEL_HEIGHT))
    labels = hubs.sort_values("y").rename(columns={"y": "y2"}).assign(y=[y for _, y in taken])
    base = _placed(labels[["lender", "x", "y", "y2"]])
    text = base.mark_text(fontWeight=600, baseline="bottom", limit=220).encode(text="lender:N")
    return [base.mark_rule(color=palette.INK, opacity=0.5).encode(y2="y2:Q"), text]
