"""What must not look like a movement. Each case also shows what it would otherwise raise."""

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.herding.portfolios import ASSET, FUNDING
from tests.herding.helpers import (
    AMOUNTS,
    TO_WHOLESALE,
    compute,
    elapsed,
    fired,
    in_order,
    merged,
    rows,
    series,
    shifted,
    signals,
    system,
)

DEALERS = ([ASSET.portfolios[3] + 0.01], [FUNDING.portfolios[3] + 0.01])
TO_CORE = {"core_deposits": 1, "non_core_deposits": -1}


def test_nothing_is_compared_across_a_gap():
    sheets = system(quarters=24)
    sheets = shifted(sheets, TO_WHOLESALE, 0.25 * (sheets["period"] >= "2008Q1"))
    result = compute(sheets[~sheets["period"].between("2006Q1", "2007Q4")])
    assert fired(result) == []
    assert "2008Q1" not in series(result, "quarter_energy_change")
    assert not series(result, "year_energy_change").index.str.startswith("2008").any()
    assert set(result.tables["switches"]["cause"]) == {"gap in the data"}
    assert any("gap from 2005Q4 to 2008Q1" in note for note in result.notes)


def test_half_yearly_filings_give_the_same_yearly_changes_and_no_quarterly_ones():
    sheets = system()
    half_yearly = compute(sheets[sheets["period"].str.endswith(("Q1", "Q3"))])
    years = series(half_yearly, "year_energy_change")
    assert len(years) == 4
    assert years.equals(series(signals(sheets), "year_energy_change")[years.index])
    assert rows(half_yearly, "quarter_energy_change").empty


@pytest.mark.parametrize("direction", ["up", "down"])
def test_banks_crossing_the_threshold_move_the_mean_but_not_the_change(direction):
    sheets = system(drift=0)
    crossing = sheets["bank"] < "B03"
    sheets = shifted(sheets, {"core_deposits": 1, "non_core_deposits": -1}, 0.1 * crossing)
    small = crossing & ((sheets["period"] < "2005Q3") == (direction == "up"))
    sheets.loc[small, AMOUNTS] /= 10
    result = compute(sheets, minimum_assets=50e6)
    assert np.ptp(series(result, "wholesale_share", "all")) > 0.005
    assert series(result, "wholesale_change", "all").abs().max() < 1e-12
    assert np.ptp(series(result, "group_energy")) > 0.005
    assert np.ptp(series(result, "like_for_like_energy")) < 1e-12
    assert series(result, "year_energy_change").abs().max() < 1e-12
    assert fired(result) == []


@pytest.fixture
def with_dealers():
    dealers = system(3, seed=1, drift=0, models=DEALERS).assign(bank=lambda d: "D" + d["bank"])
    dealers[AMOUNTS] *= 3
    return pd.concat([system(drift=0), dealers], ignore_index=True)


def test_a_listed_merger_is_no_move_and_no_switch(with_dealers):
    sheets, deal = merged(with_dealers, "DB00", "B00", "2005Q2")
    listed, unlisted = compute(sheets, deal), compute(sheets)
    assert fired(listed) == []
    assert rows(listed, "year_energy_change")["value"].abs().max() < 1e-12
    assert set(listed.tables["switches"]["cause"]) == {"merger"}
    assert listed.tables["possible_mergers"].empty
    assert {rule for rule, *_ in fired(unlisted)} == {"herding-lasting-switch"}
    assert list(unlisted.tables["possible_mergers"]["bank"]) == ["B00"]


@pytest.mark.parametrize("second", ["2005Q2", "2005Q4"])
def test_a_chain_of_mergers_and_a_target_below_the_threshold_are_no_move(with_dealers, second):
    with_dealers.loc[with_dealers["bank"] == "DB01", AMOUNTS] /= 100
    sheets, first_deal = merged(with_dealers, "DB01", "B05", "2005Q2")
    sheets, second_deal = merged(sheets, "B05", "DB02", second)
    result = signals(sheets, pd.concat([second_deal, first_deal]), minimum_assets=50e6)
    assert series(result, "wholesale_change", "all").abs().max() < 1e-12
    assert rows(result, "year_energy_change")["value"].abs().max() < 1e-12


def test_a_buyer_of_a_bank_that_never_filed_sits_out_the_comparison(with_dealers):
    sheets, deal = merged(with_dealers, "DB00", "B00", "2005Q2")
    result = compute(sheets[sheets["bank"] != "DB00"], deal)
    compared = series(result, "quarter_banks_compared", "all/asset")
    assert (compared["2005Q1"], compared["2005Q2"]) == (22, 21)
    assert rows(result, "year_energy_change")["value"].abs().max() < 1e-12


