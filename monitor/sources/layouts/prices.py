"""Prices: a column a ticker, a row a ticker and day, or a file a ticker as vendors give it.

Vendors head a column with its ticker, its field or both, in one cell or in several rows.
"""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import encoded, tidy
from monitor.sources.cells.numbers import MISSING, is_number, read_numbers
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, constant, listed, shown
from monitor.sources.layouts import Layout
from monitor.sources.layouts.fields import (
    FEWEST_TO_COMPARE,
    LONGEST_TICKER_LIKE,
    QUOTE_FIELDS,
    Heading,
    are_fields,
    best_columns,
    computed_columns,
    field_of,
    refuse_one_stock,
    refuse_volumes,
    split_names,
)
from monitor.sources.layouts.returns import Quotes, returns_frame, undo_splits
from monitor.sources.layouts.wide import (
    blocks_in_turn,
    blocks_of,
    heads_dates,
    heads_unnamed_dates,
    name_above,
    refuse_repeated_names,
    wide_table,
)
from monitor.sources.options import Quotation

PER_CENT = re.compile("(?i)%|pct|percent|day_to_day")
MAY_BE_ADJUSTED = re.compile("(?<!un)adj|ret(?!x)")
VENDOR_PREFIXES = ("TR", "IQ", "P", "FG", "CF")  # Refinitiv's, Capital IQ's and FactSet's
# What the first cell of a row of tickers says, the most telling first.
TICKER_LABELS = ("ticker", "tickers", "symbol", "symbols", "code", "ric", "security", "name")
DAY_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)(?!\d)")
PRICE = re.compile(r"\d+[.,]\d*[1-9]\d*")
MOST_FIELDS = 12  # of one stock, in a table that does not name them all
FRENCH_MISSING = (-99.99, -999)
CRSP_MISSING = ("b", "c")


# A row a day: of one stock, or of each stock in turn.


def _has_tickers(header: Header) -> bool:
    """RIC and NAME may head a column of tickers, or be tickers with prices below them."""
    column = header.find("ticker")
    return column is not None and not PRICE.fullmatch(header.cell_below(column))


def _quote_columns(header: Header) -> dict[str, int]:
    """The columns that can give a return, by field and the best first. The options' come alone."""
    if given := [field for field in QUOTE_FIELDS if field in header.options.columns]:
        return header.columns(given[0])
    fields = {at: field_of(header.names[at]) for at in header.named if at not in header.set_aside}
    known, beside_date = sum(map(bool, fields.values())), len(fields) - 1
    mostly_fields = known >= min(beside_date, max(beside_date / 2, 2)) or _has_tickers(header)
    columns: dict[str, int] = {}
    for at in sorted(fields, key=lambda at: "close" not in plain(header.names[at])):
        if mostly_fields or len(header.names[at]) > LONGEST_TICKER_LIKE:
            columns.setdefault(fields[at], at)
    return {field: columns[field] for field in QUOTE_FIELDS if field in columns}


def _read_long(header: Header) -> pd.DataFrame:
    columns = _quote_columns(header)
    best = next(iter(columns))
    read = {best: columns[best]}
    if best == "return" and "close" in columns:
        read["close"] = columns["close"]
    factors = [at for at in header.named if field_of(header.names[at]) == "factor"]
    if best == "close" and (factors := [at for at in factors if at not in header.set_aside]):
        read["factor"] = factors[0]
    refuse_repeated_names(header, [n for n in header.names if n == header.names[columns[best]]])
    keys = header.columns("date", "ticker")
    if not header.has("date") and _first_dated_row(header):
        keys["date"] = 0
    table = read_table(header, keys, read)
    if "date" not in table.keys:
        table = _dated_by_file(table)
    tickers = (
        table.tickers() if "ticker" in table.keys else constant(_ticker_of_file(header), len(table))
    )
    numbers = read_numbers(table, (*MISSING, *CRSP_MISSING) if best == "return" else MISSING)
    if "close" in read and plain(table.titles["close"]) in ("prc", "dlyprc"):
        # CRSP marks a price that is the middle of bid and ask with a minus sign.
        numbers[[*read].index("close")] = abs(numbers[[*read].index("close")])
    quotes, *beside = (Quotes.by_row(table, tickers, row) for row in numbers)
    quoted_as = _quoted_as(header, best, table.titles[best])
    if best == "return" and beside and header.options.quoted_as == "prices":
        quoted_as = _unit_of_returns(table, quotes, beside[0]) or quoted_as
    _note_unread(table, best)
    frame = returns_frame(quotes, quoted_as, header.account.notes)
    if "factor" in read and (count := undo_splits(frame, beside[0])):
        header.account.notes.append(
            f"adjusted {count:,} of the returns by {table.titles['factor']!r}"
        )
    return frame


