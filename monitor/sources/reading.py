"""The one way in for every file: `read`."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePosixPath

import pyarrow as pa

from monitor.errors import InputError
from monitor.kinds import COMPANIONS, Kind
from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import Account, Header
from monitor.sources.cells.names import tidy
from monitor.sources.cells.numbers import is_number
from monitor.sources.cells.table import listed, shown
from monitor.sources.formats.files import Member, members, sheets_of
from monitor.sources.formats.sheet import MAX_COLUMNS, Sheet, refuse_past
from monitor.sources.joining import Place, joined
from monitor.sources.layouts import (
    Layout,
    ReadResult,
    accounts,
    balance_sheets,
    fdic,
    lists,
    loans,
    prices,
    series,
    y9c,
)
from monitor.sources.layouts.wide import period_columns
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError, proposal

__all__ = ["ReadResult", "naming", "read"]

DOCUMENT = re.compile(r"(readme|licen[cs]e).*|.*\.(pdf|md|docx?)", re.IGNORECASE)
DEFAULTS = ReadOptions()

# The first that fits is taken, so the most particular come first.
LAYOUTS: dict[Kind, tuple[Layout, ...]] = {
    Kind.SERIES: series.LAYOUTS,
    Kind.LOANS: loans.LAYOUTS,
    Kind.PRICES: prices.LAYOUTS,
    Kind.SECTORS: (lists.SECTORS,),
    Kind.BALANCE_SHEETS: (
        accounts.BALANCE_SHEETS,
        y9c.BULK,
        y9c.SINGLE,
        fdic.FINANCIALS,
        balance_sheets.TEMPLATE,
    ),
    Kind.MERGERS: (lists.MERGERS,),
    Kind.FAILURES: (lists.FDIC_FAILURES, lists.FAILURES),
    Kind.ENTITIES: (lists.ENTITIES,),
}
# The sets of columns that a message asks for when no layout fits.
EXPECTED = {
    Kind.SERIES: (series.TEMPLATE.needs, ("period", *series.ANSWERS)),
    Kind.LOANS: (loans.TEMPLATE.needs,),
    Kind.PRICES: (("date", "close"),),
    Kind.BALANCE_SHEETS: (balance_sheets.TEMPLATE.needs, fdic.FINANCIALS.needs, y9c.BULK.needs),
}
NAME_COLUMNS = ("series", "period", "lender", "borrower", "bank", "ticker", "item")
PLAIN_SHEET = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|planilha) ?\d+|(19|20)\d\d")
LETTER = re.compile(r"[^\W\d]")


def read(
    path: Path, kind: Kind, options: ReadOptions = DEFAULTS, *, confidential: bool = False
) -> ReadResult:
    """Read delimited text, a workbook or Parquet, plain or in a .gz or .zip.

    Args:
        path: The file. Its content tells the format and the layout.
        kind: What it holds.
        options: What the file itself does not settle.
        confidential: If true, errors and notes give rows and columns but quote no cell, so
            that they can be logged or mailed.

    Returns:
        A frame with the columns `monitor.kinds.COLUMNS[kind]`, how the file was understood,
        and notes on whatever was left out, merged or assumed.

    Raises:
        InputError: Naming the file, the place and the cause.
    """
    with naming(str(path), confidential=confidential):
        _refuse_unknown_names(kind, options)
        try:
            return _read_parts(path, kind, options, confidential)
        except UndeclaredError as error:
            raise InputError(proposal(error, path, options, confidential)) from None


def _read_parts(path: Path, kind: Kind, options: ReadOptions, confidential: bool) -> ReadResult:
    parts: dict[Place, ReadResult] = {}
    skipped: list[str] = []
    for member in members(path):
        if member.place and _is_other_content(member, kind):
            skipped.append(f"left out {member.place}, which does not hold {kind}")
        else:
            with naming(member.place, confidential=confidential):
                parts |= _read_member(member, kind, options, confidential, skipped)
    return joined(parts, kind, skipped)


@contextmanager
def naming(place: str, *, confidential: bool = False) -> Iterator[None]:
    """Put the place before any fault of the input, whichever library meets it."""
    prefix = f"{place}: " if place else ""
    try:
        yield
    except UndeclaredError as error:
        error.args = (f"{prefix}{error}",)
        raise
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error.__cause__
    except MemoryError:
        raise InputError(f"{prefix}too large for this machine's memory: split it") from None
    except (OSError, UnicodeError, NotImplementedError, csv.Error, pa.ArrowException) as error:
        if confidential and not isinstance(error, OSError):  # A parser may quote the row.
            raise InputError(f"{prefix}cannot be read; --dry-run shows why") from None
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{prefix}cannot be read ({cause})") from error


def _is_other_content(member: Member, kind: Kind) -> bool:
    is_companion = member.stem.lower() in COMPANIONS.get(kind, ())
    return is_companion or bool(DOCUMENT.fullmatch(PurePosixPath(member.name).name))


def _read_member(
    member: Member, kind: Kind, options: ReadOptions, confidential: bool, skipped: list[str]
) -> dict[Place, ReadResult]:
    """The result of each sheet that fits a layout."""
    parts: dict[Place, ReadResult] = {}
    fitting: dict[Place, tuple[Layout, Header]] = {}
    unfit: list[Header] = []
    stem = tidy(member.stem)
    for sheets in sheets_of(member, options):
        headers = [
            Header(sheet=sheet, row=row, file_stem=stem, options=options, confidential=confidential)
            for sheet in sheets
            for row in _possible_headers(sheet)
        ]
        place = Place(member.place, sheets[0].name)
        with naming(str(Place("", place.sheet)), confidential=confidential):
            if found := _recognised(headers, kind):
                fitting[place], parts[place] = found, _read_sheet(*found)
            elif headers:
                unfit += headers
                skipped.append(f"left out {place}, which has no header for {kind}")
    if not parts:
        raise _unrecognised(unfit, kind)
    unnamed = [p for p in parts if parts[p].named_after_file and not PLAIN_SHEET.fullmatch(p.sheet)]
    for place in unnamed if kind is Kind.PRICES and len(unnamed) > 1 else ():  # a sheet a stock
        layout, header = fitting[place]
        named = replace(header, file_stem=tidy(place.sheet), account=Account())
        parts[place] = _read_sheet(layout, named)
    return parts


def _read_sheet(layout: Layout, header: Header) -> ReadResult:
    frame = layout.read(header)
    account = header.account
    if frame.empty and not account.notes:
        raise header.fault("there are no values under this header")
    opening = (f"layout: {layout.name}", f"format: {header.sheet.description}")
    return ReadResult(
        frame=frame,
        understood=(*opening, f"header: row {header.row + 1}", *account.understood),
        notes=tuple(account.notes),
        lone_date=account.lone_date,
        named_after_file=account.named_after_file,
        left_out=account.left_out,
    )


def _possible_headers(sheet: Sheet) -> list[int]:
    refuse_past(MAX_COLUMNS, max(map(len, sheet.head), default=0), "columns")
    rows = enumerate(sheet.head)
    return [at for at, cells in rows if LETTER.search("".join(cells)) or (not at and any(cells))]


def _recognised(headers: list[Header], kind: Kind) -> tuple[Layout, Header] | None:
    headers = [header for header in headers if header.has(*header.options.columns)]
    pairs = product(LAYOUTS[kind], headers)
    return next(((layout, header) for layout, header in pairs if layout.fits(header)), None)


def _refuse_unknown_names(kind: Kind, options: ReadOptions) -> None:
    """An option that leads nowhere is an error."""
    known = {name for layout in LAYOUTS[kind] for name in (*layout.needs, *layout.optional)}
    for ours, theirs in options.columns.items():
        if ours not in known:
            choice = ", ".join(sorted(name for name in known if name.islower()))
            raise InputError(f"--column {ours}=...: {kind} have no such column; there are {choice}")
        if not isinstance(theirs, str) and len(theirs) > 1 and ours not in NAME_COLUMNS:
            raise InputError(f"`columns` gives several for {ours}: add amounts under `accounts`")
    for ours in options.accounts if kind is not Kind.BALANCE_SHEETS else ():
        if (kind, ours) != (Kind.LOANS, "amount"):
            cause = "formulas give the amounts of balance sheets, and the `amount` of loans"
            raise InputError(f"`accounts.{ours}` has no use: {cause}")
    if options.add_up and kind not in (Kind.LOANS, Kind.BALANCE_SHEETS):
        raise InputError("only loans and balance sheets can be added up")


def _unrecognised(headers: list[Header], kind: Kind) -> InputError:
    """Names the columns missing from the row that comes nearest to a header."""
    if not headers:
        return InputError("the file is empty")
    options = headers[0].options
    expected = EXPECTED.get(kind) or [layout.needs for layout in LAYOUTS[kind][::-1]]
    wanted_sets = (
        dict.fromkeys(name for name in (*needs, *options.columns) if name not in options.accounts)
        for needs in expected
    )
    needs, header = max(
        product(wanted_sets, headers),
        key=lambda pair: (sum(map(pair[1].has, pair[0])), len(pair[1].named) > 1),
    )
    missing = [name for name in needs if not header.has(name)]
    place = f"{Place('', header.sheet.name)}, " if header.sheet.name else ""
    return InputError(f"{place}row {header.row + 1}: {_advice(header, list(needs), missing)}")


def _advice(header: Header, needs: list[str], missing: list[str]) -> str:
    names = [header.names[column] for column in header.named]
    found = len(needs) - len(missing)
    if {"period", "date"} & {*missing} and len(period_columns(header)) > 2:
        return "the periods run across the columns, and here they must run down the rows"
    if not missing:
        return "no dates or values follow this header"
    # What may be a row of data is never quoted: with its amount, it could be a whole loan.
    if found < 2 and any(is_number(name) or is_date(name) for name in names):
        return f"there is no header: put a row of names above the data, such as {','.join(needs)}"
    if len(names) == 1 and len(needs) > 1 and re.search(r"[\s,;^]", names[0]):
        return "the row is one cell: separate the columns by commas, semicolons, tabs or bars"
    if missing == list(series.TEMPLATE.needs):  # Any other column would be a series.
        missing = ["period"]
    wanted = ", ".join(repr("+".join(header.given(name)) or name) for name in missing)
    among = f" among {listed([shown(name) for name in names[:12]], len(names))}"
    if header.confidential and found < max(len(needs) - 1, 1):
        among = ""
    return f"no column {wanted}{among}; if it has another name, give --column {missing[0]}=NAME"
