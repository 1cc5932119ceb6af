"""How often real filings are held, and planted slips: `python -m benchmarks.holds FILE [YEAR...]`.

FILE is the FDIC's financials as Parquet, in its own column names. Each year's quarters are loaded
one at a time. Before that, each is tried with slips in a tenth of its banks, and retracted.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport
from monitor.ingest.inbox import Batch
from monitor.ingest.loading import Loader
from monitor.kinds import Kind
from monitor.settings import Settings, load_settings
from monitor.sources.layouts import fdic
from monitor.sources.options import ReadOptions
from monitor.store import loads
from monitor.store.database import Database, open_database

YEARS = (2007, 2008, 2009, 2020, 2021)
# The amounts that the monitor reads. Income is year to date, and so comparable with nothing.
AMOUNTS = {*fdic.ITEMS, *fdic.OPTIONAL_ITEMS} - {"NETINC", "ELNATR", "INTINC", "EINTEXP", "NONIX"}


def planted(filings: pd.DataFrame, random: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """The filings with one item above a tenth of assets mistyped, and which, by bank."""
    amounts = filings[sorted(AMOUNTS.intersection(filings))]
    large = amounts.gt(filings["ASSET"] / 10, axis="index").fillna(False)
    wrong, slips = filings.astype(dict.fromkeys(amounts, float)), {}
    for row in filings.sample(frac=0.1, random_state=random).index:
        if items := large.columns[large.loc[row].to_numpy(bool)].tolist():
            item, factor = random.choice(items), random.choice([0.1, 10])
            wrong.loc[row, item] *= factor
            slips[str(filings.loc[row, "CERT"])] = f"{item} x{factor:g}"
    return wrong, pd.Series(slips)


def load(database: Database, settings: Settings, filings: pd.DataFrame, name: str) -> loads.Load:
    filings.to_parquet(path := settings.home / f"{name}.parquet")
    loader = Loader(database=database, settings=settings, report=JobReport(), now=utc_now())
    loader.load(Batch(kind=Kind.BALANCE_SHEETS, dataset="us", files={path: ReadOptions()}))
    if loader.report.problems:
        raise SystemExit(loader.report.problems[0])
    with database.reading() as connection:
        return loads.list_loads(connection)[-1]


def held_banks(database: Database, loaded: loads.Load) -> dict[str, str]:
    with database.reading() as connection:
        return {row.subject: row.reason for row in loads.held_rows(connection, loaded)}


def replay(history: pd.DataFrame, years: list[int]) -> None:
    random, tried, caught = np.random.default_rng(0), Counter[str](), Counter[str]()
    quarters = pd.to_datetime(history["REPDTE"].astype(str)).dt.to_period("Q")
    counts = []
    for year in years:
        with tempfile.TemporaryDirectory() as home:
            settings = load_settings(Path(home)).model_copy(update={"database_url": None})
            with open_database(settings) as database:
                load(database, settings, history[quarters == f"{year - 1}Q4"], "first")
                for quarter in (f"{year}Q{number}" for number in range(1, 5)):
                    wrong, slips = planted(filings := history[quarters == quarter], random)
                    held = held_banks(database, trial := load(database, settings, wrong, "wrong"))
                    tried.update(slips)
                    caught.update(slips[slips.index.isin(held)])
                    report, now = JobReport(), utc_now()
                    Loader(database=database, settings=settings, report=report, now=now).retract(
                        [trial.id]
                    )
                    real = load(database, settings, filings, quarter)
                    counts.append((real.rows_held, len(filings)))
                    print(f"{quarter}: {real.rows_held} of {len(filings):,} filings held")
    held_in_all, filed = np.sum(counts, axis=0)
    print(f"Real filings held: {held_in_all:,} of {filed:,} ({held_in_all / filed:.3%}).")
    hits, slipped = caught.total(), tried.total()
    print(f"Planted slips held: {hits:,} of {slipped:,} ({hits / slipped:.1%}).")
    print(", ".join(f"{slip} {caught[slip]}/{count}" for slip, count in sorted(tried.items())))


if __name__ == "__main__":
    replay(pd.read_parquet(sys.argv[1]), [int(year) for year in sys.argv[2:]] or list(YEARS))
