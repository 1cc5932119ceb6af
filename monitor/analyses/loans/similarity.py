"""Overlap of raw portfolios: generalised Jaccard similarity and shared counterparties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from monitor.analyses.loans.book import Codes, LoanBook
from monitor.analyses.loans.compiled import kernel
from monitor.core.arrays import Floats, Integers

_BLOCK = 400_000  # loans that are combined together, few enough to stay in the cache


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Lenders × lenders (equations 1 and 3)."""

    similarity: Floats
    shared_borrowers: Codes


def lender_overlap(book: LoanBook) -> Overlap:
    """The generalised Jaccard similarity and the shared borrowers of every pair of lenders."""
    totals = book.lending
    smaller = pair_sums(book.amounts, of_minima=True) + np.diag(totals)
    shared = pair_sums(book.with_entries(np.ones(book.amounts.nnz))) + np.diag(book.loan_counts)
    return Overlap(
        similarity=_jaccard(smaller, totals[:, None], totals),
        shared_borrowers=shared.astype(np.int32),
    )


def pair_sums(rows: sparse.csr_array, *, of_minima: bool = False) -> Floats:
    """For each two different lenders, the sum over shared borrowers of their entries' product.

    Args:
        rows: Lenders × borrowers, with sorted indices.
        of_minima: Sum the smaller of the two entries instead.

    Returns:
        Lenders × lenders, with zeros on the diagonal.
    """
    columns, lower = rows.tocsc(), np.zeros((rows.shape[0],) * 2)
    by_row = (rows.indptr, rows.indptr[:-1].copy(), rows.indices, rows.data)
    for stop in np.searchsorted(columns.indptr, np.arange(0, rows.nnz, _BLOCK) + _BLOCK):
        _add_pairs(*by_row, stop, columns.indptr, columns.indices, columns.data, of_minima, lower)
    return lower + lower.T


@kernel
def _add_pairs(
    starts: Codes,
    cursors: Codes,
    borrowers: Codes,
    entries: Floats,
    stop: int,
    column_starts: Codes,
    lenders: Codes,
    column_entries: Floats,
    of_minima: bool,
    lower: Floats,
) -> None:
    """Take each row from its cursor up to the borrower `stop`, against all earlier rows."""
    index = np.uint64  # unsigned: no check for negatives
    for lender in range(len(lower)):
        row, place = lower[lender], index(cursors[lender])
        while place < index(starts[lender + 1]) and borrowers[place] < stop:
            entry, earlier = entries[place], index(column_starts[index(borrowers[place])])
            while lenders[earlier] < lender:
                other = column_entries[earlier]
                row[index(lenders[earlier])] += (
                    (entry if entry < other else other) if of_minima else entry * other
                )
                earlier += index(1)
            place += index(1)
        cursors[lender] = place


def _jaccard(smaller: Floats, total: Floats, other_total: Floats) -> Floats:
    # The larger of two amounts is their sum less the smaller.
    return smaller / (total + other_total - smaller)


def borrower_neighbours(book: LoanBook, borrowers: Integers, count: int) -> pd.DataFrame:
    """The most similar among all borrowers to each of some (Luu, equations 2 and 4).

    Args:
        book: One period and layer.
        borrowers: Places in `book.borrowers`.
        count: How many neighbours to keep for each.

    Returns:
        The columns `borrower`, `neighbour`, `similarity` (0 to 1) and `shared_lenders`.
    """
    columns = book.amounts.tocsc()
    totals = columns.sum(axis=0)
    parts = []
    for borrower in borrowers:
        of_borrower = slice(columns.indptr[borrower], columns.indptr[borrower + 1])
        books = book.amounts[columns.indices[of_borrower]]
        smaller = np.minimum(
            books.data, np.repeat(columns.data[of_borrower], np.diff(books.indptr))
        )
        places, others = pd.factorize(books.indices)
        in_common = np.bincount(places, smaller).astype(np.float64)
        similarity = _jaccard(in_common, totals[borrower], totals[others])
        nearest = np.lexsort((others, -similarity.round(12)))
        nearest = nearest[others[nearest] != borrower][:count]
        shared = np.bincount(places)[nearest]
        parts.append(
            (np.full(len(nearest), borrower), others[nearest], similarity[nearest], shared)
        )
    asked, neighbour, similarity, shared = map(np.concatenate, zip(*parts, strict=True))
    names = {"borrower": book.borrowers[asked], "neighbour": book.borrowers[neighbour]}
    return pd.DataFrame(names | {"similarity": similarity, "shared_lenders": shared})
