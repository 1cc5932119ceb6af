"""The story that every part of the simulated banking system follows."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from monitor.core import periods

DATASET = "simulated"
QUARTERS = 80
BOOM_START, BUST_START, BUST_END = 36, 52, 58
SECOND_BOOM_START = 72  # still building at the end, so that the demo has open alerts

_PLACES = ["Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Rowan"]
_STYLES = ["Bank", "Trust", "Savings", "Mutual"]
BANKS = tuple(f"{place} {style} (simulated)" for style in _STYLES for place in _PLACES)
LEADERS = BANKS[:5]  # the banks that start each boom


@dataclass(frozen=True)
class Timeline:
    """Twenty years that end with the last quarter published by `today`."""

    today: date
    seed: int = 0

    @property
    def quarters(self) -> list[str]:
        last = periods.shift(periods.containing(self.today - timedelta(days=45), 3), -1)
        return [periods.shift(last, step) for step in range(1 - QUARTERS, 1)]

    @property
    def boom(self) -> NDArray[np.float64]:
        """How far crowding has built up in each quarter, from 0 to 1."""
        turns = [BOOM_START, BUST_START - 1, BUST_END, SECOND_BOOM_START, QUARTERS - 1]
        return np.interp(np.arange(QUARTERS), turns, [0, 1, 0, 0, 0.8])

    @property
    def bust(self) -> NDArray[np.float64]:
        """The severity of the crisis in each quarter, from 0 to 1."""
        turns = [BUST_START - 1, BUST_START, BUST_START + 2, BUST_END]
        return np.interp(np.arange(QUARTERS), turns, [0, 1, 1, 0])
