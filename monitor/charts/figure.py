"""What charts are drawn from, and a chart with all that a reader needs beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeAlias

import altair as alt
import pandas as pd

from monitor.core import periods
from monitor.settings.events import Event
from monitor.store.database import Database
from monitor.store.published import Published, StoredTables
from monitor.store.runs import Run

MOST_TICKS = 8

Chart: TypeAlias = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.VConcatChart
    | alt.HConcatChart
    | alt.ConcatChart
)


@dataclass(frozen=True, kw_only=True)
class Figure:
    """The chart carries units on its axes and a height, but no title, width or `configure`."""

    title: str
    chart: Chart
    how_to_read: str
    data: pd.DataFrame  # what a reader downloads


@dataclass(frozen=True)
class Results:
    """One run's values and tables."""

    database: Database
    run: Run
    events: Sequence[Event] = ()  # the stress events that concern the dataset

    @property
    def dataset(self) -> str:
        return self.run.dataset

    @property
    def table_names(self) -> list[str]:
        return list(self._tables)

    def values(self, indicator: str, subject: str = "*", period: str | None = None) -> pd.DataFrame:
        """Sorted rows of the long table. Both names are globs; see `glob.escape`."""
        return Published(self.database, [self.run]).frame(indicator, subject=subject, period=period)

    def table(self, name: str) -> Any:
        return self._tables[name]

    @cached_property
    def _tables(self) -> StoredTables:
        return StoredTables(self.database, self.run)


def period_starts(labels: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(labels.map({each: periods.first_day(each) for each in labels.unique()}))


def period_ends(labels: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """The first day after each period, which is where a band that covers it stops."""
    ends = {each: periods.last_day(each) + timedelta(days=1) for each in labels.unique()}
    return pd.to_datetime(labels.map(ends))


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with `date`: the first day of its `period`, so that 2016 stands over 2016."""
    return frame.assign(date=period_starts(frame["period"].astype("str")))


def time_axis(field: str = "date", labels: Iterable[str] = ()) -> alt.X:
    """An axis of dates. Given the periods drawn, its ticks are no finer than they are."""
    axis = alt.Axis(labelOverlap=True, tickCount=MOST_TICKS)
    drawn = sorted(set(labels))
    months = periods.months_in(drawn[0]) if drawn else 0
    if months >= 3:
        first, last = periods.first_day(drawn[0]), periods.first_day(drawn[-1])
        # Left alone, Vega fills a short span with ticks for months.
        if last.year - first.year < MOST_TICKS:
            by_year = months == 12 or last.year - first.year > 2
            days = pd.date_range(first, last, freq="YS" if by_year else "QS")
            axis.values = [alt.DateTime(year=day.year, month=day.month) for day in days]
            axis.format = "%Y" if by_year else "%YQ%q"
    return alt.X(f"{field}:T", title=None, axis=axis)
