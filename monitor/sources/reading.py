"""The one way in for every file: `read`."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pyarrow as pa

from monitor.errors import InputError
from monitor.kinds import COMPANIONS, Kind
from monitor.sources.archives import Member, members
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import tidy
from monitor.sources.formats import sheets_of
from monitor.sources.joining import joined
from monitor.sources.layouts.layout import Layout, ReadResult
from monitor.sources.options import ReadOptions
from monitor.sources.recognition import (
    headers_of,
    recognised,
    refuse_unknown_columns,
    unrecognised,
)

__all__ = ["ReadResult", "naming", "read"]

DOCUMENT = re.compile(r"(readme|licen[cs]e).*|.*\.(pdf|md|docx?)", re.IGNORECASE)
DEFAULTS = ReadOptions()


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
