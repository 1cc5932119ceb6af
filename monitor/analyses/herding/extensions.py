"""The paper's further analyses and proposed extensions: its sections 6.3 and 7, and Appendix A."""

from collections.abc import Iterator, Mapping
from dataclasses import fields

import numpy as np
import pandas as pd
from scipy.special import betainc

from monitor.analyses.herding.changes import Comparison
from monitor.analyses.herding.filings import Filings
from monitor.analyses.herding.groups import ALL_BANKS, Placement
from monitor.analyses.herding.indicators import HerdingRows, add_group_energies, subjects_of, texts
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import (
    ASSET,
    INCOME,
    SIDES,
    Distances,
    Portfolios,
    Position,
    Side,
    lengths,
    ratio,
    zeroed,
)
from monitor.core.arrays import Floats, Integers
from monitor.core.frames import typed_frame
from monitor.core.periods import QUARTER, YEAR
from monitor.filings.lists import deals_between

FEWEST_BANKS = 3  # that a portfolio follows, and that make a new group
MOST_CENTRES = 200  # of banks tried as a cluster's centre, which keeps the cost linear
FEWEST_PAIRS = 8  # for a correlation
CO_MOVEMENT_COLUMNS = dict.fromkeys(("subject", "change", "series"), "str") | {
    "correlation": "float",
    "pairs": "int",
    "p_value": "float",
}


def diversify_energy(placed: Placement) -> Floats:
    """Each bank's squared distance from equal ninths, less that from the whole system's assets.

    This is the objective "diversify but avoid failing with the market" of section 7.1.
    """
    groups, shares, assets = placed.groups, placed.positions[ASSET].shares, placed.filings.assets
    aggregate = ratio(groups.sum(shares * assets[:, None]), groups.sum(assets)[..., None])
    market = groups.by_bank(ASSET.folded(aggregate, False), ALL_BANKS)
    folded = ASSET.folded(shares, np.isnan(market))
    even = ASSET.folded(np.full(shares.shape, 1 / shares.shape[1]), np.isnan(market))
    return np.asarray(lengths(zeroed(folded - even)) ** 2 - lengths(zeroed(folded - market)) ** 2)


def return_on_assets(panel: Panel) -> Floats:
    """Each bank's net income at a yearly rate, over its assets."""
    covered = panel.covered
    return np.asarray(covered.amounts[:, INCOME] / covered.part_of_year / covered.assets)


def add_moving_energies(rows: HerdingRows, placed: Placement) -> Portfolios:
    """Energies towards portfolios that each follow their own banks, using earlier periods only.

    Returns:
        The portfolios against which the last period is measured.
    """
    positions, last = {}, {}
    for side in SIDES:
        path, positions[side] = _moving_portfolios(placed, side)
        drift = lengths(path - placed.panel.portfolios[side.name])
        rows.add_table("portfolio_drift", texts(side.groups) + f"/{side.name}", drift)
        last[side.name] = path[-1]
    add_group_energies(rows, "moving_energy", Placement(placed.panel, placed.filings, positions))
    return last


def _moving_portfolios(placed: Placement, side: Side) -> tuple[Floats, Position]:
    """The portfolios (periods, groups, categories), and where the banks stand among them."""
    panel, settings = placed.panel, placed.panel.settings
    quarters = np.diff(panel.months, append=panel.months[-1]) / QUARTER
    portfolios, path, parts = panel.portfolios[side.name].copy(), [], []
    for period, gain in enumerate(1 - 0.5 ** (quarters / settings.portfolio_half_life)):
        shares = placed.positions[side].shares[placed.filings.rows_in(period)]
        path.append(portfolios.copy())
        parts.append(position := Position.of(side, shares, portfolios, settings.interaction))
        for group in np.flatnonzero(np.bincount(position.group) >= FEWEST_BANKS):
            mean = side.folded(shares[position.group == group].mean(axis=0), False)
            portfolios[group] += gain * (side.unfolded(mean, portfolios[group]) - portfolios[group])
    joined = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts], axis=-1)
        for field in fields(Position)
        if field.name != "shares"
    }
    return np.array(path), Position(shares=placed.positions[side].shares, **joined)


def new_groups(placed: Placement, side: Side) -> Integers:
    """The rows of banks in a lasting cluster that is far from every portfolio.

    A cluster lasts while it keeps most of its banks from each filing to the next.
    """
    panel, position, settings = placed.panel, placed.positions[side], placed.panel.settings
    far = np.flatnonzero(position.towards.min(axis=0) > settings.new_group_distance**2)
    edges = np.searchsorted(placed.filings.period[far], np.arange(len(panel.months) + 1))
    lasting_rows, banks, born = [far[:0]], set[int](), 0
    for period, month in enumerate(panel.months):
        rows = far[edges[period] : edges[period + 1]]
        rows = rows[_cluster(side, position.shares[rows], settings.new_group_distance / 2)]
        before, banks = banks, set(placed.filings.bank[rows].tolist())
        if 2 * len(before & banks) <= len(before) or month - panel.months[period - 1] > YEAR:
            born = month
        if month - born + panel.length >= QUARTER * settings.lasting_quarters:
            lasting_rows.append(rows)
    return np.concatenate(lasting_rows)


