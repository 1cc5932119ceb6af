"""Listings, delistings, halts, gaps and bad ticks."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import (
    MarketSettings,
    live_states,
    log_returns,
    market_states,
    run,
    ticks,
)
from monitor.analyses.markets.spec import ANALYSIS
from monitor.errors import InputError, TooLittleDataError
from tests.markets.helpers import (
    DAYS,
    QUICK,
    compute,
    episodes,
    epoch,
    long_frame,
    prices_of,
    request_for,
    sectors_of,
    series,
    simulate,
    with_tick,
)

LATE = 14 * DAYS + 10


@pytest.fixture
def returns():
    return simulate(["calm"] * 17)


def suspects(result):
    return result.values[result.values["indicator"] == "markets.suspect_tick"]


@pytest.mark.parametrize("leaving", [slice(6), slice(0, 24, 4)], ids=["at random", "of one sector"])
def test_delisting_a_tenth_stops_nothing_and_raises_no_alert(returns, leaving):
    returns.iloc[LATE:, leaving] = np.nan
    result = compute(returns, signals_only=True)
    assert series(result, "stocks", "").tolist() == [60] * 14 + [54] * 3
    assert len(series(result, "live_state", "covariance")) == 6
    assert episodes(result) == []


def test_a_stock_takes_part_from_its_listing_and_despite_a_few_missing_days(returns):
    returns.iloc[:LATE, 0] = np.nan
    returns.iloc[3:7, 1] = np.nan
    returns.iloc[3:8, 2] = np.nan
    found = market_states(returns)
    assert found.epochs.used.sum(axis=1).tolist() == [58] + [59] * 14 + [60] * 2
    first = epoch(returns, 0).drop(columns=["S0000", "S0002"])
    np.testing.assert_allclose(found.matrix(0), first.fillna(first.mean()).corr())


@pytest.mark.parametrize("daily", [0, 0.0001], ids=["halted", "accruing"])
def test_a_stock_whose_return_never_varies_sits_out_and_gives_no_nan(returns, daily):
    returns.iloc[12 * DAYS : 15 * DAYS, 5] = daily
    result = compute(returns)
    assert np.isfinite(result.values["value"]).all()
    assert series(result, "stocks", "").tolist() == [60] * 12 + [59] * 3 + [60] * 2
    assert len(series(result, "mean_correlation", "correlation")) == 17
    assert episodes(result) == []


def test_copies_of_one_stock_leave_nothing_once_the_market_is_removed(returns):
    copies = pd.DataFrame(dict.fromkeys("ABCDE", returns.iloc[:, 0]))
    result = compute(copies)
    assert np.isfinite(result.values["value"]).all()
    assert (series(result, "mean_correlation", "correlation") == 0).all()
    assert episodes(result) == []


@pytest.mark.parametrize("factor", [10, 0.01, 1.3])
@pytest.mark.parametrize(
    "day", [LATE, 15 * DAYS - 1, 17 * DAYS - 1], ids=["inside", "edge", "last"]
)
def test_a_bad_tick_is_flagged_and_raises_no_alert(returns, day, factor):
    result = compute(with_tick(returns, day, "S0007", factor), signals_only=True)
    assert set(suspects(result)["subject"]) == {"S0007"}
    assert suspects(result)["period"].iloc[0] == str(returns.index[day].date())
    assert episodes(result) == []


def test_unflagged_the_same_tick_would_raise_an_alert(returns):
    blind = MarketSettings(ticks={"spike": 9, "jump": 9})
    assert episodes(compute(with_tick(returns, LATE, "S0007"), blind, signals_only=True))


def test_a_suspect_return_stays_in_the_papers_figures(returns):
    spoilt = with_tick(returns, LATE, "S0007")
    result = compute(spoilt)
    assert suspects(result)["label"].tolist() == [ticks.REVERSED]
    expected = epoch(spoilt, 14).corr().to_numpy()[np.triu_indices(60, 1)].mean()
    assert series(result, "mean_correlation", "standard").iloc[14] == pytest.approx(expected)


def test_a_tick_after_the_last_complete_epoch_is_flagged_at_once(returns):
    found = live_states(with_tick(returns, LATE, "S0007").iloc[: LATE + 3], settings=QUICK).suspects
    assert found[["ticker", "reason"]].to_numpy().tolist() == [["S0007", ticks.REVERSED]]


def test_an_unadjusted_split_is_flagged_but_a_run_on_the_banks_is_not(returns):
    returns.iloc[100, 9] -= np.log(2)
    returns.iloc[LATE, ::4] -= 0.7
    returns.iloc[LATE + 1, ::4] += 0.7
    result = compute(returns, signals_only=True)
    assert suspects(result)[["subject", "label"]].to_numpy().tolist() == [["S0009", ticks.LASTING]]
    assert "markets-novel-epoch" in {each.rule for each in episodes(result)}


def test_epochs_count_from_the_first_return_and_through_a_day_that_has_none(returns):
    rows = long_frame(returns)
    rows.loc[rows["date"].isin(returns.index[[0, 50]]), "log_return"] = np.nan
    epochs = run.compute(request_for(rows)).tables["standard/epochs"]
    assert epochs["start"].tolist() == list(returns.index[1::DAYS][:16].astype(str))
    assert (epochs["stocks"] == 60).all()


def test_a_set_first_day_keeps_epochs_in_place_when_earlier_prices_arrive(returns):
    settings = MarketSettings(first_day=date(2001, 3, 5))
    states = [market_states(r, settings=settings).states for r in (returns, returns["2001-03-05":])]
    pd.testing.assert_series_equal(*states)


@pytest.mark.parametrize("cause", ["missing year", "other stocks", "too few stocks"])
def test_no_change_is_judged_across_a_break(cause):
    returns = simulate(["calm"] * 15 + ["paired"] * 3)
    old, new = returns.iloc[: 15 * DAYS].copy(), returns.iloc[15 * DAYS :]
    if cause == "missing year":
        new = new.set_axis(new.index + pd.Timedelta(weeks=52))
    elif cause == "other stocks":
        new = new.add_prefix("NEW")
    else:
        old.iloc[-DAYS:, 3:] = np.nan
    result = compute(pd.concat([old, new]))
    first_end = str(new.index[DAYS - 1].date())
    assert first_end in series(result, "live_state", "correlation")
    assert first_end not in series(result, "novelty_excess", "correlation")
    assert series(result, "confirmed_change", "correlation").index.max() < first_end


def test_row_order_and_categories_do_not_matter_and_every_indicator_is_declared(returns):
    returns = with_tick(returns, LATE, "S0007").iloc[:-9]
    shuffled = long_frame(returns).sample(frac=1, random_state=0)
    categories = ["UNUSED", *returns.columns[::-1]]
    shuffled["ticker"] = pd.Categorical(shuffled["ticker"], categories=categories)
    values = run.compute(request_for(shuffled, sectors_of(returns))).values
    pd.testing.assert_frame_equal(values, compute(returns).values, check_exact=True)
    assert not values.duplicated(["indicator", "subject", "period"]).any()
    assert set(values["indicator"]) <= {each.name for each in ANALYSIS.indicators}


def test_too_short_a_history_says_how_much_is_needed(returns):
    with pytest.raises(TooLittleDataError, match=r"need 252 days.*need 504\. There are 100\."):
        compute(returns.iloc[:100])
    with pytest.raises(TooLittleDataError, match=r"at least 5 stocks.*tickers is 2\."):
        compute(returns.iloc[:, :2])
    with pytest.raises(TooLittleDataError, match="There are 0"):
        compute(returns.iloc[:0])


def test_a_history_too_short_for_live_states_has_the_papers_and_says_so(returns):
    result = compute(returns.iloc[: 11 * DAYS])
    assert len(series(result, "state", "standard")) == 11
    assert series(result, "live_state", "standard").empty
    assert "Live states need 12 epochs (504 days of returns). There are 11." in result.notes


def test_wrong_prices_in_a_notebook_are_named(returns):
    prices = prices_of(returns)
    np.testing.assert_allclose(log_returns(prices), returns, atol=1e-12)
    with pytest.raises(InputError, match="S0000 has two prices for 2001-01-04"):
        log_returns(pd.concat([prices, prices.iloc[[3]]]))
    prices.iloc[3, 4] = 0
    with pytest.raises(InputError, match="S0004 has a price of zero or less on 2001-01-04"):
        log_returns(prices)
    returns.iloc[2, 4] = -np.inf
    with pytest.raises(InputError, match="S0004 has an infinite return on 2001-01-04"):
        market_states(returns)


@pytest.mark.parametrize(
    ("tickers", "days", "limit"), [(10_001, 10_001, "100,000,000"), (1, 1501 * DAYS, "1,500")]
)
def test_a_market_past_the_limits_is_refused(tickers, days, limit):
    dates = pd.date_range("1850-01-01", periods=days)
    rows = pd.DataFrame({"ticker": np.arange(days) % tickers, "date": dates, "log_return": 0.01})
    with pytest.raises(InputError, match=f"limit (of|is) {limit}"):
        run.compute(request_for(rows))


@pytest.mark.parametrize("ratios", [(2, 3, 0.1), (100,) * 9], ids=["splits", "pence to pounds"])
def test_several_stocks_rebased_on_one_day_are_suspects_and_no_new_state(returns, ratios):
    returns.iloc[LATE, : len(ratios)] -= np.log(ratios)
    result = compute(returns, signals_only=True)
    assert suspects(result)["subject"].tolist() == list(returns.columns[: len(ratios)])
    assert episodes(result) == []


def test_a_change_of_currency_costs_the_live_reading_one_day_and_no_stock(returns):
    expected = epoch(returns, 14).drop(returns.index[LATE]).corr().to_numpy()
    returns.iloc[LATE] -= np.log(1000)
    result = compute(returns, signals_only=True)
    live = series(result, "live_mean_correlation", "standard")
    assert live.iloc[3] == pytest.approx(expected[np.triu_indices(60, 1)].mean())
    assert episodes(result) == []


@pytest.mark.parametrize("falls", [[0.7] * 15, [0.7, 0.7, 0.41, 0.3, 0.28, 0.25, 0.25]])
def test_a_lasting_fall_of_a_whole_sector_is_no_split(returns, falls):
    returns.iloc[LATE, : len(falls)] -= falls
    assert suspects(compute(returns, signals_only=True)).empty
