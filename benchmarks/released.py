"""Whole commands beside those of the last release, on the same files and libraries.

    python -m benchmarks.released [FOLDER]

FOLDER keeps the release's code and the input files from one run to the next. Each command is timed
once, in the state that the one before left, and the release's follows straight after.
"""

import compileall
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import inbox
from benchmarks.commands import POSTGRES_URL, REAL_INBOX, scratch_database, variables_for
from benchmarks.harness import Timing, Work
from benchmarks.loans import write_register
from benchmarks.memory import PeakMemory
from benchmarks.run import cells, print_header, print_row

RELEASE = "8e50895"
ROOT = Path(__file__).parents[1]
FILINGS = REAL_INBOX.parent / "long-history/inbox/balance-sheets/fdic/filings.parquet"
CREDIT_INBOX = REAL_INBOX.parent / "credit-cycle/inbox"
PROGRAM = "from monitor.cli.main import main; main()"
SCENARIO = "crisis-2008"
READ_SOLVENCY = "import monitor; assert len(monitor.open().values('solvency.*'))"
ADDED_VIEWS = ("Solvency", "Banks and reviews")

Row = tuple[Work, Timing]


class Installation:
    """One version's code, with an empty home and database."""

    def __init__(self, source: Path, scratch: Path, on_postgresql: bool = False) -> None:
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        self.variables = variables_for(self.home) | {
            "PYTHONPATH": str(source),
            "MONITOR_DATABASE_URL": scratch_database() if on_postgresql else "",
        }

    def time(self, *arguments: object) -> tuple[float, float]:
        """Run a command, and return its seconds and peak MiB."""
        return self.time_python(PROGRAM, "--quiet", *map(str, arguments))

    def time_python(self, program: str, *arguments: str) -> tuple[float, float]:
        command = [sys.executable, "-P", "-c", program, *arguments]
        with PeakMemory() as memory:
            start = time.perf_counter()
            subprocess.run(command, env=self.variables, check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - start, memory.mib

    def slowest_view(self, *views: str) -> float:
        """The seconds of the slowest tab of the page, or of some views, once all are warm."""
        command = [sys.executable, "-m", "benchmarks.pages", self.home]
        source = self.variables["PYTHONPATH"]
        lines = subprocess.check_output(command, env=self.variables, cwd=source, text=True)
        timed = (line.split(" s  ") for line in lines.splitlines())
        return max(float(seconds) for seconds, tab in timed if tab.startswith(views or ""))


def prepare(folder: Path) -> None:
    """Unpack the release, and write the inputs."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder / "release", filter="data")
    for name, scale in (("small", 1), ("larger", 10)):
        inbox.write_inbox(folder / name, scale)
    (register := folder / "register/loans/register").mkdir(parents=True)
    write_register(register / "loans.csv", 2_000, 10_000_000)

    filings = pd.read_parquet(FILINGS)
    copies = filings.assign(CERT=filings["CERT"] + 1_000_000)
    pd.concat([filings, copies]).to_parquet(folder / "million.parquet", index=False)
    is_last = filings["REPDTE"] == filings["REPDTE"].max()
    (earlier := folder / "earlier/balance-sheets/fdic").mkdir(parents=True)
    filings[~is_last].to_parquet(earlier / "filings.parquet", index=False)
    shutil.copyfile(FILINGS.with_name("failures.csv"), earlier / "failures.csv")
    filings[is_last].to_parquet(folder / "last.parquet", index=False)


def row(name: str, size: str, sides: list[Installation], *command: object, **targets: float) -> Row:
    (seconds, mib), *released = (side.time(*command) for side in sides)
    work = Work(name=name, size=size, peer="the release", **targets)
    return work, Timing(seconds, mib, released[0][0] if released else None)


def rows(folder: Path, scratch: Path) -> Iterator[Row]:
    def install(on_postgresql: bool = False) -> list[Installation]:
        return [Installation(code, scratch, on_postgresql) for code in (ROOT, folder / "release")]

    def added_commands(size: str, ours: Installation) -> Iterator[Row]:
        yield row("`monitor banks`", size, [ours], "banks")
        yield row("`monitor stress --scenario`", size, [ours], "stress", "--scenario", SCENARIO)
        work = Work(name="Solvency's values in Python", size=size)
        yield work, Timing(*ours.time_python(READ_SOLVENCY), None)
        work = Work(name="Slowest view of solvency and reviews", size=size)
        yield work, Timing(ours.slowest_view(*ADDED_VIEWS), None, None)

    for code in (ROOT, folder / "release"):
        compileall.compile_dir(code / "monitor", quiet=1)
    for side in (sides := install()):
        side.time("refresh", folder / "small")  # which also compiles the kernels
    yield row("A draft of the briefing", "small inbox", sides, "editions", "draft", target_ratio=2)
    yield from added_commands("small inbox", sides[0])
    (ours := install()[0]).time("refresh", folder / "larger")
    yield from added_commands("10× inbox", ours)
    yield row("First refresh, credit", "44 countries", install()[:1], "refresh", CREDIT_INBOX)

    for on_postgresql in (True, False) if POSTGRES_URL else (False,):
        sides = install(on_postgresql)
        size = f"long-history, {'PostgreSQL' if on_postgresql else 'SQLite'}"
        files = shutil.copytree(folder / "earlier", sides[0].home.with_suffix(".inbox"))
        yield row("First refresh", size, sides, "refresh", files, target_ratio=2)
        shutil.copy(folder / "last.parquet", files / "balance-sheets/fdic")
        yield row("One more quarter", size, sides, "refresh", files, target_ratio=2)
    yield row("A draft of the briefing", size, sides, "editions", "draft", target_ratio=2)
    yield from added_commands(size, sides[0])
    history = sides

    loading = "load", "balance-sheets", folder / "million.parquet"
    yield row("Loading filings", "980,762 filings", install(), *loading, target_ratio=2)
    yield row("First refresh", "real inbox", install(), "refresh", REAL_INBOX, target_ratio=1.25)
    work = Work(name="Slowest view", size=size, peer="the release", target_ratio=1)
    yield work, Timing(history[0].slowest_view(), None, history[1].slowest_view())
    register, targets = folder / "register", {"target_ratio": 1.5, "target_mib": 4096}
    yield row("First refresh", "10 million exposures", install(), "refresh", register, **targets)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        kept = Path(sys.argv[1] if sys.argv[1:] else temporary).resolve()
        if not (kept / "last.parquet").exists():
            prepare(kept)
        print_header()
        for timed in rows(kept, Path(temporary)):
            print_row(cells(*timed))
