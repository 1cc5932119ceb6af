"""The figures of docs/methods/markets.md: python -m benchmarks.markets_trials PRICES.csv"""

import sys
from collections import Counter
from collections.abc import Callable
from operator import attrgetter

import numpy as np
import pandas as pd

from monitor.analyses import markets
from monitor.analyses.markets import Cut, MarketSettings
from monitor.analyses.markets.hindsight import adjusted_rand
from monitor.analyses.markets.settings import APPROACHES, WITH_DYAD
from monitor.analyses.markets.spec import ANALYSIS
from tests.markets.helpers import (
    DAYS,
    CountingExecutor,
    compute,
    episodes,
    series,
    simulate,
    with_tick,
    worries,
)

DEFAULTS = MarketSettings()
SEEDS = range(20)
Mishap = Callable[[pd.DataFrame, int, np.random.Generator], pd.DataFrame]


def alerts(returns: pd.DataFrame, **options: object) -> pd.DataFrame:
    found = episodes(compute(returns, DEFAULTS, signals_only=True, **options))
    rows = [(each.rule, each.subject, each.first_period, each.period) for each in found]
    return pd.DataFrame(rows, columns=["rule", "approach", "first", "last"])


def paper(returns: pd.DataFrame) -> None:
    for approach in WITH_DYAD:
        found = markets.market_states(returns, approach)
        states, later = found.states, markets.market_states(returns.iloc[5:], approach).states
        print(
            f"{approach}: sizes {states.value_counts().sort_index().tolist()},",
            f"{np.count_nonzero(np.diff(states))} changes,",
            f"turning points {found.turning_points.index.astype(str).tolist()},",
            f"ξ {found.quotients['quotient'].round(2).tolist()}, five days later",
            f"{adjusted_rand(states.to_numpy()[: len(later)], later.to_numpy()):.2f}",
        )
    draws = markets.subset_robustness(returns)
    print(draws.pivot_table("agreement", "approach", "stocks").round(2))


def delisted(returns: pd.DataFrame, day: int, rng: np.random.Generator) -> pd.DataFrame:
    fewer = returns.copy()
    fewer.iloc[day:, rng.choice(returns.shape[1], returns.shape[1] // 10, replace=False)] = np.nan
    return fewer


def ticked(returns: pd.DataFrame, day: int, rng: np.random.Generator) -> pd.DataFrame:
    return with_tick(returns, day, rng.choice(returns.columns), rng.choice([10, 0.1, 2, 1.5]))


def mishaps(returns: pd.DataFrame, mishap: Mishap) -> None:
    """In every second epoch in turn: does an episode begin where none was open without it?"""
    rng, executor = np.random.default_rng(0), CountingExecutor()
    control, trials, added = (
        alerts(returns, executor=executor),
        range(12, len(returns) // DAYS - 1, 2),
        0,
    )
    for epoch in trials:
        spoilt = mishap(returns.iloc[: (epoch + 2) * DAYS], epoch * DAYS + rng.integers(DAYS), rng)
        found = alerts(spoilt, executor=executor)
        pairs = found.reset_index().merge(control, on=["rule", "approach"], suffixes=("", "_0"))
        extra = found.drop(pairs.query("first_0 <= first <= last_0")["index"])
        added += not extra.empty
        if not extra.empty:
            print("  ", extra.to_numpy().tolist())
    print(f"{mishap.__name__}: an extra episode in {added} of {len(trials)} trials")


def planted() -> None:
    for stocks in (8, 60):
        calm = [
            compute(simulate(["calm"] * 40, stocks, seed), DEFAULTS, signals_only=True)
            for seed in SEEDS
        ]
        count = sum(len(episodes(result)) for result in calm)
        print(f"{stocks} stocks, no change: {count} episodes in {29 * len(SEEDS)} live epochs")
        for headline in filter(attrgetter("worry"), ANALYSIS.headlines):
            found = Counter(worry.name for result in calm for worry in worries(result, headline))
            print(f"   {headline.title}: {dict(found)}")
    for approach in APPROACHES:
        regime = "crisis" if approach == "standard" else "paired"
        rule = "markets-high-correlation" if approach == "standard" else "markets-state-change"
        truth, settings = np.repeat([1, 2, 1, 2], 5), MarketSettings(**{approach: Cut(states=2)})
        wrong = seen = alerted = 0
        for seed in SEEDS:
            returns = simulate([("calm", regime)[state - 1] for state in truth], seed=seed)
            wrong += (markets.market_states(returns, approach, settings).states != truth).sum()
            result = compute(
                simulate(["calm"] * 16 + [regime] * 2, seed=seed), DEFAULTS, signals_only=True
            )
            live = series(result, "live_state", approach)
            seen += not set(live.iloc[-2:]) <= set(live.iloc[:-2])
            alerted += any(
                (each.rule, each.subject) == (rule, approach) and each.period >= live.index[-2]
                for each in episodes(result)
            )
        print(f"{approach}: {wrong} of 400 epochs wrong; of 20, {seen} seen, {alerted} alerted")


if __name__ == "__main__":
    real = markets.log_returns(pd.read_csv(sys.argv[1], index_col=0, parse_dates=True))
    paper(real)
    print(alerts(real).to_string())
    mishaps(real, delisted)
    mishaps(real, ticked)
    planted()
