import socket
from datetime import UTC, datetime
from threading import Thread

import pytest

from monitor.page.frame import access_of
from monitor.settings.page import SignIn
from tests.page.browsing import served
from tests.page.provider import CLIENT, SECRET, Provider

NOW = datetime(2030, 1, 1, tzinfo=UTC)
RULES = SignIn(
    issuer="https://login.example",
    client_id=CLIENT,
    client_secret=SECRET,
    allowed=["Karl@bank.example", "*@ministry.example"],
)


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"email": "karl@BANK.example"}, "admitted"),
        ({"email": "anyone@ministry.example", "email_verified": "true"}, "admitted"),
        ({"email": "bea@bank.example"}, "refused"),
        ({"email": "bea@sub.ministry.example"}, "refused"),
        ({"email": "bea@other.example@ministry.example"}, "refused"),
        ({"email": "\N{KELVIN SIGN}arl@bank.example"}, "refused"),
        ({"email": "karl@bank.example", "email_verified": False}, "refused"),
        ({}, "refused"),
        ({"email": "karl@bank.example", "is_logged_in": False}, "signed out"),
        ({"email": "karl@bank.example", "iat": NOW.timestamp() - 13 * 3600}, "signed out"),
    ],
)
def test_only_a_fresh_verified_and_listed_address_is_admitted(claims, expected):
    assert (
        access_of(RULES, {"is_logged_in": True, "iat": NOW.timestamp()} | claims, NOW) == expected
    )


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def address(demo_home, provider):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    rules = {"issuer": provider.issuer, "client_id": CLIENT, "client_secret": SECRET}
    settings = {f"sign_in__{name}": value for name, value in rules.items()}
    settings |= {"sign_in__allowed": '["karl@bank.example"]'}
    with served(demo_home, port, page_url=f"http://127.0.0.1:{port}/risk", **settings) as address:
        yield address


def signed_in(reader, provider, email):
    provider.email = email
    reader.open().tab.get_by_role("button", name="Sign in").click()
    reader.tab.get_by_role("button", name="Sign out").wait_for()
    return reader.open("data")


def test_a_stranger_sees_nothing_on_any_view(reader_at, address):
    reader = reader_at(address).open("loans")
    for view in reader.views():
        reader.go_to(view)
        assert reader.text.partition("confidential data.")[2].strip() == "Sign in", view


def test_a_listed_reader_signs_in_reads_and_signs_out(reader_at, address, provider, demo_home):
    reader = signed_in(reader_at(address), provider, "karl@bank.example")
    assert "Each dataset's state" in reader.text
    reader.tab.get_by_role("button", name="Sign out").click()
    reader.tab.get_by_role("button", name="Sign in").wait_for()
    assert "Each dataset's state" not in reader.open("data").text
    assert SECRET not in (demo_home / "ui.log").read_text()


def test_someone_signed_in_but_not_listed_is_refused(reader_at, address, provider):
    reader = signed_in(reader_at(address), provider, "bea@bank.example")
    assert "bea@bank.example is not on the list" in reader.text
    assert "Each dataset's state" not in reader.text
