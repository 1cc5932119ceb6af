"""Everything about one period and layer, and the tables in which it is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.loans.book import LoanBook, largest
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
from monitor.analyses.loans.null import PermutationNull, band, permutation_null
from monitor.analyses.loans.planarity import FilteredGraph, filtered_graph
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.similarity import Overlap, borrower_neighbours, lender_overlap
from monitor.analyses.loans.spec import GRAPHS, LEADING, MAIN, READINGS
from monitor.core.arrays import Floats, Integers
from monitor.errors import TooLittleDataError

Columns = dict[str, Any]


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
    graphs: Mapping[str, FilteredGraph]  # market, both, and group if there are group modes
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
    book: LoanBook  # of the lenders kept
    left_out: pd.DataFrame  # reading, lender, reason
    overlap: Overlap
    readings: Mapping[str, CorrelationStructure]
    unreadable: Mapping[str, str]  # why a reading is missing


def analyse_layer(book: LoanBook, settings: LoanSettings) -> Layer:
    readings, unreadable = {MAIN: read(book, MAIN, settings.typical_loan)}, {}
    kept = readings[MAIN].book
    for name in (name for name in READINGS if name != MAIN):
        try:
            readings[name] = read(kept, name, settings.typical_loan)
        except TooLittleDataError as reason:
            unreadable[name] = str(reason)
    nulls = permutation_null(kept, readings, settings)
    return Layer(
        book=kept,
        left_out=_left_out(book, readings),
        overlap=lender_overlap(kept),
        readings={name: _structure(readings[name], nulls[name], settings) for name in readings},
        unreadable=unreadable,
    )


def _structure(
    reading: LoanReading, null: PermutationNull, settings: LoanSettings
) -> CorrelationStructure:
    correlation, borrowers = reading.correlation(), len(reading.book.borrowers)
    spectrum, bounds = decompose(correlation), analytic_bounds(reading)
    significant = null.significant_modes(spectrum.eigenvalues)
    modes = {
        "significant": significant,
        "above-edge": spectrum.count_above(bounds.upper_edge),
        "above-all-bounds": spectrum.count_above(bounds.highest),
    }[settings.group_modes]
    groups = group_modes(spectrum, modes)
    loadings = spectrum.loadings(groups.start, groups.stop)
    communities = find_communities(loadings, borrowers)
    vectors = spectrum.vectors[:, groups]
    return CorrelationStructure(
        lenders=reading.book.lenders,
        borrowers=borrowers,
        correlation=correlation,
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
    # Rounding restores the ties between lenders with equal books, which then break by name.
    def graph(start: int, stop: int) -> FilteredGraph:
        return filtered_graph(spectrum.part(start, stop).round(10))

    market = graph(0, 1)
    if modes < 2:
        return {"market": market, "both": market}
    return {"market": market, "group": graph(1, modes), "both": graph(0, modes)}


def _left_out(book: LoanBook, readings: Mapping[str, LoanReading]) -> pd.DataFrame:
    reasons = np.where(book.loan_counts < 2, "fewer than two borrowers", "no variance")
    listed, rows = list(zip(book.lenders.tolist(), reasons.tolist(), strict=True)), []
    for name, reading in readings.items():
        kept = set(reading.book.lenders.tolist())
        rows += [(name, lender, reason) for lender, reason in listed if lender not in kept]
    return pd.DataFrame(rows, columns=["reading", "lender", "reason"], dtype="str")


def layer_tables(layer: Layer, settings: LoanSettings) -> dict[str, pd.DataFrame]:
    tables = {
        "lenders": _by_reading(layer, lambda structure: _lenders(structure, settings.hubs)),
        "modes": _by_reading(layer, _modes),
        "edges": _by_reading(layer, _edges),
        "ties": _by_reading(layer, lambda structure: vars(structure.ties)),
        "pairs": _pairs(layer, settings.matrix_lenders),
        "left-out": layer.left_out,
    }
    if settings.similar_borrowers:
        asked = largest(layer.book.amounts.sum(axis=0), settings.similar_borrowers)
        tables["neighbours"] = borrower_neighbours(layer.book, asked, settings.borrower_neighbours)
    return {name: table for name, table in tables.items() if len(table)}


def _by_reading(layer: Layer, columns: Callable[[CorrelationStructure], Columns]) -> pd.DataFrame:
    return pd.DataFrame(
        _stacked("reading", {name: columns(found) for name, found in layer.readings.items()})
    )


def _stacked(key: str, parts: dict[str, Columns]) -> Columns:
    """One set of columns from several, with a first column that says which part a row is from."""
    names = list(next(iter(parts.values())))
    stacked = {key: np.repeat(list(parts), [len(part[names[0]]) for part in parts.values()])}
    return stacked | {
        name: np.concatenate([part[name] for part in parts.values()]) for name in names
    }


def _lenders(structure: CorrelationStructure, hubs: int) -> Columns:
    spectrum, size = structure.spectrum, len(structure.lenders)
    columns: Columns = {"lender": structure.lenders, "community": structure.communities}
    columns |= {f"contribution_{modes}": spectrum.contributions(modes) for modes in (1, LEADING)}
    shown = {f"u{rank + 1}": rank for rank in range(LEADING)}
    shown |= {"u_bulk": spectrum.rank // 2, "u_last": spectrum.rank - 1}
    for name, rank in shown.items():
        columns[name] = spectrum.vectors[:, rank] if rank < spectrum.rank else np.full(size, np.nan)
    for name in GRAPHS:
        graph = structure.graphs.get(name)
        columns[f"{name}_degree"] = graph.degrees if graph else np.zeros(size, dtype=np.int64)
        columns[f"{name}_hub"] = np.isin(np.arange(size), graph.hubs(hubs) if graph else [])
    return columns


def _modes(structure: CorrelationStructure) -> Columns:
    spectrum, null, size = structure.spectrum, structure.null, len(structure.lenders)
    low, median, high = band(null.eigenvalues)
    partial = {"participation": spectrum.inverse_participation()}
    partial |= {"null_low": low, "null_median": median, "null_high": high}
    partial["p_value"] = null.p_values(spectrum.eigenvalues)
    rank = np.arange(1, size + 1)
    return {
        "rank": rank,
        "eigenvalue": spectrum.eigenvalues,
        "significant": rank <= structure.significant_modes,
        **{name: np.append(v, np.full(size - len(v), np.nan)) for name, v in partial.items()},
    }


def _edges(structure: CorrelationStructure) -> Columns:
    names = structure.lenders.to_numpy()
    graphs = {
        name: {
            "lender": names[graph.edges[:, 0]],
            "other": names[graph.edges[:, 1]],
            "weight": graph.weights,
            "in_tree": graph.in_tree,
        }
        for name, graph in structure.graphs.items()
    }
    return _stacked("graph", graphs)


def _pairs(layer: Layer, most: int) -> pd.DataFrame:
    """Every matrix, as a column over the pairs of the largest lenders, themselves included."""
    kept = largest(layer.book.amounts.sum(axis=1), most)
    names, (rows, columns) = layer.book.lenders[kept], np.triu_indices(len(kept))
    table: Columns = {
        "lender": pd.Categorical.from_codes(rows, names),
        "other": pd.Categorical.from_codes(columns, names),
        "similarity": layer.overlap.similarity[kept[rows], kept[columns]].astype(np.float32),
        "shared_borrowers": layer.overlap.shared_borrowers[kept[rows], kept[columns]],
    }
    for reading, structure in layer.readings.items():
        places = structure.lenders.get_indexer(names)
        i, j = places[rows], places[columns]
        for part, matrix in _matrices(structure).items():
            entries = np.where((i < 0) | (j < 0), np.nan, matrix[i, j])
            table[READINGS[reading] + part] = entries.astype(np.float32)
    return pd.DataFrame(table)


def _matrices(structure: CorrelationStructure) -> Columns:
    return {
        "correlation": structure.correlation,
        "market": structure.market_part,
        "group": structure.group_part,
        "without_market": structure.without_market,
        "random": structure.random_part,
    }
