"""The ECB's data service, which gives each series as CSV."""

import re

from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.session import (
    Copy,
    DownloadSession,
    as_full_as,
    batch_of,
    wanted_series,
)
from monitor.kinds import Kind
from monitor.settings.service import ECB_KEY


def fetch(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.ecb_url

    def update(name: str, copy: Copy) -> None:
        flow, _, key = name.partition(".")
        check = as_full_as(copy, Kind.SERIES, name)
        session.update(copy, f"{url}/data/{flow}/{key}", {"format": "csvdata"}, check)

    named = session.settings.downloads.ecb_series
    wanted = wanted_series(session.settings, re.compile(ECB_KEY).fullmatch, named)
    return batch_of(session.update_each(wanted, url, update), Kind.SERIES)
