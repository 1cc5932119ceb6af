"""`monitor alerts`, and what `monitor status` says of alerts."""

import json
from datetime import timedelta

import pytest

from monitor.core.clock import utc_now
from tests.alerts.helpers import RULE, text_of


@pytest.fixture
def desk(desk):
    """On the commands' clock, and just behind it."""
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
