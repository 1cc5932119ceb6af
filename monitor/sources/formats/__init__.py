"""From bytes to sheets of cells: delimited text, workbooks, Parquet and FR Y-9C bulk files."""

import io
from collections.abc import Iterator

from monitor.errors import InputError
from monitor.sources import limits
from monitor.sources.formats.archives import GZIP_MAGIC, ZIP_MAGIC, Member, peek
from monitor.sources.formats.caret import CaretSheet
from monitor.sources.formats.delimited import delimited_sheets
from monitor.sources.formats.replies import series_template
from monitor.sources.formats.sheet import Sheet
from monitor.sources.formats.tables import ParquetSheet, workbook_sheets
from monitor.sources.options import ReadOptions

OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"
NOT_TABLES = {
    (b"<!doctype", b"<html", b"<head", b"<body"): "a web page, not data: download the file again",
    (b"<?xml",): "XML: save it as CSV, Excel or Parquet",
    (b"%pdf",): "a PDF: save the table as CSV, Excel or Parquet",
    (GZIP_MAGIC,): "an archive within an archive: unpack it first",
}


def sheets_of(member: Member, options: ReadOptions) -> Iterator[list[Sheet]]:
    """For each table in the file, the ways in which it might be read, the likeliest first."""
    start = peek(member.stream, 512)
    opening = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    _refuse_other_content(opening)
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
    content = member.stream.read(limits.MAX_JSON_BYTES + 1)
    limits.refuse_past(limits.MAX_JSON_BYTES, len(content), "bytes of JSON")
    return io.BytesIO(series_template(content, member.stem))


def _refuse_other_content(opening: bytes) -> None:
    for signs, what in NOT_TABLES.items():
        if opening.startswith(signs):
            raise InputError(f"this is {what}")
