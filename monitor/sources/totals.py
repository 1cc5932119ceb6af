"""Totals among banks, lenders, borrowers or the levels that are added up, which would count twice.

One that is both named as a total and adds up the others is left out. The rest are asked about.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Flags, Floats, Integers
from monitor.sources.cells.header import plain
from monitor.sources.cells.names import TOTAL_WORDS, combined_codes, worded_like
from monitor.sources.cells.table import Table, some
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError

TOTAL = rf"(?i)(^| / )({'|'.join(TOTAL_WORDS)}):?( / |$)"  # also as one part of a joined name
SUBTOTAL = r"(?i)\b(sub)?total[se]?\b|итого|всего|усього"
MAY_BE_TOTAL = rf"{TOTAL}|{SUBTOTAL}|(^| / )all\b|^world$|\b(system|sistema|sector|banks|bancos)$"
# What stands in a register where a borrower has no id, or for all its small borrowers together.
MANY_AS_ONE = (
    r"(?i)^(others?|other (borrower|counterpart)\w+|various|unknown|misc\.?|missing"
    r"|not (available|applicable)|n[./]?a\.?|<na>|nan|null|none|\\n|[-.?]+)$"
)
NEAR = 0.02  # Totals are rounded, revised apart from their parts, and cover a few more banks.
EXACT = 0.001
COVERING = 0.95  # A total exceeds the rest where only the largest parts are listed.
LEAST_SUBTOTAL = 0.05  # of the rest. A small bank may be named Total Bank.
FEWEST_TO_SUM = 3  # One party may equal two others by chance.
PARTIES = ("bank", "lender", "borrower")


class Parts(NamedTuple):
    """Rows that add up, each with the codes of its name and period, and its size."""

    title: str  # one of `PARTIES`, or the title of a column that is added up
    names: pa.Array  # distinct
    codes: Integers
    periods: Integers
    sums: Sequence[Integers]  # the codes that tell one sum of a period from another
    sizes: Floats


def find_totals(
    parts: Parts, options: ReadOptions, labels: pa.Array | None = None
) -> tuple[Flags, Flags]:
    """Which names are surely totals, and which may be.

    Args:
        parts: The rows.
        options: They may declare what is a total, and what is not.
        labels: The words by which each name is judged, if it has more than itself.
    """
    labels = parts.names if labels is None else labels
    sure, cleared = (_named_in(parts, setting) for setting in (options.totals, options.not_totals))
    named = worded_like(labels, MAY_BE_TOTAL) & ~sure & ~cleared
    rest = np.where((named | sure)[parts.codes], 0, parts.sizes)
    large, doubtful = _large(parts._replace(sizes=rest)) & ~cleared, np.zeros_like(sure)
    if not (named | large).any():
        return sure, doubtful
    # `Total / Retail` and `Total / Corporates` add up the others only together.
    is_word = named & worded_like(labels, TOTAL)
    jointly = np.where(is_word, is_word.argmax(), np.arange(len(named)))
    rows = _sizes_by_sum(parts._replace(codes=jointly[parts.codes]), named | large, rest)
    doubtful[_sums_of_others(rows[large[rows["name"]]], parts.title)] = True
    if not named.any():
        return sure, doubtful
    rows = rows[named[rows["name"]] & (rows["rest"] > 0)]
    ratios = rows["size"] / rows["rest"]
    tests = {"equal": (ratios - 1).abs() <= NEAR, "covering": ratios > COVERING, "ratio": ratios}
    votes = pd.DataFrame(tests).groupby(rows["name"])
    shares, counts = votes.mean().reindex(jointly), votes.size().reindex(jointly, fill_value=0)
    # Total is also an oil company, which may cover the rest of a single book.
    may_be_firm = ~np.asarray(pc.match_substring(labels, " / ")) & (parts.title == "borrower")
    covers = (shares["covering"] > 0.9) & (counts > may_be_firm)
    sure |= np.asarray(
        (shares["equal"] > 0.5) | (covers & worded_like(labels, f"{TOTAL}|{SUBTOTAL}|^all "))
    )
    if parts.title in ("bank", "lender"):
        sure |= is_word & np.asarray(counts == 0)  # It stands alone, so only its name can tell.
    is_subtotal = named & np.asarray(shares["ratio"] > LEAST_SUBTOTAL)
    doubtful |= (is_word | is_subtotal) & np.asarray(counts > 0) & ~sure & ~may_be_firm
    return sure, doubtful


def _named_in(parts: Parts, setting: dict[str, tuple[str, ...]]) -> Flags:
    given = [name for key in setting if plain(key) == plain(parts.title) for name in setting[key]]
    return np.asarray(pc.is_in(parts.names, pa.array(given, parts.names.type)))


def _large(parts: Parts) -> Flags:
    """The names that have a quarter of some period. A register is slow to group, and has none."""
    by_period = np.bincount(parts.periods, parts.sizes)
    least = by_period[by_period > 0].min(initial=np.inf)
    large: Flags = 4 * np.bincount(parts.codes, parts.sizes, len(parts.names)) > least
    rows, width = large[parts.codes], max(len(by_period), 1)
    cells = (np.cumsum(large) - 1)[parts.codes[rows]] * width + parts.periods[rows]
    sizes = np.bincount(cells, parts.sizes[rows], large.sum() * width).reshape(-1, width)
    large[large] = (4 * sizes > by_period).any(axis=1)
    return large


def _sizes_by_sum(parts: Parts, chosen: Flags, rest: Floats) -> pd.DataFrame:
    """A row for each chosen name in each sum, with its size and what `rest` comes to there."""
    sums = combined_codes([*parts.sums, parts.periods])
    counts, periods = np.bincount(sums, rest > 0), np.zeros(sums.max() + 1, np.intp)
    periods[sums] = parts.periods
    rows = chosen[parts.codes]
    pairs = parts.codes[rows].astype(np.int64) * len(periods) + sums[rows]
    pairs, pair_of_row = np.unique(pairs, return_inverse=True)
    name, total = np.divmod(pairs, len(periods))
    columns = {
        "name": name,
        "size": np.bincount(pair_of_row, parts.sizes[rows]),
        "rest": np.bincount(sums, rest)[total],
        "others": counts[total] - np.bincount(pair_of_row),
        "period": periods[total],
        "sums_of_period": np.bincount(periods, counts > 1)[periods[total]],
    }
    return pd.DataFrame(columns)


def _sums_of_others(rows: pd.DataFrame, title: str) -> Integers:
    """The codes of the names that are near the sum of the others in most sums of some period."""
    gap = (rows["rest"] / rows["size"] - 2).abs()
    if not (gap <= NEAR).any():
        return np.array([], np.intp)
    near = rows.assign(gap=gap)[gap <= NEAR].groupby(
        ["name", "period", "sums_of_period"], as_index=False
    )
    hits = near.agg(count=("gap", "size"), gap=("gap", "min"), others=("others", "max"))
    # In a single book, one of many loans may be near the sum of the others by chance.
    is_telling = (hits["count"] > 1) | (hits["gap"] <= EXACT) | (title == "bank")
    is_telling &= hits["others"] >= (FEWEST_TO_SUM if title in PARTIES else 2)
    return np.asarray(hits.loc[is_telling & (2 * hits["count"] > hits["sums_of_period"]), "name"])


def question(doubtful: dict[str, list[str]], confidential: bool) -> UndeclaredError:
    """Ask whether some names, by title, are totals."""
    title, names = next(iter(doubtful.items()))
    who = f"a {title}" if confidential else f"{title} {some(names)}"
    cause = f"{who} may be a total of others, by name or by size, and would count them twice"
    return UndeclaredError(cause, {"totals": doubtful}, {"not_totals": doubtful})


def total_rows(
    table: Table, title: str, part: pa.DictionaryArray, groups: Integers, sizes: Floats
) -> Flags:
    """The rows to leave out before a column is added up: its totals, where their parts are there.

    Args:
        table: The rows.
        title: The column's title.
        part: Its cells, such as each row's branch.
        groups: For each row, a small code of the sum that it goes into.
        sizes: The rows' amounts.
    """
    names, codes = part.dictionary, np.asarray(part.indices)
    parts = Parts(title, names, codes, np.zeros_like(codes), [groups], np.abs(np.nan_to_num(sizes)))
    sure, doubtful = find_totals(parts, table.header.options)
    if doubtful.any():
        raise question({title: names.filter(doubtful).to_pylist()}, table.header.confidential)
    rows: Flags = sure[codes] & np.isin(groups, groups[~sure[codes]])
    table.note_left_out(rows, "of totals")
    return rows
