"""The fields of a quotation (close, volume and so on), as vendors name them.

Of a ticker's fields, the one that best gives its return is read, and none may pass for a stock.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import permutations

import numpy as np

from monitor.core.arrays import Flags, Floats
from monitor.sources.cells.header import Header, plain
from monitor.sources.cells.numbers import CURRENCY
from monitor.sources.cells.rows import FEWEST_TO_SUM
from monitor.sources.cells.table import Table, listed, shown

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
LONGEST_TICKER_LIKE = 4  # RET and LAST could be tickers, and CLOSE hardly
FEWEST_TO_COMPARE, MOST_COMPARED = 10, 50  # rows

Heading = tuple[str, str]  # a column's ticker and field


@lru_cache(2**12)
def field_of(name: str) -> str:
    """The key in `FIELDS` of a column's name, or empty text."""
    found = FIELD.fullmatch(plain(UNIT.sub("", name)))
    return next(field for field in FIELDS if found[field]) if found else ""


def are_fields(fields: list[str]) -> bool:
    """Whether most columns' names are fields, and one of them can give a return."""
    return 2 * sum(map(bool, fields)) >= len(fields) and not {*fields}.isdisjoint(QUOTE_FIELDS)


def closing_column(header: Header, columns: Iterable[int]) -> int | None:
    """Of some columns, that of the adjusted close, or else of the close."""
    ordered = sorted(columns, key=lambda at: "close" not in plain(header.names[at]))
    found = (at for best in CLOSES for at in ordered if field_of(header.names[at]) == best)
    return next(found, None)


def refuse_one_stock(table: Table, values: Floats) -> None:
    """A few columns may be one stock's fields, under names that are not all known."""
    names, advice = list(table.values), "name its closing price with --column close=NAME"
    for name, column in zip(names, values, strict=True):
        if (len(name) > LONGEST_TICKER_LIKE and field_of(name)) or _is_volume(column):
            raise table.header.fault(
                f"the column {name!r} holds no stock's price. If the table is of one stock, "
                f"{advice}; if of several, give --ignore {shlex.quote(name)}"
            )
    if {*"OHLC"} <= {*map(str.upper, names)} <= {*"OHLCVTN", "VW"} or _has_high_and_low(values):
        raise table.header.fault(
            f"the columns {', '.join(map(shown, names))} look like one stock's open, high, low "
            f"and close: {advice}"
        )


def refuse_volumes(table: Table, values: Floats) -> None:
    """Vendors give a table of volumes the same heading as one of prices."""
    if len(values) and all(map(_is_volume, values[:FEWEST_TO_COMPARE])):
        raise table.header.fault(
            "the columns hold volumes, and no prices. In a workbook, choose with --sheet"
        )


def computed_columns(values: Floats) -> Flags:
    """Of tickers × rows, those that number the rows, or are the sum or the mean of the others.

    Names cannot tell, since TOTAL and ALL are stocks.
    """
    first = values[:, :FEWEST_TO_COMPARE]
    counters = np.isin(first[:, :1], (0, 1)).any(axis=1) & (np.diff(first) == 1).all(axis=1)
    sample = values[~counters, :: values.shape[1] // MOST_COMPARED + 1]
    count, total = (~np.isnan(sample)).sum(axis=0), np.nansum(sample, axis=0)
    if (usable := (count > FEWEST_TO_SUM) & (total > 0)).sum() < FEWEST_TO_COMPARE:
        return np.zeros(len(values), bool)
    shares, n = sample[:, usable] / total[usable], count[usable]
    found: Flags = counters.copy()
    # The share of its row that a sum has, or a mean, and then each of them beside the other.
    for share in (1 / 2, 1 / n, (n - 2) / (2 * n - 3), 1 / (2 * n - 3)):
        if (fits := np.isclose(shares, share, 1e-3).all(axis=1)).sum() == 1:
            found[~counters] |= fits
    return found


def _is_volume(column: Floats) -> bool:
    """Large whole numbers that move by over a tenth on most days."""
    counts = column[column > 0]
    if len(counts) < FEWEST_TO_COMPARE or (counts % 1).any() or np.median(counts) < 1000:
        return False
    return bool(np.median(np.abs(np.diff(np.log(counts)))) > 0.1)


def _has_high_and_low(values: Floats) -> bool:
    """Whether, in any language, two columns cross each other between a high and a low."""
    rows = values[:, ~np.isnan(values).any(axis=0)]
    if rows.shape[1] < FEWEST_TO_COMPARE:
        return False
    above = np.asarray((rows[:, None] >= rows).all(axis=2))
    for high, low in permutations(range(len(rows)), 2):
        inside = above[high] & above[:, low]
        wanders = rows[high].min() < rows[low].max()
        if wanders and not (above | above.T)[np.ix_(inside, inside)].all():
            return True
    return False


def split_names(names: list[str]) -> dict[int, Heading]:
    """Each column's heading, if names hold a ticker and a field, as `JPM.Close` does."""
    last, first = ([_split_name(name, field_last=way) for name in names] for way in (True, False))
    for found in (last, first):
        fields = [heading[1] if heading else "" for heading in found]
        tickers = {heading[0] for heading in found if heading}
        beside_close = {each[0] for each in found if each and each[1] != "close"} & {*names}
        if are_fields(fields) or (len(fields) > 1 and all(fields)) or beside_close:
            # What else is given of those tickers, such as JPM.RSI, is no ticker of its own.
            return {
                at: heading
                or (name, "other" if tickers & {*re.split(r"[\W_]", name)} - {name} else "close")
                for at, (name, heading) in enumerate(zip(names, found, strict=True))
            }
    return {}


def _split_name(name: str, *, field_last: bool) -> Heading | None:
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
    for at, (ticker, field) in headings.items():
        if field in QUOTE_FIELDS:
            offered[ticker].setdefault(field, at)
    if not offered:
        raise header.fault("no column holds a closing price or a return")
    shared = [field for field in QUOTE_FIELDS if all(field in own for own in offered.values())]
    wanted = (shared[0],) if shared and "return" in shared[0] else CLOSES
    chosen = {
        ticker: own[usable[0]]
        for ticker, own in offered.items()
        if (usable := [field for field in wanted if field in own])
    }
    header.account.understood.append(f"fields: {' or '.join(wanted)}, of {len(chosen):,} tickers")
    if lost := sorted({ticker for ticker, _ in headings.values()} - {*chosen}):
        header.account.notes.append(
            f"left out tickers without a close: {listed(lost[:10], len(lost))}"
        )
    return chosen, wanted[0]
