"""The planar maximally filtered graph as a picture that holds still from period to period."""

from collections import Counter

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Figure, Results, coloured, short_names
from monitor.charts.loans.selection import Selection

MOST_LENDERS = 200
MOST_NAMED = 8  # of a lender's neighbours
LEAST_OVERLAP = 0.25  # of members, for a community to go on from an earlier one
COLOURS = tuple(colour for colour in palette.CATEGORIES if colour != palette.GREY)
OTHERS = "Other or none"
HEIGHT = 600
LONGEST_LABEL = 26
LABEL_WIDTH, LABEL_HEIGHT = 0.4, 0.06  # in the layout's units, which run from -1 to 1
_ALIGN = "datum.x < -0.75 ? 'left' : datum.x > 0.75 ? 'right' : 'center'"
_SIZE = "datum.picked ? 15 : 11.5"


def memberships(results: Results, chosen: Selection) -> pd.DataFrame:
    """The lenders in communities in every period, with each community's lasting `name`.

    A period numbers its communities by size. Here each takes the name of the earlier one that it
    overlaps most, so that a name, and with it a colour, means the same lenders in every period.
    """
    members = chosen.in_every_period(results, "lenders").query("community > 0")
    latest: list[set[str]] = []  # the members of each lasting community when it was last seen
    members["lasting"] = 0
    for _, period in members.groupby("period"):
        free = set(range(len(latest)))
        for _, community in period.groupby("community"):
            present = set(community["lender"])
            overlaps = {
                at: len(present & latest[at]) / len(present | latest[at]) for at in sorted(free)
            }
            place = max(overlaps, key=overlaps.__getitem__, default=None)
            if place is None or overlaps[place] < LEAST_OVERLAP:
                place = len(latest)
                latest.append(present)
            latest[place] = present
            free.discard(place)
            members.loc[community.index, "lasting"] = place
    names: dict[object, str] = {}
    for place in members["lasting"].value_counts().index:
        lending = members[members["lasting"] == place].groupby("lender")["lending"].sum()
        offered = [f"Around {name}" for name in lending.sort_values(ascending=False).index]
        unused = (name for name in offered if name not in names.values())
        names[place] = next(unused, f"{offered[0]} ({len(names) + 1})")
    return members.assign(name=members["lasting"].map(names))


def layout(results: Results, chosen: Selection, graph: str) -> pd.DataFrame:
    """One place for each lender, `x` and `y` in [-1, 1], from its links in all periods.

    It is Kamada and Kawai's. Links are longer at hubs, so that their neighbours have room, and
    the more seldom they occur.
    """
    edges = chosen.in_every_period(results, "edges").query("graph == @graph")
    links = pd.concat([edges["lender"], edges["other"]]).value_counts().head(MOST_LENDERS)
    together = nx.Graph()
    together.add_nodes_from(sorted(links.index))
    for (one, other), periods in Counter(zip(edges["lender"], edges["other"], strict=True)).items():
        if one in together and other in together:
            together.add_edge(one, other, length=np.sqrt((links[one] + links[other]) / periods))
    apart = nx.floyd_warshall_numpy(together, weight="length")
    apart = np.minimum(apart, apart[np.isfinite(apart)].max() + 1)
    distances = pd.DataFrame(apart, index=list(together), columns=list(together)).to_dict()
    points = np.array(list(nx.kamada_kawai_layout(together, dist=distances).values()))
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long way across
    points = 2 * (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9) - 1
    return pd.DataFrame(points.round(3), index=list(together), columns=["x", "y"])


def has_network(results: Results, chosen: Selection) -> bool:
    """Whether some mode after the first beats the null, without which links would be noise."""
    edges = chosen.table(results, "edges")
    return not edges.empty and bool((edges["graph"] == "group").any())


def network(
    results: Results,
    chosen: Selection,
    graph: str,
    places: pd.DataFrame,
    members: pd.DataFrame,
    picked: str = "",
) -> Figure:
    """One period's graph.

    Args:
        results: The run.
        chosen: The period, layer and reading.
        graph: One of `GRAPHS`.
        places: What `layout` returns.
        members: What `memberships` returns.
        picked: The name of a lender to mark, with its neighbours, in place of the hubs.
    """
    edges = chosen.table(results, "edges").query("graph == @graph").drop(columns="graph")
    renamed = {f"{graph}_degree": "links", f"{graph}_hub": "named"}
    lenders = chosen.table(results, "lenders").rename(columns=renamed)
    communities = members[members["period"] == chosen.period].set_index("lender")["name"]
    lenders["community"] = lenders["lender"].map(communities).fillna("")
    nodes = lenders[["lender", "community", "links", "named"]].join(places, "lender", "inner")
    segments = edges.join(places, "lender", "inner").join(places.add_suffix("2"), "other", "inner")
    segments["strong"], nodes["faded"] = segments["in_tree"], False
    guide = "The best-connected lenders are named, and heavy lines are the closest links."
    if picked in set(nodes["lender"]):
        segments["strong"] = (segments[["lender", "other"]] == picked).any(axis=1)
        ends = segments.loc[segments["strong"], ["lender", "other"]].to_numpy()
        nodes["faded"] = ~nodes["lender"].isin([picked, *ends.ravel()])
        nodes["named"] = nodes["lender"].isin([picked, *ends[:MOST_NAMED].ravel()])
        guide = f"The links of {picked} are heavy, and its closest neighbours are named."
    if len(nodes) < len(lenders):
        guide += f" It shows {len(nodes)} of {len(lenders):,} lenders, the best connected."
    layers = [_links(segments), _dots(nodes, members), *_names(nodes[nodes["named"]], picked)]
    known = lenders.set_index("lender")[["id", "community", "links"]]
    return Figure(
        title=f"Who lends like whom, {chosen.period}",
        chart=alt.LayerChart(layer=layers, height=HEIGHT),
        how_to_read="A line joins two lenders whose books are much alike. Each lender keeps its "
        f"place, and each community its colour, from period to period. {guide}",
        data=edges.join(known, "lender").join(known.add_prefix("other_"), "other"),
    )


