"""A reader who knows every bank's published amounts goes through two masked editions in a row.

The reader uses the files and the filings alone, and none of the monitor's code.
"""

import os
import re
from collections import defaultdict
from io import BytesIO
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from tests.briefing.helpers import Written
from tests.vulnerability.helpers import crowded, system, weakened, write

DISTRESS = "Assets in banks in distress"
EXACT = 1e-12  # so close a match is no accident


def issue(monitor, home, number, day):
    monitor("refresh", "--known-at", day)
    monitor("editions", "draft", "--mask-names", "--as-of", day, "--by", "Ann")
    monitor("editions", "approve", number, "--by", "Bo")
    paths = {name: home / f"edition-{number}.{name}" for name in ("html", "docx", "xlsx")}
    for path in paths.values():
        monitor("editions", "export", number, "-o", path)
    return Written.of({name: path.read_bytes() for name, path in paths.items()})


def numbers_by_column(editions):
    """Every number of the workbooks, and under no column those of all words and charts."""
    columns = defaultdict(set)
    for edition in editions:
        for sheet in load_workbook(BytesIO(edition.xlsx), read_only=True):
            header, *rows = sheet.values
            for row in rows:
                for name, cell in zip(header, row, strict=False):
                    if isinstance(cell, int | float) and cell:
                        columns[sheet.title, name].add(abs(cell))
        words = re.sub(r"<[^>]*>", " ", edition.everything)
        written = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", words)
        columns[None] |= {float(number.replace(",", "")) for number in written} - {0}
    return columns


def matched_exactly(editions, filings):
    """The banks whose own figure is a number, or the difference or ratio of two in a column."""
    assets = filings["total_assets"].fillna(0)
    system_assets = assets.groupby(filings["period"]).transform("sum")
    items = [filings[item].fillna(0) for item in ("equity", "noncurrent_loans")]
    fractions = [(assets, system_assets), *((item, assets) for item in items)]
    figures = [amount.where(amount > 1e6) for amount in (assets, *items)]
    for part, whole in fractions:
        # A simple fraction, such as 3/700, is the ratio of two rounded numbers by accident.
        figures.append(
            (part / whole).where(whole / np.gcd(part.astype(int), whole.astype(int)) > 1e6)
        )
    known = pd.concat([figure.set_axis(filings["bank"]) for figure in figures]).sort_values()
    known = known[known > 0]
    banks = set()
    for column in numbers_by_column(editions).values():
        numbers = np.array([*column], float)
        ratios = np.divide.outer(numbers, numbers)  # which can be a share, but no sum of money
        tried = np.concatenate([numbers, *np.subtract.outer(numbers, numbers), ratios[ratios < 1]])
        first, last = (known.searchsorted(tried * (1 + side * EXACT)) for side in (-1, 1))
        banks |= set(known.index[first[last - first == 1]])
    return banks


def distress_shown(editions):
    """Each share of assets in distress that an edition gives, by edition and period."""
    return {
        (number, row["period"]): row["value"]
        for number, edition in enumerate(editions)
        for row in edition.sheet("Histories")
        if row["headline"] == DISTRESS and row["value"] is not None
    }


def given_away(shown, filings_of):
    """The totals, and pairs of totals, that come down to one or two banks."""

    def parts(number, period):
        banks = filings_of[number].query("period == @period").set_index("bank")
        return banks["total_assets"] / banks["total_assets"].sum() * banks["in_distress"]

    def is_few(parts):
        sizes = parts[parts != 0].abs()
        return sizes.sum() > 0.0005 and (len(sizes) < 3 or sizes.max() > 0.85 * sizes.sum())

    totals = {key: parts(*key).loc[lambda part: part > 0] for key in shown}
    pairs = combinations(totals, 2)
    return [key for key in totals if is_few(totals[key])] + [
        (a, b) for a, b in pairs if is_few(totals[a].sub(totals[b], fill_value=0))
    ]


