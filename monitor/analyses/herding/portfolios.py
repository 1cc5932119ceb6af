"""The model portfolios, and a bank's energy towards them.

Ergashev (2015), Tables 3 and 4 and Definitions 1 and 2.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.analyses.herding.settings import HerdingSettings
from monitor.core.arrays import Floats, Integers
from monitor.kinds import ASSET_CATEGORIES, BALANCE_SHEET_AMOUNTS, FUNDING_CATEGORIES

TOTAL = BALANCE_SHEET_AMOUNTS.index("total_assets")
INCOME = BALANCE_SHEET_AMOUNTS.index("net_income")

Portfolios = Mapping[str, Floats]  # by the side's name, each of shape (groups, categories)


@dataclass(frozen=True, kw_only=True, eq=False)
class Side:
    """Assets or funding.

    In an array of shares (..., categories), NaN marks a category that is not reported apart, and
    so lies within the remainder.

    Attributes:
        name: `asset` or `funding`.
        categories: Its parts, in the order of every array of shares.
        other: The place of the category that is the remainder.
        groups: The names of its model portfolios.
        portfolios: The paper's shares, of shape (groups, categories).
    """

    name: str
    categories: tuple[str, ...]
    other: int
    groups: tuple[str, ...]
    portfolios: Floats

    def shares(self, amounts: Floats) -> Floats:
        """From amounts (banks, BALANCE_SHEET_AMOUNTS), shares that sum to 1."""
        first = BALANCE_SHEET_AMOUNTS.index(self.categories[0])
        parts = amounts[:, first : first + len(self.categories)]
        return self._with_remainder(parts / amounts[:, [TOTAL]])

    def folded(self, shares: Floats, hidden: ArrayLike) -> Floats:
        """The same shares, had the `hidden` categories not been reported apart."""
        return self._with_remainder(np.where(hidden, np.nan, shares))

    def alike(self, shares: Floats) -> Floats:
        """Banks' shares in the categories that all of them report."""
        hidden = np.isnan(shares)
        return self.folded(shares, hidden.any(axis=0)) if hidden.any() else shares

    def unfolded(self, portfolio: Floats, pattern: Floats) -> Floats:
        """Share a folded portfolio's remainder among what it holds, as `pattern` does."""
        within = np.isnan(portfolio)
        within[self.other] = True
        weights = pattern * within if pattern[within].any() else np.eye(len(pattern))[self.other]
        return np.where(within, portfolio[self.other] * weights / weights.sum(), portfolio)

    def _with_remainder(self, shares: Floats) -> Floats:
        shares[..., self.other] = 0
        shares[..., self.other] = 1 - np.einsum("...k->...", np.where(np.isnan(shares), 0, shares))
        return shares


def _side(name: str, categories: tuple[str, ...], other: str, table: dict[str, list[int]]) -> Side:
    return Side(
        name=name,
        categories=categories,
        other=categories.index(other),
        groups=tuple(table),
        portfolios=np.array(list(table.values())) / 100,
    )


ASSET = _side(
    "asset",
    ASSET_CATEGORIES,
    "other_assets",
    {
        "universal": [5, 15, 15, 15, 15, 5, 15, 5, 10],
        "commercial": [5, 20, 0, 50, 10, 0, 0, 5, 10],
        "custody": [30, 30, 10, 10, 0, 10, 0, 0, 10],
        "investment": [5, 0, 40, 0, 5, 0, 40, 0, 10],
        "consumer-credit": [5, 20, 0, 20, 30, 10, 0, 0, 15],
    },
)
FUNDING = _side(
    "funding",
    FUNDING_CATEGORIES,
    "other_liabilities",
    {
        "diversified": [30, 10, 10, 10, 10, 10, 10, 10],
        "retail-core": [50, 20, 0, 10, 0, 10, 0, 10],
        "retail-non-core": [20, 50, 10, 0, 0, 0, 10, 10],
        "wholesale": [0, 0, 20, 0, 20, 20, 30, 10],
        "stable": [30, 10, 0, 25, 0, 10, 10, 15],
    },
)
SIDES = (ASSET, FUNDING)
EVERYONE = "all"
GROUPS = (EVERYONE, *ASSET.groups, *FUNDING.groups)


def portfolios_of(settings: HerdingSettings) -> Portfolios:
    """The paper's portfolios, with those that the settings replace."""
    by_side = {side.name: side.portfolios.copy() for side in SIDES}
    for side in SIDES:
        for group, shares in getattr(settings.portfolios, side.name).items():
            row = np.array([shares.get(category, 0) for category in side.categories])
            by_side[side.name][side.groups.index(group)] = row / row.sum()
    return by_side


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
