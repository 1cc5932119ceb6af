"""Calibrating the portfolios by simulated annealing: the paper's section 4.6."""

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.herding.energy import Distances, zeroed
from monitor.analyses.herding.filings import Portfolios
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import SIDES, Floats, Rows, Side
from monitor.analyses.herding.rows import PeriodRows
from monitor.analyses.herding.settings import Annealing, HerdingSettings
from monitor.analyses.values import IndicatorRows

FEWEST_BANKS = 3
# The objective is about 1. Early moves may worsen it by a few thousandths; late ones by nothing.
TEMPERATURES = (3e-3, 1e-6)
STRIDES = (0.05, 0.001)
TO_THE_MEDIAN = 0.25  # the share of moves aimed at the middle of the group
MOST_DESCENTS = 200

MOST_SAMPLED = 2000  # balance sheets of each group that the search looks at
SUMMARY = "calibration"


class Objective:
    """The sum of the groups' mean distances, and the guards on it.

    Unguarded, the sum is least when groups empty or shrink onto single banks. So a portfolio
    with fewer than three banks stays where it is, and each group keeps most of its balance
    sheets and three banks (or all that it had).
    """

    def __init__(self, side: Side, shares: Floats, banks: Rows, retention: float) -> None:
        self.side, self._banks, self._groups = side, banks, len(side.groups)
        self.hidden = np.isnan(shares).all(axis=0)
        self.start = zeroed(side.folded(side.portfolios, self.hidden))
        self._shares, self._distances = shares, Distances(side, shares)
        self.first_groups = self.distances(self.start).argmin(axis=0)
        self._least_kept = retention * np.bincount(self.first_groups, minlength=self._groups)
        self._least_banks = np.minimum(self._distinct_banks(self.first_groups), FEWEST_BANKS)
        self.movable = np.flatnonzero(self._least_banks == FEWEST_BANKS)

    def distances(self, portfolios: Floats) -> Floats:
        return np.sqrt(self._distances.to(portfolios))

    def objective(self, distances: Floats) -> tuple[float, Rows]:
        """The objective at distances (portfolios, balance sheets), and the groups."""
        groups = distances.argmin(axis=0)
        sums = np.bincount(groups, distances.min(axis=0), self._groups)
        return float((sums / np.maximum(np.bincount(groups, None, self._groups), 1)).sum()), groups

    def allows(self, groups: Rows) -> bool:
        kept = np.bincount(groups[groups == self.first_groups], minlength=self._groups)
        if (kept < self._least_kept).any():
            return False
        return bool((self._distinct_banks(groups) >= self._least_banks).all())

    def median_step(self, portfolio: Floats, rows: Rows, distances: Floats) -> Floats:
        """Weiszfeld's step towards the point nearest, in sum, to the balance sheets `rows`."""
        shares, pull = self._shares[rows], 1 / np.maximum(distances[rows], 1e-9)
        if (unknown := np.isnan(shares)).any():
            shares = np.where(unknown, portfolio, shares)
        target = np.maximum(self.side.folded(pull @ shares / pull.sum(), self.hidden), 0)
        return zeroed(target / np.nansum(target))

    def unfolded(self, portfolios: Floats) -> Floats:
        folded = np.where(self.hidden, np.nan, portfolios)
        return np.array([*map(self.side.unfolded, folded, self.side.portfolios)])

    def _distinct_banks(self, groups: Rows) -> Rows:
        seen = np.zeros((self._groups, self._banks.max() + 1), dtype=bool)
        seen[groups, self._banks] = True
        return np.asarray(seen.sum(axis=1))


def anneal(
    side_name: str, shares: Floats, banks: Rows, settings: Annealing, seed: tuple[int, int]
) -> Tables:
    """One chain from the paper's portfolios. Returns the best that it met."""
    side = next(side for side in SIDES if side.name == side_name)
    landscape = Objective(side, shares, banks, settings.retention)
    steps = settings.steps if len(landscape.movable) else 0
    found = _chain(landscape, steps, np.random.default_rng(seed))
    return {"portfolios": landscape.unfolded(_quenched(landscape, found))}


def _chain(landscape: Objective, steps: int, random: np.random.Generator) -> Floats:
    portfolios, distances = landscape.start.copy(), landscape.distances(landscape.start)
    current, groups = landscape.objective(distances)
    lowest, best = current, portfolios.copy()
    leeways = np.geomspace(*TEMPERATURES, steps) * random.exponential(size=steps)  # Metropolis
    for leeway, stride in zip(leeways, np.geomspace(*STRIDES, steps), strict=True):
        index = landscape.movable[random.integers(len(landscape.movable))]
        was = distances[index].copy()
        if random.random() < TO_THE_MEDIAN:
            target = landscape.median_step(portfolios[index], np.flatnonzero(groups == index), was)
            trial = portfolios[index] + random.random() * (target - portfolios[index])
        else:
            trial = _transfer(portfolios[index], np.flatnonzero(~landscape.hidden), stride, random)
        distances[index] = landscape.distances(trial)
        value, regrouped = landscape.objective(distances)
        if value < current + leeway and landscape.allows(regrouped):
            portfolios[index], current, groups = trial, value, regrouped
            if current < lowest:
                lowest, best = current, portfolios.copy()
        else:
            distances[index] = was
    return best


