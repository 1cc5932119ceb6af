"""Public files, against values computed independently of the readers."""

import numpy as np
import pandas as pd
import pytest

from monitor.kinds import ASSET_CATEGORIES, COLUMNS, FUNDING_CATEGORIES, Kind
from monitor.sources.reading import read

CATEGORIES = [*ASSET_CATEGORIES, *FUNDING_CATEGORIES]


def files(shared_data, folder):
    return sorted(path for path in shared_data.glob(f"*/{folder}/**/*") if path.is_file())


def series(path, name):
    frame = read(path, Kind.SERIES).frame
    return frame[frame["series"] == name].set_index("period")["value"]


@pytest.mark.parametrize("folder", ["series", "loans", "prices"])
def test_every_file_is_read(shared_data, folder):
    paths = files(shared_data, folder)
    assert paths
    for path in paths:
        kind = Kind.SECTORS if path.name == "sectors.csv" else Kind(folder)
        frame = read(path, kind).frame
        assert tuple(frame)[: len(COLUMNS[kind])] == COLUMNS[kind], path
        assert len(frame) > 50, path


def test_every_filing_has_shares_that_sum_to_one_and_none_below_the_floor(shared_data):
    frames = [read(p, Kind.BALANCE_SHEETS).frame for p in files(shared_data, "balance-sheets")]
    assert [frame.empty for frame in frames].count(True) == 1  # the quarter fetched too early
    frame = pd.concat(frames)
    shares = frame[CATEGORIES].div(frame["total_assets"], axis=0)
    assert shares.drop(columns="equity").min().min() >= -0.001  # insolvent banks are kept
    for side in (ASSET_CATEGORIES, FUNDING_CATEGORIES):
        np.testing.assert_allclose(shares[list(side)].sum(axis=1), 1)


def test_y9c_shares_match_the_reference(shared_data):
    paths = (shared_data / "inbox/balance-sheets/us").iterdir()
    ours = pd.concat(read(path, Kind.BALANCE_SHEETS).frame for path in paths)
    reference = pd.read_csv(
        shared_data / "reference/herding-us-gross-loans.csv", dtype={"bank": str}
    )
    both = reference[["bank", "period"]].merge(ours, how="left")
    shares = both[CATEGORIES].div(both["total_assets"], axis=0)
    np.testing.assert_allclose(shares, reference[CATEGORIES], atol=1e-8)
    large = ours[(ours["total_assets"] > 50e6) & ours["period"].isin(reference["period"])]
    assert len(large) == len(reference)


def test_returns_match_pandas(shared_data):
    path = shared_data / "revised/prices/sp500-wide/prices.csv.gz"
    prices = pd.read_csv(path, index_col=0).dropna(axis=1, how="all")
    ours = read(path, Kind.PRICES).frame.pivot(index="date", columns="ticker", values="log_return")
    np.testing.assert_allclose(ours[prices.columns], np.log(prices).diff(), atol=1e-12)


def test_two_vendors_files_give_one_stocks_returns(shared_data):
    yahoo, yfinance = (
        read(shared_data / f"layouts/prices/{name}_JPM.csv", Kind.PRICES).frame
        for name in ("yahoo_classic", "yfinance_multiheader")
    )
    both = yahoo.merge(yfinance, on=["ticker", "date"]).dropna()
    assert len(both) > 1000
    np.testing.assert_allclose(both["log_return_x"], both["log_return_y"], atol=1e-5)


def test_the_workbook_of_loans_has_the_templates_totals(shared_data):
    paths = ("layouts/loans/fossil-finance-by-year.xlsx", "inbox/loans/fossil-finance/loans.csv.gz")
    frames = (read(shared_data / path, Kind.LOANS).frame for path in paths)
    book, template = (f.groupby(["period", "lender"])["amount"].sum().to_dict() for f in frames)
    assert {key: total for key, total in book.items() if total} == pytest.approx(template)


def test_freds_workbook_equals_its_csv(shared_data):
    paths = ("layouts/series/DRISCFLM.xls", "vintage-2017/series/DRISCFLM.csv")
    pd.testing.assert_series_equal(*(series(shared_data / path, "DRISCFLM") for path in paths))


def test_the_bank_of_japans_months_are_the_templates_quarters(shared_data):
    theirs = series(shared_data / "layouts/series/boj-english.csv", "CO'COAEF5100608GCQ10000@")
    template = series(shared_data / "inbox/series/japan.csv", "JP_TANKAN_EMPLOYMENT")
    pd.testing.assert_series_equal(theirs, template)


def test_saved_replies_of_services_are_read_as_series(shared_data):
    replies = shared_data / "layouts/replies"
    latest = series(replies / "fred-api-gdp.json", "fred-api-gdp")
    assert latest.index.is_quarter_start.all()
    assert len(latest) > 300
    assert "known_from" in read(replies / "fred-api-gdp-all-vintages.json", Kind.SERIES).frame
    assert len(read(replies / "boj-api-get_data_code_success.json", Kind.SERIES).frame)
    assert len(read(replies / "ecb-bls-standards.csv", Kind.SERIES).frame) == 94
