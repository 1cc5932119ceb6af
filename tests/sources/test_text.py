"""Text files as people, Windows and spreadsheets save them."""

import unicodedata

import pytest

from monitor.kinds import Kind
from monitor.sources.formats import delimited
from tests.sources.helpers import LOAN_ROWS, LOANS, LOANS_HEADER, rows

BODY = LOANS.removeprefix(LOANS_HEADER)
SEMICOLONS = LOANS.replace(",", ";").replace('"Firm; Inc"', "Firm, Inc")
SAME_LOANS = {
    "plain": LOANS,
    "windows line ends": LOANS.replace("\n", "\r\n"),
    "old mac line ends": LOANS.replace("\n", "\r"),
    "no last line end": LOANS.rstrip(),
    "byte-order mark": LOANS.encode("utf-8-sig"),
    "windows-1252": LOANS.encode("cp1252"),
    "utf-16": LOANS.encode("utf-16"),
    "utf-16 unmarked": LOANS.encode("utf-16-le"),
    "decomposed accents": unicodedata.normalize("NFD", LOANS),
    "odd spaces": LOANS.replace("2017,Bank B", "2017,\u200bBank\xa0B\u3000"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ",").replace("2500000", "2.500.000"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "space after separator": SEMICOLONS.replace("Firm, Inc", '"Firm, Inc"').replace(";", ", "),
    "titles": "Loans, 2016 to 2017\n\nExported,2024-05-01\n" + LOANS,
    "group names": "When,Who,,How much\n" + LOANS,
    "header case": " Period ,LENDER,Borrower,Amount\n" + BODY,
    "usual other names": "Year,Bank,Company,Amount\n" + BODY,
    "units": LOANS_HEADER + ",,,EUR '000\n" + BODY,
    "dashes for units": LOANS_HEADER + ",,,-\n" + BODY,
    "years as numbers": LOANS.replace("2016", '"2,016"').replace("2017", "2017.0"),
    "blank rows": LOANS_HEADER + "\n" + BODY.replace("\n", "\n,,,\n   \n"),
    "trailing separators": LOANS.replace("\n", ",\n"),
    "another column": LOANS.replace("\n", ",note\n"),
    "line break in another column": LOANS.replace("\n", ',"a\nb"\n'),
    "total": LOANS + "Total,,,2501246.75\n",
    "footnotes": LOANS + "\nSource: register, own sums\nProvisional\n\x1a",
    "joined files": LOANS.replace("2017,", LOANS_HEADER + "2017,"),
}


@pytest.mark.parametrize("form", SAME_LOANS)
def test_every_form_gives_the_clean_files_rows(load, form):
    assert rows(load(SAME_LOANS[form], Kind.LOANS)) == LOAN_ROWS


@pytest.mark.parametrize("size", [50, 61, 75])
def test_blocks_may_end_anywhere(load, refusal, monkeypatch, size):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    monkeypatch.setattr(delimited, "BLOCK_ROWS", 0)
    text = SAME_LOANS["line break in another column"]
    assert rows(load(text, Kind.LOANS)) == LOAN_ROWS
    assert "row 6, column 'amount'" in refusal(text + "\n2017,A,B,x,y\n", Kind.LOANS)


def test_an_accent_far_into_the_file_decides_its_encoding(load):
    text = LOANS_HEADER + "2016,Bank A,Firm B,1\n" * 60_000 + "2016,Crédit Agricole,Müller,1\n"
    reading = load(text.encode("cp1252"), Kind.LOANS)
    assert rows(reading)[-1][1:3] == ("Crédit Agricole", "Müller")
    assert "if 'Crédit Agricole' is misspelt" in reading.notes[0]


def test_plain_ascii_is_called_utf_8(load):
    reading = load(LOANS_HEADER + "2016,A,F,1\n", Kind.LOANS)
    assert "format: utf-8 text separated by commas" in reading.understood


def test_a_stated_encoding_is_used_and_checked(load, refusal):
    content = (LOANS_HEADER + "2016,Győr,F,1\n").encode("cp1250")
    assert rows(load(content, Kind.LOANS, encoding="cp1250"))[0][1] == "Győr"
    assert "--encoding" in refusal(content, Kind.LOANS, encoding="utf-8")
    assert "not a known encoding" in refusal(content, Kind.LOANS, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file.csv: the file is empty"),
        (LOANS_HEADER, "row 1: there are no values"),
        (LOANS + "2017,Bank B,Fi", "row 5: 3 cells under a header of 4: the row, or the file, is"),
        (LOANS + "2017,Bank B,Firm, Inc,5\n", "row 5: 5 cells under a header of 4"),
        (LOANS.replace("\n", ",\n") + "2017,B,F,5,25\n", "row 5: 5 cells"),
        (LOANS + '2017,"Bank,F,1\n2017,B,G,2\n', "row 5: a quotation mark is never closed"),
        (LOANS + '2017,"A,F,1\n2017,B",G,2\n', "row 5: a quotation mark is never closed"),
        (LOANS.replace("\n", ",x\n") + '2017,A,F,1,"x\n2017,B,G,2,y', "row 5: a quotation"),
        (LOANS.replace("amount", "amount,Amount", 1), "2 columns are named 'amount'"),
        (LOANS.replace("NA", "1.23457E+11"), "a spreadsheet has rounded"),
        ("<!DOCTYPE html><html>Access denied</html>", "a web page, not data"),
        (bytes(range(256)) * 4, "file.csv: "),
    ],
)
def test_a_broken_file_is_refused_with_its_place_and_cause(refusal, content, message):
    assert message in refusal(content, Kind.LOANS)


def test_a_missing_column_is_named_with_the_option_that_maps_it(load, refusal):
    text = "Title\n" + LOANS.replace("amount", "Exposure (EUR)")
    message = refusal(text, Kind.LOANS)
    assert "row 2: no column 'amount'" in message
    assert "--column amount=" in message
    assert rows(load(text, Kind.LOANS, columns={"amount": "exposure (eur)"})) == LOAN_ROWS
    assert "no column 'Size'" in refusal(text, Kind.LOANS, columns={"amount": "Size"})
    assert "no such column" in refusal(text, Kind.LOANS, columns={"amont": "Exposure (EUR)"})


def test_a_reading_says_how_the_file_was_understood(load):
    text = "Title\n" + SAME_LOANS["decimal commas"].replace("lender", "Bank")
    assert load(text, Kind.LOANS).understood == (
        "layout: loans template",
        "format: utf-8 text separated by semicolons",
        "header: row 2",
        "columns: period, lender = Bank, borrower, amount",
        "numbers: decimal comma",
        "dates: '2017' is 2017",
        "periods: yearly",
    )
