"""Every command, as a user runs it: a new process each time, start-up included."""

import atexit
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from benchmarks import inbox
from benchmarks.harness import Case, Contest

MONITOR = Path(sys.executable).with_name("monitor")
REAL_INBOX = Path(__file__).parents[2] / "shared" / "data" / "inbox"
POSTGRES_URL = os.environ.get("MONITOR_TEST_POSTGRES_URL")
SIZES = {"small inbox": 1, "10× inbox": 10}

READ_ALL = """
import sys, monitor
store = monitor.open(sys.argv[1])
store.values(), store.inputs("balance-sheets"), store.inputs("loans")
"""
TO_SQL = """
import sys, pandas, sqlalchemy
pandas.read_csv(sys.argv[1]).to_sql("loans", sqlalchemy.create_engine(sys.argv[2]), index=False)
"""


def variables_for(home: Path) -> dict[str, str]:
    """None of the developer's own settings, which might name a real database or mailbox."""
    inherited = {name: value for name, value in os.environ.items() if "MONITOR_" not in name}
    return inherited | {"MONITOR_HOME": str(home), "MONITOR_SETTLE_SECONDS": "0"}


def monitor(scratch: Path, *arguments: object, url: str = "") -> None:
    variables = variables_for(scratch / "home") | {"MONITOR_DATABASE_URL": url}
    command = [MONITOR, "--quiet", *map(str, arguments)]
    subprocess.run(command, env=variables, cwd=scratch, check=True, stdout=subprocess.DEVNULL)


def python(program: str, *arguments: object) -> None:
    subprocess.run([sys.executable, "-c", program, *map(str, arguments)], check=True)


def forget(scratch: Path) -> None:
    shutil.rmtree(scratch / "home", ignore_errors=True)


def folder_of(size: str, scratch: Path) -> Path:
    return inbox.write_inbox(scratch / "inbox", SIZES[size])


def first_refresh(size: str, scratch: Path) -> Contest:
    folder = folder_of(size, scratch)
    monitor(scratch, "refresh", inbox.write_inbox(scratch / "warm-up"))  # compiles the kernels
    return Contest(
        ours=partial(monitor, scratch, "refresh", folder), before_each=partial(forget, scratch)
    )


def idle_refresh(size: str, scratch: Path) -> Contest:
    refresh = partial(monitor, scratch, "refresh", folder_of(size, scratch))
    refresh()
    return Contest(ours=refresh, peer=partial(python, "import pandas, sqlalchemy"))


def add_quarter(folder: Path, number: int) -> None:
    sheets = pd.read_csv(folder / "balance-sheets/simulated/sheets.csv").query("period == '2023Q4'")
    later = sheets.assign(period=pd.Period("2023Q4") + number)
    later.to_csv(folder / f"balance-sheets/simulated/later-{number}.csv", index=False)


def new_quarter(size: str, scratch: Path) -> Contest:
    folder, numbers = folder_of(size, scratch), count(1)
    refresh = partial(monitor, scratch, "refresh", folder)
    refresh()
    return Contest(ours=refresh, before_each=lambda: add_quarter(folder, next(numbers)))


def after_two_refreshes(arguments: tuple[str, ...], size: str, scratch: Path) -> Contest:
    """Each timing starts from a copy, so that none gains from what the last one stored."""
    folder, home, kept = folder_of(size, scratch), scratch / "home", scratch / "kept"
    monitor(scratch, "refresh", folder)
    add_quarter(folder, 1)
    monitor(scratch, "refresh", folder)
    latest = pd.read_csv(folder / "balance-sheets/simulated/later-1.csv")
    latest.assign(period="2024Q2", scenario="adverse").to_csv(scratch / "stress.csv", index=False)
    home.rename(kept)

    def restore() -> None:
        forget(scratch)
        shutil.copytree(kept, home)

    return Contest(ours=partial(monitor, scratch, *arguments), before_each=restore)


