"""The charts of lending sentiment."""

from monitor.charts.figure import Figure, Results
from monitor.charts.sentiment import forecasts

BRIEFING_YEARS = 20


def briefing_figures(results: Results) -> list[Figure]:
    if results.values("sentiment.forecast").empty:
        return []
    drivers = forecasts.chance_drivers(results) or forecasts.contributions(results)
    return [forecasts.fan(results, BRIEFING_YEARS), drivers]
