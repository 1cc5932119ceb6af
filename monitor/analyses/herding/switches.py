"""Changes of group: every one with its cause, and the few that last."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from monitor.analyses.herding.energy import Position, lengths, zeroed
from monitor.analyses.herding.filings import Names
from monitor.analyses.herding.portfolios import Floats, Mask, Rows, Side
from monitor.analyses.herding.rows import PeriodRows, subject_of
from monitor.analyses.herding.settings import HerdingSettings


@dataclass(frozen=True, kw_only=True)
class Membership:
    """What is remembered of each bank of a quarter, on one side."""

    home: Rows  # its settled group
    at_home: Floats  # its shares when it was last there
    group: Rows
    since: Rows  # the quarter in which it entered `group`

    @classmethod
    def fresh(cls, position: Position, now: int) -> Self:
        group = position.group
        since = np.full(len(group), now)
        return cls(home=group, at_home=position.shares, group=group, since=since)

    def carried(self, fresh: Self, origins: Rows, continues: Mask) -> Self:
        """The standing of the next quarter's banks. One that does not continue starts afresh."""
        parts = {}
        for field in fields(self):
            parts[field.name] = getattr(fresh, field.name).copy()
            parts[field.name][continues] = getattr(self, field.name)[origins[continues]]
        return type(self)(**parts)


@dataclass(frozen=True, kw_only=True)
class LastingSwitches:
    """The switches that are confirmed in one quarter."""

    rows: Rows
    left: Rows
    joined: Rows
    since: Rows
    shift: Floats  # (switches, categories), since the bank was last in the group it left


def advanced(
    standing: Membership, position: Position, now: int, settings: HerdingSettings
) -> tuple[Membership, LastingSwitches]:
    group, banks = position.group, np.arange(len(position.group))
    since = np.where(group == standing.group, standing.since, now)
    old, new = position.towards[standing.home, banks], position.towards[group, banks]
    clear = old > new * (1 + settings.switch_margin) ** 2
    lasts = clear & (now - since + 1 >= settings.lasting_quarters)
    home = np.where(lasts, group, standing.home)
    at_home = np.where((group == home)[:, None], position.shares, standing.at_home)
    lasting = LastingSwitches(
        rows=banks[lasts],
        left=standing.home[lasts],
        joined=group[lasts],
        since=since[lasts],
        shift=position.shares[lasts] - standing.at_home[lasts],
    )
    return Membership(home=home, at_home=at_home, group=group, since=since), lasting


def add_switch_signals(
    sheet: PeriodRows, side: Side, lasting: LastingSwitches, names: Names
) -> None:
    for index, group in enumerate(side.groups):
        subject, joined = subject_of(group, side), lasting.joined == index
        sheet.add("lasting_switches", subject, joined.sum(), f"{group} {side.name} group")
        if joined.any():
            shift = lasting.shift[joined]
            moved = lengths(zeroed(shift))
            sheet.add_banks("switching_bank", subject, names, lasting.rows[joined], moved)
            sheet.add_categories("switch_category", subject, side, shift.mean(axis=0))
