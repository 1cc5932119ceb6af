"""Market states beside scikit-learn, at scale, and for one new epoch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Case, Contest
from monitor.analyses import markets
from monitor.analyses.contract import Request
from monitor.analyses.inputs import Frames
from monitor.analyses.markets import MarketSettings, run
from monitor.engine.tasks import TaskCache, TaskExecutor
from monitor.kinds import Kind

DAYS, EPOCHS, SECTORS = 42, 87, 11
# The peer's time grows with its restarts and ours hardly does, so few make the harder contest.
RESTARTS = 50


def simulated_returns(stocks: int, epochs: int = EPOCHS) -> pd.DataFrame:
    """A market factor and sector factors, whose strengths drift from epoch to epoch."""
    rng = np.random.default_rng(stocks)
    drift = np.exp(0.12 * rng.standard_normal((epochs, 1 + SECTORS)).cumsum(axis=0) / 2)
    common = drift.repeat(DAYS, axis=0) * rng.standard_normal((epochs * DAYS, 1 + SECTORS))
    returns = rng.standard_normal((epochs * DAYS, stocks))
    returns += 0.8 * common[:, :1] + 0.5 * common[:, 1 + np.arange(stocks) % SECTORS]
    days = pd.bdate_range("2000-01-03", periods=len(returns))
    return pd.DataFrame(0.01 * returns, index=days, columns=[f"S{i:04}" for i in range(stocks)])


def with_turnover(returns: pd.DataFrame) -> pd.DataFrame:
    """As in a real market: two stocks in three list or leave, and each epoch has suspect ticks."""
    rng, values = np.random.default_rng(0), returns.to_numpy(copy=True)
    days, stocks = values.shape
    values[rng.integers(days, size=days // 4), rng.integers(stocks, size=days // 4)] -= 0.7
    for stock, day in enumerate(rng.integers(days, size=2 * stocks // 3)):
        values[slice(day) if stock % 2 else slice(day, None), stock] = np.nan
    return pd.DataFrame(values, returns.index, returns.columns)


def stored_frames(stocks: int, epochs: int, turnover: bool = False) -> Frames:
    """As the store hands them over. One stock in twenty lists late."""
    wide = simulated_returns(stocks, epochs)
    wide = with_turnover(wide) if turnover else wide
    wide.iloc[: len(wide) // 3, ::20] = np.nan
    codes = np.tile(np.arange(stocks, dtype=np.int16), len(wide))
    columns = {
        "ticker": pd.Categorical.from_codes(codes, wide.columns),
        "date": wide.index.to_numpy().repeat(stocks),
        "log_return": wide.to_numpy().ravel(),
        "rounding": np.full(wide.size, 1e-6),
    }
    sectors = {"ticker": wide.columns, "sector": (np.arange(stocks) % SECTORS).astype(str)}
    prices = pd.DataFrame(columns, copy=False)
    return Frames({Kind.PRICES: prices, Kind.SECTORS: pd.DataFrame(sectors)})


def with_scikit_learn(returns: pd.DataFrame) -> object:
    from sklearn.cluster import BisectingKMeans

    epochs = returns.to_numpy().reshape(-1, DAYS, returns.shape[1])
    flattened = np.array([np.corrcoef(epoch.T).ravel() for epoch in epochs])
    return BisectingKMeans(4, n_init=RESTARTS, random_state=0).fit_predict(flattened)


def warm() -> None:
    markets.market_states(simulated_returns(10, 8))


def against_scikit_learn(stocks: int, scratch: Path) -> Contest:
    warm()
    returns, settings = simulated_returns(stocks), MarketSettings(restarts=RESTARTS)
    ours = partial(markets.market_states, returns, "standard", settings)
    return Contest(ours=ours, peer=partial(with_scikit_learn, returns))


def entry_point(function: Callable[[pd.DataFrame], object], stocks: int, scratch: Path) -> Contest:
    warm()
    return Contest(ours=partial(function, simulated_returns(stocks)))


def robustness(returns: pd.DataFrame) -> object:
    settings = MarketSettings(robustness_sizes=(returns.shape[1] // 2,), robustness_draws=5)
    return markets.subset_robustness(returns, settings)


def whole_run(stocks: int, epochs: int, scratch: Path, turnover: bool = False) -> Contest:
    warm()
    request = Request(
        dataset="", inputs=stored_frames(stocks, epochs, turnover), settings=MarketSettings()
    )
    return Contest(ours=partial(run.compute, request))


def new_epoch(stocks: int, scratch: Path) -> Contest:
    frames, executor = (
        stored_frames(stocks, EPOCHS),
        TaskCache(scratch, "", TaskExecutor(workers=1)),
    )
    earlier = {**frames.frames, Kind.PRICES: frames.frame(Kind.PRICES).iloc[: -DAYS * stocks]}
    request = partial(Request, dataset="", settings=MarketSettings())
    run.compute(request(inputs=Frames(earlier), executor=executor))
    cached = set(scratch.iterdir())

    def forget_the_new_epoch() -> None:
        for path in set(scratch.iterdir()) - cached:
            path.unlink()

    return Contest(
        ours=partial(run.compute, request(inputs=frames, executor=executor)),
        peer=partial(run.compute, request(inputs=frames)),
        before_each=forget_the_new_epoch,
    )


CASES = [
    *(
        Case(
            name="markets.market_states",
            size=f"{stocks} stocks, {EPOCHS} epochs, {RESTARTS} restarts",
            prepare=partial(against_scikit_learn, stocks),
            peer="scikit-learn BisectingKMeans",
            target_ratio=25,
        )
        for stocks in (262, 500)
    ),
    *(
        Case(
            name=f"markets.{name}",
            size=f"{stocks} stocks, {EPOCHS} epochs",
            prepare=partial(entry_point, function, stocks),
        )
        for name, function in [
            ("market_states", markets.market_states),
            ("live_states", markets.live_states),
            ("subset_robustness", robustness),
        ]
        for stocks in (40, 400)
    ),
    Case(
        name="markets, one new epoch",
        size=f"262 stocks, {EPOCHS} epochs",
        prepare=partial(new_epoch, 262),
        peer="the same with nothing cached",
    ),
    Case(
        name="markets, whole analysis",
        size="3,000 stocks, 25 years, with listings, delistings and suspect ticks",
        prepare=partial(whole_run, 3000, 150, turnover=True),
        target_mib=2048,
    ),
    Case(
        name="markets, whole analysis",
        size="30 industries, 100 years",
        prepare=partial(whole_run, 30, 600),
    ),
]
