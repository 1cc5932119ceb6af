"""`monitor banks`, the directory, and `monitor reviews`, the record of what was done."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from monitor.cli.common import (
    AsOf,
    By,
    ListFormat,
    Listing,
    note_if_entered_later,
    opened,
    pairs,
    parse_day,
    print_json,
    print_records,
    warn_if_behind,
)
from monitor.core.clock import utc_now
from monitor.core.exporting import ExportTable, as_csv
from monitor.core.jobs import log
from monitor.core.money import money
from monitor.core.users import User
from monitor.errors import MonitorError
from monitor.filings.ratios import RATIOS

if TYPE_CHECKING:
    from monitor.charts.figure import Results
    from monitor.store.database import Database
    from monitor.supervision.directory import Directory
    from monitor.supervision.reviews import Review

app = typer.Typer()
reviews_app = typer.Typer(invoke_without_command=True)
app.add_typer(reviews_app, name="reviews")

Dataset = Annotated[str | None, Option(help="One banking system. Default: all.")]
Limits = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=LIMIT", help="Of rank, total_assets or a ratio, such as capital=0.05."),
]


@app.command()
def banks(
    dataset: Dataset = None,
    period: Annotated[str | None, Option(help="Such as 2008Q3. Default: the last.")] = None,
    name: Annotated[str, Option(help="Part of a present or former name, or an id.")] = "",
    place: Annotated[str | None, Option(help="A state or country, as it is filed.")] = None,
    size: Annotated[
        str | None, Option(help="A class such as 'large' or '1 to 10 billion'.")
    ] = None,
    fate: Annotated[
        Literal["open", "failed", "merged", "held", "stopped filing"] | None,
        Option(help="What has become of it since."),
    ] = None,
    review: Annotated[
        Literal["none", "open", "explained", "lapsed", "escalated", "closed"] | None,
        Option(help="Where its review stands."),
    ] = None,
    owner: Annotated[str | None, Option(help="Of its review.")] = None,
    above: Limits = None,
    below: Limits = None,
    listed: Annotated[bool, Option("--listed", help="Only those on the watch list.")] = False,
    everything: Annotated[bool, Option("--all", help="Also banks of other periods.")] = False,
    queue: Annotated[bool, Option("--queue", help="Only those that await a review.")] = False,
    as_of: AsOf = None,
    listing: Annotated[Literal["text", "json", "csv"], Option("--format")] = "text",
) -> None:
    """List a period's banks, with rank, place, size, main ratios, fate and review."""
    if queue and period:
        raise typer.BadParameter("the queue is of the last period: give --as-of for a past one")
    import pandas as pd

    from monitor.supervision.directory import MAIN_RATIOS, directory_of, matching
    from monitor.supervision.reviews import queue_of, with_reviews

    figures = ("rank", "total_assets", *MAIN_RATIOS)
    limits = _limits(above, "--above", figures), _limits(below, "--below", figures)
    with opened() as (settings, database):
        if as_of:
            note_if_entered_later(database, as_of)
        else:
            warn_if_behind(settings, database)
        systems, directories, reviews = read_reviews(database, dataset, as_of)
        if not systems:
            raise MonitorError("No bank had been ranked. Load balance sheets, and refresh.")
        if period:
            having = [run for run in systems.values() if len(run.values("*ranked", period=period))]
            directories = {r.dataset: directory_of(r, period) for r in having or systems.values()}
    view = queue_of if queue else with_reviews
    every = pd.concat(
        view(directory, reviews).assign(dataset=directory.dataset, period=directory.period)
        for directory in directories.values()
    )
    chosen = {"place": place, "size": size, "fate": fate, "review": review, "owner": owner}
    for column in ("place", "size"):
        known = sorted({text for d in directories.values() for text in d.banks[column]} - {""})
        if (asked := chosen[column]) and asked.casefold() not in map(str.casefold, known):
            raise MonitorError(f"No bank's {column} is {asked!r}. Filed: {', '.join(known)}.")
    every = every[every["listed"]] if listed else every
    shown = matching(every if everything or queue else every[every["filed"]], name, chosen, *limits)
    columns = ["dataset", "period", "bank", "name", "place", "size", *figures, "listed", "breach"]
    columns += ["first_period", "last_filing", "fate", "fate_in_words", "buyer"]
    columns += ["review", "owner", "due", "note", *(("queue", "why") if queue else ("reasons",))]
    table = ExportTable.of_frame(shown.reset_index()[columns])
    records = [dict(zip(columns, row, strict=True)) for row in table.rows]
    if listing == "csv":
        sys.stdout.buffer.write(as_csv(table))
    elif listing == "json":
        print_json(records)
    else:
        last = ("queue", "why") if queue else ("capital", "bad_loans", "return_on_assets", "fate")
        headings = ("dataset", "period", "rank", "bank", "name", "place", "total_assets", "review")
        print_records([*map(_as_written, records)], (*headings, *last), "No bank matches.")


