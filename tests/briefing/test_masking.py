import re

import pytest

from monitor.briefing.masking import names_in
from monitor.demo.timeline import BANKS
from tests.briefing.helpers import report, secret_book
from tests.core.helpers import write, write_book

ON_FILE = [
    "SIGNATURE BANK",
    "KeyBank National Association",
    "First Republic Bank",
    "The Huntington National Bank",
    "Crédit Agricole S.A.",
    "Capital One, National Association",
    "First National Bank",
    "Bank of America",
    "57053",
]


def test_no_bank_of_the_demo_is_named_anywhere(demo, monitor, home):
    masked = report(monitor, home, "--mask-names")
    everything = masked.everything
    assert [bank for bank in BANKS if bank in everything] == []
    assert re.search(r"\bLender 1\b", masked.text) and re.search(r"\bBank 1\b", masked.text)
    assert "Banks to look at first" in masked.text and "watch list" in masked.text
    assert "points of assets in three years" in masked.text
    assert {*masked.sheet("Watch list")[0]} == {"name", "rank", "dataset", "period"}
    restated = [row for row in masked.sheet("Restated") if row["kind"] == "balance-sheets"]
    assert restated and {(row["before"], row["after"]) for row in restated} == {(None, None)}


def test_rules_restatements_and_failed_files_give_no_name_away(book, monitor, home):
    write_book(home, secret_book([2020, 2021], seed=1))
    write(home / "inbox/loans/other/Secret.csv", "lender,borrower,period,amount\nSecret,b,2020,x")
    monitor("refresh", exits=1)
    plain, masked = report(monitor, home), report(monitor, home, "--mask-names")
    assert "Secret.csv" in plain.text and "Secret/3 stands out" in plain.text
    assert "secret" not in masked.everything.lower()
    assert len(masked.sheet("Alerts")) == len(plain.sheet("Alerts"))
    pairs = {
        (shown["name"], hidden["name"])
        for sheet in ("Drivers", "Movers")
        for shown, hidden in zip(plain.sheet(sheet), masked.sheet(sheet), strict=True)
    }
    assert len(pairs) == len(dict(pairs)) == len({alias for _, alias in pairs}) > 4


def test_commentary_that_names_a_bank_is_pointed_out_though_no_list_has_it(monitor, home):
    book = secret_book([2020])
    write_book(home, book.replace({"Secret/7": "Signature Bank"}))
    monitor("refresh")
    words = write(home / "words.txt", "We rang Signature.")
    options = ("-o", home / "b.xlsx", "--mask-names", "--commentary", words)
    assert "it names Signature." in monitor("report", *options).stderr


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Signature Bank, signature bank", ["Signature Bank", "signature bank"]),
        ("Signature's deposits and **KeyBank**", ["Signature", "KeyBank"]),
        ("Key Bank, First Republic and Huntington.", ["Key Bank", "First Republic", "Huntington"]),
        ("Crédit Agricole or Credit Agricole", ["Crédit Agricole", "Credit Agricole"]),
        ("Capital One and the First National Bank", ["Capital One", "First National Bank"]),
        (
            "First, capital is thin. Capital needs a signature. Bank of England, 57053.",
            [],
        ),
    ],
)
def test_a_name_is_found_as_people_shorten_it(text, found):
    assert names_in(text, ON_FILE) == found
