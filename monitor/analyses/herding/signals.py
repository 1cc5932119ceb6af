"""The indicators that headlines and alert rules read. None uses a later period than its own."""

from collections.abc import Collection

import numpy as np
from scipy.special import stdtr

from monitor.analyses.herding.changes import (
    NOT_WHOLESALE,
    ROUNDING,
    Change,
    Comparison,
    Moves,
    wholesale_funding,
)
from monitor.analyses.herding.groups import ALL_BANKS, BY_ASSETS
from monitor.analyses.herding.indicators import (
    HerdingRows,
    subjects_of,
    texts,
)
from monitor.analyses.herding.movements import LastingSwitches, leads
from monitor.analyses.herding.portfolios import (
    ASSET,
    EVERYONE,
    FUNDING,
    GROUPS,
    SIDES,
    Side,
    lengths,
    ratio,
    zeroed,
)
from monitor.analyses.herding.spec import ENERGY_HEADLINE
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.periods import YEAR

GroupTables = dict[tuple[str, Side | None], Floats]  # by indicator and side

MOST_NAMED = 5
# Only asset groups give signals, so that one movement does not raise an alert under three names.
IS_ASSET_GROUP = np.isin(GROUPS, ASSET.groups)
COMMERCIAL = GROUPS.index("commercial")
_MOVED = {
    "wholesale_move": "wholesale funding",
    "funding_cycle": "{} energy",
    "other_move": "{} energy",
    "drawing_together": "{} dispersion",
}


def group_signals(step: Comparison, year: Comparison) -> GroupTables:
    """The groups' figures that headlines and rules judge, but for switches.

    Args:
        step: Each period against the one before it.
        year: Each period against the one a year before.
    """
    placed = year.later
    groups, assets = placed.groups, placed.filings.assets
    amounts = wholesale_funding(placed.filings.amounts)
    share = groups.weighted(amounts / assets, assets)
    wholesale = year.wholesale.absolute * _is_signal(year.wholesale, step.wholesale, step) + 0
    tables: GroupTables = {
        ("wholesale_share", None): share,
        ("wholesale_funding", None): np.where(np.isnan(share), np.nan, groups.sum(zeroed(amounts))),
        ("wholesale_change", None): year.wholesale.absolute,
        ("wholesale_move", FUNDING): wholesale,
    }
    for side in SIDES:
        moves, steps = year.moves[side], step.moves[side]
        energy = moves.energy.relative * _is_signal(moves.energy, steps.energy, step)
        if side is FUNDING:
            is_cyclical = _follows_funding_cycle(moves)
            tables["funding_cycle", side] = energy * is_cyclical + 0
            # A broad move in wholesale funding has its own signal, and is never an "other" move.
            energy = energy * ~(is_cyclical | (zeroed(wholesale) != 0))
        closing = moves.dispersion.relative * _is_signal(moves.dispersion, steps.dispersion, step)
        tables["other_move", side] = energy + 0
        tables["drawing_together", side] = np.minimum(closing, 0) + 0
        tables["group_energy", side] = groups.mean(placed.positions[side].energy)
        tables["year_energy_change", side] = moves.energy.relative
        tables["year_energy_difference", side] = moves.energy.absolute
    return tables


def add_signals(
    rows: HerdingRows, step: Comparison, year: Comparison, tables: GroupTables
) -> dict[Side, Floats]:
    """Publish the groups' signals, and the banks and categories behind them.

    Args:
        rows: Collects them.
        step: Each period against the one before it.
        year: Each period against the one a year before.
        tables: Their `group_signals`.

    Returns:
        By side, the `leads` from which the leaders were named.
    """
    for (name, side), table in tables.items():
        rows.add_groups(name, side, table, _labels(name, side, year.later.panel.currency))
    _add_wholesale_banks(rows, step, year, tables["wholesale_share", None])
    _add_energy_parts(rows, step, year)
    _add_bases(rows, year)
    wholesale = tables["wholesale_move", FUNDING]
    movers = _wholesale_parts(year, BY_ASSETS)
    _add_foremost(rows, "wholesale_mover", FUNDING, year.wholesale, movers, wholesale)
    lead = {}
    for side, moves in year.moves.items():
        energy = moves.energy.relative * _is_signal(moves.energy, step.moves[side].energy, step)
        in_funding = zeroed(wholesale) if side is FUNDING else np.zeros_like(wholesale)
        _add_movers(rows, moves, energy)
        lead[side] = leads(moves, step, in_funding)
        is_moving = (zeroed(energy) != 0) | (in_funding != 0)
        _add_foremost(rows, "leader", side, moves.energy, lead[side], is_moving.astype(float))
        _add_converging(rows, moves, tables["drawing_together", side])
    return lead


