"""Calibrating the portfolios on all complete quarters, and reading the stored result."""

import numpy as np
import pandas as pd

from monitor.analyses.contract import Executor, Tables
from monitor.analyses.herding.annealing import FEWEST_BANKS, Landscape, anneal
from monitor.analyses.herding.energy import Distances
from monitor.analyses.herding.filings import Portfolios
from monitor.analyses.herding.history import History
from monitor.analyses.herding.portfolios import SIDES, Floats, Rows, Side
from monitor.analyses.herding.rows import Sheet
from monitor.analyses.herding.settings import HerdingSettings

MOST_SAMPLED = 2000  # balance sheets of each group that the search looks at
SUMMARY = "calibration"


def calibrated_tables(history: History, settings: HerdingSettings, executor: Executor) -> Tables:
    covered = [each.only(each.assets > settings.minimum_assets) for each in history.quarters]
    amounts = np.concatenate([filings.amounts for filings in covered])
    banks = np.unique(np.concatenate([each.banks for each in covered]), return_inverse=True)[1]
    tables, summary = {}, []
    for side in SIDES:
        shares = side.shares(amounts)
        landscape = Landscape(side, shares, banks, settings.annealing.retention)
        best = _best(landscape, _candidates(side, shares, banks, settings, executor))
        tables[table_name(side)] = portfolio_table(side, best)
        summary.append(_summary(landscape, best) | {"through": covered[-1].period})
    return tables | {SUMMARY: pd.DataFrame(summary)}


def table_name(side: Side) -> str:
    return f"calibrated/{side.name}"


def portfolio_table(side: Side, portfolios: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        {"group": side.groups, **dict(zip(side.categories, portfolios.T, strict=True))}
    )


def stored_portfolios(calibration: Tables) -> Portfolios:
    return {
        side.name: calibration[table_name(side)][list(side.categories)].to_numpy(float, copy=True)
        for side in SIDES
        if calibration
    }


def summary_sheet(calibration: Tables) -> Sheet:
    summary = calibration[SUMMARY]
    sheet = Sheet(summary["through"].iloc[0])
    for row in summary.itertuples():
        sheet.add("calibration_objective", f"{row.side}/paper", row.paper)
        sheet.add("calibration_objective", f"{row.side}/calibrated", row.calibrated)
        sheet.add("calibration_kept", row.side, row.kept)
    return sheet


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


def _best(landscape: Landscape, candidates: list[Floats]) -> Floats:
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


def _summary(landscape: Landscape, best: Floats) -> dict[str, object]:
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