def _note_unread(table: Table, field: str) -> None:
    """Columns that are no known field may be better prices or, beside one stock, other stocks."""
    header, title = table.header, table.titles[field]
    if header.options.columns.keys() & QUOTE_FIELDS:
        return
    numeric = [at for at in table.unread_columns() if any(map(is_number, header.first_cells(at)))]
    unknown = [header.names[at] for at in numeric if not field_of(header.names[at])]
    better = [name for name in unknown if MAY_BE_ADJUSTED.search(plain(name))]
    if better and field == "close":
        header.account.notes.append(
            f"read {title!r}, and not {better[0]!r}: if that allows for splits and dividends, "
            "choose it with --column adjusted_close=NAME or --column return=NAME"
        )
    elif len(unknown) == len(numeric) > 0 and "ticker" not in table.keys:
        header.account.notes.append(
            f"read one stock from {title!r}, and left out "
            f"{listed([*map(shown, unknown[:10])], len(unknown))}: if those are stocks, give "
            f"--ignore {shlex.quote(title)}"
        )


def _quoted_as(header: Header, field: str, title: str = "") -> Quotation:
    stated = header.options.quoted_as
    if field == "log_return":
        return "log-returns"
    if field == "return" and stated == "prices":
        return "percent-returns" if PER_CENT.search(title) else "returns"
    return stated


def _unit_of_returns(table: Table, returns: Quotes, prices: Quotes) -> Quotation | None:
    """Fractions or per cent, whichever agrees with the prices beside them on most days."""
    returned, priced = (each.series().iloc[:10_000] for each in (returns, prices))
    moves = priced.groupby(level=0).pct_change()
    ratios = (returned / moves[moves.abs().between(0.002, 0.2)]).dropna()
    fractions, percents = (ratios.between(0.7 * unit, 1.3 * unit).sum() for unit in (1, 100))
    if len(ratios) >= FEWEST_TO_COMPARE and 2 * max(fractions, percents) < len(ratios):
        names = table.titles["return"], table.titles["close"]
        raise table.header.fault(
            f"the columns {names[0]!r} and {names[1]!r} disagree on most days: choose one with "
            f"--column return={names[0]} or --column close={names[1]}"
        )
    if percents == fractions:
        return None
    return "percent-returns" if percents > fractions else "returns"


def _ticker_of_file(header: Header) -> str:
    """`JPM.csv`, `jpm.csv`, `JPM (1).csv` and `yahoo_2024_JPM.csv` are all JPM."""
    stem = header.name_of_file()
    capitals = [word for word in re.split(r"[_ ]", stem) if word.isupper()]
    ticker = capitals[0] if len(capitals) == 1 and not stem.isupper() else stem.upper()
    header.account.understood.append(f"ticker: {ticker}, from the file's name")
    return ticker


def _is_one_day(header: Header) -> bool:
    is_named = len(DAY_IN_NAME.findall(header.file_stem)) == 1
    return is_named and not _first_dated_row(header) and bool(_quote_columns(header))


def _dated_by_file(table: Table) -> Table:
    day = "-".join(DAY_IN_NAME.findall(table.header.name_of_file())[0])
    table.header.account.understood.append(f"date: {day}, from the file's name")
    dates = encoded(pa.chunked_array([pa.repeat(day, len(table))]))
    return replace(
        table, keys=table.keys | {"date": dates}, titles=table.titles | {"date": "the file's name"}
    )


# A column a ticker, or a ticker and field.


