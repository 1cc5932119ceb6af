"""What the spectrum would be if large lenders and popular borrowers were all there is to it.

A reshuffled book keeps each lender's number of borrowers and its amounts, and each borrower's
number of lenders. A lender's amounts also keep their order by borrowers' popularity, since popular
borrowers take larger loans from everyone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.sparse.linalg import eigsh

from monitor.analyses.loans.book import Codes, LoanBook
from monitor.analyses.loans.compiled import helper, kernel
from monitor.analyses.loans.correlation import ZERO, LoanReading
from monitor.analyses.loans.settings import LoanSettings
from monitor.core.arrays import Floats, Integers

LEVEL = 0.05
ROUNDS = 6
_LANCZOS_FROM = 500  # lenders; with fewer, finding every eigenvalue is quicker
# Reshuffled spectra are in single precision. An eigenvalue this close to one is tied with it.
_TIE = 1e-4
_BLOCK = 34  # columns of workspace with which LAPACK takes its blocked path
_SLOTS = ("x", "y", "z")  # one a reading
_LOAN = np.dtype([*((slot, np.float32) for slot in _SLOTS), ("lender", np.uint32)])


_BATCH = 256  # loans whose borrowers fit in the nearest cache


@dataclass(frozen=True, kw_only=True)
class PermutationNull:
    eigenvalues: Floats  # draws × leading modes
    sums_of_squares: Floats  # of all eigenvalues, one a draw
    lenders: int

    def p_values(self, observed: Floats) -> Floats:
        """For each leading mode, how often the eigenvalue of the same rank is as large."""
        draws, modes = self.eigenvalues.shape
        as_large = self.eigenvalues >= observed[:modes] * (1 - _TIE) - ZERO
        return np.asarray((1 + as_large.sum(axis=0)) / (1 + draws))

    def significant_modes(self, observed: Floats) -> int:
        """The length of the leading run of modes that beat the null.

        Popular borrowers make a large first mode under the null too, so groups can be real when
        the market mode is not. The run may thus open at either of the first two modes, each
        tested at half the level. It counts from the first, up to a mode that stands clear.
        """
        beats = self.p_values(observed) <= LEVEL / 2
        modes = 1 + int(np.cumprod(beats[1:]).sum())
        while modes > 1 and not self._stands_clear(observed, modes):
            modes -= 1
        return modes if modes > 1 else int(beats[0])

    def _stands_clear(self, observed: Floats, modes: int) -> bool:
        """Whether the last of some modes stands further above the rest than the top of noise does.

        Real structure also widens the bulk, whose top then beats the null's mode of the same rank.
        """
        own = _prominence(observed[:modes], observed @ observed, self.lenders)
        noise = _prominence(self.eigenvalues[:, :2], self.sums_of_squares, self.lenders)
        return bool(own >= np.quantile(noise, 1 - LEVEL))

    def absorption_band(self, modes: int) -> Floats:
        return band(self.eigenvalues[:, :modes].sum(axis=1) / self.lenders)


def _prominence(leading: Floats, sum_of_squares: Floats, lenders: int) -> Floats:
    """The last leading eigenvalue, in standard deviations above the mean of those after it."""
    rest = max(lenders - leading.shape[-1], 1)
    mean = (lenders - leading.sum(axis=-1)) / rest
    variance = (sum_of_squares - np.square(leading).sum(axis=-1)) / rest - mean**2
    return np.asarray((leading[..., -1] - mean) / np.sqrt(np.maximum(variance, _TIE)))


def band(draws: Floats) -> Floats:
    """Low, median and high along the first axis: one more draw falls outside 5% of the time."""
    outside = int((len(draws) + 1) * LEVEL / 2) - 1
    ordered = np.sort(draws, axis=0)
    return np.array([ordered[outside], np.median(draws, axis=0), ordered[-1 - outside]])


def permutation_null(
    book: LoanBook, readings: Mapping[str, LoanReading], settings: LoanSettings
) -> dict[str, PermutationNull]:
    """The null of each reading of `book`, all from the same reshuffled books."""
    shuffler = Shuffler(book, np.random.default_rng(settings.seed))
    rows = [book.lenders.get_indexer(reading.book.lenders) for reading in readings.values()]
    loans = _loan_records(book, list(readings.values()), rows)
    multiplier = _Multiplier(shuffler.starts, shuffler.popularity)
    spectra = [
        _Spectra(reading, kept) for reading, kept in zip(readings.values(), rows, strict=True)
    ]
    for borrowers, order in shuffler.draws(settings.permutations):
        products = multiplier.products(borrowers, loans.take(order))
        for slot, collected in zip(_SLOTS, spectra, strict=False):
            collected.add(products[slot], settings.most_modes)
    return {name: collected.null() for name, collected in zip(readings, spectra, strict=True)}


class Shuffler:
    """Reshuffles a book's links. Borrowers are renumbered by popularity, and rows kept sorted."""

    def __init__(self, book: LoanBook, random: np.random.Generator) -> None:
        self._random = random
        self._sizes = np.log(book.loan_counts)
        self._pool = np.empty(2 * book.loan_counts.max(), dtype=np.int32)
        popularity = book.popularity
        by_popularity = np.argsort(-popularity, kind="stable")
        places = book.with_entries(np.arange(book.amounts.nnz))[:, by_popularity]
        places.sort_indices()
        self.popularity = popularity[by_popularity]
        self.starts: Codes = places.indptr.astype(np.int32)
        self._borrowers: Codes = places.indices.astype(np.int32)
        self._order: Codes = places.data.astype(np.int32)

    def draws(self, count: int) -> Iterator[tuple[Codes, Codes]]:
        """For each place in the rows: its borrower, and which of the book's loans goes there.

        Besag and Clifford's (1989) scheme: walk away from the book, then from there afresh for
        each draw. Under the null the book is then one draw among equals, however slow the mixing.
        """
        centre, run_starts = self._traded(self._borrowers), self._equally_popular()
        for _ in range(count):
            shuffle_runs(self._order, run_starts, self._seed())
            yield self._traded(centre), self._order

    def _traded(self, borrowers: Codes) -> Codes:
        # A small partner can change little of a large book, so most rounds match by size.
        lenders = len(self._sizes)
        blur = np.exp(self._random.uniform(-1.5, 1.5, (ROUNDS, 1)))
        queue = np.argsort(self._sizes + blur * self._random.normal(size=(ROUNDS, lenders)))
        pairs = queue[:, lenders % 2 :].reshape(-1, 2).astype(np.int32)
        traded = borrowers.copy()
        trade(self.starts, traded, pairs, self._pool, self._seed())
        return traded

    def _equally_popular(self) -> Codes:
        """Where each place's run of one lender's equally popular borrowers starts."""
        opens = np.diff(self.popularity[self._borrowers], prepend=0) != 0
        opens[self.starts[:-1]] = True
        return np.maximum.accumulate(np.arange(len(opens), dtype=np.int32) * opens)

    def _seed(self) -> int:
        return int(self._random.integers(2**63))


