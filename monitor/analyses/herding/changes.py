"""Like-for-like changes.

A bank is compared only if its balance sheet means the same thing at both dates. It stays in the
group in which it began, wherever it has moved since.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.analyses.herding.filings import Filings
from monitor.analyses.herding.groups import Groups, Placement
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import (
    ASSET,
    FUNDING,
    SIDES,
    TOTAL,
    Position,
    Side,
    lengths,
    zeroed,
)
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.periods import QUARTER, YEAR
from monitor.filings.banks import among
from monitor.filings.breaks import is_redefined
from monitor.filings.lists import deals_between
from monitor.kinds import BALANCE_SHEET_AMOUNTS

NOT_WHOLESALE = ("core_deposits", "equity")
LEAP = 0.25  # growth from one filing to the next that a large bank rarely makes on its own
ROUNDING = 1e-12


def wholesale_funding(amounts: Floats) -> Floats:
    """All funding but core deposits and equity; NaN where either is not reported."""
    core, equity = (amounts[:, BALANCE_SHEET_AMOUNTS.index(name)] for name in NOT_WHOLESALE)
    return np.asarray(amounts[:, TOTAL] - core - equity)


@dataclass(frozen=True, kw_only=True)
class Change:
    """A figure of each group at two dates, on the same banks.

    Attributes:
        rows: The banks that are compared, as their later rows.
        groups: Their groups at the earlier date.
        before: The table of the figure at the earlier date, under the later period.
        after: Likewise at the later date.
        bank_before: Each bank's own figure at the earlier date.
        bank_after: Likewise at the later date.
    """

    rows: Integers
    groups: Groups
    before: Floats
    after: Floats
    bank_before: Floats
    bank_after: Floats

    @property
    def by_bank(self) -> Floats:
        return self.bank_after - self.bank_before

    @property
    def absolute(self) -> Floats:
        return self.after - self.before

    @property
    def base(self) -> Floats:
        """NaN where the figure is zero but for rounding, since a ratio would be noise."""
        return np.where(self.before > 1e-9, self.before, np.nan)

    @property
    def relative(self) -> Floats:
        return self.absolute / self.base


@dataclass(frozen=True, kw_only=True)
class Moves:
    """The compared banks on one side: their shares (banks, categories) at both dates."""

    side: Side
    before: Floats
    later: Position  # of all covered filings, so that a million banks' shares are held once
    energy: Change

    @property
    def after(self) -> Floats:
        return self.later.shares.take(self.rows, axis=0)

    @property
    def rows(self) -> Integers:
        return self.energy.rows

    @property
    def groups(self) -> Groups:
        return self.energy.groups

    @property
    def shift(self) -> Floats:
        return zeroed(self.after - self.before)

    @cached_property
    def dispersion(self) -> Change:
        before, bank_before = self.groups.dispersion(self.side, self.before)
        after, bank_after = self.groups.dispersion(self.side, self.after)
        return replace(
            self.energy, before=before, after=after, bank_before=bank_before, bank_after=bank_after
        )


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Each period against an earlier one. Arrays have an entry for each row, unless stated.

    Attributes:
        later: The covered filings.
        earlier: For each period, the place of the one that it is compared with, or -1.
        spans: For each period, the months since that one.
        origins: Each bank's row in the earlier period as it was filed, or -1.
        merged: Whether it bought another bank in between.
        assets_before: Its earlier total assets with those of what it bought; NaN if unknown.
        moves: The changes of shares and energies on each side.
        wholesale: The change in wholesale funding over total assets.
    """

    later: Placement
    earlier: Integers
    spans: Integers
    origins: Integers
    merged: Flags
    assets_before: Floats
    moves: Mapping[Side, Moves]
    wholesale: Change

    @property
    def growth(self) -> Floats:
        """Of each bank's total assets, beyond what the listed mergers explain."""
        return self.later.filings.assets / self.assets_before - 1

    def is_compared(self, side: Side) -> Flags:
        is_compared = np.zeros(len(self.origins), bool)
        is_compared[self.moves[side].rows] = True
        return is_compared

    def crosses_break(self, categories: Collection[str]) -> Flags:
        """Whether any of these categories changed its definition for each bank."""
        return _crosses_break(self.later.panel, self.earlier, categories)

    def kinetic_energy(self, side: Side) -> Floats:
        """Half the squared speed of each compared bank, in shares a quarter."""
        moves = self.moves[side]
        quarters = self.spans[self.later.filings.period[moves.rows]] / QUARTER
        return np.asarray(np.square(lengths(moves.shift) / quarters) / 2)


