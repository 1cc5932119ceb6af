"""The demo's survey through a real refresh: its alerts and its charts."""

import tomllib
from datetime import date

import pandas as pd
import pytest

from monitor.alerts.rules import rulebook
from monitor.analyses import sentiment
from monitor.charts.figure import Results, as_svg
from monitor.charts.sentiment import briefing_figures, forecasts, models, tables
from monitor.core.clock import utc_now
from monitor.demo import sentiment as demo
from monitor.demo.timeline import BUST_END, BUST_START, DATASET, Timeline
from monitor.store.published import Published
from tests.sentiment.helpers import compute, picked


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


def test_every_chart_of_a_calibrated_refresh_draws(home, monitor, database):
    fragment = demo.write(home / "inbox", Timeline(utc_now().date()))
    (home / "monitor.toml").write_text(fragment + "[sentiment.selection]\nrepeats = 1\n")
    monitor("refresh")
    monitor("calibrate")
    (latest,) = Published.as_of(database).runs.values()
    results, model = Results(database, latest), "selected-drivers"
    stored = {name: results.table(name) for name in results.table_names}
    figures = [
        *briefing_figures(results),
        forecasts.scenario(results, sentiment.what_if(stored, {"SIMULATED_VOLATILITY": 0.5})),
        *(chart(results) for chart in (forecasts.chance, forecasts.updates, models.selection)),
        *(chart(results, "release") for chart in (forecasts.record, forecasts.lead)),
        models.simulation(results, model, "whole"),
        models.stability(results, model, "peer"),
        models.potential(results, model),
        models.reason(results, "Competition"),
    ]
    for figure in figures:
        assert "role-mark" in as_svg(figure.chart) and not figure.data.empty, figure.title
    assert tables.comparison(results)["Model"].tolist()[:2] == ["Model 1", "Model 1, exact"]
    assert tables.coefficients(results, model).notna().all().all()
