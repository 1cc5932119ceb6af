"""The FDIC's BankFind service: every insured bank's filings, a quarter at a time, and failures.

The quarters are loaded together or not at all, since a part would look like a real movement.
Those that did arrive are kept, so that the next attempt goes on from there.

Checked against its API page for filters, a third party's OpenAPI file for sorting and paging, and
clients' records of live replies for the rest. No reply is recorded.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from monitor.core import periods
from monitor.core.jobs import advance
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import Client, DownloadError, Query, require_all
from monitor.ingest.publishers.session import DownloadSession, batch_of
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.sources.formats.replies import ReplyModel, as_csv

ROWS_A_PAGE = 10_000
AMENDABLE_QUARTERS = 8  # fetched again with each release, for banks amend recent filings
DESCRIPTIVE_FIELDS = ("CERT", "REPDTE", "NAMEFULL")


def fetch(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    service = BankFind(
        client=session.client,
        url=chosen.fdic_url,
        minimum_assets=chosen.fdic_minimum_assets,
        key=key_of(session.settings),
    )
    batches = _filings(session, service)
    with session.report.catch(f"{session.work}: failures", place=session.work):
        copy = session.copy("failures")
        copy.keep(service.failures(chosen.fdic_first_year), {})
        batches += batch_of([copy.path] if copy.rows() else [], Kind.FAILURES, chosen.fdic_system)
    return batches


def key_of(settings: Settings) -> str:
    return settings.fdic_api_key.get_secret_value().strip() if settings.fdic_api_key else ""


def fields_read() -> tuple[list[str], list[str]]:
    """The preset's fields: those that every quarter must have, and the others."""
    from monitor.sources.layouts.accounts import names_read
    from monitor.sources.presets import presets_of

    preset = presets_of(Kind.BALANCE_SHEETS)["fdic"]
    texts = [str(name) for name in preset.columns.values() if name not in DESCRIPTIVE_FIELDS]
    return [name for name in names_read(preset) if name not in preset.optional], [
        *preset.optional,
        *texts,
    ]


def _filings(session: DownloadSession, service: "BankFind") -> list[Batch]:
    items, optional = fields_read()
    chosen, release = session.settings.downloads, service.release()
    stamp = release.index or session.today.isoformat()
    quarters = _quarters(f"{chosen.fdic_first_year}Q1", release.last_quarter)
    asked = service.url, service.minimum_assets, items, optional
    copies = {quarter: session.copy(quarter, *asked) for quarter in quarters}
    for done, (quarter, copy) in enumerate(copies.items()):
        advance(done, len(copies))
        stored = copy.mark().get("release")
        if stored is None or (stored != stamp and quarter in quarters[-AMENDABLE_QUARTERS:]):
            # A quarter that is stored with fewer banks or fields is read again, which is no news.
            mark = {"release": stamp, "is_reread": stored is None and copy.path.exists()}
            copy.keep(service.quarter(quarter, items, optional), mark)
    return [
        replace(batch, is_reread=is_reread)
        for is_reread in (True, False)
        for batch in batch_of(
            (copy.path for copy in copies.values() if copy.mark()["is_reread"] is is_reread),
            Kind.BALANCE_SHEETS,
            chosen.fdic_system,
        )
    ]


def _quarters(first: str, last: str) -> list[str]:
    if last < first:
        raise DownloadError(f"its filings end in {last}, before {first}")
    quarters = [first]
    while quarters[-1] < last:
        quarters.append(periods.shift(quarters[-1], 1))
    return quarters


