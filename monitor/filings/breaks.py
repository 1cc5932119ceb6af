"""Changes of definition, across which nothing is compared: those listed, and those detected."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import numpy as np

from monitor.core import periods
from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.names import in_words
from monitor.core.notes import Note
from monitor.core.periods import QUARTER, month_number
from monitor.core.tasks import Tables
from monitor.filings.banks import BankColumns, Texts
from monitor.filings.settings import FilingsSettings, Source
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES

DEPOSITS = ("non_core_deposits", "core_deposits")
FEWEST_BANKS = 5  # that make a class, and that make the rest of the system
MOST_OF_THE_REST = 0.25  # the share of other banks that may make a class's move too
GOES_ON = 1 / 3  # a step before or after that is this large, against the jump, makes it a trend
NEW_UNIT = 5  # most banks' assets do not grow or shrink by this factor in one step

Cause = Literal["listed", "chained", "moved", "filled", "emptied", "unit"]


@dataclass(frozen=True, kw_only=True)
class Break:
    """Amounts that changed their meaning, at some banks or at all.

    Attributes:
        month: The `month_number` of the first month under the new definition.
        items: The amounts; of a move, the one that lost and the one that gained. A new unit of
            currency is a break in `total_assets`, which leaves every share as it was.
        filers: The source or class of the filings that are affected; empty for all.
        cause: How it is known. One that is `chained` is listed, and only its step is left out.
        withdrawn: The next filing showed the move going on, so it was real. Comparisons that
            end later than `month` cross it, and those made at the time stay as they were.
    """

    month: int
    items: tuple[str, ...]
    filers: str = ""
    cause: Cause = "listed"
    withdrawn: bool = False

    def note(self, earlier: str, later: str) -> Note:
        """What changed between two periods, and what follows from it."""
        first, last = in_words(self.items[0]), in_words(self.items[-1])
        who = (
            f"banks of class {self.filers}"
            if self.filers not in ("", *get_args(Source))
            else "banks"
        )
        taken = "That is taken as a change of definition, and they are not compared across it."
        words = {
            "listed": f"The definition of {last} changed between {earlier} and {later}, so {who} "
            "are not compared on that across the break.",
            "chained": f"The definition of {last} changed between {earlier} and {later}, so that "
            "step is left out of their changes.",
            "moved": f"In {later} most {who} moved from {first} to {last} at once. {taken}",
            "filled": f"In {later} most banks gave {last}, which all had given as 0. {taken}",
            "emptied": f"In {later} all banks gave {last} as 0, which most had filled. {taken}",
            "unit": f"In {later} most banks' total assets changed {NEW_UNIT} times over or more. "
            "That is taken as a new unit, and no growth is measured across it.",
        }
        return Note(words[self.cause])


def is_redefined(
    breaks: Sequence[Break],
    items: Collection[str],
    filers: Sequence[Texts],
    earlier: Integers | int,
    later: Integers | int,
) -> Flags:
    """Whether any of some items changed its meaning for each filing, between two months.

    Args:
        breaks: The system's.
        items: The amounts that are compared.
        filers: Arrays of the filings' sources and classes.
        earlier: The month that each filing is compared with, or one for all.
        later: Likewise its own month.
    """
    crosses = np.zeros(len(filers[0]), bool)
    for change in breaks:
        if change.cause == "chained" or not any(item in items for item in change.items):
            continue
        ends = later == change.month if change.withdrawn else later >= change.month
        rows = np.flatnonzero(np.broadcast_to((earlier < change.month) & ends, crosses.shape))
        if change.filers:
            rows = rows[np.any([texts[rows] == change.filers for texts in filers], axis=0)]
        crosses[rows] = True
    return crosses


def listed_breaks(settings: FilingsSettings, filers: Collection[str]) -> list[Break]:
    """Those that the settings give for the sources and classes that are present."""
    deposits = {who: {DEPOSITS[0]: labels} for who, labels in settings.deposit_breaks.items()}
    breaks = (
        Break(
            month=month_number(label) - periods.months_in(label) + 1,
            items=DEPOSITS if item in DEPOSITS else (item,),
            filers=who,
            cause="chained" if setting is settings.chained_breaks else "listed",
        )
        for setting in (deposits, settings.breaks, settings.chained_breaks)
        for who, items in setting.items()
        if who in filers
        for item, labels in items.items()
        for label in labels
    )
    return list(dict.fromkeys(breaks))


def find_jumps(before: BankColumns, after: BankColumns, months: int, size: float) -> Tables:
    """The task of one step: what changed so abruptly that it may be a definition.

    Args:
        before: One period's filings.
        after: The next period's.
        months: The time between them. Over more than a quarter, no move is abrupt.
        size: The least share of assets that counts as a move.

    Returns:
        `jumps`, with a row each of cause, filers, the item that lost and the one that gained.
    """
    before, after = _same_banks(before, after)
    jumps = [
        *_filled_or_emptied(before, after),
        *(_moves_between_categories(before, after, size) if months <= QUARTER else ()),
    ]
    factors = after["total_assets"] / before["total_assets"]
    if after.count >= FEWEST_BANKS and not 1 / NEW_UNIT < np.median(factors) < NEW_UNIT:
        jumps.append(("unit", "", "total_assets", "total_assets"))
    return {"jumps": np.array(jumps, str).reshape(-1, 4)}


def detected_breaks(
    labels: Sequence[str],
    steps: Sequence[Tables],
    filings: Callable[[str], BankColumns],
    listed: Sequence[Break],
) -> Iterator[Break]:
    """The jumps that are not listed, and do not continue a trend.

    Args:
        labels: The complete periods.
        steps: What `find_jumps` gave from each of them to the next.
        filings: Gives a period's filings.
        listed: The `listed_breaks`.
    """

    def median_shift(jump: Break, step: int) -> float:
        if not 0 <= step < len(steps):
            return 0
        before, after = _same_banks(filings(labels[step]), filings(labels[step + 1]))
        shifts = _shifts(before, after, jump.items[:1])[:, 0]
        shifts = shifts[after["bank_class"] == jump.filers] if jump.filers else shifts
        return float(np.median(np.nan_to_num(shifts))) if len(shifts) else 0

    for step, tables in enumerate(steps):
        earlier, month = map(month_number, labels[step : step + 2])
        for cause, filers, lost, gained in tables["jumps"].tolist():
            items = tuple(dict.fromkeys((lost, gained)))
            jump = Break(month=month, items=items, filers=filers, cause=cast(Cause, cause))
            if any(
                earlier < known.month <= month
                and {*items} <= {*known.items}
                and (known.filers in (filers, *filings(labels[step + 1])["source"][:1]))
                for known in listed
            ):
                continue
            before, size, after = (median_shift(jump, step + at) for at in (-1, 0, 1))
            if not size:
                yield jump
            elif cause != "moved" or before / size < GOES_ON:
                yield replace(jump, withdrawn=after / size >= GOES_ON)


def _same_banks(before: BankColumns, after: BankColumns) -> tuple[BankColumns, BankColumns]:
    rows = before.rows_of(after["bank"])
    return before.only(rows[rows >= 0]), after.only(rows >= 0)


def _shifts(before: BankColumns, after: BankColumns, items: Sequence[str]) -> Floats:
    """Banks × items, in shares of assets."""
    was, now = (banks.matrix(items) / banks["total_assets"][:, None] for banks in (before, after))
    return np.asarray(now - was)


def _filled_or_emptied(before: BankColumns, after: BankColumns) -> Iterator[tuple[str, ...]]:
    """The items that every bank gives as 0 at one date, and most do not at the other."""
    items = [name for name in after.amount_names if name in before]
    was, now = before.matrix(items), after.matrix(items)
    both = ~np.isnan(was + now)
    banks, had, have = both.sum(0), (both & (was != 0)).sum(0), (both & (now != 0)).sum(0)
    for cause, none, most in (("filled", had, have), ("emptied", have, had)):
        for at in np.flatnonzero((none == 0) & (most > banks / 2) & (banks >= FEWEST_BANKS)):
            yield cause, "", items[at], items[at]


def _moves_between_categories(
    before: BankColumns, after: BankColumns, size: float
) -> Iterator[tuple[str, ...]]:
    """Where most of a class move `size` from one category to another.

    A shock can move a whole system at once, so the other classes must not join in. The line
    between core and non-core deposits is the exception: it is drawn by definition, and may be
    redrawn for all.
    """
    classes = {name: after["bank_class"] == name for name in sorted(set(after["bank_class"]))}
    classes[""] = np.ones(after.count, bool)
    for categories in (ASSET_CATEGORIES, FUNDING_CATEGORIES):
        shifts = _shifts(before, after, categories)
        fell, rose = 1.0 * (shifts <= -size), 1.0 * (shifts >= size)
        for name, members in classes.items():
            banks, losers, gainers = members.sum(), members @ fell, members @ rose
            if banks < FEWEST_BANKS or min(losers.max(), gainers.max()) <= banks / 2:
                continue
            pair = categories[losers.argmax()], categories[gainers.argmax()]
            others = fell[~members, losers.argmax()]
            is_alone = len(others) >= FEWEST_BANKS and others.mean() < MOST_OF_THE_REST
            if is_alone if name else {*pair} == {*DEPOSITS}:
                yield "moved", name, *pair
