"""Columns that give the amounts' currency or scale. Amounts in different ones do not add up."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.sources.cells.header import Header
from monitor.sources.cells.numbers import is_number
from monitor.sources.cells.table import Mask, Table

CURRENCY_TITLE = re.compile(r"\b(currency|crrncy|curcd|ccy|währung|devise|moeda|moneda|valuta)\b")
SCALE_TITLE = re.compile(r"unit mult(iplier)?|multiplier|scale|scaling")
UNIT_TITLE = re.compile(r"units?( of measure| measure)?|uom|einheit|unité|unidad|unidade")
# The codes in most use, less those that are also ordinary words or abbreviations.
CURRENCY = re.compile(
    r"\b(usd|eur|gbp|jpy|chf|cny|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|inr|krw|hkd|sgd|zar)\b"
)
SCALES = {
    "thousands": re.compile(r"\b(thousands?|k|000s?|tsd)\b"),
    "millions": re.compile(r"\b(millions?|m|mn|mm|mio|mln)\b"),
    "billions": re.compile(r"\b(billions?|bn|mrd)\b"),
}
SUBJECT_KEYS = ("series", "ticker", "item")  # each of which may have a unit of its own


def unit_columns(header: Header, taken: set[int]) -> list[int]:
    """The columns, other than those taken, whose title or first cell speaks of a unit."""
    first = header.rows_below[0] if header.rows_below else []
    return [
        column
        for column in header.named
        if column not in taken
        and column < len(first)
        and _gives_unit(header, column, first[column])
    ]


def _gives_unit(header: Header, column: int, cell: str) -> bool:
    if cell[-1:].isdigit() and "." in cell:  # Thousands of columns of prices end here.
        return False
    title = _words(header.names[column])
    is_named = CURRENCY_TITLE.search(title) or UNIT_TITLE.fullmatch(title)
    if is_named or CURRENCY.fullmatch(_words(cell)):
        # `Currency in circulation` is a series, and may have a row of units.
        return not any(is_number(row[column]) for row in header.rows_below if column < len(row))
    return bool(SCALE_TITLE.fullmatch(title))


def refuse_mixed_units(table: Table, rows: Mask, title: str, column: pa.DictionaryArray) -> None:
    """Raise if the rows, or those of one series or ticker, are in more than one unit."""
    texts = [_words(text) for text in column.dictionary.to_pylist()]
    is_known = [bool(CURRENCY.search(text) or _scale(text)) for text in texts]
    subject = next((table.keys[key] for key in SUBJECT_KEYS if key in table.keys), None)
    if UNIT_TITLE.fullmatch(_words(title)) and not any(is_known) and subject is None:
        return  # A bank's business units, say.
    meanings = [" ".join([*CURRENCY.findall(text), _scale(text)]).strip() or text for text in texts]
    units = pd.factorize(pd.Index([meaning or None for meaning in meanings]))[0]
    stated = pd.Series(units[np.asarray(column.indices)])
    stated = stated[rows & (stated >= 0)]
    groups = np.zeros(len(rows), np.int8) if subject is None else np.asarray(subject.indices)
    other = stated != stated.groupby(groups[stated.index]).transform("first")
    if other.any():
        raise table.header.fault_at(
            table.row_numbers[int(other.index[other][0])],
            title,
            "gives another unit than earlier rows do, so the amounts cannot be combined: "
            f"convert them, choose with --only {title}=VALUE or, if they are converted already, "
            f"give --ignore {title}",
        )
    if "bank" in table.keys and len(stated):
        scale = _scale(texts[column.indices[stated.index[0]].as_py()])
        if scale not in ("", table.header.options.amounts_in):
            cause = f"says that amounts are in {scale}: give --amounts-in {scale}"
            raise table.header.fault_at(table.row_numbers[stated.index[0]], title, cause)


def _words(text: str) -> str:
    return re.sub(r"[\s_'()]+", " ", text.casefold()).strip()


def _scale(text: str) -> str:
    return next((scale for scale, words in SCALES.items() if words.search(text)), "")
