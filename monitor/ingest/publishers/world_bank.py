"""The World Bank's International Debt Statistics: what each country owes to each creditor.

The debtors are loaded together or not at all, since a part would look like a real movement.
Those that did arrive are kept, so that the next attempt goes on from there.

Checked against its API guides for paths, paging, replies and codes, and other clients for errors as
XML and debtors with no data. No reply is recorded.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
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
    TransientError,
    require_all,
)
from monitor.ingest.publishers.session import DownloadSession, batch_of
from monitor.kinds import Kind
from monitor.sources.formats.replies import ReplyModel, as_csv, parse_reply

T = TypeVar("T")

LOANS_HEADER = ("period", "lender", "borrower", "amount")
ROWS_A_PAGE = 30_000
MOST_MISSING_SHARE = 0.1  # of the debtors; more is a fault of the service, and no lack of data
UNAVAILABLE = "105"
XML_ERROR = re.compile(r'<wb:message id="(?P<id>\d+)" key="(?P<key>[^"]*)"')
JSON_ERROR = re.compile(r'\W*message\W+id\W+(?P<id>\d+)\W+key": ?"(?P<key>[^"]*)"')
# Public debt to bilateral and multilateral creditors, commercial banks and other private ones.
LOAN_SERIES = ("DT.DOD.BLAT.CD", "DT.DOD.MLAT.CD", "DT.DOD.PCBK.CD", "DT.DOD.PROP.CD")
# The world, bondholders, multiple lenders, and the "other" bilateral, multilateral and multiple.
POOLED_CREDITORS = {"WLD", "BND", "994", "OBL", "OTM", "FCW"}


class ReportedError(DownloadError):
    """The service answered one query with an error message of its own."""


def fetch(session: DownloadSession) -> list[Batch]:
    chosen = session.settings.downloads
    service = DebtStatistics(client=session.client, url=chosen.world_bank_url)
    debtors = service.debtors()
    # Later years are listed too, for the payments that will fall due.
    years = service.years(chosen.world_bank_first_year, session.today.year - 1)
    release = service.last_updated(debtors, years[-1])
    rows, missing = [], {}
    for done, debtor in enumerate(debtors):
        advance(done, len(debtors))
        copy = session.copy(debtor, service.url, years[0])
        try:
            if copy.mark().get("release") != release:
                copy.keep(service.loans(debtor, years, release), {"release": release})
        except ReportedError as error:
            missing[debtor] = str(error)
        # An earlier release's debts stay, or the debtor would seem to have repaid them all.
        rows += copy.rows() if copy.mark() else []
    _account_for(missing, len(debtors), session)
    if not rows:
        raise DownloadError("the replies held no loans")
    book = session.copy("all-loans")
    book.keep(as_csv(LOANS_HEADER, rows), {})
    return batch_of([book.path], Kind.LOANS, chosen.world_bank_book)


def _account_for(missing: dict[str, str], debtors: int, session: DownloadSession) -> None:
    """Report the debtors that brought nothing, each of which `missing` gives with its reason."""
    if len(missing) > max(1, MOST_MISSING_SHARE * debtors):
        first = next(iter(missing.items()))
        raise DownloadError(
            f"{len(missing)} of {debtors} debtors brought nothing ({': '.join(first)})"
        )
    for debtor, reason in missing.items():
        session.report.note(f"Nothing new of {debtor}, which keeps any earlier debts: {reason}.")


def _fault_in(content: bytes) -> DownloadError | None:
    """The fault that a reply reports, if any.

    Errors come as XML or JSON, whatever format was asked for, and often with status 200.
    """
    opening = content[:2000].decode(errors="replace")
    if not (report := XML_ERROR.search(opening) or JSON_ERROR.match(opening)):
        return None
    said = f"the reply reports error {report['id']} ({report['key'][:200]})"
    return TransientError(said) if report["id"] == UNAVAILABLE else ReportedError(said)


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


class _Variable(ReplyModel):
    """The row that takes the place of a debtor with no data leaves these empty."""

    id: str | None = None
    value: str | None = None
    concept: str | None = None


class _DebtCell(ReplyModel):
    variable: list[_Variable] | None = None
    value: float | None = None

    def along(self, concept: str) -> tuple[str, str]:
        """The id and name of one variable. Their order is not fixed."""
        for variable in self.variable or []:
            if (variable.concept or "").lower() == concept and variable.id and variable.value:
                return variable.id, variable.value.strip()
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
        listed = self._all("country", lambda content: parse_reply(_Countries, content).root)
        countries = {
            country.id for country in listed if country.region.value.strip() != "Aggregates"
        }
        if debtors := sorted(countries.intersection(self._variables("country"))):
            return debtors
        raise DownloadError("the reply listed no debtors")

    def years(self, first: int, last: int) -> list[str]:
        listed = set(self._variables("time"))
        if years := [name for year in range(first, last + 1) if (name := f"YR{year}") in listed]:
            return years
        raise DownloadError(f"the reply listed no year from {first} to {last}")

    def last_updated(self, debtors: Sequence[str], year: str) -> str:
        """The release's date, which only a reply with data tells."""

        def ask(debtor: str) -> str:
            url = f"{self.url}/{_cube(debtor, LOAN_SERIES[:1], 'WLD', [year])}"
            return self.client.get(url, {"format": "json"}, _DebtPage.of, _fault_in).lastupdated

        for debtor in debtors[:-1]:
            with suppress(ReportedError):
                return ask(debtor)
        return ask(debtors[-1])

    def loans(self, debtor: str, years: Sequence[str], release: str) -> bytes:
        """One debtor's loans in the template, summed over the kinds of debt."""

        def page(content: bytes) -> tuple[_Paging, list[_DebtCell]]:
            reply = _DebtPage.of(content)
            if reply.lastupdated != release:
                raise DownloadError("a new release appeared during the download")
            return reply, reply.source.data

        cells = self._all(_cube(debtor, LOAN_SERIES, "all", years), page)
        places = [tuple(variable.id for variable in cell.variable or []) for cell in cells]
        require_all(len(set(filter(any, places))), sum(map(any, places)))
        if not any(cell.value for cell in cells):
            raise ReportedError("the reply held no values")
        return as_csv(LOANS_HEADER, _sum_by_creditor(cells))

    def _variables(self, concept: str) -> list[str]:
        def page(content: bytes) -> tuple[_Paging, list[str]]:
            reply = _Variables.of(content)
            concepts = [concept for source in reply.source for concept in source.concept]
            return reply, [variable.id for concept in concepts for variable in concept.variable]

        return self._all(f"sources/6/{concept}", page)

    def _all(self, path: str, page: Callable[[bytes], tuple[_Paging, list[T]]]) -> list[T]:
        items: list[T] = []
        for number in count(1):
            query: Query = {"format": "json", "per_page": ROWS_A_PAGE, "page": number}
            paging, more = self.client.get(f"{self.url}/{path}", query, page, _fault_in)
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


def _sum_by_creditor(cells: Sequence[_DebtCell]) -> list[tuple[str, str, str, float]]:
    amounts: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for cell in cells:
        if cell.value and (creditor := cell.along("counterpart-area"))[0] not in POOLED_CREDITORS:
            year = cell.along("time")[0].removeprefix("YR")
            key = year, creditor[1], cell.along("country")[1]
            amounts[key].append(cell.value)
    totals = [(*key, fsum(parts)) for key, parts in sorted(amounts.items())]
    return [row for row in totals if row[-1] > 0]
