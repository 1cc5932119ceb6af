"""The lists that accompany a dataset: sectors, mergers, failures and entities."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from monitor.core.entities import Entities
from monitor.core.names import name_key
from monitor.kinds import COLUMNS, Kind
from monitor.sources.cells.dates import read_dates
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import spelt_alike
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, row_place, without_repeats
from monitor.sources.layouts import Layout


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
    frame = frame.drop_duplicates()
    divided = frame.duplicated("acquired", keep=False)
    rows = np.isin(table.row_numbers, frame.index[divided])
    table.note_left_out(rows, "of banks with several buyers or dates, which count as absent")
    return frame[~divided].reset_index(drop=True)


def _read_failures(header: Header) -> pd.DataFrame:
    return _failures(read_table(header, header.columns("bank", "date"), {}))


def _read_fdic_failures(header: Header) -> pd.DataFrame:
    """Banks that were assisted stayed open, and some of the oldest rows have no certificate."""
    header = header.with_options(date_order=header.options.date_order or "month-first")
    bank, date = header.columns("CERT", "FAILDATE").values()
    table = read_table(header, {"bank": bank, "date": date}, header.columns("RESTYPE"))
    header.log.unread.clear()  # Its other columns only describe the failure.
    if "RESTYPE" in table.values:
        assisted = pc.equal(pc.utf8_upper(table.values["RESTYPE"]), "ASSISTANCE").fill_null(False)
        table.note_left_out(np.asarray(assisted), "of banks that were assisted and did not fail")
        table = table.where(~np.asarray(assisted))
    unknown = np.asarray(table.names("bank", required=False) == "")
    table.note_left_out(unknown, "without a certificate number")
    return _failures(table.where(~unknown))


def _failures(table: Table) -> pd.DataFrame:
    """A failure that is dated by its month or quarter counts on that period's last day."""
    days = read_dates(table, "date").last_days().astype("datetime64[s]")
    frame = pd.DataFrame({"bank": spelt_alike(table.names("bank")).astype("str"), "date": days})
    again = frame.sort_values("date", kind="stable").duplicated("bank").sort_index().to_numpy()
    table.note_left_out(again, "of banks that had failed before")
    return frame[~again].astype({"bank": "str"}).reset_index(drop=True)


def _read_entities(header: Header) -> pd.DataFrame:
    """Read a list of entities.

    An entity's further rows add aliases, and need not repeat its name, parent or country.
    """
    table = read_table(header, header.columns(*COLUMNS[Kind.ENTITIES]), {})
    columns = {name: table.names(name, required=name == "id") for name in COLUMNS[Kind.ENTITIES]}
    frame = pd.DataFrame(columns).astype("str")
    if "parent" in table.keys:  # Ids that kept a spreadsheet's format keep it as parents too.
        written = pd.Series(table.keys["parent"].to_pylist(), dtype="str")
        frame["parent"] = written.where(written.isin(frame["id"]), frame["parent"])
    for name in ("name", "parent", "country"):
        stated = frame[name].where(frame[name] != "")
        first = stated.groupby(frame["id"]).transform("first").fillna("")
        cause = f"is not the {name} that an earlier row gives this id"
        cause += ": put other names under 'alias'" if name == "name" else ""
        table.refuse(name, np.asarray(stated.notna() & (stated != first)), cause)
        frame[name] = first
    frame = frame.drop_duplicates()
    shared = frame["alias"].map(name_key).duplicated() & (frame["alias"] != "")
    shared &= ~frame.assign(alias=frame["alias"].map(name_key)).duplicated(["id", "alias"])
    if shared.any():
        row = table.row_numbers[int(shared.index[shared][0])]
        header.log.notes.append(f"the alias in row {row} has two ids, so it stands for neither")
    Entities(frame)  # refuses parents that form a circle
    return frame.reset_index(drop=True)


SECTORS = Layout(name="sectors", needs=("ticker", "sector"), optional=("name",), read=_read_sectors)
MERGERS = Layout(name="mergers", needs=("acquired", "acquirer", "period"), read=_read_mergers)
FDIC_FAILURES = Layout(name="FDIC failures", needs=("CERT", "FAILDATE"), read=_read_fdic_failures)
FAILURES = Layout(name="failures", needs=("bank", "date"), read=_read_failures)
ENTITIES = Layout(
    name="entities", needs=("id",), optional=COLUMNS[Kind.ENTITIES][1:], read=_read_entities
)
