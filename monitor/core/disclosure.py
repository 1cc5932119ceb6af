"""The rule by which a total may be shown to people who are not to learn of any one bank."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.arrays import Flags, Floats, Integers

FEWEST_BANKS = 3
DOMINANCE = 0.85
LOTS = 64
DIGITS = 3  # an exact total could be matched to the few banks whose amounts add up to it
LOST_IN_ROUNDING = 0.5 * 10**-DIGITS

Key = tuple[str, str]  # a total's series and period


class Basis(NamedTuple):
    """What a total rests on: its banks' parts `in_lots`, and what their sum is divided by."""

    lots: Floats
    divisor: float


def is_disclosable(parts: Floats) -> Flags:
    """Whether totals rest on no bank, or on three or more of which none makes up over 85%.

    Args:
        parts: A total's along the last axis. They count by their size whatever their sign, so
            that the rule serves for a change too.
    """
    sizes, banks = np.abs(parts), np.count_nonzero(parts, axis=-1)
    is_spread = sizes.max(axis=-1, initial=0) <= DOMINANCE * sizes.sum(axis=-1)
    return np.asarray((banks == 0) | ((banks >= FEWEST_BANKS) & is_spread))


def in_lots(banks: ArrayLike, parts: Floats) -> Floats:
    """Add up the banks' parts in a few lots, which are small enough to keep with each total.

    A bank is always in the same lot, so one that dominates the difference of two totals makes its
    lot dominate. Judging by lots may thus withhold a little more than the rule asks, never less.
    """
    lots = _lots_of(tuple(np.asarray(banks, object).tolist()))
    return np.asarray(np.bincount(lots, parts, LOTS), float)


def disclosable_totals(totals: Mapping[Key, Basis], seen: Mapping[Key, Basis]) -> dict[Key, Basis]:
    """Choose totals so that no difference of two gives a bank away. The older comes first.

    Args:
        totals: Those that pass the rule by themselves.
        seen: Those that the same people were shown before.
    """
    in_turn = [*seen.items(), *sorted(totals.items(), key=lambda total: total[0][::-1])]
    parts = np.array([(basis.lots, basis.lots / basis.divisor) for _, basis in in_turn])
    chosen: dict[Key, Basis] = {}
    shown: dict[str, list[int]] = defaultdict(list)  # places in `parts`, by series and by period
    for at, (key, basis) in enumerate(in_turn):
        if at >= len(seen):
            if not _differs_safely(parts[at], parts[[*shown[key[0]], *shown[key[1]]]]):
                continue
            chosen[key] = basis
        for name in key:
            shown[name].append(at)
    return chosen


def _differs_safely(total: Floats, others: Floats) -> bool:
    """Whether a total's difference from each of some others passes, in amounts and as a ratio."""
    sizes = np.abs(others - total)
    is_seen = sizes.sum(axis=-1) > LOST_IN_ROUNDING * np.abs(total.sum(axis=-1))
    return bool((is_disclosable(sizes) | ~is_seen).all())


@lru_cache(maxsize=2)
def _lots_of(banks: tuple[str, ...]) -> Integers:
    return np.fromiter(map(_lot_of, banks), np.intp, len(banks))


@lru_cache(maxsize=2**17)
def _lot_of(bank: str) -> int:
    return crc32(str(bank).encode()) % LOTS
