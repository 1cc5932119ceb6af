"""What the headlines, their colours and their names say of planted and of real books."""

import numpy as np
import pandas as pd
import pytest

from monitor.overview.worry import Worry
from tests.loans.helpers import Market, figures, headline_of, lender, parts, rows_of, run, years_of


def signals(*books):
    return run(years_of(books), signals_only=True)


def grouped_book(seed=0):
    market = Market(seed, density=-3)
    return market.book(market.groups(4)[2])


def above(amounts, share):
    return amounts * (amounts > np.quantile(amounts[amounts > 0], share))


def moved_into_a_pool(amounts, share, pool=40):
    """Each lender moves this share of its loans to a few new borrowers, in the same proportions."""
    leaves = np.random.default_rng(1).random(amounts.shape) < share
    weights = np.random.default_rng(2).dirichlet(np.ones(pool))
    return np.hstack([amounts * ~leaves, np.outer((amounts * leaves).sum(axis=1), weights)])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["five banks", "all banks"])
def test_a_stronger_build_up_never_reads_calmer(seed, kind):
    market, worries = Market(seed), []
    before = market.book()
    for strength in (0, 0.1, 0.3, 0.6, 0.9, 1):
        if kind == "all banks":
            after = moved_into_a_pool(before, strength)
        else:
            after = before.copy()
            after[:5, : int(100 * strength)] = np.median(before[before > 0]) * 3
        arrow, worry, _ = headline_of(signals(before, after), "2021")
        worries.append(worry)
    assert worries == sorted(worries)
    assert (worries[0], worries[-1], arrow) == (Worry.USUAL, Worry.HIGH, 1)


def test_planted_calm_raises_no_colour_and_seldom_an_arrow():
    market = Market(0, lenders=25, borrowers=400, density=-2)
    result = signals(*(market.book(market.groups(3)[2]) for _ in range(21)))
    years = [str(year) for year in range(2021, 2041)]
    assert max(headline_of(result, year)[1] for year in years) == Worry.USUAL
    found = figures(result)
    assert sum(found["weighted_clear_change", "total", year] != 0 for year in years) <= 2


def test_the_overlap_rises_with_crowding_and_not_with_a_smaller_sample():
    before = grouped_book()
    crowded = (moved_into_a_pool(before, share) for share in (0, 0.1, 0.3, 0.6))
    found = figures(signals(*crowded))
    levels = [found["weighted_correlation", "total", str(year)] for year in range(2020, 2024)]
    assert levels == sorted(levels) and found["weighted_clear_change", "total", "2022"] > 0
    whole = moved_into_a_pool(before, 0.1)
    halves = [figures(signals(each)) for each in (whole, whole[::2], whole[1::2])]
    ratio, overlap = (
        [each[name, "total", "2020"] for each in halves]
        for name in ("absorption_5", "weighted_correlation")
    )
    assert min(ratio[1:]) > ratio[0] + 0.05
    assert np.mean(overlap[1:]) == pytest.approx(overlap[0], abs=0.03)


COVERAGES = {
    "no borrower with one lender": lambda book: book * ((book > 0).sum(axis=0) > 1),
    "a threshold on loans": lambda book: above(book, 0.5),
    "a threshold on borrowers": lambda book: book * (above(book.sum(axis=0), 0.4) > 0),
    "a threshold, and a new currency": lambda book: above(book, 0.5) / 1936.27,
}


@pytest.mark.parametrize("step", [1, -1], ids=["narrowed", "widened"])
@pytest.mark.parametrize("coverage", COVERAGES)
def test_a_change_of_coverage_alone_is_no_change(coverage, step):
    whole = grouped_book()
    found = figures(run(years_of([whole, COVERAGES[coverage](whole)][::step])))
    moved = found["absorption_5", "total", "2021"] - found["absorption_5", "total", "2020"]
    causes = [found[f"{name}_effect", "total", "2021"] for name in ("coverage", "entry_exit")]
    assert found["like_for_like_change", "total", "2021"] == pytest.approx(0, abs=1e-9)
    assert sum(causes) == pytest.approx(moved) and abs(moved) > 0.002


@pytest.mark.parametrize("step", [1, -1], ids=["dropped", "added"])
def test_half_of_the_borrowers_dropped_or_added_is_no_change(step):
    whole = grouped_book()
    half = whole * (np.random.default_rng(0).random(600) < 0.5)
    found = figures(signals(*[whole, half][::step]))
    assert found["like_for_like_change", "total", "2021"] == pytest.approx(0, abs=1e-9)
    assert step * found["coverage_effect", "total", "2021"] > 0.01


