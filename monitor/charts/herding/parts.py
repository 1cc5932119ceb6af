"""What the herding charts share: names, colours, and lines that stop at gaps and breaks."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.herding.portfolios import EVERYONE, SIDES, Side
from monitor.analyses.herding.tables import banks_table_name
from monitor.charts import palette
from monitor.charts.figure import HEIGHT, Figure, Results, dated, period_ends, time_axis
from monitor.charts.history import MOST_MARKED_POINTS, value_axis
from monitor.core.arrays import Floats

CHAINED = "like_for_like_energy"  # its label names the quarter in which the chain last began
WHOLESALE = "wholesale"  # in place of a side, for lines that stop only at its own breaks
ENERGY = "energy (squared shares)"
SIDE: dict[str, Side] = {side.name: side for side in SIDES}
# On each side the deposit-funded lenders are blue and the dealers red.
_GROUP_COLOURS = (palette.ORANGE, palette.BLUE, palette.GREEN, palette.RED, palette.PURPLE)


def group_colour(field: str, side: str, shown: Sequence[str] | None = None) -> alt.Color:
    """A group has one colour in every chart, whichever groups are shown."""
    pairs = zip(SIDE[side].groups, _GROUP_COLOURS, strict=True)
    colours = {group: colour for group, colour in pairs if shown is None or group in shown}
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=None, scale=scale, legend=alt.Legend(columns=3))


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
    names = [each.split("/")[part] for each in rows["subject"]]
    return rows[["period", "value"]].assign(series=pd.array(names, dtype="str"), restart="")


def values_at(results: Results, indicator: str, subject: str, periods: pd.Series) -> pd.Series:
    """An indicator's value in each of some periods, or NaN."""
    values = results.values(f"herding.{indicator}", subject).set_index("period")["value"]
    return periods.map(values).astype(float)


def _with_stretches(results: Results, side: str, values: pd.DataFrame) -> pd.DataFrame:
    """Dated values with `stretch`, which changes at a gap, a break or a missing value."""
    # The chain of asset energies starts again only at a gap, or when the source changes.
    chain = results.values(f"herding.{CHAINED}", f"{EVERYONE}/{side if side in SIDE else 'asset'}")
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
    unit: str,
    how_to_read: str,
    colour: alt.Color | None = None,
    number_format: str = ".3f",
) -> Figure:
    """Values as `series` gives them, in lines that stop at the gaps and breaks of a side."""
    frame = _with_stretches(results, side, values)
    alone = ~frame.duplicated(["series", "stretch"], keep=False)
    frame["marked"] = (alone | (frame["period"].nunique() <= MOST_MARKED_POINTS)).astype(int)
    names = list(values["series"].unique())
    legend = alt.Legend(columns=2) if len(names) > 1 else None
    colour = colour or alt.Color("series:N", title=None, sort=names, legend=legend)
    base = alt.Chart().encode(
        time_axis(labels=frame["period"]), value_axis(unit, number_format), colour
    )
    named = "name:N" if "name" in frame else "series:N"
    tooltip = [named, "period:N", alt.Tooltip("value:Q", format=number_format, title=unit)]
    points = base.mark_circle(size=30).encode(alt.Opacity("marked:Q", scale=None), tooltip=tooltip)
    layers = [base.mark_line().encode(detail="stretch:N"), points]
    chart = alt.LayerChart(data=frame, layer=layers, height=HEIGHT)
    data = values[["series", "period", "value"]]
    return Figure(title=title, chart=chart, how_to_read=how_to_read, data=data)


def in_order(values: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return pd.concat(values[values["series"] == name] for name in names)


def period_bars(
    data: pd.DataFrame, kinds: dict[str, str], unit: str, number_format: str
) -> alt.LayerChart:
    """A bar of `value` over each `period`, in the colour that `kinds` gives its `reading`."""
    frame = dated(data).assign(end=period_ends(data["period"]), zero=0)
    scale = alt.Scale(domain=list(kinds), range=list(kinds.values()))
    value = alt.Tooltip("value:Q", format=number_format, title=unit)
    bars = alt.Chart(frame).mark_rect()
    bars = bars.encode(
        time_axis(labels=frame["period"]),
        alt.X2("end:T"),
        value_axis(unit, number_format),
        alt.Y2("zero:Q"),
        alt.Color("reading:N", title=None, scale=scale, legend=alt.Legend(columns=2)),
        tooltip=["period:N", value, "reading:N"],
    )
    zero = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule().encode(y="value:Q")
    return alt.LayerChart(layer=[bars, zero], height=HEIGHT)
