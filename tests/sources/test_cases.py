"""The invented files in `cases/`, each of a kind that is easily misread or wrongly refused."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sources.helpers import rows

CASES = Path(__file__).parent / "cases"


def case(name, kind, **options):
    (path,) = (CASES / name).iterdir()
    return read(path, kind, ReadOptions(**options))


def lent(result):
    return result.frame.groupby(["lender", "period"])["amount"].sum()["Alder"].to_dict()


@pytest.fixture
def refreshed(monitor, home):
    """Puts a case's file in the inbox, refreshes, and gives the exported values by indicator."""

    def refreshed(file, folder):
        (target := home / "inbox" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(CASES / file, target / "data.csv")
        monitor("refresh")
        export = pd.read_csv(io.StringIO(monitor("export").stdout), dtype={"period": str})
        return dict(list(export.groupby("indicator")))

    return refreshed


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("cause-not-named-a", Kind.LOANS, "this is a Stata file: save the table as CSV"),
        ("day-count-dates-a", Kind.LOANS, "row 2, column 'period'.* --date-origin sas"),
        ("not-trading-days-a", Kind.PRICES, "prices must be daily"),
    ],
)
def test_the_cause_is_named(name, kind, cause):
    with pytest.raises(InputError, match=cause):
        case(name, kind)


def test_the_advice_on_counts_of_days_helps():
    result = case("day-count-dates-a", Kind.LOANS, date_origin="sas")
    assert lent(result) == {"2023Q4": 100, "2024Q1": 110, "2024Q2": 120}


def test_year_and_quarter_make_the_period():
    assert lent(case("year-and-quarter-refused-a", Kind.LOANS)) == {"2024Q1": 100, "2024Q2": 110}
    quarters = ["2023Q1", "2023Q2", "2023Q3", "2023Q4", "2024Q1"]
    assert lent(case("summed-over-ignored-column-a", Kind.LOANS)) == dict.fromkeys(quarters, 150)


@pytest.mark.parametrize(
    ("name", "count", "series", "row"),
    [
        ("periods-across-a", 5, 2, ("Q:XA:P:A:C", "2024-01-01", 3)),
        ("quarter-codes-a", 8, 1, ("DRISCFLM", "2023-10-01", 8)),
        ("series-description-rows-a", 8, 2, ("UNRATE", "2024-02-01", 4.6)),
        ("series-misnamed-a", 24, 1, ("UNRATE", "2023-12-01", 5)),
    ],
)
def test_series(name, count, series, row):
    result = case(name, Kind.SERIES)
    assert (len(result.frame), result.frame["series"].nunique()) == (count, series)
    assert row in rows(result)


@pytest.mark.parametrize(
    ("name", "days", "ticker", "date", "log_return"),
    [
        ("fields-as-tickers-a", [300], "KESL", "2022-01-04", 0.005004),
        ("fields-as-tickers-c", [3], "WREN", "2024-03-14", 0.029559),
        ("unadjusted-close-chosen-a", [3], "KESL", "2024-03-14", 0.009950),
        ("vendor-header-rows-a", [3, 2], "KES", "2024-03-14", 0.019803),
        ("vendor-header-rows-c", [2, 2], "KESL", "2024-03-14", 0.019803),
        ("vendor-no-value-a", [3, 2], "WREN", "2024-03-15", 0.019803),
        ("zero-after-delisting-a", [4, 2], "WREN", "2024-03-14", -1.609438),
    ],
)
def test_prices(name, days, ticker, date, log_return):
    frame = case(name, Kind.PRICES).frame
    assert frame.groupby("ticker", sort=False).size().tolist() == days
    day = frame[frame["ticker"].astype("str").str.contains(ticker) & (frame["date"] == date)]
    assert day["log_return"].item() == pytest.approx(log_return, abs=1e-6)


def test_a_missing_deposit_item_is_named():
    whole = read(CASES / "y9c-missing-item-a/q1.txt", Kind.BALANCE_SHEETS)
    assert whole.frame["core_deposits"].item() == 63_000_000
    with pytest.raises(InputError, match="BHCB2389"):
        read(CASES / "y9c-missing-item-a/q2.txt", Kind.BALANCE_SHEETS)


@pytest.mark.parametrize("name", ["name-variants-a", "name-variants-c"])
def test_spellings_are_one_borrower(refreshed, name):
    values = refreshed(f"{name}/loans.csv", "loans/book")
    assert set(values["loans.borrowers"]["value"]) == {7}
    assert values["loans.absorption_1"]["value"].iloc[0] == pytest.approx(0.946, abs=5e-4)


def test_a_ticker_that_trades_at_weekends_costs_the_market_nothing(refreshed):
    stocks = refreshed("odd-calendar-a/prices.csv", "prices/market")["markets.stocks"]
    assert stocks["period"].nunique() == 7
    assert stocks["value"].min() >= 8


def test_a_renamed_ticker_counts_once(refreshed):
    refreshed("renamed-counts-twice-a/first/prices.csv", "prices/market")
    values = refreshed("renamed-counts-twice-a/second/prices.csv", "prices/market")
    assert set(values["markets.stocks"]["value"]) == {8}


def test_stocks_that_change_their_unit_together_make_no_new_state(refreshed, monitor):
    refreshed("shared-price-break-a/clean.csv", "prices/clean")
    values = refreshed("shared-price-break-a/prices.csv", "prices/broken")
    assert values["markets.suspect_tick"]["dataset"].tolist() == ["broken"] * 3
    correlation = values["markets.live_mean_correlation"].query("period == '2024-02-06'")
    both = correlation.pivot(index="subject", columns="dataset", values="value")
    assert both.loc["standard"].tolist() == pytest.approx([0.294, 0.294], abs=0.02)
    assert "no known state" not in monitor("alerts", "list").stdout
