"""The state of each banking system: capital, bad loans, earnings, liquidity, breaches, failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from math import floor

from markupsafe import Markup

from monitor.analyses import registry
from monitor.core.words import listed
from monitor.overview.board import BoardRow, YearSpan, cells, line_path
from monitor.overview.headlines import HeadlineStatus
from monitor.overview.markup import render
from monitor.overview.messages import Overview
from monitor.store.runs import Run

COLUMNS = ("Worry", "Measure", "Level", "In a year", "Across banks", "Covers")
HOW_TO_READ = (
    "Ratios are sums over sums, and their changes compare the same banks. Four banks in five lie "
    "in the range. Coverage is the share of all assets at the banks that file the figure."
)


@dataclass(frozen=True)
class SystemState:
    """One system's table.

    Attributes:
        run: The run that it is read from.
        freshness: The state of its data.
        rows: In the order of the headlines' precedence.
        unknown: A sentence on the measures that have no figure; empty if all have.
    """

    run: Run
    freshness: str
    rows: Sequence[BoardRow]
    unknown: str

    def texts(self, row: BoardRow) -> tuple[str, ...]:
        """A row under `COLUMNS`. A second line of its measure says what qualifies the figures."""
        reading = row.reading
        period = reading.latest.period
        remarks = [f"To {period}."] if period != self.run.data_through else []
        measure = f"{reading.headline.title}\n{' '.join([*remarks, *reading.caveats()])}".strip()
        # Rounded down, so that only the whole is 100%.
        covers = "" if reading.coverage is None else f"{floor(100 * reading.coverage + 1e-6)}%"
        return row.worry, measure, reading.level, row.move, reading.spread, covers


def system_states(overview: Overview) -> list[SystemState]:
    """Each banking system's state, the one with the latest filings first."""
    by_run: dict[int, list[HeadlineStatus]] = {}
    for reading in sorted(overview.readings, key=lambda reading: reading.headline.precedence):
        if reading.headline.spread:
            by_run.setdefault(reading.run.id, []).append(reading)
    states = []
    for readings in by_run.values():
        run, known = readings[0].run, {reading.headline.title for reading in readings}
        declared = registry.analysis(run.analysis).headlines
        lacking = [
            headline.title.lower()
            for headline in declared
            if headline.spread and headline.title not in known
        ]
        rows = [BoardRow(reading, overview.state_of(reading)) for reading in readings]
        freshness = next(data.state for data in overview.freshness if data.run == run.id)
        unknown = f"Not known: {listed(lacking)}." if lacking else ""
        states.append(SystemState(run, freshness, rows, unknown))
    return sorted(states, key=lambda state: state.run.data_through or "", reverse=True)


def state_table(
    state: SystemState, today: date, link: Callable[[HeadlineStatus], str] | None = None
) -> Markup:
    """HTML for `board.css`: a system's rows, each beside its history up to today."""
    span = YearSpan.of([row.reading for row in state.rows], today)
    return render(
        "overview/state.html",
        state=state,
        columns=COLUMNS,
        rows=[(row, cells(row.reading, span)) for row in state.rows],
        span=span,
        link=link,
        line_path=line_path,
    )
