"""Energies, weights and groups: Definitions 1 and 2 of Ergashev (2015).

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
from monitor.analyses.herding.portfolios import ASSET, FUNDING, GROUPS, SIDES, Portfolios, Side
from monitor.core.arrays import Floats, Integers

# Each bank is in three groups: that of all banks, an asset group and a funding group.
ALL_BANKS, BY_ASSETS, BY_FUNDING = range(3)


class Distances:
    """Squared distances from fixed banks to any portfolios.

    Where a bank does not report a category apart, the portfolio's entry joins its remainder.

    Args:
        side: The side of the balance sheet.
        shares: Of shape (banks, categories).
    """

    def __init__(self, side: Side, shares: Floats) -> None:
        apart = ~np.isnan(shares)
        apart[:, side.other] = False
        self._shares = np.where(apart, shares, 0)
        self._apart = apart.astype(np.float64)
        self._squares = np.einsum("bk,bk->b", self._shares, self._shares)
        self._sums = np.einsum("bk->b", self._shares)

    def to(self, portfolios: Floats) -> Floats:
        """(portfolios, banks) for portfolios (portfolios, categories); (banks,) for one."""
        # A matrix product may round a bank's distance differently once more banks are loaded.
        dot = np.inner if portfolios.ndim == 1 else _row_products
        apart = self._squares - 2 * dot(portfolios, self._shares) + dot(portfolios**2, self._apart)
        remainder = self._sums - dot(portfolios, self._apart)
        squared: Floats = np.maximum(apart + remainder**2, 0)
        return squared


def _row_products(portfolios: Floats, banks: Floats) -> Floats:
    return np.asarray(np.einsum("pk,bk->pb", portfolios, banks))


def weights(towards: Floats, interaction: float) -> Floats:
    """Each bank's weights on the portfolios, in proportion to exp(−λE).

    Args:
        towards: The energies E, which are squared distances, of shape (portfolios, banks).
        interaction: The paper's λ.
    """
    pull: Floats = np.exp(interaction * (towards.min(axis=0) - towards))
    pull /= pull.sum(axis=0)
    return pull


def mixed_energy(towards: Floats, interaction: float) -> Floats:
    """Each bank's asset or funding energy: the mean of `towards` under its `weights`."""
    return np.asarray((towards * weights(towards, interaction)).sum(axis=0))


def entropy(weight: Floats) -> Floats:
    """Each bank's Shannon entropy in nats, from weights of shape (portfolios, banks)."""
    return np.asarray(-(weight * np.log(np.where(weight > 0, weight, 1))).sum(axis=0))


def lengths(vectors: Floats) -> Floats:
    """Euclidean lengths along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...k,...k->...", vectors, vectors)))


def zeroed(values: Floats) -> Floats:
    """With zero for NaN."""
    missing = np.isnan(values)
    return np.where(missing, 0, values) if missing.any() else values


def ratio(above: Floats, below: Floats | Integers) -> Floats:
    """A quotient that is NaN where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where banks stand on one side of the balance sheet.

    Attributes:
        shares: Of total assets, of shape (banks, categories).
        towards: The energy towards each portfolio, of shape (portfolios, banks).
        group: The place of each bank's nearest portfolio.
        energy: Each bank's `mixed_energy`.
    """

    shares: Floats
    towards: Floats
    group: Integers
    energy: Floats

    @classmethod
    def of(cls, side: Side, shares: Floats, portfolios: Floats, interaction: float) -> Self:
        towards = Distances(side, shares).to(portfolios)
        energy = mixed_energy(towards, interaction)
        return cls(shares=shares, towards=towards, group=towards.argmin(axis=0), energy=energy)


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
        own = self.by_bank(means, grouping)
        return zeroed(side.folded(shares, np.isnan(own)) - own)

    def dispersion(self, side: Side, shares: Floats) -> tuple[Floats, Floats]:
        """The table of root mean squared distances from the groups' own means.

        Returns:
            That table, and each bank's distance from the mean of its asset group.
        """
        means = self.mean_shares(side, shares)
        away = np.array([lengths(self.deviations(side, shares, means, each)) for each in range(3)])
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
