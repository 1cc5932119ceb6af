"""Reading files, each on simulated data in the layout that users bring."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Case, Contest
from monitor.kinds import Kind
from monitor.sources.reading import read
from tests.sources.helpers import Y9C_CODES

Y9C_COLUMNS = 2224
CHUNK_ROWS = 250_000


def write_loans(path: Path, rows: int) -> None:
    """Written in chunks, like the prices, so that the peak of memory is the reader's."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("period,lender,borrower,amount\n")
        for start in range(0, rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, rows - start)
            lenders, borrowers = rng.integers([2000, rows // 5], size=(count, 2)).T.tolist()
            amounts = rng.lognormal(12, 2, count).tolist()
            loans = zip(lenders, borrowers, amounts, strict=True)
            file.writelines(f"2024Q4,B{i:04},F{j:08},{amount:.2f}\n" for i, j, amount in loans)


def write_prices(path: Path, tickers: int, days: int) -> None:
    rng = np.random.default_rng(0)
    prices, row = np.full(tickers, 50.0), "%s" + ",%.6f" * tickers + "\n"
    with path.open("w") as file:
        file.write("Date," + ",".join(f"T{ticker}" for ticker in range(tickers)) + "\n")
        for day in pd.bdate_range("2000-01-03", periods=days).strftime("%Y-%m-%d"):
            prices = prices * rng.lognormal(0, 0.01, tickers)
            file.write(row % (day, *prices.tolist()))


def write_y9c(path: Path, filers: int) -> None:
    """As wide as a recent quarter's file, as sparse, and with the name as far to the right."""
    rng = np.random.default_rng(0)
    others = [f"BHCX{item:04}" for item in range(Y9C_COLUMNS - len(Y9C_CODES) - 3)]
    items = rng.permutation([*Y9C_CODES, *others[:-86]])
    filled = rng.random((filers, Y9C_COLUMNS - 3)) < 0.55
    amounts = np.where(filled, rng.lognormal(3, 3, filled.shape).astype(int) % 10**5, -1)
    table = pd.DataFrame(amounts, columns=[*items, *others[-86:]])
    table[["BHCK2170", "BHCK3210"]] = [10**9, 10**8]
    table.insert(0, "RSSD9001", 1_000_000 + np.arange(filers))
    table.insert(1, "RSSD9999", 20240331)
    table.insert(Y9C_COLUMNS - 87, "RSSD9017", "SIMULATED BANCORP")
    path.write_text(table.to_csv(sep="^", index=False).replace("^-1", "^"))


def loans(rows: int, scratch: Path) -> Contest:
    write_loans(path := scratch / "loans.csv", rows)
    types = dict.fromkeys(("period", "lender", "borrower"), "category")
    return Contest(ours=lambda: read(path, Kind.LOANS), peer=lambda: pd.read_csv(path, dtype=types))


def prices(tickers: int, scratch: Path) -> Contest:
    write_prices(path := scratch / "prices.csv", tickers, 6300)

    def with_pandas() -> object:
        table = pd.read_csv(path, index_col=0, parse_dates=True)
        return np.log(table).diff().stack().reset_index()

    return Contest(ours=lambda: read(path, Kind.PRICES), peer=with_pandas)


def filings(filers: int, scratch: Path) -> Contest:
    write_y9c(path := scratch / "BHCF20240331.txt", filers)
    return Contest(
        ours=lambda: read(path, Kind.BALANCE_SHEETS),
        peer=lambda: pd.read_csv(path, sep="^", encoding="latin-1", quoting=csv.QUOTE_NONE),
    )


CASES = [
    *(
        Case(
            name="Read a bulk FR Y-9C file",
            size=f"{filers:,} filers, {Y9C_COLUMNS:,} columns",
            prepare=partial(filings, filers),
            peer="pandas.read_csv",
            target_ratio=2,
        )
        for filers in (450, 4500)
    ),
    *(
        Case(
            name="Read loans",
            size=f"{rows:,} rows, {rows // 5:,} borrowers",
            prepare=partial(loans, rows),
            peer="pandas.read_csv, to categories",
            target_mib=2048,
        )
        for rows in (1_000_000, 10_000_000)
    ),
    *(
        Case(
            name="Read prices as returns",
            size=f"{tickers:,} tickers, 6,300 days",
            prepare=partial(prices, tickers),
            peer="pandas.read_csv, log, diff, stack",
            target_ratio=2,
            target_mib=1229,
        )
        for tickers in (300, 3000)
    ),
]
