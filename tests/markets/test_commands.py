"""Price files through the real commands."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import log_returns
from monitor.charts import markets
from monitor.charts.figure import Results, draw_chart
from monitor.charts.markets import states as state_charts
from monitor.core.periods import first_day
from monitor.demo import markets as demo
from monitor.demo.timeline import BOOM_START, BUST_END, BUST_START, DATASET, Timeline
from monitor.settings.alerts import Event
from monitor.store.published import Published
from tests.markets.helpers import DAYS, compute, episodes, prices_of, sectors_of, series, simulate

SETTINGS = """
[markets]
restarts = 30
subsets = 4
subset_restarts = 5
robustness_sizes = [5, 20]
robustness_draws = 3
"""


@pytest.fixture
def folder(home):
    (home / "monitor.toml").write_text(SETTINGS)
    (market := home / "inbox/prices/test").mkdir(parents=True)
    return market


@pytest.fixture
def returns():
    return simulate(["calm"] * 6 + ["crisis"] * 3 + ["calm"] * 5, stocks=24)


def exported(monitor, pattern="markets.*"):
    return pd.read_csv(io.StringIO(monitor("export", pattern).stdout), keep_default_na=False)


def test_a_later_file_rebased_for_a_split_makes_no_false_return(monitor, folder, returns):
    prices = prices_of(returns)
    prices.iloc[: 13 * DAYS - 9].to_csv(folder / "history.csv")
    monitor("refresh")
    later = prices.iloc[13 * DAYS - 10 :]
    later.assign(S0003=later["S0003"] / 7).to_csv(folder / "update.csv")
    monitor("refresh")
    values = exported(monitor)
    both = compute(returns).values.merge(values, on=["indicator", "subject", "period"])
    assert len(both) == len(values) > 200
    np.testing.assert_allclose(both["value_x"], both["value_y"], atol=1e-6)
    assert "markets.suspect_tick" not in set(values["indicator"])


def test_a_rebased_file_without_overlap_is_suspect_and_makes_no_crisis(monitor, folder, returns):
    prices = prices_of(returns)
    prices.iloc[:560].to_csv(folder / "history.csv")
    (prices.iloc[560:] / 2.2).to_csv(folder / "update.csv")
    monitor("refresh")
    assert exported(monitor, "markets.stocks")["value"].tolist() == [24] * 14
    suspects = exported(monitor, "markets.suspect_tick")["period"]
    assert suspects.tolist() == [str(prices.index[560].date())] * 24
    assert exported(monitor, "markets.correlation_excess")["value"].max() < 2


@pytest.mark.parametrize("price", [0, -3.5, "twice"])
def test_a_wrong_price_is_named_by_ticker_and_date(monitor, folder, returns, price):
    rows = prices_of(returns).rename_axis(columns="ticker").stack().rename("close").reset_index()
    spoilt = (rows["ticker"] == "S0004") & (rows["date"] == "2001-02-14")
    if price == "twice":
        rows = pd.concat([rows, rows[spoilt].assign(close=99.0)])
    else:
        rows.loc[spoilt, "close"] = price
    rows.to_csv(folder / "prices.csv", index=False)
    message = monitor("refresh", exits=1).stderr
    assert "S0004" in message
    assert "2001-02-14" in message


def test_a_feed_of_one_days_closes_a_file_gives_the_whole_files_readings(monitor, folder, returns):
    prices = prices_of(returns)
    prices.iloc[:-8].to_csv(folder / "history.csv")
    for day, closes in prices.iloc[-8:].iterrows():
        closes.rename("close").rename_axis("ticker").to_csv(folder / f"{day.date()}.csv")
    assert f"data through {returns.index[-1].date()}" in monitor("refresh").stderr
    live = exported(monitor, "markets.live_mean_correlation").query("subject == 'standard'")
    expected = series(compute(returns, signals_only=True), "live_mean_correlation", "standard")
    np.testing.assert_allclose(live["value"], expected)


def test_older_prices_move_no_published_epoch_and_their_retraction_leaves_no_trace(
    monitor, folder, returns
):
    prices = prices_of(returns)
    prices.iloc[55:].to_csv(folder / "prices.csv")
    monitor("refresh")
    before = exported(monitor)
    prices.iloc[:56].to_csv(folder / "older.csv")
    assert "published epochs stay where they are: 13" in monitor("refresh").stderr
    ends = exported(monitor, "markets.stocks")["period"].tolist()
    assert ends[1:] == before.query("indicator == 'markets.stocks'")["period"].tolist()
    monitor("reproduce", 2)
    monitor("loads", "retract", 2)
    monitor("refresh")
    pd.testing.assert_frame_equal(exported(monitor), before)


def test_a_short_history_is_no_failure_and_says_how_much_is_needed(monitor, folder, returns):
    prices_of(returns).iloc[:100].to_csv(folder / "prices.csv")
    assert "need 252 days of returns" in monitor("refresh").stderr


def test_calibration_finds_that_more_stocks_agree_better(monitor, folder, returns):
    prices_of(returns).to_csv(folder / "prices.csv")
    monitor("refresh")
    monitor("calibrate")
    agreement = exported(monitor, "markets.subset_agreement").set_index("subject")["value"]
    assert len(agreement) == 6
    assert agreement["standard/5"] < agreement["standard/20"] <= 1


def test_every_chart_draws_and_names_stay_text(monitor, folder, returns, database):
    prices_of(returns).to_csv(folder / "prices.csv")
    sectors = pd.Series(sectors_of(returns), name="sector").replace("Banks", "<b>'Banks'</b>")
    sectors.rename_axis("ticker").to_csv(folder / "sectors.csv")
    monitor("refresh")
    (run,) = Published.as_of(database, None).runs.values()
    events = [Event(name="<i>Crash</i>", start=date(2002, 1, 1), end=date(2002, 6, 1))]
    results = Results(database, run, tuple(events))
    drawn = {
        "&lt;i&gt;Crash": [
            *markets.briefing_figures(results),
            markets.states_through_time(results, "dyad"),
            markets.mean_correlation(results, "covariance"),
            markets.unfamiliarity(results),
            markets.novelty(results, "correlation"),
        ],
        "&lt;b&gt;'Banks'": [
            state_charts.typical_states(results, "correlation"),
            state_charts.whole_period(results),
        ],
        "Crisis": [state_charts.correlation_by_state(results, "standard")],
        "Change in mean": [state_charts.sector_moves(results, "standard", run.data_through)],
        "Mean quotient": [state_charts.quotients(results, "standard")],
        "latest": [state_charts.epoch_map(results, "standard")],
        "Next epoch": [
            state_charts.transitions(results, "standard", live) for live in (False, True)
        ],
    }
    for words, figures in drawn.items():
        for figure in figures:
            assert words in draw_chart(figure.chart).result()
            assert not figure.data.empty
    scale = drawn["latest"][0].chart.to_dict()["layer"][1]["encoding"]["color"]["scale"]
    on_map = dict(zip(scale["domain"], scale["range"], strict=True))
    assert on_map["Crisis"] == markets.LEVEL_COLOURS["crisis"]


def test_the_demo_market_warns_in_its_boom_and_is_most_correlated_in_its_bust(tmp_path):
    story = Timeline(date(2026, 3, 1))
    demo.write(tmp_path, story)
    prices = pd.read_csv(
        tmp_path / "prices" / DATASET / "prices.csv", index_col=0, parse_dates=True
    )
    found = episodes(compute(log_returns(prices), signals_only=True))
    boom, bust, end = (
        str(first_day(story.quarters[q])) for q in (BOOM_START, BUST_START, BUST_END)
    )
    assert any(e.rule == "markets-state-change" and boom < e.first_period < bust for e in found)
    high = [e.first_period for e in found if e.rule == "markets-high-correlation"]
    assert "markets-state-change" in {e.rule for e in found if e.state == "firing"}
    assert high
    assert all(bust < period < end for period in high)
