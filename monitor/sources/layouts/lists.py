"""The lists that accompany a dataset: the sectors of stocks, and the mergers of banks."""

import numpy as np
import pandas as pd

from monitor.sources.cells.dates import read_dates
from monitor.sources.cells.header import Header
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import row_place, without_repeats
from monitor.sources.layouts.layout import Layout


def _read_sectors(header: Header) -> pd.DataFrame:
    table = read_table(header, header.columns("ticker", "name", "sector"), {})
    unknown = np.asarray(table.names("sector", required=False) == "")
    table.note_left_out(unknown, "without a sector")
    table = table.where(~unknown)
    tickers, names = table.tickers(), table.names("name", required=False)
    columns = {
        "ticker": tickers,
        "name": np.where(names == "", tickers, names),
        "sector": table.names("sector"),
    }
    frame = pd.DataFrame(columns, index=table.row_numbers).astype("str")
    return without_repeats(frame, ["ticker"], row_place)


def _read_mergers(header: Header) -> pd.DataFrame:
    table = read_table(header, header.columns("acquired", "acquirer", "period"), {})
    columns = {name: table.names(name) for name in ("acquired", "acquirer")}
    columns["period"] = read_dates(table, "period").labels(3)
    frame = pd.DataFrame(columns, index=table.row_numbers).astype("str")
    table.refuse("acquirer", np.asarray(frame["acquired"] == frame["acquirer"]), "acquires itself")
    return without_repeats(frame, ["acquired"], row_place)


SECTORS = Layout(name="sectors", needs=("ticker", "sector"), optional=("name",), read=_read_sectors)
MERGERS = Layout(name="mergers", needs=("acquired", "acquirer", "period"), read=_read_mergers)
