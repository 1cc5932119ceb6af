"""What each publisher brings, and that a second download asks only for what is new."""

import json
import shutil
from datetime import date, timedelta
from math import log1p

import pytest

from monitor.ingest.publishers import PUBLISHERS, fdic
from monitor.kinds import Kind
from monitor.store.loads import list_loads
from monitor.store.packing import loans, prices
from tests.service.helpers import (
    ECB_SURVEY,
    NOW,
    SURVEY,
    TANKAN,
    fetch,
    for_a_while,
    frame_of,
    known,
    quarters,
    release_credit,
    release_debts,
    release_filings,
    release_returns,
    status,
    stored,
)
from tests.service.publishers import LOAN_SERIES

LATER = NOW + timedelta(days=7)


def test_every_series_is_stored_as_published(each_database, database, publishers):
    publishers.page_size = 2
    assert fetch(database, "fred", "bond-premium", "ecb", "boj").problems == []

    survey = publishers.vintages[SURVEY]["2021-02-05"]
    assert len(survey) == 5
    assert known(database, SURVEY) == known(database, ECB_SURVEY) == survey
    assert known(database, "ebp") == publishers.bond_premium
    tankan = dict(zip(survey, publishers.boj[TANKAN[0]].values(), strict=True))
    assert known(database, f"CO'{TANKAN[0]}") == tankan


def test_the_bis_gives_every_country_under_the_keys_of_its_own_files(database, publishers):
    release_credit(publishers, "2019Q3", "2020Q2", countries=["ES"])
    assert fetch(database, "bis").problems == []
    assert len(publishers.bis) == 10
    for key, values in publishers.bis.items():
        assert list(known(database, key).values()) == list(values.values())

    release_credit(publishers, "2019Q3", "2020Q1")
    assert "seems cut off" in fetch(database, "bis", now=LATER).problems[0]


def test_a_second_download_moves_no_data_and_loads_nothing(database, publishers):
    fetch(database, *PUBLISHERS)
    before = stored(database)
    publishers.requests.clear()

    report = fetch(database, *PUBLISHERS, now=LATER)

    assert (report.done, report.problems, stored(database)) == ([], [], before)
    assert publishers.unchanged == 9  # FRED, the bond premium, the ECB, French, the BIS five times
    assert len(publishers.asked("/fdic/financials")) == 1
    assert not publishers.asked("counterpart-area/all")


def test_a_lost_folder_of_downloads_is_fetched_again_and_revises_nothing(database, home):
    fetch(database, *PUBLISHERS)
    before = stored(database)
    shutil.rmtree(home / "downloads")

    assert fetch(database, *PUBLISHERS, now=LATER).problems == []
    assert stored(database) == before


def test_a_database_restored_from_before_a_download_gets_it_from_the_copies(home, publishers):
    from monitor.settings import load_settings
    from monitor.store.database import open_database

    with open_database(load_settings()) as database:
        fetch(database, *PUBLISHERS)
        before = stored(database)
    (home / "monitor.sqlite").unlink()
    with open_database(load_settings()) as database:
        fetch(database, *PUBLISHERS)
        assert stored(database) == before
    assert publishers.unchanged == 9


def test_a_series_that_a_user_names_is_fetched_and_a_private_name_is_sent_nowhere(
    database, publishers, home
):
    (home / "monitor.toml").write_text(
        '[downloads]\nfred_series = ["T10Y2Y"]\n'
        '[sentiment.regions.us.drivers.ours]\nseries = "WATCHLIST"\n'
        '[sentiment.regions.us.drivers.rate]\nseries = "FM.M.U2.EUR.RT"\n'
    )
    publishers.vintages["T10Y2Y"] = {"2021-01-05": {"2021-01-04": 0.82, "2021-01-05": 0.83}}
    publishers.ecb["FM.M.U2.EUR.RT"] = {"2020-11": -0.5, "2020-12": -0.6}

    assert fetch(database, *PUBLISHERS).problems == []
    assert known(database, "T10Y2Y") == {"2021-01-04": 0.82, "2021-01-05": 0.83}
    assert known(database, "FM.M.U2.EUR.RT") == {"2020-11-01": -0.5, "2020-12-01": -0.6}
    assert not publishers.asked("WATCHLIST")


