"""Where banks stand: their groups through time, and a map of them among the portfolios."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.herding.energy import zeroed
from monitor.analyses.herding.portfolios import Side, in_words
from monitor.charts import palette
from monitor.charts.figure import HEIGHT, MOST_TICKS, Figure, Results, short_names
from monitor.charts.herding.parts import (
    SIDE,
    bank_table,
    by_part,
    every_filing,
    group_colour,
    in_order,
    model_portfolios,
)
from monitor.core.arrays import Floats

MOST_ROWS = 80
MOST_POINTS = 1000
ROW_STEP = 16
LONGEST_NAME = 30


def membership(results: Results, side: str, calibrated: bool = False) -> Figure:
    """The paper's Figure 3, or with the calibrated portfolios its Figure 4."""
    directory = results.table("directory")
    shown = directory.head(MOST_ROWS).copy()
    shown["order"] = shown[f"{side}_group"].map(SIDE[side].groups.index)
    shown = shown.sort_values("order", kind="stable")
    # Two banks can share a name, and must not share a row.
    shown["row"] = [
        f"{place:03}{name}" for place, name in enumerate(short_names(shown["name"], LONGEST_NAME))
    ]
    if calibrated:
        data = every_filing(results)[["bank", "period", f"calibrated_{side}_group"]]
    else:
        data = results.values(f"herding.{side}_group")[["subject", "period", "label"]]
    data = data.set_axis(["bank", "period", "group"], axis=1)
    cells = data.merge(shown[["bank", "name", "row"]], on="bank")
    periods = sorted(data["period"].unique())
    spells = _spells(cells, periods)
    chart = (
        alt.Chart(spells, height=alt.Step(ROW_STEP))
        .mark_bar(height=ROW_STEP - 3)
        .encode(
            _period_axis(periods),
            alt.X2("stop:Q"),
            alt.Y("row:N", title=None, axis=_names_axis()),
            group_colour("group", side).legend(columns=1),
            tooltip=["name:N", "group:N", "first:N", "last:N"],
        )
    )
    which = f"The {MOST_ROWS} largest banks" if len(directory) > MOST_ROWS else "Every bank"
    return Figure(
        title=f"{side.capitalize()} group of each bank{', calibrated' if calibrated else ''}",
        chart=chart,
        how_to_read=f"{which}, in each period that was loaded. Blank where it did not file or "
        "was below the size threshold.",
        data=data.merge(directory[["bank", "name"]], on="bank"),
    )


def sizes(results: Results, side: str) -> Figure:
    data = in_order(by_part(results, "group_size", "*"), SIDE[side].groups)
    periods = sorted(data["period"].unique())
    chart = (
        alt.Chart(data, height=HEIGHT - 60)
        .mark_bar()
        .encode(
            alt.X(
                "period:O",
                title=None,
                axis=alt.Axis(values=_ticks(periods), labelAngle=0, labelOverlap=True),
            ),
            alt.Y("value:Q", title="banks"),
            group_colour("series", side),
            tooltip=["period:O", alt.Tooltip("series:N", title="group"), "value:Q"],
        )
    )
    how = "Each bank is in the group whose typical balance sheet is nearest to its own."
    return Figure(title=f"Size of each {side} group", chart=chart, how_to_read=how, data=data)


def bank_map(results: Results, side_name: str, period: str) -> Figure:
    side, banks = SIDE[side_name], bank_table(results, period).nlargest(MOST_POINTS, "total_assets")
    shares = side.alike(banks[list(side.categories)].to_numpy(copy=True))
    hidden = np.isnan(shares[0])
    portfolios = zeroed(side.folded(model_portfolios(results, side), hidden))
    centre, (axes, kept) = portfolios.mean(axis=0), _plane(portfolios)
    shifts = banks[[f"year/{name}" for name in side.categories]].to_numpy()
    earlier = side.folded(banks[list(side.categories)].to_numpy() - zeroed(shifts), hidden)
    data = banks[["bank", "name"]].assign(
        group=banks[f"{side_name}_group"], billions=banks["total_assets"] / 1e6
    )
    data[["x", "y"]] = (zeroed(shares) - centre) @ axes.T
    data[["x_before", "y_before"]] = (zeroed(earlier) - centre) @ axes.T
    anchors = pd.DataFrame((portfolios - centre) @ axes.T, columns=["x", "y"])
    titles = [_axis_title(side, axis) for axis in axes]
    return Figure(
        title=f"Banks among the {side_name} portfolios, {period}",
        chart=_map(data, anchors.assign(group=side.groups), side_name, titles),
        how_to_read="Diamonds are the portfolios. Circles are banks, sized by total assets, with "
        f"a tail from a year before. The plane shows {kept:.0%} of what sets the portfolios "
        "apart, so trust a bank's colour over its nearest diamond.",
        data=data,
    )


