"""Surveys and drivers. Each series stands alone: one that fails holds back no other."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from monitor.analyses import registry
from monitor.core.jobs import advance
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers import bank_of_japan, fred
from monitor.ingest.publishers.replies import NotFoundError, OutageError, rows_of
from monitor.ingest.publishers.session import Copy, DownloadSession, as_full_as
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.settings.service import BOJ_CODE, ECB_KEY
from monitor.sources.options import ReadOptions

OUTAGES_IN_A_ROW = 2  # after which a publisher is left alone, or a silent one would take hours
AS_WRITTEN = ReadOptions()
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

# Each name, and whether it is a failure that the publisher has no such series.
Wanted = dict[str, bool]


def fred_key(settings: Settings) -> str:
    return settings.fred_api_key.get_secret_value().strip() if settings.fred_api_key else ""


def from_fred(session: DownloadSession) -> list[Batch]:
    if key := fred_key(session.settings):
        return _from_fred_archive(session, key)
    url = session.settings.downloads.fred_url

    def update(name: str, copy: Copy) -> None:
        session.update(copy, url, {"id": name}, as_full_as(copy, Kind.SERIES, name))

    return _batch(_each(session, of_fred(session.settings), url, update))


def bond_premium(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.bond_premium_url
    copy = session.copy("ebp", url)
    session.update(copy, url, {}, as_full_as(copy, Kind.SERIES, "ebp"))
    return _batch([copy.path])


def from_ecb(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.ecb_url

    def update(name: str, copy: Copy) -> None:
        flow, _, key = name.partition(".")
        check = as_full_as(copy, Kind.SERIES, name)
        session.update(copy, f"{url}/data/{flow}/{key}", {"format": "csvdata"}, check)

    return _batch(_each(session, of_ecb(session.settings), url, update))


def from_bank_of_japan(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.boj_url

    def update(name: str, copy: Copy) -> None:
        table = bank_of_japan.fetch(session.client, url, name)
        copy.keep(table, {}, as_full_as(copy, Kind.SERIES, name))

    return _batch(_each(session, of_bank_of_japan(session.settings), url, update))


def _from_fred_archive(session: DownloadSession, key: str) -> list[Batch]:
    """The vintages as known on their days, then today's values as known now.

    Without the second, an old file loaded yesterday would outrank the vintage of last week.
    """
    service = fred.Fred(client=session.client, url=session.settings.downloads.fred_api_url, key=key)

    def update(name: str, copy: Copy) -> None:
        if dates := service.vintage_dates(name):
            archive = Copy(_archive_path(copy.path), copy.asked)
            values = fred.latest_values(_history(service, name, dates, archive, session.today))
        else:
            values = fred.current_values(service.spells(name))
        copy.keep(fred.values_table(name, values), {})

    paths = _each(session, of_fred(session.settings), service.url, update)
    archives = [archive for archive in map(_archive_path, paths) if archive.exists()]
    return _batch(archives, EXACT_DAYS) + _batch(paths, EXACT_DAYS)


def _history(
    service: fred.Fred, name: str, dates: list[date], archive: Copy, today: date
) -> list[fred.VintageChange]:
    """Only vintages that are new, or whose day had not ended in St. Louis at the last visit."""
    final = archive.mark().get("final_through")
    held = (
        [fred.VintageChange(*row[1:]) for row in rows_of(archive.path.read_bytes())]
        if final
        else []
    )
    if not (new := [day for day in dates if not final or day.isoformat() > final]):
        return held
    history = service.history(name, held, new)
    final = min(dates[-1], today - timedelta(days=2)).isoformat()
    archive.keep(fred.history_table(name, history), {"final_through": final})
    return history


def _archive_path(path: Path) -> Path:
    return path.with_suffix(".vintages.csv")


def _each(
    session: DownloadSession, names: Wanted, url: str, update: Callable[[str, Copy], None]
) -> list[Path]:
    """Update each series' copy, and give those that are now current."""
    current, absent, outages = [], [], 0
    for done, (name, needed) in enumerate(names.items()):
        if outages == OUTAGES_IN_A_ROW:
            session.report.fail(
                f"{session.work}: left {len(names) - done} more series for next time"
            )
            break
        advance(done, len(names))
        copy = session.copy(name, url)
        with session.report.catch(f"{session.work}: {name}"):
            try:
                update(name, copy)
            except OutageError:
                outages += 1
                raise
            except NotFoundError:
                if needed or copy.path.exists():
                    raise
                absent.append(name)
            else:
                outages = 0
                current.append(copy.path)
    if absent:
        session.report.note(f"Not on offer, so the analyses do without: {', '.join(absent)}.")
    return current


def _batch(paths: list[Path], options: ReadOptions = AS_WRITTEN) -> list[Batch]:
    return [Batch(kind=Kind.SERIES, files=dict.fromkeys(paths, options))] if paths else []


def of_fred(settings: Settings) -> Wanted:
    return _wanted(settings, FRED_SERIES.__contains__, settings.downloads.fred_series)


def of_ecb(settings: Settings) -> Wanted:
    return _wanted(settings, re.compile(ECB_KEY).fullmatch, settings.downloads.ecb_series)


def of_bank_of_japan(settings: Settings) -> Wanted:
    return _wanted(settings, re.compile(BOJ_CODE).fullmatch, settings.downloads.boj_series)


def _wanted(settings: Settings, has: Callable[[str], object], named: tuple[str, ...]) -> Wanted:
    """The needed come first, so that they are tried before an outage ends the visit."""
    wanted = {name: needed for name, needed in _read_by_analyses(settings).items() if has(name)}
    wanted |= dict.fromkeys(named, True)
    return dict(sorted(wanted.items(), key=lambda pair: not pair[1]))


def _read_by_analyses(settings: Settings) -> Wanted:
    """A survey is needed. A driver is not: an analysis does without it."""
    wanted: Wanted = {}
    for analysis in registry.analyses():
        if analysis.datasets:
            datasets = analysis.datasets(settings.of_analysis(analysis.name))
        else:
            datasets = ("", *getattr(settings, analysis.name, {}).get("datasets", {}))
        for dataset in datasets:
            names = analysis.series(settings.of_analysis(analysis.name, dataset), dataset)
            wanted = dict.fromkeys(names, False) | wanted
            if analysis.kinds[0] is Kind.SERIES:
                wanted |= dict.fromkeys(names[:1], True)
    return wanted
