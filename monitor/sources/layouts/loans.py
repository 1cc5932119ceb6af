"""The loans template: a row a loan and period, or a row a loan with one column a period."""

import re
import shlex
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats, Integers
from monitor.core.formulas import Formula
from monitor.core.names import name_key
from monitor.core.periods import containing
from monitor.errors import InputError
from monitor.sources.cells.dates import (
    FREQUENCIES,
    LONE_DATE,
    MONTHS_IN,
    Dates,
    longest_period,
    month_step,
    months_to_boundary,
    read_dates,
    stated_months,
)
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
    categorical,
    combined_codes,
    encoded,
    renamed,
    similar_names,
    spelt_alike,
)
from monitor.sources.cells.numbers import read_numbers, unit_columns
from monitor.sources.cells.rows import TOTAL, is_total, named_total, note_totals, read_table
from monitor.sources.cells.table import Mask, Table, constant, listed, shown
from monitor.sources.layouts import Layout
from monitor.sources.layouts.accounts import evaluated, formula_columns
from monitor.sources.layouts.wide import period_columns, period_label

# A word such as "n/a" may hide a real exposure, so few spellings count as an empty amount.
EMPTY_AMOUNTS = ("", "-", "na", "null")
MATURITIES = {"": "", "short": "short", "shortterm": "short", "long": "long", "longterm": "long"}
LONGEST_SHORT_TERM_MONTHS = 12
MAY_BE_TOTAL = rf"{TOTAL}|^all\b|\btotals?\b"
PART_OF_ROW_ABOVE = r"(?i)^\W*(of which|o/w|thereof|davon|darunter|dont)[: ]"
MANY_AS_ONE = r"(?i)^(others?|other (borrower|counterpart)\w+|various|unknown|misc\.?|n/a)$"
ROUNDING = 1e-3  # of a total, against the sum of its rounded parts
# Rows that differ in such a column show one loan at several times, or measured in several ways.
TIME_OR_VERSION = re.compile(
    "|".join(map(plain, (*DATE_NAMES, *YEAR_NAMES, *QUARTER_NAMES, *MONTH_NAMES)))
    + r"|period|day|week|half|semester|fiscalquarter|stichtag|knownfrom|revision"
    + r"|.*(asof|snapshot|vintage|version|scenario|rfrnc|report(ing)?(date|period|quarter|month)).*"
    + r"|measure|metric|variable|indicator|basis|consolidation.*|wave|round|cutoff(date)?"
)
PART_OF_LOAN = re.compile("facility|instrument|contract|tranche|product|account|branch|loan|id$")
MOST_VERSIONS = 24
FEWEST_LOANS_TO_DOUBT = 3
QUARTER_OR_HALF = re.compile(r"(\d{4}.?)?[QH][1-4]")
CASED_CODE = re.compile(r"\w*\d\w*")
MOST_GUESSES_LISTED = 10


def _read_long(header: Header) -> pd.DataFrame:
    keys = header.columns("period", "lender", "borrower", "maturity")
    table, numbers = _amounts(header, keys)
    empty = np.isnan(numbers[0])
    table.note_left_out(empty, "with an empty amount")
    table, numbers = _without(empty, table, numbers)
    table, numbers = _without(_subtotals(table, numbers[:1]), table, numbers)
    columns = {"period": _periods(table), **_parties(table, numbers)}
    totals = _check_sums(table, list(columns.values()), numbers[:1])
    frame = pd.DataFrame({**columns, "amount": numbers[0]}, copy=False)
    return frame[~totals].reset_index(drop=True) if totals.any() else frame


def _amounts(header: Header, keys: dict[str, int]) -> tuple[Table, Floats]:
    """The table and its numbers: a row of amounts, then any row of terms in months."""
    term = _term_column(header)
    if "amount" not in header.options.accounts:
        table = read_table(header, keys, header.columns("amount") | term, numeric=True)
        return table, _not_negative(table)
    formula = Formula(header.options.accounts["amount"])
    table = read_table(header, keys, formula_columns(header, {"amount": formula}) | term)
    columns = dict(zip(table.values, read_numbers(table, EMPTY_AMOUNTS), strict=True))
    amounts = evaluated(formula, columns, len(table))
    if (amounts < 0).any():
        row = table.row_numbers[(amounts < 0).argmax()]
        raise InputError(f"row {row}: the amount, {formula.text}, is negative")
    return table, np.array([amounts, *(columns[name] for name in term)])


