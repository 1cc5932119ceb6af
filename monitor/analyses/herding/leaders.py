"""Leaders and followers: who set off first along the way that a group is now going."""

import numpy as np

from monitor.analyses.herding.changes import LEAP, Comparison, Moves
from monitor.analyses.herding.energy import BY_ASSETS, lengths, ratio, zeroed
from monitor.analyses.herding.filings import QUARTER, YEAR
from monitor.core.arrays import Floats, Integers


def headings(year: Moves) -> Floats:
    """For each compared bank, the direction of its asset group's move, as a unit vector."""
    moved = year.groups.mean(year.shift)
    return year.groups.by_bank(zeroed(ratio(moved, lengths(moved)[..., None])), BY_ASSETS)


def leads(year: Moves, step: Comparison, among: Integers) -> Floats:
    """How far each bank stood ahead of its asset group, on average while the group moved.

    Progress is measured along the group's move of the last year. A step counts by the share of
    the group's progress that came after it, so of two banks that go equally far the earlier leads.

    Args:
        year: The moves over a year.
        step: Each period against the one before it.
        among: The places in `year` of the banks to measure, which must make up whole groups.

    Returns:
        A distance in shares for each of them. A follower's is negative.
    """
    panel, steps = step.later.panel, step.moves[year.side]
    month = panel.months[panel.covered.period]
    origins = np.where(step.spans[panel.covered.period] <= YEAR, step.origins, -1)
    shifts = np.full((len(month), len(year.side.categories)), np.nan)
    shifts[steps.rows] = steps.shift
    shifts[step.growth > LEAP] = np.nan  # probably a merger that is not listed
    heading, cells = headings(year)[among], year.groups.cells[BY_ASSETS, among]
    rows = year.rows[among]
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
    return lead / np.where(came_after > 0, came_after, 1)
