"""Groups' energies through time, their components, and how their banks move."""

from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.herding.rows import subject_of
from monitor.charts import palette
from monitor.charts.bars import ranked_bars
from monitor.charts.figure import Figure, Results, dated, period_ends, time_axis
from monitor.charts.herding.parts import (
    ENERGY,
    SIDE,
    bank_table,
    banks_of,
    by_part,
    group_colour,
    in_order,
    lines,
    series,
    zero_rule,
)
from monitor.charts.history import value_axis
from monitor.charts.rendering import HEIGHT

SIGNIFICANT = 0.05


def energies(results: Results, side: str, grouping: str) -> Figure:
    values = in_order(by_part(results, "group_energy", f"*/{side}", 0), SIDE[grouping].groups)
    return lines(
        results,
        side,
        values,
        title=f"{side.capitalize()} energy of each {grouping} group",
        unit=ENERGY,
        how_to_read="The mean of the banks then in each group. Lines stop at a gap or a break.",
        colour=group_colour("series", grouping, list(values["series"].unique())),
    )


def like_for_like(results: Results, group: str, side: str) -> Figure:
    subject = subject_of(group, SIDE[side])
    both = [
        series(results, "like_for_like_energy", subject, "same banks"),
        series(results, "group_energy", subject, "banks then in the group"),
    ]
    return lines(
        results,
        side,
        pd.concat(both),
        title=f"{side.capitalize()} energy of {banks_of(group)}",
        unit=ENERGY,
        how_to_read="It falls as banks near the other models. The lines part as members change.",
    )


def components(results: Results, group: str, side: str) -> Figure:
    values = by_part(results, "energy_component", f"{group}/{side}/*")
    return lines(
        results,
        side,
        in_order(values, SIDE[side].groups),
        title="The energy's five components",
        unit=ENERGY,
        how_to_read="Each portfolio's energy times its weight. They sum to the energy.",
        colour=group_colour("series", side),
    )


def towards(results: Results, group: str, side: str) -> Figure:
    values = by_part(results, "portfolio_energy", f"{group}/{side}/*")
    return lines(
        results,
        side,
        in_order(values, SIDE[side].groups),
        title="Energy towards each portfolio",
        unit=ENERGY,
        how_to_read="Unweighted. A falling line means that banks are nearing that portfolio.",
        colour=group_colour("series", side),
    )


def dispersion(results: Results, group: str, side: str) -> Figure:
    return lines(
        results,
        side,
        series(results, "dispersion", f"{group}/{side}", "dispersion"),
        title="Spread about the group's own mean",
        unit="distance in shares",
        how_to_read="Lower means more alike. Energy can rise while this falls.",
    )


def yearly_change(results: Results, group: str, side: str) -> Figure:
    subject = f"{group}/{side}"
    values = results.values("herding.year_energy_change", subject)[["period", "value"]]
    cycle, other = (
        values["period"].map(series(results, name, subject, "").set_index("period")["value"])
        for name in ("funding_cycle", "other_move")
    )
    kinds = {"build-up": palette.RED, "unwinding": palette.BLUE} if side == "funding" else {}
    kinds |= {"other broad move": palette.ORANGE, "no signal": palette.GREY}
    signalled = {"build-up": cycle < 0, "unwinding": cycle > 0, "other broad move": other.abs() > 0}
    data = values.assign(reading=np.select([*signalled.values()], [*signalled], "no signal"))
    return Figure(
        title="Change over a year, same banks",
        chart=_quarter_bars(data, kinds, "change in energy", "+.1%"),
        how_to_read="Coloured where the move is broad and sustained, which the alert rules read.",
        data=data,
    )


def alignment(results: Results, group: str, side: str) -> Figure:
    subject = f"{group}/{side}"
    values = results.values("herding.year_alignment", subject)[["period", "value"]]
    chance = results.values("herding.year_herding_p", subject).set_index("period")["value"]
    data = values.assign(p_value=values["period"].map(chance).astype(float))
    kinds = {"beyond chance": palette.RED, "within chance": palette.GREY}
    data["reading"] = np.where(data["p_value"] <= SIGNIFICANT, *kinds)
    return Figure(
        title=f"Do {banks_of(group)} move the same way?",
        chart=_quarter_bars(data, kinds, "mean cosine between moves", ".2f"),
        how_to_read="Over a year: 1 if all banks move in one direction, about 0 if they are "
        "independent. Coloured where chance would do as much at most one time in twenty.",
        data=data,
    )


def what_moved(results: Results, group: str, side: str, period: str | None = None) -> Figure:
    """At `period`, or the last that has a year to compare."""
    values = results.values("herding.share_change", f"{group}/{side}/*", period)
    last = values["period"].max()
    figure = ranked_bars(
        values[values["period"] == last],
        name="label",
        title=f"What {banks_of(group)} changed in the year to {last}",
        unit="change in share of total assets",
        how_to_read="The mean change on the same banks.",
        number_format="+.1%",
    )
    return _in_one_colour(figure)


def leaders(results: Results, group: str, side: str, period: str) -> Figure:
    banks = bank_table(results, period)
    values = banks[banks["lead_group"] == group].rename(columns={f"{side}_lead": "value"})
    return ranked_bars(
        values,
        name="name",
        title="Leaders and followers",
        unit="mean distance ahead of the group, in shares",
        how_to_read="Banks to the right set off earlier, or went further, along the way that "
        "the group took in the last year.",
    )


def _in_one_colour(figure: Figure) -> Figure:
    """A share's rise is neither good nor bad."""
    return replace(figure, chart=figure.chart.encode(color=alt.value(palette.BLUE)))


def _quarter_bars(
    data: pd.DataFrame, kinds: dict[str, str], unit: str, number_format: str
) -> alt.LayerChart:
    frame = dated(data).assign(end=period_ends(data["period"]), zero=0)
    scale = alt.Scale(domain=list(kinds), range=list(kinds.values()))
    bars = alt.Chart(frame).mark_rect(x2Offset=-1)
    value = alt.Tooltip("value:Q", format=number_format, title=unit)
    bars = bars.encode(
        time_axis(),
        alt.X2("end:T"),
        value_axis(unit, number_format),
        alt.Y2("zero:Q"),
        alt.Color("reading:N", title=None, scale=scale),
        tooltip=["period:N", value, "reading:N"],
    )
    return alt.LayerChart(layer=[bars, zero_rule()], height=HEIGHT)