def neighbours(results: Results, chosen: Selection, picked: str) -> pd.DataFrame:
    """The other lenders beside one: by falling correlation, and whether each is linked to it."""
    pairs = chosen.table(results, "pairs").rename(columns={chosen.column("correlation"): "value"})
    others = _seen_from(pairs[["lender", "other", "value", "shared_borrowers"]], picked)
    linked = pd.Index([])
    if has_network(results, chosen):
        linked = _seen_from(chosen.table(results, "edges").query("graph == 'both'"), picked).index
    others = others.reindex(others.index.union(linked))
    others = others.assign(linked=others.index.isin(linked)).reset_index(names="lender")
    others = chosen.with_ids(results, others.sort_values("value", ascending=False))
    return others.rename(columns={"value": "correlation"})


def _seen_from(pairs: pd.DataFrame, picked: str) -> pd.DataFrame:
    touching = pairs[(pairs["lender"] == picked) != (pairs["other"] == picked)]
    ends = touching[["lender", "other"]].astype("str")
    others = ends["other"].where(ends["lender"] == picked, ends["lender"])
    return touching.drop(columns=["lender", "other"]).set_axis(others.to_numpy())


def _placed(frame: pd.DataFrame) -> alt.Chart:
    chart: alt.Chart = alt.Chart(frame).encode(
        alt.X("x:Q", axis=None).scale(domain=[-1.12, 1.12], nice=False),
        alt.Y("y:Q", axis=None).scale(domain=[-1.06, 1.1], nice=False),
    )
    return chart


def _links(segments: pd.DataFrame) -> alt.Chart:
    strong = segments["strong"]
    styled = segments[["x", "y", "x2", "y2"]].assign(
        width=np.where(strong, 1.6, 0.7), opacity=np.where(strong, 0.85, 0.22)
    )
    style = (alt.StrokeWidth("width:Q", scale=None), alt.Opacity("opacity:Q", scale=None))
    chart: alt.Chart = _placed(styled).mark_rule().encode(alt.X2("x2:Q"), alt.Y2("y2:Q"), *style)
    return chart


def _dots(nodes: pd.DataFrame, members: pd.DataFrame) -> alt.Chart:
    lasting = dict(zip(members["name"].value_counts().index, COLOURS, strict=False))
    dots = nodes.assign(colour=nodes["community"].where(nodes["community"].isin(lasting), OTHERS))
    every = lasting | {OTHERS: palette.GREY}
    colours = {name: colour for name, colour in every.items() if name in set(dots["colour"])}
    chart: alt.Chart = (
        _placed(dots.assign(opacity=np.where(dots["faded"], 0.3, 1)))
        .mark_circle(stroke=palette.INK)
        .encode(
            alt.Size("links:Q", legend=None).scale(zero=False, range=[45, 520]),
            coloured("colour", colours, legend=alt.Legend(columns=2, symbolOpacity=1)),
            alt.Opacity("opacity:Q", scale=None),
            strokeWidth=alt.when("datum.named").then(alt.value(1.5)).otherwise(alt.value(0)),
            tooltip=["lender:N", "community:N", "links:Q"],
        )
    )
    return chart


def _names(named: pd.DataFrame, picked: str) -> list[alt.Chart]:
    """Near each dot, moved up or down where it would cover another name, with a line to the dot."""
    taken: list[tuple[float, float]] = []
    labels = named.sort_values("y").rename(columns={"y": "y2"})
    for x, y in labels[["x", "y2"]].to_numpy():
        heights = (y + side * step * LABEL_HEIGHT for step in range(1, 40) for side in (1, -1))
        beside = [height for other, height in taken if abs(other - x) < LABEL_WIDTH]
        free = (
            height
            for height in heights
            if abs(height) < 1.07
            and all(abs(height - used) > 0.9 * LABEL_HEIGHT for used in beside)
        )
        taken.append((x, next(free, y)))
    labels = labels.assign(
        y=[y for _, y in taken], name=short_names(labels["lender"], LONGEST_LABEL)
    )
    base = _placed(labels[["name", "x", "y", "y2"]].assign(picked=labels["lender"] == picked))
    text = base.mark_text(fontWeight=600, align=alt.expr(_ALIGN), fontSize=alt.expr(_SIZE))
    return [
        base.mark_rule(color=palette.INK, opacity=0.4).encode(y2="y2:Q"),
        text.encode(text="name:N"),
    ]
