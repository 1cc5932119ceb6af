import pandas as pd
import pytest

from monitor.engine import planning
from tests.core.helpers import count, exported, listed, loan_book, write, write_book

CAUSES = {"new": "new data", "revised": "revised data", "settings": "changed settings or code"}


@pytest.fixture
def book(monitor, home):
    book = loan_book([2018, 2019])
    write_book(home, book)
    monitor("refresh", "--known-at", "2020-04-01")
    return book


def ratio(monitor, period, *arguments):
    values = exported(monitor, "loans.absorption_5", *arguments)
    return float(values["loans.absorption_5", "d", "total", period]["value"])


def restate(book):
    book.loc[(book["period"] == 2019) & (book["lender"] == "Bank 3"), "amount"] *= 50
    return book


def change(home, book, what):
    if "revised" in what:
        book = restate(book)
    if "new" in what:
        book = pd.concat([book, loan_book([2020])])
    if "settings" in what:
        write(home / "monitor.toml", "[loans]\ntypical_loan = 1")
    write_book(home, book)


@pytest.mark.parametrize("what", [["new"], ["revised"], ["settings"], list(CAUSES)])
def test_the_bridge_sums_to_the_change_under_just_the_causes_planted(monitor, home, book, what):
    change(home, book, what)
    monitor("refresh")
    (explanation,) = listed(monitor, "diff", "2020-06-30")
    bridge = explanation["bridges"][0]
    latest = ratio(monitor, "2020" if "new" in what else "2019")
    whole = latest - ratio(monitor, "2019", "--run", 1)
    assert sum(bridge["causes"].values()) == pytest.approx(whole, abs=1e-16)
    assert {name for name, part in bridge["causes"].items() if part} == {CAUSES[w] for w in what}
    if "new" in what:
        assert bridge["causes"]["new data"] == pytest.approx(latest - ratio(monitor, "2019"))
    assert [row["subject"] for row in explanation["restated"]] == ["Bank 3"] * ("revised" in what)
    assert [row["name"] for row in explanation["settings"]] == ["typical_loan"] * (
        "settings" in what
    )
    named = {mover["name"] for mover in bridge["movers"]}
    assert (
        named
        if "new" in what
        else named <= {"Bank 3"} & {r["subject"] for r in explanation["restated"]}
    )


def test_a_lender_that_files_late_is_new_data(monitor, home, book):
    write_book(home, loan_book([2019], seed=1, lenders=1).assign(lender="Late"), "late.csv")
    monitor("refresh")
    (explanation,) = listed(monitor, "diff", 1, 2)
    assert [name for name, part in explanation["bridges"][0]["causes"].items() if part] == [
        "new data"
    ]
    assert "new data" in monitor("diff").stdout


def test_new_code_makes_a_run_and_is_named(monitor, book, monkeypatch):
    monkeypatch.setattr(planning, "code_version", lambda name: "next")
    monitor("refresh")
    (explanation,) = listed(monitor, "diff")
    assert explanation["code_changed"] and explanation["bridges"][0]["change"] == 0


def test_a_run_reproduces_after_revisions_and_back_dated_loads(monitor, home, book, tmp_path):
    old = write(tmp_path / "old.csv", loan_book([2017]).to_csv(index=False))
    change(home, book, CAUSES)
    monitor("load", "loans", old, "--name", "d", "--known-at", "2018-01-01")
    monitor("refresh")
    runs = listed(monitor, "runs")
    assert len(runs) == 4  # 2018, the first date without and with the old file, and today
    assert all(listed(monitor, "reproduce", run["id"])["agrees"] for run in runs)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("UPDATE observations SET value = value + 1 WHERE id = 1", "altered"),
        ("UPDATE observations SET detail = substr(detail, 1, 50) WHERE id = 1", "altered"),
        ("UPDATE observations SET subject = 'Bank 0x' WHERE id = 1", "altered"),
        ("DELETE FROM observations WHERE id = 1", "removed"),
        (
            "UPDATE indicator_values SET value = 0.5 WHERE indicator = 'loans.absorption_1'",
            "differs",
        ),
    ],
)
def test_tampering_is_detected(each_database, database, monitor, book, statement, said):
    with database.writing() as connection:
        connection.exec_driver_sql(statement)
    result = monitor("reproduce", 1, exits=1)
    assert said in result.stdout + result.stderr


def test_a_trial_equals_the_real_thing_and_publishes_nothing(database, monitor, home, book):
    before = exported(monitor)
    trial = listed(monitor, "reproduce", 1, "--without", "Bank 3", "--set", "typical_loan=1")
    assert (exported(monitor), count(database, "runs")) == (before, 1)
    write_book(home, book[book["lender"] != "Bank 3"])
    write(home / "monitor.toml", "[loans]\ntypical_loan = 1")
    monitor("refresh")
    assert trial["headlines"][0]["after"]["value"] == ratio(monitor, "2019")


def test_a_trial_without_an_unknown_bank_is_refused(monitor, book):
    assert "'Bank 99'" in monitor("reproduce", 1, "--without", "Bank 99", exits=1).stderr


def test_a_book_restated_within_its_total_shows_no_unchanged_figures(monitor, home, book):
    write_book(home, book.replace({"Firm 1": "Firm 99"}))
    monitor("refresh")
    (explanation,) = listed(monitor, "diff", 1, 2)
    assert {(row["item"], row["before"]) for row in explanation["restated"]} == {("details", None)}
