"""Moving portfolios, new groups, and co-movement with the economy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import betainc

from monitor.analyses.herding.energy import Distances, Position, lengths, zeroed
from monitor.analyses.herding.filings import (
    PAPER,
    Filings,
    Quarter,
    quarter_number,
    quarters_between,
)
from monitor.analyses.herding.indicators import add_group_energies
from monitor.analyses.herding.portfolios import SIDES, Floats, Rows, Side
from monitor.analyses.herding.rows import PeriodRows, subject_of
from monitor.analyses.herding.settings import Economy, HerdingSettings
from monitor.analyses.herding.spec import HORIZONS
from monitor.analyses.herding.stages import YEAR

FEWEST_TO_FOLLOW = 3  # a portfolio that followed one bank would soon be that bank

SMALLEST_NEW_GROUP = 3
MOST_CENTRES = 200  # of banks tried as the cluster's centre, which keeps the cost linear

FEWEST_PAIRS = 8
CO_MOVEMENT_COLUMNS = dict.fromkeys(("subject", "change", "series"), "str") | {
    "correlation": "float",
    "pairs": "int",
    "p_value": "float",
}


class MovingPortfolios:
    """Starts from the paper's. A quarter is measured against what earlier quarters made of them."""

    def __init__(self, settings: HerdingSettings) -> None:
        self._settings = settings
        self._last: Quarter | None = None
        self.portfolios = dict(PAPER)

    def add(self, sheet: PeriodRows, filers: Filings) -> None:
        if self._last:
            span = quarters_between(self._last.period, filers.period)
            gain = 1 - 0.5 ** (span / self._settings.portfolio_half_life)
            self.portfolios = {side.name: self._moved(side, self._last, gain) for side in SIDES}
        self._last = Quarter.of(filers, self._settings, self.portfolios)
        add_group_energies(sheet, "moving_energy", self._last)
        for side in SIDES:
            drift = lengths(self.portfolios[side.name] - side.portfolios)
            for group, distance in zip(side.groups, drift, strict=True):
                sheet.add("portfolio_drift", subject_of(group, side), distance)

    def _moved(self, side: Side, last: Quarter, gain: float) -> Floats:
        portfolios = self.portfolios[side.name].copy()
        for portfolio, group in zip(portfolios, side.groups, strict=True):
            if len(rows := last.groups.get(group, np.empty(0, int))) >= FEWEST_TO_FOLLOW:
                mean = side.alike(last.positions[side].shares[rows]).mean(axis=0)
                portfolio += gain * (side.unfolded(mean, portfolio) - portfolio)
        return portfolios


def cluster(side: Side, position: Position, distance: float) -> Rows:
    """Of the banks beyond `distance` from every portfolio, the most within half that of one."""
    far = np.flatnonzero(position.towards.min(axis=0) > distance**2)
    if len(far) < SMALLEST_NEW_GROUP:
        return far[:0]
    shares = side.alike(position.shares[far])
    centres = zeroed(shares[:: -(-len(far) // MOST_CENTRES)])
    near = Distances(side, shares).to(centres) <= (distance / 2) ** 2
    rows: Rows = far[near[near.sum(axis=1).argmax()]]
    return rows if len(rows) >= SMALLEST_NEW_GROUP else far[:0]


class NewGroupTracker:
    """Follows one side's cluster through the quarters."""

    def __init__(self, side: Side, settings: HerdingSettings) -> None:
        self._side, self._settings = side, settings
        self._banks = np.empty(0, str)
        self._seen = self._born = ""

    def lasting(self, quarter: Quarter) -> Rows:
        """The rows of the cluster, if it has kept most of its banks for long enough."""
        side, settings = self._side, self._settings
        rows = cluster(side, quarter.positions[side], settings.new_group_distance)
        banks = quarter.covered.banks[rows]
        stayed = np.isin(self._banks, banks).sum()
        if 2 * stayed <= len(self._banks) or quarters_between(self._seen, quarter.period) > YEAR:
            self._born = quarter.period
        self._banks, self._seen = banks, quarter.period
        age = quarters_between(self._born, quarter.period) + 1
        return rows if age >= settings.lasting_quarters else rows[:0]


def co_movement(values: pd.DataFrame, series: pd.DataFrame, economy: Economy) -> pd.DataFrame:
    """Correlations over the whole sample, for three kinds of change in a group's energy.

    `mean` is the paper's: the quarterly change in the mean of whichever banks are in the group.
    `quarter` and `year` are like for like. Yearly changes overlap, and so get no p-value.
    """
    found = []
    for change, energies in _energy_changes(values):
        subjects = list(zip(energies.columns, energies.to_numpy(float).T, strict=True))
        for role, name in economy.model_dump().items():
            growth = _growth(series, name, role, HORIZONS.get(change, 1))
            aligned = growth.reindex(energies.index).to_numpy()
            found += [(each, change, role, *_correlation(x, aligned)) for each, x in subjects]
    table = pd.DataFrame(found, columns=list(CO_MOVEMENT_COLUMNS)).astype(CO_MOVEMENT_COLUMNS)
    table["p_value"] = table["p_value"].where(table["change"] != "year")
    return table.dropna(subset="correlation").reset_index(drop=True)


def missing_series(series: pd.DataFrame, economy: Economy) -> list[str]:
    absent = sorted(set(economy.model_dump().values()) - set(series["series"].unique()))
    return [f"No co-movement with {', '.join(absent)}: not loaded."] if absent else []


def _energy_changes(values: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Tables of quarter numbers by subjects."""
    by_horizon = {name: _wide(values, f"herding.{name}_energy_change") for name in HORIZONS}
    level = _wide(values, "herding.group_energy")
    change = level - level.set_axis(level.index + 1)
    # Where no bank can be compared there is a break, which the plain mean must not cross either.
    yield "mean", change.reindex_like(by_horizon["quarter"]).where(by_horizon["quarter"].notna())
    yield from by_horizon.items()


def _wide(values: pd.DataFrame, indicator: str) -> pd.DataFrame:
    wide = values[values["indicator"] == indicator].pivot(
        index="period", columns="subject", values="value"
    )
    return wide.set_axis(pd.Index([quarter_number(period) for period in wide.index], dtype=int))


def _growth(series: pd.DataFrame, name: str, role: str, quarters: int) -> pd.Series:
    """By quarter number: the change in the jobless rate, or the growth of the other two."""
    rows = series[series["series"] == name].sort_values("period")
    days = pd.DatetimeIndex(rows["period"])
    level = pd.Series(rows["value"].to_numpy(float), 4 * days.year + days.quarter - 1)
    level = level.groupby(level=0).mean()
    before = level.set_axis(level.index + quarters)
    return level - before if role == "unemployment" else level / before.where(before > 0) - 1


def _correlation(first: Floats, second: Floats) -> tuple[float, int, float]:
    """Pearson's correlation, the number of pairs, and the two-sided p-value."""
    both = ~np.isnan(first + second)
    first, second, pairs = first[both], second[both], int(both.sum())
    if pairs < FEWEST_PAIRS or min(np.ptp(first), np.ptp(second)) < 1e-12:
        return np.nan, pairs, np.nan
    r = np.corrcoef(first, second)[0, 1]
    return r, pairs, betainc(pairs / 2 - 1, 0.5, max(1 - r**2, 0))
