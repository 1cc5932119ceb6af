"""Whole books: invariance, layers, awkward data and what is recomputed."""

import re
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest

from monitor.analyses.contract import Deferred, InProcess, Request
from monitor.analyses.inputs import Frames
from monitor.analyses.loans import LoanSettings, analyse, book, period, similarity
from monitor.analyses.loans.run import comparison_periods, compute, release_dates
from monitor.analyses.loans.spec import ANALYSIS, READINGS
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import Kind
from monitor.store.encoding import decode, encode
from tests.loans.helpers import Market, figures, lender, parts, rows_of, run, years_of


@pytest.fixture(scope="module")
def loans():
    market = Market(0, lenders=18, borrowers=200, density=-1.5)
    frame = years_of([market.book(market.groups(3)[2]) for _ in range(2)])
    return frame.assign(maturity=market.random.choice(["short", "long"], len(frame)))


@pytest.fixture(scope="module")
def result(loans):
    return run(loans)


def in_yen(loans):
    return loans.assign(amount=loans["amount"] * 147.3)


def shuffled(loans):
    return loans.sample(frac=1, random_state=0)


def split(loans):
    shares = (0.1, 0.37, 0.53)
    return pd.concat([loans.assign(amount=loans["amount"] * share) for share in shares])


def categorical(loans):
    names = ("period", "lender", "borrower", "maturity")
    backwards = {name: ["unused", *sorted(set(loans[name]), reverse=True)] for name in names}
    return loans.astype({name: pd.CategoricalDtype(backwards[name]) for name in names})


def with_zeros(loans):
    zeros = loans.assign(amount=0.0, borrower=loans["borrower"].to_numpy()[::-1])
    return pd.concat([loans, zeros, zeros.assign(lender="nobody", borrower="nothing")])


def partly_in_capitals(loans):
    rows = split(loans)
    first_part = np.arange(len(rows)) < len(loans)
    return rows.assign(borrower=rows["borrower"].mask(first_part, rows["borrower"].str.upper()))


def partly_punctuated(loans):
    rows = split(loans)
    first_part = np.arange(len(rows)) < len(loans)
    spelt = {name: rows[name].str.replace(" ", ",  ") + "." for name in ("lender", "borrower")}
    return rows.assign(**{name: rows[name].mask(first_part, spelt[name]) for name in spelt})


@pytest.mark.parametrize(
    "rewrite",
    [in_yen, shuffled, split, categorical, with_zeros, partly_in_capitals, partly_punctuated],
)
def test_every_value_and_graph_survives_a_rewriting_of_the_file(loans, result, rewrite):
    again = run(rewrite(loans))
    # A fingerprint is of the amounts themselves, and so in their unit.
    values = (each.values.query("indicator != 'loans.fingerprint'") for each in (again, result))
    pd.testing.assert_frame_equal(*values, rtol=1e-6, atol=1e-9)
    pd.testing.assert_frame_equal(*(each.tables["2021/total/edges"] for each in (again, result)))


@pytest.mark.parametrize("prefix", READINGS.values())
@pytest.mark.parametrize("layer", ["total", "short", "long"])
def test_contributions_sum_to_the_ratio_and_to_its_change(result, prefix, layer):
    found = figures(result)
    for part, whole in (
        ("contribution", "absorption_5"),
        ("contribution_change", "like_for_like_change"),
    ):
        total = parts(result, f"loans.{prefix}{part}", "2021", layer).sum()
        assert total == pytest.approx(found[prefix + whole, layer, "2021"], abs=1e-12)


def test_the_declared_indicators_are_those_emitted(result):
    absent = {"loans.no_comparison", "loans.existing_hub_turnover"}  # the amounts are noise
    assert set(result.values["indicator"]) == {each.name for each in ANALYSIS.indicators} - absent
    assert not result.values.duplicated(["indicator", "subject", "period"]).any()
    assert np.isfinite(result.values["value"]).all()


def test_a_layer_is_the_book_of_its_own_loans(loans, result):
    alone = figures(run(loans[loans["maturity"] == "short"], signals_only=True))
    expected = alone["absorption_5", "total", "2021"]
    assert figures(result)["absorption_5", "short", "2021"] == pytest.approx(expected)


