"""The fields of a quotation (close, volume and so on), as vendors name them.

A vendor heads a column with its ticker, its field or both, in one cell or in several rows. Of a
ticker's fields, the one that best gives its return is read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache

import pandas as pd

from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.names import tidy
from monitor.sources.cells.numbers import CURRENCY
from monitor.sources.cells.table import some
from monitor.sources.layouts.wide import (
    CODE_ROW,
    DESCRIPTION_ROW,
    NAME_ROW,
    Headings,
    blocks_of,
    refuse_repeated_names,
)

_CLOSE = (
    "(px|price|trade|official|daily)?(close|closing|last)(last|price|prc)?|price(index)?|nav"
    "|(dly|trd)?prc(cd)?|(schluss)?kurs|schluss|slot(koers)?|zamkni[eę]cie|cierre|último|clôture"
    "|dernier|chiusura|fechamento|unadjusted(close|price)|цена|終値|收盘价?|종가"
)
_VOLUME = r"vol(um\w?n?|ym|uns)?"
_ADJUSTED = "(split|div(idend)?)*(adj(usted)?|bereinigt(er)?|ajust(ado|é|ée)|調整後|复权)"
# Fields by their names without case or punctuation. Those that can give a return come first, the
# best at the top: a raw close jumps at each split and dividend.
FIELDS = {
    "adjusted_close": f"{_ADJUSTED}({_CLOSE})?|({_CLOSE}){_ADJUSTED}"
    r"|(tot(al)?)?ret(urn)?ind\w*|t?ri",
    "log_return": "logret(urns?)?",
    "return": r"(daily|dly|simple|total)?ret(urns?)?(pct|percent)?|daytodaytotreturn\w*",
    "close": _CLOSE,
    "factor": r"(cum|price)?(adj(ust(ment)?)?|split)(fac(tor)?|ratio|coefficient)|cfacpr|ajexdi"
    "|(stock)?splits?",
    "other": f"({_ADJUSTED}|px|price|trade|ac)?(open|high|low|bid|ask|mid|vwap|{_VOLUME})"
    r"(price|prc)?|turnover\w*|(ex)?div(idend\w*|cash)?|(pct)?(change|chg)(pct|percent)?"
    r"|capitalgains|marketcap|openint\w*|pre(v|vious)?close|sharesoutstanding|(total)?netassets"
    "|wolumen|marketvalue|объ[её]м|始値|高値|安値|出来高|成交量|거래량",
}
FIELD = re.compile("|".join(rf"\d*(?P<{field}>{names})1?" for field, names in FIELDS.items()))
UNIT = re.compile(rf"(?i)[ _(\[]+(in )?({CURRENCY.pattern}|[$€£¥%]|shares)[)\]]?$")
CLOSES = ("adjusted_close", "close")
QUOTE_FIELDS = tuple(FIELDS)[:-2]
# Datastream's, which count only in brackets, since they are tickers too.
FIELD_CODES = {"RI": "adjusted_close", "P": "adjusted_close", "PI": "close", "UP": "close"}

Heading = tuple[str, str]  # a column's ticker and field


@lru_cache(2**12)
def field_of(name: str) -> str:
    """The key in `FIELDS` of a column's name, or empty text."""
    match = FIELD.fullmatch(plain(UNIT.sub("", name)))
    return next(field for field in FIELDS if match[field]) if match else ""


def fields_row(headings: Headings, are_fields: Callable[[Collection[str]], bool]) -> Header | None:
    """The last row whose names pass for fields, other than a row that is labelled as tickers."""
    rows = (row for row in headings.full_rows[::-1] if headings.rank(row))
    return next((row for row in rows if are_fields(headings.names(row).values())), None)


