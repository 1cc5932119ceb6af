from math import nan

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from monitor.kinds import ASSET_CATEGORIES, COLUMNS, FUNDING_CATEGORIES, Kind
from monitor.sources.reading import read
from tests.sources.helpers import FDIC_FIELDS, SHEET, Y9C_CODES, rows, sheets_csv

KIND = Kind.BALANCE_SHEETS
FILING = {
    "BHCK2170": 1000,
    "BHCK3210": 100,
    "BHCK0081": 30,
    "BHCK0395": 20,
    "BHCKJJ34": 70,
    "BHCK1754": 71,
    "BHCK1773": 30,
    "BHCK2143": 9,
    "BHCK3163": 8,
    "BHCK2122": 500,
    "BHCKB529": 450,
    "BHDM1410": 300,
    "BHDM1975": 100,
    "BHCB2210": 600,
    "BHCBJ474": 50,
    "BHDMHK06": 40,
}
BANK = dict.fromkeys(FDIC_FIELDS, 0) | {"CERT": 1, "REPDTE": 20081231, "NAME": "A"}
BANK |= {"ASSET": 100, "EQ": 10, "DEP": 70, "COREDEP": 50, "LNLSGR": 50, "LNATRES": 5}


def financials(*changes):
    return pd.DataFrame([BANK | change for change in changes]).to_csv(index=False)


def bulk(*filings, text="note", without=(), day="20200331"):
    codes = [code for code in Y9C_CODES if code not in without]
    header = ["RSSD9001", "RSSD9999", *codes, "RSSD9017", "TEXT1", "TEXT2"]
    lines = [header, ["--------"] * len(header)]
    for bank, filing in enumerate(filings, start=1):
        items = [str(filing.get(item, "")) for item in codes]
        lines.append([str(bank), day, *items, "CAFÉ BANCORP", text, ""])
    return "".join("^".join(line) + "\r\n" for line in lines).encode("latin-1")


def test_the_template_is_read_in_thousands(load):
    frame = load(sheets_csv({"period": "2020-03-31"}), KIND).frame
    assert tuple(frame) == COLUMNS[KIND]
    assert frame.iloc[0][list(SHEET)].to_dict() == SHEET
    assert load(sheets_csv(), KIND, amounts_in="millions").frame["cash"][0] == 50_000


def test_an_unreported_category_is_not_zero_and_lies_in_the_remainder(load):
    reading = load(sheets_csv(without=["repos", "other_liabilities"]), KIND)
    assert pd.isna(reading.frame["repos"][0])
    assert reading.frame["other_liabilities"][0] == 100
    assert reading.notes == ("no column for repos: counted within other_liabilities",)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cash": 500}, "the asset categories exceed total_assets"),
        ({"repos": 45}, "the funding categories exceed total_assets"),
        ({"equity": None}, "it has no equity"),
        ({"total_assets": None}, "it has no total_assets"),
        ({"total_assets": 0}, "total_assets is not above zero"),
        ({"cash": -2}, "cash is negative"),
    ],
)
def test_a_bad_balance_sheet_is_listed_and_the_rest_load(load, change, cause):
    reading = load(sheets_csv({}, {"bank": "B", "name": "Beta", **change}), KIND)
    assert reading.frame["bank"].tolist() == ["007"]
    assert f"left out bank B (Beta) in 2020Q1: {cause}" in reading.notes


def test_a_header_alone_is_refused(refusal):
    assert "no values" in refusal("period,bank,total_assets,equity,cash\n", KIND)


def test_a_tiny_negative_amount_is_kept_as_filed(load):
    assert load(sheets_csv({"cash": -0.9}), KIND).frame["cash"][0] == -0.9


def test_shares_in_place_of_amounts_are_refused(refusal):
    shares = {name: SHEET[name] / 1000 for name in (*ASSET_CATEGORIES, *FUNDING_CATEGORIES)}
    assert "like a share" in refusal(sheets_csv(shares), KIND)


def test_a_total_row_is_no_bank(load):
    assert len(load(sheets_csv({}, {"bank": "Total", "name": ""}), KIND).frame) == 1
    assert len(load(sheets_csv({}, {"period": "Total"}), KIND).frame) == 1


@pytest.mark.parametrize("banks", [("14.0", "1039502.0"), ("14", "1,039,502")])
def test_a_number_format_does_not_change_identifiers(load, banks):
    frame = load(sheets_csv(*({"bank": bank} for bank in banks)), KIND).frame
    assert frame["bank"].tolist() == ["14", "1039502"]


def test_a_bank_has_one_balance_sheet_a_quarter_and_scenario(load, refusal):
    assert "row 2 and row 3 give different" in refusal(sheets_csv({}, {"cash": 49}), KIND)
    frame = load(sheets_csv({"scenario": "base"}, {"scenario": "bad", "cash": 49}), KIND).frame
    assert frame["scenario"].tolist() == ["base", "bad"]


