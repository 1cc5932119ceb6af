"""Publishers that refuse, break down or answer with something else."""

import json
import socket
import time
from datetime import date, timedelta

import pytest
import trustme

from monitor.ingest.publishers import PUBLISHERS, client, fred
from monitor.settings import load_settings
from tests.alerts.helpers import server_tls
from tests.service.helpers import (
    FAULTS,
    NOW,
    SURVEY,
    fetch,
    for_a_while,
    known,
    release_credit,
    release_debts,
    release_filings,
    release_returns,
    release_survey,
    status,
    stored,
)
from tests.service.publishers import Publishers

LATER = NOW + timedelta(days=100)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that would have been slept."""
    slept = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds > 0 and slept.append(seconds))
    return slept


def release_news(publishers):
    release_survey(publishers, "2021Q2", date(2021, 5, 3))
    release_filings(publishers, "2020Q4")
    release_returns(publishers, date(2021, 1, 4), date(2021, 1, 29))
    release_debts(publishers, 2020)
    release_credit(publishers, "2019Q3", "2020Q3")


@pytest.mark.parametrize("publisher", PUBLISHERS)
def test_every_failure_is_named_stores_nothing_and_is_made_good_next_time(
    database, publishers, monkeypatch, publisher
):
    fetch(database, publisher)
    before = stored(database)
    release_news(publishers)
    monkeypatch.setenv("MONITOR_DOWNLOADS__ATTEMPTS", "2")
    for name, (fault, words) in FAULTS.items():
        publishers.faults[publisher] = fault
        timeout = "0.05" if name == "silence" else "60"
        monkeypatch.setenv("MONITOR_DOWNLOADS__TIMEOUT_SECONDS", timeout)
        problem = fetch(database, publisher, now=LATER).problems[0]
        assert PUBLISHERS[publisher][0] in problem and words in problem, name
        assert stored(database) == before, name

    publishers.faults.clear()
    monkeypatch.delenv("MONITOR_DOWNLOADS__TIMEOUT_SECONDS")
    assert fetch(database, publisher, now=LATER).problems == []
    assert len(stored(database)) > len(before)


@pytest.mark.parametrize("publisher", PUBLISHERS)
@pytest.mark.parametrize("body", [b'{"message": "Invalid value"}\n', b"[]\n", b"Try later\n"])
def test_a_reply_of_another_form_is_explained(database, publishers, publisher, body):
    publishers.faults[publisher] = lambda handler, _: handler.answer(200, body)
    problems = fetch(database, publisher).problems
    assert problems and not any("a fault in the monitor" in problem for problem in problems)
    assert stored(database) == []


def test_a_table_cut_at_the_end_of_a_line_is_refused(database, publishers):
    fetch(database, "bond-premium")
    before = stored(database)
    publishers.bond_premium = dict.fromkeys(list(publishers.bond_premium)[:-1], 0.5)

    assert "seems cut off" in fetch(database, "bond-premium", now=LATER).problems[0]
    assert stored(database) == before


def test_another_series_than_the_one_asked_for_is_refused(database, publishers):
    publishers.faults["fred"] = lambda at, body: at.answer(200, body.replace(b"FLM", b"FLM_PCH"))
    assert f"no values of {SURVEY}" in fetch(database, "fred").problems[0]
    assert stored(database) == []


@pytest.mark.parametrize("publisher", ["fdic", "world-bank"])
def test_pages_that_repeat_rows_are_refused(database, publishers, publisher):
    publishers.page_size, first = 2, []

    def repeat_the_first_page(handler, body):
        if "REPDTE%3A" in handler.path or "/all/" in handler.path:
            first.append(body)
            return handler.answer(200, first[0])
        return False

    publishers.faults[publisher] = repeat_the_first_page
    assert "rows announced" in fetch(database, publisher).problems[0]
    assert stored(database) == []


def test_retries_wait_longer_each_time_and_then_succeed(database, publishers, monkeypatch, waits):
    monkeypatch.setenv("MONITOR_DOWNLOADS__PAUSE_SECONDS", "0.5")
    publishers.faults["bond-premium"] = for_a_while(status(503), times=3)

    assert fetch(database, "bond-premium").problems == []
    assert [int(wait) for wait in waits if wait >= 2] == [2, 4, 8]


def test_requests_to_a_publisher_are_paced(database, publishers, monkeypatch, waits):
    monkeypatch.setenv("MONITOR_DOWNLOADS__PAUSE_SECONDS", "100")
    fetch(database, "fdic")
    assert len(waits) == len(publishers.requests) - 1 == 4


def test_the_wait_that_a_publisher_asks_for_is_kept(database, publishers, waits):
    publishers.faults["bond-premium"] = for_a_while(status(429, **{"Retry-After": 37}), times=1)
    assert fetch(database, "bond-premium").problems == []
    assert waits == [37]


@pytest.mark.parametrize(
    "fault", [status(403), status(429, **{"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"})]
)
def test_a_refusal_or_a_long_wait_is_not_retried(database, publishers, fault):
    publishers.faults["bond-premium"] = fault
    assert fetch(database, "bond-premium").problems
    assert len(publishers.requests) == 1


@pytest.mark.parametrize("code", [200, 400, 503])
def test_the_bank_of_japans_passing_fault_is_retried_under_any_status(database, publishers, code):
    fault = json.dumps({"STATUS": 503, "MESSAGEID": "M181091S", "MESSAGE": "Busy"}).encode()
    publishers.faults["boj"] = for_a_while(lambda handler, _: handler.answer(code, fault), times=2)
    assert fetch(database, "boj").problems == []
    assert len(publishers.requests) == 2 + 2


def test_one_failing_series_holds_back_no_other_but_an_outage_ends_the_download(
    database, publishers
):
    names = list(fred.wanted(load_settings()))
    publishers.vintages = dict.fromkeys(names, publishers.vintages[SURVEY])
    publishers.faults["fred"] = lambda at, body: SURVEY in at.path and status(500)(at, body)
    assert len(fetch(database, "fred").problems) == 1
    assert known(database, names[-1])

    publishers.faults["fred"] = status(500)
    publishers.requests.clear()
    assert f"left {len(names) - 2} more series" in fetch(database, "fred").problems[-1]
    assert len(publishers.requests) == 2 * 4


def test_a_driver_that_the_bank_of_japan_does_not_have_is_done_without(database, home):
    (home / "monitor.toml").write_text('[sentiment.regions.us.drivers.x]\nseries = "CO\'GONE"')
    assert fetch(database, "boj").problems == []
    (home / "monitor.toml").write_text('downloads.boj_series = ["CO\'GONE"]')
    assert "M181013E" in fetch(database, "boj").problems[0]


def test_fred_without_a_key_is_given_up_after_one_short_silence(database, publishers, monkeypatch):
    monkeypatch.setattr(fred, "KEYLESS_SECONDS", 0.05)
    publishers.faults["fred"] = FAULTS["silence"][0]
    problem, _ = fetch(database, "fred").problems
    assert "no answer within 0.05 seconds" in problem and "MONITOR_FRED_API_KEY" in problem
    assert len(publishers.requests) == 1


def test_a_closed_port_is_reported(database, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setenv("MONITOR_DOWNLOADS__FDIC_URL", address)
        assert "could not connect" in fetch(database, "fdic").problems[0]


def test_a_reply_without_end_is_given_up(database, publishers, monkeypatch):
    def drip(handler, body):
        handler.answer(200, b"", {"Content-Length": 10**6})
        while not publishers.closing.wait(0.01) and handler.connection.send(b"1"):
            pass

    publishers.server.handle_error = lambda *_: None
    publishers.faults["bond-premium"] = drip
    monkeypatch.setattr(client, "TIMEOUTS_IN_A_REPLY", 0.002)
    assert "not complete after" in fetch(database, "bond-premium").problems[0]


def test_an_oversized_reply_is_refused(database, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 100)
    assert "over the limit" in fetch(database, "bond-premium").problems[0]


def test_requests_go_through_the_proxy_in_the_environment(database, publishers, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", publishers.url)
    assert fetch(database, "bond-premium").problems == []
    # Only a proxy is sent the whole address.
    assert publishers.requests == [f"{publishers.url}/bond-premium/ebp_csv.csv"]


def test_an_unusable_proxy_is_explained_without_its_password(database, publishers, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", publishers.url.replace("http://", "ftp://me:secret@"))
    (problem,) = fetch(database, "bond-premium").problems
    assert "proxy variable" in problem and "secret" not in problem


def test_a_certificate_counts_only_if_a_named_authority_signed_it(database, monkeypatch, tmp_path):
    authority, secure = trustme.CA(), Publishers()
    secure.bond_premium = {"2020-01-01": 0.5}
    secure.server.socket = server_tls(authority).wrap_socket(secure.server.socket, server_side=True)
    address = secure.url.replace("http:", "https:")
    monkeypatch.setenv("MONITOR_DOWNLOADS__BOND_PREMIUM_URL", f"{address}/bond-premium/ebp.csv")
    with secure:
        assert "CERTIFICATE_VERIFY_FAILED" in fetch(database, "bond-premium").problems[0]

        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        monkeypatch.setattr(client, "authorities", client.authorities.__wrapped__)
        assert fetch(database, "bond-premium").problems == []
