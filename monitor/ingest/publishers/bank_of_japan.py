"""The Bank of Japan's time-series service.

Checked against the `boj-ts-api` project's summary of its manual, clients' records of live replies,
and three recorded replies. The manual itself was not read.
"""

import re
from contextlib import suppress

from monitor.errors import InputError
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import Client, DownloadError, NotFoundError, TransientError
from monitor.ingest.publishers.session import (
    Copy,
    DownloadSession,
    as_full_as,
    batch_of,
    wanted_series,
)
from monitor.kinds import Kind
from monitor.settings.service import BOJ_CODE
from monitor.sources.formats.replies import SERIES_HEADER, BojPage, as_csv

NO_SUCH_CODE = "M181013E"


def fetch(session: DownloadSession) -> list[Batch]:
    url, named = session.settings.downloads.boj_url, session.settings.downloads.boj_series

    def update(name: str, copy: Copy) -> None:
        rows = [row for page in _pages(session.client, url, name) for row in page.rows()]
        if not rows:
            raise NotFoundError("the reply held no values")
        copy.keep(as_csv(SERIES_HEADER, rows), {}, as_full_as(copy, Kind.SERIES, name))

    wanted = wanted_series(session.settings, re.compile(BOJ_CODE).fullmatch, named)
    return batch_of(session.update_each(wanted, url, update), Kind.SERIES)


def _pages(client: Client, url: str, name: str) -> list[BojPage]:
    """The reply for one series, which is named DB'CODE as in the bank's files."""
    database, _, code = name.partition("'")
    query = {"db": database, "code": code, "format": "json", "lang": "en"}
    pages = [client.get(f"{url}/getDataCode", query, BojPage.of, _fault_in)]
    position = 1
    while (following := pages[-1].NEXTPOSITION) is not None:
        if following <= position:
            raise DownloadError("the reply's pages do not advance")
        position = following
        pages.append(
            client.get(
                f"{url}/getDataCode", {**query, "startPosition": position}, BojPage.of, _fault_in
            )
        )
    return pages


def _fault_in(content: bytes) -> DownloadError | None:
    """The fault that a reply reports. Only its body tells what sort it is, not its status."""
    with suppress(InputError):
        if (page := BojPage.of(content)).fault:
            if page.MESSAGEID == NO_SUCH_CODE:
                return NotFoundError(page.fault)
            return TransientError(page.fault) if page.STATUS >= 500 else DownloadError(page.fault)
    return None
