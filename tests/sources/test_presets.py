"""Publishers' presets, and the language that they share with users' mappings."""

import io
import re
import tomllib
import zipfile
from math import nan
from pathlib import Path

import pandas as pd
import pydantic
import pytest

from monitor.kinds import ATTRIBUTES, BALANCE_SHEET_AMOUNTS, ITEMS, Kind
from monitor.sources.cells.dates import date_in_name
from monitor.sources.options import PRESETS, ReadOptions
from monitor.sources.reading import read
from tests.service.helpers import frame_of
from tests.sources.helpers import FDIC_FIELDS, workbook, zipped

KIND = Kind.BALANCE_SHEETS
CASES = Path(__file__).parent / "cases"
PAGE = Path(__file__).parents[2] / "docs" / "balance-sheets.md"
OWN = {"total_assets": "TA", "equity": "EK"}
SCHEDULES = {
    "POR": {"Financial Institution Name": ["Alder", "Birch"]},
    "RC": {
        "RCFD2170": [900, ""],
        "RCON2170": ["", 100],
        "RCFD3210": [90, ""],
        "RCON3210": ["", 8],
        "RCFDB529": [500, ""],
        "RCONB529": ["", 60],
    },
    "RCH": {"RCON2170": [700, ""]},
    "RI": {"RIAD4340": [9, "CONF"]},
    "RCN": {"RCONF176": [1, 2], "RCFD1253": [4, ""], "RCON1608": ["", 3], "RCON1256": ["", 1]},
    "RCS": {"RCONB705": [1, 1]},
}


def case(name, **options):
    (path,) = (path for path in (CASES / name).iterdir() if path.suffix != ".toml")
    if (settings := CASES / name / "monitor.toml").exists():
        options |= tomllib.loads(settings.read_text())["files"]["balance-sheets/x"]
    return read(path, KIND, ReadOptions(**options))


def values(result, *columns):
    return result.frame[list(columns)].astype(object).fillna(-1).to_numpy().tolist()


def call_reports(*schedules, day="12312012"):
    files = {}
    for name in schedules:
        table = pd.DataFrame({"IDRSSD": [37, 242], **SCHEDULES[name]})
        lines = table.to_csv(sep="\t", index=False).splitlines()
        lines[1:1] = [] if name == "POR" else ["\tA CAPTION" * len(SCHEDULES[name])]
        files[f"FFIEC CDR Call Schedule {name} {day}.txt"] = "\n".join(lines)
    return files


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("filing-in-several-parts", "total_assets equity", [[5000, 450], [1200, 130]]),
        ("no-first-filed-formula", "total_assets cash", [[1000, 50], [20000, 900]]),
        ("own-item-dropped", "fx_loans", [[5200.5], [1100]]),
        ("period-not-in-a-column", "period equity", [["2023Q4", 100], ["2023Q4", 210]]),
        (
            "wide-balance-sheets",
            "bank period total_assets",
            [["Alder", "2022Q4", 1000], ["Birch", "2022Q4", 2000], ["Alder", "2021Q4", 900]],
        ),
        ("y9c-before-2001", "real_estate_and_business_loans", [[4e7], [4e7]]),
    ],
)
def test_a_case_gives_its_right_result(name, columns, expected):
    assert values(case(name), *columns.split()) == expected


def test_a_mapping_reads_only_what_it_names_and_lists_the_rest(load):
    result = case("namesake-taken-as-item")
    assert "provisions" not in result.frame
    assert any("are not read: 'PROVISIONS'" in note for note in result.notes)
    text = "bank,period,TA,EK,memo,fresh\nA,2020Q1,100,9,1,2\n"
    assert any(
        "read: 'fresh';" in note for note in load(text, KIND, accounts=OWN, ignore="memo").notes
    )


@pytest.mark.parametrize(
    ("name", "options", "last"),
    [
        ("income-year-not-calendar", {"income_year": "April"}, "2023Q4"),
        ("income-year-not-calendar", {"income_year": 4}, "2023Q4"),
        ("dated-the-day-after", {"dated_day_after": True}, "2024-02"),
    ],
)
def test_a_declared_year_gives_steady_earnings(name, options, last):
    frame = case(name, **options).frame.astype({"period": str})
    months = pd.PeriodIndex(frame["period"], freq="Q" if "Q" in last else "M").asfreq("M").month
    assert (frame["net_income"] / frame["total_assets"] * 12 / months).tolist() == pytest.approx(
        [0.01] * len(frame)
    )
    assert frame["period"].max() == last


