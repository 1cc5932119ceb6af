"""One reading from those of an archive's members and a workbook's sheets."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.alignment import book_in_step, rhythm_of_book
from monitor.sources.cells.table import without_repeats
from monitor.sources.layouts.layout import ReadResult

KEY_COLUMNS = ("scenario", "series", "ticker", "bank", "acquired", "period", "date", "known_from")


def joined(parts: dict[str, ReadResult], kind: Kind, skipped: list[str]) -> ReadResult:
    """`parts` are named by their place, and `skipped` has a note for each that was not read."""
    if not parts:
        raise InputError("the archive holds no data")
    if len(parts) == 1:
        (part,) = parts.values()
        return replace(part, notes=(*part.notes, *skipped))
    if kind is Kind.LOANS:
        rhythm = rhythm_of_book(list(parts.values()), ())
        parts = {place: book_in_step(part, rhythm) for place, part in parts.items()}
    notes = [f"{place}: {note}" for place, part in parts.items() for note in part.notes]
    days = {part.lone_date for part in parts.values()}
    return ReadResult(
        lone_date=days.pop() if len(days) == 1 else None,
        frame=_one_frame({place: part.frame for place, part in parts.items()}, kind),
        understood=tuple(f"{p}: {line}" for p, part in parts.items() for line in part.understood),
        notes=(*notes, *skipped),
    )


def _one_frame(frames: dict[str, pd.DataFrame], kind: Kind) -> pd.DataFrame:
    places, parts = list(frames), list(frames.values())
    for place, part in frames.items():
        if extra := set(part.columns) ^ set(parts[0].columns):
            raise InputError(f"only one of {places[0]} and {place} has a column {extra.pop()!r}")
    frame = pd.DataFrame({name: _one_column([part[name] for part in parts]) for name in parts[0]})
    origins = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if kind is Kind.LOANS:
        _refuse_copied_sheets(frame, origins, places)
        return frame
    key = [name for name in KEY_COLUMNS if name in frame]
    return without_repeats(frame, key, lambda row: places[origins[row]])


def _one_column(parts: "list[pd.Series]") -> "pd.Series":
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return pd.Series(pd.api.types.union_categoricals(parts))
    return pd.concat(parts, ignore_index=True)


def _refuse_copied_sheets(
    frame: pd.DataFrame, origins: NDArray[np.intp], places: list[str]
) -> None:
    """Loans add up, so a second sheet with the same loans would count them twice."""
    in_sheet = np.array(["sheet '" in place for place in places])[origins]
    loans = frame.drop(columns="amount").assign(origin=origins)[in_sheet].drop_duplicates()
    if (again := loans.duplicated(["period", "lender", "borrower", "maturity"])).any():
        loan = loans[again].iloc[0]
        raise InputError(
            f"{places[loan['origin']]} repeats the loan of {loan['lender']} to {loan['borrower']} "
            f"in {loan['period']} from an earlier sheet: choose one with --sheet"
        )
