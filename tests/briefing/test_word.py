from io import BytesIO

import docx

from monitor.briefing.blocks import CommentaryBlock
from monitor.briefing.outline import MARKDOWN
from monitor.briefing.word import as_docx
from monitor.core.clock import utc_now

COMMENTARY = """
1. One
   1. Within
      - Deeper
2. Two

   More on two

| Risk | Size |
| --- | ---: |
| **Offices** and *shops* | 3 |
"""


def test_commentary_keeps_its_lists_and_its_tables_marks():
    started = utc_now().replace(microsecond=0)
    document = docx.Document(BytesIO(as_docx([], [CommentaryBlock(MARKDOWN.parse(COMMENTARY))])))
    assert [(line.text, line.style.name) for line in document.paragraphs if line.text][1:] == [
        ("One", "List Number"),
        ("Within", "List Number 2"),
        ("Deeper", "List Bullet 3"),
        ("Two", "List Number"),
        ("More on two", "List Continue"),
    ]
    runs = document.tables[0].cell(1, 0).paragraphs[0].runs
    assert [(run.text, run.bold, run.italic) for run in runs if run.text] == [
        ("Offices", True, None),
        (" and ", None, None),
        ("shops", None, True),
    ]
    assert document.core_properties.created >= started
