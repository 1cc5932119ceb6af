"""Changes of group that last."""

from typing import NamedTuple

import numpy as np

from monitor.analyses.herding.changes import Comparison
from monitor.analyses.herding.filings import QUARTER
from monitor.analyses.herding.portfolios import Side
from monitor.core.arrays import Floats, Integers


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
