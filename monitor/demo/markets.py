"""A simulated stock market: banks and property move together in a boom, and all in a bust."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.markets.settings import MarketSettings
from monitor.core import periods
from monitor.demo.timeline import BUST_START, DATASET, QUARTERS, Timeline

SECTORS = ("Banks", "Energy", "Health care", "Industry", "Property", "Retail", "Software")
STOCKS_EACH = 10
FIRST_QUARTER = 24  # three calm years before the first boom keep the demo quick
CREDIT = ("Banks", "Property")
# Sectors that move against those while money chases credit.
SHUNNED = ("Health care", "Software")


def write(inbox: Path, timeline: Timeline) -> str:
    rng = np.random.default_rng([timeline.seed, 2])
    first_day = periods.first_day(timeline.quarters[FIRST_QUARTER])
    days = pd.bdate_range(first_day, timeline.today - timedelta(days=1), name="date")
    stocks = _stocks()
    returns = _returns(days, stocks["sector"].to_numpy(), timeline, rng)
    prices = rng.uniform(20, 120, len(stocks)) * np.exp(returns.cumsum(axis=0))
    _add_mishaps(prices)
    folder = inbox / "prices" / DATASET
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(prices, index=days, columns=stocks["ticker"])
    table.round(4).to_csv(folder / "prices.csv")
    stocks.to_csv(folder / "sectors.csv", index=False)
    return ""


def _stocks() -> pd.DataFrame:
    rows = [
        (f"SIM-{sector[:3].upper()}{number}", f"{sector} {number} (simulated)", sector)
        for sector in SECTORS
        for number in range(1, STOCKS_EACH + 1)
    ]
    return pd.DataFrame(rows, columns=["ticker", "name", "sector"])


def _returns(
    days: pd.DatetimeIndex, sectors: NDArray[np.str_], timeline: Timeline, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Days × stocks: the market, a sector, the credit cycle and each stock's own news."""
    elapsed = (days - pd.Timestamp(periods.first_day(timeline.quarters[0]))).days
    quarter = np.minimum(elapsed.to_numpy() // 91.3125, QUARTERS - 1).astype(int)
    boom, bust = timeline.boom[quarter, None], timeline.bust[quarter, None]
    shape = (len(days), len(sectors))
    market = (0.007 + 0.014 * bust) * rng.standard_normal((len(days), 1)) - 0.002 * bust
    by_sector = rng.standard_normal((len(days), len(SECTORS)))[:, np.searchsorted(SECTORS, sectors)]
    exposure = np.isin(sectors, CREDIT) - 0.7 * np.isin(sectors, SHUNNED)
    cycle = 0.008 * rng.standard_normal((len(days), 1)) + 0.0003
    credit = exposure * (0.3 * boom + _mania(quarter, timeline)) * cycle
    news = rng.uniform(0.005, 0.009, len(sectors)) * (1 + 0.5 * bust) * rng.standard_t(6, shape)
    common = rng.uniform(0.8, 1.2, len(sectors)) * market + 0.006 * by_sector + credit
    return np.asarray(0.0003 + common + news)


def _mania(quarter: NDArray[np.int_], timeline: Timeline) -> NDArray[np.bool_]:
    """Days × 1. Markets notice a boom late and all at once: the second, two epochs ago."""
    mania = (timeline.boom[quarter] > 0.6) & (quarter < BUST_START)
    epoch = MarketSettings().epoch_days
    mania[((len(quarter) - 1) // epoch - 2) * epoch :] = True
    return np.asarray(mania[:, None])


def _add_mishaps(prices: NDArray[np.float64]) -> None:
    """What real files have: a late listing, a delisting, a halt and a slipped decimal point."""
    prices[:900, -1] = np.nan
    prices[2000:, 3] = np.nan
    prices[1950:2030, 42] = prices[1950, 42]
    prices[2700, 15] *= 10