def stacked_headings(headings: Headings, header: Header) -> dict[int, Heading]:
    """Each column's heading, if the header is a row of fields and another row has the tickers."""
    names = headings.names(header)
    fields = [field_of(name) for name in names.values()]
    # Beside `Date,Open,Close`, a row without a label could as well hold units.
    needs_tickers = len({*names.values()}) < len(names) or not headings.label(header)
    rows = sorted(headings.rows, key=lambda row: (headings.rank(row), abs(row.row - header.row)))
    for row in rows:
        label = headings.label(row)
        # A ticker stands over each of its fields, or only over the first.
        cells = pd.Series([row.title(at) or None for at in names], dtype="str").ffill()
        tickers = cells.fillna("").tolist()
        is_distinct = len({*zip(tickers, names.values(), strict=True)}) == len(names)
        names_series = headings.key == "period" and row.row < header.row and not label
        may_be_tickers = (needs_tickers or names_series) and not DESCRIPTION_ROW.fullmatch(label)
        may_be_tickers &= [*map(field_of, tickers)] != fields
        is_labelled = CODE_ROW.fullmatch(label) or NAME_ROW.fullmatch(label)
        if (
            row.row != header.row
            and all(tickers)
            and is_distinct
            and (is_labelled or may_be_tickers)
        ):
            return dict(zip(names, zip(tickers, fields, strict=True), strict=True))
    return {}


def block_headings(header: Header) -> dict[int, Heading]:
    """Each column's heading in tables side by side, where a ticker may stand above its fields."""
    headings = {}
    for block in blocks_of(header):
        above = (row[block.start : block.stop] for row in reversed(header.sheet.head[: header.row]))
        ticker = next((tidy(cell) for cells in above for cell in cells if cell), "")
        for at in (at for at in block[1:] if header.names[at]):
            name = header.names[at]
            field = "close" if plain(name) == "value" else field_of(name)
            headings[at] = (ticker, field) if ticker and field else (name, "close")
    refuse_repeated_names(
        header, [name for at, (name, _) in headings.items() if name == header.names[at]]
    )
    return headings


def joined_headings(names: Mapping[int, str]) -> dict[int, Heading]:
    """Each column's heading, if names hold a ticker and a field, as `JPM.Close` does."""
    for field_last in (True, False):
        headings = {at: split for at in names if (split := _split_name(names[at], field_last))}
        tickers = {ticker for ticker, _ in headings.values()}
        beside_close = {ticker for ticker, field in headings.values() if field != "close"}
        is_quoted = any(field in QUOTE_FIELDS for _, field in headings.values())
        are_most = (is_quoted and 2 * len(headings) >= len(names)) or len(headings) == len(
            names
        ) > 1
        if are_most or beside_close & {*names.values()}:
            # What else is given of those tickers, such as JPM.RSI, is no ticker of its own.
            return {
                at: headings.get(at)
                or (name, "other" if tickers & {*re.split(r"[\W_]", name)} - {name} else "close")
                for at, name in names.items()
            }
    return {}


def _split_name(name: str, field_last: bool) -> Heading | None:
    """The longest field at that end of the name, and the rest."""
    if name.isalnum() and name.isupper():
        return None
    if code := re.fullmatch(r"(.+)\(([A-Z]{1,4})\)(~\w+)?", name):
        return code[1].strip(), FIELD_CODES.get(code[2], "other")
    marks = list(re.finditer(r"[\W_]+|(?<=[A-Z\d]{2})(?=[A-Z][a-z])", name))
    for mark in marks if field_last else marks[::-1]:
        before, after = name[: mark.start()], name[mark.end() :]
        ticker, field = (before, field_of(after)) if field_last else (after, field_of(before))
        if field and (ticker := ticker.strip("()'\" ")):
            return ticker, field
    return None


def best_columns(header: Header, headings: Mapping[int, Heading]) -> tuple[dict[str, int], str]:
    """Each ticker's column, and the field that says what they hold."""
    offered: dict[str, dict[str, int]] = defaultdict(dict)
    for at in sorted(headings, key=lambda at: "close" not in plain(header.title(at))):
        ticker, field = headings[at]
        if field in QUOTE_FIELDS:
            offered[ticker].setdefault(field, at)
    if not offered:
        raise header.fault("no column holds a closing price or a return")
    shared = [
        field for field in QUOTE_FIELDS if all(field in fields for fields in offered.values())
    ]
    wanted = (shared[0],) if shared and "return" in shared[0] else CLOSES
    chosen = {
        ticker: fields[usable[0]]
        for ticker, fields in offered.items()
        if (usable := [field for field in wanted if field in fields])
    }
    if lost := sorted({ticker for ticker, _ in headings.values()} - {*chosen}):
        header.log.notes.append(f"left out tickers without a close: {some(lost)}")
    return dict(sorted(chosen.items(), key=lambda pair: pair[1])), wanted[0]