def _read_wide(header: Header) -> pd.DataFrame:
    return _read_by_names(wide_table(header, "date", date_column=header.find("date") or 0))


def _read_by_names(table: Table) -> pd.DataFrame:
    header, names = table.header, list(table.values)
    if headings := split_names(names):
        chosen, field = best_columns(header, headings)
        if len(chosen) == 1 and next(iter(chosen)) in VENDOR_PREFIXES:
            chosen = {_ticker_of_file(header): chosen.popitem()[1]}
        values = {ticker: table.values[names[at]] for ticker, at in chosen.items()}
        titles = table.titles | {ticker: names[at] for ticker, at in chosen.items()}
        table = replace(table, values=values, titles=titles)
        quotes, quoted_as = _column_quotes(table), _quoted_as(header, field, titles[min(chosen)])
    else:
        quotes, quoted_as = _column_quotes(table), header.options.quoted_as
    del table
    pa.default_memory_pool().release_unused()  # The text is as large as the frame to come.
    return returns_frame(quotes, quoted_as, header.account.notes)


def _column_quotes(table: Table, missing: Iterable[float] = ()) -> Quotes:
    tickers, values = [name.upper() for name in table.values], read_numbers(table)
    refuse_repeated_names(table.header, tickers)
    for mark in missing:
        values[values == mark] = np.nan
    refuse_volumes(table, values)
    if 1 < len(tickers) <= MOST_FIELDS:
        refuse_one_stock(table, values)
    if (computed := computed_columns(values)).any():
        names = ", ".join(map(shown, compress(table.values, computed)))
        table.header.account.notes.append(f"left out {names}: a count, sum or mean, and no stock")
        values[computed] = np.nan
    return Quotes.by_column(table, tickers, values)


# Several rows of headings, with the dates down the first column.


def _first_dated_row(header: Header) -> int:
    """Counted from 0, and 0 if no row soon below the header starts with a date."""
    rows = enumerate(header.sheet.head[header.row + 1 :], start=header.row + 1)
    return next((number for number, row in rows if row and is_date(tidy(row[0]))), 0)


def _rows_of_headings(header: Header) -> list[Header]:
    rows = (replace(header, row=row) for row in range(_first_dated_row(header)))
    return [row for row in rows if row.named not in ([], [0])]


def _label_rank(row: Header) -> int:
    label = plain(row.title(0))
    return TICKER_LABELS.index(label) if label in TICKER_LABELS else len(TICKER_LABELS)


def _stacked_headings(header: Header) -> dict[int, Heading]:
    """Each column's heading, if the header is a row of fields and another row has the tickers."""
    names = {at: header.names[at] for at in header.named if at}
    fields = [field_of(name) for name in names.values()]
    if not are_fields(fields) or header.has("ticker") or header.options.columns:
        return {}
    # Beside `Date,Open,Close`, a row without a label could as well hold units.
    needs_tickers = len({*names.values()}) < len(names) or not header.title(0)
    nearest = sorted(_rows_of_headings(header), key=lambda row: abs(row.row - header.row))
    for row in sorted(nearest, key=_label_rank):
        # A ticker stands over each of its fields, or only over the first.
        cells = pd.Series([row.title(at) or None for at in names], dtype="str").ffill()
        tickers = cells.fillna("").tolist()
        is_distinct = all(tickers) and len({*zip(tickers, names.values(), strict=True)}) == len(
            names
        )
        may_be_tickers = needs_tickers and not row.title(0) and [*map(field_of, tickers)] != fields
        if is_distinct and (_label_rank(row) < len(TICKER_LABELS) or may_be_tickers):
            return dict(zip(names, zip(tickers, fields, strict=True), strict=True))
    return {}


def _read_stacked(header: Header) -> pd.DataFrame:
    columns, field = best_columns(header, _stacked_headings(header))
    if len(columns) == 1:  # WREN.csv holds WREN, whether it says WREN GY Equity or Wren Holdings.
        ((name, at),) = columns.items()
        if " " in name and (
            header.file_stem.isupper() or name.startswith(header.file_stem.upper())
        ):
            columns = {_ticker_of_file(header): at}
    table = read_table(header, {"date": 0}, columns, skip=_first_dated_row(header) - header.row - 1)
    return returns_frame(_column_quotes(table), _quoted_as(header, field), header.account.notes)