def compare(later: Placement, earlier: Integers, longest: int = YEAR) -> Comparison:
    """Compare each period's banks with themselves at an earlier date.

    Args:
        later: The panel's covered filings.
        earlier: For each period, the place of an earlier one, or -1 for none.
        longest: Periods more months apart than this are not compared.
    """
    panel, now = later.panel, later.filings
    spans = np.where(earlier >= 0, panel.months - panel.months[earlier], 0)
    before, merged = _earlier_filings(panel, np.where(spans <= longest, earlier, -1))
    present = np.flatnonzero(before.assets > panel.threshold)
    past = Placement.of(panel, before.take(present))
    del before
    same_source = past.filings.source == now.source[present]
    made: list[tuple[Flags, Integers, Groups]] = []  # as a rule all figures have the same banks

    def compared(categories: Collection[str], alike: Flags) -> tuple[Flags, Integers, Groups]:
        kept = same_source & alike & ~_crosses_break(panel, earlier, categories)[present]
        if not (made and np.array_equal(kept, made[-1][0])):
            began = (past.positions[side].group[kept] for side in (ASSET, FUNDING))
            made.append((kept, rows := present[kept], Groups(len(spans), now.period[rows], *began)))
        return made[-1]

    moves = {}
    for side in SIDES:
        start, end = past.positions[side], later.positions[side]
        alike = (np.isnan(start.shares) == np.isnan(end.shares)[present]).all(axis=1)
        kept, rows, groups = compared(side.categories, alike)
        energy = _change(rows, groups, start.energy[kept], end.energy[rows])
        moves[side] = Moves(side=side, before=start.shares[kept], later=end, energy=energy)
    was, is_now = wholesale_funding(past.filings.amounts), wholesale_funding(now.amounts)
    kept, rows, groups = compared(NOT_WHOLESALE, ~np.isnan(was + is_now[present]))
    sizes = past.filings.assets[kept], now.assets[rows]
    assets_before = np.full(len(now), np.nan)
    assets_before[present] = past.filings.assets
    return Comparison(
        later=later,
        earlier=earlier,
        spans=spans,
        origins=now.rows_of(earlier[now.period], now.bank),
        merged=merged,
        assets_before=assets_before,
        moves=moves,
        wholesale=_change(rows, groups, was[kept] / sizes[0], is_now[rows] / sizes[1], sizes),
    )


def _earlier_filings(panel: Panel, earlier: Integers) -> tuple[Filings, Flags]:
    """For each row, that bank's earlier filing with what it has bought since, and if it has.

    Amounts are NaN where there is none.
    """
    now, filers = panel.covered, panel.filers
    rows = filers.rows_of(earlier[now.period], now.bank)
    before, merged = filers.take(rows), np.zeros(len(now), bool)
    before.amounts[rows < 0] = np.nan
    for period, past in enumerate(earlier.tolist()):
        if past >= 0 and (deals := deals_between(panel.deals, *panel.months[[past, period]])):
            of_period = now.rows_in(period)
            joined = filers.take(filers.rows_in(past)).pro_forma(panel.ids, deals, exact=True)
            places = joined.rows_of(np.array(past), now.bank[of_period])
            before.amounts[of_period] = np.nan
            before.amounts[of_period][places >= 0] = joined.amounts[places[places >= 0]]
            merged[of_period] = among(
                panel.ids[now.bank[of_period]], [deal.acquirer for deal in deals]
            )
    return before, merged


def _crosses_break(panel: Panel, earlier: Integers, categories: Collection[str]) -> Flags:
    since = np.where(earlier >= 0, panel.months[earlier], panel.months)
    period, filers = panel.covered.period, (panel.covered.source, panel.covered.bank_class)
    return is_redefined(panel.breaks, categories, filers, since[period], panel.months[period])


def _change(
    rows: Integers,
    groups: Groups,
    before: Floats,
    after: Floats,
    sizes: tuple[Floats, Floats] | None = None,
) -> Change:
    """In the groups' means, which are weighted by the banks' `sizes` at each date if given."""
    if sizes:
        start, end = groups.weighted(before, sizes[0]), groups.weighted(after, sizes[1])
    else:
        start, end = groups.mean(before), groups.mean(after)
    return Change(
        rows=rows, groups=groups, before=start, after=end, bank_before=before, bank_after=after
    )
