"""Boruta (Kursa and Rudnicki, 2010), with the two-step test and defaults of BorutaPy."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from monitor.analyses.contract import Executor, InProcess, Tables
from monitor.analyses.sentiment import forest
from monitor.analyses.sentiment.drivers import Floats
from monitor.analyses.sentiment.settings import SelectionSettings
from monitor.errors import InputError

FEWEST_SHADOWS = 5


def select_drivers(
    features: pd.DataFrame,
    target: pd.Series,
    settings: SelectionSettings | None = None,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """For each feature, in how many runs it was `important` and `weak`. Rows pair by position."""
    settings = settings or SelectionSettings()
    columns, outcomes = features.to_numpy(float), np.asarray(target, float)
    if len(columns) != len(outcomes) or not np.isfinite([*columns.T, outcomes]).all():
        raise InputError("Selection needs one outcome for each row, and no missing values.")
    # The number of repeats is no part of one run, so more repeats reuse the earlier ones.
    one = settings.model_copy(update={"repeats": 1, "keep_share": 1.0})
    tasks = [(columns, outcomes, one, seed, repeat) for repeat in range(settings.repeats)]
    verdicts = sum(answer["verdicts"] for answer in (executor or InProcess()).map(run, tasks))
    return pd.DataFrame(verdicts, features.columns, ["important", "weak"])


def run(columns: Floats, target: Floats, settings: SelectionSettings, *seeds: int) -> Tables:
    """One run: whether each column is important, and whether weak: (n_columns, 2)."""
    random, width = np.random.default_rng(seeds), columns.shape[1]
    hits, confirmed, rejected = np.zeros(width, int), np.zeros(width, bool), np.zeros(width, bool)
    history = np.zeros((settings.rounds, width))
    bars: list[float] = []
    while len(bars) < settings.rounds and not (confirmed | rejected).all():
        alive = ~rejected
        real, bar = _contest(columns[:, alive], target, settings, random)
        history[len(bars), alive] = real
        bars.append(bar)
        hits[alive] += real > bar
        rounds, level = len(bars), settings.significance
        undecided = ~confirmed[alive]
        confirmed[alive] |= _significant(rounds - hits[alive], rounds, level)
        rejected[alive] = undecided & _significant(hits[alive], rounds, level)
    promising = np.median(history[: len(bars)], axis=0) > np.median(bars)
    weak = promising & ~confirmed & ~rejected
    return {"verdicts": np.column_stack([confirmed, weak]).astype(int)}


def _contest(
    columns: Floats, target: Floats, settings: SelectionSettings, random: np.random.Generator
) -> tuple[Floats, float]:
    """The columns' importances, and the best of their shuffled shadows'."""
    shadows = columns
    while shadows.shape[1] < FEWEST_SHADOWS:
        shadows = np.hstack([shadows, shadows])
    both = np.hstack([columns, random.permuted(shadows, axis=0)])
    shares = forest.importances(
        both, target, settings.trees, settings.depth, settings.feature_share, random
    )
    return shares[: columns.shape[1]], float(shares[columns.shape[1] :].max())


def _significant(counts: forest.Integers, rounds: int, level: float) -> np.ndarray:
    """Too few for a fair coin: by Benjamini-Hochberg over columns and Bonferroni over rounds."""
    chances = bdtr(counts, rounds, 0.5)
    ordered = np.sort(chances)
    passing = ordered[ordered <= level * np.arange(1, len(counts) + 1) / len(counts)]
    return np.asarray(chances <= min(passing.max(initial=-1), level / rounds))
