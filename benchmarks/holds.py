"""How often real data is held, and planted slips: `python -m benchmarks.holds [SEED [YEAR...]]`.

Each year's quarters of the FDIC's filings are loaded one at a time. Each is also tried with slips,
both before it is loaded and as a revision, and those trials are retracted. With `failures`
as the argument, the whole history is loaded so, and the held filings of banks that then failed are
listed. Nothing held is ever accepted. `CASES` times the checks and a retraction.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import inbox
from benchmarks.commands import REAL_INBOX
from benchmarks.harness import Case, Contest
from benchmarks.released import FILINGS
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport, log
from monitor.core.notes import Topic, on_topic
from monitor.ingest.decisions import Decisions
from monitor.ingest.inbox import Batch
from monitor.ingest.loading import Loader
from monitor.ingest.publishers.fdic import fields_read
from monitor.kinds import SERIES_POOL, Kind
from monitor.settings import Settings
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from monitor.store import loads
from monitor.store.database import Database, open_database

SEED, YEARS = 2027, (1999, 2008, 2013, 2020, 2023)
MONTHS_BEFORE_FAILURE = 18
NO_AMOUNTS = {"ESTINS", "RBCRWAJ", "RBC1RWAJ", "RBC1AAJ", "RBCT1CER", "BKCLASS", "STALP", "RSSDHCR"}
AMOUNTS = set().union(*fields_read()) - NO_AMOUNTS
# Income is year to date, and so comparable with nothing.
BALANCES = AMOUNTS - {"NETINC", "ELNATR", "INTINC", "EINTEXP", "NONIX"}


class Home:
    """An empty SQLite home, into which frames are loaded as files."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database, self.files = settings, database, 0

    def decisions(self) -> Decisions:
        return Decisions(
            database=self.database, settings=self.settings, report=JobReport(), now=utc_now()
        )

    def batch(self, kind: Kind, *frames: pd.DataFrame) -> Batch:
        paths = [self.settings.home / f"{self.files + n}.parquet" for n in range(len(frames))]
        self.files += len(frames)
        for frame, path in zip(frames, paths, strict=True):
            frame.to_parquet(path, index=False)
        dataset = SERIES_POOL if kind is Kind.SERIES else "us"
        return Batch(kind=kind, dataset=dataset, files=dict.fromkeys(paths, ReadOptions()))

    def load(self, batch: Batch) -> loads.Load:
        loader = Loader(
            database=self.database,
            settings=self.settings,
            report=JobReport(),
            now=utc_now(),
            again=True,
        )
        loader.load(batch)
        if not loader.report.done:
            raise SystemExit(loader.report.problems[0])
        with self.database.reading() as connection:
            return loads.get_load(connection, loads.last_load_id(connection))

    def trial(self, batch: Batch) -> tuple[set[str], loads.Load]:
        """The subjects that a load holds, and that load, which is retracted."""
        loaded = self.load(batch)
        with self.database.reading() as connection:
            held = {row.subject for row in loads.held_rows(connection, loaded)}
        self.decisions().retract([loaded.id])
        return held, loaded


@contextmanager
def new_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(home=Path(folder)).model_copy(update={"database_url": None})
        with open_database(settings) as database:
            yield Home(settings, database)


