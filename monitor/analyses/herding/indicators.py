"""Each group's averages and changes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from monitor.analyses.contract import Tables
from monitor.analyses.herding.changes import add_changes, compare
from monitor.analyses.herding.energy import (
    Distances,
    deviations,
    dispersion,
    entropy,
    mean_row,
    mixed_energy,
    weights,
)
from monitor.analyses.herding.filings import Filings, Quarter, quarter_label, quarter_number
from monitor.analyses.herding.panel import Deals, Panel, between
from monitor.analyses.herding.portfolios import ASSET, FUNDING, INCOME, Floats, Side
from monitor.analyses.herding.rows import PeriodRows, subject_of
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.spec import HORIZONS
from monitor.analyses.herding.stages import PeriodState
from monitor.analyses.values import IndicatorRows


def add_levels(sheet: PeriodRows, quarter: Quarter, settings: HerdingSettings) -> None:
    total = quarter.positions[ASSET].energy + quarter.positions[FUNDING].energy
    diversify, returns = diversify_energy(quarter), return_on_assets(quarter)
    for group, rows in quarter.groups.items():
        sheet.add("group_size", group, len(rows))
        sheet.add("group_total_energy", group, total[rows].mean())
        sheet.add("diversify_energy", group, diversify[rows].mean())
        if len(known := returns[rows][~np.isnan(returns[rows])]):
            sheet.add("return_on_assets", group, known.mean())
    for side in quarter.positions:
        _add_components(sheet, quarter, side)
        _add_shapes(sheet, quarter, side)
        _add_sensitivity(sheet, quarter, side, settings)


def add_group_energies(sheet: PeriodRows, name: str, quarter: Quarter) -> None:
    """Each group's mean energy, for a quarter with other portfolios or other banks."""
    for group, rows in quarter.groups.items():
        for side, position in quarter.positions.items():
            sheet.add(name, subject_of(group, side), position.energy[rows].mean())


def diversify_energy(quarter: Quarter) -> Floats:
    """The energy of diversifying but not failing with the market: section 7.1."""
    shares, assets = ASSET.alike(quarter.positions[ASSET].shares), quarter.covered.assets
    market = np.nan_to_num(assets @ shares / assets.sum())
    even = np.full(len(market), 1 / len(market))
    to_even, to_market = Distances(ASSET, shares).to(np.array([even, market]))
    return np.asarray(to_even - to_market)


def return_on_assets(quarter: Quarter) -> Floats:
    """Net income is filed for the year to date; this is its yearly rate."""
    so_far = int(quarter.period[-1]) / 4
    return quarter.covered.amounts[:, INCOME] / so_far / quarter.covered.assets


def _add_components(sheet: PeriodRows, quarter: Quarter, side: Side) -> None:
    towards, weight = quarter.positions[side].towards, quarter.positions[side].weight
    components, disorder = towards * weight, entropy(weight)
    for group, rows in quarter.groups.items():
        subject = subject_of(group, side)
        sheet.add_parts("energy_component", subject, side.groups, components[:, rows].mean(axis=1))
        sheet.add_parts("portfolio_energy", subject, side.groups, towards[:, rows].mean(axis=1))
        sheet.add("entropy", subject, disorder[rows].mean())


def _add_shapes(sheet: PeriodRows, quarter: Quarter, side: Side) -> None:
    position = quarter.positions[side]
    for group, rows in quarter.groups.items():
        subject, assets = subject_of(group, side), quarter.covered.assets[rows]
        shares = side.alike(position.shares[rows])
        sheet.add_categories("group_share", subject, side, mean_row(shares))
        sheet.add("size_weighted_energy", subject, position.energy[rows] @ assets / assets.sum())
        if len(rows) > 1:
            sheet.add("dispersion", subject, dispersion(deviations(side, shares)))


def _add_sensitivity(
    sheet: PeriodRows, quarter: Quarter, side: Side, settings: HerdingSettings
) -> None:
    towards = quarter.positions[side].towards
    tried = {f"{value:g}": value for value in (*settings.other_interactions, settings.interaction)}
    energies = np.array(
        [mixed_energy(towards, weights(towards, value)) for value in tried.values()]
    )
    for group, rows in quarter.groups.items():
        means = energies[:, rows].mean(axis=1)
        sheet.add_parts("energy_at_lambda", subject_of(group, side), tried, means)


class Chain:
    """Like-for-like changes linked onto a level, which starts again after a gap or a break."""

    def __init__(self) -> None:
        self._links: dict[tuple[str, Side], tuple[float, str]] = {}

    def add(self, sheet: PeriodRows, stage: PeriodState) -> None:
        moves = stage.step.moves if stage.step else {}
        links = {}
        for group, rows in stage.quarter.groups.items():
            for side, position in stage.quarter.positions.items():
                key = (group, side)
                level, start = position.energy[rows].mean(), sheet.period
                if key in self._links and key in moves and moves[key].energy.relative > -1:
                    level, start = self._links[key]
                    level *= 1 + moves[key].energy.relative
                links[key] = (level, start)
                sheet.add("like_for_like_energy", subject_of(group, side), level, f"from {start}")
        self._links = links


def tasks(history: Panel, settings: HerdingSettings) -> list[tuple[Any, ...]]:
    """The arguments of `quarter_detail` for each quarter: only what it depends on."""
    by_period = {filers.period: filers for filers in history.quarters}
    found = []
    for period, filers in by_period.items():
        back = {name: quarter_label(quarter_number(period) - n) for name, n in HORIZONS.items()}
        earlier = {name: by_period[label] for name, label in back.items() if label in by_period}
        found.append((filers, earlier, between(history.deals, back["year"], period), settings))
    return found


def quarter_detail(
    filers: Filings, earlier: Mapping[str, Filings], deals: Deals, settings: HerdingSettings
) -> Tables:
    quarter, sheet = (
        Quarter.of(filers, settings),
        PeriodRows(IndicatorRows("herding"), filers.period),
    )
    add_levels(sheet, quarter, settings)
    for horizon, filings in earlier.items():
        comparison = compare(Quarter.of(filings, settings), quarter, deals, settings)
        add_changes(sheet, horizon, comparison, settings)
    return {"values": sheet.rows.frame()}