def test_a_missing_survey_fails_but_a_driver_fails_only_if_it_once_was_there(database, publishers):
    publishers.vintages["UNRATE"] = publishers.vintages[SURVEY]
    assert fetch(database, "fred").problems == []
    publishers.vintages.clear()

    assert fetch(database, "fred").problems == [
        f"Downloading from FRED: {name}: answered 404 Not Found" for name in (SURVEY, "UNRATE")
    ]


def test_a_plain_refresh_asks_no_publisher(monitor, publishers):
    monitor("refresh")
    assert publishers.requests == []


def test_filings_come_page_by_page_and_can_be_kept_to_large_banks(
    database, publishers, monkeypatch
):
    monkeypatch.setenv("MONITOR_DOWNLOADS__FDIC_MINIMUM_ASSETS", "1000000")
    publishers.page_size = 2
    publishers.filings.append(publishers.filings[0] | {"CERT": 99, "ASSET": 999_999})

    assert fetch(database, "fdic").problems == []
    rows = stored(database, "balance-sheets")
    expected = {
        (str(bank), quarter) for bank in (1, 2, 3) for quarter in quarters("2020Q1", "2020Q3")
    }
    assert {(row.subject, row.period) for row in rows} == expected
    first = rows[0]
    assert (first.dataset, first.label, first.value) == ("fdic-banks", 'Simulated "Bank", 1', 61e6)


def test_a_new_release_brings_its_quarter_and_two_years_of_amendments(database, publishers):
    for quarter in quarters("2020Q4", "2022Q1"):
        release_filings(publishers, quarter)
    then = NOW.replace(year=2022, month=9)
    fetch(database, "fdic", now=then)
    publishers.filings[-1]["ASSET"] += 1000
    release_filings(publishers, "2022Q2")
    publishers.requests.clear()

    report = fetch(database, "fdic", now=then + timedelta(days=7))

    assert "3 added, 1 revised" in report.done[0]
    assert len(publishers.asked("REPDTE:")) == 8
    assert not publishers.asked("REPDTE:20200630")


def test_an_item_that_the_fdic_stops_giving_is_not_taken_for_zero(database, publishers):
    for filing in publishers.filings:
        del filing["LNCI"]
    assert "no bank has LNCI in 2020Q1" in fetch(database, "fdic").problems[0]
    assert stored(database) == []


def test_returns_are_stored_from_the_first_year_on(database, publishers, monkeypatch):
    monkeypatch.setenv("MONITOR_DOWNLOADS__FRENCH_FIRST_YEAR", "2021")
    release_returns(publishers, date(2021, 1, 4), date(2021, 1, 8))

    assert fetch(database, "french").problems == []
    frame = prices.unpack(stored(database, "prices")).query("ticker == 'IND1'")
    published = [log1p(round(row[1], 2) / 100) for row in publishers.returns.values()][-5:]
    assert frame["log_return"].tolist() == pytest.approx(published)


def test_debts_are_summed_over_their_kinds_without_pooled_creditors(database, publishers):
    publishers.page_size = 7
    publishers.debts["D00", LOAN_SERIES[0], "000", 2025] = 5  # a projection

    assert fetch(database, "world-bank").problems == []
    frame = loans.unpack(stored(database, "loans"))
    amounts = frame.set_index(["period", "lender", "borrower"])["amount"].to_dict()
    assert amounts == {
        (str(year), f"Lender {creditor}", f"Country {debtor}"): sum(
            publishers.debts[debtor, series, creditor, year] for series in LOAN_SERIES[:2]
        )
        for year in (2018, 2019)
        for creditor in ("000", "001")
        for debtor in ("D00", "D01")
    }


