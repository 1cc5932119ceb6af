"""The views of alerts and records, in a real browser. One server and one home serve them all."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from monitor.alerts.listing import alerts_at
from monitor.core.clock import utc_now
from monitor.settings import load_settings
from monitor.store.database import open_database
from tests.alerts.helpers import PARTS, RULE, SETTINGS, VALUES, Desk, write_survey
from tests.page import browsing
from tests.page.conftest import browser, reader_at  # noqa: F401

TRAP = '<img class="injected" src="injected"> ![](injected) **Bank**'
RULES = RULE.replace("It stood", "{subject} stood") + 'severity = "info"'
BANKS = {"first": [0, 4], "second": [0, 3], TRAP: [0, 2]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Three alerts of the lowest severity, and four datasets that are overdue."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patched:
        patched.delenv("MONITOR_DATABASE_URL", raising=False)
        with open_database(load_settings(home)) as database:
            desk = Desk(database, home)
            desk.now = utc_now() - timedelta(days=1)
            desk.configure(SETTINGS.replace("above = 1", "above = 2") + RULES)
            for number in range(4):
                desk.publish([0], dataset=f"stale{number}", due=date(2019, 1, 1))
            desk.arrive(BANKS, rows=[(PARTS, f"{TRAP}/1", "2000Q2", 1, TRAP)])
            with browsing.served(home) as address:
                yield desk, address


@pytest.fixture
def open_at(served, reader_at):  # noqa: F811
    return lambda path: reader_at(served[1]).open(path)


def alert_of(served, subject):
    [found] = [
        each for each in alerts_at(served[0].database, None) if each.episode.subject == subject
    ]
    return found


def write(reader, name, words):
    reader.tab.get_by_label("Your name").fill(name)
    reader.tab.get_by_label("Comment", exact=True).fill(words)


def acknowledge(reader, then):
    reader.tab.get_by_role("button", name="Acknowledge").click()
    reader.tab.get_by_text(then).wait_for()


def test_a_links_alert_keeps_the_comments_of_two_who_write_at_once(served, open_at):
    path = f"alerts?alert={alert_of(served, TRAP).episode.id}"
    ann, bo = open_at(path), open_at(path)
    assert f"{TRAP} stood at 2.0 in 2000Q2." in ann.text and "describes the present" in ann.text
    acknowledge(ann, then="Give your name")
    write(bo, "Bo", "It is a merger.")
    write(ann, "Ann", TRAP)
    acknowledge(ann, then=f"Ann acknowledged it: {TRAP}")
    acknowledge(bo, then="Bo acknowledged it: It is a merger.")

    assert [each.words for each in alert_of(served, TRAP).remarks] == [TRAP, "It is a merger."]
    expect(bo.tab.get_by_label("Comment", exact=True)).to_be_empty()
    assert ann.tab.locator(".injected").count() == 0
    assert not [url for url in ann.requests if "injected" in url]


def test_overdue_data_does_not_lead_and_a_graver_alert_takes_no_ones_comment(served, open_at):
    reader = open_at("alerts")
    assert "3 alerts are firing, and the first is “Crowded lending” (book)." in reader.text
    assert "Data is overdue for 4 datasets." in reader.text and "first stood" in reader.text
    write(reader, "Ann", "Called them.")
    served[0].arrive(BANKS | {"graver": [0, 9]})
    acknowledge(reader, then="Ann acknowledged it: Called them.")

    assert [len(alert_of(served, each).remarks) for each in ("first", "graver")] == [1, 0]


def test_an_unknown_alert_in_the_address_gives_a_message_and_no_other_alert(open_at):
    said = open_at("alerts?alert=999").text
    assert "“999”, which is not on offer" in said and "stood at" not in said


def test_the_page_shows_the_stored_record_and_says_when_it_is_out_of_date(
    served, open_at, computed, monitor, monkeypatch
):
    home = served[0].home
    monkeypatch.setenv("MONITOR_HOME", str(home))
    (home / "inbox/series").mkdir(parents=True)
    (home / "monitor.toml").write_text(SETTINGS + RULES)  # the page started with another threshold
    write_survey(home, VALUES)
    monitor("refresh")
    monitor("backtest", "high")

    reader = open_at("records")
    assert "the rules came before 1 of 1 events" in reader.text
    assert "16 days replayed · rebuilt from later vintages" in reader.text
    assert "Changed since this backtest: the rules." in reader.text
    expect(reader.tab.locator("td", has_text="235 days").first).to_be_attached()
