"""Totals among banks, lenders, borrowers or the levels that are added up, which would count twice.

One that is both named as a total and adds up the others is left out. The rest are asked about.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.arrays import Flags, Floats, Integers
from monitor.sources.cells.header import plain
from monitor.sources.cells.names import TOTAL_WORDS, categorical, combined_codes, worded_like
from monitor.sources.cells.table import Table, shown
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError

TOTAL = rf"(?i)(^| / )({'|'.join(TOTAL_WORDS)}):?( / |$)"  # also as one part of a joined name
SUBTOTAL = r"(?i)\b(sub)?total[se]?\b|итого|всего|усього"
MAY_BE_TOTAL = rf"{TOTAL}|{SUBTOTAL}|^all\b|^world$|\b(system|sistema|sector)$"
NEAR = 0.02  # Totals are rounded, revised apart from their parts, and cover a few more banks.
EXACT = 0.001
COVERING = 0.95  # A total exceeds the rest where only the largest parts are listed.
FEWEST_TO_SUM = 3  # One may equal two others by chance.


class Parts(NamedTuple):
    """For each row, whose it is, the sum that it belongs to, its period and its size."""

    names: "pd.Categorical[Any]"
    sums: Sequence[Integers]  # the codes that tell one sum from another, beside the period
    periods: Integers
    sizes: Floats


class Totals(NamedTuple):
    """Each is by distinct name."""

    sure: Flags  # declared, or both named as a total and adding up the others
    unnamed: Flags  # adding up the others under some other name
    unproven: Flags  # named as a total, without adding up the others


def find_totals(
    parts: Parts, title: str, options: ReadOptions, named: Flags | None = None
) -> Totals:
    """Tell which names stand for the sum of others.

    Args:
        parts: The rows.
        title: `bank`, `lender`, `borrower`, or the title of a column that is added up.
        options: They may declare what is a total under that title, and what is not.
        named: Further distinct names that count as named like a total.
    """
    names, codes = pa.array(parts.names.categories, pa.string()), parts.names.codes
    declared, cleared = (_listed(names, title, by) for by in (options.totals, options.not_totals))
    by_name = worded_like(names, MAY_BE_TOTAL)
    named = (by_name if named is None else by_name | named) & ~declared & ~cleared
    rest = np.where((named | declared)[codes], 0, parts.sizes)
    large = _large(parts._replace(sizes=rest)) & ~cleared
    sure, unnamed, unproven = declared.copy(), np.zeros_like(named), np.zeros_like(named)
    if not (named | large).any():
        return Totals(sure, unnamed, unproven)
    sums = combined_codes([*parts.sums, parts.periods])
    if named.any():
        is_word = named & worded_like(names, TOTAL)
        # `Total / Retail` and `Total / Corporates` add up the others only together.
        jointly = np.where(is_word, is_word.argmax(), np.arange(len(names)))
        rows = _by_sum(parts, jointly[codes], named[codes], sums, rest)
        rows = rows[rows["rest"] > 0]
        ratio = rows["size"] / rows["rest"]
        equal = ratio.between(1 - NEAR, 1 + NEAR).groupby(rows["name"]).mean() > 0.5
        covering = (ratio > COVERING).groupby(rows["name"])
        # An oil company named Total may cover the rest of a single book.
        is_joined = parts.names.categories[is_word].str.contains(" / ").any()
        fewest = 2 if title == "borrower" and not is_joined else 1
        adds_up = equal | ((covering.mean() > 0.9) & (covering.size() >= fewest))
        sure |= np.isin(jointly, adds_up.index[adds_up])
        unproven = np.isin(jointly, adds_up.index[~adds_up])
        if title in ("bank", "lender"):
            sure |= is_word & ~unproven  # It stands alone, so nothing can speak against its name.
    if large.any():
        unnamed[_sums_of_others(parts._replace(sizes=rest), large[codes], sums, title)] = True
    return Totals(sure, unnamed, unproven)


def _listed(names: pa.Array, title: str, setting: dict[str, tuple[str, ...]]) -> Flags:
    given = [name for key in setting if plain(key) == plain(title) for name in setting[key]]
    if not given:
        return np.zeros(len(names), bool)
    return np.asarray(pc.is_in(pc.utf8_lower(names), pc.utf8_lower(pa.array(given))))


def _large(parts: Parts) -> Flags:
    """The names that have a quarter of some period. A register is slow to group, and has none."""
    codes, by_period = parts.names.codes, np.bincount(parts.periods, parts.sizes)
    least = by_period[by_period > 0].min(initial=np.inf)
    large: Flags = 4 * np.bincount(codes, parts.sizes, len(parts.names.categories)) > least
    rows, width = large[codes], len(by_period)
    cells = (np.cumsum(large) - 1)[codes[rows]] * width + parts.periods[rows]
    sizes = np.bincount(cells, parts.sizes[rows], large.sum() * width).reshape(-1, max(width, 1))
    large[large] = (4 * sizes > by_period).any(axis=1)
    return large


def _by_sum(
    parts: Parts, codes: Integers, rows: Flags, sums: Integers, rest: Floats
) -> pd.DataFrame:
    """For each name and sum among some rows: its size, and the sum of `rest` there."""
    columns = {"name": codes, "sum": sums, "period": parts.periods, "size": parts.sizes}
    frame = pd.DataFrame({name: column[rows] for name, column in columns.items()})
    groups = frame.groupby(["name", "sum", "period"], as_index=False)
    frame = groups.agg(size=("size", "sum"), rows=("size", "size"))
    return frame.assign(rest=np.bincount(sums, rest)[frame["sum"]])


def _sums_of_others(parts: Parts, among: Flags, sums: Integers, title: str) -> Integers:
    """The codes of the names that are near the sum of the others in most sums of some period."""
    rows = _by_sum(parts, parts.names.codes, among, sums, parts.sizes)
    counts = np.bincount(sums, parts.sizes > 0)
    gap = (rows["rest"] - 2 * rows["size"]).abs() / rows["size"]
    rows = rows.assign(gap=gap, others=counts[rows["sum"]] - rows["rows"])
    near = rows[gap <= NEAR].groupby(["name", "period"], as_index=False)
    hits = near.agg(count=("gap", "size"), gap=("gap", "min"), others=("others", "max"))
    periods = np.zeros(len(counts), np.intp)
    periods[sums] = parts.periods
    in_most = 2 * hits["count"] > np.bincount(periods, counts > 1)[hits["period"]]
    is_party = title in ("bank", "lender", "borrower")
    # In a single book, one of many loans may be near the sum of the others by chance.
    is_telling = (hits["count"] > 1) | (hits["gap"] <= EXACT) | (title == "bank")
    is_telling &= hits["others"] >= (FEWEST_TO_SUM if is_party else 2)
    return np.asarray(hits.loc[in_most & is_telling, "name"])


def question(doubtful: dict[str, list[str]], cause: str, confidential: bool) -> UndeclaredError:
    """Ask whether some names, by title, are totals."""
    title, names = next(iter(doubtful.items()))
    who = f"a {title}" if confidential else f"{title} {shown(names[0])}"
    cause = f"{who} {cause}, and a total would count them twice"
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
    names, header = categorical(part), table.header
    parts = Parts(names, [groups], np.zeros(len(groups), np.intp), np.abs(np.nan_to_num(sizes)))
    totals = find_totals(parts, title, header.options)
    unproven = totals.unproven & worded_like(part.dictionary, TOTAL)
    if doubtful := names.categories[totals.unnamed | unproven].tolist():
        raise question({title: doubtful}, "seems to add up the others", header.confidential)
    rows = totals.sure[names.codes]
    rows &= np.isin(groups, groups[~rows])
    table.note_left_out(rows, "of totals")
    return rows
