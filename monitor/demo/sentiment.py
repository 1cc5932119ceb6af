"""A simulated survey of loan officers, drawn from the opinion model, with its drivers."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.analyses.sentiment import opinion
from monitor.core.arrays import Floats
from monitor.demo.timeline import DATASET, Timeline

BANKS, NU, PEER = 70, 1.1, 0.55
REASONS = {  # how much each moves with easing, and with tightening
    "Economic outlook": (0.3, 1.6),
    "Competition": (1.5, 0.3),
    "Risk tolerance": (0.4, 1.0),
    "Capital position": (0.1, 0.3),
}

SETTINGS = f"""
[sentiment.regions.{DATASET}]
series = "SIMULATED_SPREADS"
banks = {BANKS}
recessions = "SIMULATED_RECESSION"

[sentiment.regions.{DATASET}.drivers]
bond-premium = {{ series = "SIMULATED_PREMIUM", title = "Bond premium", release_days = 10 }}
volatility = {{ series = "SIMULATED_VOLATILITY", title = "Volatility", release_days = 0 }}
bad-loans = {{ series = "SIMULATED_BAD_LOANS", title = "Bad loans", demean = true, split = true }}
inflation = {{ series = "SIMULATED_INFLATION", title = "Inflation", release_days = 15 }}

[sentiment.regions.{DATASET}.forecast_drivers.bond-premium]
series = "SIMULATED_PREMIUM"
title = "Bond premium"
release_days = 10
window_days = 28
unit = "percentage points"
rise = "tightens"

[sentiment.regions.{DATASET}.forecast_drivers.volatility]
series = "SIMULATED_VOLATILITY"
title = "Volatility"
release_days = 0
log = true
unit = "index"
rise = "tightens"

[sentiment.regions.{DATASET}.forecast_drivers.equities]
series = "SIMULATED_EQUITIES"
title = "Share prices, change"
release_days = 0
window_days = 21
log = true
unit = "index"
change = true
rise = "eases"

[sentiment.regions.{DATASET}.reasons]
"""


def write(inbox: Path, timeline: Timeline) -> str:
    random = np.random.default_rng([timeline.seed, 3])
    stress = _stress(timeline, random)
    economy = _economy(stress, timeline, random)
    series = economy | _survey(economy, timeline, random)
    long = pd.concat(series, names=["series", "period"]).rename("value").reset_index()
    (inbox / "series").mkdir(parents=True, exist_ok=True)
    long.round({"value": 3}).to_csv(inbox / "series" / "simulated-survey.csv", index=False)
    lines = [f'"{title}" = {{ series = ["{_reason_series(title)}"] }}\n' for title in REASONS]
    return SETTINGS + "".join(lines)


def _stress(timeline: Timeline, random: np.random.Generator) -> pd.Series:
    """Financial stress on each business day: below zero in a boom, about 1 in the bust."""
    middles = pd.PeriodIndex(timeline.quarters, freq="Q").to_timestamp() + timedelta(days=45)
    days = pd.bdate_range(middles[0] - timedelta(days=410), timeline.today - timedelta(days=1))
    story = timeline.bust - 0.45 * np.sqrt(timeline.boom) * (timeline.bust == 0)
    planted = np.interp(
        days.map(pd.Timestamp.toordinal), middles.map(pd.Timestamp.toordinal), story
    )
    return pd.Series(planted + _wander(len(days), 0.985, 0.11, random), days)


def _economy(
    stress: pd.Series, timeline: Timeline, random: np.random.Generator
) -> dict[str, pd.Series]:
    """Each driver, up to what would have been published by today."""
    monthly = stress.resample("MS").mean().loc[: pd.Timestamp(timeline.today - timedelta(days=46))]
    quarterly = stress.resample("QS").mean().loc[: pd.Period(timeline.quarters[-1]).start_time]
    drift = np.cumsum(random.normal(0.0003, 0.006, len(stress)))
    return {
        "SIMULATED_VOLATILITY": 18 * np.exp(0.8 * stress + _wander(len(stress), 0.9, 0.12, random)),
        "SIMULATED_EQUITIES": 1000 * np.exp(drift - 0.45 * stress),
        "SIMULATED_PREMIUM": 1.3 * monthly + _wander(len(monthly), 0.6, 0.12, random),
        "SIMULATED_INFLATION": pd.Series(
            2 + _wander(len(monthly), 0.9, 0.6, random), monthly.index
        ),
        "SIMULATED_BAD_LOANS": 1.6 * np.exp(1.1 * quarterly.ewm(span=5).mean()),
        "SIMULATED_RECESSION": (monthly.rolling(4, min_periods=1).mean() > 0.6).astype(float),
    }


def _survey(
    economy: dict[str, pd.Series], timeline: Timeline, random: np.random.Generator
) -> dict[str, pd.Series]:
    """The surveys: one more than there are quarters, since each describes the one before it."""
    quarters = pd.period_range(timeline.quarters[0], periods=len(timeline.quarters) + 1, freq="Q")
    premium, volatility = (
        economy[name].resample("QS").mean().reindex(quarters[:-1].to_timestamp())
        for name in ("SIMULATED_PREMIUM", "SIMULATED_VOLATILITY")
    )
    states, opinions = opinion.grid(BANKS), [0.0]
    for outside in -0.45 * premium - 0.35 * np.log(volatility / 18):
        start = opinion.on_grid(np.array(opinions[-1:]), BANKS)
        masses = opinion.propagate(start, outside + PEER * states[None], NU)[0]
        opinions.append(random.choice(states, p=masses / masses.sum()))
    index = pd.Series(opinions, quarters.to_timestamp())
    series = {"SIMULATED_SPREADS": 0 - 100 * index}
    for title, sides in REASONS.items():
        cited = index.to_numpy() * np.where(index > 0, *sides) + random.normal(0, 0.05, len(index))
        series[_reason_series(title)] = pd.Series(cited, index.index)
    return series


def _wander(count: int, memory: float, deviation: float, random: np.random.Generator) -> Floats:
    """An autoregression of order one with this standard deviation."""
    shocks = random.normal(0, deviation * np.sqrt((1 + memory) / (1 - memory)), count)
    shocks[0] = 0
    return pd.Series(shocks).ewm(alpha=1 - memory, adjust=False).mean().to_numpy()


def _reason_series(title: str) -> str:
    return f"SIMULATED_REASON_{title.split()[0].upper()}"
