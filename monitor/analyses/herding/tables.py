"""Each bank's figures, and lists of what happened to single banks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.herding import indicators, leaders
from monitor.analyses.herding.changes import Comparison, kinetic_energy
from monitor.analyses.herding.energy import Position, entropy, zeroed
from monitor.analyses.herding.filings import EVERYONE, Names, Quarter, quarter_label
from monitor.analyses.herding.portfolios import ASSET, FUNDING, INCOME, SIDES, Floats, Rows, Side
from monitor.analyses.herding.stages import PeriodState
from monitor.analyses.values import IndicatorRows

Columns: TypeAlias = dict[str, NDArray[Any]]

DIRECTORY = ["bank", "name", "period", "total_assets", "asset_group", "funding_group"]

Event = tuple[Any, ...]

SWITCH_COLUMNS = ("period", "bank", "name", "side", "left", "joined")
MOVED_COLUMNS = ("gained", "gain", "lost", "loss")
EVENT_COLUMNS = {
    "switches": (*SWITCH_COLUMNS, "since", "cause", *MOVED_COLUMNS),
    "lasting_switches": (*SWITCH_COLUMNS, "since", *MOVED_COLUMNS),
    "possible_mergers": ("period", "bank", "name", "since", "growth"),
    "new_groups": ("period", "bank", "name", "side"),
}
NUMBERS = ("gain", "loss", "growth")
LEAP = 0.25  # growth from one filing to the next that a large bank rarely makes on its own


def table_name(period: str) -> str:
    return f"{period[:4]}/banks"


def bank_columns(stage: PeriodState, names: Names) -> Columns:
    quarter = stage.quarter
    step = stage.step if stage.step and stage.step.span == 1 else None
    columns = {
        "period": np.full(len(names.banks), quarter.period, dtype=object),
        "bank": names.banks,
        "name": names.names,
        "total_assets": quarter.covered.assets,
        **places(quarter),
        "total_energy": quarter.positions[ASSET].energy + quarter.positions[FUNDING].energy,
        "diversify_energy": indicators.diversify_energy(quarter),
        "return_on_assets": indicators.return_on_assets(quarter),
        "quarter_net_income": _quarter_income(quarter, step),
        **_leads(stage),
    }
    for side, position in quarter.positions.items():
        year_shifts, year_kinetic = _motion(quarter, stage.year, side)
        columns |= _by_name("", side.categories, position.shares.T)
        columns |= _by_name("year/", side.categories, year_shifts.T)
        columns |= _objectives(side, position)
        columns[f"quarter_{side.name}_kinetic_energy"] = _motion(quarter, step, side)[1]
        columns[f"year_{side.name}_kinetic_energy"] = year_kinetic
    return columns


def places(quarter: Quarter, prefix: str = "") -> Columns:
    columns: Columns = {}
    for side, position in quarter.positions.items():
        columns[f"{prefix}{side.name}_group"] = np.array(side.groups, dtype=object)[position.group]
        columns[f"{prefix}{side.name}_energy"] = position.energy
    return columns


def year_table(quarters: Sequence[Columns]) -> pd.DataFrame:
    joined = {name: np.concatenate([columns[name] for columns in quarters]) for name in quarters[0]}
    return pd.DataFrame(joined)


def add_bank_values(rows: IndicatorRows, years: Mapping[str, pd.DataFrame]) -> None:
    def column(name: str) -> pd.Series:
        return pd.concat([table[name] for table in years.values()], ignore_index=True)

    bank, period, name = column("bank"), column("period"), column("name")
    for side in SIDES:
        energy, group = f"{side.name}_energy", f"{side.name}_group"
        rows.add_many(energy, bank, period, column(energy), name)
        rows.add_many(group, bank, period, label=column(group))


def directory(years: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Every bank as it last appeared, the largest first."""
    every = pd.concat(table[DIRECTORY] for table in years.values())
    last = every.drop_duplicates("bank", keep="last")
    return last.sort_values(["total_assets", "bank"], ascending=False, ignore_index=True)


def _by_name(prefix: str, names: Sequence[str], rows: NDArray[Any]) -> Columns:
    return {prefix + name: row for name, row in zip(names, rows, strict=True)}


def _objectives(side: Side, position: Position) -> Columns:
    towards, weight = position.towards, position.weight
    rank = towards.argsort(axis=0, kind="stable").argsort(axis=0).astype(np.int8) + 1
    return {
        **_by_name("energy/", side.groups, towards),
        **_by_name("weight/", side.groups, weight),
        **_by_name("rank/", side.groups, rank),
        f"{side.name}_entropy": entropy(weight),
    }


