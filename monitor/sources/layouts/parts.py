"""One table of balance sheets, brought to a row a filing. It may hold only a part of each.

It has a column for each amount, a row for each item, or a column for each amount and period.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Floats
from monitor.core.names import name_key
from monitor.kinds import ATTRIBUTES, COLUMNS, Kind
from monitor.sources.cells.dates import (
    Dates,
    date_in_name,
    is_date,
    month_numbers,
    read_dates,
    starts_month,
)
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import combined_codes
from monitor.sources.cells.numbers import (
    is_number,
    number_columns,
    read_numbers,
    refuse_other_scale,
)
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, some
from monitor.sources.layouts import Layout, Part
from monitor.sources.layouts.accounts import OUR_AMOUNTS, amounts_by_name, names_read
from monitor.sources.layouts.wide import period_columns, period_label, stacked
from monitor.sources.presets import presets_of, with_preset
from monitor.sources.totals import total_rows

FILING_KEYS = ("scenario", "bank", "period")
DESCRIPTIONS = ("name", *ATTRIBUTES)
RESERVED = {*FILING_KEYS, *DESCRIPTIONS, "source", "known_from", "date", "year", "quarter", "month"}
PERIOD_BESIDE_ITEM = [
    re.compile(
        r"(?P<item>.*?\w\W*?)[\W_]*?(?<!\d)(?P<period>(q[1-4] ?|fy ?)?\d[\dq./ -]{3,})\W?", re.I
    ),
    re.compile(r"(?P<period>\d{4}(q[1-4])?)[\W_]+(?P<item>.+)", re.I),
]


def _read(header: Header) -> Part | pd.DataFrame:
    """The table's amounts under the names that the settings use; if none, an empty frame."""
    options, is_long = header.options, _is_long(header)
    keys = header.columns(*FILING_KEYS, *DESCRIPTIONS, *["item"] * is_long)
    columns = _value_columns(header) if is_long else _amount_columns(header)
    if not columns and keys.keys().isdisjoint(DESCRIPTIONS):
        header.log.notes.append("it holds nothing that the settings name")
        return pd.DataFrame(columns=COLUMNS[Kind.BALANCE_SHEETS])
    periods = list(dict.fromkeys(period for _, period in columns))
    values = {f"{name} {period}".strip(): at for (name, period), at in columns.items()}
    is_plain = not (is_long or any(periods) or options.add_up or "total_assets" in options.accounts)
    further = _own_columns(header, {*keys.values(), *values.values()}) if is_plain else {}
    # A publisher's second row may hold dashes or captions.
    is_caption = [not any(map(is_number, row)) for row in header.rows_below[:1]]
    table = read_table(header, keys, values | further, skip=bool(options.needs) * sum(is_caption))
    refuse_other_scale(table)
    table = number_columns(table, list(further))
    amounts = dict(zip(table.values, read_numbers(table), strict=True))
    table = replace(table, values={})
    if any(periods):
        blank = np.full(len(table), np.nan)
        amounts = {
            name: np.concatenate([amounts.get(f"{name} {period}", blank) for period in periods])
            for name, _ in columns
        }
        filed = np.asarray(~np.isnan([*amounts.values()]).all(axis=0))
        table = stacked(table, "period", periods).where(filed)
        amounts = {name: numbers[filed] for name, numbers in amounts.items()}
    elif "period" not in keys:
        table = stacked(table, "period", [_period_of(header)])
    if options.period and ("period" in keys or any(periods)):
        raise header.fault("the file gives its own periods, so leave out the option `period`")
    if is_long or options.add_up:
        table, amounts = _by_filing(table, amounts)
    elif not any(periods):
        _note_unnamed(header, "columns", header.log.unread)
    dates = _dates(table)
    labels = dates.labels(1 if options.source == "template" and _is_monthly(table, dates) else 3)
    return Part(table=table, amounts=amounts, dates=dates, periods=labels)


def _fits(header: Header) -> bool:
    """Whether it has a period, and something that is read or the columns of a preset."""
    if header.options.needs and header.has("period", *header.options.needs):
        return True
    columns = _value_columns(header) if _is_long(header) else _amount_columns(header)
    is_dated = header.has("period") or any(period for _, period in columns) or _period_of(header)
    describes = header.has("period") and any(map(header.has, DESCRIPTIONS))
    return bool(is_dated and (columns or describes or header.options.needs))


def _is_long(header: Header) -> bool:
    return header.has("item") and not header.has("total_assets")


