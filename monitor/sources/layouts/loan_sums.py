"""Which rows of a loan book may be added up: not its totals, its versions or its copies."""

import re
import shlex
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats, Integers
from monitor.errors import InputError
from monitor.sources.cells.header import (
    DATE_NAMES,
    MONTH_NAMES,
    QUARTER_NAMES,
    YEAR_NAMES,
    Header,
    plain,
)
from monitor.sources.cells.names import (
    by_row,
    combined_codes,
)
from monitor.sources.cells.numbers import unit_columns
from monitor.sources.cells.rows import TOTAL, is_total, named_total, note_totals, sums_of_others
from monitor.sources.cells.table import Mask, Table, listed

MAY_BE_TOTAL = rf"{TOTAL}|^all\b|\btotals?\b"
PART_OF_ROW_ABOVE = r"(?i)^\W*(of which|o/w|thereof|davon|darunter|dont)[: ]"
MANY_AS_ONE = (
    r"(?i)^(others?|other (borrower|counterpart)\w+|various|unknown|misc\.?|n/a|null|none|[-?]+)$"
)
ROUNDING = 1e-3  # of a total, against the sum of its rounded parts
# Rows that differ in such a column show one loan at several times, or measured in several ways.
TIME_OR_VERSION = re.compile(
    "|".join(map(plain, (*DATE_NAMES, *YEAR_NAMES, *QUARTER_NAMES, *MONTH_NAMES)))
    + r"|period|day|week|half|semester|fiscalquarter|stichtag|knownfrom"
    + r"|(revision|(re)?submission|restatement)(no|nr|number|date)?|amendment"
    + r"|.*(asof|snapshot|vintage|version|scenario|rfrnc|report(ing)?(date|period|quarter|month)).*"
    + r"|measure|metric|variable|indicator|basis|consolidation.*|wave|round|cutoff(date)?"
)
PART_OF_LOAN = re.compile("facility|instrument|contract|tranche|product|account|branch|loan|id$")
MOST_VERSIONS = 24
FEWEST_LOANS_TO_DOUBT = 3
TIME_OR_VERSION_CELL = re.compile(
    r"(\d{4}.?)?[QH][1-4]|(?i:final|provisional|preliminary|original|revised|restated)"
)


def subtotals(table: Table, amounts: Floats) -> Mask:
    """The rows of a lender or borrower that is really the sum of the others."""
    parts = _named(table, "borrower", PART_OF_ROW_ABOVE)
    table.note_left_out(parts, "headed 'of which', as part of another row")
    found = named_total(table, "lender") | parts
    sizes = np.nansum(amounts, axis=0) if len(amounts) > 1 else amounts[0]
    for party, other in (("borrower", "lender"), ("lender", "borrower")):
        names, named = table.keys[party], _named(table, party, MAY_BE_TOTAL)
        codes, counted = np.asarray(names.indices), np.where(found, 0, sizes)
        # Grouping a register by borrower is slow, and needless if no lender lends near half.
        is_skippable = party == "lender" and not named.any()
        if is_skippable and 3 * np.bincount(codes, counted).max(initial=0) <= counted.sum():
            continue
        keys = [np.asarray(table.keys[k].indices) for k in (other, "period") if k in table.keys]
        books = combined_codes(keys)
        if named.any():
            rest = np.bincount(books, np.where(named, 0, counted)).astype(float)
            found |= _named_totals(codes, named, books, sizes, rest)
        elif books.any():
            # In the books of one or two, a real loan may come close to half by chance.
            is_few = len(table.keys[other].dictionary) < FEWEST_LOANS_TO_DOUBT
            found |= sums_of_others(
                codes, books, counted, 1e-6 if is_few else ROUNDING, in_most=True
            )
    note_totals(table, found & ~parts, ~found)
    if (kept := named_total(table, "borrower") & ~found).any():
        table.header.account.notes.append(
            f"row {table.row_numbers[kept][0]} is named like a total but does not add up the "
            "others, so it is kept as a loan; --without COLUMN=VALUE leaves such rows out"
        )
    if (pooled := _named(table, "borrower", MANY_AS_ONE)).any():
        table.header.account.notes.append(
            f"the borrower in row {table.row_numbers[pooled][0]} seems to stand for many, but "
            "counts as one that lenders share; --without COLUMN=VALUE leaves such rows out"
        )
    return found


def _named(table: Table, party: str, pattern: str) -> Mask:
    """The rows whose party has such a name. None of these patterns is for a code with digits."""
    names = table.keys[party].dictionary
    worded = np.asarray(pc.or_(pc.ascii_is_alpha(names), pc.invert(pc.ascii_is_alnum(names))))
    found = np.zeros(len(names), bool)
    found[worded] = pc.match_substring_regex(names.filter(worded), pattern)
    return by_row(table.keys[party], found)


def _named_totals(
    names: Integers, named: Mask, books: Integers, sizes: Floats, rest: Floats
) -> Mask:
    """A total equals the rest of its book, or exceeds it where only large loans are listed.

    An oil company named Total does neither, except by chance in a single book.
    """
    rows = pd.DataFrame({"name": names[named], "book": books[named], "size": sizes[named]})
    own = rows.groupby(["name", "book"], as_index=False)["size"].sum()
    others = rest[own["book"]]
    own = own.assign(
        equals=np.isclose(own["size"], others, ROUNDING),
        covers=own["size"] > 0.95 * others,
    )
    votes = own[others > 0].groupby("name")[["equals", "covers"]]
    shares = votes.mean()
    adds_up = (shares["equals"] > 0.5) | ((shares["covers"] > 0.9) & (votes.size() > 1))
    return np.isin(names, adds_up.index[adds_up])


