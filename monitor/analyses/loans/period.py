"""One period in full: the values, tables and notes of each layer.

A period is one task. A large one is split instead into draws of the null and single readings,
which other cores or a cluster can share. The same functions do the work either way.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from monitor.analyses.contract import Table, Tables
from monitor.analyses.loans.book import Directory, LoanBook, largest, number_parties
from monitor.analyses.loans.communities import shared_traits
from monitor.analyses.loans.correlation import LoanReading, read
from monitor.analyses.loans.indicators import LayerRows, add_levels
from monitor.analyses.loans.layer import CorrelationStructure, readings_of, structure_of
from monitor.analyses.loans.null import PermutationNull, band, null_spectra
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.similarity import borrower_neighbours, lender_overlap
from monitor.analyses.loans.spec import GRAPHS, LAYERS, LEADING, MAIN, READINGS
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats
from monitor.errors import TooLittleDataError

SPLIT_FROM = 500_000  # rows
Columns = Any  # a table's columns by name, in a dict or a frame


def period_tables(
    loans: pd.DataFrame, directory: Directory, period: str, settings: LoanSettings
) -> Tables:
    """The task for one period.

    Returns:
        `values`, `notes` without the period's name, and tables named `<layer>/<table>`. For a
        large period only the notes, and in `split` the layers that are left to `null_tables` and
        `reading_tables`.
    """
    notes = _maturity_notes(loans)
    if len(loans) >= SPLIT_FROM:
        maturities = set(loans["maturity"].unique())
        split = [layer for layer in LAYERS if layer in maturities | {"total"}]
        return {"notes": np.array(notes, dtype=str), "split": np.array(split)}
    rows, parts = IndicatorRows("loans"), {}
    for layer, book in number_parties([loans], directory)[0].books().items():
        nulls = null_tables(book, settings, range(settings.permutations))
        for name in READINGS:
            layer_rows = LayerRows(rows, directory, period, layer, name)
            parts[layer, name] = _reading_columns(layer_rows, book, nulls.get(name), settings)
    return join_tables(rows, notes, parts)


def null_tables(book: LoanBook | None, settings: LoanSettings, draws: range) -> Tables:
    """The task for some draws of one layer's null: `null_spectra` of each reading that there is."""
    try:
        return null_spectra(readings_of(book, settings), settings, draws) if book else {}
    except TooLittleDataError:
        return {}


def reading_tables(
    book: LoanBook | None,
    directory: Directory,
    place: tuple[str, str, str],
    spectra: Floats | None,
    settings: LoanSettings,
) -> Tables:
    """The task for one `place`, a period, layer and reading, given all draws of its null."""
    rows = IndicatorRows("loans")
    layer_rows = LayerRows(rows, directory, *place)
    tables_here = _reading_columns(layer_rows, book, spectra, settings) if book else {}
    return {name: pd.DataFrame(columns) for name, columns in tables_here.items()} | {
        "values": rows.frame()
    }


def join_tables(
    rows: IndicatorRows,
    notes: Sequence[str],
    parts: Mapping[tuple[str, str], Mapping[str, Columns]],
) -> Tables:
    """What `period_tables` returns, from the tables of each layer and reading."""
    notes = [
        *notes,
        *(note for part in parts.values() for note in part.get("notes", {"note": []})["note"]),
    ]
    tables: dict[str, Table] = {"values": rows.frame(), "notes": np.array(notes, dtype=str)}
    for layer in LAYERS:
        by_reading = {reading: part for (of, reading), part in parts.items() if of == layer}
        for name in ("lenders", "modes", "edges", "ties", "left-out"):
            if named_parts := {
                reading: part[name] for reading, part in by_reading.items() if name in part
            }:
                columns = _stacked("reading", named_parts)
                if len(columns["reading"]):
                    tables[f"{layer}/{name}"] = pd.DataFrame(columns, copy=False)
                if name == "lenders":
                    tables[f"hubs/{layer}"] = _hubs(columns)
        if pairs := [part["pairs"] for part in by_reading.values() if "pairs" in part]:
            columns = {name: pair[name] for pair in pairs for name in pair}
            tables[f"{layer}/pairs"] = pd.DataFrame(columns, copy=False)
        if "neighbours" in by_reading.get(MAIN, {}):
            tables[f"{layer}/neighbours"] = by_reading[MAIN]["neighbours"]
    return tables


def _stacked(key: str, parts: Mapping[str, Columns]) -> Columns:
    """One set of columns from several, with a first column that says which part a row is from."""
    names = list(next(iter(parts.values())))
    sizes = [len(part[names[0]]) for part in parts.values()]
    return {key: np.repeat(np.array(list(parts), dtype=object), sizes)} | {
        name: np.concatenate([part[name] for part in parts.values()]) for name in names
    }


