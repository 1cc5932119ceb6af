"""The briefing as files: HTML that loads and runs nothing, Word, and a workbook of numbers."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from io import BytesIO
from zipfile import ZipFile

from markdown_it.token import Token
from markupsafe import Markup

from monitor.briefing.blocks import Block
from monitor.briefing.contents import Briefing, Exhibit
from monitor.briefing.follow_up import follow_up_sheets
from monitor.briefing.masking import masked_briefing
from monitor.briefing.names import names_in
from monitor.briefing.outline import MARKDOWN, SECTIONS, TITLE, number_exhibits, outline
from monitor.briefing.word import as_docx, stamp_docx
from monitor.core.exporting import ExportTable, as_workbook
from monitor.core.jobs import step
from monitor.core.words import listed, long_date
from monitor.overview import changes
from monitor.overview.board import data_dates, histories
from monitor.overview.markup import render, styles
from monitor.store.editions import names_on_file

FORMATS = {
    "html": "text/html",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_STAMP = re.compile(r'<p class="stamp">.*?</p>', re.DOTALL)
_STAMP_CELL = re.compile(r'<c r="B2".*?</c>', re.DOTALL)


def mask(briefing: Briefing, commentary: str) -> tuple[Briefing, list[str]]:
    """The briefing without names, and a warning if what people wrote may give one away."""
    hidden = masked_briefing(briefing)
    comments = [said.words for alert in hidden.alerts for said in alert.remarks]
    if not (text := "\n\n".join([commentary, *comments]).strip()):
        return hidden, []
    with briefing.published.database.reading() as connection:
        passages = names_in(text, names_on_file(connection))
    warning = f"What people wrote is printed unmasked, and it names {listed(passages)}."
    return hidden, [warning] if passages else []


def as_files(
    briefing: Briefing,
    formats: Collection[str],
    commentary: str = "",
    sections: Collection[str] = tuple(SECTIONS),
    *,
    typable: bool = False,
) -> dict[str, bytes]:
    """The briefing in some of `FORMATS`.

    Args:
        briefing: What it says.
        formats: Which files to make.
        commentary: Markdown. What stands under a section's title goes into that section.
        sections: Which of `SECTIONS` to have.
        typable: Without commentary, the HTML has a box in which to type some before printing.
    """
    files = {}
    with step("Drawing the briefing"):
        blocks = outline(briefing, commentary, sections) if {*formats} - {"xlsx"} else []
        # The charts are still being drawn, so the files that need them soonest come last.
        if "xlsx" in formats:
            files["xlsx"] = as_xlsx(briefing, sections)
        if "docx" in formats:
            files["docx"] = as_docx(_subtitle(briefing), blocks)
        if "html" in formats:
            files["html"] = _as_html(briefing, blocks, typable and not commentary.strip())
    return files


def stamp_files(files: Mapping[str, bytes], words: str) -> dict[str, bytes]:
    """The same files with another line under the title, such as who approved them."""
    line = Markup('<p class="stamp">{}</p>').format(words)
    html = _STAMP.sub(lambda _: line, files["html"].decode(), count=1)
    docx, xlsx = stamp_docx(files["docx"], words), _stamp_xlsx(files["xlsx"], words)
    return {"html": html.encode(), "docx": docx, "xlsx": xlsx}


def _stamp_xlsx(content: bytes, words: str) -> bytes:
    """Write into the first sheet's cell for the edition, and leave all else as it was read."""
    cell = Markup('<c r="B2" t="inlineStr"><is><t>{}</t></is></c>').format(words)
    with ZipFile(BytesIO(content)) as old, ZipFile(stamped := BytesIO(), "w") as new:
        for member in old.infolist():
            text = old.read(member)
            if member.filename == "xl/worksheets/sheet1.xml":
                text = _STAMP_CELL.sub(lambda _: cell, text.decode(), count=1).encode()
            new.writestr(member, text)
    return stamped.getvalue()


def _subtitle(briefing: Briefing) -> list[str]:
    return [
        f"As of {long_date(briefing.day)}",
        *(["All of this data is simulated"] if briefing.is_simulated else []),
        "Names of banks and borrowers are masked"
        if briefing.is_masked
        else "Names individual banks",
    ]


def _as_html(briefing: Briefing, blocks: Sequence[Block], typable: bool) -> bytes:
    return render(
        "briefing/briefing.html",
        title=TITLE,
        subtitle=_subtitle(briefing),
        briefing=briefing,
        blocks=[(type(block).__name__, block) for block in blocks],
        typable=typable,
        styles=styles("overview/board.css", "overview/tables.css", "briefing/briefing.css"),
        markdown=_markdown,
        # As an image, each chart keeps its own element ids, and nothing in it can act.
        image=lambda svg: f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}",
    ).encode()


