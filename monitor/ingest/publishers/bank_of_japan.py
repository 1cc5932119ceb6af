"""The Bank of Japan's time-series service. It reports most faults within a reply of status 200."""

from collections.abc import Iterator

from monitor.core import periods
from monitor.ingest.publishers.client import Client
from monitor.ingest.publishers.replies import (
    SERIES_HEADER,
    DownloadError,
    NotFoundError,
    Shape,
    TransientError,
    as_csv,
)

Row = tuple[str, str, float]

# A half or a fiscal year is dated by its last quarter: that of the first, counted from January.
FIRST_HALF_ENDS = {"SEMIANNUAL": 2, "SEMIANNUAL(SEP)": 3}


class Values(Shape):
    SURVEY_DATES: list[int]
    VALUES: list[float | None]


class Series(Shape):
    SERIES_CODE: str
    FREQUENCY: str
    VALUES: Values


class Asked(Shape):
    DB: str


class Page(Shape):
    STATUS: int
    MESSAGEID: str
    MESSAGE: str
    PARAMETER: Asked | None = None
    NEXTPOSITION: int | None = None
    RESULTSET: list[Series] | None = None


def fetch(client: Client, url: str, name: str) -> bytes:
    """One series, named DB'CODE as in the bank's files, in the series template."""
    database, _, code = name.partition("'")
    query = {"db": database, "code": code, "format": "json", "lang": "en"}
    pages = [client.get(f"{url}/getDataCode", query, page_of)]
    position = 1
    while (following := pages[-1].NEXTPOSITION) is not None:
        if following <= position:
            raise DownloadError("the reply's pages do not advance")
        position = following
        pages.append(
            client.get(f"{url}/getDataCode", {**query, "startPosition": position}, page_of)
        )
    return table(pages)


def page_of(content: bytes) -> Page:
    page = Page.of(content)
    if page.STATUS != 200:
        failure = TransientError if page.STATUS >= 500 else DownloadError
        raise failure(f"the reply reports error {page.MESSAGEID} ({page.MESSAGE[:200]})")
    return page


def table(pages: list[Page]) -> bytes:
    if rows := [row for page in pages for row in _rows(page)]:
        return as_csv(SERIES_HEADER, rows)
    raise NotFoundError("the reply held no values")


def _rows(page: Page) -> Iterator[Row]:
    prefix = f"{page.PARAMETER.DB.upper()}'" if page.PARAMETER else ""
    for series in page.RESULTSET or []:
        stamps, values = series.VALUES.SURVEY_DATES, series.VALUES.VALUES
        if len(stamps) != len(values):
            raise DownloadError(f"the reply has {len(stamps)} dates for {len(values)} values")
        for stamp, value in zip(stamps, values, strict=True):
            if value is not None:
                yield prefix + series.SERIES_CODE, _period(str(stamp), series.FREQUENCY), value


def _period(stamp: str, frequency: str) -> str:
    """202402 is February, the second quarter or the second half, as the frequency says."""
    year, part = stamp[:4], int(stamp[4:6] or 0)
    match frequency:
        case "ANNUAL":
            return year
        case "ANNUAL(MAR)":
            return f"{int(year) + 1}Q1"
        case "SEMIANNUAL" | "SEMIANNUAL(SEP)":
            return periods.shift(f"{year}Q{FIRST_HALF_ENDS[frequency]}", 2 * (part - 1))
        case "QUARTERLY":
            return f"{year}Q{part}"
        case "MONTHLY":
            return f"{year}-{part:02}"
    if frequency == "DAILY" or frequency.startswith("WEEKLY"):
        return f"{year}-{part:02}-{stamp[6:]}"
    raise DownloadError(f"the reply has the unknown frequency {frequency[:30]!r}")
