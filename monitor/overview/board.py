"""Every headline on one sheet, each beside its history as a strip of the heat map."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from monitor.analyses import registry
from monitor.analyses.contract import Unit
from monitor.core import periods
from monitor.core.exporting import ExportTable
from monitor.core.words import ordinal
from monitor.overview.freshness import Freshness, freshness
from monitor.overview.headlines import HeadlineStatus, level_of
from monitor.overview.markup import render
from monitor.overview.messages import Overview
from monitor.overview.worry import Worry
from monitor.store.published import Published, Value

MOST_YEARS = 30
LAST_ROOM_FOR_A_YEAR = 84  # per cent of the strip's width
LONGEST_EPOCH = timedelta(days=92)
ARROWS = {"up": "▲", "down": "▼"}

HOW_TO_READ = (
    "Worry has one scale on every row. The strip shows it through time, under a line of the level. "
    "Past colours are on today's revised data, so they may differ from what was seen at the time."
)


class HeatCell(NamedTuple):
    period: str
    value: float | None  # None for a label, which has no line
    shade: str
    hint: str
    left: float  # per cent of the strip's width
    right: float
    is_break: bool


@dataclass(frozen=True)
class YearSpan:
    """The years that all strips share, from the start of the first to the end of the last."""

    first_year: int
    last_year: int

    @classmethod
    def of(cls, readings: Sequence[HeadlineStatus], today: date) -> "YearSpan":
        last = max([today.year, *(int(reading.latest.period[:4]) for reading in readings)])
        first = min([last, *(int(reading.history[0].period[:4]) for reading in readings)])
        return cls(max(first, last - MOST_YEARS + 1), last)

    def place(self, day: date) -> float:
        start, end = date(self.first_year, 1, 1), date(self.last_year + 1, 1, 1)
        return round(100 * max(0, (day - start).days) / (end - start).days, 2)

    @property
    def ticks(self) -> list[tuple[int, float]]:
        years = range(self.first_year, self.last_year + 1)
        step = 5 if len(years) > 10 else 2 if len(years) > 5 else 1
        places = [(year, self.place(date(year, 1, 1))) for year in years if year % step == 0]
        return [(year, place) for year, place in places if place <= LAST_ROOM_FOR_A_YEAR]


def cells(reading: HeadlineStatus, span: YearSpan) -> list[HeatCell]:
    extents = _extents([row.period for row in reading.history])
    return [
        HeatCell(
            row.period,
            None if reading.headline.unit is Unit.LABEL else row.value,
            "unjudged" if worry is None else worry.word,
            f"{row.period}: {level_of(reading.headline, row)}",
            span.place(start),
            span.place(end),
            row.period in reading.breaks,
        )
        for row, worry, (start, end) in zip(reading.history, reading.worries, extents, strict=True)
        if span.place(end) > 0
    ]


def line_path(strip: Sequence[HeatCell]) -> str:
    """The level through time as an SVG path in a square of 100, broken at gaps and breaks."""
    levels = [(cell, cell.value) for cell in strip if cell.value is not None]
    low, high = (extreme((value for _, value in levels), default=0) for extreme in (min, max))
    path, reached = "", None
    for cell, value in levels:
        height = (value - low) / (high - low) if high > low else 0.5
        point = f"{(cell.left + cell.right) / 2:.2f} {88 - 76 * height:.0f}"
        path += f"L{point}" if cell.left == reached and not cell.is_break else f"M{point}h0"
        reached = cell.right
    return path


def _extents(labels: Sequence[str]) -> Iterator[tuple[date, date]]:
    """Each period's first day and the day after its last. A day ends an epoch."""
    ends = [periods.last_day(label) + timedelta(days=1) for label in labels]
    for label, (before, end) in zip(labels, pairwise([date.min, *ends]), strict=True):
        is_epoch = not periods.months_in(label)
        yield max(before, end - LONGEST_EPOCH) if is_epoch else periods.first_day(label), end


