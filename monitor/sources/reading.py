"""The one way in for every file: `read`."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path, PurePosixPath

import pyarrow as pa

from monitor.errors import InputError
from monitor.kinds import COMPANIONS, Kind
from monitor.sources import limits
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import tidy
from monitor.sources.cells.table import listed, shown
from monitor.sources.formats import sheets_of
from monitor.sources.formats.archives import Member, members
from monitor.sources.formats.sheet import Sheet
from monitor.sources.joining import joined
from monitor.sources.layouts import balance_sheets, fdic, lists, loans, prices, series, y9c
from monitor.sources.layouts.layout import Layout, ReadResult
from monitor.sources.options import ReadOptions

__all__ = ["ReadResult", "naming", "read"]

DOCUMENT = re.compile(r"(readme|licen[cs]e).*|.*\.(pdf|md|docx?)", re.IGNORECASE)
DEFAULTS = ReadOptions()

# The first that fits is taken, so the most particular come first.
LAYOUTS: dict[Kind, tuple[Layout, ...]] = {
    Kind.SERIES: (
        series.ECB_REPLY,
        series.LONG,
        series.ANSWER_COUNTS,
        series.ECB_PORTAL,
        series.ECB_WAREHOUSE,
        series.BANK_OF_JAPAN,
        series.YEAR_AND_QUARTER,
        series.SINGLE,
        series.WIDE,
        series.WIDE_UNNAMED,
    ),
    Kind.LOANS: (loans.LONG, loans.WIDE),
    Kind.PRICES: prices.LAYOUTS,
    Kind.SECTORS: (lists.SECTORS,),
    Kind.BALANCE_SHEETS: (y9c.BULK, y9c.SINGLE, fdic.FINANCIALS, balance_sheets.TEMPLATE),
    Kind.MERGERS: (lists.MERGERS,),
}
# The sets of columns that a message asks for when no layout fits.
EXPECTED = {
    Kind.SERIES: (series.LONG.needs, series.ANSWER_COUNTS.needs),
    Kind.LOANS: (loans.LONG.needs,),
    Kind.PRICES: (("date", "close"),),
}
LETTER = re.compile(r"[^\W\d]")


def read(path: Path, kind: Kind, options: ReadOptions = DEFAULTS) -> ReadResult:
    """Read text, a workbook or Parquet, plain or in a .gz or .zip.

    Raises InputError, naming the file, the place and the cause.
    """
    with naming(str(path)):
        refuse_unknown_columns(kind, options)
        parts: dict[str, ReadResult] = {}
        skipped: list[str] = []
        for member in members(path):
            if member.place and _is_other_content(member, kind):
                skipped.append(f"left out {member.place}, which does not hold {kind}")
            else:
                with naming(member.place):
                    parts |= _read_member(member, kind, options, skipped)
        return joined(parts, kind, skipped)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the place before any fault of the input, whichever library meets it."""
    prefix = f"{place}: " if place else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error.__cause__
    except MemoryError:
        raise InputError(f"{prefix}too large for this machine's memory: split it") from None
    except (OSError, UnicodeError, NotImplementedError, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{prefix}cannot be read ({cause})") from error


def _is_other_content(member: Member, kind: Kind) -> bool:
    is_companion = member.stem.lower() == COMPANIONS.get(kind)
    return is_companion or bool(DOCUMENT.fullmatch(PurePosixPath(member.name).name))


def _read_member(
    member: Member, kind: Kind, options: ReadOptions, skipped: list[str]
) -> dict[str, ReadResult]:
    """A reading of each sheet that fits a layout, by its place."""
    parts: dict[str, ReadResult] = {}
    unfit: list[Header] = []
    for sheets in sheets_of(member, options):
        headers = headers_of(sheets, tidy(member.stem), options)
        sheet = f"sheet {sheets[0].name!r}" if sheets[0].name else ""
        place = ", ".join(filter(None, (member.place, sheet)))
        with naming(sheet):
            if found := recognised(headers, kind):
                parts[place] = _read_sheet(*found)
            elif headers:
                unfit += headers
                skipped.append(f"left out {place}, which has no header for {kind}")
    if not parts:
        raise unrecognised(unfit, kind)
    return parts


def _read_sheet(layout: Layout, header: Header) -> ReadResult:
    frame = layout.read(header)
    account = header.account
    if frame.empty and not account.notes:
        raise header.fault("there are no values under this header")
    opening = (f"layout: {layout.name}", f"format: {header.sheet.description}")
    understood = (*opening, f"header: row {header.row + 1}", *account.understood)
    notes = tuple(account.notes)
    return ReadResult(frame=frame, understood=understood, notes=notes, lone_date=account.lone_date)


def headers_of(sheets: list[Sheet], file_stem: str, options: ReadOptions) -> list[Header]:
    """Every row that could be the header."""
    headers = []
    for sheet in sheets:
        limits.refuse_past(limits.MAX_COLUMNS, max(map(len, sheet.head), default=0), "columns")
        headers += [
            Header(sheet=sheet, row=row, file_stem=file_stem, options=options)
            for row, cells in enumerate(sheet.head)
            if LETTER.search("".join(cells)) or (not row and any(cells))
        ]
    return headers


def recognised(headers: list[Header], kind: Kind) -> tuple[Layout, Header] | None:
    headers = [header for header in headers if header.has(*header.options.columns)]
    pairs = product(LAYOUTS[kind], headers)
    return next(((layout, header) for layout, header in pairs if layout.fits(header)), None)


def refuse_unknown_columns(kind: Kind, options: ReadOptions) -> None:
    known = {name for layout in LAYOUTS[kind] for name in (*layout.needs, *layout.optional)}
    for ours in options.columns.keys() - known:
        choice = ", ".join(sorted(name for name in known if name.islower()))
        raise InputError(f"--column {ours}=...: {kind} have no such column; there are {choice}")


def unrecognised(headers: list[Header], kind: Kind) -> InputError:
    """Names the columns missing from the row that comes nearest to a header."""
    if not headers:
        return InputError("the file is empty")
    given = headers[0].options.columns
    expected = EXPECTED.get(kind) or [layout.needs for layout in LAYOUTS[kind][::-1]]
    header, needs = max(
        ((header, (*needs, *given)) for header in headers for needs in expected),
        key=lambda pair: (sum(map(pair[0].has, pair[1])), len(pair[0].named) > 1),
    )
    missing = list(dict.fromkeys(name for name in needs if not header.has(name)))
    found = listed([shown(header.names[at]) for at in header.named[:12]], len(header.named))
    place = f"sheet {header.sheet.name!r}, " if header.sheet.name else ""
    wanted = ", ".join(repr(given.get(name, name)) for name in missing)
    return InputError(
        f"{place}row {header.row + 1}: no column {wanted} among {found}; "
        f"if it has another name, give --column {missing[0]}=NAME"
    )
