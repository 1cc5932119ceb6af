"""Kenneth French's data library, whose zip files each hold one text of several tables.

The address is from users' notes. Tests serve the real file of five industries.
"""

import io
import re
import zipfile
import zlib
from functools import partial

from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import (
    MAX_REPLY_BYTES,
    DownloadError,
    TransientError,
)
from monitor.ingest.publishers.session import (
    DownloadSession,
    as_full_as,
    batch_of,
)
from monitor.kinds import Kind

DATED_LINE = re.compile(rb"(\d{4})\d{4},")


def fetch(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    copy = session.copy("returns", chosen.french_url, chosen.french_first_year)
    unzipped = partial(unzipped_from, chosen.french_first_year)
    session.update(copy, chosen.french_url, {}, as_full_as(copy, Kind.PRICES), unzipped)
    return batch_of([copy.path], Kind.PRICES, chosen.french_market)


def unzipped_from(first_year: int, archive: bytes) -> bytes:
    """The text without its days before a year. It starts in 1926, with many industries empty."""
    lines = _unzip(archive).splitlines(keepends=True)
    return b"".join(
        line
        for line in lines
        if not (dated := DATED_LINE.match(line)) or int(dated[1]) >= first_year
    )


def _unzip(archive: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            entries = opened.infolist()
            if len(entries) != 1 or entries[0].file_size > MAX_REPLY_BYTES:
                raise DownloadError("the archive does not hold one table of returns")
            return opened.read(entries[0])
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise TransientError("the reply was cut off, or is not a zip file") from None