def _names_to_read(header: Header) -> list[str]:
    return [*names_read(header.options), *amounts_by_name(header.options)]


def _amount_columns(header: Header) -> dict[tuple[str, str], int]:
    """By name and period. The period is empty, unless a column's title gives it."""
    wanted, titles = _names_to_read(header), {*map(plain, header.names)}
    columns = header.columns(*(name for name in wanted if name in OUR_AMOUNTS))
    for name in (name for name in wanted if name not in columns):
        # Without its punctuation, the code 1.10 would be 11.0.
        if plain(name) in titles and (not plain(name).isdecimal() or name in header.names):
            columns[name] = header.column_named(name, "accounts")
    if columns or header.has("period"):
        return {(name, ""): column for name, column in columns.items()}
    names = {plain(next(iter(header.given(name)), name)): name for name in wanted}
    wide: dict[tuple[str, str], int] = {}
    for column, form in product(header.named, PERIOD_BESIDE_ITEM):
        title = form.fullmatch(header.names[column])
        if title and plain(title["item"]) in names and is_date(title["period"]):
            wide[names[plain(title["item"])], title["period"]] = header.column_named(
                title[0], "accounts"
            )
    return wide


def _value_columns(header: Header) -> dict[tuple[str, str], int]:
    """Likewise, for a row an item. A formula may name `ITEM / COLUMN` to choose a column."""
    if not header.has("period") and (across := period_columns(header)):
        return {("value", period_label(header, at)): at for at in across.values()}
    chosen = {_item_and_column(header, name)[1] for name in _names_to_read(header)} - {"value"}
    columns = {name: header.column_named(name, "accounts") for name in sorted(chosen)}
    if (value := header.find("value" if header.has("value") else "amount")) is not None:
        columns["value"] = value
    return {(name, ""): column for name, column in columns.items()}


def _own_columns(header: Header, taken: set[int]) -> dict[str, int]:
    """A template's further columns, under names that a formula can use: `FX loans` is fx_loans."""
    further: dict[str, int] = {}
    for column in header.named:
        name = re.sub(r"\W+", "_", header.title(column).casefold()).strip("_")
        if name and column not in taken and name not in (*RESERVED, *OUR_AMOUNTS):
            further[name if name not in further else f"{name}_{column + 1}"] = column
    return further


def _period_of(header: Header) -> str:
    """That of a table with no column for it: from the options, its sheet's name or its file's."""
    day_after = header.options.dated_day_after
    named = (date_in_name(name, opens=day_after) for name in (header.sheet.name, header.file_stem))
    return header.options.period or next(filter(None, named), "")


def _item_and_column(header: Header, name: str) -> tuple[str, str]:
    item, _, column = name.rpartition("/")
    return (item.strip(), column.strip()) if item and header.has(column) else (name, "value")


def _item_key(item: str) -> str:
    return "/".join(name_key(part.replace("_", " ").strip()) for part in item.split("/"))


def _by_filing(table: Table, numbers: dict[str, Floats]) -> tuple[Table, dict[str, Floats]]:
    """Put each filing's items side by side, and add up its rows over the columns of `add_up`."""
    header, items = table.header, np.zeros(len(table), np.intp)
    sources = {name: (0, name) for name in numbers}  # the code of its item, and its column
    if "item" in table.keys:
        written = table.keys["item"].dictionary.to_pylist()
        codes, keys = pd.factorize(pd.Index(map(_item_key, written)))
        pairs = {name: _item_and_column(header, name) for name in _names_to_read(header)}
        sources = {
            name: (keys.tolist().index(_item_key(item)), column)
            for name, (item, column) in pairs.items()
            if _item_key(item) in keys and column in numbers
        }
        is_used = np.isin(codes, [item for item, _ in sources.values()])
        _note_unnamed(header, "items", np.array(written, object)[~is_used])
        items = np.where(is_used, codes, -1)[np.asarray(table.keys["item"].indices)]
    used = items >= 0
    table, items = table.where(used), items[used]
    numbers = {name: values[used] for name, values in numbers.items()}
    key_codes = [np.asarray(table.keys[key].indices) for key in FILING_KEYS if key in table.keys]
    filings = pd.factorize(combined_codes(key_codes))[0]
    cells = combined_codes([filings, items])
    branches = table.further(
        [header.column_named(name, "add_up") for name in header.options.add_up]
    )
    branch_codes = {title: np.asarray(branch.indices) for title, branch in branches.items()}
    places = combined_codes([cells, *branch_codes.values()])
    if (again := pd.Index(places).duplicated()).any():
        first, second = table.row_numbers[places == places[again.argmax()]][:2]
        cause = f"row {first} and row {second} are for the same bank and period"
        raise table.conflict(cause + ", and the same item" * ("item" in table.keys), first, second)
    counted, sizes = np.ones(len(table), bool), np.nansum(np.abs([*numbers.values()]), axis=0)
    for title, branch in branches.items():
        sums = combined_codes([cells, *(at for name, at in branch_codes.items() if name != title)])
        counted &= ~total_rows(table, title, branch, sums, sizes)
    is_first, amounts = ~pd.Index(filings).duplicated(), {}
    for name, (item, column) in sources.items():
        rows = np.flatnonzero(counted & (items == item) & ~np.isnan(numbers[column]))
        totals = np.bincount(filings[rows], numbers[column][rows], is_first.sum())
        amounts[name] = np.where(np.bincount(filings[rows], None, len(totals)), totals, np.nan)
    return table.where(is_first), amounts


