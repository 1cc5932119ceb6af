"""A survey's series turned into the index: eased less tightened, in [-1, 1]."""

from datetime import timedelta

import numpy as np
import pandas as pd

from monitor.analyses.sentiment.settings import Region
from monitor.errors import InputError, TooLittleDataError

# So many answers in a row within one per cent of zero, and none zero, are fractions.
FRACTIONS_IN_A_ROW = 6
MOST_QUARTERS = 1000


def by_name(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Each series of a (series, period, value) frame, by date and without its blanks."""
    stated = frame[frame["value"].notna()]
    dates, values = stated["period"].to_numpy("datetime64[us]"), stated["value"].to_numpy(float)
    pool = {}
    for name, places in stated.groupby("series", observed=True).indices.items():
        rows = np.asarray(places)
        rows = rows[np.lexsort([values[rows], dates[rows]])]
        pool[str(name)] = pd.Series(values[rows], pd.DatetimeIndex(dates[rows]), name=str(name))
    return pool


def by_quarter(series: pd.Series) -> pd.Series:
    """A quarterly series, which may be dated by any day of each quarter."""
    quarters = series.groupby(pd.DatetimeIndex(series.index).to_period("Q"))
    lowest, highest = quarters.min(), quarters.max()
    if len(clashes := lowest.index[lowest != highest]):
        quarter = clashes[0]
        raise InputError(
            f"{series.name} has two values for {quarter}, {lowest[quarter]:g} and"
            f" {highest[quarter]:g}. A survey has one value a quarter."
        )
    return lowest


def with_current_series(region: Region, pool: dict[str, pd.Series]) -> Region:
    """The region with whichever of its `surveys` reaches furthest. They are never spliced."""
    loaded = [name for name in region.surveys if name in pool]
    current = max(
        loaded, key=lambda name: pool[name].index[-1].to_period("Q"), default=region.series
    )
    return region.model_copy(update={"series": current})


def index_of(pool: dict[str, pd.Series], region: Region) -> pd.Series:
    """The index in every quarter from the first survey to the last; NaN where there is none."""
    if region.series not in pool:
        raise TooLittleDataError(
            f"The survey {region.series} has not been loaded. If it has, check its spelling in the "
            "region's `series`."
        )
    answers = by_quarter(pool[region.series])
    _check_range(answers, region)
    _check_unit(answers, region)
    quarters = pd.period_range(answers.index[0], answers.index[-1])
    if len(quarters) > MOST_QUARTERS:
        raise InputError(
            f"{region.series} runs from {quarters[0]} to {quarters[-1]}, more than"
            f" {MOST_QUARTERS} quarters. Check its dates."
        )
    sign = 1 if region.positive == "easing" else -1
    return (sign * answers / _full_scale(region) + 0.0).reindex(quarters)


def check_file(frame: pd.DataFrame, region: Region) -> None:
    """What one file shows by itself. A short update may well hold only small answers."""
    counted = {name.casefold() for name in frame.attrs.get("counted_answers", ())}
    if region.series.casefold() in counted and (region.unit, region.positive) != (
        "fraction",
        "easing",
    ):
        raise InputError(
            f"{region.series} is made from counts of answers, so it is a fraction with easing "
            'positive. Set the region\'s unit to "fraction" and its positive to "easing".'
        )
    for dated in by_name(frame[frame["series"].isin(region.surveys)]).values():
        answers = dated.set_axis(pd.DatetimeIndex(dated.index).to_period("Q"))
        _check_range(answers, region)
        one_a_quarter = answers[~answers.index.duplicated()]
        if np.count_nonzero(one_a_quarter) >= FRACTIONS_IN_A_ROW:
            _check_unit(one_a_quarter, region)


def released(quarters: pd.PeriodIndex, region: Region) -> pd.DatetimeIndex:
    """The day on which each quarter's survey is published."""
    return quarters.to_timestamp() + timedelta(days=region.release_day - 1)


def last_days(periods: pd.PeriodIndex) -> pd.DatetimeIndex:
    """The last day of each period."""
    # A day's ordinal counts from 1970, as NumPy's does. `to_timestamp` is many times slower.
    ordinals = periods.asfreq("D", "E").astype("int64").to_numpy()
    return pd.DatetimeIndex(ordinals.astype("datetime64[D]"))


def _full_scale(region: Region) -> int:
    return 100 if region.unit == "percent" else 1


def _check_range(answers: pd.Series, region: Region) -> None:
    bound = _full_scale(region)
    outside = answers[answers.abs() > bound]
    if outside.empty:
        return
    in_percent = bound == 1 and outside.abs().max() <= 100
    raise InputError(
        f"{answers.name} is {outside.iloc[0]:g} in {outside.index[0]}, outside the range of a"
        f" net share of banks (-{bound} to {bound})."
        + (' If it is in per cent, set the region\'s unit to "percent".' if in_percent else "")
    )


def _check_unit(answers: pd.Series, region: Region) -> None:
    moved = answers[answers != 0]
    if region.unit != "percent" or len(moved) < 3:
        return
    run = min(FRACTIONS_IN_A_ROW, len(moved))
    if len(ends := np.flatnonzero(moved.abs().rolling(run).max() <= 1)):
        raise InputError(
            f"{answers.name} should be in per cent, but from {moved.index[ends[0] - run + 1]} it"
            " stays between -1 and 1, as a fraction does. Multiply it by 100, or set the"
            ' region\'s unit to "fraction" and, if it was loaded as counts of answers, its'
            ' positive to "easing".'
        )