@pytest.mark.parametrize(
    ("year", "periods", "filed", "to_date"),
    [
        ("half-year", "2023Q1 2023Q2 2023Q3 2023Q4", [1, 2, 1, 2], [1, 2, 3, 4]),
        ("period", "2023Q1 2023Q2 2023Q3", [1, 1, 1], [1, 2, 3]),
        ("period", "2023-01 2023-02", [1, 1], [1, 2]),
        ("period", "2022-12-31 2023-12-31", [4, 4], [4, 4]),
        (11, "2023-01-31 2023-04-30", [1, 2], [1, 2]),
    ],
)
def test_income_is_stored_as_the_calendar_year_to_date(load, year, periods, filed, to_date):
    rows = "".join(f"A,{p},100,9,{n}\n" for p, n in zip(periods.split(), filed, strict=True))
    result = load(f"bank,period,total_assets,equity,net_income\n{rows}", KIND, income_year=year)
    assert result.frame["net_income"].tolist() == pytest.approx(to_date)


@pytest.mark.parametrize("formula", ["6000", "`1000` - 1900", "2 * 6000", "a or 6000"])
def test_a_bare_number_is_a_forgotten_backtick(formula):
    with pytest.raises(pydantic.ValidationError, match="backticks"):
        ReadOptions(accounts={"equity": formula})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a - b", [-2, 0, -4, nan]),
        ("a * b", [3, nan, nan, nan]),
        ("-0.5 * (1 - b)", [1, nan, 1.5, nan]),
        ("a or b or 0", [1, 0, 4, 0]),
        ("nonzero(a) or max(b, 1)", [1, nan, 4, nan]),
        ("abs(-b) if b > 3 else blank", [nan, nan, 4, nan]),
        ("0", [0, 0, 0, 0]),
        ({"2020Q2": "a", "2020Q3": "b"}, [nan, 0, 4, nan]),
    ],
)
def test_formulas(load, formula, expected):
    cells = ["1,3", "0,", ",4", ","]
    rows = "".join(f"A,2020Q{n},100,9,{pair}\n" for n, pair in enumerate(cells, start=1))
    result = load(f"bank,period,TA,EK,a,b\n{rows}", KIND, accounts=OWN | {"mine": formula})
    assert result.frame["mine"].tolist() == pytest.approx(expected, nan_ok=True)


def test_a_formula_amends_the_template(load):
    text = "bank,period,total_assets,equity,cash,interest_expense\nA,2020Q1,100,9,5,-2\n"
    result = load(text, KIND, accounts={"interest_expense": "-interest_expense"})
    assert values(result, "cash", "interest_expense") == [[5, 2]]


def test_a_mapped_column_may_be_absent_only_where_that_is_declared(load, refusal, pasted):
    text, accounts = "bank,period,TA,EK,old\nA,2020Q1,100,9,5\n", OWN | {"cash": "new or old"}
    assert "`accounts.cash` names the column 'new'" in refusal(text, KIND, accounts=accounts)
    assert values(pasted(text, KIND, accounts=accounts), "cash") == [[5]]
    later = {"accounts": accounts, "collected": [{"names": "new", "since": "2020Q2"}]}
    assert values(load(text, KIND, **later), "cash") == [[5]]
    assert "new was collected in 2020Q2" in refusal(text.replace("Q1", "Q2"), KIND, **later)
    assert "'TA'" in refusal(text.replace("TA", "Assets"), KIND, accounts=OWN)
    assert "'Title'" in refusal(text, KIND, accounts=OWN, columns={"name": "Title"})


