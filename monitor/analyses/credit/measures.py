"""The credit gap, the buffer guide and the red zone. Every series has a row for each quarter."""

from math import isnan, nan

import numpy as np
import pandas as pd

from monitor.analyses.credit.spec import (
    FAR_FROM_TREND,
    FULL_GUIDE,
    GUIDE_FULL_AT,
    GUIDE_STARTS_AT,
    RED_ZONE_CREDIT,
    RED_ZONE_PRICES,
)

SMOOTHING = 400_000
FEWEST_QUARTERS = 41
THREE_YEARS = 12
BOOM_MEMORY = 100  # quarters


def one_sided_trend(ratio: pd.Series) -> pd.Series:
    """For each quarter, the end of a Hodrick-Prescott fit to the values up to it.

    The fit's end is the Kalman filter's estimate of a trend whose second differences have
    1/`SMOOTHING` of the variance of the noise, so one pass gives them all. A missing quarter has
    no weight in the fit, and no trend.
    """
    values = ratio.tolist()
    trend = [nan] * len(values)
    level = before = nan  # the trend in this quarter and the last
    variance, covariance, variance_before = 1.0, 0.0, 1.0
    for at, value in enumerate(values):
        if isnan(level + before):  # two successive values start the filter
            level, before = value, level
        else:
            level, before = 2 * level - before, level
            variance, covariance, variance_before = (
                4 * variance - 4 * covariance + variance_before + 1 / SMOOTHING,
                2 * variance - covariance,
                variance,
            )
            if isnan(value):
                continue
            surprise = (value - level) / (variance + 1)
            level, before = level + variance * surprise, before + covariance * surprise
            variance_before -= covariance**2 / (variance + 1)
            variance, covariance = variance / (variance + 1), covariance / (variance + 1)
        trend[at] = level
    return pd.Series(trend, ratio.index, dtype="float64")


def credit_gap(ratio: pd.Series) -> pd.Series:
    """Credit over GDP less its one-sided trend, once there are `FEWEST_QUARTERS` of it."""
    return (ratio - one_sided_trend(ratio)).where(ratio.notna().cumsum() >= FEWEST_QUARTERS)


def buffer_guide(gap: pd.Series) -> pd.Series:
    """Basel III's guide to the countercyclical buffer, as a share of risk-weighted assets."""
    return FULL_GUIDE * ((gap - GUIDE_STARTS_AT) / (GUIDE_FULL_AT - GUIDE_STARTS_AT)).clip(0, 1)


def gap_moves(ratio: pd.Series, gap: pd.Series, credit: pd.Series) -> pd.DataFrame:
    """Split each quarter's change in the gap into parts that sum to it.

    Credit's part is new credit over the earlier GDP, and GDP's is the rest of the ratio's change.
    Where credit is not known in money, the two stand together as `ratio`.
    """
    of_credit = ratio.shift() * (credit / credit.shift() - 1)
    parts = {
        "credit": of_credit,
        "gdp": ratio.diff() - of_credit,
        "ratio": ratio.diff().where(of_credit.isna()),
        "trend": gap.diff() - ratio.diff(),
    }
    return pd.DataFrame(parts)[gap.diff().notna()]


def past_boom(gap: pd.Series) -> pd.Series:
    """Where the gap is far below zero after being far above, the height that it had reached."""
    peak = gap.rolling(BOOM_MEMORY, min_periods=1).max()
    return peak.where((gap < -FAR_FROM_TREND) & (peak > FAR_FROM_TREND))


def red_zone(household_change: pd.Series, price_growth: pd.Series) -> pd.Series:
    """1 where household credit and real house prices both rose fast; NaN if one is not known."""
    # Rounded, so that a rise of exactly the threshold is never over it by a float's error.
    is_fast = (household_change.round(10) > RED_ZONE_CREDIT) & (price_growth > RED_ZONE_PRICES)
    return is_fast.astype("float64").where(np.isfinite(household_change + price_growth))
