"""Charts of balance-sheet herding."""

from dataclasses import replace

from monitor.analyses.herding.portfolios import EVERYONE, FUNDING
from monitor.charts.figure import Figure, Results
from monitor.charts.herding import energies, moves

BRIEFING_HEIGHT = 220


def briefing_figures(results: Results) -> list[Figure]:
    """The committee's chart, then the specialists'. None names a bank."""
    drawn = [moves.wholesale_share(results, EVERYONE), energies.by_group(results, FUNDING.name)]
    return [
        replace(figure, chart=figure.chart.properties(height=BRIEFING_HEIGHT))
        for figure in drawn
        if figure.data["period"].nunique() > 1
    ]
