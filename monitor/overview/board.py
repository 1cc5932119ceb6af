"""Every headline on one sheet, each beside its history as a strip of the heat map."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

from monitor.analyses.contract import Headline
from monitor.core import periods
from monitor.core.exporting import ExportTable
from monitor.core.percentiles import past_only_percentiles
from monitor.overview.headlines import Freshness, HeadlineStatus
from monitor.overview.markup import render
from monitor.store.published import Value

MOST_YEARS = 30
LAST_ROOM_FOR_A_YEAR = 92  # per cent of the strip's width
LONGEST_EPOCH = timedelta(days=92)
# The least concern, out of 100, that earns each shade.
SHADES = {"extreme": 90, "raised": 75, "usual": 25, "calm": 0}

HOW_TO_READ = (
    "Each percentile ranks a value among earlier ones only, so the colours are those that could "
    "have been seen at the time. The line is the level, on each row's own scale."
)
MOST_ROOMY_ROWS = 10


class HeatCell(NamedTuple):
    period: str
    value: float
    percentile: float | None
    shade: str
    left: float  # per cent of the strip's width
    right: float


@dataclass(frozen=True)
class YearSpan:
    """The years that all strips share, from the start of the first to the end of the last."""

    first_year: int
    last_year: int

    @classmethod
    def of(cls, readings: Sequence[HeadlineStatus], today: date) -> "YearSpan":
        last = max([today.year, *(int(each.latest.period[:4]) for each in readings)])
        first = min([last, *(int(each.history[0].period[:4]) for each in readings)])
        return cls(max(first, last - MOST_YEARS + 1), last)

    def place(self, day: date) -> float:
        start, end = date(self.first_year, 1, 1), date(self.last_year + 1, 1, 1)
        return round(100 * max(0, (day - start).days) / (end - start).days, 2)

    @property
    def ticks(self) -> list[tuple[int, float]]:
        years = range(self.first_year, self.last_year + 1)
        step = 5 if len(years) > 14 else 2 if len(years) > 7 else 1
        places = [(year, self.place(date(year, 1, 1))) for year in years if year % step == 0]
        return [(year, place) for year, place in places if place <= LAST_ROOM_FOR_A_YEAR]


def shade(headline: Headline, percentile: float | None) -> str:
    """How far a percentile lies towards the end that the headline calls worrying."""
    if percentile is None:
        return "unranked"
    towards = {"high": percentile, "low": 100 - percentile, "either": 2 * abs(percentile - 50)}
    return next(name for name, least in SHADES.items() if towards[headline.worrying] >= least)


def cells(reading: HeadlineStatus, span: YearSpan) -> list[HeatCell]:
    percentiles = past_only_percentiles(row.value for row in reading.history)
    extents = _extents([row.period for row in reading.history])
    return [
        HeatCell(row.period, row.value, rank, shade(reading.headline, rank), *map(span.place, days))
        for row, rank, days in zip(reading.history, percentiles, extents, strict=True)
        if row.value is not None and span.place(days[1]) > 0
    ]


def line_path(strip: Sequence[HeatCell]) -> str:
    """The level through time as an SVG path in a square of 100, broken where a period lacks."""
    low, high = (extreme((cell.value for cell in strip), default=0) for extreme in (min, max))
    path, reached = "", None
    for cell in strip:
        height = (cell.value - low) / (high - low) if high > low else 0.5
        point = f"{(cell.left + cell.right) / 2:.2f} {88 - 76 * height:.0f}"
        path += f"L{point}" if cell.left == reached else f"M{point}h0"
        reached = cell.right
    return path


def _extents(labels: Sequence[str]) -> Iterator[tuple[date, date]]:
    """Each period's first day and the day after its last. A day ends an epoch."""
    ends = [periods.last_day(label) + timedelta(days=1) for label in labels]
    for label, (before, end) in zip(labels, pairwise([date.min, *ends]), strict=True):
        is_epoch = not periods.months_in(label)
        yield max(before, end - LONGEST_EPOCH) if is_epoch else periods.first_day(label), end


@dataclass(frozen=True, kw_only=True)
class BoardRow:
    reading: HeadlineStatus
    shade: str
    is_overdue: bool
    cells: Sequence[HeatCell]
    line: str
    link: str | None


def board(
    readings: Sequence[HeadlineStatus],
    freshness: Sequence[Freshness],
    today: date,
    link: Callable[[HeadlineStatus], str] | None = None,
) -> Markup:
    """HTML for `board.css`. A dataset with no reading keeps a row, which says so."""
    span = YearSpan.of(readings, today)
    rows = [_row(each, span, today, link(each) if link else None) for each in readings]
    read = {each.run.id for each in readings}
    missing = [each for each in freshness if each.run not in read]
    roomy = len(rows) + len(missing) <= MOST_ROOMY_ROWS
    return render(
        "overview/board.html",
        rows=rows,
        missing=missing,
        span=span,
        roomy=roomy,
        on_page=link is not None,
        how_to_read=HOW_TO_READ,
    )


def histories(readings: Sequence[HeadlineStatus]) -> ExportTable:
    """The numbers behind the heat map."""
    rows = [
        (each.headline.title, *row[:5], rank, each.run.id)
        for each in readings
        for row, rank in zip(
            each.history, past_only_percentiles(row.value for row in each.history), strict=True
        )
    ]
    return ExportTable(("headline", *Value._fields[:5], "percentile", "run"), rows)


def _row(reading: HeadlineStatus, span: YearSpan, today: date, link: str | None) -> BoardRow:
    strip = cells(reading, span)
    return BoardRow(
        reading=reading,
        shade=shade(reading.headline, reading.percentile),
        is_overdue=reading.run.is_overdue(today),
        cells=strip,
        line=line_path(strip),
        link=link,
    )
