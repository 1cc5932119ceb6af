"""The briefing as a Word file, with Word's own headings, lists and tables."""

import re
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph
from markdown_it.tree import SyntaxTreeNode

from monitor.briefing.blocks import (
    Block,
    ChartBlock,
    CommentaryBlock,
    HeadingBlock,
    ListBlock,
    MessagesBlock,
    TableBlock,
    TableColumn,
    TextBlock,
)
from monitor.briefing.outline import TITLE
from monitor.charts.drawing import svg_as_png
from monitor.core.clock import utc_now

PAGE_MM, MARGIN_MM = (210, 297), 17
TEXT_MM = PAGE_MM[0] - 2 * MARGIN_MM
TALLEST_CHART_MM = 110
INK, QUIET, BLUE, RULE = "1C2530", "535D69", "1F5C8F", "C9CDD2"
SHADES = {"low": "C4DBEE", "usual": "EEF0F1", "raised": "F5DA9E", "high": "E49659"}
BARS = {"raised": "E69F00", "high": "D55E00"}
STAMP = "Stamp"
# Each style's size in points, colour, and space before and after.
STYLES = {
    "Normal": (10, INK, 0, 6),
    "Title": (22, INK, 0, 6),
    "Subtitle": (11, QUIET, 0, 2),
    STAMP: (9, QUIET, 0, 0),
    "Heading 1": (14, BLUE, 12, 4),
    "Heading 2": (10.5, INK, 10, 3),
    "Key Message": (9.5, INK, 0, 7),
    "Note": (8.5, QUIET, 4, 6),
    "Cell": (8.5, INK, 1.5, 1.5),
    "Footer": (8, QUIET, 0, 0),
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_docx(subtitle: Sequence[str], blocks: Sequence[Block]) -> bytes:
    """An A4 document of the blocks, under the title and the phrases of `subtitle`."""
    document = _blank(" · ".join([TITLE, *subtitle]))
    document.add_heading(TITLE, level=0)
    document.add_paragraph(" · ".join(subtitle), "Subtitle")
    document.add_paragraph(style=STAMP)
    for block in blocks:
        _add(document, block)
    return _as_bytes(document)


def stamp_docx(content: bytes, words: str) -> bytes:
    """The same document with these words in the line under its subtitle."""
    document: Any = docx.Document(BytesIO(content))
    line = next(paragraph for paragraph in document.paragraphs if paragraph.style.name == STAMP)
    _run(line.clear(), words)
    return _as_bytes(document)


def _blank(footer: str) -> Any:
    document: Any = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = TITLE, "", ""
    properties.created = properties.modified = utc_now()  # the template is dated 2013
    section = document.sections[0]
    section.page_width, section.page_height = map(Mm, PAGE_MM)
    section.left_margin = section.right_margin = Mm(MARGIN_MM)
    section.top_margin = section.bottom_margin = Mm(MARGIN_MM)
    for name, (size, colour, before, after) in STYLES.items():
        if name not in document.styles:
            added = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            added.base_style = document.styles["Normal"]
        style = document.styles[name]
        style.element._remove_rPr()  # the template's theme fonts would overrule ours
        style.font.name = "Georgia" if name in ("Title", "Heading 1") else "Arial"
        style.font.size, style.font.color.rgb = Pt(size), RGBColor.from_string(colour)
        style.font.bold = name == "Heading 2"
        layout = style.paragraph_format
        layout.space_before, layout.space_after, layout.line_spacing = Pt(before), Pt(after), 1.08
    line = section.footer.paragraphs[0]
    line.text = f"{footer} · Page "
    line._p.append(_element("w:fldSimple", instr="PAGE"))
    return document


def _add(document: Any, block: Block) -> None:
    match block:
        case HeadingBlock(text, detail, level, starts_page):
            heading = document.add_heading(level=level)
            heading.paragraph_format.page_break_before = starts_page
            _run(heading, text)
            if detail:
                _quiet(_run(heading, f"  {detail}")).bold = False
        case MessagesBlock(messages):
            for message in messages:
                paragraph = document.add_paragraph(style="Key Message")
                if message.question:
                    _quiet(_run(paragraph, f"{message.question.value}\n"))
                _run(paragraph, f"{message.lead} ").bold = True
                _run(paragraph, message.text)
                worry = message.reading and message.reading.worry
                _bar(paragraph, BARS.get(worry.word if worry else "", RULE))
        case TextBlock(text, quiet):
            _run(document.add_paragraph(style="Note" if quiet else "Normal"), text)
        case ListBlock(items):
            for item in items:
                _lines(document.add_paragraph(style="List Bullet"), item)
        case CommentaryBlock(tokens):
            _commentary(document, SyntaxTreeNode(tokens), "Normal")
        case TableBlock():
            _table(document, block)
        case ChartBlock(drawing, description):
            _chart(document, svg_as_png(drawing.result()), description)


def _table(document: Any, block: TableBlock) -> Any:
    table = document.add_table(rows=0, cols=len(block.columns))
    table.autofit = False
    whole = sum(column.width for column in block.columns)
    for drawn, column in zip(table.columns, block.columns, strict=True):
        drawn.width = Mm(TEXT_MM * column.width / whole)
    header = [column.name for column in block.columns]
    for at, texts in enumerate([header, *block.rows]):
        row = table.add_row()
        flags = ("w:cantSplit",) if at else ("w:cantSplit", "w:tblHeader")
        row._tr.get_or_add_trPr().extend(map(_element, flags))
        for place, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = "Cell"  # by id, since a look-up by name is slow
            _lines(paragraph, text)
            if block.columns[place].is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if at == 0 or (block.is_short and at < len(block.rows)):
                paragraph.paragraph_format.keep_with_next = True
            if at == 0:
                _quiet(paragraph.runs[0])
            properties, borders = cell._tc.get_or_add_tcPr(), _element("w:tcBorders")
            borders.append(_element("w:bottom", val="single", sz="4", color=RULE))
            properties.append(borders)
            shade = block.shades[at - 1] if place == 0 and 0 < at <= len(block.shades) else ""
            if shade in SHADES:
                properties.append(_element("w:shd", val="clear", fill=SHADES[shade]))
    # Word joins two tables that touch.
    document.add_paragraph(style="Cell").paragraph_format.line_spacing = Pt(2)
    return table


def _chart(document: Any, png: bytes, description: str) -> None:
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    picture = paragraph.add_run().add_picture(BytesIO(png), width=Mm(TEXT_MM))
    shrink = min(1, Mm(TALLEST_CHART_MM) / picture.height)
    picture.width, picture.height = int(picture.width * shrink), int(picture.height * shrink)
    picture._inline.docPr.set("descr", _NOT_IN_XML.sub("", description))
    _run(document.add_paragraph(style="Note"), description)


def _commentary(document: Any, parent: SyntaxTreeNode, style: str, depth: int = 0) -> None:
    """Write Markdown's blocks, which lie within `depth` lists."""
    for node in parent.children:
        match node.type:
            case "heading":
                _inline(document.add_heading(level=2), node)
            case "paragraph":
                is_later = parent.type == "list_item" and node.previous_sibling
                paragraph_style = _list_style("Continue", depth) if is_later else style
                _inline(document.add_paragraph(style=paragraph_style), node)
            case "bullet_list":
                _commentary(document, node, _list_style("Bullet", depth + 1), depth + 1)
            case "ordered_list":
                _numbered_list(document, node, depth + 1)
            case "table":
                _commentary_table(document, node)
            case "fence" | "code_block":
                _run(document.add_paragraph(style=style), node.content.rstrip())
            case _:
                _commentary(document, node, "Quote" if node.type == "blockquote" else style, depth)


def _list_style(kind: str, depth: int) -> str:
    """The name of Word's style for a list. Its own styles go three lists deep."""
    return f"List {kind} {min(depth, 3)}".removesuffix(" 1")


def _commentary_table(document: Any, node: SyntaxTreeNode) -> None:
    header, *rows = (row.children for row in node.walk() if row.type == "tr")
    columns = [TableColumn("", 1, "right" in str(cell.attrs.get("style"))) for cell in header]
    table = _table(document, TableBlock(columns, [[""] * len(header)] * len(rows)))
    for drawn, row in zip(table.rows, [header, *rows], strict=True):
        for cell, words in zip(drawn.cells, row, strict=True):
            _inline(cell.paragraphs[0], words, ("strong",) if row is header else ())


def _numbered_list(document: Any, node: SyntaxTreeNode, depth: int) -> None:
    """Write a list with a numbering of its own, or Word would count on from the last."""
    numbering, first = document.part.numbering_part.element, len(document.paragraphs)
    style = _list_style("Number", depth)
    shared = numbering.num_having_numId(document.styles[style].element.pPr.numPr.numId.val)
    restarted = numbering.add_num(shared.abstractNumId.val)
    restarted.add_lvlOverride(0).add_startOverride(int(node.attrs.get("start", 1)))
    _commentary(document, node, style, depth)
    for paragraph in document.paragraphs[first:]:
        if paragraph.style.name == style and paragraph._p.pPr.numPr is None:
            paragraph._p.pPr.get_or_add_numPr().get_or_add_numId().val = restarted.numId


def _inline(paragraph: Paragraph, node: SyntaxTreeNode, within: tuple[str, ...] = ()) -> None:
    for child in node.children:
        if child.children:
            _inline(paragraph, child, (*within, child.type))
            if child.type == "link":
                _run(paragraph, f" ({child.attrs['href']})")
        else:
            run = _run(paragraph, "\n" if child.type.endswith("break") else child.content)
            marks = [mark in within or None for mark in ("strong", "em", "s")]
            run.bold, run.italic, run.font.strike = marks


def _lines(paragraph: Paragraph, text: str) -> None:
    first, broken, further = text.partition("\n")
    _run(paragraph, first)
    if broken:
        _quiet(_run(paragraph, f"\n{further}"))


def _run(paragraph: Paragraph, text: str) -> Any:
    return paragraph.add_run(_NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text))


def _quiet(run: Any) -> Any:
    run.font.color.rgb, run.font.size = RGBColor.from_string(QUIET), Pt(8.5)
    return run


def _bar(paragraph: Paragraph, colour: str) -> None:
    borders = _element("w:pBdr")
    borders.append(_element("w:left", val="single", sz="28", space="8", color=colour))
    paragraph._p.get_or_add_pPr().append(borders)


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(tag, {qn(f"w:{name}"): value for name, value in attributes.items()})


def _as_bytes(document: Any) -> bytes:
    content = BytesIO()
    document.save(content)
    return content.getvalue()
