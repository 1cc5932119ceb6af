"""The opinion model: its terms, drift and diffusion, master equation, likelihoods and potential.

The master equation runs on the 2N + 1 values of the index, and is solved by uniformisation. With
Λ the largest rate of leaving a state, exp(A t) is the Poisson(Λ t) mixture of the powers of
I + A / Λ. Every term is positive, so even tiny probabilities keep their relative accuracy.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numba
import numpy as np
import pandas as pd
from scipy.special import gammaln

from monitor.core.arrays import Floats
from monitor.errors import MonitorError

QUARTER = 0.25  # Δt: rates are per year

# Fine enough to place an equilibrium within 1e-6 by linear interpolation.
OPINIONS = np.linspace(-1, 1, 4001)
ONE_SIDED_ERRORS = 1.645  # for a test at 5%
# Beyond this many expected jumps a quarter, parameters are treated as impossible.
MOST_JUMPS = 5_000


class FitError(MonitorError):
    """A fit that gives no estimate. The message completes "There is no estimate: ..."."""


@dataclass(frozen=True, kw_only=True)
class PeerTerms:
    """How opinion enters U: whole or split by sign, and with or without the survey before."""

    split: bool = False
    lagged: bool = False

    @property
    def names(self) -> list[str]:
        return self.peer_names + (["lag-positive", "lag-negative"] if self.lagged else [])

    @property
    def peer_names(self) -> list[str]:
        return ["peer-positive", "peer-negative"] if self.split else ["peer"]

    def peers(self, opinion: Floats) -> Floats:
        """The peer terms at each opinion: (..., n_peer_terms)."""
        return by_sign(opinion) if self.split else opinion[..., None]


BASIC_MODELS = {
    "model1": PeerTerms(),
    "model2": PeerTerms(split=True),
    "model3": PeerTerms(split=True, lagged=True),
}


@dataclass(frozen=True, kw_only=True)
class Steps:
    form: PeerTerms
    banks: int
    names: tuple[str, ...]  # of the terms of U: the constant, opinion, then the drivers
    quarters: np.ndarray[Any, Any]  # (n_steps,) the ordinal of the quarter that a step leaves
    start: Floats  # (n_steps,)
    end: Floats  # (n_steps,)
    terms: Floats  # (n_steps, n_terms)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Any) -> Self:
        fields = ("quarters", "start", "end", "terms")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    @property
    def peer_columns(self) -> slice:
        return slice(1, 1 + len(self.form.peer_names))

    @property
    def lag_columns(self) -> slice:
        return slice(self.peer_columns.stop, 1 + len(self.form.names))

    def outside_pressure(self, weights: Floats) -> Floats:
        """U without its peer terms, which stays fixed while a step unfolds: (n_steps,)."""
        peers = self.peer_columns
        return self.terms @ weights - self.terms[:, peers] @ weights[peers]

    @property
    def arrivals(self) -> list[str]:
        """The quarter in which each step ends."""
        return [
            f"{1970 + quarter // 4}Q{1 + quarter % 4}" for quarter in (self.quarters + 1).tolist()
        ]


def by_sign(values: Floats) -> Floats:
    return np.stack([np.maximum(values, 0), np.minimum(values, 0)], axis=-1)


def steps_of(
    index: pd.Series, form: PeerTerms, banks: int, drivers: pd.DataFrame | None = None
) -> Steps:
    """Each pair of successive surveys, with the drivers of the earlier one's quarter.

    `index` is by quarterly period. A step is left out if it lacks either survey or a term.
    """
    quarters = pd.period_range(index.index.min(), index.index.max(), freq="Q")
    opinion = index.reindex(quarters)
    start, end = opinion.to_numpy(float), opinion.shift(-1).to_numpy(float)
    drivers = pd.DataFrame(index=quarters) if drivers is None else drivers.reindex(quarters)
    lags = [by_sign(opinion.shift(1).to_numpy(float))] if form.lagged else []
    terms = np.column_stack([np.ones(len(start)), form.peers(start), *lags, drivers.astype(float)])
    every = Steps(
        form=form,
        banks=banks,
        names=("constant", *form.names, *map(str, drivers.columns)),
        quarters=np.array([quarter.ordinal for quarter in quarters]),
        start=start,
        end=end,
        terms=terms,
    )
    return every[np.isfinite(terms).all(axis=1) & np.isfinite(end)]


def drift(opinion: Floats, pressure: Floats, nu: float) -> Floats:
    """K = 2ν (sinh U − x cosh U): the index x's expected change a year under the pressure U."""
    return np.asarray(2 * nu * (np.sinh(pressure) - opinion * np.cosh(pressure)))


