import shutil
from datetime import timedelta
from functools import cache

import pandas as pd

from monitor.core.clock import utc_now
from monitor.demo.timeline import Timeline
from monitor.demo.writing import write_demo, write_vintage
from tests.core.helpers import loan_book, write
from tests.page.browsing import run_monitor

# A formula, HTML and Markdown. Each would make something named "injected" if it were obeyed.
TRAP = '=1+1 <img class="injected" src="injected"> ![](injected) [a](injected) '
TRAPPED_BOOK = "[a](injected) <img class=injected>"
A_YEAR_AGO = (utc_now() - timedelta(days=365)).date()


@cache
def trapped_demo(folder):
    """The demo's home, with a trap in each name of a bank, a borrower, a stock and a sector."""
    home = folder / "trapped-demo"
    write_demo(home, Timeline(utc_now().date()))
    write_vintage(home / "inbox", home / "earlier", A_YEAR_AGO)
    write(home / "inbox/loans" / TRAPPED_BOOK / "loans.csv", loan_book([2020]).to_csv(index=False))
    for path in home.rglob("*.csv"):
        rows = pd.read_csv(path, dtype="str", keep_default_na=False)
        if names := list(rows.filter(["name", "lender", "borrower", "sector"])):
            rows[names] = TRAP + rows[names]
            rows.to_csv(path, index=False)
    run_monitor(home, "refresh", home / "earlier", "--known-at", A_YEAR_AGO)
    run_monitor(home, "refresh")
    return home


def copy_into(home, other):
    shutil.copytree(other, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.csv"))
