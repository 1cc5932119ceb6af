"""`monitor backtest`: scoring the rules on history."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import (
    ListFormat,
    Listing,
    finish,
    opened,
    print_json,
    print_records,
    printable,
)
from monitor.core.clock import utc_now
from monitor.core.jobs import JobReport

if TYPE_CHECKING:
    from monitor.backtest.records import RuleRecord

app = typer.Typer()


@app.command()
def backtest(
    rule: Annotated[str, typer.Argument(help="A rule's name, or a glob.")] = "*",
    dataset: Annotated[str, typer.Option(help="A dataset's name, or a glob.")] = "*",
    events: Annotated[
        bool, typer.Option("--events", help="Show the result for each event.")
    ] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Show other thresholds.")] = False,
    every_release: Annotated[
        bool, typer.Option("--every-release", help="Replay every day with new data. Slow.")
    ] = False,
    crises: Annotated[
        Path | None,
        typer.Option(
            help="A CSV file of banking crises, with the columns country, start and end. The "
            "credit rules are scored on it over all countries, and it is kept for next time."
        ),
    ] = None,
    listing: Listing = ListFormat.TEXT,
) -> None:
    """Score the rules on history, against stress events or their own outcomes."""
    from monitor.alerts.rules import rulebook, rules_named
    from monitor.backtest.pooling import read_crises
    from monitor.backtest.records import tally
    from monitor.backtest.running import Backtest

    report = JobReport()
    with opened() as (settings, database):
        book = rulebook(settings)
        for fault in book.faults.values():
            report.fail(fault)
        test = Backtest(
            database=database,
            settings=settings,
            book=book,
            now=utc_now(),
            every_release=every_release,
            crises=read_crises(crises) if crises else (),
        )
        records = test.run(rules_named(book.rules, rule), dataset, report)
    if listing is ListFormat.JSON:
        print_json(
            [
                {"basis": record.basis, **tally(record.score), **record.model_dump(mode="json")}
                | {"simulated": settings.simulated}
                for record in records
            ]
        )
    elif records:
        print("All of this data is simulated.\n\n" * settings.simulated, end="")
        _print_tables(records, events, sweep)
    finish(report, "Nothing to replay: none of these rules has any data.")


def _print_tables(records: "list[RuleRecord]", events: bool, sweep: bool) -> None:
    from monitor.backtest.records import LEGEND, by_dataset, by_event, by_rule, by_threshold, total

    tables = {
        "RULES": by_rule(records),
        "EVENTS": by_event(records) if events else [],
        "THRESHOLDS": by_threshold(records) if sweep else [],
        "DATASETS": by_dataset(records),
    }
    for title, lines in tables.items():
        if lines:
            print(title)
            print_records(lines)
            print()
    for note in dict.fromkeys(
        f"{record.dataset}: {note}" for record in records for note in record.notes
    ):
        print(printable(note))
    print(f"{total(records)}\n{LEGEND}")
