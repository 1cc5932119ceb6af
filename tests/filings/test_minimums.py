"""Legal minimums: which hold when, and each bank's ratios against them."""

import numpy as np
import pytest
from pydantic import ValidationError

from monitor.filings import FilingsSettings
from monitor.filings.minimums import against_minimums
from tests.filings.test_system import prepared
from tests.vulnerability.helpers import system


def test_us_filings_get_the_us_minimums_from_their_dates_beside_the_users_own():
    own = {"liquidity_coverage_ratio": {"2015Q1": 0.6, "2018-01": 1}, "leverage_ratio": 0}
    settings = FilingsSettings(minimums=own)
    assert settings.minimums_in("2014Q4", is_us=False) == {}
    assert settings.minimums_in("2014Q4", is_us=True) == {
        "total_capital_ratio": 0.08,
        "tier_1_ratio": 0.04,
    }
    assert settings.minimums_in("2015Q1", is_us=True)["tier_1_ratio"] == 0.06
    assert settings.minimums_in("2017-12", is_us=False) == {"liquidity_coverage_ratio": 0.6}
    assert settings.minimums_in("2018Q1", is_us=False) == {"liquidity_coverage_ratio": 1}
    with pytest.raises(ValidationError, match=r"such as 0\.08 for 8%"):
        FilingsSettings(minimums={"total_capital_ratio": 8})


def test_a_filed_ratio_counts_first_a_zero_is_not_filed_and_average_assets_span_two_quarters():
    sheets = system(5, 2).assign(total_assets=1000.0, tier_1_capital=80.0, tier_2_capital=20.0)
    sheets = sheets.assign(risk_weighted_assets=800.0, total_capital_ratio=np.nan, lcr_ratio=140.0)
    now = sheets.index[sheets["period"] == "2010Q2"]
    sheets.loc[now, "total_capital_ratio"] = [0.07, 0.0, 0.08, np.nan, np.nan]
    sheets.loc[now[3], ["total_assets", "tier_1_capital"]] = 1200, 33
    sheets.loc[now[3:], "risk_weighted_assets"] = np.nan
    sheets.loc[now[4], "tier_1_capital"] = np.nan
    minimums = {"total_capital_ratio": 0.08, "leverage_ratio": 0.04, "lcr_ratio": 1}

    banks = against_minimums(prepared(sheets).period("2010Q2"), minimums)

    assert banks["headroom"] == pytest.approx([-0.01, 0.04, 0, -0.01, np.nan], nan_ok=True)
    on = ["total_capital_ratio", "leverage_ratio"]
    assert banks["minimum_on"].tolist() == [*on, *on, ""]
    assert "lcr_ratio" not in banks  # it is in per cent, and so would never look too low
