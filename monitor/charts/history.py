"""Any indicator through time."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import altair as alt
import pandas as pd

from monitor.charts.figure import HEIGHT, Figure, dashes, dated, time_axis
from monitor.core import periods

MOST_MARKED_POINTS = 40


def history(
    values: pd.DataFrame,
    *,
    title: str,
    unit: str,
    how_to_read: str,
    by: str | None = None,
    number_format: str = ".3f",
    thresholds: Sequence[float] = (),
    height: int = HEIGHT,
) -> Figure:
    """`value` by `period`, a line for each text in the column `by`, broken where a period lacks."""
    shown = values[[*([by] if by else []), "period", "value"]]
    lines = history_lines(shown, unit=unit, by=by, number_format=number_format)
    chart = alt.layer(dashes(*thresholds), lines) if thresholds else lines
    data = shown.assign(**{f"threshold {at}": level for at, level in enumerate(thresholds, 1)})
    return Figure(
        title=title, chart=chart.properties(height=height), how_to_read=how_to_read, data=data
    )


def history_lines(
    values: pd.DataFrame, *, unit: str, by: str | None = None, number_format: str = ".3f"
) -> alt.LayerChart:
    """The lines of `history` with their tooltips, for layering under or over other marks."""
    series = values[by] if by else pd.Series("", index=values.index)
    frame = dated(values[["period", "value"]].assign(series=series).dropna())
    frame = frame.sort_values("date", kind="stable")
    frame["stretch"] = frame.groupby("series")["period"].transform(_stretches)
    colour = alt.Color("series:N", title=None, sort=list(series.unique())).legend(columns=3)
    return stretched_lines(frame, unit, number_format, colour if by else None)


def stretched_lines(
    frame: pd.DataFrame, unit: str, number_format: str, colour: alt.Color | None
) -> alt.LayerChart:
    """A line for each `series` and `stretch` of dated values. Few or lone points get a dot."""
    crowded = frame["period"].nunique() > MOST_MARKED_POINTS
    alone = ~frame.duplicated(["series", "stretch"], keep=False)
    frame = frame.assign(marked=(alone | (not crowded)).astype(int))
    base = alt.Chart().encode(time_axis(labels=frame["period"]), value_axis(unit, number_format))
    tooltip = [alt.Tooltip("period:N"), alt.Tooltip("value:Q", format=number_format, title=unit)]
    if colour:
        base = base.encode(colour)
        tooltip.insert(0, alt.Tooltip("name:N" if "name" in frame else "series:N"))
    points = base.mark_circle(size=36).encode(alt.Opacity("marked:Q", scale=None), tooltip=tooltip)
    lines: alt.LayerChart = alt.LayerChart(
        data=frame, layer=[base.mark_line().encode(detail="stretch:N"), points]
    )
    return lines


def value_axis(unit: str, number_format: str = ".3f", field: str = "value") -> alt.Y:
    """Ticks carry only the digits that they need."""
    axis = alt.Axis(format="~%") if number_format.endswith("%") else alt.Axis()
    return alt.Y(f"{field}:Q", title=unit, axis=axis, scale=alt.Scale(zero=False))


def _stretches(labels: "pd.Series[str]") -> list[int]:
    """Numbers each unbroken run of periods."""
    breaks = (not periods.follows(earlier, later) for earlier, later in pairwise(labels))
    return list(accumulate(breaks, initial=0))
