"""FR Y-9C, the quarterly report of US bank holding companies: bulk files and single banks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.core.arrays import Flags, Floats
from monitor.sources.cells.dates import read_dates
from monitor.sources.cells.header import Header
from monitor.sources.cells.names import encoded
from monitor.sources.cells.rows import read_table
from monitor.sources.cells.table import Table, listed
from monitor.sources.layouts import Layout
from monitor.sources.layouts.balance_sheets import (
    Amounts,
    balance_sheets,
    capital_as_filed,
    loan_categories,
    read_amounts,
    total_of,
)

TOTAL_ASSETS, EQUITY, NET_INCOME = "BHCK2170", "BHCK3210", "BHCK4340"
REQUIRED = {"total_assets": f"total assets ({TOTAL_ASSETS})", "equity": f"equity ({EQUITY})"}
BULK_KEYS = {"bank": "RSSD9001", "period": "RSSD9999", "name": "RSSD9017", "state": "RSSD9200"}
SINGLE_KEYS = {"bank": "ID_RSSD", "period": "Report Date", "name": "Institution Name"}
UNEARNED_INCOME = "BHCK2123"

# Each is the sum of its items, in which a blank or retired one counts as zero.
SUMS = {
    "cash": "BHCK0081 BHCK0395 BHCK0397",
    "held_to_maturity": "BHCKJJ34",
    "held_to_maturity_before_2019": "BHCK1754",
    "other_securities": "BHCK1773 BHCKJA22",
    "reverse_repos": "BHDMB987 BHCKB989",
    "loans": "BHCK2122",
    "net_loans": "BHCKB529 BHCK5369",
    "gross_business_loans": "BHDM1410 BHDM1766",
    "gross_consumer_loans": "BHDM1975",
    "trading_assets": "BHCK3545",
    "intangibles": "BHCK2143",
    "intangibles_before_2018": "BHCK3163 BHCK0426",
    "small_deposits": "BHCB2210 BHCB3187 BHCB2389 BHCB6648 BHCBHK29 "
    "BHOD3189 BHOD3187 BHOD2389 BHOD6648 BHODHK29",
    "large_and_foreign_deposits": "BHCB2604 BHCBJ474 BHOD2604 BHODJ474 BHFN6631 BHFN6636",
    "small_brokered_deposits": "BHDMA243 BHDMA164 BHDMHK06 BHDMHK31",
    "repos": "BHDMB993 BHCKB995",
    "long_term_borrowing": "BHCK2333 BHCK4062 BHCKC699",
    "trading_liabilities": "BHCK3548",
    "short_term_borrowing": "BHCK2309 BHCK2332",
}
READ_TOGETHER = (
    ("small_deposits", "small_brokered_deposits"),
    ("intangibles", "intangibles_before_2018"),
)
# The first and last quarters in which an item was collected, where that is not always.
COLLECTED = {
    "BHCKB529 BHCK5369": ("2001Q1", "9999"),
    "BHDMB987 BHCKB989 BHDMB993 BHCKB995": ("2002Q1", "9999"),
    "BHCKC699": ("2005Q1", "9999"),
    "BHCBHK29 BHODHK29 BHCBJ474 BHODJ474 BHDMHK06 BHDMHK31": ("2017Q1", "9999"),
    "BHCKJA22": ("2018Q1", "9999"),
    "BHCK2143": ("2018Q2", "9999"),
    "BHCKJJ34": ("2019Q1", "9999"),
    "BHCB6648 BHOD6648 BHCB2604 BHOD2604": ("", "2016Q4"),
    "BHDMA243 BHDMA164": ("1996Q1", "2016Q4"),
    "BHCK3163 BHCK0426": ("2001Q1", "2018Q1"),
    "BHCK1754": ("1994Q1", "2018Q4"),
    "BHCK1773 BHCK3548": ("1994Q1", "9999"),
    "BHCK3545": ("1995Q1", "9999"),
}
# In a file of this many companies, an item that all leave blank has been lost. Items that do not
# apply to every company need a larger file to show that.
FEWEST_FILERS, FEWEST_FILERS_IF_OPTIONAL = 5, 100
OPTIONAL = ("BHOD", "BHFN", "BHCKJA22")

# Each is the first of its sums that a company filed: the present items, then the retired ones.
FURTHER_ITEMS = {
    "net_income": (NET_INCOME,),
    "brokered_deposits": ("BHDMHK06 BHDMHK31", "BHDMA243 BHDMA164"),  # the small ones only
    "noncurrent_loans": ("BHCK1407 BHCK1403", "BHCK5525 BHCK5526"),
    "past_due_loans": ("BHCK1406", "BHCK5524"),
    "repossessed_property": ("BHCK2150",),
    "provisions": ("BHCKJJ33", "BHCK4230"),
    "interest_income": ("BHCK4107",),
    "interest_expense": ("BHCK4073",),
    "other_expense": ("BHCK4093",),
    "tier_1_capital": ("BHCA8274", "BHCK8274"),
    "tier_2_capital": ("BHCA5311", "BHCK5311"),
    "construction_loans": ("BHCKF158 BHCKF159", "BHDM1415"),
    "commercial_property_loans": ("BHCKF160 BHCKF161", "BHDM1480"),
    "multifamily_loans": ("BHDM1460",),
    "home_loans": ("BHDM1797 BHDM5367 BHDM5368",),
    "business_loans": ("BHDM1766",),
    "loan_loss_allowance": ("BHCK3123",),
    "held_to_maturity_cost": ("BHCK1754",),
    "held_to_maturity_fair_value": ("BHCK1771",),
    "available_for_sale_cost": ("BHCK1772",),
    "available_for_sale_fair_value": ("BHCK1773",),
    "credit_card_loans": ("BHCKB538",),
    "other_income": ("BHCK4079",),
    "net_charge_offs": ("BHCK4635",),
    "recoveries": ("BHCK4605",),
    "risk_weighted_assets": ("BHCAA223", "BHCKA223"),
    "average_assets": ("BHCAA224", "BHCKA224"),
    "total_capital": ("BHCA3792", "BHCK3792"),
    "total_capital_ratio": ("BHCA7205", "BHCK7205"),
    "tier_1_ratio": ("BHCA7206", "BHCK7206"),
    "leverage_ratio": ("BHCA7204", "BHCK7204"),
    "common_equity_ratio": ("BHCAP793",),
    "owner_occupied_property_loans": ("BHCKF160",),
    "securities_within_1_year": ("BHCK0383",),
    "securities_1_to_5_years": ("BHCK0384",),
    "securities_over_5_years": ("BHCK0387",),
}
_SUMMED = " ".join([*SUMS.values(), *(codes for sums in FURTHER_ITEMS.values() for codes in sums)])
ITEMS = tuple(dict.fromkeys((TOTAL_ASSETS, EQUITY, UNEARNED_INCOME, *_SUMMED.split())))


def _filings(table: Table, items: Amounts) -> pd.DataFrame:
    further = {name: _first_filed(items, sums) for name, sums in FURTHER_ITEMS.items()}
    further["net_charge_offs"] -= np.nan_to_num(further.pop("recoveries"))
    further = capital_as_filed(further)
    return balance_sheets(table, _categories(items) | further, "fr-y9c", REQUIRED)


def _categories(items: Amounts) -> Amounts:
    sums = {name: _sum(items, codes.split()) for name, codes in SUMS.items()}
    brokered = np.nan_to_num(sums["small_brokered_deposits"])
    held = _new_or_old(sums["held_to_maturity"], sums["held_to_maturity_before_2019"])
    business, consumer = sums["gross_business_loans"], sums["gross_consumer_loans"]
    # BHCK2122 is net of unearned income, and the classes of loans are not.
    gross = sums["loans"] + _sum(items, [UNEARNED_INCOME])
    if UNEARNED_INCOME not in items:
        gross = np.maximum(sums["loans"], total_of([business, consumer]))
    as_summed = ("cash", "reverse_repos", "trading_assets", "repos", "trading_liabilities")
    return {
        **{
            name: sums[name] for name in (*as_summed, "long_term_borrowing", "short_term_borrowing")
        },
        **loan_categories(gross=gross, net=sums["net_loans"], business=business, consumer=consumer),
        "total_assets": items[TOTAL_ASSETS],
        "securities": held + sums["other_securities"],
        "intangibles": _new_or_old(sums["intangibles"], sums["intangibles_before_2018"]),
        "core_deposits": sums["small_deposits"] - brokered,
        "non_core_deposits": sums["large_and_foreign_deposits"] + brokered,
        "equity": items[EQUITY],
        "gross_loans": gross,
        "deposits": sums["small_deposits"] + sums["large_and_foreign_deposits"],
    }


def _sum(items: Amounts, codes: list[str]) -> Floats:
    """NaN if the file has a column for none of them, as an extract may."""
    present = [items[code] for code in codes if code in items]
    return total_of(present) if present else np.full_like(items[TOTAL_ASSETS], np.nan)


def _new_or_old(new: Floats, old: Floats) -> Floats:
    """Filings can hold both an item and the ones that it replaced."""
    return np.where((new > 0) | np.isnan(old), new, old)


def _first_filed(items: Amounts, sums: tuple[str, ...]) -> Floats:
    found = np.full_like(items[TOTAL_ASSETS], np.nan)
    for codes in map(str.split, reversed(sums)):
        if all(code in items for code in codes):
            parts = [items[code] for code in codes]
            found = np.where(np.isnan(parts).all(axis=0), found, total_of(parts))
    return found


def _refuse_lost_items(table: Table, items: Amounts) -> None:
    """An item that is missing for every company would count as zero, and shrink its sum.

    An extract may leave out a whole sum, whose category is then not reported apart.
    """
    spans = {code: span for codes, span in COLLECTED.items() for code in codes.split()}
    together = [" ".join(SUMS[name] for name in names) for names in READ_TOGETHER]
    sums = [codes.split() for codes in (*SUMS.values(), *together)]
    expected = {code for codes in sums if not items.keys().isdisjoint(codes) for code in codes}
    periods = read_dates(table, "period").labels(3)
    for period in sorted(periods.categories):
        rows, lost = np.asarray(periods == period), []
        for code in sorted(expected):
            first, last = spans.get(code, ("", "9999"))
            if first <= period <= last and _is_lost(code, items, rows):
                lost.append(code)
        if lost:
            raise table.header.fault(
                f"{listed(lost[:8], len(lost))} was collected in {period}, but no company in the "
                "file has it, so a category would come out too small: download the whole file "
                "again, or add the column, with 0 where there is nothing"
            )


def _is_lost(code: str, items: Amounts, rows: Flags) -> bool:
    fewest = FEWEST_FILERS_IF_OPTIONAL if code.startswith(OPTIONAL) else FEWEST_FILERS
    return code not in items or bool(rows.sum() >= fewest and np.isnan(items[code][rows]).all())


def _read_bulk(header: Header) -> pd.DataFrame:
    """The file also holds the small companies that file other reports, without total assets."""
    columns = header.columns(*BULK_KEYS.values())
    keys = {ours: columns[code] for ours, code in BULK_KEYS.items() if code in columns}
    dashes = int(header.cell_below(0).startswith("--"))
    table = read_table(header, keys, header.columns(*ITEMS), skip=dashes)
    filed = np.asarray(table.values[TOTAL_ASSETS].is_valid())
    filed = filed | np.asarray(table.values[EQUITY].is_valid())
    if not filed.any():
        header.account.notes.append(
            "the quarter is incomplete: no company in the file has filed its FR Y-9C yet; "
            "download it again after the filing deadline"
        )
    table = table.where(filed)
    items = read_amounts(table)
    _refuse_lost_items(table, items)
    return _filings(table, items)


def _read_single(header: Header) -> pd.DataFrame:
    """A row an item, and no row for an item left blank."""
    rows = read_table(header, header.columns("ItemName"), header.columns("Value"))
    texts = rows.values["Value"].cast(pa.string())
    at = {name.upper(): row for row, name in enumerate(rows.keys["ItemName"].to_pylist())}
    blank = pa.chunked_array([[None]], pa.string())

    def cell(item: str) -> pa.ChunkedArray:
        return texts.slice(at[item.upper()], 1) if item.upper() in at else blank

    table = replace(
        rows,
        keys={ours: encoded(cell(item)) for ours, item in SINGLE_KEYS.items()},
        values={item: cell(item) for item in ITEMS},
        titles=SINGLE_KEYS | {item: item for item in ITEMS},
        row_numbers=np.array([header.row + 1], np.int32),
    )
    return _filings(table, read_amounts(table))


BULK = Layout(
    name="FR Y-9C bulk file",
    needs=(BULK_KEYS["bank"], BULK_KEYS["period"], TOTAL_ASSETS, EQUITY),
    read=_read_bulk,
)
SINGLE = Layout(name="FR Y-9C of one company", needs=("ItemName", "Value"), read=_read_single)