def _cluster(side: Side, shares: Floats, radius: float) -> Integers:
    """The places of the most banks that are within `radius` of one of them, if enough are."""
    if len(shares) < FEWEST_BANKS:
        return np.arange(0)
    shares = side.alike(shares)
    centres = zeroed(shares[:: -(-len(shares) // MOST_CENTRES)])
    near = Distances(side, shares).to(centres) <= radius**2
    places = np.flatnonzero(near[near.sum(axis=1).argmax()])
    return places if len(places) >= FEWEST_BANKS else places[:0]


def add_pro_forma_energies(rows: HerdingRows, panel: Panel) -> None:
    """Group energies with every listed merger made from the start, which uses hindsight."""
    if panel.deals:
        merged = Filings.joined(
            [
                panel.filers.take(panel.filers.rows_in(period)).pro_forma(
                    panel.ids,
                    deals_between(panel.deals, month, np.inf),
                    exact=False,
                )
                for period, month in enumerate(panel.months)
            ]
        )
        placed = Placement.of(panel, merged.take(merged.assets > panel.threshold))
        add_group_energies(rows, "pro_forma_energy", placed)


def co_movement(
    quarter: Comparison, year: Comparison, series: pd.DataFrame, economy: Mapping[str, str]
) -> pd.DataFrame:
    """Correlations of changes in groups' energies with the economy, over the whole sample.

    The change `mean` is the paper's: that in the mean of whichever banks are in the group, over a
    quarter. `quarter` and `year` are like for like. Yearly changes overlap, and get no p-value.

    Args:
        quarter: Each period against the one a quarter before.
        year: Each period against the one a year before.
        series: The pool of series.
        economy: The name of the series in each role.

    Returns:
        A frame with `CO_MOVEMENT_COLUMNS`.
    """
    months, lines = quarter.later.panel.months, []
    subjects = np.concatenate([subjects_of(side) for side in SIDES])
    ends_quarter = months % QUARTER == QUARTER - 1  # monthly changes over a quarter would overlap
    for role, name in economy.items():
        levels = _quarterly(series[series["series"] == name])
        now = levels.reindex(months // QUARTER).to_numpy()
        for change, span, energies in _energy_changes(quarter, year):
            before = levels.reindex((months - span) // QUARTER).to_numpy()
            growth = now - before if role == "unemployment" else ratio(now, before) - 1
            correlations = _correlations(energies[ends_quarter], growth[ends_quarter])
            lines += [
                (subject, change, role, r, pairs, np.nan if span == YEAR else p_value)
                for subject, r, pairs, p_value in zip(subjects, *correlations, strict=True)
                if not np.isnan(r)
            ]
    return typed_frame(sorted(lines), CO_MOVEMENT_COLUMNS)


def _quarterly(rows: pd.DataFrame) -> pd.Series:
    days = pd.DatetimeIndex(rows["period"])
    levels = pd.Series(rows["value"].to_numpy(float), 4 * days.year + days.quarter - 1)
    return levels.groupby(level=0).mean()


def _energy_changes(quarter: Comparison, year: Comparison) -> Iterator[tuple[str, int, Floats]]:
    """Each kind of change, its months, and its values of shape (periods, subjects)."""
    placed = quarter.later
    by_quarter, by_year = (
        np.hstack([change.moves[side].energy.relative for side in SIDES])
        for change in (quarter, year)
    )
    levels = np.hstack([placed.groups.mean(placed.positions[side].energy) for side in SIDES])
    # Where no bank can be compared there is a break, which the plain mean must not cross either.
    yield "mean", QUARTER, np.where(np.isnan(by_quarter), np.nan, levels - levels[quarter.earlier])
    yield "quarter", QUARTER, by_quarter
    yield "year", YEAR, by_year


def _correlations(table: Floats, series: Floats) -> tuple[Floats, Integers, Floats]:
    """For each column: Pearson's correlation, the number of pairs, and the two-sided p-value."""
    both = ~np.isnan(table + series[:, None])
    pairs = both.sum(axis=0)
    first, second = (np.where(both, values, 0) for values in (table, series[:, None]))
    first, second = (
        both * (values - ratio(values.sum(axis=0), pairs)) for values in (first, second)
    )
    sizes = lengths(first.T), lengths(second.T)
    usable = (pairs >= FEWEST_PAIRS) & (np.minimum(*sizes) > 1e-12)
    r = ratio((first * second).sum(axis=0), sizes[0] * sizes[1] * usable)
    return r, pairs, betainc(pairs / 2 - 1, 0.5, np.maximum(1 - r**2, 0))