def _hubs(lenders: Columns) -> np.ndarray:
    """The little that turnover needs of the table of lenders, in a form that is quick to read."""
    texts = [lenders[name].astype(str) for name in ("reading", "id")]
    flags = [lenders[f"{graph}_hub"] for graph in GRAPHS]
    columns = dict(zip(("reading", "id", *GRAPHS), texts + flags, strict=True))
    fields = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(texts + flags, np.dtype(fields)))


def _maturity_notes(loans: pd.DataFrame) -> list[str]:
    known = (loans["maturity"] != "").to_numpy()[loans["amount"].to_numpy() > 0]
    if not len(known):
        return ["There is no loan above zero"]
    if not known.any():
        return ["The loans have no maturities, so there is only the total layer"]
    return [] if known.all() else ["Some loans have no maturity, and count in the total layer only"]


def _reading_columns(
    rows: LayerRows, book: LoanBook, spectra: Floats | None, settings: LoanSettings
) -> dict[str, Columns]:
    """Add one reading's values, and return its share of the layer's tables."""
    try:
        main = read(book, MAIN, settings.typical_loan)
    except TooLittleDataError as reason:
        note = f"The {rows.layer} layer has no figures: {reason}"
        return {"notes": {"note": [note]}} if rows.reading == MAIN else {}
    try:
        reading = main if rows.reading == MAIN else read(main.book, rows.reading, None)
    except TooLittleDataError as reason:
        return {
            "notes": {"note": [f"The {rows.layer} layer has no {rows.reading} reading: {reason}"]}
        }
    assert spectra is not None
    structure = structure_of(reading, PermutationNull.of(spectra, reading), settings)
    add_levels(rows, reading, structure.spectrum)
    for name, part, value in _figures(structure):
        rows.add(name, value, part)
    names = np.array(rows.directory.names(structure.lenders), dtype=object)
    shown = main.book.lenders[largest(main.book.lending, settings.matrix_lenders)]
    tables = {
        "lenders": _lenders(structure, reading, names, rows.directory, settings.hubs),
        "modes": _modes(structure),
        "ties": vars(structure.ties) | _name_columns(rows, "borrower", structure.ties.borrower),
        "left-out": _left_out(rows, book, reading),
        "pairs": _pairs(structure, shown, READINGS[rows.reading]),
    }
    if structure.graphs:
        tables["edges"] = _edges(structure, names)
    if rows.reading == MAIN:
        rows.add_parts("community", structure.lenders, structure.communities)
        rows.add("left_out", len(book.lenders) - len(structure.lenders))
        tables["pairs"] = _add_overlap(rows, main.book, shown) | tables["pairs"]
        if settings.similar_borrowers:
            asked = largest(main.book.amounts.sum(axis=0), settings.similar_borrowers)
            neighbours = borrower_neighbours(main.book, asked, settings.borrower_neighbours)
            for end in ("borrower", "neighbour"):
                neighbours = neighbours.assign(
                    **_name_columns(rows, end, pd.Index(neighbours[end]))
                )
            tables["neighbours"] = neighbours
    if structure.significant_modes == settings.most_modes:
        note = (
            f"All {settings.most_modes} modes tested in the {rows.layer} layer's {rows.reading} "
            "reading are significant; raise most_modes to test more"
        )
        tables["notes"] = {"note": [note]}
    return tables


def _name_columns(rows: LayerRows, column: str, ids: pd.Index) -> Columns:
    """A column of names, and beside it one of their ids."""
    names = np.array(rows.directory.names(ids), dtype=object)
    return {column: names, f"{column}_id": ids.to_numpy(dtype=object)}


def _figures(structure: CorrelationStructure) -> Iterator[tuple[str, str, float]]:
    """An indicator's name, what follows the layer in its subject, and its value."""
    spectrum, null, bounds = structure.spectrum, structure.null, structure.bounds
    yield "lenders", "", len(structure.lenders)
    yield "borrowers", "", structure.borrowers
    yield "communities", "", int(structure.communities.max())
    yield "significant_modes", "", structure.significant_modes
    yield "absorption_significant", "", spectrum.absorption(structure.significant_modes)
    yield "absorption_above_edge", "", spectrum.absorption(spectrum.count_above(bounds.upper_edge))
    yield "market_p_value", "", null.p_values(spectrum.eigenvalues)[0]
    participation, limits = spectrum.inverse_participation(), asdict(bounds)
    yield "participation", "mean", participation.mean()
    yield "tail_exponent", "", limits.pop("tail_exponent")
    by_part: dict[str, Any] = {
        "bound": limits.items(),
        "eigenvalue_share": bounds.shares(spectrum.eigenvalues).items(),
        "participation": enumerate(participation[:LEADING], 1),
        "eigenvalue": enumerate(spectrum.eigenvalues[:LEADING], 1),
        "correlation": entry_statistics(structure.correlation).items(),
        "null_absorption": [
            (f"{modes}/{end}", value)
            for modes in (1, LEADING)
            for end, value in zip(
                ("low", "median", "high"), null.absorption_band(modes), strict=True
            )
        ],
    }
    for name, values in by_part.items():
        yield from ((name, str(part), value) for part, value in values)


