"""Lending sentiment: the exact fit against SciPy, Boruta against BorutaPy, and whole runs."""

import tomllib
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from boruta import BorutaPy
from scipy.linalg import eigh_tridiagonal, expm
from scipy.optimize import minimize
from sklearn.ensemble import RandomForestRegressor

from benchmarks.harness import Case, Contest
from monitor.analyses import sentiment
from monitor.analyses.sentiment import estimation, opinion
from monitor.analyses.sentiment.opinion import QUARTER, PeerTerms, Steps, steps_of
from monitor.demo import sentiment as demo
from monitor.demo.timeline import DATASET, Timeline

BANKS = 70


def survey(count: int, drivers: int) -> tuple[pd.Series, pd.DataFrame]:
    random, states = np.random.default_rng(count), opinion.grid(BANKS)
    quarters = pd.period_range("1700Q1", periods=count + 1, freq="Q")
    columns = pd.DataFrame(random.normal(size=(count + 1, drivers)), quarters).add_prefix("z")
    opinions = [0.0]
    for outside in 0.15 * columns.iloc[:-1, :3].sum(axis=1):
        start = opinion.on_grid(np.array(opinions[-1:]), BANKS)
        masses = opinion.propagate(start, outside + 0.9 * states[None], 1.5)[0]
        opinions.append(random.choice(states, p=masses / masses.sum()))
    return pd.Series(opinions, quarters), columns


def scipy_fit(steps: Steps) -> float:
    """From the same quasi-likelihood start, and spared the standard errors that ours gives."""
    states = opinion.grid(BANKS)
    start, end = opinion.on_grid(steps.start, BANKS), opinion.on_grid(steps.end, BANKS)

    def minus_log_likelihood(parameters: np.ndarray) -> float:
        pull = np.exp(opinion.pressures(steps, parameters[1:]))
        scale = np.exp(parameters[0]) * QUARTER * BANKS / 2
        ups, downs = scale * (1 - states) * pull, scale * (1 + states) / pull
        if len(steps.names) == 2:
            chances = ((start @ one_exponential(ups[0], downs[0])) * end).sum(axis=1)
        else:
            chances = np.array(list(map(by_eigenvectors, ups, downs, start, end)))
        return -np.log(np.maximum(chances, 1e-300) * BANKS / 2).sum()

    return -minimize(minus_log_likelihood, estimation.maximise(steps), method="L-BFGS-B").fun


def one_exponential(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    return expm(np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down))


def by_eigenvectors(up: np.ndarray, down: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """SciPy's quickest way when each step has a generator of its own."""
    balance = np.cumprod(np.sqrt(np.append(1, up[:-1] / down[1:])))
    rates, vectors = eigh_tridiagonal(-up - down, np.sqrt(up[:-1] * down[1:]), check_finite=False)
    return ((start / balance) @ vectors * np.exp(rates)) @ ((end * balance) @ vectors)


def exact_fit(count: int, drivers: int, _: Path) -> Contest:
    index, columns = survey(count, drivers)
    steps = steps_of(index, PeerTerms(), BANKS, columns)
    estimation.fit(steps, "exact")
    peer = partial(scipy_fit, steps) if count <= 100 else None
    return Contest(ours=lambda: estimation.fit(steps, "exact"), peer=peer)


def selection(count: int, _: Path) -> Contest:
    index, columns = survey(count, 20)
    features, target = columns.assign(index=index).iloc[:-1], index.iloc[1:]
    chosen = sentiment.SelectionSettings(repeats=1)
    forest = RandomForestRegressor(max_depth=chosen.depth, max_features=chosen.feature_share)
    peer = BorutaPy(forest, chosen.trees, max_iter=chosen.rounds + 1, random_state=0)
    ours = partial(sentiment.select_drivers, features, target, chosen)
    sentiment.select_drivers(features[:30], target[:30], chosen)
    theirs = partial(peer.fit, features.to_numpy(), target.to_numpy())
    return Contest(ours=ours, peer=theirs if count <= 100 else None)


def whole_region(folder: Path) -> Contest:
    written = tomllib.loads(demo.write(folder, Timeline(date(2025, 6, 1))))
    series = pd.read_csv(next(folder.glob("series/*")), parse_dates=["period"])
    settings = sentiment.SentimentSettings(**written["sentiment"])
    return Contest(ours=lambda: sentiment.analyse(series, DATASET, settings))


CASES = [
    Case(
        name="Exact-likelihood fit, drivers",
        size="100 steps, 9 drivers",
        prepare=partial(exact_fit, 100, 9),
        peer="SciPy eigh_tridiagonal a step, L-BFGS-B",
        target_ratio=50,
    ),
    Case(
        name="Exact-likelihood fit, drivers",
        size="1,000 steps, 9 drivers",
        prepare=partial(exact_fit, 1000, 9),
    ),
    Case(
        name="Exact-likelihood fit, Model 1",
        size="100 steps",
        prepare=partial(exact_fit, 100, 0),
        peer="SciPy expm once for all steps, L-BFGS-B",
    ),
    Case(
        name="Boruta, one run",
        size="100 steps, 21 columns",
        prepare=partial(selection, 100),
        peer="BorutaPy",
        target_ratio=10,
    ),
    Case(name="Boruta, one run", size="1,000 steps, 21 columns", prepare=partial(selection, 1000)),
    Case(name="Sentiment of a region", size="81 surveys, all past forecasts", prepare=whole_region),
]
