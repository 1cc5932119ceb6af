"""What the spectrum would be if large lenders and popular borrowers were all there is to it.

A reshuffled book keeps each lender's number of borrowers and its amounts, and each borrower's
number of lenders. A lender's amounts also keep their order by borrowers' popularity, since popular
borrowers take larger loans from everyone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import LinearOperator, eigsh

from monitor.analyses.loans.book import Codes, LoanBook
from monitor.analyses.loans.compiled import helper, kernel
from monitor.analyses.loans.correlation import ZERO, LoanReading
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.spec import MAIN
from monitor.core.arrays import Floats, Integers

LEVEL = 0.05
ROUNDS = 6
_LANCZOS_FROM = 800  # lenders; with fewer, reducing the whole matrix is quicker
# Reshuffled spectra are in single precision. An eigenvalue this close to one is tied with it.
_TIE = 1e-4
_WORKSPACE = 8  # columns; LAPACK's reduction of small matrices is quickest with these
_HALVINGS = 26  # of an eigenvalue's interval, down to single precision
_LANES = 32  # eigenvalues that are searched for side by side
_BLOCK = 250_000  # loans that are multiplied together, few enough to stay in the cache
_SLOTS = ("x", "y", "z")  # one a reading
_LOAN = np.dtype([*((slot, np.float32) for slot in _SLOTS), ("lender", np.uint32)])


@dataclass(frozen=True, kw_only=True)
class PermutationNull:
    """The spectra of one reading's reshuffled books."""

    eigenvalues: Floats  # draws × leading modes
    sums_of_squares: Floats  # of all eigenvalues, one a draw
    lenders: int

    @classmethod
    def of(cls, spectra: Floats, reading: LoanReading) -> Self:
        """From all draws of the reading's `null_spectra`."""
        lenders = len(reading.book.lenders)
        return cls(eigenvalues=spectra[:, :-1], sums_of_squares=spectra[:, -1], lenders=lenders)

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
        prominence = _prominence(observed[:modes], observed @ observed, self.lenders)
        noise = _prominence(self.eigenvalues[:, :2], self.sums_of_squares, self.lenders)
        return bool(prominence >= np.quantile(noise, 1 - LEVEL))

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


def null_spectra(
    readings: Mapping[str, LoanReading], settings: LoanSettings, draws: range
) -> dict[str, Floats]:
    """Some draws of the null of each reading, all from the same reshuffled books.

    Args:
        readings: Of one book, the main one first.
        settings: For the seed and the number of modes.
        draws: Which to make. A draw is the same whichever others are made with it.

    Returns:
        By reading, (n_draws, n_modes + 1): the leading eigenvalues, largest first, and then the
        sum of the squares of all eigenvalues.
    """
    book = readings[MAIN].book
    shuffler = Shuffler(book, np.random.default_rng(settings.seed))
    rows = [book.lenders.get_indexer(reading.book.lenders) for reading in readings.values()]
    loans = _loan_records(book, list(readings.values()), rows).take(shuffler.order)
    multiplier = _Multiplier(shuffler.starts, shuffler.popularity)
    spectra = [_Spectra(*pair) for pair in zip(readings.values(), rows, strict=True)]
    for borrowers in shuffler.draws(draws, loans.view(np.complex128)):  # to swap 16 bytes at once
        products = multiplier.products(borrowers, loans)
        for slot, collected in enumerate(spectra):
            collected.add(products[:, :, slot], settings.most_modes)
    return {name: np.array(drawn.spectra) for name, drawn in zip(readings, spectra, strict=True)}


