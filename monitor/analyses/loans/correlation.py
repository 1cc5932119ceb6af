"""Lenders' correlations in three readings, their spectrum, its bounds and their weighted mean.

Each is the Pearson correlation of a sparse matrix with the book's links and entries of its own.
For `existing-loans` that holds because each standardised row sums to zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from monitor.analyses.loans.book import LoanBook, require_workable_size
from monitor.analyses.loans.noise import edges
from monitor.analyses.loans.similarity import pair_sums
from monitor.analyses.loans.spec import LEADING, MAIN
from monitor.core.arrays import Flags, Floats, Integers

# With more lenders than borrowers some eigenvalues are zero, and their vectors arbitrary.
ZERO = 1e-9

TAIL_SHARE = 0.05
FEWEST_IN_TAIL = 10


@dataclass(frozen=True, kw_only=True)
class LoanReading:
    """Standardised rows X / √F = `scaled` − `offset`, kept apart so that they stay sparse."""

    book: LoanBook  # the lenders that vary in this reading
    scaled: sparse.csr_array  # lenders × borrowers
    offset: Floats  # one a lender

    @cached_property
    def _by_borrower(self) -> sparse.csc_array:
        return self.scaled.T

    @cached_property
    def correlation(self) -> Floats:
        """C, lenders × lenders."""
        products = pair_sums(self.scaled)
        products -= np.outer(self.offset, self.offset) * len(self.book.borrowers)
        np.fill_diagonal(products, 1)
        return products.clip(-1, 1, out=products)

    def scores(self, weights: Floats) -> Floats:
        """Σ_i weights_i X_ib / √F for each borrower b, and each column of `weights`."""
        return np.asarray(self._by_borrower @ weights - self.offset @ weights)

    def squares(self, weights: Floats) -> Floats:
        """Σ_i weights_i X_ib² / F, likewise."""
        counts, entries = self.book.loan_counts, self.scaled.data
        excess = (
            entries * (entries - 2 * np.repeat(self.offset, counts)) * np.repeat(weights, counts)
        )
        return np.asarray(np.bincount(self.scaled.indices, excess) + self.offset**2 @ weights)

    def standardised_loans(self) -> Floats:
        """X where there is a loan."""
        offsets = np.repeat(self.offset, self.book.loan_counts)
        return np.asarray((self.scaled.data - offsets) * np.sqrt(len(self.book.borrowers)))

    def standardised_gaps(self) -> Floats:
        """X where there is none, for each lender that has such a place."""
        return -self.offset[~self.book.lends_to_all] * float(np.sqrt(len(self.book.borrowers)))


def read(book: LoanBook, name: str, typical_loan: float | None) -> LoanReading:
    """One reading of a book (Luu, equation 5).

    Args:
        book: One period and layer.
        name: A key of `READINGS`.
        typical_loan: The m of ln(1 + amount / m) in the main reading; None for the median loan.

    Raises:
        TooLittleDataError: If fewer than three lenders can be correlated.
    """
    book = drop_flat_lenders(book, name)
    entries = _entries(book, name, typical_loan)
    borrowers = len(book.borrowers)
    mean = book.by_lender(np.add, entries) / borrowers
    deviations = entries - np.repeat(mean, book.loan_counts)
    absent = borrowers - book.loan_counts
    norm = np.sqrt(book.by_lender(np.add, deviations**2) + absent * mean**2)
    scaled = book.with_entries(entries / np.repeat(norm, book.loan_counts))
    return LoanReading(book=book, scaled=scaled, offset=mean / norm)


def drop_flat_lenders(book: LoanBook, name: str) -> LoanBook:
    """Drop the lenders that cannot be correlated, and their borrowers, which can flatten more."""
    book = book.among(book.loan_counts >= 2)
    while len(book.lenders) and (flat := _flat(book, name)).any():
        book = book.among(~flat)
    require_workable_size(book)
    return book


def _flat(book: LoanBook, name: str) -> Flags:
    if name == MAIN:
        return book.lends_to_all & book.lends_one_amount
    return book.lends_to_all if name == "binary" else book.lends_one_amount


def _entries(book: LoanBook, name: str, typical_loan: float | None) -> Floats:
    amounts: Floats = book.amounts.data
    if name == MAIN:
        return np.log1p(amounts / (typical_loan or book.median_loan))
    if name == "binary":
        return np.ones_like(amounts)
    logs = np.log(amounts)
    return logs - np.repeat(book.by_lender(np.add, logs) / book.loan_counts, book.loan_counts)


@dataclass(frozen=True, kw_only=True)
class LoanSpectrum:
    eigenvalues: Floats  # largest first
    vectors: Floats  # lenders × modes, each summing to at least 0

    @property
    def rank(self) -> int:
        return self.count_above(ZERO)

    def count_above(self, bound: float) -> int:
        return int((self.eigenvalues > bound).sum())

    def absorption(self, modes: int) -> float:
        """The share of all variance in the largest `modes` eigenvalues (equation 20)."""
        return float(self.eigenvalues[:modes].sum() / len(self.vectors))

    def absorption_without(self, lenders: Integers, modes: int) -> Floats:
        """What `absorption(modes)` would be without each of some lenders in turn.

        Modes that this spectrum does not hold are taken as one, at their mean for that lender.
        """
        elements, size = self.vectors[lenders], len(self.vectors)
        rest = np.maximum(1 - (elements**2).sum(axis=1), ZERO)
        rest_value = np.clip((1 - elements**2 @ self.eigenvalues) / rest, 0, self.eigenvalues[-1])
        directions = np.column_stack([elements, np.sqrt(rest)])
        values = np.column_stack([np.tile(self.eigenvalues, (len(lenders), 1)), rest_value])
        others = np.eye(directions.shape[1]) - directions[:, :, None] * directions[:, None, :]
        remaining = np.linalg.eigvalsh(others * values[:, None, :] @ others)
        return np.asarray(remaining[:, -modes:].sum(axis=1) / (size - 1))

    def leading(self, modes: int) -> "LoanSpectrum":
        return LoanSpectrum(eigenvalues=self.eigenvalues[:modes], vectors=self.vectors[:, :modes])

    def contributions(self, modes: int = LEADING) -> Floats:
        """Each lender's part of `absorption(modes)`."""
        return self.vectors[:, :modes] ** 2 @ self.eigenvalues[:modes] / len(self.vectors)

    def loadings(self, start: int, stop: int) -> Floats:
        """Lenders × modes, such that rows' inner products give that part of the matrix."""
        return self.vectors[:, start:stop] * np.sqrt(self.eigenvalues[start:stop])

    def part(self, start: int, stop: int) -> Floats:
        """Σ λ u uᵀ over modes `start` to `stop`, counted from 0 (equations 15, 18 and 19)."""
        loadings = self.loadings(start, stop)
        return loadings @ loadings.T

    def inverse_participation(self) -> Floats:
        """Σ uᵢ⁴ of each mode with a positive eigenvalue: 1/N if all share it (equation 21)."""
        return np.asarray(np.square(np.square(self.vectors[:, : self.rank])).sum(axis=0))


