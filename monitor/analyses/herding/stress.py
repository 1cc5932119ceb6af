"""Projected balance sheets set against each bank's own past: the paper's section 8."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.herding.changes import compare
from monitor.analyses.herding.energy import Position, lengths, zeroed
from monitor.analyses.herding.filings import Quarter, quarters_between
from monitor.analyses.herding.panel import by_quarter, deals_in, parties, screened
from monitor.analyses.herding.portfolios import SIDES, Floats, Side
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.tables import largest_changes
from monitor.errors import InputError

FEWEST_MOVES = 4  # that a bank's history must hold to be a yardstick
LONGEST_SPAN = 13  # quarters: the longest supervisory scenarios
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
    """`projections` has `COLUMNS`, a row for each scenario, bank, quarter and side.

    `step` is the distance from the quarter before and `move` from the last observed. Each
    limit is the bank's largest like-for-like move over as long, or NaN with too little history.
    """

    projections: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def flagged(self) -> pd.DataFrame:
        rows = self.projections
        return rows[rows["changed_group"] | rows["outside_history"]]


@dataclass(frozen=True)
class _Past:
    """One side of one bank's filings: its shares by quarter, and its comparable moves."""

    shares: dict[str, Floats]
    moves: list[tuple[str, int, Floats]]  # the quarter in which it ended, its span, the shift


def assess(
    sheets: pd.DataFrame, mergers: pd.DataFrame, projected: pd.DataFrame, settings: HerdingSettings
) -> StressResult:
    """Every bank named in `projected` is assessed, whatever its size."""
    settings = settings.model_copy(update={"minimum_assets": 0})
    projected = projected.astype(dict.fromkeys(("scenario", "bank", "name", "period"), "str"))
    pasts = _pasts(sheets, mergers, set(projected["bank"]), settings)
    rows, notes = [], []
    for (scenario, bank), path in sorted(_paths(projected).items()):
        sides = pasts.get(bank, {})
        first = next(iter(path))
        if not any(period < first for past in sides.values() for period in past.shares):
            notes.append(f"Bank {bank} is not assessed: it has no balance sheet before {first}.")
            continue
        for side, past in sides.items():
            rows += [(scenario, bank, *row) for row in _judged(side, past, path, settings)]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    return StressResult(projections=table, notes=(*dict.fromkeys(notes), *_short_histories(table)))


def _paths(projected: pd.DataFrame) -> dict[tuple[str, str], dict[str, tuple[str, Floats]]]:
    """By scenario and bank, the name and amounts in each quarter, in order."""
    paths: dict[tuple[str, str], dict[str, tuple[str, Floats]]] = {}
    for scenario, sheets in projected.groupby("scenario"):
        for period, (filings, rows) in by_quarter(sheets):
            _, faults = screened(filings, np.ones(len(rows), bool))
            if faults:
                raise InputError(f"Scenario {scenario} cannot be assessed. {faults[0]}")
            names = sheets["name"].iloc[rows]
            for bank, name, amounts in zip(filings.banks, names, filings.amounts, strict=True):
                paths.setdefault((str(scenario), str(bank)), {})[period] = (name, amounts)
    return paths


def _pasts(
    sheets: pd.DataFrame, mergers: pd.DataFrame, banks: set[str], settings: HerdingSettings
) -> dict[str, dict[Side, _Past]]:
    deals = deals_in(mergers)
    relevant = sheets[sheets["bank"].astype("str").isin(banks | set(parties(deals)))]
    quarters = [
        Quarter.of(filings.only(screened(filings, np.ones(len(rows), bool))[0]), settings)
        for _, (filings, rows) in by_quarter(relevant)
    ]
    pasts: dict[str, dict[Side, _Past]] = {}
    for quarter in quarters:
        for side, position in quarter.positions.items():
            for bank, shares in zip(quarter.covered.banks.tolist(), position.shares, strict=True):
                past = pasts.setdefault(bank, {}).setdefault(side, _Past({}, []))
                past.shares[quarter.period] = shares
    for earlier, later in combinations(quarters, 2):
        if (span := quarters_between(earlier.period, later.period)) <= LONGEST_SPAN:
            comparison = compare(earlier, later, deals, settings)
            for side in (side for side in SIDES if comparison.comparable[side].any()):
                move = comparison.move(side, np.flatnonzero(comparison.comparable[side]))
                for bank, shift in zip(later.covered.banks[move.rows], move.shift, strict=True):
                    pasts[bank][side].moves.append((later.period, span, shift))
    return pasts


def _judged(
    side: Side, past: _Past, path: Mapping[str, tuple[str, Floats]], settings: HerdingSettings
) -> Iterator[tuple[Any, ...]]:
    observed = max(period for period in past.shares if period < next(iter(path)))
    periods = [observed, *path]
    amounts = np.array([amounts for _, amounts in path.values()])
    shares = side.alike(np.vstack([past.shares[observed], side.shares(amounts)]))
    position = Position.of(side, shares, side.portfolios, settings.interaction)
    limits = _limits(side, past, observed, np.isnan(shares[0]))
    for at, (period, (name, _)) in enumerate(path.items(), start=1):
        step, move = (lengths(zeroed(shares[at] - shares[start])) for start in (at - 1, 0))
        step_limit = _limit(limits, quarters_between(periods[at - 1], period))
        move_limit = _limit(limits, quarters_between(observed, period))
        yield (
            *(name, period, side.name, observed),
            *(side.groups[position.group[0]], side.groups[position.group[at]]),
            position.group[at] != position.group[0],
            step > step_limit + ROUNDING or move > move_limit + ROUNDING,
            *(position.energy[0], position.energy[at], step, step_limit, move, move_limit),
            *largest_changes(side, shares[at] - shares[0]),
        )


def _limits(side: Side, past: _Past, through: str, hidden: np.ndarray) -> dict[int, float]:
    """By span, the largest move made in that many quarters or fewer."""
    moves = [(span, shift) for end, span, shift in past.moves if end <= through]
    if not moves:
        return {}
    spans, shifts = np.array([span for span, _ in moves]), np.array([each for _, each in moves])
    shifts[:, side.other] += shifts[:, hidden].sum(axis=1)
    sizes = lengths(shifts[:, ~hidden])
    found, counts = np.unique(spans, return_counts=True)
    return {int(span): sizes[spans <= span].max() for span in found[counts >= FEWEST_MOVES]}


def _limit(limits: Mapping[int, float], span: int) -> float:
    """With no history over this span, the next longer is a limit that errs on the quiet side."""
    return next((limit for longer, limit in limits.items() if longer >= span), np.nan)


def _short_histories(table: pd.DataFrame) -> Sequence[str]:
    unknown = table["step_limit"].isna() & table["move_limit"].isna()
    return [
        f"Bank {bank} has too short a history to judge some moves; its groups are still checked."
        for bank in table.loc[unknown, "bank"].unique()
    ]
