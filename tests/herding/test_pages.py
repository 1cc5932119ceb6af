"""The charts' numbers, both views on the thinnest data, and the view in a browser."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import streamlit as st
from scipy.stats import percentileofscore
from streamlit.testing.v1 import AppTest

from monitor import page
from monitor.charts import herding, palette
from monitor.charts.figure import Results
from monitor.charts.herding import banks as bank_charts
from monitor.charts.herding import energies
from monitor.page.state import Drawing
from monitor.store.published import Published
from tests.herding.helpers import herd, shifted, system, write_template
from tests.page import browsing

VIEWS = Path(__file__).parents[2] / "ui" / "views"


@pytest.fixture
def results_of(monitor, home, database):
    def load(sheets):
        write_template(sheets, home / "inbox" / "balance-sheets" / "ours" / "filings.csv")
        monitor("refresh")
        return Results(database, Published.as_of(database).runs["herding", "ours"])

    return load


def test_charts_show_the_analysis_and_the_briefing_names_no_bank(results_of):
    sheets = herd(system())
    results = results_of(sheets)
    last = sheets.query("period == '2006Q4'").set_index("bank")
    repos = last["repos"] / last["total_assets"]

    shown = bank_charts.shares(results, "B07", "2006Q4", "funding", "asset").data.set_index("item")
    assert shown.loc["repos", "value"] == pytest.approx(repos["B07"])
    expected = percentileofscore(repos.drop("B07"), repos["B07"])
    assert shown.loc["repos", "percentile"] == pytest.approx(expected)

    readings = energies.yearly_change(results, "commercial", "funding").data.set_index("period")
    assert list(readings.loc[["2005Q1", "2006Q4"], "reading"]) == ["no signal", "build-up"]
    assert herding.leaders(results, "commercial", "funding", "2006Q4").data.iloc[0, 0] == "Bank 7"
    paths = energies.paths(results, "commercial", "energy/wholesale").data
    mean = results.values("herding.portfolio_energy", "commercial/funding/wholesale")["value"]
    np.testing.assert_allclose(paths.query("name == 'mean'")["value"], mean)
    assert paths["id"].nunique() == 21
    totals = energies.total(results, "all").data.pivot(index="period", columns="series")["value"]
    np.testing.assert_allclose(2 * totals["total energy"], totals.sum(axis=1))
    changes = herding.wholesale_change(results, "commercial").data.set_index("period")
    shares = herding.wholesale_share(results, "commercial").data.set_index("period")["value"]
    assert changes.loc["2006Q4", "value"] == pytest.approx(100 * shares.diff(4)["2006Q4"])
    mapped = bank_charts.bank_map(results, "funding", "2006Q4").data
    assert (mapped["x"] < mapped["x_before"]).all()  # away from core deposits

    printed = [
        figure.chart.to_json() + figure.data.to_csv()
        for figure in herding.briefing_figures(results)
    ]
    assert len(printed) == 2
    assert not any("Bank 7" in text or "B07" in text for text in printed)


def test_every_section_draws_for_one_bank_in_one_quarter(results_of, monkeypatch):
    results_of(system(1, 1).drop(columns=["repos", "intangibles"]))
    drawn = []

    def all_at_once(sections, key=None):
        for name, section in sections.items():
            section()
            drawn.append(name)

    st.cache_resource.clear()
    monkeypatch.setattr(page, "sections", all_at_once)
    monkeypatch.setattr(page, "link", lambda *_, **__: None)
    monkeypatch.setattr(page, "switch", lambda _, options, key: next(iter(options)))
    monkeypatch.setattr(page, "choose", lambda _, options, **__: next(iter(options)))
    monkeypatch.setattr(page, "for_specialists", lambda *_: nullcontext(True))
    for view, last in (("herding", "Checks"), ("bank", "All figures")):
        app = AppTest.from_file(VIEWS / f"{view}.py", default_timeout=120)
        app.session_state["drawing"] = Drawing()
        app.run()
        assert [each.message for each in app.exception] == []
        assert drawn[-1] == last


@pytest.mark.skipif(not browsing.CHROMIUM, reason="Chromium is not installed")
def test_the_view_is_plain_and_keeps_long_names_apart_and_the_chosen_system(results_of, home):
    sheets = herd(system(6))
    long = "THE FIRST CONSOLIDATED NATIONAL SAVINGS AND TRUST COMPANY OF NORTH " + sheets["bank"]
    jump = 0.08 * (sheets["period"] >= "2004Q3")
    sheets = shifted(sheets, {"core_deposits": 1, "non_core_deposits": -1}, jump)
    fresher = system(2, 1, first="2010Q1")  # on which the view opens
    write_template(fresher, home / "inbox" / "balance-sheets" / "theirs" / "filings.csv")
    results_of(sheets.assign(name=long))
    with browsing.reading(home, width=1024) as reader:
        reader.open("herding").choose("Banking system", "ours")
        assert reader.tab.locator(".finding").inner_text().startswith("The 6 banks covered funded")
        share = reader.tab.get_by_test_id("stVegaLiteChart").first
        assert share.locator(".mark-line path").count() == 2  # it stops at the break
        behind = reader.tab.get_by_test_id("stVegaLiteChart").nth(2)
        fills = behind.locator(".mark-rect.role-mark path").evaluate_all(
            "bars => bars.map(bar => bar.getAttribute('fill'))"
        )
        assert set(fills) == {palette.RED}  # as a rise is in the chart beside it
        seen = ""
        for section in reader.sections():
            seen += reader.text.lower()
            if section == "Moving together":
                assert ("Leaders and" in reader.text) == ("was beyond chance" in reader.text)
            if section == "Groups":
                chart = reader.tab.locator("[data-testid=stVegaLiteChart]:visible").last
                names = chart.locator("svg text", has_text="B0").all_text_contents()
                assert len(set(names)) == 6
                assert chart.locator(".role-mark").first.bounding_box()["width"] > 200
        assert not [word for word in ("energy", "squared", "cosine", "nats") if word in seen]
        reader.go_to("Overview")
        reader.go_to("Balance sheets")
        assert "dataset=ours" in reader.tab.url