def _add_bases(rows: HerdingRows, year: Comparison) -> None:
    """Say what the figures rest on that a briefing shows, of all banks or of asset groups."""
    placed, change = year.later, year.wholesale
    assets, amounts = placed.filings.assets, wholesale_funding(placed.filings.amounts)
    every, reported = np.arange(len(assets)), np.where(np.isnan(amounts), 0, assets)
    rows.add_bases("wholesale_share", None, placed.groups, every, amounts, reported)
    shifts = change.by_bank * assets[change.rows]
    rows.add_bases("wholesale_change", None, change.groups, change.rows, shifts)
    rows.add_bases("group_energy", FUNDING, placed.groups, every, placed.positions[FUNDING].energy)
    for side, moves in year.moves.items():
        changes = {"year_energy_difference": moves.energy, "drawing_together": moves.dispersion}
        for name, change in changes.items():
            rows.add_bases(name, side, change.groups, change.rows, change.by_bank)


def _is_signal(year: Change, steps: Change, step: Comparison) -> Floats:
    """A table with 1 where the year's move is broad and sustained, 0 where not, NaN if untested."""
    settings = step.later.panel.settings
    tested = IS_ASSET_GROUP & (year.groups.sizes >= settings.smallest_group)
    broad = _is_broad(year, settings.breadth, settings.significance)
    return np.where(tested, broad & _is_sustained(year, steps, step), np.nan)


def _is_broad(year: Change, breadth: float, significance: float) -> Flags:
    """Whether most banks take part, with a mean move beyond what independent banks would give."""
    groups, freedom = year.groups, year.groups.sizes - 1
    along = year.by_bank * groups.by_bank(np.sign(year.absolute), BY_ASSETS)
    mean = groups.mean(along)
    squares = groups.mean(np.square(along - groups.by_bank(mean, BY_ASSETS)))
    error = np.maximum(np.sqrt(ratio(squares, freedom)), ROUNDING)
    chance = 2 * stdtr(freedom, -mean / error)
    return np.asarray((groups.mean(along > 0) >= breadth) & (mean > 0) & (chance <= significance))


def _is_sustained(year: Change, steps: Change, step: Comparison) -> Flags:
    """No one step made the move. With one filing a year, the year is all that can be seen."""
    panel, sign, changes = step.later.panel, np.sign(year.absolute), steps.absolute
    seen, largest = np.zeros(sign.shape), np.full(sign.shape, -np.inf)
    ending = np.arange(len(panel.months))
    while (within := (ending > 0) & (panel.months - panel.months[ending - 1] <= YEAR)).any():
        along = np.where(within[:, None], changes[ending] * sign, np.nan)
        seen, largest = seen + ~np.isnan(along), np.fmax(largest, along)
        ending = np.maximum(ending - 1, 0)
    return np.asarray((seen < 2) | (largest <= panel.settings.largest_step * abs(year.absolute)))


