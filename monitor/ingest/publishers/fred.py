"""The Federal Reserve: FRED's series, as they are today or with every vintage, and one file.

Checked against the API's page of errors, the `fredr` package's reference for parameters and paging,
and clients' records of live replies for the limit of 2,000 vintages, the cutting of dates and the
"no archive" error. Tests serve recorded observations, but no reply of `vintagedates`. The address
without a key is the site's download button's, and is undocumented. The bond premium's is from the
FEDS Note of 6 October 2016.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TypeVar

from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import (
    Client,
    DownloadError,
    NotFoundError,
    OutageError,
    Query,
    require_all,
)
from monitor.ingest.publishers.session import (
    Copy,
    DownloadSession,
    Wanted,
    as_full_as,
    batch_of,
    wanted_series,
)
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.settings.service import FRED_NOTICE
from monitor.sources.formats.replies import (
    FredObservation,
    FredPage,
    ReplyModel,
    VintageChange,
    current_values,
    values_table,
    vintage_changes,
    vintages_table,
)
from monitor.sources.options import ReadOptions

T = TypeVar("T")

TERMS = (
    "FRED's terms are reported to restrict storing its data, which the monitor does. Read them "
    'before you depend on it. To do without it, set skip = ["fred"] under [downloads].'
)
KEYLESS_SECONDS = 15
KEYLESS_ADVICE = (
    "FRED may ignore requests that have no key: get a free one and set MONITOR_FRED_API_KEY"
)
MOST_VINTAGES = 2000  # in one request
OBSERVATIONS_A_PAGE = 100_000
DATES_A_PAGE = 10_000
NO_ARCHIVE = "does not exist in ALFRED"
# FRED answers 400 to all of these, so only its words tell them apart.
MEANINGS = {"The series does not exist.": NotFoundError, "api_key": OutageError}
# FRED dates a period by its first day already, so no frequency need be guessed.
EXACT_DAYS = ReadOptions(frequency="daily")

# FRED's ids look like anyone's own names, so they are listed.
FRED_SERIES = frozenset(
    {
        *("DRISCFLM", "DRISCFS", "DRSDCILM", "DRSDCIS", "DRTSCILM", "DRTSCIS"),
        *("VIXCLS", "NASDAQCOM", "NIKKEI225", "NFCI", "NPCMCM", "DRBLACBS"),
        *("CP", "CPIAUCSL", "GDPC1", "UNRATE", "USSTHPI", "USREC", "EUROREC", "JPNREC"),
    }
)


def fetch(session: DownloadSession) -> list[Batch]:
    session.report.note(FRED_NOTICE, *([] if session.folder.exists() else [TERMS]))
    if key := key_of(session.settings):
        return _fetch_vintages(session, key)
    url = session.settings.downloads.fred_url
    session.client.give_up_after(KEYLESS_SECONDS, KEYLESS_ADVICE)

    def update(name: str, copy: Copy) -> None:
        session.update(copy, url, {"id": name}, as_full_as(copy, Kind.SERIES, name))

    return batch_of(session.update_each(wanted(session.settings), url, update), Kind.SERIES)


def wanted(settings: Settings) -> Wanted:
    return wanted_series(settings, FRED_SERIES.__contains__, settings.downloads.fred_series)


def key_of(settings: Settings) -> str:
    return settings.fred_api_key.get_secret_value().strip() if settings.fred_api_key else ""


class VintageDates(ReplyModel):
    count: int
    vintage_dates: list[date]


@dataclass(frozen=True, kw_only=True)
class FredApi:
    client: Client
    url: str
    key: str

    def vintage_dates(self, series: str) -> list[date]:
        """The days on which the series changed; none if FRED keeps no archive of it."""

        def page(content: bytes) -> tuple[int, list[date]]:
            reply = VintageDates.of(content)
            return reply.count, reply.vintage_dates

        try:
            return sorted(self._all("vintagedates", series, {"limit": DATES_A_PAGE}, page))
        except DownloadError as error:
            if NO_ARCHIVE in str(error):
                return []
            raise

    def vintages(
        self, series: str, stored: Iterable[VintageChange], dates: Sequence[date]
    ) -> list[VintageChange]:
        """What is stored from before the first of the vintage dates, then the changes on them."""
        history = [change for change in stored if change.known_from < dates[0].isoformat()]
        for start in range(0, len(dates), MOST_VINTAGES):
            window = dates[start : start + MOST_VINTAGES]
            observations = self.observations(
                series, realtime_start=window[0], realtime_end=window[-1]
            )
            history += vintage_changes(observations, window[0], window[-1], _latest_values(history))
        return history

    def observations(self, series: str, **days: date) -> list[FredObservation]:
        """A series' values between two days of vintage, or without days, today's."""

        def page(content: bytes) -> tuple[int, list[FredObservation]]:
            reply = FredPage.of(content)
            return reply.count, reply.observations

        query = {name: day.isoformat() for name, day in days.items()}
        if observations := self._all(
            "observations", series, {**query, "limit": OBSERVATIONS_A_PAGE}, page
        ):
            return observations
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
                raise _classify_error(error) from None
            items += more
            if not more or len(items) >= count:
                require_all(len(set(items)), count)
                return items


def _fetch_vintages(session: DownloadSession, key: str) -> list[Batch]:
    """The vintages as known on their days, then today's values as known now.

    Without the second, an old file loaded yesterday would outrank the vintage of last week.
    """
    service = FredApi(client=session.client, url=session.settings.downloads.fred_api_url, key=key)

    def update(name: str, copy: Copy) -> None:
        if dates := service.vintage_dates(name):
            archive = Copy(_archive_path(copy.path), copy.asked)
            values = _latest_values(_vintages(service, name, dates, archive, session.today))
        else:
            values = current_values(service.observations(name))
        copy.keep(values_table(name, values), {})

    paths = session.update_each(wanted(session.settings), service.url, update)
    archives = [archive for archive in map(_archive_path, paths) if archive.exists()]
    return [
        batch
        for files in (archives, paths)
        for batch in batch_of(files, Kind.SERIES, options=EXACT_DAYS)
    ]


def _vintages(
    service: FredApi, name: str, dates: list[date], archive: Copy, today: date
) -> list[VintageChange]:
    """A series' history of vintages, fetching as little as it can.

    Only vintages that are new, or whose day had not ended in St. Louis at the last download.
    """
    final = archive.mark().get("final_through")
    stored = [VintageChange(*row[1:]) for row in archive.rows()] if final else []
    if not (new := [day for day in dates if not final or day.isoformat() > final]):
        return stored
    history = service.vintages(name, stored, new)
    final = min(dates[-1], today - timedelta(days=2)).isoformat()
    archive.keep(vintages_table(name, history), {"final_through": final})
    return history


def _archive_path(path: Path) -> Path:
    return path.with_suffix(".vintages.csv")


def _latest_values(history: Iterable[VintageChange]) -> dict[str, str]:
    """By period, from changes in the order in which they became known."""
    values = {change.period: change.value for change in history}
    return {period: value for period, value in sorted(values.items()) if value}


def _classify_error(error: DownloadError) -> DownloadError:
    said = str(error)
    return next((failure(said) for words, failure in MEANINGS.items() if words in said), error)


def fetch_bond_premium(session: DownloadSession) -> list[Batch]:
    """The Board's own file of the excess bond premium, which FRED does not carry."""
    url = session.settings.downloads.bond_premium_url
    copy = session.copy("ebp", url)
    session.update(copy, url, {}, as_full_as(copy, Kind.SERIES, "ebp"))
    return batch_of([copy.path], Kind.SERIES)
