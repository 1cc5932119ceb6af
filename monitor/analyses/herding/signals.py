"""The indicators that headlines and alert rules read."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from monitor.analyses.herding import leaders
from monitor.analyses.herding.changes import Change, Move
from monitor.analyses.herding.energy import mean_row
from monitor.analyses.herding.filings import Names, Quarter
from monitor.analyses.herding.portfolios import ASSET, FUNDING, SIDES, Floats, Side
from monitor.analyses.herding.rows import PeriodRows, foremost, subject_of
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.spec import HEADLINE
from monitor.analyses.herding.stages import PeriodState
from monitor.analyses.herding.switches import add_switch_signals


def is_broad(change: Change, settings: HerdingSettings) -> bool:
    """Most banks take part, and their mean move is beyond what independent banks would give."""
    along = change.by_bank * np.sign(change.absolute)
    if (along > 0).mean() < settings.breadth or along.mean() <= 0:
        return False
    error = along.std(ddof=1) / np.sqrt(len(along))
    chance = 2 * stdtr(len(along) - 1, -along.mean() / error) if error else 0
    return bool(chance <= settings.significance)


def is_sustained(year: Change, steps: Sequence[Change], settings: HerdingSettings) -> bool:
    """No one step made the move. With one filing a year, the year is all that can be seen."""
    largest = max((step.absolute * np.sign(year.absolute) for step in steps), default=0)
    return len(steps) < 2 or largest <= settings.largest_step * abs(year.absolute)


def signal(year: Change, steps: Sequence[Change], settings: HerdingSettings) -> float:
    """The year's relative change if it is broad and sustained, else 0."""
    return year.relative if is_broad(year, settings) and is_sustained(year, steps, settings) else 0


def add_energy_signal(
    sheet: PeriodRows, group: str, year: Move, value: float, lead: Floats, names: Names
) -> None:
    subject = subject_of(group, year.side)
    label, cyclical = f"{year.side.name} energy of {group} banks", _is_cyclical(year)
    if year.side is FUNDING:
        sheet.add("funding_cycle", subject, value if cyclical else 0, label)
    sheet.add("other_move", subject, 0 if cyclical else value, label)
    sheet.add_categories("share_change", subject, year.side, _mean_shift(year))
    if not value:
        return
    first = foremost(lead)
    sheet.add_banks("leader", subject, names, year.rows[first], lead[first])
    parts = contributions(year.energy)
    most = foremost(parts * np.sign(value))
    sheet.add_banks("mover", subject, names, year.rows[most], parts[most])


def add_spread_signal(
    sheet: PeriodRows, group: str, year: Move, value: float, names: Names
) -> None:
    subject, value = subject_of(group, year.side), min(value, 0)
    sheet.add("drawing_together", subject, value, f"{year.side.name} dispersion of {group} banks")
    if not value:
        return
    most = foremost(-year.spread.by_bank)
    sheet.add_banks("converging_bank", subject, names, year.rows[most], year.spread.by_bank[most])
    before, after = (deviation.std(axis=0) for deviation in year.deviations)
    narrowed = np.where(after < before, after - before, np.nan)
    sheet.add_categories("converging_category", subject, year.side, narrowed)


def contributions(energy: Change) -> Floats:
    """Each bank's part of the relative change in the mean."""
    return energy.by_bank / (len(energy.by_bank) * energy.base)


def _is_cyclical(move: Move) -> bool:
    """Whether funding energy fell, or rose, together with core deposits and equity.

    Only that is the paper's build-up or unwinding. Dealers that lean still more on wholesale
    funding raise their energy, as do lenders that pile into property, and unwind nothing.
    """
    if move.side is not FUNDING:
        return False
    steady = [FUNDING.categories.index(name) for name in ("core_deposits", "equity")]
    return bool(move.shift[:, steady].sum() * move.energy.absolute > 0)


def _mean_shift(move: Move) -> Floats:
    return mean_row(move.side.alike(move.after) - move.side.alike(move.before))


def add_signals(
    sheet: PeriodRows, stage: PeriodState, names: Names, settings: HerdingSettings
) -> None:
    _add_energies(sheet, stage.quarter, names)
    for (group, side), year in stage.year.moves.items() if stage.year else ():
        _add_year(sheet, group, year, names)
        # One grouping only, so that one movement does not raise an alert under three names.
        if group in ASSET.groups and len(year.rows) >= settings.smallest_group:
            _add_moves(sheet, stage, group, side, names, settings)
    for side in SIDES:
        if stage.step and stage.step.comparable[side].any():
            add_switch_signals(sheet, side, stage.tracks[side].lasting, names)


def _add_energies(sheet: PeriodRows, quarter: Quarter, names: Names) -> None:
    for group, rows in quarter.groups.items():
        for side, position in quarter.positions.items():
            subject, energy = subject_of(group, side), position.energy[rows]
            sheet.add("group_energy", subject, energy.mean())
            if subject == HEADLINE:
                sheet.add_banks("energy_contribution", subject, names, rows, energy / len(rows))


def _add_year(sheet: PeriodRows, group: str, year: Move, names: Names) -> None:
    subject = subject_of(group, year.side)
    sheet.add("year_energy_change", subject, year.energy.relative)
    if subject == HEADLINE:
        parts = contributions(year.energy)
        sheet.add_banks("change_contribution", subject, names, year.rows, parts)


def _add_moves(
    sheet: PeriodRows,
    stage: PeriodState,
    group: str,
    side: Side,
    names: Names,
    settings: HerdingSettings,
) -> None:
    assert stage.year
    year = stage.year.moves[group, side]
    steps = [step.moves[group, side] for step in stage.steps if (group, side) in step.moves]
    energy = signal(year.energy, [step.energy for step in steps], settings)
    lead = leaders.leads(stage.tracks[side].trail, year)
    add_energy_signal(sheet, group, year, energy, lead, names)
    spread = signal(year.spread, [step.spread for step in steps], settings)
    add_spread_signal(sheet, group, year, spread, names)
