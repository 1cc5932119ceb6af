"""Each bank's regulatory ratios, and how far they stand above the legal minimums."""

from collections.abc import Mapping

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.formulas import Formula
from monitor.core.periods import QUARTER, month_number
from monitor.filings.banks import BankColumns
from monitor.filings.period import Period

# Banks hold a few times a minimum. A median this far above it is filed in per cent.
IN_PER_CENT = 30


def weighted_capital(banks: BankColumns) -> dict[str, Floats]:
    """`total_capital`, and `risk_weighted_assets` as filed or as the filed ratio implies them."""
    total = _first_filed(banks["total_capital"], banks["tier_1_capital"] + banks["tier_2_capital"])
    implied = total / _first_filed(banks["total_capital_ratio"])
    weighted = _first_filed(banks["risk_weighted_assets"], np.where(implied > 0, implied, np.nan))
    return {"total_capital": total, "risk_weighted_assets": weighted}


def regulatory_capital(period: Period) -> dict[str, Floats]:
    """The banks' capital ratios and their parts: each as filed, or else worked out from the rest.

    Without `average_assets`, the mean of this quarter's total assets and the last one's stands in.
    A zero is taken as not filed.
    """
    banks, since = period.banks, period.roll_call.since
    assets = before = banks["total_assets"]
    if since and period.month - month_number(since) <= QUARTER:
        earlier = period.past[month_number(since)].aligned(banks["bank"], ["total_assets"])
        # Assets that halve or double in a quarter were transferred, or are in a new unit.
        is_steady = np.abs(np.log2(earlier["total_assets"] / assets)) < 1
        before = np.where(is_steady, earlier["total_assets"], assets)
    tier_1 = _first_filed(banks["tier_1_capital"])
    total, weighted = weighted_capital(banks).values()
    average = _first_filed(banks["average_assets"], (assets + before) / 2)
    return {
        "total_capital": total,
        "average_assets": average,
        "risk_weighted_assets": weighted,
        "total_capital_ratio": _first_filed(banks["total_capital_ratio"], total / weighted),
        "tier_1_ratio": _first_filed(banks["tier_1_ratio"], tier_1 / weighted),
        "leverage_ratio": _first_filed(banks["leverage_ratio"], tier_1 / average),
    }


def against_minimums(period: Period, minimums: Mapping[str, float]) -> BankColumns:
    """Each bank's standing against the minimum that it meets least well.

    Args:
        period: Its banks are returned in their order.
        minimums: From `FilingsSettings.minimums_in`.

    Returns:
        `bank`; `headroom`, the ratio less its minimum, which is negative for a breach and NaN for
        a bank that files no such ratio; that `minimum`, and `minimum_on`, the ratio's name; and
        each ratio that can be judged, under its own name.
    """
    amounts = BankColumns(period.banks, **regulatory_capital(period))
    banks = BankColumns(bank=amounts["bank"], minimum_on=amounts.for_each(""))
    banks.update(headroom=banks["headroom"], minimum=banks["minimum"])
    for name, minimum in minimums.items():
        ratio = _first_filed(Formula(name).evaluate(amounts))
        if np.isnan(ratio).all() or np.nanmedian(ratio) > IN_PER_CENT * minimum:
            continue
        # Rounded, so that a ratio filed as exactly the minimum meets it.
        banks[name], headroom = ratio, np.round(ratio - minimum, 10)
        is_worst = ~np.isnan(headroom) & ~(headroom >= banks["headroom"])
        banks["headroom"][is_worst] = headroom[is_worst]
        banks["minimum"][is_worst], banks["minimum_on"][is_worst] = minimum, name
    return banks


def _first_filed(filed: Floats, otherwise: Floats | float = np.nan) -> Floats:
    return np.where(np.isnan(filed) | (filed == 0), otherwise, filed)
