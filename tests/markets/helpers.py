"""Simulated markets with planted regimes, and ways to run the analysis on them."""

import pickle
from bisect import bisect_right
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd

from monitor.alerts.episodes import RuleEvaluation
from monitor.alerts.rules import rulebook
from monitor.alerts.series import RuleSeries
from monitor.analyses.contract import Deferred, InProcess, Request
from monitor.analyses.inputs import Frames
from monitor.analyses.markets import MarketSettings, log_returns, run
from monitor.core.clock import utc_now
from monitor.core.tasks import fetch_arguments
from monitor.kinds import Kind
from monitor.overview.worry import Worry
from monitor.settings import load_settings

DAYS = 42
SECTORS = ("Banks", "Energy", "Retail", "Software")
QUICK = MarketSettings(restarts=30, subsets=4, subset_restarts=5)

# The market's share of variance, and the factor that each sector follows.
REGIMES = {
    "calm": (0.25, (0, 1, 2, 3)),
    "crisis": (0.65, (0, 1, 2, 3)),
    "paired": (0.25, (0, 0, 1, 1)),
    "crossed": (0.25, (0, 1, 0, 1)),
    "nested": (0.25, (0, 1, 1, 0)),
}


def simulate(regimes, stocks=60, seed=1):
    """Daily log returns, with one named regime for each epoch.

    About one calm epoch in a hundred raises an alert by chance. The default seed has none.
    """
    rng = np.random.default_rng(seed)
    sector = np.arange(stocks) % len(SECTORS)
    epochs = []
    for regime in regimes:
        share, factor = REGIMES[regime]
        market = rng.standard_normal((DAYS, 1))
        shared = rng.standard_normal((DAYS, len(SECTORS)))[:, np.array(factor)[sector]]
        own = 0.4**0.5 * shared + 0.6**0.5 * rng.standard_normal((DAYS, stocks))
        epochs.append(share**0.5 * market + (1 - share) ** 0.5 * own)
    returns = np.concatenate(epochs) * np.linspace(0.01, 0.02, stocks)
    days = pd.bdate_range("2001-01-02", periods=len(returns))
    return pd.DataFrame(returns, index=days, columns=[f"S{i:04}" for i in range(stocks)])


def sectors_of(returns):
    return {ticker: SECTORS[i % len(SECTORS)] for i, ticker in enumerate(returns.columns)}


def long_frame(returns):
    rows = returns.rename_axis(index="date", columns="ticker").stack().dropna()
    return rows.rename("log_return").reset_index().assign(rounding=0.0)


def request_for(prices, sectors=None, settings=QUICK, **options):
    frames = {Kind.PRICES: prices}
    if sectors:
        listing = pd.DataFrame(sectors.items(), columns=["ticker", "sector"])
        frames[Kind.SECTORS] = listing.assign(name="")
    return Request(dataset="test", inputs=Frames(frames), settings=settings, **options)


def compute(returns, settings=QUICK, **options):
    return run.compute(request_for(long_frame(returns), sectors_of(returns), settings, **options))


def series(result, indicator, subject):
    values = result.values
    rows = values[(values["indicator"] == f"markets.{indicator}") & (values["subject"] == subject)]
    return rows.set_index("period")["value"]


def worries(result, headline):
    """The headline's worry in each epoch."""
    judged = (headline.worry.indicator or headline.indicator).removeprefix("markets.")
    scores = series(result, judged, headline.subject)
    return [Worry(bisect_right(headline.worry.bands, score)) for score in scores]


@cache
def real_returns(folder):
    return log_returns(pd.read_csv(folder / "prices.csv.gz", index_col=0, parse_dates=True))


class CountingExecutor(InProcess):
    """Caches each task by its task, and counts those that it has to compute."""

    def __init__(self):
        self.known, self.computed = {}, Counter()

    def map(self, function, tasks):
        return [self._result(function, task) for task in tasks]

    def _result(self, function, task):
        key = (function.__name__, *map(_content, task))
        if key not in self.known:
            self.computed[function.__name__] += 1
            self.known[key] = function(*fetch_arguments(task))
        return self.known[key]


def _content(part):
    if isinstance(part, Deferred):
        return part.digest
    return (part.shape, part.tobytes()) if isinstance(part, np.ndarray) else pickle.dumps(part)


def dense_matrix(returns, approach):
    """The paper's definition, by a full singular value decomposition. Returns are days × stocks."""
    rows = np.asarray(returns - returns.mean()).T
    if approach != "covariance":
        rows = rows / rows.std(axis=1, keepdims=True)
    u, s, vt = np.linalg.svd(rows, full_matrices=False)
    dyad = s[0] * np.outer(u[:, 0], vt[0])
    if approach == "dyad":
        return len(u) * np.outer(u[:, 0], u[:, 0])
    return np.corrcoef(rows if approach == "standard" else rows - dyad)


def epoch(returns, number):
    return returns.iloc[DAYS * number : DAYS * (number + 1)]


def episodes(result):
    """Every episode of the default rules in the result's history, by the alert engine."""
    found = []
    for rule in rulebook(load_settings()).rules.values():
        values = result.values[result.values["indicator"] == rule.indicator]
        rows = values.sort_values(["subject", "period"]).itertuples()
        rule_series = RuleSeries.of(rule, rows, result.data_through)
        evaluation = RuleEvaluation(rule=rule, dataset="test", moment=utc_now())
        found += evaluation.advance(RuleSeries({}, "1900"), rule_series, [])
    return found


def with_tick(returns, day, ticker, factor=10):
    """One price multiplied by `factor`."""
    spoilt = returns.copy()
    spoilt.loc[returns.index[day], ticker] += np.log(factor)
    spoilt.loc[returns.index[day + 1 : day + 2], ticker] -= np.log(factor)
    return spoilt


def prices_of(returns):
    start = pd.DataFrame(0.0, [returns.index[0] - pd.offsets.BDay()], returns.columns)
    return (50 * np.exp(pd.concat([start, returns]).cumsum())).rename_axis("date")
