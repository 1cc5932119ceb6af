"""What the commands say and store as files are dated back, renamed, held or fail."""

import json
import stat
from datetime import timedelta

import pandas as pd
import pytest

import monitor as package
from monitor.core.clock import utc_now
from monitor.kinds import Kind
from monitor.refresh import Refresher
from tests.core.helpers import exported, listed, loan_book, stored, write, write_book
from tests.store.test_mistakes import (
    ALL_SHEETS,
    AMOUNTS,
    LEVELS,
    NEW_SHEETS,
    SHEETS,
    SWAPPED,
    scaled,
)

SERIES = "series,period,value\n"


@pytest.fixture
def load(monitor, tmp_path):
    """Loads a text or a frame by hand, and returns what was said."""

    def run(kind, name, content, *options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        return monitor("load", kind, write(tmp_path / name, text), "--name", "d", *options).stderr

    return run


def values(database, day=None):
    moment = pd.Timestamp(day, tz="UTC") if day else utc_now()
    return stored(database, Kind.SERIES, moment)["value"].tolist()


def years(monitor, *options):
    return {key[3] for key in exported(monitor, "loans.absorption_1", *options)}


def states(monitor):
    return [each["state"] for each in listed(monitor, "loads")]


def test_the_date_of_a_refresh_is_only_for_its_new_files(monitor, home):
    write_book(home, loan_book([2018]), "2018.csv")
    monitor("refresh", "--known-at", "2019-04-01")
    write_book(home, loan_book([2025]), "2025.csv")
    monitor("refresh")
    write_book(home, loan_book([2019]), "2019.csv")
    monitor("refresh", "--known-at", "2020-04-01")
    assert years(monitor, "--as-of", "2020-06-30") == {"2018", "2019"}
    assert years(monitor) == {"2018", "2019", "2025"}


def test_a_year_that_is_loaded_last_is_in_every_later_export_and_marked(monitor, load):
    for year in (2018, 2020, 2019):
        load("loans", f"{year}.csv", loan_book([year]), "--known-at", f"{year + 1}-04-01")
        monitor("refresh")
    assert years(monitor, "--as-of", "2021-12-31") == {"2018", "2019", "2020"}
    mark = f"3 loads that count as known by 2021-12-31 were entered later, on {utc_now():%Y-%m-%d}"
    assert mark in monitor("export", "--as-of", "2021-12-31").stderr
    assert "entered later" not in monitor("export").stderr


@pytest.mark.parametrize("by_hand", [True, False])
def test_the_same_bytes_on_a_later_day_overrule_what_is_dated_between(
    database, monitor, home, by_hand
):
    for name, month, value in (("a", 1, 1), ("a", 3, 1), ("b", 2, 9)):
        path = write(home / f"inbox/series/{name}.csv", f"{SERIES}A,2020Q1,{value}\n")
        command = ("load", "series", path) if by_hand else ("refresh",)
        monitor(*command, "--known-at", f"2021-0{month}-01")
    assert [values(database, f"2021-0{month}-15") for month in (1, 2, 3)] == [[1], [9], [1]]


def test_a_vintage_of_february_yields_to_a_file_of_march(database, load):
    load("series", "a.csv", SERIES + "A,2020Q1,1\n", "--known-at", "2021-03-01")
    load("series", "b.csv", "series,period,value,known_from\nA,2020Q1,9,2021-02-01\n")
    assert (values(database, "2021-02-15"), values(database)) == ([9], [1])


def test_a_file_with_a_gap_confirms_nothing_in_it(database, load):
    load("series", "a.csv", SERIES + "A,2020Q1,1\nA,2020Q2,2\n", "--known-at", "2021-01-01")
    load("series", "b.csv", SERIES + "A,2020Q1,1\nA,2020Q3,3\n", "--known-at", "2021-03-01")
    load("series", "c.csv", SERIES + "A,2020Q1,8\nA,2020Q2,9\n", "--known-at", "2021-02-01")
    assert values(database) == [1, 9, 3]


def test_a_renamed_file_is_new_only_if_its_name_gave_its_series(monitor, home):
    named = write(home / "inbox/series/download.csv", "period,value\n2020Q1,1\n2020Q2,2\n")
    plain = write(home / "inbox/series/a.csv", SERIES + "B,2020Q1,3\n")
    monitor("refresh")
    plain.rename(plain.with_stem("b"))
    assert "Nothing new" in monitor("refresh").stderr
    named.rename(named.with_stem("A"))
    assert "2 added, 2 withdrawn" in monitor("refresh").stderr
    assert set(package.open(home).inputs("series")["series"]) == {"A", "B"}


def test_a_rolling_window_keeps_what_came_before_it(database, monitor, home):
    for rows in ("A,2020Q1,1\nA,2020Q2,2\nA,2020Q3,3\n", "A,2020Q2,2\nA,2020Q4,4\n"):
        write(home / "inbox/series/a.csv", SERIES + rows)
        said = monitor("refresh").stderr
    assert "what only that stated is withdrawn" in said and values(database) == [1, 2, 4]


def test_a_removed_file_is_named_once_with_the_command_for_it_alone(database, monitor, home):
    gone = write(home / "inbox/series/a b.csv", SERIES + "A,2020Q1,1\n")
    write(home / "inbox/series/b.csv", SERIES + "B,2020Q1,2\n")
    monitor("refresh")
    gone.unlink()
    assert f"`monitor loads retract 1 --file '{gone}'`" in monitor("refresh").stderr
    assert "removed" not in monitor("refresh").stderr and values(database) == [1, 2]
    monitor("loads", "retract", 1, "--file", gone)
    assert values(database) == [2] and states(monitor) == ["partly retracted"]


def test_extracts_that_share_only_a_name_all_stay_and_the_load_says_so(database, load):
    load("series", "extract.csv", SERIES + "A,2020Q1,1\n")
    assert "monitor loads retract 1" in load("series", "extract.csv", SERIES + "B,2020Q1,2\n")
    assert values(database) == [1, 2]


@pytest.mark.parametrize("ids", [[1, 7], [0], [2**70]])
def test_an_unknown_load_retracts_nothing(monitor, load, ids):
    load("series", "a.csv", SERIES + "A,2020Q1,1\n")
    assert f"no load {ids[-1]}" in monitor("loads", "retract", *ids, exits=1).stderr
    assert states(monitor) == ["loaded"]


def test_a_dry_run_shows_holds_and_coverage(monitor, load):
    load("balance-sheets", "old.csv", SHEETS)
    wrong = scaled(NEW_SHEETS[2:], ["core_deposits"], 0.1, -1)
    said = load("balance-sheets", "new.csv", wrong, "--dry-run")
    assert "Would hold 1 row" in said and "core deposits of" in said
    assert "2023Q4 would have 10 banks with total assets of 1,000,000,000 thousand" in said
    assert "against 12 banks" in said and "(2 missing, 0 new)" in said
    assert states(monitor) == ["loaded"]


def test_a_period_with_two_columns_swapped_is_held_whole(monitor, load):
    load("balance-sheets", "old.csv", SHEETS)
    swapped = NEW_SHEETS.rename(columns={"core_deposits": "repos", "repos": "core_deposits"})
    said = load("balance-sheets", "new.csv", swapped)
    assert "holds 12 rows" in said and "core deposits and repos seem to have changed" in said
    load("balance-sheets", "new.csv", NEW_SHEETS)
    assert "held" not in states(monitor)


BOOKS = loan_book([2021, 2022])
SWAPPED_LAST = pd.concat([loan_book([2021]), loan_book([2022]).rename(columns=SWAPPED)])


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("balance-sheets", ALL_SHEETS, scaled(ALL_SHEETS, AMOUNTS, 1e-3, slice(24, None))),
        ("balance-sheets", ALL_SHEETS, scaled(ALL_SHEETS, ["core_deposits"], 0.1, 15)),
        ("loans", BOOKS, SWAPPED_LAST),
        ("series", LEVELS, scaled(LEVELS, ["value"], 0.1, 15)),
    ],
)
def test_a_slip_in_a_first_load_is_noted_and_its_correction_not_held(
    monitor, load, home, kind, right, wrong
):
    path = home / "inbox" / kind / "d/all.csv"
    write(path, wrong.to_csv(index=False))
    assert "A first load holds nothing" in monitor("refresh").stderr
    write(path, right.to_csv(index=False))
    monitor("load", kind, path, "--name", "d")
    assert states(monitor) == ["loaded", "loaded"]


