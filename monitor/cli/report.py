"""`monitor report`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import editions
from monitor.cli.common import AsOf, opened, parse_day, warn_if_behind
from monitor.cli.editions import Commentary, file_format, read_commentary, write_file
from monitor.core.clock import end_of, utc_now
from monitor.core.jobs import log

app = typer.Typer()
app.add_typer(editions.app, name="editions")

Since = Annotated[
    datetime | None,
    typer.Option(
        parser=lambda text: end_of(parse_day(text)),
        metavar="DATE",
        help="Explain changes since the end of this day. Default: 13 weeks before.",
    ),
]


@app.command()
def report(
    output: Annotated[
        Path,
        typer.Option(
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
        bool, typer.Option("--mask-names", help="Replace the names of banks and borrowers.")
    ] = False,
) -> None:
    """Write the committee's briefing, and a workbook of its numbers."""
    moment, wanted = min(as_of or utc_now(), utc_now()), file_format(output)
    if since and since.date() > moment.date():
        raise typer.BadParameter(f"--since is after {moment:%Y-%m-%d}, the day of the briefing")
    words = read_commentary(commentary) if commentary else ""
    paths = {wanted: output} | ({"xlsx": output.with_suffix(".xlsx")} if wanted == "html" else {})

    from monitor.briefing.contents import baseline_at, gather
    from monitor.briefing.document import as_files, masked

    with opened() as (settings, database):
        if as_of is None:
            warn_if_behind(settings, database)
        baseline = baseline_at(database, since) if since else None
        briefing = gather(database, settings, moment, baseline)
        if mask_names:
            briefing, warnings = masked(briefing, words)
            for warning in warnings:
                log.warning("%s", warning)
        files = as_files(briefing, paths, words, typable=True)
    for name, path in paths.items():
        write_file(path, files[name])