def test_a_creditor_dropped_from_a_new_release_is_withdrawn(database, publishers):
    fetch(database, "world-bank")
    publishers.debts = {key: debt for key, debt in publishers.debts.items() if key[2] != "001"}
    release_debts(publishers, 2020, creditors=1)

    fetch(database, "world-bank", now=LATER)
    assert known(database, "Lender 001", LATER) == {}
    assert list(known(database, "Lender 000", LATER)) == ["2018", "2019", "2020"]


@pytest.mark.parametrize(
    ("publisher", "breaks_at", "first_part"),
    [("world-bank", "/D01/", "/D00/series/DT.DOD.BLAT.CD;"), ("fdic", "20200930", "20200331")],
)
def test_a_broken_off_dataset_loads_nothing_and_goes_on_from_where_it_stopped(
    database, publishers, publisher, breaks_at, first_part
):
    refusal = for_a_while(status(403), times=1)
    publishers.faults[publisher] = lambda at, body: breaks_at in at.path and refusal(at, body)

    assert fetch(database, publisher).problems
    assert stored(database) == []
    assert fetch(database, publisher).problems == []
    assert stored(database)
    assert len(publishers.asked(first_part)) == 1


def test_debts_of_two_releases_are_never_mixed(database, publishers):
    def publish_meanwhile(handler, body):
        if "/D00/" in handler.path and "/all/" in handler.path:
            publishers.release = "the next"

    publishers.faults["world-bank"] = publish_meanwhile
    assert "a new release appeared" in fetch(database, "world-bank").problems[0]
    assert stored(database) == []


def test_every_bank_comes_with_its_borrowing_and_further_items_where_filed(database, publishers):
    small = {
        name: round(amount / 1000)
        for name, amount in publishers.filings[-1].items()
        if name.isupper() and name not in ("CERT", "REPDTE", "NAMEFULL")
    }
    further = {"CERT": 99, "NAMEFULL": "Small", "BRO": 700, "TRADEL": 300, "STALP": "IA"}
    publishers.filings.append(publishers.filings[-1] | small | further)

    assert fetch(database, "fdic").problems == []
    filings = frame_of(database, Kind.BALANCE_SHEETS, "fdic-banks")
    [bank] = filings.query("bank == '99'").itertuples()
    assert (bank.brokered_deposits, bank.trading_liabilities, bank.state) == (700, 300, "IA")
    assert filings.query("period == '2020Q1'")["trading_liabilities"].isna().all()


