"""Drivers as they could be read on a given day, from what had been published by then."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.analyses.sentiment import survey
from monitor.analyses.sentiment.settings import Driver, ModelDriver, Region
from monitor.core.arrays import Floats
from monitor.errors import InputError

Days: TypeAlias = NDArray[np.datetime64]

NEWEST_WEIGHT = 2 / (4 + 1)  # in an exponential moving average that spans four quarters
# The least gap in days between dates of that frequency, and how many periods may pass
# unpublished before the series has stopped. A quarter is never carried into the next.
_FREQUENCIES = ((365, "Y", 1), (181, "2Q", 1), (80, "Q", 1), (28, "M", 2), (0, "D", 21))


@dataclass(frozen=True, kw_only=True)
class DriverSeries:
    """A driver's observations in order, each with the days between which it is the latest."""

    driver: Driver
    values: Floats
    ends: Days
    releases: Days
    expiries: Days

    def read(self, days: pd.DatetimeIndex) -> Floats:
        """The transformed driver on `days`, one in each successive quarter; NaN if unknown."""
        readings = self._means(_days(days))
        if self.driver.log:
            readings = np.log(readings)
        if self.driver.change:
            readings = np.diff(readings, prepend=np.nan)
        if self.driver.demean:
            average = pd.Series(readings).ewm(alpha=NEWEST_WEIGHT, adjust=False).mean()
            readings = readings - average.to_numpy()
        return readings

    def level_on(self, day: pd.Timestamp) -> float:
        """The series' own level on a day, as the mean of its window."""
        return float(self._means(_days(pd.DatetimeIndex([day])))[0])

    def _means(self, days: Days) -> Floats:
        latest = np.searchsorted(self.releases, days, side="right") - 1
        # A period counts if its last day is well inside the window: 91 days are three months.
        reach = self.driver.window_days - (3 if self.driver.window_days > 28 else 0)
        start = self.ends[latest] - np.timedelta64(reach, "D")
        first = np.searchsorted(self.ends, start, side="right")
        sums = np.concatenate([[0], np.cumsum(self.values)])
        current = (latest >= 0) & (days < self.expiries[latest])
        counts = np.where(current, latest + 1 - first, np.nan)
        return np.asarray((sums[latest + 1] - sums[first]) / counts)


def driver_series(
    pool: Mapping[str, pd.Series], drivers: Mapping[str, Driver], region: Region
) -> dict[str, DriverSeries]:
    """The drivers that are switched on and loaded. The survey cannot drive itself."""
    return {
        name: _driver_series(pool[driver.series], driver, region)
        for name, driver in sorted(drivers.items())
        if driver.enabled and driver.series in pool and driver.series != region.series
    }


def read_all(sources: Mapping[str, DriverSeries], days: pd.DatetimeIndex) -> pd.DataFrame:
    """One column a driver, and one row for the quarter of each of `days`."""
    readings = {name: source.read(days) for name, source in sources.items()}
    return pd.DataFrame(readings, days.to_period("Q"), dtype=float)


def title(driver: Driver) -> str:
    return driver.title or driver.series


def series_title(title: str) -> str:
    """A driver's title without its transformation: "VIX" of "VIX, change"."""
    return title.partition(",")[0]


def release_days(dates: pd.DatetimeIndex, driver: Driver, region: Region) -> pd.DatetimeIndex:
    """The day on which each of a driver's observations is first published."""
    return _release_days_of(_periods(dates)[0], driver, region)


def _driver_series(series: pd.Series, driver: Driver, region: Region) -> DriverSeries:
    _check_values(series, driver)
    if isinstance(driver, ModelDriver) and driver.spline:
        series = _spline_quarters(series)
    periods, grace = _periods(pd.DatetimeIndex(series.index))
    return DriverSeries(
        driver=driver,
        values=series.to_numpy(),
        ends=_days(survey.last_days(periods)),
        releases=_days(_release_days_of(periods, driver, region)),
        expiries=_days(_release_days_of(periods.shift(grace), driver, region)),
    )


def _periods(dates: pd.DatetimeIndex) -> tuple[pd.PeriodIndex, int]:
    """The period that each date stands for, judged by the usual gap between dates."""
    gaps = np.diff(np.sort(_days(dates))).astype(int)
    gaps = np.sort(gaps[gaps > 0])
    usual = gaps[len(gaps) // 4] if len(gaps) else 90
    code, grace = next((code, wait) for least, code, wait in _FREQUENCIES if usual >= least)
    return dates.to_period(code), grace


def _release_days_of(periods: pd.PeriodIndex, driver: Driver, region: Region) -> pd.DatetimeIndex:
    if driver.release_days == "survey":
        return survey.released(periods.asfreq("Q", "S"), region)
    return survey.last_days(periods) + timedelta(days=driver.release_days)


def _spline_quarters(series: pd.Series) -> pd.Series:
    """Every quarter between the first and the last. This looks ahead: it is for fits only."""
    known = survey.by_quarter(series)
    quarters = pd.period_range(known.index[0], known.index[-1])
    filled = known.reindex(quarters).set_axis(range(len(quarters)))
    if len(known) < len(quarters):
        filled = filled.interpolate("cubicspline")
    return filled.set_axis(quarters.to_timestamp())


def _check_values(series: pd.Series, driver: Driver) -> None:
    if len(bad := series[np.isinf(series)]):
        raise InputError(f"{driver.series} is infinite on {bad.index[0]:%Y-%m-%d}.")
    if driver.log and len(bad := series[series <= 0]):
        raise InputError(
            f"{driver.series} is {bad.iloc[0]:g} on {bad.index[0]:%Y-%m-%d}, but it should be a"
            " positive level, since its logarithm is taken. Is it a change or a growth rate?"
        )


def _days(dates: pd.DatetimeIndex) -> Days:
    return dates.to_numpy("datetime64[D]")
