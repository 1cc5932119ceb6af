"""Charts of loan-portfolio correlations."""

from monitor.charts.figure import Figure, Results
from monitor.charts.loans.modes import against_null
from monitor.charts.loans.selection import Selection
from monitor.charts.loans.through_time import ratio_with_null


def briefing_figures(results: Results) -> list[Figure]:
    known = results.values("loans.absorption_5", "total")["period"]
    if known.empty:
        return []
    latest = Selection(period=known.max())
    return [ratio_with_null(results, latest, 5), against_null(results, latest)]
