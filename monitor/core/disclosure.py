"""The rule by which a total may be shown to people who are not to learn of any one bank."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np

from monitor.core.arrays import Floats

FEWEST_BANKS = 3
DOMINANCE = 0.85
LOTS = 64


def is_disclosable(parts: Floats) -> bool:
    """Whether a total rests on no bank, or on three or more of which none makes up over 85%.

    Parts count by their size whatever their sign, so that the rule serves for a change too.
    """
    sizes = np.abs(parts[parts != 0])
    if len(sizes) < FEWEST_BANKS:
        return not len(sizes)
    return bool(sizes.max() <= DOMINANCE * sizes.sum())


def in_lots(banks: Iterable[str], parts: Floats) -> str:
    """Add up the banks' parts in a few lots, as text that is short enough to keep with a total.

    A bank is always in the same lot, so one that dominates the difference of two totals makes its
    lot dominate. Judging by lots may thus withhold a little more than the rule asks, never less.
    """
    lots = np.fromiter((crc32(str(bank).encode()) % LOTS for bank in banks), int)
    return " ".join(f"{amount:.7g}" for amount in np.bincount(lots, parts, LOTS))
