"""The loans template: a row a loan and period, or a row a loan with one column a period."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Floats
from monitor.core.formulas import Formula
from monitor.core.names import name_key
from monitor.core.notes import Note, Topic
from monitor.core.periods import containing
from monitor.errors import InputError
from monitor.sources.cells.dates import (
    FREQUENCIES,
    MONTHS_IN,
    Dates,
    longest_period,
    month_step,
    months_to_boundary,
    read_dates,
    stated_months,
)
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import (
    by_row,
    categorical,
    encode_names,
    renamed,
    similar_names,
    spelt_alike,
    worded_like,
)
from monitor.sources.cells.numbers import is_number, read_numbers
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, constant, quote
from monitor.sources.layouts import Layout
from monitor.sources.layouts.loan_sums import check_repeats
from monitor.sources.layouts.wide import period_columns, period_label
from monitor.sources.proposals import Choice, either
from monitor.sources.totals import MANY_AS_ONE

# A word such as "n/a" may hide a real exposure, so few spellings count as an empty amount.
EMPTY_AMOUNTS = ("", "-", "na", "nan", "null")
MATURITIES = {"": "", "short": "short", "shortterm": "short", "long": "long", "longterm": "long"}
LONGEST_SHORT_TERM_MONTHS = 12
CASED_CODE = re.compile(r"\w*\d\w*")
MOST_GUESSES_LISTED = 10


def _read_long(header: Header) -> pd.DataFrame:
    table, numbers = _amounts(header, header.columns("period", "lender", "borrower", "maturity"))
    if (empty := np.isnan(numbers[0])).any():
        table.note_left_out(empty, "with an empty amount")
        table, numbers = table.where(~empty), numbers[:, ~empty]
    columns = {"period": _periods(table), **_parties(table, numbers)}
    totals = check_repeats(table, list(columns.values()), numbers[0])
    frame = pd.DataFrame({**columns, "amount": numbers[0]}, copy=False)
    return frame[~totals].reset_index(drop=True) if totals.any() else frame


def _amounts(header: Header, keys: dict[str, int]) -> tuple[Table, Floats]:
    """The table and its numbers: a row of amounts, then any row of terms in months."""
    term = _term_column(header)
    if "amount" not in header.options.accounts:
        table = read_table(header, keys, header.columns("amount") | term, numeric=True)
        return table, _not_negative(table)
    formula = Formula(str(header.options.accounts["amount"]))
    named = {name: header.column_named(name, "accounts.amount") for name in formula.names}
    table = read_table(header, keys, named | term)
    columns = dict(zip(table.values, read_numbers(table, EMPTY_AMOUNTS), strict=True))
    amounts = np.broadcast_to(formula.evaluate(columns, skip_blanks=True), len(table))
    if (amounts < 0).any():
        row = table.row_numbers[(amounts < 0).argmax()]
        raise InputError(f"row {row}: the amount, {formula.text}, is negative")
    return table, np.array([amounts, *(columns[name] for name in term)])


def _read_wide(header: Header) -> pd.DataFrame:
    dated, periods = period_columns(header), _header_periods(header)
    keys = header.columns("lender", "borrower", "maturity")
    table = read_table(header, keys, {**dated, **_term_column(header)})
    numbers = _not_negative(table)
    filled = ~np.isnan(numbers[: len(dated)])
    if empty := int((~filled).sum()):
        header.log.notes.append(f"left out {empty:,} empty amounts")
    parties = _parties(table, numbers)
    totals = check_repeats(table, list(parties.values()), np.nansum(numbers[: len(dated)], axis=0))
    column, row = np.nonzero(filled & ~totals)
    parties = {name: values[row] for name, values in parties.items()}
    return pd.DataFrame({"period": periods[column], **parties, "amount": numbers[column, row]})


def _header_periods(header: Header) -> "pd.Categorical[Any]":
    names = [period_label(header, column) for column in period_columns(header).values()]
    table = Table(
        header=header,
        keys={"period": encode_names(pa.chunked_array([names]))},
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
    _refuse_placeholders(table)
    return {**parties, "maturity": _maturities(table, numbers)}


def _refuse_placeholders(table: Table) -> None:
    """Ask about a borrower such as `NA` in several rows, which would make lenders look alike."""
    borrowers, options = table.keys["borrower"], table.header.options
    answered = [*options.totals.get("borrower", ()), *options.not_totals.get("borrower", ())]
    suspects = borrowers.dictionary.filter(worded_like(borrowers.dictionary, MANY_AS_ONE))
    if not (names := [name for name in suspects.to_pylist() if name not in answered]):
        return
    rows = by_row(borrowers, pc.is_in(borrowers.dictionary, pa.array(names)))
    if (count := rows.sum()) > 1:
        cause = (
            f"seems to be a placeholder, as in {count:,} rows in all, and would count as one "
            "borrower that lenders share: give each borrower its own id, leave the rows out, or "
            "list it under `not_totals` if it is a real one"
        )
        choices = (
            {"without": {table.titles["borrower"]: names}},
            {"not_totals": {"borrower": names}},
        )
        table.refuse("borrower", rows, cause, *choices)


def _one_spelling(table: Table, party: str) -> "pd.Categorical[Any]":
    """Merge what differs only in case, spaces or punctuation, and list nearer guesses."""
    names, notes = table.names(party), table.header.log.notes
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
    """A borrower's `name_key`, but a code with a digit and no space keeps its letter case."""
    return f" {name}" if CASED_CODE.fullmatch(name) else name_key(name)


def _examples(table: Table, names: "pd.Categorical[Any]", groups: list[list[int]]) -> str:
    def example(code: int) -> str:
        if table.header.confidential:
            return f"row {table.row_numbers[(names.codes == code).argmax()]}"
        return quote(names.categories[code])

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
    wrong, title = [layer is None for layer in layers], table.titles["maturity"]
    others = column.dictionary.filter(pa.array(wrong, pa.bool_())).to_pylist()
    choices: list[Choice] = [
        {"without": {title: others[:MOST_GUESSES_LISTED]}},
        {"ignore": [title]},
    ]
    if all(map(is_number, others)):
        choices[0] = {"columns": {"term_months": title}}
    elif not any(layers):
        del choices[0]
    table.refuse_names("maturity", wrong, "is neither short nor long", *choices)
    return categorical(renamed(column.indices, pa.array(layers, pa.string())))


def _periods(table: Table) -> "pd.Categorical[Any]":
    dates = read_dates(table, "period")
    frequency = table.header.options.frequency
    months = MONTHS_IN[frequency] if frequency else _months(table, dates)
    if not months:
        cause = "is one of several days in a month, which can be added up by period"
        raise table.fault(
            "period", 0, cause, *either("frequency", "monthly", "quarterly", "yearly")
        )
    if len(dates.days):
        table.header.log.understood.append(f"periods: {FREQUENCIES[months]}")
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
    day, log = dates.days[0].item(), table.header.log
    months = longest_period(months_to_boundary(day))
    log.lone_date = day
    guess = (
        f"the file has one date, {day}, taken as the period {containing(day, months)}; "
        f"if the book is not {FREQUENCIES[months]}, load it with --frequency"
    )
    log.notes.append(Note(guess, Topic.LONE_DATE))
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
