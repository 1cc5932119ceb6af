"""From a path to its sheets of cells, whatever the packing and the format."""

import codecs
import gzip
import io
import json
import lzma
import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip, isal_zlib  # inflates 2 to 3 times as fast as zlib

from monitor.errors import InputError
from monitor.sources.formats.delimited import CaretSheet, delimited_sheets
from monitor.sources.formats.replies import series_template
from monitor.sources.formats.sheet import (
    HEAD_ROWS,
    MAX_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_JSON_BYTES,
    MAX_MEMBERS,
    MAX_ROWS,
    MAX_WORKBOOK_MEMORY,
    Body,
    Sheet,
    body_of_rows,
    expansion_limit,
    refuse_past,
)
from monitor.sources.options import ReadOptions

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # Office Open XML, OpenDocument
OTHER_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint file",
    "Index/Document.iwa": "an Apple Numbers file",
}
COPY_BYTES = 2**20
SPOOL_BYTES = 32 * 2**20
DAMAGE = (
    EOFError,
    zlib.error,
    cast("type[Exception]", isal_zlib.error),  # its stub declares an instance
    lzma.LZMAError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
)
EXPANDED = "bytes when expanded"

OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
SAVE = "save the table as CSV, Excel or Parquet"
UNPACK = "unpack it, or pack it as .zip or .gz"
# What a file is and what to do with it, by how it starts.
UNSUPPORTED = {
    rb"(?i)\s*<(!doctype|html|head|body|table)": (
        f"a web page, not data: download the file again or, if it shows the data, {SAVE}"
    ),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": f"a Stata file: {SAVE}",
    rb"\s*<(\?xml|[\w:]+\s+xmlns)": f"XML or XBRL: {SAVE}",
    rb"\s*\{.*\}\r?\n\{": f"JSON Lines: {SAVE}",
    rb"version https://git-lfs": "a Git LFS pointer, not the data: fetch it with `git lfs pull`",
    rb"(?s)[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0": f"a dBase file: {SAVE}",
    rb"\s*\[\s*[\[{]": f"a JSON list: {SAVE}",
    rb"%PDF": f"a PDF: {SAVE}",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file: {SAVE}",
    rb"\$FL[23]": f"an SPSS file: {SAVE}",
    rb"RD[XA][23]\n|X\n\0\0\0": f"an R file: {SAVE}",
    rb"MATLAB \d": f"a MATLAB file: {SAVE}",
    rb"\x89HDF": f"an HDF5 file: {SAVE}",
    rb"ARROW1\0|FEA1\0": f"a Feather file: {SAVE}",
    rb"\x80[\x02-\x05]": f"a Python pickle: {SAVE}",
    rb"SQLite format 3|\0\x01\0\0Standard (Jet|ACE)": f"a database: {SAVE}",
    rb"\x89PNG|\xff\xd8\xff": f"a picture: {SAVE}",
    rb"7z\xbc\xaf": f"a 7-Zip archive: {UNPACK}",
    rb"Rar!\x1a": f"a RAR archive: {UNPACK}",
    rb"BZh\d1AY": f"a bzip2 archive: {UNPACK}",
    rb"\xfd7zXZ": f"an xz archive: {UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard archive: {UNPACK}",
    rb"(?s).{256}\0ustar": "a tar archive: unpack it, or pack it as .zip",
    GZIP_MAGIC: "an archive within an archive: unpack it first",
}

CALENDAR_PERIODS = ("period[Y-DEC]", "period[A-DEC]", "period[Q-DEC]", "period[M]")


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    stream: IO[bytes]
    place: str = ""  # how messages name it within an archive

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem


