"""The default forecast: the opinion model with shrunken drivers and a shock that all banks share.

Drivers are noisy readings of much the same thing, so the prior says that each weight is a
common effect, signed as theory has it, plus a part of its own of the same size.

Banks see their peers only in the published survey, so U is held until the next one. Each bank
then switches on its own, and the master equation has a closed form: a sum of two binomials.
News that no driver carries enters U as one heavy-tailed shock. Everything here, scaling and the
strength of shrinkage included, is estimated from the rows that it is given.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from monitor.analyses.sentiment.estimation import find_maximum
from monitor.core.arrays import Floats

LEVELS = (np.arange(1000) + 0.5) / 1000
PERCENTILES = (5, 15, 25, 50, 75, 85, 95)
_NORMAL = ndtri(LEVELS)

FREE_TERMS = 2  # the constant and opinion itself are all but unshrunk
FREE_VARIANCE = 100.0
# Candidates for a weight's prior variance, as a multiple of the residual variance.
STRENGTHS = np.geomspace(1e-4, 1, 41)

TAIL_DEGREES = 4
# Student's t on nodes that are dense in the middle and reach far into the tails.
_EVEN = np.linspace(-2.8, 2.8, 29)
SHOCKS = np.sinh(_EVEN)
_DENSITY = np.cosh(_EVEN) * (1 + SHOCKS**2 / TAIL_DEGREES) ** (-(TAIL_DEGREES + 1) / 2)
SHOCK_CHANCES = _DENSITY / _DENSITY.sum()
# Beyond this pressure every bank has switched, and cosh would overflow soon after.
MOST_PRESSURE = 20.0


@dataclass(frozen=True)
class Distribution:
    """A forecast of the index, on [-1, 1]."""

    quantiles: Floats  # at LEVELS: equally likely outcomes, in order

    @classmethod
    def on_grid(cls, masses: Floats) -> Self:
        return cls(grid_quantiles(masses, LEVELS))

    @classmethod
    def normal(cls, mean: float, deviation: float) -> Self:
        """What would lie beyond a bound is put on it."""
        return cls(np.clip(mean + deviation * _NORMAL, -1, 1))

    def pooled(self, other: Self, weight: float) -> Self:
        """The mixture in which this distribution has `weight`, and the other has the rest."""
        if weight in (0, 1):
            return self if weight else other
        outcomes = np.append(self.quantiles, other.quantiles)
        order = np.argsort(outcomes, kind="stable")
        chances = np.where(order < len(LEVELS), weight, 1 - weight) / len(LEVELS)
        return type(self)(np.interp(LEVELS, chances.cumsum() - chances / 2, outcomes[order]))

    def widened(self, factor: float) -> Self:
        """With every distance from the median multiplied, as far as the bounds allow."""
        if factor == 1:
            return self
        median = self.quantile(0.5)
        return type(self)(np.clip(median + factor * (self.quantiles - median), -1, 1))

    def widening_to_cover(self, outcome: float) -> float:
        """The factor of `widened` that would put `outcome` on an edge of the 90% band."""
        median = self.quantile(0.5)
        reach = self.quantile(0.95 if outcome > median else 0.05) - median
        return abs(outcome - median) / max(abs(reach), 1e-9)

    @property
    def mean(self) -> float:
        return float(self.quantiles.mean())

    def quantile(self, level: float) -> float:
        return float(np.interp(level, LEVELS, self.quantiles))

    def summary(self) -> dict[str, float]:
        """The mean, and the quantiles that a fan chart draws."""
        return {"mean": self.mean} | {f"q{at:02}": self.quantile(at / 100) for at in PERCENTILES}

    def chance_below(self, value: float) -> float:
        return float(np.interp(value, self.quantiles, LEVELS, left=0, right=1))

    def crps(self, outcome: float) -> float:
        """The continuous ranked probability score: twice the mean pinball loss."""
        errors = outcome - self.quantiles
        return float(2 * np.mean(errors * (LEVELS - (errors < 0))))


def grid_quantiles(masses: Floats, levels: Floats) -> Floats:
    """From the chance of each state, spread evenly over the cell around it."""
    below = np.concatenate([[0], masses.cumsum()])
    return np.asarray(np.interp(levels * below[-1], below, _cell_edges(len(masses) - 1)))


@cache
def _cell_edges(banks: int) -> Floats:
    return np.clip((2 * np.arange(banks + 2) - 1) / banks - 1, -1, 1)


@dataclass(frozen=True, kw_only=True)
class Ridge:
    """A linear fit of the index's moves under the prior that the rows favour."""

    weights: Floats
    covariance: Floats
    precision: Floats  # the prior's
    variance: float  # of the residuals


