import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.interpolate import CubicSpline

from monitor.analyses.sentiment import SentimentSettings, analyse, drivers, run
from monitor.analyses.sentiment.settings import ModelDriver, Region
from monitor.analyses.sentiment.spec import ANALYSIS
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sentiment.helpers import MONTHLY, compute, long, picked, quarterly, settings_for


def readings(series, days, **options):
    driver = ModelDriver(series="Z", **options)
    series_by_driver = drivers.driver_series({"Z": series}, {"z": driver}, Region(series="SURVEY"))
    return series_by_driver["z"].read(pd.DatetimeIndex(days)).tolist()


def dated(values, frequency, start="2000-01-01"):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=frequency), dtype=float)


@pytest.mark.parametrize(
    ("values", "unit", "cause"),
    [
        ([10, 140, 5], "percent", r"SURVEY is 140 in 2000Q2, outside .* \(-100 to 100\)\.$"),
        ([0.1, 26.5, 0.2], "fraction", 'is 26.5 in 2000Q2.*unit to "percent"'),
        ([0.107, 0.367, 0, -0.5], "percent", 'from 2000Q1 .* unit to "fraction"'),
        ([20, 31, 0.3, 0.1, -0.2, -0.4, 0.5, 0.2], "percent", "from 2000Q3"),
    ],
)
def test_an_index_out_of_range_or_in_the_wrong_unit_names_the_cause(values, unit, cause):
    with pytest.raises(InputError, match=cause):
        compute(long(SURVEY=quarterly(values)), settings_for(unit=unit))


def test_two_values_in_one_quarter_are_an_error():
    with pytest.raises(InputError, match="two values for 2000Q1, 5 and 7"):
        compute(long(SURVEY=dated([5, 7], "MS")))


def test_dating_order_and_column_types_change_nothing(world, result):
    surveyed = world["series"] == "SURVEY"
    later = world[surveyed].assign(period=world["period"] + pd.Timedelta(days=80))
    frame = pd.concat([world, later], ignore_index=True)
    frame = frame.drop(index=world.index[surveyed][::2])
    shuffled = frame.sample(frac=1, random_state=0).astype({"series": "category"})
    pd.testing.assert_frame_equal(compute(shuffled).values, result.values, check_exact=True)


def test_a_missing_quarter_is_never_one_step(world):
    found = compute(world[(world["series"] != "SURVEY") | (world["period"] != "2006-04-01")])
    assert picked(found, "fitted_steps")[["model1", "model3"]].tolist() == [27, 25]
    scored = set(picked(found, "past_forecast", "release/crps").index)
    assert {"2006Q1", "2006Q4"} <= scored and not {"2006Q2", "2006Q3"} & scored
    assert any("no survey for 2006Q2" in note for note in found.notes)


def test_a_gap_ends_a_run_of_easing():
    found = compute(long(SURVEY=quarterly([-5, -9, np.nan, -5, -3, 0, -8, 4])))
    assert picked(found, "easing_run", "").tolist() == [1, 2, 1, 2, 0, 1, 0]


def test_an_easing_is_long_from_its_eighth_survey_until_one_does_not_ease():
    found = compute(long(SURVEY=quarterly([-30] * 7 + [-50, -10, 0, 25])))
    assert picked(found, "long_easing", "").tolist() == pytest.approx([0] * 7 + [0.325, 0.3, 0, 0])


def test_a_driver_that_has_stopped_is_dropped_with_a_note(world):
    found = compute(world[(world["series"] != "NOISE") | (world["period"] < "2006-01-01")])
    stopped = [note for note in found.notes if note.startswith("NOISE stopped on 2005-12-31")]
    assert ["forecast" in note for note in stopped] == [True, False]
    assert picked(found, "fitted_steps")["all-drivers"] == 29
    assert list(picked(found, "contribution", "noise").index) == [
        "2005Q2",
        "2005Q3",
        "2005Q4",
        "2006Q1",
        "2006Q2",
    ]


def test_a_survey_alone_is_forecast_and_absent_drivers_are_listed(world):
    found = compute(world[world["series"] == "SURVEY"])
    assert picked(found, "tightening_outlook").index.tolist() == ["h1", "h2", "h3", "h4"]
    assert found.notes == ("Drivers that are not loaded, and so left out: NOISE, STRESS.",)


@pytest.mark.parametrize("count", [1, 2, 13, 21])
def test_a_short_survey_gives_its_index_and_says_what_is_missing(world, count):
    found = compute(world[world["period"] < (pd.Period("2000Q1") + count).start_time])
    assert len(picked(found, "dics")) == count
    assert any("no forecast" in note for note in found.notes) == (count < 21)
    assert ("model1/nu" in picked(found, "coefficient")) == (count > 12)


def test_the_ecb_survey_that_reaches_further_is_read_and_not_spliced():
    named, other = SentimentSettings().region("euro-area").surveys
    found = analyse(
        long(**{named: quarterly([10, 20]), other: quarterly([12, 24, 36])}), "euro-area"
    )
    assert picked(found, "dics", "").tolist() == pytest.approx([-0.12, -0.24, -0.36])
    assert any(note.startswith(f"The survey is read from {other}") for note in found.notes)


