"""Joining what stands together: an archive's members, a workbook's sheets, a folder's files.

A file of one date cannot show what that date stands for, so it is aligned with the others first.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core.notes import Note, Topic, on_topic
from monitor.core.periods import containing, last_day, months_in
from monitor.errors import InputError
from monitor.kinds import Kind
from monitor.sources.cells.dates import (
    ENOUGH_DATES,
    FREQUENCIES,
    ends_month,
    longest_period,
    month_numbers,
    month_step,
    months_to_boundary,
    starts_month,
)
from monitor.sources.cells.table import constant, without_repeats
from monitor.sources.layouts import ReadResult
from monitor.sources.proposals import UndeclaredError, either

KEY_COLUMNS = (
    *("scenario", "series", "ticker", "bank", "acquired", "id", "alias"),
    *("period", "date", "known_from"),
)
MOST_ROWS_REPEATED = 0.5  # Two facilities can be alike by chance. Half of a file cannot.


class Place(NamedTuple):
    member: str  # of an archive
    sheet: str

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.member, self.sheet and f"sheet {self.sheet!r}")))


def join_parts(parts: dict[Place, ReadResult], kind: Kind, skipped: list[str]) -> ReadResult:
    """One result from the parts of a file. `skipped` has a note for each that was not read."""
    if not parts:
        raise InputError("the archive holds no data")
    if len(parts) == 1:
        (part,) = parts.values()
        return replace(part, notes=(*part.notes, *skipped))
    if kind is Kind.LOANS:
        frequency = book_frequency(list(parts.values()), ())
        parts = {place: aligned_book(part, frequency) for place, part in parts.items()}
        parts = _without_copies(parts, skipped)
    try:
        frame = _one_frame({str(place): part.frame for place, part in parts.items()}, kind)
    except InputError as error:
        raise among_sheets(error, parts) from None
    counted = [name for p in parts.values() for name in p.frame.attrs.get("counted_answers", ())]
    frame.attrs = {"counted_answers": tuple(counted)} if counted else {}
    days = {part.lone_date for part in parts.values()}
    left_out = [part.left_out for part in parts.values() if part.left_out is not None]
    return ReadResult(
        frame=frame,
        understood=tuple(f"{p}: {line}" for p, part in parts.items() for line in part.understood),
        notes=(
            *(Note.of(note).placed(str(p)) for p, part in parts.items() for note in part.notes),
            *skipped,
        ),
        lone_date=days.pop() if len(days) == 1 else None,
        named_after_file=any(part.named_after_file for part in parts.values()),
        left_out=concatenated(left_out) if left_out else None,
        unread={title: cells for part in parts.values() for title, cells in part.unread.items()},
        dated_on_firsts=all(part.dated_on_firsts for part in parts.values()),
        never_given=frozenset.intersection(*(part.never_given for part in parts.values())),
    )


def among_sheets(error: InputError, places: Collection[Place]) -> InputError:
    """An error that may come of reading all of a workbook's sheets, with the choice of one."""
    sheets = dict.fromkeys(place.sheet for place in places)
    if not sheets or not all(sheets) or isinstance(error, UndeclaredError):
        return error
    likeliest = sorted(sheets, key=lambda name: "vol" in name.lower())[:3]  # Volumes are no prices.
    return UndeclaredError(str(error), *either("sheet", *likeliest))


def _one_frame(frames: dict[str, pd.DataFrame], kind: Kind) -> pd.DataFrame:
    places, parts = list(frames), list(frames.values())
    for place, part in frames.items():
        if extra := (set(part.columns) ^ set(parts[0].columns)) & set(KEY_COLUMNS):
            raise InputError(f"only one of {places[0]} and {place} has a column {extra.pop()!r}")
    frame = concatenated(parts)
    if kind is Kind.LOANS:
        return frame
    origins = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    key = [name for name in KEY_COLUMNS if name in frame]
    if kind is Kind.PRICES:
        # A file's first day has no return, and two downloads may adjust a close differently.
        frame = frame.sort_values("log_return", key=pd.isna, kind="stable")
        again = frame.duplicated(key)
        same = frame["log_return"].isna() | frame.round({"log_return": 9}).duplicated(
            [*key, "log_return"]
        )
        frame = frame[~(again & same)].sort_index()
    return without_repeats(frame, key, lambda row: places[origins[row]])


