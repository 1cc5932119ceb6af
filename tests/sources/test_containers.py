"""Archives, workbooks and Parquet, and the limits on all of them."""

import gzip
import io
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources import reading
from monitor.sources.formats import delimited, files, sheet
from monitor.sources.reading import read
from tests.sources.helpers import LOAN_ROWS, LOANS, LOANS_HEADER, rows, saved, workbook, zipped

HEADER = ["period", "lender", "borrower", "amount"]
CELLS = [HEADER, *([int(row[0]), row[1], row[2], row[4]] for row in LOAN_ROWS)]
FRAME = pd.DataFrame(CELLS[1:], columns=HEADER)
CONTAINERS = {
    "gzip": gzip.compress(LOANS.encode()),
    "zip": zipped({"data/loans.csv": LOANS, "README.txt": "About", ".DS_Store": "x"}),
    "workbook": workbook(About=[["Notes"]], Loans=[["Title"], [], *CELLS]),
    "workbook in zip": zipped({"loans.xlsx": workbook(Loans=CELLS)}),
    "a sheet a year": workbook(first=CELLS[:3], second=[HEADER, CELLS[3]]),
    "parquet": FRAME.to_parquet(),
    "parquet of categories": FRAME.astype({"lender": "category"}).to_parquet(row_group_size=2),
}


@pytest.fixture
def lower(monkeypatch):
    """Set a limit in each module that reads it."""

    def lower(limit, value):
        modules = [each for each in (sheet, delimited, files, reading) if hasattr(each, limit)]
        assert modules
        for module in modules:
            monkeypatch.setattr(module, limit, value)

    return lower


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_content_tells_the_format(load, container):
    assert rows(load(CONTAINERS[container], Kind.LOANS, "misnamed.csv")) == LOAN_ROWS


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_container_cut_short_is_refused(refusal, container):
    assert refusal(CONTAINERS[container][:-9], Kind.LOANS).startswith("file.csv: ")


def test_a_fault_is_placed_by_member_and_sheet(refusal):
    book = workbook(Book=[*CELLS, [2017, "A", "F", "#DIV/0!"]])
    message = refusal(zipped({"a.xlsx": book}), Kind.LOANS, "all.zip")
    assert message.startswith("all.zip: a.xlsx: sheet 'Book': row 5, column 'amount': '#DIV/0!'")


def test_members_that_disagree_are_both_named(refusal):
    files = {"a.csv": "date,X\n2020,1\n", "b.csv": "date,X\n2020,2\n"}
    assert "a.csv and b.csv give different values for X" in refusal(zipped(files), Kind.SERIES)


def test_a_copied_sheet_is_not_counted_twice(load, refusal):
    book = workbook(Loans=CELLS, Copy=CELLS)
    assert "--sheet" in refusal(book, Kind.LOANS)
    assert rows(load(book, Kind.LOANS, sheet="copy")) == LOAN_ROWS
    assert "there are: Loans, Copy" in refusal(book, Kind.LOANS, sheet="Other")


def test_a_workbooks_own_numbers_and_dates_are_never_ambiguous(load):
    cells = [["date", "X"], [date(2020, 3, 4), 1.234], [datetime.fromisoformat("2020-03-05T16"), 7]]
    expected = [("X", "2020-03-04", 1.234), ("X", "2020-03-05", 7)]
    assert rows(load(workbook(a=cells), Kind.SERIES)) == expected
    assert rows(load(workbook(a=cells), Kind.SERIES, decimal="comma")) == expected


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_parquet_may_hold_dates_as_its_index(load, zone):
    frame = pd.DataFrame({"X": [1.234, None]}, pd.date_range("2020-03-04", periods=2, tz=zone))
    assert rows(load(frame.to_parquet(), Kind.SERIES)) == [("X", "2020-03-04", 1.234)]


def test_a_member_whose_name_is_damaged_is_refused(refusal):
    start, _, end = zipped({"loans.csv": LOANS}).rpartition(b"loans.csv")
    assert "damaged" in refusal(start + b"\0oans.csv" + end, Kind.LOANS)


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot be read"):
        read(tmp_path / "gone.csv", Kind.LOANS)


@pytest.mark.parametrize(
    ("limit", "value", "content", "what"),
    [
        ("MAX_BYTES", 50, LOANS, "50 bytes"),
        ("MAX_ROWS", 2, LOANS, "2 rows"),
        ("MAX_ROWS", 2, CONTAINERS["parquet"], "2 rows"),
        ("MAX_COLUMNS", 3, LOANS, "3 columns"),
        ("MAX_CELLS", 11, LOANS, "11 cells"),
        ("MAX_MEMBERS", 2, CONTAINERS["zip"], "2 files"),
        ("MAX_LINE_CHARACTERS", 40, LOANS + "x" * 50, "40 characters"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_input_past_a_limit_is_refused(refusal, lower, limit, value, content, what):
    lower(limit, value)
    assert f"more than {what}" in refusal(content, Kind.LOANS)


def test_blank_lines_cost_no_cells(load, lower):
    lower("MAX_CELLS", 12)
    assert rows(load(LOANS + "\n" * 1000, Kind.LOANS)) == LOAN_ROWS


def test_an_archive_that_expands_without_reason_is_refused(refusal, lower):
    lower("FREE_EXPANSION_BYTES", 2**20)
    text = (LOANS_HEADER + "2016,A,F,1\n" * 200_000).encode()
    for archive in (gzip.compress(text), zipped({"loans.csv": text})):
        assert "bytes when expanded" in refusal(archive, Kind.LOANS)


@pytest.mark.parametrize("corner", ["XFD6100", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_does_not_exhaust_memory(refusal, lower, corner):
    lower("MAX_WORKBOOK_MEMORY", 2**30)
    book = openpyxl.load_workbook(io.BytesIO(workbook(Loans=CELLS)))
    book.active[corner] = "x"
    assert "as CSV" in refusal(saved(book), Kind.LOANS)
