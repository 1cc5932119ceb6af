"""The two sides of a balance sheet, with the model portfolios of Tables 3 and 4."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.analyses.herding.settings import HerdingSettings
from monitor.core.arrays import Floats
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
    found = {side.name: side.portfolios.copy() for side in SIDES}
    for side in SIDES:
        for group, shares in getattr(settings.portfolios, side.name).items():
            row = np.array([shares.get(category, 0) for category in side.categories])
            found[side.name][side.groups.index(group)] = row / row.sum()
    return found


def in_words(category: str) -> str:
    """A column's name as it stands in a sentence."""
    return category.replace("non_core", "non-core").replace("_term", "-term").replace("_", " ")
