"""Options, steps and printing that several commands share."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from monitor.core.clock import end_of, start_of, utc_now
from monitor.core.exporting import json_text
from monitor.core.jobs import JobReport, log
from monitor.core.notes import storable
from monitor.core.users import Action, User
from monitor.core.words import counted

if TYPE_CHECKING:
    from monitor.settings import Settings
    from monitor.store.database import Database


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Columns = Annotated[
    list[str] | None, Option(metavar="OURS=THEIRS", help="A column under another name.")
]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None, Option(help="Settles 03/04/2020.")
]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="Settles 1.234.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252.")]
By = Annotated[str | None, Option(help="Your name, for the record. Default: your login.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]


class ListFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date such as 2017-06-30") from None


def _parse_known_at(text: str) -> datetime | None:
    day, today = parse_day(text), utc_now().date()
    if day > today:
        raise typer.BadParameter(f"{text} is in the future")
    return start_of(day) if day < today else None


Listing = Annotated[ListFormat, typer.Option("--format", help="For people, or for programs.")]
AsOf = Annotated[
    datetime | None,
    typer.Option(
        parser=lambda text: end_of(parse_day(text)),
        metavar="DATE",
        help="What was known at the end of this day, in UTC.",
    ),
]
KnownAt = Annotated[
    datetime | None,
    typer.Option(
        parser=_parse_known_at,
        metavar="DATE",
        help="The day on which these files became known. Default: now.",
    ),
]


@contextmanager
def opened() -> Iterator[tuple[Settings, Database]]:
    from monitor.settings import load_settings
    from monitor.store.database import open_database

    settings = load_settings()
    with open_database(settings) as database:
        yield settings, database


def log_command(database: Database, by: str | None = None) -> None:
    """Log this command as it was typed. It is for changes that only the command line can make."""
    from monitor.store.actions import record_action

    typed = storable(shlex.join(["monitor", *sys.argv[1:]]))
    with database.writing() as connection:
        record_action(connection, User.at_command_line(by), Action.RUN, typed, utc_now())


def warn_if_behind(settings: Settings, database: Database) -> list[str]:
    from monitor.engine.planning import behind

    with database.reading() as connection:
        datasets = list(behind(connection, settings, utc_now()))
    if datasets:
        news = "New data, settings or code await `monitor refresh`"
        log.warning("%s: %s.", news, ", ".join(datasets))
    return datasets


def note_if_entered_later(database: Database, moment: datetime) -> None:
    """Say so if what is shown as of a moment holds data that was dated back to it."""
    from monitor.store.loads import entered_later

    with database.reading() as connection:
        if sentence := entered_later(connection, moment):
            log.warning("%s", sentence)


def finish(report: JobReport, if_idle: str) -> None:
    """End a job's command: its problems have been printed, and decide the exit code."""

    if report.problems:
        log.warning("Finished, but with %s: see above.", counted(len(report.problems), "problem"))
        raise typer.Exit(1)
    if not report.done:
        log.info("%s", if_idle)


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    return {name: values[-1] for name, values in values_by_name(texts, option).items()}


def values_by_name(texts: list[str] | None, option: str) -> dict[str, list[str]]:
    """Likewise, where a name may be given several values."""
    values: dict[str, list[str]] = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"{text!r} has no '='", param_hint=option)
        values.setdefault(name.strip(), []).append(value)
    return values


def printable(text: str) -> str:
    """Users' text without the control codes that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def print_json(document: object) -> None:

    print(json_text(document))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(columns), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths[:-1]] + ["-" * len(columns[-1])])
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_records(
    records: Sequence[Mapping[str, object]],
    columns: Sequence[str] = (),
    if_none: str = "None.",
    listing: ListFormat = ListFormat.TEXT,
) -> None:
    """Print records whole as JSON, or as a table of some `columns`, by default of all."""
    if listing is ListFormat.JSON:
        print_json(records)
    elif records:
        columns = columns or list(records[0])
        rows = ([record[column] for column in columns] for record in records)
        print_table([column.replace("_", " ") for column in columns], rows)
    else:
        print(if_none)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else printable(" ".join(str(value).split()))