def _loan_records(
    book: LoanBook, readings: list[LoanReading], rows: Sequence[Integers]
) -> NDArray[np.void]:
    """Each loan's lender and scaled entry in each reading; 0 if that leaves the lender out."""
    loans = np.zeros(book.amounts.nnz, dtype=_LOAN)
    loans["lender"] = np.repeat(np.arange(len(book.lenders)), book.loan_counts)
    for slot, reading, kept in zip(_SLOTS, readings, rows, strict=False):
        included = np.repeat(np.isin(np.arange(len(book.lenders)), kept), book.loan_counts)
        loans[slot][included] = reading.scaled.data
    return loans


class _Multiplier:
    """The buffers for multiplying reshuffled rows, kept from draw to draw."""

    def __init__(self, starts: Codes, popularity: Integers) -> None:
        first = (np.cumsum(popularity) - popularity).astype(np.int32)
        self._starts, self._empty_columns = starts, np.column_stack([first, first])
        self._by_borrower = np.empty(starts[-1], dtype=_LOAN)
        self._products = np.empty((len(starts) - 1,) * 2, dtype=_LOAN)

    def products(self, borrowers: Codes, loans: NDArray[np.void]) -> NDArray[np.void]:
        self._products.view(np.uint8).fill(0)
        columns = self._empty_columns.copy()
        cross_products(self._starts, borrowers, loans, columns, self._by_borrower, self._products)
        return self._products


class _Spectra:
    """Collects one reading's leading eigenvalues. Means and variances do not change in a draw."""

    def __init__(self, reading: LoanReading, rows: Integers) -> None:
        means = len(reading.book.borrowers) * np.outer(reading.offset, reading.offset)
        self._rest = (np.eye(len(rows)) - np.tril(means, -1)).astype(np.float32)
        self._rows = rows
        self._found: list[Floats] = []
        self._squares: list[float] = []

    def add(self, products: NDArray[np.float32], modes: int) -> None:
        if len(self._rows) < len(products):
            products = products[self._rows][:, self._rows]
        lower = products + self._rest
        self._found.append(_leading_eigenvalues(lower, modes))
        self._squares.append(2 * float(np.vdot(lower, lower)) - len(lower))

    def null(self) -> PermutationNull:
        eigenvalues = np.maximum(np.array(self._found, dtype=np.float64), 0)
        return PermutationNull(
            eigenvalues=eigenvalues,
            sums_of_squares=np.array(self._squares),
            lenders=len(self._rows),
        )