def _without_copies(parts: dict[Place, ReadResult], notes: list[str]) -> dict[Place, ReadResult]:
    """Pass over an exact copy of a part, and refuse a near one, since loans add up."""
    kept: dict[Place, ReadResult] = {}
    for place, part in parts.items():
        same = (
            p for p, k in kept.items() if p.member != place.member and k.frame.equals(part.frame)
        )
        if original := next(same, None):
            notes.append(f"left out {place}, which is a copy of {original}")
        else:
            kept[place] = part
    for member in {place.member for place in kept if place.sheet}:
        sheets = {place: part.frame for place, part in kept.items() if place.member == member}
        # In one workbook, a loan on a second sheet is a draft or a summary, whatever its amount.
        if later := _first_to_repeat(sheets):
            raise among_sheets(InputError(f"{later} repeats loans of an earlier sheet"), sheets)
    refuse_copied_loans({str(place): part.frame for place, part in kept.items()})
    if later := _first_to_repeat({place: part.frame for place, part in kept.items()}):
        notes.append(f"{later} has loans that an earlier file has too: their amounts are added up")
    return kept


def _first_to_repeat(frames: dict[Place, pd.DataFrame]) -> Place | None:
    loans = [frame.drop(columns="amount").drop_duplicates() for frame in frames.values()]
    if not (again := concatenated(loans).duplicated()).any():
        return None
    return list(frames)[np.searchsorted(np.cumsum([*map(len, loans)]), again.argmax(), "right")]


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
        whole[name] = pd.api.types.union_categoricals(
            [_as_categorical(frame, name) for frame in frames]
        )
    return whole[names]


def _as_categorical(frame: pd.DataFrame, name: str) -> "pd.Categorical[Any]":
    coded = pd.Categorical(frame[name]) if name in frame else constant("", len(frame))
    return pd.Categorical.from_codes(coded.codes, coded.categories.astype("str"), validate=False)


def refuse_copied_loans(frames: Mapping[str, pd.DataFrame]) -> None:
    """Raise if two frames share many loans: they add up, so a copy would double the book.

    Args:
        frames: Loans, by the name that a message gives each file or sheet.
    """

    @cache
    def distinct_rows(place: str) -> NDArray[np.uint64]:
        return np.unique(pd.util.hash_pandas_object(frames[place], index=False).to_numpy())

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


class BookFrequency(NamedTuple):
    months: int  # in one period
    closing_month: int = 12  # of some period, such as March for Japan's fiscal years


def book_frequency(
    results: Sequence[ReadResult], loaded_periods: Collection[str]
) -> BookFrequency | None:
    """The length of a book's periods, by its loaded periods and its new files.

    It is None if there is only one lone date to go by.
    """
    stated = [result.frame["period"] for result in results if not result.lone_date]
    if periods := {*loaded_periods, *(period for column in stated for period in column.unique())}:
        return BookFrequency(months_in(max(sorted(periods), key=last_day)))
    days = sorted({result.lone_date for result in results if result.lone_date})
    if len(days) < 2:
        return None
    months = longest_period(month_step(np.array(days, "datetime64[D]")))
    return BookFrequency(months or 1, months_to_boundary(days[0]))


def aligned_book(result: ReadResult, frequency: BookFrequency | None) -> ReadResult:
    """Give a file of one date the periods of its book: 2024-12-31 is December in a monthly one."""
    if not (day := result.lone_date) or frequency is None:
        return result
    if (months_to_boundary(day) - frequency.closing_month) % frequency.months:
        raise InputError(
            f"its date, {day}, ends no period of this {FREQUENCIES[frequency.months]} book: say "
            "what the book's dates stand for with --frequency"
        )
    label = containing(day, frequency.months)
    frame = result.frame.assign(period=result.frame["period"].cat.rename_categories([label]))
    notes = _without_guess(result.notes)
    understood = (*result.understood, f"period: {label}, in step with the rest of the book")
    return replace(result, frame=frame, notes=notes, understood=understood)


def aligned_series(result: ReadResult, loaded: pd.DataFrame) -> ReadResult:
    """Key a series' lone 2024-09-30 as the quarter or month that `loaded` has for that series."""
    frame, notes = result.frame.copy(), result.notes
    for name, rows in frame.groupby("series", observed=True):
        days = np.unique(rows["period"].to_numpy("datetime64[D]"))
        if len(days) > 1 or not ends_month(days).all():
            continue
        known = np.unique(loaded.loc[loaded["series"] == name, "period"].to_numpy("datetime64[D]"))
        if len(known) >= ENOUGH_DATES and starts_month(known).all():
            months = longest_period(int(np.gcd.reduce(month_numbers(known))))
            if (month := int(month_numbers(days)[0]) + 1) % months == 0:
                frame.loc[rows.index, "period"] = np.datetime64(month - months, "M")
                notes = _without_guess(notes, str(name))
    return replace(result, frame=frame, notes=notes)


def _without_guess(notes: Sequence[str], series: str | None = None) -> tuple[str, ...]:
    """The notes, less the guess at a lone date: that of one series, or else that of a book."""
    guesses = [n for n in on_topic(notes, Topic.LONE_DATE) if n.figures.get("series") == series]
    return tuple(note for note in notes if note not in guesses)
