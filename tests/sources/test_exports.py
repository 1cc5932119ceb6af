"""Series as publishers and statistics packages export them."""

import pandas as pd
import pytest

from monitor.kinds import Kind
from tests.sources.helpers import rows, workbook

BODY = "2020Q1,1,\n2020Q2,2,3\n"
# Each holds two series, whose names are given.
EXPORTS = {
    "BIS": ("FREQ,Series,2020-Q1,2020-Q2\nQ,Q:A,1,2\nQ,Q:B,,3\n", "Q:A", "Q:B"),
    "BIS, in full": (
        "FREQ,Frequency,Time Period,2020-Q1,2020-Q2\nQ,Quarterly,Q:A,1,2\nQ,Quarterly,Q:B,,3\n",
        *("Q:A", "Q:B"),
    ),
    "R's names": ("name,X2020.Q1,X2020.Q2\nA,1,2\nB,,3\n", "A", "B"),
    "years over quarters": (",2020,\n,Q1,Q2\nA,1,2\nB,,3\n", "A", "B"),
    "BEA": ("Line,,2020,2020\nLine,,Q1,Q2\n1,A,1,2\n2,B,,3\n", "A", "B"),
    "side by side": ("Date,A,Date,B\n2020Q1,1,2020Q2,3\n2020Q2,2,,\n", "A", "B"),
    "Bloomberg, side by side": (
        "A,,,B,\nDate,PX_LAST,,Date,PX_LAST\n2020Q1,1,,2020Q2,3\n2020Q2,2,,,\n",
        *("A", "B"),
    ),
    "flags": ("date,A,B\n2020Q1,1 e,:\n2020Q2,2(P),3*\n", "A", "B"),
    "bare periods across": (",2020Q1,2020Q2\nA,1,2\nB,,3\n", "A", "B"),
    "with units": ("name,unit,2020-03-31,2020-06-30\nA,%,1,2\nB,EUR,..,3\n", "A", "B"),
    "Eurostat": (
        "unit,geo\\TIME_PERIOD\t2020-Q1 \t2020-Q2 \nPC,AT\t1 \t2 p\nPC,BE\t: c\t3 \n",
        *("PC.AT", "PC.BE"),
    ),
    "Eurostat's workbook": (
        workbook(
            a=[
                ["TIME", "2020-Q1", None, "2020-Q2"],
                ["GEO (Labels)"],
                ["Austria", 1, "p", 2, "e"],
                ["Belgium", ":", None, 3],
                [":", "not available"],
            ]
        ),
        *("Austria", "Belgium"),
    ),
    "IMF": (
        "Country Name,Country Code,Indicator Code,Attribute,2020,2020Q1,2020Q2,Base Year\n"
        "Chad,628,CPI,Value,9,1,2,2010\nChad,628,CPI,Status,,E,,\nPeru,293,CPI,Value,,,3,\n",
        *("628.CPI", "293.CPI"),
    ),
    "SDMX": (
        "DATAFLOW,unit,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
        "E:X,PC,AT,2020-Q1,1,\nE:X,PC,AT,2020-Q2,2,p\nE:X,PC,BE,2020-Q2,3,\n",
        *("PC.AT", "PC.BE"),
    ),
    "FRED-QD": ("sasdate,A,B\nfactors,0,1\ntransform,5,5\n" + BODY, "A", "B"),
    "described": ("date,A,B\nTitle,Rate of 2020,Index\nUnit,%,2015=100\n" + BODY, "A", "B"),
    "Bundesbank": (
        ";A;A_FLAGS;B\n;Zins 2015=100;;Menge\nEinheit;%;;EUR\nStand vom;01.05.2024;;\n"
        "2020-Q1;1,0;;.\n2020-Q2;2,0;Vorläufig;3,0\n;Allgemein: siehe Text;;\n",
        *("A", "B"),
    ),
    "Datastream": (
        "Start,2020-01-01,\nFrequency,Q,\nName,US RATE,US CPI\nCode,A,B\nCURRENCY,,U$\n"
        'Q1 2020,1,"$$ER: E100,NO DATA"\nQ2 2020,2,3\n',
        *("A", "B"),
    ),
    "Bloomberg": (
        ",A Index,B Index\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST\n"
        "2020-03-31,1,#N/A N/A\n2020-06-30,2,3\n",
        *("A Index", "B Index"),
    ),
    "codes last": ("Title,Cash,Bills\nUnits,%,%\n\nSeries ID,A,B\n" + BODY, "A", "B"),
    "year and quarter": ("Jahr,Quartal,A,B\n2020,I,1,\n,II,2,3\n", "A", "B"),
    "date, year and quarter": (
        "date,year,qtr,A,B\n2020-03-31,2020,1,1,\n2020-06-30,2020,2,2,3\n",
        *("A", "B"),
    ),
    "BLS": (
        "series_id,year,period,value\nA,2020,Q01,1\nA,2020,Q02,2\nB,2020,Q02,3\n",
        *("A", "B"),
    ),
    "quarters across": ("series,Year,Q1,Q2,Q3,Q4\nA,2020,1,2,,\nB,2020,,3,,\n", "A", "B"),
    "code for no value": ("date,A,B\n2020Q1,1,-999\n2020Q2,2,3\n", "A", "B"),
    "Stata's no value": ("date,A,B\n2020q1,1,.a\n2020q2,2,3\n", "A", "B"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_values(load, export):
    content, one, other = EXPORTS[export]
    expected = {(one, "2020-01-01", 1), (one, "2020-04-01", 2), (other, "2020-04-01", 3)}
    assert set(rows(load(content, Kind.SERIES))) == expected


def test_the_world_banks_names_do_not_depend_on_the_other_rows(load):
    text = (
        '"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        "Country Name,Country Code,Indicator Name,Indicator Code,2020 [YR2020],2021 [YR2021],\n"
        "Chad,TCD,GDP,NY.GDP,..,2,\n"
    )
    assert rows(load(text, Kind.SERIES)) == [("TCD.NY.GDP", "2021-01-01", 2)]


@pytest.mark.parametrize(
    ("title", "written", "months"),
    [
        ("quarter", "2023.1 2023.2", ["2023-01", "2023-04"]),
        ("quarter", "20233 20234", ["2023-07", "2023-10"]),
        ("quarter", "202301 202302", ["2023-01", "2023-04"]),
        ("quarter", "2023-01 2023-04", ["2023-01", "2023-04"]),
        ("when", "2023:1 2023:3 2023:4 2024:1", ["2023-01", "2023-07", "2023-10", "2024-01"]),
        ("date", "2023 2023.25 2023.5", ["2023-01", "2023-04", "2023-07"]),
        ("date", "2023 2023.083", ["2023-01", "2023-02"]),
        ("date", "1871.09 1871.1 1871.11", ["1871-09", "1871-10", "1871-11"]),
        ("month", "2023.1 2023.2", ["2023-01", "2023-02"]),
        ("year", "2010/11 2011/12", ["2011-01", "2012-01"]),
        ("quarter", "1/2023 2/2023", ["2023-01", "2023-04"]),
        ("date", "2023-III IV/2023", ["2023-07", "2023-10"]),
        ("date", "23Q1 Q2'23 3T2023 2023K4", ["2023-01", "2023-04", "2023-07", "2023-10"]),
        ("date", "31MAR2023:00:00:00 30JUN2023:00:00:00", ["2023-01", "2023-04"]),
        ("date", "2023T2 2023T3", ["2023-04", "2023-07"]),
        ("date", "Dez-2023 März-2024", ["2023-12", "2024-03"]),
    ],
)
def test_a_column_tells_what_its_numbered_periods_are(load, title, written, months):
    text = f"{title},X\n" + "".join(f"{period},1\n" for period in written.split())
    assert [row[1][:7] for row in rows(load(text, Kind.SERIES))] == months


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("2023.1 2023.2", "--frequency"),
        ("2023-1 2023-2", "--frequency"),
        ("20231 20232", "--frequency quarterly"),
        ("252 253", "as Stata does"),
        ("2023.9 2023.1 2023.11", "January or October"),
    ],
)
def test_numbered_periods_that_read_two_ways_are_refused(refusal, written, advice):
    text = "date,X\n" + "".join(f"{period},1\n" for period in written.split())
    assert advice in refusal(text, Kind.SERIES)