def _note_unnamed(header: Header, what: str, names: Iterable[str]) -> None:
    """List what a user's mapping neither reads nor ignores, so that a new column is noticed."""
    options, ignored = header.options, {*map(plain, header.options.ignore)}
    is_own = "total_assets" in options.accounts and not options.needs
    if is_own and (new := [name for name in names if plain(name) not in ignored]):
        header.log.notes.append(
            f"{what} that the settings do not name are not read: {some(new)}; "
            "give them a formula under `accounts`, or list them under `ignore`"
        )


def _dates(table: Table) -> Dates:
    """Each row's date. One that stands for the day before is moved back to that day's month."""
    dates = read_dates(table, "period")
    firsts = starts_month(dates.days) & (dates.months <= 1)
    table.header.log.dated_on_firsts = bool(firsts.all())
    if not table.header.options.dated_day_after:
        return dates
    table.refuse_names("period", ~firsts, "is not the first of a month, as `dated_day_after` says")
    return replace(dates, days=dates.days - np.timedelta64(1, "D"), months=0 * dates.months)


def _is_monthly(table: Table, dates: Dates) -> bool:
    """Whether the dates stand for months. Financial quarters may end in any month."""
    if frequency := table.header.options.frequency:
        return frequency == "monthly"
    months = month_numbers(dates.days)
    if (dates.months > 1).any() or not len(months):
        return False
    if len(np.unique(months % 3)) > 1:
        filed = np.unique(
            np.asarray(table.keys["bank"].indices, np.int64) * 2**20 + months[dates.codes]
        )
        return bool((np.diff(filed) < 3).any())
    opens_quarter = months[0] % 3 == 0 and not dates.months[0] and starts_month(dates.days).all()
    if np.ptp(months) or months[0] % 3 == 2 or opens_quarter:
        return False
    table.header.log.notes.append(
        "its one date ends no calendar quarter, and is read as a month; "
        "if the filings are quarterly, give --frequency quarterly"
    )
    return True


def _read_one_company(header: Header) -> Part | pd.DataFrame:
    """Read one company's download.

    An FR Y-9C has a row an item, with its bank and date among them, and none for a blank.
    """
    rows = read_table(header, header.columns("ItemName"), header.columns("Value"))
    items = map(str.upper, rows.keys["ItemName"].to_pylist())
    cells = dict(zip(items, rows.values["Value"].cast(pa.string()).to_pylist(), strict=True))
    keys = {"RSSD9001": "ID_RSSD", "RSSD9999": "REPORT DATE", "RSSD9017": "INSTITUTION NAME"}
    codes = [*keys, *names_read(presets_of(Kind.BALANCE_SHEETS)["fr-y9c"])]
    columns = {code: pa.array([cells.get(keys.get(code, code))], pa.string()) for code in codes}
    as_bulk = header.over(columns, np.array([header.row + 1], np.int32))
    return _read(with_preset(as_bulk, Kind.BALANCE_SHEETS))


LAYOUTS = (
    Layout(name="FR Y-9C of one company", needs=("ItemName", "Value"), read=_read_one_company),
    Layout(
        name="balance sheets",
        needs=("bank",),
        optional=(*FILING_KEYS, *DESCRIPTIONS, *OUR_AMOUNTS, "item", "value"),
        recognises=_fits,
        read=_read,
    ),
)
