"""The process that parses a workbook: its bytes in, its cells out as JSON text.

It stands outside `formats`, so that it starts without importing pyarrow.
"""

import contextlib
import io
import json
import sys

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)


def main(memory_cap: str, decimal_mark: str, wanted: str) -> dict[str, object]:
    _cap_memory(int(memory_cap))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        names = _sheet_names(book, wanted)
        if not names:
            return {"error": f"no sheet {wanted!r}; there are: {', '.join(book.sheet_names)}"}
        return {"sheets": {name: _rows(book, name, decimal_mark) for name in names}}
    except CalamineError as error:
        return {"error": f"the workbook is damaged or has a password ({error}): save it as CSV"}


def _cap_memory(size: int) -> None:
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError):  # A lower cap already holds.
            resource.setrlimit(resource.RLIMIT_AS, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _sheet_names(book: CalamineWorkbook, wanted: str) -> list[str]:
    if wanted:
        return [name for name in book.sheet_names if name.strip().lower() == wanted.strip().lower()]
    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]


def _rows(book: CalamineWorkbook, name: str, decimal_mark: str) -> list[list[str]]:
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True)
    return [[_text(cell, decimal_mark) for cell in row] for row in rows]


def _text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return cell.value if isinstance(cell, CellError) else str(cell)


if __name__ == "__main__":
    sys.stdout.write(json.dumps(main(*sys.argv[1:])))