def fit_ridge(terms: Floats, moves: Floats, signs: Floats, overlap: int) -> Ridge:
    """A linear fit whose shrinkage is chosen by the marginal likelihood of its own rows.

    Args:
        terms: (n_rows, FREE_TERMS + n_drivers).
        moves: (n_rows,) changes of the index.
        signs: For each driver −1, 0 or 1: the way in which it should move the index.
        overlap: How many quarters a move spans, so that so many rows count as one.
    """
    terms, moves = terms / np.sqrt(overlap), moves / np.sqrt(overlap)
    free, shape = np.zeros((2, terms.shape[1], terms.shape[1]))
    free[:FREE_TERMS, :FREE_TERMS] = np.eye(FREE_TERMS) / FREE_VARIANCE
    shape[FREE_TERMS:, FREE_TERMS:] = np.eye(len(signs)) - np.outer(signs, signs) / (
        1 + signs @ signs
    )
    # In these axes the posterior precision is diagonal, whatever the strength.
    shares, axes = eigh(shape, free + shape + terms.T @ terms, check_finite=False)
    posteriors, pull = 1 - shares + shares / STRENGTHS[:, None], moves @ terms @ axes
    freedom = max(len(moves) / overlap - FREE_TERMS, 1)
    # A survey that never moves still gets a forecast with some width.
    variances = np.maximum((moves @ moves - (pull**2 / posteriors).sum(axis=1)) / freedom, 1e-5)
    volumes = -len(signs) * np.log(STRENGTHS) - np.log(posteriors).sum(axis=1)
    best = np.argmax(volumes - freedom * np.log(variances))
    return Ridge(
        weights=axes @ (pull / posteriors[best]),
        covariance=variances[best] * (axes / posteriors[best]) @ axes.T,
        precision=(free + shape / STRENGTHS[best]) / variances[best],
        variance=float(variances[best]),
    )


@dataclass(frozen=True, kw_only=True)
class Forecaster:
    """A fitted model, at the survey from which it forecasts.

    A push is U − x in units of the index: about the move that it causes when x is near zero.
    """

    banks: int
    opinion: float
    turnover: float  # 2ν times the years ahead
    news: float  # the shock's scale, as a push
    weights: Floats  # (n_terms,) the push of each term
    covariance: Floats  # (n_terms, n_terms) of the weights

    def distribution(self, terms: Floats) -> Distribution:
        pressure = self._pressures(terms @ self.weights, terms)
        masses = SHOCK_CHANCES @ held_step(self.opinion, pressure, self.turnover, self.banks)
        return Distribution.on_grid(masses)

    def chances_below(self, terms: Floats, limits: Floats) -> Floats:
        """The chance of an index below each limit, by row of `terms`: (n_limits, n_rows)."""
        pressures = np.concatenate([self._pressures(row @ self.weights, row) for row in terms])
        edges = _cell_edges(self.banks)
        below = np.clip((limits[:, None] - edges[:-1]) / np.diff(edges), 0, 1)
        chances = below @ held_step(self.opinion, pressures, self.turnover, self.banks).T
        return np.asarray(chances.reshape(len(limits), len(terms), -1) @ SHOCK_CHANCES)

    def contributions(self, terms: Floats) -> Floats:
        """The drivers' joint effect on the mean, shared in proportion to their pushes."""
        pushes = (terms * self.weights)[FREE_TERMS:]
        joint = pushes.sum() or 1e-9
        alone = terms @ self.weights - pushes.sum()
        return pushes * (self._mean(alone + joint, terms) - self._mean(alone, terms)) / joint

    def _mean(self, push: float, terms: Floats) -> float:
        pressure = self._pressures(push, terms)
        goal, memory = np.tanh(pressure), np.exp(-self.turnover * np.cosh(pressure))
        return float(SHOCK_CHANCES @ (goal + (self.opinion - goal) * memory))

    def _pressures(self, push: Floats | float, terms: Floats) -> Floats:
        """U under each shock. Doubt about the weights widens the shock."""
        spread = np.sqrt(self.news**2 + terms @ self.covariance @ terms)
        return _pressure(self.opinion, push + spread * SHOCKS, self.turnover)


