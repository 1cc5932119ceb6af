"""The World Bank's International Debt Statistics: what each country owes to each creditor."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from math import fsum
from typing import TypeVar

from pydantic import RootModel

from monitor.ingest.publishers.client import Client, Query
from monitor.ingest.publishers.replies import DownloadError, Shape, as_csv, parsed, require_all

T = TypeVar("T")

LOANS_HEADER = ("period", "lender", "borrower", "amount")
ROWS_A_PAGE = 30_000
# Public debt to bilateral and multilateral creditors, commercial banks and other private ones.
LOAN_SERIES = ("DT.DOD.BLAT.CD", "DT.DOD.MLAT.CD", "DT.DOD.PCBK.CD", "DT.DOD.PROP.CD")
# The world, bondholders, multiple lenders, and the "other" bilateral, multilateral and multiple.
POOLED_CREDITORS = {"WLD", "BND", "994", "OBL", "OTM", "FCW"}


class Paging(Shape):
    pages: int
    total: int


class Named(Shape):
    id: str
    value: str


class Country(Shape):
    id: str
    region: Named


class Countries(RootModel[tuple[Paging, list[Country]]]):
    pass


class Concept(Shape):
    variable: list[Named]


class Concepts(Shape):
    concept: list[Concept]


class Variables(Paging):
    source: list[Concepts]


class Variable(Named):
    concept: str


class Cell(Shape):
    variable: list[Variable]
    value: float | None = None

    def along(self, concept: str) -> Variable:
        """The order of the variables is not fixed."""
        for variable in self.variable:
            if variable.concept.lower() == concept:
                return variable
        raise DownloadError(f"the reply has a row without its {concept}")


class Cells(Shape):
    data: list[Cell]


class Data(Paging):
    lastupdated: str
    source: Cells


@dataclass(frozen=True, kw_only=True)
class DebtStatistics:
    client: Client
    url: str

    def debtors(self) -> list[str]:
        """The countries' codes, without regions and income groups."""
        listed = self._all("country", lambda content: parsed(Countries, content).root)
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
        return self.client.get(url, {"format": "json"}, Data.of).lastupdated

    def loans(self, debtor: str, years: Sequence[str], edition: str) -> bytes:
        """One debtor's loans in the template, summed over the kinds of debt."""

        def page(content: bytes) -> tuple[Paging, list[Cell]]:
            reply = Data.of(content)
            if reply.lastupdated != edition:
                raise DownloadError("a new edition appeared during the download")
            return reply, reply.source.data

        cells = self._all(_cube(debtor, LOAN_SERIES, "all", years), page)
        require_all(len({tuple(each.id for each in cell.variable) for cell in cells}), len(cells))
        return as_csv(LOANS_HEADER, _summed(cells))

    def _variables(self, concept: str) -> list[str]:
        def page(content: bytes) -> tuple[Paging, list[str]]:
            reply = Variables.of(content)
            concepts = [concept for source in reply.source for concept in source.concept]
            return reply, [variable.id for each in concepts for variable in each.variable]

        return self._all(f"sources/6/{concept}", page)

    def _all(self, path: str, page: Callable[[bytes], tuple[Paging, list[T]]]) -> list[T]:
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


def _summed(cells: Sequence[Cell]) -> list[tuple[str, str, str, float]]:
    amounts: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for cell in cells:
        if cell.value and (creditor := cell.along("counterpart-area")).id not in POOLED_CREDITORS:
            year = cell.along("time").id.removeprefix("YR")
            key = year, creditor.value.strip(), cell.along("country").value.strip()
            amounts[key].append(cell.value)
    totals = [(*key, fsum(parts)) for key, parts in sorted(amounts.items())]
    return [row for row in totals if row[-1] > 0]
