"""`monitor report` and `monitor editions`: the briefing, written once or kept as an edition."""

from __future__ import annotations

from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from monitor.charts.drawing import warm_up
from monitor.cli.common import (
    AsOf,
    By,
    ListFormat,
    Listing,
    finish,
    opened,
    parse_day,
    print_records,
    printable,
    warn_if_behind,
)
from monitor.core.clock import end_of, utc_now
from monitor.core.exporting import write_private
from monitor.core.jobs import JobReport, log
from monitor.core.users import User
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.store.database import Database
    from monitor.store.editions import Edition

app = typer.Typer()
editions_app = typer.Typer(invoke_without_command=True)
app.add_typer(editions_app, name="editions")

EditionId = Annotated[int, typer.Argument(metavar="ID")]
Commentary = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Markdown in UTF-8. What stands under a section's title goes into that section.",
    ),
]
Since = Annotated[
    datetime | None,
    Option(
        parser=lambda text: end_of(parse_day(text)),
        metavar="DATE",
        help="Explain changes since the end of this day. Default: 13 weeks before.",
    ),
]


@app.command()
def report(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="NAME.html, with NAME.xlsx written beside it; NAME.docx; or NAME.xlsx alone.",
        ),
    ],
    as_of: AsOf = None,
    since: Since = None,
    commentary: Commentary = None,
    mask_names: Annotated[
        bool, Option("--mask-names", help="Withhold all that could give away a bank or borrower.")
    ] = False,
) -> None:
    """Write the committee's briefing, and a workbook of its numbers."""
    moment, wanted = min(as_of or utc_now(), utc_now()), _file_format(output)
    if since and since.date() > moment.date():
        raise typer.BadParameter(f"--since is after {moment:%Y-%m-%d}, the day of the briefing")
    words = _read_commentary(commentary) if commentary else ""
    paths = {wanted: output} | ({"xlsx": output.with_suffix(".xlsx")} if wanted == "html" else {})

    warm_up()
    from monitor.briefing.contents import baseline_at, gather
    from monitor.briefing.document import as_files, mask

    with opened() as (settings, database):
        if as_of is None:
            warn_if_behind(settings, database)
        baseline = baseline_at(database, since) if since else None
        briefing = gather(database, settings, moment, baseline)
        if mask_names:
            briefing, warnings = mask(briefing, words)
            for warning in warnings:
                log.warning("%s", warning)
        files = as_files(briefing, paths, words, typable=True)
    for name, path in paths.items():
        _write_file(path, files[name])


@editions_app.callback()
def editions(context: typer.Context, listing: Listing = ListFormat.TEXT) -> None:
    """List the briefing's editions; draft, approve and export them."""
    if context.invoked_subcommand:
        return
    from monitor.store.editions import list_editions

    with opened() as (_, database), database.reading() as connection:
        records = [asdict(edition) for edition in list_editions(connection)]
    shown = ("id", "state", "title", "author", "approver", "approved_at")
    if_none = "No editions yet. `monitor editions draft` prepares one."
    print_records(records, shown, if_none, listing)


@editions_app.command()
def draft(
    commentary: Commentary = None,
    sections: Annotated[
        str | None,
        Option(metavar="NAMES", help="The sections to have, with commas between. Default: all."),
    ] = None,
    alert_comments: Annotated[
        bool | None, Option(help="Carry in what people wrote on the open alerts.")
    ] = None,
    mask_names: Annotated[
        bool | None,
        Option(
            "--mask-names/--show-names",
            help="Default: masked if it has recipients and `briefing_masks_names` is on.",
        ),
    ] = None,
    as_of: AsOf = None,
    revise: Annotated[
        int | None, Option(metavar="ID", help="Save this draft again, even a discarded one.")
    ] = None,
    by: By = None,
) -> None:
    """Prepare an edition, and print its key messages. Nothing is sent."""
    given: dict[str, Any] = {
        "commentary": _read_commentary(commentary) if commentary else None,
        "sections": None if sections is None else sections.replace(",", " ").split(),
        "with_comments": alert_comments,
        "is_masked": mask_names,
        "as_of": as_of,
    }
    warm_up()
    from monitor.briefing import editions

    with opened() as (settings, database):
        warn_if_behind(settings, database)
        earlier = None if revise is None else _get_draft(database, revise)
        if earlier:
            choices = editions.DraftChoices.of(earlier)
        else:
            choices = editions.DraftChoices.by_default(settings)
        choices = replace(choices, **{name: v for name, v in given.items() if v is not None})
        author = User.at_command_line(by)
        edition = editions.draft(database, settings, choices, author, utc_now(), replacing=earlier)
    print(f"Edition {edition.id} is a draft.", *map(printable, edition.messages), sep="\n\n")
    for warning in edition.warnings:
        log.warning("%s", warning)
    audience = f"send it to {', '.join(edition.recipients)}" if edition.recipients else "freeze it"
    log.info(
        "Read it with `monitor editions export %d -o draft.docx`, and %s with "
        "`monitor editions approve %d`.",
        *(edition.id, audience, edition.id),
    )


@editions_app.command()
def approve(
    edition_id: EditionId,
    by: By = None,
    despite_names: Annotated[
        bool, Option("--despite-names", help="Though it is masked and its commentary names a bank.")
    ] = False,
) -> None:
    """Freeze a draft as it was saved, and send it to those now in `briefing_to`."""
    from monitor.alerts.delivery import deliver
    from monitor.briefing import editions

    report = JobReport()
    with opened() as (settings, database):
        seen = _get_draft(database, edition_id)
        approver = User.at_command_line(by)
        edition = editions.approve(
            database, settings, seen, approver, utc_now(), despite_names=despite_names
        )
        report.did(f"Edition {edition.id} is approved and frozen.")
        if editions.is_outdated(database, edition):
            log.warning("It holds the results of when it was drafted. Newer ones now exist.")
        if edition.recipients:
            report.did(f"It goes to {', '.join(edition.recipients)}.")
            deliver(database, settings, utc_now(), report)
        else:
            report.note("It has no recipients, so it was not sent. `briefing_to` sets them.")
    finish(report, "")


@editions_app.command()
def export(
    edition_id: EditionId,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", dir_okay=False, help="An .html, .docx or .xlsx."),
    ],
) -> None:
    """Write one of an edition's files, byte for byte as it is stored."""
    from monitor.store.editions import edition_file, get_edition

    wanted = _file_format(output)
    with opened() as (_, database), database.reading() as connection:
        content = edition_file(connection, get_edition(connection, edition_id), wanted)
    _write_file(output, content)


@editions_app.command()
def discard(edition_id: EditionId, by: By = None) -> None:
    """Set a draft aside. `draft --revise` brings it back."""
    from monitor.briefing import editions

    with opened() as (_, database):
        seen = _get_draft(database, edition_id)
        editions.discard(database, seen, User.at_command_line(by), utc_now())
    log.info("Edition %d is discarded.", edition_id)


def _file_format(output: Path) -> str:
    suffix = output.suffix.lower().removeprefix(".")
    if suffix not in ("html", "htm", "docx", "xlsx"):
        raise typer.BadParameter("name a .docx, .html or .xlsx file; for a PDF, print the .html")
    return "html" if suffix == "htm" else suffix


def _read_commentary(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: the commentary must be plain text, saved as UTF-8.")
    return text


def _write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, content)
    log.info("Wrote %s", path)


def _get_draft(database: Database, edition_id: int) -> Edition:
    from monitor.store.editions import get_draft

    with database.reading() as connection:
        return get_draft(connection, edition_id)
