"""Who is who: spellings, names, aliases, parents and countries."""

import pandas as pd
import pytest

from monitor.analyses.loans import LoanSettings, analyse
from monitor.analyses.loans.book import Directory, number_parties
from tests.loans.helpers import Market, borrower, figures, lender, parts, rows_of, run, years_of


@pytest.fixture(scope="module")
def loans():
    market = Market(0, lenders=18, borrowers=300, density=-1.5)
    odds = market.groups(3)[2]
    return years_of([market.book(odds), market.book(odds + market.boom())])


@pytest.mark.parametrize(
    ("spellings", "count"),
    [
        (["Acme Inc", "Acme Inc.", "Acme, Inc.", "ACME  INC", "AcmeInc"], 1),
        (["Straße AG", "STRASSE AG", "Société Générale", "SOCIÉTÉ-GÉNÉRALE"], 2),
        (["a0B", "a0b", "Firm 1", "Firm1"], 3),
        (["Fund 1-23", "Fund 12-3", "三菱商事", "三井物産", "三井 物産"], 4),
    ],
)
def test_spellings_that_differ_in_case_spaces_or_punctuation_are_one_name(spellings, count):
    rows = pd.DataFrame({"lender": "a", "borrower": spellings, "maturity": "", "amount": 1.0})
    assert len(number_parties([rows], Directory())[0].borrowers) == count


def test_a_new_spelling_in_a_later_year_is_the_same_name(loans):
    later = loans["period"] == "2021"
    respelt = {name: loans[name].mask(later, loans[name] + ".") for name in ("lender", "borrower")}
    plain, found = (run(each, signals_only=True) for each in (loans, loans.assign(**respelt)))
    key = ("like_for_like_error", "total", "2021")
    assert figures(found)[key] == pytest.approx(figures(plain)[key])
    named, expected = (parts(each, "loans.lenders_behind", "2021") for each in (found, plain))
    assert list(named.index) == list(expected.index + ".")


def test_names_stand_for_ids_in_every_label_and_table(loans):
    ids = [*loans["lender"].unique(), *loans["borrower"].unique(), "lonely"]
    entities = pd.DataFrame({"id": ids, "name": [f"Name {n}" for n in range(len(ids))]})
    lonely = loans[:1].assign(lender="lonely")
    result = analyse(pd.concat([loans, lonely]), LoanSettings(similar_borrowers=2), entities)
    labels = result.values.loc[result.values["subject"].str.contains("bank|firm"), "label"]
    assert len(labels) > 100 and labels.str.startswith("Name").all()
    seen = set()
    for key, table in result.tables.items():
        for column in {"lender", "other", "borrower", "neighbour"} & set(table):
            assert table[column].astype(str).str.startswith("Name").all(), (key, column)
            seen.add(key.rpartition("/")[2])
            if key.endswith(("ties", "left-out", "neighbours")):
                assert list(table[column]) == [
                    f"Name {ids.index(n)}" for n in table[f"{column}_id"]
                ]
    assert seen == {"lenders", "edges", "ties", "pairs", "left-out", "neighbours"}


def test_two_lenders_of_one_name_stay_apart(loans):
    entities = [{"id": lender(n), "name": "First National"} for n in range(2)]
    names = run(loans, entities=entities).tables["2021/total/lenders"]["lender"]
    assert names[:2].tolist() == ["First National (bank 000)", "First National (bank 001)"]


def test_a_lender_under_its_former_name_has_not_left(loans):
    earlier = (loans["period"] == "2020") & (loans["lender"] == lender(0))
    renamed = loans.assign(lender=loans["lender"].mask(earlier, "Old Name, Ltd"))
    aliased = run(renamed, entities=[{"id": lender(0), "alias": "OLD NAME LTD"}], signals_only=True)
    assert figures(aliased) == figures(run(loans, signals_only=True))


def test_consolidation_equals_a_book_added_up_by_hand(loans):
    parents = {lender(1): lender(0), lender(2): lender(1), borrower(9): borrower(8)}
    entities = [{"id": each, "parent": parent} for each, parent in parents.items()]
    within = loans[:1].assign(lender=lender(0), borrower=lender(2), amount=1e9)
    by_hand = loans.replace({lender(1): lender(0), lender(2): lender(0), borrower(9): borrower(8)})
    found = run(pd.concat([loans, within]), entities=entities, consolidate=True, signals_only=True)
    assert figures(found) == pytest.approx(figures(run(by_hand, signals_only=True)))
    apart = run(loans, entities=entities, signals_only=True)
    assert figures(apart) == figures(run(loans, signals_only=True))


def test_a_community_is_described_by_what_its_members_share():
    market = Market(0, lenders=18, borrowers=600, density=-1.5)
    lenders, borrowers, odds = market.groups(3)
    traits = [{"country": "Japan"}, {"parent": "Top"}, {}]
    entities = [{"id": lender(n)} | traits[group] for n, group in enumerate(lenders)]
    entities += [{"id": borrower(n), "country": "Chile"} for n in (borrowers == 2).nonzero()[0]]
    table = run(rows_of(market.book(odds)), entities=entities).tables["2020/total/lenders"]
    assert table["shared"][:3].tolist() == [
        "6 of 6 are in Japan",
        "6 of 6 belong to Top",
        "9 of 10 main borrowers are in Chile",
    ]