def _read_wide(header: Header) -> pd.DataFrame:
    dated, periods = period_columns(header), _header_periods(header)
    keys = header.columns("lender", "borrower", "maturity")
    table = read_table(header, keys, {**dated, **_term_column(header)})
    numbers = _not_negative(table)
    table, numbers = _without(_subtotals(table, numbers[: len(dated)]), table, numbers)
    filled = ~np.isnan(numbers[: len(dated)])
    if empty := int((~filled).sum()):
        header.account.notes.append(f"left out {empty:,} empty amounts")
    parties = _parties(table, numbers)
    totals = _check_sums(table, list(parties.values()), numbers[: len(dated)])
    column, row = np.nonzero(filled & ~totals)
    parties = {name: values[row] for name, values in parties.items()}
    return pd.DataFrame({"period": periods[column], **parties, "amount": numbers[column, row]})


def _without(rows: Mask, table: Table, numbers: Floats) -> tuple[Table, Floats]:
    return (table.where(~rows), numbers[:, ~rows]) if rows.any() else (table, numbers)


def _subtotals(table: Table, amounts: Floats) -> Mask:
    """The rows of a lender or borrower that is really the sum of the others."""
    parts = _named(table, "borrower", PART_OF_ROW_ABOVE)
    table.note_left_out(parts, "headed 'of which', as part of another row")
    found = named_total(table, "lender") | parts
    sizes = np.nansum(amounts, axis=0) if len(amounts) > 1 else amounts[0]
    for party, other in (("borrower", "lender"), ("lender", "borrower")):
        names, named = table.keys[party], _named(table, party, MAY_BE_TOTAL)
        if party == "lender" and not named.any():
            continue
        keys = [np.asarray(table.keys[k].indices) for k in (other, "period") if k in table.keys]
        books = combined_codes(keys)
        rest = np.bincount(books, np.where(named | found, 0, sizes)).astype(float)
        if named.any():
            found |= _named_totals(np.asarray(names.indices), named, books, sizes, rest)
        elif len(table):
            found |= _unnamed_totals(np.asarray(names.indices), books, sizes, rest)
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


def _unnamed_totals(names: Integers, books: Integers, sizes: Floats, sums: Floats) -> Mask:
    """Such as `World`: exactly half of every book that it is in, and those are not tiny."""
    halves = np.flatnonzero(np.abs(2 * sizes - sums[books]) < 1e-6 * sizes)
    halves = halves[np.bincount(books)[books[halves]] > 3]
    candidates, counts = np.unique(names[halves], return_counts=True)
    everywhere = (counts == np.bincount(names)[candidates]) & (2 * counts > max(len(sums), 2))
    return np.isin(names, candidates[everywhere])