@pytest.mark.parametrize("text", ["note", 'a "quote', "a^b^c", "\x1a", "two\r\nlines"])
def test_a_y9c_filing_is_read_whatever_its_free_text_holds(load, text):
    frame = load(bulk(FILING, {}, FILING, text=text), KIND).frame
    assert frame["bank"].tolist() == ["1", "3"]
    expected = {
        "name": "CAFÉ BANCORP",
        "cash": 50,
        "securities": 100,
        "intangibles": 9,
        "real_estate_and_business_loans": 270,
        "consumer_loans": 90,
        "other_loans": 90,
        "other_assets": 391,
        "core_deposits": 560,
        "non_core_deposits": 90,
        "repos": 0,
    }
    assert frame.iloc[1][list(expected)].to_dict() == expected


def test_a_y9c_file_without_filers_is_incomplete(load):
    reading = load(bulk({}, {}), KIND)
    assert reading.frame.empty
    assert "incomplete" in reading.notes[0]


def test_a_y9c_file_cut_short_is_refused(refusal):
    assert "row 4: cut short" in refusal(bulk(FILING, FILING)[:-40], KIND)


def test_one_companys_download_agrees_with_the_bulk_file(load):
    about = "Institution Name,,CAFÉ BANCORP\nReport Date,,20200331\nID_RSSD,,1\n"
    items = "".join(f"{item},about,{amount}\n" for item, amount in FILING.items())
    single = load("ItemName,Description,Value\n" + about + items, KIND)
    pd.testing.assert_frame_equal(single.frame, load(bulk(FILING), KIND).frame)


def test_fdic_branches_of_foreign_banks_are_left_out(load, refusal):
    banks = pd.DataFrame([BANK, BANK | {"CERT": 2, "EQ": None}])
    reading = load(banks.to_csv(), KIND)
    (sheet,) = reading.frame.to_dict("records")
    assert (sheet["other_loans"], sheet["non_core_deposits"], sheet["other_liabilities"]) == (
        45,
        20,
        20,
    )
    assert pd.isna(sheet["long_term_borrowing"])
    assert reading.notes[0] == "left out 1 of 2 filings (50.0%), and 50.0% of the assets of 2008Q4"
    assert "bank 2 (A) in 2008Q4: it has no equity" in reading.notes[1]
    assert "column 'LNCI', which is not there" in refusal(banks.drop(columns="LNCI").to_csv(), KIND)


def test_mergers_are_dated_by_quarter(load, refusal):
    header = "acquired,acquirer,period\n"
    assert rows(load(header + "007,8,2008-12-31\n", Kind.MERGERS)) == [("007", "8", "2008Q4")]
    assert "acquires itself" in refusal(header + "8,8,2008Q4\n", Kind.MERGERS)


def test_an_insolvent_bank_is_kept(load):
    frame = load(sheets_csv({"equity": -30, "other_liabilities": 190}), KIND).frame
    assert frame.loc[0, ["equity", "other_liabilities"]].tolist() == [-30, 190]


def test_filings_that_do_not_add_up_are_summarised_and_handed_on(load):
    spoilt = [{"bank": f"B{n}", "name": "", "cash": 500} for n in range(40)]
    reading = load(sheets_csv({}, {"bank": "C", "total_assets": None}, *spoilt), KIND)
    assert len(reading.notes) == 3
    assert reading.notes[0].startswith("left out 41 of 42 filings (97.6%)")
    assert "bank B4 in 2020Q1 and 35 more: the asset categories exceed" in reading.notes[2]
    assert reading.left_out["cash"].tolist() == [500] * 40


def test_the_template_keeps_items_attributes_and_the_users_own_numbers(load):
    more = {"Brokered deposits": 7, "FX loans": "(2)", "state": "NA", "auditor": "Smith"}
    rows = sheets_csv(more, {"bank": "B", "FX loans": "n/a", "auditor": "Jones"})
    reading = load(rows, KIND, amounts_in="millions")
    further = reading.frame.drop(columns=list(COLUMNS[KIND]))
    assert further.iloc[0].to_dict() == {"brokered_deposits": 7e3, "fx_loans": -2e3, "state": "NA"}
    assert further.iloc[1].isna().tolist() == [True, True, False]
    assert reading.notes == ()


def test_a_column_of_numbers_with_a_stray_word_is_not_dropped_unseen(load):
    reading = load(sheets_csv({"fx": 1}, {"bank": "B", "fx": 2}, {"bank": "C", "fx": "tbc"}), KIND)
    assert "fx" not in reading.frame
    assert reading.notes == ("column 'fx' is not kept as an item: 'tbc' in row 4 is not a number",)


@pytest.mark.parametrize(
    ("dates", "periods"),
    [
        (["2024-01-31", "2024-02-29", "2024-03-31"], ["2024-01", "2024-02", "2024-03"]),
        (["2024-03", "2024-04"], ["2024-03", "2024-04"]),
        (["2024-02-29"], ["2024-02"]),
        (["2024-03-31"], ["2024Q1"]),
        (["2024-04-01"], ["2024Q2"]),
        (["2024-01-31", "2024-04-30"], ["2024Q1", "2024Q2"]),  # a financial year to October
    ],
)
def test_the_spacing_of_the_dates_tells_months_from_quarters(load, dates, periods):
    frame = load(sheets_csv(*({"period": day} for day in dates)), KIND).frame
    assert frame["period"].tolist() == periods


