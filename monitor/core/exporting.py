"""Rows as CSV, JSON, a workbook or Parquet. Users' text stays text in each."""

import csv
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from io import BytesIO, StringIO
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from monitor.errors import MonitorError

MOST_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class ExportTable(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of_frame(cls, frame: Any) -> "ExportTable":
        cells = frame.astype(object).where(frame.notna(), None)
        return cls([str(name) for name in frame.columns], cells.to_numpy().tolist())


def as_csv(sheet: ExportTable) -> bytes:
    """Rows as CSV. Text that a spreadsheet would run as a formula gains a leading apostrophe."""
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, [sheet.columns, *sheet.rows]))
    return text.getvalue().encode()


def as_json(sheet: ExportTable) -> bytes:
    records = [dict(zip(sheet.columns, row, strict=True)) for row in sheet.rows]
    return json_text(records).encode() + b"\n"


def json_text(document: object) -> str:
    return json.dumps(document, default=lambda moment: moment.isoformat(), ensure_ascii=False)


def as_workbook(sheets: Mapping[str, ExportTable]) -> bytes:
    from xlsxwriter import Workbook

    content = BytesIO()
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with Workbook(content, options) as workbook:
        bold = workbook.add_format({"bold": True})
        for name, sheet in sheets.items():
            _fill(workbook.add_worksheet(name), sheet, bold)
    return content.getvalue()


def as_parquet(sheet: ExportTable) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {name: [row[at] for row in sheet.rows] for at, name in enumerate(sheet.columns)}
    content = BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def write_private(path: Path, content: bytes) -> None:
    """Write a file that its owner alone can read, even in place of one that others could."""
    with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
        if path.is_file():  # and not a terminal or a pipe
            path.chmod(0o600)
        file.write(content)


def _inert(row: Iterable[Any]) -> list[Any]:
    return [
        f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
        for cell in row
    ]


def _fill(worksheet: Any, sheet: ExportTable, bold: Any) -> None:
    if len(sheet.rows) > MOST_SHEET_ROWS:
        raise MonitorError(
            f"{len(sheet.rows):,} rows are more than a worksheet holds. "
            "Narrow the pattern, or choose csv or parquet."
        )
    # The library takes "{=...}" for an array formula whatever its options say.
    worksheet.add_write_handler(str, lambda target, *cell: target.write_string(*cell))
    worksheet.add_write_handler(float, _blank_if_not_finite)
    for at, name in enumerate(sheet.columns):
        widest = max(len(str(cell)) for cell in [name, *(row[at] for row in sheet.rows[:200])])
        worksheet.set_column(at, at, min(widest + 2, 60))
    worksheet.freeze_panes(1, 0)
    worksheet.write_row(0, 0, sheet.columns, bold)
    for number, row in enumerate(sheet.rows, start=1):
        worksheet.write_row(number, 0, row)


def _blank_if_not_finite(worksheet: Any, row: int, column: int, number: float, *_: Any) -> Any:
    """Write a blank for NaN, which the library refuses. None leaves any other number to it."""
    return None if isfinite(number) else worksheet.write_blank(row, column, None)
