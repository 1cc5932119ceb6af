"""`monitor report`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.common import AsOf, opened, parse_day, warn_if_behind
from monitor.core.clock import end_of, utc_now
from monitor.core.jobs import log, step
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.briefing.contents import Briefing

app = typer.Typer()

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
            help="NAME.html, with NAME.xlsx written beside it; or NAME.xlsx alone.",
        ),
    ],
    as_of: AsOf = None,
    since: Since = None,
    commentary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plain text in UTF-8 to open with.")
    ] = None,
    mask_names: Annotated[
        bool, typer.Option("--mask-names", help="Replace the names of banks and borrowers.")
    ] = False,
) -> None:
    """Write the committee's briefing, and a workbook of its numbers."""
    from monitor.briefing.contents import gather

    moment = min(as_of or utc_now(), utc_now())
    if output.suffix.lower() not in (".html", ".htm", ".xlsx"):
        raise typer.BadParameter("name an .html or .xlsx file; for a PDF, print the .html")
    if since and since.date() > moment.date():
        raise typer.BadParameter(f"--since is after {moment:%Y-%m-%d}, the day of the briefing")
    words = _read(commentary) if commentary else ""
    with opened() as (settings, database):
        if as_of is None:
            warn_if_behind(settings, database)
        briefing = gather(database, settings, moment, since=since, commentary=words)
        _write(_masked(briefing) if mask_names else briefing, output)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the commentary must be plain text, saved as UTF-8.") from None


def _masked(briefing: Briefing) -> Briefing:
    from monitor.briefing.masking import Mask

    mask = Mask()
    masked = mask.over(briefing)
    if names := mask.named_in(briefing.commentary):
        log.warning("Your commentary is printed as written, and it names %s.", ", ".join(names))
    return masked


def _write(briefing: Briefing, output: Path) -> None:
    from monitor.briefing.document import as_html, exhibits
    from monitor.briefing.workbook import as_xlsx

    with step("Drawing the briefing"):
        charts = exhibits(briefing)
        if output.suffix.lower() == ".xlsx":
            files = {output: as_xlsx(briefing, charts)}
        else:
            files = {
                output: as_html(briefing, charts).encode(),
                output.with_suffix(".xlsx"): as_xlsx(briefing, charts),
            }
    output.parent.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
        log.info("Wrote %s", path)
