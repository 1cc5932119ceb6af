"""Laying out the demo's home folder, as it stands today or stood on an earlier day."""

import shutil
from datetime import date, timedelta
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from monitor.analyses import registry
from monitor.core import periods
from monitor.demo.timeline import BUST_END, BUST_START, LEADERS, Timeline
from monitor.settings import FILE_NAME

FILING_LAG = timedelta(days=45)


def write_demo(home: Path, timeline: Timeline) -> None:
    """Replace the folder with one that holds the simulated inbox and its settings."""
    if home.exists():
        shutil.rmtree(home)
    (inbox := home / "inbox").mkdir(parents=True)
    modules = filter(find_spec, (f"monitor.demo.{name}" for name in registry.NAMES))
    parts = [import_module(module).write(inbox, timeline) for module in modules]
    settings = ["simulated = true\nsettle_seconds = 0\n", *filter(None, parts), _bust(timeline)]
    (home / FILE_NAME).write_text("\n".join(settings), encoding="utf-8")


def _bust(timeline: Timeline) -> str:
    start = periods.first_day(timeline.quarters[BUST_START])
    end = periods.last_day(timeline.quarters[BUST_END - 1])
    return f'[[events]]\nname = "Simulated bust"\nstart = {start}\nend = {end}\n'


def write_vintage(inbox: Path, folder: Path, day: date) -> None:
    for path in inbox.rglob("*.csv"):
        rows = _published_by(pd.read_csv(path, dtype="str", keep_default_na=False), day)
        if "repos" in rows:
            _misreport_repos(rows)
        (copy := folder / path.relative_to(inbox)).parent.mkdir(parents=True, exist_ok=True)
        rows.to_csv(copy, index=False)


def _published_by(rows: pd.DataFrame, day: date) -> pd.DataFrame:
    if (dated := rows.filter(["period", "date"])).empty:
        return rows
    labels = dated.iloc[:, 0]
    released = [label for label in labels.unique() if _release(label) < day]
    return rows[labels.isin(released)]


def _release(period: str) -> date:
    return periods.last_day(period) + (FILING_LAG if periods.months_in(period) else timedelta())


def _misreport_repos(sheets: pd.DataFrame) -> None:
    """Count one bank's repos as core deposits in its latest filing, which is later restated."""
    filing = (sheets["name"] == LEADERS[0]) & (sheets["period"] == sheets["period"].max())
    both = sheets.loc[filing, ["core_deposits", "repos"]].astype("int64").sum(axis="columns")
    sheets.loc[filing, "core_deposits"], sheets.loc[filing, "repos"] = both.astype("str"), "0"
