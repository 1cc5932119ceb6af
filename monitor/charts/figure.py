"""What all charts share: their source, their axes, ranked bars, one look, and printing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import zip_longest
from typing import Any, TypeAlias, cast

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.drawing import draw
from monitor.core import periods
from monitor.core.names import told_apart
from monitor.settings.alerts import Event
from monitor.store.database import Database
from monitor.store.published import Published, StoredTables
from monitor.store.runs import Run

HEIGHT = 260
MOST_TICKS = 8
BAR_STEP = 24
NAMED_BAR_STEP = 32  # with its name above it
LONGEST_NAME = 48  # what a phone's width holds

Chart: TypeAlias = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.VConcatChart
    | alt.HConcatChart
    | alt.ConcatChart
)


@dataclass(frozen=True, kw_only=True)
class Figure:
    """The chart carries units on its axes and a height, but no title, width or `configure`."""

    title: str
    chart: Chart
    how_to_read: str
    data: pd.DataFrame  # what a reader downloads


@dataclass(frozen=True)
class Results:
    """One run's values and tables."""

    database: Database
    run: Run
    events: Sequence[Event] = ()  # the stress events that concern the dataset

    @property
    def dataset(self) -> str:
        return self.run.dataset

    @property
    def table_names(self) -> list[str]:
        return list(self._tables)

    def values(self, indicator: str, subject: str = "*", period: str | None = None) -> pd.DataFrame:
        """Sorted rows of the long table. Both names are globs; see `glob.escape`."""
        return Published(self.database, [self.run]).frame(indicator, subject=subject, period=period)

    def table(self, name: str) -> Any:
        return self._tables[name]

    @cached_property
    def _tables(self) -> StoredTables:
        return StoredTables(self.database, self.run)


