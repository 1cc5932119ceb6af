"""Prices: a column a ticker, a row a ticker and day, or tickers' fields as vendors give them."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import encode_names
from monitor.sources.cells.numbers import MISSING, is_number, read_numbers
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, constant, some
from monitor.sources.layouts import Layout
from monitor.sources.layouts.fields import (
    QUOTE_FIELDS,
    best_columns,
    block_headings,
    field_of,
    fields_row,
    joined_headings,
    stacked_headings,
)
from monitor.sources.layouts.returns import Quotes, returns_frame, undo_splits
from monitor.sources.layouts.wide import (
    Headings,
    blocks_in_turn,
    blocks_of,
    headings_of,
    refuse_repeated_names,
)
from monitor.sources.options import Quotation
from monitor.sources.proposals import Choice, UndeclaredError

PER_CENT = re.compile("(?i)%|pct|percent|day_to_day")
MAY_BE_ADJUSTED = re.compile("(?<!un)adj|ret(?!x)")
VENDOR_PREFIXES = ("TR", "IQ", "P", "FG", "CF")  # Refinitiv's, Capital IQ's and FactSet's
LIKE_TICKER = re.compile("(?!PRC)[A-Z]{1,4}|[a-z]{1,4}")  # PRC is CRSP's close
KNOWN_TICKERS = {"TRI", "RI"}  # which also name a total-return index
DAY_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)(?!\d)")
PRICE = re.compile(r"\d+[.,]\d*[1-9]\d*")
FRENCH_MISSING = (-99.99, -999)
CRSP_MISSING = ("b", "c")


def _has_tickers(header: Header) -> bool:
    """Whether a column holds tickers. RIC and NAME may also be tickers, or label a row of them."""
    column = header.find("ticker")
    if column is None or PRICE.fullmatch(header.cell_below(column)):
        return False
    headings = None if column or header.has("date") else headings_of(header, "date")
    return headings is None


def _quote_columns(header: Header) -> dict[str, int]:
    """The column that best gives a return, by its field, and any factor for a raw close."""
    if given := [field for field in QUOTE_FIELDS if field in header.options.columns]:
        return header.columns(given[0])
    columns: dict[str, int] = {}
    for at in sorted(header.named, key=lambda at: "close" not in plain(header.names[at])):
        if at not in header.set_aside:
            columns.setdefault(field_of(header.names[at]), at)
    best = next((field for field in QUOTE_FIELDS if field in columns), None)
    wanted = (best, "factor") if best == "close" else (best,)
    return {field: columns[field] for field in wanted if field and field in columns}


def _read_by_row(header: Header) -> pd.DataFrame:
    """A row a day, of each stock in turn or of the one that the file is named after."""
    columns, keys = _quote_columns(header), header.columns("date")
    field, column = next(iter(columns.items()))
    refuse_repeated_names(header, [name for name in header.names if name == header.names[column]])
    if _has_tickers(header):
        keys |= header.columns("ticker")
    if "date" not in keys and (headings_of(header, "date") or not _day_of_file(header)):
        keys["date"] = 0
    table = read_table(header, keys, columns)
    if "date" not in keys:
        table = _dated_by_file(table)
    tickers = table.tickers() if "ticker" in keys else constant(_ticker_of_file(header), len(table))
    numbers = read_numbers(table, (*MISSING, *CRSP_MISSING) if field == "return" else MISSING)
    if plain(title := header.names[column]) in ("prc", "dlyprc"):
        numbers[0] = abs(numbers[0])  # CRSP marks the middle of bid and ask with a minus sign.
    quotes, *factors = (Quotes.by_row(table, tickers, row) for row in numbers)
    notes = header.log.notes
    frame = returns_frame(quotes, _quoted_as(header, field, title), notes)
    if factors and (count := undo_splits(frame, factors[0])):
        notes.append(f"adjusted {count:,} of the returns by {table.titles['factor']!r}")
    unknown = (name for name in header.log.unread if not field_of(name))
    better = next((name for name in unknown if MAY_BE_ADJUSTED.search(plain(name))), None)
    if better and field == "close" and "close" not in header.options.columns:
        notes.append(
            f"read {title!r}, and not {better!r}: if that allows for splits and dividends, "
            "choose it with --column adjusted_close=NAME or --column return=NAME"
        )
    return frame


def _quoted_as(header: Header, field: str, title: str = "") -> Quotation:
    stated = header.options.quoted_as
    if field == "log_return":
        return "log-returns"
    if field == "return" and stated == "prices":
        return "percent-returns" if PER_CENT.search(title) else "returns"
    return stated


def _ticker_of_file(header: Header) -> str:
    """The ticker in a file's name: JPM of `jpm.csv`, `JPM (1).csv` or `yahoo_2024_JPM.csv`."""
    stem = header.name_of_file()
    capitals = [word for word in re.split(r"[_ ]", stem) if word.isupper()]
    ticker = capitals[0] if len(capitals) == 1 and not stem.isupper() else stem.upper()
    header.log.understood.append(f"ticker: {ticker}, from the file's name")
    return ticker


