"""Which dates are trading days, where epochs lie, and how far the data counts as current."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import log_returns, run
from monitor.errors import TooLittleDataError
from tests.markets.helpers import DAYS, QUICK, long_frame, prices_of, request_for, series, simulate

RETURNS = simulate(["calm"] * 9, stocks=8)


def computed(returns, after=None, settings=QUICK):
    rows = returns if "ticker" in returns else long_frame(returns)
    previous = after.tables if after else {}
    return run.compute(request_for(rows, settings=settings, previous=previous, signals_only=True))


def ends(result):
    return list(series(result, "stocks", "").index)


def assert_same(result, other):
    pd.testing.assert_frame_equal(result.values, other.values)
    pd.testing.assert_frame_equal(result.tables["calendar"], other.tables["calendar"])
    assert result.data_through == other.data_through


@pytest.mark.parametrize("value", [np.nan, 0.01], ids=["a price", "a return"])
@pytest.mark.parametrize("day", ["1995-06-03", "2001-01-06", "2001-08-04", "2062-01-03"])
def test_an_odd_day_of_one_ticker_moves_nothing(day, value):
    odd = pd.DataFrame({"ticker": ["NEW"], "date": pd.to_datetime([day]), "log_return": value})
    result = computed(pd.concat([long_frame(RETURNS), odd]))
    assert_same(result, computed(RETURNS))
    assert any("(NEW)" in note for note in result.notes)


def test_filled_weekends_and_holidays_are_no_trading_days():
    traded = prices_of(RETURNS).drop(RETURNS.index[[30, 200]])
    filled = np.log(traded.asfreq("D").ffill()).diff()
    result = computed(filled)
    assert_same(result, computed(log_returns(traded)))
    assert "repeat the day before's: 15" in result.notes[0]


def test_a_feed_that_has_frozen_is_not_current_and_says_why():
    frozen = RETURNS.copy()
    frozen.iloc[-30:] = 0.0
    result = computed(frozen)
    assert result.data_through == f"{RETURNS.index[-31]:%Y-%m-%d}"
    assert "The last 30 dates" in result.notes[0]


def test_what_a_ticker_gains_over_the_weekend_counts_on_monday():
    prices = prices_of(RETURNS).asfreq("D")
    prices["COIN"] = np.exp(np.random.default_rng(0).normal(0, 0.03, len(prices)).cumsum())
    own_calendars = prices.apply(lambda column: np.log(column.dropna()).diff())
    result = computed(own_calendars)
    assert_same(result, computed(np.log(prices.dropna()).diff()))
    assert series(result, "stocks", "").tolist() == [9] * 9
    assert "(COIN did)" in result.notes[0]
    pd.testing.assert_frame_equal(
        log_returns(prices), log_returns(prices.dropna()), check_freq=False
    )


def test_a_market_that_loses_most_of_its_stocks_loses_no_day():
    returns = simulate(["calm"] * 9, stocks=20)
    returns.iloc[5 * DAYS :, 6:] = np.nan
    assert ends(computed(returns)) == ends(computed(RETURNS))


def test_weekly_returns_make_no_epochs_and_the_cause_is_named():
    weekly = RETURNS.set_axis(pd.date_range("2001-01-05", periods=len(RETURNS), freq="W-FRI"))
    with pytest.raises(TooLittleDataError, match="prices must be daily"):
        computed(weekly)
    filled = prices_of(RETURNS).iloc[::5].reindex(RETURNS.index).ffill()
    with pytest.raises(TooLittleDataError, match=r"only 21% of the days.*prices must be daily"):
        computed(log_returns(filled))


@pytest.mark.parametrize("value", [np.nan, 0.0], ids=["without returns", "repeated"])
def test_days_that_enter_no_reading_do_not_make_the_market_current(value):
    later = pd.bdate_range(RETURNS.index[-1], periods=90)[1:]
    rows = long_frame(pd.DataFrame(0.0, later, RETURNS.columns)).assign(log_return=value)
    result = computed(pd.concat([long_frame(RETURNS), rows]))
    assert result.data_through == str(RETURNS.index[-1].date())
    assert result.overdue_after == RETURNS.index[-1].date() + timedelta(days=QUICK.overdue_days)


@pytest.mark.parametrize(
    "late",
    [slice(0, 1), slice(0, 50), slice(100, 101), slice(100, 200)],
    ids=["one older day", "older history", "a missed day", "a missed file"],
)
def test_days_that_arrive_late_move_no_published_epoch(late):
    without = RETURNS.drop(RETURNS.index[late])
    first = computed(without)
    second = computed(RETURNS, after=first)
    spanning_the_gap = 1 if late == slice(100, 200) else 0
    assert len({*ends(first)} - {*ends(second)}) == spanning_the_gap
    assert len(ends(second)) == 8
    assert ends(second) != ends(computed(RETURNS))
    assert "published epochs stay where they are" in second.notes[0]
    assert_same(computed(RETURNS, after=second), second)


def test_a_wrong_day_that_was_published_and_is_taken_back_leaves_no_trace():
    right = RETURNS.drop(RETURNS.index[290])
    assert_same(computed(right, after=computed(RETURNS)), computed(right))


def test_later_days_only_add_epochs():
    assert_same(computed(RETURNS, after=computed(RETURNS.iloc[:300])), computed(RETURNS))


def test_changing_the_first_day_counts_epochs_afresh():
    settings = QUICK.model_copy(update={"first_day": date(2000, 1, 1)})
    assert_same(
        computed(RETURNS, computed(RETURNS.iloc[7:]), settings), computed(RETURNS, None, settings)
    )


def test_many_tickers_of_another_calendar_take_no_day_from_published_epochs():
    others = simulate(["calm"] * 9, stocks=30, seed=2).add_prefix("X").drop(RETURNS.index[20::50])
    first = computed(RETURNS)
    assert ends(computed(RETURNS.join(others), after=first)) == ends(first)
