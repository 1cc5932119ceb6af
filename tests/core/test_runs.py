import io
import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

from monitor.store import publishing
from tests.core.helpers import count, exported, listed, loan_book, write, write_book

RATIO = "loans.absorption_1"


def revised(book, period):
    book = book.copy()
    book.loc[book.index[book["period"] == period][0], "amount"] += 500
    return book


def test_a_second_refresh_adds_nothing(each_database, database, monitor, home):
    write_book(home, loan_book([2019, 2020]))
    tables = ("observations", "loads", "runs", "indicator_values", "run_tables", "contents")
    sizes = []
    for _ in range(2):
        monitor("refresh")
        sizes.append([count(database, table) for table in tables])
    assert sizes[0] == sizes[1] and all(sizes[0])


def test_every_run_keeps_its_values_and_stores_only_changes(each_database, database, monitor, home):
    book = loan_book(range(2011, 2021))
    write_book(home, book)
    monitor("refresh", "--known-at", "2021-04-15")
    first, rows = exported(monitor), count(database, "indicator_values")
    write_book(home, revised(book, 2020))
    monitor("refresh")
    second = exported(monitor)
    assert {key[3] for key in first if first[key] != second.get(key)} == {"2020"}
    assert count(database, "indicator_values") < 1.15 * rows
    assert exported(monitor, "--as-of", "2021-06-30") == exported(monitor, "--run", 1) == first
    assert exported(monitor, "--as-of", "2021-04-14") == {}
    assert not any(key[0].endswith(".basis") for key in second)
    with database.reading() as connection:
        view = connection.exec_driver_sql("SELECT * FROM latest_values").all()
    assert {row[:4]: row.value for row in view} == {
        key: float(row["value"]) if row["value"] else None for key, row in second.items()
    }


def test_a_back_dated_load_gets_its_run_and_leaves_the_present(monitor, home, tmp_path):
    book = loan_book([2019, 2020])
    write_book(home, book)
    monitor("refresh")
    present = exported(monitor, RATIO)
    old = write(
        tmp_path / "old.csv", revised(book, 2019).query("period == 2019").to_csv(index=False)
    )
    monitor("load", "loans", old, "--name", "d", "--known-at", "2020-03-01")
    monitor("refresh")
    assert exported(monitor, RATIO) == present
    ((key, past),) = exported(monitor, RATIO, "--as-of", "2020-03-01").items()
    assert key[3] == "2019" and past != present[key]


def test_a_changed_setting_makes_a_run_and_rewrites_no_past(monitor, home):
    write_book(home, loan_book([2020]))
    monitor("refresh", "--known-at", "2021-01-01")
    past = exported(monitor, RATIO)
    write(home / "monitor.toml", "[loans.datasets.d]\ntypical_loan = 1\nseed = 7")
    monitor("refresh")
    assert [run["seed"] for run in listed(monitor, "runs")] == [0, 7]
    assert exported(monitor, RATIO, "--as-of", "2022-01-01") == past != exported(monitor, RATIO)


def test_a_failing_analysis_stops_no_other(monitor, home):
    write(
        home / "inbox/series/s.csv",
        "series,period,value\nDRISCFLM,2020Q1,0.1\nDRISCFLM,2020Q2,0.2\nDRISCFLM,2020Q3,0.3\n",
    )
    write_book(home, loan_book([2020]))
    assert "sentiment us" in monitor("refresh", exits=1).stderr
    assert exported(monitor, RATIO)


def test_no_data_and_too_little_data_are_stated_and_are_no_failure(monitor, home):
    write_book(home, loan_book([2020], lenders=1))
    monitor("refresh")
    states = {each["analysis"]: each["state"] for each in listed(monitor, "status")["freshness"]}
    assert states["loans"] == "too little data" and states["markets"] == "no data"


@pytest.mark.parametrize(
    ("toml", "named"),
    [("mail_too = 'a'", "mail_too: no such"), ("[loans]\nhubs = 0", "hubs"), ("[loans", "toml")],
)
def test_a_wrong_setting_is_named(monitor, home, toml, named):
    write_book(home, loan_book([2020]))
    write(home / "monitor.toml", toml)
    assert named in monitor("refresh", exits=1).stderr


