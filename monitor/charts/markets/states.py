"""The states themselves: their matrices, how they lie and follow each other, and their worth."""

from string import ascii_uppercase

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.markets.settings import APPROACHES
from monitor.charts import palette
from monitor.charts.figure import HEIGHT, Figure, Results, coloured, ranked_bars, short_names
from monitor.charts.history import value_axis
from monitor.charts.markets import mean_name, state_colours, state_names
from monitor.core.arrays import Floats
from monitor.core.words import capitalised

MAP_WIDTH, MAP_HEIGHT = 600, 380
MOST_STATES = 15

SIDE = 250  # pixels
SECTOR_GAP = 0.2  # of a band
COLUMNS = 2
HOW_TO_READ = (
    "Stocks run in sector order, down and across, averaged in small bands. Red stocks move "
    "together, and blue ones against each other."
)


def correlation_by_state(results: Results, approach: str) -> Figure:
    """Each state's mean correlation beside that of its epochs (the paper's table 4)."""
    epochs = results.table(f"{approach}/epochs")[["centre", "state", "mean_correlation"]]
    data = epochs.assign(
        state=epochs["state"].map(state_names(results, approach)),
        state_mean=epochs.groupby("state")["mean_correlation"].transform("mean"),
    )
    states = data.drop_duplicates("state").sort_values("state_mean", ascending=False)
    states["label"] = states["state"] + ": " + states["state_mean"].map("{:z.3f}".format)
    y = alt.Y("state:N", axis=None, scale=alt.Scale(domain=list(states["state"])))
    x = alt.X(
        "mean_correlation:Q",
        title=mean_name(approach),
        scale=alt.Scale(zero=False),
        axis=alt.Axis(tickCount=5),
    )
    dots = alt.Chart(data.round(4)).encode(x, y, tooltip=["centre:N", "mean_correlation:Q"])
    means = alt.Chart(states).encode(y)
    layers = [
        dots.mark_circle(size=40, opacity=0.45, yOffset=8),
        means.mark_tick(color=palette.INK, thickness=2, size=16, yOffset=8).encode(
            x="state_mean:Q"
        ),
        means.mark_text(align="left", x=0, dy=-9).encode(text="label:N"),
    ]
    return Figure(
        title=f"{mean_name(approach)} by state",
        chart=alt.LayerChart(layer=layers, height=alt.Step(44)),
        how_to_read="Each dot is an epoch, and the bar is the mean of its state, with hindsight. "
        "Where the rows overlap, the states differ in their pattern and not in its level.",
        data=data,
    )


def quotients(results: Results, approach: str) -> Figure:
    """The mean quotient ξ(k) (the paper's figures 2, 6 and 7)."""
    data = results.table(f"{approach}/quotients")
    used = int(results.table(f"{approach}/epochs")["state"].max())
    base = alt.Chart(data.round(3).assign(used=data["states"] == used)).encode(
        alt.X("states:O", title="Number of states k", axis=alt.Axis(labelAngle=0)),
        value_axis("Mean quotient ξ", field="quotient"),
        tooltip=["states:O", "quotient:Q", "threshold:Q"],
    )
    ring = base.transform_filter("datum.used").mark_point(size=260, color=palette.INK)
    return Figure(
        title="How many states?",
        chart=alt.LayerChart(layer=[base.mark_line(point=True), ring], height=HEIGHT),
        how_to_read="ξ is the distance between sibling states over their width. A peak suggests a "
        "natural number of states. The ring marks the number in use.",
        data=data,
    )


def epoch_map(results: Results, approach: str, end: str = "") -> Figure:
    """The epochs on a plane, by classical scaling. The one to `end`, or the last, is ringed."""
    data = results.table(f"{approach}/epochs")[["end", "state", "mean_correlation", "x", "y"]]
    data["state"] = data["state"].map(state_names(results, approach))
    drawn, legend = data.round(4), alt.Legend(columns=2, labelLimit=400)
    across, up = _true_to_scale(drawn)
    position = (
        alt.X("x:Q", title="First axis, in correlation", scale=across, axis=alt.Axis(tickCount=8)),
        alt.Y("y:Q", title="Second axis", scale=up),
    )
    base = alt.Chart(drawn).encode(*position)
    path = base.mark_line(color=palette.GREY, strokeWidth=1, opacity=0.3).encode(order="end:T")
    colours = state_colours(sorted(set(data["state"])))
    points = base.mark_point(filled=True, size=80, opacity=0.9).encode(
        coloured("state", colours, legend=legend),
        alt.Shape("state:N", title=None, scale=alt.Scale(domain=list(colours)), legend=legend),
        tooltip=["end:N", "state:N", alt.Tooltip("mean_correlation:Q", title="mean")],
    )
    chosen = alt.Chart((drawn[drawn["end"] <= end] if end else drawn).tail(1)).encode(*position)
    ring = chosen.mark_point(size=300, color=palette.INK)
    label = chosen.mark_text(text=end or "latest", dy=-18, fontWeight=600)
    return Figure(
        title="Map of the epochs",
        chart=alt.LayerChart(layer=[path, points, ring, label], width=MAP_WIDTH, height=MAP_HEIGHT),
        how_to_read="Each point is an epoch, coloured by its state with hindsight and joined to "
        "the next. Near points have similar correlations. Two dimensions keep only part of the "
        "distances.",
        data=data,
    )


