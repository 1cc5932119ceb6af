"""A chart of accounts: the formulas under `accounts` turn a file's columns or items into ours."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

import numpy as np

from monitor.core.arrays import Flags, Floats
from monitor.core.formulas import Formula, first_filled
from monitor.core.periods import first_day, last_day
from monitor.kinds import BALANCE_SHEET_AMOUNTS, ITEMS
from monitor.sources.layouts import Part
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError

OUR_AMOUNTS = (*BALANCE_SHEET_AMOUNTS, *ITEMS)
# A single bank leaves out the items that it lacks. When this many all do, the code is wrong.
FILINGS_TO_DOUBT_A_CODE = 10


@cache
def _alternatives(text: str) -> list[tuple[Formula, tuple[str, ...]]]:
    return [(formula, formula.names) for formula in Formula(text).alternatives]


def _by_first_period(account: str | Mapping[str, str]) -> Mapping[str, str]:
    """An account's formulas, by their first periods."""
    return {"1700Q1": account} if isinstance(account, str) else account


def _is_step(name: str, options: ReadOptions) -> bool:
    """Whether it is an account that only later formulas read."""
    return name.startswith("_") and name in options.accounts


def names_read(options: ReadOptions, *accounts: str) -> list[str]:
    """The columns or items that some accounts read, or else any. One with no formula is a name."""
    names: list[str] = []
    for account in accounts or options.accounts:
        for text in _by_first_period(options.accounts.get(account, account)).values():
            for name in (name for _, read in _alternatives(text) for name in read):
                names += names_read(options, name) if _is_step(name, options) else [name]
    return list(dict.fromkeys(names))


def amounts_by_name(options: ReadOptions) -> list[str]:
    """Our amounts that are read with no formula. A mapping that gives total assets is whole."""
    is_whole = "total_assets" in options.accounts
    ours = (name for name in OUR_AMOUNTS if not is_whole or name in options.columns)
    return [name for name in ours if name not in options.accounts]


def is_optional(name: str, options: ReadOptions) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in options.optional)


class Accounts:
    """Works out the accounts of some filings. Its flags have an entry for each of their periods.

    Args:
        part: The filings, with the amounts of all their tables.
        present: For each column or item, the periods for which some table has it.
    """

    def __init__(self, part: Part, present: Mapping[str, Flags]) -> None:
        self._part, self._options = part, part.header.options
        self._codes, self._labels = part.periods.codes, part.periods.categories
        self._ends = np.array([*map(last_day, self._labels)], "datetime64[D]")
        self._never = np.zeros(len(self._labels), bool)
        self._blank = np.broadcast_to(np.nan, len(self._codes))
        self._amounts, self._present = dict(part.amounts), dict(present)
        self._filed, self._collected = dict(present), dict[str, Flags]()
        counts = np.bincount(self._codes, minlength=len(self._labels))
        for span in self._options.collected:
            within = self._from(span.since or "1700Q1")
            if span.until:
                within &= self._ends <= np.datetime64(last_day(span.until))
            for name in span.names:
                self._collected[name] = self._collected.get(name, self._never) | within
                if span.among and name in present:
                    filled = np.bincount(self._codes, ~np.isnan(part.amounts[name]), len(counts))
                    self._filed[name] = present[name] & ((filled > 0) | (counts < span.among))

    def amounts(self) -> dict[str, Floats]:
        """Every account for which the file has the figures, in the file's unit."""
        amounts = {}
        for ours, account in self._options.accounts.items():
            values, is_read, is_later = None, self._never, self._never
            for since in sorted(_by_first_period(account), key=first_day, reverse=True):
                holds, is_later = self._from(since) & ~is_later, self._from(since)
                for at, (formula, names) in enumerate(
                    _alternatives(_by_first_period(account)[since])
                ):
                    # The 0 in `a or 0` stands for a blank cell, and not for a missing column.
                    usable = (
                        self._usable(ours, names, holds) if names or not at else is_read & holds
                    )
                    if usable.any():
                        result = self._evaluate(formula, names, usable)
                        values = result if values is None else first_filled(values, result)
                        is_read = is_read | usable
            if _is_step(ours, self._options):
                self._amounts[ours] = self._blank if values is None else values
                self._filed[ours] = is_read
            elif values is not None:
                amounts[ours] = values
        return amounts

    def _evaluate(self, formula: Formula, names: tuple[str, ...], usable: Flags) -> Floats:
        amounts = {name: self._amounts.get(name, self._blank) for name in names}
        result = np.broadcast_to(formula.evaluate(amounts, skip_blanks=True), len(self._codes))
        return result if usable.all() else np.where(usable[self._codes], result, np.nan)

    def _usable(self, ours: str, names: tuple[str, ...], holds: Flags) -> Flags:
        """The periods for which the file has all that a formula needs. A lost column is refused."""
        options, usable = self._options, holds.copy()
        columns = [name for name in names if not _is_step(name, options)]
        for step in {*names} - {*columns}:
            usable &= self._filed[step]
        has_any = np.any([self._never, *(self._present.get(n, self._never) for n in columns)], 0)
        for name in (name for name in columns if not is_optional(name, options)):
            lost = holds & ~self._filed.get(name, self._never) & self._collected.get(name, True)
            if options.extracts and not (name in self._collected and (lost & has_any).any()):
                usable &= ~lost
            elif lost.any():
                self._report_lost(ours, name, min(self._labels[lost]))
        is_filed = [self._filed.get(name, self._never) for name in names]
        return usable & np.any(is_filed, axis=0) if names else usable

    def _report_lost(self, ours: str, name: str, period: str) -> None:
        header, cause = self._part.header, f"`accounts.{ours}` names the"
        if name in self._collected:
            raise header.fault(
                f"{name} was collected in {period}, but no bank in the file has it, so a category "
                "would come out too small: get the whole file again, or add the column, with 0 "
                "where there is nothing"
            )
        if "item" not in self._part.table.keys:
            cause += f" column {name!r}, which is not there in {period}"
        else:
            cause += f" item {name!r}, which no row has in {period}"
            if len(self._codes) < FILINGS_TO_DOUBT_A_CODE:
                header.log.notes.append(f"{cause}; it counts as zero")
                return
        raise UndeclaredError(f"{cause}. Restore it, unless it may be absent", {"optional": [name]})

    def _from(self, period: str) -> Flags:
        return self._ends >= np.datetime64(first_day(period))