def test_banks_with_different_financial_years_share_a_quarter(load):
    rows = sheets_csv({"period": "2024-02-29"}, {"bank": "B", "period": "2024-03-31"})
    assert load(rows, KIND).frame["period"].tolist() == ["2024Q1"] * 2
    assert load(rows, KIND, frequency="monthly").frame["period"].tolist() == ["2024-02", "2024-03"]


@pytest.mark.parametrize("gross", [{}, {"LNLS": 52}])
def test_unearned_income_does_not_make_other_loans_negative(load, gross):
    (sheet,) = load(financials({"LNCI": 39, "LNCON": 13} | gross), KIND).frame.itertuples()
    loans = (sheet.real_estate_and_business_loans, sheet.consumer_loans, sheet.other_loans)
    assert (*loans, sheet.gross_loans) == pytest.approx((33.75, 11.25, 0, 52))


def test_fdic_items_are_kept_and_a_zero_that_means_unreported_is_not(load):
    filed = {"BRO": 3, "ESTINS": 80, "P3ASSET": 0, "BKCLASS": "SB", "RSSDHCR": 1039502}
    early = filed | {"REPDTE": 20001231, "ESTINS": 0, "RSSDHCR": None}
    late = filed | {"REPDTE": 20221231, "ESTINS": 0, "DEPUNINS": 10, "DEPFOR": 20}
    frame = load(financials(early, filed, late), KIND).frame
    assert frame["uninsured_deposits"].tolist() == pytest.approx([nan, 14, 14], nan_ok=True)
    assert frame["past_due_loans"].tolist() == pytest.approx([nan, 0, 0], nan_ok=True)
    assert frame["holding_company"].tolist() == ["", "1039502", "1039502"]
    assert frame.loc[0, ["brokered_deposits", "bank_class"]].tolist() == [3, "SB"]


def test_fdic_borrowing_leaves_the_remainder_where_it_was_filed_and_fits(load):
    owes = {"OTHBOR": 10, "SUBND": 2, "OTHBFH1L": 3, "OTHBOT1L": 1, "TRADEL": 5}
    banks = (owes, {"CERT": 2}, owes | {"CERT": 3, "OTHBOR": 90}, {"REPDTE": 20001231, "SUBND": 2})
    frame = load(financials(*banks), KIND).frame
    expected = [[8, 5, 4, 3], [0, 0, 0, 20], [nan, nan, nan, 20], [nan, nan, nan, 20]]
    assert_array_equal(frame[list(FUNDING_CATEGORIES[3:7])], expected)


@pytest.mark.parametrize(
    ("lost", "day"),
    [
        (["BHCB2389"], "20200331"),
        (["BHDMHK06", "BHDMHK31", "BHDMA243", "BHDMA164"], "20200331"),
        (["BHCK2143"], "20200331"),
        (["BHCB6648"], "20161231"),
    ],
)
def test_a_y9c_item_without_a_column_is_refused_while_it_was_collected(refusal, lost, day):
    assert lost[0] in refusal(bulk(FILING, without=lost, day=day), KIND)


def test_a_y9c_item_that_every_company_leaves_blank_is_refused(load, refusal):
    full = dict.fromkeys(Y9C_CODES, 0) | FILING
    assert "BHCB2389 was collected" in refusal(bulk(*[full | {"BHCB2389": ""}] * 5), KIND)
    assert len(load(bulk(full, *[full | {"BHCB2389": ""}] * 5), KIND).frame) == 6


def test_a_y9c_extract_may_lack_retired_items_and_whole_categories(load):
    frame = load(bulk(FILING, without=["BHCB6648", "BHDMB993", "BHCKB995"]), KIND).frame
    assert frame.loc[0, "core_deposits"] == 560
    assert pd.isna(frame.loc[0, "repos"])


def test_y9c_items_are_read_under_their_present_or_retired_codes(load):
    now, then = {"BHCKF158": 4, "BHCKF159": 5, "BHCK2123": 100}, {"BHDM1415": 7}
    frame = load(bulk(FILING | now, FILING | then, FILING), KIND).frame
    assert frame["construction_loans"].tolist() == pytest.approx([9, 7, nan], nan_ok=True)
    assert frame.loc[0, ["gross_loans", "consumer_loans"]].tolist() == [600, 75]


def test_under_a_thousandth_of_thirty_years_of_filings_is_left_out(shared_data):
    path = shared_data / "long-history/inbox/balance-sheets/fdic/filings.parquet"
    reading, filed = read(path, KIND), pd.read_parquet(path, columns=["BKCLASS"])["BKCLASS"]
    kept, wanted = ((~each.isin(["NC", "OI"])).sum() for each in (reading.frame.bank_class, filed))
    assert 0.999 * wanted < kept <= wanted
    assert len(reading.notes) < 10
