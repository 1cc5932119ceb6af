"""What the herding charts share: names, colours, and lines that stop at gaps and breaks."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from monitor.analyses.herding.filings import EVERYONE
from monitor.analyses.herding.portfolios import SIDES, Side
from monitor.analyses.herding.tables import table_name
from monitor.charts import palette
from monitor.charts.figure import Figure, Results, dated, time_axis
from monitor.charts.history import MOST_MARKED_POINTS, value_axis
from monitor.charts.rendering import HEIGHT

CHAINED = "like_for_like_energy"  # its label names the quarter in which the chain last began
ENERGY = "energy (squared shares)"
SIDE: dict[str, Side] = {side.name: side for side in SIDES}
# On each side the deposit-funded lenders are blue and the dealers red.
_GROUP_COLOURS = (palette.ORANGE, palette.BLUE, palette.GREEN, palette.RED, palette.PURPLE)


def group_colour(field: str, side: str, shown: Sequence[str] | None = None) -> alt.Color:
    """A group has one colour in every chart, whichever groups are shown."""
    pairs = zip(SIDE[side].groups, _GROUP_COLOURS, strict=True)
    colours = {group: colour for group, colour in pairs if shown is None or group in shown}
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=None, scale=scale)


def banks_of(group: str) -> str:
    return "all banks" if group == EVERYONE else f"{group} banks"


def bank_table(results: Results, period: str) -> pd.DataFrame:
    table: pd.DataFrame = results.table(table_name(period))
    return table[table["period"] == period]


def quarters(results: Results) -> list[str]:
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


def _with_stretches(results: Results, side: str, values: pd.DataFrame) -> pd.DataFrame:
    """Dated values with `stretch`, which changes at a gap, a break or a missing value."""
    chain = results.values(f"herding.{CHAINED}", f"{EVERYONE}/{side}")
    places = {period: place for place, period in enumerate(chain["period"])}
    frame = dated(values.dropna(subset="value")).sort_values("date", kind="stable")
    chained = frame["period"].map(dict(zip(chain["period"], chain["label"], strict=True)))
    missed = frame["period"].map(places).astype(float) - frame.groupby("series").cumcount()
    return frame.assign(stretch=chained.astype("str") + frame["restart"] + missed.astype("str"))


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
    frame = _with_stretches(results, side, values)
    alone = ~frame.duplicated(["series", "stretch"], keep=False)
    frame["marked"] = (alone | (frame["period"].nunique() <= MOST_MARKED_POINTS)).astype(int)
    names = list(values["series"].unique())
    legend = alt.Legend() if len(names) > 1 else None
    colour = colour or alt.Color("series:N", title=None, sort=names, legend=legend)
    base = alt.Chart().encode(time_axis(), value_axis(unit, number_format), colour)
    tooltip = ["series:N", "period:N", alt.Tooltip("value:Q", format=number_format, title=unit)]
    points = base.mark_circle(size=30).encode(alt.Opacity("marked:Q", scale=None), tooltip=tooltip)
    layers = [base.mark_line().encode(detail="stretch:N"), points]
    chart = alt.LayerChart(data=frame, layer=layers, height=HEIGHT)
    data = values[["series", "period", "value"]]
    return Figure(title=title, chart=chart, how_to_read=how_to_read, data=data)


def in_order(values: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return pd.concat(values[values["series"] == name] for name in names)


def zero_rule() -> alt.Chart:
    rule: alt.Chart = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule().encode(y="value:Q")
    return rule
