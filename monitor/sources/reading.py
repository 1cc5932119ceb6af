"""The one way in for every file: `read`."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath

import pyarrow as pa

from monitor.errors import InputError
from monitor.kinds import COMPANIONS, Kind
from monitor.sources.cells.header import Account, Header
from monitor.sources.cells.names import tidy
from monitor.sources.cells.table import some
from monitor.sources.checks import checked
from monitor.sources.formats.files import Member, members, sheets_of
from monitor.sources.formats.sheet import MAX_COLUMNS, refuse_past
from monitor.sources.joining import Place, among_sheets, joined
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
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError, either, proposal
from monitor.sources.unknown import unknown_header

__all__ = ["ReadResult", "naming", "read"]

DOCUMENT = re.compile(r"(readme|licen[cs]e).*|.*\.(pdf|md|docx?)", re.IGNORECASE)
DEFAULTS = ReadOptions()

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
        replace(balance_sheets.TEMPLATE, recognises=lambda h: not accounts.BALANCE_SHEETS.fits(h)),
    ),
    Kind.MERGERS: (lists.MERGERS,),
    Kind.FAILURES: (lists.FDIC_FAILURES, lists.FAILURES),
    Kind.ENTITIES: (lists.ENTITIES,),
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
            result = _read_parts(path, kind, options, confidential)
            return checked(result, kind, options, confidential)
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
    failures: list[InputError] = []
    for sheets in sheets_of(member, options):
        first = Header(
            sheet=sheets[0], row=0, file_stem=stem, options=options, confidential=confidential
        )
        ways = [_possible_headers(replace(first, sheet=sheet)) for sheet in sheets]
        place = Place(member.place, sheets[0].name)
        try:
            with naming(str(Place("", place.sheet)), confidential=confidential):
                if found := _recognised(ways, kind):
                    fitting[place], parts[place] = found, _read_sheet(*found)
                elif any(ways):
                    unfit += chain(*ways)
                    skipped.append(f"left out {place}, which has no header for {kind}")
        except InputError as error:
            failures.append(error)
    if failures:
        raise among_sheets(failures[0], parts)
    if not parts:
        raise unknown_header(unfit, kind, LAYOUTS[kind])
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
    account.understood[:0] = f"layout: {layout.name}", f"format: {header.sheet.description}"
    return ReadResult.of(frame, account)


def _possible_headers(first: Header) -> list[Header]:
    head = first.sheet.head
    refuse_past(MAX_COLUMNS, max(map(len, head), default=0), "columns")
    rows = (
        at for at, row in enumerate(head) if LETTER.search("".join(row)) or (not at and any(row))
    )
    return [replace(first, row=row) for row in rows]


def _recognised(ways: list[list[Header]], kind: Kind) -> tuple[Layout, Header] | None:
    """Of the layouts that fit, the one that needs most columns, with its header.

    Args:
        ways: A sheet's possible headers under each separator, the likeliest first.
        kind: What it holds.

    Raises:
        UndeclaredError: If two layouts fit equally well.
    """
    ways = [[row for row in rows if row.has(*row.options.columns)] for rows in ways]
    for count in sorted({len(layout.needs) for layout in LAYOUTS[kind]}, reverse=True):
        for rows in filter(None, ways):
            fitting = [
                (layout, header)
                for layout in LAYOUTS[kind]
                if len(layout.needs) == count and rows[0].options.layout in (None, layout.name)
                if (header := layout.header_among(rows))
            ]
            if len(fitting) > 1:
                names = [layout.name for layout, _ in fitting]
                cause = f"the file may be laid out as {' or as '.join(map(repr, names))}"
                raise UndeclaredError(cause, *either("layout", *names))
            if fitting:
                return fitting[0]
    return None


def _refuse_unknown_names(kind: Kind, options: ReadOptions) -> None:
    """An option that leads nowhere is an error."""
    if options.layout not in (None, *(names := [layout.name for layout in LAYOUTS[kind]])):
        raise InputError(f"{kind} have no layout {options.layout!r}; there are {some(names)}")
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
