import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.joining import aligned_book, aligned_series, book_frequency
from tests.sources.helpers import LOANS_HEADER, rows, zipped


def aligned_loans(results, loaded):
    return [aligned_book(each, book_frequency(results, loaded)) for each in results]


def loans(date):
    return f"{LOANS_HEADER}{date},A,F,1\n"


@pytest.mark.parametrize(
    ("dates", "loaded", "labels"),
    [
        (["2023-12-31", "2024-01-31", "2024-03-31"], [], ["2023-12", "2024-01", "2024-03"]),
        (["2023-12-31", "2024-03-31"], [], ["2023Q4", "2024Q1"]),
        (["2023-03-31", "2024-03-31"], [], ["2023", "2024"]),
        (["2024-12-31"], ["2024-10", "2024-11"], ["2024-12"]),
        (["2024Q3", "2024-12-31"], [], ["2024Q3", "2024Q4"]),
    ],
)
def test_files_of_one_date_take_the_periods_of_their_book(load, dates, loaded, labels):
    results = aligned_loans([load(loans(date), Kind.LOANS) for date in dates], loaded)
    assert [rows(result)[0][0] for result in results] == labels
    assert not any(result.notes for result in results)


def test_a_date_that_does_not_fit_the_book_needs_the_option(load):
    with pytest.raises(InputError, match="--frequency"):
        aligned_loans([load(loans("2024-01-31"), Kind.LOANS)], ["2023"])


def test_an_archive_of_a_file_a_month_is_monthly(load):
    archive = zipped({"a.csv": loans("2023-12-31"), "b.csv": loans("2024-01-31")})
    assert load(archive, Kind.LOANS).frame["period"].tolist() == ["2023-12", "2024-01"]


@pytest.mark.parametrize(
    ("frequency", "key"), [("QS", "2024-07-01"), ("MS", "2024-09-01"), ("D", "2024-09-30")]
)
def test_one_new_value_takes_the_frequency_of_its_series(load, frequency, key):
    loaded = pd.DataFrame(
        {"series": "X", "period": pd.date_range("2020", periods=5, freq=frequency)}
    )
    result = aligned_series(load("date,X,Y\n2024-09-30,1,2\n", Kind.SERIES), loaded)
    assert rows(result) == [("X", key, 1), ("Y", "2024-09-30", 2)]
