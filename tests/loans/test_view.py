"""The view of loan portfolios, in a browser."""

import re

import numpy as np
import pandas as pd

from tests.core.helpers import write
from tests.loans.helpers import Market, lender, years_of
from tests.page import browsing

# For each dot of the network: its place, its colour and whether it is faded.
DOTS = """() => [...document.querySelectorAll(".mark-symbol.role-mark path")].map(dot =>
    [dot.getAttribute("transform"), dot.getAttribute("fill"), dot.getAttribute("opacity") < 1])"""


def write_book(home):
    """Three groups, of which the second outgrows the first, and the third crowds."""
    market = Market(0, lenders=21, borrowers=400, density=-1.5)
    groups, _, odds = market.groups(3)
    before = market.book(odds)
    after = before.copy()
    after[2::3, :60] += 3 * np.median(before[before > 0])
    before[(groups == 1).nonzero()[0][-2:]] = after[(groups == 0).nonzero()[0][-2:]] = 0
    folder = home / "inbox/loans/book"
    write(folder / "loans.csv", years_of([before, after]).to_csv(index=False))
    names = pd.DataFrame({"id": [lender(7), lender(8)], "name": ["HSBC", "Crédit Agricole"]})
    write(folder / "entities.csv", names.assign(alias=["Midland", ""]).to_csv(index=False))


def find(reader, typed):
    box = reader.tab.get_by_role("combobox", name="Find a lender")
    box.click()
    box.fill(typed)
    reader.act(reader.tab.get_by_role("option", name=typed).click)


def named(reader):
    return reader.tab.locator(".mark-text.role-mark text").all_text_contents()


def test_the_view_says_its_finding_and_a_lender_is_found_in_a_steady_network(home, monitor):
    write_book(home)
    monitor("refresh")
    with browsing.reading(home, width=1024) as reader:
        finding = reader.open("loans").tab.locator(".finding").inner_text()
        assert finding.startswith("Loan books became more alike in 2021") and "bank 0" in finding
        for section in reader.sections():
            assert not re.search(r"\bE5\b|[Ee]igen|standard error|PMFG", reader.text), section

        reader.open("loans?section=Network")
        later = reader.tab.evaluate(DOTS)
        find(reader, "Credit Agricole")
        assert "Crédit Agricole" in named(reader)
        find(reader, "Midland")
        marked = [dot for dot in reader.tab.evaluate(DOTS) if not dot[2]]
        assert "HSBC" in named(reader) and 4 <= len(marked) < len(later)
        assert len(named(reader)) == min(len(marked), 9)
        assert "The lenders most like HSBC, 2021" in reader.text

        reader.choose("Period", "2020")
        assert "The lenders most like HSBC, 2020" in reader.text
        colours = [{dot[0]: dot[1] for dot in dots} for dots in (reader.tab.evaluate(DOTS), later)]
        stayed = colours[0].keys() & colours[1].keys()
        assert len(stayed) == 17  # all that lent in both years
        assert all(colours[0][place] == colours[1][place] for place in stayed)
        assert len(set(colours[0].values())) >= 3

        reader.act(reader.tab.get_by_text("For specialists").click)
        for name, words in {
            "Spectrum": "Marchenko",
            "Heat maps": "Raw, 2020",
            "Eigenvectors": "Sorted eigenvector",
            "Hubs": "Built from",
        }.items():
            reader.act(reader.tab.get_by_role("tab", name=name).click)
            assert words in reader.text
