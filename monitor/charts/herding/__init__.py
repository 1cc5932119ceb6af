"""What banks are doing together, and the lines and bars from which all herding charts are made."""

from collections.abc import Sequence
from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.herding.indicators import banks_table_name
from monitor.analyses.herding.portfolios import ASSET, EVERYONE, FUNDING, SIDES, Side
from monitor.charts import palette
from monitor.charts.figure import (
    HEIGHT,
    Figure,
    Results,
    coloured,
    dated,
    period_ends,
    ranked_bars,
    time_axis,
)
from monitor.charts.history import stretched_lines, value_axis
from monitor.core.arrays import Floats

BRIEFING_HEIGHT = 220

POINTS = "points of total assets"
SIGNIFICANT = 0.05

CHAINED = "like_for_like_energy"  # its label names the quarter in which the chain last began
WHOLESALE = "wholesale"  # in place of a side, for lines that stop only at its own breaks
ENERGY = "energy (squared shares)"
SIDE: dict[str, Side] = {side.name: side for side in SIDES}
# On each side the deposit-funded lenders are blue and the dealers red.
_GROUP_COLOURS = (palette.ORANGE, palette.BLUE, palette.GREEN, palette.RED, palette.PURPLE)


def briefing_figures(results: Results) -> list[Figure]:
    """The committee's chart, then the specialists'. None names a bank."""
    drawn = [wholesale_share(results, EVERYONE), by_group(results, FUNDING.name)]
    return [
        replace(figure, chart=figure.chart.properties(height=BRIEFING_HEIGHT))
        for figure in drawn
        if figure.data["period"].nunique() > 1
    ]


def wholesale_share(results: Results, group: str) -> Figure:
    return lines(
        results,
        WHOLESALE,
        series(results, "wholesale_share", group, banks_of(group)),
        title=f"Wholesale funding of {banks_of(group)}",
        unit="share of total assets",
        how_to_read="All funding other than core deposits and equity, of the banks covered at "
        "the time. The line stops at a gap, and where the definition changes.",
        number_format=".1%",
    )


def wholesale_change(results: Results, group: str) -> Figure:
    data = _in_points(results.values("herding.wholesale_change", group))[["period", "value"]]
    kinds = {"rise": palette.RED, "fall": palette.BLUE}
    data["reading"] = np.where(data["value"] > 0, *kinds)
    how = "Banks that joined, left or changed their definitions do not count."
    signal = values_at(results, "wholesale_move", f"{group}/funding", data["period"])
    if signal.notna().any():
        kinds["not broad, or not sustained"] = palette.GREY
        data["reading"] = data["reading"].where(signal.abs() > 0, [*kinds][-1])
        how += " Coloured where most of the banks took part, over more than one filing."
    return Figure(
        title="Change over a year, same banks",
        chart=period_bars(data, kinds, POINTS, "+.1f"),
        how_to_read=how,
        data=data,
    )


def behind_wholesale(results: Results, period: str) -> Figure:
    values = results.values("herding.wholesale_contribution", f"{EVERYONE}/*", period)
    way = "rise" if (values["value"] > 0).any() else "fall"
    return ranked_bars(
        _in_points(values).assign(name=values["label"], id=values["subject"].str.partition("/")[2]),
        title=f"Who added most to the {way} in the year to {period}",
        unit=f"points of all banks' {way}",
        how_to_read=f"Leave out any one of these banks, and the {way} is smaller. A bank counts by "
        "changing its own funding, or by growing at another pace than the rest.",
        number_format="+.2f",
        changes=True,
    )


def what_moved(results: Results, group: str, side: str, period: str) -> Figure:
    values = results.values("herding.share_change", f"{group}/{side}/*", period)
    return ranked_bars(
        _in_points(values).rename(columns={"label": "category"}),
        name="category",
        title=f"What {banks_of(group)} changed in the year to {period}",
        unit=POINTS,
        how_to_read="The mean change on the same banks.",
        number_format="+.1f",
        rise_is_worrying=None,
    )


def leaders(results: Results, group: str, side: str, period: str) -> Figure:
    banks = bank_table(results, period)
    values = banks[banks["lead_group"] == group].rename(
        columns={f"{side}_lead": "value", "bank": "id"}
    )
    return ranked_bars(
        _in_points(values),
        title="Leaders and followers",
        unit=f"lead over the group, in {POINTS}",
        how_to_read="Banks to the right set off earlier, or went further, along the way that "
        "the group took in the last year. One that has since turned back is left out.",
        number_format="+.1f",
        rise_is_worrying=None,
    )


def alignment(results: Results, group: str, side: str) -> Figure:
    subject = f"{group}/{side}"
    data = results.values("herding.year_alignment", subject)[["period", "value"]]
    data["p_value"] = values_at(results, "year_herding_p", subject, data["period"])
    kinds = {"beyond chance": palette.RED, "within chance": palette.GREY}
    data["reading"] = np.where(data["p_value"] <= SIGNIFICANT, *kinds)
    return Figure(
        title=f"Do {banks_of(group)} move the same way?",
        chart=period_bars(data, kinds, "likeness of their moves", ".2f"),
        how_to_read="Over a year: 1 if all banks move in one direction, about 0 if they are "
        "independent. Coloured where chance would do as much at most one time in twenty.",
        data=data,
    )


def _in_points(values: pd.DataFrame) -> pd.DataFrame:
    return values.assign(value=100 * values["value"])


