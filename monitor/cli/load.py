"""`monitor load`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from monitor.cli import common, datasets, loads
from monitor.cli.common import KnownAt, finish, opened, pairs
from monitor.core.clock import utc_now
from monitor.core.jobs import log
from monitor.errors import SettingsError
from monitor.kinds import SERIES_POOL, Kind

if TYPE_CHECKING:
    from monitor.ingest.inbox import Batch
    from monitor.sources.options import ReadOptions

app = typer.Typer()
app.add_typer(loads.app, name="loads")
app.add_typer(datasets.app, name="datasets")

DEFAULT_NAME = "default"


@app.command()
def load(
    kind: Annotated[Kind, typer.Argument(case_sensitive=False)],
    files: list[Path],
    name: Annotated[str, typer.Option(help="The book, market or system.")] = DEFAULT_NAME,
    column: common.Columns = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Read only such rows.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Leave out such rows.")
    ] = None,
    add_up: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Add up rows that differ in it.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Take no notice of it.")
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Start from the settings of this inbox folder."),
    ] = None,
    date_origin: Annotated[
        Literal["spreadsheet", "sas", "unix"] | None,
        typer.Option(help="Where dates that are counts of days start."),
    ] = None,
    date_order: common.DateOrder = None,
    decimal: common.Decimal = None,
    encoding: common.Encoding = None,
    sheet: common.Sheet = None,
    amounts_in: Annotated[
        Literal["units", "thousands", "millions", "billions"] | None,
        typer.Option(help="The unit of a balance-sheet template. Default: thousands."),
    ] = None,
    frequency: Annotated[
        Literal["daily", "monthly", "quarterly", "yearly"] | None,
        typer.Option(help="What a date stands for, where the spacing does not show it."),
    ] = None,
    quoted_as: Annotated[
        Literal["prices", "returns", "percent-returns", "log-returns"] | None,
        typer.Option(help="What the numbers of a price file are."),
    ] = None,
    known_at: KnownAt = None,
    again: Annotated[
        bool, typer.Option("--again", help="Restate files that were loaded before.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how files are understood, and store nothing.")
    ] = False,
) -> None:
    """Load files from anywhere. The next refresh computes from them."""
    from monitor.core.jobs import JobReport
    from monitor.ingest.loading import Loader
    from monitor.sources.options import ReadOptions
    from monitor.store.database import REFRESH_LOCK

    chosen = {
        "columns": pairs(column, "--column"),
        "only": _values_by_column(only, "--only"),
        "without": _values_by_column(without, "--without"),
        "add_up": add_up,
        "ignore": ignore,
        "date_origin": date_origin,
        "date_order": date_order,
        "decimal": decimal,
        "encoding": encoding,
        "sheet": sheet,
        "amounts_in": amounts_in,
        "frequency": frequency,
        "quoted_as": quoted_as,
    }
    given = {key: value for key, value in chosen.items() if value}
    report = JobReport()
    with opened() as (settings, database), database.lock(REFRESH_LOCK):
        if like is not None and like not in settings.files:
            raise SettingsError(f'--like {like}: the settings have no [files."{like}"].')
        options = ReadOptions.model_validate((dict(settings.files[like]) if like else {}) | given)
        loader = Loader(
            database=database,
            settings=settings,
            report=report,
            now=utc_now(),
            known_at=known_at,
            again=again,
            dry_run=dry_run,
            quoting=dry_run or sys.stderr.isatty(),
        )
        for batch in _batches(kind, name, files, options):
            loader.load(batch)
    if report.done and not dry_run:
        log.info("`monitor refresh` computes from what is loaded.")
    finish(
        report, "Nothing new: this content was loaded before, or retracted. --again restates it."
    )


def _values_by_column(texts: list[str] | None, option: str) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts or []:
        for column, value in pairs([text], option).items():
            values.setdefault(column, []).append(value)
    return values


def _batches(kind: Kind, name: str, files: list[Path], options: ReadOptions) -> list[Batch]:
    from monitor.ingest.inbox import Batch, kind_of

    by_kind: dict[Kind, dict[Path, ReadOptions]] = {}
    for path in files:
        own = kind_of(path.name, kind)
        by_kind.setdefault(own, {})[path.resolve()] = (
            options if own is kind else options.for_kind(own)
        )
    dataset = SERIES_POOL if kind is Kind.SERIES else name
    return [
        Batch(kind=each, dataset=dataset, files=paths, is_by_hand=True)
        for each, paths in by_kind.items()
    ]
