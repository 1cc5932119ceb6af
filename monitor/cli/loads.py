"""`monitor load`, `monitor loads` and `monitor datasets`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from monitor.cli import common
from monitor.cli.common import (
    KnownAt,
    ListFormat,
    Listing,
    finish,
    opened,
    pairs,
    print_json,
    print_records,
    printable,
    values_by_name,
)
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport, log
from monitor.errors import SettingsError
from monitor.kinds import COMPANIONS, SERIES_POOL, Kind

if TYPE_CHECKING:
    from monitor.ingest.decisions import Decisions
    from monitor.ingest.inbox import Batch
    from monitor.sources.options import ReadOptions
    from monitor.store.loads import Load

app, loads_app, datasets_app = typer.Typer(), typer.Typer(), typer.Typer()
app.add_typer(loads_app, name="loads")
app.add_typer(datasets_app, name="datasets")

LoadId = Annotated[int, typer.Argument(metavar="ID")]
KindAndName = Annotated[list[str], typer.Argument(metavar="[KIND] NAME")]

DEFAULT_NAME = "default"
MOST_ROWS_SHOWN = 50
COUNTS = ("added", "revised", "withdrawn", "completed")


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
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of `monitor presets`. Default: by the columns."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="2023Q4", help="Of balance sheets with no column for it.")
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
    from monitor.ingest.loading import Loader
    from monitor.store.database import REFRESH_LOCK

    chosen = {
        "columns": pairs(column, "--column"),
        "only": values_by_name(only, "--only"),
        "without": values_by_name(without, "--without"),
        "add_up": add_up,
        "ignore": ignore,
        "preset": preset,
        "period": period,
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
        options = {path: _entry(settings.files, path, kind, like).merged(given) for path in files}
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
        for batch in _batches(kind, name, options):
            loader.load(batch)
        if report.done and not dry_run:
            common.log_command(database)
    if report.done and not dry_run:
        log.info("`monitor refresh` computes from what is loaded.")
    finish(
        report, "Nothing new: this content was loaded before, or retracted. --again restates it."
    )


@app.command()
def presets(name: Annotated[str | None, typer.Argument()] = None) -> None:
    """List the publishers' layouts, or print one to copy into monitor.toml."""
    from monitor.sources.options import PRESETS

    if name is not None and name not in PRESETS:
        raise SettingsError(f"There is no preset {name!r}. There are {', '.join(PRESETS)}.")
    typer.echo(PRESETS[name].read_text("utf-8") if name else "\n".join(PRESETS))


def _entry(files: dict[str, ReadOptions], path: Path, kind: Kind, like: str | None) -> ReadOptions:
    """The settings of a file's own entry, or else of the one that it is like, or of its folder."""
    from monitor.sources.options import ReadOptions
    from monitor.sources.proposals import entry_of, folder_entry_of

    entry, folder = entry_of(path.resolve()), folder_entry_of(path.resolve())
    return (
        files.get(entry) or files.get(like or "") or files.get(folder, ReadOptions()).for_kind(kind)
    )


def _batches(kind: Kind, name: str, files: dict[Path, ReadOptions]) -> list[Batch]:
    from monitor.ingest.inbox import Batch, kind_of

    by_kind: dict[Kind, dict[Path, ReadOptions]] = {}
    for path, options in files.items():
        file_kind = kind_of(path.name, kind)
        by_kind.setdefault(file_kind, {})[path.resolve()] = (
            options if file_kind is kind else options.for_kind(file_kind)
        )
    dataset = SERIES_POOL if kind is Kind.SERIES else name
    return [
        Batch(kind=file_kind, dataset=dataset, files=paths, is_by_hand=True)
        for file_kind, paths in by_kind.items()
    ]


@loads_app.callback(invoke_without_command=True)
def loads(context: typer.Context, listing: Listing = ListFormat.TEXT) -> None:
    """List the loads, oldest first. Show, accept or retract one."""
    if context.invoked_subcommand:
        return
    from monitor.store.loads import list_loads

    with opened() as (_, database), database.reading() as connection:
        stored = list_loads(connection)
    records = [_record(load) for load in stored]
    if listing is ListFormat.TEXT:
        for record, load in zip(records, stored, strict=True):
            record.update(changes=load.changes, files=load.file_names)
    shown = ("id", "kind", "dataset", "known_at", "loaded_at", "state", "changes", "files")
    print_records(records, shown, "Nothing has been loaded.", listing)


