"""Live states and their rules, on simulated markets."""

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.markets import MarketSettings, live_states
from monitor.analyses.markets.live import correlation_excess, shared_shift
from monitor.analyses.markets.spec import ANALYSIS
from tests.markets.helpers import DAYS, QUICK, CountingExecutor, compute, episodes, series, simulate

HINDSIGHT = (
    r"markets\.(state|dyad_state|turning_point|quotient|state_mean_correlation|provisional_.*)"
)
CALM = ["calm"] * 16


def end_of(returns, number):
    return str(returns.index[DAYS * (number + 1) - 1].date())


def live_values(result, through):
    values = result.values
    kept = ~values["indicator"].str.fullmatch(HINDSIGHT) & (values["period"] <= through)
    return values[kept].set_index(["indicator", "subject", "period"]).sort_index()


@pytest.mark.parametrize("days", [12 * DAYS, 14 * DAYS + 17])
def test_later_prices_listings_and_ticks_change_no_bit_of_an_earlier_live_value(days):
    returns = simulate([*CALM[:10], "paired", "paired", "calm", "calm", "crisis", "crisis"])
    returns.iloc[: 13 * DAYS, :7] = np.nan
    returns.iloc[15 * DAYS :, 20:26] = np.nan
    returns.iloc[12 * DAYS - 1 : 12 * DAYS + 1, 30] += [0.25, -0.25]
    through = end_of(returns, days // DAYS - 1)
    earlier = live_values(compute(returns.iloc[:days]), through)
    assert len(earlier) > 100
    pd.testing.assert_frame_equal(earlier, live_values(compute(returns), through), check_exact=True)


def test_a_new_epoch_computes_only_its_block_and_gives_what_a_fresh_run_gives():
    returns, executor = simulate([*CALM, "calm", "calm"], 24), CountingExecutor()
    returns.iloc[: 17 * DAYS, 3] = np.nan  # a listing in the new epoch
    compute(returns.iloc[: 17 * DAYS], executor=executor)
    executor.computed.clear()
    compute(returns.iloc[: 17 * DAYS + 20], executor=executor)
    assert not executor.computed
    result = compute(returns, executor=executor)
    # Of the last block alone: the distances of four approaches, and the fits.
    assert executor.computed == {"distances_to_past": 4, "fit_so_far": 1}
    pd.testing.assert_frame_equal(result.values, compute(returns).values, check_exact=True)


def test_a_revised_return_is_not_hidden_by_what_was_remembered():
    returns, executor = simulate(CALM), CountingExecutor()
    before = compute(returns, executor=executor)
    returns.iloc[9 * DAYS + 4, 7] += 0.03
    after = compute(returns, executor=executor)
    assert not after.values.equals(before.values)
    pd.testing.assert_frame_equal(after.values, compute(returns).values, check_exact=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("regime", "approach", "rule"),
    [
        ("crisis", "standard", "markets-high-correlation"),
        ("paired", "covariance", "markets-state-change"),
        ("paired", "correlation", "markets-state-change"),
    ],
)
def test_a_planted_change_is_seen_and_alerted_within_two_epochs(regime, approach, rule, seed):
    returns = simulate([*CALM, regime, regime], seed=seed)
    result = compute(returns, signals_only=True)
    states = series(result, "live_state", approach)
    assert states.iloc[-1] not in states.iloc[:-2].to_numpy()
    began = [e.first_period for e in episodes(result) if (e.rule, e.subject) == (rule, approach)]
    assert began[-1] in (end_of(returns, 16), end_of(returns, 17))


def test_a_market_in_which_nothing_changes_changes_labels_but_raises_no_alert():
    result = compute(simulate(["calm"] * 24), signals_only=True)
    assert series(result, "live_state", "correlation").nunique() > 1
    assert (series(result, "live_rank", "standard") == 1).any()
    assert episodes(result) == []


def test_one_odd_epoch_is_novel_but_no_confirmed_change_and_its_sectors_are_named():
    returns = simulate([*CALM, "paired", "calm", "calm"])
    result, end = compute(returns), end_of(returns, 16)
    found = {
        (e.rule, e.first_period) for e in episodes(result) if e.rule != "markets-high-correlation"
    }
    assert found == {("markets-novel-epoch", end)}
    assert series(result, "novelty", "correlation")[end] == 100
    assert series(result, "live_confidence", "correlation")[end] == 1
    moves = result.values.query("indicator == 'markets.sector_move' and period == @end")
    risen = moves[moves["subject"].str.startswith("correlation/")].nlargest(2, "value")
    pairs = {"correlation/Banks with Energy", "correlation/Retail with Software"}
    assert set(risen["subject"]) == pairs


def test_a_regime_that_returns_gets_its_old_number_and_is_not_novel():
    regimes = [*CALM[:12], *["paired"] * 3, *CALM[:3], "paired"]
    settings = MarketSettings(correlation={"states": 2}, subsets=0)
    last = live_states(simulate(regimes), settings=settings).readings["correlation"].iloc[-7:]
    assert (last["state"] == last["state"].iloc[0]).tolist() == [
        r == "paired" for r in regimes[-7:]
    ]
    assert last["novelty_excess"].iloc[-1] < 4 < last["novelty_excess"].iloc[0]


def test_states_keep_their_numbers_while_old_epochs_leave_the_memory():
    regimes = ["paired", "paired", "crossed"] * 6 + ["nested"] + ["crossed"] * 13 + ["paired"]
    settings = MarketSettings(correlation={"states": 2}, memory_epochs=12, subsets=0)
    readings = live_states(simulate(regimes), settings=settings).readings["correlation"]
    assert readings["state"].iloc[:7].tolist() == [2, 1, 1, 2, 1, 1, 2]
    assert readings["novelty_excess"].iloc[-1] > 4  # the first regime has been forgotten


def test_states_cut_from_noise_get_less_confidence_than_real_ones():
    settings = MarketSettings(correlation={"states": 2}, restarts=20, subset_restarts=10, subsets=6)
    real, noise = (
        live_states(simulate(regimes, 30), settings=settings).readings["correlation"]["confidence"]
        for regimes in (["paired", "crossed"] * 9, ["calm"] * 18)
    )
    assert noise.mean() < 0.9 < real.mean()


def test_the_provisional_reading_sees_a_crisis_before_its_epoch_ends():
    returns = simulate([*CALM[:11], "crisis", "calm", "calm", "crisis"]).iloc[:-5]
    result = compute(returns, MarketSettings(standard={"states": 2}, subsets=0))
    live, today = series(result, "live_state", "standard"), str(returns.index[-1].date())
    assert series(result, "provisional_state", "standard").to_dict() == {today: live.iloc[0]}
    assert live.iloc[-1] != live.iloc[0]
    expected = returns.iloc[-DAYS:].corr().to_numpy()[np.triu_indices(60, 1)].mean()
    assert series(result, "provisional_mean_correlation", "standard")[today] == pytest.approx(
        expected
    )


def test_on_an_epochs_last_day_the_provisional_state_is_the_live_one():
    market = live_states(simulate(CALM[:13]), settings=QUICK)
    for approach, readings in market.readings.items():
        assert market.provisional[approach].state == readings["state"].iloc[-1]


def test_a_sectors_level_is_its_stocks_mean_correlation_with_all_others():
    returns = simulate(CALM[:12])
    matrix = returns.iloc[-DAYS:].corr().mask(np.eye(60, dtype=bool))
    level = series(compute(returns), "sector_correlation", "standard/Energy").iloc[-1]
    assert level == pytest.approx(np.nanmean(matrix.iloc[1::4]))


@pytest.mark.parametrize(("stocks", "share"), [(5, 0.2), (50, 0.2), (50, 0.6)])
def test_the_correlation_excess_has_unit_spread_at_any_size_and_level(stocks, share):
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(400, 1, DAYS)), rng.normal(size=(400, stocks, DAYS))
    samples = share**0.5 * common + (1 - share) ** 0.5 * own
    means = [np.corrcoef(sample)[np.triu_indices(stocks, 1)].mean() for sample in samples]
    scores = [correlation_excess(np.roll(means, i)[:12], stocks, DAYS) for i in range(400)]
    assert np.std(scores) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("lone_move", [0, 100])
def test_the_shared_shift_errs_on_the_quiet_side_even_beside_one_odd_epoch(lone_move):
    points = np.random.default_rng(0).normal(size=(300, 40, 1, 200))
    points[:, :, :, 0] *= 6  # like a sector, one direction is noisier than the rest
    points[:, -1, :, 0] += lone_move
    scores = [shared_shift(np.square(p - p[:, 0]).sum(axis=2)) for p in points]
    assert np.mean(scores) == pytest.approx(0, abs=0.3)
    assert 0.6 < np.std(scores) < 1.2


def test_signals_only_gives_the_same_signals_and_headlines():
    returns = simulate([*CALM[:12], "paired", "paired", "crisis"])
    few, full = compute(returns, signals_only=True).values, compute(returns).values
    assert len(few.merge(full)) == len(few) < len(full)
    marked = {each.name for each in ANALYSIS.indicators if each.signal}
    assert set(few["indicator"]) == marked & set(full["indicator"])
    assert {headline.indicator for headline in ANALYSIS.headlines} <= marked
