"""The lenders and borrowers behind the ratio and its change."""

from monitor.charts.bars import ranked_bars
from monitor.charts.figure import Figure, Results
from monitor.charts.loans.selection import Selection

# The name of a part, the title, the unit and how to read it.
_WORDS = {
    "contribution": (
        "lender",
        "Top contributors",
        "Part of E5",
        "All lenders' parts add up to E5.",
    ),
    "contribution_change": (
        "lender",
        "Top movers",
        "Part of the change in E5",
        "Red lenders grew more like others. All parts add up to the like-for-like change.",
    ),
    "borrowers_behind": (
        "borrower",
        "Through these borrowers",
        "Part of the change in E5",
        "Where the five lenders that did most for the change came together, or moved apart.",
    ),
}


def ranking(results: Results, chosen: Selection, indicator: str) -> Figure:
    name, title, unit, how_to_read = _WORDS[indicator]
    return ranked_bars(
        chosen.parts(results, indicator).rename(columns={"part": name}),
        name=name,
        title=f"{title}, {chosen.period}",
        unit=unit,
        how_to_read=how_to_read,
        number_format=".2%",
        most=10,
    )
