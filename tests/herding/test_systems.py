"""Systems outside the United States: defaults, settings, entities and monthly filings."""

import io
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from monitor.analyses.contract import Deferred, Request, Result
from monitor.analyses.herding import HerdingSettings, analyse, assess_projections, run
from monitor.analyses.herding.portfolios import FUNDING
from monitor.analyses.inputs import Frames
from monitor.engine.tasks import TaskCache, TaskExecutor
from tests.herding.helpers import (
    AMOUNTS,
    compute,
    fired,
    herd,
    in_order,
    merged,
    rows,
    series,
    system,
    write_template,
)

DAYS = pd.date_range("2004-01-01", periods=12, freq="QS")
PRICES = pd.DataFrame({"period": DAYS, "value": np.random.default_rng(0).uniform(90, 110, 12)})


def monthly(sheets):
    """The same filings, a month apart from January 2004."""
    months = pd.period_range("2004-01", periods=sheets["period"].nunique(), freq="M").astype(str)
    return sheets.assign(period=months[pd.factorize(sheets["period"])[0]])


def test_twenty_small_banks_in_any_currency_are_all_covered():
    sheets = herd(system())
    small = sheets.assign(**{name: sheets[name] / 2**20 for name in AMOUNTS})
    result = analyse(small)
    assert isinstance(result, Result)
    assert (series(result, "group_size", "all") == 20).all()
    assert fired(result) == fired(analyse(sheets)) != []
    assert (set(rows(result, "wholesale_funding")["label"]), result.notes) == ({""}, ())


def test_us_filings_keep_their_threshold_and_currency_and_say_what_is_left_out():
    sheets = system(5, 1).assign(source="fdic")
    sheets[AMOUNTS] = sheets[AMOUNTS].mul(
        [300e6, 200e6, 60e6, 40e6, 200e6] / sheets["total_assets"], axis=0
    )
    sheets.loc[4, "cash"] = 200e6
    assert analyse(sheets).notes[0] == (
        "Balance-sheet herding covers 3 of the 5 banks loaded for 2004Q1, with 70% of their "
        "assets. Left out: 1 with assets of USD 50 billion or less; "
        "1 with an unusable balance sheet."
    )


def test_only_us_filings_are_read_against_us_house_prices():
    sheets, loaded = system(6), pd.concat(PRICES.assign(series=each) for each in ("USSTHPI", "OWN"))
    assert analyse(sheets, series=loaded).tables["co_movement"].empty
    us = analyse(sheets.assign(source="fdic"), series=loaded).tables["co_movement"]
    own = analyse(sheets, series=loaded, settings=HerdingSettings(economy={"house_prices": "OWN"}))
    assert len(us)
    pd.testing.assert_frame_equal(own.tables["co_movement"], us)


def test_an_insolvent_bank_is_analysed():
    sheets = system(3, 1)
    sheets.loc[0, "equity"] *= -0.5
    assert analyse(sheets).banks["equity"].lt(0).tolist() == [True, False, False]


def test_a_system_can_have_its_own_model_portfolios():
    sheets = system(3, 1)
    own = 100 * sheets.loc[0, list(FUNDING.categories)] / sheets.loc[0, "total_assets"]
    settings = HerdingSettings(portfolios={"funding": {"stable": own.to_dict()}})
    first = analyse(sheets, settings=settings).banks.iloc[0]
    assert (first["funding_group"], first["energy/stable"]) == ("stable", pytest.approx(0))
    assert first["energy/wholesale"] == analyse(sheets).banks.loc[0, "energy/wholesale"]


@pytest.mark.parametrize(
    ("portfolio", "cause"),
    [
        ({"stable": {"equity": 0.1, "repos": 0.9}}, "sum to 1 per cent"),
        ({"stable": {"cash": 100}}, "cash is none of core_deposits"),
        ({"steady": {"equity": 100}}, "stable"),
    ],
)
def test_a_portfolio_that_is_no_balance_sheet_is_refused(portfolio, cause):
    with pytest.raises(ValidationError, match=cause):
        HerdingSettings(portfolios={"funding": portfolio})


def test_a_bank_is_followed_under_its_former_id_and_shown_by_its_listed_name():
    sheets = system(6, 6)
    renamed = sheets.copy()
    renamed.loc[(sheets["bank"] == "B00") & (sheets["period"] < "2004Q4"), "bank"] = "Old Savings"
    entities = pd.DataFrame({"id": ["B00"], "name": ["New Bank"], "alias": ["old savings"]})
    expected = analyse(sheets.replace({"name": {"Bank 0": "New Bank"}}))
    pd.testing.assert_frame_equal(analyse(renamed, entities=entities).values, expected.values)
    ahead = renamed.query("period == '2004Q1'").assign(period="2005Q3")
    assessed = assess_projections(renamed, ahead, entities=entities).projections
    assert set(assessed.query("name == 'New Bank'")["observed"]) == {"2005Q2"}


