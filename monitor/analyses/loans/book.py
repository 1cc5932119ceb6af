"""From rows of loans to each layer's sparse lender × borrower matrix, with every name once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from monitor.analyses.loans.spec import LAYERS
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.entities import Entities
from monitor.core.names import name_key
from monitor.errors import InputError, TooLittleDataError

Codes = NDArray[np.int32]  # half the room of `Integers`, for arrays as long as a register

FEWEST_LENDERS = 3
# Several lender × lender matrices are held at once: 800 MB each at this size.
MOST_LENDERS = 10_000
# Amounts this close are equal, so that summing a loan's rows cannot create variance.
SAME_AMOUNT = 1e-7


@dataclass(frozen=True, kw_only=True)
class LoanBook:
    """One period and layer. Amounts are positive, ids sorted, and every borrower has a lender."""

    lenders: pd.Index
    borrowers: pd.Index
    amounts: sparse.csr_array  # lenders × borrowers

    @property
    def loan_counts(self) -> Integers:
        """Each lender's number of borrowers."""
        return np.asarray(self.amounts.indptr[1:] - self.amounts.indptr[:-1])

    @property
    def lending(self) -> Floats:
        """Each lender's total."""
        return self.by_lender(np.add, self.amounts.data)

    @cached_property
    def median_loan(self) -> float:
        return float(np.median(self.amounts.data))

    @property
    def fingerprints(self) -> pd.Series:
        """By lender, a number that is the same in two books only if its loans are."""
        weights = pd.util.hash_array(self.borrowers.to_numpy(), categorize=False) / 2.0**64
        return pd.Series(self.amounts @ weights, self.lenders)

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
        return self.by_lender(np.minimum, self.amounts.data) >= largest * (1 - SAME_AMOUNT)

    def by_lender(self, reduction: np.ufunc, entries: Floats) -> Floats:
        """Reduce one number a loan to one a lender."""
        return reduction.reduceat(entries, self.amounts.indptr[:-1])

    def with_entries(self, entries: Floats | Integers | Codes) -> sparse.csr_array:
        """The same links, carrying other numbers."""
        links = self.amounts
        return sparse.csr_array((entries, links.indices, links.indptr), shape=links.shape)

    def among(self, kept: Flags) -> Self:
        """The book of some lenders, without the borrowers that then have none."""
        if kept.all():
            return self
        return self.of(self.lenders[kept], self.borrowers, self.amounts[kept])

    def lent_to(self, kept: Flags) -> Self:
        """The book of some borrowers, without the lenders that then have none."""
        return self.of(self.lenders, self.borrowers[kept], self.amounts[:, kept].sorted_indices())

    @classmethod
    def of(cls, lenders: pd.Index, borrowers: pd.Index, amounts: sparse.csr_array) -> Self:
        """A book from a matrix that may have empty rows and columns."""
        lending = np.diff(amounts.indptr) > 0
        borrowing = np.bincount(amounts.indices, minlength=len(borrowers)) > 0
        columns = (np.cumsum(borrowing, dtype=np.int32) - 1)[amounts.indices]
        starts = np.append(0, amounts.indptr[1:][lending]).astype(np.int32)
        shape = (int(lending.sum()), int(borrowing.sum()))
        return cls(
            lenders=lenders[lending],
            borrowers=borrowers[borrowing],
            amounts=sparse.csr_array((amounts.data, columns, starts), shape=shape),
        )


@dataclass(frozen=True, kw_only=True)
class LoanRows:
    """One period's positive amounts, a row each, with lenders and borrowers as numbers."""

    lenders: pd.Index  # the ids that `lender` numbers
    borrowers: pd.Index
    lender: Codes
    borrower: Codes
    layer: NDArray[np.int8]  # a place in LAYERS; that of the total if there is no maturity
    amount: Floats

    def where(self, kept: Flags) -> Self:
        if kept.all():
            return self
        columns = ("lender", "borrower", "layer", "amount")
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})

    def matrix(self) -> sparse.csr_array:
        """The amounts summed by lender and borrower, with a place for every id."""
        shape = (len(self.lenders), len(self.borrowers))
        return sparse.csr_array((self.amount, (self.lender, self.borrower)), shape=shape)

    def books(self) -> dict[str, LoanBook]:
        """The book of each layer that has a loan."""
        by_layer = {}
        for place, layer in enumerate(LAYERS):
            rows = self if layer == "total" else self.where(self.layer == place)
            if len(rows.amount):
                by_layer[layer] = LoanBook.of(self.lenders, self.borrowers, rows.matrix())
        return by_layer


