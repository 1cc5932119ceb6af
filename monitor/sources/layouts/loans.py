"""The loans template: a row a loan and period, or a row a loan with one column a period."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from monitor.core.periods import containing
from monitor.sources.cells.dates import (
    FREQUENCIES,
    LONE_DATE,
    MONTHS_IN,
    Dates,
    is_date,
    longest_period,
    month_step,
    months_to_boundary,
    read_dates,
    stated_months,
)
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import categorical, encoded, renamed, spelt_alike
from monitor.sources.cells.numbers import read_numbers
from monitor.sources.cells.rows import named_total, read_table
from monitor.sources.cells.table import Mask, Table, constant
from monitor.sources.layouts.layout import Layout

Numbers = NDArray[np.float64]  # (columns, rows), with the term in months last

# A word such as "n/a" may hide a real exposure, so few spellings count as an empty amount.
EMPTY_AMOUNTS = ("", "-", "na", "null")
MATURITIES = {"": "", "short": "short", "shortterm": "short", "long": "long", "longterm": "long"}
LONGEST_SHORT_TERM_MONTHS = 12


def _read_long(header: Header) -> pd.DataFrame:
    keys = header.columns("period", "lender", "borrower", "maturity")
    table = read_table(header, keys, {**header.columns("amount"), **_term_column(header)})
    numbers = _not_negative(table)
    empty = np.isnan(numbers[0])
    table.note_left_out(empty, "with an empty amount")
    table, numbers = _without(empty | _subtotals(table, numbers[:1]), table, numbers)
    columns = {"period": _periods(table), **_parties(table, numbers), "amount": numbers[0]}
    return pd.DataFrame(columns, copy=False)


def _read_wide(header: Header) -> pd.DataFrame:
    dated = {f"{header.names[at]} ({at + 1})": at for at in _period_columns(header)}
    periods = _header_periods(header)
    keys = header.columns("lender", "borrower", "maturity")
    table = read_table(header, keys, {**dated, **_term_column(header)})
    numbers = _not_negative(table)
    table, numbers = _without(_subtotals(table, numbers[: len(dated)]), table, numbers)
    filled = ~np.isnan(numbers[: len(dated)])
    if empty := int((~filled).sum()):
        header.account.notes.append(f"left out {empty:,} empty amounts")
    column, row = np.nonzero(filled)
    parties = {name: values[row] for name, values in _parties(table, numbers).items()}
    return pd.DataFrame({"period": periods[column], **parties, "amount": numbers[column, row]})


def _without(rows: Mask, table: Table, numbers: Numbers) -> tuple[Table, Numbers]:
    return (table.where(~rows), numbers[:, ~rows]) if rows.any() else (table, numbers)


def _subtotals(table: Table, amounts: Numbers) -> Mask:
    """Rows of a party named Total that always add up the others. An oil company's do not."""
    found = np.zeros(len(table), bool)
    for party, other in (("borrower", "lender"), ("lender", "borrower")):
        if (named := named_total(table, party)).any():
            groups = [
                np.asarray(table.keys[k].indices) for k in (other, "period") if k in table.keys
            ]
            sums = pd.DataFrame(amounts.T).groupby(groups).transform("sum").to_numpy()
            if np.allclose(sums[named], 2 * np.nan_to_num(amounts.T[named]), 1e-3):
                found |= named
    table.note_left_out(found, "of totals")
    return found


def _period_columns(header: Header) -> list[int]:
    return [column for column in header.named if is_date(header.names[column])]


def _header_periods(header: Header) -> "pd.Categorical[Any]":
    names = [header.names[column] for column in _period_columns(header)]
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


def _not_negative(table: Table) -> Numbers:
    numbers = read_numbers(table, EMPTY_AMOUNTS)
    for name, column in zip(table.values, numbers, strict=True):
        table.refuse(name, column < 0, "is negative")
    return numbers


def _parties(table: Table, numbers: Numbers) -> "dict[str, pd.Categorical[Any]]":
    lender, borrower = spelt_alike(table.names("lender")), table.names("borrower")
    return {"lender": lender, "borrower": borrower, "maturity": _maturities(table, numbers)}


def _maturities(table: Table, numbers: Numbers) -> "pd.Categorical[Any]":
    if "term_months" in table.values:
        terms = numbers[-1]
        codes = (terms >= 0).astype(np.int8) + (terms > LONGEST_SHORT_TERM_MONTHS)
        return categorical(renamed(codes, pa.array(["", "short", "long"])))
    if "maturity" not in table.keys:
        return constant("", len(table))
    column = table.keys["maturity"]
    layers = [MATURITIES.get(plain(name)) for name in column.dictionary.to_pylist()]
    advice = f"for months, give --column term_months={table.titles['maturity']}"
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


LONG = Layout(
    name="loans template",
    needs=("period", "lender", "borrower", "amount"),
    optional=("maturity", "term_months"),
    read=_read_long,
)
WIDE = Layout(
    name="loans with one column a period",
    needs=("lender", "borrower"),
    optional=("maturity", "term_months"),
    recognises=lambda header: bool(_period_columns(header)),
    read=_read_wide,
)
