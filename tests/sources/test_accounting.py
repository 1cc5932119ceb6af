"""Every column and row is used, or accounted for."""

import random
import re

import numpy as np
import pandas as pd
import pytest

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.reading import read
from tests.sources.helpers import LOAN_ROWS, LOANS, LOANS_HEADER, rows, workbook, zipped

HEADER = LOANS_HEADER.strip()


def book(*loans):
    return LOANS_HEADER + "".join(f"2020,{loan}\n" for loan in loans)


@pytest.mark.parametrize(
    ("column", "cells", "advice"),
    [
        ("currency", ("EUR", "USD"), "--ignore currency"),
        ("denominated", ("EUR", "JPY"), "--ignore denominated"),
        ("unit", ("EUR m", "EUR bn"), "--only unit=VALUE"),
        ("cur", ("Euro", "Yen"), "--ignore cur"),
        ("measure", ("drawn", "committed"), "--only measure=VALUE"),
        ("scenario", ("base", "adverse"), "--only scenario=VALUE"),
        ("as_of", ("2020-03-31", "2020-06-30"), "--column period=as_of"),
        ("when", ("H1", "H2"), "--add-up when"),
    ],
)
def test_rows_that_must_not_be_added_are_refused_with_advice_that_helps(
    load, refusal, column, cells, advice
):
    text = f"{HEADER},{column}\n2020,A,F,1,{cells[0]}\n2020,A,F,2,{cells[1]}\n"
    assert advice in refusal(text, Kind.LOANS)
    assert load(text, Kind.LOANS, only={column: cells[1]}).frame["amount"].tolist() == [2]
    assert load(text, Kind.LOANS, without={column: cells[1]}).frame["amount"].tolist() == [1]
    for option in ("ignore", "add_up"):
        assert load(text, Kind.LOANS, **{option: column}).frame["amount"].sum() == 3


def test_facilities_add_up_with_a_note_and_one_unit_may_have_two_spellings(load):
    text = f"{HEADER},facility,unit\n2020,A,F,1,a,Million\n2020,A,F,2,b,Millions\n"
    result = load(text, Kind.LOANS)
    assert result.frame["amount"].sum() == 3
    assert "'facility'" in result.notes[0]


def test_a_column_under_whose_values_the_whole_book_recurs_is_not_added_over(load, refusal):
    text = f"{HEADER},x\n" + "".join(f"2020,{loan},{x}\n" for x in "ab" for loan in PLAIN)
    assert "--add-up x" in refusal(text, Kind.LOANS)
    assert len(load(text.replace(",x\n", ",facility\n"), Kind.LOANS).frame) == 12


@pytest.mark.parametrize("options", [{}, {"add_up": "type"}])
def test_a_total_in_a_column_that_is_added_over_is_left_out(load, options):
    text = f"{HEADER},type\n2020,A,F,1,loan\n2020,A,F,2,bond\n2020,A,F,3,Total\n2020,A,G,4,Total\n"
    assert load(text, Kind.LOANS, **options).frame["amount"].tolist() == [1, 2, 4]


def test_a_book_pasted_twice_is_refused(refusal):
    assert "stands twice, first at row 8" in refusal(book(*PLAIN, *PLAIN), Kind.LOANS)


def test_what_is_no_single_borrower_is_not_taken_for_one_unseen(load, refusal):
    assert rows(load(book(*PLAIN, "A,of which: secured,3"), Kind.LOANS)) == rows(
        load(book(*PLAIN), Kind.LOANS)
    )
    assert "stand for many" in load(book(*PLAIN, "A,Other,3"), Kind.LOANS).notes[0]
    assert "spreadsheet's error" in refusal(book(*PLAIN, "A,#N/A,3"), Kind.LOANS)


@pytest.mark.parametrize("placeholder", ["NA", "n/a", "nan", "NULL", "Other", "-"])
def test_a_placeholder_that_lenders_share_is_asked_about(load, refusal, placeholder):
    text = book("A,F,1", f"A,{placeholder},3", "B,G,7", f"B,{placeholder},2")
    said = refusal(text, Kind.LOANS)
    assert f"row 3, column 'borrower': {placeholder!r} seems to be a placeholder" in said
    alone = book("A,F,1", f"A,{placeholder},3")
    assert "placeholder" in refusal(alone, Kind.LOANS)
    assert len(load(alone, Kind.LOANS, totals={"borrower": placeholder}).frame) == 1
    left_out = load(text, Kind.LOANS, without={"borrower": placeholder})
    assert list(left_out.frame["borrower"]) == ["F", "G"]
    real = load(text, Kind.LOANS, not_totals={"borrower": placeholder})
    assert (len(real.frame), real.notes) == (4, ())


