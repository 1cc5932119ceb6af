from math import log, nan

import numpy as np
import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.formats import sheet
from tests.sources.helpers import rows, workbook, zipped

DAYS = ["2020-01-02", "2020-01-03", "2020-01-06", "2020-01-07"]
QUOTED_AT_MARGIN = [[None, DAYS[0], 10], [None, DAYS[1], 11]]


def table(header, *lines, end=""):
    body = "".join(f"{day},{line}\n" for day, line in zip(DAYS, lines, strict=False))
    return f"{header}\n{body}{end}"


def returns(reading):
    return reading.frame.sort_values("date", kind="stable")["log_return"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        table("Date,NA", "10", "11"),
        table("DATE,na", "10", "11"),
        table("date,ticker,close", "na,10", "NA,11"),
        table(",NA", "10", "11"),
        table("date,ticker,close", "NA,10", "NA,11"),
        table("date,open,close,Name", "1,10,NA", "1,11,NA"),
        table("Date,Open,High,Low,Close,Adj Close,Volume", "1,1,1,20,10,5", "1,1,1,11,11,5"),
        table("Date,Close,Adj. Close", "20,10", "11,11"),
        table("Price,Close,High\nTicker,NA,NA\nDate,,", "10,1", "11,1"),
        table("Ticker,NA,NA\nPrice,Close,Adj Close\nDate,,", "1,10", "1,11"),
        table(",Open,Close,Volume", "1,10,5", "1,11,5"),
        table("Index,NA.Open,NA.Close,NA.Adjusted,NA.RSI", "1,20,10,3", "1,11,11,3"),
        table("Date,Close_NA,Adj Close_NA,Volume_NA", "20,10,5", "11,11,5"),
        table("Date,\"('Close', 'NA')\",\"('Low', 'NA')\"", "10,1", "11,1"),
        table("date,1. open,4. close,5. adjusted close", "1,20,10", "1,11,11"),
        table("date,symbol,close,adjusted", "NA,20,10", "NA,11,11"),
        table("Date,Close,Volume\n,USD,shares", "10,5", "11,5"),
        table("Date,PX_VOLUME,PX_LAST", "5,10", "5,11"),
        table("Security,NA\nPeriod,D\nDate,PX_VOLUME,PX_LAST", "5,10", "5,11"),
        table("Name,NATIONAL - TOT RETURN IND\nCode,NA(RI)\nCURRENCY,E", "10", "11"),
        table("Code,NA(VO),NA(UP),NA(P)", "5,20,10", "5,11,11"),
        table("Ticker,NA\nDate,", "10", "11"),
        table(",Close,Volume\n,NA,NA\nDate,,", "10,5", "11,5"),
        table("Date,Close (USD),Adj Close (USD),Volume (shares)", "20,10,5", "11,11,5"),
        table("Date,TRDPRC_1,OPEN_PRC,HIGH_1,ACVOL_UNS", "10,9,12,5", "11,9,12,7"),
        table("Date,TR.PriceClose,TR.Volume", "10,5", "11,7"),
        table("Date,NAOpen,NAClose,NAVolume", "9,10,5", "9,11,7"),
        table("Data,Otwarcie,Najwyzszy,Najnizszy,Zamkniecie,Wolumen", "9,12,9,10,5", "9,12,9,11,7"),
        table("日付,始値,終値,出来高,調整後終値", "9,20,5,10", "9,11,7,11"),
        table("date,ticker,price,tri", "NA,20,100", "NA,11,110"),
        table("date,ticker,close,close_split_adjusted", "NA,20,10", "NA,11,11"),
        table("datadate,tic,prccd,ajexdi", "NA,20,2", "NA,11,1"),
        table("date,ticker,close,adj_factor", "NA,20,0.5", "NA,11,1"),
        table("Date,Close,Stock Splits", "20,0", "11,2"),
        table("Date,Close,Stock Splits", "10,0", "11,2"),  # adjusted already
        table("date,ticker,prc", "NA,10", "NA,-11"),
        table("Date,NA,NA_volume", "10,5", "11,7"),
        table("Name,NA - TOT RETURN IND,NA - UNADJUSTED PRICE", "10,20", "11,11"),
        workbook(a=[[], [None, "Name", "N"], [None, "Code", "NA(P)"], *QUOTED_AT_MARGIN]),
        table("Date,NA\nName,National\nCurrency,EUR", "10", "11"),
        table("Name,NATIONAL,#ERROR\nCode,NA(P),", '10,"$$ER: E100,INVALID CODE"', "11,"),
        table(",NA\nTimestamp,Trade Close", "10", "11"),
        "year,month,day,weekday,NA\n2020,1,2,4,10\n2020,1,3,5,11\n",
        "Date,Close/Last\n01/03/2020,$11.00\n01/02/2020,$10.00\n",
    ],
)
def test_layouts_of_prices_agree(load, text):
    reading = load(text, Kind.PRICES, "yahoo_NA (1).csv", date_order="month-first")
    assert [row[:2] for row in rows(reading)] == [("NA", DAYS[0]), ("NA", DAYS[1])]
    assert returns(reading) == pytest.approx([nan, log(1.1)], nan_ok=True)


