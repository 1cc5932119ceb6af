"""From stored runs to messages on a real mail server."""

import logging
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
import sqlalchemy as sa

from monitor.alerts import rules
from monitor.alerts.listing import alerts_at
from monitor.alerts.series import RuleSeries
from monitor.analyses import registry
from monitor.core.notes import Note
from monitor.kinds import Kind
from monitor.refresh import Refresher
from monitor.settings import load_settings
from monitor.store import jobs, outbox
from tests.alerts.helpers import DRIVER, PARTS, RULE, SIGNAL, quarters, text_of, write_survey

BOOMS = [0, 0, 2, 2, 0] * 24  # thirty years, with an episode in every fifth quarter


def test_a_first_load_of_thirty_years_sends_one_summary_of_what_holds_now(
    each_database, desk, mail
):
    desk.publish([*BOOMS, 3, 4])
    desk.publish(BOOMS, dataset="quiet")
    desk.refresh()
    [message] = mail.take()
    [episode] = desk.episodes()
    assert (episode.first_period, episode.period, episode.value) == ("2030Q1", "2030Q2", 4)
    assert episode.cause == "a first load"
    assert "summary" in message["Subject"] and "Crowded lending (book)" in message["Subject"]
    assert text_of(message).count("It stood at") == 1

    assert desk.refresh().done == []
    assert mail.take() == [] and len(desk.episodes()) == 1


def test_a_first_load_with_nothing_firing_says_so_and_gives_the_readings(desk, mail):
    desk.arrive([0], rows=[("loans.absorption_5", "total", "2000Q1", 0.421, "")])
    [message] = mail.take()
    assert "No alert is open" in message["Subject"] and "42.1%" in text_of(message)


def test_an_episode_is_told_when_it_fires_and_when_it_ends_and_not_between(
    each_database, desk, mail
):
    desk.configure(RULE + "persistence = 2")
    told = []
    for count in range(1, 7):
        desk.arrive([0, 2, 2, 3, 0, 0][:count])
        states = [each.state for each in desk.episodes()]
        told.append((states, [text_of(each).splitlines()[0] for each in mail.take()]))
    assert told[1:] == [
        (["pending"], []),
        (["firing"], ["FIRING"]),
        (["firing"], []),
        (["resolved"], ["ENDED"]),
        (["resolved"], []),
    ]


def test_an_episode_that_came_and_went_within_new_periods_is_not_lost(desk, mail):
    desk.arrive([2, 0])
    mail.take()
    desk.arrive([2, 0, 0, 5, 6, 0])
    [episode] = desk.episodes("resolved")
    assert (episode.first_period, episode.period, episode.cause) == ("2000Q4", "2001Q1", "new data")
    assert "CAME AND WENT" in text_of(*mail.take())


def test_a_run_with_too_little_data_does_not_make_the_history_after_it_news(desk, mail):
    desk.arrive([])
    assert mail.take() == []
    desk.arrive(BOOMS)
    assert desk.episodes() == [] and len(mail.take()) == 1


@pytest.mark.parametrize(
    ("values", "details", "cause"),
    [
        ([0, 0, 2], {}, "new data"),
        ([0, 2], {}, "revised data"),
        ([0, 2, 2], {}, "revised data"),
        ([0, 2], {"settings": {"seed": 1}}, "changed settings or code"),
        ([0, 2], {"calibration_id": 1}, "re-estimation"),
    ],
)
def test_an_alert_says_what_set_it_off(desk, mail, values, details, cause):
    desk.arrive([0, 0])
    desk.arrive(values, **details)
    assert f"Set off by {cause}." in text_of(mail.take()[-1])


def test_a_changed_rule_is_judged_without_a_new_run_and_a_disabled_one_ends_quietly(desk, mail):
    desk.arrive([0, 0.7])
    desk.configure(RULE.replace("above = 1", "above = 0.5"))
    desk.refresh()
    assert [each.cause for each in desk.episodes("firing")] == ["a new or changed rule"]
    mail.take()
    desk.configure(RULE + "enabled = false")
    desk.refresh()
    assert desk.episodes("firing") == [] and mail.take() == []


def test_a_faulty_rule_fails_the_refresh_keeps_its_alerts_and_loses_no_news(desk, mail):
    desk.arrive([2])
    desk.configure(RULE.replace("absorption_1", "absorbtion_1"))
    report = desk.arrive([2, 0, 3, 0], fails=True)
    assert "Did you mean loans.absorption_1?" in report.problems[0]
    assert [each.rule for each in desk.episodes("firing")] == ["crowded", "job-failed"]
    desk.configure(RULE)
    desk.refresh()
    assert [each.first_period for each in desk.episodes() if each.rule == "crowded"] == [
        "2000Q1",
        "2000Q3",
    ]
    assert desk.episodes("firing") == []


