"""FRED's keyed service, which tells what each observation's value was on every past day."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date as Day
from datetime import timedelta
from typing import Annotated, NamedTuple, TypeVar

from pydantic import Field

from monitor.ingest.publishers.client import Client, Query
from monitor.ingest.publishers.replies import (
    SERIES_HEADER,
    DownloadError,
    NotFoundError,
    OutageError,
    Shape,
    as_csv,
    require_all,
)

T = TypeVar("T")

MISSING = "."
MOST_VINTAGES = 2000  # in one request
OBSERVATIONS_A_PAGE = 100_000
DATES_A_PAGE = 10_000
NO_ARCHIVE = "does not exist in ALFRED"
# FRED answers 400 to all of these, so only its words tell them apart.
MEANINGS = {"The series does not exist.": NotFoundError, "api_key": OutageError}


class Spell(Shape):
    """A value, and the first and last day on which it stood, both cut to the days asked for."""

    date: Day
    value: Annotated[str, Field(pattern=r"^(\.|-?\d*\.?\d+([eE][-+]?\d+)?)$")]
    realtime_start: Day
    realtime_end: Day


class Observations(Shape):
    realtime_start: Day
    realtime_end: Day
    count: int
    units: str = "lin"
    observations: list[Spell]


class VintageDates(Shape):
    count: int
    vintage_dates: list[Day]


class VintageChange(NamedTuple):
    """Days are in ISO form. An empty value withdraws the observation."""

    known_from: str
    period: str
    value: str


@dataclass(frozen=True, kw_only=True)
class Fred:
    client: Client
    url: str
    key: str

    def vintage_dates(self, series: str) -> list[Day]:
        """The days on which the series changed; none if FRED keeps no archive of it."""

        def page(content: bytes) -> tuple[int, list[Day]]:
            reply = VintageDates.of(content)
            return reply.count, reply.vintage_dates

        try:
            return sorted(self._all("vintagedates", series, {"limit": DATES_A_PAGE}, page))
        except DownloadError as error:
            if NO_ARCHIVE in str(error):
                return []
            raise

    def history(
        self, series: str, held: Iterable[VintageChange], dates: Sequence[Day]
    ) -> list[VintageChange]:
        """What is held from before the first of the vintage dates, then the changes on them."""
        history = [change for change in held if change.known_from < dates[0].isoformat()]
        for start in range(0, len(dates), MOST_VINTAGES):
            window = dates[start : start + MOST_VINTAGES]
            spells = self.spells(series, realtime_start=window[0], realtime_end=window[-1])
            history += changes(spells, window[0], window[-1], latest_values(history))
        return history

    def spells(self, series: str, **days: Day) -> list[Spell]:
        """Without days, the values that stand today."""

        def page(content: bytes) -> tuple[int, list[Spell]]:
            reply = Observations.of(content)
            return reply.count, reply.observations

        query = {name: day.isoformat() for name, day in days.items()}
        if spells := self._all(
            "observations", series, {**query, "limit": OBSERVATIONS_A_PAGE}, page
        ):
            return spells
        raise NotFoundError("the reply held no observations")

    def _all(
        self, what: str, series: str, query: Query, page: Callable[[bytes], tuple[int, list[T]]]
    ) -> list[T]:
        query = {"series_id": series, "api_key": self.key, "file_type": "json", **query}
        items: list[T] = []
        while True:
            try:
                count, more = self.client.get(
                    f"{self.url}/series/{what}", {**query, "offset": len(items)}, page
                )
            except DownloadError as error:
                raise _classified(error) from None
            items += more
            if not more or len(items) >= count:
                require_all(len(set(items)), count)
                return items


def changes(
    spells: Sequence[Spell], first: Day, last: Day, before: dict[str, str]
) -> list[VintageChange]:
    """The news in the spells of the days from `first` to `last`, given the values before them.

    A value that was merely cut to the first day is no news. One that stops is withdrawn.
    """
    stated = {(first.isoformat(), period): "" for period in before}
    stated |= dict.fromkeys(_ends(spells, last), "")
    stated |= {(str(each.realtime_start), str(each.date)): _number(each) for each in spells}
    values, news = dict(before), []
    for (known_from, period), value in sorted(stated.items()):
        if value != values.get(period, ""):
            values[period] = value
            news.append(VintageChange(known_from, period, value))
    return news


def latest_values(history: Iterable[VintageChange]) -> dict[str, str]:
    """By period, from changes in the order in which they became known."""
    values = {change.period: change.value for change in history}
    return {period: value for period, value in sorted(values.items()) if value}


def current_values(spells: Iterable[Spell]) -> dict[str, str]:
    return {str(each.date): each.value for each in spells if _number(each)}


def values_table(series: str, values: dict[str, str]) -> bytes:
    return as_csv(SERIES_HEADER, ((series, *pair) for pair in values.items()))


def history_table(series: str, history: Iterable[VintageChange]) -> bytes:
    return as_csv(("series", *VintageChange._fields), ((series, *change) for change in history))


def _classified(error: DownloadError) -> DownloadError:
    said = str(error)
    return next((failure(said) for words, failure in MEANINGS.items() if words in said), error)


def _ends(spells: Iterable[Spell], last: Day) -> Iterator[tuple[str, str]]:
    for spell in spells:
        if spell.realtime_end < last:
            yield str(spell.realtime_end + timedelta(days=1)), str(spell.date)


def _number(spell: Spell) -> str:
    return "" if spell.value == MISSING else spell.value