def test_of_a_series_only_the_values_that_leap_are_held(database, monitor, load):
    load("series", "old.csv", LEVELS[:-3])
    load("series", "new.csv", scaled(LEVELS[-3:], ["value"], 10, 1))
    assert values(database)[-3:] == [116, 117, 119] and states(monitor)[-1] == "held"
    load("series", "mended.csv", LEVELS[-3:])
    assert values(database)[-3:] == [117, 118, 119] and states(monitor)[-2] == "loaded"


def test_a_retraction_names_the_rows_that_were_held_against_it(monitor, load):
    load("series", "vendor.csv", scaled(LEVELS, ["value"], -1))
    load("series", "right.csv", LEVELS[-2:])
    assert "Load 2 still holds 2 rows" in monitor("loads", "retract", 1).stderr


def test_a_failure_follows_its_file_whatever_is_refreshed(
    database, settings, monitor, home, tmp_path
):
    broken = write(home / "inbox/series/a.csv", SERIES + "A,2020Q1,lots\n")
    polling = Refresher(database, settings, backing_off=True)
    assert polling.refresh([polling.inbox()], job="inbox").problems
    (tmp_path / "other").mkdir()
    monitor("refresh", tmp_path / "other")
    assert "a.csv" in monitor("status", exits=1).stdout

    book = write(tmp_path / "book.csv", loan_book([2020]).to_csv(index=False))
    monitor("load", "loans", book)
    soon = Refresher(database, settings, lambda: utc_now() + timedelta(minutes=1), backing_off=True)
    report = soon.refresh([soon.inbox()], job="inbox")
    assert not report.problems and years(monitor) == {"2020"}

    write(broken, SERIES + "A,2020Q1,1\n")
    monitor("refresh")
    monitor("status")


