"""Replies as the services gave them, served again and saved as files."""

import csv
import gzip
import io
import json
from datetime import date

import pytest

from monitor.core.clock import end_of
from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.formats.replies import series_template
from monitor.store.packing import prices
from tests.service.helpers import NOW, SURVEY, TANKAN, fetch, frame_of, known, stored
from tests.service.publishers import KEY, boj_reply, spells_of, zipped

TODAY = NOW.replace(year=2026)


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

    assert fetch(database, "ecb").problems == []
    assert list(known(database, key).values()) == [float(row["OBS_VALUE"]) for row in published]


def test_the_bank_of_japans_recorded_replies_are_data_no_data_and_an_error(
    database, publishers, replies
):
    serve(publishers, "boj", (replies / "boj-api-error_missing_db_http400.json").read_bytes(), 400)
    assert "error M181004E (DB" in fetch(database, "boj").problems[0]
    serve(publishers, "boj", (replies / "boj-api-get_data_code_no_data_m181030i.json").read_bytes())
    assert "no values" in fetch(database, "boj").problems[0]
    assert stored(database) == []

    serve(publishers, "boj", (replies / "boj-api-get_data_code_success.json").read_bytes())
    assert fetch(database, "boj").problems == []
    assert list(known(database, f"CO'{TANKAN[0]}"))[:2] == ["2024-01-01", "2024-04-01"]


def test_the_fdics_exported_failures_are_loaded(database, publishers, shared_data, monkeypatch):
    [path] = (shared_data / "layouts/failures").iterdir()
    publishers.failures = [
        row | {"CERT": int(row["CERT"]) if row["CERT"] else None}
        for row in csv.DictReader(gzip.decompress(path.read_bytes()).decode("latin-1").splitlines())
    ]
    assert fetch(database, "fdic", now=TODAY).problems == []
    failures = frame_of(database, Kind.FAILURES, "fdic-banks").set_index("bank")["date"]
    assert failures["24735"].date() == date(2023, 3, 10)  # Silicon Valley Bank
    assert len(failures) == 4 + 5 + 1  # in 2020, 2023, and 2024 to April


def test_the_published_files_of_fred_the_bond_premium_and_french_are_loaded(
    database, publishers, shared_data
):
    publishers.vintages["UNRATE"] = publishers.vintages[SURVEY]
    serve(publishers, "fred", (shared_data / "inbox/series/UNRATE.csv").read_bytes(), only="UNRATE")
    serve(publishers, "bond-premium", (shared_data / "inbox/series/ebp_csv.csv").read_bytes())
    french = shared_data / "layouts/prices/5_Industry_Portfolios_Daily.csv.gz"
    serve(publishers, "french", zipped(gzip.decompress(french.read_bytes())))

    assert fetch(database, "fred", "bond-premium", "french").problems == []
    assert len(known(database, "UNRATE")) > 900 and len(known(database, "ebp")) > 600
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
