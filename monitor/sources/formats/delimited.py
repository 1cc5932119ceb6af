"""Text with a separator between cells: CSV and its kin, and the Federal Reserve's bulk files.

chardet names the encoding of a CSV file, and pyarrow parses it.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from monitor.errors import InputError
from monitor.sources.formats.sheet import (
    HEAD_ROWS,
    MAX_CELLS,
    MAX_LINE_CHARACTERS,
    MAX_ROWS,
    Body,
    Sheet,
    body_of_cells,
    body_of_rows,
    refuse_long_line,
    refuse_past,
)
from monitor.sources.options import Decimal, ReadOptions

# What Windows and spreadsheets save. Rarer code pages would only win by chance on short names.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp932", "cp949", "gb18030"),
)
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
USUAL_DECIMAL: dict[str, Decimal] = {",": "point", ";": "comma"}
BLOCK_BYTES = 2**21
BLOCK_ROWS = 400  # at least, so that a wide table is not cut into slivers
LONGEST_USUAL_LINE = 40_000
HEAD_BYTES = 2**16  # or the first FEWEST_HEAD_LINES, if those are longer
FEWEST_HEAD_LINES = 12
SCAN_BYTES = 2**18
ASCII = re.compile(rb"(?:[\0-\x7f]{4})*+")  # by fours, which splits no character of UTF-16
FOOTNOTE = re.compile(r"\s*([#*©]|(sources?|notes?|copyright)\b[: ])", re.IGNORECASE)
SURE_DECIMAL_POINT = re.compile(r"-?\d+\.(\d\d?|\d{4,})")  # 1.234 could be a thousand
MOST_REMARKS = 200

RECORD = re.compile(rb"\d+\^\d")
BATCH_RECORDS = 100
CARET = ord("^")


def delimited_sheets(stream: IO[bytes], options: ReadOptions) -> list[Sheet]:
    """The text under each separator that it holds, the one giving the most even rows first."""
    stream.seek(0)
    content = stream.read()
    encoding = options.encoding or _encoding_of(content)
    text = _as_utf8(content, encoding)
    lines = _head_lines(text)
    if not "".join(lines).strip():
        raise InputError("the file is empty")
    present = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    sheets = [DelimitedSheet(text, lines, mark, encoding) for mark in present or [","]]
    for sheet in sheets if not options.encoding and not encoding.startswith("utf") else ():
        sheet.guessed_encoding = encoding
    return sorted(sheets, key=lambda sheet: -_evenness(sheet.head))


class DelimitedSheet(Sheet):
    def __init__(self, text: bytes, lines: list[str], separator: str, encoding: str) -> None:
        self._text, self._separator = text, separator
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        numbered = [(row, reader.line_num) for row in reader]
        line_ends = [0, *accumulate(len(line.encode()) for line in lines)]
        self._row_starts = [0, *(line_ends[count] for _, count in numbered)]
        self._usual_line = min(line_ends[-1] // len(lines), LONGEST_USUAL_LINE)
        self._spaces_quotes = any(f'{separator} "' in line for line in lines)
        self.head = [row for row, _ in numbered]
        self.usual_decimal = USUAL_DECIMAL.get(separator)
        self.description = f"{encoding} text separated by {SEPARATORS[separator]}"

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        try:
            return self._body(start, columns, width, ())
        except pa.ArrowInvalid:  # A row is longer than a block.
            self._refuse_stray_quotes(self._text_from(start), start, width)
            refuse_long_line(BLOCK_BYTES)
            raise

    def numeric_body(
        self, start: int, columns: Sequence[int], width: int, numeric: Collection[int]
    ) -> Body:
        """As `body`, but whole rows of plain numbers are converted as they are parsed."""
        first = [row[at] for row in self.head[start : start + 2] for at in numeric if at < len(row)]
        if any(map(SURE_DECIMAL_POINT.fullmatch, first)):
            with suppress(pa.ArrowInvalid):  # Reading them as text will tell what is there.
                return self._body(start, columns, width, numeric)
        return self.body(start, columns, width)

    def _body(
        self, start: int, columns: Sequence[int], width: int, numeric: Collection[int]
    ) -> Body:
        text = self._text_from(start)
        if not text:
            return body_of_rows([], columns, [])
        lines = _count_lines(text)
        refuse_past(MAX_ROWS, lines, "rows")
        # Rows may end in empty cells that the header lacks.
        lengths = Counter(len(row) for row in self.head[start:] if len(row) >= width)
        fields = lengths.most_common(1)[0][0] if lengths else width
        wanted = [*columns, *range(width, fields)]
        refuse_past(MAX_CELLS, lines * len(wanted), "cells")
        table, uneven = self._parse(text, wanted, fields, numeric)
        if len(table) + len(uneven) < lines or self._ends_within_quotes(text):
            self._refuse_stray_quotes(text, start, width)
        numbers = np.arange(start + 1, start + 1 + len(table) + len(uneven), dtype=np.int32)
        numbers = np.delete(numbers, [number - 1 for number in uneven]) if uneven else numbers
        for spare in table.columns[len(columns) :]:
            if (filled := pc.index(pc.match_substring_regex(spare, r"\S"), True).as_py()) >= 0:
                raise self._too_many_cells(int(numbers[filled]), fields, width)
        body = Body(list(map(self._strip_quotes, table.columns[: len(columns)])), numbers)
        if not uneven:
            return body
        rows = self._usable({start + at: row for at, row in uneven.items()}, columns, width)
        return body.with_rows(body_of_rows(list(rows.values()), columns, list(rows)))

    def _text_from(self, row: int) -> memoryview:
        start = self._row_starts[min(row, len(self.head))]
        return memoryview(self._text)[start : _end_of_data(self._text)]

    def _parse(
        self, text: memoryview, wanted: list[int], fields: int, numeric: Collection[int]
    ) -> tuple[pa.Table, dict[int, str]]:
        """The rows that have so many fields, and the text of the others by their number."""
        uneven: dict[int, str] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven[row.number] = row.text
            return "skip"

        types = {str(at): pa.float64() if at in numeric else pa.string() for at in wanted}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=[str(column) for column in range(fields)],
                block_size=max(BLOCK_BYTES, BLOCK_ROWS * self._usual_line),
                use_threads=bool(numeric),  # With threads, pyarrow does not number the rows.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=b'"' in self._text,
                ignore_empty_lines=False,
                invalid_row_handler=None if numeric else set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(types),
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return table, uneven

    def _strip_quotes(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Strip the quotation marks that pyarrow keeps on a cell that starts with a space."""
        if self._spaces_quotes and cells.type == pa.string():
            return pc.replace_substring_regex(cells, r'^ +"(.*)"$', r"\1")
        return cells

    def _usable(
        self, uneven: dict[int, str], columns: Sequence[int], width: int
    ) -> dict[int, list[str]]:
        """Remarks, and rows that lack or add only cells that do not matter. Others are faults."""
        rows: dict[int, list[str]] = {}
        remarks = 0
        cells = csv.reader(uneven.values(), delimiter=self._separator, skipinitialspace=True)
        for number, row in zip(uneven, cells, strict=False):
            if not "".join(row).strip(" \t\x1a\xa0"):
                continue
            if len(row) != width and remarks < MOST_REMARKS and _is_remark(row):
                remarks += 1
                row = [uneven[number]]
            elif len(row) <= max(columns):
                counts = f"{len(row)} cells under a header of {width}"
                raise InputError(f"row {number}: {counts}: the row, or the file, is cut short")
            elif "".join(row[width:]).strip():
                raise self._too_many_cells(number, len(row), width)
            rows[number] = row
        return rows

    def _too_many_cells(self, number: int, count: int, width: int) -> InputError:
        cause = f"a cell that holds {self._separator!r} needs quotes"
        return InputError(f"row {number}: {count} cells under a header of {width}: {cause}")

    def _quoted_cells(self, text: memoryview | bytes) -> Iterable[re.Match[bytes]]:
        opening = rf'(?<![^\r\n{re.escape(self._separator)}])"'
        return re.finditer(rf'{opening}((?:[^"]++|"")*+)("?)'.encode(), text)

    def _ends_within_quotes(self, text: memoryview) -> bool:
        last_line = bytes(text[-LONGEST_USUAL_LINE:]).splitlines()[-1]
        return any(not cell[2] for cell in self._quoted_cells(last_line))

    def _refuse_stray_quotes(self, text: memoryview, start: int, width: int) -> None:
        """Refuse a cell of several lines that is really rows after a stray quotation mark."""
        breaks_in_cells = 0
        for cell in self._quoted_cells(text):
            breaks = len((cell[1] + b".").splitlines()) - 1
            separators = cell[1].count(self._separator.encode())
            if not cell[2] or separators >= (width - 1) * breaks > 0:
                row = start + _count_lines(text[: cell.start() + 1]) - breaks_in_cells
                raise InputError(f"row {row}: a quotation mark is never closed")
            breaks_in_cells += breaks


