"""What a run publishes: indicator values, the banks of each year, and lists of what they did."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from monitor.analyses.herding.changes import LEAP, Comparison, wholesale_funding
from monitor.analyses.herding.groups import BY_ASSETS, Groups, Placement
from monitor.analyses.herding.movements import LastingSwitches, alignment
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import (
    ASSET,
    GROUPS,
    INCOME,
    SIDES,
    Side,
    entropy,
    mixed_energy,
    weights,
    zeroed,
)
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats, Integers
from monitor.core.names import in_words
from monitor.core.periods import QUARTER, YEAR
from monitor.filings.banks import Texts

Columns = dict[str, Any]

INCOMPLETE = {
    **dict.fromkeys(("period", "compared_with"), "str"),
    **dict.fromkeys(("expected", "filed"), "int"),
    **dict.fromkeys(("bank_share", "asset_share"), "float"),
}
DIRECTORY = ["bank", "name", "period", "total_assets", "asset_group", "funding_group"]


def texts(words: Iterable[str]) -> Texts:
    return np.array(list(words), dtype=object)


def subjects_of(side: Side | None) -> Texts:
    """Each group's subject: `commercial/funding` on a side, and otherwise `commercial`."""
    return texts(f"{group}/{side.name}" if side else group for group in GROUPS)


class HerdingRows(IndicatorRows):
    """Collects the values of a panel from whole arrays. NaN is not published."""

    def __init__(self, panel: Panel) -> None:
        super().__init__("herding")
        self._panel = panel

    def add_table(self, name: str, subjects: Texts, values: Floats, labels: ArrayLike = "") -> None:
        """Values of shape (periods, *subjects.shape), with labels that broadcast to them."""
        period, *place = known = np.nonzero(~np.isnan(values))
        words = np.broadcast_to(np.array(labels, dtype=object), values.shape)[known]
        self.add_many(name, subjects[*place], self._panel.periods[period], values[known], words)

    def add_groups(
        self, name: str, side: Side | None, table: Floats, labels: ArrayLike = ""
    ) -> None:
        """A table of groups."""
        self.add_table(name, subjects_of(side), table, labels)

    def add_parts(
        self, name: str, side: Side, parts: Iterable[str], table: Floats, labels: ArrayLike = ""
    ) -> None:
        """Values of shape (periods, GROUPS, parts)."""
        self.add_table(name, subjects_of(side)[:, None] + "/" + texts(parts), table, labels)

    def add_categories(self, name: str, side: Side, table: Floats) -> None:
        """Values of shape (periods, GROUPS, categories)."""
        self.add_parts(name, side, side.categories, table, texts(map(in_words, side.categories)))

    def add_banks(self, name: str, under: str | Texts, rows: Integers, values: Floats) -> None:
        """A value for each row, under the subject `<under>/<bank>` and with the bank's name."""
        covered, known = self._panel.covered, ~np.isnan(values)
        subjects = (under + ("/" + self._panel.ids)[covered.bank[rows]])[known]
        periods = self._panel.periods[covered.period[rows[known]]]
        self.add_many(name, subjects, periods, values[known], covered.name[rows[known]])

    def add_bases(
        self,
        name: str,
        side: Side | None,
        groups: Groups,
        rows: Integers,
        parts: Floats,
        divisors: Floats | None = None,
    ) -> None:
        """`add_basis` from each row's part, for the asset groups and, with no side, all banks."""
        banks, subjects = self._panel.ids[self._panel.covered.bank[rows]], subjects_of(side)
        for period, group in zip(*np.nonzero(groups.sizes), strict=True):
            if GROUPS[group] in ASSET.groups or (side is None and group == 0):
                at, label = groups.members(period, group), self._panel.periods[period]
                divisor = 1.0 if divisors is None else divisors[at].sum()
                self.add_basis(name, subjects[group], label, banks[at], parts[at], divisor=divisor)


def add_group_energies(rows: HerdingRows, name: str, placed: Placement) -> None:
    """Each group's mean energy on both sides."""
    for side, position in placed.positions.items():
        rows.add_groups(name, side, placed.groups.mean(position.energy))


