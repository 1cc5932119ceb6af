"""Maximum likelihood for the opinion model. What cannot be trusted raises, and is no estimate.

The gradients' outer product is a free first guess of the curvature (Berndt, Hall, Hall and
Hausman), and BFGS refines it. That makes the search and its stopping rule independent of the
drivers' units.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from monitor.analyses.sentiment import opinion
from monitor.analyses.sentiment.opinion import QUARTER, FitError, Steps
from monitor.core.arrays import Floats

Likelihood: TypeAlias = Literal["quasi", "exact"]

FEWEST_STEPS = 12
STEPS_A_PARAMETER = 2
# Terms scaled to unit length are collinear if some unit combination of them is this short.
COLLINEAR = 1e-5
# A standard error of log ν above this leaves ν undetermined: the likelihood is a ridge.
FLAT_LOG_NU = 3.0
NUDGE = 1e-7

# Parameters to the log-likelihood and its gradient by observation: (n_rows, n_parameters).
Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

MOST_ITERATIONS = 200
MOST_HALVINGS = 30
# The search ends when twice the log-likelihood still to be gained is less than this.
TOLERANCE = 1e-10

_LIKELIHOODS: dict[Likelihood, Callable[[Floats, Steps], tuple[float, Floats]]] = {
    "quasi": opinion.quasi_log_likelihood,
    "exact": opinion.exact_log_likelihood,
}


@dataclass(frozen=True, kw_only=True)
class OpinionFit:
    """`estimates` and `standard_errors` are by name: nu, constant, opinion's terms, drivers."""

    estimates: pd.Series
    standard_errors: pd.Series
    log_likelihood: float
    steps: int

    @property
    def parameters(self) -> Floats:
        """(log ν, weights of U), as the likelihoods take them."""
        return np.array([np.log(self.estimates.iloc[0]), *self.estimates.iloc[1:]])

    def terms(self) -> list[tuple[str, float, float]]:
        """Each term's name, estimate and standard error."""
        return list(zip(self.estimates.index, self.estimates, self.standard_errors, strict=True))

    @property
    def aic(self) -> float:
        return 2 * len(self.estimates) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(len(self.estimates) * np.log(self.steps) - 2 * self.log_likelihood)


def fit(steps: Steps, likelihood: Likelihood = "quasi") -> OpinionFit:
    """Maximum-likelihood estimates, with standard errors from the inverse Hessian.

    Raises:
        FitError: If the estimates cannot be trusted, with the cause.
    """
    best = maximise(steps, likelihood)
    total, curvature = _information(best, steps, likelihood)
    errors = np.sqrt(np.diag(covariance(curvature)))
    if not errors[0] < FLAT_LOG_NU:
        raise FitError("it did not converge, since the likelihood is flat in ν")
    nu, names = np.exp(best[0]), ["nu", *steps.names]
    return OpinionFit(
        estimates=pd.Series([nu, *best[1:]], names),
        standard_errors=pd.Series([nu * errors[0], *errors[1:]], names),
        log_likelihood=total,
        steps=len(steps),
    )


def maximise(steps: Steps, likelihood: Likelihood = "quasi") -> Floats:
    """(log ν, weights of U) at the maximum. The exact fit starts from the quasi one."""
    _check_identified(steps)
    rough = find_maximum(lambda at: opinion.quasi_log_likelihood(at, steps), _first_guess(steps))
    if likelihood == "quasi":
        return rough
    curvature = _information(rough, steps, "quasi")[1]
    return find_maximum(
        lambda at: opinion.exact_log_likelihood(at, steps), rough, lambda _: curvature, 1e-8
    )


def _information(best: Floats, steps: Steps, likelihood: Likelihood) -> tuple[float, Floats]:
    """The log-likelihood and minus its Hessian, by differences of the exact gradient.

    Within a step a driver acts as the constant does, so the constant's nudge serves them all.
    """
    function = _LIKELIHOODS[likelihood]
    total, scores = function(best, steps)
    nudges = NUDGE * np.eye(len(best))[: 1 + steps.peer_columns.stop]
    bends = np.array([scores - function(best + nudge, steps)[1] for nudge in nudges]) / NUDGE
    of_drivers = steps.terms[:, steps.peer_columns.stop :].T @ bends[1]
    curvature = np.vstack([bends.sum(axis=1), of_drivers])
    return total, (curvature + curvature.T) / 2