@pytest.mark.parametrize("measure", ["amount", "loan"])
def test_a_threshold_is_no_change_at_any_maturity(measure):
    market = Market(0, lenders=20, borrowers=300, density=-1.5)
    whole = pd.concat(rows_of(market.book(), maturity=each) for each in ("short", "long"))
    whole["loan"] = whole.groupby(["lender", "borrower"])["amount"].transform("sum")
    later = whole[whole[measure] > whole[measure].median()].assign(period="2021")
    found = figures(run(pd.concat([whole, later]), signals_only=True))
    changes = [found["like_for_like_change", each, "2021"] for each in ("total", "short", "long")]
    assert changes == pytest.approx([0, 0, 0], abs=1e-9)


@pytest.mark.parametrize("coverage", COVERAGES)
def test_crowding_still_shows_through_a_change_of_coverage(coverage):
    before = grouped_book()
    after = before.copy()
    after[:8, :60] = 4 * np.median(before[before > 0])
    assert headline_of(signals(before, COVERAGES[coverage](after)), "2021")[1] >= Worry.RAISED


@pytest.mark.parametrize("count", [3, 4, 5])
def test_crowding_among_five_lenders_or_fewer_is_measured_and_named(count):
    before = Market(0, lenders=count, density=-1.5).book()
    after = before.copy()
    after[:2] = before[:2].sum(axis=0)
    result = signals(before, after)
    arrow, worry, sentence = headline_of(result, "2021")
    assert (arrow, worry) == (1, Worry.HIGH)
    assert "became more alike" in sentence and "one common pattern" in sentence
    named = parts(result, "loans.lenders_behind", "2021").nlargest(2).index
    assert set(named) == {lender(0), lender(1)}
    assert "within chance" in headline_of(signals(before, before), "2021")[2]


@pytest.mark.parametrize(
    ("period", "rename", "reason"),
    [
        ("2021", "other ", "fewer than 3 lenders can be compared with 2020"),
        ("2023", "", "the last period before it, 2020, is too long ago"),
    ],
)
def test_an_earlier_period_that_cannot_be_compared_is_said_to_be_so(period, rename, reason):
    first = rows_of(grouped_book())
    later = first.assign(period=period, lender=rename + first["lender"])
    arrow, worry, sentence = headline_of(run(pd.concat([first, later]), signals_only=True), period)
    assert (arrow, worry) == (None, None) and reason in sentence


def test_a_change_says_what_share_of_the_earlier_lending_it_covers():
    calm = rows_of(grouped_book())
    few = calm[calm["lender"] < lender(8)].assign(period="2021")
    covered = figures(run(pd.concat([calm, few]), signals_only=True))
    share = few["amount"].sum() / calm["amount"].sum()
    assert covered["reported_lending", "total", "2021"] == pytest.approx(share)


def test_noise_has_no_network_and_no_hubs():
    result = run(years_of([Market(0).book(), Market(1).book()]))
    assert figures(result)["significant_modes", "total", "2021"] < 2
    assert not result.values["indicator"].eq("loans.hub_turnover").any()
    lenders = result.tables["2021/total/lenders"].query("reading == 'all-borrowers'")
    assert not lenders.filter(like="_hub").any(axis=None)


@pytest.mark.parametrize(
    ("book", "years"), [("fossil-finance", ["2021", "2022"]), ("sovereign", ["2005", "2006"])]
)
def test_without_a_named_lender_or_borrower_the_real_figure_is_smaller(shared_data, book, years):
    loans = pd.read_csv(shared_data / "inbox/loans" / book / "loans.csv.gz", dtype={"period": str})
    loans = loans[loans["period"].isin(years)].assign(maturity="")
    result = run(loans, signals_only=True)
    lists = {
        "weighted_lenders_behind": ("lender", "weighted_correlation"),
        "lenders_behind": ("lender", "like_for_like_change"),
        "borrowers_behind": ("borrower", "like_for_like_change"),
    }
    assert headline_of(result, years[1])[:2] == (
        (1, Worry.RAISED) if book != "sovereign" else (-1, Worry.LOW)
    )
    for names, (column, figure) in lists.items():
        named = parts(result, f"loans.{names}", years[1])
        assert len(named) >= 5
        for name, part in named[named.abs().nlargest(5).index].items():
            without = figures(run(loans[loans[column] != name], signals_only=True))
            key = (figure, "total", years[1])
            assert (figures(result)[key] - without[key]) * part > 0
