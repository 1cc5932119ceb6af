"""Series: the templates, surveys, and the exports of central banks."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monitor.sources.cells.dates import is_date
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import encoded
from monitor.sources.cells.numbers import read_numbers
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import constant
from monitor.sources.layouts.layout import Layout
from monitor.sources.layouts.observations import series_frame, wide_series
from monitor.sources.layouts.wide import (
    heads_dates,
    heads_unnamed_dates,
    refuse_repeated_names,
    wide_table,
)

ANSWERS = (
    "eased_considerably",
    "eased_somewhat",
    "unchanged",
    "tightened_somewhat",
    "tightened_considerably",
)

ECB_KEY = r"[A-Z]\w*\.[ABDHMQSW](?:\.\w+){2,}"
PORTAL_TITLE = re.compile(rf".*\(({ECB_KEY})\)")
BOJ_CORNERS = ("series code", "data code", "データコード")


def _read_long(header: Header) -> pd.DataFrame:
    keys = header.columns("series", "period", "known_from")
    table = read_table(header, keys, header.columns("value"))
    names = table.names("series") if "series" in keys else constant(header.file_stem, len(table))
    return series_frame(table, names, read_numbers(table)[0])


def _read_wide(header: Header) -> pd.DataFrame:
    return wide_series(wide_table(header, "period", date_column=header.find("period") or 0))


def _is_one_series(header: Header) -> bool:
    """Any further column might tell several series apart."""
    return len(header.named) == len(header.columns("period", "value", "known_from"))


def _is_wide(header: Header) -> bool:
    return not header.has("series") and not header.has("value") and not header.has("known_from")


LONG = Layout(
    name="series template",
    needs=("series", "period", "value"),
    optional=("known_from",),
    read=_read_long,
)
SINGLE = replace(
    LONG,
    name="one series, named after the file",
    needs=("period", "value"),
    recognises=_is_one_series,
)
WIDE = Layout(
    name="one column a series",
    needs=("period",),
    recognises=lambda header: _is_wide(header) and heads_dates(header, "period"),
    read=_read_wide,
)
WIDE_UNNAMED = replace(
    WIDE, needs=(), recognises=lambda header: _is_wide(header) and heads_unnamed_dates(header)
)


def _read_answers(header: Header) -> pd.DataFrame:
    """The share of banks that eased less the share that tightened, however much they did."""
    table = read_table(header, header.columns("series", "period"), header.columns(*ANSWERS))
    counts = np.nan_to_num(read_numbers(table))
    for answer, count in zip(ANSWERS, counts, strict=True):
        table.refuse(answer, count < 0, "is a negative number of banks")
    banks = counts.sum(axis=0)
    table.note_left_out(banks == 0, "without answers")
    index = (counts[:2].sum(axis=0) - counts[3:].sum(axis=0)) / np.where(banks, banks, np.nan)
    named = "series" in table.keys
    names = table.names("series") if named else constant(header.file_stem, len(table))
    return series_frame(table, names, index)


def _read_year_and_quarter(header: Header) -> pd.DataFrame:
    keys = header.columns("year", "quarter")
    values = {header.names[at]: at for at in header.named if at not in keys.values()}
    refuse_repeated_names(header, [header.names[at] for at in header.named])
    table = read_table(header, keys, values)
    year, quarter = (table.keys[key].dictionary_decode() for key in keys)
    periods = pc.binary_join_element_wise(year, pc.utf8_ltrim(quarter, "Qq"), "Q")
    titles = {**table.titles, "period": table.titles["quarter"]}
    return wide_series(
        replace(table, keys={"period": encoded(pa.chunked_array([periods]))}, titles=titles)
    )


ANSWER_COUNTS = Layout(
    name="counts of five answers",
    needs=("period", *ANSWERS),
    optional=("series",),
    read=_read_answers,
)
YEAR_AND_QUARTER = Layout(
    name="year, quarter and one column a series",
    needs=("year", "quarter"),
    recognises=lambda header: len(header.named) > 2 and not header.has("series"),
    read=_read_year_and_quarter,
)


def _read_below_descriptions(header: Header) -> pd.DataFrame:
    """The header holds series codes, and rows of titles and units come before the first date."""
    below = header.sheet.head[header.row + 1 :]
    skip = next((at for at, row in enumerate(below) if row and is_date(row[0])), len(below))
    return wide_series(wide_table(header, "period", date_column=0, skip=skip))


def _holds_ecb_keys(header: Header) -> bool:
    names = [header.names[column] for column in header.named]
    return bool(names) and all(re.fullmatch(ECB_KEY, name) for name in names)


def _read_ecb_reply(header: Header) -> pd.DataFrame:
    options = header.options.model_copy(update={"columns": {"series": "KEY"}})
    return LONG.read(replace(header, options=options))


def _read_ecb_portal(header: Header) -> pd.DataFrame:
    """The portal heads a column with the series' title, and its key in brackets."""
    matches = enumerate(map(PORTAL_TITLE.fullmatch, header.names))
    keys = {match[1]: column for column, match in matches if match}
    return wide_series(
        read_table(header, {"period": header.columns("time_period")["time_period"]}, keys)
    )


ECB_REPLY = Layout(
    name="ECB data service", needs=("key", "time_period", "obs_value"), read=_read_ecb_reply
)
ECB_PORTAL = Layout(
    name="ECB Data Portal",
    needs=("time_period",),
    recognises=lambda header: any(map(PORTAL_TITLE.fullmatch, header.names)),
    read=_read_ecb_portal,
)
ECB_WAREHOUSE = Layout(
    name="ECB Statistical Data Warehouse", recognises=_holds_ecb_keys, read=_read_below_descriptions
)
BANK_OF_JAPAN = Layout(
    name="Bank of Japan",
    recognises=lambda header: len(header.named) > 1 and header.names[0].lower() in BOJ_CORNERS,
    read=_read_below_descriptions,
)
