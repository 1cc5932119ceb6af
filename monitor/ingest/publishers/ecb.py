"""The ECB's data service, which gives each series as CSV.

Checked against the Data Portal's help on queries and status codes, and one recorded reply.
"""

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
from monitor.sources.options import ECB_KEY

# The ways of weighting the lending survey's answers that the sentiment paper used, and those that
# can take their place. Each is a series of its own, never spliced.
FALLBACKS = {".BWFNET": ".WFNET", ".BWDINX": ".DINX"}


def fetch(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.ecb_url

    def update(name: str, copy: Copy) -> None:
        flow, _, key = name.partition(".")
        check = as_full_as(copy, Kind.SERIES, name)
        session.update(copy, f"{url}/data/{flow}/{key}", {"format": "csvdata"}, check)

    named = session.settings.downloads.ecb_series
    wanted = wanted_series(session.settings, re.compile(ECB_KEY).fullmatch, named)
    fallbacks = {
        name: name.removesuffix(ending) + other
        for name in wanted
        for ending, other in FALLBACKS.items()
        if name.endswith(ending)
    }
    first = {name: needed for name, needed in wanted.items() if name not in fallbacks.values()}
    paths = session.update_each(first, url, update, replaceable=fallbacks)
    # Fetched even if the first choice came, since that may be on offer and have stopped.
    second = {
        fallback: wanted.get(fallback, False)
        or (wanted[name] and session.copy(name).path not in paths)
        for name, fallback in fallbacks.items()
    }
    return batch_of([*paths, *session.update_each(second, url, update)], Kind.SERIES)
