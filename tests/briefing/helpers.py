import re
from base64 import b64decode
from html import unescape
from io import BytesIO
from typing import NamedTuple
from zipfile import ZipFile

from openpyxl import load_workbook

from tests.core.helpers import loan_book

RULE = """
[[rules]]
name = "watch-secret-3"
title = "Secret/3 stands out"
indicator = "loans.contribution"
subject = "total/Secret/3"
above = 0
severity = "warning"
reading = "{subject} is at {value}."
"""


def secret_book(years, seed=0):
    book = loan_book(years, seed)
    return book.assign(lender=book["lender"].str.replace("Bank ", "Secret/"))


class Written(NamedTuple):
    html: str
    xlsx: bytes
    docx: bytes = b""

    @classmethod
    def of(cls, files):
        return cls(files["html"].decode(), files["xlsx"], files["docx"])

    @classmethod
    def at(cls, path):
        return cls(path.read_text("utf-8"), path.with_suffix(".xlsx").read_bytes())

    @property
    def text(self):
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", self.html.partition("<body>")[2])).split())

    @property
    def word_text(self):
        return ZipFile(BytesIO(self.docx)).read("word/document.xml").decode() if self.docx else ""

    @property
    def charts(self):
        return [b64decode(each).decode() for each in re.findall(r'base64,([^"]+)"', self.html)]

    @property
    def cells(self):
        sheets = load_workbook(BytesIO(self.xlsx), read_only=True)
        return [cell for sheet in sheets for row in sheet.iter_rows() for cell in row]

    @property
    def everything(self):
        cells = (str(cell.value) for cell in self.cells)
        return "\n".join([unescape(self.html), *map(unescape, self.charts), *cells, self.word_text])

    def sheet(self, name):
        header, *rows = load_workbook(BytesIO(self.xlsx), read_only=True)[name].values
        return [dict(zip(header, row, strict=True)) for row in rows]


def report(monitor, home, *options):
    monitor("report", "-o", path := home / "briefing.html", *options)
    return Written.at(path)