def members(path: Path) -> Iterator[Member]:
    """The file itself, or what it packs.

    Each is open until the next is asked for. The content tells the format, not the name.
    """
    with path.open("rb") as stream:
        size = path.stat().st_size
        refuse_past(MAX_BYTES, size, "bytes")
        limit = expansion_limit(size)
        try:
            yield from _unpack(path, stream, limit)
        except DAMAGE as error:
            raise InputError(f"the archive is damaged or cut short ({error})") from error


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _unpack(path: Path, stream: IO[bytes], limit: int) -> Iterator[Member]:
    magic = peek(stream, 4)
    if magic.startswith(GZIP_MAGIC):
        name = path.stem if path.suffix.lower() == ".gz" else path.name
        with _expand(igzip.IGzipFile(fileobj=stream), limit) as content:
            yield Member(name=name, stream=content)
    elif magic == ZIP_MAGIC:
        yield from _unzip(path, stream, limit)
    else:
        yield Member(name=path.name, stream=stream)


def _unzip(path: Path, stream: IO[bytes], limit: int) -> Iterator[Member]:
    archive = zipfile.ZipFile(stream)
    entries = archive.infolist()
    refuse_past(MAX_MEMBERS, len(entries), "files in one archive")
    refuse_past(limit, sum(entry.file_size for entry in entries), EXPANDED)
    for part, what in OTHER_DOCUMENTS.items():
        if part in archive.namelist():
            raise InputError(f"this is {what}: {SAVE}")
    if WORKBOOK_PARTS.intersection(archive.namelist()):
        yield Member(name=path.name, stream=stream)
        return
    for entry in filter(_is_visible_file, entries):
        if entry.flag_bits & 1:
            raise InputError(f"{entry.filename} is protected by a password: unpack it first")
        with _expand(archive.open(entry), limit) as content:
            yield Member(name=entry.filename, stream=content, place=entry.filename)


def _is_visible_file(entry: zipfile.ZipInfo) -> bool:
    parts = PurePosixPath(entry.filename).parts
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
    return not is_hidden and not entry.filename.endswith("/")


@contextmanager
def _expand(packed: IO[bytes] | gzip.GzipFile, limit: int) -> Iterator[IO[bytes]]:
    """Expand a member whole, so that its checksum is checked before any row is believed."""
    with packed, SpooledTemporaryFile(SPOOL_BYTES) as content:
        while block := packed.read(COPY_BYTES):
            content.write(block)
            refuse_past(limit, content.tell(), EXPANDED)
        yield content


def sheets_of(member: Member, options: ReadOptions) -> Iterator[list[Sheet]]:
    """For each table in the file, the ways in which it might be read, the likeliest first."""
    start = peek(member.stream, 512)
    opening = start.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    for signature, what in UNSUPPORTED.items():
        if re.match(signature, start.removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"this is {what}")
    if start.startswith((ZIP_MAGIC, OLD_EXCEL_MAGIC)):
        yield from ([sheet] for sheet in workbook_sheets(member.stream, options))
    elif start.startswith(b"PAR1"):
        yield [ParquetSheet(member.stream)]
    elif opening.startswith(b"rssd") and b"^" in opening:
        yield [CaretSheet(member.stream, options)]
    elif opening.startswith(b"{"):
        yield delimited_sheets(_saved_reply(member), ReadOptions(encoding="utf-8"))
    else:
        yield delimited_sheets(member.stream, options)


def _saved_reply(member: Member) -> io.BytesIO:
    """A JSON reply of FRED or the Bank of Japan, in the series template."""
    content = member.stream.read(MAX_JSON_BYTES + 1)
    refuse_past(MAX_JSON_BYTES, len(content), "bytes of JSON")
    return io.BytesIO(series_template(content, member.stem))


class WorkbookSheet(Sheet):
    def __init__(self, name: str, rows: list[list[str]]) -> None:
        filled = (at for at, cells in enumerate(zip(*rows, strict=True)) if any(cells))
        if margin := next(filled, 0):  # Layouts look for the dates in the first column.
            rows = [row[margin:] for row in rows]
        self.name, self._rows = name, rows
        self.head = rows[:HEAD_ROWS]
        self.description = f"workbook, sheet {name!r}"

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        return body_of_rows(self._rows[start:], columns, range(start + 1, len(self._rows) + 1))


