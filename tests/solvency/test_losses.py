"""The arithmetic of a scenario: by hand, by its properties, and against planted truth."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import fisk

from monitor.analyses.solvency import Scenario
from monitor.analyses.solvency.fitting import episode, fit, worst_start
from monitor.analyses.solvency.indicators import _outcome_in_words
from monitor.analyses.solvency.losses import CAUSES, Totals, apply
from monitor.analyses.solvency.settings import LOAN_KINDS
from monitor.errors import TooLittleDataError
from tests.solvency.helpers import BY_HAND, SETTINGS, books, outcome, system_of, varied_banks

PAGE = Path(__file__).parents[2] / "docs/methods/solvency.md"


def random_terms(random):
    return {
        "years": 2,
        "tax_rate": 0.3,
        "earnings_kept": random.uniform(0.3, 1),
        "rate_rise": random.uniform(0, 0.05),
        "bad_loans_lost": random.uniform(0, 0.3),
        "loss_rates": {kind: random.uniform(0, 0.1) for kind in LOAN_KINDS},
        "deposits_lost": {"uninsured": random.uniform(0, 0.5), "insured": random.uniform(0, 0.1)},
    }


def test_the_bank_that_the_manual_works_by_hand():
    page = PAGE.read_text()
    written = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    bank = outcome([BY_HAND], **written["solvency"]["scenarios"]["mine"])
    worked = dict(re.findall(r"^\| ([^|]+) \| [^|]+ \| \*\*([\d.]+)%?\*\* \|$", page, re.MULTILINE))
    assert {name: float(value) for name, value in worked.items()} == pytest.approx(
        {
            "Earnings kept": bank["earnings"][0],
            "Loan losses": bank["loan_losses"][0],
            "Losses on securities": bank["securities_losses"][0],
            "Of those, realised": -bank["securities_sold"][0],
            "Capital after": bank["capital_after"][0],
            "Economic capital after": bank["economic_capital_after"][0],
            "Shortfall": bank["shortfall"][0],
            "Multiple borne": bank["bearable"][0],
            "Chance of a breach": 100 * bank["breach_chance"][0],
        },
        rel=0.005,
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_harsher_scenario_never_helps_a_bank(seed):
    random, banks = np.random.default_rng(seed), books(varied_banks(300, seed))
    mild = random_terms(random)
    before = apply(Scenario(**mild), banks)
    harsher = [{"earnings_kept": mild["earnings_kept"] - 0.3}]
    harsher += [{key: mild[key] + 0.02} for key in ("rate_rise", "bad_loans_lost")]
    for table in ("loss_rates", "deposits_lost"):
        harsher += [{table: mild[table] | {key: mild[table][key] + 0.2}} for key in mild[table]]
    for change in harsher:
        after = apply(Scenario(**mild | change), banks)
        assert after["capital_after"].sum() < before["capital_after"].sum(), change
        for better in ("capital_after", "economic_capital_after", "bearable"):
            assert (after[better] <= before[better] + 1e-6).all(), (change, better)
        for worse in ("shortfall", "breach_chance", "fails"):
            assert (after[worse] >= before[worse] - 1e-6).all(), (change, worse)


@pytest.mark.parametrize(
    ("weighted", "missed", "figures"),
    [
        (400, "leverage", "leverage ratio would go from 8.00% to 3.60%, against a minimum of 4%"),
        (900, "total capital", "ratio would go from 10.00% to 5.11%, against a minimum of 8%"),
    ],
)
def test_a_bank_that_would_not_pass_is_told_by_the_minimum_that_it_misses_most(
    weighted, missed, figures
):
    filing = BY_HAND | {"total_capital": 90, "risk_weighted_assets": weighted}
    bank = outcome([filing], years=0, loss_rates={"construction_loans": 0.22, "other_loans": 0})
    words = _outcome_in_words(bank, 0, "mine", "2007Q4")
    assert f"would fall below the {missed} minimum under mine" in words
    assert figures in words


def test_a_null_scenario_costs_nothing():
    banks = outcome(varied_banks(300, 1))
    assert banks.count == 300
    assert not banks.matrix([*CAUSES, "loan_losses", "securities_losses"]).any()
    assert (banks["breach_chance"] == (banks["leverage_ratio"] < 0.04)).all()


def test_causes_sum_to_the_total():
    banks = outcome(varied_banks(300, 2), **random_terms(np.random.default_rng(2)))
    assert banks.matrix(CAUSES).any(axis=0).all()
    change = banks["capital_after"] - banks["capital"]
    assert banks.matrix(CAUSES).sum(axis=1) == pytest.approx(change)


def test_the_unit_of_money_changes_nothing():
    sheets, terms = varied_banks(300, 3), random_terms(np.random.default_rng(3))
    amounts = sheets.select_dtypes("number")
    plain, scaled = (outcome(sheets.assign(**amounts * unit), **terms) for unit in (1, 1e3))
    for share in ("breach_chance", "bearable", "leverage_ratio_after", "fails"):
        assert scaled[share] == pytest.approx(plain[share])
    assert scaled["shortfall"] == pytest.approx(1e3 * plain["shortfall"])


def test_the_multiple_borne_leaves_a_bank_at_its_hardest_minimum():
    terms = {"years": 3, "tax_rate": 0.3}
    for _, bank in varied_banks(8, 4).iterrows():
        multiple = outcome([bank], **terms, loss_rates={"other_loans": 0.05})["bearable"][0]
        short = [
            outcome([bank], **terms, loss_rates={"other_loans": 0.05 * multiple * near})["fails"]
            for near in (0.999, 1.001)
        ]
        assert short == [not multiple, True]


def test_the_chance_is_that_of_a_log_logistic_spread():
    spread = {"median": 0.5, "one_in_ten": 1.5}
    bank = outcome([BY_HAND], loss_rates={"construction_loans": 0.1}, spread=spread)
    assert bank["breach_chance"] == pytest.approx(fisk(2, scale=0.5).sf(40 / 20))


def test_a_blank_kind_of_loan_is_found_from_its_category():
    filing = BY_HAND | {"real_estate_and_business_loans": 500, "construction_loans": np.nan}
    assert outcome([filing], loss_rates={"construction_loans": 0.1})["loan_losses"] == [20]


def test_loans_without_kinds_take_every_rate():
    filing = {key: BY_HAND[key] for key in ("bank", "period", "total_assets", "equity")}
    bank = outcome([filing | {"gross_loans": 600}], loss_rates={"home_loans": 0.1})
    assert bank["no_loan_kinds"].all()
    assert bank["loan_losses"] == pytest.approx(600 * 0.37 * 0.1)


@pytest.mark.parametrize(
    ("blank", "terms"),
    [
        ("securities", {"rate_rise": 0.01}),
        ("cash", {"deposits_lost": {"uninsured": 0.1}}),
        ("uninsured_deposits", {"deposits_lost": {"uninsured": 0.1}}),
        ("securities", {"deposits_lost": {"uninsured": 0.5}}),
    ],
)
def test_a_bank_that_lacks_what_a_scenario_acts_on_is_not_tested(blank, terms):
    sheets = [BY_HAND, BY_HAND | {"bank": "B", blank: np.nan}]
    assert outcome(sheets, **terms)["bank"].tolist() == ["A"]
    assert outcome(sheets, loss_rates={"other_loans": 0.1}).count == 2


@pytest.mark.parametrize(
    "terms", [{"rate_rise": 3}, {"loss_rates": {"home_loans": 2.5}}, {"loss_rates": {"homes": 0.1}}]
)
def test_per_cents_and_misspelt_kinds_are_refused(terms):
    with pytest.raises(ValidationError):
        Scenario(**terms)


@pytest.mark.parametrize("name", SETTINGS.scenarios)
def test_a_scenario_printed_as_settings_reads_back(name):
    written = tomllib.loads(SETTINGS.scenarios[name].as_settings("mine"))
    assert Scenario(**written["solvency"]["scenarios"]["mine"]) == SETTINGS.scenarios[name]


def test_a_fit_finds_the_worst_years_and_their_planted_rates():
    random, start = np.random.default_rng(5), varied_banks(1500, 5).fillna(0)
    start = start[start["total_assets"] < 1e7].assign(net_income=0.0, provisions=0.0)
    lost = 0.2 * start["construction_loans"] + 0.04 * start["business_loans"]
    lost *= fisk(4).rvs(len(start), random_state=random) / fisk(4).mean()
    years = [start.assign(period=f"{year}Q4") for year in (2005, 2006, 2007)]
    for year in (1, 2, 3):
        capital = start["tier_1_capital"] - lost * year / 3
        filed = {"provisions": lost / 3, "net_income": -lost / 3, "tier_1_capital": capital}
        years.append(start.assign(period=f"{2007 + year}Q4", **filed))
    system = system_of(pd.concat(years))
    assert worst_start(system) == "2007Q4"
    banks = episode(system, "2007Q4", SETTINGS)
    banks["breached"] = banks["capital"] - banks["provided"] < 0.04 * banks["total_assets"]
    scenario = fit(banks, "2007Q4")
    assert scenario.loss_rates["construction_loans"] == pytest.approx(0.17, abs=0.02)
    assert scenario.loss_rates["home_loans"] < 0.02
    totals = Totals.of(apply(scenario, banks))
    assert totals.loan_losses == pytest.approx(lost.sum(), rel=0.02)
    assert totals.expected_breaches == pytest.approx(banks["breached"].sum(), rel=0.1)
    with pytest.raises(TooLittleDataError, match="three more after it"):
        episode(system, "2008Q4", SETTINGS)
