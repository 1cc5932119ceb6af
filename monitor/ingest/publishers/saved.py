"""A service's reply that a user saved as a file."""

from monitor.errors import InputError
from monitor.ingest.publishers import bank_of_japan, fred
from monitor.ingest.publishers.replies import DownloadError, Shape


class Marks(Shape):
    """The fields that tell whose reply it is."""

    STATUS: int | None = None
    realtime_start: str | None = None
    error_message: str | None = None


def series_template(content: bytes, name: str) -> bytes:
    """FRED's or the Bank of Japan's JSON as CSV. FRED's does not name its series: `name` does."""
    try:
        marks = Marks.of(content)
        if marks.STATUS is not None:
            return bank_of_japan.table([bank_of_japan.page_of(content)])
        if marks.realtime_start is not None:
            return _from_fred(fred.Observations.of(content), name)
    except DownloadError as error:
        raise InputError(str(error)) from None
    if marks.error_message:
        raise InputError("this is FRED's report of an error, not data: download the file again")
    raise InputError("this is JSON, but no reply of FRED or the Bank of Japan: save it as CSV")


def _from_fred(reply: fred.Observations, name: str) -> bytes:
    spells, first, last = reply.observations, reply.realtime_start, reply.realtime_end
    if len(spells) != reply.count:
        raise InputError(f"this is one page, with {len(spells):,} of {reply.count:,} observations")
    if reply.units != "lin":  # named as FRED names a transformed file, for it is not the level
        name = f"{name.removesuffix(f'_{reply.units.upper()}')}_{reply.units.upper()}"
    if first == last:
        return fred.values_table(name, fred.current_values(spells))
    return fred.history_table(name, fred.changes(spells, first, last, before={}))
