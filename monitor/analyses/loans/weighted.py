"""The mean correlation of two different lenders, each pair weighted by the product of its lending.

Unlike an absorption ratio, it hardly moves with the number of lenders or borrowers.
"""

import numpy as np

from monitor.analyses.loans.correlation import ZERO, LoanReading
from monitor.core.arrays import Floats


def weighted_correlation(reading: LoanReading) -> float:
    """Σ aᵢ aⱼ Cᵢⱼ / Σ aᵢ aⱼ over i ≠ j, where aᵢ is a lender's total lending."""
    return float(weighted_parts(reading).sum())


def weighted_parts(reading: LoanReading) -> Floats:
    """Each lender's part of `weighted_correlation`: (n_lenders,)."""
    shares = _shares(reading)
    return np.asarray(shares * (_off_diagonal(reading) @ shares) / _pair_weights(shares))


def removal_effects(reading: LoanReading) -> Floats:
    """How much lower `weighted_correlation` would be without each lender: (n_lenders,).

    The borrowers that only that lender has go with it. The typical loan is held as it is.
    """
    book, shares = reading.book, _shares(reading)
    borrowers = len(book.borrowers)
    its_own = book.by_lender(np.add, (book.popularity == 1)[book.amounts.indices] * 1.0)
    # With fewer borrowers each mean is larger, which takes sᵢ sⱼ times this from every covariance.
    lost = 1 / (borrowers - its_own) - 1 / borrowers
    sums = borrowers * reading.offset
    variances = 1 - np.outer(lost, sums**2)  # a row for each lender removed
    others = np.where(variances > ZERO, shares, 0)
    np.fill_diagonal(others, 0)
    weights = others / np.sqrt(np.maximum(variances, ZERO))
    products = np.einsum("ij,ij->i", weights @ _off_diagonal(reading), weights)
    without = (products - lost * _pair_weights(weights * sums)) / _pair_weights(others).clip(1e-300)
    return np.asarray(weighted_correlation(reading) - without)


def weighted_influence(reading: LoanReading) -> Floats:
    """The derivative of `weighted_correlation` in each borrower's weight: (n_borrowers,)."""
    shares = _shares(reading)
    moved = reading.scores(shares) ** 2 - reading.squares(shares * (reading.correlation @ shares))
    return np.asarray(moved / _pair_weights(shares))


def _shares(reading: LoanReading) -> Floats:
    lending = reading.book.lending
    return np.asarray(lending / lending.sum())


def _off_diagonal(reading: LoanReading) -> Floats:
    return reading.correlation - np.eye(len(reading.correlation))


def _pair_weights(weights: Floats) -> Floats:
    """Σ wᵢ wⱼ over i ≠ j along the last axis, without the cancellation of (Σ w)² − Σ w²."""
    return np.asarray(2 * (weights[..., 1:] * weights[..., :-1].cumsum(axis=-1)).sum(axis=-1))