def test_a_filing_spread_over_sheets_that_are_named_or_dated(load, refusal):
    assets = [["bank", "TA"], ["A", 100], ["B", 200]]
    funding = [["bank", "EK"], ["B", 20], ["A", 9]]
    book = workbook(assets=assets, funding=funding)
    result = load(book, KIND, accounts=OWN, period="2023Q4")
    assert values(result, "period", "total_assets", "equity") == [
        ["2023Q4", 100, 9],
        ["2023Q4", 200, 20],
    ]
    assert values(load(book, KIND, "Q4 2023.xlsx", accounts=OWN), "equity") == [[9], [20]]
    assert values(load(book, KIND, accounts=OWN, period="31.12.2023"), "period") == [["2023Q4"]] * 2
    assert "'soon' is not a date" in refusal(book, KIND, accounts=OWN, period="soon")
    assert "--period" in refusal(book, KIND, "saved 2024-03-15.xlsx", accounts=OWN)
    draft = workbook(assets=assets, funding=funding, draft=[["bank", "EK"], ["A", 8]])
    assert "different values for 'EK'" in refusal(draft, KIND, accounts=OWN, period="2023Q4")
    dated = "bank,period,TA,EK\nA,2020Q1,100,9\n"
    assert "its own periods" in refusal(dated, KIND, accounts=OWN, period="2023Q4")


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("RCN 12312019(1 of 2)", "2019-12-31"),
        ("banks_20230630", "2023-06-30"),
        ("Bilanz 31.03.2023", "2023-03-31"),
        ("IFDATA_202306_Resumo", "2023-06"),
        ("return-2023-q2", "2023Q2"),
        ("balances marzo 2023", "2023-03"),
        ("banks 2023", "2023"),
        ("export 2024-03-15", ""),
        ("banks 2019 to 2023", ""),
        ("bank 12345", ""),
    ],
)
def test_the_period_in_a_name(name, period):
    assert date_in_name(name) == period


@pytest.mark.parametrize(
    ("text", "cash"),
    [
        ("Stichtag;Institut;Kasse;Bilanzsumme;Eigenkapital\n31.12.2023;Alder;5;100;9\n", 5),
        ("Fecha,Entidad,Patrimonio neto,Total activo\n2023-12-31,Alder,9,100\n", -1),
        (
            "bank,period,item,value\n"
            "A,2023Q4,Cash in hand,5\nA,2023Q4,Assets total,100\nA,2023Q4,Total equity,9\n",
            5,
        ),
    ],
)
def test_an_unknown_file_gets_settings_to_paste(pasted, text, cash):
    result = pasted(text, KIND)
    assert values(result, "period", "total_assets", "equity", "cash") == [["2023Q4", 100, 9, cash]]


def test_call_reports_load_from_whichever_schedules_there_are(load, refusal):
    whole = load(zipped(call_reports(*SCHEDULES)), KIND, "call.zip")
    columns = (
        "bank",
        "period",
        "name",
        "total_assets",
        "other_loans",
        "net_income",
        "noncurrent_loans",
    )
    assert values(whole, *columns) == [
        ["37", "2012Q4", "Alder", 900, 500, 9, 5],
        ["242", "2012Q4", "Birch", 100, 60, -1, 5],
    ]
    two = zipped(call_reports("RC", "RI") | call_reports("RC", day="03312013"))
    assert values(load(two, KIND, "call.zip"), "net_income") == [[9], [-1], [-1], [-1]]
    assert "'RCFD2170'" in refusal(zipped(call_reports("RI")), KIND, "call.zip")


def test_loose_schedules_in_the_inbox_make_one_filing_in_any_order(monitor, home, database):
    (folder := home / "inbox/balance-sheets/us").mkdir(parents=True)
    for schedules in (("RC", "RCS", "POR"), ("RI",), ("RCN", "RCH")):
        for name, text in call_reports(*schedules).items():
            (folder / name).write_text(text)
        monitor("refresh")
    stored = frame_of(database, KIND, "us").set_index("bank")
    assert stored.loc[
        "37", ["name", "total_assets", "net_income", "noncurrent_loans"]
    ].tolist() == ["Alder", 900, 9, 5]


