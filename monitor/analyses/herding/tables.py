"""A run's tables: each bank's figures by year, and lists of what happened to single banks."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.herding.changes import LEAP, Comparison, wholesale_funding
from monitor.analyses.herding.energy import BY_ASSETS, Placement, entropy, weights, zeroed
from monitor.analyses.herding.filings import QUARTER, YEAR
from monitor.analyses.herding.indicators import texts
from monitor.analyses.herding.leaders import leads
from monitor.analyses.herding.panel import Completeness, Panel
from monitor.analyses.herding.portfolios import GROUPS, INCOME, SIDES, Side
from monitor.analyses.herding.switches import LastingSwitches
from monitor.core.arrays import Floats, Integers

Columns = dict[str, Any]

DIRECTORY = ["bank", "name", "period", "total_assets", "asset_group", "funding_group"]


def banks_table_name(period: str) -> str:
    """The name of the table that holds a period's banks. A view then reads one year, not all."""
    return f"{period[:4]}/banks"


def portfolio_table(side: Side, portfolios: Floats) -> pd.DataFrame:
    """Portfolios of shape (groups, categories), with their names in `group`."""
    return pd.DataFrame({"group": side.groups, **_by_name("", side.categories, portfolios.T)})


def places(placed: Placement, prefix: str = "") -> Columns:
    """Each bank's group and energy on both sides."""
    columns: Columns = {}
    for side, position in placed.positions.items():
        columns[f"{prefix}{side.name}_group"] = texts(side.groups)[position.group]
        columns[f"{prefix}{side.name}_energy"] = position.energy
    return columns