def transitions(results: Results, approach: str, live: bool) -> Figure:
    """How often each state was followed by each, live or with hindsight."""
    data = results.table(f"{approach}/{'live_' if live else ''}transitions")
    names = state_names(results, approach, live=live)
    busiest = data.groupby("from")["count"].sum().nlargest(MOST_STATES).index
    data = data.assign(state=data["from"].map(names), next_state=data["to"].map(names))
    shown = data[data["from"].isin(busiest) & data["to"].isin(busiest)]
    shown = shown if len(busiest) == MOST_STATES else data
    # Names are too long to head columns, so each row's letter does.
    order = sorted({*shown["from"], *shown["to"]})
    letters = dict(zip(order, ascii_uppercase, strict=False))
    short = short_names([names[state] for state in order], 36)
    rows = {state: f"{name} ({letters[state]})" for state, name in zip(order, short, strict=True)}
    drawn = shown.assign(row=shown["from"].map(rows), column=shown["to"].map(letters))
    across, down = (alt.Scale(domain=list(side.values())) for side in (letters, rows))
    base = alt.Chart(drawn).encode(
        alt.X("column:O", title="Next epoch's state", scale=across, axis=alt.Axis(labelAngle=0)),
        alt.Y("row:O", title=None, scale=down, axis=alt.Axis(labelLimit=260)),
        tooltip=["state:N", "next_state:N", "count:Q", alt.Tooltip("share:Q", format=".0%")],
    )
    shares = alt.Color("share:Q", scale=alt.Scale(domain=[0, 1.3]), legend=None)
    layers = [base.mark_rect().encode(shares), base.mark_text().encode(text="count:Q")]
    reading = (
        "How often each state was followed by each, shaded by the share of its row. "
        "A strong diagonal means that states last."
    )
    if len(shown) < len(data):
        reading += f" Only the {MOST_STATES} commonest states are drawn."
    return Figure(
        title="Transitions, live" if live else "Transitions, with hindsight",
        chart=alt.LayerChart(layer=layers, height=alt.Step(28)),
        how_to_read=reading,
        data=data[["state", "next_state", "count", "share"]],
    )


def subset_agreement(results: Results, approach: str) -> Figure:
    """The calibration's result (the paper's appendix D)."""
    values = results.values("markets.subset_agreement", f"{approach}/*")
    stocks = values["subject"].str.removeprefix(f"{approach}/").astype(int)
    data = pd.DataFrame({"stocks": stocks, "agreement": values["value"]}).sort_values("stocks")
    chart = (
        alt.Chart(data, height=HEIGHT)
        .mark_line(point=True)
        .encode(
            alt.X("stocks:O", title="Stocks drawn at random", axis=alt.Axis(labelAngle=0)),
            alt.Y("agreement:Q", title="Adjusted Rand index", scale=alt.Scale(domainMax=1)),
            tooltip=["stocks:O", alt.Tooltip("agreement:Q", format=".2f")],
        )
    )
    return Figure(
        title="Would other stocks give the same states?",
        chart=chart,
        how_to_read="Mean agreement between the states of all stocks and those of a random draw. "
        "1 is the same states, and 0 is chance.",
        data=data,
    )


def sector_moves(results: Results, approach: str, end: str) -> Figure:
    """The largest changes of correlation between sectors, in the epoch that ends on `end`."""
    moves = results.values("markets.sector_move", f"{approach}/*", end)
    pairs = moves["subject"].str.removeprefix(f"{approach}/").map(capitalised)
    return ranked_bars(
        moves.assign(sectors=pairs),
        name="sectors",
        title=f"Sector pairs that moved most in the weeks to {end}",
        unit="Change in mean correlation",
        how_to_read="Against the six readings before, on the same stocks. Red pairs came to move "
        "more closely together, and blue ones less.",
        number_format="+.2f",
        changes=True,
    )


