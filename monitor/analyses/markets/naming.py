"""Names for states, from what they are. A number says nothing, and differs from fit to fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.analyses.markets.epochs import Epochs
from monitor.analyses.markets.sectors import SectorSums
from monitor.analyses.markets.settings import Approach
from monitor.analyses.markets.signals import fisher_scores
from monitor.analyses.markets.spec import LEVEL_NAMES
from monitor.core.arrays import Flags, Floats

# Where each next name begins, in standard errors of one epoch from the median epoch. The outer
# quarters of pure noise lie 1.3 from it, and are therefore still ordinary.
LEVEL_LIMITS = (-1.5, 1.5, 3.0)


@dataclass(frozen=True, kw_only=True)
class StateNamer:
    """Names one approach's states."""

    epochs: Epochs
    means: Floats  # each epoch's mean correlation
    sectors: SectorSums | None  # None for the standard approach, which is named by its level

    @classmethod
    def of(
        cls,
        approach: Approach,
        epochs: Epochs,
        stack: Floats,
        means: Floats,
        sectors: NDArray[np.str_],
    ) -> "StateNamer":
        sums = None if approach == "standard" else SectorSums.for_naming(stack, epochs, sectors)
        return cls(epochs=epochs, means=means, sectors=sums)

    def name(self, span: slice, inside: Flags) -> str:
        """The name of the state whose epochs are marked `inside`, among those of `span`."""
        if self.sectors:
            first = self.epochs.ends[span][inside][0]
            return self.sectors.mark(span, inside) or f"the pattern of {first[:7]}"
        means, stocks = self.means[span], self.epochs.used[span.stop - 1].sum()
        usual, own = fisher_scores(
            [np.median(means), means[inside].mean()], stocks, self.epochs.length
        )
        return LEVEL_NAMES[int(np.searchsorted(LEVEL_LIMITS, own - usual))]
