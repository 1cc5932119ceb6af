import numpy as np
import pandas as pd
import pytest
from boruta import BorutaPy
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from monitor.analyses.sentiment import SelectionSettings, boruta, run, select_drivers
from monitor.errors import InputError, TooLittleDataError
from tests.sentiment import helpers
from tests.sentiment.helpers import CountingExecutor, compute, picked, request_for, settings_for


def planted(rows=150):
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(rows, 9)), columns=list("abcdefghi"))
    features["c"] = features["c"].clip(lower=0)  # half of it ties, as a driver split by sign does
    signal = features["a"] + 1.5 * features["b"].abs() + 2 * features["c"]
    return features, signal + random.normal(0, 0.3, rows)


def test_a_tree_gains_what_scikit_learns_does():
    features, target = planted(300)
    rows = np.random.default_rng(7).integers(300, size=300)
    tree = DecisionTreeRegressor(max_depth=3).fit(features.iloc[rows], target.iloc[rows])
    ours = boruta.importances(
        features.to_numpy(), target.to_numpy(), 1, 3, 1, np.random.default_rng(7)
    )
    assert ours == pytest.approx(tree.feature_importances_, abs=1e-9)


def test_a_forest_ranks_columns_as_scikit_learns_does():
    features, target = planted()
    theirs = RandomForestRegressor(400, max_depth=5, max_features=1 / 3, random_state=0)
    random = np.random.default_rng(0)
    ours = boruta.importances(features.to_numpy(), target.to_numpy(), 4000, 5, 1 / 3, random)
    assert ours == pytest.approx(theirs.fit(features, target).feature_importances_, abs=0.02)


def test_planted_drivers_are_those_that_borutapy_confirms():
    features, target = planted()
    settings = SelectionSettings(repeats=5, trees=40, rounds=25)
    model = RandomForestRegressor(max_depth=settings.depth, max_features=settings.feature_share)
    theirs = BorutaPy(model, 40, max_iter=26, random_state=0).fit(features.values, target.values)
    assert list(features.columns[theirs.support_]) == ["a", "b", "c"]
    assert select_drivers(features, target, settings)["important"].tolist() == [5] * 3 + [0] * 6


def test_more_repeats_reuse_the_earlier_ones():
    executor = CountingExecutor()
    for repeats in (2, 3):
        select_drivers(*planted(), SelectionSettings(repeats=repeats, rounds=10), executor=executor)
    assert len(executor.computed) == 3


def test_missing_values_are_refused():
    features, target = planted()
    with pytest.raises(InputError, match="missing"):
        select_drivers(features.shift(), target)


def test_a_refresh_fits_the_stored_selection_and_selects_nothing_itself():
    frame, executor = helpers.world(surveys=60), CountingExecutor()
    settings = settings_for({"selection": {"repeats": 3}, "fewest_training_steps": 58})
    stored = run.calibrate(request_for(frame, settings)).tables
    found = compute(frame, settings, calibration=stored, executor=executor)
    terms = picked(found, "coefficient").filter(like="selected-drivers/").index
    assert [term.split("/")[1] for term in terms] == ["nu", "constant", "peer", "stress"]
    assert picked(found, "selection")["stress/important"] == 3
    assert set(executor.computed) == {"model_tables", "past_forecast"}
    assert found.notes == ()


def test_without_drivers_there_is_nothing_to_calibrate(world):
    with pytest.raises(TooLittleDataError, match="no drivers"):
        run.calibrate(request_for(world[world["series"] == "SURVEY"]))