@pytest.mark.parametrize(
    ("origin", "start"),
    [("sas", "1960-01-01"), ("unix", "1970-01-01"), ("spreadsheet", "1899-12-30")],
)
@pytest.mark.parametrize("ticks", [1, 86_400, 86_400_000])
def test_counts_of_days_or_seconds_need_their_origin(load, refusal, origin, start, ticks):
    text = f"date,X\n{19737 * ticks},1\n{19738 * ticks},2\n"
    assert "--date-origin" in refusal(text, Kind.SERIES)
    first = load(text, Kind.SERIES, date_origin=origin).frame["period"][0]
    assert first == pd.Timestamp(start) + pd.Timedelta(days=19737)


@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "D"])
def test_pandas_periods_in_parquet(load, frequency):
    periods = pd.period_range("2023-12-31", periods=3, freq=frequency)
    frame = load(pd.DataFrame({"X": 1.0}, periods).to_parquet(), Kind.SERIES).frame
    assert frame["period"].tolist() == periods.start_time.tolist()


def test_months_across_are_one_series_but_measures_of_money_are_three(load):
    result = load("Year,Jan,Feb,Mar,Annual\n2022,1,2,3,2\n", Kind.SERIES, "CPI (1).csv")
    assert rows(result) == [("CPI", f"2022-0{month}-01", month) for month in (1, 2, 3)]
    assert result.notes == ("left out columns 'Annual'",)
    assert result.named_after_file
    money = load("Year,M1,M2,M3\n2022,1,2,3\n", Kind.SERIES)
    assert money.frame["series"].tolist() == ["M1", "M2", "M3"]
    assert not money.named_after_file


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("Year,Qtr1,Qtr2,Qtr3,Qtr4\n2022,1,2,3,4\n", 3),
        ("Year,I,II,III,IV\n2022,1,2,3,4\n", 3),
        ("Quarter,2022,2023\nQ1,1,\nQ2,2,\nQ3,3,\nQ4,4,\n", 3),
        ("Month,2022\nJan,1\nFeb,2\nMar,3\nApr,4\n", 1),
        ("Anno,Gen,Feb,Mar,Apr,Mag,Giu,Lug,Ago,Set,Ott,Nov,Dic\n2022,1,2,3,4,,,,,,,,\n", 1),
    ],
)
def test_a_table_of_years_by_their_parts_is_one_series(load, text, step):
    expected = [("X", f"2022-{1 + at * step:02}-01", at + 1) for at in range(4)]
    assert rows(load(text, Kind.SERIES, "X.csv")) == expected