@pytest.mark.parametrize(
    ("above", "below"), [("Amounts in EUR millions\n", ""), ("", ",,€ m,€ m,€ m\n")]
)
def test_a_scale_stated_beside_the_header_must_be_the_options(load, refusal, above, below):
    text = f"{above}period,bank,total_assets,equity,cash\n{below}2020Q1,A,100,10,5\n"
    assert "--amounts-in millions" in refusal(text, Kind.BALANCE_SHEETS)
    assert load(text, Kind.BALANCE_SHEETS, amounts_in="millions").frame["cash"][0] == 5000


def test_series_that_differ_in_an_unread_column_are_refused(refusal):
    text = "series,period,value,country\nA,2020,1,DE\nA,2020,2,FR\n"
    assert "they differ in 'country'" in refusal(text, Kind.SERIES)


def test_each_series_may_have_its_own_unit_but_only_one(load, refusal):
    text = "series,period,value,unit\nA,2020,1,Millions\nB,2020,1,%\n"
    assert len(load(text, Kind.SERIES).frame) == 2
    assert "row 4, column 'unit'" in refusal(text + "A,2021,2,Billions\n", Kind.SERIES)


def test_a_balance_sheets_stated_scale_must_be_the_options(load, refusal):
    text = "bank,year,qtr,total_assets,equity,cash,unit\nA,2020,3,100,10,20,EUR m\n"
    assert "--amounts-in millions" in refusal(text, Kind.BALANCE_SHEETS)
    frame = load(text, Kind.BALANCE_SHEETS, amounts_in="millions").frame
    assert frame[["period", "total_assets"]].to_numpy().tolist() == [["2020Q3", 100_000]]


PLAIN = ("A,F,1", "A,G,2", "A,H,4", "B,F,10", "B,G,20", "B,H,40")


@pytest.mark.parametrize(
    "totals",
    [
        ("A,Total,7", "B,Total,70"),
        ("A,Total,9", "B,Total,70.01"),  # where only the largest loans are listed
        ("A,Total loans,7",),
        ("A,All counterparties,7", "B,All counterparties,70"),
        ("A,World,7", "B,World,70"),
        ("A,Gesamt,7", "B,Gesamt,70", "Gesamt,Gesamt,77"),
        ("All banks,F,11",),
        ("A Total,,7",),
        ("ALL,ALL,77",),
        ("A,Total,6.8", "B,Total,69"),  # of amounts before they were rounded
    ],
)
def test_totals_are_left_out_with_a_note(load, totals):
    result = load(book(*PLAIN, *totals), Kind.LOANS)
    assert rows(result) == rows(load(book(*PLAIN), Kind.LOANS))
    assert "of totals" in result.notes[0]


@pytest.mark.parametrize("name", ["Total", "Total SA", "TotalEnergies", "All Nippon Airways"])
def test_a_firm_with_a_totals_name_is_a_borrower(load, name):
    assert len(load(book(*PLAIN, f"A,{name},3", f"B,{name},5"), Kind.LOANS).frame) == 8


def test_a_copy_in_an_archive_counts_once(load, refusal):
    result = load(zipped({"loans.csv": LOANS, "loans (1).csv": LOANS}), Kind.LOANS)
    assert rows(result) == LOAN_ROWS
    copy, placeholder = result.notes
    assert copy == "left out loans (1).csv, which is a copy of loans.csv" and "'NA'" in placeholder
    corrected = zipped({"a.csv": LOANS, "b.csv": LOANS.replace("12.25", "13")})
    assert "a.csv and b.csv have 2 identical loans" in refusal(corrected, Kind.LOANS)


def test_a_copied_sheet_is_refused_whatever_its_name(refusal):
    cells = [HEADER.split(","), [2020, "A", "F", 1]]
    assert "--sheet" in refusal(
        workbook(**{"Bank's loans": cells, "Bank's (2)": cells}), Kind.LOANS
    )


