import io
import re
import tomllib
import zipfile

import openpyxl
import pandas as pd

from monitor.ingest.publishers.fdic import fields_read
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, Kind
from monitor.sources.layouts.accounts import names_read
from monitor.sources.presets import presets_of

FDIC_FIELDS = fields_read()[0]
Y9C_CODES = names_read(presets_of(Kind.BALANCE_SHEETS)["fr-y9c"])

LOANS_HEADER = "period,lender,borrower,amount\n"
LOANS = (
    LOANS_HEADER + "2016,Société A,007,1234.5\n"
    '2016,Bank B,"Firm, Inc",2500000\n'
    "2017,Bank B,NA,12.25\n"
)
LOAN_ROWS = [
    ("2016", "Société A", "007", "", 1234.5),
    ("2016", "Bank B", "Firm, Inc", "", 2500000),
    ("2017", "Bank B", "NA", "", 12.25),
]
SHEET = {
    "period": "2020Q1",
    "bank": "007",
    "name": "Alpha",
    "total_assets": 1000,
    **dict(zip(ASSET_CATEGORIES, (50, 200, 10, 400, 150, 60, 20, 10, 100), strict=True)),
    **dict(zip(FUNDING_CATEGORIES, (500, 150, 40, 80, 10, 60, 60, 100), strict=True)),
}


def rows(reading):
    """The frame as tuples, with dates as ISO text."""
    frame = reading.frame.copy()
    for name in frame.select_dtypes("datetime"):
        frame[name] = frame[name].astype(str)
    return list(frame.itertuples(index=False, name=None))


def sheets_csv(*changes, without=()):
    """Balance sheets in the template, each `SHEET` with some changes."""
    frame = pd.DataFrame([SHEET | change for change in changes or [{}]])
    return frame.drop(columns=list(without)).to_csv(index=False)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    return saved(book)


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def proposed(message):
    """The settings in a message's block, by their entry."""
    return tomllib.loads(block_of(message))["files"]


def block_of(message):
    return re.search(r"(?m)^\[files\..*(\n(\w+ = |# ).*)+", message)[0]
