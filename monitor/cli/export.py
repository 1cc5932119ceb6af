"""`monitor export`."""

from __future__ import annotations

import glob
import sys
from datetime import datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import AsOf, note_if_entered_later, opened, warn_if_behind
from monitor.core import exporting
from monitor.core.exporting import ExportTable
from monitor.core.jobs import log

if TYPE_CHECKING:
    from monitor.store.database import Database
    from monitor.store.published import Published

app = typer.Typer()


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    XLSX = "xlsx"
    PARQUET = "parquet"


_WRITERS = {
    Format.CSV: exporting.as_csv,
    Format.JSON: exporting.as_json,
    Format.XLSX: lambda sheet: exporting.as_workbook({"values": sheet}),
    Format.PARQUET: exporting.as_parquet,
}


@app.command()
def export(
    pattern: Annotated[str, typer.Argument(help="A glob such as 'loans.absorption_*'.")] = "*",
    as_of: AsOf = None,
    run: Annotated[int | None, typer.Option(metavar="ID", help="One run's values.")] = None,
    dataset: Annotated[str | None, typer.Option(help="One book, market, region or system.")] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A stored matrix or graph instead; a glob lists them."),
    ] = None,
    chosen_format: Annotated[
        Format | None, typer.Option("--format", help="Default: by the file's name, or csv.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE")] = None,
) -> None:
    """Write indicator values, as CSV on standard output by default."""
    if run is not None and as_of is not None:
        raise typer.BadParameter("give --run or --as-of, not both")
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    chosen_format = chosen_format or (Format(suffix) if suffix in _WRITERS else Format.CSV)
    if not output and chosen_format in (Format.XLSX, Format.PARQUET) and sys.stdout.isatty():
        raise typer.BadParameter(f"{chosen_format} is not text: name a file with -o")
    with opened() as (settings, database):
        if run is None and as_of is None:
            warn_if_behind(settings, database)
        published = _chosen_runs(database, as_of, run)
        sheet = _table(published, table, dataset) if table else _values(published, pattern, dataset)
        if as_of:
            note_if_entered_later(database, as_of)
    content = _WRITERS[chosen_format](sheet)
    if output:
        exporting.write_private(output, content)
    else:
        sys.stdout.buffer.write(content)


def _chosen_runs(database: Database, as_of: datetime | None, run_id: int | None) -> Published:
    from monitor.store.published import Published
    from monitor.store.runs import get_run

    if run_id is None:
        return Published.as_of(database, as_of)
    with database.reading() as connection:
        return Published(database, [get_run(connection, run_id)])


def _values(published: Published, pattern: str, dataset: str | None) -> ExportTable:
    from monitor.store.published import Value

    rows = published.exported(pattern, dataset=dataset)
    if not rows:
        log.warning("No indicator matches." if published.runs else "Nothing had been computed.")
    return ExportTable(Value._fields, rows)


def _table(published: Published, pattern: str, dataset: str | None) -> ExportTable:
    """The table of that name, or the list of those that match a glob."""
    from monitor.store.published import Published

    runs = [run for run in published.runs.values() if dataset in (None, run.dataset)]
    if not glob.has_magic(pattern):
        return ExportTable.of_frame(Published(published.database, runs).table(pattern))
    tables = [
        (run.id, run.analysis, run.dataset, name)
        for run in runs
        for name in published.tables(run.analysis, run.dataset)
        if fnmatchcase(name, pattern)
    ]
    return ExportTable(("run", "analysis", "dataset", "table"), tables)
