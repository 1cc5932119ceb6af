"""What the headlines and alert rules read. Each judges the last epoch of the history it is given.

A fixed number of states splits even a market in which nothing changes, so a label alone is no
evidence. Each signal says how far the epoch lies from its past, in units of the noise.
"""

from collections.abc import Sequence
from statistics import mode

import numpy as np
import pandas as pd

from monitor.analyses.markets.epochs import Epochs
from monitor.core.arrays import Floats, Integers

BASELINE_EPOCHS = 6
# Distances among many stocks barely vary, and a few per cent more is then still no news.
SMALLEST_SPREAD = 0.05
MAD_TO_DEVIATION = 1.4826
HALF_YEAR_DAYS = 126


def fisher_scores(means: Sequence[float], stocks: int, days: int) -> Floats:
    """Mean correlations on a scale on which an epoch's standard error is 1 at any level.

    That is Fisher's transformation of an intraclass correlation, over its standard error.
    """
    bounded = np.clip(means, -0.99 / (stocks - 1), 0.99)
    variance = 2 * stocks / ((stocks - 1) * (days - 2))
    return np.asarray(np.log((1 + (stocks - 1) * bounded) / (1 - bounded)) / np.sqrt(variance))


def correlation_excess(means: Floats, stocks: int, days: int) -> float:
    """The last of the mean correlations above the median of the others, in standard errors."""
    usual, now = fisher_scores([float(np.median(means[:-1])), means[-1]], stocks, days)
    return float((now - usual) / np.sqrt(1 + np.pi / 2 / (len(means) - 1)))


def novelty_excess(distance: float, past: Floats) -> float:
    """The distance above the median of past ones, in robust standard deviations."""
    usual = float(np.median(past))
    spread = max(_deviation(past - usual), SMALLEST_SPREAD * usual)
    return (distance - usual) / spread if spread else np.nan


def has_left(states: Integers) -> bool:
    """Whether the last two live states both differ from the commonest of the year before."""
    return mode(states[-2 - BASELINE_EPOCHS : -2].tolist()) not in states[-2:]


def shared_shift(distances: Floats) -> float:
    """How far the last two epochs have moved one way from the year before, in standard errors.

    With x and y the two, ⟨x − a, y − b⟩ averaged over distinct earlier a and b estimates the
    squared shift without bias: noise in a single epoch, however large, adds nothing to it.

    Args:
        distances: Epochs × epochs, squared.
    """
    count = BASELINE_EPOCHS
    before = slice(-2 - count, -2)
    among = distances[before, before].sum() / (count * (count - 1))
    each = distances[-2:, before].mean(axis=1) - among  # each epoch's own squared shift
    shift = (each.sum() + among - distances[-1, -2]) / 2
    noise = _product_noise(distances[:-2, :-2])
    # One epoch's lone move multiplies the other's noise, whose variance in any direction is at
    # most `noise`. Without this term a single odd epoch could confirm itself.
    lone = max(each.max() - shift, 0) * noise * (1 + 1 / count)
    error = np.sqrt(noise**2 * (1 + 2 / count + 2 / (count * (count - 1))) + lone)
    return float(shift / error) if error else np.nan


def index_falls(epochs: Epochs) -> Floats:
    """Each epoch's deepest fall of the equal-weighted index from its high of the last half year.

    A fall of 15% is -0.15. The rules' records are scored against it.
    """
    gains = [np.nan_to_num(np.expm1(epochs.returns(e))).mean(axis=0) for e in range(len(epochs))]
    index = pd.Series(np.log1p(np.concatenate([[0], *gains])).cumsum())
    falls = (index - index.rolling(HALF_YEAR_DAYS + 1, min_periods=1).max()).to_numpy()
    return np.asarray(np.expm1(falls[1:].reshape(len(epochs), -1).min(axis=1)))


def _product_noise(distances: Floats) -> float:
    """The spread of the inner product of two epochs' noise.

    It is read from steps between neighbours that share no epoch, in which the states cancel.
    """
    steps = np.diff(np.diff(distances, axis=0), axis=1) / -2
    return _deviation(steps[np.tri(len(steps), k=-2, dtype=bool)]) / 2


def _deviation(residuals: Floats) -> float:
    """The standard deviation of normal residuals with this median size."""
    return MAD_TO_DEVIATION * float(np.median(np.abs(residuals)))
