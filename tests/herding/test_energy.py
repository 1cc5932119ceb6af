import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import entropy

from monitor.analyses.herding import HerdingSettings, analyse, run
from monitor.analyses.herding.portfolios import ASSET, FUNDING, SIDES
from monitor.analyses.herding.spec import ANALYSIS
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import Kind
from tests.herding.helpers import (
    compute,
    elapsed,
    herd,
    in_order,
    merged,
    rows,
    shifted,
    signals,
    system,
)

EVERY_MODEL = (ASSET.portfolios + 0.01, FUNDING.portfolios + 0.01)


@pytest.fixture(scope="module")
def sheets():
    return system(25, 6, models=EVERY_MODEL)


@pytest.fixture(scope="module")
def result(sheets):
    return analyse(sheets)


def test_the_portfolios_are_about_as_far_apart_as_the_paper_says():
    spacing = [pdist(side.portfolios).mean() for side in SIDES]
    assert spacing == pytest.approx([0.47, 0.42], rel=0.1)
    assert all(np.allclose(side.portfolios.sum(axis=1), 1) for side in SIDES)


@pytest.mark.parametrize("side", SIDES, ids=lambda side: side.name)
def test_energies_weights_and_ranks_agree_with_scipy(sheets, result, side):
    banks = result.banks
    shares = sheets[list(side.categories)].div(sheets["total_assets"], axis=0)
    towards = cdist(shares, side.portfolios, "sqeuclidean")
    weights = softmax(-2.5 * towards, axis=1)

    def each(prefix):
        return banks[[f"{prefix}/{group}" for group in side.groups]].to_numpy()

    np.testing.assert_allclose(banks[f"{side.name}_energy"], (towards * weights).sum(axis=1))
    np.testing.assert_allclose(banks[f"{side.name}_entropy"], entropy(weights, axis=1))
    np.testing.assert_allclose(each("weight"), weights)
    np.testing.assert_array_equal(each("rank"), pd.DataFrame(towards).rank(axis=1))
    assert list(banks[f"{side.name}_group"]) == [side.groups[at] for at in towards.argmin(axis=1)]


def test_components_and_contributions_sum_to_their_wholes(result):
    for parts, whole in {
        "energy_component": "group_energy",
        "energy_contribution": "group_energy",
        "change_contribution": "year_energy_change",
    }.items():
        table = result.indicator(parts).filter(like="commercial/funding/")
        expected = result.indicator(whole)["commercial/funding"]
        np.testing.assert_allclose(table.sum(axis=1), expected)


def test_lambda_runs_from_the_plain_mean_to_the_nearest_portfolio(sheets):
    result = analyse(sheets, settings=HerdingSettings(other_interactions=(0, 1e6)))
    towards = result.banks[[f"energy/{group}" for group in FUNDING.groups]]
    at = result.indicator("energy_at_lambda").mean()
    assert at["all/funding/0"] == pytest.approx(towards.mean(axis=1).mean())
    assert at["all/funding/1e+06"] == pytest.approx(towards.min(axis=1).mean())
    assert at["all/funding/2.5"] == pytest.approx(result.banks["funding_energy"].mean())


@pytest.mark.parametrize("hidden", list(combinations(FUNDING.categories[2:6], 2)))
def test_an_unreported_category_joins_the_remainder_in_the_portfolios_too(hidden):
    sheets = system(3, 1)
    result = analyse(sheets.drop(columns=list(hidden)))
    portfolios = pd.DataFrame(FUNDING.portfolios, columns=FUNDING.categories)
    shares = sheets[list(FUNDING.categories)].div(sheets["total_assets"], axis=0)
    for table in (portfolios, shares):
        table["other_liabilities"] += sum(table.pop(name) for name in hidden)
    found = result.banks[[f"energy/{group}" for group in FUNDING.groups]]
    np.testing.assert_allclose(found, cdist(shares, portfolios, "sqeuclidean"))
    assert "Not reported apart" in result.notes[0]


def test_dispersion_is_the_spread_about_the_groups_own_mean(result):
    banks = result.banks.query("period == '2004Q3' and asset_group == 'custody'")
    expected = math.sqrt(banks[list(FUNDING.categories)].var(ddof=0).sum())
    assert result.indicator("dispersion").loc["2004Q3", "custody/funding"] == pytest.approx(
        expected
    )


