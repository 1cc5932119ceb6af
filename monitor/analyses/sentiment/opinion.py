"""The opinion model: its terms, drift and diffusion, quasi likelihood and potential."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from monitor.core.arrays import Floats
from monitor.errors import MonitorError

QUARTER = 0.25  # Δt: rates are per year

# Fine enough to place an equilibrium within 1e-6 by linear interpolation.
OPINIONS = np.linspace(-1, 1, 4001)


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
        return list(pd.PeriodIndex.from_ordinals(self.quarters + 1, freq="Q").astype(str))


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
    """K, for opinion x under the pressure U."""
    return np.asarray(2 * nu * (np.sinh(pressure) - opinion * np.cosh(pressure)))


def activity(opinion: Floats, pressure: Floats, nu: float) -> Floats:
    """N Q, which is also the derivative of K in U."""
    return np.asarray(2 * nu * (np.cosh(pressure) - opinion * np.sinh(pressure)))


def quasi_log_likelihood(parameters: Floats, steps: Steps) -> tuple[float, Floats]:
    """At (log ν, weights of U), with each step's gradient: (n_steps, n_parameters)."""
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


@dataclass(frozen=True, kw_only=True)
class Potential:
    potential: Floats  # at OPINIONS, zero at its lowest
    equilibria: Floats  # in order: stable and unstable by turns, the first and last stable
    tipping: dict[str, float]


def potential_of(
    form: PeerTerms, nu: float, peer_weights: Floats, outside_pressure: float, opinion: float
) -> Potential:
    """The landscape under a fixed outside pressure, seen from `opinion`.

    `tipping` has the `recovery_rate` a year of the equilibrium that pulls on `opinion`. If
    there is another, it has the `distance` to the nearest ridge, the `barrier` in V up to that
    ridge, and the change of `pressure` at which the present well disappears.
    """
    pressure = outside_pressure + form.peers(OPINIONS) @ peer_weights
    force = drift(OPINIONS, pressure, nu)
    potential = -np.cumulative_sum(
        (force[1:] + force[:-1]) / 2 * np.diff(OPINIONS), include_initial=True
    )
    # K is positive at −1 and negative at 1, whatever rounding says under extreme pressure.
    rising = np.concatenate([[True], force[1:-1] > 0, [False]])
    before = np.flatnonzero(rising[:-1] != rising[1:])
    slopes = (force[before + 1] - force[before]) / (OPINIONS[1] - OPINIONS[0])
    equilibria = np.clip(OPINIONS[before] - force[before] / slopes, -1, 1)
    ridges = equilibria[1::2]
    well = 2 * int(np.sum(ridges < opinion))
    tipping = {"recovery_rate": float(-slopes[well])}
    if len(ridges):
        ridge = ridges[np.argmin(np.abs(ridges - opinion))]
        tipping |= _margins(potential, pressure, equilibria[well], ridge, opinion)
    return Potential(potential=potential - potential.min(), equilibria=equilibria, tipping=tipping)


def _margins(
    potential: Floats, pressure: Floats, well: float, ridge: float, opinion: float
) -> dict[str, float]:
    # The index rests where artanh x = U, so the well lasts until the widest gap is closed.
    between = (min(well, ridge) < OPINIONS) & (max(well, ridge) > OPINIONS)
    gaps = np.append(np.arctanh(OPINIONS[between]) - pressure[between], 0)
    top, here = np.interp([ridge, opinion], OPINIONS, potential)
    return {
        "distance": float(abs(ridge - opinion)),
        "barrier": float(top - here),
        "pressure": float(gaps[np.argmax(np.abs(gaps))]),
    }