@pytest.mark.parametrize(
    "arguments", [["export", "--as-of", "June"], ["refresh", "--known-at", "2999-01-01"], ["load"]]
)
def test_wrong_usage_exits_2(monitor, arguments):
    assert "Usage" in monitor(*arguments, exits=2).stderr


def test_every_format_keeps_full_precision_and_text_as_text(monitor, home, tmp_path):
    names = {"Bank 0": "=1+1", "Bank 1": "{=1+1}"}
    write_book(home, loan_book([2020]).replace({"lender": names}))
    monitor("refresh")
    pattern = "loans.contribution"
    records = json.loads(monitor("export", pattern, "--format", "json").stdout)
    expected = [record["value"] for record in records]
    for suffix in ("xlsx", "parquet"):
        monitor("export", pattern, "-o", tmp_path / f"values.{suffix}")
    text = pd.read_csv(io.StringIO(monitor("export", pattern).stdout), dtype="str")
    assert list(map(float, text["value"])) == expected
    assert "'=1+1" in set(text["label"])
    assert pd.read_parquet(tmp_path / "values.parquet").to_dict("records") == records
    cells = list(openpyxl.load_workbook(tmp_path / "values.xlsx").active.iter_rows(min_row=2))
    assert [row[4].value for row in cells] == pytest.approx(expected, rel=1e-15)
    assert {row[5].value: row[5].data_type for row in cells}.items() >= {
        ("=1+1", "s"),
        ("{=1+1}", "s"),
    }


def test_large_indicators_are_published_apart_with_the_same_result(monitor, home, monkeypatch):
    write_book(home, loan_book([2020, 2021]))
    monitor("refresh")
    before = exported(monitor)
    monkeypatch.setattr(publishing, "ROWS_AT_ONCE", 7)
    write_book(home, loan_book([2020, 2021, 2022]))
    monitor("refresh")
    assert exported(monitor, "--run", 1) == before
    assert listed(monitor, "reproduce", 2)["agrees"]


def test_figures_that_lag_a_load_are_flagged_until_the_next_refresh(monitor, home, tmp_path):
    loan_book([2020]).to_csv(path := tmp_path / "loans.csv", index=False)
    monitor("load", "loans", path, "--name", "d")
    for command in ("export", "status"):
        assert "await `monitor refresh`: loans d." in monitor(command).stderr
    monitor("refresh")
    assert listed(monitor, "status")["awaiting_refresh"] == []


def test_settings_for_a_misspelt_dataset_are_noted(monitor, home):
    write_book(home, loan_book([2020]))
    (home / "monitor.toml").write_text("[loans.datasets.dd]\nhubs = 3")
    assert "[loans.datasets.dd] is unused" in monitor("refresh").stderr


def test_a_faulty_rule_shows_as_broken(monitor, home):
    (home / "monitor.toml").write_text('[[rules]]\nname = "mine"\nindicator = "no"\nabove = 1')
    assert "Broken: Rule mine" in monitor("status", exits=1).stdout


def test_a_stored_table_is_listed_and_exported(monitor, home):
    write_book(home, loan_book([2020]))
    monitor("refresh")
    tables = listed(monitor, "export", "--table", "2020/total/*")
    assert "2020/total/lenders" in [each["table"] for each in tables]
    rows = listed(monitor, "export", "--table", "2020/total/lenders")
    assert len([row for row in rows if row["reading"] == "all-borrowers"]) == 8


@pytest.mark.parametrize("command", ["refresh", "status", "export", "runs", "--help"])
def test_commands_with_nothing_to_compute_import_no_numerical_library(monitor, home, command):
    write_book(home, loan_book([2020]))
    monitor("refresh")
    program = "from monitor.cli.main import main; main()"
    run = [sys.executable, "-X", "importtime", "-c", program, command]
    said = subprocess.run(run, check=True, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "alembic", "altair", "streamlit"}
