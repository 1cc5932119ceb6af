import numpy as np
import pandas as pd
import pytest

from monitor.kinds import BALANCE_SHEET_AMOUNTS, Kind
from tests.core.helpers import NOW, count, state, stored, year

pytestmark = pytest.mark.usefixtures("each_database")


def series(values):
    rows = [(name, pd.Timestamp(day, 1, 1), value) for (name, day), value in values.items()]
    return pd.DataFrame(rows, columns=["series", "period", "value"])


def known_series(database, moment=NOW):
    frame = stored(database, Kind.SERIES, moment)
    return {(name, day.year): value for name, day, value in frame.itertuples(index=False)}


def returns(values, rounding=0.0):
    dates = pd.to_datetime(list(values))
    columns = {"ticker": "NA", "date": dates, "log_return": list(values.values())}
    return pd.DataFrame(columns).assign(rounding=rounding)


def test_a_revision_leaves_what_was_known_before(database):
    state(database, Kind.SERIES, series({("A", 2000): 1.0, ("A", 2001): 2.0}), year(2010))
    tally = state(database, Kind.SERIES, series({("A", 2001): 3.0, ("B", 2001): 4.0}), year(2020))
    assert (tally.added, tally.revised) == (1, 1)
    assert known_series(database, year(2009)) == {}
    assert known_series(database, year(2015)) == {("A", 2000): 1.0, ("A", 2001): 2.0}
    assert known_series(database) == {("A", 2000): 1.0, ("A", 2001): 3.0, ("B", 2001): 4.0}


def test_stating_the_same_again_adds_nothing(database):
    for known in (2010, 2020):
        state(database, Kind.SERIES, series({("A", 2000): -0.0}), year(known))
    assert count(database, "observations") == 1
    assert known_series(database) == {("A", 2000): 0.0}


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_loading_never_matters_only_when_things_were_known(database, seed):
    random = np.random.default_rng(seed)
    keys = [(name, period) for name in "AB" for period in (2000, 2001)]
    vintages = {
        known: {key: float(random.integers(2)) for key in keys} for known in range(2010, 2017)
    }
    for known in random.permutation(list(vintages)):
        state(database, Kind.SERIES, series(vintages[known]), year(known))
    assert {known: known_series(database, year(known)) for known in vintages} == vintages


def test_a_file_of_vintages_dates_and_withdraws_its_own_rows(database):
    frame = pd.concat([series({("A", 2000): value}) for value in (np.nan, 2.0, 1.0)])
    frame["known_from"] = pd.to_datetime(["2003-01-01", "2002-01-01", "2001-01-01"])
    for _ in range(2):
        state(database, Kind.SERIES, frame)
    seen = [known_series(database, year(known)) for known in (2001, 2002, 2003)]
    assert seen == [{("A", 2000): 1.0}, {("A", 2000): 2.0}, {}]
    assert count(database, "observations") == 3


def test_loans_come_back_summed_whatever_their_order_and_names(database):
    rows = [
        ("2020", "007", "Müller & Söhne", "long", 0.1),
        ("2020", "007", "Müller & Söhne", "long", 0.2),
        ("2020", "007", "Müller & Söhne", "long", 0.3),
        ("2020", "007", "三菱", "short", 5.0),
        ("2020", "7", "'); DROP TABLE runs; --", "", 1.0),
        ("2020", "7", "Repaid", "", 0.0),
    ]
    frame = pd.DataFrame(rows, columns=["period", "lender", "borrower", "maturity", "amount"])
    state(database, Kind.LOANS, frame)
    assert state(database, Kind.LOANS, frame[::-1]).unchanged == 2
    back = list(stored(database, Kind.LOANS).itertuples(index=False, name=None))
    assert back == [(*rows[0][:4], pytest.approx(0.6)), rows[3], rows[4]]


def test_a_category_that_is_not_reported_stays_unreported(database):
    amounts = dict.fromkeys(BALANCE_SHEET_AMOUNTS, 1.5) | {"repos": np.nan}
    sheet = pd.DataFrame(
        [{"bank": "01", "period": "2020Q1", "name": "É", "source": "fdic"} | amounts]
    )
    state(database, Kind.BALANCE_SHEETS, sheet)
    pd.testing.assert_frame_equal(stored(database, Kind.BALANCE_SHEETS), sheet)


def test_an_update_that_repeats_the_last_day_loses_no_return(database):
    state(database, Kind.PRICES, returns({"2020-12-30": np.nan, "2020-12-31": 0.01}))
    tally = state(database, Kind.PRICES, returns({"2020-12-31": np.nan, "2021-01-04": 0.02}))
    assert (tally.added, tally.revised) == (1, 0)
    np.testing.assert_array_equal(stored(database, Kind.PRICES)["log_return"], [np.nan, 0.01, 0.02])


def test_returns_are_revised_only_beyond_their_rounding(database):
    state(database, Kind.PRICES, returns({"2020-01-02": 0.0100, "2020-01-03": 0.02}, 1e-4))
    tally = state(database, Kind.PRICES, returns({"2020-01-02": 0.0101, "2020-01-03": 0.03}, 1e-4))
    assert (tally.revised, tally.unchanged) == (1, 1)
    assert stored(database, Kind.PRICES)["log_return"].tolist() == [0.0100, 0.03]


def test_the_history_view_gives_each_value_its_interval(database):
    state(database, Kind.SERIES, series({("A", 2000): 1.0}), year(2010))
    state(database, Kind.SERIES, series({("A", 2000): 2.0}), year(2020))
    query = "SELECT value, known_from, known_until FROM observation_history ORDER BY value"
    with database.reading() as connection:
        first, second = connection.exec_driver_sql(query)
    assert (first.value, first.known_until) == (1.0, second.known_from)
    assert (second.value, second.known_until) == (2.0, None)
