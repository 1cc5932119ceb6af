"""Simulated filings, and scenarios applied to them."""

import numpy as np
import pandas as pd

from monitor.analyses.contract import InProcess
from monitor.analyses.inputs import Frames, filing_frames
from monitor.analyses.solvency import Scenario, SolvencySettings
from monitor.analyses.solvency.books import books_of
from monitor.analyses.solvency.losses import apply
from monitor.filings import System

SETTINGS = SolvencySettings()

# The bank that docs/methods/solvency.md works by hand.
BY_HAND = {
    "bank": "A",
    "period": "2007Q4",
    "total_assets": 1000,
    "equity": 80,
    "tier_1_capital": 80,
    "gross_loans": 600,
    "construction_loans": 200,
    "home_loans": 300,
    "business_loans": 0,
    "commercial_property_loans": 0,
    "multifamily_loans": 0,
    "consumer_loans": 0,
    "cash": 50,
    "securities": 300,
    "deposits": 900,
    "uninsured_deposits": 360,
    "net_income": 8,
    "provisions": 2,
}


def system_of(sheets, **lists):
    return System(Frames(filing_frames(sheets, **lists)), SETTINGS, InProcess())


def books(sheets):
    sheets = pd.DataFrame(sheets)
    amounts = sheets.select_dtypes("number").columns
    system = system_of(sheets.astype(dict.fromkeys(amounts, float)))
    return books_of(system.period(system.periods[-1]), SETTINGS, is_us=True)


def outcome(sheets, **terms):
    return apply(Scenario(**terms), books(sheets))


def varied_banks(count, seed, period="2007Q4"):
    """Banks of every kind, some making a loss, with a twentieth of their finer items blank."""
    random = np.random.default_rng(seed)
    assets = np.exp(random.normal(13, 2, count))

    def share(low, high):
        return assets * random.uniform(low, high, count)

    kinds = ("construction", "commercial_property", "multifamily", "home", "business")
    items = {f"{kind}_loans": share(0, 0.2) for kind in kinds}
    lent, consumer, securities = sum(items.values()), share(0.02, 0.1), share(0, 0.3)
    items |= {
        "credit_card_loans": share(0, 0.02),
        "noncurrent_loans": share(0, 0.04),
        "brokered_deposits": share(0, 0.1),
        "uninsured_deposits": share(0.1, 0.6),
        "held_to_maturity_cost": securities / 2,
        "held_to_maturity_fair_value": securities / 2 * random.uniform(0.8, 1.05, count),
        "risk_weighted_assets": share(0.5, 0.9),
    }
    sheets = pd.DataFrame(items).mask(random.random((count, len(items))) < 0.05)
    return sheets.assign(
        bank=[f"B{number:05}" for number in range(count)],
        name=[f"Simulated Bank {number}" for number in range(count)],
        period=period,
        total_assets=assets,
        real_estate_and_business_loans=lent,
        consumer_loans=consumer,
        gross_loans=lent + consumer + share(0, 0.05),
        securities=securities,
        cash=share(0.01, 0.1),
        core_deposits=0.6 * assets,
        non_core_deposits=0.2 * assets,
        equity=(capital := share(0.03, 0.14)),
        tier_1_capital=capital,
        net_income=share(-0.01, 0.02),
    )
