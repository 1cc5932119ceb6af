"""The record that is pooled over countries."""

import json
from datetime import date, timedelta

import numpy as np
import pytest

from monitor.backtest.pooling import pooled_score, read_crises
from monitor.backtest.scoring import Alarm, Scorer
from monitor.errors import InputError
from monitor.settings.alerts import Event
from tests.credit.helpers import load

DAYS = [date(1980, 1, 1) + timedelta(days=step) for step in range(40 * 365)]


def warned_country(year):
    """Its one alarm lasts five years, and ends as its one crisis begins."""
    crisis = Event(name="crisis", start=date(year, 1, 1), end=date(year, 1, 1))
    alarm = Alarm(subject="", period="", fired_on=date(year - 5, 1, 1), ended_on=crisis.start)
    return Scorer(events=[crisis], window=timedelta(1), covered=DAYS, today=DAYS[-1]), [alarm]


def test_crises_that_came_together_count_as_one_trial():
    scorer, alarms = warned_country(2008)
    wave = pooled_score([warned_country(2008)] * 10)
    assert wave.count("hit") == 10
    assert wave.p_value == scorer.score(alarms).p_value == pytest.approx(5 / 40, abs=0.001)


def test_a_backtest_pools_every_loaded_country_and_keeps_the_crises(monitor, home, tmp_path):
    boom = np.interp(range(80), [50, 51, 58, 59], [100, 120, 130, 90])  # from 2002Q4
    load(home, {f"Q:{code}:P:A:M:770:A": boom for code in ("ES", "JP", "US")})
    crises = tmp_path / "crises.csv"
    crises.write_text("country,start,end\nES,2005,2006\nJP,2002,2002\nFI,2005,2006\n")
    monitor("refresh")
    first = monitor("backtest", "credit-gap-high", "--crises", crises, "--format", "json")
    assert "no data is loaded for FI" in first.stderr
    for done in (first, monitor("backtest", "credit-gap-high", "--format", "json")):
        own, pooled = json.loads(done.stdout)
        assert (own["dataset"], pooled["dataset"]) == ("us", "all countries")
        assert (pooled["hits"], pooled["missed"], pooled["false_alarms"]) == (1, 1, 2)
        assert {alarm["fired_on"] for alarm in pooled["alarms"]} == {"2003-06-29"}
    exact = monitor(
        "backtest", "credit-gap-high", "--dataset", "us", "--every-release", "--format", "json"
    )
    assert json.loads(exact.stdout)[0]["alarms"] == own["alarms"]


def test_a_list_of_crises_reads_as_spreadsheets_save_it(tmp_path):
    (path := tmp_path / "crises.csv").write_bytes(
        b"\xef\xbb\xbfCountry;Start;End;Note\r\nus;2007-12;2011Q2;Lehman, and after\r\n;;;\r\n"
    )
    [crisis] = read_crises(path)
    assert (crisis.start, crisis.end) == (date(2007, 12, 1), date(2011, 6, 30))
    assert crisis.datasets == ("us",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("country,year\nUS,2007\n", "needs the columns"),
        ("country,start,end\nUS,1988,1988\nUS,2007,\n", "row 3"),
        ("country,start,end\nUS,2011,2007\n", "row 2"),
    ],
)
def test_a_faulty_list_of_crises_is_refused(text, cause, tmp_path):
    (path := tmp_path / "crises.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_crises(path)
