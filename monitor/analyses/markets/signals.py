"""What the alert rules read.

A fixed number of states splits even a market in which nothing changes, so a label alone is no
evidence. Each signal says how far the epoch stands from its past, in units of the noise.
"""

from statistics import mode

import numpy as np

from monitor.core.arrays import Floats, Integers

BASELINE_EPOCHS = 6
# Distances among many stocks barely vary, and a few per cent more is then still no news.
SMALLEST_SPREAD = 0.05

MAD_TO_DEVIATION = 1.4826


def correlation_excess(means: Floats, stocks: int, days: int) -> float:
    """The mean correlation above its past median, in standard errors.

    Fisher's transformation of an intraclass correlation gives it the same error at any level.
    """
    pair = np.clip([np.median(means[:-1]), means[-1]], -0.99 / (stocks - 1), 0.99)
    usual, now = np.log((1 + (stocks - 1) * pair) / (1 - pair))
    variance = 2 * stocks / ((stocks - 1) * (days - 2))
    of_median = np.pi / 2 * variance / (len(means) - 1)
    return float((now - usual) / np.sqrt(variance + of_median))


def percentile(value: float, past: Floats) -> float:
    return float(
        50 * (np.count_nonzero(past < value) + np.count_nonzero(past <= value)) / len(past)
    )


def novelty_excess(distance: float, past: Floats) -> float:
    """The distance above the median of past ones, in robust standard deviations."""
    usual = float(np.median(past))
    spread = max(deviation(past - usual), SMALLEST_SPREAD * usual)
    return (distance - usual) / spread if spread else np.nan


def has_left(states: Integers) -> bool:
    """Whether the last two live states both differ from the commonest of the year before."""
    return mode(states[-2 - BASELINE_EPOCHS : -2].tolist()) not in states[-2:]


def shared_shift(distances: Floats) -> float:
    """How far the last two epochs have moved one way from the year before, in standard errors.

    With x and y the two, ⟨x − a, y − b⟩ averaged over distinct earlier a and b estimates the
    squared shift without bias: noise in a single epoch, however large, adds nothing to it.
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


def _product_noise(distances: Floats) -> float:
    """The spread of the inner product of two epochs' noise.

    It is read from steps between neighbours that share no epoch, in which the states cancel.
    """
    steps = np.diff(np.diff(distances, axis=0), axis=1) / -2
    return deviation(steps[np.tri(len(steps), k=-2, dtype=bool)]) / 2


def deviation(residuals: Floats) -> float:
    """The standard deviation of normal residuals with this median size."""
    return MAD_TO_DEVIATION * float(np.median(np.abs(residuals)))