class Shuffler:
    """Reshuffles a book's links. Borrowers are renumbered by popularity, and rows kept sorted.

    Attributes:
        popularity: Each borrower's number of lenders, falling.
        starts: Where each lender's row starts.
        order: For each place in the rows, which of the book's loans stands there at first.
    """

    def __init__(self, book: LoanBook, random: np.random.Generator) -> None:
        self._random = random
        self._sizes = np.log(book.loan_counts)
        self._pool = np.empty(2 * book.loan_counts.max(), dtype=np.int32)
        popularity = book.popularity
        by_popularity = np.argsort(-popularity, kind="stable")
        self.popularity = popularity[by_popularity]
        self.starts: Codes = book.amounts.indptr
        ranks = np.empty(len(popularity), dtype=np.int32)
        ranks[by_popularity] = np.arange(len(ranks))
        self._borrowers: Codes = ranks[book.amounts.indices]
        self.order = np.empty(book.amounts.nnz, dtype=np.int32)
        for start, stop in pairwise(self.starts.tolist()):
            self.order[start:stop] = start + self._borrowers[start:stop].argsort()
        self._borrowers = self._borrowers[self.order]

    def draws(self, wanted: range, loans: NDArray[Any]) -> Iterator[Codes]:
        """Each draw's borrower at each place, while `loans`, one a place, is permuted to suit.

        Besag and Clifford's (1989) scheme: walk away from the book, then from there afresh for
        each draw. Under the null the book is then one draw among equals, however slow the mixing.
        """
        centre, traded = self._borrowers.copy(), np.empty_like(self._borrowers)
        trade(self.starts, centre, self._pool, *self._pairs())
        run_starts = self._equally_popular()
        for draw in range(wanted.stop):
            shuffle_runs(loans, run_starts, self._seed())
            pairs = self._pairs()
            if draw in wanted:
                traded[:] = centre
                trade(self.starts, traded, self._pool, *pairs)
                yield traded

    def _pairs(self) -> tuple[Codes, int]:
        """The lenders that trade, in turn, and the seed of their trades."""
        # A small partner can change little of a large book, so most rounds match by size.
        lenders = len(self._sizes)
        blur = np.exp(self._random.uniform(-1.5, 1.5, (ROUNDS, 1)))
        queue = np.argsort(self._sizes + blur * self._random.normal(size=(ROUNDS, lenders)))
        return queue[:, lenders % 2 :].reshape(-1, 2).astype(np.int32), self._seed()

    def _equally_popular(self) -> Codes:
        """Where each place's run of one lender's equally popular borrowers starts."""
        opens = np.diff(self.popularity.astype(np.int16)[self._borrowers], prepend=np.int16(0)) != 0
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
        loans[slot][... if included.all() else included] = reading.scaled.data
    return loans


class _Multiplier:
    """The buffers for multiplying reshuffled rows, kept from draw to draw."""

    def __init__(self, starts: Codes, popularity: Integers) -> None:
        lenders, shared = len(starts) - 1, int((popularity > 1).sum())
        self._starts = starts
        self._columns = np.append(0, np.cumsum(popularity)).astype(np.int32)
        cuts = np.searchsorted(self._columns, np.arange(0, self._columns[shared], _BLOCK))
        self._blocks = np.append(cuts, shared)
        self._spans = np.empty((_BLOCK, 2), dtype=np.int32)
        self._by_borrower = np.empty(_BLOCK + lenders, dtype=_LOAN)
        self._row = np.zeros(lenders * len(_SLOTS), dtype=np.float32)
        self._products = np.empty((lenders, len(self._row)), dtype=np.float32)

    def products(self, borrowers: Codes, loans: NDArray[np.void]) -> NDArray[np.float32]:
        """Lenders × lenders × readings, below the diagonal."""
        self._products.fill(0)
        rows = (self._starts, self._starts[:-1].copy(), borrowers, loans)
        buffers = (self._spans, self._by_borrower, self._row)
        cross_products(*rows, self._columns, self._blocks, *buffers, self._products)
        return self._products.reshape(len(self._products), -1, len(_SLOTS))


class _Spectra:
    """Collects one reading's leading eigenvalues. Means and variances do not change in a draw."""

    def __init__(self, reading: LoanReading, rows: Integers) -> None:
        means = len(reading.book.borrowers) * np.outer(reading.offset, reading.offset)
        self._rest = (np.eye(len(rows)) - np.tril(means, -1)).astype(np.float32)
        self._lower, self._rows = np.empty_like(self._rest), rows
        self.spectra: list[Floats] = []

    def add(self, products: NDArray[np.float32], modes: int) -> None:
        if len(self._rows) < len(products):
            products = products[self._rows][:, self._rows]
        lower = np.add(products, self._rest, out=self._lower)
        spectrum = np.empty(min(modes, len(lower)) + 1)
        spectrum[-1] = 2 * float(np.vdot(lower, lower)) - len(lower)
        spectrum[:-1] = _leading_eigenvalues(lower.T, len(spectrum) - 1)
        self.spectra.append(spectrum)


