"""The entry points of the credit cycle: from a country's series to its indicators."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta

import pandas as pd

from monitor.analyses.contract import EntryPoints, Request, Result
from monitor.analyses.credit import measures
from monitor.analyses.credit.measures import FEWEST_QUARTERS, THREE_YEARS
from monitor.analyses.credit.settings import CountrySeries, CreditSettings
from monitor.analyses.values import IndicatorRows
from monitor.core import periods
from monitor.core.notes import Note, Topic
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import Kind

GRACE_DAYS = 30
PLAUSIBLE_RATIOS = (0.05, 10.0)  # of credit to GDP; beyond them, a unit is wrong

Pool = Mapping[str, pd.Series]  # each loaded series by name, with its values by date


def compute(request: Request[CreditSettings]) -> Result:
    """One country's gap, guide and red zone, and the gaps of the others in its latest quarter."""
    settings, loaded = request.settings, request.inputs.frame(Kind.SERIES)
    by_name = loaded.set_index("period").sort_index().groupby("series", observed=True)["value"]
    pool = {str(name): values for name, values in by_name}
    series = settings.series_of(request.dataset)
    ratio = _ratio(pool, series)
    table = _indicators(ratio, pool, series)
    moves = measures.gap_moves(ratio, table["gap"], _by_quarter(pool, series.credit, ratio.index))

    rows, latest = IndicatorRows("credit"), str(ratio.index[-1])
    for name in table.columns:
        rows.add_many(name, "", table.index.astype("str"), table[name].to_numpy())
    for part in moves:
        rows.add_many("gap_move", part, moves.index.astype("str"), moves[part].to_numpy())
    households = table["household_change"]
    if households.count() and pd.isna(households.iloc[-1]):  # or an old calm would stand as today's
        rows.add("household_change", "", latest, label="not known")
    for country in () if request.signals_only else settings.compared_with(request.dataset):
        with suppress(TooLittleDataError, InputError):  # that country's own run says so
            gap = measures.credit_gap(_ratio(pool, settings.series_of(country)))
            rows.add("country_gap", country, latest, gap.reindex(ratio.index).iloc[-1])
    rates = pool.get(series.buffer_rate)
    wait = timedelta(days=settings.release_days + GRACE_DAYS)
    return Result(
        values=rows.frame(),
        tables={} if rates is None else {"buffer_rates": (rates / 100).reset_index()},
        notes=tuple(_notes(table, pool, series)),
        data_through=latest,
        overdue_after=periods.last_day(periods.shift(latest, 1)) + wait,
    )


def _ratio(pool: Pool, series: CountrySeries) -> pd.Series:
    """Credit over a year's GDP, in every quarter from its first value to its last.

    Raises:
        TooLittleDataError: If a series is not loaded, or they are too short for a gap.
        InputError: If they are not quarterly, or their units cannot be right.
    """
    if missing := [name for name in series.for_gap if name not in pool]:
        raise TooLittleDataError(f"The credit gap needs the series {' and '.join(missing)}.")
    if series.gdp:
        gdp = series.gdp_scale * _by_quarter(pool, series.gdp, is_flow=True)
        if series.gdp_is != "four-quarter-sum":
            gdp = gdp.rolling(4).sum() / (4 if series.gdp_is == "yearly-rate" else 1)
        ratio = (_by_quarter(pool, series.credit) / gdp).dropna()
    else:
        ratio = _by_quarter(pool, series.ratio).dropna() / 100
    named = " over ".join(series.for_gap)
    if len(wrong := ratio[~ratio.between(*PLAUSIBLE_RATIOS)]):
        raise InputError(
            f"{named} puts credit at {wrong.iloc[-1]:,.2%} of GDP in {wrong.index[-1]}. A ratio "
            "must be in per cent, and `gdp_scale` must bring GDP to the unit of credit."
        )
    if (short := FEWEST_QUARTERS - len(ratio)) > 0:
        raise TooLittleDataError(
            f"The credit gap needs {FEWEST_QUARTERS} quarters, and {named} has {len(ratio)}. "
            f"Load {short} more."
        )
    return ratio.resample("Q").asfreq()


def _by_quarter(
    pool: Pool, name: str, quarters: pd.Index | None = None, *, is_flow: bool = False
) -> pd.Series:
    """A series in some quarters, or in all that it spans. A monthly one gives their last months."""
    if name not in pool:
        return pd.Series(index=quarters, dtype="float64")
    values, dates = pool[name], pd.DatetimeIndex(pool[name].index)
    is_quarterly = dates.is_quarter_start.all()
    if (len(dates) > 1 and dates.is_year_start.all()) or (is_flow and not is_quarterly):
        raise InputError(f"The series {name} must have one value a quarter.")
    values = values.where(values > 0)  # a zero stands for no value
    kept = values if is_quarterly else values.where(dates.month % 3 == 0)
    by_quarter = kept.groupby(dates.to_period("Q")).last().resample("Q").asfreq()
    return by_quarter if quarters is None else by_quarter.reindex(quarters)


def _indicators(ratio: pd.Series, pool: Pool, series: CountrySeries) -> pd.DataFrame:
    """A column for each indicator that has no subjects, by quarter."""
    households, firms, prices = (
        _by_quarter(pool, name, ratio.index)
        for name in (series.household_credit, series.business_credit, series.house_prices)
    )
    for name, share in ((series.household_credit, households), (series.business_credit, firms)):
        if share.count() and not 0.02 < (share / 100 / ratio).max() < 2:
            raise InputError(f"The series {name} is not a part of credit, in per cent of GDP.")
    gap = measures.credit_gap(ratio)
    household_change = households.diff(THREE_YEARS) / 100
    price_growth = prices / prices.shift(THREE_YEARS) - 1
    columns = {
        "ratio": ratio,
        "trend": ratio - gap,
        "gap": gap,
        "buffer_guide": measures.buffer_guide(gap),
        "past_boom": measures.past_boom(gap),
        "household_change": household_change,
        "business_change": firms.diff(THREE_YEARS) / 100,
        "house_price_growth": price_growth,
        "red_zone": measures.red_zone(household_change, price_growth),
    }
    return pd.DataFrame(columns)


def _notes(table: pd.DataFrame, pool: Pool, series: CountrySeries) -> Iterator[str]:
    latest = table.iloc[-1]
    needed = {
        "household_change": series.household_credit,
        "house_price_growth": series.house_prices,
    }
    if lacking := [name for measure, name in needed.items() if pd.isna(latest[measure])]:
        yield Note(
            f"The red zone is not judged in {latest.name}. It needs {' and '.join(lacking)} in "
            "that quarter and three years before.",
            Topic.NOT_COVERED,
        )
    if len(holes := table.index[table["ratio"].isna()]):
        yield Note(
            f"Credit over GDP is missing in {len(holes)} of {len(table)} quarters, last in "
            f"{holes[-1]}. The trend is fitted to the others.",
            Topic.NOT_COVERED,
        )
    if series.buffer_rate and series.buffer_rate not in pool:
        yield Note(f"The committee's rates, {series.buffer_rate}, are not loaded.")


def release_dates(
    kind: Kind, frame: pd.DataFrame, settings: CreditSettings, dataset: str
) -> pd.Series:
    """The day on which each observation is first published: `release_days` after its quarter."""
    ends = frame["period"].dt.to_period("Q").dt.end_time.dt.normalize()
    return pd.Series(ends + timedelta(days=settings.release_days))


ENTRY_POINTS = EntryPoints(compute=compute, release_dates=release_dates)
