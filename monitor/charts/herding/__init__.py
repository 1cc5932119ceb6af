"""Charts of balance-sheet herding."""

from dataclasses import replace

from monitor.analyses.herding.portfolios import FUNDING
from monitor.charts.figure import Figure, Results
from monitor.charts.herding.groups import energies, what_moved

BRIEFING_HEIGHT = 220


def briefing_figures(results: Results) -> list[Figure]:
    if results.values("herding.group_energy", "all/funding")["period"].nunique() < 2:
        return []
    lines = energies(results, FUNDING.name, "asset")
    lines = replace(lines, chart=lines.chart.properties(height=BRIEFING_HEIGHT))
    moved = what_moved(results, "commercial", FUNDING.name)
    return [lines] if moved.data.empty else [lines, moved]