@loads_app.command()
def show(load_id: LoadId, listing: Listing = ListFormat.TEXT) -> None:
    """Show what a load stated, and what it holds."""
    from monitor.store.loads import get_load, held_rows, title
    from monitor.store.statements import describe_files

    with opened() as (_, database), database.reading() as connection:
        load = get_load(connection, load_id)
        held, stated = held_rows(connection, load), describe_files(connection, load)
    if listing is ListFormat.JSON:
        print_json(_record(load) | {"stated": stated, "held_rows": [row._asdict() for row in held]})
        return
    reasons = list(dict.fromkeys(row.reason for row in held))
    lines = [
        f"Load {load.id}: {title(load.kind, load.dataset)}, {load.state}.",
        f"Known at {load.known_at:%Y-%m-%d %H:%M} and loaded at "
        f"{load.loaded_at:%Y-%m-%d %H:%M} UTC: {load.changes}.",
        *_section("Files", stated),
        *_section("Notes", load.notes),
        *_section("Held", reasons),
    ]
    if held:
        lines.append(
            f"\nCorrect the file and load it again, or run `monitor loads accept {load.id}` if "
            "these rows are right."
        )
    print(printable("\n".join(lines)))


@loads_app.command()
def accept(load_id: LoadId) -> None:
    """Put a load's held rows in force, from now."""
    with _decisions() as decisions:
        decisions.accept(load_id)
    log.info("`monitor refresh` recomputes.")


@loads_app.command()
def retract(
    load_ids: Annotated[list[int], typer.Argument(metavar="ID...")],
    file: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this file of the load.")
    ] = None,
) -> None:
    """Undo a load: from now on, things stand as if it had never come."""
    from monitor.ingest.decisions import Decisions

    with opened() as (settings, database):
        decisions = Decisions(
            database=database, settings=settings, report=JobReport(), now=utc_now()
        )
        decisions.retract(load_ids, file or ())
    log.info("`monitor refresh` recomputes.")


@contextmanager
def _decisions() -> Iterator[Decisions]:
    from monitor.ingest.decisions import Decisions
    from monitor.store.database import REFRESH_LOCK

    with opened() as (settings, database), database.lock(REFRESH_LOCK):
        yield Decisions(database=database, settings=settings, report=JobReport(), now=utc_now())


def _record(load: Load) -> dict[str, Any]:
    names = ("id", "kind", "dataset", "known_at", "loaded_at", "state", *COUNTS, "notes")
    record = {name: getattr(load, name) for name in names}
    return record | {"files": load.paths, "held": load.rows_held}


def _section(heading: str, lines: list[str]) -> list[str]:
    shown = [f"  {line}" for line in lines[:MOST_ROWS_SHOWN]]
    if (more := len(lines) - MOST_ROWS_SHOWN) > 0:
        shown.append(f"  and {more:,} more, which --format json lists.")
    return [f"\n{heading}:", *shown] if lines else []


@datasets_app.callback(invoke_without_command=True)
def datasets(context: typer.Context, listing: Listing = ListFormat.TEXT) -> None:
    """List the loan books, markets and banking systems. Retire, resume or rename one."""
    if context.invoked_subcommand:
        return
    from monitor.store.datasets import list_datasets

    with opened() as (_, database), database.reading() as connection:
        stored = list_datasets(connection)
    records = [
        {"kind": dataset.kind, "dataset": dataset.name, "state": dataset.state}
        | {"last_known_at": dataset.last_known_at, "retired_at": dataset.retired_at}
        for dataset in stored
    ]
    print_records(records, (), "No loan book, market or banking system has been loaded.", listing)


@datasets_app.command()
def retire(words: KindAndName) -> None:
    """Take a dataset out of status, alerts and the page. --as-of still shows its past."""
    kind, (name,) = _kind_and_names(words, 1)
    with _decisions() as decisions:
        decisions.retire(kind, name)


@datasets_app.command()
def resume(words: KindAndName) -> None:
    """Make a retired dataset active again."""
    kind, (name,) = _kind_and_names(words, 1)
    with _decisions() as decisions:
        decisions.resume(kind, name)


@datasets_app.command()
def rename(words: Annotated[list[str], typer.Argument(metavar="[KIND] OLD NEW")]) -> None:
    """Give a dataset another name, in its past too."""
    kind, (old, new) = _kind_and_names(words, 2)
    with _decisions() as decisions:
        decisions.rename(kind, old, new)


def _kind_and_names(words: list[str], count: int) -> tuple[Kind | None, list[str]]:
    if len(words) == count:
        return None, words
    if len(words) == count + 1 and words[0].lower() in COMPANIONS:
        return Kind(words[0].lower()), words[1:]
    names = "a name" if count == 1 else "the old and the new name"
    raise typer.BadParameter(
        f"give {names}, and before that at most one of {', '.join(COMPANIONS)}"
    )
