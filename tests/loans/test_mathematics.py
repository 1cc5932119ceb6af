"""One period's figures against dense NumPy, SciPy and the formulas as printed."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from monitor.analyses.loans import LoanSettings, analyse_period, similar_borrowers
from monitor.analyses.loans.correlation import (
    decompose,
    edges,
    read,
    removal_effects,
    tail_exponent,
    weighted_correlation,
)
from monitor.analyses.loans.noise import marchenko_pastur
from monitor.analyses.loans.period import entry_statistics
from monitor.analyses.loans.spec import READINGS
from tests.loans.helpers import Market, book_of, borrower, dense_correlation, figures, rows_of, run


def grouped(lenders=24, borrowers=300):
    market = Market(3, lenders, borrowers, density=-1.2)
    amounts = market.book(market.groups(3)[2])
    amounts = amounts[(amounts > 0).sum(axis=1) > 2]
    return amounts[:, amounts.any(axis=0)]


@pytest.fixture(scope="module")
def amounts():
    return grouped()


@pytest.fixture(scope="module")
def layer(amounts):
    return analyse_period(rows_of(amounts), "2020")


@pytest.fixture(scope="module")
def result(amounts):
    return run(rows_of(amounts))


@pytest.mark.parametrize("reading", READINGS)
def test_each_reading_equals_its_dense_definition(layer, amounts, reading):
    expected = dense_correlation(amounts, reading)
    np.testing.assert_allclose(layer.readings[reading].correlation, expected, atol=1e-12)


@pytest.mark.parametrize(("reading", "prefix"), READINGS.items())
def test_ratios_and_participation_follow_from_the_spectrum(result, amounts, reading, prefix):
    eigenvalues, vectors = np.linalg.eigh(dense_correlation(amounts, reading))
    found = figures(result)
    for modes in (1, 2, 3, 4, 5, 10):
        ratio = eigenvalues[-modes:].sum() / len(amounts)
        assert found[f"{prefix}absorption_{modes}", "total", "2020"] == pytest.approx(ratio)
    upper = (1 + np.sqrt(amounts.shape[0] / amounts.shape[1])) ** 2
    above = eigenvalues[eigenvalues > upper]
    for key, expected in {
        ("participation", "total/1"): (vectors[:, -1] ** 4).sum(),
        ("participation", "total/mean"): (vectors**4).sum(axis=0).mean(),
        ("bound", "total/upper_edge"): upper,
        ("eigenvalue_share", "total/above"): len(above) / len(amounts),
        ("absorption_above_edge", "total"): above.sum() / len(amounts),
    }.items():
        assert found[prefix + key[0], key[1], "2020"] == pytest.approx(expected)


def test_a_typical_loan_of_one_takes_logs_in_the_files_unit(amounts):
    layer = analyse_period(rows_of(amounts), "2020", settings=LoanSettings(typical_loan=1))
    expected = np.corrcoef(np.log1p(amounts))
    np.testing.assert_allclose(layer.readings["all-borrowers"].correlation, expected, atol=1e-12)


def test_the_three_parts_hold_their_own_modes(layer):
    found = layer.readings["all-borrowers"]
    eigenvalues, kept = found.spectrum.eigenvalues, found.kept_modes
    assert kept > 1
    for matrix, own in (
        (found.market_part, eigenvalues[:1]),
        (found.group_part, eigenvalues[1:kept]),
        (found.without_market, eigenvalues[1:]),
        (found.random_part, eigenvalues[kept:]),
    ):
        expected = np.pad(own, (0, len(eigenvalues) - len(own)))
        np.testing.assert_allclose(np.linalg.eigvalsh(matrix)[::-1], expected, atol=1e-10)
    assert (found.spectrum.vectors.sum(axis=0) >= 0).all()


def test_the_group_part_can_follow_the_papers_bounds(amounts):
    for choice, bound in (("above-edge", "upper_edge"), ("above-all-bounds", "highest")):
        settings = LoanSettings(group_modes=choice)
        found = analyse_period(rows_of(amounts), "2020", settings=settings).readings["binary"]
        above = found.spectrum.eigenvalues > getattr(found.bounds, bound)
        assert found.kept_modes == above.sum()


def test_stored_pairs_are_the_matrices(result, layer, amounts):
    pairs, upper = result.tables["2020/total/pairs"], np.triu_indices(len(amounts))
    binary = layer.readings["binary"]
    np.testing.assert_allclose(pairs["binary_group"], binary.group_part[upper], atol=1e-6)
    parts = pairs[["market", "group", "random"]].sum(axis=1)
    np.testing.assert_allclose(parts, dense_correlation(amounts, "all-borrowers")[upper], atol=1e-6)


def test_matrices_are_stored_for_the_largest_lenders_only(amounts):
    loans = rows_of(amounts)
    pairs = run(loans, matrix_lenders=4).tables["2020/total/pairs"]
    assert set(pairs["lender"]) == set(loans.groupby("lender")["amount"].sum().nlargest(4).index)


def test_entry_statistics_agree_with_scipy(amounts):
    matrix = dense_correlation(amounts, "binary")
    entries, found = matrix[np.triu_indices(len(matrix), 1)], entry_statistics(matrix)
    assert found["median"] == pytest.approx(np.median(entries))
    assert found["skewness"] == pytest.approx(stats.skew(entries))
    assert found["kurtosis"] == pytest.approx(stats.kurtosis(entries, fisher=False))
    size = len(matrix)
    others = [np.delete(np.delete(matrix, i, 0), i, 1) for i in range(size)]
    means = [other[np.triu_indices(size - 1, 1)].mean() for other in others]
    margin = 1.96 * np.sqrt((size - 1) * np.var(means))
    assert (found["low"], found["high"]) == pytest.approx(
        entries.mean() + np.array([-1, 1]) * margin
    )


@pytest.mark.parametrize("ratio", [0.1, 0.6, 2.5])
def test_the_marchenko_pastur_law_describes_gaussian_noise(ratio):
    noise = np.random.default_rng(0).normal(size=(300, round(300 / ratio)))
    eigenvalues, (lower, upper) = np.linalg.eigvalsh(np.corrcoef(noise)), edges(ratio)
    for start in (lower, (lower + upper) / 2):
        mass = integrate.quad(marchenko_pastur, start, upper, args=(ratio,))[0]
        assert (eigenvalues > start).mean() == pytest.approx(mass, abs=0.015)


@pytest.mark.parametrize("exponent", [1.5, 3])
def test_the_tail_exponent_of_a_pareto_sample_is_found(exponent):
    sizes = 1 + np.random.default_rng(0).pareto(exponent, 40_000)
    assert tail_exponent(sizes) == pytest.approx(exponent, rel=0.06)


def test_heavy_tail_bounds_are_equations_9_and_10():
    amounts = Market(1, density=-3.5).book()
    amounts = amounts[(amounts > 0).sum(axis=1) > 1]
    amounts = amounts[:, amounts.any(axis=0)]
    bounds = analyse_period(rows_of(amounts), "2020").readings["all-borrowers"].bounds
    n, f = amounts.shape
    s = np.abs(stats.zscore(np.log1p(amounts / np.median(amounts[amounts > 0])), axis=1)).max()
    assert s > (n * f) ** 0.25
    assert bounds.largest_entry == pytest.approx((n / f + s**2 / f) * (1 + f / s**2))
    mu = bounds.tail_exponent
    assert bounds.power_tail == pytest.approx(n ** (4 / mu - 1) * (f / n) ** (2 / mu - 1))


def jaccard(rows):
    return np.minimum(rows[:, None], rows).sum(axis=2) / np.maximum(rows[:, None], rows).sum(axis=2)


def test_lenders_overlap_as_in_equations_1_and_3(layer, amounts):
    links = (amounts > 0).astype(int)
    np.testing.assert_allclose(layer.overlap.similarity, jaccard(amounts))
    np.testing.assert_array_equal(layer.overlap.shared_borrowers, links @ links.T)


def test_borrowers_neighbours_are_the_nearest_by_equations_2_and_4(amounts):
    found = similar_borrowers(rows_of(amounts), "2020", [borrower(7)], neighbours=3)
    similarity, links = jaccard(amounts.T)[7], (amounts > 0).astype(int)
    nearest = np.argsort(-similarity)[1:4]
    assert found["neighbour"].tolist() == [borrower(index) for index in nearest]
    np.testing.assert_allclose(found["similarity"], similarity[nearest])
    np.testing.assert_array_equal(found["shared_lenders"], (links.T @ links)[7, nearest])


def test_neighbours_are_stored_for_the_largest_borrowers_on_request(amounts, result):
    assert "2020/total/neighbours" not in result.tables
    stored = run(rows_of(amounts), similar_borrowers=2).tables["2020/total/neighbours"]
    largest = [borrower(index) for index in sorted(np.argsort(-amounts.sum(axis=0))[:2])]
    expected = similar_borrowers(rows_of(amounts), "2020", largest)
    ids = {f"{end}_id": expected[end] for end in ("borrower", "neighbour")}
    pd.testing.assert_frame_equal(stored, expected.assign(**ids))


def test_more_lenders_than_borrowers_works():
    amounts = grouped(lenders=50, borrowers=30)
    assert amounts.shape[0] > amounts.shape[1]
    found = analyse_period(rows_of(amounts), "2020").readings["all-borrowers"]
    expected = np.linalg.eigvalsh(dense_correlation(amounts, "all-borrowers"))[::-1]
    np.testing.assert_allclose(found.spectrum.eigenvalues, expected, atol=1e-10)
    assert len(found.spectrum.inverse_participation()) == amounts.shape[1] - 1
    assert found.significant_modes < 10


def weighted_mean(amounts, typical_loan):
    amounts = amounts[:, amounts.any(axis=0)]
    lending, different = amounts.sum(axis=1), ~np.eye(len(amounts), dtype=bool)
    correlation = np.corrcoef(np.log1p(amounts / typical_loan))
    return np.average(correlation[different], weights=np.outer(lending, lending)[different])


def test_the_weighted_correlation_and_what_it_would_be_without_each_lender():
    amounts = grouped(lenders=9)
    amounts[0] *= 1e4
    reading = read(book_of(amounts), "all-borrowers", 2e4)
    whole = weighted_mean(amounts, 2e4)
    assert weighted_correlation(reading) == pytest.approx(whole)
    without = [weighted_mean(np.delete(amounts, each, 0), 2e4) for each in range(9)]
    np.testing.assert_allclose(removal_effects(reading), whole - np.array(without))


def test_the_ratio_without_one_lender_is_near_that_of_the_smaller_matrix(amounts):
    matrix, lenders = dense_correlation(amounts, "all-borrowers"), np.arange(len(amounts))
    smaller = [np.delete(np.delete(matrix, each, 0), each, 1) for each in lenders]
    expected = np.linalg.eigvalsh(smaller)[:, -5:].sum(axis=1) / (len(matrix) - 1)
    found = decompose(matrix, 12).absorption_without(lenders, 5)
    np.testing.assert_allclose(found, expected, atol=0.02 * np.ptp(expected))