def check_sums(table: Table, keys: "list[pd.Categorical[Any]]", amounts: Floats) -> Mask:
    """Rows for one loan add up, unless a column that is not read shows that they must not.

    Args:
        table: The rows.
        keys: What tells loans apart, with the borrower and the maturity last.
        amounts: Of shape (columns of amounts, rows).

    Returns:
        The rows that such a column calls the total of their loan, which are to be left out.
    """
    loans, totals = np.zeros(len(table), np.int64), np.zeros(len(table), bool)
    for key in keys:
        loans *= len(key.categories)
        loans += key.codes
    ordered = np.sort(loans)
    if not (repeats := int((ordered[1:] == ordered[:-1]).sum())):
        return totals
    header, count = table.header, len(table) - repeats
    unread = sorted({*table.unread_columns()} - {*unit_columns(header, set())})
    for title, cells in table.further([at for at in unread if _may_divide(header, at)]).items():
        totals |= is_total(cells)
        if _divides_book(title, cells, loans, count):
            _refuse_adding(table, title, np.asarray(cells.indices), loans)
    added_over = [header.column_named(name, "add_up") for name in header.options.add_up]
    for cells in table.further(added_over).values():
        totals |= is_total(cells)
    if totals.any():
        totals &= np.isin(loans, loans[~totals])
        table.note_left_out(totals, "of totals")
    lenders_book = len(keys[-2].categories) * len(keys[-1].categories)
    for span in () if header.set_aside else (int(ordered[-1]) + 1, lenders_book):
        if len(books := _recurring_books(ordered, span)):
            at = np.flatnonzero(np.isin(loans // span, books))
            rows = pd.DataFrame({"loan": loans[at], "amount": np.nansum(amounts, axis=0)[at]}, at)
            _refuse_pasted_twice(table, rows.assign(book=loans[at] // span), unread)
    if repeats := repeats - int(totals.sum()):
        note = f"added {repeats:,} of its rows to others with the same lender, borrower and period"
        if titles := [repr(header.names[column]) for column in unread]:
            note += f", whatever their {listed(titles[:10], len(titles))}"
        is_asked_for = header.options.add_up and not titles
        (header.account.understood if is_asked_for else header.account.notes).append(note)
    return totals


def _may_divide(header: Header, column: int) -> bool:
    """Only a column of a few recurring values is worth reading a large file again for."""
    is_named = TIME_OR_VERSION.fullmatch(plain(header.names[column]))
    return bool(is_named) or len({*header.first_cells(column)}) <= MOST_VERSIONS


def _divides_book(title: str, cells: pa.DictionaryArray, loans: Integers, count: int) -> bool:
    """Whether a column tells times or versions of the book apart, rather than parts of a loan.

    Its title or its cells may say so. Or nearly all `count` loans recur under each of its values.
    """
    values = cells.dictionary
    if TIME_OR_VERSION.fullmatch(plain(title)) or TIME_OR_VERSION_CELL.fullmatch(values[0].as_py()):
        return True
    if PART_OF_LOAN.search(plain(title)) or count < FEWEST_LOANS_TO_DOUBT or is_total(cells).any():
        return False
    pairs = len(np.unique(loans * len(values) + np.asarray(cells.indices)))
    return pairs >= 0.8 * count * len(values)


def _refuse_adding(table: Table, title: str, codes: Integers, loans: Integers) -> None:
    values = pd.Series(codes)
    if (other := values != values.groupby(loans).transform("first")).any():
        second, name = int(other.argmax()), shlex.quote(title)
        first = int((loans == loans[second]).argmax())
        raise InputError(
            f"rows {table.row_numbers[first]} and {table.row_numbers[second]} are one loan "
            f"but for the column {title!r}, and would be added up: give --column "
            f"period={name} if it dates them, or else --only {name}=VALUE or --add-up {name}"
        )


def _recurring_books(ordered: Integers, span: int) -> Integers:
    """The books with at least two rows a loan. A book is `span` of the `ordered` loans."""
    books, repeats = np.unique(ordered[1:][ordered[1:] == ordered[:-1]] // span, return_counts=True)
    rows = np.searchsorted(ordered, (books + 1) * span) - np.searchsorted(ordered, books * span)
    return np.asarray(books[(2 * repeats >= rows) & (rows - repeats >= FEWEST_LOANS_TO_DOUBT)])


def _refuse_pasted_twice(table: Table, rows: pd.DataFrame, unread: list[int]) -> None:
    """Raise if each of the `rows` of some book has a copy, in the unread columns too."""

    def doubled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.duplicated(keep=False).groupby(rows["book"]).transform("all")]

    if len(rows := doubled(rows)) and unread:
        for number, cells in enumerate(table.further(unread).values()):
            rows[number] = np.asarray(cells.indices)[rows.index]
        rows = doubled(rows)
    if len(rows):
        raise InputError(
            "every row of a lender's book stands twice, first at row "
            f"{table.row_numbers[rows.index[rows.duplicated()].min()]}, which would double it: "
            "delete the copies"
        )