def activity(opinion: Floats, pressure: Floats, nu: float) -> Floats:
    """N Q, which is also the derivative of K in U."""
    return np.asarray(2 * nu * (np.cosh(pressure) - opinion * np.sinh(pressure)))


def quasi_log_likelihood(parameters: Floats, steps: Steps) -> tuple[float, Floats]:
    """The likelihood of one normal step of the diffusion a quarter (Ghonghadze and Lux, 2016).

    Args:
        parameters: log ν, then the weights of U.
        steps: The data.

    Returns:
        The log-likelihood, and each step's gradient: (n_steps, n_parameters).
    """
    nu, pressure = np.exp(parameters[0]), steps.terms @ parameters[1:]
    move = QUARTER * drift(steps.start, pressure, nu)
    slope = QUARTER * activity(steps.start, pressure, nu)
    variance = slope / (steps.banks / 2)
    error = steps.end - steps.start - move
    excess = (error**2 / variance - 1) / 2
    by_nu = error * move / variance + excess
    by_pressure = error * slope / variance + excess * move / slope
    total = -np.sum(np.log(2 * np.pi * variance) + error**2 / variance) / 2
    return float(total), np.column_stack([by_nu, by_pressure[:, None] * steps.terms])


def grid(banks: int) -> Floats:
    """The values that the index can take: (banks + 1,)."""
    return np.arange(banks + 1) * 2 / banks - 1


def on_grid(opinion: Floats, banks: int) -> Floats:
    """Each value's weight split linearly between its two neighbours: (n_values, n_states)."""
    return np.asarray(np.maximum(1 - np.abs(grid(banks) - opinion[:, None]) * banks / 2, 0))


def pressures(steps: Steps, weights: Floats) -> Floats:
    """U during each step in each state: (n_steps, n_states)."""
    from_peers = steps.form.peers(grid(steps.banks)) @ weights[steps.peer_columns]
    return steps.outside_pressure(weights)[:, None] + from_peers


def propagate(start: Floats, pressure: Floats, nu: float) -> Floats:
    """Distributions a quarter later by the master equation. Each array is (n_rows, n_states)."""
    return np.asarray(_solve(start, None, pressure, nu)[0])


def exact_log_likelihood(parameters: Floats, steps: Steps) -> tuple[float, Floats]:
    """The exact counterpart of `quasi_log_likelihood`, as a density in the index."""
    start, end = on_grid(steps.start, steps.banks), on_grid(steps.end, steps.banks)
    try:
        solved = _solve(start, end, pressures(steps, parameters[1:]), np.exp(parameters[0]))
    except FitError:
        return -np.inf, np.zeros((len(steps), len(parameters)))
    chance = np.sum(solved[0] * end, axis=1)
    by_up, by_down = solved[1:] / chance[:, None]
    by_weights = (by_up - by_down).sum(axis=1)[:, None] * steps.terms
    by_weights[:, steps.peer_columns] = (by_up - by_down) @ steps.form.peers(grid(steps.banks))
    scores = np.column_stack([(by_up + by_down).sum(axis=1), by_weights])
    return float(np.log(chance * steps.banks / 2).sum()), scores


def _solve(start: Floats, end: Floats | None, pressure: Floats, nu: float) -> Floats:
    """The arrival, and the derivatives of arrival · `end` in each log rate up and down."""
    rows, states = start.shape
    up, down = _jump_rates(pressure, nu)
    clocks = np.max(up + down, axis=1, keepdims=True)
    if not 0 < clocks.min() <= clocks.max() < MOST_JUMPS:
        raise FitError("its drivers imply that banks change their minds impossibly fast")
    # Enough terms to leave out less than 1e-12, and to cross the whole grid.
    lengths = np.maximum(clocks + 7 * np.sqrt(clocks), states).astype(np.int64).ravel() + 12
    ticks = np.arange(lengths.max())
    weights = np.exp(ticks * np.log(clocks) - clocks - gammaln(ticks + 1))
    # A zero on either side of the grid spares the kernel its edge cases.
    given = np.zeros((4, rows, states + 2))
    for band, values in enumerate([up / clocks, down / clocks, start, 0 if end is None else end]):
        given[band, :, 1:-1] = values
    solved, scratch = np.zeros((3, rows, states)), np.zeros((2, len(ticks) + 1, states + 2))
    _sweep(given, weights, lengths, end is not None, scratch, solved)
    solved[1:] *= given[:2, :, 1:-1]
    return solved


def _jump_rates(pressure: Floats, nu: float) -> tuple[Floats, Floats]:
    """The rates up and down, a quarter: Nν(1 − x)e^U and Nν(1 + x)e^−U a year."""
    banks = pressure.shape[1] - 1
    states, pull = grid(banks), np.exp(np.minimum(np.maximum(pressure, -100), 100))
    scale = QUARTER * nu * banks / 2
    return scale * (1 - states) * pull, scale * (1 + states) / pull


