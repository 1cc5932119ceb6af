"""Calibrating the portfolios by simulated annealing: the paper's section 4.6."""

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.herding.indicators import portfolio_table
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import SIDES, Distances, Portfolios, Side, zeroed
from monitor.analyses.herding.settings import Annealing
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats, Integers

FEWEST_BANKS = 3
# The objective is about 1. Early moves may worsen it by a few thousandths; late ones by nothing.
TEMPERATURES = (3e-3, 1e-6)
STRIDES = (0.05, 0.001)
TO_THE_MEDIAN = 0.25  # the share of moves aimed at the middle of the group
MOST_DESCENTS = 200

MOST_SAMPLED = 2000  # balance sheets of each group that the search looks at
SUMMARY = "calibration"


def calibrated_tables(panel: Panel, executor: Executor) -> Tables:
    """The portfolios that minimise the sum of the groups' mean distances, on all covered filings.

    Args:
        panel: The filings, and the model portfolios to start from.
        executor: Runs the chains.

    Returns:
        The tables `calibrated/asset`, `calibrated/funding` and the summary `calibration`.
    """
    banks, settings = panel.covered.bank, panel.settings
    tables, summary = {}, []
    for side in SIDES:
        shares, model = side.shares(panel.covered.amounts), panel.portfolios[side.name]
        objective = Objective(side, model, shares, banks, settings.annealing.retention)
        rows = _sample(objective.first_groups, settings.seed)
        sampled = (side.name, model, shares[rows], np.unique(banks[rows], return_inverse=True)[1])
        chains = range(settings.annealing.chains)
        tasks = [(*sampled, settings.annealing, (settings.seed, chain)) for chain in chains]
        best = _best(objective, [chain["portfolios"] for chain in executor.map(anneal, tasks)])
        tables[f"calibrated/{side.name}"] = portfolio_table(side, best)
        summary.append(_summary(objective, best) | {"through": panel.periods[-1]})
    return tables | {SUMMARY: pd.DataFrame(summary)}


def stored_portfolios(calibration: Tables) -> Portfolios:
    """The portfolios in the tables of `calibrated_tables`."""
    return {
        side.name: calibration[f"calibrated/{side.name}"][list(side.categories)].to_numpy(float)
        for side in SIDES
    }


def add_summary(rows: IndicatorRows, calibration: Tables) -> None:
    """The objective before and after, under the last period that was calibrated on."""
    for row in calibration[SUMMARY].itertuples():
        rows.add("calibration_objective", f"{row.side}/paper", row.through, row.paper)
        rows.add("calibration_objective", f"{row.side}/calibrated", row.through, row.calibrated)
        rows.add("calibration_kept", row.side, row.through, row.kept)


def summary_notes(calibration: Tables) -> tuple[str, ...]:
    """What `monitor calibrate` tells of each side."""
    return tuple(
        f"{row.side.capitalize()} portfolios: the objective went from {row.paper:.4f} to "
        f"{row.calibrated:.4f}, and {row.kept:.0%} of balance sheets keep their group."
        + (f" With under {FEWEST_BANKS} banks, not moved: {row.unmoved}." if row.unmoved else "")
        for row in calibration[SUMMARY].itertuples()
    )


def _sample(groups: Integers, seed: int) -> Integers:
    """All rows, or as many of a large group's as settle its mean distance."""
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    chosen = [shuffled[groups[shuffled] == group][:MOST_SAMPLED] for group in np.unique(groups)]
    return np.sort(np.concatenate(chosen))


def _best(objective: "Objective", candidates: list[Floats]) -> Floats:
    """The lowest on all the data.

    A chain that saw only a sample may just overstep a guard on the whole, so each result is
    also tried part of the way from the model portfolios, down to those themselves.
    """
    start, allowed = objective.model, []
    for candidate in candidates:
        for part in (1, 0.95, 0.9, 0.75, 0.5, 0):
            portfolios = start + part * (candidate - start)
            value, groups = objective.value(objective.distances(portfolios))
            if not part or objective.allows(groups):
                allowed.append((value, portfolios))
                break
    return min(allowed, key=lambda pair: pair[0])[1]


def _summary(objective: "Objective", best: Floats) -> dict[str, object]:
    side = objective.side
    value, groups = objective.value(objective.distances(best))
    unmoved = [name for index, name in enumerate(side.groups) if index not in objective.movable]
    return {
        "side": side.name,
        "paper": objective.value(objective.distances(objective.start))[0],
        "calibrated": value,
        "kept": (groups == objective.first_groups).mean(),
        "unmoved": ", ".join(unmoved),
    }


