"""The eigenvalues of pure noise, apart from `correlation` so that a chart need not load Numba."""

import numpy as np

from monitor.core.arrays import Floats


def edges(ratio: float) -> tuple[float, float]:
    """Of the Marchenko-Pastur law, for `ratio` = N / F."""
    return (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2


def marchenko_pastur(eigenvalues: Floats, ratio: float) -> Floats:
    """The density at positive eigenvalues. If N > F, the remaining 1 − F/N of them are zero."""
    lower, upper = edges(ratio)
    inside = np.maximum((upper - eigenvalues) * (eigenvalues - lower), 0)
    return np.asarray(np.sqrt(inside) / (2 * np.pi * ratio * eigenvalues))
