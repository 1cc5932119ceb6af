"""The market-state analysis as a refresh, a calibration and a backtest call it."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.contract import EntryPoints, Request, Result, Table
from monitor.analyses.markets import indicators, sectors
from monitor.analyses.markets.epochs import (
    Epochs,
    ReturnPanel,
    around_published,
    calendar_table,
    cut_epochs,
    latest_window,
    panel_from_long,
    published_days,
)
from monitor.analyses.markets.hindsight import (
    MarketStates,
    find_states,
    subset_agreement,
    transitions,
)
from monitor.analyses.markets.live import LiveMarket, track_market
from monitor.analyses.markets.matrices import (
    StockSubsets,
    cached_distances,
    factors,
    mean_correlations,
    symmetric,
    whole_period,
)
from monitor.analyses.markets.sectors import StateNamer
from monitor.analyses.markets.settings import APPROACHES, WITH_DYAD, MarketSettings
from monitor.analyses.values import IndicatorRows
from monitor.kinds import Kind


def compute(request: Request[MarketSettings]) -> Result:
    """One market's indicators and tables, from its stored returns."""
    return analyse_panel(_panel(request), request)


def analyse_panel(panel: ReturnPanel, request: Request[MarketSettings]) -> Result:
    """The same from returns already in an array. Only the sectors are read from the request."""
    settings, rows = request.settings, IndicatorRows("markets")
    epochs = cut_epochs(panel, settings)
    sector = sectors.sectors_of(panel.tickers, request.inputs.frame(Kind.SECTORS))
    market = track_market(
        epochs, sector, settings, request.executor, signals_only=request.signals_only
    )
    # Days that enter no reading do not make the market current.
    is_read = market.provisional if market.readings else len(latest_window(panel, settings))
    through = str(panel.days[-1] if is_read else epochs.ends[-1])
    indicators.add_live(rows, market, through)
    rows.add_many("stocks", "", epochs.ends, epochs.used.sum(axis=1))
    tables: dict[str, Table] = {"calendar": calendar_table(panel, settings)}
    if not request.signals_only:
        for hindsight, its_tables in _with_hindsight(epochs, sector, market, request):
            indicators.add_hindsight(rows, hindsight)
            tables |= its_tables
        for approach, readings in market.readings.items():
            tables[f"{approach}/live_transitions"] = transitions(np.asarray(readings["state"]))
        if "subset_agreement" in request.calibration:
            indicators.add_agreement(rows, request.calibration["subset_agreement"])
    return Result(
        values=rows.frame(),
        tables=tables,
        notes=tuple(indicators.notes(epochs, sector, market, settings)),
        data_through=through,
        overdue_after=_overdue_after(through, settings),
    )


def calibrate(request: Request[MarketSettings]) -> Result:
    """Redo the whole analysis on random draws of stocks, which is too slow for each refresh."""
    panel, rows = _panel(request), IndicatorRows("markets")
    draws = subset_agreement(panel, request.settings, request.executor)
    draws["through"] = through = str(panel.days[-1])
    indicators.add_agreement(rows, draws)
    return Result(
        values=rows.frame(),
        tables={"subset_agreement": draws},
        data_through=through,
        overdue_after=_overdue_after(through, request.settings),
    )


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: MarketSettings, dataset: str
) -> "pd.Series[pd.Timestamp]":
    """The day on which each row is first known.

    A close is known the next morning. Sectors carry no date, and count as always known.
    """
    if kind is Kind.PRICES:
        return frame["date"] + pd.Timedelta(days=1)
    return pd.Series(pd.Timestamp("1900-01-01"), index=frame.index)


def _panel(request: Request[MarketSettings]) -> ReturnPanel:
    published = published_days(request.previous.get("calendar"), request.settings)
    panel = panel_from_long(request.inputs.frame(Kind.PRICES), request.settings, published)
    return around_published(panel, published)


def _overdue_after(through: str, settings: MarketSettings) -> date:
    return date.fromisoformat(through) + timedelta(days=settings.overdue_days)


def _with_hindsight(
    epochs: Epochs, sector: NDArray[np.str_], market: LiveMarket, request: Request[MarketSettings]
) -> Iterator[tuple[MarketStates, dict[str, Table]]]:
    settings, whole = request.settings, StockSubsets.whole(len(sector))
    layout, bands = sectors.bands(epochs, sector)
    for approach in WITH_DYAD:
        stack = factors(epochs, approach)
        apart = market.squared_distances.get(approach)
        if apart is None:
            apart = symmetric(cached_distances(epochs, approach, stack, whole, request.executor)[0])
        means = mean_correlations(stack, epochs.used)
        namer = StateNamer.of(approach, epochs, stack, means, sector)
        hindsight = find_states(approach, apart, namer, settings)
        states = np.asarray(hindsight.states)
        tables: dict[str, Table] = {
            "bands": layout,
            f"{approach}/typical_states": sectors.typical_states(stack, epochs.used, states, bands),
            f"{approach}/epochs": _epoch_table(hindsight),
            f"{approach}/quotients": hindsight.quotients,
            f"{approach}/transitions": transitions(states),
            f"{approach}/distances": np.sqrt(apart),
        }
        del stack  # as large as the returns, and about to be built again
        if approach in APPROACHES:
            rows, lasting = whole_period(epochs, approach, settings.min_coverage)
            held, one_state = np.ones((1, len(rows)), bool), np.ones(1, int)
            matrix = sectors.typical_states(rows[None], held, one_state, bands[:, lasting])
            tables[f"{approach}/whole_period"] = matrix[0]
            del rows
        yield hindsight, tables


def _epoch_table(hindsight: MarketStates) -> pd.DataFrame:
    epochs, (x, y) = hindsight.epochs, hindsight.coordinates().T
    columns = {
        "start": epochs.dates(0),
        "centre": epochs.centres,
        "end": epochs.ends,
        "stocks": epochs.used.sum(axis=1),
        "state": hindsight.states.to_numpy(),
        "mean_correlation": hindsight.mean_correlation.to_numpy(),
    }
    return pd.DataFrame(columns | {"x": x, "y": y})


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates, calibrate=calibrate)
