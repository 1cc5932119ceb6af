"""The lists of mergers and failures, checked against the filings.

An entry that the filings contradict is a slip in the list: the bank stays, and a note says so.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from monitor.core import periods
from monitor.core.arrays import Flags, Floats
from monitor.core.entities import Entities
from monitor.core.frames import typed_frame
from monitor.core.names import name_key
from monitor.core.notes import Note
from monitor.core.periods import QUARTER, YEAR, month_number, month_of
from monitor.core.words import first_few
from monitor.filings.banks import BankColumns, Texts, among
from monitor.filings.identities import entity_ids
from monitor.filings.settings import FilingsSettings

MOST_NAMED = 10  # in a note
FAILURE_TYPES = {
    "bank": "str",
    "date": "datetime64[s]",
    "name": "str",
    "last_period": "str",
    "total_assets": "float64",
    "large": "bool",
}


class Deal(NamedTuple):
    """A merger, with the `month_number` in which it first shows."""

    month: int
    acquired: str
    acquirer: str


class Lists:
    """What the lists beside a dataset say of its banks, as far as the filings bear it out.

    Args:
        filers: Each period's banks, oldest first, with `name`, `total_assets` and `large`.
        mergers: The rows of `mergers.csv`.
        failures: The rows of `failures.csv`.
        entities: Those of `entities.csv`.
        apart: The aliases that file for themselves.
        settings: Under `consolidate`, a deal within a group is none.

    Attributes:
        ids: The banks that filed in any period.
        deals: The mergers, in order.
        failure_days: Every listed day of failure, by bank.
        failures: `FAILURE_TYPES`, by date, with each bank as at its last filing before it failed.
            One that never filed has no `last_period`.
    """

    def __init__(
        self,
        filers: Mapping[str, BankColumns],
        mergers: pd.DataFrame,
        failures: pd.DataFrame,
        entities: Entities,
        apart: Collection[str],
        settings: FilingsSettings,
    ) -> None:
        self._filers, self._entities, self._apart = filers, entities, apart
        self.ids = set[str]().union(*(banks["bank"].tolist() for banks in filers.values()))
        self._still_filing: dict[str, set[str]] = {"failed": set(), "bought": set()}

        failed = self._spelt_as_filed(failures["bank"])
        days = pd.DatetimeIndex(failures["date"]).date
        self.failure_days: dict[str, list[date]] = {}
        for day, bank in sorted(set(zip(days, failed, strict=True))):
            self.failure_days.setdefault(bank, []).append(day)
        acquired = self._spelt_as_filed(mergers["acquired"].astype("str"))
        acquirers = self._spelt_as_filed(mergers["acquirer"].astype("str"))
        owners = acquired
        if settings.consolidate:
            owners, acquirers = entities.group(acquired), entities.group(acquirers)
        self._parties = {*acquired, *acquirers}

        self._filings = self._filings_of({*failed, *acquired})
        listed = zip(mergers["period"].astype("str"), acquired, acquirers, owners, strict=True)
        deals = (self._deal(*deal) for *deal, owner in listed if owner != deal[2])
        self.deals = sorted(set(filter(None, deals)))
        table = typed_frame(self._failures(), FAILURE_TYPES)
        self.failures = table.sort_values(["date", "bank"], ignore_index=True)

    def notes(self, filed: Collection[str], excluded: Collection[str]) -> Iterator[Note]:
        """The entries that are set aside, and the ids that would otherwise do nothing, unnoticed.

        Args:
            filed: Every id under which a filing came, excluded or not.
            excluded: The ids of the setting `exclude`.
        """
        slips = {
            "Listed as failed, but still filing": self._still_filing["failed"],
            "Listed as bought, but still filing": self._still_filing["bought"],
            "Listed as another bank's alias, but filing beside it": self._apart,
        }
        for slip, banks in slips.items():
            if banks:
                yield _note_naming(f"{slip}, and so kept in the figures", banks)
        known = {*self.ids, *entity_ids(filed, self._entities, self._apart)}
        known.update(self._entities.group([*known]) if self._entities else ())
        left_out = set(entity_ids(excluded, self._entities, self._apart))
        for place, banks in (("`exclude`", left_out), ("the list of mergers", self._parties)):
            if unknown := banks - known:
                yield _note_naming(f"In {place}, but with no balance sheet", unknown)
        start = periods.last_day(next(iter(self._filers)))
        since = {bank for bank, days in self.failure_days.items() if days[-1] > start}
        if unknown := since - self.ids:
            counts = f"{len(unknown):,} of the {len(since):,} failed banks"
            yield _note_naming(f"{counts} are not counted, since no filing has their id", unknown)

    def _spelt_as_filed(self, listed: pd.Series) -> Texts:
        """The ids of listed banks. Letter case, spaces and punctuation do not count."""
        ids = entity_ids(listed.tolist(), self._entities, self._apart)
        if self.ids.issuperset(ids):
            return ids
        filed = {name_key(bank): bank for bank in sorted(self.ids)}
        spelt = [bank if bank in self.ids else filed.get(name_key(bank), bank) for bank in ids]
        return np.array(spelt, object)

    def _filings_of(self, ids: Collection[str]) -> dict[str, dict[str, int]]:
        """For each of some banks, its row in each period in which it filed."""
        filings: dict[str, dict[str, int]] = {bank: {} for bank in ids}
        for period, banks in self._filers.items() if ids else ():
            for row in np.flatnonzero(among(banks["bank"], ids)).tolist():
                filings[banks["bank"][row]][period] = row
        return filings

    def _deal(self, period: str, acquired: str, acquirer: str) -> Deal | None:
        """A listed merger with the month in which it shows; None if the acquired still files.

        A deal is dated by quarter. In monthly filings it shows once the acquired stops.
        """
        last, filed = month_number(period), set(map(month_number, self._filings[acquired]))
        if last in filed:
            self._still_filing["bought"].add(acquired)
            return None
        gone = set(map(month_number, self._filers)) - filed
        return Deal(
            min(gone & {*range(last - QUARTER + 1, last)}, default=last), acquired, acquirer
        )

    def _failures(self) -> Iterator[tuple[object, ...]]:
        """The rows of `failures`. One that files on has not failed, unless it stops in a year."""
        latest = max(self._filers, key=month_number)
        for bank, days in self.failure_days.items():
            filings = self._filings[bank]
            for day in days:
                after = [period for period in filings if periods.last_day(period) > day]
                if after and (after[-1] == latest or not is_recent(day, after[-1])):
                    self._still_filing["failed"].add(bank)
                elif filings:
                    last = max([p for p in filings if p not in after] or after, key=month_number)
                    banks, row = self._filers[last], filings[last]
                    name, assets, large = (banks[c][row] for c in ("name", "total_assets", "large"))
                    yield bank, day, name, last, assets, large
                else:
                    yield bank, day, self._entities.name(bank), "", np.nan, False


def is_recent(failure: date, last_filing: str) -> bool:
    """Whether a failure explains why a bank stopped. One that filed a year on was rescued."""
    return month_number(last_filing) - month_of(failure) < YEAR


def _note_naming(words: str, banks: Collection[str]) -> Note:
    named = sorted(banks)[:MOST_NAMED]
    return Note(f"{words}: {first_few(named, MOST_NAMED, len(banks))}.", banks=named)


def deals_between(deals: Sequence[Deal], earlier: int, later: float) -> list[Deal]:
    """Those that first show after one month, and by another."""
    return [deal for deal in deals if earlier < deal.month <= later]


def pro_forma(
    ids: Texts, amounts: Floats, deals: Sequence[Deal], *, exact: bool
) -> tuple[Flags, Floats]:
    """Add each acquired bank's filing to its acquirer's, so that a purchase is not growth.

    Args:
        ids: The banks of one period.
        amounts: Their filings, of shape (banks, amounts).
        deals: Later mergers, in order.
        exact: What a buyer took is unknown if the acquired did not file, or went to several
            buyers. If set, that buyer's amounts are NaN; otherwise it stands as it filed.

    Returns:
        Which banks remain, and the amounts of all.
    """
    row = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    buyers = Counter((month, acquired) for month, acquired, _ in deals)
    amounts, owner = amounts.copy(), dict[str, str]()
    for month, acquired, acquirer in deals:
        while acquirer in owner:
            acquirer = owner[acquirer]
        if acquirer == acquired:
            continue
        whole = acquired in row and acquired not in owner and buyers[month, acquired] == 1
        if acquirer in row and (whole or exact):
            amounts[row[acquirer]] += amounts[row[acquired]] if whole else np.nan
        if exact or (whole and acquirer in row):
            owner[acquired] = acquirer
    return ~among(ids, owner), amounts
