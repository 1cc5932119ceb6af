"""One reading from those of an archive's members and a workbook's sheets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.alignment import book_in_step, rhythm_of_book
from monitor.sources.cells.table import constant, without_repeats
from monitor.sources.layouts.layout import ReadResult

KEY_COLUMNS = ("scenario", "series", "ticker", "bank", "acquired", "period", "date", "known_from")
MOST_ROWS_REPEATED = 0.5  # Two facilities can be alike by chance. Half of a file cannot.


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
    frame = concatenated(parts)
    origins = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if kind is Kind.LOANS:
        _refuse_copied_sheets(frame, origins, places)
        return frame
    key = [name for name in KEY_COLUMNS if name in frame]
    return without_repeats(frame, key, lambda row: places[origins[row]])


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames end to end. A column that one lacks is NaN there, or "" if it holds text.

    A categorical column stays so, whatever each frame's categories.
    """
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    names = list(dict.fromkeys(name for frame in frames for name in frame))
    coded = {name for frame in frames for name in frame.select_dtypes("category")}
    plain = [frame.drop(columns=list(coded), errors="ignore") for frame in frames]
    whole = pd.concat(plain, ignore_index=True)
    whole = whole.fillna(dict.fromkeys(whole.select_dtypes("str"), ""))
    for name in coded:
        whole[name] = pd.api.types.union_categoricals([_coded(frame, name) for frame in frames])
    return whole[names]


def _coded(frame: pd.DataFrame, name: str) -> "pd.Categorical[Any]":
    coded = pd.Categorical(frame[name]) if name in frame else constant("", len(frame))
    return pd.Categorical.from_codes(coded.codes, coded.categories.astype("str"), validate=False)


def refuse_copied_loans(
    frames: Mapping[str, pd.DataFrame], pairs: Iterable[tuple[str, str]] | None = None
) -> None:
    """Loans that stand together add up, so a copy beside its original would double the book.

    Args:
        frames: Loans, by the name that a message gives each file or sheet.
        pairs: The names to compare. By default, all that share a period.
    """

    @cache
    def distinct_rows(place: str) -> NDArray[np.uint64]:
        return np.unique(pd.util.hash_pandas_object(frames[place], index=False).to_numpy())

    if pairs is None:
        periods = {place: set(frame["period"].unique()) for place, frame in frames.items()}
        pairs = ((a, b) for a, b in combinations(frames, 2) if periods[a] & periods[b])
    for first, second in pairs:
        one, other = distinct_rows(first), distinct_rows(second)
        repeated = len(np.intersect1d(one, other, assume_unique=True))
        if repeated > MOST_ROWS_REPEATED * min(len(one), len(other)):
            raise InputError(
                f"{first} and {second} have {repeated:,} identical loans, which would count twice. "
                "Files that stand together are added up: a correction must replace the file it "
                "corrects."
            )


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