@pytest.mark.parametrize(
    "tickers",
    [
        "LOW,OPEN,7203",
        "A,B,C,D,E,LOW,OPEN,BID,RET",
        "LOW US EQUITY,BRK.B,OPEN.O",
        "T ROWE PRICE,3M,BOEING",
        "RI,MC",
        "JPM,TRI,LOW",
        "TRI,LOW",
        "TRI",
        "JPM,LAST,OPEN,BID,RET",
    ],
)
def test_tickers_named_like_fields_are_tickers(load, tickers):
    frame = load(table(f"Date,{tickers}", "1" + ",1" * tickers.count(",")), Kind.PRICES).frame
    assert frame["ticker"].tolist() == tickers.split(",")


@pytest.mark.parametrize(
    "headings",
    [
        "Date,A.Close,A.Volume,B.Close,B.Volume",
        "Date,A,A_volume,B_close,B_volume",
        ",A,,B,\n,Last Price,Volume,Last Price,Volume\nDates,PX_LAST,PX_VOLUME,PX_LAST,PX_VOLUME",
        "Ticker,A,A,B,B\nPrice,Adj Close,Volume,Close,Volume\nDate,,,,",
        "Attributes,Close,Volume,Close,Volume\nSymbols,A,A,B,B\nDate,,,,",
        "Date,Close,Volume,Close,Volume\n,A,A,B,B\nCurrency,USD,,EUR,",
    ],
)
def test_each_of_several_tickers_gets_its_close_and_no_volume(load, headings):
    frame = load(table(headings, "10,7,20,9", "11,70,24,90"), Kind.PRICES).frame.dropna()
    assert frame["ticker"].tolist() == ["A", "B"]
    assert frame["log_return"].tolist() == pytest.approx([log(1.1), log(1.2)])


@pytest.mark.parametrize(
    "headings", ["A,,,B,\nDate,PX_LAST,,Date,PX_LAST", "Date,A,,Date,B", "date,A,,date.1,B"]
)
def test_each_ticker_may_have_its_own_dates(load, refusal, headings):
    text = f"{headings}\n{DAYS[0]},10,,{DAYS[1]},20\n{DAYS[1]},11,,{DAYS[2]},24\n{DAYS[2]},11,,,\n"
    found = [row[:3] for row in rows(load(text, Kind.PRICES)) if not np.isnan(row[2])]
    expected = [("A", DAYS[1], log(1.1)), ("A", DAYS[2], 0), ("B", DAYS[2], log(1.2))]
    assert found == [(*row[:2], pytest.approx(row[2])) for row in expected]
    last = headings.count("\n") + 3
    assert f"row {last}: B has a price of -24" in refusal(text.replace(",24", ",-24"), Kind.PRICES)


@pytest.mark.parametrize("mark", ["k.A.", "#N/B", "n.s.", "NaT", "Unable to collect data", "-999"])
def test_vendors_marks_before_a_listing_are_no_prices(load, mark):
    frame = load(table("Date,A,B", f"1.5,{mark}", "2,10", "3,11"), Kind.PRICES).frame
    assert frame.loc[frame["ticker"] == "B", "close"].tolist() == [10, 11]


def test_a_column_that_counts_the_rows_is_no_stock(load):
    text = "id,date,A\n" + "".join(f"{at},{day},5\n" for at, day in enumerate(DAYS))
    assert set(load(text, Kind.PRICES).frame["ticker"]) == {"A"}