def test_a_rule_that_matches_many_subjects_sends_one_short_message(desk, mail):
    desk.arrive({f"bank{number}": [0, 2 + number] for number in range(300)})
    [message] = mail.take()
    assert len(desk.episodes("firing")) == 300
    assert text_of(message).count("It stood at") == 3 + 10
    assert "bank299" in text_of(message) and "287 more" in text_of(message)


def test_each_recipient_gets_one_message_with_only_their_rules(desk, mail, monkeypatch):
    monkeypatch.setenv("MONITOR_MAIL_TO", "desk@example.org; Both <both@example.org>")
    other = RULE.replace("crowded", "other").replace("Crowded", "Other")
    desk.configure(RULE + other + 'recipients = ["both@EXAMPLE.org", "own@example.org"]')
    desk.arrive([2])
    heard = {
        tuple(each.delivered_to): ("Crowded" in text_of(each), "Other" in text_of(each))
        for each in mail.take()
    }
    assert heard == {
        ("desk@example.org",): (True, False),
        ("both@example.org",): (True, True),
        ("own@example.org",): (False, True),
    }


def test_with_no_mail_set_up_alerts_are_kept_and_go_out_once_it_is(desk, request, caplog):
    log = logging.getLogger("monitor")
    log.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "monitor"):
        desk.arrive([2])
    log.removeHandler(caplog.handler)
    assert "1 alert has not been sent" in caplog.text
    mail = request.getfixturevalue("mail")
    desk.refresh()
    assert "It stood at 2.0" in text_of(*mail.take())


def test_an_episode_and_its_messages_are_stored_together_or_not_at_all(
    each_database, desk, mail, monkeypatch
):
    def disk_full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(outbox, "queue", disk_full)
        desk.arrive([2], fails=True)
    assert desk.episodes() == []
    desk.refresh()
    assert len(desk.episodes("firing")) == len(mail.take()) == 1


def test_a_crash_of_the_whole_evaluation_is_mailed_once_and_breaks_status_until_it_is_over(
    each_database, desk, mail, monitor, monkeypatch
):
    with monkeypatch.context() as patched:
        patched.setattr("monitor.alerts.delivery.evaluate", lambda *_: 1 / 0)
        desk.arrive([2], fails=True)
        desk.refresh(fails=True)
    [message] = mail.take()
    assert "alerts have stopped" in message["Subject"] and "ZeroDivision" in text_of(message)
    assert "No alert could be raised" in monitor("status", exits=1).stdout
    desk.refresh()
    assert [each.rule for each in desk.episodes()] == ["crowded"] and len(mail.take()) == 1
    monitor("status")


def test_alerts_can_be_seen_as_they_stood_on_a_past_day(each_database, desk):
    desk.arrive([2], known_at=datetime(2017, 4, 15, tzinfo=UTC))
    desk.arrive([2, 3])
    between = desk.now
    desk.arrive([2, 3, 0])
    moments = (datetime(2017, 1, 1, tzinfo=UTC), datetime(2017, 6, 30, tzinfo=UTC), between, None)
    seen = [[(e.state, e.value) for e in desk.episodes(moment=moment)] for moment in moments]
    assert seen == [[], [("firing", 2)], [("firing", 3)], [("resolved", 3)]]


def test_a_clock_that_was_set_back_hides_no_alert(desk):
    desk.arrive([2])
    desk.refresh(after=-timedelta(days=400))
    assert len(desk.episodes("firing")) == 1


def test_the_largest_parts_of_the_alerts_own_subject_and_period_are_named(desk):
    parts = [(PARTS, f"total/{n}", "2000Q2", n * (-1) ** n, f"Bank {n}") for n in range(8)]
    others = [(PARTS, "total/1", "2000Q1", 99, ""), (PARTS, "totals/1", "2000Q2", 99, "")]
    desk.arrive([0, 2], rows=parts + others)
    [episode] = desk.episodes()
    assert [part.name for part in episode.behind] == [f"Bank {n}" for n in (7, 6, 5, 4, 3)]


def test_overdue_data_raises_one_alert_which_new_data_ends(each_database, desk, mail):
    desk.arrive([0], due=date(2020, 1, 10))
    mail.take()
    desk.refresh(after=timedelta(days=9))
    assert desk.episodes() == []
    for _ in range(3):
        desk.refresh(after=timedelta(days=1))
    assert "more was due by 2020-01-10" in text_of(*mail.take())
    desk.arrive([0, 0], due=date(2020, 4, 10))
    assert "no longer overdue" in text_of(*mail.take())