def add_levels(rows: HerdingRows, placed: Placement) -> None:
    """Each bank's energy and group, and each group's averages."""
    panel, groups, covered = placed.panel, placed.groups, placed.filings
    ids, periods, settings = panel.ids[covered.bank], panel.periods[covered.period], panel.settings
    tried = {
        f"{interaction:g}": interaction
        for interaction in (*settings.other_interactions, settings.interaction)
    }
    total = np.sum([position.energy for position in placed.positions.values()], axis=0)
    rows.add_groups("group_size", None, np.where(groups.sizes, groups.sizes, np.nan))
    rows.add_groups("group_total_energy", None, groups.mean(total))
    for side, position in placed.positions.items():
        towards, weight = position.towards, weights(position.towards, settings.interaction)
        rows.add_many(f"{side.name}_energy", ids, periods, position.energy, covered.name)
        rows.add_many(f"{side.name}_group", ids, periods, label=texts(side.groups)[position.group])
        rows.add_parts("energy_component", side, side.groups, groups.mean((towards * weight).T))
        rows.add_parts("portfolio_energy", side, side.groups, groups.mean(towards.T))
        rows.add_groups("entropy", side, groups.mean(entropy(weight)))
        rows.add_categories("group_share", side, groups.mean_shares(side, position.shares))
        weighted = groups.weighted(position.energy, covered.assets)
        rows.add_groups("size_weighted_energy", side, weighted)
        dispersion, _ = groups.dispersion(side, position.shares)
        rows.add_groups("dispersion", side, np.where(groups.sizes > 1, dispersion, np.nan))
        energies = [
            groups.mean(mixed_energy(towards, interaction)) for interaction in tried.values()
        ]
        rows.add_parts("energy_at_lambda", side, tried, np.stack(energies, axis=-1))


def add_changes(rows: HerdingRows, horizon: str, comparison: Comparison) -> None:
    """Each group's like-for-like changes and test of herding, over a `quarter` or a `year`."""
    settings = comparison.later.panel.settings
    for side, moves in comparison.moves.items():
        groups, sizes, shift = moves.groups, moves.groups.sizes, moves.shift
        tests = np.full((2, *sizes.shape), np.nan)
        for period, group in np.argwhere(sizes >= settings.smallest_group).tolist():
            tests[:, period, group] = alignment(shift[groups.members(period, group)], settings.seed)
        tables = {
            "banks_compared": np.where(sizes, sizes, np.nan),
            "kinetic_energy": groups.mean(comparison.kinetic_energy(side)),
            "dispersion_change": np.where(sizes > 1, moves.dispersion.relative, np.nan),
            "alignment": tests[0],
            "herding_p": tests[1],
        }
        if horizon != "year":  # the year's is a signal, and is added with those
            tables["energy_change"] = moves.energy.relative
        for name, table in tables.items():
            rows.add_groups(f"{horizon}_{name}", side, table)


def add_chained_energies(rows: HerdingRows, step: Comparison) -> None:
    """Like-for-like changes linked onto a level, which starts again after a gap or a break."""
    placed = step.later
    for side, position in placed.positions.items():
        levels, growth = placed.groups.mean(position.energy), 1 + step.moves[side].energy.relative
        starts = np.indices(levels.shape)[0]
        for period in range(1, len(levels)):
            chained = levels[period - 1] * growth[period]
            linked = (chained > 0) & ~np.isnan(levels[period])
            levels[period, linked] = chained[linked]
            starts[period, linked] = starts[period - 1, linked]
        rows.add_groups(
            "like_for_like_energy", side, levels, ("from " + placed.panel.periods)[starts]
        )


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


def bank_tables(quarter: Comparison, year: Comparison, more: Columns) -> dict[str, pd.DataFrame]:
    """A table for each year with a row for each filing, and the `directory` of banks.

    Args:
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
        "total_energy": np.sum([position.energy for position in placed.positions.values()], axis=0),
        "wholesale_share": wholesale_funding(covered.amounts) / covered.assets,
        "year/wholesale_share": _spread(count, year.wholesale.rows, year.wholesale.by_bank),
        **more,
        "quarter_net_income": _quarter_income(quarter),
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


def lead_columns(year: Comparison, leads: Mapping[Side, Floats]) -> Columns:
    """Each bank's leads, and the asset group that it was in a year ago, over which they are."""
    count = len(year.origins)
    columns: Columns = {"lead_group": np.full(count, "", dtype=object)}
    for side, moves in year.moves.items():
        among = moves.groups.by_bank(moves.groups.sizes > 1, BY_ASSETS)
        cells = moves.groups.cells[BY_ASSETS, among]
        columns["lead_group"][moves.rows[among]] = texts(GROUPS)[cells % len(GROUPS)]
        columns[f"{side.name}_lead"] = _spread(count, moves.rows[among], leads[side][among])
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
    short = [call for call in panel.roll_calls.values() if not call.is_complete]
    facts = attrgetter("period", "since", "expected", "accounted", "bank_share", "asset_share")
    incomplete = pd.DataFrame(map(facts, short), columns=list(INCOMPLETE))
    return {
        "switches": _join_by_period(_switches(step, side) for side in SIDES),
        "lasting_switches": _join_by_period(
            _switch_columns(
                panel, side, switches.rows, switches.left, switches.joined, switches.since
            )
            | largest_changes(side, switches.shift)
            for side, switches in lasting.items()
        ),
        "possible_mergers": _join_by_period([_identities(panel, leapt) | leaps]),
        "new_groups": _join_by_period(_identities(panel, rows, side) for side, rows in new.items()),
        "incomplete_quarters": incomplete.astype(INCOMPLETE),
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


def _join_by_period(parts: Iterable[Columns]) -> pd.DataFrame:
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
