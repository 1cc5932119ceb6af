"""Each epoch's correlation matrix, held as a thin factor Z with C = Z Zᵀ.

Heckens, Krause and Guhr (2020), equations 6, 55 and 57.
"""

import numpy as np
from scipy.linalg.lapack import dsyevr

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.settings import Approach
from monitor.core.arrays import Floats

# What is left of a row that lay wholly along the removed dyad is rounding, not a direction.
VANISHED = 1e-10


def factor(returns: Floats, approach: Approach) -> Floats:
    """Stocks × days from returns of that shape; stocks × 1 for the dyad."""
    rows = _demeaned(returns)
    if approach != "covariance":
        rows = rows / _lengths(rows)
    if approach == "standard":
        return rows
    market = _leading_direction(rows)
    loadings = (rows @ market)[:, None]
    if approach == "dyad":
        # With its eigenvalue, the dyad would only repeat the standard approach's states.
        return np.asarray(loadings / np.sqrt(np.square(loadings).mean()))
    rest = rows - loadings * market
    lengths = _lengths(rest)
    return rest / np.where(lengths > VANISHED * _lengths(rows), lengths, np.inf)


def factors(epochs: Epochs, approach: Approach) -> Floats:
    """Epochs × stocks × days, with zeros for a stock that sits an epoch out."""
    stack = np.zeros((*epochs.used.shape, 1 if approach == "dyad" else epochs.length))
    for epoch, used in enumerate(epochs.used):
        stack[epoch, used] = factor(epochs.returns(epoch), approach)
    return stack


def mean_correlations(stack: Floats, epochs: Epochs) -> Floats:
    """Each epoch's mean off the diagonal."""
    parts = zip(stack, epochs.used, strict=True)
    return np.array([_mean_off_diagonal(rows[used]) for rows, used in parts])


def _mean_off_diagonal(rows: Floats) -> float:
    total = np.square(rows.sum(axis=0)).sum() - np.square(rows).sum()
    return float(total / (len(rows) * (len(rows) - 1)))


def _demeaned(returns: Floats) -> Floats:
    """A missing day counts as the stock's mean, which adds nothing to any covariance."""
    missing = np.isnan(returns)
    rows = np.where(missing, 0, returns)
    rows -= (rows.sum(axis=1) / (~missing).sum(axis=1))[:, None]
    rows[missing] = 0
    return rows


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("it,it->i", rows, rows))[:, None])


def _leading_direction(rows: Floats) -> Floats:
    """The first right singular vector, from the small days × days product."""
    days = rows.shape[1]
    vectors: Floats = dsyevr(rows.T @ rows, range="I", il=days, iu=days)[1]
    return vectors[:, 0]
