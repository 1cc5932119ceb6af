"""Results as indicator values, and the notes that go with them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.epochs import GAP, Epochs
from monitor.analyses.markets.hindsight import MarketStates
from monitor.analyses.markets.live import LiveMarket
from monitor.analyses.markets.sectors import UNCLASSIFIED
from monitor.analyses.markets.settings import Approach, MarketSettings
from monitor.analyses.markets.spec import UNFAMILIARITY_BANDS, UNFAMILIARITY_NAMES, in_months
from monitor.analyses.values import IndicatorRows

# Indicators, and the fields of `LiveReading` that they hold.
LIVE_FIELDS = {
    "live_state": "state",
    "live_confidence": "confidence",
    "live_mean_correlation": "mean_correlation",
    "novelty_distance": "distance",
    "novelty": "novelty",
    "novelty_excess": "novelty_excess",
}
# Without the market's motion, a mean correlation near zero says nothing of a crisis.
STANDARD_FIELDS = {
    "live_rank": "rank",
    "usual_correlation": "usual_correlation",
    "correlation_excess": "correlation_excess",
    "high_correlation": "high_correlation",
}
REDUCED_RANK_FIELDS = {"confirmed_change": "confirmed_change"}
# Their label is the live state's name.
NAMED = ("state", "mean_correlation", "novelty_excess", "high_correlation", "confirmed_change")


def add_hindsight(rows: IndicatorRows, hindsight: MarketStates) -> None:
    """One approach's states with hindsight, dated by the epochs' centres."""
    centres, approach, turns = (
        hindsight.epochs.centres,
        hindsight.approach,
        hindsight.turning_points,
    )
    is_dyad = approach == "dyad"
    state, mean = ("dyad_state", "dyad_mean") if is_dyad else ("state", "mean_correlation")
    rows.add_many(
        state, approach, centres, hindsight.states, [hindsight.names[n] for n in hindsight.states]
    )
    rows.add_many(mean, approach, centres, hindsight.mean_correlation)
    for day, number in zip(turns.index.astype(str), turns, strict=True):
        rows.add("turning_point", approach, day, number, hindsight.names[number])
    for number, name in hindsight.names.items():
        typical = hindsight.mean_correlation[hindsight.states == number].mean()
        rows.add("state_mean_correlation", f"{approach}/{number}", centres[-1], typical, name)
    for count, quotient, _ in hindsight.quotients.itertuples(index=False):
        rows.add("quotient", f"{approach}/{count}", centres[-1], quotient)


def add_live(rows: IndicatorRows, market: LiveMarket, last_day: str) -> None:
    """All that is known without hindsight, dated by the epochs' last days."""
    for approach, readings in market.readings.items():
        _add_readings(rows, approach, readings)
    scores, falls = market.unfamiliarity, market.index_falls
    words = np.take(UNFAMILIARITY_NAMES, np.digitize(scores, UNFAMILIARITY_BANDS[1:]))
    rows.add_many("unfamiliarity", "", scores.index.astype(str), scores, words.tolist())
    rows.add_many("index_fall", "", falls.index.astype(str), falls)
    for end, day, effect in market.unfamiliar_days.itertuples(index=False):
        rows.add("unfamiliar_day", day, end, effect, day)
    for approach, moves in market.sector_moves.items():
        for end, pair, change in moves.itertuples(index=False):
            rows.add("sector_move", f"{approach}/{pair}", end, change, pair)
    for approach, levels in market.sector_levels.items():
        for end, sector, stocks, correlation, part, effect in levels.itertuples(index=False):
            rows.add("sector_stocks", f"{approach}/{sector}", end, stocks, sector)
            rows.add("sector_correlation", f"{approach}/{sector}", end, correlation, sector)
            rows.add("sector_part", f"{approach}/{sector}", end, part, sector)
            if sector != UNCLASSIFIED and not np.isnan(effect):
                rows.add("sector_effect", f"{approach}/{sector}", end, effect, sector)
    for approach, reading in market.provisional.items():
        rows.add("provisional_state", approach, last_day, reading.state, reading.name)
        rows.add("provisional_mean_correlation", approach, last_day, reading.mean_correlation)
        rows.add("provisional_novelty", approach, last_day, reading.novelty)
    for ticker, day, size, reason in market.suspects.itertuples(index=False):
        rows.add("suspect_tick", ticker, day, size, reason)


def add_agreement(rows: IndicatorRows, draws: pd.DataFrame) -> None:
    """The mean over the draws of each approach and size, dated by the prices that they used."""
    means = draws.groupby(["approach", "stocks", "through"], as_index=False)[["agreement"]].mean()
    for approach, stocks, through, agreement in means.itertuples(index=False):
        rows.add("subset_agreement", f"{approach}/{stocks}", through, agreement)


def notes(
    epochs: Epochs, sectors: NDArray[np.str_], market: LiveMarket, settings: MarketSettings
) -> Iterator[str]:
    """What a reader of the results should know about the data behind them."""
    days = epochs.panel.days
    yield from epochs.panel.notes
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
    if idle := epochs.panel.tickers[~epochs.used.any(axis=0)].tolist():
        yield (
            f"Stocks with too few daily returns for any epoch: {len(idle):,} "
            f"({', '.join(idle[:5])}{' and others' if len(idle) > 5 else ''})."
        )
    if (gaps := np.flatnonzero(np.diff(days) > GAP)).size:
        yield (
            f"Gaps of more than two weeks in the prices: {len(gaps)}, the last from "
            f"{days[gaps[-1]]} to {days[gaps[-1] + 1]}. No change is judged across one."
        )
    if len(market.suspects):
        yield (
            f"Suspect ticks: {len(market.suspects)}. The returns are unchanged, and are left out "
            "of their epochs' live readings."
        )
    if unclassified := (sectors == UNCLASSIFIED).sum():
        yield f"Stocks with no sector in sectors.csv: {unclassified} of {len(sectors)}."


def _add_readings(rows: IndicatorRows, approach: Approach, readings: pd.DataFrame) -> None:
    further = STANDARD_FIELDS if approach == "standard" else REDUCED_RANK_FIELDS
    ends, names = np.array(readings.index.astype(str)), readings["name"].to_numpy()
    ages = readings["age"].to_numpy(float)
    aged = [f"{name}, for {in_months(age)}" for name, age in zip(names, ages, strict=True)]
    rows.add_many("live_state_age", approach, ends, ages, aged)
    for indicator, field in (LIVE_FIELDS | further).items():
        values = readings[field].to_numpy(float)
        known = ~np.isnan(values)
        labels = names[known] if field in NAMED else ""
        rows.add_many(indicator, approach, ends[known], values[known], labels)