def test_a_preset_is_named_amended_or_copied(load, refusal, monitor):
    bank = dict.fromkeys(FDIC_FIELDS, 0) | {"CERT": 1, "REPDTE": 20081231, "ASSET": 100, "EQ": 9}
    text = pd.DataFrame([bank | {"UC": 7}]).to_csv(index=False)
    usual = load(text, KIND)
    assert "preset fdic" in usual.understood[0]
    (copied,) = tomllib.loads(monitor("presets", "fdic").stdout)["files"].values()
    for options in (copied, {"preset": "fdic"}, {"amounts_in": "millions"}):
        pd.testing.assert_frame_equal(load(text, KIND, **options).frame, usual.frame)
    assert values(load(text, KIND, accounts={"undrawn": "UC"}), "equity", "undrawn") == [[9, 7]]
    renamed = {"preset": "fdic", "columns": {"bank": "id"}}
    assert values(load(text.replace("CERT", "id"), KIND, **renamed), "bank") == [["1"]]
    assert "there are 'fdic'" in refusal(text, KIND, preset="eba")


def test_finrep_counts_each_amount_of_a_simulated_return_once(load):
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
    columns = ["other_loans", "other_assets", "non_core_deposits", "other_liabilities"]
    assert values(load(text, KIND), *columns) == [[70, 40, 120, 40]]


def test_the_ebas_exposures_need_no_settings(load):
    text = "LEI_code,Period,Country,Exposure,Total_Amount\n"
    text += "X,201912,FR,Retail,5\nX,201912,Total,Retail,9\n"
    assert values(load(text, Kind.LOANS), "period", "borrower", "amount") == [
        ["2019", "FR / Retail", 5]
    ]


def test_the_manuals_mapping_reads_branches_in_long_form(load):
    page = PAGE.read_text("utf-8")
    (options,) = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])[
        "files"
    ].values()
    balances = {1000: 900, 1900: 100, 1100: 30, 1110: 10, 4100: 300, 4120: 200, 6000: -80}
    text = "Month,Institution,Basis,Branch,Account,Balance\n" + "".join(
        f"202401,A,{basis},{branch},{code},{500 * amount}\n"
        for basis in ("solo", "consolidated")
        for branch in ("north", "south")
        for code, amount in balances.items()
    )
    assert values(load(text, KIND, **options), "total_assets", "cash", "equity") == [[800, 40, 80]]
    names = (*BALANCE_SHEET_AMOUNTS, *ITEMS, *ATTRIBUTES, *PRESETS)
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_call_reports_agree_with_the_fdic(shared_data):
    (path,) = (shared_data / "regulators/ffiec").iterdir()
    with zipfile.ZipFile(path) as archive:
        names = archive.read(next(name for name in archive.namelist() if "POR" in name))
    certificates = pd.read_csv(io.BytesIO(names), sep="\t", dtype=str, index_col=0).iloc[:, 0]
    ours = read(path, KIND).frame
    ours.index = ours["bank"].astype(str).map(certificates.rename(str)).astype(int)
    fdic = shared_data / "long-history/inbox/balance-sheets/fdic/filings.parquet"
    theirs = pd.read_parquet(fdic, filters=[("REPDTE", "==", "20191231")]).set_index("CERT")
    theirs = theirs[theirs.index.isin(ours.index)]
    assert len(theirs) > 2700 and set(ours["period"]) == {"2019Q4"}
    pairs = {
        "total_assets": "ASSET",
        "equity": "EQ",
        "net_income": "NETINC",
        "construction_loans": "LNRECONS",
        "noncurrent_loans": "NCLNLS",
        "tier_1_capital": "RBCT1J",
        "core_deposits": "COREDEP",
    }
    gaps = abs(ours.loc[theirs.index, list(pairs)].to_numpy() - theirs[list(pairs.values())])
    assert gaps.le(0.001 * theirs["ASSET"], axis="index").all(axis="columns").mean() > 0.98


def test_brazils_return_on_assets_does_not_jump_with_the_half_year(shared_data):
    readings = [read(path, KIND) for path in sorted((shared_data / "regulators/brazil").iterdir())]
    # The report never gives the other categories, so no note asks for them.
    assert all(note.startswith("left out") for reading in readings for note in reading.notes)
    frames = [reading.frame for reading in readings]
    yearly = [
        4 / int(f["period"][0][-1]) * f["net_income"].sum() / f["total_assets"].sum()
        for f in frames
    ]
    assert len(yearly) == 6 and 0.011 < min(yearly) < max(yearly) < 0.015
