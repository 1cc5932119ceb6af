"""The credit cycle as its users meet it: countries, sentences, the briefing and charts."""

import numpy as np
import pandas as pd
import pytest

from monitor.charts import credit as charts
from monitor.charts.figure import Results
from monitor.overview.headlines import readings
from monitor.overview.worry import Worry
from monitor.store.published import Published
from tests.credit.helpers import CREDIT, HOUSEHOLDS, PRICES, RATIO, load, wandering
from tests.page.walking import draw

SPAIN = "Q:ES:P:A:M:770:A"


def headlines(database):
    shown = readings(Published.as_of(database))
    return {reading.headline.indicator.removeprefix("credit."): reading for reading in shown}


def test_without_credit_data_nothing_speaks_of_it(monitor, home):
    load(home, {"OTHER": wandering(50)})
    for chosen in ("", '[credit]\ncountries = ["US", "ES"]'):
        (home / "monitor.toml").write_text(chosen)
        said = monitor("refresh").stderr + monitor("status", "--format", "json").stdout
        assert "credit" not in said.replace(str(home), "").lower()


def test_only_the_chosen_countries_have_runs(each_database, monitor, home, database):
    load(home, {RATIO: wandering(50), SPAIN: wandering(50, 1)})
    for countries in (["us"], ["es"], ["es", "jp", "us"]):
        (home / "monitor.toml").write_text(f"[credit]\ncountries = {countries}")
        monitor("refresh")
        published = Published.as_of(database)
        assert [dataset for _, dataset in published.runs] == countries
    assert "needs the series Q:JP:P:A:M:770:A" in published.runs["credit", "jp"].notes[0]
    among = {row.subject: row.value for row in published.rows("credit.country_gap", dataset="us")}
    assert among == {
        code: published.rows("credit.gap", dataset=code.lower())[-1].value for code in ("ES", "US")
    }


def test_the_tab_of_other_countries_opens_with_this_ones_place(monitor, home):
    load(home, {RATIO: [100] * 45, SPAIN: [100] * 44 + [110]})
    monitor("refresh")
    finding = draw("credit", section="Other countries").finding
    assert "in US, and higher in 1 of 1 other countries. It was highest in ES, at +9." in finding


@pytest.mark.parametrize(
    ("credit", "gdp", "words"),
    [
        (100, 95, "rose 4.8 points in the quarter, only because GDP fell."),
        (101, 95, "chiefly because GDP fell."),
        (105, 99, "credit grew faster than GDP, though 1.1 points came from a fall in GDP."),
        (105, 101, "chiefly because credit grew faster than GDP."),
        (101, 104, "fell 2.6 points in the quarter, chiefly because GDP grew faster than credit."),
        (96, 100, "chiefly because credit fell."),
    ],
)
def test_the_sentence_says_what_moved_the_gap(credit, gdp, words, monitor, home, database):
    load(home, {RATIO: [100] * 44 + [100 * credit / gdp], CREDIT: [100] * 44 + [credit]})
    monitor("refresh")
    assert headlines(database)["buffer_guide"].sentence.endswith(words)


def test_a_gap_far_below_zero_after_a_boom_is_no_comfort(monitor, home, database, tmp_path):
    ratio = np.interp(range(80), [45, 60, 68], [100, 150, 105])
    load(home, {RATIO: ratio, CREDIT: ratio * 1.02 ** np.arange(80)})
    monitor("refresh")
    guide = headlines(database)["buffer_guide"]
    assert guide.worry is Worry.USUAL and Worry.HIGH in guide.worries
    assert "chiefly because the trend fell" in guide.sentence
    assert "the gap would understate a new one" in guide.sentence
    monitor("report", "-o", tmp_path / "briefing.html")
    briefing = (tmp_path / "briefing.html").read_text("utf-8")
    assert "The guide to the countercyclical buffer is 0.00% for 2009Q4" in briefing


@pytest.mark.parametrize("stopped", [HOUSEHOLDS, PRICES])
def test_a_red_zone_whose_series_has_stopped_is_not_judged(stopped, monitor, home, database):
    load(home, {RATIO: wandering(50), HOUSEHOLDS: [50] * 50, PRICES: [90] * 50, stopped: [70] * 48})
    assert f"not judged in 2002Q2. It needs {stopped}" in monitor("refresh").stderr
    zone = headlines(database)["household_change"]
    assert (zone.latest.period, zone.worry) == ("2002Q2", None)
    assert "outside" not in zone.sentence


def test_the_committees_rates_stand_beside_the_guide_from_their_own_dates(monitor, home, database):
    load(home, {RATIO: wandering(50)})
    (home / "inbox/series/CCYB.csv").write_text("date,CCYB\n2000-06-14,0.5\n2001-03-20,1\n")
    (home / "monitor.toml").write_text('[credit.series.US]\nbuffer_rate = "CCYB"')
    monitor("refresh")
    data = charts.guide(Results(database, Published.as_of(database).runs["credit", "us"])).data
    rates = data[data["line"] == charts.RATES_SET]
    assert rates["value"].tolist() == [0.005, 0.01, 0.01]
    assert list(rates["date"]) == list(pd.to_datetime(["2000-06-14", "2001-03-20", "2002-04-01"]))
