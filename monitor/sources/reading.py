"""The one way in for every file: `read`."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath

import pyarrow as pa

from monitor.errors import InputError
from monitor.kinds import COMPANIONS, Kind
from monitor.sources.cells.dates import date_in_name
from monitor.sources.cells.header import Header, ReadingLog
from monitor.sources.cells.names import tidy
from monitor.sources.cells.table import some
from monitor.sources.checks import run_checks
from monitor.sources.formats.files import Member, members, sheets_of
from monitor.sources.formats.sheet import MAX_COLUMNS, refuse_past
from monitor.sources.joining import Place, among_sheets, join_parts
from monitor.sources.layouts import Layout, Part, ReadResult, lists, loans, parts, prices, series
from monitor.sources.layouts.accounts import names_read
from monitor.sources.layouts.balance_sheets import filings_of, main_tables, may_have_more
from monitor.sources.options import ReadOptions
from monitor.sources.presets import presets_of, with_preset
from monitor.sources.proposals import UndeclaredError, either, entry_of, proposal
from monitor.sources.unknown import unknown_header

__all__ = ["Folder", "ReadResult", "naming", "read"]

DOCUMENT = re.compile(r"(readme|licen[cs]e).*|.*\.(pdf|md|docx?)", re.IGNORECASE)
DEFAULTS = ReadOptions()

LAYOUTS: dict[Kind, tuple[Layout, ...]] = {
    Kind.SERIES: series.LAYOUTS,
    Kind.LOANS: loans.LAYOUTS,
    Kind.PRICES: prices.LAYOUTS,
    Kind.SECTORS: (lists.SECTORS,),
    Kind.BALANCE_SHEETS: parts.LAYOUTS,
    Kind.MERGERS: (lists.MERGERS,),
    Kind.FAILURES: (lists.FDIC_FAILURES, lists.FAILURES),
    Kind.ENTITIES: (lists.ENTITIES,),
}
NAME_COLUMNS = ("series", "period", "lender", "borrower", "bank", "ticker", "item")
PLAIN_SHEET = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|planilha) ?\d+|(19|20)\d\d")
LETTER = re.compile(r"[^\W\d]")


@dataclass(frozen=True)
class Folder:
    """Files that stand together under the same options, and may each hold a part of a filing."""

    paths: Collection[Path]
    _parts: dict[Path, dict[Place, Part]] = field(default_factory=dict)

    def parts_beside(self, path: Path, part: Part, options: ReadOptions) -> dict[Place, Part]:
        """Those of the other files. If this part is dated by its file's name, so must they be."""
        day_of = partial(date_in_name, opens=options.dated_day_after)
        day = "" if part.header.has("period") or options.period else day_of(path.name)
        others = [p for p in self.paths if p != path and day in ("", day_of(p.name))]
        for other in (other for other in others if other not in self._parts):
            self._parts[other] = {}
            with suppress(InputError), naming(""):  # Its own reading reports that.
                tables = _read_tables(other, Kind.BALANCE_SHEETS, options, False, [])
                self._parts[other] = _parts_among(tables)
        return {
            Place(f"{other.name} {place.member}".strip(), place.sheet): beside
            for other in others
            for place, beside in self._parts[other].items()
        }


def read(
    path: Path,
    kind: Kind,
    options: ReadOptions = DEFAULTS,
    *,
    confidential: bool = False,
    folder: Folder | None = None,
) -> ReadResult:
    """Read delimited text, a workbook or Parquet, plain or in a .gz or .zip.

    Args:
        path: The file. Its content tells the format and the layout.
        kind: What it holds.
        options: What the file itself does not settle.
        confidential: If true, errors and notes give rows and columns but quote no cell, so
            that they can be logged or mailed.
        folder: The files beside it, which may hold more of its balance sheets.

    Returns:
        A frame with the columns `monitor.kinds.COLUMNS[kind]`, how the file was understood,
        and notes on whatever was left out, merged or assumed.

    Raises:
        InputError: Naming the file, the place and the cause.
    """
    with naming(str(path), confidential=confidential):
        _refuse_unknown_names(kind, options)
        try:
            result = _read_whole(path, kind, options, confidential, folder or Folder(()))
            return run_checks(result, kind, options, confidential)
        except UndeclaredError as error:
            raise InputError(proposal(error, entry_of(path), options, confidential)) from None


def _read_whole(
    path: Path, kind: Kind, options: ReadOptions, confidential: bool, folder: Folder
) -> ReadResult:
    skipped: list[str] = []
    tables = _read_tables(path, kind, options, confidential, skipped)
    results = {place: table for place, table in tables.items() if isinstance(table, ReadResult)}
    if parts_here := _parts_among(tables):
        first, *more = parts_here.values()
        is_whole = more or not may_have_more(first)
        results = _filings(
            parts_here, {} if is_whole else folder.parts_beside(path, first, options), skipped
        )
    return join_parts(results, kind, skipped)


def _parts_among(tables: dict[Place, ReadResult | Part]) -> dict[Place, Part]:
    return {place: table for place, table in tables.items() if isinstance(table, Part)}


