"""Everything about one period and layer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from monitor.analyses.loans.book import LoanBook
from monitor.analyses.loans.communities import (
    TyingBorrowers,
    find_communities,
    group_modes,
    tying_borrowers,
)
from monitor.analyses.loans.correlation import (
    EigenvalueBounds,
    LoanReading,
    LoanSpectrum,
    analytic_bounds,
    decompose,
    read,
)
from monitor.analyses.loans.null import PermutationNull, null_spectra
from monitor.analyses.loans.planarity import FilteredGraph, filtered_graph
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.similarity import Overlap, lender_overlap
from monitor.analyses.loans.spec import GRAPHS, MAIN, READINGS
from monitor.core.arrays import Floats, Integers
from monitor.errors import TooLittleDataError


@dataclass(frozen=True, kw_only=True)
class CorrelationStructure:
    """One reading's correlations. Arrays follow `lenders`."""

    lenders: pd.Index
    borrowers: int
    correlation: Floats
    spectrum: LoanSpectrum
    bounds: EigenvalueBounds
    null: PermutationNull
    significant_modes: int
    kept_modes: int  # the market and group parts together hold this many
    graphs: Mapping[str, FilteredGraph]  # market, group and both; none with under two modes
    communities: Integers
    ties: TyingBorrowers

    @property
    def market_part(self) -> Floats:
        return self.spectrum.part(0, 1)

    @property
    def group_part(self) -> Floats:
        return self.spectrum.part(1, self.kept_modes)

    @property
    def without_market(self) -> Floats:
        """The first filtered matrix (equation 16)."""
        return self.correlation - self.market_part

    @property
    def random_part(self) -> Floats:
        """The second filtered matrix (equation 19)."""
        return self.without_market - self.group_part


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One period and layer. A reading in which too few lenders vary is absent."""

    book: LoanBook  # of the lenders kept
    overlap: Overlap
    readings: Mapping[str, CorrelationStructure]


def analyse_layer(book: LoanBook, settings: LoanSettings) -> Layer:
    """Every reading of a book, with its matrices whole."""
    readings = readings_of(book, settings)
    spectra = null_spectra(readings, settings, range(settings.permutations))
    structures = {
        name: structure_of(reading, PermutationNull.of(spectra[name], reading), settings)
        for name, reading in readings.items()
    }
    kept = readings[MAIN].book
    return Layer(book=kept, overlap=lender_overlap(kept), readings=structures)


def readings_of(book: LoanBook, settings: LoanSettings) -> dict[str, LoanReading]:
    """The main reading, and those of the others that can be made of its lenders."""
    readings = {MAIN: read(book, MAIN, settings.typical_loan)}
    for name in (name for name in READINGS if name != MAIN):
        with suppress(TooLittleDataError):
            readings[name] = read(readings[MAIN].book, name, None)
    return readings


def structure_of(
    reading: LoanReading, null: PermutationNull, settings: LoanSettings
) -> CorrelationStructure:
    """A reading's spectrum, and the graphs and communities of the modes that beat its null."""
    borrowers = len(reading.book.borrowers)
    spectrum, bounds = decompose(reading.correlation), analytic_bounds(reading)
    significant = null.significant_modes(spectrum.eigenvalues)
    modes = {
        "significant": significant,
        "above-edge": spectrum.count_above(bounds.upper_edge),
        "above-all-bounds": spectrum.count_above(bounds.highest),
    }[settings.group_modes]
    groups = group_modes(spectrum, modes)
    communities = find_communities(spectrum.loadings(groups.start, groups.stop), borrowers)
    vectors = spectrum.vectors[:, groups]
    return CorrelationStructure(
        lenders=reading.book.lenders,
        borrowers=borrowers,
        correlation=reading.correlation,
        spectrum=spectrum,
        bounds=bounds,
        null=null,
        significant_modes=significant,
        kept_modes=max(modes, 1),
        graphs=_graphs(spectrum, modes),
        communities=communities,
        ties=tying_borrowers(reading, vectors, communities, settings.named_borrowers),
    )


def _graphs(spectrum: LoanSpectrum, modes: int) -> dict[str, FilteredGraph]:
    """One mode ties every lender to the same few, so its links say nothing of who is like whom."""
    if modes < 2:
        return {}
    spans = dict(zip(GRAPHS, [(0, 1), (1, modes), (0, modes)], strict=True))
    # Rounding restores the ties between lenders with equal books, which then break by name.
    return {name: filtered_graph(spectrum.part(*span).round(10)) for name, span in spans.items()}
