"""The one look of all charts, and a chart as a Vega-Lite specification, an SVG or a PNG."""

from typing import Any

import altair as alt

from monitor.charts import palette
from monitor.charts.figure import Chart
from monitor.charts.palette import INK

HEIGHT = 260

_LINE = palette.faded(palette.GREY, 0.55)
_LETTERING = {
    "labelColor": INK,
    "labelOpacity": 0.78,
    "labelFontSize": 12,
    "titleColor": INK,
    "titleOpacity": 0.78,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
}

PRINT_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
PRINT_WIDTH = 640

alt.data_transformers.disable_max_rows()


def configuration(font: str) -> dict[str, Any]:
    return {
        "font": font,
        "background": "transparent",
        "view": {"stroke": None, "continuousHeight": HEIGHT},
        "mark": {"color": palette.BLUE},
        "line": {"strokeWidth": 2, "strokeJoin": "round"},
        "rule": {"color": palette.GREY},
        "text": {"color": INK, "fontSize": 12},
        "title": {"color": INK, "fontSize": 13, "fontWeight": 600, "anchor": "start"},
        "header": {"labelColor": INK, "titleColor": INK, "labelFontSize": 12},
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


def as_svg(chart: Chart, width: int = PRINT_WIDTH) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(_printable(chart, width), allowed_base_urls=[])


def as_png(chart: Chart, width: int = PRINT_WIDTH) -> bytes:
    """On white, at twice the width for sharp screens."""
    import vl_convert

    on_white = _printable(chart, width) | {"background": "white"}
    return vl_convert.vegalite_to_png(on_white, scale=2, allowed_base_urls=[])


def svg_as_png(svg: str) -> bytes:
    import vl_convert

    return vl_convert.svg_to_png(svg, scale=2)


def _printable(chart: Chart, width: int) -> dict[str, Any]:
    spec = specification(chart, PRINT_FONT)
    spec["config"]["view"]["continuousWidth"] = width
    return {"width": width} | spec if _is_one(spec) else spec


def _is_one(spec: dict[str, Any]) -> bool:
    """Whether the chart is one plot, and not several side by side."""
    return "mark" in spec or "layer" in spec
