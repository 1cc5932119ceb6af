"""Which covered banks are absent, and the signals with them at their last filings."""

from collections.abc import Iterator

import numpy as np

from monitor.analyses.contract import WITH_ABSENT
from monitor.analyses.herding.changes import ROUNDING, compare, wholesale_funding
from monitor.analyses.herding.filings import Filings
from monitor.analyses.herding.groups import Placement
from monitor.analyses.herding.indicators import HerdingRows
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.signals import GroupTables, group_signals
from monitor.core.arrays import Integers
from monitor.core.periods import YEAR
from monitor.filings.absence import Absence
from monitor.filings.banks import BankColumns


def call_roll(rows: HerdingRows, panel: Panel) -> GroupTables:
    """Publish who is absent, and return the signals with those banks at their last filings.

    Sound banks that left earlier would dilute one that has just gone. So each signal is the
    further from calm of two: with all absent banks, and with the newly absent alone.
    """
    absent = BankColumns.joined([*_absent_banks(panel)])
    _add_absent_banks(rows, panel, absent)
    absent = absent.only(absent["absence"] != Absence.LAPSED)
    tables = _signals_with(panel, absent) if absent.count else {}
    if not absent["is_new"].all():
        for (name, side), new in _signals_with(panel, absent.only(absent["is_new"])).items():
            every = tables[name, side]
            further = new > every if name == "wholesale_change" else abs(new) > abs(every)
            tables[name, side] = np.where(further | np.isnan(every), new, every)
    return tables


def add_companions(rows: HerdingRows, published: GroupTables, with_absent: GroupTables) -> None:
    """Publish what `call_roll` returned, where it differs from the signals themselves."""
    for (name, side), table in with_absent.items():
        is_same = abs(table - published[name, side]) <= ROUNDING
        rows.add_groups(name + WITH_ABSENT, side, np.where(is_same, np.nan, table))


def _absent_banks(panel: Panel) -> Iterator[BankColumns]:
    """For each period, the banks that were covered when they last filed, and are absent.

    A filing that cannot be placed, or that no longer gives wholesale funding, is an absence too.

    Yields:
        `bank` (its place among the ids), `period`, `row` (of its last filing), `absence`, and
        `is_new` in its first period of absence.
    """
    covered, count = panel.covered, len(panel.ids)
    is_blank = np.isnan(wholesale_funding(covered.amounts))
    last_row, since = np.full(count, -1), np.full(count, -1)
    for period, (label, month) in enumerate(zip(panel.periods, panel.months, strict=True)):
        call, filed = panel.roll_calls[label], np.arange(len(covered))[covered.rows_in(period)]
        before = last_row[covered.bank[filed]]
        blanked = is_blank[filed] & (before >= 0) & ~is_blank[before]
        absence = np.full(count, "", object)
        absence[covered.bank[filed[blanked]]] = absence[panel.unplaced[label]] = Absence.LEFT_OUT
        for gone in (call.absent, call.lapsed):
            absence[np.searchsorted(panel.ids, gone["bank"])] = gone["absence"]
        banks: Integers = np.flatnonzero((absence != "") & (last_row >= 0))
        began = np.where(since[banks] < 0, month, since[banks])
        reasons = np.where(month - began >= YEAR, Absence.LAPSED, absence[banks])
        rows = last_row[banks]
        periods = np.full(len(banks), period)
        yield BankColumns(
            bank=banks, period=periods, row=rows, absence=reasons, is_new=began == month
        )
        last_row[:] = since[:] = -1
        last_row[covered.bank[filed]] = filed
        counts = reasons != Absence.LAPSED
        last_row[banks[counts]], since[banks[counts]] = rows[counts], began[counts]


def _add_absent_banks(rows: HerdingRows, panel: Panel, absent: BankColumns) -> None:
    """Count the absent banks by reason, and name the large ones."""
    covered = panel.covered
    totals = np.bincount(covered.period, covered.assets)
    for reason in Absence:
        banks = absent.only(absent["absence"] == reason)
        periods, counts = np.unique(banks["period"], return_counts=True)
        rows.add_many("absent_banks", str(reason), panel.periods[periods], counts)
        large = banks.only(covered.large[banks["row"]])
        last = covered.take(large["row"])
        subjects, shares = f"{reason}/" + panel.ids[last.bank], last.assets / totals[last.period]
        rows.add_many("absent_bank", subjects, panel.periods[large["period"]], shares, last.name)


def _signals_with(panel: Panel, absent: BankColumns) -> GroupTables:
    """The signals if some absent banks had repeated their last filings."""
    repeated: Filings = panel.covered.take(absent["row"]).dated(absent["period"])
    placed = Placement.of(panel.with_filings(repeated))
    step = compare(placed, np.arange(len(panel.periods)) - 1)
    return group_signals(step, compare(placed, panel.periods_before(YEAR)))
