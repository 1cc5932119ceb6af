"""How people handle alerts: by `monitor alerts`, in `monitor status` and on the page."""

import json
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from monitor.alerts.listing import alerts_at
from monitor.core.clock import utc_now
from tests.alerts.helpers import PARTS, RULE, SETTINGS, VALUES, text_of, write_survey
from tests.page import browsing


@pytest.fixture
def desk(desk):
    """On the clock of the commands and the page, and just behind it."""
    desk.now = utc_now() - timedelta(minutes=1)
    return desk


def listed(monitor, *options):
    return json.loads(monitor("alerts", "list", "--format", "json", *options).stdout)


def test_acknowledgements_and_comments_stay_with_their_alert(each_database, desk, monitor):
    desk.arrive({"a": [3], "b": [2]})
    monitor("alerts", "ack", 1, "--by", "Ann", "--comment", "Called them.")
    monitor("alerts", "comment", 1, "It's a merger; no action", "--by", "Bo")
    desk.arrive({"a": [3, 4], "b": [2, 0]})
    [alert] = listed(monitor)
    assert (alert["id"], alert["value"], alert["acknowledged"]) == (1, 4, True)
    assert [each["author"] for each in alert["remarks"]] == ["Ann", "Bo"]
    assert [each["acknowledged"] for each in listed(monitor, "--all")] == [True, False]
    assert "Bo wrote: It's a merger; no action" in monitor("alerts", "show", 1).stdout
    assert "acknowledged by Ann" in monitor("status").stdout


def test_a_wrong_id_acknowledges_nothing(desk, monitor):
    desk.arrive([2])
    assert f"no alert {10**30}" in monitor("alerts", "ack", 1, 10**30, exits=1).stderr
    assert not listed(monitor)[0]["acknowledged"]


def test_a_silence_holds_back_mail_and_what_still_fires_is_sent_when_it_expires(
    each_database, desk, mail, monitor
):
    desk.arrive({"a": [0], "b": [0], "c": [0]})
    mail.take()
    monitor("alerts", "silence", "crowd*", "--subject", "[ab]", "--for", "2d")
    desk.now += timedelta(hours=1)
    desk.arrive({"a": [0, 2], "b": [0, 3], "c": [0, 4]})
    assert text_of(*mail.take()).count("It stood") == 1
    desk.arrive({"a": [0, 2, 5], "b": [0, 3, 0], "c": [0, 4, 4]})
    desk.refresh(after=timedelta(days=1))
    assert mail.take() == [] and len(desk.episodes("firing")) == 2
    desk.refresh(after=timedelta(days=1))
    said = text_of(*mail.take())
    assert said.count("It stood") == 1 and "It stood at 5.0" in said


def test_silencing_one_alert_covers_only_its_series_and_can_be_lifted(desk, monitor):
    desk.arrive({"a*": [3], "ab": [2]})
    monitor("alerts", "silence", 1, "--reason", "Known")
    assert [bool(each["silenced_until"]) for each in listed(monitor)] == [True, False]
    assert "Known" in monitor("alerts", "list").stdout
    monitor("alerts", "unsilence", 1)
    assert not any(each["silenced_until"] for each in listed(monitor))
    monitor("alerts", "unsilence", 1, exits=1)


def test_a_silence_needs_a_rule_that_exists_and_an_end(desk, monitor):
    assert "Did you mean crowded?" in monitor("alerts", "silence", "crowdde", exits=1).stderr
    for length in ("soon", "0d", "99w"):
        monitor("alerts", "silence", "crowded", "--for", length, exits=2)


def test_the_test_message_reaches_everyone_and_stores_nothing(desk, mail, hook, monitor):
    desk.configure(RULE + 'recipients = "own@example.org"')
    monitor("alerts", "test")
    assert [each["To"] for each in mail.take()] == ["desk@example.org", "own@example.org"]
    assert len(hook.posts) == 1
    mail.refused = {"x@example.org"}
    assert "550" in monitor("alerts", "test", "--to", "x@example.org", exits=1).stderr
    assert json.loads(monitor("alerts", "outbox", "--format", "json").stdout) == []


def test_the_test_message_with_no_mail_set_up_says_what_to_set(monitor):
    assert "MONITOR_SMTP_URL" in monitor("alerts", "test", exits=1).stderr


def test_mail_for_a_mistyped_address_breaks_status_until_it_is_passed_on(desk, mail, monitor):
    mail.refused = {"desk@example.org"}
    desk.arrive([2], fails=True)
    assert "550 No such user" in monitor("status", exits=1).stdout
    monitor("alerts", "cancel", "desk@example.org", "--instead", "right@example.org")
    desk.refresh()
    [message] = mail.take()
    assert message.delivered_to == ["right@example.org"] and "It stood" in text_of(message)
    monitor("status")


