from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse, stats

from monitor.analyses.loans import LoanSettings, null
from monitor.analyses.loans.correlation import drop_flat_lenders, read
from monitor.analyses.loans.null import PermutationNull, Shuffler, band, null_spectra
from monitor.analyses.loans.spec import MAIN, READINGS
from tests.loans.helpers import Market, book_of, dense_correlation


def varying_book(amounts):
    return drop_flat_lenders(book_of(amounts), MAIN)


def nulls_of(book, settings):
    readings = {name: read(book, name, None) for name in READINGS}
    spectra = null_spectra(readings, settings, range(settings.permutations))
    return {name: PermutationNull.of(spectra[name], readings[name]) for name in READINGS}


def reshuffled(book, seed, count):
    shuffler = Shuffler(book, np.random.default_rng(seed))
    amounts = book.amounts.data[shuffler.order]
    for borrowers in shuffler.draws(range(count), amounts):
        entries = (amounts, borrowers, shuffler.starts)
        yield sparse.csr_array(entries, shape=book.amounts.shape).toarray()


def test_a_reshuffled_book_keeps_amounts_and_numbers_of_links():
    book = varying_book(Market(0).book())
    before = book.amounts.toarray()[:, np.argsort(-book.popularity, kind="stable")]
    for after in reshuffled(book, 0, 5):
        np.testing.assert_array_equal(np.sort(after), np.sort(before))
        np.testing.assert_array_equal((after > 0).sum(axis=0), (before > 0).sum(axis=0))
        assert ((after > 0) & (before > 0)).sum() < 0.4 * (before > 0).sum()


def test_popular_borrowers_keep_their_larger_loans():
    links = Market(0).book() > 0
    book = varying_book(links * links.sum(axis=0) * 1.0)
    after = next(reshuffled(book, 0, 1))
    rows, columns = np.nonzero(after)
    assert np.corrcoef(after[rows, columns], (after > 0).sum(axis=0)[columns])[0, 1] > 0.9


def test_every_book_with_the_same_margins_is_as_likely():
    links = np.array([[1, 1, 1, 0, 0], [1, 1, 0, 1, 0], [1, 0, 1, 0, 0], [0, 1, 0, 0, 1.0]])
    choices = product(*(combinations(range(5), int(row.sum())) for row in links))
    margins = Counter(dict(enumerate(links.sum(axis=0))))
    possible = sum(Counter(sum(rows, ())) == margins for rows in choices)
    book = varying_book(links)
    seen = Counter(next(reshuffled(book, seed, 1)).tobytes() for seed in range(1200))
    assert len(seen) == possible
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


@pytest.mark.parametrize("lanczos_from", [800, 0])
def test_null_spectra_are_those_of_the_reshuffled_books(monkeypatch, lanczos_from):
    monkeypatch.setattr(null, "_LANCZOS_FROM", lanczos_from)
    monkeypatch.setattr(null, "_BLOCK", 1500)
    book = varying_book(Market(0, lenders=105, borrowers=200, density=-1.5).book())
    nulls = nulls_of(book, LoanSettings(seed=5, most_modes=10))
    for draw, amounts in enumerate(reshuffled(book, 5, 2)):
        for name in READINGS:
            expected = np.linalg.eigvalsh(dense_correlation(amounts, name))[::-1][:10]
            np.testing.assert_allclose(nulls[name].eigenvalues[draw], expected, rtol=5e-5)
            squares = np.square(dense_correlation(amounts, name)).sum()
            assert nulls[name].sums_of_squares[draw] == pytest.approx(squares, rel=1e-4)


def test_a_lender_that_one_reading_leaves_out_is_left_out_of_its_null():
    amounts = Market(0, lenders=12, borrowers=80, density=-1).book()
    amounts[0] = np.arange(1, 81)
    book = varying_book(amounts)
    found = nulls_of(book, LoanSettings())["binary"]
    others = next(reshuffled(book, 0, 1))[1:]
    expected = np.linalg.eigvalsh(dense_correlation(others[:, others.any(axis=0)], "binary"))
    np.testing.assert_allclose(found.eigenvalues[0], expected[::-1], rtol=5e-5)


def spectrum(leading, width=0.3):
    """Forty eigenvalues that sum to 40: some leading ones, then an even bulk."""
    rest = 40 - len(leading)
    return np.append(leading, (40 - sum(leading)) / rest + np.linspace(width, -width, rest))


@pytest.mark.parametrize(
    ("observed", "modes"),
    [
        (spectrum([3]), 0),
        (spectrum([3.000001]), 0),
        (spectrum([5]), 1),
        (spectrum([5, 3, 2]), 3),
        (spectrum([2.9, 2.5]), 2),
        (spectrum([5, 3], width=0.7), 2),
        (spectrum([3], width=0.7), 0),
    ],
    ids=["noise", "a tie", "market", "and groups", "groups alone", "wide bulk", "that alone"],
)
def test_significant_modes_beat_the_null_and_stand_clear_of_the_bulk(observed, modes):
    draws = np.array([spectrum([3, top], 0.29) for top in np.linspace(1.24, 1.3, 39)])
    found = PermutationNull(
        eigenvalues=draws[:, :30], sums_of_squares=(draws**2).sum(axis=1), lenders=40
    )
    assert found.significant_modes(observed) == modes


@pytest.mark.parametrize(("draws", "expected"), [(39, [1, 20, 39]), (199, [5, 100, 195])])
def test_the_band_leaves_one_fortieth_on_each_side(draws, expected):
    assert band(np.arange(1.0, draws + 1)).tolist() == expected


@pytest.mark.parametrize("seed", range(12))
def test_bisection_finds_lapacks_eigenvalues_even_when_repeated_or_zero(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(random.integers(3, 70), random.integers(3, 90)))
    matrix = np.kron(np.eye(1 + seed % 3), np.corrcoef(rows) if seed else np.eye(5))
    modes = min(len(matrix), 40)
    found = null._leading_eigenvalues(np.triu(matrix).astype(np.float32, order="F"), modes)
    expected = np.linalg.eigvalsh(matrix)[::-1][:modes]
    np.testing.assert_allclose(found, expected, atol=2e-6 * expected[0])
