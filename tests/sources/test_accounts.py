"""A user's own chart of accounts."""

import pydantic
import pytest

from monitor.kinds import Kind
from monitor.sources.options import ReadOptions
from tests.sources.helpers import rows

KIND = Kind.BALANCE_SHEETS
ACCOUNTS = {
    "total_assets": "`1.0`",
    "cash": "`1.10` + `11.0`",
    "equity": "`6` - `own shares`",
    "brokered_deposits": "0.5 * `4`",
}
CODES = ["1.0", "1.10", "11.0", "6", "own shares", "4"]
FILINGS = {"A": [100, 5, 7, 12, 2, 40], "B": [200, 9, "", 20, "", ""]}
EXPECTED = [["A", "2020Q1", 100, 12, 10, 20], ["B", "2020Q1", 200, 9, 20, -1]]
WIDE = f"bank,period,{','.join(CODES)}\n" + "".join(
    f"{bank},2020Q1,{','.join(map(str, amounts))}\n" for bank, amounts in FILINGS.items()
)
ITEMS = [
    (b, code, n) for b, row in FILINGS.items() for code, n in zip(CODES, row, strict=True) if n
]
LONG = "bank,period,item,value\n" + "".join(f"{b},2020Q1,{code},{n}\n" for b, code, n in ITEMS)
ACROSS = "bank,item,2020Q1\n" + "".join(f"{b},{code},{n}\n" for b, code, n in ITEMS)
BRANCHES = "bank,period,branch,item,value\n" + "".join(
    f"{b},2020Q1,{branch},{code},{share * n}\n"
    for b, code, n in ITEMS
    for branch, share in (("north", 0.25), ("south", 0.75), ("Total", 1))
)


def amounts(result):
    return (
        result.frame[["bank", "period", *ACCOUNTS]]
        .fillna({"brokered_deposits": -1})
        .to_numpy()
        .tolist()
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (ACROSS, {}),
        (LONG + "A,2020Q1,unused,1\nA,2020Q1,unused,2\n", {}),
        (BRANCHES, {"add_up": "branch"}),
        (BRANCHES, {"only": {"branch": "total"}}),
        (WIDE, {}),
    ],
    ids=["long", "periods across", "other items", "branches", "filter", "wide"],
)
def test_every_form_gives_the_same_filings(load, text, options):
    assert amounts(load(text, KIND, accounts=ACCOUNTS, **options)) == EXPECTED


def test_the_templates_own_names_need_no_formula(load):
    long = "bank,period,item,value\nA,2020Q1,Total assets,100\nA,2020Q1,equity,9\nA,2020Q1,cash,5\n"
    assert load(long, KIND).frame["other_assets"].tolist() == [95]
    wide = "bank,period,branch,total_assets,equity,cash\n" + "A,2020Q1,{},50,4,5\n" * 2
    assert load(wide.format(1, 2), KIND, add_up="branch").frame["other_assets"].tolist() == [90]


def test_branches_are_not_added_unasked(refusal):
    message = refusal(BRANCHES, KIND, accounts=ACCOUNTS)
    assert "row 2 and row 3" in message
    assert "--add-up branch" in message


def test_a_name_that_leads_nowhere_says_so(load, refusal):
    misspelt = ACCOUNTS | {"cash": "`1.10` + `1.11`"}
    assert "`accounts.cash` names the column '1.11'" in refusal(WIDE, KIND, accounts=misspelt)
    assert "'1.11', which no row has" in str(load(LONG, KIND, accounts=misspelt).notes)
    many = LONG + "".join(f"{bank},2020Q1,1.0,1\n" for bank in range(10))
    assert "'1.11', which no row has" in refusal(many, KIND, accounts=misspelt)
    assert "no column 'equity'" in refusal(LONG, KIND, accounts={"total_assets": "`1.0`"})
    assert "'basis', which is not there" in refusal(LONG, KIND, only={"basis": "solo"})
    assert "leaves no row" in refusal(LONG, KIND, only={"bank": "C"})
    assert "has no use" in refusal(LONG, Kind.LOANS, accounts={"amont": "value"})


def test_a_formula_is_arithmetic_only():
    with pytest.raises(pydantic.ValidationError, match="may hold only"):
        ReadOptions(accounts={"cash": "len(cash)"})


@pytest.mark.parametrize("borrower", [["country", "sector"], "country+sector"])
def test_a_borrower_from_several_columns_and_an_amount_from_a_formula(load, borrower):
    text = (
        "period,lender,country,sector,drawn,undrawn\n"
        "2020,A,DE,Retail,1,2\n2020,A,FR,Retail,3,\n2020,A,Total,Retail,9,9\n"
    )
    options = {"columns": {"borrower": borrower}, "accounts": {"amount": "drawn + undrawn / 2"}}
    result = load(text, Kind.LOANS, **options)
    assert rows(result) == [
        ("2020", "A", "DE / Retail", "", 2),
        ("2020", "A", "FR / Retail", "", 3),
    ]
    assert result.notes == ("left out 1 row of totals ('Total / Retail')",)
