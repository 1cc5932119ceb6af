import gzip
import sys
import threading
import time

import pytest

from monitor.kinds import Kind
from tests.core.helpers import count, stored, write

LOANS = "period,lender,borrower,amount\n"
SERIES = "series,period,value\n"


@pytest.fixture
def inbox(home):
    return home / "inbox"


def loans(database):
    rows = stored(database, Kind.LOANS)[["period", "lender", "borrower", "amount"]]
    return {f"{p},{lender},{b},{amount:g}" for p, lender, b, amount in rows.itertuples(index=False)}


def series(database):
    return stored(database, Kind.SERIES)["value"].tolist()


def test_a_file_a_month_makes_a_monthly_book_whenever_each_arrives(database, monitor, inbox):
    for arriving in (["2023-10-31", "2023-11-30"], ["2023-12-31"]):
        for day in arriving:
            write(inbox / f"loans/d/{day}.csv", f"{LOANS}{day},A,F,1\n")
        monitor("refresh")
    assert loans(database) == {f"2023-{month},A,F,1" for month in (10, 11, 12)}


def test_a_date_that_breaks_the_books_rhythm_is_named_and_settled(database, monitor, home, inbox):
    write(inbox / "loans/d/december.csv", LOANS + "2023-12-31,A,F,1\n")
    monitor("refresh")
    write(inbox / "loans/d/january.csv", LOANS + "2024-01-31,A,F,2\n")
    assert "january.csv: its date, 2024-01-31, ends no" in monitor("refresh", exits=1).stderr
    write(home / "monitor.toml", '[files."loans/d"]\nfrequency = "monthly"')
    monitor("refresh")
    assert loans(database) == {"2023-12,A,F,1", "2024-01,A,F,2"}


@pytest.mark.parametrize("together", [True, False])
def test_one_value_dated_at_its_quarters_end_joins_its_series(database, monitor, inbox, together):
    write(inbox / "series/old.csv", SERIES + "".join(f"A,2020Q{n},{n}\n" for n in (1, 2, 3, 4)))
    if not together:
        monitor("refresh")
    write(inbox / "series/new.csv", SERIES + "A,2021-03-31,5\n")
    monitor("refresh")
    assert str(stored(database, Kind.SERIES)["period"].max().date()) == "2021-01-01"


def test_a_lender_is_one_however_it_is_typed(each_database, database, monitor, tmp_path):
    first = "2020,BANK  A.,F,1\n2020,Bank A,G,2\n2020,Bank A,H,3\n2021,Bank A,F,4\n"
    for text in (first, "2021,bank a,G,5\n"):
        monitor("load", "loans", write(tmp_path / "in.csv", LOANS + text), "--name", "d")
    expected = ("2020,Bank A,F,1", "2020,Bank A,G,2", "2020,Bank A,H,3", "2021,Bank A,G,5")
    assert loans(database) == set(expected)


@pytest.mark.parametrize("typed", ["１００１", "1.001E+03"])
def test_an_identifier_survives_a_spreadsheet(database, monitor, inbox, typed):
    write(inbox / "loans/d/loans.csv", f"{LOANS}2020,{typed},F,1\n2020,1001,G,2\n")
    monitor("refresh")
    assert loans(database) == {"2020,1001,F,1", "2020,1001,G,2"}


@pytest.mark.parametrize(("scale", "cause"), [(0.01, "as a fraction does"), (100, "outside the")])
def test_a_survey_in_the_wrong_unit_replaces_nothing(database, monitor, tmp_path, scale, cause):
    def survey(scale):
        rows = (f"DRISCFLM,{2010 + year}Q1,{(year + 5) * scale}\n" for year in range(8))
        return write(tmp_path / f"survey-{scale}.csv", SERIES + "".join(rows))

    monitor("load", "series", survey(1))
    told = monitor("load", "series", survey(scale), exits=1).stderr
    assert f"survey-{scale}.csv: DRISCFLM" in told and cause in told
    assert count(database, "observations") == 8


def test_a_broken_file_is_named_and_the_others_load(each_database, database, monitor, inbox):
    write(inbox / "series/good.csv", SERIES + "A,2020Q1,1\n")
    write(inbox / "series/broken.csv", SERIES + "B,2020Q1,2\nB,2020Q2,lots\n")
    said = monitor("refresh", exits=1).stderr
    assert "broken.csv" in said and "lots" in said
    assert series(database) == [1]
    assert "broken.csv" in monitor("status", exits=1).stdout
    write(inbox / "series/broken.csv", SERIES + "B,2020Q1,2\n")
    monitor("refresh")
    monitor("status")
    assert series(database) == [1, 2]


