"""Prices: a column a ticker, a row a ticker and day, or a file a ticker as vendors give it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import tidy
from monitor.sources.cells.numbers import read_numbers
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table
from monitor.sources.layouts.layout import Layout
from monitor.sources.layouts.returns import Quotes, returns_frame, trading_days
from monitor.sources.layouts.wide import (
    heads_dates,
    heads_unnamed_dates,
    refuse_repeated_names,
    wide_table,
)
from monitor.sources.options import Quotation

# The columns that can give a return, the best first.
QUOTE_COLUMNS = ("adjusted_close", "close", "log_return", "return")
DAY_FIELDS = ("open", "high", "low", "volume")
FRENCH_MISSING = (-99.99, -999)


def _quote_column(header: Header) -> dict[str, int]:
    given = [name for name in QUOTE_COLUMNS if name in header.options.columns]
    return dict(list(header.columns(*(given or QUOTE_COLUMNS)).items())[:1])


def _quoted_as(header: Header) -> Quotation:
    stated, column = header.options.quoted_as, _quote_column(header)
    if "log_return" in column:
        return "log-returns"
    return "returns" if "return" in column and stated == "prices" else stated


def _long_quotes(header: Header) -> Iterator[Quotes]:
    table = read_table(header, header.columns("date", "ticker"), _quote_column(header))
    days, values, rows = trading_days(table), read_numbers(table)[0], table.row_numbers
    if "ticker" not in table.keys:
        yield Quotes(ticker=_ticker_of_file(header), values=values, days=days, rows=rows)
        return
    tickers = pd.Series(table.tickers())
    for name, at in tickers.groupby(tickers, observed=True).indices.items():
        yield Quotes(ticker=str(name), values=values[at], days=days[at], rows=rows[at])


def _ticker_of_file(header: Header) -> str:
    """`JPM.csv`, `jpm.csv`, `JPM (1).csv` and `yahoo_2024_JPM.csv` are all JPM."""
    stem = re.sub(r" ?\(\d+\)$", "", header.file_stem)
    capitals = [word for word in re.split(r"[_ ]", stem) if word.isupper()]
    ticker = capitals[0] if len(capitals) == 1 and not stem.isupper() else stem.upper()
    header.account.understood.append(f"ticker: {ticker}, from the file's name")
    return ticker


def _column_quotes(table: Table) -> list[Quotes]:
    days, rows = trading_days(table), table.row_numbers
    tickers = [name.upper() for name in table.values]
    refuse_repeated_names(table.header, tickers)
    columns = zip(tickers, read_numbers(table), strict=True)
    return [Quotes(ticker=name, values=values, days=days, rows=rows) for name, values in columns]


def _read_wide(header: Header) -> pd.DataFrame:
    quotes = _column_quotes(wide_table(header, "date", date_column=header.find("date") or 0))
    pa.default_memory_pool().release_unused()  # The text is as large as the frame to come.
    return returns_frame(quotes, header.options.quoted_as)


def _read_yfinance(header: Header) -> pd.DataFrame:
    """Two header rows, of fields and of tickers in either order, then one that names the date."""
    rows = [header.names, [tidy(cell) for cell in header.sheet.head[header.row + 1]]]
    fields, tickers = rows if plain(rows[0][0]) == "price" else rows[::-1]
    best = "adjclose" if "adjclose" in map(plain, fields) else "close"
    pairs = enumerate(zip(fields, tickers, strict=False))
    columns = {ticker: at for at, (field, ticker) in pairs if plain(field) == best}
    skip = 2 if header.cell_below(0, 2).lower().startswith("date") else 1
    table = read_table(header, {"date": 0}, columns, skip=skip)
    return returns_frame(_column_quotes(table), "prices")


def _read_french(header: Header) -> pd.DataFrame:
    """Only the first of the file's tables, which is weighted by value."""
    table = wide_table(header, "date", date_column=0)
    table = table.where(table.row_numbers == table.row_numbers[:1] + np.arange(len(table)))
    header.account.notes[:] = ["read only the first table, of value-weighted returns"]
    quotes = _column_quotes(table)
    for industry in quotes:
        industry.values[np.isin(industry.values, FRENCH_MISSING)] = np.nan
    return returns_frame(quotes, "percent-returns")


def _is_yfinance(header: Header) -> bool:
    corners = {plain(name) for name in (*header.names[:1], header.cell_below(0))}
    return corners == {"price", "ticker"}


def _is_french(header: Header) -> bool:
    return header.names[:1] == [""] and "Weighted Returns" in header.text_above()


def _wide_if(heads: Callable[[Header], bool]) -> Callable[[Header], bool]:
    """LOW and OPEN are tickers, but three such names are one ticker's day without its close."""

    def recognises(header: Header) -> bool:
        fields = sum(header.has(field) for field in DAY_FIELDS)
        return fields < 3 and not header.has("ticker") and heads(header)

    return recognises


LONG = Layout(
    name="prices by row",
    needs=("date",),
    optional=("ticker", *QUOTE_COLUMNS),
    recognises=lambda header: bool(_quote_column(header)),
    read=lambda header: returns_frame(_long_quotes(header), _quoted_as(header)),
)
WIDE = Layout(
    name="one column a ticker",
    needs=("date",),
    recognises=_wide_if(lambda header: heads_dates(header, "date")),
    read=_read_wide,
)
WIDE_UNNAMED = replace(WIDE, needs=(), recognises=_wide_if(heads_unnamed_dates))
YFINANCE = Layout(name="yfinance", recognises=_is_yfinance, read=_read_yfinance)
FRENCH = Layout(name="Kenneth French's daily returns", recognises=_is_french, read=_read_french)

# The first that fits is taken.
LAYOUTS = (YFINANCE, FRENCH, LONG, WIDE, WIDE_UNNAMED)
