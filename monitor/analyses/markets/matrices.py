"""Correlation matrices, each held as a thin factor Z with C = Z Zᵀ.

Heckens, Krause and Guhr (2020), equations 6, 55 and 57.
"""

import numpy as np
from scipy.linalg.lapack import dsyevr
from scipy.sparse.linalg import svds

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.settings import Approach
from monitor.core.arrays import Flags, Floats

# What is left of a row that lay wholly along the removed dyad is rounding, not a direction.
VANISHED = 1e-10
# Past this, iteration finds the leading direction sooner than the days × days product does.
MOST_DAYS_SQUARED = 300


def factor(returns: Floats, approach: Approach) -> Floats:
    """The factor Z of one stretch of days.

    Args:
        returns: Stocks × days, NaN where there is none.
        approach: The reduced-rank ones remove the largest singular dyad, from the raw returns
            (covariance) or the standardised ones (correlation).

    Returns:
        Stocks × days, or stocks × 1 for the dyad alone.
    """
    rows = _demeaned(returns)
    if approach != "covariance":
        _scale(rows, 0.0)
    if approach == "standard":
        return rows
    market = _leading_direction(rows)
    loadings = (rows @ market)[:, None]
    if approach == "dyad":
        # With its eigenvalue, the dyad would only repeat the standard approach's states.
        return np.asarray(loadings / np.sqrt(np.square(loadings).mean()))
    rows -= loadings * market
    _scale(rows, VANISHED * np.abs(loadings))
    return rows


def factors(epochs: Epochs, approach: Approach) -> Floats:
    """Epochs × stocks × days, with zeros for a stock that sits an epoch out."""
    stack = np.zeros((*epochs.used.shape, 1 if approach == "dyad" else epochs.length))
    for epoch, used in enumerate(epochs.used):
        stack[epoch, used] = factor(epochs.returns(epoch), approach)
    return stack


def whole_period(epochs: Epochs, approach: Approach, coverage: float) -> tuple[Floats, Flags]:
    """The factor of all days together (the paper's figure 5), and which stocks are its rows.

    Those are the stocks that take part in at least `coverage` of the epochs.
    """
    lasting = epochs.used.mean(axis=0) >= coverage
    returns = epochs.panel.returns[lasting]
    return factor(returns, approach) if len(returns) > 1 else returns, lasting


def mean_correlations(stack: Floats, used: Flags) -> Floats:
    """Each epoch's mean off the diagonal, from its factor and its stocks."""
    return np.array(
        [_mean_off_diagonal(rows[held]) for rows, held in zip(stack, used, strict=True)]
    )


def _mean_off_diagonal(rows: Floats) -> float:
    totals = np.ones(len(rows)) @ rows
    return float((totals @ totals - np.vdot(rows, rows)) / (len(rows) * (len(rows) - 1)))


def _demeaned(returns: Floats) -> Floats:
    """A missing day counts as the stock's mean, which adds nothing to any covariance."""
    means = returns.mean(axis=1, keepdims=True)
    rows: Floats = returns - means
    if (gaps := np.flatnonzero(np.isnan(means))).size:
        known = returns[gaps]
        rows[gaps] = np.nan_to_num(known - np.nanmean(known, axis=1, keepdims=True), copy=False)
    return rows


def _scale(rows: Floats, least: Floats | float) -> None:
    """To unit length, in place. A row no longer than `least` becomes zero."""
    lengths = np.sqrt(np.einsum("it,it->i", rows, rows))[:, None]
    rows *= 1 / np.where(lengths > least, lengths, np.inf)


def _leading_direction(rows: Floats) -> Floats:
    """The first right singular vector."""
    days = rows.shape[1]
    if days > MOST_DAYS_SQUARED:
        start = np.random.default_rng(0).random(min(rows.shape))
        return np.asarray(svds(rows, k=1, v0=start)[2][0])
    vectors: Floats = dsyevr(rows.T @ rows, range="I", il=days, iu=days)[1]
    return vectors[:, 0]