@dataclass(frozen=True)
class BoardRow:
    """A headline in the words of the board, which `status` and the Word file use too."""

    reading: HeadlineStatus
    state: str  # of its data

    @property
    def worry(self) -> str:
        if self.reading.worry is None:
            return "not judged" if self.reading.headline.worry else ""
        word = self.reading.worry.word
        return word if self.state == "current" else f"was {word}"

    @property
    def shade(self) -> str:
        """Data that is not current can look worrying, but never calm."""
        worry = self.reading.worry
        if worry is None or (self.state != "current" and worry < Worry.RAISED):
            return "unjudged"
        return worry.word

    @property
    def move(self) -> str:
        """The arrow and its amount. A headline that is itself a change says the amount once."""
        reading = self.reading
        limit = " with absent banks" if reading.is_move_limited else ""
        if reading.direction is None:
            return limit and f"no better{limit}"
        if reading.direction == "flat":
            return f"no clear change{limit}"
        arrow = ARROWS[reading.direction]
        return arrow if reading.move == reading.level else f"{arrow} {reading.move}{limit}"

    @property
    def rank(self) -> str:
        percentile = self.reading.percentile
        return "" if percentile is None else f"{ordinal(percentile)} percentile of its past"


@dataclass(frozen=True)
class Board:
    """The headlines, what matters most first, and the datasets that have none."""

    rows: Sequence[BoardRow]
    unread: Sequence[Freshness]
    specialist: bool

    @classmethod
    def of(
        cls, overview: Overview, *, specialist: bool = False, with_state: bool = True
    ) -> "Board":
        """The board of an overview.

        Args:
            overview: The headlines and the state of their data.
            specialist: Show the papers' own measures in place of the plain headlines.
            with_state: Also show the headlines that make up the state of the system.
        """
        rows = [
            BoardRow(reading, overview.state_of(reading))
            for reading in overview.by_importance(specialist=specialist)
            if with_state or not reading.headline.spread
        ]
        read = {reading.run.id for reading in overview.readings}
        unread = [data for data in overview.freshness if data.run and data.run not in read]
        return cls(rows, [] if specialist else unread, specialist)

    def html(self, today: date, link: Callable[[HeadlineStatus], str] | None = None) -> Markup:
        """HTML for `board.css`.

        Args:
            today: Where the strips end, so that stale data falls short.
            link: On the page, the address of a headline's view.
        """
        span = YearSpan.of([row.reading for row in self.rows], today)
        return render(
            "overview/board.html",
            rows=[(row, cells(row.reading, span)) for row in self.rows],
            missing=self.unread,
            span=span,
            link=link,
            line_path=line_path,
            specialist=self.specialist,
            how_to_read=HOW_TO_READ,
        )


def histories(readings: Sequence[HeadlineStatus]) -> ExportTable:
    """The numbers behind the strips."""
    rows = [
        (
            reading.headline.title,
            *row[:5],
            rank,
            reading.run.id,
            row.label,
            None if worry is None else worry.word,
            unit,
        )
        for reading in readings
        for unit in [registry.unit_of(reading.headline.indicator)]
        for row, rank, worry in zip(
            reading.history, reading.percentiles, reading.worries, strict=True
        )
    ]
    columns = ("headline", *Value._fields[:5], "percentile", "run", "label", "worry", "unit")
    return ExportTable(columns, rows)


def data_dates(published: Published, today: date) -> ExportTable:
    """How fresh each dataset is, and which run stands for it."""
    runs = {run.id: run for run in published.runs.values()}
    rows = [
        (
            registry.analysis(run.analysis).title,
            *(run.dataset, data.state, run.data_through, run.overdue_after),
            *(run.id, run.known_at, run.code_version),
        )
        for data in freshness(published, today)
        if (run := runs.get(data.run or 0))
    ]
    columns = ("analysis", "dataset", "state", "data through", "more due by", "run", "known at")
    return ExportTable((*columns, "code"), rows)
