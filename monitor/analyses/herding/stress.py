"""Projected balance sheets set against each bank's own past: the paper's section 8."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from monitor.analyses.contract import InProcess, Inputs
from monitor.analyses.herding.changes import compare
from monitor.analyses.herding.filings import Filings, faults_of
from monitor.analyses.herding.groups import Placement
from monitor.analyses.herding.indicators import largest_changes
from monitor.analyses.herding.panel import panel_of
from monitor.analyses.herding.portfolios import SIDES, Portfolios, Position, Side, lengths, zeroed
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.inputs import Frames
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.frames import typed_frame
from monitor.core.periods import QUARTER, month_number
from monitor.errors import InputError
from monitor.filings.system import System
from monitor.kinds import Kind

FEWEST_MOVES = 4  # that a bank's history must hold to be a yardstick
LONGEST_SPAN = 13 * QUARTER  # the longest supervisory scenarios
ROUNDING = 1e-9

COLUMNS = {
    **dict.fromkeys(("scenario", "bank", "name", "period", "side"), "str"),
    **dict.fromkeys(("observed", "observed_group", "group"), "str"),
    **dict.fromkeys(("changed_group", "outside_history"), "bool"),
    **dict.fromkeys(("observed_energy", "energy", "step", "step_limit"), "float"),
    **dict.fromkeys(("move", "move_limit"), "float"),
    "gained": "str",
    "gain": "float",
    "lost": "str",
    "loss": "float",
}


@dataclass(frozen=True, kw_only=True)
class StressResult:
    """What was found in some projections.

    Attributes:
        projections: `COLUMNS`, with a row for each scenario, bank, period and side. `step` is the
            distance in shares from the period before, and `move` from the last one observed. Each
            limit is the bank's largest like-for-like move over as long, or NaN with too little
            history.
        notes: The banks that could not be assessed in full, and why.
    """

    projections: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows in which a bank changes group, or moves further than it ever has."""
        rows = self.projections
        return rows[rows["changed_group"] | rows["outside_history"]]


class _Path(NamedTuple):
    """One bank's projections in one scenario, in order."""

    periods: list[str]
    months: list[int]
    name: str
    amounts: Floats


class _PastMoves(NamedTuple):
    """Like-for-like moves on one side: the row at which each ended, its months, and its shift."""

    rows: Integers
    spans: Integers
    shifts: Floats

    def ending_at(self, rows: Integers) -> "_PastMoves":
        ends_there = np.isin(self.rows, rows)
        return _PastMoves(self.rows[ends_there], self.spans[ends_there], self.shifts[ends_there])


def assess(inputs: Inputs, projected: pd.DataFrame, settings: HerdingSettings) -> StressResult:
    """Assess every bank of `projected`, whatever its size, against the observed `inputs`."""
    every = {"minimum_assets": 0, "completeness": 0, "exclude": (), "exclude_classes": ()}
    settings = settings.model_copy(update=every)
    panel = panel_of(inputs, settings, InProcess())
    paths = dict(_paths(projected, inputs.frame(Kind.ENTITIES), settings, panel.portfolios))
    panel = panel.only({bank for _, bank in paths})
    placed, covered = Placement.of(panel), panel.covered
    rows_by_bank: dict[str, list[int]] = defaultdict(list)
    for row, bank in enumerate(panel.ids[covered.bank]):
        rows_by_bank[bank].append(row)
    past, lines, notes = _past_moves(placed), [], []
    for (scenario, bank), path in sorted(paths.items()):
        observed_rows = np.array(rows_by_bank[bank], dtype=np.intp)
        observed_rows = observed_rows[panel.months[covered.period[observed_rows]] < path.months[0]]
        if not len(observed_rows):
            first = path.periods[0]
            notes.append(f"Bank {bank} is not assessed: it has no balance sheet before {first}.")
            continue
        for side in SIDES:
            moves = past[side].ending_at(observed_rows)
            lines += [
                (scenario, bank, *row)
                for row in _assess_path(side, placed, observed_rows[-1], moves, path)
            ]
    table = typed_frame(lines, COLUMNS)
    return StressResult(projections=table, notes=(*dict.fromkeys(notes), *_short_histories(table)))


