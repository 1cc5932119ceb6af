"""How past forecasts scored beside the default. Importing this loads neither Numba nor SciPy."""

import numpy as np
import pandas as pd

from monitor.core.arrays import Floats

HORIZONS = (1, 2, 3, 4)
DEFAULT = "default"
SUMMARY = ("surveys", "crps", "coverage", "gain", "p_value")
FEWEST_FOR_TEST = 8


def summarise_scores(record: pd.DataFrame) -> pd.DataFrame:
    """`SUMMARY` by origin and forecast, from rows of the table "past-forecasts".

    `gain` is the share by which the default's CRPS is lower, on the surveys that both forecast.
    """
    lines = []
    for origin, rows in record.dropna(subset="crps").groupby("origin", sort=False):
        ours = rows[rows["forecast"] == DEFAULT].set_index("period")["crps"]
        for name, forecasts in rows.groupby("forecast", sort=False):
            covered = forecasts["outcome"].between(forecasts["q05"], forecasts["q95"]).mean()
            theirs = forecasts.set_index("period")["crps"]
            contest = (np.nan, np.nan) if name == DEFAULT else _contest(ours, theirs)
            lines.append((origin, name, len(forecasts), theirs.mean(), covered, *contest))
    return pd.DataFrame(lines, columns=["origin", "forecast", *SUMMARY])


def diebold_mariano(differences: Floats) -> float:
    """The two-sided p-value of no difference in mean score.

    The variance is Newey and West's, since crises bring runs of large errors.
    """
    from scipy.special import stdtr

    count = len(differences)
    if count < FEWEST_FOR_TEST or np.ptp(differences) == 0:
        return np.nan
    centred, lags = differences - differences.mean(), int(count ** (1 / 3))
    products = np.array([centred[lag:] @ centred[: count - lag] for lag in range(lags + 1)])
    long_run = 2 * products @ (1 - np.arange(lags + 1) / (lags + 1)) - products[0]
    statistic = differences.mean() / np.sqrt(long_run / (count * (count - 1)))
    return float(2 * stdtr(count - 1, -abs(statistic)))


def _contest(ours: pd.Series, theirs: pd.Series) -> tuple[float, float]:
    ours, theirs = ours.align(theirs, join="inner")
    gain = 1 - ours.sum() / theirs.sum() if theirs.sum() > 0 else np.nan
    return gain, diebold_mariano((ours - theirs).to_numpy())