def test_without_maturities_there_is_only_the_total_layer_and_a_note(loans):
    result = run(loans.assign(maturity=""))
    subjects = result.values.query("indicator != 'loans.basis'")["subject"]
    assert {subject.split("/")[0] for subject in subjects} == {"total"}
    assert result.notes == ("The loans have no maturities, so there is only the total layer.",)


def test_signals_alone_equal_those_of_a_full_run(loans, result):
    signals = figures(run(loans, signals_only=True))
    assert signals.items() <= figures(result).items()
    marked = {each.name.removeprefix("loans.") for each in ANALYSIS.indicators if each.signal}
    assert {name for name, _, _ in signals} == marked - {"no_comparison"}


def test_a_later_year_changes_nothing_of_an_earlier_one(loans, result):
    earlier = figures(run(loans[loans["period"] == "2020"]))
    assert earlier == {key: value for key, value in figures(result).items() if key[2] == "2020"}


class CachingExecutor:
    def __init__(self):
        self.known = {}

    def map(self, function, tasks):
        keys = [(function, *(getattr(part, "digest", part) for part in task)) for task in tasks]
        for key, task in zip(keys, tasks, strict=True):
            if key not in self.known:
                (self.known[key],) = InProcess().map(function, [task])
        return [self.known[key] for key in keys]


class Lazy:
    def __init__(self, years):
        self.years, self.fetched = years, []

    def frame(self, kind):
        return Frames({}).frame(kind)

    def by_period(self, kind):
        return {year: Deferred(year, lambda year=year: self.load(year)) for year in self.years}

    def load(self, year):
        self.fetched.append(year)
        return rows_of(Market(int(year), lenders=8, borrowers=60, density=-1).book(), year)


def test_a_new_year_is_computed_alone_and_compared_with_the_last():
    executor, years = CachingExecutor(), ["2018", "2019", "2020", "2021"]
    for inputs in (Lazy(years[:3]), Lazy(years)):
        before = len(executor.known)
        compute(Request(dataset="test", inputs=inputs, settings=LoanSettings(), executor=executor))
    assert len(executor.known) - before == 2
    assert inputs.fetched == ["2021", "2020", "2021"]


@pytest.mark.parametrize(
    ("periods", "months", "expected"),
    [
        (["2016", "2017", "2019"], 12, {"2017": "2016"}),
        (["2016", "2017"], 3, {"2017": "2016"}),
        (["2020Q1", "2020Q2", "2021Q1"], 12, {"2020Q2": "2020Q1", "2021Q1": "2020Q1"}),
        (["2020Q1", "2020Q2", "2020Q4"], 3, {"2020Q2": "2020Q1"}),
        (["2020-01", "2021-02"], 12, {}),
    ],
)
def test_a_change_looks_back_a_year_and_never_further(periods, months, expected):
    assert comparison_periods(periods, months) == expected


def test_hub_turnover_counts_the_hubs_that_are_new():
    market = Market(0)
    odds = market.groups(3)[2]
    quiet, crowded = market.book(odds), market.book(odds + market.boom(), market.boom() / 4)
    result = run(years_of([quiet, quiet, crowded]))
    tables = (result.tables[f"{year}/total/lenders"] for year in (2021, 2022))
    old, new = (set(t.query("reading == 'all-borrowers' and both_hub")["lender"]) for t in tables)
    assert figures(result)["hub_turnover", "total/both", "2021"] == 0
    assert figures(result)["hub_turnover", "total/both", "2022"] == len(new - old) / 5 > 0


def test_lenders_that_cannot_be_correlated_are_listed_and_take_their_borrowers_along():
    amounts = np.array([[5, 1, 0, 0], [0, 2, 7, 0], [3, 0, 4, 0], [0, 0, 0, 9], [6, 6, 6, 0.0]])
    result = run(rows_of(amounts))
    left_out = result.tables["2020/total/left-out"].query("reading == 'all-borrowers'")
    assert dict(zip(left_out["lender"], left_out["reason"], strict=True)) == {
        lender(3): "fewer than two borrowers",
        lender(4): "no variance",
    }
    assert figures(result)["borrowers", "total", "2020"] == 3


def test_a_reading_that_cannot_be_made_is_a_stated_reason():
    result = run(rows_of(np.random.default_rng(0).lognormal(size=(6, 30))))
    assert not result.values["indicator"].str.startswith("loans.binary").any()
    assert any("no binary reading" in note for note in result.notes)