def test_columns_that_may_matter_are_named_and_the_advice_helps(load, pasted):
    better = table("date,ticker,close,adj_px_eod", "A,20,10", "A,11,11")
    assert "not 'adj_px_eod'" in load(better, Kind.PRICES).notes[0]
    stocks = table("date,A,B,Price", "1,2,3")
    assert pasted(stocks, Kind.PRICES).frame["ticker"].tolist() == ["A", "B"]


def daily_prices(stocks, days=40):
    walks = np.random.default_rng(0).normal(0, 0.02, (days, stocks)).cumsum(axis=0)
    index = pd.bdate_range("2020-01-06", periods=days, name="date")
    return pd.DataFrame(50 * np.exp(walks), index, [f"S{n}" for n in range(stocks)])


def test_one_stocks_fields_in_an_unknown_language_need_its_close_named(load, refusal):
    close = daily_prices(1)["S0"]
    traded = np.random.default_rng(0).integers(1000, 9000, len(close))
    text = pd.DataFrame({"Päätös": close, "Vaihto": traded}).to_csv()
    assert "--column close=NAME" in refusal(text, Kind.PRICES)
    frame = load(text, Kind.PRICES, columns={"close": "Päätös"}).frame
    assert frame["close"].tolist() == pytest.approx(close.tolist())


def test_a_return_beside_a_raw_price_is_preferred_and_per_cent_is_asked_about(load, pasted):
    true = daily_prices(1)["S0"]
    raw = true.where(true.index < "2020-02", true / 2)
    for read, scale in ((load, 1), (pasted, 100)):
        text = pd.DataFrame({"price": raw, "ret": scale * true.pct_change()}).to_csv()
        assert returns(read(text, Kind.PRICES)) == pytest.approx(np.diff(np.log(true)))


def test_names_that_are_all_both_tickers_and_fields_are_asked_about(load, refusal):
    text = table("date,LAST,LOW", "2,1", "3,2")
    assert "'one column a ticker' or as 'one column a field'" in refusal(text, Kind.PRICES)
    for layout, tickers in (("ticker", {"LAST", "LOW"}), ("field", {"FILE"})):
        assert {
            *load(text, Kind.PRICES, layout=f"one column a {layout}").frame["ticker"]
        } == tickers


def test_zeros_before_a_listing_and_after_a_failure_are_no_prices(load):
    reading = load(table("Date,A,B,C", "0,2,0", "1,1,0", "2,0,0", "4,0,0"), Kind.PRICES)
    assert reading.frame["ticker"].tolist() == ["A"] * 3 + ["B"] * 2
    expected = [nan, log(2), log(2), nan, log(0.5)]
    assert reading.frame["log_return"].tolist() == pytest.approx(expected, nan_ok=True)
    assert "7, of A, B, C" in reading.notes[0]


def test_a_ticker_that_trades_at_weekends_costs_the_others_no_return(load):
    stocks = daily_prices(3)
    mixed = stocks.asfreq("D").assign(COIN=lambda prices: 1.0 + np.arange(len(prices)))
    frame = load(mixed.to_csv(), Kind.PRICES).frame
    alone = load(stocks.to_csv(), Kind.PRICES).frame
    np.testing.assert_array_equal(frame["log_return"][: len(alone)], alone["log_return"])
    assert frame["log_return"].isna().sum() == 4


