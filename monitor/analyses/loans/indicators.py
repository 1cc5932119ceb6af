"""The signals: how alike books are in each period, and the change on an earlier period."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.loans import change
from monitor.analyses.loans.book import FEWEST_LENDERS, Directory, LoanBook, number_parties
from monitor.analyses.loans.change import AbsorptionChange
from monitor.analyses.loans.correlation import (
    LoanReading,
    LoanSpectrum,
    decompose,
    read,
    removal_effects,
    weighted_correlation,
    weighted_parts,
)
from monitor.analyses.loans.spec import (
    LEADING,
    MAIN,
    RATIOS,
    READINGS,
)
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Floats, Integers
from monitor.errors import TooLittleDataError

Books = tuple[LoanBook, LoanBook]  # the earlier and the later


@dataclass(frozen=True)
class LayerRows:
    """Adds the values of one period, layer and reading under their names and subjects."""

    rows: IndicatorRows
    directory: Directory
    period: str
    layer: str
    reading: str = MAIN

    def add(self, name: str, value: float, part: str = "", label: str = "") -> None:
        subject = f"{self.layer}/{part}" if part else self.layer
        self.rows.add(READINGS[self.reading] + name, subject, self.period, value, label)

    def add_parts(self, name: str, ids: pd.Index, values: Floats | Integers) -> None:
        """A value for each lender or borrower, labelled with its name."""
        subjects = [f"{self.layer}/{party}" for party in ids.tolist()]
        indicator, names = READINGS[self.reading] + name, self.directory.names(ids)
        self.rows.add_many(indicator, subjects, self.period, values.tolist(), names)

    def add_basis(self, name: str, ids: pd.Index, parts: Floats) -> None:
        self.rows.add_basis(name, self.layer, self.period, ids, parts)


def levels(
    loans: pd.DataFrame, directory: Directory, period: str, typical_loan: float | None
) -> Tables:
    """The task for one period's signals, which need neither the null nor the graphs."""
    rows = IndicatorRows("loans")
    for layer, book in number_parties([loans], directory)[0].books().items():
        with suppress(TooLittleDataError):
            reading = read(book, MAIN, typical_loan)
            layer_rows = LayerRows(rows, directory, period, layer)
            add_levels(layer_rows, reading, decompose(reading.correlation))
    return {"values": rows.frame()}


def add_levels(rows: LayerRows, reading: LoanReading, spectrum: LoanSpectrum) -> None:
    """Add a reading's absorption ratios and, for the main one, its weighted correlation."""
    lenders = reading.book.lenders
    for modes in RATIOS:
        rows.add(f"absorption_{modes}", spectrum.absorption(modes))
    rows.add_parts("contribution", lenders, spectrum.contributions(LEADING))
    if rows.reading != MAIN:
        return
    rows.add("weighted_correlation", weighted_correlation(reading))
    rows.add_parts("weighted_contribution", lenders, parts := weighted_parts(reading))
    rows.add_basis("weighted_correlation", lenders, parts)
    rows.add_basis("absorption_5", lenders, spectrum.contributions(LEADING))
    effects = removal_effects(reading).round(12)
    named = change.foremost(effects)
    rows.add_parts("fingerprint", lenders, reading.book.fingerprints.to_numpy())
    rows.add_parts("weighted_lenders_behind", lenders[named], effects[named])


def changes(
    before: pd.DataFrame,
    after: pd.DataFrame,
    directory: Directory,
    since: str,
    period: str,
    typical_loan: float | None,
    named_borrowers: int,
) -> Tables:
    """The task for the like-for-like changes from the period `since`, in each layer and reading."""
    rows, label = IndicatorRows("loans"), f"since {since}"
    both = number_parties([before, after], directory)
    borrowers = both[0].borrowers
    whole = [replace(side, borrowers=pd.Index(np.arange(len(borrowers)))) for side in both]
    covered = change.under_one_coverage(*whole)
    old, new = (side.books() for side in whole)
    is_cut = any(cut is not uncut for cut, uncut in zip(covered, whole, strict=True))
    old_cut, new_cut = (side.books() for side in covered) if is_cut else (old, new)
    for layer in (layer for layer in new if layer in old):
        layer_rows = LayerRows(rows, directory, period, layer)
        try:
            if not (layer in old_cut and layer in new_cut):
                raise TooLittleDataError
            main = _main_change((old_cut[layer], new_cut[layer]), typical_loan)
        except TooLittleDataError:
            reason = f"fewer than {FEWEST_LENDERS} lenders can be compared with {since}"
            layer_rows.add("no_comparison", np.nan, label=reason)
            continue
        main = replace(main, unchanged=change.unchanged_lenders(old[layer], new[layer]))
        lent = old[layer].lending
        missing = lent[~old[layer].lenders.isin(new[layer].lenders)].sum() / lent.sum()
        layer_rows.add("missing_lending", missing, label=label)
        layer_rows.add("reported_lending", 1 - missing, label=label)
        layer_rows.add("change_score", main.score, label=label)
        _add_signals(layer_rows, main, label, borrowers, named_borrowers)
        _add_readings(layer_rows, main, (old[layer], new[layer]), label, typical_loan)
    return {"values": rows.frame()}


def _main_change(books: Books, typical_loan: float | None) -> AbsorptionChange:
    main_change = AbsorptionChange.between(*books, MAIN, typical_loan)
    common = (main_change.old.book, main_change.new.book)
    if change.is_resized(*common, main_change.size):
        return AbsorptionChange.between(*change.on_common_borrowers(*common), MAIN, typical_loan)
    return main_change


def _add_signals(
    rows: LayerRows, main: AbsorptionChange, label: str, borrowers: pd.Index, count: int
) -> None:
    rows.add("clear_change", main.clear_size, label=label)
    rows.add("weighted_clear_change", main.clear_weighted_size, label=label)
    rows.add_basis("like_for_like_change", main.new.book.lenders, main.by_lender)
    named, through = main.lenders_behind, main.borrowers_behind(count)
    rows.add_parts("lenders_behind", main.new.book.lenders[named], main.by_lender[named])
    rows.add_parts("borrowers_behind", borrowers[through.index.to_numpy()], through.to_numpy())


def _add_readings(
    rows: LayerRows, main: AbsorptionChange, whole: Books, label: str, typical_loan: float | None
) -> None:
    """Add each reading's change on the loans that `main` compares, and on the `whole` books."""
    compared, whole = (main.old.book, main.new.book), change.on_common_lenders(*whole, MAIN)
    is_cut = any(a.amounts.sum() != b.amounts.sum() for a, b in zip(compared, whole, strict=True))
    for name in READINGS:
        with suppress(TooLittleDataError):
            its_change = (
                main if name == MAIN else AbsorptionChange.between(*compared, name, typical_loan)
            )
            uncut = AbsorptionChange.between(*whole, name, typical_loan) if is_cut else its_change
            of_reading = replace(rows, reading=name)
            of_reading.add("compared_modes", its_change.modes)
            of_reading.add("like_for_like_change", its_change.size, label=label)
            of_reading.add("like_for_like_change_1", its_change.size_in(1), label=label)
            of_reading.add("like_for_like_error", its_change.error, label=label)
            of_reading.add(
                "coverage_effect", uncut.size_in(its_change.modes) - its_change.size, label=label
            )
            of_reading.add_parts(
                "contribution_change", its_change.new.book.lenders, its_change.by_lender
            )