def _encoding_of(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:  # UTF-16 and binary files have zero bytes
        return "utf-8"
    # chardet weighs only the start of its input, and plain ASCII there would tell it nothing.
    plain = None if content.isascii() else ASCII.match(content)
    telling = content[plain.end() :] if plain else content[:1024]
    guess = chardet.detect(
        telling, max_bytes=len(content) + 1, include_encodings=ENCODINGS, compat_names=False
    )
    if guess["encoding"] is None:
        raise InputError(
            "this is no workbook, Parquet file or text: save the table as CSV or, if it is text "
            "in a rare encoding, name that with --encoding"
        )
    return guess["encoding"]


def _as_utf8(content: bytes, encoding: str) -> bytes:
    if encoding == "utf-8" and content.isascii():
        return content
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding") from None
    except UnicodeDecodeError as error:
        row = _count_lines(memoryview(content)[: error.start + 1])
        raise InputError(
            f"row {row}: the text is not {encoding}: name the encoding with --encoding"
        ) from None


def _head_lines(text: bytes) -> list[str]:
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    lines: list[str] = []
    size = 0
    while len(lines) < HEAD_ROWS and (len(lines) < FEWEST_HEAD_LINES or size < HEAD_BYTES):
        if not (line := file.readline(MAX_LINE_CHARACTERS + 1)):
            break
        refuse_long_line(len(line))
        lines.append(line)
        size += len(line)
    return lines


def _evenness(rows: list[list[str]]) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _end_of_data(text: bytes) -> int:
    """Before the line ends that close the file."""
    tail = text[-HEAD_BYTES:]
    return len(text) - len(tail) + len(tail.rstrip(b"\r\n\x1a"))


def _count_lines(text: memoryview) -> int:
    data = np.frombuffer(text, np.uint8)
    blocks = np.split(data, range(SCAN_BYTES, len(data), SCAN_BYTES))
    counts = (sum(int(np.count_nonzero(block == end)) for block in blocks) for end in b"\n\r")
    return 1 + next(filter(None, counts), 0)


def _is_remark(row: list[str]) -> bool:
    lone_words = len(row) == 1 and not row[0].strip()[:1].isdigit()
    return lone_words or bool(FOOTNOTE.match(row[0]))


class CaretSheet(Sheet):
    description = "text separated by ^"

    def __init__(self, stream: IO[bytes], options: ReadOptions) -> None:
        self._encoding = options.encoding or "latin-1"
        self._lines = iter(partial(stream.readline, MAX_LINE_CHARACTERS + 1), b"")
        names = next(self._lines).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        refuse_long_line(len(names))
        self.head = [names.decode(self._encoding).split("^")]

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        records = self._records(width)
        numbers: list[int] = []
        batches = []
        while batch := dict(islice(records, BATCH_RECORDS)):
            numbers += list(batch)
            batches.append(_cells(batch, columns, width))
        return body_of_cells(pa.chunked_array(batches, pa.string()), len(columns), numbers)

    def _records(self, width: int) -> Iterator[tuple[int, bytes]]:
        """Records in UTF-8, by line number. Free text may break one over several lines."""
        record, first = b"", 0
        for number, line in enumerate(self._lines, start=2):
            refuse_long_line(len(record) + len(line))
            line = line if line.isascii() else line.decode(self._encoding).encode()
            if RECORD.match(line) or (line.count(b"^") >= width - 1 and line[:2] != b"--"):
                if first:
                    yield first, record
                record, first = b"", number
            record += line
        if first:
            yield first, record


def _cells(records: dict[int, bytes], columns: Sequence[int], width: int) -> pa.Array:
    """The wanted fields, of shape (records, columns), with no other field ever copied.

    Fields are counted from a record's start. Free text comes last, so a separator typed within
    it shifts no column that is read.
    """
    data = b"^".join([b"", *records.values(), b""])
    carets = np.flatnonzero(np.frombuffer(data, np.uint8) == CARET).astype(np.int32)
    bounds = np.cumsum([0, *(len(record) + 1 for record in records.values())], dtype=np.int32)
    firsts = np.searchsorted(carets, bounds)
    for number, count in zip(records, np.diff(firsts).tolist(), strict=True):
        if count < width:
            raise InputError(f"row {number}: cut short, at {count} of {width} fields")
    fields = pa.StringArray.from_buffers(len(carets) - 1, pa.py_buffer(carets), pa.py_buffer(data))
    return pc.ascii_trim(fields.take(np.add.outer(firsts[:-1], columns).ravel()), "^ \r\n")
