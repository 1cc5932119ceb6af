"""The paper's tables and the forecast's record, on the real data."""

import pandas as pd
import pytest

from monitor.analyses import sentiment
from monitor.analyses.sentiment import run, survey
from monitor.analyses.sentiment.information import RegionData
from monitor.analyses.sentiment.models import candidates
from monitor.analyses.sentiment.scores import summarise_scores
from monitor.kinds import Kind
from monitor.overview.worry import Worry
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sentiment.helpers import (
    longer_forecasts,
    paper_inputs,
    past_forecasts,
    picked,
    read_folder,
    request_for,
    sentence,
    worries,
)

DEFAULTS = sentiment.SentimentSettings()
SELECTED = [
    *("NPL_positive", "NPL_negative", "CPI", "EBP", "DILD", "VIX"),
    *("unemp_positive", "SPF CPI", "NASDAQ"),
]


@pytest.fixture(scope="module")
def vintage(shared_data):
    unscored = sentiment.SentimentSettings(fewest_training_steps=200)
    return sentiment.analyse(read_folder(shared_data / "vintage-2017" / "series"), "us", unscored)


@pytest.fixture(scope="module")
def us(real_series):
    return sentiment.analyse(real_series)


def real_index(series, region):
    return survey.index_of(survey.by_name(series), DEFAULTS.region(region))


@pytest.mark.parametrize(
    ("model", "steps", "estimates", "log_likelihood"),
    [
        ("model1", 107, [1.6657, 0.0009, 1.0440], 44.737),
        ("model2", 107, [1.6767, 0.0651, 0.8793, 1.2276], 46.101),
        ("model3", 106, [1.6088, 0.0597, 1.0599, 1.5344, -0.1808, -0.3545], 48.216),
    ],
)
def test_us_models_equal_the_published_tables(vintage, model, steps, estimates, log_likelihood):
    found = picked(vintage, "coefficient").filter(like=f"{model}/")
    assert found.round(4).tolist() == estimates
    assert round(picked(vintage, "log_likelihood")[model], 3) == log_likelihood
    assert picked(vintage, "fitted_steps")[model] == steps
    assert picked(vintage, "aic")[model] == pytest.approx(
        2 * len(estimates) - 2 * log_likelihood, abs=1e-3
    )


def test_standard_errors_equal_the_published_ones(vintage):
    errors = picked(vintage, "standard_error").filter(like="model1/").round(3)
    assert errors.to_dict() == {"model1/nu": 0.204, "model1/constant": 0.020, "model1/peer": 0.049}


def test_driver_models_equal_the_published_tables(shared_data):
    index, drivers = paper_inputs(shared_data, "us")
    fit = sentiment.fit_model(index, drivers=drivers[SELECTED])
    assert fit.estimates[:3].round(4).tolist() == [0.8859, 0.2298, 0.6213]
    assert (fit.steps, round(fit.estimates["EBP"], 3)) == (100, -0.498)
    assert round(fit.log_likelihood, 3) == 76.409
    assert round(sentiment.fit_model(index, drivers=drivers).log_likelihood, 3) == 93.970


def test_the_euro_area_equals_the_published_table(real_series):
    fit = sentiment.fit_model(real_index(real_series, "euro-area"), banks=140)
    assert fit.estimates.round(4).tolist() == [2.0156, 0.0053, 0.9512]
    assert (fit.steps, round(fit.log_likelihood, 3)) == (56, 40.611)


def test_japan_has_a_negative_peer_term_and_a_model_without_bad_loans(real_series):
    unscored = sentiment.SentimentSettings(fewest_training_steps=200)
    found = picked(sentiment.analyse(real_series, "japan", unscored), "coefficient")
    assert found["model1/peer"] < 0
    assert "all-drivers/bad-loans-negative" in found
    without = found.filter(like="all-drivers-without-bad-loans/")
    assert len(without) and without.filter(regex="/(bad-loans|bankruptcies)").empty