class Objective:
    """The sum of the groups' mean distances, and the guards on it.

    Unguarded, the sum is least when groups empty or shrink onto single banks. So a portfolio
    with fewer than three banks stays where it is, and each group keeps most of its balance
    sheets and three banks (or all that it had).

    Args:
        side: The side of the balance sheet.
        model: The portfolios to start from, of shape (groups, categories).
        shares: The balance sheets, of shape (balance sheets, categories).
        banks: A number for each balance sheet's bank.
        retention: The share of its balance sheets that each group must keep.
    """

    def __init__(
        self, side: Side, model: Floats, shares: Floats, banks: Integers, retention: float
    ) -> None:
        self.side, self.model, self._banks, self._groups = side, model, banks, len(side.groups)
        self.hidden = np.isnan(shares).all(axis=0)
        self.start = zeroed(side.folded(model, self.hidden))
        self._shares, self._distances = shares, Distances(side, shares)
        self.first_groups = self.distances(self.start).argmin(axis=0)
        self._least_kept = retention * np.bincount(self.first_groups, minlength=self._groups)
        self._least_banks = np.minimum(self._distinct_banks(self.first_groups), FEWEST_BANKS)
        self.movable = np.flatnonzero(self._least_banks == FEWEST_BANKS)

    def distances(self, portfolios: Floats) -> Floats:
        return np.sqrt(self._distances.to(portfolios))

    def value(self, distances: Floats) -> tuple[float, Integers]:
        """The objective at distances (portfolios, balance sheets), and the groups."""
        groups = distances.argmin(axis=0)
        sums = np.bincount(groups, distances.min(axis=0), self._groups)
        return float((sums / np.maximum(np.bincount(groups, None, self._groups), 1)).sum()), groups

    def allows(self, groups: Integers) -> bool:
        kept = np.bincount(groups[groups == self.first_groups], minlength=self._groups)
        if (kept < self._least_kept).any():
            return False
        return bool((self._distinct_banks(groups) >= self._least_banks).all())

    def median_step(self, portfolio: Floats, rows: Integers, distances: Floats) -> Floats:
        """Weiszfeld's step towards the point nearest, in sum, to the balance sheets `rows`."""
        shares, pull = self._shares[rows], 1 / np.maximum(distances[rows], 1e-9)
        if (unknown := np.isnan(shares)).any():
            shares = np.where(unknown, portfolio, shares)
        target = np.maximum(self.side.folded(pull @ shares / pull.sum(), self.hidden), 0)
        return zeroed(target / np.nansum(target))

    def unfolded(self, portfolios: Floats) -> Floats:
        folded = np.where(self.hidden, np.nan, portfolios)
        return np.array([*map(self.side.unfolded, folded, self.model)])

    def _distinct_banks(self, groups: Integers) -> Integers:
        seen = np.zeros((self._groups, self._banks.max() + 1), dtype=bool)
        seen[groups, self._banks] = True
        return np.asarray(seen.sum(axis=1))


def anneal(
    side_name: str,
    model: Floats,
    shares: Floats,
    banks: Integers,
    settings: Annealing,
    seed: tuple[int, int],
) -> Tables:
    """One chain from the model portfolios, as a task. Returns the best that it met."""
    side = next(side for side in SIDES if side.name == side_name)
    objective = Objective(side, model, shares, banks, settings.retention)
    steps = settings.steps if len(objective.movable) else 0
    best = _chain(objective, steps, np.random.default_rng(seed))
    return {"portfolios": objective.unfolded(_descend(objective, best))}


def _chain(objective: Objective, steps: int, random: np.random.Generator) -> Floats:
    portfolios, distances = objective.start.copy(), objective.distances(objective.start)
    current, groups = objective.value(distances)
    lowest, best = current, portfolios.copy()
    leeways = np.geomspace(*TEMPERATURES, steps) * random.exponential(size=steps)  # Metropolis
    for leeway, stride in zip(leeways, np.geomspace(*STRIDES, steps), strict=True):
        index = objective.movable[random.integers(len(objective.movable))]
        was = distances[index].copy()
        if random.random() < TO_THE_MEDIAN:
            target = objective.median_step(portfolios[index], np.flatnonzero(groups == index), was)
            trial = portfolios[index] + random.random() * (target - portfolios[index])
        else:
            trial = _transfer(portfolios[index], np.flatnonzero(~objective.hidden), stride, random)
        distances[index] = objective.distances(trial)
        value, regrouped = objective.value(distances)
        if value < current + leeway and objective.allows(regrouped):
            portfolios[index], current, groups = trial, value, regrouped
            if current < lowest:
                lowest, best = current, portfolios.copy()
        else:
            distances[index] = was
    return best


def _descend(objective: Objective, portfolios: Floats) -> Floats:
    """Descend from annealed portfolios to the floor of the valley that annealing found."""
    for index in objective.movable:
        distances = objective.distances(portfolios)
        lowest, groups = objective.value(distances)
        for _ in range(MOST_DESCENTS):
            members = np.flatnonzero(groups == index)
            trial = objective.median_step(portfolios[index], members, distances[index])
            distances[index] = objective.distances(trial)
            value, groups = objective.value(distances)
            if value >= lowest or not objective.allows(groups):
                break
            portfolios[index], lowest = trial, value
    return portfolios


def _transfer(
    portfolio: Floats, among: Integers, stride: float, random: np.random.Generator
) -> Floats:
    """The paper's move: some of one category goes to another, which stays on the simplex."""
    giver, taker = random.permutation(among)[:2]
    amount = min(stride * abs(random.standard_normal()), float(portfolio[giver]))
    trial = portfolio.copy()
    trial[giver] -= amount
    trial[taker] += amount
    return trial
