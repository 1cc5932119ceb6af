"""Typical states and whole-period matrices, as heat maps in sector order."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.markets.settings import APPROACHES
from monitor.charts.figure import Figure, Results
from monitor.charts.markets.names import mean_name, state_names
from monitor.core.arrays import Floats

SIDE = 250  # pixels
SECTOR_GAP = 0.2  # of a band
COLUMNS = 2
HOW_TO_READ = (
    "Stocks run in sector order, down and across, averaged in small bands. Red stocks move "
    "together, and blue ones against each other."
)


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
    cells = _cells(results, matrices, [f"{each.capitalize()} approach" for each in APPROACHES])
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
