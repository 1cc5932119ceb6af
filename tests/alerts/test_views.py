"""The views of alerts and records, in a real browser."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from monitor.alerts.listing import alerts_at
from monitor.core.clock import utc_now
from tests.alerts.helpers import PARTS, RULE, SETTINGS, VALUES, write_survey
from tests.page import browsing

TRAP = '<img class="injected" src="injected"> ![](injected) **Bank**'


pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="Chromium is not installed")


def test_the_link_in_a_message_opens_its_alert_which_a_reader_can_acknowledge(desk, home):
    desk.now = utc_now() - timedelta(days=1)
    desk.configure(RULE.replace("It stood", "{subject} stood"))
    desk.arrive({"first": [0, 3], TRAP: [0, 2]}, rows=[(PARTS, f"{TRAP}/1", "2000Q2", 1, TRAP)])
    [wanted] = [each.id for each in desk.episodes() if each.subject == TRAP]
    with browsing.served(home) as address, browsing.chromium() as browser:
        reader = browsing.Reader(browser, address).open(f"alerts?alert={wanted}")
        assert f"{TRAP} stood at 2.0 in 2000Q2." in reader.text
        acknowledge = reader.tab.get_by_role("button", name="Acknowledge")
        reader.act(acknowledge.click)
        assert "Give your name" in reader.text
        reader.tab.get_by_label("Your name").fill("Ann")
        reader.tab.get_by_label("Comment", exact=True).fill(TRAP)
        acknowledge.click()
        reader.tab.get_by_text(f"Ann acknowledged it: {TRAP}").wait_for()
        assert reader.tab.locator(".injected").count() == 0
    assert reader.faults == [] and not [url for url in reader.requests if "injected" in url]
    seen = [each.episode.id for each in alerts_at(desk.database, None) if each.acknowledgement]
    assert seen == [wanted]


def test_the_page_shows_the_stored_record_and_says_when_it_is_out_of_date(computed, home, monitor):
    write_survey(home, VALUES)
    monitor("refresh")
    monitor("backtest")
    (home / "monitor.toml").write_text(SETTINGS.replace("above = 1", "above = 2"))
    with browsing.served(home) as address, browsing.chromium() as browser:
        reader = browsing.Reader(browser, address).open("records")
        assert "16 days replayed · rebuilt from later vintages" in reader.text
        assert "Changed since this backtest: the rules." in reader.text
        expect(reader.tab.locator("td", has_text="235 days").first).to_be_attached()
    assert reader.faults == []