def test_row_order_and_column_types_change_nothing(sheets, result):
    mixed = sheets.sample(frac=1, random_state=1)
    for name in ("bank", "period", "name", "source"):
        mixed[name] = pd.Categorical(mixed[name], mixed[name].unique())
    other = analyse(mixed)
    pd.testing.assert_frame_equal(other.values, result.values, check_exact=True)
    pd.testing.assert_frame_equal(other.banks, result.banks, check_exact=True)


@pytest.mark.parametrize("last", ["2004Q1", "2005Q2", "2005Q3", "2006Q3"])
def test_later_quarters_leave_earlier_values_bit_identical(last):
    sheets, deal = merged(herd(system(quarters=13)), "B00", "B01", "2005Q3")
    # A jump that is taken for a break in 2005Q2, and shown to be real by the next filing.
    jumps = 0.045 * np.minimum(elapsed(sheets, "2005Q1"), 2)
    sheets = shifted(sheets, {"core_deposits": -1, "non_core_deposits": 1}, jumps)
    early, whole = compute(sheets[sheets["period"] <= last], deal), compute(sheets, deal)
    known = f"period <= '{last}' and indicator != 'herding.co_movement'"
    pd.testing.assert_frame_equal(
        *(in_order(each.values.query(known)) for each in (early, whole)), check_exact=True
    )


def test_a_replay_gets_exactly_the_signals_of_a_full_run():
    sheets = herd(system())
    quick, full = signals(sheets).values, compute(sheets).values
    declared = {each.name: each.signal for each in ANALYSIS.indicators}
    assert {"herding.leader", "herding.wholesale_mover"} <= set(quick["indicator"])
    same = full[[declared[name] for name in full["indicator"]]]
    pd.testing.assert_frame_equal(in_order(quick), in_order(same), check_exact=True)


def test_only_banks_above_the_threshold_and_not_excluded_count():
    sheets = system(4, 1).assign(bank=["1", "2", "3", "007"])
    threshold = sheets["total_assets"].min()
    result = compute(sheets, minimum_assets=threshold, exclude=(2, "7"))
    expected = set(sheets.loc[sheets["total_assets"] > threshold, "bank"]) - {"2"}
    assert set(rows(result, "asset_group")["subject"]) == expected
    assert "In `exclude`, but with no balance sheet: 7." in result.notes


def test_a_system_of_small_banks_is_told_which_setting_to_lower():
    with pytest.raises(TooLittleDataError, match=r"minimum_assets.*herding\.datasets"):
        compute(system(3, 2), minimum_assets=1e12)


def test_balance_sheets_that_cannot_be_placed_are_left_out_with_the_reason():
    sheets = system(5, 1)
    sheets.loc[0, "cash"] = sheets.loc[0, "total_assets"]
    sheets.loc[1, "total_assets"] = 0
    sheets.loc[2, list(FUNDING.categories[:-1])] = np.nan
    result = analyse(sheets)
    assert list(result.banks["bank"]) == ["B03", "B04"]
    for reason in ("parts above the total", "no positive total", "too few categories"):
        assert any(reason in note for note in result.notes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sheets: pd.concat([sheets, sheets.head(1)]), "B00 files twice"),
        (lambda sheets: sheets.assign(period="2004-03-31"), "not a quarter"),
        (lambda sheets: sheets.drop(columns="total_assets"), "no column total_assets"),
    ],
)
def test_a_faulty_frame_is_refused_with_the_cause(spoil, message):
    with pytest.raises(InputError, match=message):
        analyse(spoil(system(3, 1)))


def test_a_quarter_is_released_sixty_days_after_it_ends():
    frames = {
        Kind.BALANCE_SHEETS: pd.DataFrame({"period": pd.Categorical(["2008Q3"])}),
        Kind.SERIES: pd.DataFrame({"period": pd.to_datetime(["2008-07-01"])}),
    }
    for kind, frame in frames.items():
        released = run.release_dates(kind, frame, HerdingSettings(), "us")
        assert list(released) == [pd.Timestamp("2008-11-29")]
