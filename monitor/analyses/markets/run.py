"""The market-state analysis as a refresh, a calibration and a backtest call it."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import EntryPoints, Executor, Request, Result, Table
from monitor.analyses.markets import indicators, sectors
from monitor.analyses.markets.distances import StockSubsets, cached_distances, completed
from monitor.analyses.markets.epochs import Epochs, ReturnPanel, cut_epochs, panel_from_long
from monitor.analyses.markets.hindsight import (
    MarketStates,
    find_states,
    subset_agreement,
    transitions,
)
from monitor.analyses.markets.live import track_market
from monitor.analyses.markets.matrices import factors, mean_correlations
from monitor.analyses.markets.settings import WITH_DYAD, MarketSettings
from monitor.analyses.values import IndicatorRows
from monitor.kinds import Kind


def compute(request: Request[MarketSettings]) -> Result:
    """One market's indicators and tables, from its stored returns."""
    return analyse_panel(_panel(request), request)


def analyse_panel(prices: ReturnPanel, request: Request[MarketSettings]) -> Result:
    """The same from returns already in an array. Only the sectors are read from the request."""
    settings, rows = request.settings, IndicatorRows("markets")
    epochs = cut_epochs(prices, settings)
    sector = sectors.sectors_of(prices.tickers, request.inputs.frame(Kind.SECTORS))
    market = track_market(
        epochs, sector, settings, request.executor, signals_only=request.signals_only
    )
    indicators.add_live(rows, market, str(prices.days[-1]))
    rows.add_many("stocks", "", epochs.ends, epochs.used.sum(axis=1))
    tables: dict[str, Table] = {}
    if not request.signals_only:
        for found, its_tables in _with_hindsight(epochs, sector, settings, request.executor):
            indicators.add_hindsight(rows, found)
            tables |= its_tables
        for approach, readings in market.readings.items():
            tables[f"{approach}/live_transitions"] = transitions(readings["state"].to_numpy(int))
        if "subset_agreement" in request.calibration:
            indicators.add_agreement(rows, request.calibration["subset_agreement"])
    return Result(
        values=rows.frame(),
        tables=tables,
        notes=tuple(indicators.notes(epochs, sector, market, settings)),
        data_through=str(prices.days[-1]),
        overdue_after=_overdue_after(prices, settings),
    )


def calibrate(request: Request[MarketSettings]) -> Result:
    """Redo the whole analysis on random draws of stocks, which is too slow for each refresh."""
    prices = _panel(request)
    through = str(prices.days[-1])
    draws = subset_agreement(prices, request.settings, request.executor).assign(through=through)
    rows = IndicatorRows("markets")
    indicators.add_agreement(rows, draws)
    return Result(
        values=rows.frame(),
        tables={"subset_agreement": draws},
        data_through=through,
        overdue_after=_overdue_after(prices, request.settings),
    )


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: MarketSettings, dataset: str
) -> "pd.Series[pd.Timestamp]":
    """A close is known the next morning. Sectors carry no date, and count as always known."""
    if kind is Kind.PRICES:
        return frame["date"] + pd.Timedelta(days=1)
    return pd.Series(pd.Timestamp("1900-01-01"), index=frame.index)


def _panel(request: Request[MarketSettings]) -> ReturnPanel:
    return panel_from_long(request.inputs.frame(Kind.PRICES), request.settings.first_day)


def _overdue_after(prices: ReturnPanel, settings: MarketSettings) -> date:
    return date.fromisoformat(str(prices.days[-1])) + timedelta(days=settings.overdue_days)


def _with_hindsight(
    epochs: Epochs, sector: NDArray[np.str_], settings: MarketSettings, executor: Executor
) -> Iterator[tuple[MarketStates, dict[str, Table]]]:
    layout, bands = sectors.bands(epochs, sector)
    measured = cached_distances(epochs, WITH_DYAD, StockSubsets.whole(len(sector)), executor)
    for approach, (apart,) in measured.items():
        stack = factors(epochs, approach)
        means = mean_correlations(stack, epochs)
        found = find_states(epochs, approach, completed(apart), means, settings)
        states = np.asarray(found.states)
        typical = sectors.typical_states(stack, epochs.used, states, bands)
        del stack  # as large as the returns, and about to be built again
        tables: dict[str, Table] = {
            "bands": layout,
            f"{approach}/typical_states": typical,
            f"{approach}/epochs": _epoch_table(found),
            f"{approach}/quotients": found.quotients,
            f"{approach}/transitions": transitions(states),
            f"{approach}/distances": np.sqrt(found.squared_distances),
        }
        yield found, tables


def _epoch_table(found: MarketStates) -> pd.DataFrame:
    epochs, (x, y) = found.epochs, found.coordinates().T
    columns = {
        "start": epochs.dates(0),
        "centre": epochs.centres,
        "end": epochs.ends,
        "stocks": epochs.used.sum(axis=1),
        "state": found.states.to_numpy(),
        "mean_correlation": found.mean_correlation.to_numpy(),
    }
    return pd.DataFrame(columns).assign(x=x, y=y)


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
