"""One bank against the others in its group."""

from glob import escape

import altair as alt
import pandas as pd

from monitor.analyses.herding.portfolios import in_words
from monitor.charts import palette
from monitor.charts.figure import Figure, Results
from monitor.charts.herding.parts import ENERGY, SIDE, bank_table, group_colour, lines, series

ROW_STEP = 30
THIS_BANK, MEDIAN = "this bank", "group's median"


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
        series(results, "group_energy", f"{group}/{side}", f"mean of {group} banks"),
    ]
    values = pd.concat(both)
    scale = alt.Scale(domain=list(values["series"].unique()), range=[palette.RED, palette.GREY])
    return lines(
        results,
        side,
        values,
        title=f"{side.capitalize()} energy",
        unit=ENERGY,
        how_to_read="As filed. It falls as the bank drifts towards the other models.",
        colour=alt.Color("series:N", title=None, scale=scale),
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
