import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

from monitor.analyses.herding import analyse
from monitor.analyses.herding.portfolios import ASSET, FUNDING
from tests.herding.helpers import TO_WHOLESALE, elapsed, merged, shifted, system

ASSETS = list(ASSET.categories)


@pytest.fixture(scope="module")
def sheets():
    sheets = system(8, 14, drift=0.004)
    quarter = sheets["period"].str[-1].astype(int)
    return sheets.assign(net_income=quarter * 0.003 * sheets["total_assets"])


@pytest.fixture(scope="module")
def result(sheets):
    return analyse(sheets)


def test_diversify_energy_is_the_distance_to_ninths_less_that_to_the_market(sheets, result):
    amounts = sheets.query("period == '2005Q2'")[ASSETS].to_numpy()
    shares, market = amounts / amounts.sum(axis=1)[:, None], amounts.sum(axis=0) / amounts.sum()
    expected = ((shares - 1 / 9) ** 2).sum(axis=1) - ((shares - market) ** 2).sum(axis=1)
    np.testing.assert_allclose(
        result.banks.query("period == '2005Q2'")["diversify_energy"], expected
    )


def test_size_weighting_weights_by_total_assets(result):
    banks = result.banks.query("period == '2005Q2'")
    expected = np.average(banks["funding_energy"], weights=banks["total_assets"])
    found = result.indicator("size_weighted_energy").loc["2005Q2", "all/funding"]
    assert found == pytest.approx(expected)


def test_kinetic_energy_is_half_the_squared_change_of_shares(result):
    bank = result.banks.query("bank == 'B03'")
    for horizon, span in (("quarter", 1), ("year", 4)):
        expected = ((bank[ASSETS].diff(span) / span) ** 2).sum(axis=1, min_count=1) / 2
        np.testing.assert_allclose(bank[f"{horizon}_asset_kinetic_energy"], expected)


def test_income_filed_for_the_year_to_date_is_given_by_the_quarter(sheets, result):
    banks = result.banks
    np.testing.assert_allclose(banks["quarter_net_income"] / banks["total_assets"], 0.003)
    np.testing.assert_allclose(result.indicator("return_on_assets")["all"], 0.012)
    after, deal = merged(sheets, "B00", "B01", "2004Q3")
    unknown = analyse(after, mergers=deal).banks.query("quarter_net_income.isna()")
    assert unknown[["bank", "period"]].to_numpy().tolist() == [["B01", "2004Q3"]]


def test_a_moving_portfolio_closes_half_its_gap_in_eight_quarters():
    result = analyse(system(8, 9, drift=0))
    mean = result.banks[list(FUNDING.categories)].mean().to_numpy()
    moved = result.tables["moving/funding"].set_index("group")
    np.testing.assert_allclose(moved.loc["retail-core"], (mean + FUNDING.portfolios[1]) / 2)
    np.testing.assert_allclose(moved.loc["wholesale"], FUNDING.portfolios[3])
    assert result.indicator("portfolio_drift").loc["2004Q1"].max() == 0


def test_a_lasting_cluster_far_from_every_portfolio_is_a_new_group():
    sheets = system(10, 9)
    leaving = (sheets["bank"] < "B03") & (sheets["period"] >= "2005Q1")
    for name in ASSETS:
        share = {"cash": 0.85, "other_assets": 0.15}.get(name, 0)
        sheets.loc[leaving, name] = share * sheets["total_assets"]
    result = analyse(sheets)
    assert result.indicator("new_group_size")["asset"].tolist() == [0] * 7 + [3, 3]
    assert set(result.tables["new_groups"]["bank"]) == {"B00", "B01", "B02"}
    assert result.indicator("new_group_size")["funding"].max() == 0


def test_funding_that_follows_house_prices_co_moves_with_them():
    sheets = system(8, 16)
    growth = np.random.default_rng(0).normal(0.01, 0.02, 16)
    prices = 100 * np.cumprod(1 + growth)
    days = pd.date_range("2004-01-01", periods=16, freq="QS")
    series = pd.DataFrame({"series": "USSTHPI", "period": days, "value": prices})
    sheets = shifted(sheets, TO_WHOLESALE, 0.4 * np.log(prices / 100)[elapsed(sheets, "2004Q1")])
    result = analyse(sheets.assign(source="fdic"), series=series)
    table = result.tables["co_movement"].set_index(["subject", "change", "series"])
    found = table.loc["all/funding", "mean", "house_prices"]
    expected = pearsonr(result.indicator("group_energy")["all/funding"].diff()[1:], growth[1:])
    assert (found["correlation"], found["p_value"]) == pytest.approx(tuple(expected))
    assert found["correlation"] < -0.9
    assert "No co-movement with GDPC1, UNRATE: not loaded." in result.notes