def _paths(
    projected: pd.DataFrame,
    entities: pd.DataFrame,
    settings: HerdingSettings,
    portfolios: Portfolios,
) -> Iterator[tuple[tuple[str, str], _Path]]:
    for scenario, sheets in projected.groupby("scenario", observed=True):
        refusal = f"Scenario {scenario} cannot be assessed: bank"
        for bank, period in sheets.loc[~(sheets["total_assets"] > 0), ["bank", "period"]].values[
            :1
        ]:
            raise InputError(f"{refusal} {bank} in {period} has no positive total assets.")
        frames = Frames({Kind.BALANCE_SHEETS: sheets, Kind.ENTITIES: entities})
        system = System(frames, settings, InProcess())
        labels, ids = system.periods, pd.Index(system.ids, dtype=object)
        filings = Filings.joined(
            [Filings.of(system.filings(label), at, ids) for at, label in enumerate(labels)]
        )
        for reason, faulty in faults_of(filings.amounts, portfolios).items():
            for row in np.flatnonzero(faulty)[:1]:
                bank, period = system.ids[filings.bank[row]], labels[filings.period[row]]
                raise InputError(f"{refusal} {bank} in {period} is left out for {reason}.")
        for place, bank in enumerate(system.ids):
            of_bank = filings.take(filings.bank == place)
            periods = [labels[at] for at in of_bank.period]
            path = _Path(periods, [*map(month_number, periods)], of_bank.name[-1], of_bank.amounts)
            yield (str(scenario), bank), path


def _past_moves(placed: Placement) -> dict[Side, _PastMoves]:
    by_side: dict[Side, list[_PastMoves]] = {side: [] for side in SIDES}
    for span in range(placed.panel.length, LONGEST_SPAN + 1, placed.panel.length):
        comparison = compare(placed, placed.panel.periods_before(span), LONGEST_SPAN)
        for side, moves in comparison.moves.items():
            by_side[side].append(
                _PastMoves(moves.rows, np.full(len(moves.rows), span), moves.shift)
            )
    return {
        side: _PastMoves(*map(np.concatenate, zip(*parts, strict=True)))
        for side, parts in by_side.items()
    }


def _assess_path(
    side: Side, placed: Placement, observed: int, past: _PastMoves, path: _Path
) -> Iterator[tuple[Any, ...]]:
    """The rows of `COLUMNS` for one side of a bank's projected path, against its past moves."""
    panel, period = placed.panel, placed.filings.period[observed]
    months = [panel.months[period], *path.months]
    shares = np.vstack([placed.positions[side].shares[observed], side.shares(path.amounts)])
    shares = side.alike(shares)
    position = Position.of(side, shares, panel.portfolios[side.name], panel.settings.interaction)
    limits = _limits(side, past, np.isnan(shares[0]))
    changes = largest_changes(side, shares - shares[0]).values()
    for at, label in enumerate(path.periods, start=1):
        step, move = (lengths(zeroed(shares[at] - shares[start])) for start in (at - 1, 0))
        step_limit, move_limit = (
            _limit(limits, months[at] - months[start]) for start in (at - 1, 0)
        )
        yield (
            *(path.name, label, side.name, panel.periods[period]),
            *(side.groups[position.group[0]], side.groups[position.group[at]]),
            position.group[at] != position.group[0],
            step > step_limit + ROUNDING or move > move_limit + ROUNDING,
            *(position.energy[0], position.energy[at], step, step_limit, move, move_limit),
            *(column[at] for column in changes),
        )


def _limits(side: Side, past: _PastMoves, hidden: Flags) -> dict[int, float]:
    """By span, the largest move made in that many months or fewer."""
    shifts = past.shifts.copy()
    shifts[:, side.other] += shifts[:, hidden].sum(axis=1)
    sizes = lengths(shifts[:, ~hidden])
    spans, counts = np.unique(past.spans, return_counts=True)
    return {int(span): sizes[past.spans <= span].max() for span in spans[counts >= FEWEST_MOVES]}


def _limit(limits: Mapping[int, float], span: int) -> float:
    """The limit for a span or, with no history over it, the next longer, which is laxer."""
    return next((limit for longer, limit in limits.items() if longer >= span), np.nan)


def _short_histories(table: pd.DataFrame) -> Sequence[str]:
    unknown = table["step_limit"].isna() & table["move_limit"].isna()
    return [
        f"Bank {bank} has too short a history to judge some moves; its groups are still checked."
        for bank in table.loc[unknown, "bank"].unique()
    ]
