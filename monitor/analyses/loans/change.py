"""The like-for-like change between two periods, and who is behind it.

An absorption ratio moves with who reports and with what they must report. So both dates are read
afresh on the same lenders and under the same coverage, and the rest is set apart.

With P the projector on five modes, N·E5 − 5 is the sum of P_ij C_ij over pairs of different
lenders, and each C_ij is a sum over borrowers. Parts of the change are parts of that sum. Leaving
out the diagonal keeps a lender from being named only because a weak mode happened to settle on it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from monitor.analyses.loans.book import SAME_AMOUNT, LoanBook, LoanRows, largest
from monitor.analyses.loans.correlation import (
    ZERO,
    LoanReading,
    LoanSpectrum,
    decompose,
    drop_flat_lenders,
    read,
    weighted_correlation,
    weighted_influence,
)
from monitor.analyses.loans.spec import CLEAR_ERRORS, LEADING, LEAST_CHANGE
from monitor.core.arrays import Flags, Floats, Integers

# Ten rows below the other date's least would come by chance once in a thousand times.
FEWEST_BELOW_A_THRESHOLD = 10
LARGE_LOANS = 0.1  # the share of loans, the largest, from which growth is judged
RESIZED = 0.1  # borrowers and lending both change by this share in a book that was resized
ONE_WAY = 2  # and this many borrowers go one way, in or out, for each that goes the other
NAMED_LENDERS = 5
LEAST_PART = 0.25  # of the largest part, for a further lender to be named
LEAST_OWN = 0.25  # of a named lender's part must come from its own move
_MODES_KEPT = 12  # enough to tell what the leading five would be without any one lender
_DIGITS = 12  # beyond these a difference is rounding


def under_one_coverage(before: LoanRows, after: LoanRows) -> tuple[LoanRows, LoanRows]:
    """Both periods without what the other could not have held.

    A period has a threshold if the other has many rows, loans or borrowers below its least, and it
    omits borrowers with one lender if it has none where the other has many. Amounts are compared
    after allowing for growth, so inflation and a new currency are no change of coverage.

    Args:
        before: The earlier period, numbered together with the later.
        after: The later period.
    """
    growth = _growth(before, after)
    for measure in (_row_amounts, _loan_amounts):
        old, new = measure(before), measure(after) / growth
        before, after = before.where(~_below(old, new)), after.where(~_below(new, old))
    old, new = _totals_by_borrower(before), _totals_by_borrower(after) / growth
    before, after = _without_uncovered(before, old, new), _without_uncovered(after, new, old)
    old, new = _one_or_more_lenders(before), _one_or_more_lenders(after)
    return _without_uncovered(before, old, new), _without_uncovered(after, new, old)


def _growth(before: LoanRows, after: LoanRows) -> float:
    """Of the largest loans among the same lenders and borrowers, which no threshold touches."""
    old, new = (
        rows.amount[
            np.isin(rows.lender, other.lender, kind="table")
            & np.isin(rows.borrower, other.borrower, kind="table")
        ]
        for rows, other in ((before, after), (after, before))
    )
    if not (len(old) and len(new)):
        old, new = before.amount, after.amount
    count = 1 + int(LARGE_LOANS * min(len(old), len(new)))
    return float(np.median(np.sort(new)[-count:] / np.sort(old)[-count:]))


def _row_amounts(rows: LoanRows) -> Floats:
    return rows.amount


def _loan_amounts(rows: LoanRows) -> Floats:
    """For each row, what its lender lends to its borrower at all maturities."""
    return (
        np.asarray(rows.matrix()[rows.lender, rows.borrower]) if rows.layer.any() else rows.amount
    )


def _totals_by_borrower(rows: LoanRows) -> Floats:
    return np.bincount(rows.borrower, rows.amount, len(rows.borrowers)).astype(np.float64)


def _one_or_more_lenders(rows: LoanRows) -> Floats:
    """For each borrower 0, 1, or 2 for several."""
    lenders = np.bincount(rows.matrix().indices, minlength=len(rows.borrowers))
    return np.minimum(lenders, 2).astype(np.float64)


def _below(amounts: Floats, other: Floats) -> Flags:
    """Which of `own` lie under the least of `other`, if they are too many for chance."""
    below = amounts < other.min(initial=np.inf) * (1 - SAME_AMOUNT)
    return np.asarray(below & (below.sum() >= FEWEST_BELOW_A_THRESHOLD))


def _without_uncovered(rows: LoanRows, sizes: Floats, other: Floats) -> LoanRows:
    """The same for a measure of borrowers. Those that only grew are no sign of a threshold."""
    if not _below(sizes[(sizes > 0) & (other == 0)], other[other > 0]).any():
        return rows
    return rows.where(~_below(sizes[rows.borrower], other[other > 0]))


def on_common_lenders(before: LoanBook, after: LoanBook, name: str) -> tuple[LoanBook, LoanBook]:
    """Both books on the lenders that can be correlated at both dates in the reading `name`."""
    while True:
        before, after = drop_flat_lenders(before, name), drop_flat_lenders(after, name)
        if before.lenders.equals(after.lenders):
            return before, after
        before = before.among(after.lenders.get_indexer(before.lenders) >= 0)
        after = after.among(before.lenders.get_indexer(after.lenders) >= 0)


def is_resized(before: LoanBook, after: LoanBook, change: float) -> bool:
    """Whether a part of the book was dropped as its ratio rose, or added as it fell.

    Fewer borrowers alone give larger ratios. Ordinary turnover brings about as many borrowers as
    it takes, and lenders that crowd into fewer borrowers take their money along.
    """
    larger, smaller = (before, after) if change > 0 else (after, before)
    borrowers = len(smaller.borrowers) / len(larger.borrowers)
    lending = smaller.lending.sum() / larger.lending.sum()
    common = smaller.borrowers.isin(larger.borrowers).sum()
    is_one_way = len(larger.borrowers) - common >= ONE_WAY * (len(smaller.borrowers) - common)
    return bool(max(borrowers, lending) < 1 - RESIZED and is_one_way)


def on_common_borrowers(before: LoanBook, after: LoanBook) -> tuple[LoanBook, LoanBook]:
    """Both books on the borrowers that are in both."""
    old, new = before.borrowers, after.borrowers
    return before.lent_to(old.isin(new)), after.lent_to(new.isin(old))


def unchanged_lenders(before: LoanBook, after: LoanBook) -> pd.Index:
    """Those that have the very same loans in both books."""
    old, new = before.fingerprints.align(after.fingerprints, join="inner")
    return old.index[np.isclose(old, new, rtol=10.0**-_DIGITS, atol=0)]


def compared_modes(*books: LoanBook) -> int:
    """Five, or one where five modes are all that there are and E5 is 1 whatever lenders do."""
    rank = min(min(len(book.lenders), len(book.borrowers) - 1) for book in books)
    return LEADING if rank > LEADING else 1


@dataclass(frozen=True)
class AbsorptionChange:
    """The change in the absorption ratio of `modes` modes, between two readings of like lenders.

    The readings' borrowers are the numbers that both periods share.
    """

    old: LoanReading
    new: LoanReading
    modes: int
    unchanged: Collection[str] = ()  # lenders that are never named

    @classmethod
    def between(
        cls, before: LoanBook, after: LoanBook, name: str, typical_loan: float | None
    ) -> "AbsorptionChange":
        """The change on the common lenders, read afresh so that an entrant has no effect."""
        books = on_common_lenders(before, after, name)
        old, new = (read(book, name, typical_loan) for book in books)
        return cls(old, new, compared_modes(*books))

    @cached_property
    def _spectra(self) -> tuple[LoanSpectrum, LoanSpectrum]:
        was, now = (decompose(side.correlation, _MODES_KEPT) for side in (self.old, self.new))
        return was, now

    @cached_property
    def size(self) -> float:
        return self.size_in(self.modes)

    def size_in(self, modes: int) -> float:
        was, now = self._spectra
        return round(now.absorption(modes) - was.absorption(modes), _DIGITS) + 0.0

    @cached_property
    def error(self) -> float:
        """The standard error of `size`, if borrowers vary independently.

        Swapping a borrower's two dates would flip the sign of its change in influence, so the
        length of those changes is the spread of the whole if the dates differ only by chance.
        """
        old, new = (_influence(reading, self._midway) for reading in (self.old, self.new))
        return float(np.linalg.norm(self._by_borrower(old, new)))

    @cached_property
    def _midway(self) -> LoanSpectrum:
        return decompose((self.old.correlation + self.new.correlation) / 2, self.modes)

    @property
    def clear_size(self) -> float:
        """`size` if it is more than noise, or else zero."""
        return _if_clear(self.size, self.error)

    @property
    def score(self) -> float:
        """`size` in standard errors. A trivial change scores little, however precise it is."""
        return self.size / max(self.error, LEAST_CHANGE / CLEAR_ERRORS)

    @property
    def clear_weighted_size(self) -> float:
        """The change in the weighted correlation if it is more than noise, or else zero."""
        moves = self._by_borrower(weighted_influence(self.old), weighted_influence(self.new))
        size = weighted_correlation(self.new) - weighted_correlation(self.old)
        return _if_clear(size, float(np.linalg.norm(moves)))

    @cached_property
    def by_lender(self) -> Floats:
        """Each lender's part. They sum to `size`."""
        was, now = (side.leading(self.modes) for side in self._spectra)
        return _off_diagonal_parts(now) - _off_diagonal_parts(was)

    @cached_property
    def lenders_behind(self) -> Integers:
        """The places of the lenders that pushed by their own move, and without which it is smaller.

        A lender that stands still has a part too, when others move towards it.
        """
        moved = self._own_moves() * self.by_lender >= LEAST_OWN * self.by_lender**2
        moved &= ~self.new.book.lenders.isin(self.unchanged)
        pushing = _largest_pushes(self.by_lender * moved, self.size, len(moved))
        was, now = (side.absorption_without(pushing, self.modes) for side in self._spectra)
        pushing = pushing[(self.size - (now - was)) * self.size > 0]
        return pushing[foremost(abs(self.by_lender[pushing]))]

    def _own_moves(self) -> Floats:
        """To first order, what each lender's move would do if the others stood midway."""
        vectors, readings = self._midway.vectors, (self.old, self.new)
        numbers = [reading.book.borrowers.to_numpy() for reading in readings]
        scores = np.zeros((max(map(np.max, numbers)) + 1, self.modes))
        for reading, borrowers in zip(readings, numbers, strict=True):
            scores[borrowers] += reading.scores(vectors)
        old, new = (
            reading.scaled @ scores[borrowers] - np.outer(reading.offset, scores[borrowers].sum(0))
            for reading, borrowers in zip(readings, numbers, strict=True)
        )
        return np.asarray(((new - old) * vectors).sum(axis=1) / len(vectors))

    def borrowers_behind(self, count: int) -> pd.Series:
        """The largest parts of `by_borrower`, of borrowers without which the change is smaller."""
        parts = self.by_borrower()
        pushing = _largest_pushes(parts, self.size, 2 * count)
        was, now = (
            _without_borrowers(reading, spectrum, pushing, self.modes)
            for reading, spectrum in zip((self.old, self.new), self._spectra, strict=True)
        )
        pushing = pushing[(self.size - (now - was)) * self.size > 0]
        pushing = pushing[_largest_pushes(parts[pushing], self.size, count)]
        return pd.Series(parts[pushing], pushing)

    def by_borrower(self) -> Floats:
        """For each borrower's number, its share of the five largest parts of `lenders_behind`."""
        was, now = (side.leading(self.modes) for side in self._spectra)
        first = largest(abs(self.by_lender[self.lenders_behind]), NAMED_LENDERS)
        named = np.isin(np.arange(len(self.by_lender)), self.lenders_behind[first])
        return self._by_borrower(_parts(self.old, was, named), _parts(self.new, now, named))

    def _by_borrower(self, old: Floats, new: Floats) -> Floats:
        """New less old, by borrower's number. One that is absent at a date counts as 0 there."""
        numbers = np.append(self.old.book.borrowers.to_numpy(), self.new.book.borrowers.to_numpy())
        return np.bincount(numbers, np.append(-old, new)).astype(np.float64)