def _first_guess(steps: Steps) -> Floats:
    """Least squares on the model made linear: the move is 2ν Δt (U − x)."""
    moves = steps.end - steps.start
    slopes = np.linalg.lstsq(steps.terms, moves)[0]
    spread = np.mean((moves - steps.terms @ slopes) ** 2)
    if spread < 1e-12:
        raise FitError("its terms explain the index exactly, which leaves no variance")
    speed = spread * steps.banks / 2
    weights = slopes / speed
    weights[steps.peer_columns] += 1
    # Far from zero the linear model misleads, so start well inside it.
    weights /= max(1, np.abs(steps.terms @ weights).max() / 2)
    return np.array([np.log(speed / (2 * QUARTER)), *weights])


def _check_identified(steps: Steps) -> None:
    needed = max(FEWEST_STEPS, STEPS_A_PARAMETER * (len(steps.names) + 1))
    if len(steps) < needed:
        raise FitError(f"it needs {needed} steps between successive surveys, and has {len(steps)}")
    names, lengths = np.array(steps.names), np.linalg.norm(steps.terms, axis=0)
    if not lengths.all():
        raise FitError(f"these terms are always zero: {', '.join(names[lengths == 0])}")
    _, sizes, directions = np.linalg.svd(steps.terms / lengths, full_matrices=False)
    involved = (np.abs(directions[sizes < COLLINEAR]) > 1e-3).any(axis=0)
    if involved.any():
        raise FitError(f"these terms are collinear: {', '.join(names[involved])}")


def find_maximum(
    objective: Objective,
    start: Floats,
    guess: Callable[[Floats], Floats] = lambda outer_product: outer_product,
    tolerance: float = TOLERANCE,
) -> Floats:
    """The parameters at the maximum, by BFGS.

    With SciPy's BFGS these many small fits take three quarters longer, and a region a third.

    Args:
        objective: The log-likelihood, and its gradient by observation.
        start: Where to begin.
        guess: The first curvature, given the outer product of those gradients.
        tolerance: Twice the log-likelihood that may be left to gain.
    """
    with np.errstate(all="ignore"):
        point, (height, scores) = start, objective(start)
        slope, inverse = scores.sum(axis=0), covariance(guess(scores.T @ scores))
        for _ in range(MOST_ITERATIONS if np.isfinite(height) else 0):
            step = inverse @ slope
            if 0 <= slope @ step < tolerance:
                return np.asarray(point + step)
            step, height, new_slope = _line_search(objective, point, step, height, slope)
            inverse = _bfgs_update(inverse, step, slope - new_slope)
            point, slope = point + step, new_slope
    raise FitError("it did not converge")


def covariance(curvature: Floats) -> Floats:
    """The inverse of minus a Hessian, which must be that of a strict maximum."""
    try:
        root = np.linalg.inv(np.linalg.cholesky(curvature))
    except np.linalg.LinAlgError:
        raise FitError("it did not converge to a single maximum") from None
    return root.T @ root


def _line_search(
    objective: Objective, point: Floats, step: Floats, height: float, slope: Floats
) -> tuple[Floats, float, Floats]:
    rounding = 1e-12 * (1 + abs(height))
    for _ in range(MOST_HALVINGS):
        reached, scores = objective(point + step)
        if reached + rounding >= height + 1e-4 * slope @ step and np.isfinite(scores).all():
            return step, reached, scores.sum(axis=0)
        step = step / 2
    raise FitError("it did not converge, since no step raises the likelihood")


def _bfgs_update(inverse: Floats, step: Floats, flattening: Floats) -> Floats:
    bend = step @ flattening
    if not bend > 0:
        return inverse
    unit, pulled = step / bend, inverse @ flattening
    cross = unit[:, None] * (pulled - (bend + flattening @ pulled) / 2 * unit)
    return np.asarray(inverse - cross - cross.T)