def test_no_survey_is_too_little_data(world):
    with pytest.raises(TooLittleDataError, match="SURVEY"):
        compute(world[world["series"] != "SURVEY"])


def test_collinear_drivers_are_reported_and_not_published(world):
    found = compute(world, settings_for(drivers={"one": MONTHLY, "other": MONTHLY}))
    assert "No result for all-drivers: these terms are collinear: one, other." in found.notes
    about = found.values[found.values["subject"].str.startswith("all-drivers")]
    assert about["indicator"].tolist() == ["sentiment.no_estimate"]


def test_a_month_is_read_from_the_day_of_its_release():
    series, options = dated([1, 2, 3, 4, 5], "MS"), {"release_days": 38, "window_days": 28}
    assert readings(series, ["2000-04-06", "2000-04-07"], **options) == [1, 2]
    assert readings(series, ["2000-05-08", "2000-06-07"], release_days=38) == [2, 3]


def test_a_missing_quarter_of_a_driver_is_not_filled_from_the_one_before():
    series = dated([1, 2, np.nan, 8, 9, 11], "QS").dropna()
    ends = pd.date_range("2000-03-31", periods=6, freq="QE")
    changes = readings(series, ends, release_days=0, change=True)
    assert changes == pytest.approx([np.nan, 1, np.nan, np.nan, 1, 2], nan_ok=True)


def test_a_driver_is_demeaned_by_a_one_year_average():
    ends = pd.date_range("2000-03-31", periods=3, freq="QE")
    found = readings(dated([0, 10, 10], "QS"), ends, release_days=0, demean=True)
    assert found == pytest.approx([0, 6, 3.6])


def test_half_years_are_filled_by_cubic_spline_for_fits_only():
    values, ends = [4, 1, 3, 8, 5], pd.date_range("2000-03-31", periods=9, freq="QE")
    found = readings(dated(values, "2QS"), ends, release_days=0, spline=True)
    assert found == pytest.approx(CubicSpline(range(0, 9, 2), values)(range(9)))
    with pytest.raises(ValidationError, match="spline"):
        settings_for(forecast_drivers={"z": {"series": "Z", "spline": True}})


def test_a_growth_rate_in_place_of_a_level_is_refused():
    with pytest.raises(InputError, match=r"Z is -2 on 2000-04-01.*growth rate"):
        readings(dated([3, -2], "QS"), ["2000-12-31"], log=True)


def test_release_dates_follow_each_series():
    frame = long(
        DRISCFLM=dated([5], "QS", "2008-07-01"),
        ebp=dated([1, 2], "MS", "2008-06-01"),
        VIXCLS=dated([20, 21], "D", "2008-09-15"),
    )
    days = run.release_dates(Kind.SERIES, frame, SentimentSettings(), "us")
    expected = ["2008-08-09", "2008-08-07", "2008-09-07", "2008-09-15", "2008-09-16"]
    assert days.tolist() == list(pd.to_datetime(expected))


def test_a_region_can_start_from_another():
    own = {"based_on": "us", "series": "DRISCFS", "drivers": {"gdp": {"enabled": False}}}
    settings = SentimentSettings(regions={"small": own, "japan": {"enabled": False}})
    assert ANALYSIS.datasets(settings) == ("us", "euro-area", "small")
    series = ANALYSIS.series(settings, "small")
    assert series[0] == "DRISCFS" and "VIXCLS" in series and "GDPC1" not in series
    assert SentimentSettings(**settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ({"based_on": "land"}, "not another region"),
        ({"drivers": {"peer": MONTHLY}}, "names a model's term"),
        ({"without": {"group": ["absent"]}}, "not a driver"),
    ],
)
def test_a_region_that_makes_no_sense_is_refused(region, cause):
    with pytest.raises(ValidationError, match=cause):
        settings_for(**region)


def test_every_indicator_is_declared_and_every_key_is_unique(result):
    assert set(result.values["indicator"]) <= {each.name for each in ANALYSIS.indicators}
    assert not result.values.duplicated(["indicator", "subject", "period"]).any()


def test_signals_alone_equal_those_of_a_full_run(world, result):
    signals = compute(world, signals_only=True).values
    assert {headline.indicator for headline in ANALYSIS.headlines} < set(signals["indicator"])
    full = result.values[result.values["indicator"].isin(signals["indicator"])]
    pd.testing.assert_frame_equal(full.reset_index(drop=True), signals, check_exact=True)


def test_the_other_layouts_feed_the_us_models(shared_data):
    paths = [
        shared_data / "layouts/series" / name
        for name in ("DRISCFLM.xls", "Mean_UNEMP_Level.xls", "CP.csv")
    ]
    found = analyse(pd.concat(read(path, Kind.SERIES, ReadOptions()).frame for path in paths))
    terms = picked(found, "coefficient").filter(like="all-drivers/").index
    assert "all-drivers/expected-unemployment-positive" in terms
    assert not terms.str.contains("/profits").any()  # CP_PCH is a growth rate, not the level


def test_the_settings_load_no_numerical_library():
    code = "import sys, monitor.analyses.sentiment.spec; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
