"""The BIS's data service, which gives one measure of all countries as CSV.

The address, flows and columns are from clients' records of live replies, and the keys from its bulk
files. Neither its documents nor a recorded reply was at hand.
"""

import csv
import io
from functools import partial

from monitor.analyses.credit.settings import BIS_KEYS, DEFAULT_COUNTRY
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import DownloadError, whole_lines
from monitor.ingest.publishers.session import Copy, DownloadSession, as_full_as, batch_of
from monitor.kinds import Kind

# Each flow with its version, and the columns that make up its keys.
CREDIT = "WS_TC/2.0", "FREQ BORROWERS_CTY TC_BORROWERS TC_LENDERS VALUATION UNIT_TYPE TC_ADJUST"
PRICES = "WS_SPP/1.0", "FREQ REF_AREA VALUE UNIT_MEASURE"


def fetch(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.bis_url

    def update(measure: str, copy: Copy) -> None:
        flow, dimensions = PRICES if measure == "house_prices" else CREDIT
        every_country = BIS_KEYS[measure].format("").replace(":", ".")
        session.update(
            copy,
            f"{url}/data/dataflow/BIS/{flow}/{every_country}",
            {"format": "csv"},
            as_full_as(copy, Kind.SERIES, BIS_KEYS[measure].format(DEFAULT_COUNTRY)),
            partial(as_template, dimensions.split()),
        )

    return batch_of(session.update_each(dict.fromkeys(BIS_KEYS, True), url, update), Kind.SERIES)


def as_template(dimensions: list[str], reply: bytes) -> bytes:
    """A reply in the template of series, each named by its key as the BIS's own files write it."""
    rows = csv.DictReader(
        io.StringIO(whole_lines(reply).decode("utf-8-sig", "replace")), restval=""
    )
    if missing := {*dimensions, "TIME_PERIOD", "OBS_VALUE"}.difference(rows.fieldnames or ()):
        raise DownloadError(f"the reply has no column {', '.join(sorted(missing))}")
    lines = sorted(
        f"{':'.join(row[name] for name in dimensions)},{row['TIME_PERIOD']},{row['OBS_VALUE']}\n"
        for row in rows
    )
    return "".join(["series,period,value\n", *lines]).encode()
