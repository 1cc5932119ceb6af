"""The FDIC's BankFind service: every insured bank's filing, a quarter at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated

from pydantic import ConfigDict, Field

from monitor.core import periods
from monitor.ingest.publishers.client import Client, Query
from monitor.ingest.publishers.replies import DownloadError, Shape, as_csv, require_all

ROWS_A_PAGE = 10_000
DESCRIPTIVE_FIELDS = ("CERT", "REPDTE", "NAMEFULL", "NETINC")


class Filing(Shape):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    CERT: int
    REPDTE: Annotated[str, Field(pattern=r"^\d{4}(0331|0630|0930|1231)$")]


class Hit(Shape):
    data: Filing


class Index(Shape):
    name: str


class Meta(Shape):
    total: int
    index: Index | None = None


class FilingsPage(Shape):
    meta: Meta
    data: list[Hit]


@dataclass(frozen=True, kw_only=True)
class QuarterIndex:
    last_quarter: str
    index: str | None  # changes whenever the FDIC rebuilds its data, with any amendments


@dataclass(frozen=True, kw_only=True)
class BankFind:
    client: Client
    url: str
    minimum_assets: int

    def edition(self) -> QuarterIndex:
        query = {"fields": "CERT,REPDTE", "sort_by": "REPDTE", "sort_order": "DESC"}
        page = self._page({**query, "limit": 1})
        if not page.data:
            raise DownloadError("the reply held no filings")
        return QuarterIndex(
            last_quarter=periods.containing(date.fromisoformat(page.data[0].data.REPDTE), 3),
            index=page.meta.index.name if page.meta.index else None,
        )

    def quarter(self, quarter: str, items: Sequence[str]) -> bytes:
        """The filings as CSV, under the FDIC's own names."""
        fields = (*DESCRIPTIVE_FIELDS, *items)
        filings = [each.model_dump() for each in self._filings(quarter, fields)]
        # A blank item counts as zero, so one that the FDIC renamed would pass unnoticed.
        if blank := [item for item in items if all(each.get(item) is None for each in filings)]:
            raise DownloadError(f"no bank has {blank[0]} in {quarter}")
        return as_csv(fields, ([each.get(field) for field in fields] for each in filings))

    def _filings(self, quarter: str, fields: Sequence[str]) -> list[Filing]:
        day = f"{periods.last_day(quarter):%Y%m%d}"
        query: Query = {
            "filters": f"REPDTE:{day} AND ASSET:[{self.minimum_assets} TO *]",
            "fields": ",".join(fields),
            "sort_by": "CERT",
            "sort_order": "ASC",
            "limit": ROWS_A_PAGE,
        }
        filings: list[Filing] = []
        while True:
            page = self._page({**query, "offset": len(filings)})
            filings += [hit.data for hit in page.data]
            if not page.data or len(filings) >= page.meta.total:
                break
        require_all(len({each.CERT for each in filings if day == each.REPDTE}), page.meta.total)
        return filings

    def _page(self, query: Query) -> FilingsPage:
        return self.client.get(
            f"{self.url}/financials", {**query, "format": "json"}, FilingsPage.of
        )
