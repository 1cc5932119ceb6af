"""What a view says follows what was loaded, what was chosen and what its tables show."""

import csv

import pandas as pd
import pytest

from monitor.charts.figure import ranked_bars
from monitor.charts.sentiment.forecasts import record_in_words
from monitor.overview.changes import setting_in_words
from tests.core.helpers import loan_book, write_book
from tests.loans.helpers import Market, years_of
from tests.page.browsing import reading

WORDS = {"name": "name", "title": "", "unit": "", "how_to_read": ""}


def finding(reader):
    return reader.tab.locator(".finding").inner_text()


def downloads(reader):
    files = dict(map(reader.download, reader.button("CSV").all()))
    assert len(files) == reader.button("CSV").count() and max(map(len, files)) < 80
    return [[*csv.DictReader(file.decode("utf-8-sig").splitlines())] for file in files.values()]


def test_six_lenders_that_crowd_are_shown_everywhere_and_a_past_period_is_spoken_of(home, monitor):
    market = Market(0, lenders=30, borrowers=300, density=-1.5)
    market.odds = market.odds - market.popularity  # so that the six make the only pattern
    before, after = market.book(), market.book(market.boom(6), market.boom(6) / 4)
    after[6:] = before[6:]
    write_book(home, years_of([market.book(), before, after], first=2019))
    monitor("refresh")
    with reading(home) as reader:
        six = {f"bank 00{number}" for number in range(6)}
        network = reader.open("loans?section=Network").text
        assert "no network" in network and all(name in network for name in six)
        assert "no group" not in network.lower()
        lenders, *_ = downloads(reader.open("loans?section=Who+drives+it"))
        assert {row["id"] for row in lenders} == six
        assert lenders[0]["unit"] == "Percentage points"

        reader.open("loans?period=2020")
        assert "in 2020" in finding(reader) and "2021" not in finding(reader)
        assert reader.tab.locator("svg.marks [stroke-dasharray='2,3']").count() == 2


def test_the_page_follows_a_renaming_and_a_retraction(home, monitor):
    write_book(home, loan_book([2019, 2020]))
    monitor("refresh", "--known-at", "2021-06-01")
    write_book(home, loan_book([2021]), "later.csv")
    monitor("refresh")
    with reading(home) as reader:
        assert "(d) went from" in finding(reader.open("changes?since=2021-07-01"))
        assert finding(reader.open("changes?since=2001-01-01")).startswith("Nothing had been")
        assert "Nothing is known of loans (d) after 2020" in reader.open("?as_of=2024-01-01").text
        assert "Data is overdue for 1 dataset" in finding(reader.open("alerts?as_of=2024-01-01"))

        monitor("datasets", "rename", "loans", "d", "register")
        assert "register · 2021" in reader.open().text
        assert "(register) went from" in finding(reader.open("changes"))

        monitor("loads", "retract", 2)
        assert "Out of date until a refresh: loans register" in reader.open().text
        reader.act(reader.button("Refresh").click)
        reader.tab.get_by_role("textbox", name="Your name").fill("Ann")
        reader.act(reader.button("Yes, refresh").click)
        assert "register · 2020" in reader.text and "Out of date" not in reader.text


def test_a_fall_begins_with_its_largest_part_and_the_lowest_can_come_first():
    values = pd.DataFrame({"name": ["a", "b", "c"], "value": [-1, -3, 2]})
    assert list(ranked_bars(values, **WORDS).chart.data["name"]) == ["b", "c", "a"]
    lowest = ranked_bars(values, most=2, key=lambda value: -value, extreme="lowest", **WORDS)
    assert list(lowest.chart.data["name"]) == ["b", "a"] and "2 lowest of 3" in lowest.how_to_read


@pytest.mark.parametrize(
    ("gain", "words"), [(0.002, "about the same as"), (0.16, "16% below"), (-0.05, "5% above")]
)
def test_a_forecasts_error_is_set_against_no_change_in_plain_words(gain, words):
    record = {"no-change/gain": gain, "default/surveys": 40, "default/coverage": 0.9}
    assert f"error was {words} that of assuming no change." in record_in_words(record)


def test_a_table_of_settings_reads_as_it_is_written():
    table = {"gdp": "GDPC1", "drivers": ["a", "b"], "prices": None}
    assert setting_in_words(table) == "(gdp = GDPC1, drivers = (a, b))"