@numba.njit(cache=True, fastmath=True)
def _sweep(
    given: Floats, weights: Floats, lengths: Floats, derive: bool, scratch: Floats, solved: Floats
) -> None:
    """Forwards for the distribution, then backwards (the adjoint) for all its derivatives."""
    states, mass, worth = solved.shape[2], scratch[0], scratch[1]
    for row in range(len(lengths)):
        up, down, end, length = given[0, row], given[1, row], given[3, row], lengths[row]
        for i in range(states + 2):
            mass[0, i], worth[length, i] = given[2, row, i], 0.0
        for k in range(length):
            now, after, weight = mass[k], mass[k + 1], weights[row, k]
            for i in range(states):
                stays = (1 - up[i + 1] - down[i + 1]) * now[i + 1]
                after[i + 1] = stays + up[i] * now[i] + down[i + 2] * now[i + 2]
                solved[0, row, i] += weight * now[i + 1]
        for back in range(length if derive else 0):
            k = length - 1 - back
            now, later, earlier, weight = mass[k], worth[k + 1], worth[k], weights[row, k]
            for i in range(states):
                rising, falling = later[i + 2] - later[i + 1], later[i] - later[i + 1]
                moves = up[i + 1] * rising + down[i + 1] * falling
                earlier[i + 1] = later[i + 1] + moves + weight * end[i + 1]
                solved[1, row, i] += now[i + 1] * rising
                solved[2, row, i] += now[i + 1] * falling


def herding_can_tip(estimates: pd.Series, standard_errors: pd.Series) -> bool:
    """Whether a peer weight is significantly above 1, without which there is only one well.

    Args:
        estimates: A fit's, by term.
        standard_errors: Likewise.
    """
    peers = [name for name in ("peer", *PeerTerms(split=True).peer_names) if name in estimates]
    return any(estimates[name] - ONE_SIDED_ERRORS * standard_errors[name] > 1 for name in peers)


@dataclass(frozen=True, kw_only=True)
class Potential:
    """The potential V with K = −V′, under a fixed outside pressure."""

    pressure: Floats  # U at OPINIONS
    potential: Floats  # at OPINIONS, zero at its lowest
    equilibria: Floats  # in order: stable and unstable by turns, the first and last stable
    slopes: Floats  # of K at the equilibria

    @classmethod
    def of(cls, form: PeerTerms, nu: float, peer_weights: Floats, outside_pressure: float) -> Self:
        pressure = outside_pressure + form.peers(OPINIONS) @ peer_weights
        force, step = drift(OPINIONS, pressure, nu), OPINIONS[1] - OPINIONS[0]
        potential = -np.cumulative_sum((force[1:] + force[:-1]) * (step / 2), include_initial=True)
        # K is positive at −1 and negative at 1, whatever rounding says under extreme pressure.
        rising = np.concatenate([[True], force[1:-1] > 0, [False]])
        before = np.flatnonzero(rising[:-1] != rising[1:])
        slopes = (force[before + 1] - force[before]) / step
        return cls(
            pressure=pressure,
            potential=potential - potential.min(),
            equilibria=np.clip(OPINIONS[before] - force[before] / slopes, -1, 1),
            slopes=slopes,
        )

    def seen_from(self, opinion: float, can_tip: bool = True) -> dict[str, float]:
        """How near `opinion` is to tipping.

        Returns:
            The equilibrium at which it would `rest`, and its `recovery_rate` a year. If it
            `can_tip` into another: the nearest `ridge`, the `distance` to it, the `barrier` in V
            up to it, and the change of `pressure` at which the present well disappears.
        """
        ridges = self.equilibria[1::2]
        place = 2 * int(np.sum(ridges < opinion))
        well = float(self.equilibria[place])
        nearness = {"rest": well, "recovery_rate": float(-self.slopes[place])}
        if not (can_tip and len(ridges)):
            return nearness
        ridge = float(ridges[np.argmin(np.abs(ridges - opinion))])
        # The index rests where artanh x = U, so the well lasts until the widest gap is closed.
        between = (min(well, ridge) < OPINIONS) & (max(well, ridge) > OPINIONS)
        gaps = np.append(np.arctanh(OPINIONS[between]) - self.pressure[between], 0)
        top, here = np.interp([ridge, opinion], OPINIONS, self.potential)
        return nearness | {
            "ridge": ridge,
            "distance": abs(ridge - opinion),
            "barrier": float(top - here),
            "pressure": float(gaps[np.argmax(np.abs(gaps))]),
        }
