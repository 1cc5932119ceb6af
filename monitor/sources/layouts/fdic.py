"""Banks' quarterly financials from the FDIC's BankFind."""

import numpy as np
import pandas as pd

from monitor.core.arrays import Flags, Floats
from monitor.sources.cells.dates import Dates, read_dates
from monitor.sources.cells.header import Header
from monitor.sources.cells.rows import read_table
from monitor.sources.layouts import Layout
from monitor.sources.layouts.balance_sheets import (
    LOWEST_SHARE,
    Amounts,
    balance_sheets,
    capital_as_filed,
    loan_categories,
    read_amounts,
    remainder,
    total_of,
)

AS_FILED = {"total_assets": "ASSET", "equity": "EQ", "core_deposits": "COREDEP"}
ZERO_IF_BLANK = {
    "cash": "CHBAL",
    "securities": "SC",
    "reverse_repos": "FREPO",
    "trading_assets": "TRADE",
    "intangibles": "INTAN",
    "repos": "FREPP",
}
BUSINESS_LOANS = ("LNRECONS", "LNRERES", "LNREMULT", "LNRENRES", "LNCI")
BORROWING = ("OTHBOR", "SUBND", "OTHBFH1L", "OTHBOT1L")
FURTHER_ITEMS = {
    "net_income": "NETINC",
    "brokered_deposits": "BRO",
    "noncurrent_loans": "NCLNLS",
    "past_due_loans": "P3ASSET",
    "repossessed_property": "ORE",
    "provisions": "ELNATR",
    "interest_income": "INTINC",
    "interest_expense": "EINTEXP",
    "other_expense": "NONIX",
    "tier_1_capital": "RBCT1J",
    "tier_2_capital": "RBCT2",
    "construction_loans": "LNRECONS",
    "commercial_property_loans": "LNRENRES",
    "multifamily_loans": "LNREMULT",
    "home_loans": "LNRERES",
    "business_loans": "LNCI",
    "loan_loss_allowance": "LNATRES",
    "deposits": "DEP",
    "held_to_maturity_cost": "SCHA",
    "held_to_maturity_fair_value": "SCHF",
    "available_for_sale_cost": "SCAA",
    "available_for_sale_fair_value": "SCAF",
    "credit_card_loans": "LNCRCD",
    "other_income": "NONII",
    "net_charge_offs": "NTLNLS",
    "risk_weighted_assets": "RWAJ",
    "average_assets": "AVASSETJ",
    "total_capital": "RBC",
    "total_capital_ratio": "RBCRWAJ",
    "tier_1_ratio": "RBC1RWAJ",
    "leverage_ratio": "RBC1AAJ",
    "common_equity_ratio": "RBCT1CER",
    "owner_occupied_property_loans": "LNRENROW",
}
ATTRIBUTES = {"bank_class": "BKCLASS", "state": "STALP", "holding_company": "RSSDHCR"}

# The fields that a file must have, and those that are read where it has them.
ITEMS = (
    *AS_FILED.values(),
    *ZERO_IF_BLANK.values(),
    *BUSINESS_LOANS,
    *("LNCON", "LNLSGR", "LNATRES", "DEP"),
)
OPTIONAL_ITEMS = (
    *(field for field in FURTHER_ITEMS.values() if field not in ITEMS),
    *(*BORROWING, "TRADEL", "LNLS", "DEPUNINS", "ESTINS"),
)
OPTIONAL_FIELDS = (*OPTIONAL_ITEMS, *ATTRIBUTES.values())

REQUIRED = {
    "total_assets": "total assets (ASSET)",
    "equity": "equity (EQ), as is usual for a branch of a foreign bank",
    "core_deposits": "core deposits (COREDEP)",
}
PAST_DUE_SINCE = np.datetime64("2001-01-01")  # earlier filings show zero for it


