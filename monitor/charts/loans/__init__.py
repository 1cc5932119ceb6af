"""Charts of loan-portfolio correlations."""

from monitor.charts.figure import Figure, Results
from monitor.charts.loans.modes import against_null
from monitor.charts.loans.selection import Selection
from monitor.charts.loans.through_time import changes, overlap, ratio_with_null


def briefing_figures(results: Results) -> list[Figure]:
    """One chart for the committee, then those for specialists."""
    known = results.values("loans.absorption_5", "total")["period"]
    if known.empty:
        return []
    latest = Selection(period=known.max())
    plain = {"like_for_like_change": changes, "weighted_correlation": overlap}
    return [
        *(chart(results, latest) for name, chart in plain.items() if latest.has(results, name)),
        ratio_with_null(results, latest, 5),
        against_null(results, latest),
    ]
