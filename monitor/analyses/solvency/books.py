"""What each bank stands to lose and what it has to bear it with, whatever the scenario."""

from collections.abc import Iterator

import numpy as np

from monitor.analyses.solvency.settings import KINDS_IN, LOAN_KINDS, SolvencySettings
from monitor.core.arrays import Floats
from monitor.core.notes import Note, Topic
from monitor.filings.banks import BankColumns, or_else
from monitor.filings.minimums import against_minimums, regulatory_capital
from monitor.filings.period import Period

LEVERAGE = "leverage_ratio"
RISK_RATIOS = ("common_equity_ratio", "tier_1_ratio", "total_capital_ratio")
BASEL_LEVERAGE = 0.03  # stands in where the settings give no leverage minimum
BIGGER_IN_US = 10e6  # thousands

# Each kind's share of the loans of US banks at the end of 2007, in the order of `LOAN_KINDS`.
US_MIX = np.array([0.07, 0.11, 0.02, 0.37, 0.19, 0.06, 0.08, 0.10])
# The share of value lost for each point of rates, as at US holding companies in the year to 2022Q3.
DURATIONS = {
    "securities_within_1_year": 0.0,
    "securities_1_to_5_years": 2.4,
    "securities_over_5_years": 4.9,
}
MEAN_DURATION = 3.8

# By the flag in a book, what stood in for an item that the bank does not file.
STAND_INS = {
    "no_loan_kinds": "loans are mostly not filed by kind, and are split as US banks' were in 2007",
    "no_bad_loans": "bad loans are not filed, and add nothing to the losses",
    "no_earnings": "earnings are not filed, and count as none",
    "no_tier_1": "tangible equity stands in for tier 1 capital",
    "no_maturities": f"securities have no maturities, and take a duration of {MEAN_DURATION}",
    "no_fair_values": "securities have no fair values, and stand at their book value",
    "no_uninsured": "non-core deposits stand in for uninsured ones",
}


def books_of(period: Period, settings: SolvencySettings, is_us: bool) -> BankColumns:
    """The banks of a period, from that period's filings alone.

    Returns:
        `bank`, `name`, `large`, `bigger` and the flags of `STAND_INS`; each of `LOAN_KINDS` and the
        other amounts that a scenario acts on, in thousands, with NaN where nothing can stand in;
        `<name>_sign` for each of `RISK_SIGNS`; and each capital ratio that has a minimum, with
        `<ratio>_minimum` and `<ratio>_divisor`.
    """
    banks = period.amounts()
    books = BankColumns({name: banks[name] for name in ("bank", "name", "large", "total_assets")})
    edge = BIGGER_IN_US if is_us and settings.bigger_from is None else settings.bigger_from
    books["bigger"] = banks["large"] if edge is None else banks["total_assets"] >= edge
    books.update(_loans(banks), earnings=yearly_earnings(banks))
    books.update(_securities(banks))
    books.update(_deposits(banks))
    books.update(_capital(period, banks, settings.minimums_in(period.label, is_us)))
    books.update(_risk_signs(books, banks))
    books["no_earnings"] = np.isnan(books["earnings"])
    books["earnings"] = np.nan_to_num(books["earnings"])
    return books


def yearly_earnings(banks: BankColumns) -> Floats:
    """Earnings before provisions and tax, or else net income with any provisions added back."""
    income = banks["interest_income"] + banks["other_income"]
    earned = income - banks["interest_expense"] - banks["other_expense"]
    after_tax = banks["net_income"] + np.nan_to_num(banks["provisions"])
    return np.asarray(or_else(earned, after_tax) / banks["part_of_year"])


def stand_ins(books: BankColumns, period: str) -> Iterator[Note]:
    """Say what stood in for the items that banks do not file."""
    for flag, words in STAND_INS.items():
        if count := books[flag].sum():
            who = "every bank" if count == books.count else f"{count:,} of {books.count:,} banks"
            share = books["total_assets"][books[flag]].sum() / books["total_assets"].sum()
            topic = Topic.NOT_COVERED if flag == "no_loan_kinds" and share > 0.05 else Topic.OTHER
            yield Note(f"For {who} in {period}, {words}.", topic)