def foremost(parts: Floats) -> Integers:
    """The places of the five largest parts above zero, and of all others near the largest."""
    near = (parts > LEAST_PART * parts.max(initial=0)).sum()
    return _largest_pushes(parts, 1, max(NAMED_LENDERS, int(near)))


def _if_clear(size: float, error: float) -> float:
    return size if round(abs(size) - CLEAR_ERRORS * error, _DIGITS) > 0 else 0.0


def _largest_pushes(parts: Floats, size: float, count: int) -> Integers:
    """The places of the largest parts among those that moved the way the whole did."""
    pushes = (parts * np.sign(size)).round(_DIGITS)
    pushing = np.flatnonzero(pushes > 0)
    return pushing[largest(pushes[pushing], count)]


def _off_diagonal_parts(spectrum: LoanSpectrum) -> Floats:
    return spectrum.vectors**2 @ (spectrum.eigenvalues - 1) / len(spectrum.vectors)


def _parts(reading: LoanReading, spectrum: LoanSpectrum, named: Flags) -> Floats:
    """Each borrower's part in `_off_diagonal_parts`, summed over the named lenders."""
    vectors, of_named = spectrum.vectors, spectrum.vectors * named[:, None]
    products = np.einsum("bk,bk->b", reading.scores(vectors), reading.scores(of_named))
    return np.asarray((products - reading.squares((of_named**2).sum(axis=1))) / len(vectors))


