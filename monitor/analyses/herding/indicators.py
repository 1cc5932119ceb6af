"""Collecting indicator values, and those that describe each bank and group."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from monitor.analyses.herding.changes import Comparison, alignment
from monitor.analyses.herding.energy import (
    Placement,
    entropy,
    mixed_energy,
    weights,
)
from monitor.analyses.herding.filings import Texts
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import GROUPS, Side, in_words
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats, Integers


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


def add_group_energies(rows: HerdingRows, name: str, placed: Placement) -> None:
    """Each group's mean energy on both sides."""
    for side, position in placed.positions.items():
        rows.add_groups(name, side, placed.groups.mean(position.energy))


def add_levels(rows: HerdingRows, placed: Placement) -> None:
    """Each bank's energy and group, and each group's averages."""
    panel, groups, covered = placed.panel, placed.groups, placed.filings
    ids, periods, settings = panel.ids[covered.bank], panel.periods[covered.period], panel.settings
    tried = {f"{each:g}": each for each in (*settings.other_interactions, settings.interaction)}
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
        energies = [groups.mean(mixed_energy(towards, each)) for each in tried.values()]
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
