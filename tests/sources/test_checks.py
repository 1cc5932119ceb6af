"""The checks on what was read, and the settings that refusals propose."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sources.helpers import block_of, proposed, rows, workbook, zipped

CASES = Path(__file__).parent / "cases"
SHEETS = Kind.BALANCE_SHEETS
SIZES = {"Alder": 41_000, "Birch": 27_300, "Cedar": 15_900, "Dogwood": 8_800}


def case(name):
    (path,) = (CASES / name).iterdir()
    return path.read_bytes()


def filings(periods=("2023Q1", "2023Q2"), sizes=SIZES):
    frame = pd.DataFrame(
        [(period, bank, size) for period in periods for bank, size in sizes.items()],
        columns=["period", "bank", "total_assets"],
    )
    shares = {"cash": 0.2, "other_loans": 0.7, "core_deposits": 0.8, "equity": 0.1}
    return frame.assign(**{name: share * frame["total_assets"] for name, share in shares.items()})


def csv(*frames):
    return pd.concat(frames).to_csv(index=False)


def test_the_cases_that_need_no_setting(load):
    def result(name, kind):
        return load(case(name), kind)

    totalled = result("total-kept-as-bank", SHEETS)
    assert len(totalled.frame) == 20
    assert totalled.frame.query("period == '2023Q1'")["total_assets"].sum() == 98_200
    assert "left out 4 rows of totals ('TOTAL BANCOS')" in totalled.notes
    brokered = result("regulator-no-value", SHEETS).frame["brokered_deposits"]
    assert brokered.fillna(-1).tolist() == [200, -1, 40]
    mergers = result("bank-with-two-buyers", Kind.MERGERS)
    assert mergers.frame["acquired"].tolist() == ["11", "13"]
    assert "several buyers" in mergers.notes[0]
    early = result("early-periods-dropped", Kind.SERIES)
    assert len(early.frame) == 6
    assert "left out columns '1698', '1699'" in early.notes[0]
    merged = rows(result("merged-time-header", Kind.SERIES))
    assert len(merged) == 6
    assert ("Northland", "2022-01-01", 1.5) in merged
    parents = result("parent-id-formatted", Kind.ENTITIES).frame["parent"]
    assert parents.tolist() == ["2002", "2002", ""]
    tickers = result("tickers-named-like-fields", Kind.PRICES).frame["ticker"]
    assert {*tickers} == {"JPM", "TRI", "LOW"}


def test_the_cases_that_stop_with_their_settings(pasted):
    failures = pasted(case("failure-flag-ignored"), Kind.FAILURES)
    assert rows(failures) == [("Birch", "2023-06-30")]
    assert pasted(case("other-sheets-as-prices"), Kind.PRICES).frame["close"][0] == 42.04
    assert pasted(case("negative-costs-accepted"), SHEETS).frame["interest_expense"][0] == 2400
    accounts = {"total_assets": "A10", "trading_assets": "A20", "equity": "E10"}
    levels = pasted(case("add-up-counts-total"), SHEETS, add_up="LEVEL", accounts=accounts)
    assert levels.frame.loc[0, ["total_assets", "trading_assets"]].tolist() == [1000, 60]


@pytest.mark.parametrize(
    ("name", "first"), [("dated-the-day-after", "2023-09"), ("income-year-not-calendar", "2022Q1")]
)
def test_the_cases_of_income_earn_one_per_cent_in_every_period(pasted, name, first):
    frame = pasted(case(name), SHEETS).frame
    months = pd.PeriodIndex([pd.Period(label).asfreq("M") for label in frame["period"]]).month
    assert frame["period"][0] == first
    np.testing.assert_allclose(frame["net_income"] / frame["total_assets"] * 12 / months, 0.01)


@pytest.mark.parametrize(
    ("year", "quarters"), [("half-year", [1, 2, 1, 2]), (7, [3, 4, 1, 2]), (10, [2, 3, 4, 1])]
)
def test_the_year_of_noisy_income_is_proposed(refusal, year, quarters):
    frame = filings([f"{y}Q{q}" for y in (2022, 2023) for q in (1, 2, 3, 4)])
    noise = np.random.default_rng(0).lognormal(0, 0.1, len(frame))
    frame["net_income"] = np.tile(np.repeat(quarters, 4), 2) * 100 * noise
    (settings,) = proposed(refusal(csv(frame), SHEETS)).values()
    assert settings == {"income_year": year}


def test_income_that_never_adds_up_is_noted_and_a_bad_year_is_not(load):
    frame = filings([f"2023Q{quarter}" for quarter in (1, 2, 3, 4)])
    flat = load(csv(frame.assign(net_income=100)), SHEETS)
    assert 'income_year = "period"' in flat.notes[-1]
    bad = load(csv(frame.assign(net_income=np.repeat([100, 190, 200, 120], 4))), SHEETS)
    assert not any("income" in note for note in bad.notes)


@pytest.mark.parametrize("off", [1, 1.002, 0.99])
def test_a_bank_near_the_sum_of_the_others_in_one_period_is_asked_about(load, pasted, off):
    text = csv(filings(), filings(["2023Q2"], {"999": off * sum(SIZES.values())}))
    assert {*pasted(text, SHEETS).frame["bank"]} == {*SIZES}
    assert "999" in {*load(text, SHEETS, not_totals={"bank": "999"}).frame["bank"]}


def test_a_total_may_be_named_in_the_column_of_names_and_cover_more_banks(load):
    frame = filings(sizes=SIZES | {"999": 120_000})
    frame["name"] = frame["bank"].replace("999", "Total do Sistema")
    assert {*load(csv(frame), SHEETS).frame["bank"]} == {*SIZES}


def test_subtotals_are_asked_about_and_a_small_bank_named_total_is_kept(load, pasted):
    groups = {"Total public": 68_300, "Total private": 24_700, "Total": 93_000}
    assert {*pasted(csv(filings(sizes=SIZES | groups)), SHEETS).frame["bank"]} == {*SIZES}
    groups = {"Public banks": 68_300, "Private banks": 24_700, "System": 93_000}
    assert {*pasted(csv(filings(sizes=SIZES | groups)), SHEETS).frame["bank"]} == {*SIZES}
    frame = filings(sizes=SIZES | {"7": 900})
    assert "7" in {
        *load(csv(frame.assign(name=frame["bank"].replace("7", "Total Bank"))), SHEETS).frame[
            "bank"
        ]
    }


def test_a_total_in_another_member_of_an_archive_is_found(load):
    files = {"a.csv": csv(filings()), "b.csv": csv(filings(sizes={"All banks": 93_000}))}
    assert {*load(zipped(files), SHEETS).frame["bank"]} == {*SIZES}


def test_a_category_that_vanishes_into_other_is_noted(load):
    text = csv(filings(["2023Q1"]).assign(other_loans=np.nan), filings(["2023Q2"]))
    assert (
        "no bank has other_loans in 2023Q1, and other_assets is 80%" in load(text, SHEETS).notes[-1]
    )
    assert not any("no bank has" in note for note in load(csv(filings()), SHEETS).notes)


def test_ratios_in_per_cent_are_asked_about(pasted):
    frame = pasted(csv(filings().assign(tier_1_ratio=12.5)), SHEETS).frame
    assert {*frame["tier_1_ratio"]} == {0.125}


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (Kind.LOANS, "period,lender,borrower,amount,Cancelled\n2020,A,F,1,N\n2020,A,G,2,Y\n"),
        (Kind.SERIES, "series,period,value,is_valid\nA,2020,1,true\nA,2021,2,false\n"),
        (Kind.FAILURES, "bank,date,outcome\nA,2020-01-15,Failed\nB,2020-01-15,Merged\n"),
        (Kind.FAILURES, "bank,date,quiebra\nA,2020-01-15,no\nB,2020-01-15,sí\n"),
        (Kind.MERGERS, "acquired,acquirer,period,completed\n1,2,2020Q1,Y\n3,4,2020Q1,\n"),
        (SHEETS, csv(filings(["2023Q1"]).assign(deleted=[0, 1, 1, 1]))),
    ],
)
def test_a_column_that_strikes_rows_out_is_asked_about(pasted, kind, text):
    assert len(pasted(text, kind).frame) == 1


@pytest.mark.parametrize(
    ("kind", "content", "row"),
    [
        (
            Kind.LOANS,
            "Report\nSaldo,Stichtag,Institut,Kunde\n5.5,2020Q1,A,F\n",
            ("2020Q1", "A", "F", "", 5.5),
        ),
        (Kind.SERIES, "series,period,level\nA,2020,3\n", ("A", "2020-01-01", 3)),
        (Kind.SERIES, "date,value,country\n2020,3,DE\n", ("DE", "2020-01-01", 3)),
        (Kind.SERIES, "date,X\n03/04/2020,3\n", ("X", "2020-04-03", 3)),
        (Kind.PRICES, "date,ticker,päätös\n2020-01-02,A,3\n", ("A", "2020-01-02")),
        (Kind.PRICES, "date,id,close\n2020-01-02,7,3\n", ("7", "2020-01-02")),
        (Kind.MERGERS, "target,buyer,period\n1,2,2020Q1\n", ("1", "2", "2020Q1")),
        (
            SHEETS,
            'Fecha,Entidad,"Activo ""total""",Patrimonio,cash\n2020-03-31,A,900,80,50\n',
            ("A", "2020Q1", "A", "template", 900),
        ),
        (
            Kind.SERIES,
            workbook(a=[["date", "X"], [2020, 1]], b=[["date", "X"], [2020, 2]]),
            ("X", "2020-01-01", 1),
        ),
    ],
    ids=range(9),
)
def test_an_unknown_or_ambiguous_file_is_read_with_what_it_proposes(pasted, kind, content, row):
    assert rows(pasted(content, kind))[0][: len(row)] == row


