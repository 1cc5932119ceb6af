import numpy as np
import pytest

from monitor.analyses import registry
from monitor.analyses.values import IndicatorRows
from monitor.briefing.names import names_in
from monitor.core.disclosure import Basis, disclosable_totals, in_lots
from monitor.demo.timeline import BANKS
from monitor.overview.masking import is_about_banks, is_public
from tests.briefing.helpers import report, secret_book
from tests.core.helpers import write, write_book
from tests.vulnerability import helpers as filings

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
    "Charles Schwab Bank, SSB",
    "Citibank, National Association",
    "Flagstar Bank, FSB",
    "Texas Capital Bank",
    "California Bank & Trust",
]


def test_no_bank_of_the_demo_is_named_anywhere(demo, monitor, home):
    masked = report(monitor, home, "--mask-names")
    everything = masked.everything
    assert [bank for bank in BANKS if bank in everything] == []
    assert "points of assets in three years" in masked.text
    assert "of how lenders spread their loans" in masked.text and len(masked.charts) > 5
    rows = [*masked.sheet("Movers"), *masked.sheet("Drivers")]
    of_banks = {
        headline.title
        for analysis in registry.analyses()
        for headline in analysis.headlines
        if is_about_banks(analysis.name) and not headline.leads
    }
    assert rows and of_banks.isdisjoint(row["headline"] for row in rows)
    assert "balance-sheets" not in {row["kind"] for row in masked.sheet("Restated")}


def test_rules_restatements_and_failed_files_give_no_name_away(book, monitor, home):
    write_book(home, secret_book([2020, 2021], seed=1))
    write(home / "inbox/loans/other/Secret.csv", "lender,borrower,period,amount\nSecret,b,2020,x")
    monitor("refresh", exits=1)
    plain, masked = report(monitor, home), report(monitor, home, "--mask-names")
    assert "Secret.csv" in plain.text and "Secret/3 stands out" in plain.text
    assert "secret" not in masked.everything.lower()
    assert len(masked.sheet("Alerts")) == len(plain.sheet("Alerts"))
    assert "It concerns 1 lender" in masked.text
    assert plain.sheet("Movers") and not masked.sheet("Movers")


@pytest.mark.parametrize(
    ("amounts", "chosen", "is_shown"),
    [
        ([1, 1, 1], None, True),
        ([1, 1, 0], None, False),
        ([85, 10, 5], None, True),
        ([86, 10, 4], None, False),
        ([-90, 5, 5], None, False),
        ([1] * 6, [1, 1, 1, 0, 0, 0], True),
        ([1] * 5, [1, 1, 1, 1, 0], False),  # the rest is one bank
        ([99, 1], [0, 0], True),
    ],
)
def test_a_total_needs_three_banks_of_which_none_dominates(amounts, chosen, is_shown):
    rows = IndicatorRows("any")
    rows.add_basis("total", "", "2020", list("abcdef")[: len(amounts)], amounts, chosen)
    assert len(rows.frame()) == is_shown


def test_no_two_totals_that_are_shown_differ_by_one_bank():
    random, banks, shown = np.random.default_rng(0), [f"bank {n}" for n in range(200)], 0
    for _ in range(100):
        steps = random.lognormal(0, 2, (6, 200)) * (random.random((6, 200)) < 0.02)
        parts = 1 + (steps * random.choice([-1, 1], steps.shape)).cumsum(axis=0)
        totals = {("t", str(at)): Basis(in_lots(banks, row), 1.0) for at, row in enumerate(parts)}
        seen = {("t", "0"): totals.pop(("t", "0"))}
        chosen = parts[[0, *(int(at) for _, at in disclosable_totals(totals, seen))]]
        shown += len(chosen) - 1
        for change in abs(chosen[:, None] - chosen).reshape(-1, 200):
            is_spread = np.count_nonzero(change) >= 3 and change.max() <= 0.85 * change.sum()
            assert is_spread or change.sum() < 0.0005 * abs(chosen.sum(axis=1)).max()
    assert 200 < shown < 450


def test_only_counts_and_failures_are_public_among_the_figures_of_single_banks():
    public = {
        name
        for name, declared in registry.indicators().items()
        if is_about_banks(name) and is_public(name)
        if declared.subject.endswith(("<bank>", "<lender>", "<borrower>"))
    }
    assert public == {"vulnerability.failed_bank"}
    assert not is_public("vulnerability.not_declared") and not is_public("unknown.total")


def test_a_system_that_one_bank_dominates_keeps_its_counts_and_its_worry(monitor, home):
    sheets = filings.weakened(filings.system(banks=6, length=13), ["B00"], since="2013Q1")
    sheets.loc[sheets["bank"] == "B00", sheets.select_dtypes("number").columns] *= 200
    filings.write(home, sheets)
    monitor("refresh", "--known-at", "2013-05-30")
    plain, masked = (
        report(monitor, home, "--as-of", "2013-06-01", *options)
        for options in ((), ("--mask-names",))
    )
    readings = {row["headline"]: row for row in masked.sheet("Readings")}
    worries = {row["headline"]: row["worry"] for row in plain.sheet("Readings")}
    assert {title: row["worry"] for title, row in readings.items()} == worries
    for title in ("Assets in banks in distress", "Equity to assets", "Bad loans to loans"):
        assert (readings[title]["value"], readings[title]["change"]) == (None, None)
        assert {
            row["value"] or 0 for row in masked.sheet("Histories") if row["headline"] == title
        } == {0}
    assert "1 of 6 banks had more bad loans" in masked.text and "It held" not in masked.text


def test_commentary_that_names_a_bank_is_pointed_out_though_no_list_has_it(
    each_database, monitor, home
):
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
        ("We worry about Schwab and Citi, and about flagstar", ["Schwab", "Citi", "flagstar"]),
        ("Key risks: the Texas ratio is up in California, says the Fed.", []),
        (
            "First, capital is thin. Capital needs a signature. Bank of England, 57053.",
            [],
        ),
    ],
)
def test_a_name_is_found_as_people_shorten_it(text, found):
    assert names_in(text, ON_FILE) == found