def workbook_sheets(stream: IO[bytes], options: ReadOptions) -> list[Sheet]:
    """The sheet that the options name, or else every visible one.

    The parser lays a sheet out as a full rectangle, so one stray cell can cost gigabytes, and
    it aborts when memory runs out. So it runs in a process of its own, under a cap on memory.
    """
    mark = "," if options.decimal == "comma" else "."
    arguments = [str(MAX_WORKBOOK_MEMORY), mark, options.sheet or ""]
    command = [sys.executable, "-P", "-m", "monitor.sources.workbook_process", *arguments]
    stream.seek(0)
    done = subprocess.run(command, input=stream.read(), capture_output=True, check=False)
    if done.returncode:
        raise InputError(
            f"the workbook is damaged, or needs more than {MAX_WORKBOOK_MEMORY // 2**30} "
            "GiB, which is the limit: delete cells far from the table, or save it as CSV"
        )
    reply = json.loads(done.stdout)
    if "error" in reply:
        raise InputError(reply["error"])
    return [WorkbookSheet(name, rows) for name, rows in reply["sheets"].items()]


class ParquetSheet(Sheet):
    description = "Parquet"

    def __init__(self, stream: IO[bytes]) -> None:
        metadata = pq.read_metadata(stream)
        refuse_past(MAX_ROWS, metadata.num_rows, "rows")
        refuse_past(MAX_COLUMNS, metadata.num_columns, "columns")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        expanded = sum(group.total_byte_size for group in groups)
        limit = expansion_limit(stream.seek(0, 2))
        refuse_past(limit, expanded, "bytes when expanded")
        schema = metadata.schema.to_arrow_schema()
        fields = [field for field in schema if not field.type.num_fields]
        self._pandas_types = _pandas_types(schema)
        self._names = sorted((field.name for field in fields), key=lambda n: bool(_column_title(n)))
        self._file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=self._names)
        self.head = [[_column_title(name) for name in self._names], *self._first_row()]

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        count = self._file.metadata.num_rows
        refuse_past(MAX_CELLS, count * len(columns), "cells")
        names = [self._names[column] for column in columns]
        table = self._file.read(list(dict.fromkeys(names)), use_threads=False)
        cells = [self._cells(table, name).slice(start - 1) for name in names]
        return Body(cells, np.arange(start, count + 1, dtype=np.int32))

    def _first_row(self) -> list[list[str]]:
        for batch in self._file.iter_batches(1, columns=self._names, use_threads=False):
            row = pa.Table.from_batches([batch])
            return [[self._cells(row, n).cast(pa.string())[0].as_py() or "" for n in self._names]]
        return []

    def _cells(self, table: pa.Table, name: str) -> pa.ChunkedArray:
        """A column's cells, with labels for pandas' periods, which it stores as counts."""
        cells, kind = table[name], self._pandas_types.get(name, "")
        if not kind.startswith("period["):
            return cells
        counts = np.asarray(cells.cast(pa.int64()).fill_null(np.iinfo(np.int64).min))
        codes, periods = pd.PeriodIndex.from_ordinals(counts, freq=kind[7:-1]).factorize()
        if kind not in CALENDAR_PERIODS:  # Fiscal years and weeks go by their last day.
            periods = pd.PeriodIndex(periods).asfreq("D", "END")
        labels = pa.array(periods.astype(str).tolist(), pa.string())
        return pa.chunked_array([labels.take(pa.array(codes, mask=codes < 0))])


def _pandas_types(schema: pa.Schema) -> dict[str, str]:
    try:
        columns = (schema.pandas_metadata or {}).get("columns", [])
        return {column["field_name"]: str(column["numpy_type"]) for column in columns}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("the Parquet file's description of its columns is damaged") from error


def _column_title(name: str) -> str:
    """A column's title: none for an unnamed index of pandas, which goes first as in CSV."""
    return "" if name.startswith("__index_level_") else name