def test_a_proposal_keeps_the_settings_in_force_and_replaces_a_column_that_is_gone(refusal):
    text = "period,Institut,borrower,Balance EUR\n2020,A,F,1\n"
    options = {"columns": {"lender": "Institut", "amount": "Balance"}, "frequency": "yearly"}
    (settings,) = proposed(refusal(text, Kind.LOANS, **options)).values()
    assert settings == options | {"columns": {"lender": "Institut", "amount": "Balance EUR"}}


def test_a_proposal_quotes_no_confidential_cell(tmp_path):
    loans = [f"2020,{bank},{firm}" for bank in "AB" for firm in ("F,1", "G,2", "H,4", "Secret,7")]
    (path := tmp_path / "a.csv").write_text("period,lender,borrower,amount\n" + "\n".join(loans))
    with pytest.raises(InputError, match=r"totals = .*VALUE") as refused:
        read(path, Kind.LOANS, ReadOptions(), confidential=True)
    assert "Secret" not in str(refused.value)


UNKNOWN = "Stichtag,Institut,Kunde,Saldo\n2020,A,F,5\n2021,A,F,6\n"


def test_the_block_of_a_refresh_or_a_dry_run_can_be_pasted(monitor, home, tmp_path):
    (folder := home / "inbox/loans/Mein Buch").mkdir(parents=True)
    (loose := tmp_path / "extract.csv").write_text(UNKNOWN)
    shutil.copyfile(loose, folder / "2021.csv")
    for command in (("refresh",), ("load", "loans", loose, "--dry-run")):
        block = block_of(monitor(*command, exits=1).stderr)
        with (home / "monitor.toml").open("a") as settings:
            print(block, file=settings)
        said = monitor(*command).stderr
        assert "2 added" in said
    assert block in said


def test_files_of_one_period_each_are_checked_together(monitor, home):
    (folder := home / "inbox/balance-sheets/x").mkdir(parents=True)
    for quarter, income in enumerate((100, 200, 100, 200), start=1):
        text = csv(filings([f"2023Q{quarter}"]).assign(net_income=income))
        (folder / f"{quarter}.csv").write_text(text)
    command = ("load", "balance-sheets", *folder.iterdir())
    block = block_of(monitor(*command, exits=1).stderr)
    assert proposed(block) == {"balance-sheets/x": {"income_year": "half-year"}}
    (home / "monitor.toml").write_text(block)
    assert "16 added" in monitor(*command).stderr
