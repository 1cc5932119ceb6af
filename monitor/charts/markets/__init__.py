"""Charts of market states."""

from monitor.charts.figure import Figure, Results
from monitor.charts.markets.timeline import states_through_time


def briefing_figures(results: Results) -> list[Figure]:
    return [states_through_time(results, "standard")] if results.table_names else []
