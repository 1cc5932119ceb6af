"""Balance sheets, prices and loans. Each is offered whole or not at all.

Half of the debtors, or the quarters up to some year, would look like a real movement. The parts
that did arrive are kept, so that the next attempt goes on from there.
"""

from functools import partial
from pathlib import Path

from monitor.core import periods
from monitor.core.jobs import advance
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers import french
from monitor.ingest.publishers.fdic import BankFind
from monitor.ingest.publishers.replies import DownloadError, as_csv, rows_of
from monitor.ingest.publishers.session import DownloadSession, as_full_as
from monitor.ingest.publishers.world_bank import LOANS_HEADER, DebtStatistics
from monitor.kinds import Kind
from monitor.settings.service import DownloadSettings
from monitor.sources.options import ReadOptions

AMENDABLE_QUARTERS = 8  # fetched again with each edition, for banks amend recent filings


def filled_by(publisher: str, chosen: DownloadSettings) -> tuple[Kind, str] | None:
    """The kind and the name of the dataset; None for a publisher of series."""
    return {
        "fdic": (Kind.BALANCE_SHEETS, chosen.fdic_system),
        "french": (Kind.PRICES, chosen.french_market),
        "world-bank": (Kind.LOANS, chosen.world_bank_book),
    }.get(publisher)


def from_fdic(session: DownloadSession) -> list[Batch]:
    from monitor.sources.layouts.fdic import ITEMS

    chosen = session.settings.downloads
    url, smallest = chosen.fdic_url, chosen.fdic_minimum_assets
    service = BankFind(client=session.client, url=url, minimum_assets=smallest)
    edition = service.edition()
    stamp = edition.index or session.today.isoformat()
    quarters = _quarters(f"{chosen.fdic_first_year}Q1", edition.last_quarter)
    copies = {quarter: session.copy(quarter, url, smallest, ITEMS) for quarter in quarters}
    for done, (quarter, copy) in enumerate(copies.items()):
        advance(done, len(copies))
        held = copy.mark().get("edition")
        if held is None or (held != stamp and quarter in quarters[-AMENDABLE_QUARTERS:]):
            copy.keep(service.quarter(quarter, ITEMS), {"edition": stamp})
    return _batch(Kind.BALANCE_SHEETS, chosen.fdic_system, [copy.path for copy in copies.values()])


def from_french(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    copy = session.copy("returns", chosen.french_url, chosen.french_first_year)
    unzipped = partial(french.unzipped_from, chosen.french_first_year)
    session.update(copy, chosen.french_url, {}, as_full_as(copy, Kind.PRICES), unzipped)
    return _batch(Kind.PRICES, chosen.french_market, [copy.path])


def from_world_bank(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    service = DebtStatistics(client=session.client, url=chosen.world_bank_url)
    debtors = service.debtors()
    # Later years are listed too, for the payments that will fall due.
    years = service.years(chosen.world_bank_first_year, session.today.year - 1)
    edition = service.last_updated(debtors[0], years[-1])
    rows = []
    for done, debtor in enumerate(debtors):
        advance(done, len(debtors))
        copy = session.copy(debtor, service.url, years[0])
        if copy.mark().get("edition") != edition:
            copy.keep(service.loans(debtor, years, edition), {"edition": edition})
        rows += rows_of(copy.path.read_bytes())
    if not rows:
        raise DownloadError("the replies held no loans")
    book = session.copy("all-loans")
    book.keep(as_csv(LOANS_HEADER, rows), {})
    return _batch(Kind.LOANS, chosen.world_bank_book, [book.path])


def _quarters(first: str, last: str) -> list[str]:
    if last < first:
        raise DownloadError(f"its filings end in {last}, before {first}")
    quarters = [first]
    while quarters[-1] < last:
        quarters.append(periods.shift(quarters[-1], 1))
    return quarters


def _batch(kind: Kind, dataset: str, paths: list[Path]) -> list[Batch]:
    # A standing file of loans withdraws the lenders that its earlier version had and it has not.
    files = dict.fromkeys(paths, ReadOptions())
    return [Batch(kind=kind, dataset=dataset, files=files, standing=kind is Kind.LOANS)]
