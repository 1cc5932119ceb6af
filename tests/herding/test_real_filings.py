import io
import shutil

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.herding import HerdingSettings, analyse, calibrate
from monitor.analyses.herding.portfolios import FUNDING, SIDES
from monitor.analyses.herding.settings import Annealing
from monitor.kinds import Kind
from monitor.sources.reading import read
from tests.herding.helpers import CATEGORIES, fired


def filings(*paths):
    return pd.concat([read(path, Kind.BALANCE_SHEETS).frame for path in paths], ignore_index=True)


@pytest.fixture(scope="module")
def inbox(shared_data):
    return shared_data / "inbox" / "balance-sheets"


@pytest.fixture(scope="module")
def holding_companies(inbox):
    return analyse(filings(*sorted((inbox / "us").iterdir())))


@pytest.fixture(scope="module")
def bank_filings(inbox):
    return filings(*(inbox / "us-banks").iterdir())


@pytest.fixture(scope="module")
def banks(bank_filings):
    return analyse(bank_filings)


def test_holding_companies_match_the_reference(shared_data, holding_companies):
    expected = pd.read_csv(
        shared_data / "reference" / "herding-us-gross-loans.csv", dtype={"bank": str}
    )
    expected = expected.set_index(["period", "bank"]).sort_index()
    found = holding_companies.banks.set_index(["period", "bank"]).loc[["2006Q1", "2023Q3"]]
    assert list(found.index) == list(expected.index)
    groups, numbers = ["asset_group", "funding_group"], ["asset_energy", "funding_energy"]
    assert found[groups].to_numpy().tolist() == expected[groups].to_numpy().tolist()
    np.testing.assert_allclose(
        found[numbers + CATEGORIES], expected[numbers + CATEGORIES], atol=1e-8
    )


def test_every_loaded_quarter_counts_and_has_yearly_changes(holding_companies):
    assert holding_companies.banks["period"].nunique() == 13
    assert len(holding_companies.indicator("year_energy_change")) == 10
    assert holding_companies.indicator("quarter_energy_change").empty


def test_commercial_banks_funding_energy_matches_the_reference(shared_data, banks):
    expected = pd.read_csv(shared_data / "reference" / "herding-us-banks.csv", index_col="period")
    energy = banks.indicator("group_energy")["commercial/funding"]
    np.testing.assert_allclose(energy, expected["commercial_funding_energy"], atol=1e-8)
    assert banks.indicator("group_size")["commercial"].tolist() == expected["banks"].tolist()


def test_funding_energy_climbs_from_2008q4_and_raises_the_unwinding_alert_in_2009(banks):
    assert (
        banks.indicator("quarter_energy_change")["commercial/funding"]["2008Q4":"2009Q4"] > 0
    ).all()
    raised = [each[1:] for each in fired(banks) if each[0] == "herding-unwinding"]
    assert raised[0] == ("commercial/funding", "2009Q2")


def test_energy_rose_by_a_third_while_the_same_banks_drew_closer(banks):
    commercial = banks.banks.query("asset_group == 'commercial'").set_index(["period", "bank"])
    same = commercial.loc["2008Q3"].index.intersection(commercial.loc["2009Q4"].index)
    before, after = (commercial.loc[period].loc[same] for period in ("2008Q3", "2009Q4"))
    assert len(same) == 23
    assert after["funding_energy"].mean() / before["funding_energy"].mean() == pytest.approx(
        4 / 3, abs=0.05
    )
    assert (
        after[list(FUNDING.categories)].var().sum() < before[list(FUNDING.categories)].var().sum()
    )


def test_the_2010_redefinition_raises_nothing(banks):
    assert [each for each in fired(banks) if "funding" in each[1] and "2010" in each[2]] == []


def test_calibration_lowers_the_objective_and_keeps_most_banks_in_their_groups(bank_filings):
    settings = HerdingSettings(annealing=Annealing(steps=1000, chains=1))
    summary = calibrate(bank_filings, settings=settings)["calibration"]
    assert (summary["calibrated"] < 0.85 * summary["paper"]).all()
    assert (summary["kept"] >= 0.75).all()


def test_shares_in_other_layouts_sum_to_one(shared_data):
    paths = [*(shared_data / "layouts" / "balance-sheets").iterdir()]
    everyone = HerdingSettings(minimum_assets=0, completeness=0)
    banks = analyse(filings(*paths), settings=everyone).banks
    assert {"2003Q1", "2020Q4"} <= set(banks["period"])
    for side in SIDES:
        np.testing.assert_allclose(banks[list(side.categories)].sum(axis=1), 1)
        assert banks[list(side.categories)].min(axis=None) >= -0.001


def test_early_and_revised_downloads_move_only_what_they_should(monitor, home, shared_data, inbox):
    def export():
        text = io.StringIO(monitor("export", "herding.*").stdout)
        return pd.read_csv(text, dtype=str, index_col=["indicator", "subject", "period"])

    folder = home / "inbox" / "balance-sheets" / "us"
    folder.mkdir(parents=True)
    for name in ("BHCF20180930.txt.gz", "BHCF20230331.txt.gz", "BHCF20240331.txt.gz"):
        shutil.copy(inbox / "us" / name, folder)
    monitor("refresh")
    before = export()

    layouts = shared_data / "layouts" / "balance-sheets"
    for path in (layouts / "BHCF20240630.txt.gz", *layouts.glob("FRY9C_*")):
        shutil.copy(path, folder)
    told = monitor("refresh").stderr
    assert "2020Q4 is incomplete" in told
    assert any("BHCF20240630" in line and "incomplete" in line for line in told.splitlines())
    pd.testing.assert_frame_equal(export(), before)

    revised = shared_data / "revised" / "balance-sheets" / "us" / "bhcf2303.txt.gz"
    old, new = (
        filings(path).astype({"bank": str}).set_index("bank").drop(columns=["period", "source"])
        for path in (folder / "BHCF20230331.txt.gz", revised)
    )
    both = old.index.intersection(new.index)
    changed = len(old.loc[both].astype(object).compare(new.loc[both].astype(object)))
    assert 0 < changed < len(both) / 4
    told = monitor("load", "balance-sheets", revised, "--name", "us").stderr
    assert f"{len(both) - changed} unchanged" in told


def test_the_wholesale_share_is_that_of_the_filed_fields(inbox, banks):
    filed = pd.read_csv(next((inbox / "us-banks").iterdir())).query("ASSET > 50e6 and EQ == EQ")
    totals = filed.groupby("REPDTE")[["ASSET", "COREDEP", "EQ"]].sum()
    expected = 1 - (totals["COREDEP"] + totals["EQ"]) / totals["ASSET"]
    np.testing.assert_allclose(banks.indicator("wholesale_share")["all"], expected)


def test_the_thrifts_break_of_2007_is_found_and_makes_no_leader(banks, bank_filings):
    assert list(banks.indicator("wholesale_break")["all"].dropna().index) == ["2007Q1", "2010Q1"]
    unlisted = analyse(bank_filings, settings=HerdingSettings(breaks={}))
    assert sum("2007Q1 most banks of class S" in note for note in unlisted.notes) == 2
    named = banks.values.query("indicator == 'herding.leader' and '2009' < period < '2010'")
    in_funding = named[named["subject"].str.startswith("commercial/funding")]["label"]
    assert len(in_funding)
    assert not in_funding.str.contains("^ING |SOVEREIGN").any()
    charted = banks.banks.query("'2009Q2' <= period <= '2009Q4' and funding_lead > 0")["name"]
    assert not charted.str.contains("^ING |SOVEREIGN").any()
