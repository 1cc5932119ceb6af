"""One set of filings: the roll call, the lists, the breaks, and one answer for every analysis."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from monitor.analyses import herding, vulnerability
from monitor.analyses.inputs import Frames
from monitor.core.tasks import InProcess
from monitor.filings import FilingsSettings, System
from monitor.filings.roll_call import call_rolls
from monitor.kinds import COLUMNS, Kind
from monitor.settings import load_settings
from monitor.store.inputs import StoredInputs
from tests.herding import helpers as herds
from tests.vulnerability.helpers import rows, system, with_shares, write


def prepared(sheets, *, failures=(), mergers=(), aliases=(), **settings):
    entities = pd.DataFrame(aliases, columns=["id", "alias"])
    frames = {
        Kind.BALANCE_SHEETS: sheets,
        Kind.FAILURES: pd.DataFrame(failures, columns=COLUMNS[Kind.FAILURES]),
        Kind.MERGERS: pd.DataFrame(mergers, columns=COLUMNS[Kind.MERGERS]),
        Kind.ENTITIES: entities.reindex(columns=COLUMNS[Kind.ENTITIES], fill_value=""),
    }
    return System(Frames(frames), FilingsSettings(**settings), InProcess())


def without(sheets, banks, since):
    return sheets[~(sheets["bank"].isin(banks) & (sheets["period"] >= since))]


def absences(call):
    return dict(zip(call.absent["bank"], call.absent["absence"], strict=True))


def test_every_bank_is_accounted_for_and_an_absent_one_counts_for_a_year():
    sheets = without(system(30, 8), ["B01", "B02", "B03", "B05", "B06"], "2010Q3")
    sheets.loc[(sheets["bank"] == "B04") & (sheets["period"] == "2010Q3"), "total_assets"] = 0
    deals = [("B02", "B00", "2010Q3"), ("B01", "B00", "2010Q3"), ("B05", "B06", "2010Q3")]
    failures = [("B01", "2010-08-13"), ("B07", "2010-10-15")]
    filings = prepared(without(sheets, ["B07"], "2010Q4"), failures=failures, mergers=deals)

    call = filings.roll_calls["2010Q3"]
    unheard = dict.fromkeys(["B03", "B05", "B06"], "not-filed")  # B05's buyer is absent too
    assert absences(call) == {"B01": "failed", "B04": "left-out", **unheard}
    assert (call.merged, call.closed) == (("B02",), ("B07",))
    assert absences(filings.roll_calls["2011Q2"]) == {"B01": "failed", "B07": "failed", **unheard}
    assert absences(filings.roll_calls["2011Q3"]) == {"B07": "failed"}
    assert set(filings.roll_calls["2011Q3"].lapsed["bank"]) == {"B01", *unheard}
    assert filings.failures["last_period"].tolist() == ["2010Q2", "2010Q3"]


@pytest.mark.parametrize("seed", range(5))
def test_no_bank_drops_out_of_the_roll_call(seed):
    random, sheets = np.random.default_rng(seed), system(25, 9, seed=seed)
    sheets = sheets[random.random(len(sheets)) < 0.85]
    filings = prepared(sheets)
    filed = sheets.groupby("period")["bank"].agg(set)
    for at, period in enumerate(filings.periods[1:]):
        call, before = filings.roll_calls[period], filings.periods[at]
        assert filed[before] - filed[period] <= set(call.absent["bank"])
        assert filed[period].isdisjoint(call.absent["bank"])
        for bank, last in zip(call.absent["bank"], call.absent["last_period"], strict=True):
            assert last == max(p for p in filings.periods if p < period and bank in filed[p])


def test_an_absent_bank_repeats_its_last_filing_with_income_at_its_yearly_rate():
    sheets = system(10, 4)
    sheets.loc[(sheets["bank"] == "B00") & (sheets["period"] == "2010Q4"), "equity"] = np.nan
    banks = prepared(without(sheets, ["B03"], "2010Q2")).period("2010Q4").with_absent().amounts()
    filed = sheets.set_index(["bank", "period"])
    assert (banks["bank"][-1], banks["last_period"][-1]) == ("B03", "2010Q1")
    income = banks["net_income"][-1] / banks["part_of_year"][-1]
    assert income == pytest.approx(4 * filed.loc[("B03", "2010Q1"), "net_income"])
    share = (filed["equity"] / filed["total_assets"])["B00", "2010Q3"]
    assert banks["equity"][0] / banks["total_assets"][0] == pytest.approx(share)


def test_a_list_that_the_filings_contradict_is_set_aside():
    filings = prepared(
        without(system(10, 4), ["B04"], "2010Q4"),
        failures=[("B01", "2010-05-01")],
        mergers=[("B02", "B00", "2010Q2")],
        aliases=[("B04", "B03")],
    )
    assert [filings.filings(period).count for period in filings.periods] == [10, 10, 10, 9]
    assert (len(filings.failures), filings.deals) == (0, [])
    assert absences(filings.roll_calls["2010Q4"]) == {"B04": "not-filed"}  # not filled by its alias
    assert [note.banks for note in filings.notes()] == [("B01",), ("B02",), ("B03",)]


def test_a_bank_that_files_once_more_after_its_failure_has_still_failed():
    sheets = without(system(10, 5), ["B01"], "2010Q4")
    filings = prepared(sheets, failures=[("B01", "2010-09-25")])
    assert absences(filings.roll_calls["2010Q4"]) == {"B01": "failed"}
    assert filings.failures["last_period"].tolist() == ["2010Q2"]


@pytest.mark.parametrize(("filed", "through"), [(14, "2004Q2"), (19, "2004Q3")])
def test_both_analyses_publish_the_same_periods(filed, through):
    sheets = without(herds.system(quarters=3), [f"B{n}" for n in range(filed, 20)], "2004Q3")
    assert herding.analyse(sheets).data_through == through
    assert vulnerability.analyse(sheets).data_through == through


def test_a_jump_of_all_banks_into_non_core_deposits_is_a_break_for_both_analyses():
    sheets = herds.system(quarters=14)
    jump = 0.08 * (sheets["period"] >= "2006Q3")
    sheets = herds.shifted(sheets, {"core_deposits": -1, "non_core_deposits": 1}, jump)
    herded, watched = herding.analyse(sheets), vulnerability.analyse(sheets)
    assert herds.fired(herded) == []
    assert rows(watched, "position_change", "non_core_deposits").empty
    assert len(rows(watched, "position_change", "repos"))
    assert "from core deposits to non-core deposits" in herded.notes[0]
    assert herded.notes[0] in watched.notes


@pytest.mark.parametrize(("pace", "is_crowded"), [(0, False), (0.03, True)])
def test_an_item_filled_from_zero_is_a_break_unless_it_goes_on_rising(pace, is_crowded):
    sheets = system(length=14)
    sheets = with_shares(sheets, sheets.index, construction_loans=0)
    for step, period in enumerate(["2013Q1", "2013Q2"]):
        sheets = with_shares(
            sheets, sheets["period"] == period, construction_loans=0.05 + pace * step
        )
    crowding = rows(vulnerability.analyse(sheets), "crowding", "construction_loans")
    assert crowding.query("value > 0")["period"].tolist() == ["2013Q2"] * is_crowded


def test_no_growth_is_measured_across_a_new_unit_of_currency():
    sheets = system(6, 9)
    sheets.loc[sheets["period"] >= "2011Q1", sheets.select_dtypes("number").columns] /= 1000
    filings = prepared(sheets)
    assert [change.cause for change in filings.breaks] == ["unit"]
    assert np.isnan(filings.period("2011Q4").amounts()["asset_growth"]).all()
    assert (abs(filings.period("2012Q1").amounts()["asset_growth"]) < 0.1).all()


def test_herding_keeps_the_absent_bank_that_drove_a_rise():
    sheets = herds.system(quarters=6, drift=0)
    driver = (sheets["bank"] == "B00") & (sheets["period"] >= "2005Q1")
    sheets = herds.shifted(sheets, {"core_deposits": -1, "repos": 1}, 0.3 * driver)
    gone = without(sheets, ["B00"], "2005Q2")
    repeated = sheets.query("bank == 'B00' and period == '2005Q1'").assign(period="2005Q2")
    result, expected = herding.analyse(gone), herding.analyse(pd.concat([gone, repeated]))
    assert result.indicator("wholesale_change").loc["2005Q2", "all"] == pytest.approx(0)
    for name in ("wholesale_share", "wholesale_change"):
        companion = result.indicator(f"{name}_with_absent")["all"]
        assert companion.to_dict() == pytest.approx(expected.indicator(name)["all"][-1:].to_dict())
    assert result.indicator("absent_banks").to_dict() == {"not-filed": {"2005Q2": 1}}


def test_filings_settings_hold_for_every_analysis_unless_it_has_its_own(home):
    text = '[filings]\ncurrency = "EUR"\n[filings.datasets.uk]\ncurrency = "GBP"\nexclude = [7]\n'
    (home / "monitor.toml").write_text(f"{text}[herding]\nexclude = [8]\n")
    settings = load_settings(home)
    herd, watch = (settings.of_analysis(name, "uk") for name in ("herding", "vulnerability"))
    assert (herd.currency, herd.exclude, watch.currency, watch.exclude) == (
        "GBP",
        ("8",),
        "GBP",
        ("7",),
    )
    assert settings.of_analysis("herding", "other").currency == "EUR"


def test_a_refresh_fetches_each_period_once_for_all_analyses(monitor, home, monkeypatch):
    fetched, frame = [], StoredInputs.frame

    def counted(self, kind, span=None):
        fetched.extend([span] * (kind is Kind.BALANCE_SHEETS))
        return frame(self, kind, span)

    monkeypatch.setattr(StoredInputs, "frame", counted)
    monkeypatch.setattr("monitor.filings.system.call_rolls", rolls := Mock(wraps=call_rolls))
    monkeypatch.setenv("MONITOR_WORKERS", "1")
    sheets = herds.system(6, 6)
    labels = sorted(set(sheets["period"]))
    for name, periods in (("history.csv", labels[:-1]), ("quarter.csv", labels[-1:])):
        write(home, sheets[sheets["period"].isin(periods)], name)
        assert monitor("refresh").stderr.count(f"data through {periods[-1]}") == 3
    assert fetched == [(period, period) for period in labels]
    assert rolls.call_count == 2  # once a refresh
