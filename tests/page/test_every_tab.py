"""Rules that hold in every tab of every view, on the demo."""

import re

import pandas as pd
import pyarrow as pa
import pytest

from tests.page.helpers import TRAP
from tests.page.walking import VIEWS, draw, every_tab

pytestmark = pytest.mark.slow

DOTTED = [2, 3]  # the dashes of the line that marks a period
IDS = re.compile(r"(\w+_)?id")


@pytest.fixture(scope="module")
def views(demo_home):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("MONITOR_HOME", str(demo_home))
        return {view: every_tab(view) for view in VIEWS}


@pytest.fixture(autouse=True)
def on_the_demo(home, demo_home, monkeypatch):
    monkeypatch.setenv("MONITOR_HOME", str(demo_home))


@pytest.fixture(scope="module")
def names(demo_home):
    """By id, the name of each bank, lender and borrower. Loan books use names as ids."""
    filings = pd.read_csv(demo_home / "inbox/balance-sheets/simulated/balance-sheets.csv")
    loans = pd.read_csv(demo_home / "inbox/loans/simulated/loans.csv")
    parties = {*loans["lender"], *loans["borrower"]}
    named = dict(zip(filings["bank"], "'" + filings["name"], strict=True))
    return named | {f"'{party}": f"'{party}" for party in parties}


@pytest.fixture
def downloads(views, names):
    lender = next(name for name in names if "Alder Bank" in name).removeprefix("'")
    tabs = [tab for plain, folded in views.values() for tab in (*plain, *folded)]
    tabs.append(draw("loans", section="Network", lender=lender))
    return [(tab.place, *file) for tab in tabs for file in tab.downloads]


def test_every_download_has_the_id_of_each_bank_lender_or_borrower_that_it_names(downloads, names):
    known, naming = set(names.values()), set()
    for place, file, rows in downloads:
        for row in rows:
            named = {cell for title, cell in row.items() if not IDS.fullmatch(title)} & known
            ids = [cell for title, cell in row.items() if IDS.fullmatch(title)]
            assert named <= {names.get(cell) for cell in ids}, (place, file, row)
            naming |= {file} if named else set()
    assert len(naming) >= 40


def test_every_download_has_a_short_name_of_its_own_and_says_what_its_values_are(downloads):
    files = {}
    for place, file, rows in downloads:
        assert len(file) <= 75 and "part-" not in file, (place, file)
        assert files.setdefault(file, rows) == rows, (place, file)
        if {"value", "before", "points"} & rows[0].keys() and "setting" not in rows[0]:
            assert all(row.get("unit") for row in rows), (place, file)
    assert len(files) > 130


def test_every_tab_opens_with_a_sentence_of_its_own(views):
    for view in views.keys() - {"overview"}:  # which opens with the key messages
        findings = [tab.finding for tab in views[view][0]]
        assert all(findings) and len(set(findings)) == len(findings), (view, findings)


@pytest.mark.parametrize("view", ["banks", "bank", "herding", "loans", "markets", "vulnerability"])
def test_a_past_period_opens_every_tab_that_offers_it_and_is_marked_on_its_charts(views, view):
    offered = 0
    for latest, name in zip(views[view][0], views[view][0][0].tabs or [""], strict=True):
        for box in latest.app.selectbox:
            if (key := box.key.removeprefix("choice-")) not in ("period", "to", "year_to"):
                continue
            now, then, offered = box.options[0], box.options[5], offered + 1
            past = draw(view, **{key: then}, **{"section": name} if name else {})
            assert then in past.finding and now not in past.finding, past.place
            for chart in past.charts:
                if re.search(r"'x': {[^{]*({[^x]*)?('temporal'|'field': 'period')", str(chart)):
                    assert chart["layer"][-1]["mark"]["strokeDash"] == DOTTED, past.place
    assert offered


def test_the_map_of_the_epochs_rings_the_one_that_is_chosen(views):
    then = views["markets"][0][0].app.selectbox(key="choice-period").options[5]
    drawn = draw("markets", period=then, specialists="true", detail="Map and transitions")
    chart = next(c for c in drawn.app.get("vega_lite_chart") if "First axis" in c.proto.spec)
    tables = [pa.ipc.open_stream(part.data.data).read_all() for part in chart.proto.datasets]
    assert [table["end"].to_pylist() for table in tables if len(table) == 1] == [[then]]


def test_the_list_of_restated_figures_is_summed_up():
    inputs = draw("changes", section="Inputs and settings")
    [(_, [row])] = inputs.downloads
    assert inputs.finding == "Since the previous run: 1 figure restated, and 0 settings changed."
    summary = f"1 figure of balance sheets restated, for {row['period']} ({TRAP}Alder Bank"
    assert summary in inputs.html and row["unit"] == "thousands"


def test_the_opening_sentence_follows_a_scenario_and_its_levers():
    assert "tested under crisis-2008" in draw("solvency").finding
    assert "tested under rates-and-run" in draw("solvency", scenario="rates-and-run").finding
    moved = draw("solvency", **{"crisis-2008.construction_loans": "40"})
    breaches = re.search(r'Expected breaches</dt><dd class="level">(\d+)', moved.html)[1]
    assert moved.finding.startswith(f"Under crisis-2008 with these levers, about {breaches} of")
