"""What a reader of the results must be told about the data behind them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from monitor.analyses.herding.changes import redefined
from monitor.analyses.herding.filings import quarters_between
from monitor.analyses.herding.panel import Panel
from monitor.analyses.herding.portfolios import SIDES, in_words
from monitor.analyses.herding.settings import HerdingSettings
from monitor.analyses.herding.stages import YEAR


def notes_on(history: Panel, settings: HerdingSettings) -> tuple[str, ...]:
    return (*history.notes, *_folding(history), *_gaps(history), *_breaks(history, settings))


def _folding(history: Panel) -> Iterator[str]:
    for side in SIDES:
        hidden = np.any(
            [np.isnan(side.shares(each.amounts)).any(axis=0) for each in history.quarters], axis=0
        )
        if hidden.any():
            names = ", ".join(in_words(side.categories[index]) for index in np.flatnonzero(hidden))
            yield (
                f"Not reported apart: {names}. Where that is so they count within "
                f"{in_words(side.categories[side.other])}, for banks and portfolios alike."
            )


def _gaps(history: Panel) -> Iterator[str]:
    periods = [filings.period for filings in history.quarters]
    spans = {pair: quarters_between(*pair) for pair in pairwise(periods)}
    if not spans:
        yield "With one quarter there are no changes, and no alerts."
    elif 1 not in spans.values():
        yield "No two quarters are adjacent, so changes are given over a year only."
    for (earlier, later), span in spans.items():
        if span > YEAR:
            yield f"Nothing is compared across the gap from {earlier} to {later}."


def _breaks(history: Panel, settings: HerdingSettings) -> Iterator[str]:
    for earlier, later in pairwise(history.quarters):
        close = quarters_between(earlier.period, later.period) <= YEAR
        if close and redefined(later.sources, earlier.period, later.period, settings).any():
            yield (
                f"Core deposits were redefined between {earlier.period} and {later.period}: "
                "funding is not compared across that break."
            )