def test_consolidation_adds_up_subsidiaries_unless_their_parent_files():
    sheets = system(5, 2)
    entities = pd.DataFrame(
        {
            "id": ["B00", "B01", "B02", "H"],
            "parent": ["H", "H", "B03", None],
            "name": [None] * 3 + ["Holding"],
        }
    )
    assert analyse(sheets, entities=entities).banks["bank"].nunique() == 5
    result = analyse(sheets, entities=entities, settings=HerdingSettings(consolidate=True))
    found = result.banks.query("period == '2004Q1'").set_index("name")
    assets = sheets["total_assets"]
    expected = {"Bank 3": assets[3], "Bank 4": assets[4], "Holding": assets[0] + assets[1]}
    assert found["total_assets"].to_dict() == pytest.approx(expected)
    assert found.loc["Holding", "cash"] == pytest.approx(
        sheets["cash"][:2].sum() / assets[:2].sum()
    )


def test_monthly_filings_give_the_changes_of_their_quarter_ends():
    sheets = monthly(herd(system(quarters=24), pace=0.004))
    ends = sheets[sheets["period"].str[5:].astype(int) % 3 == 0]
    by_month = compute(sheets)
    by_quarter = compute(ends.assign(period=pd.PeriodIndex(ends["period"], freq="Q").astype(str)))
    for name in ("year_energy_change", "quarter_energy_change", "quarter_kinetic_energy"):
        found = series(by_month, name)
        np.testing.assert_allclose(found.iloc[2::3], series(by_quarter, name))
    assert ("herding-build-up", "commercial/funding", "2005-11") in fired(by_month)
    assert (by_month.data_through, str(by_month.overdue_after)) == ("2005-12", "2006-05-01")


def test_among_months_a_quarter_is_its_last_month_and_a_merger_shows_when_it_happens():
    sheets, deal = merged(monthly(system(4, 6, drift=0)), "B00", "B01", "2004-05")
    result = compute(sheets, deal.assign(period="2004Q2"))
    assert result.tables["possible_mergers"].empty
    assert result.tables["incomplete_quarters"].empty
    mixed = compute(sheets.replace({"period": {"2004-03": "2004Q1"}}), deal.assign(period="2004Q2"))
    pd.testing.assert_frame_equal(in_order(mixed.values), in_order(result.values))


def test_each_system_has_its_own_settings_through_a_refresh(monitor, home):
    settings = '[herding.datasets.north]\nminimum_assets = 2e8\ncurrency = "NOK"\n'
    (home / "monitor.toml").write_text(settings)
    sheets, folder = system(8, 2), home / "inbox" / "balance-sheets"
    write_template(sheets, folder / "north" / "filings.csv")
    write_template(monthly(sheets), folder / "south" / "filings.csv")
    (folder / "south" / "entities.csv").write_text("id,name\nB00,Banco Sul\n")
    monitor("refresh")
    values = pd.read_csv(io.StringIO(monitor("export", "herding.wholesale_*").stdout))
    banks = values.query("indicator == 'herding.wholesale_banks' and subject == 'all'")
    large = (sheets["total_assets"][:8] > 2e8).sum()
    assert banks.set_index("period")["value"].to_dict() == {
        **dict.fromkeys(["2004Q1", "2004Q2"], large),
        **dict.fromkeys(["2004-01", "2004-02"], 8),
    }
    labels = values.groupby("dataset")["label"].agg(set)
    assert {"NOK"} <= labels["north"] - labels["south"]
    assert {"Banco Sul"} <= labels["south"] - labels["north"]


def test_a_new_quarter_fetches_only_itself_and_gives_the_same_results(tmp_path):
    sheets, fetched = system(6, 10), []
    sheets.loc[sheets["period"] > "2005", "bank_class"] = "thrift"  # a column that starts late
    settings = HerdingSettings(exclude=("B01", "mistyped"))

    def fetch(period):
        fetched.append(period)
        return (
            sheets[sheets["period"] == period]
            .dropna(axis="columns", how="all")
            .assign(net_income=np.nan)
        )

    def computed(count):
        stored = {p: Deferred(p, partial(fetch, p)) for p in sheets["period"].unique()[:count]}
        inputs = SimpleNamespace(frame=Frames({}).frame, by_period=lambda kind: stored)
        cache = TaskCache(tmp_path, "", TaskExecutor(workers=1))
        return run.compute(Request(dataset="", inputs=inputs, settings=settings, executor=cache))

    computed(9)
    fetched.clear()
    result, expected = computed(10), analyse(sheets, settings=settings)
    assert fetched == ["2006Q2"]
    pd.testing.assert_frame_equal(result.values, expected.values)
    assert result.notes == expected.notes == ("In `exclude`, but with no balance sheet: mistyped.",)


def test_consolidation_counts_a_bank_once_when_a_holding_between_it_and_the_top_files():
    sheets = system(3, 1)
    entities = pd.DataFrame({"id": ["B00", "B01", "B02"], "parent": ["B01", "H", "H"]})
    result = analyse(sheets, entities=entities, settings=HerdingSettings(consolidate=True))
    assert result.banks["total_assets"].tolist() == pytest.approx(
        [sheets["total_assets"][1:].sum()]
    )
