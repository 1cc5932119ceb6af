"""The analysis on a plain frame of `period`, `lender`, `borrower`, `amount` and any `maturity`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from monitor.analyses.contract import Request, Result
from monitor.analyses.inputs import Frames
from monitor.analyses.loans.book import Directory, LoanBook, number_parties
from monitor.analyses.loans.layer import Layer, analyse_layer
from monitor.analyses.loans.run import compute
from monitor.analyses.loans.settings import LoanSettings
from monitor.analyses.loans.similarity import borrower_neighbours
from monitor.errors import InputError, TooLittleDataError
from monitor.kinds import COLUMNS, Kind

_PERIOD = r"[1-9]\d{3}(?:Q[1-4]|-0[1-9]|-1[0-2])?"


def analyse(
    loans: pd.DataFrame, settings: LoanSettings | None = None, entities: pd.DataFrame | None = None
) -> Result:
    """Analyse all periods, as a refresh does (Luu, "Portfolio Correlations in ... Japan").

    Args:
        loans: The columns `period` (2016, 2007Q4 or 2021-12), `lender`, `borrower`, `amount` in
            any one currency, and optionally `maturity` (short, long or empty).
        settings: By default those of an empty `[loans]`.
        entities: The column `id`, and any of `name`, `alias`, `parent` and `country`.

    Returns:
        The indicator values, the tables named `<period>/<layer>/<table>`, and notes.

    Raises:
        InputError: For a missing column or a bad cell, which it names.
        TooLittleDataError: If no period has three lenders that can be correlated.
    """
    rows = _usable_rows(loans)
    inputs = Frames({Kind.LOANS: rows, Kind.ENTITIES: _entities(entities)})
    result = compute(Request(dataset="", inputs=inputs, settings=settings or LoanSettings()))
    if empty := len(loans) - len(rows):
        return replace(result, notes=(*result.notes, f"Rows with no amount left out: {empty:,}."))
    return result


def analyse_period(
    loans: pd.DataFrame, period: str, layer: str = "total", settings: LoanSettings | None = None
) -> Layer:
    """One period and layer, with every matrix and eigenvector whole.

    Args:
        loans: As for `analyse`.
        period: Its label.
        layer: `total`, `short` or `long`.
        settings: As for `analyse`.

    Returns:
        The lenders' overlap, and in `readings` each reading's correlations, spectrum and graphs.
    """
    return analyse_layer(_book(loans, period, layer), settings or LoanSettings())


def similar_borrowers(
    loans: pd.DataFrame,
    period: str,
    borrowers: Sequence[str] | None = None,
    *,
    layer: str = "total",
    neighbours: int = 10,
) -> pd.DataFrame:
    """Borrowers' nearest neighbours by generalised Jaccard similarity (Luu, equations 2 and 4).

    Args:
        loans: As for `analyse`.
        period: Its label.
        borrowers: Those whose neighbours are wanted; by default all.
        layer: `total`, `short` or `long`.
        neighbours: How many to give for each.

    Returns:
        The columns `borrower`, `neighbour`, `similarity` (0 to 1) and `shared_lenders`.
    """
    book = _book(loans, period, layer)
    names = pd.Index(list(borrowers), dtype="str") if borrowers else book.borrowers
    places = book.borrowers.get_indexer(names)
    if (places < 0).any():
        raise InputError(f"{names[places < 0][0]!r} has no {layer} loans in {period}.")
    return borrower_neighbours(book, places, neighbours)


def _book(loans: pd.DataFrame, period: str, layer: str) -> LoanBook:
    rows = _usable_rows(loans)
    books = number_parties([rows[rows["period"] == str(period)]], Directory())[0].books()
    if layer not in books:
        raise TooLittleDataError(f"There are no {layer} loans in {period}.")
    return books[layer]


def _entities(entities: pd.DataFrame | None) -> pd.DataFrame:
    given = pd.DataFrame(columns=["id"]) if entities is None else entities
    if "id" not in given:
        raise InputError("The entities have no column named id.")
    return given.reindex(columns=COLUMNS[Kind.ENTITIES]).astype("str").fillna("")


def _usable_rows(loans: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an amount, in the columns that the analysis takes."""
    loans = loans if "maturity" in loans else loans.assign(maturity="")
    if missing := [name for name in COLUMNS[Kind.LOANS] if name not in loans]:
        raise InputError(f"The loans have no column named {' or '.join(missing)}.")
    loans = loans[loans["amount"].notna() & (loans["amount"] != "")]
    amounts = pd.to_numeric(loans["amount"], errors="coerce").astype("float64")
    _refuse(loans["amount"], ~np.isfinite(amounts), "is not a number")
    _refuse(loans["amount"], amounts < 0, "is negative")
    text = loans[["period", "lender", "borrower", "maturity"]].astype("str").fillna("")
    for name in ("lender", "borrower"):
        _refuse(text[name], text[name] == "", "is empty")
    unlike = ~text["period"].str.fullmatch(_PERIOD)
    _refuse(text["period"], unlike, "is not like 2016, 2007Q4 or 2021-12")
    _refuse(text["maturity"], ~text["maturity"].isin(["", "short", "long"]), "is not short or long")
    return text.assign(amount=amounts.to_numpy())


def _refuse(column: pd.Series, wrong: np.ndarray | pd.Series, cause: str) -> None:
    if wrong.any():
        row, value = next(iter(column[np.asarray(wrong)].items()))
        raise InputError(f"Row {row} of the loans: the {column.name} '{value}' {cause}.")
