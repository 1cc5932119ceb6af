"""How far the states survive a random choice of stocks (the paper's appendix D)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.markets import bisecting, distances
from monitor.analyses.markets.epochs import Epochs, Floats, Integers, Panel, cut_epochs
from monitor.analyses.markets.matrices import factors
from monitor.analyses.markets.settings import APPROACHES, MarketSettings
from monitor.errors import TooLittleDataError


def subset_agreement(panel: Panel, settings: MarketSettings, executor: Executor) -> pd.DataFrame:
    """Approach, stocks, draw and agreement: the analysis redone on each draw, against all."""
    epochs = cut_epochs(panel, settings)
    stocks = np.flatnonzero(epochs.used.any(axis=0))
    sizes = [size for size in settings.robustness_sizes if size < len(stocks)]
    if not sizes:
        raise TooLittleDataError(
            f"There are {len(stocks)} stocks, so robustness_sizes needs a smaller number."
        )
    draws = [(size, draw) for size in sizes for draw in range(settings.robustness_draws)]
    picks = [_pick(stocks, size, draw, settings.seed) for size, draw in draws]
    tasks = [(panel.tickers[p], panel.days, panel.returns[p], settings) for p in picks]
    whole = _states(epochs, settings)
    rows = [
        (approach, *draw, _agreement(whole[approach], refit[approach]))
        for draw, refit in zip(draws, executor.map(states_of_subset, tasks), strict=True)
        for approach in APPROACHES
    ]
    return pd.DataFrame(rows, columns=["approach", "stocks", "draw", "agreement"]).dropna()


def states_of_subset(
    tickers: NDArray[np.str_],
    days: NDArray[np.datetime64],
    returns: Floats,
    settings: MarketSettings,
) -> Tables:
    panel = Panel(tickers=tickers, days=days, returns=returns)
    try:
        return _states(cut_epochs(panel, settings), settings)
    except TooLittleDataError:
        return {name: np.zeros(len(days) // settings.epoch_days, int) for name in APPROACHES}


def adjusted_rand(first: Integers, second: Integers) -> float:
    """Hubert and Arabie's index: 1 for the same partition, 0 on average for unrelated ones."""
    together = np.unique([first, second], axis=1, return_counts=True)[1]
    sizes = [np.unique(labels, return_counts=True)[1] for labels in (first, second)]
    both, a, b = (float(np.sum(n * (n - 1))) for n in (together, *sizes))
    chance = a * b / (len(first) * (len(first) - 1))
    return 1.0 if a == b == both else (both - chance) / ((a + b) / 2 - chance)


def _pick(stocks: Integers, size: int, draw: int, seed: int) -> Integers:
    return np.sort(np.random.default_rng([abs(seed), size, draw]).choice(stocks, size, False))


def _states(epochs: Epochs, settings: MarketSettings) -> dict[str, Integers]:
    """Each approach's state in every epoch of the calendar, and 0 in those left out."""
    draws = bisecting.starts(settings.restarts, settings.seed)
    found: dict[str, Integers] = {}
    for approach in APPROACHES:
        apart = distances.on_whole_market(factors(epochs, approach), epochs.used)
        found[approach] = np.zeros(len(epochs.panel.days) // epochs.length, dtype=int)
        fit = bisecting.fit(apart, settings.cut(approach), draws, settings.max_states)
        found[approach][epochs.starts // epochs.length] = fit
    return found


def _agreement(whole: Integers, subset: Integers) -> float:
    return adjusted_rand(whole[subset > 0], subset[subset > 0]) if subset.any() else np.nan
