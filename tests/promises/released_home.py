"""Run by a released version: fills a database as its users would, and prints what it shows.

The arguments are a folder for simulated files, which is made if it is missing, and the commands
to show, as JSON. Only what that release's own manual or demo uses is called.
"""

import contextlib
import io
import json
import shutil
import sys
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

import pandas as pd

from monitor.cli.main import app
from monitor.demo import writing
from monitor.demo.timeline import Timeline
from monitor.settings import default_home

files, commands = Path(sys.argv[1]), json.loads(sys.argv[2])
today = datetime.now(UTC).date()
a_year_ago = today - timedelta(days=365)
is_first_release = not hasattr(writing, "write_vintage")
vintages = import_module("monitor.demo.vintage") if is_first_release else writing


def monitor(*arguments):
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(printed):
        assert not app([*map(str, arguments)], standalone_mode=False), arguments
    return printed.buffer.getvalue().decode()


def keep_from(file, column, first):
    """A shorter history computes sooner."""
    frame = pd.read_csv(path := files / "inbox" / file, dtype=str, keep_default_na=False)
    frame[frame[column] >= str(first)].to_csv(path, index=False)


if not files.exists():
    writing.write_demo(files, Timeline(today))
    keep_from("loans/simulated/loans.csv", "period", today.year - 4)
    keep_from("prices/simulated/prices.csv", "date", today.year - 5)
    keep_from("balance-sheets/simulated/balance-sheets.csv", "period", today.year - 7)
    keep_from("series/simulated-survey.csv", "period", today.year - 12)
    vintages.write_vintage(files / "inbox", files / "a-year-ago", a_year_ago)
    shutil.copy(files / "monitor.toml", default_home())

monitor("refresh", files / "a-year-ago", "--known-at", a_year_ago)
monitor("refresh", files / "inbox")
first, *_ = json.loads(monitor("alerts", "list", "--format", "json"))
monitor("alerts", "ack", first["id"], "--comment", "Raised with the desk.", "--by", "analyst")
monitor("alerts", "silence", "markets-*", "--reason", "Under review.", "--by", "analyst")
if not is_first_release:
    monitor("editions", "draft", "--by", "analyst")
    monitor("editions", "approve", 1, "--by", "director")
    monitor("editions", "export", 1, "-o", files / "edition.docx")
    (files / "backup").unlink(missing_ok=True)
    monitor("backup", files / "backup")
    commands += [["editions", "--format", "json"]]
runs = json.loads(monitor("runs", "--format", "json"))
commands += [["export", "--run", run["id"]] for run in runs]
print(json.dumps([(command, monitor(*command)) for command in commands]))