def planted(filings: pd.DataFrame, random: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """The filings with slips, and which, by bank.

    A tenth of the banks have one item above a tenth of assets mistyped, and a hundredth have
    their whole filing in another unit.
    """
    amounts, balances = (sorted(each.intersection(filings)) for each in (AMOUNTS, BALANCES))
    wrong, slips = filings.astype(dict.fromkeys(amounts, float)).reset_index(drop=True), {}
    large = wrong[balances].gt(wrong["ASSET"] / 10, axis="index").to_numpy()
    values, rows = wrong[amounts].to_numpy(copy=True), random.permutation(len(wrong))
    for row in rows[: len(rows) // 10]:
        if large[row].any():
            item, factor = random.choice(np.array(balances)[large[row]]), random.choice([0.1, 10])
            values[row, amounts.index(item)] *= factor
            slips[row] = f"{item} x{factor:g}"
    for row in rows[-len(rows) // 100 :]:
        values[row] *= random.choice([0.001, 1000])
        slips[row] = "unit"
    wrong[amounts] = values
    return wrong, pd.Series(slips.values(), wrong["CERT"][list(slips)].astype(str))


def replay(history: pd.DataFrame, years: list[int], random: np.random.Generator) -> None:
    quarters = pd.to_datetime(history["REPDTE"].astype(str)).dt.to_period("Q")
    tried, caught = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    counts, millions = {}, []

    def plant(home: Home, filings: pd.DataFrame, where: str) -> None:
        wrong, slips = planted(filings, random)
        held, _ = home.trial(home.batch(Kind.BALANCE_SHEETS, wrong))
        tried.update((where, slip) for slip in slips)
        caught.update((where, slip) for slip in slips[slips.index.isin(held)])

    for year in years:
        with new_home() as home:
            home.load(home.batch(Kind.BALANCE_SHEETS, history[quarters == f"{year - 1}Q4"]))
            for quarter in (f"{year}Q{number}" for number in range(1, 5)):
                plant(home, filings := history[quarters == quarter], "a new quarter")
                if quarter.endswith("Q4"):
                    scaled = {name: filings[name] / 1000 for name in AMOUNTS.intersection(filings)}
                    _, loaded = home.trial(
                        home.batch(Kind.BALANCE_SHEETS, filings.assign(**scaled))
                    )
                    millions.append(loaded.rows_held > 0 and not loaded.added)
                real = home.load(home.batch(Kind.BALANCE_SHEETS, filings))
                counts[quarter] = real.rows_held, len(filings)
                if quarter.endswith("Q4"):
                    plant(home, filings, "a revision")
    held, filed = np.sum(list(counts.values()), axis=0)
    print(f"Real filings held: {held:,} of {filed:,} ({held / filed:.3%}).")
    print(", ".join(f"{quarter} {held}/{filed}" for quarter, (held, filed) in counts.items()))
    print(f"Quarters in millions wholly held: {sum(millions)} of {len(millions)}.")
    for where in ("a new quarter", "a revision"):
        print_slips(
            where, *({s: n for (w, s), n in each.items() if w == where} for each in (tried, caught))
        )


def replay_failures(history: pd.DataFrame, failures: pd.DataFrame) -> None:
    """Whether the held filings of banks about to fail are told as unconfirmed."""
    quarters = pd.to_datetime(history["REPDTE"].astype(str)).dt.to_period("Q")
    failed_on, held = dict(zip(failures["bank"], pd.to_datetime(failures["date"]), strict=True)), 0
    about_to_fail = Counter[bool]()
    with new_home() as home:
        for quarter, filings in history.groupby(quarters):
            loaded = home.load(home.batch(Kind.BALANCE_SHEETS, filings))
            told = {note.figures["subject"] for note in on_topic(loaded.notes, Topic.UNCONFIRMED)}
            held += loaded.rows_held
            with home.database.reading() as connection:
                rows = loads.held_rows(connection, loaded)
            soon = quarter.end_time + pd.DateOffset(months=MONTHS_BEFORE_FAILURE)
            for row in rows:
                if row.subject in failed_on and failed_on[row.subject] <= soon:
                    about_to_fail[row.subject in told] += 1
                    print("Told:" if row.subject in told else "Not told:", row.reason)
    print(f"Real filings held: {held:,} of {len(history):,} ({held / len(history):.3%}).")
    print(f"Of banks about to fail: {about_to_fail.total()}, and {about_to_fail[True]} are told.")


def print_slips(where: str, tried: Mapping[str, int], caught: Mapping[str, int]) -> None:
    for name, is_unit in (("Digits", False), ("Units", True)):
        slips = [slip for slip in tried if (slip == "unit") == is_unit]
        hits, count = (sum(each.get(slip, 0) for slip in slips) for each in (caught, tried))
        print(f"{name} planted in {where} and held: {hits:,} of {count:,} ({hits / count:.1%}).")
    print(", ".join(f"{slip} {caught.get(slip, 0)}/{tried[slip]}" for slip in sorted(tried)))


def replay_series(folder: Path) -> None:
    """Each real series once more, with the opposite sign and in another unit."""
    rows = pd.concat(read(path, Kind.SERIES).frame for path in sorted(folder.iterdir()))
    rows = rows.astype({"series": "str"}).drop_duplicates(["series", "period"])
    series = [own for _, own in rows.groupby("series") if own["value"].any()]
    with new_home() as home:
        home.load(home.batch(Kind.SERIES, rows))
        for factor in (-1, 1000):
            wrong = [each.assign(value=each["value"] * factor) for each in series]
            held, loaded = home.trial(home.batch(Kind.SERIES, *wrong))
            refused = len(series) - len(loaded.files)
            print(
                f"Series times {factor}: {len(held)} held and {refused} refused of {len(series)}."
            )


def update(kind: Kind, scale: int, _: Path, *, retracting: bool) -> Contest:
    """A last period that is loaded on a history, with the checks for slips, or is retracted."""
    random = np.random.default_rng(0)
    if kind is Kind.LOANS:
        frame = inbox.loans(random, 200_000 * scale, lenders=50 * scale, years=2)
    else:
        frame = inbox.balance_sheets(random, banks=1_000 * scale, quarters=8)
    frame = frame.astype({"period": "str"})
    is_last = frame["period"] == frame["period"].max()
    stack = ExitStack()
    home = stack.enter_context(new_home())
    home.load(home.batch(kind, frame[~is_last]))
    batch, loaded = home.batch(kind, frame[is_last]), list[int]()

    def load() -> None:
        loaded.append(home.load(batch).id)

    def retract() -> None:
        if loaded:
            home.decisions().retract([loaded.pop()])

    ours, before_each = (retract, load) if retracting else (load, retract)
    return Contest(ours=ours, before_each=before_each, close=stack.close)


CASES = [
    Case(
        name=f"{'Retracting' if retracting else 'Checking and loading'} one more period",
        size=f"{count * scale:,} {rows}",
        prepare=partial(update, kind, scale, retracting=retracting),
    )
    for retracting in (False, True)
    for kind, count, rows in (
        (Kind.BALANCE_SHEETS, 1_000, "filings"),
        (Kind.LOANS, 100_000, "loans"),
    )
    for scale in (1, 10)
]

if __name__ == "__main__":
    log.disabled = True
    if sys.argv[1:] == ["failures"]:
        failures = pd.read_csv(FILINGS.with_name("failures.csv"), dtype="str")
        replay_failures(pd.read_parquet(FILINGS), failures)
        sys.exit()
    seed, *years = list(map(int, sys.argv[1:])) or [SEED]
    replay(pd.read_parquet(FILINGS), years or list(YEARS), np.random.default_rng(seed))
    replay_series(REAL_INBOX / "series")