@dataclass(frozen=True)
class Directory:
    """Who is who in a loan book.

    Attributes:
        entities: The book's `entities.csv`, if it has one.
        consolidate: Each entity counts as its topmost parent.
        shared_names: The names that several entities have.
    """

    entities: Entities | None = None
    consolidate: bool = False
    shared_names: frozenset[str] = frozenset()

    @classmethod
    def of(cls, entities: pd.DataFrame, consolidate: bool) -> Self:
        """From a frame of `id`, `name`, `alias`, `parent` and `country`, which may be empty."""
        if entities.empty:
            return cls(None, consolidate)
        names = entities[["id", "name"]].drop_duplicates()["name"]
        return cls(Entities(entities), consolidate, frozenset(names[names.duplicated()]))

    def ids(self, spellings: pa.Array) -> pa.Array:
        """The id that each spelling stands for."""
        if not self.entities:
            return spellings
        look_up = self.entities.group if self.consolidate else self.entities.canonical
        return pa.array(look_up(spellings.to_pylist()), spellings.type)

    def names(self, ids: pd.Index) -> list[str]:
        """What to call each id. A name that several entities have is followed by the id."""
        listed: list[str] = ids.tolist()
        if not self.entities:
            return listed
        pairs = zip(map(self.entities.name, listed), listed, strict=True)
        return [f"{name} ({party})" if name in self.shared_names else name for name, party in pairs]


def number_parties(periods: Sequence[pd.DataFrame], directory: Directory) -> list[LoanRows]:
    """Some periods' loans, with one numbering of lenders and of borrowers for them all.

    Args:
        periods: Frames of `lender`, `borrower`, `maturity` and `amount`, oldest first.
        directory: Resolves aliases. When it consolidates, loans within a group are left out.
    """
    lender_codes, lender_ids = _numbered_names([rows["lender"] for rows in periods], directory)
    borrower_codes, borrower_ids = _numbered_names(
        [rows["borrower"] for rows in periods], directory
    )
    # Lenders are few and often looked up, which is quickest on Python's own strings.
    lenders = pd.Index(lender_ids.to_pylist(), dtype=object)
    borrowers = pd.Index(pd.array(borrower_ids, dtype="str"))
    numbered_rows = []
    for frame, lender, borrower in zip(periods, lender_codes, borrower_codes, strict=True):
        codes, maturities = pd.factorize(frame["maturity"].array)
        places = [LAYERS.index(maturity or "total") for maturity in maturities]
        amount = frame["amount"].to_numpy(dtype=np.float64)
        kept = amount > 0
        if directory.consolidate:
            kept &= borrowers.get_indexer(lenders)[lender] != borrower
        rows = LoanRows(
            lenders=lenders,
            borrowers=borrowers,
            lender=lender,
            borrower=borrower,
            layer=np.array(places, dtype=np.int8)[codes],
            amount=amount,
        )
        numbered_rows.append(rows.where(kept))
    return numbered_rows


def _numbered_names(
    columns: Sequence[pd.Series], directory: Directory
) -> tuple[list[Codes], pa.Array]:
    """Number the ids in sorted order, whatever the order of rows or categories."""
    codes, distinct = zip(*(pd.factorize(column.array) for column in columns), strict=True)
    spellings = directory.ids(pa.concat_arrays([_as_text(names) for names in distinct]))
    encoded = _usual_spellings(spellings, codes).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[order] = np.arange(len(order))
    numbers = np.split(
        ranks[encoded.indices.to_numpy()], np.cumsum([len(names) for names in distinct])
    )
    return [
        numbering[column_codes] for numbering, column_codes in zip(numbers, codes, strict=False)
    ], encoded.dictionary.take(order)


def _as_text(names: Any) -> pa.Array:
    return pa.chunked_array(pa.array(names).cast(pa.large_string())).combine_chunks()


def _usual_spellings(spellings: pa.Array, codes: Sequence[Integers]) -> pa.Array:
    """Spellings with one `name_key` as the commonest of them in the latest period that has one.

    Args:
        spellings: The distinct spellings of each period in turn.
        codes: For each period, the place of each row's spelling among its own.
    """
    # In a code such as a0B, letter case can matter.
    is_code = pc.and_not(pc.utf8_is_alnum(spellings), pc.utf8_is_alpha(spellings))
    if not is_code.false_count:
        return spellings
    # This cruder key is quick for millions of names, and few of them share it.
    lower = pc.replace_substring(pc.utf8_lower(spellings), "ß", "ss")
    rough = pc.replace_substring_regex(lower, "[^0-9a-z]+", "").dictionary_encode()
    if len(rough.dictionary) == len(spellings.unique()):
        return spellings
    periods = np.repeat(
        np.arange(len(codes)), [column_codes.max(initial=-1) + 1 for column_codes in codes]
    )
    uses = np.concatenate([np.bincount(column_codes) for column_codes in codes])
    keys, names = rough.indices.to_numpy(), spellings.to_pylist()
    alike = defaultdict(list)
    for place in np.flatnonzero(np.bincount(keys)[keys] > 1).tolist():
        alike[name_key(names[place])].append(place)
    coded = is_code.to_pylist()
    for places in alike.values():
        if len({names[place] for place in places if coded[place]}) < 2:
            usual = min((-periods[place], -uses[place], names[place]) for place in places)[-1]
            for place in places:
                names[place] = usual
    return pa.array(names, spellings.type)


def require_workable_size(book: LoanBook) -> None:
    """Raises `TooLittleDataError` for too few lenders, and `InputError` for too many."""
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
