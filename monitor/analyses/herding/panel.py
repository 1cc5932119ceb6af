"""From a system's frames to the periods and banks that are analysed, with notes on the rest."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import NamedTuple

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Inputs
from monitor.analyses.herding.breaks import Break, breaks_in
from monitor.analyses.herding.filings import (
    QUARTER,
    YEAR,
    Deal,
    FilingIndex,
    Filings,
    Texts,
    deals_between,
    faults_of,
    month_of,
    read_sheets,
)
from monitor.analyses.herding.portfolios import SIDES, Portfolios, portfolios_of
from monitor.analyses.herding.settings import (
    US_CURRENCY,
    US_MINIMUM_ASSETS,
    US_SOURCES,
    HerdingSettings,
)
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.entities import Entities
from monitor.core.money import money
from monitor.core.names import in_words
from monitor.core.notes import Note, Topic
from monitor.errors import TooLittleDataError
from monitor.kinds import Kind

# A shortfall that outlasts one filing is a change in who files, if this much is left.
LASTING_REMAINDER = 0.5


class Completeness(NamedTuple):
    """How many of the banks covered in the last complete period are accounted for.

    Newcomers make up for leavers in both shares.
    """

    period: str
    compared_with: str
    expected: int
    filed: int
    bank_share: float
    asset_share: float


@dataclass(frozen=True, kw_only=True)
class Panel:
    """One system's usable filings in its complete periods.

    Attributes:
        settings: As given, with the defaults that depend on the source still unset.
        portfolios: The model portfolios in force.
        is_us: Whether the filings are those of a US regulator.
        threshold: The total assets above which a bank is covered, in thousands.
        ids: The banks' ids, which `Filings.bank` points into.
        periods: The periods' labels, which `Filings.period` points into.
        months: Each period's `month_of`.
        length: The months in a period.
        filers: The covered filings, and those of smaller banks that are party to a merger.
        deals: The listed mergers, in order.
        breaks: The changes of definition.
        incomplete: The periods that are left out because too few banks have filed.
        notes: What was left out, and why.
    """

    settings: HerdingSettings
    portfolios: Portfolios
    is_us: bool
    threshold: float
    ids: Texts
    periods: Texts
    months: Integers
    length: int
    filers: Filings
    deals: Sequence[Deal]
    breaks: Sequence[Break]
    incomplete: Sequence[Completeness]
    notes: tuple[str, ...] = ()

    @cached_property
    def covered(self) -> Filings:
        """The filings above the threshold. A "row" in this package is a place among them."""
        return self.filers.take(self.filers.assets > self.threshold)

    @property
    def currency(self) -> str:
        if self.settings.currency is None:
            return US_CURRENCY if self.is_us else ""
        return self.settings.currency

    def only(self, banks: Collection[str]) -> "Panel":
        """The same periods with just these banks, and any that are party to a merger."""
        wanted = np.array([bank in banks for bank in self.ids])
        wanted[[bank for _, *parties in self.deals for bank in parties]] = True
        return replace(self, filers=self.filers.take(wanted[self.filers.bank]))

    def periods_before(self, months: int) -> Integers:
        """For each period, the place of the one so many months earlier, or -1."""
        places = np.searchsorted(self.months, self.months - months)
        return np.where(self.months[places] == self.months - months, places, -1)


def panel_of(inputs: Inputs, settings: HerdingSettings, executor: Executor) -> Panel:
    """The panel of one system.

    Args:
        inputs: Its balance sheets, and any mergers and entities.
        settings: Those of that system.
        executor: Caches the reading of each year.

    Raises:
        TooLittleDataError: If no usable balance sheet is above the size threshold.
        InputError: If a bank has two balance sheets for one period.
    """
    sheets, filed = read_sheets(inputs, settings, executor)
    entities = Entities(inputs.frame(Kind.ENTITIES))
    mergers = _mergers(inputs.frame(Kind.MERGERS), entities, settings)
    parties = sorted({bank for _, *banks in mergers for bank in banks})
    index = FilingIndex(sheets, parties)
    is_us = any(source in US_SOURCES for source in index.texts("source")[1])
    threshold = settings.minimum_assets
    if threshold is None:
        threshold = US_MINIMUM_ASSETS if is_us else 0
    deals, portfolios = _deals(mergers, index), portfolios_of(settings)
    assets = np.append(index.amounts("total_assets"), np.nan)[index.rows]
    incomplete = list(_incomplete(index, assets, threshold, deals, settings))
    is_complete = ~np.isin(index.labels, [each.period for each in incomplete])
    is_party = np.zeros(len(index.ids), bool)
    is_party[np.searchsorted(index.ids, parties)] = True
    wanted = (assets > threshold) | ~(assets > 0) | is_party
    filers = index.filings(wanted & is_complete[:, None])
    faults = faults_of(filers.amounts, portfolios)
    notes = [
        *map(_incomplete_note, incomplete),
        *_unknown_ids(filed, parties, entities, settings),
        *_fault_notes(faults, index.labels[filers.period]),
    ]
    filers = filers.take(~np.logical_or.reduce([*faults.values()]))
    kept = np.unique(filers.period[filers.assets > threshold])
    if not len(kept):
        raise TooLittleDataError(" ".join([_nobody(threshold), *notes[:3]]))
    filers = filers.take(np.isin(filers.period, kept))
    names = filers.name
    if entities:
        listed = np.array([entities.name(bank) for bank in index.ids], dtype=object)
        names = np.where((listed != index.ids)[filers.bank], listed[filers.bank], names)
    panel = Panel(
        settings=settings,
        portfolios=portfolios,
        is_us=is_us,
        threshold=threshold,
        ids=index.ids,
        periods=index.labels[kept],
        months=index.months[kept],
        length=index.length,
        filers=replace(filers, period=np.searchsorted(kept, filers.period), name=names),
        deals=deals,
        breaks=breaks_in(index, kept, settings),
        incomplete=incomplete,
    )
    coverage = _coverage(panel, assets[kept[-1]], int((index.rows[kept[-1]] >= 0).sum()))
    return replace(panel, notes=(*coverage, *notes, *_folding(panel), *_gaps_and_breaks(panel)))


def _mergers(
    frame: pd.DataFrame, entities: Entities, settings: HerdingSettings
) -> list[tuple[str, str, str]]:
    """Period, acquired and acquirer. Under consolidation, a deal within a group is none."""
    if frame.empty:
        return []
    listed = frame.astype("str")
    identify = entities.group if settings.consolidate else entities.canonical
    deals = zip(
        listed["period"],
        entities.canonical(listed["acquired"]),
        identify(listed["acquirer"]),
        identify(listed["acquired"]),
        strict=True,
    )
    return [(period, bank, buyer) for period, bank, buyer, owner in deals if owner != buyer]


def _deals(mergers: list[tuple[str, str, str]], index: FilingIndex) -> list[Deal]:
    """A deal is dated by quarter. In monthly filings it shows when the acquired stops filing."""
    deals = set()
    for period, *banks in mergers:
        acquired, acquirer = np.searchsorted(index.ids, banks).tolist()
        last = month_of(period)
        gone = index.months[index.rows[:, acquired] < 0]
        month = min(gone[(last - QUARTER < gone) & (gone <= last)].tolist(), default=last)
        deals.add(Deal(month, acquired, acquirer))
    return sorted(deals)


def _incomplete(
    index: FilingIndex,
    assets: Floats,
    threshold: float,
    deals: Sequence[Deal],
    settings: HerdingSettings,
) -> Iterator[Completeness]:
    """The periods that were fetched too early, each judged on the periods before it alone."""
    large: Flags = assets > threshold
    last, was_short = None, False
    for now, month in enumerate(index.months):
        if last is not None:
            filed = index.rows[now] >= 0
            filed[[deal.acquired for deal in deals_between(deals, index.months[last], month)]] = (
                True
            )
            filed, new = filed & large[last], large[now] & ~large[last]
            expected, held = large[last].sum(), assets[last, filed].sum() + assets[now, new].sum()
            shares = (filed | new).sum() / expected, held / assets[last, large[last]].sum()
            # After a year the old banks are no guide to who should file.
            if was_short or month - index.months[last] > YEAR:
                was_short = max(shares) < min(LASTING_REMAINDER, settings.completeness)
            else:
                was_short = min(shares) < settings.completeness
            if was_short:
                labels = index.labels[now], index.labels[last]
                yield Completeness(*labels, expected, filed.sum(), *shares)
                continue
        if large[now].any():
            last = now


def _incomplete_note(short: Completeness) -> Note:
    return Note(
        f"{short.period} is incomplete and is left out: {short.filed} of the {short.expected} "
        f"banks of {short.compared_with} have filed. It counts once the rest are loaded.",
        Topic.NOT_COVERED,
    )


def _nobody(threshold: float) -> str:
    if not threshold:
        return "No balance sheet is usable."
    return (
        f"No usable balance sheet has total assets above {money(threshold)}. To cover this "
        "system's smaller banks, lower `minimum_assets` under [herding.datasets.<its name>]."
    )


def _coverage(panel: Panel, assets: Floats, filed: int) -> Iterator[str]:
    """How much of the last period's filings is analysed, if not all."""
    covered = panel.covered.assets[panel.covered.rows_in(len(panel.periods) - 1)]
    if len(covered) < filed:
        small = np.count_nonzero((assets > 0) & (assets <= panel.threshold))
        reasons = {
            f"assets of {money(panel.threshold, panel.currency)} or less": small,
            "an unusable balance sheet": filed - len(covered) - small,
        }
        left_out = "; ".join(f"{count:,} with {why}" for why, count in reasons.items() if count)
        yield Note(
            f"Balance-sheet herding covers {len(covered):,} of the {filed:,} banks loaded for "
            f"{panel.periods[-1]}, with {covered.sum() / assets[assets > 0].sum():.0%} of their "
            f"assets. Left out: {left_out}.",
            Topic.NOT_COVERED,
        )