def _day_of_file(header: Header) -> str:
    days = DAY_IN_NAME.findall(header.file_stem)
    return "-".join(days[0]) if len(days) == 1 else ""


def _dated_by_file(table: Table) -> Table:
    day, log = _day_of_file(table.header), table.header.log
    log.named_after_file = True
    log.understood.append(f"date: {day}, from the file's name")
    dates = encode_names(pa.chunked_array([pa.repeat(day, len(table))]))
    titles = table.titles | {"date": "the file's name"}
    return replace(table, keys=table.keys | {"date": dates}, titles=titles)


def _is_by_row(header: Header) -> bool:
    if not _has_tickers(header) or not _quote_columns(header):
        return False
    return header.has("date") or bool(_day_of_file(header) or headings_of(header, "date"))


def _are_surely_fields(names: Collection[str]) -> bool:
    """Whether some name is a field that no ticker is spelt like, as LOW and OPEN are."""
    lower = {name.lower() for name in names}
    if {"open", "high", "low"} <= lower or {*"ohlc"} <= lower <= {*"ohlcvtn", "vw"}:
        return True
    if _may_be_fields(names) and not any(map(str.isupper, names)):
        return True
    return any(field_of(name) and not LIKE_TICKER.fullmatch(name) for name in names)


def _may_be_fields(names: Collection[str]) -> bool:
    quotes = [name for name in names if field_of(name) in QUOTE_FIELDS]
    return all(map(field_of, names)) and not {*quotes} <= KNOWN_TICKERS


def _headings(header: Header) -> Headings | None:
    headings = headings_of(header, "date")
    return None if not headings or any(map(_has_tickers, headings.rows)) else headings


def _locate_fields(header: Header) -> Header | None:
    if header.options.columns.keys() & QUOTE_FIELDS:
        return header if header.has("date") or headings_of(header, "date") else None
    headings = _headings(header)
    if not headings:
        return None
    return fields_row(headings, lambda names: _are_surely_fields(names) or _may_be_fields(names))