def test_a_thin_period_is_a_stated_reason_and_a_thin_book_has_no_result(loans):
    thin = rows_of(np.array([[1.0, 2], [3, 1]]), "2022")
    result = run(pd.concat([loans, thin]))
    assert result.data_through == "2021"
    assert any("fewer than 3 lenders" in note and "2022" in note for note in result.notes)
    for nothing in (thin, thin.assign(amount=0.0), thin[:0]):
        with pytest.raises(TooLittleDataError):
            run(nothing)


@pytest.mark.parametrize("seed", range(20))
def test_tiny_books_full_of_ties_give_finite_values_or_a_reason(seed):
    random = np.random.default_rng(seed)
    shape = (2, random.integers(3, 9), random.integers(2, 7))
    try:
        result = run(years_of(random.integers(0, random.integers(2, 5), shape).astype(float)))
    except TooLittleDataError as reason:
        assert "3 lenders" in str(reason)
    else:
        numbers = result.values.query("indicator != 'loans.no_comparison'")
        assert np.isfinite(numbers["value"]).all()
        assert result.values.query("indicator == 'loans.absorption_5'")["value"].max() < 1 + 1e-9


def test_too_many_lenders_are_refused_with_the_likely_cause(loans, monkeypatch):
    monkeypatch.setattr(book, "MOST_LENDERS", 100)
    with pytest.raises(InputError, match="columns swapped"):
        run(loans.rename(columns={"lender": "borrower", "borrower": "lender"}))


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("amount", -5, "the amount '-5' is negative"),
        ("amount", "lots", "the amount 'lots' is not a number"),
        ("lender", None, "the lender '' is empty"),
        ("period", "FY20", "the period 'FY20' is not like"),
        ("maturity", "medium", "the maturity 'medium' is not short or long"),
    ],
)
def test_a_bad_cell_in_a_plain_frame_is_named_by_its_row(loans, column, value, cause):
    broken = loans.astype(object)
    broken.loc[7, column] = value
    with pytest.raises(InputError, match=re.escape(f"Row 7 of the loans: {cause}")):
        analyse(broken)


def test_a_plain_frame_needs_its_columns_and_may_lack_amounts(loans):
    with pytest.raises(InputError, match="no column named borrower"):
        analyse(loans.drop(columns="borrower"))
    plain = loans.drop(columns="maturity").astype({"period": int})
    holed = analyse(pd.concat([plain, plain[:3].assign(amount=np.nan)]))
    pd.testing.assert_frame_equal(holed.values, analyse(plain).values)
    assert "Rows with no amount left out: 3." in holed.notes


def test_loans_are_known_some_days_after_their_period(loans, result):
    days = release_dates(Kind.LOANS, categorical(loans), LoanSettings(release_lag_days=31), "")
    assert set(zip(loans["period"], days.dt.date, strict=True)) == {
        ("2020", date(2021, 1, 31)),
        ("2021", date(2022, 1, 31)),
    }
    assert result.overdue_after == date(2023, 3, 31)


def test_a_large_period_in_many_tasks_equals_one_task(loans, monkeypatch):
    thin = loans[(loans["maturity"] == "long") | (loans["lender"] < lender(2))]
    whole = run(thin, similar_borrowers=2)
    monkeypatch.setattr(period, "SPLIT_FROM", 10)
    monkeypatch.setattr(similarity, "_BLOCK", 100)
    executor = Recording()
    parts = run(thin, executor=executor, similar_borrowers=2)
    assert executor.tasks["null_tables"] == 2 * 3 * 4 and executor.tasks["reading_tables"] == 2 * 9
    assert figures(parts) == figures(whole)
    assert parts.notes == whole.notes and "short layer has no figures" in whole.notes[0]
    assert parts.tables.keys() == whole.tables.keys()
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(parts.tables[name], table, check_exact=True)


class Recording:
    """Counts tasks, and passes their results through the form in which a refresh caches them."""

    def __init__(self):
        self.tasks = Counter()

    def map(self, function, tasks):
        self.tasks[function.__name__] += len(tasks)
        results = InProcess().map(function, tasks)
        return [{name: decode(encode(table)) for name, table in each.items()} for each in results]
