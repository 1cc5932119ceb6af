"""The real inbox's data, served in the publishers' forms, against the same data read as files."""

import gzip
import io
import shutil

import pandas as pd
import pytest

from monitor.ingest.publishers.fred import FRED_SERIES
from monitor.kinds import Kind
from monitor.sources.reading import read
from tests.service.helpers import THOROUGH
from tests.service.publishers import LOAN_SERIES, zipped

FIRST_YEAR_OF_DEBTS = 2021
FILES = {
    "balance-sheets/fdic-banks": "inbox/balance-sheets/us-banks/fdic-2002-2013.csv.gz",
    "loans/sovereign-debt": "inbox/loans/sovereign/loans.csv.gz",
    "prices/us-industries": "layouts/prices/5_Industry_Portfolios_Daily.csv.gz",
}


def serve_series(publishers, folder):
    publishers.vintages, publishers.ecb = {}, {}
    for path in folder.iterdir():
        for name, rows in read(path, Kind.SERIES).frame.groupby("series", observed=True):
            if name in FRED_SERIES:
                days = rows["period"].dt.strftime("%Y-%m-%d")
                publishers.vintages[name] = {"today": dict(zip(days, rows["value"], strict=True))}
            elif name.startswith("BLS."):
                stamps = rows["period"].dt.to_period("Q").dt.strftime("%Y-Q%q")
                publishers.ecb[name] = dict(zip(stamps, rows["value"], strict=True))
    premium = (folder / "ebp_csv.csv").read_bytes()
    publishers.faults["bond-premium"] = lambda handler, _: handler.answer(200, premium)


def serve_datasets(publishers, filings, loans, returns):
    rows = pd.read_csv(filings, dtype={"REPDTE": str}).to_dict("records")
    publishers.filings = [{k: v for k, v in row.items() if pd.notna(v)} for row in rows]
    debts = pd.read_csv(loans)
    codes = pd.factorize(debts["borrower"])[0], pd.factorize(debts["lender"])[0]
    publishers.debts = {
        (f"D{debtor}", LOAN_SERIES[0], f"C{creditor}", year): amount
        for debtor, creditor, year, amount in zip(*codes, debts.period, debts.amount, strict=True)
        if year >= FIRST_YEAR_OF_DEBTS
    }
    archive = zipped(gzip.decompress(returns.read_bytes()))
    publishers.faults["french"] = lambda handler, _: handler.answer(200, archive)


def exported(monitor):
    table = pd.read_csv(
        io.StringIO(monitor("export").stdout), dtype={"subject": str, "period": str}
    )
    table = table.fillna({"subject": ""})
    return table.set_index(["indicator", "dataset", "subject", "period"]).sort_index()


@pytest.mark.skipif(not THOROUGH, reason="MONITOR_TEST_THOROUGH is not set")
def test_downloads_without_a_key_fill_all_four_analyses_as_the_files_do(
    monitor, publishers, shared_data, monkeypatch, tmp_path
):
    serve_series(publishers, shared_data / "inbox" / "series")
    serve_datasets(publishers, *(shared_data / path for path in FILES.values()))
    monkeypatch.delenv("MONITOR_DOWNLOADS__FDIC_FIRST_YEAR")
    monkeypatch.setenv("MONITOR_DOWNLOADS__WORLD_BANK_FIRST_YEAR", str(FIRST_YEAR_OF_DEBTS))
    print(monitor("refresh", "--download").stderr)
    downloaded = exported(monitor)["value"]

    monkeypatch.setenv("MONITOR_HOME", str(tmp_path / "files"))
    shutil.copytree(shared_data / "inbox" / "series", tmp_path / "inbox" / "series")
    for folder, path in list(FILES.items())[:2]:
        (tmp_path / "inbox" / folder).mkdir(parents=True)
        shutil.copy(shared_data / path, tmp_path / "inbox" / folder)
    monitor("refresh", tmp_path / "inbox")
    from_files = exported(monitor)["value"]

    assert len(downloaded["markets.mean_correlation", "us-industries", "standard"]) > 200
    for place in (
        ("loans.absorption_1", "sovereign-debt"),
        ("herding.asset_energy", "fdic-banks"),
        ("sentiment.dics", "us"),
        ("sentiment.dics", "euro-area"),
        ("sentiment.forecast", "us"),
    ):
        ours = downloaded[place]
        assert len(ours) and ours.tolist() == pytest.approx(from_files[place][ours.index].tolist())