def _motion(quarter: Quarter, comparison: Comparison | None, side: Side) -> tuple[Floats, Floats]:
    """Like-for-like changes of shares, and kinetic energies; NaN with nothing to compare."""
    shifts = np.full(quarter.positions[side].shares.shape, np.nan)
    kinetic = np.full(len(shifts), np.nan)
    if comparison and (move := comparison.moves.get((EVERYONE, side))):
        shifts[move.rows] = move.after - move.before
        kinetic[move.rows] = kinetic_energy(move.shift, comparison.span)
    return shifts, kinetic


def _leads(stage: PeriodState) -> Columns:
    """Each bank's leads over the asset group that it was in a year ago; NaN if it was in none."""
    count = len(stage.quarter.covered.banks)
    leads = {side: np.full(count, np.nan) for side in SIDES}
    groups = np.full(count, "", dtype=object)
    for (group, side), year in stage.year.moves.items() if stage.year else ():
        if group in ASSET.groups and len(year.rows) > 1:
            leads[side][year.rows] = leaders.leads(stage.tracks[side].trail, year)
            groups[year.rows] = group
    return {"lead_group": groups} | {f"{side.name}_lead": lead for side, lead in leads.items()}


def _quarter_income(quarter: Quarter, step: Comparison | None) -> Floats:
    """A quarter's own net income. After a merger, the year to date may be either bank's."""
    so_far = quarter.covered.amounts[:, INCOME]
    if quarter.period.endswith("Q1"):
        return so_far
    before = np.full(len(so_far), np.nan)
    if step:
        known = (step.origins >= 0) & ~step.merged
        before[known] = step.earlier.covered.amounts[step.origins[known], INCOME]
    return np.asarray(so_far - before)


def event_table(name: str, events: list[Event]) -> pd.DataFrame:
    types = {column: float if column in NUMBERS else "str" for column in EVENT_COLUMNS[name]}
    return pd.DataFrame(events, columns=list(types)).astype(types)


def switch_events(earlier: Quarter, stage: PeriodState, names: Names) -> Iterator[Event]:
    """Every bank whose group differs from that at the filing before, as filed, with the cause."""
    later = stage.quarter
    origins = earlier.covered.rows_of(later.covered.banks)
    for side in SIDES:
        before, after = earlier.positions[side], later.positions[side]
        rows = np.flatnonzero((origins >= 0) & (before.group[origins] != after.group))
        for row, bank in zip(rows.tolist(), _named(later.period, names, rows), strict=True):
            groups = side.groups[before.group[origins[row]]], side.groups[after.group[row]]
            moved = largest_changes(side, after.shares[row] - before.shares[origins[row]])
            yield (*bank, side.name, *groups, earlier.period, _cause(stage.step, side, row), *moved)


def lasting_switches(stage: PeriodState, names: Names) -> Iterator[Event]:
    for side, track in stage.tracks.items():
        lasting = track.lasting
        for index, bank in enumerate(_named(stage.quarter.period, names, lasting.rows)):
            groups = side.groups[lasting.left[index]], side.groups[lasting.joined[index]]
            since = quarter_label(lasting.since[index])
            yield (*bank, side.name, *groups, since, *largest_changes(side, lasting.shift[index]))


def possible_mergers(step: Comparison, names: Names) -> Iterator[Event]:
    """Banks that leapt in size by more than the listed mergers explain."""
    rows = np.flatnonzero(step.origins >= 0)
    growth = step.later.covered.assets[rows] / step.earlier.covered.assets[step.origins[rows]] - 1
    leapt = growth > LEAP
    for bank, grew in zip(
        _named(step.later.period, names, rows[leapt]), growth[leapt], strict=True
    ):
        yield (*bank, step.earlier.period, grew)


def new_group(period: str, side: Side, rows: Rows, names: Names) -> Iterator[Event]:
    return ((*bank, side.name) for bank in _named(period, names, rows))


def _named(period: str, names: Names, rows: Rows) -> list[tuple[str, str, str]]:
    return [(period, *pair) for pair in names.pairs(rows)]


def _cause(step: Comparison | None, side: Side, row: int) -> str:
    if step is None:
        return "gap in the data"
    if step.merged[row]:
        return "merger"
    return "own move" if step.comparable[side][row] else "change of definition"


def largest_changes(side: Side, shift: Floats) -> tuple[str, float, str, float]:
    """The category that gained most and by how much, then the one that lost most."""
    shift = zeroed(shift)
    gained, lost = shift.argmax(), shift.argmin()
    return side.categories[gained], shift[gained], side.categories[lost], shift[lost]
