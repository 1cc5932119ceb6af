import re
from pathlib import Path

import pytest

from monitor.alerts.records import best_record
from monitor.alerts.rules import rulebook
from monitor.analyses import registry
from monitor.errors import SettingsError
from monitor.settings import load_settings
from tests.alerts.helpers import RULE

OUTCOME = 'outcome = { title = "x", indicator = "loans.absorption_5", above = 1, within_days = 9 }'


@pytest.fixture
def book(home):
    def read(toml):
        (home / "monitor.toml").write_text(toml)
        return rulebook(load_settings())

    return read


def test_every_analysis_has_default_rules_named_after_it(book):
    rules = [rule for rule in book("").rules.values() if rule.analysis != "monitor"]
    assert {rule.analysis for rule in rules} == set(registry.NAMES)
    assert all(rule.name.startswith(rule.analysis) and rule.reading for rule in rules)


def test_a_default_has_a_record_and_warns_only_if_that_beats_chance(book):
    """After a change to a default rule, benchmarks/alerts.py writes its record anew."""
    for rule in (rule for rule in book("").rules.values() if rule.analysis != "monitor"):
        record = best_record(rule)
        assert record, rule.name
        if not record.beats_chance:
            assert (rule.kind, rule.severity) == ("describes", "info"), rule.name


def test_a_defaults_record_holds_for_other_recipients_but_not_for_another_threshold(book):
    change = '[[rules]]\nname = "markets-high-correlation"\n'
    assert best_record(book(change + 'recipients = "a@x.org"').rules["markets-high-correlation"])
    assert not best_record(book(change + "above = 2").rules["markets-high-correlation"])


def test_a_rule_with_a_defaults_name_changes_only_what_it_states(book):
    default = book("").rules["large-revision"]
    changed = book('[[rules]]\nname = "large-revision"\nabove = 3').rules["large-revision"]
    assert changed == default.model_copy(update={"above": 3}) != default


def test_a_faulty_change_leaves_the_default_in_force(book):
    read = book('[[rules]]\nname = "job-failed"\nseverity = "loud"')
    assert (
        read.rules["job-failed"].severity == "warning" and "severity" in read.faults["job-failed"]
    )


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (RULE.replace("absorption_1", "absorbtion_1"), "Did you mean loans.absorption_1?"),
        (RULE.replace("loans.contribution", "loans.contributions"), "no indicator"),
        (RULE.replace("loans.contribution", "herding.leader"), "only indicators of loans"),
        (RULE.replace("above = 1", ""), "needs `above` or `below`"),
        (RULE.replace("above = 1", "above = nan"), "finite"),
        (RULE.replace("above", "abve"), "abve: no such setting"),
        (RULE + "below = 2", "would always fire"),
        (RULE + "lag = 4", "takes a `lag`"),
        (RULE + "persistence = 0", "persistence"),
        (RULE.replace("above = 1", 'above = 100\nmeasure = "percentile"'), "between 0 and 100"),
        (RULE.replace("{period}", "{perod}"), "{perod} is not one of"),
        (RULE.replace("{period}", "{period.upper}"), "is not one of"),
        (RULE.replace("{period}", "{period:.2f}"), "reading"),
        (RULE + 'recipients = ["the desk"]', "not a mail address"),
        (RULE + 'series = "NFCI"', "takes the place of"),
        (RULE + 'kind = "predicts"', "'describes' or 'warns'"),
        (RULE + OUTCOME.replace("above = 1, ", ""), "outcome: needs `above` or `below`"),
        (RULE + OUTCOME.replace("loans.absorption_5", "sentiment.dics"), "an indicator of loans"),
        (RULE + RULE, "an earlier rule has this name"),
        ('[[rules]]\nname = "job-faild"\nabove = 2', "Did you mean job-failed?"),
        ('[[rules]]\nname = "job-failed"\npersistence = 2', "only by its level"),
    ],
)
def test_a_faulty_rule_is_named_with_its_cause(book, toml, cause):
    [(name, fault)] = book(toml).faults.items()
    assert fault.startswith(f"Rule {name} in monitor.toml") and cause in fault


@pytest.mark.parametrize(
    "written",
    ["a@x.org,b@y.org", " a@x.org ; b@y.org, ", '"Doe, Ann" <a@x.org>, Bö <b@y.org>'],
)
def test_recipients_are_read_as_people_write_them(monkeypatch, written):
    monkeypatch.setenv("MONITOR_MAIL_TO", written)
    assert load_settings().mail_to == ("a@x.org", "b@y.org")


@pytest.mark.parametrize("name", ["MONITOR_MAIL_TO", "MONITOR_MAIL_FROM"])
@pytest.mark.parametrize("written", ["desk", "a@x.org b@y.org", "a@x.org\nBcc: b@y.org"])
def test_what_is_not_an_address_is_refused(monkeypatch, name, written):
    monkeypatch.setenv(name, written)
    with pytest.raises(SettingsError, match="not a mail address"):
        load_settings()


def test_the_manuals_examples_are_valid(book):
    manual = (Path(__file__).parents[2] / "docs/alerts.md").read_text(encoding="utf-8")
    read = book("".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)))
    assert read.faults == {} and "funding-energy-low" in read.rules
