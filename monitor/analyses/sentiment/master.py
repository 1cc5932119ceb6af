"""The master equation on the 2N + 1 values of the index, solved by uniformisation.

With Λ the largest rate of leaving a state, exp(A t) is the Poisson(Λ t) mixture of the powers
of I + A / Λ. Every term is positive, so even tiny probabilities keep their relative accuracy.
"""

import numba
import numpy as np
from scipy.special import gammaln

from monitor.analyses.sentiment.opinion import QUARTER, FitError, Steps
from monitor.core.arrays import Floats

# Beyond this many expected jumps a quarter, parameters are treated as impossible.
MOST_JUMPS = 5_000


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
    """Distributions a quarter later. Each array is (n_rows, n_states)."""
    return np.asarray(_solve(start, None, pressure, nu)[0])


def log_likelihood(parameters: Floats, steps: Steps) -> tuple[float, Floats]:
    """The exact counterpart of `opinion.quasi_log_likelihood`, as a density in the index."""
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