def restoring(size: str, scratch: Path) -> Contest:
    monitor(scratch, "refresh", folder_of(size, scratch))
    monitor(scratch, "backup", "backup.zip")
    restore = partial(monitor, scratch, "restore", "backup.zip")
    return Contest(ours=restore, before_each=partial(forget, scratch))


def opening(size: str, scratch: Path) -> Contest:
    monitor(scratch, "refresh", folder_of(size, scratch))
    return Contest(ours=partial(python, READ_ALL, scratch / "home"))


def load_loans(rows: int, on_postgresql: bool, scratch: Path) -> Contest:
    path = scratch / "loans.csv"
    inbox.loans(np.random.default_rng(0), rows, lenders=200).to_csv(path, index=False)
    url = scratch_database() if on_postgresql else f"sqlite:///{scratch}/loans.sqlite"

    def empty() -> None:
        (scratch / "loans.sqlite").unlink(missing_ok=True)
        if on_postgresql:
            _execute(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        monitor(scratch, "runs", url=url)  # a database is migrated once, not with each load

    ours = partial(monitor, scratch, "load", "loans", path, url=url)
    return Contest(ours=ours, peer=partial(python, TO_SQL, path, url), before_each=empty)


def scratch_database() -> str:
    server = sa.make_url(str(POSTGRES_URL)).set(drivername="postgresql+psycopg")
    name, url = f"bench_{uuid.uuid4().hex}", server.render_as_string(hide_password=False)
    _execute(url, f"CREATE DATABASE {name}")
    atexit.register(_execute, url, f"DROP DATABASE {name} WITH (FORCE)")
    return server.set(database=name).render_as_string(hide_password=False)


def _execute(url: str, statement: str) -> None:
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(statement)


def each_size(name: str, prepare: Callable[[str, Path], Contest], **targets: object) -> list[Case]:
    return [Case(name=name, size=size, prepare=partial(prepare, size), **targets) for size in SIZES]


IDLE = {"peer": "importing pandas and SQLAlchemy", "target_ratio": 0.5}
ON_A_REFRESHED_INBOX = [
    ("status",),
    ("runs",),
    ("export",),
    ("alerts", "list"),
    ("diff",),
    ("reproduce", "1"),
    ("report", "-o", "briefing.html"),
    ("stress", "stress.csv"),
    ("backup", "backup.zip", "--replace"),
    ("calibrate",),
    ("backtest",),
]

CASES = [
    Case(
        name="`monitor --help`",
        size="",
        prepare=lambda scratch: Contest(
            ours=partial(monitor, scratch, "--help"), peer=partial(python, "import typer")
        ),
        peer="importing Typer",
    ),
    Case(
        name="`monitor demo --no-ui`",
        size="",
        prepare=lambda scratch: Contest(ours=partial(monitor, scratch, "demo", "--no-ui")),
    ),
    *each_size("`monitor refresh`, first", first_refresh),
    *each_size("`monitor refresh`, nothing new", idle_refresh, **IDLE),
    *each_size("`monitor refresh`, one new quarter", new_quarter),
    *each_size("`monitor restore`", restoring),
    *each_size("`monitor.open()`, all values, filings and loans", opening),
    *(
        case
        for arguments in ON_A_REFRESHED_INBOX
        for case in each_size(f"`monitor {arguments[0]}`", partial(after_two_refreshes, arguments))
    ),
    *(
        Case(
            name=f"`monitor load loans`, {'PostgreSQL' if on_postgresql else 'SQLite'}",
            size=f"{rows:,} rows",
            prepare=partial(load_loans, rows, on_postgresql),
            peer="`read_csv`, `to_sql`",
            target_ratio=5 if on_postgresql and rows >= 10**6 else None,
        )
        for on_postgresql in ([False, True] if POSTGRES_URL else [False])
        for rows in (10**5, 10**6)
    ),
]
