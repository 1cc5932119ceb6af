"""A user's own chart of accounts: formulas that turn a file's columns or items into ours."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Floats, Integers
from monitor.core.formulas import Formula
from monitor.core.names import name_key
from monitor.errors import InputError
from monitor.kinds import ATTRIBUTES, BALANCE_SHEET_AMOUNTS, ITEMS
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import combined_codes
from monitor.sources.cells.numbers import read_numbers, refuse_other_scale
from monitor.sources.cells.rows import is_total, read_table
from monitor.sources.cells.table import Table, listed
from monitor.sources.layouts import Layout, balance_sheets
from monitor.sources.layouts.wide import period_columns, period_label, stacked

OUR_AMOUNTS = (*BALANCE_SHEET_AMOUNTS, *ITEMS)
FILING_KEYS = ("scenario", "bank", "period")
DESCRIPTIONS = ("name", *ATTRIBUTES)
# A single bank leaves out the items that it lacks. When this many all do, the code is wrong.
FILINGS_TO_DOUBT_A_CODE = 10


def formula_columns(header: Header, formulas: Mapping[str, Formula]) -> dict[str, int]:
    """The columns that the formulas read, by the formulas' own names for them."""
    return {
        name: header.column_named(name, f"accounts.{ours}")
        for ours, formula in formulas.items()
        for name in formula.names
    }


def evaluated(formula: Formula, amounts: Mapping[str, Floats], count: int) -> Floats:
    """A blank counts as zero, unless all that the formula reads is blank."""
    result = formula.evaluate({name: np.nan_to_num(amounts[name]) for name in formula.names})
    blank = [np.isnan(amounts[name]) for name in formula.names] or [np.zeros(count, bool)]
    return np.where(np.logical_and.reduce(blank), np.nan, result)


def _applies(header: Header) -> bool:
    if not (header.has("period") or (header.has("item") and period_columns(header))):
        return False
    is_long = header.has("item") and not header.has("total_assets")
    return is_long or bool(header.options.accounts or header.options.add_up)


def _read(header: Header) -> pd.DataFrame:
    """Make a row a filing with the template's columns, and read that as the template."""
    formulas = {ours: Formula(text) for ours, text in header.options.accounts.items()}
    is_long = header.has("item") and not header.has("total_assets")
    table, filings, amounts = (_from_items if is_long else _from_columns)(header, formulas)
    first_rows = np.unique(filings, return_index=True)[1]
    ours = {
        name: evaluated(formula, amounts, len(first_rows)) for name, formula in formulas.items()
    }
    for name in ("total_assets", "equity"):
        if name not in ours:
            raise header.fault(f"no {name!r}: give its formula under `accounts` in the settings")
    keys = [key for key in (*FILING_KEYS, *DESCRIPTIONS) if key in table.keys]
    columns = {key: table.keys[key].take(first_rows) for key in keys}
    columns |= {name: pa.array(values, from_pandas=True) for name, values in ours.items()}
    return balance_sheets.TEMPLATE.read(header.over(columns, table.row_numbers[first_rows]))


def _from_columns(
    header: Header, formulas: dict[str, Formula]
) -> tuple[Table, Integers, dict[str, Floats]]:
    """For a row a filing or branch. Columns that have the template's names need no formula."""
    for ours, column in header.columns(*OUR_AMOUNTS).items():
        formulas.setdefault(ours, Formula(f"`{header.names[column]}`"))
    table = _table(header, formula_columns(header, formulas))
    table, numbers = _without_repeats(table, read_numbers(table))
    filings = _codes(table, FILING_KEYS)
    amounts = {name: _sums(filings, row) for name, row in zip(table.values, numbers, strict=True)}
    return table, filings, amounts


