"""Replies as the services gave them, served again and saved as files."""

import csv
import gzip
import io
import json
import shutil
from datetime import date

import pandas as pd
import pytest

from monitor.core.clock import end_of
from monitor.errors import InputError
from monitor.ingest.publishers.fred import FRED_SERIES
from monitor.kinds import Kind
from monitor.sources.formats.replies import series_template
from monitor.sources.reading import read
from monitor.store.packing import prices
from tests.service.helpers import NOW, SURVEY, TANKAN, THOROUGH, fetch, frame_of, known, stored
from tests.service.publishers import KEY, LOAN_SERIES, boj_reply, spells_of, zipped

TODAY = NOW.replace(year=2026, month=12)


@pytest.fixture
def replies(shared_data):
    return shared_data / "layouts" / "replies"


def serve(publishers, publisher, content, status=200, only=""):
    publishers.faults[publisher] = lambda at, _: only in at.path and at.answer(status, content)


def rows(reply, name="GDP"):
    table = series_template(json.dumps(reply).encode(), name).decode()
    return [tuple(row.values()) for row in csv.DictReader(io.StringIO(table))]


def fred_reply(vintages, first, last, **more):
    spells = spells_of(vintages, first, last)
    window = {"realtime_start": first, "realtime_end": last}
    return {**window, "count": len(spells), "observations": spells, **more}


def test_freds_recorded_vintages_are_known_on_their_days(
    database, publishers, replies, monkeypatch
):
    monkeypatch.setenv("MONITOR_FRED_API_KEY", KEY)
    content = (replies / "fred-api-gdp-all-vintages.json").read_bytes()
    spells = json.loads(content)["observations"]
    days = sorted({spell["realtime_start"] for spell in spells})
    monkeypatch.setenv("MONITOR_SENTIMENT__REGIONS__US__ENABLED", "false")
    monkeypatch.setenv("MONITOR_DOWNLOADS__FRED_SERIES", '["GDP"]')
    publishers.vintages["GDP"] = {day: {} for day in days}
    serve(publishers, "fred", content, only="/observations")

    assert fetch(database, "fred", now=TODAY).problems == []
    for day in days[::20]:
        current = [s for s in spells if s["realtime_start"] <= day <= s["realtime_end"]]
        expected = {s["date"]: float(s["value"]) for s in current if s["value"] != "."}
        assert known(database, "GDP", end_of(date.fromisoformat(day))) == expected


def test_the_ecbs_recorded_reply_is_loaded(database, publishers, replies, monkeypatch):
    content = (replies / "ecb-bls-standards.csv").read_bytes()
    published = list(csv.DictReader(io.StringIO(content.decode())))
    key = published[0]["KEY"]
    monkeypatch.setenv("MONITOR_DOWNLOADS__ECB_SERIES", json.dumps([key]))
    publishers.ecb[key] = {}
    serve(publishers, "ecb", content, only=key.removeprefix("BLS."))

    assert fetch(database, "ecb", now=TODAY).problems == []
    assert list(known(database, key, TODAY).values()) == [
        float(row["OBS_VALUE"]) for row in published
    ]


def test_the_bank_of_japans_recorded_replies_are_data_no_data_and_an_error(
    database, publishers, replies
):
    serve(publishers, "boj", (replies / "boj-api-error_missing_db_http400.json").read_bytes(), 400)
    assert "error M181004E (DB" in fetch(database, "boj").problems[0]
    serve(publishers, "boj", (replies / "boj-api-get_data_code_no_data_m181030i.json").read_bytes())
    assert "no values" in fetch(database, "boj").problems[0]
    assert stored(database) == []

    serve(publishers, "boj", (replies / "boj-api-get_data_code_success.json").read_bytes())
    assert fetch(database, "boj", now=TODAY).problems == []
    assert list(known(database, f"CO'{TANKAN[0]}", TODAY))[:2] == ["2024-01-01", "2024-04-01"]


def test_the_fdics_exported_failures_are_loaded(database, publishers, shared_data, monkeypatch):
    [path] = (shared_data / "layouts/failures").iterdir()
    publishers.failures = [
        row | {"CERT": int(row["CERT"]) if row["CERT"] else None}
        for row in csv.DictReader(gzip.decompress(path.read_bytes()).decode("latin-1").splitlines())
    ]
    assert fetch(database, "fdic", now=TODAY).problems == []
    failures = frame_of(database, Kind.FAILURES, "fdic-banks").set_index("bank")["date"]
    assert failures["24735"].date() == date(2023, 3, 7)  # written "3/7/2023", month first
    assert len(failures) == 4 + 5 + 1  # in 2020, 2023, and 2024 to April