def test_filings_that_were_stored_with_fewer_items_are_read_again_and_raise_no_alert(
    monitor, database, publishers, home, mail, monkeypatch
):
    (home / "monitor.toml").write_text(f"[downloads]\nskip = {[*PUBLISHERS.keys() - {'fdic'}]}")
    for filing in publishers.filings:
        filing |= {"OTHBOR": filing["ASSET"] // 20, "TRADEL": filing["ASSET"] // 50, "BRO": 700}
    needed, _ = fdic.fields_read()
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(fdic, "fields_read", lambda: (needed, []))
        monitor("refresh", "--download")
    mail.take()

    monitor("refresh", "--download")
    with database.reading() as connection:
        assert [each.is_reread for each in list_loads(connection)] == [False, True]
    filings = frame_of(database, Kind.BALANCE_SHEETS, "fdic-banks")
    assert len(filings) == 9 and (filings["trading_liabilities"] > 0).all()
    assert mail.take() == []


def test_the_fdic_key_is_sent_and_kept_out_of_messages(database, publishers, monkeypatch):
    monkeypatch.setenv("MONITOR_FDIC_API_KEY", "secret-key\n")
    assert fetch(database, "fdic").problems == []
    asked = [request for request in publishers.requests if "fdic" in str(request)]
    assert asked and all("secret-key" in str(request) for request in asked)
    monkeypatch.setenv("MONITOR_DOWNLOADS__FDIC_URL", f"{publishers.url}/nowhere")
    problems = fetch(database, "fdic").problems
    assert problems and "secret-key" not in str(problems)


def test_closed_banks_are_failures_and_assisted_ones_are_not(database, publishers):
    publishers.failures = [
        {"CERT": 1, "FAILDATE": "2/5/2021", "RESTYPE": "FAILURE"},
        {"CERT": 2, "FAILDATE": "11/23/2020", "RESTYPE": "ASSISTANCE"},
        {"CERT": None, "FAILDATE": "4/19/1934", "RESTYPE": "FAILURE"},
    ]
    assert fetch(database, "fdic").problems == []
    [failure] = frame_of(database, Kind.FAILURES, "fdic-banks").itertuples()
    assert (failure.bank, failure.date.date()) == ("1", date(2021, 2, 5))


def test_a_broken_list_of_failures_holds_back_no_filing(database, publishers):
    publishers.failures = [{"CERT": 1, "FAILDATE": "soon", "RESTYPE": "FAILURE"}]
    [problem] = fetch(database, "fdic").problems
    assert "failures" in problem and "FAILDATE" in problem and stored(database, "balance-sheets")


def test_the_ecbs_other_aggregate_is_a_series_of_its_own_and_either_one_will_do(
    database, publishers
):
    fallback = ECB_SURVEY.replace("BWFNET", "WFNET")
    publishers.ecb[fallback] = {"2021-Q1": 7.5}
    assert fetch(database, "ecb").problems == []
    first_choice = known(database, ECB_SURVEY)

    del publishers.ecb[ECB_SURVEY]
    publishers.ecb[fallback]["2021-Q2"] = 8.5
    april = NOW.replace(month=4)
    assert fetch(database, "ecb", now=april).problems == []
    assert known(database, fallback, april) == {"2021-01-01": 7.5, "2021-04-01": 8.5}
    assert known(database, ECB_SURVEY) == first_choice != {}

    publishers.ecb.clear()
    assert fetch(database, "ecb", now=april).problems == [
        f"Downloading from the ECB: {fallback}: answered 404 Not Found"
    ]


XML_ERROR = (
    b'\xef\xbb\xbf<?xml version="1.0" encoding="utf-8"?><wb:error xmlns:wb="http://www.worldbank.org">'
    b'<wb:message id="160" key="Data not found.">Not valid</wb:message></wb:error>'
)
JSON_ERROR = b'[{"message":[{"id":"120","key":"Invalid value","value":"Not valid"}]}]'


def placeholder(body):
    empty = {"variable": [{"concept": None, "id": None, "value": None}] * 4, "value": None}
    return json.dumps(json.loads(body) | {"total": 1, "source": {"data": [empty]}}).encode()


@pytest.mark.parametrize(
    ("code", "reply"),
    [
        (200, placeholder),
        (200, lambda _: XML_ERROR),
        (400, lambda _: XML_ERROR),
        (200, lambda _: JSON_ERROR),
    ],
)
def test_a_debtor_that_brings_nothing_blocks_no_other_and_keeps_its_earlier_debts(
    database, publishers, code, reply
):
    def borrowers():
        book = frame_of(database, Kind.LOANS, "sovereign-debt")
        return book.groupby("borrower", observed=True)["period"].agg(set).map(max).to_dict()

    def break_for(debtor):
        publishers.faults["world-bank"] = lambda at, body: (
            debtor in at.path and at.answer(code, reply(body))
        )

    break_for("/D00/")
    assert fetch(database, "world-bank").problems == []
    assert borrowers() == {"Country D01": "2019"}
    release_debts(publishers, 2020)
    break_for("/D01/")
    assert fetch(database, "world-bank", now=LATER).problems == []
    assert borrowers() == {"Country D00": "2020", "Country D01": "2019"}
    release_debts(publishers, 2020, debtors=3)
    break_for("/all/")
    assert "3 of 3 debtors brought nothing" in fetch(database, "world-bank", now=LATER).problems[0]


def test_skipped_publishers_are_never_asked_and_freds_terms_are_told_at_first(
    monitor, publishers, home
):
    (home / "monitor.toml").write_text(f"[downloads]\nskip = {list(PUBLISHERS)[1:]}")
    first, second = (monitor("refresh", "--download").stderr for _ in range(2))
    assert publishers.requests == publishers.asked("/fred/") != []
    assert "not endorsed" in first and "not endorsed" in second
    assert "restrict storing" in first and "restrict storing" not in second
