"""Like-for-like changes, and the test of herding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from monitor.analyses.herding.energy import deviations, dispersion, lengths, zeroed
from monitor.analyses.herding.filings import Quarter, members, quarters_between
from monitor.analyses.herding.panel import Deals, between, pro_forma
from monitor.analyses.herding.portfolios import FUNDING, SIDES, Floats, Mask, Rows, Side, Texts
from monitor.analyses.herding.rows import PeriodRows, subject_of
from monitor.analyses.herding.settings import HerdingSettings

DRAWS = 1999
MOST_ENUMERATED = 11  # banks whose 2^(n - 1) choices of sign are fewer than the draws
MOST_FLIPPED = 200  # beyond this the signed sum is as good as normal
STANDING_STILL = 1e-12


@dataclass(frozen=True, kw_only=True)
class Change:
    """A figure of one group at two dates, with each bank's own change."""

    before: float
    after: float
    by_bank: Floats

    @property
    def absolute(self) -> float:
        return self.after - self.before

    @property
    def base(self) -> float:
        """NaN where the figure is zero but for rounding, since a ratio would be noise."""
        return self.before if self.before > 1e-9 else np.nan

    @property
    def relative(self) -> float:
        return self.absolute / self.base


@dataclass(frozen=True, kw_only=True)
class Move:
    """The same banks on one side of the balance sheet, at two dates."""

    side: Side
    rows: Rows  # in the later quarter
    before: Floats  # shares (banks, categories)
    after: Floats
    energy: Change

    @cached_property
    def shift(self) -> Floats:
        return zeroed(self.after - self.before)

    @cached_property
    def deviations(self) -> tuple[Floats, Floats]:
        return deviations(self.side, self.before), deviations(self.side, self.after)

    @cached_property
    def spread(self) -> Change:
        before, after = self.deviations
        by_bank = lengths(after) - lengths(before)
        return Change(before=dispersion(before), after=dispersion(after), by_bank=by_bank)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two quarters. A bank stays in the group that it began in, wherever it has moved since."""

    earlier: Quarter  # pro forma for the mergers in between
    later: Quarter
    origins: Rows  # each later bank's row in `earlier`, or -1
    comparable: dict[Side, Mask]  # of the later banks
    merged: Mask  # the later banks that bought another in between

    @property
    def span(self) -> int:
        return quarters_between(self.earlier.period, self.later.period)

    def move(self, side: Side, rows: Rows) -> Move:
        before, after = self.earlier.positions[side], self.later.positions[side]
        origins = self.origins[rows]
        start, end = before.energy[origins], after.energy[rows]
        return Move(
            side=side,
            rows=rows,
            before=before.shares.take(origins, axis=0),
            after=after.shares.take(rows, axis=0),
            energy=Change(before=start.mean(), after=end.mean(), by_bank=end - start),
        )

    @cached_property
    def moves(self) -> dict[tuple[str, Side], Move]:
        return dict(self._moves())

    def _moves(self) -> Iterator[tuple[tuple[str, Side], Move]]:
        for side in SIDES:
            rows = np.flatnonzero(self.comparable[side])
            began = {each: self.earlier.positions[each].group[self.origins[rows]] for each in SIDES}
            for group, chosen in members(began).items():
                yield (group, side), self.move(side, rows[chosen])


def compare(
    earlier: Quarter, later: Quarter, deals: Deals, settings: HerdingSettings
) -> Comparison:
    deals = between(deals, earlier.period, later.period)
    if deals:
        earlier = Quarter.of(pro_forma(earlier.filers, deals, exact=True), settings)
    origins = earlier.covered.rows_of(later.covered.banks)
    return Comparison(
        earlier=earlier,
        later=later,
        origins=origins,
        comparable={side: _comparable(side, earlier, later, origins, settings) for side in SIDES},
        merged=np.isin(later.covered.banks, [acquirer for _, _, acquirer in deals]),
    )


def _comparable(
    side: Side, earlier: Quarter, later: Quarter, origins: Rows, settings: HerdingSettings
) -> Mask:
    """Present at both dates, from one source, in the same categories and on one definition."""
    comparable = origins >= 0
    rows, origins = np.flatnonzero(comparable), origins[comparable]
    sources = later.covered.sources[rows]
    before, after = earlier.positions[side].shares[origins], later.positions[side].shares[rows]
    same = (earlier.covered.sources[origins] == sources) & (
        np.isnan(before) == np.isnan(after)
    ).all(axis=1)
    if side is FUNDING:
        same &= ~redefined(sources, earlier.period, later.period, settings)
    comparable[rows] = same
    return comparable


def redefined(sources: Texts, earlier: str, later: str, settings: HerdingSettings) -> Mask:
    """Whether each source changed its definition of core deposits between two quarters."""
    breaks = settings.deposit_breaks.items()
    changed = [name for name, firsts in breaks if any(earlier < at <= later for at in firsts)]
    return np.isin(sources, changed)


@dataclass(frozen=True, kw_only=True)
class Alignment:
    cosine: float  # the mean over pairs of banks: 1 if all go one way, about 0 by chance
    p_value: float


def alignment(shifts: Floats, seed: int = 0) -> Alignment:
    """Test the directions of `shifts` (banks, categories), whatever their sizes.

    Under the null each bank was as likely to make the opposite move, independently of the rest.
    That holds however much more some categories vary than others.
    """
    size = lengths(shifts)
    directions = shifts[size > STANDING_STILL] / size[size > STANDING_STILL, None]
    count = len(directions)
    if count < 2:
        return Alignment(cosine=np.nan, p_value=np.nan)
    observed = np.square(directions.sum(axis=0)).sum()
    reached = _null(directions, seed) >= observed - 1e-9
    p_value = reached.mean() if count <= MOST_ENUMERATED else (reached.sum() + 1) / (DRAWS + 1)
    return Alignment(cosine=(observed - count) / (count * (count - 1)), p_value=p_value)


def _null(directions: Floats, seed: int) -> Floats:
    """The squared length of the directions' sum under changes of sign."""
    count, categories = directions.shape
    if count > MOST_FLIPPED:
        variances = np.linalg.eigvalsh(directions.T @ directions)
        return _squared_normals(categories, seed) @ variances
    signs = _all_signs(count) if count <= MOST_ENUMERATED else _random_signs(seed)[:count]
    sums = directions.T @ signs
    return np.asarray(np.einsum("kd,kd->d", sums, sums))


