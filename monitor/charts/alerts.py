"""An alert's series against its threshold, and a rule's episodes against events."""

from collections.abc import Sequence
from datetime import date, timedelta

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import HEIGHT, Figure, coloured, dashes, dated, time_axis
from monitor.charts.history import history_lines
from monitor.settings.alerts import Event

ROW_STEP = 44
VERDICTS = {
    "warning": palette.BLUE,
    "during an event": palette.GREEN,
    "false alarm": palette.RED,
    "too early to say": palette.GREY,
}
SHAPES = ["triangle-up", "square", "cross", "circle"]  # of those verdicts


def beyond_threshold(
    points: Sequence[tuple[str, float]],
    threshold: float,
    span: tuple[str, str],
    unit: str,
    height: int = HEIGHT,
    factor: float = 1,
) -> Figure:
    """(period, value) points, with those from the first period of `span` to its last marked.

    Values and threshold are multiplied by `factor`, which brings them into `unit`.
    """
    scaled = [(period, factor * value) for period, value in points]
    values, threshold = pd.DataFrame(scaled, columns=["period", "value"]), factor * threshold
    marked = alt.Chart(dated(values[values["period"].between(*span)]))
    chart = alt.layer(
        history_lines(values, unit=unit, number_format=".4~g"),
        dashes(threshold),
        marked.mark_circle(size=60, opacity=1, color=palette.RED).encode(x="date:T", y="value:Q"),
    )
    return Figure(
        title="What the rule measures",
        chart=chart.properties(height=height),
        how_to_read="The dashed line is the threshold. The large dots are this alert's periods.",
        data=values.assign(threshold=threshold),
    )


def alarms_and_events(
    alarms: pd.DataFrame,
    rules: Sequence[str],
    events: Sequence[Event],
    span: tuple[date, date],
    warning_days: int,
) -> Figure:
    """`alarms` has rule, subject, fired_on, ended_on and verdict. Each of `rules` has a row."""
    days = alarms.astype({"fired_on": "datetime64[s]", "ended_on": "datetime64[s]"})
    # An unseen mark over the whole time covered, so that quiet years show.
    whole = alt.Chart(pd.DataFrame({"day": pd.to_datetime(list(span))})).mark_tick(opacity=0)
    # Beside the plot, long titles would leave it no room on a phone.
    above_its_row = alt.Axis(
        grid=True, labelAlign="left", labelPadding=-2, labelOffset=-14, labelLimit=340, zindex=1
    )
    legend = alt.Legend(title=None, columns=2)
    marks = alt.Chart(days).encode(
        time_axis("fired_on"),
        alt.Y("rule:N", title=None, scale=alt.Scale(domain=list(rules)), axis=above_its_row),
        coloured("verdict", VERDICTS, legend=legend),
        tooltip=["subject:N", "fired_on:T", "ended_on:T", "verdict:N"],
    )
    shape = alt.Shape("verdict:N", legend=legend).scale(domain=list(VERDICTS), range=SHAPES)
    chart = alt.layer(
        whole.encode(x="day:T"),
        _bands(events, span, timedelta(days=warning_days)),
        marks.mark_rule(strokeWidth=3).encode(x2="ended_on:T"),
        marks.mark_point(filled=True, size=70, opacity=1).encode(shape),
    )
    return Figure(
        title="When each rule fired",
        chart=chart.properties(height=ROW_STEP * len(rules)),
        how_to_read="A mark is the day an alert fired, and its tail how long it lasted. "
        "Strong bands are events, and faint bands the time in which a warning counts.",
        data=alarms,
    )


def _bands(events: Sequence[Event], span: tuple[date, date], window: timedelta) -> alt.Chart:
    first, last = span
    rows = [
        (event.name, pd.Timestamp(max(start, first)), pd.Timestamp(min(end, last)), shade)
        for event in events
        for start, end, shade in (
            (event.start - window, event.start, 0.1),
            (event.start, event.end, 0.32),
        )
        if start < last and end > first
    ]
    frame = pd.DataFrame(rows, columns=["event", "start", "end", "shade"])
    bands: alt.Chart = (
        alt.Chart(frame)
        .mark_rect(color=palette.GREY)
        .encode(alt.Opacity("shade:Q", scale=None), x="start:T", x2="end:T", tooltip="event:N")
    )
    return bands
