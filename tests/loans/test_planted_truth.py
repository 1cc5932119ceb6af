import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from monitor.analyses.loans import LoanSettings, analyse_period
from monitor.analyses.loans.change import AbsorptionChange
from monitor.analyses.loans.correlation import read
from monitor.analyses.loans.null import PermutationNull, null_spectra
from monitor.analyses.loans.spec import ANALYSIS, MAIN
from monitor.engine.bridge import Cause, Step, bridge
from monitor.store.publishing import as_values
from tests.loans.helpers import (
    Market,
    book_of,
    borrower,
    figures,
    lender,
    parts,
    rows_of,
    run,
    years_of,
)

# Read here, since each test's environment is cleared.
MOVER_SEEDS = int(os.environ.get("MONITOR_TEST_MOVERS", "3"))


def main_reading(amounts):
    return analyse_period(rows_of(amounts), "2020").readings[MAIN]


def numbers(names):
    return [int(name.split()[1]) for name in names]


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("seed", range(2))
def test_a_market_factor_and_groups_are_recovered(count, seed):
    market = Market(seed, lenders=60, borrowers=2000, density=-2)
    lenders, borrowers, odds = market.groups(count)
    found = main_reading(market.book(odds, extra_log_amount=market.popularity))
    # Each lender is in one group, so the market and the groups span `count` directions.
    assert found.significant_modes == count
    planted = lenders[numbers(found.lenders)]
    assert adjusted_rand_score(planted, found.communities) > 0.9
    for community in range(1, count + 1):
        group = np.bincount(planted[found.communities == community]).argmax()
        tying = numbers(found.ties.borrower[found.ties.community == community])
        assert (borrowers[tying] == group).sum() >= 9


def test_a_market_factor_alone_is_one_mode_and_no_community():
    random = np.random.default_rng(0)
    found = main_reading(np.exp(random.normal(size=300) + random.normal(size=(30, 300))))
    assert found.significant_modes == 1
    assert not found.communities.any()
    assert not found.graphs


def test_groups_are_recovered_when_there_is_no_common_factor():
    market = Market(0, lenders=45, borrowers=1200)
    lenders, _, odds = market.groups(3)
    found = main_reading(market.book(odds - market.popularity))
    assert adjusted_rand_score(lenders[numbers(found.lenders)], found.communities) == 1


def test_large_lenders_and_popular_borrowers_alone_are_seldom_significant():
    significant = past_the_edge = 0
    for seed in range(100):
        amounts = Market(seed, lenders=20, borrowers=250, density=-2).book()
        reading = read(book_of(amounts), MAIN, None)
        spectra = null_spectra({MAIN: reading}, LoanSettings(seed=seed), range(39))
        null = PermutationNull.of(spectra[MAIN], reading)
        eigenvalues = np.linalg.eigvalsh(reading.correlation)[::-1]
        significant += null.significant_modes(eigenvalues) > 0
        past_the_edge += eigenvalues[0] > (1 + np.sqrt(np.divide(*reading.scaled.shape))) ** 2
    assert significant <= 10  # exceeded once in a hundred tries at a true rate of 5%
    assert past_the_edge > 50


@pytest.mark.parametrize("seed", range(3))
def test_a_boom_is_a_clear_rise_and_names_its_lenders_and_borrowers(seed):
    market = Market(seed)
    result = run(years_of([market.book(), market.book(market.boom(), market.boom() / 4)]))
    assert figures(result)["clear_change", "total", "2021"] > 0.01
    named = parts(result, "loans.lenders_behind", "2021").nlargest(5).index
    assert set(named) == {lender(index) for index in range(5)}
    through = parts(result, "loans.borrowers_behind", "2021").nlargest(5).index
    assert set(through) <= {borrower(index) for index in range(60)}


@pytest.mark.parametrize("step", [1, -1], ids=["enter", "leave"])
def test_banks_that_enter_or_leave_move_the_ratio_but_not_the_signal(step):
    market = Market(0)
    everyone = market.book(market.boom(lenders=8), market.boom(lenders=8))
    fewer = everyone * (np.arange(40) >= 8)[:, None]
    found = figures(run(years_of([fewer, everyone][::step])))
    moved = found["absorption_5", "total", "2021"] - found["absorption_5", "total", "2020"]
    assert abs(moved) > 0.02
    assert found["like_for_like_change", "total", "2021"] == 0
    assert found["clear_change", "total", "2021"] == 0
    assert found["entry_exit_effect", "total", "2021"] == pytest.approx(moved)


@pytest.mark.parametrize("renewed", [0.15, 1])
def test_the_standard_error_does_not_understate_noise(renewed):
    scores = []
    for seed in range(40):
        market = Market(seed, lenders=25, borrowers=400, density=-2)
        odds = market.groups(4)[2]
        before = market.book(odds)
        after = np.where(market.random.random(before.shape) < renewed, market.book(odds), before)
        books = (book_of(amounts) for amounts in (before, after))
        books = (replace(each, borrowers=pd.Index(numbers(each.borrowers))) for each in books)
        change = AbsorptionChange.between(*books, MAIN, None)
        assert change.by_lender.sum() == pytest.approx(change.size)
        assert change.by_borrower().sum() == pytest.approx(
            sum(sorted(change.by_lender[change.lenders_behind], key=abs)[-5:])
        )
        scores.append(change.size / change.error)
    assert 0.4 < np.std(scores) < 1.2


def with_movers(seed, lenders, movers, borrowers=300):
    """Two years, in the second of which the first lenders crowd and the others stand still."""
    market = Market(seed, lenders=lenders, borrowers=borrowers, density=-1.5)
    before = market.book()
    after = market.book(market.boom(movers), market.boom(movers) / 4)
    after[movers:] = before[movers:]
    return market, before, after


@pytest.mark.parametrize(("lenders", "movers"), [(4, 1), (5, 2), (8, 3), (30, 2), (30, 6), (80, 9)])
def test_an_unchanged_lender_is_never_named(lenders, movers):
    silent = 0  # seeds in which nobody is named
    for seed in range(MOVER_SEEDS):
        _, before, after = with_movers(seed, lenders, movers)
        result = run(years_of([before, after][:: (-1) ** seed]), signals_only=True)
        named = set(numbers(parts(result, "loans.lenders_behind", "2021").index))
        values = as_values(result, "test")
        earlier = [row for row in values if row.period == "2020"]
        for headline in ANALYSIS.headlines:
            pushed = bridge(headline, earlier, [Step(Cause.NEW_DATA, values)]).movers
            named |= set(numbers(mover.name for mover in pushed))
        assert named <= set(range(movers)), seed
        silent += not named
    assert silent <= MOVER_SEEDS // 10


@pytest.mark.parametrize("movers", [2, 6])
def test_all_who_crowd_are_named_and_none_that_only_drifts(movers):
    market, before, after = with_movers(0, 30, movers)
    after *= 1.05 * market.random.lognormal(0, 0.01, after.shape)
    result = run(years_of([before, after]), signals_only=True)
    assert numbers(parts(result, "loans.lenders_behind", "2021").index) == list(range(movers))