@reviews_app.callback()
def reviews(
    context: typer.Context,
    dataset: Dataset = None,
    bank: Annotated[str | None, Option(help="Every step of this bank, by id or name.")] = None,
    history: Annotated[bool, Option("--history", help="Every step of every bank.")] = False,
    as_of: AsOf = None,
    listing: Listing = ListFormat.TEXT,
) -> None:
    """List each bank's latest step of review; add a step."""
    if context.invoked_subcommand:
        return
    from monitor.supervision.reviews import find_bank, reviews_about

    with opened() as (_, database):
        _, directories, shown = read_reviews(database, dataset, as_of)
    if bank:
        dataset, bank = find_bank([*directories.values()], shown, bank)
        shown = reviews_about(shown, dataset, bank)
    records = [
        review.as_record(step)
        for review in shown
        for step in (review.steps if history or bank else [review.latest])
    ]
    if listing is ListFormat.JSON:
        print_json(records)
        return
    for record in records:
        marks = [mark for mark in ("lapsed", "overdue") if record.get(mark)]
        record["status"] = ", ".join([record["status"], *marks])
        record["since"] = record.get("fate") or record.get("worse")
    columns = ("dataset", "bank", "name", "status", "owner", "due", "author", "made_at", "since")
    if_none = "No reviews. `monitor reviews add` records a step."
    print_records(records, (*columns, "note"), if_none)


@reviews_app.command()
def add(
    bank: Annotated[str, typer.Argument(help="Its id, or a name that no other bank has had.")],
    status: Annotated[Literal["open", "explained", "escalated", "closed"], Option()],
    note: Annotated[str, Option(help="What was found or done.")],
    owner: Annotated[str | None, Option(help="Default: that of the step before.")] = None,
    due: Annotated[
        date | None,
        Option(parser=parse_day, metavar="DATE", help="Default: that of a review under way."),
    ] = None,
    dataset: Dataset = None,
    by: By = None,
) -> None:
    """Record a step in a bank's review. Earlier steps are kept."""
    from monitor.supervision.reviews import find_bank, record_step

    with opened() as (_, database):
        _, directories, earlier = read_reviews(database, dataset, None)
        dataset, bank = find_bank([*directories.values()], earlier, bank)
        user, now = User.at_command_line(by), utc_now()
        given: dict[str, Any] = {"status": status, "note": note, "owner": owner, "due": due}
        step = record_step(database, directories, dataset, bank, user, now, **given)
    log.info("The review of %s (%s in %s) is now %s.", step.name, bank, dataset, status)


def read_reviews(
    database: Database, dataset: str | None, as_of: datetime | None
) -> tuple[dict[str, Results], dict[str, Directory], list[Review]]:
    """The runs, last directories and reviews of one banking system, or of all."""
    from monitor.kinds import Kind
    from monitor.store.datasets import named
    from monitor.store.published import Published
    from monitor.supervision.directory import banking_systems, directory_of
    from monitor.supervision.reviews import reviews_at

    if dataset:
        with database.reading() as connection:
            named(connection, dataset, Kind.BALANCE_SHEETS)
    systems = banking_systems(Published.as_of(database, as_of))
    systems = {name: results for name, results in systems.items() if dataset in (None, name)}
    directories = {name: directory_of(results) for name, results in systems.items()}
    every = reviews_at(database, directories, as_of, (as_of or utc_now()).date())
    return systems, directories, [review for review in every if dataset in (None, review.dataset)]


def _limits(texts: list[str] | None, option: str, columns: Sequence[str]) -> dict[str, float]:
    limits = {}
    for column, text in pairs(texts, option).items():
        if column not in columns:
            fault = f"{column!r} is none of {', '.join(columns)}"
            raise typer.BadParameter(fault, param_hint=option)
        try:
            limits[column] = float(text)
        except ValueError:
            fault = f"{text!r} is no number such as 0.05"
            raise typer.BadParameter(fault, param_hint=option) from None
    return limits


def _as_written(record: dict[str, Any]) -> dict[str, Any]:
    """A bank's record with its ratios and assets as people read them."""
    written = {
        name: RATIOS[name].written(value)
        for name, value in record.items()
        if name in RATIOS and value is not None
    }
    assets = record["total_assets"]
    return record | written | {"total_assets": assets and money(assets)}
