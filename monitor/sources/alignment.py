"""What a lone date stands for. Its own file cannot show that, but the rest of the data can."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from monitor.core.periods import containing, last_day, months_in
from monitor.errors import InputError
from monitor.sources.cells.dates import (
    ENOUGH_DATES,
    FREQUENCIES,
    LONE_DATE,
    ends_month,
    longest_period,
    month_numbers,
    month_step,
    months_to_boundary,
    starts_month,
)
from monitor.sources.layouts.layout import ReadResult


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
    notes = tuple(note for note in result.notes if LONE_DATE not in note)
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
                notes = tuple(note for note in notes if not note.startswith(f"{name} {LONE_DATE}"))
    return replace(result, frame=frame, notes=notes)


rhythm_of_book, book_in_step, series_in_step = book_frequency, aligned_book, aligned_series