def _plane(portfolios: Floats) -> tuple[Floats, float]:
    """The portfolios' two principal axes, which do not move from period to period."""
    _, lengths, axes = np.linalg.svd(portfolios - portfolios.mean(axis=0))
    signs = np.sign(axes[[0, 1], np.abs(axes[:2]).argmax(axis=1)])
    return axes[:2] * signs[:, None], np.square(lengths[:2]).sum() / np.square(lengths).sum()


def _axis_title(side: Side, axis: Floats) -> str:
    low, high = (in_words(side.categories[index]) for index in (axis.argmin(), axis.argmax()))
    return f"← {low}  ·  {high} →  (shares)"


def _map(
    banks: pd.DataFrame, anchors: pd.DataFrame, side: str, titles: list[str]
) -> alt.LayerChart:
    scale, axis = alt.Scale(padding=45, nice=False), alt.Axis(grid=False, tickCount=5)
    place = (
        alt.X("x:Q", title=titles[0], scale=scale, axis=axis),
        alt.Y("y:Q", title=titles[1], scale=scale, axis=axis),
    )
    coloured = alt.Chart(banks).encode(*place, group_colour("group", side))
    size = alt.Size("billions:Q", legend=None, scale=alt.Scale(range=[25, 900]))
    assets = alt.Tooltip("billions:Q", format=",.0f", title="total assets, billions")
    marks = alt.Chart(anchors).encode(*place)
    diamonds = marks.mark_point(shape="diamond", size=220, stroke=palette.INK, filled=True)
    layers = [
        coloured.mark_rule(opacity=0.55).encode(x2="x_before:Q", y2="y_before:Q"),
        coloured.mark_circle(opacity=0.6).encode(size, tooltip=["name:N", "group:N", assets]),
        diamonds.encode(group_colour("group", side), opacity=alt.value(1)),
        marks.mark_text(dy=-18, fontWeight=600, fontSize=13).encode(text="group:N"),
    ]
    return alt.LayerChart(layer=layers, height=520)


def _spells(cells: pd.DataFrame, periods: list[str]) -> pd.DataFrame:
    """One bar for each unbroken stay in a group."""
    cells = cells.assign(place=cells["period"].map(periods.index)).sort_values(["row", "place"])
    keys = cells[["row", "group"]]
    starts = (keys != keys.shift()).any(axis=1) | (cells["place"].diff() != 1)
    spells = cells.groupby([starts.cumsum().rename("spell"), "row", "name", "group"]).agg(
        first=("period", "first"),
        last=("period", "last"),
        start=("place", "min"),
        stop=("place", "max"),
    )
    return spells.reset_index().assign(
        start=lambda s: s["start"] - 0.5, stop=lambda s: s["stop"] + 0.5
    )


def _ticks(periods: list[str]) -> list[str]:
    return periods[:: -(-len(periods) // MOST_TICKS)]


def _period_axis(periods: list[str]) -> alt.X:
    """Loaded periods side by side, so that a gap of years takes no room."""
    places = [periods.index(period) for period in _ticks(periods)]
    axis = alt.Axis(
        values=places, labelOverlap=True, labelExpr=f"{periods}[datum.value]", orient="top"
    )
    scale = alt.Scale(domain=[-0.5, len(periods) - 0.5], nice=False)
    return alt.X("start:Q", title=None, axis=axis, scale=scale)


def _names_axis() -> alt.Axis:
    return alt.Axis(labelExpr="slice(datum.value, 3)", labelFontSize=11, labelLimit=0)
