"""The charts of lending sentiment."""

from monitor.charts.figure import Figure, Results
from monitor.charts.sentiment import forecasts

BRIEFING_YEARS = 20


def briefing_figures(results: Results) -> list[Figure]:
    if results.values("sentiment.forecast").empty:
        return []
    return [forecasts.fan(results, BRIEFING_YEARS), forecasts.contributions(results)]
