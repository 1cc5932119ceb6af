"""The walk through the quarters. Whatever it yields for a quarter uses none after it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from monitor.analyses.herding import leaders, switches
from monitor.analyses.herding.changes import Comparison, compare
from monitor.analyses.herding.filings import EVERYONE, Quarter, quarter_number, quarters_between
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import SIDES, Floats, Side
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.switches import LastingSwitches, Membership

YEAR = 4  # quarters; filings further apart than this are not compared


@dataclass(frozen=True, kw_only=True)
class BankPaths:
    """What is known of each bank of a quarter, on one side, from its own past."""

    trail: Floats
    standing: Membership
    lasting: LastingSwitches


@dataclass(frozen=True, kw_only=True)
class PeriodState:
    quarter: Quarter
    steps: tuple[Comparison, ...]  # from each filing to the next within the last year
    year: Comparison | None
    tracks: Mapping[Side, BankPaths]

    @property
    def step(self) -> Comparison | None:
        return self.steps[-1] if self.steps else None


def stages(history: Panel, settings: HerdingSettings) -> Iterator[PeriodState]:
    recent: list[Quarter] = []
    last: PeriodState | None = None
    for filers in history.quarters:
        quarter = Quarter.of(filers, settings)
        recent = [past for past in recent if _within_year(past, quarter)]
        step = compare(recent[-1], quarter, history.deals, settings) if recent else None
        year = None
        if recent and quarters_between(recent[0].period, quarter.period) == YEAR:
            year = compare(recent[0], quarter, history.deals, settings)
        steps = (*last.steps, step) if last and step else ()
        last = PeriodState(
            quarter=quarter,
            steps=tuple(each for each in steps if _within_year(each.earlier, quarter)),
            year=year,
            tracks={side: _track(side, quarter, step, last, settings) for side in SIDES},
        )
        recent.append(quarter)
        yield last


def _within_year(earlier: Quarter, later: Quarter) -> bool:
    return quarters_between(earlier.period, later.period) <= YEAR


def _track(
    side: Side,
    quarter: Quarter,
    step: Comparison | None,
    last: PeriodState | None,
    settings: HerdingSettings,
) -> BankPaths:
    position, now = quarter.positions[side], quarter_number(quarter.period)
    standing = Membership.fresh(position, now)
    if step and last:
        origins, past = last.quarter.covered.rows_of(quarter.covered.banks), last.tracks[side]
        continues = step.comparable[side] & ~step.merged
        standing = past.standing.carried(standing, origins, continues)
        trail = leaders.extended(past.trail, origins, step.moves.get((EVERYONE, side)), step.span)
    else:
        trail = np.full((settings.lead_quarters, *position.shares.shape), np.nan)
    standing, lasting = switches.advanced(standing, position, now, settings)
    return BankPaths(trail=trail, standing=standing, lasting=lasting)
