"""What the headlines say, how they are coloured, and whom they name."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import MarketSettings, analyse, live_states, market_states
from monitor.analyses.markets.spec import ANALYSIS
from monitor.engine.bridge import Cause, Step, bridge
from monitor.overview.worry import Worry
from monitor.store.publishing import as_values
from tests.markets.helpers import (
    DAYS,
    QUICK,
    compute,
    episodes,
    sectors_of,
    series,
    simulate,
    worries,
)

TOGETHER, UNFAMILIAR, _ = ANALYSIS.headlines
LEAN = MarketSettings(restarts=30, subsets=0)
CALM = simulate(["calm"] * 14, stocks=40)


def level(result, headline):
    return series(result, headline.indicator.removeprefix("markets."), headline.subject).iloc[-1]


def last_rows(result, indicator):
    rows = result.values[result.values["indicator"] == f"markets.{indicator}"]
    return rows[rows["period"] == result.data_through].set_index("label")["value"]


def with_factor(loadings, days=slice(-DAYS, None)):
    """The calm market, with one more common factor in its last epoch."""
    returns, shock = CALM.copy(), np.random.default_rng(5).normal(0, 0.015, (DAYS, 1))
    returns.iloc[days] += shock * loadings
    return returns


@pytest.mark.parametrize(
    ("headline", "loadings", "rule"),
    [
        (TOGETHER, np.ones(40), "markets-high-correlation"),
        (UNFAMILIAR, np.tile([1, 1, -1, -1], 10), "markets-novel-epoch"),
    ],
)
def test_a_stronger_build_up_never_reads_calmer_and_high_is_when_the_rule_fires(
    headline, loadings, rule
):
    results = [compute(with_factor(k * loadings), signals_only=True) for k in (0, 0.6, 0.9, 1.3, 2)]
    scale = [worries(result, headline)[-1] for result in results]
    assert scale == sorted(scale)
    assert scale[0] <= Worry.USUAL and scale[-1] == Worry.HIGH
    assert all(level(a, headline) < level(b, headline) for a, b in pairwise(results))
    firing = [rule in {each.rule for each in episodes(result)} for result in results]
    assert firing == [each == Worry.HIGH for each in scale]


def test_planted_calm_never_alarms_and_has_no_crisis():
    result = compute(simulate(["calm"] * 30, stocks=40), signals_only=True)
    assert Worry.HIGH not in worries(result, TOGETHER) + worries(result, UNFAMILIAR)
    assert "crisis" not in set(result.values["label"])


def test_without_a_named_sector_the_mean_correlation_falls_by_what_is_said():
    returns = with_factor(np.tile([2, 1, 0, 0], 10))
    result, sectors = compute(returns, signals_only=True), pd.Series(sectors_of(returns))
    effects = last_rows(result, "sector_effect")
    assert effects.idxmax() in ("Banks", "Energy")
    for sector, effect in effects.items():
        others = returns.iloc[-DAYS:].loc[:, sectors != sector].corr().to_numpy()
        assert level(result, TOGETHER) - effect == pytest.approx(
            others[np.triu_indices(30, 1)].mean()
        )
    parts, weights = (last_rows(result, name) for name in ("sector_correlation", "sector_stocks"))
    assert np.average(parts, weights=weights) == pytest.approx(level(result, TOGETHER))


@pytest.mark.parametrize("epoch", [-1, -2], ids=["a rise", "a fall"])
def test_the_sectors_named_for_a_change_sum_to_it_and_without_the_first_it_is_smaller(epoch):
    days = slice(len(CALM) + epoch * DAYS, len(CALM) + (epoch + 1) * DAYS)
    returns = with_factor(np.tile([2, 1, 1, 1], 10), days)
    sectors = pd.Series(sectors_of(returns))
    start, end = (
        as_values(compute(each, signals_only=True), "test") for each in (returns[:-DAYS], returns)
    )
    found = bridge(TOGETHER, start, [Step(Cause.NEW_DATA, end)])
    assert sum(each.change for each in found.movers) == pytest.approx(found.change)
    others = returns.loc[:, sectors != found.movers[0].name]
    before, after = (
        others[span].corr().to_numpy()[np.triu_indices(30, 1)].mean()
        for span in (slice(-2 * DAYS, -DAYS), slice(-DAYS, None))
    )
    assert 0 < (after - before) / found.change < 1


def test_the_day_that_makes_an_epoch_unfamiliar_is_named_and_without_it_that_goes():
    returns, day = CALM.copy(), CALM.index[-20]
    returns.loc[day] += np.tile([0.09, 0.09, -0.09, -0.09], 10)
    result = compute(returns, LEAN)
    assert list(last_rows(result, "unfamiliar_day").index) == [str(day.date())]
    assert level(result, UNFAMILIAR) > 4
    assert list(last_rows(result, "unfamiliarity").index) == ["unfamiliar"]
    returns.loc[day] = returns.iloc[-DAYS:].drop(day).mean()
    assert level(compute(returns, signals_only=True), UNFAMILIAR) < 3
    calm = compute(CALM, LEAN)
    assert last_rows(calm, "unfamiliar_day").empty
    assert list(last_rows(calm, "unfamiliarity").index) == ["familiar"]


def test_the_sector_moves_kept_are_the_largest_however_small_the_sectors():
    sectors = pd.Series([*"AB"] * 16 + [*"CCDDEEFF"], CALM.columns)
    returns = with_factor(np.r_[np.zeros(32), np.ones(8)])
    moves = live_states(returns, sectors, LEAN).sector_moves["standard"].tail(8)

    def by_pair(epoch):
        matrix = returns.iloc[DAYS * epoch :][:DAYS].corr().mask(np.eye(40, dtype=bool))
        return matrix.groupby(sectors).mean().T.groupby(sectors).mean()

    change = by_pair(13) - sum(map(by_pair, range(7, 13))) / 6
    largest = sorted(change.to_numpy()[np.triu_indices(6)], key=abs, reverse=True)[:8]
    np.testing.assert_allclose(moves["change"], largest, atol=1e-8)


def test_states_are_named_by_their_level_or_by_the_sectors_that_mark_them():
    returns = simulate(["calm"] * 9 + ["crisis"] * 3 + ["calm"] * 3 + ["paired"] * 3)
    settings = MarketSettings(standard={"states": 2}, correlation={"states": 2}, subsets=0)
    result = analyse(returns, sectors_of(returns), settings)
    labels = result.values.groupby(["indicator", "subject"])["label"].agg(list)
    assert labels["markets.state", "standard"][7:14] == [
        *["ordinary"] * 2,
        *["crisis"] * 3,
        *["ordinary"] * 2,
    ]
    assert labels["markets.live_state", "standard"][:2] == ["crisis", "ordinary"]
    paired = ("Banks closer to Energy", "Retail closer to Software")
    assert labels["markets.state", "correlation"][-1] in paired
    name = labels["markets.live_state", "correlation"][-1]
    assert name in paired
    assert labels["markets.live_state_age", "correlation"][-1] == f"{name}, for 6 months"
    assert series(result, "live_state_age", "correlation").tolist()[-3:] == [2, 4, 6]
    means = series(result, "mean_correlation", "standard")
    crisis = series(result, "state_mean_correlation", "standard/2")
    assert crisis.tolist() == pytest.approx(
        [means[series(result, "state", "standard") == 2].mean()]
    )


@pytest.mark.parametrize(
    ("stocks", "name"), [(8, r"S\d+ closer to S\d+"), (64, "the pattern of 2002-02")]
)
def test_without_sectors_states_are_named_by_tickers_or_by_their_start(stocks, name):
    returns = simulate(["calm"] * 6 + ["paired"] * 6, stocks)
    found = market_states(returns, "correlation", MarketSettings(correlation={"states": 2}))
    assert pd.Series([found.names[2]]).str.fullmatch(name).all()


def test_the_index_fall_is_the_deepest_from_the_high_of_half_a_year():
    returns = CALM.iloc[: 7 * DAYS]
    index = pd.concat([pd.Series([1.0]), (1 + np.expm1(returns).mean(axis=1)).cumprod()])
    falls = [
        index.iloc[t] / index.iloc[max(t - 126, 0) : t + 1].max() - 1 for t in range(1, len(index))
    ]
    found = series(analyse(returns, settings=QUICK), "index_fall", "")
    np.testing.assert_allclose(found, np.reshape(falls, (7, DAYS)).min(axis=1), atol=1e-12)