def bank_tables(
    step: Comparison, quarter: Comparison, year: Comparison, more: Columns
) -> dict[str, pd.DataFrame]:
    """A table for each year with a row for each filing, and the `directory` of banks.

    Args:
        step: Each period against the one before it.
        quarter: Each period against the one a quarter before.
        year: Each period against the one a year before.
        more: Further columns.
    """
    placed, panel, covered = year.later, year.later.panel, year.later.filings
    count = len(covered)
    columns = {
        **_identities(panel, np.arange(count)),
        "total_assets": covered.assets,
        **places(placed),
        "total_energy": np.sum([each.energy for each in placed.positions.values()], axis=0),
        "wholesale_share": wholesale_funding(covered.amounts) / covered.assets,
        "year/wholesale_share": _spread(count, year.wholesale.rows, year.wholesale.by_bank),
        **more,
        "quarter_net_income": _quarter_income(quarter),
        **_leads(step, year),
    }
    for side, position in placed.positions.items():
        moves, weight = year.moves[side], weights(position.towards, panel.settings.interaction)
        rank = position.towards.argsort(axis=0, kind="stable").argsort(axis=0).astype(np.int8) + 1
        shifts = _spread(count, moves.rows, moves.after - moves.before)
        columns |= _by_name("", side.categories, position.shares.T)
        columns |= _by_name("year/", side.categories, shifts.T)
        for prefix, values in (("energy/", position.towards), ("weight/", weight), ("rank/", rank)):
            columns |= _by_name(prefix, side.groups, values)
        columns[f"{side.name}_entropy"] = entropy(weight)
        for horizon, comparison in (("quarter", quarter), ("year", year)):
            kinetic = _spread(count, comparison.moves[side].rows, comparison.kinetic_energy(side))
            columns[f"{horizon}_{side.name}_kinetic_energy"] = kinetic
    banks = pd.DataFrame(columns, copy=False)
    starts = np.unique(panel.months[covered.period] // YEAR, return_index=True)[1].tolist()
    tables = {}
    for start, stop in zip(starts, [*starts[1:], count], strict=True):
        name = banks_table_name(panel.periods[covered.period[start]])
        tables[name] = banks.iloc[start:stop].reset_index(drop=True)
    last = banks[DIRECTORY].drop_duplicates("bank", keep="last")
    directory = last.sort_values(["total_assets", "bank"], ascending=False, ignore_index=True)
    return tables | {"directory": directory}


def _by_name(prefix: str, names: Iterable[str], rows: np.ndarray) -> Columns:
    return {prefix + name: row for name, row in zip(names, rows, strict=True)}


def _spread(count: int, rows: Integers, values: Floats) -> Floats:
    """The values of some rows among `count`, with NaN for the others."""
    every = np.full((count, *values.shape[1:]), np.nan)
    every[rows] = values
    return every


def _leads(step: Comparison, year: Comparison) -> Columns:
    """Each bank's leads over the asset group that it was in a year ago; NaN if it was in none."""
    count = len(step.origins)
    columns: Columns = {"lead_group": np.full(count, "", dtype=object)}
    for side, moves in year.moves.items():
        among = np.flatnonzero(moves.groups.by_bank(moves.groups.sizes > 1, BY_ASSETS))
        rows, cells = moves.rows[among], moves.groups.cells[BY_ASSETS, among]
        columns["lead_group"][rows] = texts(GROUPS)[cells % len(GROUPS)]
        columns[f"{side.name}_lead"] = _spread(count, rows, leads(moves, step, among))
    return columns


def _quarter_income(quarter: Comparison) -> Floats:
    """A quarter's own net income. After a merger, the year to date may be either bank's."""
    covered = quarter.later.filings
    so_far = covered.amounts[:, INCOME]
    month = quarter.later.panel.months[covered.period] % YEAR + 1
    known = (quarter.origins >= 0) & ~quarter.merged & ~np.isnan(quarter.assets_before)
    since = np.where(known & (month > QUARTER), so_far - so_far[quarter.origins], np.nan)
    return np.where(month == QUARTER, so_far, since)


def event_tables(
    step: Comparison, lasting: Mapping[Side, LastingSwitches], new: Mapping[Side, Integers]
) -> dict[str, pd.DataFrame]:
    """Changes of group, leaps in size, banks in a new group, and incomplete periods.

    Args:
        step: Each period against the one before it.
        lasting: The switches that lasted, by side.
        new: The rows of banks in a new group, by side.
    """
    panel, growth = step.later.panel, step.growth
    leapt = np.flatnonzero(growth > LEAP)
    leaps = {"since": panel.periods[panel.covered.period[leapt] - 1], "growth": growth[leapt]}
    incomplete = pd.DataFrame(list(panel.incomplete), columns=list(Completeness._fields))
    return {
        "switches": _listed(_switches(step, side) for side in SIDES),
        "lasting_switches": _listed(
            _switch_columns(panel, side, each.rows, each.left, each.joined, each.since)
            | largest_changes(side, each.shift)
            for side, each in lasting.items()
        ),
        "possible_mergers": _listed([_identities(panel, leapt) | leaps]),
        "new_groups": _listed(_identities(panel, rows, side) for side, rows in new.items()),
        "incomplete_quarters": incomplete.astype(Completeness.__annotations__),
    }


def largest_changes(side: Side, shifts: Floats) -> Columns:
    """For changes of shares (banks, categories): what gained and what lost most, and how much."""
    shifts, categories = zeroed(shifts), texts(side.categories)
    return {
        "gained": categories[shifts.argmax(axis=1)],
        "gain": shifts.max(axis=1),
        "lost": categories[shifts.argmin(axis=1)],
        "loss": shifts.min(axis=1),
    }


def _switches(step: Comparison, side: Side) -> Columns:
    """Every bank whose group differs from that at the filing before, as filed, with the cause."""
    panel, position = step.later.panel, step.later.positions[side]
    rows = np.flatnonzero((step.origins >= 0) & (position.group[step.origins] != position.group))
    came, period = step.origins[rows], panel.covered.period[rows]
    causes = {
        "gap in the data": step.spans[period] > YEAR,
        "merger": step.merged[rows],
        "own move": step.is_compared(side)[rows],
    }
    cause = np.select([*causes.values()], [*causes], "change of definition").astype(object)
    return (
        _switch_columns(panel, side, rows, position.group[came], position.group[rows], period - 1)
        | {"cause": cause}
        | largest_changes(side, position.shares[rows] - position.shares[came])
    )


def _switch_columns(
    panel: Panel, side: Side, rows: Integers, left: Integers, joined: Integers, since: Integers
) -> Columns:
    groups = texts(side.groups)
    moved = {"left": groups[left], "joined": groups[joined], "since": panel.periods[since]}
    return _identities(panel, rows, side) | moved


def _identities(panel: Panel, rows: Integers, side: Side | None = None) -> Columns:
    covered = panel.covered
    columns = {
        "period": panel.periods[covered.period[rows]],
        "bank": panel.ids[covered.bank[rows]],
        "name": covered.name[rows],
    }
    return columns | ({"side": np.full(len(rows), side.name, dtype=object)} if side else {})


def _listed(parts: Iterable[Columns]) -> pd.DataFrame:
    """One frame in order of period, whose columns have their types even if it has no row."""
    listed = list(parts)
    joined = {name: np.concatenate([part[name] for part in listed]) for name in listed[0]}
    order = np.argsort(joined["period"], kind="stable")
    return pd.DataFrame(
        {
            name: pd.array(cells[order], dtype="str") if cells.dtype == object else cells[order]
            for name, cells in joined.items()
        }
    )
