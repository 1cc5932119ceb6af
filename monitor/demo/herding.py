"""Simulated balance sheets. In each boom, commercial banks follow a few into wholesale funding."""

from pathlib import Path

import numpy as np
import pandas as pd

from monitor.analyses.herding.portfolios import ASSET
from monitor.core import periods
from monitor.core.arrays import Floats
from monitor.demo.timeline import BANKS, DATASET, LEADERS, QUARTERS, Timeline
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES

# Each model's number of banks, typical total assets in billions, and usual funding.
MODELS = {
    "commercial": (22, 90, [58, 15, 3, 7, 0, 3, 4, 10]),
    "universal": (5, 700, [33, 14, 11, 11, 7, 7, 8, 9]),
    "custody": (4, 130, [24, 47, 9, 3, 1, 2, 6, 8]),
    "investment": (4, 350, [3, 3, 27, 8, 17, 13, 22, 7]),
    "consumer-credit": (5, 80, [32, 13, 1, 26, 0, 6, 8, 14]),
}
# What a full boom does to a commercial bank's shares, in per cent.
INTO_PROPERTY = [-1, -6, 0, 7, 0, 0, 0, 0, 0]
INTO_WHOLESALE = [-15, 0, 6, 1, 1, 7, 1, -1]
INTO_CASH = [5, 1, -1, -2, -1, 0, -2, 0, 0]  # every bank, in the bust
DRAWING_TOGETHER = 0.35  # of the differences between commercial banks, what a full boom removes
ACQUIRED, ACQUIRER, MERGER_QUARTER = 20, 7, 55
SERIES = {
    "house_prices": "SIMULATED_HOUSE_PRICES",
    "output": "SIMULATED_REAL_GDP",
    "unemployment": "SIMULATED_JOBLESS_RATE",
}


def write(inbox: Path, timeline: Timeline) -> str:
    random = np.random.default_rng([timeline.seed, 4])
    folder = inbox / "balance-sheets" / DATASET
    for path, frame in {
        folder / "balance-sheets.csv": _balance_sheets(timeline, random),
        folder / "mergers.csv": _mergers(timeline),
        inbox / "series" / "simulated-economy.csv": _economy(timeline, random),
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(path, index=False)
    economy = "".join(f'{role} = "{name}"\n' for role, name in SERIES.items())
    return f"[herding]\nminimum_assets = 50_000_000\n\n[herding.economy]\n{economy}"


def _bank_id(index: int) -> str:
    return f"S{index + 1:02}"


def _mergers(timeline: Timeline) -> pd.DataFrame:
    deal = [_bank_id(ACQUIRED), _bank_id(ACQUIRER), timeline.quarters[MERGER_QUARTER]]
    return pd.DataFrame([deal], columns=["acquired", "acquirer", "period"])


def _balance_sheets(timeline: Timeline, random: np.random.Generator) -> pd.DataFrame:
    models = [model for model, (count, _, _) in MODELS.items() for _ in range(count)]
    amounts = np.array(
        [_amounts(name, model, timeline, random) for name, model in zip(BANKS, models, strict=True)]
    )
    amounts[ACQUIRER, MERGER_QUARTER:] += amounts[ACQUIRED, MERGER_QUARTER:]
    amounts[ACQUIRED, MERGER_QUARTER:] = np.nan
    columns = ["total_assets", *ASSET_CATEGORIES, *FUNDING_CATEGORIES, "net_income"]
    frame = pd.DataFrame(amounts.reshape(-1, len(columns)), columns=columns)
    frame.insert(0, "period", timeline.quarters * len(BANKS))
    frame.insert(1, "bank", np.repeat([_bank_id(index) for index in range(len(BANKS))], QUARTERS))
    frame.insert(2, "name", np.repeat(BANKS, QUARTERS))
    return frame.dropna().round().astype(dict.fromkeys(columns, "int64"))


def _amounts(name: str, model: str, timeline: Timeline, random: np.random.Generator) -> Floats:
    """One bank's (quarters, amounts), in thousands."""
    _, billions, usual_funding = MODELS[model]
    boom = _own_boom(name, timeline, random) * (model == "commercial")
    alike = 1 - DRAWING_TOGETHER * timeline.boom * (model == "commercial")
    usual_assets = ASSET.portfolios[ASSET.groups.index(model)] * 100 + 1.5
    assets = _shares(usual_assets, alike, random) + np.outer(boom, INTO_PROPERTY) / 100
    assets += np.outer(timeline.bust, INTO_CASH) / 100
    funding = _shares(np.array(usual_funding), alike, random) + np.outer(boom, INTO_WHOLESALE) / 100
    growth = (
        0.008 + 0.012 * timeline.boom - 0.025 * timeline.bust + random.normal(0, 0.01, QUARTERS)
    )
    total = (
        billions * 1e6 * random.lognormal(0.1 * (name in LEADERS), 0.3) * np.exp(growth.cumsum())
    )
    total *= max(1, 55e6 * (name in LEADERS) / total.min())
    parts = [_scale_to_one(shares) * total[:, None] for shares in (assets, funding)]
    return np.column_stack([total, *parts, _income_to_date(total, timeline, random)])


def _own_boom(name: str, timeline: Timeline, random: np.random.Generator) -> Floats:
    """Leaders go earlier and further than the rest. All are stopped by the same bust."""
    early, far = (3, 1.3) if name in LEADERS else (0, random.uniform(0.6, 1))
    ahead = np.pad(timeline.boom, (0, early), mode="reflect", reflect_type="odd")[early:]
    boom: Floats = far * np.maximum(timeline.boom, ahead)
    return boom


def _shares(usual: Floats, alike: Floats, random: np.random.Generator) -> Floats:
    """A bank's own lasting style around its model's, with slow swings and quarterly noise."""
    shocks = random.normal(0, 0.025, (QUARTERS, len(usual)))
    for quarter in range(1, QUARTERS):
        shocks[quarter] += 0.9 * shocks[quarter - 1]
    style = random.normal(0, 0.2, len(usual))
    return _scale_to_one(usual * np.exp(alike[:, None] * (style + shocks)))


def _scale_to_one(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    normalised: Floats = shares / shares.sum(axis=1, keepdims=True)
    return normalised


def _income_to_date(total: Floats, timeline: Timeline, random: np.random.Generator) -> Floats:
    rate = 0.01 + 0.004 * timeline.boom - 0.02 * timeline.bust + random.normal(0, 0.002, QUARTERS)
    years = [quarter[:4] for quarter in timeline.quarters]
    to_date = np.array(pd.Series(total * rate / 4).groupby(years).cumsum(), dtype=np.float64)
    to_date[: years.count(years[0])] += (int(timeline.quarters[0][-1]) - 1) * to_date[0]
    return to_date


def _economy(timeline: Timeline, random: np.random.Generator) -> pd.DataFrame:
    heat, noise = np.diff(timeline.boom, prepend=0), random.normal(size=(3, QUARTERS))
    levels = {
        "house_prices": 100 * np.exp((0.006 + 0.35 * heat + 0.008 * noise[0]).cumsum()),
        "output": 100 * np.exp((0.006 - 0.018 * timeline.bust + 0.004 * noise[1]).cumsum()),
        "unemployment": 5.5 - timeline.boom + 3.5 * timeline.bust + 0.15 * noise[2],
    }
    frame = pd.DataFrame({SERIES[role]: level for role, level in levels.items()}).round(3)
    frame.insert(0, "date", [periods.first_day(quarter) for quarter in timeline.quarters])
    return frame