def train(
    start: Floats,
    end: Floats,
    terms: Floats,
    signs: Floats,
    banks: int,
    opinion: float,
    horizon: int,
) -> Forecaster:
    """Fit the forecast model at the mode of its posterior.

    Args:
        start: (n_rows,) the index at each origin.
        end: (n_rows,) the index `horizon` quarters later.
        terms: (n_rows, n_terms): the constant, the index, then standardised drivers.
        signs: For each driver −1, 0 or 1: the way in which it should move the index.
        banks: How many answer the survey.
        opinion: The index from which to forecast.
        horizon: In quarters.

    Raises:
        FitError: If the search does not converge.
    """
    ridge = fit_ridge(terms, end - start, signs, horizon)
    # Without more to go on, banks' own switching and common news explain equal shares.
    half = ridge.variance / 2
    centre = np.array([np.log(half * banks / 2), np.log(half / 2) / 2, *np.zeros(len(terms.T))])
    precision = np.eye(len(centre))
    precision[2:, 2:] = ridge.precision

    def posterior(parameters: Floats) -> tuple[float, Floats]:
        total, scores = log_likelihood(parameters, start, end, terms, banks)
        pull = precision @ (parameters - centre)
        height = total / horizon - pull @ (parameters - centre) / 2
        return height, scores / horizon - pull / len(start)

    first = np.array([*centre[:2], *ridge.weights])
    best = find_maximum(
        posterior, first, lambda curvature: horizon * curvature + precision, tolerance=1e-5
    )
    weights = best[2:]
    # Opinion's weight is unshrunk and moves grow exponentially in U, so an index beyond all that
    # was fitted pushes only as hard as the furthest one did.
    weights[0] += weights[1] * (np.clip(opinion, start.min(), start.max()) - opinion)
    return Forecaster(
        banks=banks,
        opinion=opinion,
        turnover=float(np.exp(best[0])),
        news=float(np.exp(best[1])),
        weights=weights,
        covariance=ridge.covariance,
    )


def log_likelihood(
    parameters: Floats, start: Floats, end: Floats, terms: Floats, banks: int
) -> tuple[float, Floats]:
    """At (log turnover, log news, weights), taking the binomials as normal given the shock."""
    turnover, shocks = np.exp(parameters[0]), np.exp(parameters[1]) * SHOCKS
    x = start[:, None]
    pressure = _pressure(x, (terms @ parameters[2:])[:, None] + shocks, turnover)
    goal, jumps = np.tanh(pressure), turnover * np.cosh(pressure)
    memory = np.exp(-jumps)
    mean = goal + (x - goal) * memory
    # The last term is the width of a grid cell, which keeps a unanimous answer finite.
    variance = (1 - mean**2 - memory**2 * (1 - x**2) + 1 / (3 * banks)) / banks
    surprise = (end[:, None] - mean) / variance
    squared = surprise**2 * variance
    density = SHOCK_CHANCES * np.exp(-squared / 2) / np.sqrt(2 * np.pi * variance)
    chance = density.sum(axis=1) + 1e-300
    share = density / chance[:, None]

    by_variance = share * (squared - 1) / (variance * banks)
    by_mean = share * surprise - by_variance * mean
    by_log_jumps = -jumps * memory * (by_mean * (x - goal) - by_variance * memory * (1 - x**2))
    by_pressure = by_mean * (1 - memory) * (1 - goal**2) + by_log_jumps * goal
    by_push = by_pressure / -np.expm1(-turnover)
    by_turnover = by_log_jumps - by_pressure * (pressure - x) * turnover / np.expm1(turnover)
    scores = [by_turnover.sum(axis=1), by_push @ shocks, by_push.sum(axis=1)[:, None] * terms]
    return float(np.log(chance).sum()), np.column_stack(scores)


def held_step(opinion: float, pressure: Floats, turnover: float, banks: int) -> Floats:
    """The master equation's solution under each fixed U: (n_pressures, n_states).

    It is the inverse Fourier transform of the product of the banks' generating functions.
    """
    memory = np.exp(-turnover * np.cosh(pressure))[:, None]
    joins = (1 + np.tanh(pressure))[:, None] / 2 * (1 - memory)
    circle = np.exp(-2j * np.pi * np.arange((banks + 1) // 2 + 1) / (banks + 1)) - 1
    easing, tightening = 1 + (joins + memory) * circle, 1 + joins * circle
    position = (opinion + 1) * banks / 2
    whole = min(int(position), banks - 1)
    # An opinion between two grid points is one bank that may be on either side.
    undecided = tightening + (position - whole) * (easing - tightening)
    product = _power(easing, whole) * undecided * _power(tightening, banks - 1 - whole)
    return np.maximum(np.fft.irfft(product, banks + 1), 0)


def _power(base: Any, exponent: int) -> Any:
    """By squaring whole arrays, in a third of the time of NumPy's power of complex numbers."""
    if exponent < 2:
        return base if exponent else 1
    half = _power(base * base, exponent // 2)
    return half * base if exponent % 2 else half


def _pressure(opinion: Floats | float, push: Floats, turnover: float) -> Floats:
    pressure: Floats = opinion + push / -np.expm1(-turnover)
    return pressure.clip(-MOST_PRESSURE, MOST_PRESSURE)