def by_group(results: Results, side: str, grouping: str = ASSET.name) -> Figure:
    values = in_order(by_part(results, "group_energy", f"*/{side}", 0), SIDE[grouping].groups)
    return lines(
        results,
        side,
        values,
        title=f"{side.capitalize()} energy of each {grouping} group",
        how_to_read="The mean of the banks then in each group. Lines stop at a gap or a break.",
        colour=group_colour("series", grouping, list(values["series"].unique())),
    )


def group_colour(field: str, side: str, shown: Sequence[str] | None = None) -> alt.Color:
    """A group has one colour in every chart, whichever groups are shown."""
    pairs = zip(SIDE[side].groups, _GROUP_COLOURS, strict=True)
    colours = {group: colour for group, colour in pairs if shown is None or group in shown}
    return coloured(field, colours, legend=alt.Legend(columns=3))


def banks_of(group: str) -> str:
    return "all banks" if group == EVERYONE else f"{group} banks"


def bank_table(results: Results, period: str) -> pd.DataFrame:
    table: pd.DataFrame = results.table(banks_table_name(period))
    return table[table["period"] == period]


def every_filing(results: Results) -> pd.DataFrame:
    years: list[pd.DataFrame] = [
        results.table(name) for name in results.table_names if name.endswith("/banks")
    ]
    return pd.concat(years, ignore_index=True)


def model_portfolios(results: Results, side: Side) -> Floats:
    """Those that the run used. Runs from before they could be set used the paper's."""
    if (name := f"model/{side.name}") not in results.table_names:
        return side.portfolios
    return np.asarray(results.table(name)[list(side.categories)], float)


def periods_of(results: Results) -> list[str]:
    return list(results.values("herding.group_size", EVERYONE)["period"])


def series(results: Results, indicator: str, subject: str, name: str) -> pd.DataFrame:
    """One indicator as `series`, `period` and `value`."""
    rows = results.values(f"herding.{indicator}", subject)
    restarts = rows["label"] if indicator == CHAINED else ""
    return rows[["period", "value"]].assign(series=name, restart=restarts)


def by_part(results: Results, indicator: str, subject: str, part: int = -1) -> pd.DataFrame:
    """The subjects that match a glob, each a series named by one part of its subject."""
    rows = results.values(f"herding.{indicator}", subject)
    names = [path.split("/")[part] for path in rows["subject"]]
    return rows[["period", "value"]].assign(series=pd.array(names, dtype="str"), restart="")


def values_at(results: Results, indicator: str, subject: str, periods: pd.Series) -> pd.Series:
    """An indicator's value in each of some periods, or NaN."""
    values = results.values(f"herding.{indicator}", subject).set_index("period")["value"]
    return periods.map(values).astype(float)


def _with_stretches(results: Results, side: str, values: pd.DataFrame) -> pd.DataFrame:
    """Dated values with `stretch`, which changes at a gap, a break or a missing value."""
    # The chain of asset energies starts again only at a gap, or when the source changes.
    chain = results.values(f"herding.{CHAINED}", f"{EVERYONE}/{side if side in SIDE else 'asset'}")
    # A masked briefing has no chain, but it has the counts of banks.
    known = results.values("herding.group_size", EVERYONE)[["period"]]
    chain = known.merge(chain, how="left").fillna({"label": ""})
    listed = (
        ("energy_break", f"{EVERYONE}/{side}") if side in SIDE else ("wholesale_break", EVERYONE)
    )
    starts = values_at(results, *listed, chain["period"]).notna()
    starts |= chain["label"] != chain["label"].shift()
    # A period's place skips one at each new start, as it does past a missing value.
    places = dict(zip(chain["period"], (1 + starts).cumsum(), strict=True))
    frame = dated(values.dropna(subset="value")).sort_values("date", kind="stable")
    missed = frame["period"].map(places).astype(float) - frame.groupby("series").cumcount()
    return frame.assign(stretch=frame["series"] + "/" + frame["restart"] + missed.astype("str"))


def lines(
    results: Results,
    side: str,
    values: pd.DataFrame,
    *,
    title: str,
    how_to_read: str,
    unit: str = ENERGY,
    colour: alt.Color | None = None,
    number_format: str = ".3f",
) -> Figure:
    """Values as `series` gives them, in lines that stop at the gaps and breaks of a side."""
    names = list(values["series"].unique())
    legend = alt.Legend(columns=2) if len(names) > 1 else None
    colour = colour or alt.Color("series:N", title=None, sort=names, legend=legend)
    drawn = stretched_lines(_with_stretches(results, side, values), unit, number_format, colour)
    chart = drawn.properties(height=HEIGHT)
    data = values[["series", "period", "value"]]
    return Figure(title=title, chart=chart, how_to_read=how_to_read, data=data)


def in_order(values: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return pd.concat(values[values["series"] == name] for name in names)


def period_bars(
    data: pd.DataFrame, kinds: dict[str, str], unit: str, number_format: str
) -> alt.LayerChart:
    """A bar of `value` over each `period`, in the colour that `kinds` gives its `reading`."""
    frame = dated(data).assign(end=period_ends(data["period"]), zero=0)
    value = alt.Tooltip("value:Q", format=number_format, title=unit)
    bars = alt.Chart(frame, mark="rect").encode(
        time_axis(labels=frame["period"]),
        alt.X2("end:T"),
        value_axis(unit, number_format),
        alt.Y2("zero:Q"),
        coloured("reading", kinds, legend=alt.Legend(columns=2)),
        tooltip=["period:N", value, "reading:N"],
    )
    zero = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule().encode(y="value:Q")
    return alt.LayerChart(layer=[bars, zero], height=HEIGHT)