def _loans(banks: BankColumns) -> dict[str, Floats]:
    """Loans by kind. What a coarser category holds beyond its filed kinds goes to the others."""
    other_consumer = banks["consumer_loans"] - banks["credit_card_loans"]
    filed = BankColumns(banks, other_consumer_loans=other_consumer)
    kinds = filed.matrix(LOAN_KINDS).clip(0)
    kinds[:, -1] = np.nan  # the category of that name is not all of the rest
    is_filed = ~np.isnan(kinds)
    for category, members in (*KINDS_IN.items(), ("loans", LOAN_KINDS)):
        is_member = np.isin(LOAN_KINDS, members)
        rest = (banks[category] - np.nansum(kinds[:, is_member], axis=1)).clip(0)
        mix = np.where(np.isnan(kinds) & is_member, US_MIX, np.nan)
        with np.errstate(invalid="ignore"):
            kinds = or_else(kinds, rest[:, None] * mix / np.nansum(mix, axis=1, keepdims=True))
    guessed = np.nansum(np.where(is_filed, 0, kinds)[:, :-1], axis=1)
    # With every kind filed but no total, there is nothing to call other.
    kinds[is_filed[:, :-1].all(axis=1) & np.isnan(kinds[:, -1]), -1] = 0
    return {
        **dict(zip(LOAN_KINDS, kinds.T, strict=True)),
        "no_loan_kinds": guessed > kinds.sum(axis=1) / 2,
        "bad_loans": np.nansum(banks.matrix(("bad_loans", "past_due_loans")), axis=1).clip(0),
        "no_bad_loans": np.isnan(banks["noncurrent_loans"]),
    }


def _risk_signs(books: BankColumns, banks: BankColumns) -> dict[str, Floats]:
    """Shares of assets, capped, less the mean bank's. One that is not filed tilts nothing."""
    bad_loans = np.where(books["no_bad_loans"], np.nan, books["bad_loans"])
    signs = {
        "brokered_deposits": (banks["brokered_deposits"] / banks["total_assets"]).clip(0, 0.3),
        "bad_loans": (bad_loans / banks["total_assets"]).clip(0, 0.1),
        "local_bad_loans": banks["local_bad_loans"].clip(0, 0.1),
    }
    return {
        f"{name}_sign": np.nan_to_num(sign - np.nansum(sign) / max(np.isfinite(sign).sum(), 1))
        for name, sign in signs.items()
    }


def _securities(banks: BankColumns) -> dict[str, Floats]:
    by_maturity = banks.matrix(list(DURATIONS)).clip(0)
    with np.errstate(invalid="ignore"):
        duration = by_maturity @ list(DURATIONS.values()) / by_maturity.sum(axis=1)
    # Securities that are for sale are booked at their fair value, and so is equity.
    unbooked = np.nan_to_num(banks["held_to_maturity_cost"] - banks["held_to_maturity_fair_value"])
    has_some = banks["securities"] > 0
    return {
        "securities": (banks["securities"] - unbooked).clip(0),
        "duration": or_else(duration, MEAN_DURATION),
        "unrealised_losses": np.nan_to_num(banks["unrealised_losses"]).clip(0),
        "economic_capital": banks["tangible_equity"] - unbooked,
        "no_maturities": has_some & np.isnan(duration),
        "no_fair_values": has_some & np.isnan(banks["unrealised_losses"]),
    }


def _deposits(banks: BankColumns) -> dict[str, Floats]:
    deposits = or_else(banks["deposits"], banks["core_deposits"] + banks["non_core_deposits"])
    uninsured = or_else(banks["uninsured_deposits"], banks["non_core_deposits"]).clip(0)
    return {
        "cash": (banks["cash"] + np.nan_to_num(banks["reverse_repos"])).clip(0),
        "uninsured_deposits": uninsured,
        "insured_deposits": (deposits - uninsured).clip(0),
        "no_uninsured": np.isnan(banks["uninsured_deposits"]) & ~np.isnan(uninsured),
    }


def _capital(period: Period, banks: BankColumns, legal: dict[str, float]) -> dict[str, Floats]:
    assets = or_else(banks["average_assets"], banks["total_assets"])
    weighted = regulatory_capital(period)["risk_weighted_assets"]
    minimums = {name: legal[name] for name in RISK_RATIOS if name in legal}
    filed = against_minimums(period, minimums)
    filed[LEVERAGE] = banks["capital"] / assets
    capital = {
        "capital": banks["capital"],
        "no_tier_1": np.isnan(banks["tier_1_capital"]) & ~np.isnan(banks["capital"]),
    }
    for name, minimum in ({LEVERAGE: legal.get(LEVERAGE, BASEL_LEVERAGE)} | minimums).items():
        capital[name] = filed[name]
        capital[f"{name}_minimum"] = np.full(banks.count, minimum)
        capital[f"{name}_divisor"] = assets if name == LEVERAGE else weighted
    return capital