def test_twenty_banks(monitor, home):
    """Distress takes one bank, then four, five and eight. Then one of them restates its filing."""
    sheets = crowded(system(length=15, assets=1e8))
    sheets = sheets.assign(name="Zed " + sheets["name"])
    waves = {"2012Q2": [4], "2012Q3": [1, 2, 3], "2013Q1": [9], "2013Q2": [10, 11, 12]}
    for since, numbers in waves.items():
        sheets = weakened(sheets, [f"B{number:02}" for number in numbers], since)
    sheets = weakened(sheets, ["B14", "B15", "B16"], "2013Q3")
    amounts = sheets.select_dtypes("number").columns
    sheets[amounts] = sheets[amounts].round()
    restated = sheets.copy()
    is_restated = (sheets["bank"] == "B01") & (sheets["period"] == "2013Q2")
    restated.loc[is_restated, amounts] = (1.15 * sheets.loc[is_restated, amounts]).round()

    write(home, sheets[sheets["period"] < "2013Q3"])
    editions = [issue(monitor, home, 1, "2013-09-01")]
    write(home, restated)
    editions.append(issue(monitor, home, 2, "2013-12-01"))

    filings_of = [
        filings.assign(in_distress=filings["noncurrent_loans"] > filings["equity"])
        for filings in (sheets, restated)
    ]
    assert matched_exactly(editions, sheets) | matched_exactly(editions, restated) == set()
    shown = distress_shown(editions)
    assert given_away(shown, filings_of) == []
    assert not any("Zed" in edition.everything for edition in editions)
    # What is safe is told, and so are the counts.
    assert [period for (number, period), share in shown.items() if number and share] == [
        *("2012Q3", "2012Q4", "2013Q3")
    ]
    latest = filings_of[1].query("period == '2013Q3'")
    share = latest.query("in_distress")["total_assets"].sum() / latest["total_assets"].sum()
    assert shown[1, "2013Q3"] == round(share, 3) and (0, "2013Q2") in shown
    assert "11 of 20 banks" in editions[1].text and f"{share:.1%} of all assets" in editions[1].text


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("MONITOR_TEST_THOROUGH"), reason="it takes minutes")
def test_thirty_years_of_american_banks(monitor, home, shared_data):
    source, inbox = shared_data / "long-history/inbox/balance-sheets/fdic", home / "inbox"
    (folder := inbox / "balance-sheets/fdic").mkdir(parents=True)
    failures = pd.read_csv(source / "failures.csv")
    failures[failures["date"] < "2025-12-15"].to_csv(folder / "failures.csv", index=False)
    raw = pd.read_parquet(source / "filings.parquet")
    period = pd.to_datetime(raw["REPDTE"]).dt.to_period("Q").astype(str)
    raw[period < "2025Q4"].to_parquet(folder / "filings.parquet")
    editions = [issue(monitor, home, 1, "2025-12-15")]
    raw[period == "2025Q4"].to_parquet(folder / "latest.parquet")
    editions.append(issue(monitor, home, 2, "2026-05-15"))

    cover, bad = raw["EQ"] - raw["INTAN"] + raw["LNATRES"], raw["NCLNLS"] + raw["ORE"]
    names = {"CERT": "bank", "ASSET": "total_assets", "EQ": "equity", "NCLNLS": "noncurrent_loans"}
    filings = raw[[*names]].rename(columns=names).assign(period=period)
    filings["in_distress"] = (bad > cover) | raw["RBCT1J"].between(1, 0.03 * raw["ASSET"])
    filings = filings[~raw["BKCLASS"].isin(["NC", "OI"])]  # as the manual says
    assert matched_exactly(editions, filings.query("period >= '2025Q2'")) <= set(failures["bank"])
    shown = distress_shown(editions)
    assert len(shown) > 100 and given_away(shown, [filings, filings]) == []