def test_the_pro_forma_history_has_every_merger_from_the_start(with_dealers):
    result = compute(*merged(with_dealers, "DB00", "B00", "2005Q2"))
    as_filed = series(result, "group_energy", "all/funding")
    np.testing.assert_allclose(series(result, "pro_forma_energy", "all/funding"), as_filed.iloc[-1])
    assert as_filed.iloc[0] != pytest.approx(as_filed.iloc[-1])


@pytest.mark.parametrize(("source", "year"), [("fdic", 2010), ("fr-y9c", 2017)])
def test_the_redefinition_of_core_deposits_is_no_move(source, year):
    models = ([ASSET.portfolios[1] + 0.01], [FUNDING.portfolios[2] + 0.01])
    sheets = system(quarters=16, first=f"{year - 2}Q1", models=models).assign(source=source)
    sheets = shifted(sheets, TO_CORE, 0.28 * (sheets["period"] >= f"{year}Q1"))
    result = compute(sheets)
    assert fired(result) == []
    assert not series(result, "year_energy_change").index.str.startswith(str(year)).any()
    assert f"{year}Q1" in series(result, "year_energy_change", "commercial/asset")
    at_the_break = result.tables["switches"].query(f"period == '{year}Q1'")
    assert set(at_the_break["cause"]) == {"change of definition"}
    assert fired(signals(sheets, deposit_breaks={}, break_size=1)) != []


def test_a_bank_whose_source_or_categories_change_sits_out_the_comparison():
    sheets = system(drift=0, quarters=4)
    later = sheets["period"] >= "2004Q3"
    sheets.loc[later & (sheets["bank"] == "B00"), "source"] = "fdic"
    sheets.loc[later & (sheets["bank"] == "B01"), ["repos", "long_term_borrowing"]] = np.nan
    result = compute(sheets)
    assert series(result, "quarter_banks_compared")["2004Q3"] == 18
    assert series(result, "quarter_banks_compared", "commercial/asset")["2004Q3"] == 19
    assert series(result, "quarter_energy_change").abs().max() < 1e-12


def test_one_jump_is_not_sustained_and_a_few_banks_are_not_broad():
    sheets = system()
    jump = shifted(sheets, TO_WHOLESALE, 0.08 * (sheets["period"] >= "2005Q3"))
    few = shifted(sheets, TO_WHOLESALE, 0.03 * elapsed(sheets, "2005Q3") * (sheets["bank"] < "B04"))
    for result in map(signals, (jump, few)):
        assert series(result, "year_energy_change").min() < -0.05
        assert (series(result, "wholesale_move") == 0).all()
        assert (series(result, "funding_cycle") == 0).all()
        assert (series(result, "other_move") == 0).all()


@pytest.mark.parametrize("filed", [1, 6, 15])
def test_an_incomplete_quarter_is_reported_and_moves_nothing(filed):
    sheets = system(quarters=7)
    before = sheets[sheets["period"] < "2005Q2"]
    early = sheets[(sheets["period"] >= "2005Q2") & (sheets["bank"] < f"B{filed:02}")]
    early = early if filed < 10 else early[early["period"] == "2005Q2"]
    result, expected = compute(pd.concat([before, early])), compute(before)
    pd.testing.assert_frame_equal(in_order(result.values), in_order(expected.values))
    assert (result.data_through, result.overdue_after) == ("2005Q1", expected.overdue_after)
    assert f"2005Q2 is incomplete and is left out: {filed} of the 20" in result.notes[0]


def test_a_quarter_without_its_giant_is_incomplete():
    sheets = system(quarters=2)
    sheets.loc[sheets["bank"] == "B00", AMOUNTS] *= 20
    assert signals(sheets.drop(index=20)).data_through == "2004Q1"


def test_a_lasting_fall_in_the_number_of_banks_is_accepted_from_the_next_quarter():
    sheets = system(4, quarters=5)
    result = compute(sheets[(sheets["bank"] != "B00") | (sheets["period"] < "2004Q3")])
    assert list(result.tables["incomplete_quarters"]["period"]) == ["2004Q3"]
    assert result.data_through == "2005Q1"


def test_a_bank_that_was_bought_is_not_missing():
    result = compute(*merged(system(3, quarters=3), "B00", "B01", "2004Q3"))
    assert result.data_through == "2004Q3"
