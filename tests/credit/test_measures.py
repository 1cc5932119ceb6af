"""The gap, the guide and the red zone, against the BIS, statsmodels and planted truth."""

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.credit.measures import buffer_guide, credit_gap, one_sided_trend
from monitor.analyses.credit.settings import BIS_COUNTRIES, EURO_AREA, CreditSettings
from monitor.errors import InputError, TooLittleDataError
from tests.credit.helpers import (
    CREDIT,
    HOUSEHOLDS,
    PRICES,
    RATIO,
    bis_series,
    indicators_of,
    refitted_gap,
    result_of,
    series_of,
    wandering,
)


def test_all_44_published_gaps_are_reproduced_in_every_quarter(shared_data):
    series = bis_series()
    published = series[series["series"].str.endswith(":P:A:C")]
    assert {name[2:4] for name in published["series"]} == {*BIS_COUNTRIES, EURO_AREA}
    for name, rows in published.groupby("series"):
        gaps = indicators_of(series, name[2:4])["gap"].dropna()
        assert list(gaps.index) == list(rows["period"].dt.to_period("Q").astype("str"))
        assert np.abs(100 * gaps.to_numpy() - rows["value"]).max() < 0.12, name


def test_the_gap_is_the_end_of_statsmodels_fit_to_each_window():
    ratio = pd.Series(wandering(120))
    np.testing.assert_allclose(credit_gap(ratio), refitted_gap(ratio), atol=1e-6)


def test_a_missing_quarter_has_no_weight_in_the_trend():
    ratio = pd.Series(wandering(60)).mask(lambda values: values.index.isin([7, 30, 31, 58]))
    bends = np.diff(np.eye(60), 2, axis=0)
    fitted = np.linalg.solve(np.diag(ratio.notna()) + 400_000 * bends.T @ bends, ratio.fillna(0))
    assert one_sided_trend(ratio).iloc[-1] == pytest.approx(fitted[-1], abs=1e-6)
    assert "missing in 4 of 60 quarters" in result_of(series_of({RATIO: ratio})).notes[-1]


def test_the_guide_is_basels():
    gaps = pd.Series([-0.3, 0.02, 0.03, 0.06, 0.10, 0.4])
    assert buffer_guide(gaps).tolist() == pytest.approx([0, 0, 0.003125, 0.0125, 0.025, 0.025])


def test_cutting_the_series_at_any_date_changes_no_earlier_value():
    names = RATIO, CREDIT, HOUSEHOLDS, PRICES
    series = series_of({name: wandering(64, seed) for seed, name in enumerate(names)})
    whole = result_of(series).values
    for day in sorted(set(series["period"]))[40:]:
        cut = result_of(series[series["period"] <= day])
        earlier = whole[whole["period"] <= cut.data_through].reset_index(drop=True)
        pd.testing.assert_frame_equal(cut.values, earlier, check_exact=True)


@pytest.mark.parametrize(
    ("rise", "prices", "expected"), [(7.7, 113.6, 1), (7.6, 113.6, 0), (7.7, 113.4, 0)]
)
def test_the_red_zone_needs_both_measures_over_their_limits(rise, prices, expected):
    planted = {HOUSEHOLDS: [50] * 43 + [50 + rise], PRICES: [100] * 43 + [prices]}
    zone = indicators_of(series_of({RATIO: wandering(44), **planted}))["red_zone"]
    assert zone.iloc[-2:].tolist() == [0, expected]


@pytest.mark.parametrize(
    ("gdp_is", "scale", "as_written"),
    [
        ("quarterly", 1, lambda gdp: gdp),
        ("yearly-rate", 1000, lambda gdp: 4 * gdp / 1000),
        ("four-quarter-sum", 1, lambda gdp: gdp.rolling(4).sum()),
    ],
)
def test_own_monthly_credit_and_gdp_give_the_gap_of_their_ratio(gdp_is, scale, as_written):
    gdp, ratio = pd.Series(wandering(60, 1)), pd.Series(wandering(60)).iloc[3:]
    credit = ratio / 100 * gdp.rolling(4).sum()
    monthly = np.outer(credit, [0.9, 0.95, 1]).ravel()
    series = pd.concat(
        [
            series_of({"C": [*monthly, 1.0]}, every="MS"),  # and a month of an unfinished quarter
            series_of({"Y": as_written(gdp), RATIO: wandering(60, 2)}),
        ]
    )
    named = {"credit": "C", "gdp": "Y", "gdp_is": gdp_is, "gdp_scale": scale}
    table = indicators_of(series, series={"us": named})
    np.testing.assert_allclose(table["gap"], refitted_gap(ratio) / 100, atol=1e-8)
    assert table.index[-1] == "2004Q4"


def test_a_short_series_says_how_much_is_missing():
    with pytest.raises(TooLittleDataError, match=r"needs 41 quarters.* has 30\. Load 11 more"):
        result_of(series_of({RATIO: wandering(30)}))


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        (series_of({RATIO: wandering(50) / 100}), "must be in per cent"),
        (series_of({RATIO: wandering(50)}, every="YS"), "one value a quarter"),
        (series_of({RATIO: wandering(50), HOUSEHOLDS: [0.6] * 50}), "not a part of credit"),
    ],
)
def test_a_wrong_unit_or_frequency_is_refused(series, cause):
    with pytest.raises(InputError, match=cause):
        result_of(series)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"countries": ["UK"]}, "no credit for UK"),
        ({"series": {"GE": {"credit": "C"}}}, "needs `gdp` or `ratio`"),
        ({"series": {"GE": {"credit": "C", "gdp": "Y"}}}, "set `gdp_is`"),
    ],
)
def test_settings_that_give_no_ratio_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        CreditSettings(**settings)
