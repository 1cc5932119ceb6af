"""Where single banks stand: against their group, through time, on a map and in lists."""

from glob import escape

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.herding.indicators import portfolio_table
from monitor.analyses.herding.portfolios import EVERYONE, Side, zeroed
from monitor.charts import palette
from monitor.charts.figure import (
    HEIGHT,
    MOST_TICKS,
    Figure,
    Results,
    coloured,
    period_axis,
    short_names,
)
from monitor.charts.herding import (
    SIDE,
    bank_table,
    by_part,
    every_filing,
    group_colour,
    in_order,
    lines,
    model_portfolios,
    series,
)
from monitor.core.arrays import Floats
from monitor.core.names import in_words
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES

ROW_STEP = 30
THIS_BANK, MEDIAN = "this bank", "group's median"

MOST_ROWS = 80
MOST_POINTS = 1000
BANK_STEP = 16
LONGEST_NAME = 30

_SHARES = ("gain", "loss", "growth", "kept", *map(in_words, ASSET_CATEGORIES + FUNDING_CATEGORIES))
_ENERGIES = ("asset energy", "funding energy", "total energy", "paper", "calibrated")
FORMATS = (
    dict.fromkeys(_SHARES, "percent")
    | dict.fromkeys(_ENERGIES, "%.3f")
    | {
        "assets, billions": "%.1f",
        "wholesale share, %": "%.1f",
        "change in a year, points": "%+.1f",
    }
)
CHANGES = {
    "mean": "a quarter, banks then in the group",
    "quarter": "a quarter, same banks",
    "year": "a year, same banks",
}


def against_group(
    results: Results, bank: str, period: str, grouping: str, columns: dict[str, str]
) -> pd.DataFrame:
    """For each column that the bank has: its value, the group's range, and its percentile.

    The percentile is the share of the group's other banks below it, ties counting half.
    """
    banks = bank_table(results, period).set_index("bank")
    group = banks[f"{grouping}_group"]
    peers = banks.loc[group == group[bank], list(columns)]
    others = peers.count() - 1
    percentile = 100 * (peers.rank().loc[bank] - 1) / others.where(others > 0)
    quantiles = peers.quantile([0, 0.25, 0.5, 0.75, 1]).T
    table: pd.DataFrame = quantiles.set_axis(["lowest", "q25", "median", "q75", "highest"], axis=1)
    table = table.assign(value=peers.loc[bank], percentile=percentile).rename(index=columns)
    return table.dropna(subset="value").rename_axis("item").reset_index()


def shares(results: Results, bank: str, period: str, side: str, grouping: str) -> Figure:
    columns = {name: in_words(name) for name in SIDE[side].categories}
    data = against_group(results, bank, period, grouping, columns)
    return Figure(
        title=f"{side.capitalize()} shares",
        chart=_ranges(data, "share of total assets"),
        how_to_read="The band holds the middle half of the group, and the line all of it. "
        "The number is the bank's percentile.",
        data=data,
    )


def moved(results: Results, bank: str, period: str, side: str, grouping: str) -> Figure:
    columns = {f"year/{name}": in_words(name) for name in SIDE[side].categories}
    data = against_group(results, bank, period, grouping, columns)
    return Figure(
        title=f"What moved in the year, {side} side",
        chart=_ranges(data, "change in share of total assets"),
        how_to_read="Like for like: a listed merger is added to the earlier balance sheet.",
        data=data,
    )


def energy(results: Results, bank: str, period: str, side: str, grouping: str) -> Figure:
    group = results.values(f"herding.{grouping}_group", escape(bank), period)["label"].iloc[0]
    both = [
        series(results, f"{side}_energy", escape(bank), THIS_BANK),
        series(results, "group_energy", f"{group}/{side}", mean := f"mean of {group} banks"),
    ]
    return lines(
        results,
        side,
        pd.concat(both),
        title=f"{side.capitalize()} energy",
        how_to_read="As filed. It falls as the bank drifts towards the other models.",
        colour=coloured("series", {THIS_BANK: palette.RED, mean: palette.GREY}),
    )


def objectives(results: Results, bank: str, period: str, side: str) -> Figure:
    row = bank_table(results, period).set_index("bank").loc[bank]
    groups = SIDE[side].groups
    figures = {
        name: [row[f"{name}/{group}"] for group in groups] for name in ("rank", "weight", "energy")
    }
    data = pd.DataFrame({"portfolio": groups, **figures}).sort_values("rank")
    weight = alt.Tooltip("weight:Q", format=".1%")
    chart = (
        alt.Chart(data, height=alt.Step(ROW_STEP))
        .mark_bar(height=ROW_STEP - 12)
        .encode(
            alt.X("weight:Q", title="weight", axis=alt.Axis(format="~%", grid=True, tickCount=5)),
            alt.Y("portfolio:N", title=None, sort=list(data["portfolio"])),
            group_colour("portfolio", side).legend(None),
            tooltip=["portfolio:N", "rank:Q", weight, alt.Tooltip("energy:Q", format=".3f")],
        )
    )
    how = "The portfolios in order of nearness, with the weight that each has in the energy."
    return Figure(title=f"{side.capitalize()} objectives", chart=chart, how_to_read=how, data=data)


