"""The briefing as one HTML file, which loads nothing and runs nothing, with its charts."""

import re
from base64 import b64encode
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from monitor.briefing.contents import Briefing, data_dates
from monitor.charts.figure import Figure, Results
from monitor.charts.rendering import as_svg
from monitor.overview import changes
from monitor.overview.board import board, shade
from monitor.overview.headlines import in_order
from monitor.overview.markup import render, styles
from monitor.settings.events import events_of
from monitor.store.runs import Run

CHART_WIDTH = 900


class Exhibit(NamedTuple):
    run: Run
    figure: Figure


def exhibits(briefing: Briefing) -> list[Exhibit]:
    return [
        Exhibit(run, figure)
        for run in in_order(briefing.published)
        for figure in _figures(briefing, run)
    ]


def _figures(briefing: Briefing, run: Run) -> list[Figure]:
    module = f"monitor.charts.{run.analysis}"
    if run.data_through is None or find_spec(module) is None:
        return []
    results = Results(briefing.published.database, run, events_of(briefing.events, run.dataset))
    return list(import_module(module).briefing_figures(results))


def as_html(briefing: Briefing, exhibits: Sequence[Exhibit]) -> str:
    compared = [each for each in briefing.explanations if each.before]
    return render(
        "briefing/briefing.html",
        briefing=briefing,
        styles=styles("overview/board.css", "overview/tables.css", "briefing/briefing.css"),
        paragraphs=[each for each in re.split(r"\n\s*\n", briefing.commentary.strip()) if each],
        board=board(briefing.readings, briefing.freshness, briefing.day),
        compared=compared,
        unusual=[
            each for each in briefing.readings if shade(each.headline, each.percentile) == "extreme"
        ],
        bridges=changes.bridge_table(compared),
        how_to_read_bridges=changes.HOW_TO_READ,
        named=changes.named,
        exhibits=[(*each, _image(each.figure)) for each in exhibits],
        dates=data_dates(briefing.published, briefing.day),
    )


def _image(figure: Figure) -> str:
    # As an image, each chart keeps its own element ids, and nothing in it can act.
    drawing = as_svg(figure.chart, CHART_WIDTH).encode()
    return f"data:image/svg+xml;base64,{b64encode(drawing).decode()}"
