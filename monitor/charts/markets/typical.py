"""Typical states as heat maps in sector order."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.charts.figure import Figure, Results
from monitor.charts.markets.timeline import mean_name

SIDE = 270  # pixels
SECTOR_GAP = 0.2  # of a band
COLUMNS = 3


def typical_states(results: Results, approach: str) -> Figure:
    bands, cells = _placed(results.table("bands")), _cells(results, approach)
    rows, columns = (bands.iloc[cells[side]].reset_index(drop=True) for side in ("row", "column"))
    data = cells.assign(row=rows["name"], column=columns["name"])
    drawn = data.assign(
        x=columns["from"],
        x2=columns["to"],
        y=rows["from"],
        y2=rows["to"],
        # Sectors are named beside each row of maps.
        label=rows["label"].where((cells["column"] == 0) & (cells["state"] % COLUMNS == 1), ""),
        middle=rows["middle"],
        panel=cells["state"].map(_headings(results, approach)),
    )
    return Figure(
        title="Typical states",
        chart=_maps(drawn.round(3), mean_name(approach)),
        how_to_read="Each map is the mean correlation matrix of one state, with hindsight. Stocks "
        "run in sector order, down and across, averaged in small bands. Red stocks move together, "
        "and blue ones against each other.",
        data=data,
    )


def _cells(results: Results, approach: str) -> pd.DataFrame:
    typical = results.table(f"{approach}/typical_states")
    state, row, column = np.indices(typical.shape).reshape(3, -1)
    cells = {"state": state + 1, "row": row, "column": column, "correlation": typical.ravel()}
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


def _headings(results: Results, approach: str) -> dict[int, str]:
    counts = results.table(f"{approach}/epochs")["state"].value_counts()
    return {s: f"State {s} · {n} epoch{'s' * (n > 1)}" for s, n in counts.items()}


def _maps(cells: pd.DataFrame, unit: str) -> alt.FacetChart:
    reach = float(cells["correlation"].abs().quantile(0.99))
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
        data=cells,
        layer=[heat, names.encode(alt.Y("middle:Q", scale=None), text="label:N")],
        width=SIDE,
        height=SIDE,
    )
    panels = alt.Facet("panel:N", title=None, sort=list(cells["panel"].unique()))
    maps: alt.FacetChart = both.facet(panels, columns=COLUMNS, spacing=18)
    return maps