def entry_statistics(correlation: Floats) -> dict[str, float]:
    """The mean, its interval, the median and the shape of the entries off the diagonal.

    Pairs that share a lender are not independent, so the 95% interval is a jackknife over lenders.
    Kurtosis is 3 for a Gaussian.
    """
    size, entries = len(correlation), _below_diagonal(correlation)
    mean, spread = entries.mean(), entries.std()
    without_each = (entries.sum() - correlation.sum(axis=0) + 1) / (len(entries) - size + 1)
    margin = 1.96 * np.sqrt((size - 1) * without_each.var())
    statistics = {"mean": mean, "low": mean - margin, "high": mean + margin}
    statistics["median"] = np.median(entries)
    if spread > 1e-9:
        scores = (entries - mean) / spread
        squares = scores**2
        statistics |= {"skewness": (squares * scores).mean(), "kurtosis": (squares**2).mean()}
    return statistics


def _below_diagonal(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[np.tri(len(matrix), k=-1, dtype=bool)])


def _lenders(
    structure: CorrelationStructure,
    reading: LoanReading,
    names: np.ndarray,
    directory: Directory,
    hubs: int,
) -> Columns:
    spectrum, size = structure.spectrum, len(structure.lenders)
    columns: Columns = {"lender": names, "id": structure.lenders.to_numpy(dtype=object)}
    columns |= {"lending": reading.book.lending, "community": structure.communities}
    traits = shared_traits(structure.lenders, structure.communities, structure.ties, directory)
    columns["shared"] = np.array(traits, dtype=object)[structure.communities]
    columns |= {f"contribution_{modes}": spectrum.contributions(modes) for modes in (1, LEADING)}
    shown = {f"u{rank + 1}": rank for rank in range(LEADING)}
    shown |= {"u_bulk": spectrum.rank // 2, "u_last": spectrum.rank - 1}
    for name, rank in shown.items():
        columns[name] = spectrum.vectors[:, rank] if rank < spectrum.rank else np.full(size, np.nan)
    for name in GRAPHS:
        columns[f"{name}_degree"] = np.zeros(size, dtype=np.int64)
        columns[f"{name}_hub"] = np.zeros(size, dtype=bool)
        if graph := structure.graphs.get(name):
            columns[f"{name}_degree"] = graph.degrees
            columns[f"{name}_hub"][graph.hubs(hubs)] = True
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


def _edges(structure: CorrelationStructure, names: np.ndarray) -> Columns:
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


def _left_out(rows: LayerRows, book: LoanBook, reading: LoanReading) -> Columns:
    if len(reading.book.lenders) == len(book.lenders):
        return dict.fromkeys(("lender", "lender_id", "reason"), np.empty(0, dtype=object))
    out = reading.book.lenders.get_indexer(book.lenders) < 0
    reasons = np.where(book.loan_counts[out] < 2, "fewer than two borrowers", "no variance")
    return _name_columns(rows, "lender", book.lenders[out]) | {"reason": reasons.astype(object)}


def _pairs(structure: CorrelationStructure, shown: pd.Index, prefix: str) -> Columns:
    """Each matrix as a column over the pairs of the lenders `shown`, themselves included."""
    places, upper = structure.lenders.get_indexer(shown), ~np.tri(len(shown), k=-1, dtype=bool)
    absent = np.logical_or.outer(places < 0, places < 0)[upper]
    loadings = structure.spectrum.loadings(0, structure.kept_modes)[places]
    whole = structure.correlation[places][:, places][upper]
    market, group = ((part @ part.T)[upper] for part in np.hsplit(loadings, [1]))
    matrices = {"correlation": whole, "market": market, "group": group}
    matrices |= {"without_market": whole - market, "random": whole - market - group}
    return {
        prefix + name: np.where(absent, np.nan, entries).astype(np.float32)
        for name, entries in matrices.items()
    }


def _add_overlap(rows: LayerRows, book: LoanBook, shown: pd.Index) -> Columns:
    """Add the means over all pairs, and return the pairs of `shown` with their own overlap."""
    overlap, names = lender_overlap(book), pd.Index(rows.directory.names(book.lenders))
    rows.add("mean_similarity", _below_diagonal(overlap.similarity).mean())
    rows.add("overlapping_pairs", _below_diagonal(overlap.shared_borrowers > 0).mean())
    places, (first, second) = book.lenders.get_indexer(shown), np.triu_indices(len(shown))
    kind = pd.CategoricalDtype(names[places])
    return {
        "lender": pd.Categorical.from_codes(first, dtype=kind),
        "other": pd.Categorical.from_codes(second, dtype=kind),
        "similarity": overlap.similarity[places[first], places[second]].astype(np.float32),
        "shared_borrowers": overlap.shared_borrowers[places[first], places[second]],
    }
