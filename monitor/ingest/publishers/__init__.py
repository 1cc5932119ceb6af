"""Publishers as sources of files for a refresh.

Each brings its copies in the home's `downloads` folder up to date, and then offers them all to
the loader, which skips what it has seen. So the folder and the database need never agree: either
can be lost or restored, and a crash between download and load loses nothing.
"""

from collections.abc import Callable

from monitor.core.clock import Clock
from monitor.core.jobs import JobReport, step
from monitor.ingest.inbox import Batch, Source
from monitor.ingest.publishers import (
    bank_of_japan,
    bis,
    ecb,
    fdic,
    fred,
    french,
    world_bank,
)
from monitor.ingest.publishers.client import Client
from monitor.ingest.publishers.session import DownloadSession
from monitor.settings import Settings
from monitor.settings.service import Publisher

PUBLISHERS: dict[Publisher, tuple[str, Callable[[DownloadSession], list[Batch]]]] = {
    "fred": ("FRED", fred.fetch),
    "bond-premium": ("the Federal Reserve", fred.fetch_bond_premium),
    "ecb": ("the ECB", ecb.fetch),
    "boj": ("the Bank of Japan", bank_of_japan.fetch),
    "bis": ("the BIS", bis.fetch),
    "fdic": ("the FDIC", fdic.fetch),
    "french": ("French's library", french.fetch),
    "world-bank": ("the World Bank", world_bank.fetch),
}


def every_download(settings: Settings, clock: Clock) -> list[Source]:
    skipped = settings.downloads.skip
    return [download(settings, clock, name) for name in PUBLISHERS if name not in skipped]


def download(settings: Settings, clock: Clock, publisher: Publisher) -> Source:
    title, fetch = PUBLISHERS[publisher]
    work = f"Downloading from {title}"

    def source(report: JobReport) -> list[Batch]:
        with step(work), report.catch(work), _client(settings, publisher) as client:
            session = DownloadSession(
                work=work,
                settings=settings,
                today=clock().date(),
                folder=settings.home / "downloads" / publisher,
                client=client,
                report=report,
            )
            return fetch(session)
        return []

    return source


def _client(settings: Settings, publisher: Publisher) -> Client:
    chosen = settings.downloads
    return Client(
        timeout_seconds=chosen.timeout_seconds,
        attempts=chosen.attempts,
        pause_seconds=chosen.pause_seconds,
        secret=(fdic if publisher == "fdic" else fred).key_of(settings),
    )
