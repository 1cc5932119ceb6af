"""The World Bank's International Debt Statistics: what each country owes to each creditor.

The debtors are loaded together or not at all, since a part would look like a real movement.
Those that did arrive are kept, so that the next attempt goes on from there.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from math import fsum
from typing import TypeVar

from pydantic import RootModel

from monitor.core.jobs import advance
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import (
    Client,
    DownloadError,
    Query,
    require_all,
)
from monitor.ingest.publishers.session import (
    DownloadSession,
    batch_of,
)
from monitor.kinds import Kind
from monitor.sources.formats.replies import (
    ReplyModel,
    as_csv,
    parsed,
)

T = TypeVar("T")

LOANS_HEADER = ("period", "lender", "borrower", "amount")
ROWS_A_PAGE = 30_000
# Public debt to bilateral and multilateral creditors, commercial banks and other private ones.
LOAN_SERIES = ("DT.DOD.BLAT.CD", "DT.DOD.MLAT.CD", "DT.DOD.PCBK.CD", "DT.DOD.PROP.CD")
# The world, bondholders, multiple lenders, and the "other" bilateral, multilateral and multiple.
POOLED_CREDITORS = {"WLD", "BND", "994", "OBL", "OTM", "FCW"}


def fetch(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    service = DebtStatistics(client=session.client, url=chosen.world_bank_url)
    debtors = service.debtors()
    # Later years are listed too, for the payments that will fall due.
    years = service.years(chosen.world_bank_first_year, session.today.year - 1)
    release = service.last_updated(debtors[0], years[-1])
    rows = []
    for done, debtor in enumerate(debtors):
        advance(done, len(debtors))
        copy = session.copy(debtor, service.url, years[0])
        if copy.mark().get("release") != release:
            copy.keep(service.loans(debtor, years, release), {"release": release})
        rows += copy.rows()
    if not rows:
        raise DownloadError("the replies held no loans")
    book = session.copy("all-loans")
    book.keep(as_csv(LOANS_HEADER, rows), {})
    return batch_of([book.path], Kind.LOANS, chosen.world_bank_book)


class _Paging(ReplyModel):
    pages: int
    total: int


class _Named(ReplyModel):
    id: str
    value: str


class _Country(ReplyModel):
    id: str
    region: _Named


class _Countries(RootModel[tuple[_Paging, list[_Country]]]):
    pass


class _Concept(ReplyModel):
    variable: list[_Named]


class _Concepts(ReplyModel):
    concept: list[_Concept]


class _Variables(_Paging):
    source: list[_Concepts]


class _Variable(_Named):
    concept: str


class _DebtCell(ReplyModel):
    variable: list[_Variable]
    value: float | None = None

    def along(self, concept: str) -> _Variable:
        """The order of the variables is not fixed."""
        for variable in self.variable:
            if variable.concept.lower() == concept:
                return variable
        raise DownloadError(f"the reply has a row without its {concept}")


class _DebtCells(ReplyModel):
    data: list[_DebtCell]


class _DebtPage(_Paging):
    lastupdated: str
    source: _DebtCells


@dataclass(frozen=True, kw_only=True)
class DebtStatistics:
    client: Client
    url: str

    def debtors(self) -> list[str]:
        """The countries' codes, without regions and income groups."""
        listed = self._all("country", lambda content: parsed(_Countries, content).root)
        countries = {each.id for each in listed if each.region.value.strip() != "Aggregates"}
        if debtors := sorted(countries.intersection(self._variables("country"))):
            return debtors
        raise DownloadError("the reply listed no debtors")

    def years(self, first: int, last: int) -> list[str]:
        listed = set(self._variables("time"))
        if years := [name for year in range(first, last + 1) if (name := f"YR{year}") in listed]:
            return years
        raise DownloadError(f"the reply listed no year from {first} to {last}")

    def last_updated(self, debtor: str, year: str) -> str:
        url = f"{self.url}/{_cube(debtor, LOAN_SERIES[:1], 'WLD', [year])}"
        return self.client.get(url, {"format": "json"}, _DebtPage.of).lastupdated

    def loans(self, debtor: str, years: Sequence[str], release: str) -> bytes:
        """One debtor's loans in the template, summed over the kinds of debt."""

        def page(content: bytes) -> tuple[_Paging, list[_DebtCell]]:
            reply = _DebtPage.of(content)
            if reply.lastupdated != release:
                raise DownloadError("a new release appeared during the download")
            return reply, reply.source.data

        cells = self._all(_cube(debtor, LOAN_SERIES, "all", years), page)
        require_all(len({tuple(each.id for each in cell.variable) for cell in cells}), len(cells))
        return as_csv(LOANS_HEADER, _summed(cells))

    def _variables(self, concept: str) -> list[str]:
        def page(content: bytes) -> tuple[_Paging, list[str]]:
            reply = _Variables.of(content)
            concepts = [concept for source in reply.source for concept in source.concept]
            return reply, [variable.id for each in concepts for variable in each.variable]

        return self._all(f"sources/6/{concept}", page)

    def _all(self, path: str, page: Callable[[bytes], tuple[_Paging, list[T]]]) -> list[T]:
        items: list[T] = []
        for number in count(1):
            query: Query = {"format": "json", "per_page": ROWS_A_PAGE, "page": number}
            paging, more = self.client.get(f"{self.url}/{path}", query, page)
            items += more
            if not more or number >= paging.pages:
                break
        require_all(len(items), paging.total)
        return items


def _cube(debtor: str, series: Sequence[str], creditors: str, years: Sequence[str]) -> str:
    return (
        f"sources/6/country/{debtor}/series/{';'.join(series)}"
        f"/counterpart-area/{creditors}/time/{';'.join(years)}"
    )


def _summed(cells: Sequence[_DebtCell]) -> list[tuple[str, str, str, float]]:
    amounts: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for cell in cells:
        if cell.value and (creditor := cell.along("counterpart-area")).id not in POOLED_CREDITORS:
            year = cell.along("time").id.removeprefix("YR")
            key = year, creditor.value.strip(), cell.along("country").value.strip()
            amounts[key].append(cell.value)
    totals = [(*key, fsum(parts)) for key, parts in sorted(amounts.items())]
    return [row for row in totals if row[-1] > 0]
