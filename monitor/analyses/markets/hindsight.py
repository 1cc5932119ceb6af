"""The paper's states: one clustering of the whole sample, and its robustness."""

from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.markets import clustering
from monitor.analyses.markets.clustering import Level
from monitor.analyses.markets.epochs import Epochs, ReturnPanel, by_centre, cut_epochs
from monitor.analyses.markets.matrices import factor, factors, on_whole_market
from monitor.analyses.markets.sectors import StateNamer
from monitor.analyses.markets.settings import APPROACHES, Approach, MarketSettings
from monitor.core.arrays import Floats, Integers
from monitor.errors import TooLittleDataError


@dataclass(frozen=True, kw_only=True)
class MarketStates:
    """One approach's states with hindsight. Series are indexed by the epoch's centre."""

    approach: Approach
    epochs: Epochs
    states: "pd.Series[int]"
    names: dict[int, str]  # of the states
    mean_correlation: "pd.Series[float]"
    turning_points: "pd.Series[int]"  # the state that each one leads into
    quotients: pd.DataFrame  # states, quotient (ξ) and threshold (p)
    squared_distances: Floats  # epochs × epochs, for each pair of stocks

    def matrix(self, epoch: int) -> pd.DataFrame:
        """The correlation matrix of one epoch, counted from 0."""
        rows = factor(self.epochs.returns(epoch), self.approach)
        tickers = self.epochs.panel.tickers[self.epochs.used[epoch]]
        return pd.DataFrame(rows @ rows.T, index=tickers, columns=tickers)

    def typical_state(self, state: int) -> pd.DataFrame:
        """The state's mean matrix, each entry over the epochs that hold both of its stocks."""
        members = np.flatnonzero(self.states.to_numpy() == state)
        total = pd.DataFrame(dtype=float)
        for epoch in members.tolist():
            total = total.add(self.matrix(epoch), fill_value=0)
        held = self.epochs.used[members].astype(float)
        held = held[:, held.any(axis=0)]
        return total.div(held.T @ held)

    def coordinates(self) -> Floats:
        """Epochs × 2: the flat map that best keeps their distances (classical scaling)."""
        centred = self.squared_distances - self.squared_distances.mean(axis=0)
        values, vectors = np.linalg.eigh((centred.mean(axis=1, keepdims=True) - centred) / 2)
        points = (vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
        # An eigenvector's sign is arbitrary. Keep the first epoch at the lower left.
        return np.asarray(np.where(points[0] > 0, -points, points))


def find_states(
    approach: Approach, distances: Floats, namer: StateNamer, settings: MarketSettings
) -> MarketStates:
    """Cluster all of the namer's epochs, given their epochs × epochs squared distances."""
    epochs = namer.epochs
    draws = clustering.starts(settings.restarts, settings.seed)
    hierarchy = list(clustering.levels(distances, draws))
    level = clustering.level_for(hierarchy, settings.cut(approach), settings.max_states)
    labels = clustering.states(level)
    states = by_centre(labels, epochs, "state")
    return MarketStates(
        approach=approach,
        epochs=epochs,
        states=states,
        names={n: namer.name(slice(0, len(epochs)), labels == n) for n in range(1, len(level) + 1)},
        mean_correlation=by_centre(namer.means, epochs, "mean_correlation"),
        turning_points=states.iloc[turning_points(labels, settings.lasting_epochs)],
        quotients=_quotients(hierarchy, max(settings.max_states, len(level))),
        squared_distances=distances,
    )


def turning_points(states: Integers, lasting: int) -> list[int]:
    """The epochs that start a lasting spell in another state than the last such spell."""
    spells = [list(spell) for _, spell in groupby(range(len(states)), key=states.__getitem__)]
    long_starts = [spell[0] for spell in spells if len(spell) >= lasting]
    firsts = [next(same) for _, same in groupby(long_starts, key=states.__getitem__)]
    return list(islice(firsts, 1, None))


def transitions(states: Integers) -> pd.DataFrame:
    """How often each state was followed by each, as a count and a share of its departures."""
    steps = pd.DataFrame({"from": states[:-1], "to": states[1:]})
    counts = steps.value_counts().sort_index().reset_index()
    return counts.assign(share=counts["count"] / counts.groupby("from")["count"].transform("sum"))


def _quotients(hierarchy: list[Level], most: int) -> pd.DataFrame:
    shown = hierarchy[1:most]
    columns = {
        "states": [len(level) for level in shown],
        "quotient": [clustering.mean_quotient(level) for level in shown],
        "threshold": clustering.thresholds(hierarchy)[1:most],
    }
    return pd.DataFrame(columns)


def subset_agreement(
    panel: ReturnPanel, settings: MarketSettings, executor: Executor
) -> pd.DataFrame:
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
    """The task of one draw: each approach's states, or zeros if too few of its stocks trade."""
    panel = ReturnPanel(tickers=tickers, days=days, returns=returns)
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
    return np.sort(np.random.default_rng([seed, size, draw]).choice(stocks, size, False))


def _states(epochs: Epochs, settings: MarketSettings) -> dict[str, Integers]:
    """Each approach's state in every epoch of the calendar, and 0 in those left out."""
    draws = clustering.starts(settings.restarts, settings.seed)
    states: dict[str, Integers] = {}
    for approach in APPROACHES:
        apart = on_whole_market(factors(epochs, approach), epochs.used)
        states[approach] = np.zeros(len(epochs.panel.days) // epochs.length, dtype=int)
        fit = clustering.fit(apart, settings.cut(approach), draws, settings.max_states)
        states[approach][epochs.starts // epochs.length] = fit
    return states


def _agreement(whole: Integers, subset: Integers) -> float:
    return adjusted_rand(whole[subset > 0], subset[subset > 0]) if subset.any() else np.nan