def _markdown(tokens: Sequence[Token]) -> Markup:
    """Commentary as HTML, with its headings ranked below the briefing's."""
    lowered = [copy(token) for token in tokens]
    for token in lowered:
        token.tag = "h3" if token.type.startswith("heading_") else token.tag
    return Markup(MARKDOWN.renderer.render(lowered, MARKDOWN.options, {}))


def as_xlsx(briefing: Briefing, sections: Collection[str]) -> bytes:
    """The workbook of a briefing's numbers, with sheets for the chosen sections alone."""
    charts = {
        f"Chart {number}": exhibit
        for number, exhibit in number_exhibits(briefing.exhibits)
        if ("specialists" if exhibit.specialist else "charts") in sections
    }
    explanations = briefing.explanations
    by_section = {
        "readings": {
            "Readings": _readings(briefing),
            "Histories": histories(briefing.overview.readings),
        },
        "watch-list": {"Watch list": _watch_lists(briefing)} if briefing.watch_lists else {},
        "follow-up": follow_up_sheets(briefing.follow_up),
        "alerts": {"Alerts": _alerts(briefing)},
        "changes": {
            "Changes": changes.bridge_sheet(explanations),
            "Movers": changes.mover_sheet(explanations),
            "Restated": changes.restated_sheet(explanations),
            "Settings": changes.settings_sheet(explanations),
        },
        "names": {"Drivers": _names(briefing)},
        "data": {"Data dates": data_dates(briefing.published, briefing.day)},
    }
    sheets = {"About": _about(briefing, charts)}
    for section, of_section in by_section.items():
        sheets |= of_section if section in sections else {}
    return as_workbook(
        sheets
        | {name: ExportTable.of_frame(exhibit.figure.data) for name, exhibit in charts.items()}
    )


def _about(briefing: Briefing, charts: dict[str, Exhibit]) -> ExportTable:
    rows = [
        ("Edition", "None: this is a report, which nobody has approved"),
        ("As of", str(briefing.day)),
        ("Changes since", str(briefing.baseline.day)),
        ("Data", "All of it is simulated" if briefing.is_simulated else "As loaded"),
        ("Names of banks and borrowers", "Masked" if briefing.is_masked else "Shown"),
        *([("Entered later", briefing.entered_later)] if briefing.entered_later else []),
        *(("Key message", str(message)) for message in briefing.messages),
        *(
            (name, f"{exhibit.figure.title} ({exhibit.run.dataset})")
            for name, exhibit in charts.items()
        ),
    ]
    return ExportTable((TITLE, ""), rows)


def _readings(briefing: Briefing) -> ExportTable:
    columns = ("headline", "dataset", "period", "value", "direction", "percentile", "reading")
    rows = [
        (
            *(
                reading.headline.title,
                reading.run.dataset,
                reading.latest.period,
                reading.latest.value,
            ),
            *(
                reading.direction,
                reading.percentile,
                reading.sentence,
                reading.run.id,
                reading.change,
            ),
            None if reading.worry is None else reading.worry.word,
            briefing.overview.state_of(reading),
        )
        for reading in briefing.overview.readings
    ]
    return ExportTable((*columns, "run", "change", "worry", "data"), rows)


def _watch_lists(briefing: Briefing) -> ExportTable:
    tables = [
        ExportTable.of_frame(banks.assign(dataset=run.dataset, period=run.data_through))
        for run, banks in briefing.watch_lists
    ]
    return ExportTable(tables[0].columns, [row for table in tables for row in table.rows])


def _alerts(briefing: Briefing) -> ExportTable:
    fields = ("severity", "title", "dataset", "subject", "first_period", "period", "value")
    shown = (*fields, "threshold", "cause", "reading", "kind", "record")
    rows = [
        (
            *(getattr(alert.episode, name) for name in shown),
            "; ".join(part.name for part in alert.episode.behind),
        )
        for alert in briefing.alerts
    ]
    return ExportTable([name.replace("_", " ") for name in (*shown, "behind")], rows)


def _names(briefing: Briefing) -> ExportTable:
    rows = [
        (reading.headline.title, reading.run.dataset, reading.latest.period, *part)
        for reading, parts in briefing.name_lists
        for part in parts
    ]
    return ExportTable(
        ("headline", "dataset", "period", "indicator", "part", "name", "value"), rows
    )
