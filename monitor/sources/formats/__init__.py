"""From bytes to sheets of cells: delimited text, workbooks, Parquet and FR Y-9C bulk files."""

import codecs
import io
import re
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
SAVE = "save the table as CSV, Excel or Parquet"
UNPACK = "unpack it, or pack it as .zip or .gz"
# What a file is and what to do with it, by how it starts.
UNSUPPORTED = {
    rb"(?i)\s*<(!doctype|html|head|body|table)": (
        f"a web page, not data: download the file again or, if it shows the data, {SAVE}"
    ),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": f"a Stata file: {SAVE}",
    rb"\s*<\?xml": f"XML: {SAVE}",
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
    content = member.stream.read(limits.MAX_JSON_BYTES + 1)
    limits.refuse_past(limits.MAX_JSON_BYTES, len(content), "bytes of JSON")
    return io.BytesIO(series_template(content, member.stem))
