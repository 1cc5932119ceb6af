"""The analysis from Python, on a frame of returns.

The method is that of Heckens, Krause and Guhr, "Uncovering the Dynamics of Correlation
Structures Relative to the Collective Market Motion" (2020).
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from monitor.analyses.contract import InProcess, Request, Result
from monitor.analyses.inputs import Frames
from monitor.analyses.markets import run
from monitor.analyses.markets.epochs import cut_epochs, is_thin, panel_from_wide
from monitor.analyses.markets.hindsight import MarketStates, find_states, subset_agreement
from monitor.analyses.markets.live import LiveMarket, track_market
from monitor.analyses.markets.matrices import factors, mean_correlations, on_whole_market
from monitor.analyses.markets.sectors import StateNamer, sectors_of
from monitor.analyses.markets.settings import WITH_DYAD, Approach, MarketSettings
from monitor.errors import InputError, SettingsError
from monitor.kinds import Kind

DEFAULTS = MarketSettings()

SectorMap: TypeAlias = "Mapping[str, str] | pd.Series[str] | None"


def log_returns(prices: pd.DataFrame) -> pd.DataFrame:
    """Daily log returns.

    Args:
        prices: Days × tickers, with dates as the index and NaN for no price.

    Returns:
        The same columns, in date order and without the first day. Days on which most stocks
        have no price are left out too, since they are no trading days.

    Raises:
        InputError: If a day occurs twice, or a price is zero or less.
    """
    prices = prices.sort_index()
    days = prices.index.astype(str)
    if (repeated := np.flatnonzero(prices.index.duplicated())).size:
        ticker = prices.iloc[repeated[0]].first_valid_index()
        raise InputError(f"{ticker} has two prices for {days[repeated[0]]}.")
    if (wrong := np.argwhere(prices.to_numpy(dtype=float) <= 0)).size:
        row, column = wrong[0]
        raise InputError(f"{prices.columns[column]} has a price of zero or less on {days[row]}.")
    trading = ~is_thin(np.asarray(prices.count(axis=1)))
    return pd.DataFrame(np.log(prices[trading])).diff().iloc[1:]


def analyse(
    returns: pd.DataFrame, sectors: SectorMap = None, settings: MarketSettings = DEFAULTS
) -> Result:
    """Everything that a refresh computes for one market.

    Args:
        returns: Daily log returns, days × tickers, with dates as the index and NaN for none.
        sectors: The sector of each ticker. Without it, no sector is named.
        settings: The length of an epoch, the numbers of states, and the rest.

    Returns:
        The indicator values, tables and notes that a refresh would store.
    """
    inputs = Frames({Kind.SECTORS: _sector_frame(sectors)})
    request = Request(dataset="", inputs=inputs, settings=settings)
    return run.analyse_panel(panel_from_wide(returns, settings), request)


def market_states(
    returns: pd.DataFrame,
    approach: Approach = "standard",
    settings: MarketSettings = DEFAULTS,
    sectors: SectorMap = None,
) -> MarketStates:
    """The paper's states (its section III), found with hindsight.

    Args:
        returns: Daily log returns, as for `analyse`.
        approach: "standard", "covariance", "correlation" or "dyad".
        settings: As for `analyse`.
        sectors: The sector of each ticker, from which the reduced-rank states are named.

    Returns:
        Each epoch's state, mean correlation and matrix, with the turning points and ξ(k).
    """
    if approach not in WITH_DYAD:
        raise SettingsError(f"The approach is one of {', '.join(WITH_DYAD)}, not {approach!r}.")
    epochs = cut_epochs(panel_from_wide(returns, settings), settings)
    stack = factors(epochs, approach)
    apart = on_whole_market(stack, epochs.used)
    sector = sectors_of(epochs.panel.tickers, _sector_frame(sectors))
    namer = StateNamer.of(approach, epochs, stack, mean_correlations(stack, epochs.used), sector)
    return find_states(approach, apart, namer, settings)


def live_states(
    returns: pd.DataFrame, sectors: SectorMap = None, settings: MarketSettings = DEFAULTS
) -> LiveMarket:
    """What was known at the end of each epoch, from no later price.

    Args:
        returns: Daily log returns, as for `analyse`.
        sectors: The sector of each ticker.
        settings: As for `analyse`.

    Returns:
        For each approach but the dyad, the live readings by the epoch's last day.
    """
    epochs = cut_epochs(panel_from_wide(returns, settings), settings)
    sector = sectors_of(epochs.panel.tickers, _sector_frame(sectors))
    return track_market(epochs, sector, settings, InProcess())


def subset_robustness(returns: pd.DataFrame, settings: MarketSettings = DEFAULTS) -> pd.DataFrame:
    """How far the states survive a random choice of stocks (the paper's appendix D).

    Args:
        returns: Daily log returns, as for `analyse`.
        settings: `robustness_sizes` and `robustness_draws` say what is drawn.

    Returns:
        The columns approach, stocks, draw and agreement. Agreement is the adjusted Rand index
        between the draw's states and those of all stocks.
    """
    return subset_agreement(panel_from_wide(returns, settings), settings, InProcess())


def _sector_frame(sectors: SectorMap) -> pd.DataFrame:
    pairs = [] if sectors is None else list(sectors.items())
    return pd.DataFrame(pairs, columns=["ticker", "sector"])