def _read_tables(
    path: Path, kind: Kind, options: ReadOptions, confidential: bool, skipped: list[str]
) -> dict[Place, ReadResult | Part]:
    tables: dict[Place, ReadResult | Part] = {}
    for member in members(path):
        if member.place and _is_other_content(member, kind):
            skipped.append(f"left out {member.place}, which does not hold {kind}")
        else:
            with naming(member.place, confidential=confidential):
                tables |= _read_member(member, kind, options, confidential, skipped)
    return tables


def _filings(
    parts_here: dict[Place, Part], beside: dict[Place, Part], notes: list[str]
) -> dict[Place, ReadResult]:
    """The filings to which a file's tables belong, each joined from all the tables that have it."""
    tables, results = parts_here | beside, {}
    main = main_tables(tables.values())
    others = {str(place): table for place, table in tables.items() if table not in main}
    extra = {place: table for place, table in parts_here.items() if table not in main}
    notes += [
        f"{place}: {note}".lstrip(": ")
        for place, part in extra.items()
        for note in part.header.log.notes
    ]
    for place, part in ((place, table) for place, table in tables.items() if table in main):
        if place in beside:
            periods = [period for table in extra.values() for period in table.periods.categories]
            if not (is_own := part.periods.isin(periods)).any():
                continue
            header = replace(part.header, log=deepcopy(part.header.log))
            part = replace(part, table=replace(part.table, header=header)).where(is_own)
        with naming(str(place)):
            results[place] = ReadResult.of(filings_of(part, others), part.header.log)
    if not results:
        headers = [table.header for table in parts_here.values()]
        if "total_assets" in (options := headers[0].options).accounts:
            names = some(names_read(options, "total_assets"))
            raise InputError(
                f"`accounts.total_assets` names {names}, which no table of its period has"
            )
        raise unknown_header(headers, Kind.BALANCE_SHEETS, ())
    return results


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
) -> dict[Place, ReadResult | Part]:
    """The result of each sheet that fits a layout."""
    tables: dict[Place, ReadResult | Part] = {}
    fitting: dict[Place, tuple[Layout, Header]] = {}
    unfit: list[Header] = []
    stem = tidy(member.stem)
    failures: list[InputError] = []
    for sheets in sheets_of(member, options):
        first = Header(
            sheet=sheets[0], row=0, file_stem=stem, options=options, confidential=confidential
        )
        ways = [_possible_headers(replace(first, sheet=sheet), kind) for sheet in sheets]
        place = Place(member.place, sheets[0].name)
        try:
            with naming(str(Place("", place.sheet)), confidential=confidential):
                if recognised := _recognise_layout(ways, kind):
                    fitting[place], tables[place] = recognised, _read_sheet(*recognised)
                elif any(ways):
                    unfit += chain(*ways)
                    skipped.append(f"left out {place}, which has no header for {kind}")
        except InputError as error:
            failures.append(error)
    if failures:
        raise among_sheets(failures[0], tables)
    if not tables:
        raise unknown_header(unfit, kind, LAYOUTS[kind])
    unnamed = [
        p
        for p, (_, header) in fitting.items()
        if header.log.named_after_file and not PLAIN_SHEET.fullmatch(p.sheet)
    ]
    for place in unnamed if kind is Kind.PRICES and len(unnamed) > 1 else ():  # a sheet a stock
        layout, header = fitting[place]
        named = replace(header, file_stem=tidy(place.sheet), log=ReadingLog())
        tables[place] = _read_sheet(layout, named)
    return tables


def _read_sheet(layout: Layout, header: Header) -> ReadResult | Part:
    frame = layout.read(header)
    log = header.log
    is_empty = (
        not header.rows_below and not len(frame.table) if isinstance(frame, Part) else frame.empty
    )
    if is_empty and not log.notes:
        raise header.fault("there are no values under this header")
    name = f"{layout.name}, preset {preset}" if (preset := header.options.preset) else layout.name
    log.understood[:0] = f"layout: {name}", f"format: {header.sheet.description}"
    return frame if isinstance(frame, Part) else ReadResult.of(frame, log)


def _possible_headers(first: Header, kind: Kind) -> list[Header]:
    head = first.sheet.head
    refuse_past(MAX_COLUMNS, max(map(len, head), default=0), "columns")
    rows = (
        at for at, row in enumerate(head) if LETTER.search("".join(row)) or (not at and any(row))
    )
    return [with_preset(replace(first, row=row), kind) for row in rows]


def _recognise_layout(ways: list[list[Header]], kind: Kind) -> tuple[Layout, Header] | None:
    """Of the layouts that fit, the one that needs most columns, with its header.

    Args:
        ways: A sheet's possible headers under each separator, the likeliest first.
        kind: What it holds.

    Raises:
        UndeclaredError: If two layouts fit equally well.
    """
    if kind is not Kind.BALANCE_SHEETS:  # whose columns may be spread over several tables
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
    """Refuse an option that names a layout, preset, column or account that does not exist."""
    if options.layout not in (None, *(names := [layout.name for layout in LAYOUTS[kind]])):
        raise InputError(f"{kind} have no layout {options.layout!r}; there are {some(names)}")
    if options.preset not in (None, *(names := list(presets_of(kind)))):
        raise InputError(
            f"{kind} have no preset {options.preset!r}; there are {some(names) or 'none'}"
        )
    if options.period and kind is not Kind.BALANCE_SHEETS:
        raise InputError("only balance sheets take their period from an option")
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