def test_the_papers_repeated_euro_area_columns_are_named(shared_data):
    index, drivers = paper_inputs(shared_data, "euro-area")
    repeated = "RGDP_lag2 positive, RGDP_lag2 negative, SPF_RGDP positive, SPF_RGDP negative"
    with pytest.raises(sentiment.FitError, match=f"collinear: {repeated}$"):
        sentiment.fit_model(index, banks=140, drivers=drivers)


def test_boruta_confirms_the_papers_drivers(shared_data):
    index, drivers = paper_inputs(shared_data, "us")
    settings = sentiment.SelectionSettings(repeats=2)
    counts = sentiment.select_drivers(drivers.assign(DICS=index)[:-1], index[1:], settings)
    assert counts.loc[["DICS", "EBP", "NPL_negative"], "important"].tolist() == [2, 2, 2]
    assert counts.loc["RGDP positive"].sum() == 0


@pytest.mark.parametrize(("origin", "most"), [("quarter-end", 0.0815), ("release", 0.0897)])
def test_the_us_forecast_beats_no_change(us, origin, most):
    scored = slice("2005Q3", "2024Q2")
    crps, low, high = (
        picked(us, "past_forecast", f"{origin}/{name}")[scored] for name in ("crps", "q05", "q95")
    )
    assert len(crps) == 76
    assert crps.mean() <= most
    assert 0.85 <= picked(us, "dics", "")[scored].between(low, high).mean() <= 0.95
    benchmark = picked(us, "rival_crps", f"{origin}/no-change")[scored]
    assert benchmark.mean() == pytest.approx(0.1019, abs=5e-4)


def test_the_forecast_also_beats_no_change_on_lending_standards(real_series):
    settings = sentiment.SentimentSettings(regions={"us": {"series": "DRTSCILM"}})
    record = past_forecasts(request_for(real_series, settings, "us"))
    summary = summarise_scores(record[record["period"].between("2005Q3", "2024Q2")])
    assert (summary.query("forecast == 'no-change'")["gain"] > 0.1).tolist() == [True, True]


def test_the_forecast_beats_no_change_on_euro_area_standards(shared_data, real_series):
    path = shared_data / "layouts/replies/ecb-bls-standards.csv"
    standards = read(path, Kind.SERIES, ReadOptions()).frame
    region = {"series": str(standards["series"][0])}
    settings = sentiment.SentimentSettings(regions={"euro-area": region})
    record = past_forecasts(request_for(pd.concat([real_series, standards]), settings, "euro-area"))
    summary = summarise_scores(record).query("forecast == 'no-change'")
    assert summary["surveys"].tolist() == [73, 73] and (summary["gain"] > 0).all()


def test_longer_us_bands_cover_about_nine_outcomes_in_ten(real_series):
    scores = longer_forecasts(request_for(real_series, DEFAULTS, "us"), "2005Q3", "2024Q2")
    means = scores.groupby("quarters ahead").mean()
    assert means["in 90% band"].between(0.85, 0.95).all()
    assert (means["CRPS"] < means["no change"]).all()


def test_the_crises_are_coloured_and_a_quiet_japan_is_not(us, real_series):
    index, chance = (worries(us, name) for name in ("dics", "stress_chance"))
    assert min(index[each] for each in ("2007Q4", "2008Q1", "2020Q2")) == Worry.RAISED
    for period in ("2008Q4", "2009Q1", "2009Q2"):
        assert index[period] == chance[period] == Worry.HIGH
    assert sentence(us, "stress_chance", "2009Q1").startswith("Lending is already tight")
    japan = run.compute(request_for(real_series, DEFAULTS, "japan", signals_only=True))
    assert list(worries(japan, "stress_chance").values())[-1] == Worry.LOW


def test_a_real_driver_that_stopped_is_dropped_with_a_note(real_series):
    region = {"drivers": {"bad-loans": {"enabled": True}}}
    settings = sentiment.SentimentSettings(regions={"us": region})
    found = candidates(RegionData.of(request_for(real_series, settings, "us")))
    assert found.notes == ["NPCMCM stopped on 2016-12-31, so the driver models drop it."]