@cache
def _all_signs(count: int) -> Floats:
    return np.asarray(1.0 - 2 * (np.arange(2 ** (count - 1)) >> np.arange(count)[:, None] & 1))


@cache
def _random_signs(seed: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], size=(MOST_FLIPPED, DRAWS))


@cache
def _squared_normals(categories: int, seed: int) -> Floats:
    return np.square(np.random.default_rng(seed).standard_normal((DRAWS, categories)))


def add_changes(
    sheet: PeriodRows, horizon: str, comparison: Comparison, settings: HerdingSettings
) -> None:
    for (group, side), move in comparison.moves.items():
        subject, count = subject_of(group, side), len(move.rows)
        speed = kinetic_energy(move.shift, comparison.span)
        sheet.add(f"{horizon}_banks_compared", subject, count)
        sheet.add(f"{horizon}_kinetic_energy", subject, speed.mean())
        if horizon != "year":  # a headline, which `watch` publishes
            sheet.add(f"{horizon}_energy_change", subject, move.energy.relative)
        if count > 1:
            sheet.add(f"{horizon}_dispersion_change", subject, move.spread.relative)
        if count >= settings.smallest_group:
            test = alignment(move.shift, settings.seed)
            sheet.add(f"{horizon}_alignment", subject, test.cosine)
            sheet.add(f"{horizon}_herding_p", subject, test.p_value)


def kinetic_energy(shifts: Floats, quarters: int) -> Floats:
    """Half the squared speed of each bank, in shares a quarter."""
    return np.asarray(np.square(lengths(shifts) / quarters) / 2)