def _leading_eigenvalues(lower: NDArray[np.float32], modes: int) -> Floats:
    """Largest first, of the correlation matrix with this lower triangle."""
    size = len(lower)
    if size < max(_LANCZOS_FROM, 10 * modes):
        eigenvalues = lapack.ssyevd(lower, compute_v=False, lower=True, lwork=_BLOCK * size)[0]
    else:
        whole = lower + lower.T
        np.fill_diagonal(whole, 1)
        start = np.random.default_rng(0).normal(size=size).astype(np.float32)
        eigenvalues = eigsh(whole, modes, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)
    return np.asarray(np.sort(eigenvalues)[::-1][:modes])


@helper
def _draw(state: Any, count: int) -> tuple[Any, Any]:
    """The next state of Knuth's 64-bit congruential generator, and a number below `count`."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state, (((state >> 33) & 0x7FFFFFFF) * count) >> 31


@kernel
def trade(starts: Codes, borrowers: Codes, pairs: Codes, pool: Codes, state: int) -> None:
    """Each pair of lenders keeps its shared borrowers and deals out the others afresh.

    A Curveball trade (Strona and others, 2014). `pool` has room for any two rows.
    """
    for pair in range(len(pairs)):
        i, i_stop = np.int64(starts[pairs[pair, 0]]), starts[pairs[pair, 0] + 1]
        j, j_stop = np.int64(starts[pairs[pair, 1]]), starts[pairs[pair, 1] + 1]
        pooled = _merge(borrowers, i, i_stop, j, j_stop, pool)
        shared = (i_stop - i) + (j_stop - j) - pooled
        wanted, left = i_stop - i - shared, pooled - shared
        for place in range(pooled):
            borrower = pool[np.uint64(place)]
            if borrower < 0:
                borrowers[i] = borrowers[j] = ~borrower
                i, j = i + 1, j + 1
            else:
                state, lot = _draw(state, left)
                to_first = lot < wanted
                borrowers[np.uint64(i if to_first else j)] = borrower
                i, j, wanted, left = i + to_first, j + 1 - to_first, wanted - to_first, left - 1


@helper
def _merge(borrowers: Codes, i: Any, i_stop: Any, j: Any, j_stop: Any, pool: Codes) -> Any:
    """Put the union of two rows in `pool`, a shared borrower b as ~b, and return its size."""
    size = 0
    while i < i_stop and j < j_stop:
        first, second = borrowers[np.uint64(i)], borrowers[np.uint64(j)]
        pool[np.uint64(size)] = (first if first < second else second) ^ -np.int64(first == second)
        i, j, size = i + (first <= second), j + (second <= first), size + 1
    if j < j_stop:
        i, i_stop = j, j_stop
    while i < i_stop:
        pool[size] = borrowers[i]
        i, size = i + 1, size + 1
    return size


@kernel
def shuffle_runs(order: Codes, run_starts: Codes, state: int) -> None:
    """Permute `order` within runs; `run_starts` gives the start of each place's run."""
    for place in range(len(order)):
        state, lot = _draw(state, place - run_starts[place] + 1)
        other = run_starts[place] + lot
        order[place], order[other] = order[other], order[place]


@kernel
def cross_products(
    starts: Codes, borrowers: Codes, loans: Any, columns: Any, by_borrower: Any, products: Any
) -> None:
    """Add Σ_b x_ib x_jb to `products[i, j]` for j < i, for three entries x of each loan at once.

    Each borrower's earlier loans gather in `by_borrower`, from `columns[b, 0]` to `columns[b, 1]`.
    """
    for lender in range(len(starts) - 1):
        row = products[lender]
        for first in range(starts[lender], starts[lender + 1], _BATCH):
            last = first + _BATCH if first + _BATCH < starts[lender + 1] else starts[lender + 1]
            # With no branch to wait for, this loop fetches many borrowers from memory at once.
            for place in range(first, last):
                borrower = np.uint64(borrowers[place])
                by_borrower[np.uint64(columns[borrower, 1])] = loans[place]
                columns[borrower, 1] += 1
            for place in range(first, last):
                borrower, loan = np.uint64(borrowers[place]), loans[place]
                x, y, z, own = loan.x, loan.y, loan.z, columns[borrower, 1] - 1
                for earlier in range(np.uint64(columns[borrower, 0]), np.uint64(own)):
                    other = by_borrower[earlier]
                    total = row[other.lender]
                    total.x += x * other.x
                    total.y += y * other.y
                    total.z += z * other.z
