"""The market-state analysis as a refresh, a calibration and a backtest call it."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import EntryPoints, Executor, Request, Result, Table
from monitor.analyses.markets import exports, notes, panel, sectors
from monitor.analyses.markets.distances import Subsets, completed
from monitor.analyses.markets.epochs import Epochs, Panel, cut_epochs
from monitor.analyses.markets.hindsight import MarketStates, find_states, transitions
from monitor.analyses.markets.history import remembered_distances
from monitor.analyses.markets.matrices import factors, mean_correlations
from monitor.analyses.markets.monitoring import watch
from monitor.analyses.markets.robustness import subset_agreement
from monitor.analyses.markets.settings import WITH_DYAD, MarketSettings
from monitor.analyses.values import from_rows
from monitor.kinds import Kind


def compute(request: Request[MarketSettings]) -> Result:
    settings = request.settings
    prices = _panel(request)
    epochs = cut_epochs(prices, settings)
    sector = sectors.sectors_of(prices.tickers, request.inputs.frame(Kind.SECTORS))
    market = watch(epochs, sector, settings, request.executor, signals_only=request.signals_only)
    rows = [*exports.live_rows(market, str(prices.days[-1])), *exports.stock_rows(epochs)]
    tables: dict[str, Table] = {}
    if not request.signals_only:
        for found, its_tables in _with_hindsight(epochs, sector, settings, request.executor):
            rows += exports.hindsight_rows(found)
            tables |= its_tables
        for approach, readings in market.readings.items():
            tables[f"{approach}/live_transitions"] = transitions(readings["state"].to_numpy())
    if "subset_agreement" in request.calibration:
        rows += exports.agreement_rows(request.calibration["subset_agreement"])
    return Result(
        values=from_rows(rows),
        tables=tables,
        notes=tuple(notes.about(epochs, sector, market, settings)),
        data_through=str(prices.days[-1]),
        overdue_after=_overdue_after(prices, settings),
    )


def calibrate(request: Request[MarketSettings]) -> Result:
    """Redo the whole analysis on random draws of stocks, which is too slow for each refresh."""
    prices = _panel(request)
    through = str(prices.days[-1])
    draws = subset_agreement(prices, request.settings, request.executor).assign(through=through)
    return Result(
        values=from_rows(exports.agreement_rows(draws)),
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


def _panel(request: Request[MarketSettings]) -> Panel:
    return panel.from_long(request.inputs.frame(Kind.PRICES), request.settings.first_day)


def _overdue_after(prices: Panel, settings: MarketSettings) -> date:
    return date.fromisoformat(str(prices.days[-1])) + timedelta(days=settings.overdue_days)


def _with_hindsight(
    epochs: Epochs, sector: NDArray[np.str_], settings: MarketSettings, executor: Executor
) -> Iterator[tuple[MarketStates, dict[str, Table]]]:
    layout, bands = sectors.bands(epochs, sector)
    measured = remembered_distances(epochs, WITH_DYAD, Subsets.whole(len(sector)), executor)
    for approach, (apart,) in measured.items():
        stack = factors(epochs, approach)
        means = mean_correlations(stack, epochs)
        found = find_states(epochs, approach, completed(apart), means, settings)
        states = found.states.to_numpy()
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
