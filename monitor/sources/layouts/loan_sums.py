"""Whether the rows of one loan may be added up, as its facilities may and its versions may not."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Flags, Floats, Integers
from monitor.errors import InputError
from monitor.sources.cells.header import DATE_NAMES, MONTH_NAMES, QUARTER_NAMES, YEAR_NAMES, plain
from monitor.sources.cells.names import worded_like
from monitor.sources.cells.numbers import unit_columns
from monitor.sources.cells.table import Table, some
from monitor.sources.proposals import UndeclaredError
from monitor.sources.totals import TOTAL, total_rows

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


def check_repeats(table: Table, keys: "list[pd.Categorical[Any]]", amounts: Floats) -> Flags:
    """Note that the rows of one loan add up, unless a further column shows that they must not.

    Args:
        table: The rows.
        keys: What tells loans apart, with the borrower and the maturity last.
        amounts: Of each row.

    Returns:
        The rows that such a column calls the total of their loan, which are to be left out.
    """
    loans, totals = np.zeros(len(table), np.int64), np.zeros(len(table), bool)
    for key in keys:
        loans *= len(key.categories)
        loans += key.codes
    ordered, per_book = np.sort(loans), len(keys[-2].categories) * len(keys[-1].categories)
    if (is_first := np.append(True, ordered[1:] != ordered[:-1])).all():
        return totals
    header = table.header
    unread = sorted({*table.unread_columns()} - {*unit_columns(header, set())})
    # Only a column of a few recurring values is worth reading a large file again for.
    few = [
        at
        for at in unread
        if TIME_OR_VERSION.fullmatch(plain(header.names[at]))
        or len({*header.first_cells(at)}) <= MOST_VERSIONS
    ]
    added_over = table.further([header.column_named(n, "add_up") for n in header.options.add_up])
    further = table.further(few) | added_over
    codes = pd.factorize(loans)[0] if further else loans
    for title, cells in further.items():
        if title in added_over or worded_like(cells.dictionary, TOTAL).any():
            totals |= total_rows(table, title, cells, codes, amounts)
        elif _divides_book(title, cells, codes):
            _refuse_adding(table, title, cells, codes)
    if not header.set_aside:
        # A book in which some loan has only one row was not pasted twice.
        cleared = pd.unique(ordered[is_first & np.append(is_first[1:], True)] // per_book)
        rows = pd.DataFrame(
            {"book": loans // per_book, "loan": loans, "amount": amounts}, copy=False
        )
        _refuse_pasted_twice(table, rows[~rows["book"].isin(cleared)], unread)
    if repeats := len(table) - is_first.sum() - totals.sum():
        note = f"added {repeats:,} of its rows to others with the same lender, borrower and period"
        note += f", whatever their {some([header.names[at] for at in unread])}" if unread else ""
        is_asked_for = added_over and not unread
        (header.log.understood if is_asked_for else header.log.notes).append(note)
    return totals


def _divides_book(title: str, cells: pa.DictionaryArray, loans: Integers) -> bool:
    """Whether a column tells times or versions of the book apart, rather than parts of a loan.

    Its title or its cells may say so. Or nearly all loans recur under each of its values.
    """
    values, count = cells.dictionary, int(loans.max()) + 1
    if TIME_OR_VERSION.fullmatch(plain(title)) or TIME_OR_VERSION_CELL.fullmatch(values[0].as_py()):
        return True
    if PART_OF_LOAN.search(plain(title)) or count < FEWEST_LOANS_TO_DOUBT:
        return False
    pairs = len(np.unique(loans * len(values) + np.asarray(cells.indices)))
    return pairs >= 0.8 * count * len(values)


def _refuse_adding(table: Table, title: str, cells: pa.DictionaryArray, loans: Integers) -> None:
    values = pd.Series(np.asarray(cells.indices))
    if (other := values != values.groupby(loans).transform("first")).any():
        second = int(other.argmax())
        first = int((loans == loans[second]).argmax())
        raise UndeclaredError(
            f"rows {table.row_numbers[first]} and {table.row_numbers[second]} are one loan "
            f"but for the column {title!r}, and would be added up",
            {"only": {title: [cells[first].as_py()]}},
            {"add_up": [title]},
            {"columns": {"period": title}},
        )


def _refuse_pasted_twice(table: Table, rows: pd.DataFrame, unread: list[int]) -> None:
    """Raise if each row of some lender's book has a copy, in the unread columns too."""

    def doubled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.duplicated(keep=False).groupby(rows["book"]).transform("all")]

    rows = doubled(rows)
    for title, cells in table.further(unread if len(rows) else []).items():
        rows[f"column {title}"] = np.asarray(cells.indices)[rows.index]
    rows = doubled(rows)
    # In one small book, two facilities may be alike by chance.
    books = [rows] if len(rows) == len(table) else (book for _, book in rows.groupby("book"))
    if any(book["loan"].nunique() >= FEWEST_LOANS_TO_DOUBT for book in books):
        raise InputError(
            "every row of a lender's book stands twice, first at row "
            f"{table.row_numbers[rows.index[rows.duplicated()].min()]}, which would double it: "
            "delete the copies"
        )
