"""What follows the key messages on a briefing's two pages: the system, charts and weak banks."""

from collections.abc import Iterator
from math import isnan

import altair as alt
import pandas as pd

from monitor.analyses.contract import Question, Unit
from monitor.briefing import follow_up
from monitor.briefing.blocks import (
    Block,
    ChartBlock,
    HeadingBlock,
    TableBlock,
    TextBlock,
    columns_of,
)
from monitor.briefing.contents import Briefing
from monitor.charts import palette
from monitor.charts.figure import draw_chart, period_ends, period_starts
from monitor.overview import state
from monitor.overview.board import MOST_YEARS
from monitor.overview.headlines import HeadlineStatus
from monitor.overview.worry import Worry
from monitor.store.runs import Run

MOST_BANKS, MOST_LARGE_BANKS = 12, 4  # on the two pages; the rest follow in an annex
CHART_WIDTH, CHART_HEIGHT = 235, 120
_COLOURS = {Worry.RAISED: palette.ORANGE, Worry.HIGH: palette.RED}


def state_of_the_system(briefing: Briefing) -> Iterator[Block]:
    """The newest system's table, a chart for each key message, and what is to be decided."""
    overview = briefing.overview
    for system in state.system_states(overview)[:1]:
        unknown = "", system.unknown, "", "", "", ""
        columns = zip(state.COLUMNS, (1.3, 3.4, 1, 2.4, 2.6, 1), strict=True)
        yield TableBlock(
            columns_of([(name, width, at > 1) for at, (name, width) in enumerate(columns)]),
            [*map(system.texts, system.rows), *([unknown] if system.unknown else [])],
            [row.shade for row in system.rows],
            state.state_table(system, briefing.day),
        )
        where = f"{system.run.dataset}, {data_through(briefing, system.run)}."
        yield TextBlock(f"{state.HOW_TO_READ} Source: {where}", quiet=True)
    told = {message.question: message.reading for message in briefing.messages}
    charts = [
        _history_chart(reading)
        for question in Question
        if (reading := told.get(question) or next(iter(overview.recent(question)), None))
        and any(row.value is not None for row in reading.history)
    ]
    if charts:
        description = "The figure behind each key message. Orange is raised worry, and red is high."
        yield ChartBlock(draw_chart(alt.hconcat(*charts, spacing=24)), description)
    for reading in overview.readings:
        if reading.headline.is_decision:
            where = with_state(reading.run.dataset, overview.state_of(reading))
            yield TextBlock(f"{reading.headline.title} ({where}). {reading.sentence}")


def banks_to_look_at(briefing: Briefing) -> Iterator[Block]:
    """The head of the newest system's list, and what became of the banks last told of."""
    for watched in briefing.watch_lists[:1]:
        yield _watch_table(watched.banks[_comes_first(watched.banks)])
        yield TextBlock(
            "Banks below a legal minimum come first. Rank 1 is the weakest. A rank says where to "
            "look first, and not that a bank will fail. The Texas ratio is bad loans and "
            "repossessed property, over tangible equity and the allowance for losses. Source: "
            f"{watched.run.dataset}, {data_through(briefing, watched.run)}.",
            quiet=True,
        )
    if sentences := list(follow_up.summary(briefing.follow_up)):
        yield TextBlock(" ".join(sentences))


def further_banks(briefing: Briefing) -> Iterator[Block]:
    """The listed banks for which the two pages have no room."""
    for at, (run, banks) in enumerate(briefing.watch_lists):
        if len(rest := banks if at else banks[~_comes_first(banks)]):
            yield from (HeadingBlock(run.dataset, data_through(briefing, run)), _watch_table(rest))


def data_through(briefing: Briefing, run: Run) -> str:
    """How far a run's data reaches, and its state unless that is current."""
    freshness = next(data.state for data in briefing.overview.freshness if data.run == run.id)
    return with_state(f"data through {run.data_through}", freshness)


def with_state(words: str, freshness: str) -> str:
    return words if freshness == "current" else f"{words}, {freshness}"


def _comes_first(banks: pd.DataFrame) -> pd.Series:
    """The first few large banks, and as many from the head of the list as there is room for."""
    large = banks["large"] & (banks["large"].cumsum() <= MOST_LARGE_BANKS)
    return large | ((~large).cumsum() <= MOST_BANKS - large.sum())


def _watch_table(banks: pd.DataFrame) -> TableBlock:
    rows = [
        (
            f"{bank['rank']:,.0f}\n{_places(bank['change'])}".strip(),
            f"{bank['name']}\nlarge bank" if bank["large"] else bank["name"],
            bank["reasons"],
            "" if isnan(bank["texas_ratio"]) else f"{bank['texas_ratio']:.0%}",
        )
        for bank in banks.astype({"change": float}).to_dict("records")
    ]
    columns = [("Rank", 1.4), ("Bank", 3), ("Why", 7.6), ("Texas ratio", 1.1, True)]
    return TableBlock(columns_of(columns), rows)


def _places(change: float) -> str:
    if isnan(change) or not change:
        return ""
    return f"{'up' if change > 0 else 'down'} {abs(change):,.0f}"


def _history_chart(reading: HeadlineStatus) -> alt.Chart:
    """A headline through time, a bar a period, coloured where its worry was raised or high."""
    bars = pd.DataFrame(reading.history)[["period", "value"]]
    bars["colour"] = [_COLOURS.get(worry or Worry.LOW, palette.GREY) for worry in reading.worries]
    bars["start"], bars["end"] = period_starts(bars["period"]), period_ends(bars["period"])
    bars = bars[bars["end"] > bars["end"].max() - pd.DateOffset(years=MOST_YEARS)].dropna()
    ticks = "~%" if reading.headline.unit in (Unit.PERCENT, Unit.POINTS) else ",~r"
    title = alt.Title(reading.headline.title, subtitle=reading.run.dataset, limit=CHART_WIDTH + 30)
    chart: alt.Chart = (
        alt.Chart(bars, title=title, width=CHART_WIDTH, height=CHART_HEIGHT)
        .mark_rect(strokeWidth=0.8)
        .encode(
            alt.X("start:T", title=None, axis=alt.Axis(tickCount=4)),
            alt.X2("end:T"),
            alt.Y("value:Q", title=None, axis=alt.Axis(tickCount=4, format=ticks)),
            alt.Y2(datum=0),
            alt.Fill("colour:N", scale=None),
            alt.Stroke("colour:N", scale=None),
        )
    )
    return chart