def test_new_files_that_disagree_are_both_named_and_neither_loads(database, monitor, inbox):
    write(inbox / "series/one.csv", SERIES + "A,2020Q1,1\n")
    write(inbox / "series/two.csv", SERIES + "A,2020Q1,2\n")
    write(inbox / "series/three.csv", SERIES + "B,2020Q1,3\n")
    write(inbox / "series/four.csv", SERIES + "B,2020Q1,3\nB,2020Q2,4\n")
    said = monitor("refresh", exits=1).stderr
    assert "one.csv and" in said and "two.csv give different values for A 2020-01-01" in said
    assert series(database) == [3, 4]


def test_price_files_that_overlap_by_a_day_join_up(database, monitor, inbox):
    write(inbox / "prices/d/b.csv", "date,X\n2020-01-02,100.000\n2020-01-03,110.000\n")
    write(inbox / "prices/d/a.csv", "date,X\n2020-01-03,55.0000\n2020-01-06,66.0000\n")
    monitor("refresh")
    simple = stored(database, Kind.PRICES)["log_return"].dropna().apply("exp") - 1
    assert simple.tolist() == pytest.approx([0.1, 0.2])


def test_an_old_file_does_not_undo_its_revision_unless_asked(database, monitor, tmp_path):
    old = write(tmp_path / "old.csv", SERIES + "A,2020Q1,1\n")
    new = write(tmp_path / "new.csv", SERIES + "A,2020Q1,2\n")
    for path in (old, new, old):
        monitor("load", "series", path)
    assert series(database) == [2]
    monitor("load", "series", old, "--again")
    assert series(database) == [1]


def test_a_file_changed_back_is_loaded_again(database, monitor, inbox):
    for value in (1, 2, 1):
        write(inbox / "series/a.csv", SERIES + f"A,2020Q1,{value}\n")
        monitor("refresh")
        assert series(database) == [value]


def test_loan_parts_that_arrive_apart_never_erase_each_other(database, monitor, inbox):
    write(inbox / "loans/d/1.csv", LOANS + "2020,A,x,1\n2020,B,x,2\n")
    monitor("refresh")
    write(inbox / "loans/d/2.csv", LOANS + "2020,A,y,3\n2020,A,x,4\n")
    monitor("refresh")
    assert loans(database) == {"2020,A,x,5", "2020,A,y,3", "2020,B,x,2"}


def test_a_corrected_file_replaces_itself_in_the_periods_it_covers(database, monitor, inbox):
    write(inbox / "loans/d/1.csv", LOANS + "2019,A,x,9\n2020,A,x,1\n2020,A,y,1\n2020,Typo,x,2\n")
    write(inbox / "loans/d/2.csv", LOANS + "2020,A,z,3\n")
    monitor("refresh")
    write(inbox / "loans/d/1.csv", LOANS + "2020,A,x,7\n2020,B,x,2\n")
    monitor("refresh")
    assert loans(database) == {"2019,A,x,9", "2020,A,x,7", "2020,A,z,3", "2020,B,x,2"}


def test_a_later_load_restates_only_its_own_lenders_and_lasts(database, monitor, inbox, tmp_path):
    write(inbox / "loans/d/1.csv", LOANS + "2020,A,x,1\n2020,A,y,1\n2020,B,x,2\n")
    monitor("refresh")
    monitor("load", "loans", write(tmp_path / "fix.csv", LOANS + "2020,A,x,5\n"), "--name", "d")
    write(inbox / "loans/d/2.csv", LOANS + "2020,B,y,3\n")
    monitor("refresh")
    assert loans(database) == {"2020,A,x,5", "2020,B,x,2", "2020,B,y,3"}


@pytest.mark.parametrize("together", [True, False])
def test_an_exact_copy_of_a_loan_file_counts_once(database, monitor, inbox, together):
    for name in ("loans.csv", "loans (1).csv"):
        write(inbox / "loans/d" / name, LOANS + "2020,A,x,1\n")
        if not together:
            monitor("refresh")
    monitor("refresh")
    write(inbox / "loans/d/more.csv", LOANS + "2020,A,y,2\n")
    monitor("refresh")
    assert loans(database) == {"2020,A,x,1", "2020,A,y,2"}