class _FdicFiling(ReplyModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    CERT: int
    REPDTE: Annotated[str, Field(pattern=r"^\d{4}(0331|0630|0930|1231)$")]


class _FdicHit(ReplyModel):
    data: _FdicFiling


class _FdicIndex(ReplyModel):
    name: str


class _FdicMeta(ReplyModel):
    total: int
    index: _FdicIndex | None = None


class _FdicPage(ReplyModel):
    meta: _FdicMeta
    data: list[_FdicHit]


def _month_first(written: object) -> date:
    return datetime.strptime(str(written), "%m/%d/%Y").date()  # noqa: DTZ007


class _FdicFailure(ReplyModel):
    CERT: int | None = None  # null in some old rows
    FAILDATE: Annotated[date, BeforeValidator(_month_first)]
    RESTYPE: str


class _FdicFailureHit(ReplyModel):
    data: _FdicFailure


class _FdicFailures(ReplyModel):
    meta: _FdicMeta
    data: list[_FdicFailureHit]


@dataclass(frozen=True, kw_only=True)
class FdicRelease:
    last_quarter: str
    index: str | None  # changes whenever the FDIC rebuilds its data, with any amendments


@dataclass(frozen=True, kw_only=True)
class BankFind:
    client: Client
    url: str
    minimum_assets: int
    key: str = field(default="", repr=False)

    def release(self) -> FdicRelease:
        query = {"fields": "CERT,REPDTE", "sort_by": "REPDTE", "sort_order": "DESC"}
        page = self._page({**query, "limit": 1})
        if not page.data:
            raise DownloadError("the reply held no filings")
        return FdicRelease(
            last_quarter=periods.containing(date.fromisoformat(page.data[0].data.REPDTE), 3),
            index=page.meta.index.name if page.meta.index else None,
        )

    def quarter(self, quarter: str, items: Sequence[str], optional: Sequence[str]) -> bytes:
        """The filings as CSV, under the FDIC's own names.

        BankFind omits a field that is empty or unknown without an error, so those that were not
        always collected are `optional`.
        """
        fields = (*DESCRIPTIVE_FIELDS, *items, *optional)
        filings = [filing.model_dump() for filing in self._filings(quarter, fields)]
        # A blank item counts as zero, so one that the FDIC renamed would pass unnoticed.
        if blank := [item for item in items if all(filing.get(item) is None for filing in filings)]:
            raise DownloadError(f"no bank has {blank[0]} in {quarter}")
        return as_csv(fields, ([filing.get(name) for name in fields] for filing in filings))

    def failures(self, first_year: int) -> bytes:
        """The banks that were closed, in the template. Those that got assistance stayed open."""
        query: Query = {"fields": "CERT,FAILDATE,RESTYPE", "limit": ROWS_A_PAGE}
        page = self.client.get(f"{self.url}/failures", self._full_query(query), _FdicFailures.of)
        require_all(len(page.data), page.meta.total)
        closed = {
            (failure.CERT, failure.FAILDATE)
            for failure in (hit.data for hit in page.data)
            if failure.CERT and failure.RESTYPE == "FAILURE" and first_year <= failure.FAILDATE.year
        }
        return as_csv(("bank", "date"), sorted(closed))

    def _filings(self, quarter: str, fields: Sequence[str]) -> list[_FdicFiling]:
        day = f"{periods.last_day(quarter):%Y%m%d}"
        size = f" AND ASSET:[{self.minimum_assets} TO *]" if self.minimum_assets else ""
        query: Query = {
            "filters": f"REPDTE:{day}{size}",
            "fields": ",".join(fields),
            "sort_by": "CERT",
            "sort_order": "ASC",
            "limit": ROWS_A_PAGE,
        }
        filings: list[_FdicFiling] = []
        while True:
            page = self._page({**query, "offset": len(filings)})
            filings += [hit.data for hit in page.data]
            if not page.data or len(filings) >= page.meta.total:
                break
        require_all(
            len({filing.CERT for filing in filings if day == filing.REPDTE}), page.meta.total
        )
        return filings

    def _page(self, query: Query) -> _FdicPage:
        return self.client.get(f"{self.url}/financials", self._full_query(query), _FdicPage.of)

    def _full_query(self, query: Query) -> Query:
        return {**query, "format": "json", **({"api_key": self.key} if self.key else {})}