def _check_sums(table: Table, keys: "list[pd.Categorical[Any]]", amounts: Floats) -> Mask:
    """Rows for one loan add up, unless a column that is not read shows that they must not.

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
    if not unread and not header.set_aside and repeats >= max(count, FEWEST_LOANS_TO_DOUBT):
        _refuse_pasted_twice(table, loans, amounts)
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
    if TIME_OR_VERSION.fullmatch(plain(title)) or QUARTER_OR_HALF.fullmatch(values[0].as_py()):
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


def _refuse_pasted_twice(table: Table, loans: Integers, amounts: Floats) -> None:
    rows = pd.DataFrame({"loan": loans, "amount": np.nansum(amounts, axis=0)})
    if (rows.value_counts() == 2).all():
        again = table.row_numbers[int(rows.duplicated().argmax())]
        raise InputError(
            f"every row stands twice, first at row {again}, which would double the book: "
            "delete the copies"
        )


def _header_periods(header: Header) -> "pd.Categorical[Any]":
    names = [period_label(header, column) for column in period_columns(header).values()]
    table = Table(
        header=header,
        keys={"period": encoded(pa.chunked_array([names]))},
        values={},
        titles={"period": "period"},
        row_numbers=np.full(len(names), header.row + 1, np.int32),
    )
    periods = _periods(table)
    table.refuse("period", pd.Index(periods).duplicated(), "is a period that heads two columns")
    return periods


def _term_column(header: Header) -> dict[str, int]:
    return {} if header.has("maturity") else header.columns("term_months")


def _not_negative(table: Table) -> Floats:
    numbers = read_numbers(table, EMPTY_AMOUNTS)
    for name, column in zip(table.values, numbers, strict=True):
        table.refuse(name, column < 0, "is negative")
    return numbers


def _parties(table: Table, numbers: Floats) -> "dict[str, pd.Categorical[Any]]":
    parties = {party: _one_spelling(table, party) for party in ("lender", "borrower")}
    return {**parties, "maturity": _maturities(table, numbers)}


def _one_spelling(table: Table, party: str) -> "pd.Categorical[Any]":
    """Merge what differs only in case, spaces or punctuation, and list nearer guesses."""
    names, notes = table.names(party), table.header.account.notes
    key = name_key if party == "lender" else _borrower_key
    distinct = pa.array(names.categories, pa.string())
    groups = similar_names(distinct, loosely=False)
    spelling, merged = np.arange(len(distinct)), []
    uses = np.bincount(names.codes) if groups else spelling
    for group in groups:
        by_key: dict[str, int] = {}
        for code in sorted(group, key=lambda code: -uses[code]):
            spelling[code] = by_key.setdefault(key(names.categories[code]), code)
            if spelling[code] != code:
                merged.append([spelling[code], code])
    if merged:
        notes.append(f"took as one {party}: {_examples(table, names, merged)}")
        names = categorical(renamed(names.codes, distinct.take(spelling)))
        distinct = pa.array(names.categories, pa.string())
    if guesses := [group[:4] for group in similar_names(distinct, loosely=True)]:
        notes.append(
            f"kept apart {party}s with similar names: {_examples(table, names, guesses)}. "
            "If they are one, give one as the other's alias in entities.csv"
        )
    return spelt_alike(names) if party == "lender" else names


def _borrower_key(name: str) -> str:
    """In a code with a digit and no space, letter case can matter."""
    return f" {name}" if CASED_CODE.fullmatch(name) else name_key(name)


def _examples(table: Table, names: "pd.Categorical[Any]", groups: list[list[int]]) -> str:
    def example(code: int) -> str:
        if table.header.confidential:
            return f"row {table.row_numbers[(names.codes == code).argmax()]}"
        return shown(names.categories[code])

    first = "; ".join(" and ".join(map(example, group)) for group in groups[:MOST_GUESSES_LISTED])
    more = len(groups) - MOST_GUESSES_LISTED
    return f"{first}; and {more:,} more" if more > 0 else first


def _maturities(table: Table, numbers: Floats) -> "pd.Categorical[Any]":
    if "term_months" in table.values:
        terms = numbers[-1]
        codes = (terms >= 0).astype(np.int8) + (terms > LONGEST_SHORT_TERM_MONTHS)
        return categorical(renamed(codes, pa.array(["", "short", "long"])))
    if "maturity" not in table.keys:
        return constant("", len(table))
    column = table.keys["maturity"]
    layers = [MATURITIES.get(plain(name)) for name in column.dictionary.to_pylist()]
    title = shlex.quote(table.titles["maturity"])
    advice = f"for months, give --column term_months={title}; for totals, --without {title}=VALUE"
    wrong = [layer is None for layer in layers]
    table.refuse_names("maturity", wrong, f"is neither short nor long ({advice})")
    return categorical(renamed(column.indices, pa.array(layers, pa.string())))


def _periods(table: Table) -> "pd.Categorical[Any]":
    dates = read_dates(table, "period")
    frequency = table.header.options.frequency
    months = MONTHS_IN[frequency] if frequency else _months(table, dates)
    if not months:
        advice = "give --frequency monthly, quarterly or yearly to add them up by period"
        raise table.fault("period", 0, f"is one of several days in a month: {advice}")
    if len(dates.days):
        table.header.account.understood.append(f"periods: {FREQUENCIES[months]}")
    return dates.labels(months)


def _months(table: Table, dates: Dates) -> int:
    """The length of the book's periods: as labelled, or else as the dates are spaced."""
    if months := stated_months(table, dates, np.arange(len(dates.days))):
        return months
    days = np.unique(dates.days)
    if len(days) == 1:
        return _months_of_one_date(table, dates)
    return longest_period(month_step(days)) if len(days) else 12


def _months_of_one_date(table: Table, dates: Dates) -> int:
    day, account = dates.days[0].item(), table.header.account
    months = longest_period(months_to_boundary(day))
    account.lone_date = day
    account.notes.append(
        f"the file {LONE_DATE}, {day}, taken as the period {containing(day, months)}; "
        f"if the book is not {FREQUENCIES[months]}, load it with --frequency"
    )
    return months


TEMPLATE = Layout(
    name="loans template",
    needs=("period", "lender", "borrower", "amount"),
    optional=("maturity", "term_months"),
    read=_read_long,
)
BY_FORMULA = replace(
    TEMPLATE,
    needs=("period", "lender", "borrower"),
    recognises=lambda header: "amount" in header.options.accounts,
)
WIDE = Layout(
    name="loans with one column a period",
    needs=("lender", "borrower"),
    optional=("maturity", "term_months"),
    recognises=lambda header: bool(period_columns(header)),
    read=_read_wide,
)
LAYOUTS = (TEMPLATE, BY_FORMULA, WIDE)