def test_one_days_closes_may_take_their_date_from_the_files_name(load):
    frame = load("ticker,close\nA,10\nB,20\n", Kind.PRICES, "closes_20200102.csv").frame
    assert frame["date"].astype(str).tolist() == [DAYS[0]] * 2
    assert frame["close"].tolist() == [10, 20]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_any_gaps_give_the_returns_of_plain_pandas(load, monkeypatch, seed):
    monkeypatch.setattr(sheet, "FEWEST_CELLS_FOR_THREADS", 0)
    monkeypatch.setattr("monitor.sources.layouts.returns.CHUNK", 2**10)
    prices = daily_prices(20, 300).round(4) + 1
    prices = prices.mask(np.random.default_rng(seed).random(prices.shape) < 0.02)
    expected = np.log(prices).diff().unstack()[prices.unstack().notna()]
    long = prices.rename_axis(columns="ticker").stack().rename("close")
    layout = prices if seed % 2 else long
    shuffled = pd.concat([layout, layout.iloc[: seed // 2]]).sample(frac=1, random_state=seed)
    frame = load(shuffled.to_csv(), Kind.PRICES).frame.astype({"ticker": str})
    found = frame.set_index(["ticker", "date"])["log_return"].sort_index()
    np.testing.assert_allclose(found, expected.sort_index(), atol=1e-12)


def test_no_return_spans_a_missing_day_but_one_spans_a_holiday(load):
    frame = load(table("Date,A,B", "1,1", ",2", ",", "4,4"), Kind.PRICES).frame
    assert frame["ticker"].tolist() == ["A", "A", "B", "B", "B"]
    assert frame["log_return"].tolist() == pytest.approx([nan] * 3 + [log(2)] * 2, nan_ok=True)


def test_no_return_spans_a_long_halt(load):
    reading = load(table("Date,A", "1", "1", end="2020-06-01,9\n"), Kind.PRICES)
    assert returns(reading) == pytest.approx([nan, 0, nan], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            table("Date,A,B", "1,1", "1,0", "1,1"),
            "row 3: B has a price of 0 on 2020-01-03, between",
        ),
        (table("Date,A", "0.1", "0", "0.1", "-0.1"), "row 5: A has a price of -0.1 on 2020-01-07"),
        (table("Date,A.Open,A.Volume", "1,2"), "no column holds a closing price"),
        ("date,id,close\n2020-01-02,1,5\n2020-01-02,2,6\n", "give --column ticker=id"),
        (table("date,ticker,return", "A,1.01", "A,0.99", "A,1.02"), "above 25% a day"),
        (table("Date,A,Volume", "1,2"), "give --ignore Volume"),
        (table("t,o,h,l,c,v", "2,3,1,2,9"), "give --column close=c"),
        ("Date,A\n2020-01-06,1\n2020-01-13,2\n2020-01-21,2\n2020-01-22,2\n", "must be daily"),
        (table("date,ticker,close", "A,-1"), "row 2: A has a price of -1 on 2020-01-02"),
        (table("Date,A", "1", end="2020-01-02,2"), "rows 2 and 3: A has two prices for 2020-01-02"),
        (table("Date,A,A", "1,2"), "2 columns are named 'A'"),
        (table("Date,A,,B", "1,2,3"), "column 3 has values but no name"),
        (table("Date,Open,High,Low", "1,2,3"), "no column 'close'"),
        ("Date,A\n2020-01,1\n2020-02,2\n", "prices must be daily"),
        ("Date,A\n2020-01-31,1\n2020-02-28,2\n2020-03-31,2\n", "prices must be daily"),
    ],
)
def test_bad_prices_are_named(refusal, text, message):
    assert message in refusal(text, Kind.PRICES)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table("date,ticker,return", "A,0.1"), {}),
        (table("date,ticker,log_return", f"A,{log(1.1)}"), {}),
        (table("date,ticker,price,Return (%)", "A,7,10"), {}),
        (table("date,ticker,ret", "A,-99", "A,0.1"), {}),
        (table("date,A", "10"), {"quoted_as": "percent-returns"}),
        (
            "  Average Value Weighted Returns -- Daily\n,A,B\n20200102, 10.00,-99.99\n"
            "\n  Average Equal Weighted Returns -- Daily\n,A,B\n20200102, 5.00, 1.00\n",
            {},
        ),
    ],
)
def test_returns_are_read_as_returns(load, text, options):
    assert returns(load(text, Kind.PRICES, **options)) == pytest.approx([log(1.1)])


@pytest.mark.parametrize("digits", ["%.2f", "%.4f", "%.6g", "%.4g"])
def test_rounding_bounds_the_error_of_printed_digits_closely(load, digits):
    truth = np.random.default_rng(1).normal(0, 0.03, 500)
    prices = pd.Series(70 * np.exp(truth.cumsum()), pd.bdate_range("2020", periods=500), name="A")
    frame = load(prices.to_csv(float_format=digits), Kind.PRICES).frame[1:]
    used = np.abs(frame["log_return"] - truth[1:]) / frame["rounding"]
    assert 0.7 < used.max() <= 1