def _add_wholesale_banks(
    rows: HerdingRows, step: Comparison, year: Comparison, share: Floats
) -> None:
    """How many banks the headline covers, and those behind its level and its change."""
    placed = year.later
    groups, assets = placed.groups, placed.filings.assets
    amounts = wholesale_funding(placed.filings.amounts)
    reports, where_known = ~np.isnan(amounts), np.where(np.isnan(share), np.nan, 1)
    rows.add_groups("wholesale_banks", None, groups.sum(reports) * where_known)
    compared = np.bincount(year.wholesale.rows, minlength=len(assets)).astype(np.float64)
    coverage = np.where(
        np.isnan(year.wholesale.absolute), np.nan, groups.weighted(compared, assets)
    )
    rows.add_groups("wholesale_coverage", None, coverage)
    reporting = np.flatnonzero(reports)
    system = groups.by_bank(groups.sum(assets * reports), ALL_BANKS)[reporting]
    rows.add_banks("wholesale_part", EVERYONE, reporting, amounts[reporting] / system)
    rows.add_banks("wholesale_weight", EVERYONE, reporting, assets[reporting] / system)
    parts = _wholesale_parts(year, ALL_BANKS)
    named = _foremost(np.abs(parts), year.wholesale.groups.cells[ALL_BANKS])
    rows.add_banks("wholesale_contribution", EVERYONE, year.wholesale.rows[named], parts[named])
    breaks = _breaks(step, step.wholesale, NOT_WHOLESALE)
    rows.add_groups("wholesale_break", None, breaks * where_known)


def _wholesale_parts(year: Comparison, grouping: int) -> Floats:
    """Each bank's part of the change in its group's wholesale share. The parts sum to it.

    A part is NaN unless it has the change's sign, and the change would be smaller without that
    bank. So a large bank is not named merely for going along with the rest.
    """
    change, groups = year.wholesale, year.wholesale.groups
    start, end = (groups.by_bank(table, grouping) for table in (change.before, change.after))
    sizes = year.assets_before[change.rows], year.later.filings.assets[change.rows]
    was, now = (size / groups.by_bank(groups.sum(size), grouping) for size in sizes)
    middle = (start + end) / 2
    parts = now * (change.bank_after - middle) - was * (change.bank_before - middle)
    effect = ratio(now * (change.bank_after - end), 1 - now) - ratio(
        was * (change.bank_before - start), 1 - was
    )
    sign = np.sign(end - start)
    return np.where((parts * sign > ROUNDING) & (effect * sign > ROUNDING), parts, np.nan)


def _breaks(step: Comparison, change: Change, categories: Collection[str]) -> Floats:
    """The share of a group's banks on a new definition, where that starts one; otherwise NaN.

    A redefinition always does. Banks that change their source or their categories do once they
    are half of the group.
    """
    groups, period = step.later.groups, step.later.filings.period
    left_out = (step.origins >= 0) & (step.spans[period] <= YEAR) & ~step.merged
    left_out[change.rows] = False
    redefined, changed = groups.mean(step.crosses_break(categories)), groups.mean(left_out)
    return np.where((redefined > 0) | (changed >= 0.5), np.maximum(redefined, changed), np.nan)


def _add_energy_parts(rows: HerdingRows, step: Comparison, year: Comparison) -> None:
    """The breaks in the paper's measure, and the banks' parts of its level and its change."""
    placed = year.later
    for side in SIDES:
        breaks = _breaks(step, step.moves[side].energy, side.categories)
        rows.add_groups("energy_break", side, breaks)
    groups, change = placed.groups, year.moves[FUNDING].energy
    commercial = np.flatnonzero(groups.cells[BY_ASSETS] % len(GROUPS) == COMMERCIAL)
    parts = placed.positions[FUNDING].energy / groups.by_bank(groups.sizes, BY_ASSETS)
    rows.add_banks("energy_contribution", ENERGY_HEADLINE, commercial, parts[commercial])
    commercial = np.flatnonzero(change.groups.cells[BY_ASSETS] % len(GROUPS) == COMMERCIAL)
    parts = _energy_parts(change)
    rows.add_banks(
        "change_contribution", ENERGY_HEADLINE, change.rows[commercial], parts[commercial]
    )


def _energy_parts(change: Change) -> Floats:
    """Each bank's part of the relative change in its asset group's mean."""
    whole = change.groups.by_bank(change.groups.sizes * change.base, BY_ASSETS)
    return ratio(change.by_bank, whole)


def _share_changes(moves: Moves) -> Floats:
    before, after = (moves.groups.mean_shares(moves.side, at) for at in (moves.before, moves.after))
    return after - before


