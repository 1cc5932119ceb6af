"""The examples in docs/your-data.md are read as that page says."""

import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from tests.sources.helpers import rows

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "your-data.md").read_text(encoding="utf-8")


def examples(language, page=PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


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
    blocks = examples("toml", (DOCS / "methods/loans.md").read_text(encoding="utf-8"))
    options = tomllib.loads(blocks[-1])["files"]["loans/anacredit"]
    extract = (
        "DT_RFRNC,OBSRVD_AGNT_ID,DEBTOR_RIAD,OTSTNDNG_NMNL_AMNT,term_months\n"
        "2024-12-31,DE001,FR002,50000.00,60\n"
    )
    assert rows(load(extract, Kind.LOANS, **options)) == [
        ("2024-12", "DE001", "FR002", "long", 5e4)
    ]


def test_the_european_files_give_a_briefing_that_names_the_banks(monitor, home, shared_data):
    folder = shutil.copytree(
        shared_data / "europe", home / "inbox/loans/europe", copy_function=shutil.copyfile
    )
    folder.chmod(0o700)
    banks = pd.concat(map(pd.read_csv, sorted(folder.iterdir())))[["LEI_code", "Bank_name"]]
    banks.drop_duplicates("LEI_code", keep="last").to_csv(folder / "entities.csv", index=False)
    monitor("refresh")
    monitor("report", "-o", briefing := home / "briefing.html")
    assert "BNP Paribas" in (text := briefing.read_text(encoding="utf-8"))
    assert banks.loc[banks["Bank_name"] == "BNP Paribas", "LEI_code"].iloc[0] not in text


def test_the_refusal_is_the_one_shown(refusal):
    message = refusal("Year,Bank,Firm,Saldo\n2024,A,F,1\n", Kind.LOANS, "2024.csv")
    cause, advice, _, settings = message.splitlines()
    assert all(line in examples("console")[0] for line in (cause, advice, settings))


def test_every_option_is_documented():
    pages = PAGE + (DOCS / "balance-sheets.md").read_text(encoding="utf-8")
    assert [name for name in ReadOptions.model_fields if f"`{name}" not in pages] == []
