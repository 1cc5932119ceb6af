"""One period and layer of loans as a sparse lender × borrower matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from monitor.analyses.loans.spec import LAYERS
from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError, TooLittleDataError

Codes = NDArray[np.int32]  # half the room of `Integers`, for arrays as long as a register

FEWEST_LENDERS = 3
# Several lender × lender matrices are held at once: 800 MB each at this size.
MOST_LENDERS = 10_000
# Amounts this close are equal, so that summing a loan's rows cannot create variance.
_SAME_AMOUNT = 1e-7


@dataclass(frozen=True, kw_only=True)
class LoanBook:
    """Positive amounts. Names are sorted, and every borrower has a lender."""

    lenders: pd.Index
    borrowers: pd.Index
    amounts: sparse.csr_array  # lenders × borrowers

    @property
    def loan_counts(self) -> Integers:
        """Each lender's number of borrowers."""
        return np.asarray(np.diff(self.amounts.indptr))

    @property
    def popularity(self) -> Integers:
        """Each borrower's number of lenders."""
        return np.bincount(self.amounts.indices, minlength=len(self.borrowers))

    @property
    def lends_to_all(self) -> Flags:
        return np.equal(self.loan_counts, len(self.borrowers))

    @property
    def lends_one_amount(self) -> Flags:
        largest = self.by_lender(np.maximum, self.amounts.data)
        return self.by_lender(np.minimum, self.amounts.data) >= largest * (1 - _SAME_AMOUNT)

    def by_lender(self, reduction: np.ufunc, entries: Floats) -> Floats:
        """Reduce one number a loan to one a lender."""
        return reduction.reduceat(entries, self.amounts.indptr[:-1])

    def with_entries(self, entries: Floats | Integers) -> sparse.csr_array:
        """The same links, carrying other numbers."""
        links = self.amounts
        return sparse.csr_array((entries, links.indices, links.indptr), shape=links.shape)

    def among(self, kept: Flags) -> Self:
        """The book of some lenders, without the borrowers that then have none."""
        if kept.all():
            return self
        return self.of(self.lenders[kept], self.borrowers, self.amounts[kept])

    @classmethod
    def of(cls, lenders: pd.Index, borrowers: pd.Index, amounts: sparse.csr_array) -> Self:
        """A book from a matrix that may have empty rows and columns."""
        lending = np.diff(amounts.indptr) > 0
        borrowing = np.bincount(amounts.indices, minlength=len(borrowers)) > 0
        columns = (np.cumsum(borrowing, dtype=np.int32) - 1)[amounts.indices]
        starts = np.unique(amounts.indptr).astype(np.int32)
        shape = (int(lending.sum()), int(borrowing.sum()))
        return cls(
            lenders=lenders[lending],
            borrowers=borrowers[borrowing],
            amounts=sparse.csr_array((amounts.data, columns, starts), shape=shape),
        )


def layers(loans: pd.DataFrame) -> dict[str, LoanBook]:
    """The book of each layer that has a loan, from one period's rows."""
    rows, lenders = _coded(loans["lender"])
    columns, borrowers = _coded(loans["borrower"])
    amounts = loans["amount"].to_numpy(dtype=np.float64)
    books = {}
    for layer in LAYERS:
        chosen = amounts > 0
        if layer != "total":
            chosen &= (loans["maturity"] == layer).to_numpy()
        if chosen.any():
            entries = (amounts[chosen], (rows[chosen], columns[chosen]))
            matrix = sparse.csr_array(entries, shape=(len(lenders), len(borrowers)))
            books[layer] = LoanBook.of(lenders, borrowers, matrix)
    return books


def identified(names: pd.Series | pd.Index) -> tuple[Integers, pd.Index]:
    """Number the names, with "ACME Corp" and "Acme Corp" as one, in its commonest spelling.

    A code with a digit and no space is left alone, since there letter case can matter.
    """
    codes, found = pd.factorize(names)
    distinct = pd.Index(found.astype("str"))
    if (folded := distinct.str.lower()).is_unique:
        return codes, distinct
    is_code = distinct.str.fullmatch(r"\S*\d\S*")
    spellings = pd.DataFrame({"key": folded.where(~is_code, distinct), "name": distinct})
    by_use = spellings.assign(rare=-np.bincount(codes)).sort_values(["rare", "name"])
    merged, usual = pd.factorize(by_use.groupby("key")["name"].transform("first").sort_index())
    return merged[codes], pd.Index(usual)


def _coded(names: pd.Series) -> tuple[Codes, pd.Index]:
    """Number the names in sorted order, whatever the order of rows or categories."""
    codes, distinct = identified(names)
    order = distinct.argsort()
    rank = np.empty(len(order), dtype=np.int32)
    rank[order] = np.arange(len(order))
    return rank[codes], distinct[order]


def require_workable_size(book: LoanBook) -> None:
    count = len(book.lenders)
    if count < FEWEST_LENDERS:
        raise TooLittleDataError(
            f"fewer than {FEWEST_LENDERS} lenders have two borrowers or more and some variance"
        )
    if count > MOST_LENDERS:
        raise InputError(
            f"{count:,} lenders in one period are more than the {MOST_LENDERS:,} that can be "
            "compared. Are the lender and borrower columns swapped?"
        )


def largest(totals: Floats, count: int) -> Integers:
    """The places of the largest totals, in their given order."""
    return np.sort(np.argsort(-totals, kind="stable")[:count])