def _true_to_scale(points: pd.DataFrame) -> tuple[alt.Scale, alt.Scale]:
    """Scales on which a distance looks the same in any direction."""
    sides = {"x": MAP_WIDTH, "y": MAP_HEIGHT}
    low, high = points[list(sides)].min(), points[list(sides)].max()
    per_pixel = 1.15 * ((high - low) / pd.Series(sides)).max()
    across, up = (
        [(low[axis] + high[axis] + sign * per_pixel * side) / 2 for sign in (-1, 1)]
        for axis, side in sides.items()
    )
    return alt.Scale(domain=across, nice=False), alt.Scale(domain=up, nice=False)


def typical_states(results: Results, approach: str) -> Figure:
    """Each state's mean matrix (the paper's figures 4, 11 and 13)."""
    counts = results.table(f"{approach}/epochs")["state"].value_counts()
    names = [f"{name} ({counts[n]})" for n, name in state_names(results, approach).items()]
    cells = _cells(results, results.table(f"{approach}/typical_states"), names)
    return Figure(
        title="Typical states",
        chart=_maps(cells, mean_name(approach)),
        how_to_read="Each map is the mean correlation matrix of one state, with hindsight, and "
        f"with its number of epochs in brackets. {HOW_TO_READ}",
        data=cells[["matrix", "row", "column", "correlation"]],
    )


def whole_period(results: Results) -> Figure:
    """The three approaches' matrices of all days together (the paper's figure 5)."""
    matrices = np.array([results.table(f"{approach}/whole_period") for approach in APPROACHES])
    cells = _cells(
        results, matrices, [f"{approach.capitalize()} approach" for approach in APPROACHES]
    )
    return Figure(
        title="Correlations over the whole period",
        chart=_maps(cells, "Correlation"),
        how_to_read="Of the stocks that trade nearly throughout. Once the market's common motion "
        f"is removed, the sectors stand out. {HOW_TO_READ}",
        data=cells[["matrix", "row", "column", "correlation"]],
    )


def _cells(results: Results, matrices: Floats, names: list[str]) -> pd.DataFrame:
    """Each entry of matrices × bands × bands, with its place in pixels."""
    bands = _placed(results.table("bands"))
    matrix, row, column = np.indices(matrices.shape).reshape(3, -1)
    rows, columns = (bands.iloc[side].reset_index(drop=True) for side in (row, column))
    cells = {
        "matrix": np.array(names)[matrix],
        "row": rows["name"],
        "column": columns["name"],
        "correlation": matrices.ravel(),
        "x": columns["from"],
        "x2": columns["to"],
        "y": rows["from"],
        "y2": rows["to"],
        # Sectors are named beside each row of maps.
        "label": rows["label"].where((column == 0) & (matrix % COLUMNS == 0), ""),
        "middle": rows["middle"],
    }
    return pd.DataFrame(cells)


def _placed(bands: pd.DataFrame) -> pd.DataFrame:
    """Each band's extent in pixels, and one label a sector, or one a band if there are none."""
    first = bands["sector"] != bands["sector"].shift()
    start = SECTOR_GAP * (first.cumsum() - 1) + np.arange(len(bands))
    step = SIDE / (start.iloc[-1] + 1)
    placed = bands.assign(**{"from": (start * step).round(), "to": ((start + 1) * step).round()})
    middle = (placed["from"] + placed["to"]) / 2
    if first.sum() == 1:
        return placed.assign(name=bands["tickers"], label=bands["tickers"], middle=middle)
    return placed.assign(
        name=bands["sector"] + ": " + bands["tickers"],
        label=bands["sector"].where(first, ""),
        middle=middle.groupby(bands["sector"]).transform("mean"),
    )


def _maps(cells: pd.DataFrame, unit: str) -> alt.FacetChart:
    reach = float(cells["correlation"].abs().fillna(0).quantile(0.99)) or 1.0
    scale = alt.Scale(domain=[-reach, reach], domainMid=0, range="diverging", clamp=True)
    heat = (
        alt.Chart()
        .mark_rect()
        .encode(
            alt.X("x:Q", scale=None),
            alt.X2("x2:Q"),
            alt.Y("y:Q", scale=None),
            alt.Y2("y2:Q"),
            alt.Color("correlation:Q", title=unit, scale=scale),
            tooltip=["row:N", "column:N", "correlation:Q"],
        )
    )
    names = (
        alt.Chart()
        .transform_filter("datum.label")
        .mark_text(align="right", x=-6, fontSize=11, limit=150)
    )
    both = alt.LayerChart(
        data=cells.round(3),
        layer=[heat, names.encode(alt.Y("middle:Q", scale=None), text="label:N")],
        width=SIDE,
        height=SIDE,
    )
    panels = alt.Facet(
        "matrix:N",
        title=None,
        sort=list(cells["matrix"].unique()),
        header=alt.Header(labelLimit=SIDE + 20),
    )
    maps: alt.FacetChart = both.facet(panels, columns=COLUMNS, spacing=18)
    return maps
