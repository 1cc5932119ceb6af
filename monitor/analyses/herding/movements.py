"""How banks move: whether together, who leads, and who changes group for good."""

from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.analyses.herding.changes import LEAP, NOT_WHOLESALE, ROUNDING, Comparison, Moves
from monitor.analyses.herding.groups import BY_ASSETS
from monitor.analyses.herding.portfolios import Side, lengths, ratio, zeroed
from monitor.core.arrays import Floats, Integers
from monitor.core.periods import QUARTER, YEAR

DRAWS = 1999
MOST_ENUMERATED = 11  # banks whose 2^(n - 1) choices of sign are fewer than the draws
MOST_FLIPPED = 200  # beyond this the signed sum is as good as normal


class Alignment(NamedTuple):
    cosine: float  # the mean over pairs of banks: 1 if all go one way, about 0 by chance
    p_value: float


def alignment(shifts: Floats, seed: int = 0) -> Alignment:
    """Test whether banks move in the same direction more than chance allows.

    Under the null each bank was as likely to make the opposite move, independently of the rest.
    That holds however much more some categories vary than others.

    Args:
        shifts: Changes of shares, of shape (banks, categories). Their sizes do not count.
        seed: Of the draws that stand for the null, where there are too many banks to enumerate.

    Returns:
        NaN in both fields if under two banks moved.
    """
    size = lengths(shifts)
    directions = shifts[size > ROUNDING] / size[size > ROUNDING, None]
    count = len(directions)
    if count < 2:
        return Alignment(np.nan, np.nan)
    observed = np.square(directions.sum(axis=0)).sum()
    null = _null(directions, seed)
    reached = np.count_nonzero(null >= observed - 1e-9)
    p_value = reached / len(null) if count <= MOST_ENUMERATED else (reached + 1) / (DRAWS + 1)
    return Alignment((observed - count) / (count * (count - 1)), p_value)


def _null(directions: Floats, seed: int) -> Floats:
    """The squared length of the directions' sum under changes of sign."""
    count, categories = directions.shape
    if count > MOST_FLIPPED:
        variances = np.linalg.eigvalsh(directions.T @ directions)
        return _squared_normals(categories, seed) @ variances
    signs = _all_signs(count) if count <= MOST_ENUMERATED else _random_signs(seed)[:count]
    sums = directions.T @ signs
    return np.asarray(np.einsum("kd,kd->d", sums, sums))


@cache
def _all_signs(count: int) -> Floats:
    return np.asarray(1.0 - 2 * (np.arange(2 ** (count - 1)) >> np.arange(count)[:, None] & 1))


@cache
def _random_signs(seed: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=(MOST_FLIPPED, DRAWS))


@cache
def _squared_normals(categories: int, seed: int) -> Floats:
    return np.square(np.random.default_rng(seed).standard_normal((DRAWS, categories)))


def leads(year: Moves, step: Comparison, wholesale: Floats) -> Floats:
    """How far each bank stood ahead of its asset group, on average while the group moved.

    Progress is measured along the group's move of the last year. A step counts by the share of
    the group's progress that came after it, so of two banks that go equally far the earlier leads.

    Args:
        year: The moves over a year.
        step: Each period against the one before it.
        wholesale: The table of broad moves in the wholesale share, with 0 where there is none.

    Returns:
        A distance in shares for each bank of `year`. A follower's is negative. It is NaN for a
        bank that was ahead but is now going against its group, in all or in wholesale funding.
    """
    panel, steps = step.later.panel, step.moves[year.side]
    month = panel.months[panel.covered.period]
    origins = np.where(step.spans[panel.covered.period] <= YEAR, step.origins, -1)
    shifts = np.full((len(month), len(year.side.categories)), np.nan)
    shifts[steps.rows] = steps.shift
    shifts[step.growth > LEAP] = np.nan  # probably a merger that is not listed
    moved = year.groups.mean(year.shift)
    heading = year.groups.by_bank(zeroed(ratio(moved, lengths(moved)[..., None])), BY_ASSETS)
    rows, cells = year.rows, year.groups.cells[BY_ASSETS]
    horizon = month[rows] - QUARTER * panel.settings.lead_quarters
    lead, came_after = np.zeros(len(rows)), np.zeros(len(rows))
    while (reached := (rows >= 0) & (month[rows] > horizon)).any():
        progress = np.where(reached, np.einsum("bk,bk->b", shifts[rows], heading), np.nan)
        counted = np.bincount(cells, ~np.isnan(progress))
        usual = (np.bincount(cells, zeroed(progress)) / np.maximum(counted, 1))[cells]
        pace = np.maximum(usual, 0)
        lead += (came_after + pace / 2) * zeroed(progress - usual)
        came_after += pace
        rows = np.where(reached, origins[rows], -1)
    steady = year.shift[:, np.isin(year.side.categories, NOT_WHOLESALE)].sum(axis=1)
    direction = year.groups.by_bank(wholesale, BY_ASSETS)
    goes_along = np.einsum("bk,bk->b", year.shift, heading) > 0
    goes_along &= (direction == 0) | (steady * direction < 0)
    return np.where(
        goes_along | (lead <= 0), lead / np.where(came_after > 0, came_after, 1), np.nan
    )


class LastingSwitches(NamedTuple):
    """Switches on one side, each at the filing that confirms it.

    Attributes:
        rows: Those filings.
        left: The group that the bank had settled in.
        joined: Its new group.
        since: The period in which it entered that.
        shift: Its change of shares since it was last in the old group, (switches, categories).
    """

    rows: Integers
    left: Integers
    joined: Integers
    since: Integers
    shift: Floats


def lasting_switches(step: Comparison, side: Side) -> LastingSwitches:
    """The switches that have held for `lasting_quarters` and are clear of the boundary.

    A bank starts afresh after a merger, a gap or a break.

    Args:
        step: Each period against the one before it.
        side: The side whose groups are followed.
    """
    panel, position = step.later.panel, step.later.positions[side]
    group, period = position.group, panel.covered.period
    settled, since, last_settled = group.copy(), period.copy(), np.arange(len(group))
    confirmed = np.zeros(len(group), bool)
    continuing = np.flatnonzero(step.is_compared(side) & ~step.merged)
    margin = (1 + panel.settings.switch_margin) ** 2
    for rows in np.split(continuing, np.flatnonzero(np.diff(period[continuing])) + 1):
        came = step.origins[rows]
        since[rows] = np.where(group[rows] == group[came], since[came], period[rows])
        held = panel.months[period[rows]] - panel.months[since[rows]] + panel.length
        old, new = position.towards[settled[came], rows], position.towards[group[rows], rows]
        confirmed[rows] = (old > new * margin) & (held >= QUARTER * panel.settings.lasting_quarters)
        settled[rows] = np.where(confirmed[rows], group[rows], settled[came])
        last_settled[rows] = np.where(group[rows] == settled[rows], rows, last_settled[came])
    rows = np.flatnonzero(confirmed)
    came = step.origins[rows]
    shift = position.shares[rows] - position.shares[last_settled[came]]
    return LastingSwitches(rows, settled[came], group[rows], since[rows], shift)