def test_status_gives_one_line_to_a_rule_with_many_subjects(desk, monitor):
    desk.arrive({f"bank{number}": [2 + number] for number in range(9)})
    [line] = json.loads(monitor("status", "--format", "json").stdout)["alerts"]
    assert (line["subject"], line["more_subjects"], line["handling"]) == ("bank8", 8, "not sent")


# The views of alerts and records, in a real browser.

TRAP = '<img class="injected" src="injected"> ![](injected) **Bank**'
RULES = RULE.replace("It stood", "{subject} stood") + 'severity = "info"'
BANKS = {"first": [0, 4], "second": [0, 3], TRAP: [0, 2]}


@pytest.fixture
def reader(desk, home):
    """Three alerts of the lowest severity, and four datasets that are overdue."""
    desk.configure(RULES)
    for number in range(4):
        desk.publish([0], dataset=f"stale{number}", due=date(2019, 1, 1))
    desk.arrive(BANKS, rows=[(PARTS, f"{TRAP}/1", "2000Q2", 1, TRAP)])
    with browsing.reading(home) as shared:
        yield shared


@pytest.fixture
def colleague(reader):
    other = browsing.Reader(browsing.browser(), reader.address)
    yield other
    other.tab.context.close()
    assert other.faults == []


def alert_of(desk, subject):
    [found] = [each for each in alerts_at(desk.database, None) if each.episode.subject == subject]
    return found


def write(reader, name, words):
    reader.tab.get_by_label("Your name").fill(name)
    reader.tab.get_by_label("Comment", exact=True).fill(words)


def acknowledge(reader, then):
    assert "Acknowledge alert" in reader.confirm("Acknowledge")
    reader.tab.get_by_text(then).wait_for()


def test_a_links_alert_keeps_the_comments_of_two_who_write_at_once(desk, reader, colleague):
    path = f"alerts?alert={alert_of(desk, TRAP).episode.id}"
    ann, bo = reader.open(path), colleague.open(path)
    assert f"{TRAP} stood at 2.0 in 2000Q2." in ann.text and "Describes the present" in ann.text
    ann.act(ann.button("Acknowledge").click)
    assert "Give your name" in ann.text
    write(bo, "Bo", "It is a merger.")
    write(ann, "Ann", TRAP)
    ann.tab.get_by_label("Your name").press("Enter")
    assert ann.tab.get_by_role("dialog").count() == 0 and not alert_of(desk, TRAP).remarks
    acknowledge(ann, then=f"Ann acknowledged it: {TRAP}")
    acknowledge(bo, then="Bo acknowledged it: It is a merger.")

    assert [each.words for each in alert_of(desk, TRAP).remarks] == [TRAP, "It is a merger."]
    expect(bo.tab.get_by_label("Comment", exact=True)).to_be_empty()
    assert ann.tab.locator(".injected").count() == 0
    assert not [url for url in ann.requests if "injected" in url]


def test_overdue_data_does_not_lead_and_a_graver_alert_takes_no_ones_comment(desk, reader):
    reader.open("alerts")
    assert "3 alerts are firing, and the first is “Crowded lending” (book)." in reader.text
    assert "Data is overdue for 4 datasets." in reader.text and "first stood" in reader.text
    write(reader, "Ann", "Called them.")
    desk.arrive(BANKS | {"graver": [0, 9]})
    acknowledge(reader, then="Ann acknowledged it: Called them.")

    assert [len(alert_of(desk, each).remarks) for each in ("first", "graver")] == [1, 0]


def test_an_unknown_alert_in_the_address_gives_a_message_and_no_other_alert(reader):
    said = reader.open("alerts?alert=999").text
    assert "“999”, which is not on offer" in said and "stood at" not in said


def test_the_page_shows_the_stored_record_and_says_when_it_is_out_of_date(computed, home, monitor):
    write_survey(home, VALUES)
    monitor("refresh")
    monitor("backtest", "high")
    (home / "monitor.toml").write_text(SETTINGS.replace("above = 1", "above = 2"))

    with browsing.reading(home) as reader:
        said = reader.open("records").text
        assert "the rules had 1 hit in 1 case," in said
        assert "16 days replayed · rebuilt from later vintages" in said
        assert "Changed since this backtest: the rules." in said
        expect(reader.tab.locator("td", has_text="235 days").first).to_be_attached()
