"""Whole commands beside those of the last release, on the same files and libraries."""

import compileall
import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inbox
from benchmarks.commands import REAL_INBOX, variables_for
from benchmarks.harness import Case, Contest
from benchmarks.loans import book_of_years, write_register

RELEASE = "473cd79"
ROOT = Path(__file__).parents[1]
FILINGS = REAL_INBOX.parent / "long-history/inbox/balance-sheets/fdic/filings.parquet"
PROGRAM = "from monitor.cli.main import main; main()"

Writer = Callable[[Path], None]  # fills an inbox


def sources(scratch: Path) -> dict[str, Path]:
    """Today's code and the release's, each with its bytecode and kernels compiled."""
    found = {"ours": ROOT, "peer": Path(sys.prefix) / f"release-{RELEASE}"}
    is_new = not found["peer"].exists()
    if is_new:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(found["peer"], filter="data")
        compileall.compile_dir(found["peer"] / "monitor", quiet=1)
    for side in found if is_new else ["ours"]:
        warm = inbox.write_inbox(scratch / "warm", 0.3)
        run(found[side], scratch / f"warm-{side}", "refresh", warm)
    return found


def run(source: Path, home: Path, *arguments: object) -> None:
    command = [sys.executable, "-P", "-c", PROGRAM, "--quiet", *map(str, arguments)]
    variables = variables_for(home) | {"PYTHONPATH": str(source)}
    subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)


def side_by_side(scratch: Path, found: dict[str, Path], *arguments: object) -> Contest:
    """Each timing starts from the home that was `kept`, or else from none."""

    def reset() -> None:
        for side in found:
            shutil.rmtree(scratch / side, ignore_errors=True)
            if (kept := scratch / f"kept-{side}").exists():
                shutil.copytree(kept, scratch / side)

    actions = {side: partial(run, code, scratch / side, *arguments) for side, code in found.items()}
    return Contest(**actions, before_each=reset)


def first_refresh(write: Writer, scratch: Path) -> Contest:
    write(scratch / "inbox")
    return side_by_side(scratch, sources(scratch), "refresh", scratch / "inbox")


def later_refresh(write: Writer, scratch: Path, *, adds_last_file: bool) -> Contest:
    write(folder := scratch / "inbox")
    found, last = sources(scratch), max(folder.rglob("*.csv"))
    if adds_last_file:
        last.rename(scratch / "last")
    for side, source in found.items():
        run(source, scratch / f"kept-{side}", "refresh", folder)
    if adds_last_file:
        (scratch / "last").rename(last)
    return side_by_side(scratch, found, "refresh", folder)


def loading_filings(scratch: Path) -> Contest:
    """The real filings twice over, the copies under other certificate numbers."""
    filings = pd.read_parquet(FILINGS)
    copies = filings.assign(CERT=filings["CERT"] + 1_000_000)
    pd.concat([filings, copies]).to_parquet(file := scratch / "filings.parquet", index=False)
    return side_by_side(scratch, sources(scratch), "load", "balance-sheets", file)


def new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def real_inbox(folder: Path) -> None:
    folder.symlink_to(REAL_INBOX)


def register(folder: Path) -> None:
    write_register(new_file(folder / "loans/register/loans.csv"), 2_000, 10_000_000)


def loan_paper(folder: Path) -> None:
    book_of_years(33).to_csv(new_file(folder / "loans/paper/loans.csv"), index=False)


def wide_market(folder: Path) -> None:
    prices = inbox.prices(np.random.default_rng(0), stocks=3_000, days=6_300)
    prices.to_csv(new_file(folder / "prices/wide/prices.csv"), index=False, float_format="%.6g")


def monthly_books(count: int, folder: Path) -> None:
    random = np.random.default_rng(0)
    for month in pd.period_range(end="2023-12", periods=count + 1, freq="M"):
        book = inbox.loans(random, 5_000, lenders=30).assign(period=str(month))
        book.to_csv(new_file(folder / f"loans/monthly/{month}.csv"), index=False)


def daily_files(days: int, folder: Path) -> None:
    """Each file repeats the day before, without which the release finds no return."""
    prices = inbox.prices(np.random.default_rng(0), stocks=100, days=days + 2)
    for day in range(1, len(prices)):
        file = new_file(folder / f"prices/daily/{prices['date'][day]:%Y-%m-%d}.csv")
        prices[day - 1 : day + 1].to_csv(file, index=False, float_format="%.6g")


def small_books(count: int, folder: Path) -> None:
    for number in range(count):
        book = inbox.loans(np.random.default_rng(number), 300, lenders=8)
        book.to_csv(new_file(folder / f"loans/book-{number}/loans.csv"), index=False)


def case(name: str, size: str, prepare: Callable[[Path], Contest], **targets: float) -> Case:
    return Case(name=name, size=size, prepare=prepare, peer="release 0.1.0", **targets)


FIRST = "`monitor refresh`, first"
CASES = [
    case(
        FIRST,
        "10 million exposures, 2,000 lenders",
        partial(first_refresh, register),
        target_ratio=3,
        target_mib=4096,
    ),
    case(FIRST, "33 years of loans, 150 banks", partial(first_refresh, loan_paper), target_ratio=3),
    case(
        FIRST,
        "3,000 stocks, 25 years",
        partial(first_refresh, wide_market),
        target_ratio=3,
        target_mib=2048,
    ),
    *(
        case(
            f"`monitor refresh`, {name}",
            size.format(count),
            partial(later_refresh, partial(write, count), adds_last_file=name != "nothing new"),
        )
        for name, size, write, counts in (
            ("one more month", "{} monthly books", monthly_books, (12, 120)),
            ("one more day", "{:,} daily files", daily_files, (300, 1_260)),
            ("nothing new", "datasets: {}", small_books, (1, 200)),
        )
        for count in counts
    ),
]
if REAL_INBOX.is_dir():
    CASES += [
        case(FIRST, "real inbox", partial(first_refresh, real_inbox), target_ratio=2),
        case("`monitor load balance-sheets`", "980,762 filings", loading_filings, target_ratio=2),
    ]
