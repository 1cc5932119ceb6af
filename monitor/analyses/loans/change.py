"""The like-for-like change in absorption between two books, and who is behind it.

With P the projector on five modes, N·E5 − 5 is the sum of P_ij C_ij over pairs of different
lenders, and each C_ij is a sum over borrowers. Parts of the change are parts of that sum. Leaving
out the diagonal keeps a lender from being named only because a weak mode happened to settle on it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitor.analyses.loans.book import LoanBook, identified, largest
from monitor.analyses.loans.correlation import LoanReading, LoanSpectrum, decompose, read, varying
from monitor.analyses.loans.spec import LEADING
from monitor.core.arrays import Flags, Floats, Integers

CLEAR_ERRORS = 2
NAMED_LENDERS = 5
_DIGITS = 12  # beyond these a difference is rounding


@dataclass(frozen=True, kw_only=True)
class AbsorptionChange:
    """Of E5 unless named otherwise."""

    size: float
    size_of_e1: float
    error: float
    by_lender: pd.Series  # sums to `size`
    by_borrower: pd.Series  # sums to the part of the lenders behind the change

    @property
    def is_clear(self) -> bool:
        return round(abs(self.size) - CLEAR_ERRORS * self.error, _DIGITS) > 0

    def lenders_behind(self) -> pd.Series:
        return self.by_lender.iloc[_pushing(self.by_lender.to_numpy(), self.size, NAMED_LENDERS)]

    def borrowers_behind(self, count: int) -> pd.Series:
        return self.by_borrower.iloc[_pushing(self.by_borrower.to_numpy(), self.size, count)]


def like_for_like(
    before: LoanBook, after: LoanBook, name: str, typical_loan: float | None
) -> AbsorptionChange:
    """Both dates are read afresh on the common lenders, so an entrant has no effect at all."""
    old, new = (read(book, name, typical_loan) for book in on_common_lenders(before, after, name))
    first, second = old.correlation(), new.correlation()
    was, now, between = (decompose(each, LEADING) for each in (first, second, (first + second) / 2))
    size = now.absorption(LEADING) - was.absorption(LEADING)
    by_lender = _by_lender(now) - _by_lender(was)
    named = np.isin(np.arange(len(by_lender)), _pushing(by_lender, size, NAMED_LENDERS))
    borrowers, (parts, influence) = _difference(
        (old.book.borrowers, np.array([_parts(old, was, named), _influence(old, between)])),
        (new.book.borrowers, np.array([_parts(new, now, named), _influence(new, between)])),
    )
    return AbsorptionChange(
        size=size,
        size_of_e1=now.absorption(1) - was.absorption(1),
        error=float(np.linalg.norm(influence)),
        by_lender=pd.Series(by_lender, index=new.book.lenders),
        by_borrower=pd.Series(parts, index=borrowers),
    )


def on_common_lenders(before: LoanBook, after: LoanBook, name: str) -> tuple[LoanBook, LoanBook]:
    while True:
        before, after = varying(before, name), varying(after, name)
        if before.lenders.equals(after.lenders):
            return before, after
        before = before.among(after.lenders.get_indexer(before.lenders) >= 0)
        after = after.among(before.lenders.get_indexer(after.lenders) >= 0)


def _pushing(parts: Floats, size: float, count: int) -> Integers:
    """The places of the largest parts among those that moved the way the whole did."""
    pushes = (parts * np.sign(round(size, _DIGITS))).round(_DIGITS)
    pushing = np.flatnonzero(pushes > 0)
    return pushing[largest(pushes[pushing], count)]


def _by_lender(spectrum: LoanSpectrum) -> Floats:
    return spectrum.vectors**2 @ (spectrum.eigenvalues - 1) / len(spectrum.vectors)


def _parts(reading: LoanReading, spectrum: LoanSpectrum, named: Flags) -> Floats:
    """Each borrower's part in `_by_lender`, summed over the named lenders."""
    vectors, of_named = spectrum.vectors, spectrum.vectors * named[:, None]
    products = np.einsum("bk,bk->b", reading.scores(vectors), reading.scores(of_named))
    return np.asarray((products - reading.squares((of_named**2).sum(axis=1))) / len(vectors))


def _influence(reading: LoanReading, spectrum: LoanSpectrum) -> Floats:
    """The derivative of E5 in each borrower's weight.

    Swapping a borrower's two dates would flip the sign of its change in influence, so the length
    of those changes is the spread of the whole change if the dates differ only by chance.
    """
    vectors = spectrum.vectors
    absorbed = np.square(reading.scores(vectors)).sum(axis=1)
    return np.asarray(
        (absorbed - reading.squares(vectors**2 @ spectrum.eigenvalues)) / len(vectors)
    )


def _difference(
    old: tuple[pd.Index, Floats], new: tuple[pd.Index, Floats]
) -> tuple[pd.Index, Floats]:
    """New less old, from names and rows over them. A name absent at a date counts as 0 there."""
    (old_names, old_rows), (new_names, new_rows) = old, new
    codes, names = identified(new_names.append(old_names))
    moves = np.zeros((len(new_rows), len(names)))
    moves[:, codes[: len(new_names)]] = new_rows
    moves[:, codes[len(new_names) :]] -= old_rows
    return names, moves