def _read(header: Header) -> pd.DataFrame:
    columns = header.columns("CERT", "REPDTE", *ATTRIBUTES.values())
    keys = {"bank": columns["CERT"], "period": columns["REPDTE"], **header.columns("name")}
    attributes = {name: columns[field] for name, field in ATTRIBUTES.items() if field in columns}
    table = read_table(header, keys | attributes, header.columns(*ITEMS, *OPTIONAL_ITEMS))
    fields, dates = read_amounts(table), read_dates(table, "period")
    amounts = _categories(fields) | _items(fields, dates)
    return balance_sheets(table, amounts | _borrowing(fields, amounts, dates), "fdic", REQUIRED)


def _categories(fields: Amounts) -> Amounts:
    business = total_of([fields[field] for field in BUSINESS_LOANS])
    consumer, loans = _filled(fields["LNCON"]), _filled(fields["LNLSGR"])
    # LNLSGR is net of unearned income, and the classes of loans are not.
    gross = np.maximum(loans, business + consumer)
    if "LNLS" in fields:
        gross = np.where(fields["LNLS"] > 0, fields["LNLS"], gross)
    net = loans - _filled(fields["LNATRES"])
    return {
        **{name: fields[field] for name, field in AS_FILED.items()},
        **{name: _filled(fields[field]) for name, field in ZERO_IF_BLANK.items()},
        **loan_categories(gross=gross, net=net, business=business, consumer=consumer),
        "non_core_deposits": _filled(fields["DEP"]) - _filled(fields["COREDEP"]),
        "gross_loans": gross,
    }


def _items(fields: Amounts, dates: Dates) -> Amounts:
    items = {name: fields[field] for name, field in FURTHER_ITEMS.items() if field in fields}
    if "past_due_loans" in items:
        late, early = items["past_due_loans"], (dates.days < PAST_DUE_SINCE)[dates.codes]
        items["past_due_loans"] = np.where(early & (late == 0), np.nan, late)
    if "DEPUNINS" in fields or "ESTINS" in fields:
        # In both fields zero means unreported. ESTINS is the insured per cent of deposits.
        filed, insured = (fields.get(field, np.nan) for field in ("DEPUNINS", "ESTINS"))
        estimate = fields["DEP"] * np.maximum(1 - np.where(insured > 0, insured, np.nan) / 100, 0)
        items["uninsured_deposits"] = np.where(filed > 0, filed, estimate)
    return capital_as_filed(items)


def _borrowing(fields: Amounts, amounts: Amounts, dates: Dates) -> Amounts:
    """Borrowing and trading liabilities. They stay in the remainder in a quarter without them."""
    found = {}
    if "TRADEL" in fields:
        filed = _collected(fields["TRADEL"], dates)
        found["trading_liabilities"] = np.where(filed, _filled(fields["TRADEL"]), np.nan)
    if all(field in fields for field in BORROWING):
        filed = np.logical_and.reduce([_collected(fields[field], dates) for field in BORROWING])
        borrowed, subordinated, *due_soon = (_filled(fields[field]) for field in BORROWING)
        short = np.where(filed, np.minimum(total_of(due_soon), borrowed), np.nan)
        found["short_term_borrowing"] = short
        found["long_term_borrowing"] = borrowed + subordinated - short
    if not found:
        return {}
    # Should these not fit within a filing's other liabilities, the filing is kept without them.
    rest = remainder(amounts | found, "other_liabilities")
    fits = rest >= LOWEST_SHARE * amounts["total_assets"]
    return {name: np.where(fits, values, np.nan) for name, values in found.items()}


def _collected(values: Floats, dates: Dates) -> Flags:
    """For each row, whether any bank filed this field for the same date."""
    return np.asarray(np.bincount(dates.codes, ~np.isnan(values))[dates.codes] > 0)


def _filled(values: Floats) -> Floats:
    blank = np.isnan(values)
    return np.where(blank, 0, values) if blank.any() else values


FINANCIALS = Layout(
    name="FDIC BankFind", needs=("CERT", "REPDTE", *ITEMS), optional=("name",), read=_read
)