def _read_fields(header: Header) -> pd.DataFrame:
    """Under a row of fields, which are one stock's unless another row gives tickers."""
    if header.options.columns.keys() & QUOTE_FIELDS or not (headings := _headings(header)):
        return _read_by_row(header)
    if stacked := stacked_headings(headings, header):
        columns, field = best_columns(header, stacked)
        name, stem = next(iter(columns)), header.file_stem
        # WREN.csv holds WREN, whether it says WREN GY Equity or Wren Holdings.
        if len(columns) == 1 and " " in name and (stem.isupper() or name.startswith(stem.upper())):
            columns = {_ticker_of_file(header): columns[name]}
        return _returns(headings.read(header, columns), _quoted_as(header, field))
    names = headings.names(header)
    fields = [name for name in names.values() if field_of(name)]
    numeric = [names[at] for at in names if any(map(is_number, header.first_cells(at)))]
    others = [name for name in numeric if name not in fields]
    is_one_stock = not others or (len(fields) > 1 and not all(len(name) <= 4 for name in fields))
    if is_one_stock and _quote_columns(header):
        return _read_by_row(header)
    if not others:
        raise header.fault(f"no column 'close' among {some(fields)}")
    quotes = [name for name in fields if field_of(name) in QUOTE_FIELDS]
    choices: list[Choice] = [{"columns": {"close": (quotes or sorted(others))[0]}}]
    if fields:
        choices.insert(int(bool(quotes) and len(others) == 1), {"ignore": fields})
    is_id = header.cell_below(header.names.index(others[0])).isdecimal()
    if is_id and numeric[:2] == [others[0], *quotes[:1]]:
        choices.insert(0, {"columns": {"ticker": others[0]}})
    cause = f"the columns {some([*names.values()])} may be several stocks, or one stock's fields"
    raise UndeclaredError(f"row {header.row + 1}: {cause}", *choices, {"layout": TEMPLATE.name})


def _locate_tickers(header: Header) -> Header | None:
    headings = _headings(header)
    if not headings or header.options.columns.keys() & QUOTE_FIELDS:
        return None
    is_declared = header.options.layout == TEMPLATE.name
    return (
        headings.names_row if is_declared or not fields_row(headings, _are_surely_fields) else None
    )


def _read_tickers(header: Header) -> pd.DataFrame:
    """Under a row of tickers, each of which may have its field joined to it."""
    headings = _headings(header)
    assert headings
    if header.names[:1] == [""] and "Weighted Returns" in header.text_above():
        return _read_french(headings.read_by_names(header))
    if header.options.layout or not (joined := joined_headings(headings.names(header))):
        return _returns(headings.read_by_names(header), header.options.quoted_as)
    columns, field = best_columns(header, joined)
    if len(columns) == 1 and next(iter(columns)) in VENDOR_PREFIXES:
        columns = {_ticker_of_file(header): columns.popitem()[1]}
    quoted_as = _quoted_as(header, field, header.names[min(columns.values())])
    return _returns(headings.read(header, columns), quoted_as)


def _read_french(table: Table) -> pd.DataFrame:
    """Only the first of Kenneth French's tables, which is weighted by value."""
    table = table.where(table.row_numbers == table.row_numbers[:1] + np.arange(len(table)))
    table.header.log.notes[:] = ["read only the first table, of value-weighted returns"]
    return _returns(table, "percent-returns", FRENCH_MISSING)


def _returns(table: Table, quoted_as: Quotation, missing: Collection[float] = ()) -> pd.DataFrame:
    """From a table with a column a ticker."""
    tickers, values = [name.upper() for name in table.values], read_numbers(table)
    refuse_repeated_names(table.header, tickers)
    for mark in missing:
        values[values == mark] = np.nan
    quotes, notes = Quotes.by_column(table, tickers, values), table.header.log.notes
    del table, values
    pa.default_memory_pool().release_unused()  # The text is as large as the frame to come.
    return returns_frame(quotes, quoted_as, notes)


def _read_blocks(header: Header) -> pd.DataFrame:
    """Bloomberg's and Refinitiv's spreadsheet functions give each stock its own dates."""
    columns, field = best_columns(header, block_headings(header))
    return _read_by_row(blocks_in_turn(header, columns, "ticker", "date", field))


TEMPLATE = Layout(name="one column a ticker", locate=_locate_tickers, read=_read_tickers)
LAYOUTS = (
    TEMPLATE,
    Layout(name="one column a field", locate=_locate_fields, read=_read_fields),
    Layout(name="tables side by side", recognises=lambda h: bool(blocks_of(h)), read=_read_blocks),
    Layout(
        name="one row a ticker and day",
        needs=("ticker",),
        optional=("date", *QUOTE_FIELDS),
        recognises=_is_by_row,
        read=_read_by_row,
    ),
)
