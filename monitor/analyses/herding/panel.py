"""The banks and periods of a system that herding covers, with notes on the rest."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Inputs
from monitor.analyses.herding.filings import Filings, faults_of
from monitor.analyses.herding.portfolios import SIDES, Portfolios, portfolios_of
from monitor.analyses.herding.settings import US_MINIMUM_ASSETS, HerdingSettings
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.money import money
from monitor.core.names import in_words
from monitor.core.notes import not_covered
from monitor.core.periods import QUARTER, YEAR, month_number, months_in
from monitor.errors import TooLittleDataError
from monitor.filings.banks import Texts, among
from monitor.filings.breaks import Break
from monitor.filings.lists import Deal
from monitor.filings.roll_call import RollCall
from monitor.filings.system import System
from monitor.kinds import BALANCE_SHEET_AMOUNTS


@dataclass(frozen=True, kw_only=True)
class Panel:
    """One system's usable filings in its complete periods.

    Attributes:
        settings: As given, with the defaults that depend on the source still unset.
        portfolios: The model portfolios in force.
        is_us: Whether the filings are those of a US regulator.
        currency: To write before amounts.
        threshold: The total assets above which a bank is covered, in thousands.
        ids: The banks' ids, which `Filings.bank` points into.
        periods: The periods' labels, which `Filings.period` points into.
        months: Each period's `month_number`.
        length: The months in a period.
        filers: The covered filings, and those of smaller banks that are party to a merger.
        deals: The listed mergers, in order.
        breaks: The changes of definition.
        roll_calls: Those of all banks, in every period that was loaded.
        unplaced: By period, the banks whose filings cannot be placed among the portfolios.
        notes: What was left out, and why.
    """

    settings: HerdingSettings
    portfolios: Portfolios
    is_us: bool
    currency: str
    threshold: float
    ids: Texts
    periods: Texts
    months: Integers
    length: int
    filers: Filings
    deals: Sequence[Deal]
    breaks: Sequence[Break]
    roll_calls: Mapping[str, RollCall]
    unplaced: Mapping[str, Integers]
    notes: tuple[str, ...] = ()

    @cached_property
    def covered(self) -> Filings:
        """The filings above the threshold. A "row" in this package is a place among them."""
        return self.filers.take(self.filers.assets > self.threshold)

    def only(self, banks: Collection[str]) -> "Panel":
        """The same periods with just these banks, and any that are party to a merger."""
        wanted = among(self.ids, {*banks, *_parties(self.deals)})
        return replace(self, filers=self.filers.take(wanted[self.filers.bank]))

    def with_filings(self, more: Filings) -> "Panel":
        """The same with further filings, which take the place of any of their banks' own."""
        filers = Filings.joined([more, self.filers])
        _, rows = np.unique((filers.period << 32) + filers.bank, return_index=True)
        return replace(self, filers=filers.take(rows))

    def periods_before(self, months: int) -> Integers:
        """For each period, the place of the one so many months earlier, or -1."""
        places = np.searchsorted(self.months, self.months - months)
        return np.where(self.months[places] == self.months - months, places, -1)


