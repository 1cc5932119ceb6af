"""Overlap of raw portfolios: generalised Jaccard similarity and shared counterparties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.loans.book import Codes, LoanBook
from monitor.analyses.loans.compiled import kernel
from monitor.core.arrays import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Lenders × lenders (equations 1 and 3)."""

    similarity: Floats
    shared_borrowers: Codes


def lender_overlap(book: LoanBook) -> Overlap:
    size, columns = len(book.lenders), book.amounts.tocsc()
    smaller, shared = np.zeros((size, size)), np.zeros((size, size), dtype=np.int32)
    starts, lenders = columns.indptr.astype(np.int32), columns.indices.astype(np.int32)
    _add_overlaps(starts, lenders, columns.data, smaller, shared)
    smaller, shared = smaller + np.tril(smaller, -1).T, shared + np.tril(shared, -1).T
    totals = smaller.diagonal()
    return Overlap(similarity=_jaccard(smaller, totals[:, None], totals), shared_borrowers=shared)


@kernel
def _add_overlaps(starts: Any, lenders: Any, amounts: Any, smaller: Any, shared: Any) -> None:
    for borrower in range(len(starts) - 1):
        for one in range(starts[borrower], starts[borrower + 1]):
            for other in range(starts[borrower], one + 1):
                less = amounts[one] if amounts[one] < amounts[other] else amounts[other]
                smaller[lenders[one], lenders[other]] += less
                shared[lenders[one], lenders[other]] += 1


def _jaccard(smaller: Floats, total: Floats, other_total: Floats) -> Floats:
    # The larger of two amounts is their sum less the smaller.
    return smaller / (total + other_total - smaller)


def borrower_neighbours(book: LoanBook, borrowers: Integers, count: int) -> pd.DataFrame:
    """The most similar among all borrowers to each of those given (equations 2 and 4)."""
    columns = book.amounts.tocsc()
    totals = columns.sum(axis=0)
    found = []
    for borrower in borrowers:
        own = slice(columns.indptr[borrower], columns.indptr[borrower + 1])
        books = book.amounts[columns.indices[own]]
        smaller = np.minimum(books.data, np.repeat(columns.data[own], np.diff(books.indptr)))
        places, others = pd.factorize(books.indices)
        in_common = np.bincount(places, smaller).astype(np.float64)
        similarity = _jaccard(in_common, totals[borrower], totals[others])
        nearest = np.lexsort((others, -similarity.round(12)))
        nearest = nearest[others[nearest] != borrower][:count]
        shared = np.bincount(places)[nearest]
        found.append(
            (np.full(len(nearest), borrower), others[nearest], similarity[nearest], shared)
        )
    asked, neighbour, similarity, shared = map(np.concatenate, zip(*found, strict=True))
    names = {"borrower": book.borrowers[asked], "neighbour": book.borrowers[neighbour]}
    return pd.DataFrame(names | {"similarity": similarity, "shared_lenders": shared})
