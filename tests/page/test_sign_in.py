import re
from datetime import UTC, datetime
from threading import Thread
from types import SimpleNamespace

import pytest

from monitor.page.access import user_of
from monitor.settings.service import PageSettings, SignIn
from tests.alerts.helpers import MailCatcher, free_port
from tests.briefing.helpers import RULE, secret_book
from tests.core.helpers import write, write_book
from tests.page.browsing import Reader, run_monitor, served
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
    claims = {"is_logged_in": True, "iat": NOW.timestamp()} | claims
    user = user_of(PageSettings(sign_in=RULES), claims, NOW)
    assert expected == ("signed out" if user is None else "admitted" if user.roles else "refused")


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    """A page behind sign-in, and the mail that its first refresh sent."""
    home, mailbox, port = tmp_path_factory.mktemp("signed"), MailCatcher().start(), free_port()
    page_url = f"http://127.0.0.1:{port}/risk"
    mail = f'mail_to = "karl@bank.example"\nsmtp_url = "smtp://127.0.0.1:{mailbox.port}"'
    write(home / "monitor.toml", f'page_url = "{page_url}"\n{mail}\n{RULE}')
    write_book(home, secret_book([2020, 2021]))
    run_monitor(home, "refresh")
    mailbox.stop()
    rules = {"issuer": provider.issuer, "client_id": CLIENT, "client_secret": SECRET}
    settings = {f"sign_in__{name}": value for name, value in rules.items()}
    with served(home, port, sign_in__allowed='["karl@bank.example"]', **settings) as address:
        yield SimpleNamespace(address=address, home=home, mail=mailbox.take())


@pytest.fixture(scope="module")
def one_tab(browser, site):
    shared = Reader(browser, site.address)
    yield shared
    shared.tab.context.close()


@pytest.fixture
def reader(one_tab):
    one_tab.tab.context.clear_cookies()
    yield one_tab
    assert one_tab.faults == []


def sign_in(reader, provider, email, path):
    provider.email = email
    reader.open(path).button("Sign in").click()
    reader.button("Sign out").wait_for()
    return reader


def test_a_stranger_sees_nothing_on_any_view(reader):
    reader.open("loans")
    for view in reader.views():
        reader.go_to(view)
        assert reader.text.partition("confidential data.")[2].strip() == "Sign in", view


def test_a_mailed_link_leads_through_sign_in_to_its_alert(reader, site, provider):
    text = site.mail[0].get_body(("plain",)).get_content()
    link = re.search(r"http\S+alert=\d+", text[text.index("Secret/3 stands out") :])[0]
    sign_in(reader, provider, "karl@bank.example", link.removeprefix(f"{site.address}/"))
    reader.tab.get_by_role("heading", name="Secret/3 stands out").wait_for()
    assert reader.tab.url == link

    reader.open("editions").act(reader.button("Save draft").click)
    reader.tab.frame_locator("iframe").get_by_text("Draft by karl@bank.example").wait_for()
    assert reader.tab.get_by_role("textbox", name="Your name").count() == 0

    reader.button("Sign out").click()
    reader.button("Sign in").wait_for()
    assert "Secret" not in reader.open(link.removeprefix(f"{site.address}/")).text
    assert SECRET not in (site.home / "ui.log").read_text()


def test_someone_signed_in_but_not_listed_is_refused(reader, provider):
    sign_in(reader, provider, "bea@bank.example", "alerts")
    reader.tab.get_by_text("bea@bank.example is not on the list").wait_for()
    assert "Secret" not in reader.text
