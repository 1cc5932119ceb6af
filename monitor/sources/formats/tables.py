"""Formats that keep their cells apart: Excel and OpenDocument workbooks, and Parquet."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.errors import InputError
from monitor.sources import limits
from monitor.sources.formats.sheet import Body, Sheet, body_of_rows
from monitor.sources.options import ReadOptions

CALENDAR_PERIODS = ("period[Y-DEC]", "period[A-DEC]", "period[Q-DEC]", "period[M]")


class WorkbookSheet(Sheet):
    def __init__(self, name: str, rows: list[list[str]]) -> None:
        self.name, self._rows = name, rows
        self.head = rows[: limits.HEAD_ROWS]
        self.description = f"workbook, sheet {name!r}"

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        return body_of_rows(self._rows[start:], columns, range(start + 1, len(self._rows) + 1))


def workbook_sheets(stream: IO[bytes], options: ReadOptions) -> list[Sheet]:
    """The sheet that the options name, or else every visible one.

    The parser lays a sheet out as a full rectangle, so one stray cell can cost gigabytes, and
    it aborts when memory runs out. So it runs in a process of its own, under a cap on memory.
    """
    mark = "," if options.decimal == "comma" else "."
    arguments = [str(limits.MAX_WORKBOOK_MEMORY), mark, options.sheet or ""]
    command = [sys.executable, "-P", "-m", "monitor.sources.workbook_process", *arguments]
    stream.seek(0)
    done = subprocess.run(command, input=stream.read(), capture_output=True, check=False)
    if done.returncode:
        raise InputError(
            f"the workbook is damaged, or needs more than {limits.MAX_WORKBOOK_MEMORY // 2**30} "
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
        limits.refuse_past(limits.MAX_ROWS, metadata.num_rows, "rows")
        limits.refuse_past(limits.MAX_COLUMNS, metadata.num_columns, "columns")
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        expanded = sum(group.total_byte_size for group in groups)
        limit = limits.expansion_limit(stream.seek(0, 2))
        limits.refuse_past(limit, expanded, "bytes when expanded")
        schema = metadata.schema.to_arrow_schema()
        fields = [field for field in schema if not field.type.num_fields]
        self._pandas_types = _pandas_types(schema)
        self._names = sorted((field.name for field in fields), key=lambda n: bool(_shown(n)))
        self._file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=self._names)
        self.head = [[_shown(name) for name in self._names], *self._first_row()]

    def body(self, start: int, columns: Sequence[int], width: int) -> Body:
        count = self._file.metadata.num_rows
        limits.refuse_past(limits.MAX_CELLS, count * len(columns), "cells")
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
        """pandas stores a period as a count from 1970, and says so in the file's metadata."""
        cells, kind = table[name], self._pandas_types.get(name, "")
        if not kind.startswith("period["):
            return cells
        counts = np.asarray(cells.cast(pa.int64()).fill_null(np.iinfo(np.int64).min))
        codes, periods = pd.PeriodIndex.from_ordinals(counts, freq=kind[7:-1]).factorize()
        if kind not in CALENDAR_PERIODS:  # Fiscal years and weeks go by their last day.
            periods = pd.PeriodIndex(periods).asfreq("D", "end")
        labels = pa.array(periods.astype(str).tolist(), pa.string())
        return pa.chunked_array([labels.take(pa.array(codes, mask=codes < 0))])


def _pandas_types(schema: pa.Schema) -> dict[str, str]:
    try:
        columns = (schema.pandas_metadata or {}).get("columns", [])
        return {column["field_name"]: str(column["numpy_type"]) for column in columns}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("the Parquet file's description of its columns is damaged") from error


def _shown(name: str) -> str:
    """pandas saves an unnamed index under such a name. It goes first, as in a CSV file."""
    return "" if name.startswith("__index_level_") else name