@pytest.mark.parametrize(
    "rows", ["2020,Secret Bank,Hidden Firm,987654\n", "Secret Bank;Hidden Firm;987654,5\n"]
)
def test_a_loan_file_without_a_header_is_not_quoted(monitor, home, rows):
    write(home / "inbox/loans/d/loans.csv", rows * 3)
    said = monitor("refresh", exits=1).stderr + json.dumps(listed(monitor, "status", exits=1))
    assert "loans.csv" in said
    assert not any(secret in said for secret in ("Secret", "Hidden", "987654"))


def test_what_is_written_is_for_its_owner_alone(each_database, monitor, monkeypatch, tmp_path):
    monkeypatch.setenv("MONITOR_HOME", str(home := tmp_path / "new home"))
    monitor("load", "loans", write(tmp_path / "a.csv", loan_book([2020]).to_csv(index=False)))
    monitor("export", "-o", export := tmp_path / "values.csv")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (home, export)] == [0o700, 0o600]


def test_real_revisions_hold_nothing_and_digits_dropped_from_them_are_held(
    shared_data, monitor, load
):
    for folder, kind, below in (
        ("vintage-2017", "series", "series"),
        ("inbox", "series", "series"),
        ("inbox", "balance-sheets", "balance-sheets/us"),
        ("revised", "balance-sheets", "balance-sheets/us"),
    ):
        monitor("load", kind, *(shared_data / folder / below).iterdir())
    assert states(monitor) == ["loaded"] * 4
    assert all(each["revised"] for each in listed(monitor, "loads")[1::2])

    real = shared_data / "revised/balance-sheets/us/bhcf2503.txt.gz"
    filings = pd.read_csv(real, sep="^", dtype="str", encoding="latin-1", quoting=3)
    savings, mortgages = ("1039502", "BHCB2389"), ("1120754", "BHDM5367")
    for bank, item in (savings, mortgages):
        filings.loc[filings["RSSD9001"] == bank, item] = filings[item].str[:-1]
    filings = filings[filings["BHCK2170"].notna()].dropna(axis="columns", how="all")
    said = load("balance-sheets", "slips.csv", filings, "--name", "default")
    assert "holds 2 rows" in said and "core deposits of" in said and "home loans of" in said
