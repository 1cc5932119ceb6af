"""The entry points of the solvency analysis."""

from collections import defaultdict
from collections.abc import Iterator

from monitor.analyses.contract import EntryPoints, Request, Result, passed_on
from monitor.analyses.solvency.books import stand_ins
from monitor.analyses.solvency.indicators import NAME, stress_period
from monitor.analyses.solvency.losses import apply
from monitor.analyses.solvency.settings import SolvencySettings
from monitor.analyses.values import IndicatorRows
from monitor.core.notes import Note, Topic
from monitor.core.periods import YEAR, month_number
from monitor.filings.banks import BankColumns
from monitor.filings.system import System, release_dates


def compute(request: Request[SolvencySettings]) -> Result:
    """Apply every scenario to each year's last filings, and to all those of the latest year."""
    settings = request.settings
    system = System.of(request.inputs, settings, request.executor)
    last = system.periods[-1]
    year_ends = {period[:4]: period for period in system.periods}.values()
    # Arrows and alerts need the recent periods without a gap.
    recent = (p for p in system.periods if month_number(last) - month_number(p) <= YEAR)
    tasks = [
        (settings, system.is_us, system.currency, system.deferred(period), period == last)
        for period in sorted({*year_ends, *recent}, key=month_number)
    ]
    rows, by_period = IndicatorRows(NAME), request.executor.map(stress_period, tasks)
    for tables in by_period:
        rows.include(tables["values"])
    books = BankColumns.of(by_period[-1]["books"])
    return Result(
        values=rows.frame(),
        tables={} if request.signals_only else {"books": passed_on(by_period[-1], "books")},
        notes=(*_not_tested(books, settings, last), *stand_ins(books, last)),
        data_through=last,
        overdue_after=system.overdue_after(last),
    )


def _not_tested(books: BankColumns, settings: SolvencySettings, period: str) -> Iterator[Note]:
    by_count = defaultdict(list)
    for name, scenario in settings.scenarios.items():
        by_count[books.count - apply(scenario, books).count].append(name)
    for count in filter(None, by_count):
        yield Note(
            f"{count:,} of {books.count:,} banks are not tested under {', '.join(by_count[count])} "
            f"in {period}, and are not counted as safe: they lack a figure for capital, or for the "
            "loans, securities, cash or deposits at stake.",
            Topic.NOT_COVERED,
        )


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates)
