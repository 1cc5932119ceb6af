"""Alerts while someone retracts a load, renames a dataset or misspells a rule."""

import subprocess
import sys

import pytest

from monitor.analyses import registry
from tests.alerts.helpers import RULE, SIGNAL, SURVEY, quarters, text_of

CALM = [0, 0.1, 0, 0.2, 0.1, 0, 0.3, 0.1]


def load_survey(home, name, values):
    rows = [f"{SURVEY},{period},{value}\n" for period, value in quarters(values).items()]
    (home / "inbox/series" / name).write_text("series,period,value\n" + "".join(rows))


@pytest.mark.parametrize("is_retracted", [True, False])
def test_a_load_that_is_retracted_during_a_refresh_is_not_mailed_about(
    each_database, computed, home, monitor, mail, monkeypatch, is_retracted
):
    load_survey(home, "history.csv", CALM)
    monitor("refresh")
    mail.take()
    plain, waiting = registry.entry_points("sentiment"), [is_retracted]

    def compute(request):
        """Another process retracts the new load while its run is being computed."""
        if waiting and waiting.pop():
            command = [sys.executable, "-c", "from monitor.cli.main import main; main()"]
            subprocess.run([*command, "loads", "retract", "2"], check=True, timeout=60)
        return plain.compute(request)

    slow = type(plain)(compute=compute, release_dates=plain.release_dates)
    monkeypatch.setattr(registry, "entry_points", lambda name: slow)
    load_survey(home, "wrong.csv", [*[None] * len(CALM), 1.2])
    monitor("refresh")
    monitor("refresh")
    about_it = [text for text in map(text_of, mail.take()) if "2002Q1" in text]
    assert len(about_it) == (0 if is_retracted else 1)
    assert ("2002Q1" in monitor("export", "sentiment.dics").stdout) != is_retracted


def idle(desk):
    return [each.reading for each in desk.episodes("firing") if each.rule == "rule-idle"]


@pytest.mark.parametrize(
    ("narrowing", "reason"),
    [
        ('dataset = "old"', "it is for the dataset old, and there is only book."),
        ('subject = "totl"', f"{SIGNAL} has no subject totl."),
    ],
)
def test_a_rule_that_names_what_is_not_there_alerts_once_until_it_is_mended(
    desk, mail, narrowing, reason
):
    desk.configure(f"{RULE}{narrowing}")
    desk.refresh()
    assert not idle(desk)
    desk.arrive([0, 0])
    assert f"Rule crowded can never fire: {reason}" in idle(desk)[0]
    assert "A rule can never fire" in text_of(*mail.take())
    desk.arrive([0, 0, 0])
    assert idle(desk) and not mail.take()
    desk.configure(f'{RULE}dataset = "book"\nsubject = "total"')
    desk.refresh()
    assert not idle(desk)


def test_a_rule_on_a_subject_that_has_no_row_while_all_is_well_is_not_idle(desk):
    desk.configure(f'{RULE}subject = "short"')
    desk.arrive([0, 0], rows=[("loans.absorption_2", "short", "2000Q2", 0.5, "")])
    assert not idle(desk)
