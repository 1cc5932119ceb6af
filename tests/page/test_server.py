import os
import socket
import sqlite3
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.datastructures import Headers
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from monitor.errors import SettingsError
from monitor.page.server import HostFilter, check_exposure, listen
from monitor.settings import load_settings
from tests.page.browsing import reading, shared_server

BROKEN_RUN = """INSERT INTO runs (analysis, dataset, purpose, known_at, computed_at, last_load_id,
  input_version, input_digest, settings, code_version, notes)
VALUES ('loans', 'd', 'indicators', 'no date', 'no date', 0, '', '', '{}', '', '[]')"""
NOBODY = 65534
SIGN_IN = """[sign_in]
issuer = "https://login.example"
client_id = "page"
client_secret = "secret"
allowed = ["*@bank.example"]
"""


def settings_of(home, written):
    (home / "monitor.toml").write_text(written)
    return load_settings()


@pytest.fixture(scope="module")
def address():
    return shared_server()[0]


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=120)


def test_the_page_listens_on_loopback_by_default(settings):
    with listen(settings, 0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ('page_address = "0.0.0.0"', "other machines"),
        ('page_address = "::"', "other machines"),
        ('page_url = "https://risk.bank.example"', "other machines"),
        (f'page_url = "http://risk.bank.example"\n{SIGN_IN}', "https://"),
        ('page_user_header = "X-Email"', "needs page_trusted_proxy"),
        ('roles.readers = ["ann@bank.example"]', "who is who"),
        (SIGN_IN.partition("allowed")[0], "admit no one"),
    ],
)
def test_settings_that_would_expose_the_data_are_refused(home, written, advice):
    with pytest.raises(SettingsError, match=advice):
        check_exposure(settings_of(home, written))


@pytest.mark.parametrize("guard", ["page_trusted_proxy = true", SIGN_IN])
def test_a_proxy_or_sign_in_allows_serving_beyond_loopback(home, guard):
    exposed = 'page_address = "0.0.0.0"\npage_url = "https://risk.bank.example/"\n'
    settings = settings_of(home, exposed + guard)
    check_exposure(settings)
    assert settings.page_url == "https://risk.bank.example"


def test_a_port_in_use_is_named(monitor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert (
            f"port {port}: Address already in use" in monitor("ui", "--port", port, exits=1).stderr
        )


@pytest.mark.parametrize(
    ("host", "origin", "admitted"),
    [
        ("localhost:8501", None, True),
        ("[::1]:8501", "http://[::1]:8501", True),
        ("[::1]", None, True),
        ("Risk.Bank.Example", "https://risk.bank.example", True),
        ("localhost:8501", "https://risk.bank.example", True),
        ("localhost:8501", "http://localhost:9000", False),
        ("localhost:8501", "https://other.example", False),
        ("localhost:8501", "null", False),
        ("localhost.other.example:8501", None, False),
        ("", None, False),
    ],
)
def test_the_server_admits_only_the_pages_own_hosts_and_origins(host, origin, admitted):
    hosts = HostFilter(None, {"localhost", "::1", "risk.bank.example"}, "https://risk.bank.example")
    assert (
        hosts.admits(Headers({"host": host} | ({"origin": origin} if origin else {}))) is admitted
    )


def test_the_server_answers_only_to_its_own_name(address):
    assert get(f"{address}/_stcore/health").text == "ok"
    assert "frame-ancestors 'none'" in get(address).headers["content-security-policy"]
    assert get(address, host="other.example").status_code == 403


def test_another_local_site_cannot_open_the_socket(address):
    stream = f"ws://{urlsplit(address).netloc}/_stcore/stream"
    with connect(stream, origin=address, proxy=None, open_timeout=120):
        pass
    with pytest.raises(InvalidStatus, match="403"):
        connect(stream, origin="http://localhost:1", proxy=None)


def connected_as(user, address):
    """A socket belongs to the account that made it, whoever uses it afterwards."""
    os.seteuid(user)
    try:
        connection = socket.socket()
    finally:
        os.seteuid(0)
    connection.connect((urlsplit(address).hostname, urlsplit(address).port))
    return connection


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="takes root to be another user")
@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-For": "127.0.0.1"}])
def test_without_sign_in_another_account_of_the_machine_is_refused(address, headers):
    stream = f"ws://{urlsplit(address).netloc}/_stcore/stream"
    with connect(
        stream, sock=connected_as(0, address), additional_headers=headers, open_timeout=120
    ):
        pass
    with pytest.raises(InvalidStatus, match="403"):
        connect(stream, sock=connected_as(NOBODY, address), additional_headers=headers)
    with connected_as(NOBODY, address) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\nAccept: text/html\r\n\r\n")
        assert b"only to the account that runs it" in connection.makefile("rb").read()


def test_the_server_makes_the_folders_that_the_empty_page_names():
    assert (shared_server()[2] / "inbox/loans").is_dir()


def test_a_fault_goes_to_the_log_and_not_to_the_reader(home, database):
    with sqlite3.connect(home / "monitor.sqlite") as connection:
        connection.execute(BROKEN_RUN)
    with pytest.raises(AssertionError, match="Traceback"), reading(home) as reader:
        shown = reader.open().text
    assert shown and not any(detail in shown for detail in ("Traceback", ".py", "no date"))