def test_months_of_a_financial_year_are_not_put_in_the_wrong_year(refusal):
    assert "another year" in refusal("Year,Nov,Dec,Jan\n2022,1,2,3\n", Kind.SERIES)


def test_the_option_chooses_among_frequencies_in_one_column(load, refusal):
    text = "CDID,X\n2022,9\n2022 Q1,1\n2022 Q2,2\n2022 JAN,7\n"
    assert "--frequency" in refusal(text, Kind.SERIES)
    assert load(text, Kind.SERIES, frequency="quarterly").frame["value"].tolist() == [1, 2]


@pytest.mark.parametrize("names", ["GDP (Jan 2024),GDP (Apr 2024)", "v2024-01,v2024-04"])
def test_vintages_may_be_named_by_month(load, names):
    assert rows(load(f"date,{names}\n2023Q3,1,2\n", Kind.SERIES, "GDP.csv")) == [
        ("GDP", "2023-07-01", 1, "2024-01-16"),
        ("GDP", "2023-07-01", 2, "2024-04-16"),
    ]


def test_an_index_from_a_price_vendor_is_one_series(load):
    text = "Date,Open,High,Low,Close,Adj Close,Volume\n2020-01-02,1,2,1,12.5,12.4,0\n"
    assert rows(load(text, Kind.SERIES, "VIX.csv")) == [("VIX", "2020-01-02", 12.4)]


@pytest.mark.parametrize(
    "text",
    [
        "observation_date,GDP_20240215,GDP_20231115\n2023Q2,1,1\n2023Q3,2.5,2\n2023Q4,3,\n",
        "DATE,GDP23Q4,GDP24Q1\n2023:Q2,1,1\n2023:Q3,2,2.5\n2023:Q4,#N/A,3\n",
        "date,2023-11-15,2024-02-15\n2023Q2,1,1\n2023Q3,2,2.5\n2023Q4,,3\n",
        "date,GDP,realtime_start_date,realtime_end_date\n2023Q2,1,2023-11-15,\n"
        "2023Q3,2,2023-11-15,2024-02-14\n2023Q3,2.5,2024-02-15,\n2023Q4,3,2024-02-15,\n",
    ],
)
def test_vintages_are_one_series(load, text):
    assert rows(load(text, Kind.SERIES, "GDP.csv")) == [
        ("GDP", "2023-04-01", 1, "2023-11-15"),
        ("GDP", "2023-07-01", 2, "2023-11-15"),
        ("GDP", "2023-07-01", 2.5, "2024-02-15"),
        ("GDP", "2023-10-01", 3, "2024-02-15"),
    ]


def test_punctuation_tells_series_apart(load):
    assert load("date,A.BC,AB.C\n2020,1,2\n", Kind.SERIES).frame["series"].nunique() == 2


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"<stata_dta><header>", "Stata"),
        (b"\0" * 12 + b"\xc2\xea\x81\x60", "SAS"),
        (b"$FL2@(#) IBM SPSS", "SPSS"),
        (b"RDX3\nX\n", "an R file"),
        (b"ARROW1\0\0", "Feather"),
        (b"SQLite format 3\0", "a database"),
        (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        (b'[{"date": "2020"}]', "a JSON list"),
        (b'{"date": "2020"}\n{"date": "2021"}', "JSON Lines"),
        (b'<xbrli:xbrl xmlns="x">', "XBRL"),
    ],
)
def test_other_formats_are_named(refusal, start, name):
    assert name in refusal(start + b"\0" * 40, Kind.SERIES)


def test_periods_across_are_named_where_they_cannot_be_read(refusal):
    text = "ticker,2020-01-02,2020-01-03,2020-01-06\nA,1,2,3\n"
    assert "the periods run across the columns" in refusal(text, Kind.PRICES)
