"""Damaged files give a sound frame or an InputError, and nothing else.

Set FUZZ_ROUNDS for a longer run.
"""

import gzip
import os
import random
import re

import numpy as np
import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import COLUMNS, Kind
from monitor.sources.joining import KEY_COLUMNS
from monitor.sources.layouts import series
from tests.sources.helpers import FDIC_FIELDS, LOANS, Y9C_CODES, sheets_csv, workbook, zipped

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "20"))
FDIC = ["CERT,REPDTE,NAME", *FDIC_FIELDS, "\n1,20081231,A,900", *["9"] * (len(FDIC_FIELDS) - 1)]
Y9C = [
    "RSSD9001^RSSD9999",
    *Y9C_CODES,
    "RSSD9017\n1^20200331^9000",
    *["0"] * len(Y9C_CODES[1:]),
    "A",
]
WIDE = "Date,A,B\n2020-01-02,1.5,2\n2020-01-03,1.6,\n2020-01-06,1.7,3\n"
SAMPLES = [
    (Kind.LOANS, LOANS),
    (Kind.LOANS, "lender;borrower;term_months;2016;2017\nA;F;6;1,5;2\nB;Total;;3;\n"),
    (Kind.LOANS, "period,lender,borrower,amount,maturity\n31/12/2016,A,F,1,short\n"),
    (Kind.SERIES, WIDE),
    (Kind.SERIES, "series,period,value,known_from\nA,2020Q1,1,2020-05-01T10:00Z\nA,2020Q2,,2020\n"),
    (Kind.SERIES, "YEAR,QUARTER,A\n2020,1,1\n2020,2,2\n"),
    (Kind.SERIES, f"period,{','.join(series.ANSWERS)}\n2020Q1,1,2,3,4,5\n"),
    (Kind.SERIES, "SDW\n,BLS.Q.U2.ALL\n,Margins\n2020Q1,1.5\n2019Q4,-\n"),
    (Kind.SERIES, "KEY,TIME_PERIOD,OBS_VALUE\nBLS.Q.U2.ALL,2020-Q1,1.5\n"),
    (Kind.SERIES, "Series code,A\nName,x\n2020/03,1\n2020/06,2\n"),
    (Kind.PRICES, WIDE),
    (Kind.PRICES, "date,ticker,close\n2020-01-02,A,1\n2020-01-03,A,2\n2020-01-03,B,2\n"),
    (Kind.PRICES, "Price,Close,Low\nTicker,A,A\nDate,,\n2020-01-02,1,1\n2020-01-03,2,1\n"),
    (Kind.PRICES, "Value Weighted Returns\n,A\n20200102,1.00\n\nEqual\n,A\n20200102,2.00\n"),
    (Kind.SECTORS, "Symbol,Name,Sector\nA,Alpha,Energy\nB,,Utilities\n"),
    (Kind.MERGERS, "acquired,acquirer,period\n1,2,2008Q4\n"),
    (Kind.BALANCE_SHEETS, sheets_csv({}, {"bank": "8"})),
    (Kind.BALANCE_SHEETS, ",".join(FDIC).replace(",\n", "\n")),
    (Kind.BALANCE_SHEETS, "^".join(Y9C)),
    (Kind.BALANCE_SHEETS, "ItemName,Value\nID_RSSD,1\nReport Date,2020\nBHCK2170,9\nBHCK3210,1\n"),
]
PACKED = [
    gzip.compress(WIDE.encode(), mtime=0),
    zipped({"a.csv": WIDE, "b.csv": WIDE}),
    pd.DataFrame({"date": pd.date_range("2020", periods=3), "A": 1.5, "B": "2"}).to_parquet(),
    workbook(a=[["date", "A"], ["2020-01-02", 1.5]]),
]
TOKENS = [
    *("", "", "\n", "\r", ",", ";", "^", '"', " ", "\0", "-", ".", "é", "٣", "²", "\ufeff", "{"),
    *("0", "-1", "1e308", "1e-320", "nan", "9" * 400, "0000", "9999-12-31", "13/13/13", "2020Q1"),
    *("Total", "date", "period", "value", "close", "name", "Price", "1,000", "99999", "10:61"),
]


def mutated(text, rng):
    parts = re.split(r"([,;^\n])", text)
    for _ in range(rng.randint(1, 3)):
        at, token = rng.randrange(len(parts)), rng.choice(TOKENS)
        parts[at] = rng.choice([token, token, parts[at] + token, rng.choice(parts)])
    lines = "".join(parts).splitlines(keepends=True)
    if lines and rng.random() < 0.3:
        at = rng.randrange(len(lines))
        lines = rng.choice([lines[:at], lines[:at] + lines[at + 1 :], [*lines, lines[at]]])
    return "".join(lines)


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        content[rng.randrange(len(content))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(content)


def check(load, content, kind):
    try:
        frame = load(content, kind).frame
    except InputError as error:
        assert "/file.csv: " in str(error)
        return
    assert tuple(frame)[: len(COLUMNS[kind])] == COLUMNS[kind]
    assert not np.isinf(frame.select_dtypes("number")).any(axis=None)
    key = frame[[name for name in KEY_COLUMNS if name in frame]]
    assert key.notna().all(axis=None)
    assert kind is Kind.LOANS or not key.duplicated().any()


@pytest.mark.parametrize("sample", range(len(SAMPLES)))
def test_mutated_text(load, sample):
    kind, text = SAMPLES[sample]
    assert len(load(text, kind).frame)
    rng = random.Random(sample)
    for _ in range(ROUNDS):
        check(load, mutated(text, rng), kind)
        check(load, damaged(text.encode(), rng), kind)


@pytest.mark.parametrize("sample", range(len(PACKED)))
def test_damaged_containers(load, sample):
    assert len(load(PACKED[sample], Kind.SERIES).frame)
    rng = random.Random(sample)
    for _ in range(ROUNDS // 2):
        check(load, damaged(PACKED[sample], rng), Kind.SERIES)