def _follows_funding_cycle(moves: Moves) -> Flags:
    """Tell the paper's funding cycle from other broad moves of energy.

    Energy is U-shaped in wholesale funding, so it follows that cycle only where it moves with
    core deposits and equity.
    """
    steady = _share_changes(moves)[..., np.isin(FUNDING.categories, NOT_WHOLESALE)]
    return np.asarray(np.nansum(steady, axis=-1) * moves.energy.absolute > 0)


def _add_movers(rows: HerdingRows, moves: Moves, signal: Floats) -> None:
    """The categories and banks behind a broad move of energy."""
    side, groups, change, shifts = moves.side, moves.groups, moves.energy, _share_changes(moves)
    rows.add_categories("share_change", side, np.where(np.isnan(signal)[..., None], np.nan, shifts))
    usual = groups.by_bank(change.relative, BY_ASSETS)
    beyond_usual = (change.by_bank - usual * change.bank_before) * usual > 0
    parts = np.where(beyond_usual, _energy_parts(change), np.nan)
    _add_foremost(rows, "mover", side, change, parts, signal)


def _add_converging(rows: HerdingRows, moves: Moves, signal: Floats) -> None:
    side, groups, change = moves.side, moves.groups, moves.dispersion
    usual = groups.by_bank(1 + change.relative, BY_ASSETS)
    beyond_usual = change.bank_after < usual * change.bank_before
    _add_foremost(rows, "converging_bank", side, change, change.by_bank, signal, beyond_usual)
    narrowed = np.full((*groups.shape, len(side.categories)), np.nan)
    shares = moves.before, moves.after
    for period, group in np.argwhere(signal < 0):
        members = groups.members(period, group)
        before, after = (side.alike(at_date[members]).std(axis=0) for at_date in shares)
        narrowed[period, group] = np.where(after < before, after - before, np.nan)
    rows.add_categories("converging_category", side, narrowed)


def add_switch_signals(
    rows: HerdingRows, step: Comparison, side: Side, lasting: LastingSwitches
) -> None:
    """Publish how many banks have lastingly joined each group of a side, who, and how."""
    groups, first = step.moves[side].groups, GROUPS.index(side.groups[0])
    periods, joined = step.later.filings.period[lasting.rows], first + lasting.joined
    counts = np.full(groups.shape, np.nan)
    counts[groups.sizes[:, ALL_BANKS] > 0, first : first + len(side.groups)] = 0
    np.add.at(counts, (periods, joined), 1)
    shifts = np.zeros((*counts.shape, len(side.categories)))
    np.add.at(shifts, (periods, joined), lasting.shift)
    labels = texts(f"{group} {side.name} group" for group in GROUPS)
    rows.add_groups("lasting_switches", side, counts, labels)
    moved = lengths(zeroed(lasting.shift))
    rows.add_banks("switching_bank", subjects_of(side)[joined], lasting.rows, moved)
    rows.add_categories("switch_category", side, ratio(shifts, counts[..., None]))


def _add_foremost(
    rows: HerdingRows,
    name: str,
    side: Side,
    change: Change,
    values: Floats,
    signal: Floats,
    eligible: Flags | bool = True,
) -> None:
    """Name the few banks of each asset group whose values go furthest in its signal's direction."""
    cells = change.groups.cells[BY_ASSETS]
    along = values * np.sign(change.groups.by_bank(signal, BY_ASSETS)) * eligible
    named = _foremost(along, cells)
    under = subjects_of(side)[cells[named] % len(GROUPS)]
    rows.add_banks(name, under, change.rows[named], values[named])


def _foremost(values: Floats, cells: Integers) -> Integers:
    """The places of the few largest positive values in each cell."""
    positive = np.flatnonzero(values > 0)
    order = positive[np.lexsort((-values[positive], cells[positive]))]
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[rank < MOST_NAMED]


def _labels(name: str, side: Side | None, currency: str) -> np.ndarray | str:
    """What stands beside a signal's values: a move's name in a sentence, or the currency."""
    if side is None or name not in _MOVED:
        return currency if name == "wholesale_funding" else ""
    return texts(f"{_MOVED[name].format(side.name)} of {group} banks" for group in GROUPS)