def period_starts(labels: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(
        labels.map({label: periods.first_day(label) for label in labels.unique()})
    )


def period_ends(labels: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """The first day after each period, which is where a band that covers it stops."""
    ends = {label: periods.last_day(label) + timedelta(days=1) for label in labels.unique()}
    return pd.to_datetime(labels.map(ends))


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with `date`: the first day of its `period`, so that 2016 stands over 2016."""
    return frame.assign(date=period_starts(frame["period"].astype("str")))


def time_axis(field: str = "date", labels: Iterable[str] = ()) -> alt.X:
    """An axis of dates. Given the periods drawn, its ticks are no finer than they are."""
    axis = alt.Axis(labelOverlap=True, tickCount=MOST_TICKS)
    drawn = sorted(set(labels))
    months = periods.months_in(drawn[0]) if drawn else 0
    if months >= 3:
        first, last = periods.first_day(drawn[0]), periods.first_day(drawn[-1])
        # Left alone, Vega fills a short span with ticks for months.
        if last.year - first.year < MOST_TICKS:
            by_year = months == 12 or last.year - first.year > 2
            days = pd.date_range(first, last, freq="YS" if by_year else "QS")
            axis.values = [alt.DateTime(year=day.year, month=day.month) for day in days]
            axis.format = "%Y" if by_year else "%YQ%q"
    return alt.X(f"{field}:T", title=None, axis=axis)


def period_axis(field: str = "period", **options: Any) -> alt.X:
    """An axis of periods side by side, as bars and cells need it."""
    axis = alt.Axis(labelOverlap=True, labelAngle=0, **options)
    return alt.X(f"{field}:O", title=None, axis=axis)


def ranked_bars(
    values: pd.DataFrame,
    *,
    title: str,
    unit: str,
    how_to_read: str,
    name: str = "name",
    number_format: str = ".3f",
    most: int = 12,
    rise_is_worrying: bool | None = True,
    changes: bool = False,
    key: Callable[[pd.Series], pd.Series] = abs,
    extreme: str = "largest",
) -> Figure:
    """The `most` rows whose `value` is largest either way, each named by the column `name`.

    Names stand above their bars, so that however long they are the bars keep the whole width.
    Values of both signs, or that are `changes`, are red in the worrying direction, if there is one.
    Another `key` chooses other rows, which `extreme` then describes. The columns `id` and `remark`
    are optional: both are in the download, and a remark follows its name.
    """
    data = values.filter([name, "id", "value", "remark"]).dropna(subset=[name, "value"])
    data = data.sort_values("value", key=key, ascending=False)
    top = data.head(most)[[name, "value"]].set_axis(["name", "value"], axis=1)
    if "id" in data:
        top["name"] = told_apart(list(top["name"]), data["id"].head(most))
    if "remark" in data:
        top["name"] += (" (" + data["remark"].head(most) + ")").fillna("")
    worrying = (top["value"] > 0) == bool(rise_is_worrying)
    signed = rise_is_worrying is not None and (changes or bool((data["value"] < 0).any()))
    top["colour"] = (worrying & signed).map({True: palette.RED, False: palette.BLUE})
    top["label"] = short_names(top["name"])
    top["row"] = range(len(top))  # two rows can share a name, and must not share a bar
    rows = alt.Chart().encode(
        alt.Y("row:O", axis=None),
        tooltip=["name:N", alt.Tooltip("value:Q", format=number_format, title=unit)],
    )
    bars = rows.mark_bar(height=10, yOffset=7).encode(
        alt.X("value:Q", title=unit, axis=amount_axis(number_format)),
        alt.Color("colour:N", scale=None),
    )
    names = rows.mark_text(align="left", x=0, dy=-6).encode(text="label:N")
    chart = alt.LayerChart(data=top, layer=[bars, names], height=alt.Step(NAMED_BAR_STEP))
    if len(data) > most:
        how_to_read += f" These are the {most} {extreme} of {len(data):,}; the CSV has them all."
    return Figure(title=title, chart=chart, how_to_read=how_to_read, data=data)


def short_names(names: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """Names of at most `longest` characters, which keep the place at which they differ."""
    listed = [str(name) for name in names]
    return [_shortened(name, set(listed) - {name}, longest) for name in listed]


def _shortened(name: str, others: set[str], longest: int) -> str:
    if len(name) <= longest:
        return name
    shared = max((_shared_start(name, other) for other in others), default=0)
    if shared > longest // 2:
        head = longest // 3
        word = max(name.rfind(" ", 0, shared) + 1, shared - head)
        start = min(word, len(name) - (longest - head - 1))
        name = f"{name[:head]}…{name[start:]}"
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def _shared_start(name: str, other: str) -> int:
    pairs = enumerate(zip_longest(name, other))
    return next(at for at, (mine, theirs) in pairs if mine != theirs)


def coloured(field: str, colours: Mapping[str, str], **options: Any) -> alt.Color:
    """Each text of a column in a colour of its own, with a legend in that order."""
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=None, scale=scale, **options)


def dashes(*heights: float) -> alt.Chart:
    """Dashed lines across a chart, such as thresholds."""
    rules = alt.Chart(pd.DataFrame({"value": heights})).mark_rule(strokeDash=[4, 4])
    return cast(alt.Chart, rules.encode(y="value:Q"))


def amount_axis(number_format: str) -> alt.Axis:
    tick_format = "~%" if number_format.endswith("%") else alt.Undefined
    return alt.Axis(grid=True, tickCount=5, format=tick_format)


_PLACE_AND_COLOUR = ("x", "x2", "y", "color")
_LINE = palette.faded(palette.GREY, 0.55)
_LETTERING = {
    "labelColor": palette.INK,
    "labelOpacity": 0.78,
    "labelFontSize": 12,
    "titleColor": palette.INK,
    "titleOpacity": 0.78,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
}

PRINT_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
PRINT_WIDTH = 640

alt.data_transformers.disable_max_rows()
# Otherwise Altair checks each part of a chart against its schema as the part is made.
alt.utils.schemapi.disable_debug_mode()


def configuration(font: str) -> dict[str, Any]:
    return {
        "font": font,
        "background": "transparent",
        "view": {"stroke": None, "continuousHeight": HEIGHT},
        "mark": {"color": palette.BLUE},
        "line": {"strokeWidth": 2, "strokeJoin": "round"},
        "rule": {"color": palette.GREY},
        "text": {"color": palette.INK, "fontSize": 12},
        "title": {"color": palette.INK, "fontSize": 13, "fontWeight": 600, "anchor": "start"},
        "header": {"labelColor": palette.INK, "titleColor": palette.INK, "labelFontSize": 12},
        "axis": _LETTERING
        | {
            "domainColor": _LINE,
            "tickColor": _LINE,
            "gridColor": palette.faded(palette.GREY, 0.2),
            "labelPadding": 5,
            "labelLimit": 260,
            "titlePadding": 10,
        },
        "axisX": {"grid": False},
        "axisY": {"domain": False, "ticks": False},
        "axisYQuantitative": {"tickCount": 5},
        "legend": _LETTERING | {"orient": "top", "labelLimit": 260, "gradientThickness": 10},
        "range": {
            "category": palette.CATEGORIES,
            "ramp": palette.SEQUENTIAL,
            "heatmap": palette.SEQUENTIAL,
            "diverging": palette.DIVERGING,
        },
    }


def specification(chart: Chart, font: str) -> dict[str, Any]:
    # Checking against the schema takes longer than drawing; Vega-Lite reports what it rejects.
    spec = chart.to_dict(validate=False) | {"config": configuration(font)}
    # A height is that of the plot alone, so that a legend or long labels never squeeze it.
    fit = "pad" if "width" in spec else "fit-x"
    return {"autosize": {"type": fit, "contains": "padding"}} | spec if _is_one(spec) else spec


def marked(spec: dict[str, Any], period: str) -> dict[str, Any] | None:
    """A chart's specification with a line at a period; None if it has no one axis of time."""
    across = [channel for name, channel in _channels(spec) if name == "x"]
    if any(channel.get("type") == "temporal" for channel in across):
        first, last = periods.first_day(period), periods.last_day(period)
        # At its start, the line would stand between two bars that each span a period.
        spans = any(name == "x2" for name, _ in _channels(spec))
        kind, place = "temporal", f"{first + (last - first) // 2 if spans else first}T00:00:00"
    elif any(channel.get("field") == "period" for channel in across):
        kind, place = "ordinal", period
    else:
        return None
    line = {
        "data": {"values": [{"period": place}]},
        "mark": {"type": "rule", "color": palette.INK, "strokeDash": [2, 3], "strokeWidth": 1.5},
        "encoding": {"x": {"field": "period", "type": kind, "title": None}},
    }
    drawn = {part: spec[part] for part in ("mark", "encoding", "layer") if part in spec}
    rest = {part: spec[part] for part in spec.keys() - drawn.keys()}
    return rest | {"layer": [drawn, line]} if _is_one(spec) else None


def unit_of(spec: dict[str, Any]) -> str:
    """What a chart's axes measure. One that writes per cents is drawn from fractions."""
    units = {
        channel["title"] + " (0.01 is 1%)" * ("%" in (channel.get("axis") or {}).get("format", ""))
        for _, channel in _channels(spec)
        if channel.get("type") == "quantitative" and channel.get("title")
    }
    return "; ".join(sorted(units))


def _channels(spec: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The encodings of place and colour in all of a chart's parts."""
    yield from (pair for pair in spec.get("encoding", {}).items() if pair[0] in _PLACE_AND_COLOUR)
    for key in ("layer", "vconcat", "hconcat", "concat"):
        for part in spec.get(key, ()):
            yield from _channels(part)
    if "spec" in spec:
        yield from _channels(spec["spec"])


def draw_chart(chart: Chart, width: int = PRINT_WIDTH) -> Future[str]:
    """Begin to draw a chart for print, as SVG."""
    return draw(_printable(chart, width))


def as_png(chart: Chart, width: int = PRINT_WIDTH) -> bytes:
    """On white, at twice the width for sharp screens."""
    import vl_convert

    on_white = _printable(chart, width) | {"background": "white"}
    return vl_convert.vegalite_to_png(on_white, scale=2, allowed_base_urls=[])


def _printable(chart: Chart, width: int) -> dict[str, Any]:
    spec = specification(chart, PRINT_FONT)
    spec["config"]["view"]["continuousWidth"] = width
    return {"width": width} | spec if _is_one(spec) else spec


def _is_one(spec: dict[str, Any]) -> bool:
    """Whether the chart is one plot, and not several side by side."""
    return "mark" in spec or "layer" in spec
