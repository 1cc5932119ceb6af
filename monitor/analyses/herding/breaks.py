"""Changes of definition, across which nothing is compared: those listed, and those detected."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.analyses.herding.filings import QUARTER, FilingIndex, Filings, month_of
from monitor.analyses.herding.portfolios import SIDES, Side
from monitor.analyses.herding.settings import HerdingSettings
from monitor.core.arrays import Flags, Integers
from monitor.core.names import in_words

DEPOSITS = ("non_core_deposits", "core_deposits")
FEWEST_BANKS = 5  # that make a class, and that make the rest of the system
MOST_OF_THE_REST = 0.25  # the share of other banks that may make a class's move too
GOES_ON = 1 / 3  # a step before or after that is this large, against the jump, makes it a trend


@dataclass(frozen=True, kw_only=True)
class Break:
    """Amounts that changed category by definition, at some banks.

    Attributes:
        month: The first month of the new definition.
        categories: The category that lost and the one that gained.
        source: Only filings of this source are affected, if it is given.
        bank_class: Only this class of filers is affected, if it is given.
        withdrawn: The next filing showed the move going on, so it was real. Comparisons that
            end later than `month` cross it, and those made at the time stay as they were.
    """

    month: int
    categories: tuple[str, str]
    source: str | None = None
    bank_class: str | None = None
    withdrawn: bool = False

    def crossed(self, filings: Filings, earlier: Integers, later: Integers) -> Flags:
        """Whether it affects each filing's comparison from the month `earlier` to `later`."""
        crossed = (earlier < self.month) & (self.month <= later)
        if self.withdrawn:
            crossed &= later == self.month
        for wanted, own in ((self.source, filings.source), (self.bank_class, filings.bank_class)):
            if wanted is not None:
                crossed[crossed] = own[crossed] == wanted
        return crossed

    def note(self, earlier: str, later: str) -> str:
        if self.source:
            return (
                f"Core deposits were redefined between {earlier} and {later}: "
                "funding is not compared across that break."
            )
        who = f"banks of class {self.bank_class}" if self.bank_class else "banks"
        lost, gained = map(in_words, self.categories)
        return (
            f"In {later} most {who} moved from {lost} to {gained} at once. That is taken as a "
            "change of definition, and they are not compared across it."
        )


def redefined(
    breaks: Sequence[Break],
    categories: Collection[str],
    filings: Filings,
    earlier: Integers,
    later: Integers,
) -> Flags:
    """Whether any of `categories` changed its meaning for each filing, between two months."""
    found = np.zeros(len(filings), bool)
    for each in breaks:
        if any(category in categories for category in each.categories):
            found |= each.crossed(filings, earlier, later)
    return found


def breaks_in(index: FilingIndex, periods: Integers, settings: HerdingSettings) -> list[Break]:
    """The listed breaks of the sources present, and those that the filings show.

    Args:
        index: All filings, since a class has few banks above the size threshold.
        periods: The places of the complete periods in the index.
        settings: Gives `deposit_breaks` and `break_size`.
    """
    sources = set(index.texts("source")[1])
    listed = [
        Break(month=month_of(quarter) - QUARTER + 1, categories=DEPOSITS, source=source)
        for source, quarters in settings.deposit_breaks.items()
        if source in sources
        for quarter in quarters
    ]
    steps = _Steps(index, periods)
    return listed + [
        found
        for side in SIDES
        for found in steps.breaks(side, settings.break_size)
        if not any(
            0 <= found.month - each.month < QUARTER and {*found.categories} == {*DEPOSITS}
            for each in listed
        )
    ]


class _Steps:
    """Every bank's changes of shares from one filing to the next, at most a quarter later."""

    def __init__(self, index: FilingIndex, periods: Integers) -> None:
        self._index, self._months = index, index.months[periods]
        rows = index.rows[periods]
        close = np.diff(self._months) <= QUARTER
        self._step, bank = np.nonzero((rows[1:] >= 0) & (rows[:-1] >= 0) & close[:, None])
        self._before, self._after = rows[self._step, bank], rows[self._step + 1, bank]
        codes, self._classes = index.texts("bank_class")
        self._class = codes[self._after]
        self._cells = self._step * len(self._classes) + self._class
        total = index.amounts("total_assets")
        self._total = np.where(total > 0, total, np.nan)

    def breaks(self, side: Side, size: float) -> Iterator[Break]:
        """Where most of a class move `size` from one category to another, in one step.

        A shock can move a whole system at once, so the other classes must not join in. The line
        between core and non-core deposits is the exception: it is drawn by definition, and may be
        redrawn for all.
        """
        counts = []
        for category in side.categories:
            shift = self._shifts(category, slice(None))
            counts.append([self._count(shift <= -size), self._count(shift >= size)])
        moved, banks = np.array(counts), self._count(slice(None))  # (categories, 2, steps, classes)
        most = (moved > banks / 2) & (banks >= FEWEST_BANKS)
        everyone = len(self._classes)
        for step, place in np.argwhere(most.any(axis=0).all(axis=0)):
            lost, gained = moved[:, :, step, place].argmax(axis=0)
            pair = (side.categories[lost], side.categories[gained])
            others = banks[step, everyone] - banks[step, place]
            joined = moved[lost, 0, step, everyone] - moved[lost, 0, step, place]
            alone = others >= FEWEST_BANKS and joined < MOST_OF_THE_REST * others
            if place == everyone:
                is_break = {*pair} == {*DEPOSITS}
            else:
                is_break = alone and bool(self._classes[place])
            before, jump, after = (self._median(pair[0], step + at, place) for at in (-1, 0, 1))
            if is_break and before > GOES_ON * jump:
                yield Break(
                    month=int(self._months[step + 1]),
                    categories=pair,
                    bank_class=None if place == everyone else self._classes[place],
                    withdrawn=after <= GOES_ON * jump,
                )

    def _shifts(self, category: str, among: Flags | slice) -> np.ndarray:
        shares = self._index.amounts(category) / self._total
        return np.asarray(shares[self._after[among]] - shares[self._before[among]])

    def _count(self, among: Flags | slice) -> Integers:
        """Of shape (steps, classes), with one more column for all classes together."""
        shape = (len(self._months) - 1, len(self._classes))
        counts = np.bincount(self._cells[among], minlength=shape[0] * shape[1]).reshape(shape)
        return np.column_stack([counts, counts.sum(axis=1)])

    def _median(self, category: str, step: int, place: int) -> float:
        among = (self._step == step) & ((self._class == place) | (place == len(self._classes)))
        return float(np.median(np.nan_to_num(self._shifts(category, among)))) if among.any() else 0