def test_spellings_are_merged_and_nearer_guesses_only_listed(load):
    names = ["Quill Inc", '"Quill, Inc."', "QUILL  INC", "Quill Ltd", "BBB+", "BBB-", "a0B", "A0B"]
    result = load(book(*(f"Bank {at},{name},1" for at, name in enumerate(names))), Kind.LOANS)
    assert result.frame["borrower"].tolist() == ["Quill Inc"] * 3 + names[3:]
    assert "'Quill Inc' and 'Quill, Inc.'" in result.notes[0]
    assert "similar names: 'Quill Inc' and 'Quill Ltd'" in result.notes[1]


@pytest.mark.parametrize("names", [("ACME", "Acme"), ("Acme Corp", "AcmeCorp")])
def test_case_and_spaces_make_no_other_borrower(load, names):
    frame = load(book(f"A,{names[0]},1", f"B,{names[1]},1"), Kind.LOANS).frame
    assert set(frame["borrower"]) == {names[0]}


@pytest.mark.parametrize(
    "content",
    [
        "2020,Secret Bank,Secret Firm,4711\n2020,Secret AG,Secret Co,4711\n",
        "Secret Bank;Secret Firm;4.711,00 EUR;FY20\n",
        workbook(a=[[2020, "Secret Bank", "Secret Firm", 4711]]),
        book("Secret Bank,Secret Firm,-4711"),
        book("Secret Bank,4711,Secret Firm"),
        LOANS_HEADER + "Secret Bank,2020,Secret Firm,4711\n",
        book("A,F,1", "Secret Bank,Secret, Inc,4711"),
        book("A,F,1", 'Secret Bank,"Secret Firm,4711', "A,G,1"),
        book("A,Secret Inc,1", "B,Secret Inc.,1", "C,Secret Ltd,4711"),
        book("A,Secret Société Générale,4711").encode("cp1252"),
        zipped({"a.csv": book("A,Secret,4711"), "b.csv": book("A,Secret,4711", "A,G,1")}),
        "Secret Bank,Secret Firm\nSecret AG,Secret Co\n",
        "Secret Bank Secret Firm 4711\n",
        book("Secret Bank,Other,4711", "Secret Bank,Total,3"),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("kind", [Kind.LOANS, Kind.ENTITIES])
def test_no_message_quotes_a_confidential_cell(tmp_path, content, kind):
    path = tmp_path / "loans.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    try:
        said = " ".join(read(path, kind, confidential=True).notes)
    except InputError as error:
        said = str(error).removeprefix(str(path))
    assert said
    assert not re.search("Secret|4.?711", said)


def test_a_row_of_data_is_not_quoted_as_a_header(refusal):
    message = refusal("2020,Alder,Quill,100\n", Kind.LOANS)
    assert message.endswith(
        f"there is no header: put a row of names above the data, such as {HEADER}"
    )


TITLES = ["note", "id", "qtr", "month", "year", "currency", "unit", "country", "date", "type", "x"]
CELLS = [
    ("1", "2"),
    ("Q1", "Q2"),
    ("EUR", "USD"),
    ("a", "b"),
    ("2020", "2021"),
    ("k", "m"),
    ("", "7"),
]
KEYS = {
    Kind.LOANS: ["period", "lender", "borrower"],
    Kind.SERIES: ["period", "series"],
    Kind.BALANCE_SHEETS: ["period", "bank"],
}
AMOUNTS = {
    Kind.LOANS: {"amount": 100},
    Kind.SERIES: {"value": 100},
    Kind.BALANCE_SHEETS: {"total_assets": 100, "equity": 10, "cash": 20},
}


def random_table(kind, rng):
    levels = [["2020", "2021"], ["Alder", "Birch"], ["Quill", "Tern", "Wren"]][: len(KEYS[kind])]
    table = pd.MultiIndex.from_product(levels, names=KEYS[kind]).to_frame(index=False)
    amounts = {
        n: [size + rng.randrange(9) for _ in table.index] for n, size in AMOUNTS[kind].items()
    }
    return table.assign(**amounts)


def with_column(table, kind, rng):
    """A further column, in which each row may also appear a second time with another value."""
    title, cells = rng.choice(TITLES), rng.choice(CELLS)
    if rng.random() < 0.5:
        return table.assign(**{title: [rng.choice(cells) for _ in table.index]})
    again = table.assign(**{name: table[name] + 1 for name in AMOUNTS[kind]})
    return pd.concat([table.assign(**{title: cells[0]}), again.assign(**{title: cells[1]})])


def with_row(table, kind, rng):
    """A total, a repeat, a remark or a row of description, at any place."""
    row, party = table.iloc[rng.randrange(len(table))].copy(), KEYS[kind][-1]
    same = table[(table[KEYS[kind][:-1]] == row[KEYS[kind][:-1]]).all(axis=1)]
    total = {**row, party: rng.choice(["Total", "SUM", ""]), **same[list(AMOUNTS[kind])].sum()}
    changed = {**row, **{name: row[name] + 1 for name in AMOUNTS[kind]}}
    remark = {"period": rng.choice(["Source: register", "Unit", ""])}
    new = rng.choice([dict(row), changed, remark, *([] if kind is Kind.SERIES else [total])])
    at = rng.randrange(len(table) + 1)
    return pd.concat([table[:at], pd.DataFrame([new], dtype=object), table[at:]])


def amounts_by_key(frame, kind):
    frame = frame.astype(dict.fromkeys(KEYS[kind], "str"))
    return frame.groupby(KEYS[kind])[next(iter(AMOUNTS[kind]))].sum().to_dict()


@pytest.mark.parametrize("change", [with_column, with_row])
@pytest.mark.parametrize("kind", KEYS)
def test_a_further_column_or_row_changes_nothing_or_dates_the_rows_or_brings_a_message(
    load, kind, change
):
    rng, outcomes = random.Random(0), set()
    for _ in range(20):
        table = random_table(kind, rng)
        changed = change(table, kind, rng)
        before = load(table.to_csv(index=False), kind)
        try:
            after = load(changed.to_csv(index=False), kind)
        except InputError:
            outcomes.add("message")
            continue
        amounts = amounts_by_key(after.frame, kind)
        if amounts == amounts_by_key(before.frame, kind):
            outcomes.add("unchanged")
        elif set(after.notes) - set(before.notes):
            outcomes.add("message")
        else:  # The column gave each row its quarter or month, and none was added to another.
            assert changed.columns[-1] in ("qtr", "month")
            assert sorted(amounts.values()) == sorted(changed[next(iter(AMOUNTS[kind]))])
    assert outcomes == {"unchanged", "message"}


def sparse_book(seed):
    """Some of its lenders have only two or three loans."""
    draw = random.Random(seed)
    loans = [
        (year, f"Bank {lender}", f"Firm {firm}", draw.randint(1000, 99_999))
        for year in (2020, 2021)
        for lender, size in zip("ABCDE", (6, 6, 5, 3, 2), strict=True)
        for firm in draw.sample("pqrstu", size)
    ]
    return pd.DataFrame(loans, columns=["period", "lender", "borrower", "amount"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("parties", [["borrower"], ["lender"], ["borrower", "lender"]])
def test_a_rounded_total_under_any_name_is_asked_about(load, pasted, seed, parties):
    clean = whole = sparse_book(seed)
    for party in parties:
        others = [key for key in ("period", "lender", "borrower") if key != party]
        sums = whole.groupby(others, as_index=False)["amount"].sum()
        whole = pd.concat([whole, sums.assign(**{party: "Earth"}, amount=sums["amount"] + 1)])
    expected = load(clean.to_csv(index=False), Kind.LOANS)
    assert rows(pasted(whole.to_csv(index=False), Kind.LOANS)) == rows(expected)


@pytest.mark.parametrize("copied", ["period == 2021", "lender == 'Bank C'"])
@pytest.mark.parametrize("more", [{}, {"country": "DE"}])
def test_a_book_that_is_pasted_twice_is_refused(load, refusal, copied, more):
    clean = sparse_book(0).assign(**more)
    doubled = pd.concat([clean, clean.query(copied)])
    assert f"twice, first at row {len(clean) + 2}" in refusal(
        doubled.to_csv(index=False), Kind.LOANS
    )
    tranches = doubled.assign(facility=range(len(doubled))).to_csv(index=False)
    assert load(tranches, Kind.LOANS).frame["amount"].sum() == doubled["amount"].sum()


@pytest.mark.parametrize(("title", "cells"), [("submission", (1, 2)), ("x", ("Final", "Revised"))])
def test_one_lenders_second_submission_is_not_added_to_its_first(refusal, title, cells):
    first = sparse_book(0).assign(**{title: cells[0]})
    second = first.query("lender == 'Bank C'").assign(**{title: cells[1]})
    text = pd.concat([first, second]).to_csv(index=False)
    assert f"--only {title}=VALUE" in refusal(text, Kind.LOANS)


@pytest.mark.parametrize("added", [["Sum"], ["Mean"], ["No"], ["Sum", "Mean", "No"]])
def test_a_column_that_is_computed_from_the_prices_is_no_stock(load, added):
    walks = np.random.default_rng(0).normal(0, 0.01, (30, 4)).cumsum(axis=0)
    days = pd.bdate_range("2023-01-02", periods=30, name="date")
    prices = pd.DataFrame(np.exp(walks) * [20, 50, 90, 60], days, ["ALL", "TOTAL", "B", "C"])
    prices.iloc[:3, 0] = np.nan
    computed = {"Sum": prices.sum(axis=1), "Mean": prices.mean(axis=1), "No": range(1, 31)}
    table = prices.assign(**{name: computed[name] for name in added})
    result = load(table.to_csv(float_format="%.2f"), Kind.PRICES)
    assert set(result.frame["ticker"]) == set(prices)
    said = " ".join([*result.notes, *result.understood]).upper()
    assert all(f"'{name.upper()}'" in said for name in added)


def test_the_total_of_three_banks_is_no_bank(load):
    sizes = {"A": 110, "B": 250, "C": 470, "Sistema": 830}
    text = "period,bank,total_assets,cash,equity\n"
    text += "".join(f"2023Q4,{bank},{size},50,10\n" for bank, size in sizes.items())
    assert list(load(text, Kind.BALANCE_SHEETS).frame["bank"]) == ["A", "B", "C"]


@pytest.mark.parametrize("step", [1, -1])
def test_dates_that_a_spreadsheet_swapped_up_to_the_12th_are_refused(load, refusal, step):
    days = pd.bdate_range("2023-01-02", periods=40)[::step]

    def prices(spelling):
        return "date,JPM\n" + "".join(f"{day:{spelling(day)}},{day.day + 50}\n" for day in days)

    swapped = prices(lambda day: "%Y-%d-%m" if day.day <= 12 else "%Y-%m-%d")
    assert "day and month swapped" in refusal(swapped, Kind.PRICES)
    by_text = "\n".join(sorted(prices(lambda _: "%d/%m/%Y").splitlines(), reverse=True))
    assert len(load(by_text, Kind.PRICES).frame) == len(days)


def test_a_wide_table_of_volumes_is_no_market(refusal):
    volumes = np.random.default_rng(0).integers(10**5, 10**6, (30, 20))
    table = pd.DataFrame(volumes, pd.bdate_range("2023-01-02", periods=30, name="date"))
    assert "volumes" in refusal(table.add_prefix("T").to_csv(), Kind.PRICES)


@pytest.mark.parametrize("other", ["0042", "42.0"])
def test_numbers_that_differ_only_in_zeros_are_listed_and_kept_apart(load, other):
    result = load(book("A,42,1", "A,7,2", f"B,{other},3"), Kind.LOANS)
    assert result.frame["borrower"].nunique() == 3
    assert f"'42' and '{other}'" in result.notes[0]


def test_an_average_is_no_bank_and_a_ratio_no_equity(load, refusal):
    text = "period,bank,total_assets,cash,repos,equity\n"
    text += "2023Q4,A,90000,5000,800,{}\n2023Q4,B,30000,900,200,{}\n"
    result = load(
        text.format(7000, 3000) + "2023Q4,Peer average,60000,2950,500,5000", Kind.BALANCE_SHEETS
    )
    assert list(result.frame["bank"]) == ["A", "B"]
    assert "share of assets" in refusal(text.format(7.8, 10), Kind.BALANCE_SHEETS)
