"""Charts of market states."""

from monitor.charts.figure import Figure, Results
from monitor.charts.markets.timeline import moving_together, states_through_time


def briefing_figures(results: Results) -> list[Figure]:
    """The committee's chart, and then the specialists'."""
    if not results.table_names:
        return []
    return [moving_together(results), states_through_time(results, "correlation")]