def _from_items(
    header: Header, formulas: dict[str, Formula]
) -> tuple[Table, Integers, dict[str, Floats]]:
    """For a row an item. A name is an item's code, and may end in `/ COLUMN` to choose a column."""
    names = list(dict.fromkeys(name for formula in formulas.values() for name in formula.names))
    sources = {name: _item_and_column(header, name) for name in names}
    table, numbers = _item_table(header, {column for _, column in sources.values()})
    items = table.keys["item"]
    written = items.dictionary.to_pylist()
    for item in written if "value" in numbers else ():
        for ours in (ours for ours in OUR_AMOUNTS if plain(ours) == plain(item)):
            formulas.setdefault(ours, Formula(f"`{item}`"))
            sources[item] = item, "value"
    keys = pd.Index(map(_item_key, written))
    used = keys.isin([_item_key(item) for item, _ in sources.values()])
    header.account.understood.append(f"items: {used.sum():,} of the file's {len(used):,} are used")
    wanted = used[np.asarray(items.indices)]
    table, rows = _without_repeats(table.where(wanted), np.array([*numbers.values()])[:, wanted])
    filings, by_column = _codes(table, FILING_KEYS), dict(zip(numbers, rows, strict=True))
    items = table.keys["item"]
    keys = pd.Index(map(_item_key, items.dictionary.to_pylist()))
    amounts = {}
    for name, (item, column) in sources.items():
        chosen = np.asarray(keys == _item_key(item))[np.asarray(items.indices)]
        amounts[name] = _sums(filings, np.where(chosen, by_column[column], np.nan))
    absent = [repr(item) for item, _ in sources.values() if _item_key(item) not in keys]
    _report_absent(header, absent, filings)
    return table, filings, amounts


def _item_and_column(header: Header, name: str) -> tuple[str, str]:
    item, _, column = name.rpartition("/")
    return (item.strip(), column.strip()) if item and header.has(column) else (name, "value")


def _item_key(item: str) -> str:
    return "/".join(name_key(part.strip()) for part in item.split("/"))


def _item_table(header: Header, columns: set[str]) -> tuple[Table, dict[str, Floats]]:
    """The rows, with a period each, and their numbers by column."""
    if not header.has("period"):
        periods = period_columns(header)
        table = _table(header, periods, "item")
        labels = [period_label(header, column) for column in periods.values()]
        return stacked(table, "period", labels), {"value": read_numbers(table).reshape(-1)}
    values = {name: header.column_named(name, "accounts") for name in sorted(columns - {"value"})}
    if (value := header.find("value" if header.has("value") else "amount")) is not None:
        values["value"] = value
    if "value" not in values and ("value" in columns or not values):
        raise header.fault("no column 'value': if it has another name, give --column value=NAME")
    table = _table(header, values, "item")
    return table, dict(zip(table.values, read_numbers(table), strict=True))


def _table(header: Header, values: Mapping[str, int], *more_keys: str) -> Table:
    keys = header.columns(*FILING_KEYS, *DESCRIPTIONS, *more_keys)
    table = read_table(header, keys, values)
    refuse_other_scale(table)
    return table


def _without_repeats(table: Table, numbers: Floats) -> tuple[Table, Floats]:
    """Rows for one filing and item must be branches, to be added. Their own total is left out."""
    header = table.header
    branches = table.further([header.column_named(n, "add_up") for n in header.options.add_up])
    cells = _codes(table, (*FILING_KEYS, "item"))
    totals = np.zeros(len(table), bool)
    for branch in branches.values():
        totals |= is_total(branch)
    totals &= np.isin(cells, cells[~totals])
    table.note_left_out(totals, "of totals")
    places = combined_codes([cells, *(np.asarray(each.indices) for each in branches.values())])
    if (again := pd.Index(places).duplicated()).any():
        first, second = table.row_numbers[places == places[again.argmax()]][:2]
        cause = f"row {first} and row {second} are for the same bank and period"
        cause += ", and the same item" if "item" in table.keys else ""
        if column := table.differing_column(first, second):
            name = shlex.quote(column)
            cause += f": they differ in {column!r}, so give --only {name}=VALUE or --add-up {name}"
        raise InputError(cause)
    return table.where(~totals), numbers[:, ~totals]


def _codes(table: Table, keys: Sequence[str]) -> Integers:
    """Numbered in the order of their first rows."""
    codes = combined_codes([np.asarray(table.keys[k].indices) for k in keys if k in table.keys])
    return pd.factorize(codes)[0]


def _sums(filings: Integers, values: Floats) -> Floats:
    return np.asarray(pd.Series(values).groupby(filings).sum(min_count=1), np.float64)


def _report_absent(header: Header, items: list[str], filings: Integers) -> None:
    if items:
        cause = f"`accounts` names items that no row has: {listed(items[:10], len(items))}"
        if not len(filings) or filings.max() + 1 >= FILINGS_TO_DOUBT_A_CODE:
            raise InputError(cause)
        header.account.notes.append(f"{cause}; they count as zero")


BALANCE_SHEETS = Layout(
    name="own chart of accounts",
    needs=("bank",),
    optional=("item", "value"),
    recognises=_applies,
    read=_read,
)