def panel_of(inputs: Inputs, settings: HerdingSettings, executor: Executor) -> Panel:
    """The panel of one system.

    Args:
        inputs: Its balance sheets, and the lists beside them.
        settings: Those of that system.
        executor: Caches the reading of each period.

    Raises:
        TooLittleDataError: If no usable balance sheet is above the size threshold.
        InputError: If a bank has two balance sheets for one period.
    """
    system, portfolios = System.of(inputs, settings, executor), portfolios_of(settings)
    threshold = settings.minimum_assets
    if threshold is None:
        threshold = US_MINIMUM_ASSETS if system.is_us else 0
    labels, ids = np.array(system.periods, object), pd.Index(system.ids, dtype=object)
    parties, parts = _parties(system.deals), []
    for period, label in enumerate(labels):
        banks = system.filings(label)
        wanted = (banks["total_assets"] > threshold) | among(banks["bank"], parties)
        parts.append(Filings.of(banks.only(wanted), period, ids))
    filers = Filings.joined(parts)
    del parts
    faults = faults_of(filers.amounts, portfolios)
    notes = [*system.notes(BALANCE_SHEET_AMOUNTS), *_fault_notes(faults, labels[filers.period])]
    is_faulty = np.logical_or.reduce([*faults.values()])
    filers, faulty = filers.take(~is_faulty), filers.take(is_faulty)
    kept = np.unique(filers.period[filers.assets > threshold])
    if not len(kept):
        raise TooLittleDataError(" ".join([_nobody(threshold), *notes[:3]]))
    filers = filers.take(np.isin(filers.period, kept))
    panel = Panel(
        settings=settings,
        portfolios=portfolios,
        is_us=system.is_us,
        currency=system.currency,
        threshold=threshold,
        ids=system.ids,
        periods=labels[kept],
        months=np.array([month_number(label) for label in labels[kept]]),
        length=months_in(labels[0]),
        filers=filers.dated(np.searchsorted(kept, filers.period)),
        deals=system.deals,
        breaks=system.breaks,
        roll_calls=system.roll_calls,
        unplaced={labels[period]: faulty.bank[faulty.rows_in(period)] for period in kept},
    )
    coverage = _coverage(panel, system.filings(panel.periods[-1])["total_assets"])
    return replace(panel, notes=(*coverage, *notes, *_notes_on_folding(panel), *_gaps(panel)))


def _parties(deals: Sequence[Deal]) -> set[str]:
    return {bank for _, *banks in deals for bank in banks}


def _nobody(threshold: float) -> str:
    if not threshold:
        return "No balance sheet is usable."
    return (
        f"No usable balance sheet has total assets above {money(threshold)}. To cover this "
        "system's smaller banks, lower `minimum_assets` under [herding.datasets.<its name>]."
    )


def _coverage(panel: Panel, assets: Floats) -> Iterator[str]:
    """How much of the last period's filings is analysed, if not all."""
    covered = panel.covered.assets[panel.covered.rows_in(len(panel.periods) - 1)]
    if len(covered) < (filed := len(assets)):
        small = np.count_nonzero(assets <= panel.threshold)
        reasons = {
            f"assets of {money(panel.threshold, panel.currency)} or less": small,
            "an unusable balance sheet": filed - len(covered) - small,
        }
        left_out = "; ".join(f"{count:,} with {why}" for why, count in reasons.items() if count)
        yield not_covered(
            f"Balance-sheet herding covers {len(covered):,} of the {filed:,} banks loaded for "
            f"{panel.periods[-1]}",
            f", with {covered.sum() / assets.sum():.0%} of their assets",
            f" Left out: {left_out}.",
        )


def _fault_notes(faults: dict[str, Flags], periods: Texts) -> Iterator[str]:
    for reason, faulty in faults.items():
        if faulty.any():
            first, last = periods[faulty][[0, -1]]
            when = first if first == last else f"{first} to {last}"
            yield f"{when}: {faulty.sum():,} left out for {reason}."


def _notes_on_folding(panel: Panel) -> Iterator[str]:
    for side in SIDES:
        hidden = np.isnan(side.shares(panel.covered.amounts)).any(axis=0)
        if hidden.any():
            names = ", ".join(in_words(side.categories[index]) for index in np.flatnonzero(hidden))
            yield (
                f"Not reported apart: {names}. Where that is so they count within "
                f"{in_words(side.categories[side.other])}, for banks and portfolios alike."
            )
            if {"core_deposits", "equity"} & {*np.array(side.categories)[hidden]}:
                yield "The wholesale share leaves out banks without core deposits or equity."


def _gaps(panel: Panel) -> Iterator[str]:
    spans = np.diff(panel.months)
    if not len(spans):
        yield "With one period there are no changes, and no alerts."
    elif (panel.periods_before(QUARTER) < 0).all():
        yield "No two periods are a quarter apart, so no change is given over a quarter."
    for at in np.flatnonzero(spans > YEAR):
        earlier, later = panel.periods[at : at + 2]
        yield f"Nothing is compared across the gap from {earlier} to {later}."
