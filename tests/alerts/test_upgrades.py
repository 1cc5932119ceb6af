"""What new software alone causes is stored and shown, but not sent."""

from datetime import date

import pytest

from monitor.alerts import rules
from monitor.analyses import registry
from tests.alerts.helpers import SIGNAL, quarters, text_of

LONG_AGO = date(2019, 1, 1)


@pytest.fixture
def upgrade(monkeypatch):
    """Adds default rules, as a new release would."""
    shipped = list(rules._defaults())
    return lambda *added: monkeypatch.setattr(rules, "_defaults", lambda: [*shipped, *added])


def states(desk):
    return [(each.subject, each.state) for each in desk.episodes()]


def test_new_code_that_changes_old_periods_mails_nothing(each_database, desk, mail):
    desk.arrive({"ends": [0, 2], "starts": [0, 0], "stays": [0, 2], "goes": [0, 2]})
    mail.take()
    desk.arrive({"ends": [0, 0], "starts": [0, 2], "stays": [0, 3]}, code_version="2")
    assert mail.take() == []
    assert dict(states(desk)) == {
        "ends": "resolved",
        "goes": "resolved",
        "starts": "firing",
        "stays": "firing",
    }


def test_a_new_period_that_arrives_with_an_upgrade_is_still_mailed(desk, hook):
    desk.arrive({"over": [0, 2], "recomputed": [0, 2], "new": [0, 0], "old": [0, 0]})
    later = {"over": [0, 2, 0], "recomputed": [0, 0, 0], "new": [0, 0, 2], "old": [0, 2, 2]}
    desk.arrive(later, code_version="2")
    sent = [(each["subject"], each["news"]) for each in hook.posts[-1][1]["alerts"]]
    assert sent == [("new", "fired"), ("over", "ended")]


def test_an_alert_that_waited_for_mail_to_be_set_up_still_goes_out(desk, request):
    desk.arrive([2])
    mail = request.getfixturevalue("mail")
    desk.arrive([3], code_version="2")
    assert "It stood at 3.0" in text_of(*mail.take())


def test_a_new_or_changed_default_rule_mails_only_from_the_next_period_on(desk, mail, upgrade):
    rule = {"name": "shipped", "indicator": SIGNAL, "above": 0.5}
    desk.arrive([0, 0.7])
    mail.take()
    for defaults in ([rule], [rule | {"above": 0.8}], [rule], []):
        upgrade(*defaults)
        desk.refresh()
    assert mail.take() == [] and states(desk) == [("total", "resolved")] * 2
    upgrade(rule)
    desk.arrive([0, 0.7, 0, 0.6])
    assert "shipped" in text_of(*mail.take())


def test_a_new_analysis_of_old_data_sends_no_summary_and_no_second_overdue_alert(
    desk, mail, upgrade
):
    def publish(analysis, values):
        signal = next(iter(registry.analysis(analysis).indicators)).name
        rows = [(signal, "", period, value, "") for period, value in quarters(values).items()]
        desk.publish(rows=rows, analysis=analysis, due=LONG_AGO)
        return signal

    publish("herding", [0, 0])
    desk.refresh()
    mail.take()
    upgrade({"name": "shipped", "indicator": publish("vulnerability", [0, 2]), "above": 1})
    desk.refresh()
    assert mail.take() == []
    assert [each.rule for each in desk.episodes("firing")] == ["data-overdue", "shipped"]
    publish("vulnerability", [0, 2, 0])
    desk.refresh()
    assert "summary" not in mail.take()[0]["Subject"]


def test_new_code_that_moves_a_deadline_mails_nothing(desk, mail):
    desk.arrive([0], due=date(2030, 1, 1))
    mail.take()
    desk.arrive([0], due=LONG_AGO, code_version="2")
    assert states(desk) == [("loans", "firing")]
    desk.arrive([0], due=date(2030, 1, 1), code_version="3")
    assert states(desk) == [("loans", "resolved")] and mail.take() == []