def _unknown_ids(
    filed: Texts, parties: list[str], entities: Entities, settings: HerdingSettings
) -> Iterator[str]:
    """A mistyped id would otherwise do nothing, unnoticed."""
    lists = {"`exclude`": settings.exclude, "the list of mergers": parties}
    if any(lists.values()):
        known = {*entities.canonical(filed), *entities.group(filed)}
        for place, banks in lists.items():
            if unknown := sorted(set(entities.canonical(banks)) - known):
                yield f"In {place}, but with no balance sheet: {shorten(', '.join(unknown), 120)}."


def _fault_notes(faults: dict[str, Flags], periods: Texts) -> Iterator[str]:
    for reason, faulty in faults.items():
        if faulty.any():
            first, last = periods[faulty][[0, -1]]
            when = first if first == last else f"{first} to {last}"
            yield f"{when}: {faulty.sum():,} left out for {reason}."


def _folding(panel: Panel) -> Iterator[str]:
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


def _gaps_and_breaks(panel: Panel) -> Iterator[str]:
    spans = np.diff(panel.months)
    if not len(spans):
        yield "With one period there are no changes, and no alerts."
    elif (panel.periods_before(QUARTER) < 0).all():
        yield "No two periods are a quarter apart, so no change is given over a quarter."
    for at, span in enumerate(spans):
        earlier, later = panel.periods[at : at + 2]
        if span > YEAR:
            yield f"Nothing is compared across the gap from {earlier} to {later}."
            continue
        for each in panel.breaks:
            in_force = not each.withdrawn
            if in_force and panel.months[at] < each.month <= panel.months[at + 1]:
                yield each.note(earlier, later)