def test_a_correction_beside_its_original_is_refused_not_added(database, monitor, inbox):
    write(inbox / "loans/d/loans.csv", LOANS + "2020,A,x,1\n2020,A,y,2\n2020,A,z,3\n")
    monitor("refresh")
    write(inbox / "loans/d/loans-v2.csv", LOANS + "2020,A,x,1\n2020,A,y,2\n2020,A,z,4\n")
    said = monitor("refresh", exits=1).stderr
    assert "loans-v2.csv and" in said and "count twice" in said
    assert loans(database) == {"2020,A,x,1", "2020,A,y,2", "2020,A,z,3"}


def test_a_part_that_broke_counts_as_it_last_stood(database, monitor, inbox):
    write(inbox / "loans/d/1.csv", LOANS + "2020,A,x,1\n")
    monitor("refresh")
    write(inbox / "loans/d/1.csv", LOANS + "2020,A,x,-1\n")
    write(inbox / "loans/d/2.csv", LOANS + "2020,A,y,2\n")
    assert "1.csv" in monitor("refresh", exits=1).stderr
    assert loans(database) == {"2020,A,x,1", "2020,A,y,2"}


def test_a_merger_struck_from_the_list_is_gone(database, monitor, inbox):
    for rows in ("1,2,2020Q1\n3,4,2020Q1\n", "1,2,2020Q2\n"):
        write(inbox / "balance-sheets/d/mergers.csv", "acquired,acquirer,period\n" + rows)
        monitor("refresh")
    assert stored(database, Kind.MERGERS).to_numpy().tolist() == [["1", "2", "2020Q2"]]


def test_lock_files_and_hidden_files_are_ignored(database, monitor, inbox):
    for name in ("~$a.xlsx", ".~lock.a.csv#", ".DS_Store", "a.csv.part", "Thumbs.db", "README.md"):
        write(inbox / "series" / name, "not data")
    (inbox / "series/a.csv.gz").write_bytes(gzip.compress(f"{SERIES}A,2020Q1,1\n".encode()))
    monitor("refresh")
    assert series(database) == [1]


def test_a_file_in_no_known_folder_is_an_error(monitor, inbox):
    write(inbox / "loans/book.csv", LOANS + "2020,A,x,1\n")
    assert "loans/<book>/" in monitor("refresh", exits=1).stderr


def test_a_growing_file_waits_for_the_next_refresh(database, monitor, inbox, monkeypatch):
    monkeypatch.setenv("MONITOR_SETTLE_SECONDS", "1")
    path, copied = write(inbox / "series/a.csv", SERIES), threading.Event()

    def copy_slowly():
        for day in range(1900, 9000):
            with path.open("a") as file:
                file.write(f"A,{day}Q1,1\n")
            if copied.wait(0.05):
                return

    (copier := threading.Thread(target=copy_slowly)).start()
    time.sleep(0.1)
    said = monitor("refresh").stderr
    copied.set()
    copier.join()
    assert "still being written" in said
    assert count(database, "observations") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a file's writers")
def test_a_stalled_copy_waits_for_the_next_refresh(database, monitor, inbox):
    with write(inbox / "series/a.csv", SERIES + "A,2020Q1,1").open("a") as file:
        assert "still being written" in monitor("refresh").stderr
        file.write("5\n")
    monitor("refresh")
    assert series(database) == [15]


def test_a_dry_run_explains_and_stores_nothing(database, monitor, tmp_path):
    monitor("load", "series", write(tmp_path / "a.csv", SERIES + "A,2020Q1,1\n"))
    update = write(tmp_path / "b.csv", "series;period;value\nA;2020Q1;1,5\nA;2020Q2;2,5\n")
    said = monitor("load", "series", update, "--dry-run").stderr
    assert "was understood so" in said and "1 added, 1 revised" in said
    assert series(database) == [1]


def test_a_folder_takes_its_column_names_from_the_settings(database, monitor, home, inbox):
    write(
        home / "monitor.toml", '[files."loans/d"]\ncolumns = { lender = "wer", amount = "wieviel" }'
    )
    write(inbox / "loans/d/a.csv", "period,wer,borrower,wieviel\n2020,A,x,1\n")
    monitor("refresh")
    assert loans(database) == {"2020,A,x,1"}
