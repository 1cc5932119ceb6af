"""The charts' numbers, and both views on the thinnest data. tests/page tours them in a browser."""

from pathlib import Path

import pytest
import streamlit as st
from scipy.stats import percentileofscore
from streamlit.testing.v1 import AppTest

from monitor import page
from monitor.charts.figure import Results
from monitor.charts.herding import bank, briefing_figures, groups, places
from monitor.store.published import Published
from tests.herding.helpers import herd, system, write_template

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

    shown = bank.shares(results, "B07", "2006Q4", "funding", "asset").data.set_index("item")
    assert shown.loc["repos", "value"] == pytest.approx(repos["B07"])
    expected = percentileofscore(repos.drop("B07"), repos["B07"])
    assert shown.loc["repos", "percentile"] == pytest.approx(expected)

    readings = groups.yearly_change(results, "commercial", "funding").data.set_index("period")
    assert list(readings.loc[["2005Q1", "2006Q4"], "reading"]) == ["no signal", "build-up"]
    assert groups.leaders(results, "commercial", "funding", "2006Q4").data.iloc[0, 0] == "Bank 7"
    mapped = places.bank_map(results, "funding", "2006Q4").data
    assert (mapped["x"] < mapped["x_before"]).all()  # away from core deposits

    printed = [
        figure.chart.to_json() + figure.data.to_csv() for figure in briefing_figures(results)
    ]
    assert len(printed) == 2
    assert not any("Bank 7" in text or "B07" in text for text in printed)


@pytest.mark.parametrize("view", ["herding", "bank"])
def test_every_section_draws_for_one_bank_in_one_quarter(results_of, monkeypatch, view):
    results_of(system(1, 1).drop(columns=["repos", "intangibles"]))
    drawn = []

    def all_at_once(sections):
        for name, section in sections.items():
            section()
            drawn.append(name)

    st.cache_resource.clear()
    monkeypatch.setattr(page, "sections", all_at_once)
    monkeypatch.setattr(page, "link", lambda *_, **__: None)
    monkeypatch.setattr(page, "switch", lambda _, options, key: next(iter(options)))
    monkeypatch.setattr(page, "choose", lambda _, options, **__: options[0])
    app = AppTest.from_file(VIEWS / f"{view}.py", default_timeout=120).run()
    assert [each.message for each in app.exception] == []
    assert len(drawn) == {"herding": 7, "bank": 3}[view]
