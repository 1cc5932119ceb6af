"""The page's entry script: its views, in the order of the menu."""

from pathlib import Path

from monitor.core.users import Role
from monitor.page.frame import run_view

VIEWS = Path(__file__).parent / "views"
MENU = {
    "": [
        ("overview", "Overview", "space_dashboard"),
        ("changes", "What changed", "difference"),
        ("alerts", "Alerts", "notifications"),
        ("banks", "Banks and reviews", "checklist"),
        ("editions", "Briefings", "description"),
    ],
    "Analyses": [
        ("loans", "Loan portfolios", "hub"),
        ("markets", "Market states", "show_chart"),
        ("sentiment", "Lending sentiment", "swap_vert"),
        ("credit", "Credit cycle", "waves"),
        ("herding", "Balance sheets", "scatter_plot"),
        ("vulnerability", "Vulnerability", "crisis_alert"),
        ("solvency", "Solvency", "balance"),
        ("bank", "One bank", "account_balance"),
    ],
    "Behind the numbers": [
        ("records", "Rules' records", "fact_check"),
        ("data", "Data and jobs", "database"),
    ],
}
# Analysts see every view. No one else sees one that is not named here.
OPEN_TO = {"overview": Role.READER, "editions": Role.READER, "data": Role.OPERATOR}

run_view(
    {
        section: [
            (VIEWS / f"{name}.py", title, f":material/{icon}:") for name, title, icon in views
        ]
        for section, views in MENU.items()
    },
    OPEN_TO,
)