def _quenched(landscape: Objective, portfolios: Floats) -> Floats:
    """Annealing finds the valley, and plain descents its floor."""
    for index in landscape.movable:
        distances = landscape.distances(portfolios)
        lowest, groups = landscape.objective(distances)
        for _ in range(MOST_DESCENTS):
            members = np.flatnonzero(groups == index)
            trial = landscape.median_step(portfolios[index], members, distances[index])
            distances[index] = landscape.distances(trial)
            value, groups = landscape.objective(distances)
            if value >= lowest or not landscape.allows(groups):
                break
            portfolios[index], lowest = trial, value
    return portfolios


def _transfer(portfolio: Floats, among: Rows, stride: float, random: np.random.Generator) -> Floats:
    """The paper's move: some of one category goes to another, which stays on the simplex."""
    giver, taker = random.permutation(among)[:2]
    amount = min(stride * abs(random.standard_normal()), float(portfolio[giver]))
    trial = portfolio.copy()
    trial[giver] -= amount
    trial[taker] += amount
    return trial


def calibrated_tables(history: Panel, settings: HerdingSettings, executor: Executor) -> Tables:
    covered = [each.only(each.assets > settings.minimum_assets) for each in history.quarters]
    amounts = np.concatenate([filings.amounts for filings in covered])
    banks = np.unique(np.concatenate([each.banks for each in covered]), return_inverse=True)[1]
    tables, summary = {}, []
    for side in SIDES:
        shares = side.shares(amounts)
        landscape = Objective(side, shares, banks, settings.annealing.retention)
        best = _best(landscape, _candidates(side, shares, banks, settings, executor))
        tables[calibrated_table_name(side)] = portfolio_table(side, best)
        summary.append(_summary(landscape, best) | {"through": covered[-1].period})
    return tables | {SUMMARY: pd.DataFrame(summary)}


def calibrated_table_name(side: Side) -> str:
    return f"calibrated/{side.name}"


def portfolio_table(side: Side, portfolios: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        {"group": side.groups, **dict(zip(side.categories, portfolios.T, strict=True))}
    )


def stored_portfolios(calibration: Tables) -> Portfolios:
    return {
        side.name: calibration[calibrated_table_name(side)][list(side.categories)].to_numpy(
            float, copy=True
        )
        for side in SIDES
        if calibration
    }


def add_summary(rows: IndicatorRows, calibration: Tables) -> None:
    summary = calibration[SUMMARY]
    sheet = PeriodRows(rows, summary["through"].iloc[0])
    for row in summary.itertuples():
        sheet.add("calibration_objective", f"{row.side}/paper", row.paper)
        sheet.add("calibration_objective", f"{row.side}/calibrated", row.calibrated)
        sheet.add("calibration_kept", row.side, row.kept)


def summary_notes(calibration: Tables) -> tuple[str, ...]:
    return tuple(
        f"{row.side.capitalize()} portfolios: the objective went from {row.paper:.4f} to "
        f"{row.calibrated:.4f}, and {row.kept:.0%} of balance sheets keep their group."
        + (f" With under {FEWEST_BANKS} banks, not moved: {row.unmoved}." if row.unmoved else "")
        for row in calibration[SUMMARY].itertuples()
    )


def _candidates(
    side: Side, shares: Floats, banks: Rows, settings: HerdingSettings, executor: Executor
) -> list[Floats]:
    rows = _sample(side, shares, settings.seed)
    sampled = (side.name, shares[rows], np.unique(banks[rows], return_inverse=True)[1])
    tasks = [
        (*sampled, settings.annealing, (settings.seed, chain))
        for chain in range(settings.annealing.chains)
    ]
    return [tables["portfolios"] for tables in executor.map(anneal, tasks)]


def _sample(side: Side, shares: Floats, seed: int) -> Rows:
    """All rows, or as many of a large group's as settle its mean distance."""
    groups = Distances(side, shares).to(side.portfolios).argmin(axis=0)
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    chosen = [shuffled[groups[shuffled] == group][:MOST_SAMPLED] for group in np.unique(groups)]
    return np.sort(np.concatenate(chosen))


def _best(landscape: Objective, candidates: list[Floats]) -> Floats:
    """The lowest on all the data.

    A chain that saw only a sample may just overstep a guard on the whole, so each result is
    also tried part of the way from the paper's portfolios, down to those themselves.
    """
    start, allowed = landscape.side.portfolios, []
    for candidate in candidates:
        for part in (1, 0.95, 0.9, 0.75, 0.5, 0):
            portfolios = start + part * (candidate - start)
            value, groups = landscape.objective(landscape.distances(portfolios))
            if not part or landscape.allows(groups):
                allowed.append((value, portfolios))
                break
    return min(allowed, key=lambda pair: pair[0])[1]


def _summary(landscape: Objective, best: Floats) -> dict[str, object]:
    side = landscape.side
    value, groups = landscape.objective(landscape.distances(best))
    unmoved = [name for index, name in enumerate(side.groups) if index not in landscape.movable]
    return {
        "side": side.name,
        "paper": landscape.objective(landscape.distances(landscape.start))[0],
        "calibrated": value,
        "kept": (groups == landscape.first_groups).mean(),
        "unmoved": ", ".join(unmoved),
    }
