"""Results as indicator values, and the notes that go with them."""

from collections.abc import Iterator
from math import isnan

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.epochs import GAP, Epochs
from monitor.analyses.markets.hindsight import MarketStates
from monitor.analyses.markets.live import LiveMarket
from monitor.analyses.markets.sectors import UNCLASSIFIED
from monitor.analyses.markets.settings import Approach, MarketSettings
from monitor.analyses.values import IndicatorRows

# Indicators, and the fields of `LiveReading` that they hold.
LIVE_FIELDS = {
    "live_state": "state",
    "live_rank": "rank",
    "live_confidence": "confidence",
    "live_mean_correlation": "mean_correlation",
    "novelty_distance": "distance",
    "novelty": "novelty",
    "novelty_excess": "novelty_excess",
    "high_correlation": "high_correlation",
    "confirmed_change": "confirmed_change",
}
# Those shown in sentences, which name the live state.
NAMING_THE_STATE = ("mean_correlation", "novelty_excess", "high_correlation", "confirmed_change")


def add_hindsight(rows: IndicatorRows, found: MarketStates) -> None:
    """One approach's states with hindsight, dated by the epochs' centres."""
    centres, approach = found.epochs.centres, found.approach
    state, mean = (
        ("dyad_state", "dyad_mean") if approach == "dyad" else ("state", "mean_correlation")
    )
    rows.add_many(state, approach, centres, found.states)
    rows.add_many(mean, approach, centres, found.mean_correlation)
    turns = found.turning_points
    rows.add_many("turning_point", approach, turns.index.astype(str), turns)
    for count, quotient, _ in found.quotients.itertuples(index=False):
        rows.add("quotient", f"{approach}/{count}", centres[-1], quotient)


def add_live(rows: IndicatorRows, market: LiveMarket, last_day: str) -> None:
    """All that is known without hindsight, dated by the epochs' last days."""
    for approach, readings in market.readings.items():
        _add_readings(rows, approach, readings)
    for approach, moves in market.sector_moves.items():
        rows.add_many("sector_move", f"{approach}/" + moves["pair"], moves["end"], moves["change"])
    for approach, levels in market.sector_levels.items():
        end, sector, level = (levels[name] for name in ("end", "sector", "correlation"))
        rows.add_many("sector_correlation", f"{approach}/" + sector, end, level, sector)
    for approach, reading in market.provisional.items():
        for field, value in vars(reading).items():
            rows.add(f"provisional_{field}", approach, last_day, value)
    for ticker, day, size, reason in market.suspects.itertuples(index=False):
        rows.add("suspect_tick", ticker, day, size, reason)


def add_agreement(rows: IndicatorRows, draws: pd.DataFrame) -> None:
    """The mean over the draws of each approach and size, dated by the prices that they used."""
    means = draws.groupby(["approach", "stocks", "through"], as_index=False)[["agreement"]].mean()
    for approach, stocks, through, agreement in means.itertuples(index=False):
        rows.add("subset_agreement", f"{approach}/{stocks}", through, agreement)


def _add_readings(rows: IndicatorRows, approach: Approach, readings: pd.DataFrame) -> None:
    # Without the market's motion, a mean correlation near zero says nothing of a crisis.
    unjudged = ["confirmed_change"] if approach == "standard" else ["high_correlation", "rank"]
    for end, reading in zip(readings.index.astype(str), readings.to_dict("records"), strict=True):
        highest = approach == "standard" and reading["rank"] == 1
        name = f"state {reading['state']}{', the most correlated' if highest else ''}"
        for indicator, field in LIVE_FIELDS.items():
            if field not in unjudged and not isnan(value := reading[field]):
                rows.add(indicator, approach, end, value, name if field in NAMING_THE_STATE else "")


def notes(
    epochs: Epochs, sectors: NDArray[np.str_], market: LiveMarket, settings: MarketSettings
) -> Iterator[str]:
    days = epochs.panel.days
    if not market.readings:
        yield (
            f"Live states need {settings.first_live_epoch} epochs "
            f"({settings.first_live_epoch * epochs.length} days of returns). "
            f"There are {len(epochs)}."
        )
    elif not market.provisional:
        yield f"Too few known stocks traded in the last {epochs.length} days to read them."
    if skipped := len(days) // epochs.length - len(epochs):
        yield f"Epochs left out, with fewer than {settings.min_stocks} stocks trading: {skipped}."
    if (gaps := np.flatnonzero(np.diff(days) > GAP)).size:
        yield (
            f"Gaps of more than two weeks in the prices: {len(gaps)}, the last from "
            f"{days[gaps[-1]]} to {days[gaps[-1] + 1]}. No change is judged across one."
        )
    if len(market.suspects):
        yield (
            f"Suspect ticks: {len(market.suspects)}. The returns are unchanged, and each of "
            "those stocks sits out that epoch's live reading."
        )
    if unclassified := (sectors == UNCLASSIFIED).sum():
        yield f"Stocks with no sector in sectors.csv: {unclassified} of {len(sectors)}."
