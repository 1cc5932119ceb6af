"""Banks placed among the portfolios, and summed up by group.

Every period is worked on at once. A table of groups has the shape (periods, GROUPS), with NaN
where a group is empty.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.analyses.herding.filings import Filings
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import (
    ASSET,
    FUNDING,
    GROUPS,
    SIDES,
    Portfolios,
    Position,
    Side,
    lengths,
    ratio,
    zeroed,
)
from monitor.core.arrays import Floats, Integers

# Each bank is in three groups: that of all banks, an asset group and a funding group.
ALL_BANKS, BY_ASSETS, BY_FUNDING = range(3)


class Groups:
    """Sums up some banks by period and group.

    Args:
        periods: How many periods there are.
        period: Each bank's period.
        asset: The place of each bank's asset group among the five.
        funding: Likewise of its funding group.

    Attributes:
        cells: Each bank's three places in a flattened table of groups, of shape (3, banks).
        sizes: The table of the number of banks.
    """

    def __init__(self, periods: int, period: Integers, asset: Integers, funding: Integers) -> None:
        self.shape = (periods, len(GROUPS))
        places = [np.zeros_like(period), 1 + asset, 1 + len(ASSET.groups) + funding]
        self.cells = len(GROUPS) * period + np.array(places)
        self.sizes = self._total(np.ones(self.cells.shape)).astype(np.intp)

    def sum(self, values: np.ndarray) -> Floats:
        """The table of sums of values (banks,), or (periods, GROUPS, n) for values (banks, n)."""
        if values.ndim > 1:
            return np.stack([self.sum(column) for column in values.T], axis=-1)
        return self._total(np.tile(values, 3))

    def mean(self, values: np.ndarray) -> Floats:
        """Like `sum`."""
        return ratio(self.sum(values), self.sizes if values.ndim == 1 else self.sizes[..., None])

    def weighted(self, values: Floats, weight: Floats) -> Floats:
        """The table of weighted means, over the banks whose value is not NaN."""
        weight = np.where(np.isnan(values), 0, weight)
        return ratio(self.sum(zeroed(values) * weight), self.sum(weight))

    def by_bank(self, table: np.ndarray, grouping: int) -> np.ndarray:
        """Each bank's entry in a table of groups, under ALL_BANKS, BY_ASSETS or BY_FUNDING."""
        return np.asarray(table.reshape(-1, *table.shape[2:]).take(self.cells[grouping], axis=0))

    def members(self, period: int, group: int) -> Integers:
        """The places of one group's banks."""
        order, edges = self._sorted
        cell = len(GROUPS) * period + group
        return order[edges[cell] : edges[cell + 1]]

    def mean_shares(self, side: Side, shares: Floats) -> Floats:
        """(periods, GROUPS, categories), in the categories that all of a group's banks report."""
        return np.where(self.sizes[..., None], side.folded(self.mean(shares), False), np.nan)

    def deviations(self, side: Side, shares: Floats, means: Floats, grouping: int) -> Floats:
        """Banks' shares less their group's `mean_shares`; zero in the categories not in those."""
        group_means = self.by_bank(means, grouping)
        return zeroed(side.folded(shares, np.isnan(group_means)) - group_means)

    def dispersion(self, side: Side, shares: Floats) -> tuple[Floats, Floats]:
        """The table of root mean squared distances from the groups' own means.

        Returns:
            That table, and each bank's distance from the mean of its asset group.
        """
        means = self.mean_shares(side, shares)
        away = np.array(
            [lengths(self.deviations(side, shares, means, grouping)) for grouping in range(3)]
        )
        return np.sqrt(ratio(self._total(away**2), self.sizes)), away[BY_ASSETS]

    def _total(self, values: np.ndarray) -> Floats:
        cells = self.shape[0] * self.shape[1]
        totals = np.bincount(self.cells.ravel(), values.ravel(), cells)
        return totals.reshape(self.shape).astype(np.float64, copy=False)

    @cached_property
    def _sorted(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.cells.ravel(), kind="stable") % self.cells.shape[1]
        return order, np.append(0, self.sizes.cumsum())


@dataclass(frozen=True)
class Placement:
    """Filings of a panel, placed among the portfolios on both sides."""

    panel: Panel
    filings: Filings
    positions: Mapping[Side, Position]

    @classmethod
    def of(
        cls, panel: Panel, filings: Filings | None = None, portfolios: Portfolios | None = None
    ) -> Self:
        """By default of the covered filings, among the panel's own portfolios."""
        filings = panel.covered if filings is None else filings
        portfolios, interaction = portfolios or panel.portfolios, panel.settings.interaction
        positions = {
            side: Position.of(
                side, side.shares(filings.amounts), portfolios[side.name], interaction
            )
            for side in SIDES
        }
        return cls(panel, filings, positions)

    @cached_property
    def groups(self) -> Groups:
        asset, funding = self.positions[ASSET].group, self.positions[FUNDING].group
        return Groups(len(self.panel.periods), self.filings.period, asset, funding)