def test_the_published_files_of_fred_the_bond_premium_and_french_are_loaded(
    database, publishers, shared_data
):
    publishers.vintages["UNRATE"] = publishers.vintages[SURVEY]
    serve(publishers, "fred", (shared_data / "inbox/series/UNRATE.csv").read_bytes(), only="UNRATE")
    serve(publishers, "bond-premium", (shared_data / "inbox/series/ebp_csv.csv").read_bytes())
    french = shared_data / "layouts/prices/5_Industry_Portfolios_Daily.csv.gz"
    serve(publishers, "french", zipped(gzip.decompress(french.read_bytes())))

    assert fetch(database, "fred", "bond-premium", "french", now=TODAY).problems == []
    assert len(known(database, "UNRATE", TODAY)) > 900 and len(known(database, "ebp", TODAY)) > 600
    returns = prices.unpack(stored(database, "prices"))
    assert returns["ticker"].nunique() == 5 and not returns.duplicated(["ticker", "date"]).any()
    assert returns["date"].min().date() == date(1990, 1, 2)


@pytest.mark.parametrize(
    ("name", "added"),
    [("fred-api-gdp.json", "311 added"), ("boj-api-get_data_code_success.json", "16 added")],
)
def test_a_recorded_reply_loads_as_a_file(monitor, replies, name, added):
    assert added in monitor("load", "series", replies / name).stderr


def test_a_saved_reply_of_vintages_loads_as_what_was_known_when(monitor, database, tmp_path):
    vintages = {"2020-04-29": {"2020-01-01": 1.5}, "2020-05-28": {"2020-01-01": 2.5}}
    (tmp_path / "GDP.json").write_text(json.dumps(fred_reply(vintages, "1776-07-04", "9999-12-31")))
    monitor("load", "series", tmp_path / "GDP.json")

    assert known(database, "GDP", end_of(date(2020, 5, 1))) == {"2020-01-01": 1.5}
    assert known(database, "GDP") == {"2020-01-01": 2.5}


def test_a_saved_reply_of_changes_is_not_named_as_the_level():
    reply = fred_reply({"2020-04-29": {"2020-01-01": 1.5}}, "2021-01-01", "2021-01-01", units="pch")
    assert rows(reply) == rows(reply, "GDP_PCH") == [("GDP_PCH", "2020-01-01", "1.5")]


@pytest.mark.parametrize(
    ("frequency", "stamp", "period"),
    [
        ("QUARTERLY", 202402, "2024Q2"),
        ("MONTHLY", 202402, "2024-02"),
        ("SEMIANNUAL", 202402, "2024Q4"),
        ("SEMIANNUAL(SEP)", 202401, "2024Q3"),
        ("SEMIANNUAL(SEP)", 202402, "2025Q1"),
        ("ANNUAL", 2024, "2024"),
        ("ANNUAL(MAR)", 2024, "2025Q1"),
        ("WEEKLY(MONDAY)", 20240205, "2024-02-05"),
        ("DAILY", 20240229, "2024-02-29"),
    ],
)
def test_the_bank_of_japans_stamp_is_read_by_its_frequency(frequency, stamp, period):
    assert rows(boj_reply("X", frequency, {stamp: 3})) == [("CO'X", period, "3.0")]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"error_code": 400, "error_message": f"Bad key {KEY}"}, "FRED's report of an error"),
        ({"STATUS": 400, "MESSAGEID": "M181004E", "MESSAGE": "No DB"}, "error M181004E"),
        (boj_reply("X", "QUARTERLY", {202401: None}), "no values"),
        (fred_reply({}, "2021-01-01", "2021-01-01", count=5), "one page, with 0 of 5"),
        ({"realtime_start": "2021-01-01"}, "unexpected form at realtime_end"),
        ({"data": []}, "no reply of FRED or the Bank of Japan"),
    ],
)
def test_a_saved_reply_without_whole_data_is_refused_with_its_cause(reply, cause):
    with pytest.raises(InputError, match=cause):
        rows(reply)


# The real inbox's data, served in the publishers' forms, against the same data read as files.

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
def test_downloads_without_a_key_fill_the_analyses_as_the_files_do(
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
