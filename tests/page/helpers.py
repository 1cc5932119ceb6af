import fcntl
import os
import shutil
from datetime import timedelta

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


def trapped_demo(folder):
    """The demo's home, with a trap in each name of a bank, a borrower, a stock and a sector.

    It is made once for all the workers of a test run, whose base `folder` this is.
    """
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    home, done = folder / "trapped-demo", folder / "trapped-demo.done"
    with (folder / "trapped-demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            _make_trapped_demo(home)
            done.touch()
    return home


def _make_trapped_demo(home):
    write_demo(home, Timeline(utc_now().date()))
    with (home / "monitor.toml").open("a") as settings:
        settings.write("\n[loans]\nsimilar_borrowers = 2\n")
    write_vintage(home / "inbox", home / "earlier", A_YEAR_AGO)
    write(home / "inbox/loans" / TRAPPED_BOOK / "loans.csv", loan_book([2020]).to_csv(index=False))
    for path in home.rglob("*.csv"):
        rows = pd.read_csv(path, dtype="str", keep_default_na=False)
        if names := list(rows.filter(["name", "lender", "borrower", "sector"])):
            rows[names] = TRAP + rows[names]
            rows.to_csv(path, index=False)
    run_monitor(home, "refresh", home / "earlier", "--known-at", A_YEAR_AGO)
    run_monitor(home, "refresh")


def copy_into(home, other):
    shutil.copytree(
        other, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.csv", "*-shm", "*-wal")
    )
