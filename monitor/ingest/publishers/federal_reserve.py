"""The Federal Reserve's file of the excess bond premium."""

from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.session import DownloadSession, as_full_as, batch_of
from monitor.kinds import Kind


def fetch(session: DownloadSession) -> list[Batch]:
    url = session.settings.downloads.bond_premium_url
    copy = session.copy("ebp", url)
    session.update(copy, url, {}, as_full_as(copy, Kind.SERIES, "ebp"))
    return batch_of([copy.path], Kind.SERIES)
