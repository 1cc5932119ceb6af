"""Surveys through a real refresh: their settings, alerts and view."""

import re
import tomllib
from datetime import date
from io import StringIO

import pandas as pd
import pytest

from monitor.alerts.rules import rulebook
from monitor.analyses import sentiment
from monitor.charts.figure import Results, draw_chart
from monitor.charts.sentiment import briefing_figures
from monitor.core.clock import utc_now
from monitor.demo import sentiment as demo
from monitor.demo.timeline import BUST_END, BUST_START, DATASET, Timeline
from monitor.store.published import Published
from tests.core.helpers import write
from tests.page import browsing
from tests.sentiment.helpers import compute, picked

COUNTS = (
    "series,period,eased_considerably,eased_somewhat,unchanged,"
    "tightened_somewhat,tightened_considerably\n"
)
SPECIALISTS = {
    "Scores": "The record further ahead",
    "Models": "The estimate as the sample grows",
    "Validation": "Error on the surveys left out",
    "Tipping": "no peer weight is significantly above 1",
    "Selection": "Drivers that Boruta selects",
}


def firing(settings, result, name):
    rule = rulebook(settings).rules[f"sentiment-{name}"]
    signal = picked(result, rule.indicator.removeprefix("sentiment."), "")
    return {period for period, value in signal.items() if rule.crossed(value) is not None}


@pytest.mark.parametrize("today", [date(2025, 2, 14), date(2026, 12, 31), date(2027, 5, 16)])
def test_the_rules_find_the_demos_boom_and_bust(tmp_path, settings, today):
    timeline = Timeline(today)
    written = tomllib.loads(demo.write(tmp_path, timeline))["sentiment"]
    frame = pd.read_csv(next(tmp_path.glob("series/*")), parse_dates=["period"])
    own = sentiment.SentimentSettings(**written)
    found, quarters = compute(frame, own, dataset=DATASET, signals_only=True), timeline.quarters
    assert found.overdue_after >= today and found.notes == ()
    assert firing(settings, found, "sharp-tightening-likely") & set(quarters[BUST_START:BUST_END])
    easing = firing(settings, found, "long-easing")
    assert quarters[BUST_START - 1] in easing and quarters[BUST_START + 3] not in easing


@pytest.mark.parametrize(("answer", "rule"), [(95, "tighter"), (-95, "easier")])
def test_a_survey_far_from_its_forecast_fires_its_rule(world, settings, answer, rule):
    last = (world["series"] == "SURVEY") & (world["period"] == "2007-04-01")
    found = compute(world.assign(value=world["value"].mask(last, answer)), signals_only=True)
    fired = [
        s
        for s in ("tighter", "easier")
        if "2007Q2" in firing(settings, found, f"{s}-than-forecast")
    ]
    assert fired == [rule]


def index_of(monitor):
    rows = monitor("export", "sentiment.dics").stdout
    return pd.read_csv(StringIO(rows))["value"].tolist()


def test_counts_of_answers_are_never_read_upside_down(home, monitor):
    write(home / "inbox/series/own.csv", f"{COUNTS}OWN,2020Q1,2,9,7,2,0\nOWN,2020Q2,0,4,10,6,0\n")
    for given in ("", 'unit = "fraction"'):
        write(home / "monitor.toml", f'[sentiment.regions.own]\nseries = "OWN"\n{given}')
        assert 'its positive to "easing"' in monitor("refresh", exits=1).stderr
    write(
        home / "monitor.toml",
        f'[sentiment.regions.own]\nseries = "OWN"\n{given}\npositive = "easing"',
    )
    monitor("refresh")
    assert index_of(monitor) == pytest.approx([0.45, -0.1])


def test_a_region_whose_series_is_misspelt_says_so(home, monitor):
    write(home / "inbox/series/own.csv", "series,period,value\nOWN,2020Q1,12\nOWN,2020Q2,30\n")
    write(home / "monitor.toml", '[sentiment.regions.own]\nseries = "ONW"')
    done = monitor("refresh")
    assert "The survey ONW has not been loaded" in done.stdout + done.stderr
    assert "japan" not in done.stdout + done.stderr


def test_the_view_opens_with_its_finding_and_a_lever_can_be_moved_and_reset(
    home, monitor, database
):
    fragment = demo.write(home / "inbox", Timeline(utc_now().date()))
    write(home / "inbox/series/old.csv", "series,period,value\nOLD,2001Q1,12\nOLD,2001Q2,30\n")
    more = '[sentiment.regions.a-stale-one]\nseries = "OLD"\n[sentiment.selection]\nrepeats = 1\n'
    write(home / "monitor.toml", fragment + more)
    monitor("refresh")
    monitor("calibrate", "sentiment", "--dataset", DATASET)
    results = Results(database, Published.as_of(database).runs["sentiment", DATASET])
    drawings = [draw_chart(figure.chart) for figure in briefing_figures(results)]
    assert all("role-mark" in drawing.result() for drawing in drawings)
    latest = results.values("sentiment.dics")["period"].max()

    with browsing.reading(home, width=1024) as reader:
        finding = reader.open("sentiment").tab.locator(".finding").inner_text()
        assert str(pd.Period(latest) + 1) in finding or latest in finding
        assert "opposite to the Fed" in reader.text
        for section in reader.sections():
            assert not re.search("CRPS|DICS|AR\\(1\\)|standard dev", reader.text), section

        before = reader.open("sentiment?section=What+if").tab.locator(".stats").inner_text()
        assert re.search(r"\d percentage points, as it is", lever(reader, "Bond premium"))
        reader.tab.get_by_role("combobox", name="Volatility").click()
        reader.act(reader.tab.get_by_role("option").first.click)
        assert re.search(r"\d index, up \d+%", lever(reader, "Volatility"))
        after = reader.tab.locator(".stats").inner_text()
        published = [re.findall("published: .*", text) for text in (before, after)]
        assert after != before and published[0] == published[1] != []
        reader.act(reader.button("Reset").click)
        assert reader.tab.locator(".stats").inner_text() == before
        assert "move-" not in reader.tab.url

        reader.act(reader.tab.get_by_text("For specialists").click)
        for name, words in SPECIALISTS.items():
            if name != "Scores":
                reader.act(reader.tab.get_by_role("tab", name=name).click)
            assert words in reader.text
        assert (
            "There is no forecast"
            in reader.open("sentiment?dataset=a-stale-one&section=What+if").text
        )


def lever(reader, label):
    box = reader.tab.get_by_role("combobox", name=label)
    return f"{box.input_value()} {box.get_attribute('aria-label')}"