def _ranges(data: pd.DataFrame, unit: str) -> alt.LayerChart:
    rows = alt.Chart(data).encode(alt.Y("item:N", title=None, sort=list(data["item"])))
    axis = alt.Axis(format="~%", grid=True, tickCount=6)
    scale = alt.Scale(domain=[THIS_BANK, MEDIAN], range=[palette.RED, palette.GREY])
    tooltip = [
        "item:N",
        alt.Tooltip("value:Q", format=".1%", title=THIS_BANK),
        alt.Tooltip("median:Q", format=".1%", title=MEDIAN),
        alt.Tooltip("percentile:Q", format=".0f"),
    ]
    ranked = rows.transform_filter("isValid(datum.percentile)")
    layers = [
        rows.mark_rule().encode(alt.X("lowest:Q", title=unit, axis=axis), x2="highest:Q"),
        rows.mark_bar(height=14, color=palette.GREY, opacity=0.3).encode(x="q25:Q", x2="q75:Q"),
        rows.mark_tick(thickness=2, size=14, opacity=1).encode(
            x="median:Q", color=alt.ColorDatum(MEDIAN, scale=scale)
        ),
        rows.mark_circle(size=90, opacity=1).encode(
            x="value:Q", color=alt.ColorDatum(THIS_BANK), tooltip=tooltip
        ),
        ranked.mark_text(x="width", dx=32, align="right").encode(
            alt.Text("percentile:Q", format=".0f")
        ),
    ]
    return alt.LayerChart(layer=layers, height=alt.Step(ROW_STEP))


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
        alt.Chart(spells, height=alt.Step(BANK_STEP))
        .mark_bar(height=BANK_STEP - 3)
        .encode(
            _spells_axis(periods),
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
        data=_worded(data.merge(directory[["bank", "name"]], on="bank")),
    )


def sizes(results: Results, side: str) -> Figure:
    data = in_order(by_part(results, "group_size", "*"), SIDE[side].groups).drop(columns="restart")
    periods = sorted(data["period"].unique())
    chart = (
        alt.Chart(data, height=HEIGHT - 60)
        .mark_bar()
        .encode(
            period_axis(values=_ticks(periods), labelSeparation=8),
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
        data=data.rename(columns={"bank": "id"}),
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


def _spells_axis(periods: list[str]) -> alt.X:
    """Loaded periods side by side, so that a gap of years takes no room."""
    places = [periods.index(period) for period in _ticks(periods)]
    axis = alt.Axis(
        values=places, labelOverlap=True, labelExpr=f"{periods}[datum.value]", orient="top"
    )
    scale = alt.Scale(domain=[-0.5, len(periods) - 0.5], nice=False)
    return alt.X("start:Q", title=None, axis=axis, scale=scale)


def _names_axis() -> alt.Axis:
    return alt.Axis(labelExpr="slice(datum.value, 3)", labelFontSize=11, labelLimit=0)


def newest_first(table: pd.DataFrame) -> pd.DataFrame:
    return _worded(table.sort_values("period", ascending=False, kind="stable").round(3))


def switches(results: Results, name: str, bank: str | None = None) -> pd.DataFrame:
    table = results.table(name)
    table = table[table["bank"] == bank].drop(columns=["bank", "name"]) if bank else table
    words = {column: table[column].map(in_words) for column in ("gained", "lost")}
    return newest_first(table.assign(**words))


def new_groups(results: Results) -> pd.DataFrame:
    clusters = results.table("new_groups").groupby(["period", "side"], as_index=False)
    members = {"banks": ("name", "; ".join), "bank": ("bank", "; ".join)}
    return newest_first(clusters.agg(size=("name", "size"), **members))


def banks(results: Results, period: str) -> pd.DataFrame:
    table = bank_table(results, period).sort_values("total_assets", ascending=False)
    table["assets, billions"] = table["total_assets"] / 1e6
    places = ["asset_group", "asset_energy", "funding_group", "funding_energy", "total_energy"]
    return _worded(table[["name", "bank", "assets, billions", *places]])


def wholesale(results: Results, group: str, period: str) -> pd.DataFrame:
    """A group's banks, those that rely most on wholesale funding first."""
    table = bank_table(results, period).sort_values("wholesale_share", ascending=False)
    table = table if group == EVERYONE else table[table["asset_group"] == group]
    figures = {
        "wholesale share, %": 100 * table["wholesale_share"],
        "change in a year, points": (100 * table["year/wholesale_share"]).round(1) + 0,
        "assets, billions": table["total_assets"] / 1e6,
    }
    return table[["name"]].assign(**figures, id=table["bank"])


def co_movement(results: Results, group: str, side: str) -> pd.DataFrame:
    table = results.table("co_movement")
    table = table[table["subject"] == f"{group}/{side}"].drop(columns="subject")
    table = table.assign(change=table["change"].map(CHANGES), series=table["series"].map(in_words))
    return _worded(table.rename(columns={"change": "change over"}))


def calibration(results: Results) -> pd.DataFrame:
    return _worded(results.table("calibration").round(3))


def portfolios(results: Results, side: Side) -> pd.DataFrame:
    versions = {"model": portfolio_table(side, model_portfolios(results, side))}
    for version in ("calibrated", "moving"):
        if f"{version}/{side.name}" in results.table_names:
            versions[version] = results.table(f"{version}/{side.name}")
    table = pd.concat(versions, names=["version", "place"]).reset_index()
    table = table.sort_values("place", kind="stable")
    return _worded(table[["group", "version", *side.categories]].round(3))


def _worded(table: pd.DataFrame) -> pd.DataFrame:
    """With headings as a reader sees them, and any banks' ids last."""
    ids = table.filter(["bank"]).rename(columns={"bank": "id"})
    return table.drop(columns="bank", errors="ignore").rename(columns=in_words).assign(**ids)
