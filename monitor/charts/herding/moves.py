"""What banks are doing together, in a committee's words: wholesale funding, and who leads."""

import numpy as np
import pandas as pd

from monitor.analyses.herding.portfolios import EVERYONE
from monitor.charts import palette
from monitor.charts.figure import Figure, Results, ranked_bars
from monitor.charts.herding.parts import (
    WHOLESALE,
    bank_table,
    banks_of,
    lines,
    period_bars,
    series,
    values_at,
)

POINTS = "points of total assets"
SIGNIFICANT = 0.05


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
        _in_points(values).rename(columns={"label": "bank"}),
        name="bank",
        title=f"Who added most to the {way} in the year to {period}",
        unit=f"points of all banks' {way}",
        how_to_read=f"Leave out any one of these banks, and the {way} is smaller. A bank counts by "
        "changing its own funding, or by growing at another pace than the rest.",
        number_format="+.2f",
        rise_is_worrying=None,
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
    values = banks[banks["lead_group"] == group].rename(columns={f"{side}_lead": "value"})
    return ranked_bars(
        _in_points(values),
        name="name",
        title="Leaders and followers",
        unit=f"lead over the group, in {POINTS}",
        how_to_read="Banks to the right set off earlier, or went further, along the way that "
        "the group took in the last year.",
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
