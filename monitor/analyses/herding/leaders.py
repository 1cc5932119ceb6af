"""Leaders and followers: who set off first along the way that a group is now going."""

import numpy as np

from monitor.analyses.herding.changes import Move
from monitor.analyses.herding.energy import lengths, mean_row, zeroed
from monitor.analyses.herding.portfolios import Floats, Rows


def extended(trail: Floats, origins: Rows, step: Move | None, span: int) -> Floats:
    """The trail of the next quarter's banks, which came from rows `origins` (-1 if new).

    A trail (quarters, banks, categories) holds like-for-like changes of shares, the newest
    first, and NaN where there was none.
    """
    longer = np.empty((len(trail), len(origins), trail.shape[2]))
    trail[:-span].take(origins, axis=1, out=longer[span:], mode="clip")
    longer[:span] = longer[:, origins < 0] = np.nan
    if step:
        longer[0, step.rows] = step.shift
    return longer


def leads(trail: Floats, year: Move) -> Floats:
    """How far each bank of `year` stood ahead of the group, on average while the group moved.

    Progress is measured along the group's move of the last year. A step counts by the share of
    the group's progress that came after it, so of two banks that go equally far the earlier leads.
    """
    heading = mean_row(year.shift)
    if not heading.any():
        return np.zeros(len(year.rows))
    progress = (trail @ (heading / lengths(heading)))[:, year.rows]
    usual = zeroed(progress).sum(axis=1) / np.maximum((~np.isnan(progress)).sum(axis=1), 1)
    pace = np.maximum(usual, 0)
    came_after = (np.cumsum(pace) - pace / 2) / (pace.sum() or 1)
    return np.asarray(came_after @ zeroed(progress - usual[:, None]))
