"""Every bank of one period accounted for in the next, and whether that one is complete."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from monitor.core import periods
from monitor.core.arrays import Flags
from monitor.core.notes import Note, not_covered
from monitor.core.periods import YEAR, month_number
from monitor.filings.absence import Absence as Absence
from monitor.filings.banks import BankColumns, Texts, among
from monitor.filings.lists import Lists, is_recent
from monitor.filings.settings import FilingsSettings

# A shortfall that outlasts one filing is a change in who files, if this much is left.
LASTING_REMAINDER = 0.5
SAME_SIZE = 0.1  # how far a bank's assets may have moved when it comes back under a new id


@dataclass(frozen=True, kw_only=True)
class RollCall:
    """What has become of the banks of the last complete period, by the day of a period's release.

    Attributes:
        period: The period that is called.
        since: The last complete one before it, or empty text.
        expected: How many banks filed then.
        accounted: How many of those have filed, merged or failed.
        bank_share: That as a share, in which newcomers make up for leavers.
        asset_share: Likewise of their assets.
        is_complete: Whether enough are accounted for to publish the period.
        merged: The banks that have become part of their buyers since.
        closed: The banks that filed for this period, and had failed by its release.
        successors: The newcomers of about the size of a bank that has just gone. Each may be that
            bank under a new id, and must not count beside it.
        absent: The banks that neither filed nor merged, for a year from their first absence:
            `bank`, `absence`, `absent_since` (a period), and as at their `last_period` their
            `name`, `total_assets` and `large`.
        lapsed: Likewise those whose year ran out with this period.
    """

    period: str
    since: str
    expected: int
    accounted: int
    bank_share: float
    asset_share: float
    is_complete: bool
    merged: tuple[str, ...]
    closed: tuple[str, ...]
    successors: tuple[str, ...]
    absent: BankColumns
    lapsed: BankColumns

    def shortfall(self) -> Note:
        """Why the period is not published."""
        counts = f"{self.accounted:,} of the {self.expected:,} banks of {self.since} have filed"
        share = ""
        if not self.since:
            counts = "it has no usable filing"
        elif self.asset_share < self.bank_share:
            share = f", with {self.asset_share:.0%} of the assets"
        words = f"{self.period} is incomplete and is left out: {counts}"
        return not_covered(words, share, " It counts once the rest are loaded.")


def call_rolls(
    filers: Mapping[str, BankColumns],
    unusable: Mapping[str, Texts],
    lists: Lists,
    settings: FilingsSettings,
) -> Iterator[RollCall]:
    """The roll call of each period, from those before it alone.

    Args:
        filers: Each period's banks, oldest first, with `name`, `total_assets` and `large`.
        unusable: The ids of each period's filings that are left out.
        lists: The mergers and failures.
        settings: They give the least `completeness`, and the days of release.
    """
    since, was_short = "", False
    before = absent = _as_absent(next(iter(filers.values())).only(slice(0)), "", "")
    for period, banks in filers.items():
        filed = set(banks["bank"].tolist())
        leavers = _as_absent(before.only(~among(before["bank"], filed)), since, period)
        newcomers = banks.only(~among(banks["bank"], before["bank"]))
        gone = BankColumns.joined([leavers, absent.only(~among(absent["bank"], filed))])
        failed = _have_failed(gone, period, lists, settings)
        merged = _have_merged(gone, period, lists) & ~failed
        gone["absence"] = gone.for_each(Absence.NOT_FILED)
        gone["absence"][among(gone["bank"], unusable[period])] = Absence.LEFT_OUT
        gone["absence"][failed] = Absence.FAILED
        months = month_number(period) - np.array([*map(month_number, gone["absent_since"])], int)
        lapsed = gone.only(~merged & (months >= YEAR))
        lapsed["absence"][:] = Absence.LAPSED

        missing = leavers.only(~(failed | merged)[: leavers.count])
        failures = leavers.only(failed[: leavers.count])
        shares = _shares_accounted_for(before, banks, newcomers, missing, failures)
        # After a year the old banks are no guide to who should file.
        if was_short or (since and month_number(period) - month_number(since) > YEAR):
            was_short = max(shares) < min(LASTING_REMAINDER, settings.completeness)
        else:
            was_short = min(shares) < settings.completeness
        call = RollCall(
            period=period,
            since=since,
            expected=before.count,
            accounted=before.count - missing.count,
            bank_share=shares[0],
            asset_share=shares[1],
            is_complete=banks.count > 0 and not was_short,
            merged=tuple(gone["bank"][merged]),
            closed=_closed_by_release(banks, period, lists, settings),
            successors=_successors(newcomers, leavers.only(~merged[: leavers.count])),
            absent=gone.only(~merged & (months < YEAR)),
            lapsed=lapsed,
        )
        yield call
        if call.is_complete:
            since, before, absent = period, banks, call.absent


def _as_absent(banks: BankColumns, last_period: str, absent_since: str) -> BankColumns:
    texts = {"last_period": last_period, "absent_since": absent_since, "absence": ""}
    return BankColumns(banks, **{name: banks.for_each(text) for name, text in texts.items()})


def _have_failed(gone: BankColumns, period: str, lists: Lists, settings: FilingsSettings) -> Flags:
    known = settings.release_day(period)
    failed = [
        any(day <= known and is_recent(day, last) for day in lists.failure_days.get(bank, ()))
        for bank, last in zip(gone["bank"], gone["last_period"], strict=True)
    ]
    return np.array(failed, bool)


def _have_merged(gone: BankColumns, period: str, lists: Lists) -> Flags:
    """Which of the banks that are gone are part of a buyer that is not absent too."""
    month, last_periods = (
        month_number(period),
        dict(zip(gone["bank"], gone["last_period"], strict=True)),
    )
    buyers = {
        deal.acquired: deal.acquirer
        for deal in lists.deals
        if deal.acquired in last_periods
        and month_number(last_periods[deal.acquired]) < deal.month <= month
    }
    merged: set[str] = set()
    while (
        more := {b for b, to in buyers.items() if to in merged or to not in last_periods} - merged
    ):
        merged |= more
    return among(gone["bank"], merged)


def _closed_by_release(
    banks: BankColumns, period: str, lists: Lists, settings: FilingsSettings
) -> tuple[str, ...]:
    """The banks that filed for a period, and had failed by its release."""
    end, known = periods.last_day(period), settings.release_day(period)
    failed = [b for b, days in lists.failure_days.items() if any(end <= d <= known for d in days)]
    return tuple(banks["bank"][among(banks["bank"], failed)]) if failed else ()


def _successors(new: BankColumns, gone: BankColumns) -> tuple[str, ...]:
    """The newcomers of about the size of a bank that has just gone."""
    sizes = np.sort(gone["total_assets"])
    first, last = (
        np.searchsorted(sizes, new["total_assets"] * (1 + step)) for step in (-SAME_SIZE, SAME_SIZE)
    )
    return tuple(new["bank"][first < last])


def _shares_accounted_for(
    before: BankColumns,
    now: BankColumns,
    new: BankColumns,
    missing: BankColumns,
    failed: BankColumns,
) -> tuple[float, float]:
    """Of the earlier banks and of their assets. Newcomers make up for the `missing`."""
    if not before.count:
        return 1.0, 1.0
    assets = before["total_assets"].sum()
    by_bank = assets - missing["total_assets"].sum() + new["total_assets"].sum()
    # A bank whose sale is not listed is missing, but its assets are still in the total.
    in_total = now["total_assets"].sum() + failed["total_assets"].sum()
    banks = before.count - missing.count + new.count
    return float(banks / before.count), float(max(by_bank, in_total) / assets)
