"""One period in full: the values, tables and notes of each layer."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from monitor.analyses.contract import Table, Tables
from monitor.analyses.loans.book import layers
from monitor.analyses.loans.indicators import absorption_rows, part_rows, values_of
from monitor.analyses.loans.layer import CorrelationStructure, Layer, analyse_layer, layer_tables
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.spec import LEADING, MAIN, READINGS
from monitor.analyses.values import Row
from monitor.core.arrays import Floats
from monitor.errors import TooLittleDataError

# An indicator's name, what follows the layer in its subject, and its value.
Figure = tuple[str, str, float]


def layer_rows(name: str, period: str, layer: Layer) -> Iterator[Row]:
    def rows(prefix: str, figures: Iterator[Figure]) -> Iterator[Row]:
        for indicator, part, value in figures:
            yield prefix + indicator, f"{name}/{part}" if part else name, period, value, ""

    for reading, structure in layer.readings.items():
        yield from absorption_rows(reading, name, period, structure.spectrum, structure.lenders)
        for figures in (_significance, _analytic, _shape):
            yield from rows(READINGS[reading], figures(structure))
    yield from rows(READINGS[MAIN], _overlap(layer))
    communities = pd.Series(layer.readings[MAIN].communities, index=layer.book.lenders)
    yield from part_rows("community", name, period, communities)


def _significance(structure: CorrelationStructure) -> Iterator[Figure]:
    spectrum, null = structure.spectrum, structure.null
    yield "significant_modes", "", structure.significant_modes
    yield "absorption_significant", "", spectrum.absorption(structure.significant_modes)
    yield "market_p_value", "", null.p_values(spectrum.eigenvalues)[0]
    for modes in (1, LEADING):
        for place, value in zip(
            ("low", "median", "high"), null.absorption_band(modes), strict=True
        ):
            yield "null_absorption", f"{modes}/{place}", value


def _analytic(structure: CorrelationStructure) -> Iterator[Figure]:
    spectrum, bounds = structure.spectrum, structure.bounds
    yield "absorption_above_edge", "", spectrum.absorption(spectrum.count_above(bounds.upper_edge))
    limits = asdict(bounds)
    yield "tail_exponent", "", limits.pop("tail_exponent")
    for name, value in limits.items():
        yield "bound", name, value
    for name, value in bounds.shares(spectrum.eigenvalues).items():
        yield "eigenvalue_share", name, value


def _shape(structure: CorrelationStructure) -> Iterator[Figure]:
    yield "lenders", "", len(structure.lenders)
    yield "borrowers", "", structure.borrowers
    yield "communities", "", int(structure.communities.max())
    participation = structure.spectrum.inverse_participation()
    yield "participation", "mean", participation.mean()
    for rank, value in enumerate(participation[:LEADING], 1):
        yield "participation", str(rank), value
    for rank, value in enumerate(structure.spectrum.eigenvalues[:LEADING], 1):
        yield "eigenvalue", str(rank), value
    for name, value in entry_statistics(structure.correlation).items():
        yield "correlation", name, value


def entry_statistics(correlation: Floats) -> dict[str, float]:
    """Of the entries off the diagonal. Kurtosis is 3 for a Gaussian.

    Pairs that share a lender are not independent, so the 95% interval is a jackknife over lenders.
    """
    size, entries = len(correlation), _pairs(correlation)
    mean, spread = entries.mean(), entries.std()
    without_each = (entries.sum() - correlation.sum(axis=0) + 1) / (len(entries) - size + 1)
    margin = 1.96 * np.sqrt((size - 1) * without_each.var())
    found = {"mean": mean, "low": mean - margin, "high": mean + margin}
    found["median"] = np.median(entries)
    if spread > 1e-9:
        scores = (entries - mean) / spread
        squares = scores**2
        found |= {"skewness": (squares * scores).mean(), "kurtosis": (squares**2).mean()}
    return found


def _overlap(layer: Layer) -> Iterator[Figure]:
    yield "left_out", "", int((layer.left_out["reading"] == MAIN).sum())
    yield "mean_similarity", "", _pairs(layer.overlap.similarity).mean()
    yield "overlapping_pairs", "", _pairs(layer.overlap.shared_borrowers > 0).mean()


def _pairs(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[np.tri(len(matrix), k=-1, dtype=bool)])


def period_tables(loans: pd.DataFrame, period: str, settings: LoanSettings) -> Tables:
    """`values`, `notes` without the period's name, and tables named "<layer>/<table>"."""
    rows: list[Row] = []
    tables: dict[str, Table] = {}
    notes = list(_maturity_notes(loans))
    for name, book in layers(loans).items():
        try:
            layer = analyse_layer(book, settings)
        except TooLittleDataError as reason:
            notes.append(f"The {name} layer has no figures: {reason}")
            continue
        rows += layer_rows(name, period, layer)
        tables |= {f"{name}/{key}": table for key, table in layer_tables(layer, settings).items()}
        notes += _layer_notes(name, layer, settings)
        del layer  # its matrices would otherwise stay while the next layer's are made
    return tables | {
        "values": values_of(rows),
        "notes": pd.DataFrame({"note": notes}, dtype="str"),
    }


def _maturity_notes(loans: pd.DataFrame) -> Iterator[str]:
    known = loans["maturity"].isin(["short", "long"])[loans["amount"] > 0]
    if known.empty:
        yield "There is no loan above zero"
    elif not known.any():
        yield "The loans have no maturities, so there is only the total layer"
    elif not known.all():
        yield "Some loans have no maturity, and count in the total layer only"


def _layer_notes(name: str, layer: Layer, settings: LoanSettings) -> Iterator[str]:
    for reading, reason in layer.unreadable.items():
        yield f"The {name} layer has no {reading} reading: {reason}"
    for reading, structure in layer.readings.items():
        if structure.significant_modes == settings.most_modes:
            yield (
                f"All {settings.most_modes} modes tested in the {name} layer's {reading} reading "
                "are significant; raise most_modes to test more"
            )