def _is_labelled(header: Header) -> bool:
    """Whether this row best names the tickers, and no row below it heads the dates and columns."""
    if _label_rank(header) == len(TICKER_LABELS) or header.has("date"):
        return False
    rows = _rows_of_headings(header)
    # A row of names describes the tickers above it, where a row of codes would replace them.
    first = 0 if plain(header.title(0)) == "name" else header.row
    full = (row for row in rows if row.row > header.row or len(row.named) >= len(header.named))
    if any(row.row >= first and row.has("date") for row in full):
        return False
    return bool(rows) and min(rows, key=_label_rank).row == header.row


def _read_labelled(header: Header) -> pd.DataFrame:
    skip = _first_dated_row(header) - header.row - 1
    return _read_by_names(wide_table(header, "date", date_column=0, skip=skip))


def _read_blocks(header: Header) -> pd.DataFrame:
    """Bloomberg's and Refinitiv's spreadsheet functions give each stock its own dates."""
    headings, dates = {}, {}
    for block in blocks_of(header):
        for at in (at for at in block[1:] if header.names[at]):
            field, dates[at] = field_of(header.names[at]), block.start
            is_field = field and name_above(header, block)
            headings[at] = (
                (name_above(header, block), field) if is_field else (header.names[at], "close")
            )
    columns, field = best_columns(header, headings)
    chosen = [(ticker, dates[at], at) for ticker, at in columns.items()]
    return _read_long(blocks_in_turn(header, chosen, "ticker", "date", field))


def _read_french(header: Header) -> pd.DataFrame:
    """Only the first of the file's tables, which is weighted by value."""
    table = wide_table(header, "date", date_column=0)
    table = table.where(table.row_numbers == table.row_numbers[:1] + np.arange(len(table)))
    header.account.notes[:] = ["read only the first table, of value-weighted returns"]
    quotes = _column_quotes(table, FRENCH_MISSING)
    return returns_frame(quotes, "percent-returns", header.account.notes)


def _is_french(header: Header) -> bool:
    return header.names[:1] == [""] and "Weighted Returns" in header.text_above()


def _wide_if(heads: Callable[[Header], bool]) -> Callable[[Header], bool]:
    """LOW and OPEN are tickers, but mostly such names are one stock's day without its close."""

    def recognises(header: Header) -> bool:
        fields = sum(bool(field_of(header.names[at])) for at in header.named)
        is_one_stock = fields >= 3 and 2 * fields >= len(header.named)
        is_one_stock |= fields == len(header.named) - 1 > 1
        return not is_one_stock and not _has_tickers(header) and heads(header)

    return recognises


LONG = Layout(
    name="prices by row",
    needs=("date",),
    optional=("ticker", *QUOTE_FIELDS),
    recognises=lambda header: bool(_quote_columns(header)),
    read=_read_long,
)
WIDE = Layout(
    name="one column a ticker",
    needs=("date",),
    recognises=_wide_if(lambda header: heads_dates(header, "date")),
    read=_read_wide,
)
# The first that fits is taken.
LAYOUTS = (
    Layout(
        name="tables side by side",
        recognises=lambda header: bool(blocks_of(header)),
        read=_read_blocks,
    ),
    Layout(
        name="rows of tickers and fields",
        recognises=lambda header: bool(_stacked_headings(header)),
        read=_read_stacked,
    ),
    Layout(name="Kenneth French's daily returns", recognises=_is_french, read=_read_french),
    LONG,
    replace(LONG, name="one day's prices", needs=("ticker",), recognises=_is_one_day),
    replace(LONG, needs=(), recognises=lambda h: heads_unnamed_dates(h) and LONG.recognises(h)),
    Layout(name="one column a ticker, under a label", recognises=_is_labelled, read=_read_labelled),
    WIDE,
    replace(WIDE, needs=(), recognises=_wide_if(heads_unnamed_dates)),
)