def _without_borrowers(
    reading: LoanReading, spectrum: LoanSpectrum, numbers: Integers, modes: int
) -> Floats:
    """The absorption ratio without each of some borrowers in turn, the typical loan held as it is.

    A borrower's column x takes x xᵀ from C, which is then rescaled to a unit diagonal. Its leading
    modes are sought in the span of x and of the present modes, rescaled or not (Rayleigh and Ritz).
    """
    places, count = (
        reading.book.borrowers.get_indexer(pd.Index(numbers)),
        len(reading.book.borrowers),
    )
    ratios = np.full(len(places), spectrum.absorption(modes))
    columns = reading.scaled[:, places[places >= 0]].toarray().T - reading.offset
    for at, x in zip(
        np.flatnonzero(places >= 0), columns * np.sqrt(count / (count - 1)), strict=True
    ):
        kept = 1 - x**2 > ZERO  # a lender that varies only through this borrower drops out
        scale = (kept / np.sqrt(np.where(kept, 1 - x**2, 1)))[:, None]
        basis = np.column_stack([spectrum.vectors, x, scale**2 * spectrum.vectors[:, :modes]])
        axes = scale * np.linalg.qr(basis / np.where(kept[:, None], scale, np.inf))[0]
        projected = axes.T @ reading.correlation @ axes - np.outer(x @ axes, x @ axes)
        ratios[at] = np.linalg.eigvalsh(projected)[-modes:].sum() / max(kept.sum(), 1)
    return ratios


def _influence(reading: LoanReading, spectrum: LoanSpectrum) -> Floats:
    """The derivative of the absorption ratio in each borrower's weight."""
    vectors, scores = spectrum.vectors, reading.scores(spectrum.vectors)
    absorbed = np.einsum("bk,bk->b", scores, scores)
    return np.asarray(
        (absorbed - reading.squares(vectors**2 @ spectrum.eigenvalues)) / len(vectors)
    )
