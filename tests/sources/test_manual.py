"""The examples in docs/your-data.md are read as that page says."""

import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from monitor.kinds import ATTRIBUTES, BALANCE_SHEET_AMOUNTS, ITEMS, Kind
from monitor.sources.options import ReadOptions
from tests.sources.helpers import rows

PAGE = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text(encoding="utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def example_for(folder):
    return next(text for text in examples("toml") if f'"{folder}"' in text)


def settings_of(folder):
    return tomllib.loads(example_for(folder))["files"][folder]


@pytest.mark.parametrize(
    ("number", "kind", "first_row"),
    [
        (0, Kind.SERIES, ("DRISCFLM", "2024-01-01", 10.5)),
        (1, Kind.SERIES, ("JP_SPREAD_HIGH", "2024-01-01", 0.2)),
        (2, Kind.LOANS, ("2023", "Bank A", "007", "long", 1_500_000)),
        (3, Kind.PRICES, ("AAPL", "2024-01-02")),
        (4, Kind.ENTITIES, ("B017", "Alder Bank", "Alder Savings", "G002", "DE")),
    ],
)
def test_each_sample_file_is_read(load, number, kind, first_row):
    assert rows(load(examples("csv")[number], kind))[0][: len(first_row)] == first_row


def test_the_anacredit_settings_read_an_extract(load):
    options = settings_of("loans/anacredit")
    extract = (
        "DT_RFRNC,OBSRVD_AGNT_ID,DEBTOR_RIAD,OTSTNDNG_NMNL_AMNT,term_months\n"
        "2024-12-31,DE001,FR002,50000.00,60\n"
    )
    assert rows(load(extract, Kind.LOANS, **options)) == [
        ("2024-12", "DE001", "FR002", "long", 5e4)
    ]


def test_the_national_chart_reads_branches_in_long_form(load):
    balances = {1000: 900, 1900: 100, 1100: 30, 1110: 10, 4100: 300, 4120: 200, 6000: 80}
    text = "Month,Institution,Basis,Branch,Account,Balance\n" + "".join(
        f"{month},A,{basis},{branch},{code},{500 * amount}\n"
        for month in (202401, 202402)
        for basis in ("solo", "consolidated")
        for branch in ("north", "south")
        for code, amount in balances.items()
    )
    frame = load(text, Kind.BALANCE_SHEETS, **settings_of("balance-sheets/national")).frame
    assert frame["period"].tolist() == ["2024-01", "2024-02"]
    assert frame.loc[1, ["total_assets", "cash", "core_deposits"]].tolist() == [800, 40, 500]


def test_the_finrep_mapping_counts_each_amount_of_a_simulated_return_once(load):
    points = {
        "F 01.01": "0380/0010=1000 0010/0010=80 0050/0010=60 0182/0010=150 0183/0010=660 "
        "0300/0010=10",
        "F 05.01": "0050/0030=20 0080/0050=250 0120/0060=270 0110/0060=50",
        "F 08.01.a": "0050/0030=700 0260/0030=150 0310/0030=400 0200/0030=30",
        "F 01.02": "0010/0010=50 0130/0010=140",
        "F 01.03": "0300/0010=70",
    }
    text = "LEI,reference_date,template,row,column,value\n" + "".join(
        f"X,2024-12-31,{template},{re.sub('[/=]', ',', point)}000\n"
        for template, listed in points.items()
        for point in listed.split()
    )
    frame = load(text, Kind.BALANCE_SHEETS, **settings_of("balance-sheets/finrep")).frame
    columns = ["other_loans", "other_assets", "non_core_deposits", "other_liabilities"]
    assert frame.loc[0, columns].tolist() == [70, 40, 120, 40]


def test_the_european_settings_give_a_briefing_that_names_the_banks(monitor, home, shared_data):
    folder = shutil.copytree(
        shared_data / "europe", home / "inbox/loans/europe", copy_function=shutil.copyfile
    )
    folder.chmod(0o700)
    banks = pd.concat(map(pd.read_csv, sorted(folder.iterdir())))[["LEI_code", "Bank_name"]]
    banks.drop_duplicates("LEI_code", keep="last").to_csv(folder / "entities.csv", index=False)
    (home / "monitor.toml").write_text(example_for("loans/europe"))
    monitor("refresh")
    monitor("report", "-o", briefing := home / "briefing.html")
    assert "BNP Paribas" in (text := briefing.read_text(encoding="utf-8"))
    assert banks.loc[banks["Bank_name"] == "BNP Paribas", "LEI_code"].iloc[0] not in text


def test_every_option_category_and_item_is_documented():
    names = (*ReadOptions.model_fields, *BALANCE_SHEET_AMOUNTS, *ITEMS, *ATTRIBUTES)
    assert [name for name in names if f"`{name}`" not in PAGE] == []
