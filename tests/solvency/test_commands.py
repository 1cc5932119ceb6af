"""The analysis where people meet it: refresh, the third message, alerts, `stress` and the view."""

import io
import json
import tomllib

import pandas as pd
import pytest

from monitor.analyses.contract import Facts
from monitor.analyses.solvency.spec import ANALYSIS
from tests.page import browsing
from tests.vulnerability.helpers import crowded, system, with_shares, write

SOLD = {"home_loans": 0.0, "commercial_property_loans": 0.0}
MINE = "[solvency.scenarios.mine.loss_rates]\nconstruction_loans = 0.5\n"


def exported(monitor, name):
    shown = monitor("export", f"solvency.{name}").stdout
    return pd.read_csv(io.StringIO(shown), keep_default_na=False).set_index(["subject", "period"])


def third_message(monitor):
    return json.loads(monitor("status", "--format", "json").stdout)["key_messages"][2]


def builders(length=13):
    """Banks that crowd into construction, of which one has bet its capital on it."""
    sheets = crowded(system(12, length))
    bet = sheets["bank"] == "B03"
    return with_shares(sheets, bet, construction_loans=0.4, equity=0.05, **SOLD).round()


def test_a_refresh_prices_the_crowd_and_a_scenario_of_ones_own(monitor, home):
    (home / "monitor.toml").write_text(MINE)
    write(home, sheets := builders())
    monitor("refresh")
    held = sheets.groupby("period")["construction_loans"].sum()
    losses = exported(monitor, "loan_losses")["value"]["mine"]
    assert list(losses.index) == ["2010Q4", "2011Q4", *held.index[-5:]]
    assert losses.to_dict() == pytest.approx((0.5 * held[losses.index]).to_dict())
    assert exported(monitor, "hindsight")["value"]["crisis-2008"].tolist()[:2] == [1, 0]
    assert exported(monitor, "breach_chance")["value"]["mine/B03", "2013Q1"] > 0.99

    message = str(third_message(monitor))
    assert "losses on the crowded construction loans would come to" in message
    assert "could not bear the crowded position's losses: Bank 3." in message
    monitor("report", "--mask-names", "-o", home / "masked.html")
    assert "construction loans alone would put" in (masked := (home / "masked.html").read_text())
    assert "Bank 3" not in masked

    shown = monitor("stress", "--scenario", "mine").stdout
    assert "Bank 3" in shown
    assert "no forecast" in shown
    banks = json.loads(monitor("stress", "--scenario", "mine", "--format", "json").stdout)
    assert sum(bank["loan_losses"] for bank in banks) == pytest.approx(losses.iloc[-1])
    assert "Choose from: crisis-2008" in monitor("stress", "--scenario", "x", exits=1).stderr


def test_a_bank_in_breach_today_that_would_pass_is_explained():
    def sentence(in_breach):
        values = {"solvency.banks_tested": 12, "vulnerability.banks_in_breach": in_breach}

        def beside(indicator, subject):
            return Facts("2020Q4", values[indicator], "") if indicator in values else None

        return ANALYSIS.headlines[0].sentence(Facts("2020Q4", 0.0, "", beside))

    assert "no bank would fall" in sentence(1) and "below a minimum today can pass" in sentence(1)
    assert "today" not in sentence(0)


def test_few_items_never_give_a_calm_message(monitor, home):
    sheets = system(12, 2).round()
    kept = ["bank", "name", "period", "total_assets", "equity", "core_deposits", "consumer_loans"]
    write(home, sheets[[*kept, "real_estate_and_business_loans"]])
    monitor("refresh")
    message = str(third_message(monitor))
    for words in ("very roughly", "an American mix is assumed", "coarse for 100% of assets"):
        assert words in message
    assert len(exported(monitor, "bank_not_tested")) == 12
    assert "rates-and-run" not in exported(monitor, "expected_breaches").index


def test_a_large_bank_that_stops_passing_alerts_once_and_its_absence_is_no_cure(monitor, home):
    sheets = system(12, 12, assets=1e8)
    thin = (sheets["bank"] == "B05") & (sheets["period"] >= "2011Q2")
    sheets = with_shares(sheets, thin, equity=0.035, construction_loans=0.3, **SOLD).round()
    sheets = sheets[~(thin & (sheets["period"] == "2012Q3"))]

    def load(since, until):
        write(home, sheets[sheets["period"].between(since, until)], f"{until}.csv")
        monitor("refresh")
        alerts = json.loads(monitor("alerts", "list", "--all", "--format", "json").stdout)
        mine = (a for a in alerts if a["subject"] == "crisis-2008/B05")
        return {alert["id"]: alert["state"] for alert in mine}

    assert not load("2010Q1", "2011Q1")
    fired = load("2011Q2", "2011Q2")
    assert set(fired.values()) == {"firing"}
    assert load("2011Q3", "2012Q2") == fired
    assert load("2012Q3", "2012Q3") == fired
    at_risk = exported(monitor, "assets_at_risk")["value"]["loans"]
    assert at_risk["2012Q3"] < at_risk["2012Q2"] / 2
    with_absent = exported(monitor, "assets_at_risk_with_absent")["value"]["loans", "2012Q3"]
    assert with_absent == pytest.approx(at_risk["2012Q2"], rel=0.2)
    assert "Bank 5" in monitor("diff").stdout


def test_projected_capital_is_reported_first(monitor, home, tmp_path):
    write(home, sheets := system(6, 8).round())
    monitor("refresh")
    projected = sheets[sheets["period"] == "2011Q4"].assign(period="2012Q4", scenario="bust")
    projected = with_shares(projected, projected["bank"] == "B02", equity=0.008).round()
    projected.to_csv(file := tmp_path / "projections.csv", index=False)
    shown = monitor("stress", file)
    assert "Below a minimum of capital: 1 of 6 banks." in shown.stderr
    first = shown.stdout.splitlines()[2]
    assert all(words in first for words in ("Bank 2", "0.8%", "below a minimum"))
    assert "has no scenario 'x'" in monitor("stress", file, "--scenario", "x", exits=1).stderr


@pytest.mark.slow
def test_levers_move_the_answer_and_stand_in_the_address(home):
    write(home, builders(2))
    browsing.run_monitor(home, "refresh")
    with browsing.reading(home, width=1024) as reader:

        def settings_shown():
            return tomllib.loads(reader.tab.locator("code").inner_text())["solvency"]["scenarios"]

        reader.open("solvency?crisis-2008.construction_loans=40")
        assert settings_shown()["mine"]["loss_rates"]["construction_loans"] == 0.4
        before = reader.tab.locator(".stats").inner_text()
        reader.tab.get_by_role("slider", name="Rise in rates").press("PageUp")
        reader.tab.locator("code", has_text="rate_rise").wait_for()
        assert "crisis-2008.rate_rise=" in reader.tab.url
        assert reader.tab.locator(".stats").inner_text() != before
        capital = reader.tab.locator(".stats .level").first.inner_text()
        assert f"would end at {capital}" in reader.tab.locator(".finding").inner_text()