def test_overdue_datasets_share_one_short_list_after_the_risks(desk, mail):
    for number in range(12):
        desk.publish([2 * (number == 11)], dataset=f"book{number}", due=date(2019, 1, 1))
    desk.refresh()
    said = text_of(*mail.take())
    assert said.count("Data is overdue") == 1 and said.count("more was due") == 10
    assert said.index("Crowded lending") < said.index("Data is overdue") < said.index("2 more")


def test_overdue_data_neither_leads_the_subject_nor_is_repeated_in_each_alert(desk, mail):
    desk.publish([0, 2], dataset="a-stale", due=date(2019, 1, 1))
    desk.publish([0, 0, 2], dataset="newer", due=date(2019, 1, 1))
    desk.refresh()
    [message] = mail.take()
    assert message["Subject"].endswith("Crowded lending (newer), and 1 more")
    assert "Crowded lending (a-stale, 2000Q2, when last measured)" in text_of(message)
    assert text_of(message).count("overdue") == 1


def test_a_loads_held_rows_are_one_alert_which_ends_when_they_are_accepted(
    computed, home, monitor, mail
):
    (home / "monitor.toml").write_text("")
    answers = [(-1) ** at * (2 + at % 7) for at in range(40)]
    write_survey(home, answers)
    monitor("refresh")
    mail.take()
    write_survey(home, [-each for each in answers])
    for _ in range(2):
        monitor("refresh")
    [message] = mail.take()
    assert "held as a possible slip" in message["Subject"] and "more" not in message["Subject"]
    assert "40 rows" in text_of(message) and "monitor loads accept 2" in text_of(message)
    monitor("loads", "accept", 2)
    monitor("refresh")
    assert "These rows are no longer held." in text_of(*mail.take())


def test_a_failed_files_alert_ends_with_that_file_and_not_with_another_folders_refresh(
    computed, home, monitor, mail, tmp_path
):
    broken = home / "inbox/series/ours.csv"
    broken.write_text("series,period,value\nOURS,soon,1\n")
    monitor("refresh", exits=1)
    assert "ours.csv" in text_of(*mail.take())
    (tmp_path / "other/series").mkdir(parents=True)
    monitor("refresh", tmp_path / "other")
    assert mail.take() == [] and "ours.csv" in monitor("status", exits=1).stdout
    broken.write_text("series,period,value\nOURS,2020Q1,1\n")
    monitor("refresh")
    assert "This no longer fails." in text_of(*mail.take())
    monitor("status")


def test_an_analysis_that_failed_in_the_scheduler_is_mended_by_a_refresh_by_hand(
    computed, database, home, monitor
):
    write_survey(home, [0, -99])
    refresher = Refresher(database, load_settings())
    assert refresher.refresh([refresher.inbox()], job="inbox").problems
    monitor("refresh", exits=1)
    assert "In the job inbox: sentiment us" in monitor("status", exits=1).stdout
    write_survey(home, [0, 0.5])
    monitor("refresh")
    monitor("status")


def attempt(desk, *problems):
    with desk.database.writing() as connection:
        started = jobs.start_attempt(connection, "inbox", desk.now)
        notes = [Note(problem, place=problem.partition(":")[0]) for problem in problems]
        jobs.finish_attempt(connection, started, desk.now, "", notes)
    desk.refresh()


def test_a_file_that_stays_broken_alerts_once_and_hides_no_other_failure(each_database, desk, mail):
    attempt(desk, "a.csv: line 3 is cut off")
    attempt(desk, "a.csv: line 4 is cut off")
    assert "line 3 is cut off" in text_of(*mail.take())
    attempt(desk, "a.csv: line 4 is cut off", "b.csv: no header")
    assert "no header" in text_of(*mail.take())
    attempt(desk)
    assert desk.episodes("firing") == []


def test_a_failure_that_quotes_odd_bytes_is_told_like_any_other(each_database, desk, mail):
    attempt(desk, "cr\udce9dit.csv: '\0' is not a number")
    assert "cr?dit.csv: '?' is not a number" in text_of(*mail.take())


def test_a_passing_failure_can_be_ignored(desk):
    desk.configure('[[rules]]\nname = "job-failed"\nabove = 1')
    for problems in (["FRED: 500"], [], ["FRED: 500"]):
        attempt(desk, *problems)
    assert desk.episodes() == []
    attempt(desk, "FRED: 429")
    assert len(desk.episodes("firing")) == 1