def _leading_eigenvalues(upper: NDArray[np.float32], modes: int) -> NDArray[np.float32]:
    """Largest first, of the correlation matrix with this upper triangle, which is overwritten."""
    size = len(upper)
    if size >= max(_LANCZOS_FROM, 10 * modes):
        matrix = LinearOperator(upper.shape, lambda x: blas.ssymv(1, upper, x), dtype=np.float32)
        start = np.random.default_rng(0).normal(size=size).astype(np.float32)
        eigenvalues = eigsh(
            matrix, modes, which="LA", v0=start, tol=1e-3, return_eigenvectors=False
        )
        return np.asarray(np.sort(eigenvalues)[::-1].clip(min=0))
    _, diagonal, beside, *_ = lapack.ssytrd(upper, lwork=_WORKSPACE * size, overwrite_a=True)
    search = np.zeros((4, modes + -modes % _LANES), dtype=np.float32)
    _bisect(diagonal, beside, *search)
    return np.asarray(search[0, :modes])


@kernel
def _bisect(diagonal: Any, beside: Any, low: Any, shift: Any, pivot: Any, above: Any) -> None:
    """Put in `low` the largest eigenvalues of a tridiagonal matrix, by counting positive pivots.

    Searching for them side by side takes a tenth of the time in which LAPACK finds them all.
    """
    zero, one, width = np.float32(0), np.float32(1), np.float32(0)
    for row in range(len(diagonal)):
        width = diagonal[row] if diagonal[row] > width else width
    width *= np.float32(4)  # no eigenvalue is over three times the largest entry
    for _ in range(_HALVINGS):
        width /= np.float32(2)
        for mode in range(len(low)):
            shift[mode], pivot[mode], above[mode] = low[mode] + width, one, zero
        for row in range(len(diagonal)):
            entry = diagonal[row]
            square = (beside[row - 1] * beside[row - 1] if row else zero) + np.float32(1e-30)
            for mode in range(len(low)):
                pivot[mode] = entry - shift[mode] - square / pivot[mode]
                above[mode] += one if pivot[mode] >= zero else zero
        for mode in range(len(low)):
            low[mode] = shift[mode] if above[mode] > mode else low[mode]


@helper
def _draw(state: Any, count: int) -> tuple[Any, Any]:
    """The next state of Knuth's 64-bit congruential generator, and a number below `count`."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state, (((state >> 33) & 0x7FFFFFFF) * count) >> 31


@kernel
def trade(starts: Codes, borrowers: Codes, pool: Codes, pairs: Codes, state: int) -> None:
    """Let each pair of lenders keep its shared borrowers, and deal out the others afresh."""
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
def shuffle_runs(loans: Any, run_starts: Codes, state: int) -> None:
    """Permute `loans` within runs; `run_starts` gives the start of each place's run."""
    for place in range(len(loans)):
        state, lot = _draw(state, place - run_starts[place] + 1)
        other = np.uint64(run_starts[place] + lot)
        loans[place], loans[other] = loans[other], loans[place]


@kernel
def cross_products(
    starts: Codes,
    cursors: Codes,
    borrowers: Codes,
    loans: Any,
    columns: Codes,
    blocks: Integers,
    spans: Codes,
    by_borrower: Any,
    row: Any,
    products: Any,
) -> None:
    """Add Σ_b x_ib x_jb to `products[i, 3j:3j + 3]` for j < i, for each loan's three entries x.

    Borrowers are taken a block at a time, and `cursors` says how far each lender's row has got.
    Each borrower's loans so far gather in `by_borrower`, between the two ends in its `spans`.
    """
    index = np.uint64  # unsigned: no check for negatives
    for block in range(len(blocks) - 1):
        low, high = blocks[block], blocks[block + 1]
        for column in range(low, high):
            spans[column - low, 0] = spans[column - low, 1] = columns[column] - columns[low]
        for lender in range(len(cursors)):
            first = last = index(cursors[lender])
            # With no inner loop to wait for, this one fetches many borrowers from memory at once.
            while last < index(starts[lender + 1]) and borrowers[last] < high:
                borrower = index(borrowers[last] - low)
                by_borrower[index(spans[borrower, 1])] = loans[last]
                spans[borrower, 1] += 1
                last += index(1)
            cursors[lender] = last
            for place in range(first, last):
                borrower, loan = index(borrowers[place] - low), loans[place]
                x, y, z = loan.x, loan.y, loan.z
                for earlier in range(index(spans[borrower, 0]), index(spans[borrower, 1] - 1)):
                    other = by_borrower[earlier]
                    at = index(3) * index(other.lender)
                    row[at] += x * other.x
                    row[at + index(1)] += y * other.y
                    row[at + index(2)] += z * other.z
            totals = products[lender]
            for entry in range(index(3 * lender)):
                totals[entry] += row[entry]
                row[entry] = 0