def decompose(correlation: Floats, modes: int | None = None) -> LoanSpectrum:
    """The spectrum of a correlation matrix.

    Args:
        correlation: Lenders × lenders.
        modes: How many of the largest to find; by default all.
    """
    size = len(correlation)
    if modes is None or modes >= size:
        eigenvalues, vectors = np.linalg.eigh(correlation)
    else:
        eigenvalues, vectors = linalg.eigh(
            correlation, subset_by_index=(size - modes, size - 1), check_finite=False
        )
    vectors = vectors[:, ::-1]
    signs = np.where(vectors.sum(axis=0) < 0, -1, 1)
    return LoanSpectrum(eigenvalues=np.maximum(eigenvalues[::-1], 0), vectors=vectors * signs)


@dataclass(frozen=True, kw_only=True)
class EigenvalueBounds:
    lower_edge: float
    upper_edge: float
    largest_entry: float  # equation 9
    power_tail: float  # equation 10; NaN if the tail cannot be estimated
    tail_exponent: float

    @property
    def highest(self) -> float:
        return float(np.nanmax([self.upper_edge, self.largest_entry, self.power_tail]))

    def shares(self, eigenvalues: Floats) -> dict[str, float]:
        """The paper's figure 11. The wide bulk reaches up to the highest bound."""
        below = eigenvalues < self.lower_edge
        above, above_all = eigenvalues > self.upper_edge, eigenvalues > self.highest
        ranges = {"below": below, "bulk": ~below & ~above, "above": above}
        ranges |= {"wide_bulk": ~below & ~above_all, "above_all": above_all}
        return {name: float(inside.mean()) for name, inside in ranges.items()}


def analytic_bounds(reading: LoanReading) -> EigenvalueBounds:
    """The limits on the eigenvalues of a random matrix of this shape and these tails.

    These are the Marchenko-Pastur edges and the two heavy-tail bounds (Luu, equations 7 to 10).
    """
    lenders, borrowers = reading.scaled.shape
    lower, upper = edges(lenders / borrowers)
    sizes = np.abs(reading.standardised_loans())
    largest = max(sizes.max(), np.abs(reading.standardised_gaps()).max(initial=0))
    spike, q, mu = largest**2 / borrowers, borrowers / lenders, tail_exponent(sizes)
    stands_out = largest**4 > lenders * borrowers
    return EigenvalueBounds(
        lower_edge=lower,
        upper_edge=upper,
        largest_entry=float((1 / q + spike) * (1 + 1 / spike)) if stands_out else upper,
        power_tail=lenders ** (4 / mu - 1) * q ** (2 / mu - 1),
        tail_exponent=mu,
    )


def tail_exponent(sizes: Floats) -> float:
    """Hill's (1975) estimate from the largest sizes; NaN if they are too few or all alike."""
    sizes = sizes[sizes > 1e-9]
    count = max(FEWEST_IN_TAIL, int(TAIL_SHARE * len(sizes)))
    if len(sizes) < 2 * count:
        return np.nan
    tail = np.partition(sizes, -count - 1)[-count - 1 :]
    excess = float(np.log(tail[1:] / tail[0]).mean())
    return 1 / excess if excess > 1e-9 else np.nan


def weighted_correlation(reading: LoanReading) -> float:
    """Σ aᵢ aⱼ Cᵢⱼ / Σ aᵢ aⱼ over i ≠ j, where aᵢ is a lender's total lending.

    Unlike an absorption ratio, it hardly moves with the number of lenders or borrowers.
    """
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