def headline(values):
    return [("loans.absorption_5", "total", *each, "") for each in quarters(values).items()]


def test_only_a_revision_beyond_the_headlines_usual_move_alerts(desk, mail):
    desk.arrive(rows=headline([0.40, 0.42, 0.40]))
    desk.arrive(rows=headline([0.40, 0.43, 0.40, 0.43]))
    assert desk.episodes() == []
    mail.take()
    desk.arrive(rows=headline([0.40, 0.43, 0.46, 0.43]))
    assert [each.value for each in desk.episodes("firing")] == [pytest.approx(2)]
    assert "for 2000Q3 was 40.0% in run 2, and is now 46.0%" in text_of(*mail.take())
    desk.arrive(rows=headline([0.40, 0.43, 0.46, 0.43, 0.44]))
    assert desk.episodes("firing") == [] and mail.take() == []


def test_a_revision_of_a_reading_from_years_ago_raises_nothing(desk):
    history = [0.40, 0.42] * 10
    desk.arrive(rows=headline(history))
    desk.arrive(rows=headline([0.9, *history[1:]]))
    assert desk.episodes() == []
    desk.arrive(rows=headline([0.1, *history[1:-2], 0.6, 0.42]))
    assert [each.period for each in desk.episodes()] == ["2004Q3"]


def test_a_driver_that_is_loaded_later_is_new_data_and_no_revision(
    computed, home, monitor, mail, monkeypatch
):
    plain = registry.entry_points("sentiment")

    def moved_by_the_driver(request):
        result = plain.compute(request)
        driver = request.inputs.frame(Kind.SERIES).query(f"series == {DRIVER!r}")["value"].sum()
        return replace(result, values=result.values.assign(value=result.values["value"] + driver))

    monkeypatch.setattr(
        registry, "entry_points", lambda _: replace(plain, compute=moved_by_the_driver)
    )
    write_survey(home, [0, 0])
    monitor("refresh")
    for value, cause in ((2, "Set off by new data"), (0.5, "With revised data")):
        (home / "inbox/series/driver.csv").write_text(
            f"series,period,value\n{DRIVER},2000Q1,{value}\n"
        )
        monitor("refresh")
        assert cause in text_of(mail.take()[-1])


def test_a_rule_for_the_briefing_only_is_stored_and_never_sent(desk, mail, hook):
    desk.configure(RULE + "briefing_only = true")
    desk.arrive([0])
    mail.take()
    desk.arrive([0, 2])
    assert [each.handling for each in alerts_at(desk.database, None)] == ["briefing only"]
    desk.arrive([0, 2, 0])
    assert mail.take() == [] and len(hook.posts) == 1


def test_a_rule_that_crashes_holds_up_no_other_is_mailed_and_catches_up(
    desk, mail, monitor, monkeypatch
):
    desk.configure(RULE + RULE.replace("crowded", "other").replace("above = 1", "above = 1.5"))
    desk.arrive([0])
    mail.take()
    read = RuleSeries.of_run
    with monkeypatch.context() as patched:
        patched.setattr(
            RuleSeries,
            "of_run",
            lambda rule, *more: 1 / 0 if rule.name == "other" else read(rule, *more),
        )
        desk.arrive([0, 2], fails=True)
        desk.refresh(fails=True)
    said = text_of(*mail.take())
    assert "It stood at 2.0" in said and "Rule other on book: ZeroDivisionError" in said
    assert "ZeroDivisionError" in monitor("status", exits=1).stdout
    desk.refresh()
    assert {(each.rule, each.cause) for each in desk.episodes("firing")} == {
        ("crowded", "new data"),
        ("other", "new data"),
    }
    monitor("status")


def test_an_unchanged_refresh_reads_no_value_and_writes_nothing(each_database, desk, mail):
    desk.arrive([0, 2], due=date(2019, 1, 1))
    statements = []
    sa.event.listen(
        desk.database.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )
    desk.refresh(after=timedelta(days=1))
    assert all(each.startswith("SELECT") and "indicator_values" not in each for each in statements)
    assert 0 < len(statements) <= 16


def test_an_unchanged_refresh_imports_no_heavy_library(desk, mail):
    desk.arrive([0, 2])
    script = """
import sys
from monitor.cli.main import app
app(["refresh"], standalone_mode=False)
print(sorted({"pandas", "numpy", "altair", "jinja2", "smtplib", "httpx"} & sys.modules.keys()))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == "[]"


# What new software alone causes is stored and shown, but not sent.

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