def test_an_archive_may_hold_a_file_a_ticker(load):
    text = table("Date,Close", "1", "2")
    files = {"a.csv": text, "BRK-B.csv": text, "sectors.csv": "", "__MACOSX/._a.csv": "x"}
    reading = load(zipped(files), Kind.PRICES, "prices.zip")
    assert reading.frame["ticker"].tolist() == ["A", "A", "BRK-B", "BRK-B"]
    assert "sectors.csv" in reading.notes[0]


def test_a_workbook_may_hold_a_sheet_a_ticker_but_not_a_sheet_a_field(load, refusal):
    book = workbook(A=[["Date", "Close"], [DAYS[0], 1]], B=[["Date", "Close"], [DAYS[0], 2]])
    assert load(book, Kind.PRICES).frame["ticker"].tolist() == ["A", "B"]
    close, volume = ([["Date", "A"], [DAYS[0], 1], [DAYS[1], later]] for later in (2, 3))
    assert "--sheet" in refusal(workbook(Close=close, Volume=volume), Kind.PRICES)


def test_a_further_column_or_row_changes_nothing_or_adds_a_stock_or_brings_a_message(load):
    rng, outcomes = np.random.default_rng(0), set()
    prices = daily_prices(3, 15).round(2)
    before = load(prices.to_csv(), Kind.PRICES).frame
    columns = {"NEW": 7.5, "Volume": 900, "S0_volume": 900, "note": "x", "year": 2020, "Price": 3}
    columns |= {"Stück": rng.integers(1000, 9000, 15), "currency": ["EUR"] * 14 + ["USD"]}
    lines = ["Total,1,2,3", "Source: exchange", ",,,", "Unit,EUR,EUR,EUR", "2020-01-07,1,2,3"]
    for _ in range(40):
        changed, at = prices.copy(), int(rng.integers(4))
        if has_column := rng.random() < 0.5:
            changed.insert(at, title := str(rng.choice([*columns])), columns[title])
        text = changed.to_csv().splitlines()
        if not has_column:
            text.insert(rng.integers(1, 17), rng.choice([*lines, *text[:3]]))
        try:
            after = load("\n".join(text), Kind.PRICES)
        except InputError:
            outcomes.add("refused")
            continue
        known = after.frame[after.frame["ticker"] != "NEW"]
        is_same = known["close"].tolist() == before["close"].tolist()
        assert is_same or after.notes, text
        outcomes.add("same" if is_same else "noted")
    assert {"refused", "same"} <= outcomes


def test_sectors_keep_tickers_as_text_and_skip_the_unclassified(load):
    reading = load("Symbol,Name,Sector\nna,,Financials\n007,Bond,\n", Kind.SECTORS)
    assert rows(reading) == [("NA", "NA", "Financials")]


def trading_days(seed, days=60):
    """A simulated stock's open, high, low and close, from 30 trades a day."""
    trades = 50 * np.exp(np.random.default_rng(seed).normal(0, 0.003, 30 * days).cumsum())
    trades = trades.reshape(days, -1).round(2)
    fields = [trades[:, 0], trades.max(axis=1), trades.min(axis=1), trades[:, -1]]
    dates = pd.bdate_range("2020-01-02", periods=days, name="date")
    return pd.DataFrame(np.transpose(fields), dates, ["Avaus", "Ylin", "Alin", "Päätös"])


@pytest.mark.parametrize("seed", range(3))
def test_fields_in_an_unknown_language_are_asked_about_and_are_not_stocks(pasted, refusal, seed):
    stock = trading_days(seed)
    assert "'YLIN' and 'ALIN' seem to be the high and low" in refusal(stock.to_csv(), Kind.PRICES)
    wanted = np.diff(np.log(stock["Päätös"]))
    assert returns(pasted(stock.to_csv(), Kind.PRICES))[1:] == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(3))
def test_stocks_that_start_from_one_price_are_not_taken_for_fields(load, seed):
    stocks = pd.DataFrame({f"S{n}": trading_days(100 * seed + n)["Päätös"] for n in range(12)})
    assert load(stocks.to_csv(), Kind.PRICES).frame["ticker"].nunique() == 12
