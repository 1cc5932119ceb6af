"""The signals: each period's absorption ratios, and their change on an earlier period."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.loans.book import LoanBook, layers
from monitor.analyses.loans.change import AbsorptionChange, like_for_like, on_common_lenders
from monitor.analyses.loans.correlation import LoanSpectrum, decompose, read
from monitor.analyses.loans.spec import LEADING, MAIN, RATIOS, READINGS
from monitor.analyses.values import IndicatorRows, Row
from monitor.errors import TooLittleDataError


def levels(loans: pd.DataFrame, period: str, typical_loan: float | None) -> Tables:
    """The main reading's ratios and contributions, without the null or the graphs."""
    rows: list[Row] = []
    for layer, book in layers(loans).items():
        with suppress(TooLittleDataError):
            reading = read(book, MAIN, typical_loan)
            spectrum = decompose(reading.correlation())
            rows += absorption_rows(MAIN, layer, period, spectrum, reading.book.lenders)
    return {"values": values_of(rows)}


def absorption_rows(
    reading: str, layer: str, period: str, spectrum: LoanSpectrum, lenders: pd.Index
) -> Iterator[Row]:
    prefix = READINGS[reading]
    for modes in RATIOS:
        yield f"{prefix}absorption_{modes}", layer, period, spectrum.absorption(modes), ""
    parts = pd.Series(spectrum.contributions(LEADING), index=lenders)
    yield from part_rows(f"{prefix}contribution", layer, period, parts)


def part_rows(indicator: str, layer: str, period: str, parts: pd.Series) -> Iterator[Row]:
    for name, value in zip(parts.index.tolist(), parts.tolist(), strict=True):
        yield indicator, f"{layer}/{name}", period, value, name


def changes(
    before: pd.DataFrame,
    after: pd.DataFrame,
    since: str,
    period: str,
    typical_loan: float | None,
    named: int,
) -> Tables:
    """Like-for-like changes in each layer and reading that has enough common lenders."""
    rows: list[Row] = []
    old, new = layers(before), layers(after)
    for layer in (layer for layer in new if layer in old):
        for reading, change in _each_reading(old[layer], new[layer], typical_loan):
            rows += _change_rows(reading, layer, period, f"since {since}", change)
            if reading == MAIN:
                rows += _alert_rows(layer, period, f"since {since}", change, named)
    return {"values": values_of(rows)}


def _each_reading(
    before: LoanBook, after: LoanBook, typical_loan: float | None
) -> Iterator[tuple[str, AbsorptionChange]]:
    with suppress(TooLittleDataError):
        common = on_common_lenders(before, after, MAIN)
        for reading in READINGS:
            with suppress(TooLittleDataError):
                yield reading, like_for_like(*common, reading, typical_loan)


def _change_rows(
    reading: str, layer: str, period: str, span: str, change: AbsorptionChange
) -> Iterator[Row]:
    prefix = READINGS[reading]
    yield f"{prefix}like_for_like_change", layer, period, change.size, span
    yield f"{prefix}like_for_like_change_1", layer, period, change.size_of_e1, span
    yield f"{prefix}like_for_like_error", layer, period, change.error, span
    yield from part_rows(f"{prefix}contribution_change", layer, period, change.by_lender)


def _alert_rows(
    layer: str, period: str, span: str, change: AbsorptionChange, count: int
) -> Iterator[Row]:
    yield "clear_change", layer, period, change.size if change.is_clear else 0.0, span
    yield from part_rows("lenders_behind", layer, period, change.lenders_behind())
    yield from part_rows("borrowers_behind", layer, period, change.borrowers_behind(count))


def values_of(found: Iterable[Row]) -> pd.DataFrame:
    rows = IndicatorRows("loans")
    for row in found:
        rows.add(*row)
    return rows.frame()
