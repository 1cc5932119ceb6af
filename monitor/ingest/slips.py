"""Telling a slip from news: a lost digit, a wrong unit, a flipped sign, swapped columns.

Each check looks for the mark that one such mistake leaves, and not for a large change as such,
since large changes are what the monitor is for. It is given an update and what is in force, and
returns the rows to hold, each with its reason. docs/loads.md gives the rates on real data.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from monitor.core.arrays import Floats
from monitor.ingest.filing_slips import (
    ANOTHER_UNIT,
    FEWEST_BANKS,
    MOST_NOTED,
    SURELY_ANOTHER_UNIT,
    Reasons,
    check_filings,
    check_left_out,
    factor,
    times,
)
from monitor.kinds import Kind
from monitor.sources.joining import concatenated
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS, loans, prices
from monitor.store.recording import Screening, Update
from monitor.store.statements import InForce

ByName = Mapping[str, Observation]  # one series by period, or one period's books by lender

LEAP = 8  # a factor, in a series or in returns
FEWEST_OVERLAPPING = 3  # periods of a series
STEADY_VALUES, STEADY_RANGE = 12, 1.5  # so many values in a row, within this factor
FEWEST_LOANS = 5  # that show one lender's unit
FEWEST_DAYS = 20  # of returns
LEAST_AGREEMENT = 0.3  # the share of days on which two returns have one sign, less the others'


@dataclass
class Screen:
    """The checks of one load against what is known."""

    known: InForce
    holding: bool = True
    comparing: bool = False  # also say how the coverage compares with the period before
    _impossible: Reasons = field(default_factory=dict)

    def __call__(self, update: Update) -> Screening:
        check = _CHECKS.get(update.load.kind)
        held, notes = check(update, self.known) if check else Screening()
        comparison = _compare_coverage(update, self.known) if self.comparing else ()
        return Screening(
            {**held, **self._impossible} if self.holding else {}, [*notes, *comparison]
        )

    def with_left_out(self, frame: pd.DataFrame, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """A file's filings, with those that do not add up because of a slip. These are held.

        Left out, such a bank would vanish from the figures with no more than a note.
        """
        if left_out is None or left_out.empty or not self.holding or not self.known.periods:
            return frame
        rows, reasons = check_left_out(left_out, self.known)
        self._impossible |= reasons
        return concatenated([frame, rows])


def _grouped(rows: Iterable[Observation], *, by_period: bool) -> dict[str, dict[str, Observation]]:
    """By period and then subject, or by subject and then period."""
    groups: dict[str, dict[str, Observation]] = defaultdict(dict)
    for each in rows:
        outer, inner = each.key[::-1] if by_period else each.key
        groups[outer][inner] = each
    return groups


def _note_on_history(doubts: Sequence[str]) -> list[str]:
    if not doubts:
        return []
    more = [f"And {len(doubts) - MOST_NOTED:,} more."] if len(doubts) > MOST_NOTED else []
    return [" ".join(["A first load holds nothing, so check:", *doubts[:MOST_NOTED], *more])]


# Series


def _check_series(update: Update, known: InForce) -> Screening:
    """Hold a series whose sign or unit is not the stored one's, and values that leap."""
    names = {each.subject for each in update.changed}
    stated = _grouped(update.stated.values(), by_period=False)
    stored = _grouped(known.during(("0", "9999-12-31"), names), by_period=False)
    held, doubts = Reasons(), list[str]()
    for name in sorted(names):
        new, old = stated[name], stored[name]
        if reason := _other_convention(new, old):
            held |= {(name, period): f"{name}: {reason}" for period in new}
            continue
        leaps = {(name, period): f"{name}, {period}: {why}" for period, why in _leaps(new, old)}
        if old:
            held |= leaps
        else:
            doubts += list(leaps.values())[:1]
    return Screening(held, _note_on_history(doubts))


def _other_convention(new: ByName, old: ByName) -> str | None:
    """Why the periods that both have show the new values to have another sign or unit."""
    pairs = [(new[period].value, old[period].value) for period in sorted(new.keys() & old.keys())]
    if not (pairs := [pair for pair in pairs if all(pair)]):
        return None
    now, was = np.array(pairs, float).T
    where = f"in {len(now):,} period{'s' if len(now) > 1 else ''} already stored"
    if len(now) < FEWEST_OVERLAPPING and (now != -was).any():
        return None
    ratio = float(np.median(np.abs(now / was)))
    if np.abs(now / ratio + was).sum() < 0.5 * np.abs(now / ratio - was).sum():
        return f"{where}, its values have the opposite sign."
    if not 1 / LEAP < ratio < LEAP:
        return f"{where}, its values are typically {times(ratio)} those in force."
    return None


def _leaps(new: ByName, old: ByName) -> Iterator[tuple[str, str]]:
    """The changed values that lie a digit or more from a level at which the series was steady."""
    whole = sorted({**old, **new}.values(), key=lambda each: each.period)
    if len(whole) <= STEADY_VALUES:
        return
    values = np.array([each.value for each in whole], float)
    recent = np.lib.stride_tricks.sliding_window_view(values[:-1], STEADY_VALUES)
    low, high = recent.min(axis=1), recent.max(axis=1)
    levels = np.where((low > 0) & (high < STEADY_RANGE * low), high, np.nan)
    for place in np.flatnonzero(factor(values[STEADY_VALUES:], levels) > LEAP):
        away = factor(values, levels[place]) > LEAP
        for later in range(place + STEADY_VALUES, len(whole)):
            if not away[later] or old.get(period := whole[later].period) == whole[later]:
                break
            yield period, f"{values[later]:,g}, after values of about {levels[place]:,g}."


# Loans


def _check_loans(update: Update, known: InForce) -> Screening:
    """Hold the books that have lender and borrower swapped, or are in another unit."""
    by_period = _grouped(update.changed, by_period=True)
    if not known.periods:
        pairs = pairwise(by_period[period] for period in sorted(by_period))
        doubts = (reason for old, new in pairs for reason in _book_slips(new, old).values())
        return Screening(notes=_note_on_history(list(dict.fromkeys(doubts))))

    def books_of(period: str) -> ByName:
        return {each.subject: each for each in known.during((period, period))}

    held, revised = Reasons(), _grouped(update.stored.values(), by_period=True)
    for period, books in by_period.items():
        place, others = bisect_left(known.periods, period), set(known.periods) - {period}
        neighbour = known.periods[place - 1] if place else min(others, default=None)
        if period not in known.periods:
            held |= _book_slips(books, books_of(neighbour or period))
            continue
        old = revised[period] if books.keys() <= revised[period].keys() else books_of(period)
        if (found := _book_slips(books, old)) and neighbour:
            # A revision that brings books into line with their neighbours mends a slip.
            beside = books_of(neighbour)
            if _book_slips(old, beside) and not _book_slips(books, beside):
                continue
        held |= found
    return Screening(held)


def _book_slips(new: ByName, old: ByName) -> Reasons:
    """One period's books against another's, or against those that they revise."""
    if not new or not old:
        return {}
    period, then = (next(iter(books.values())).period for books in (new, old))
    when = "as stored" if then == period else f"in {then}"
    if _are_swapped(new, old):
        reason = f"lender and borrower seem swapped, since most borrowers were lenders {when}"
        return {book.key: f"{period}: {reason}." for book in new.values()}
    # The mean loan, and not the total, since a file may hold only part of a book.
    ratios = {name: _mean_loan(new[name]) / _mean_loan(old[name]) for name in new if name in old}
    if len(ratios) >= FEWEST_BANKS:
        ratio = float(np.median(list(ratios.values())))
        if not 1 / ANOTHER_UNIT < ratio < ANOTHER_UNIT:
            reason = f"the unit seems wrong, since loans are typically {times(ratio)} their size"
            return {book.key: f"{period}: {reason} {when}." for book in new.values()}
    return {
        (name, period): f"{name}, {period}: its loans average {times(ratio)} their size {when}."
        for name, ratio in ratios.items()
        if max(ratio, 1 / ratio) > SURELY_ANOTHER_UNIT
        and min(loans.count_of(new[name]), loans.count_of(old[name])) >= FEWEST_LOANS
    }


def _are_swapped(new: ByName, old: ByName) -> bool:
    """Most of the lenders are strangers, and most of the borrowers were lenders."""
    if 2 * len(new.keys() - old.keys()) <= len(new):
        return False
    borrowers = set(loans.unpack(list(new.values()))["borrower"].cat.categories)
    return 2 * len(borrowers & old.keys()) > len(borrowers)


def _mean_loan(book: Observation) -> float:
    return (book.value or 0.0) / loans.count_of(book)


# Prices


def _check_prices(update: Update, known: InForce) -> Screening:
    """Hold a ticker whose returns are not the stored ones, on the days that both have."""
    if not known.statements.all:
        return Screening()
    revising, reasons = (each for each in update.changed if each.key in update.stored), {}
    for ticker, years in _grouped(revising, by_period=False).items():
        pairs = [prices.common_days(update.stored[each.key], each) for each in years.values()]
        old, new = (np.concatenate([pair[side]["log_return"] for pair in pairs]) for side in (0, 1))
        if reason := _other_returns(new, old):
            reasons[ticker] = f"{ticker}: on days already stored, its returns {reason}."
    held = {key: reasons[key[0]] for key in update.stated if key[0] in reasons}
    loaded = [each for each in update.changed if each.key not in held]
    return Screening(held, _note_on_missing_returns(loaded, update, known))


def _other_returns(new: Floats, old: Floats) -> str | None:
    """By medians and signs, so that mending one bad price is no slip."""
    moved = np.nan_to_num(new * old) != 0
    if moved.sum() < FEWEST_DAYS:
        return None
    new, old = new[moved], old[moved]
    if np.mean(np.sign(new) * np.sign(old)) < LEAST_AGREEMENT:
        return "are unrelated to those in force, as another ticker's would be"
    if not 1 / LEAP < (ratio := float(np.median(np.abs(new / old)))) < LEAP:
        return f"are typically {times(ratio)} those in force"
    return None


def _note_on_missing_returns(
    loaded: Sequence[Observation], update: Update, known: InForce
) -> list[str]:
    """On the days of an update that get no return, though their ticker had prices before."""
    packing = PACKINGS[Kind.PRICES]
    lacking = [each for each in loaded if np.isnan(prices.days_of(each)["log_return"]).any()]
    if not lacking:
        return []
    first = packing.unpack(lacking)["date"].min()
    # A ticker's first days of a year follow a close of the year before.
    opening = {ticker for ticker, _ in update.stated.keys() - update.stored.keys()}
    last_year = str(first.year - 1)
    whole = {each.key: each for each in known.during((last_year, last_year), opening)}
    whole |= update.stored
    priced_before = {ticker for ticker, _ in whole}
    for each in lacking:
        whole[each.key] = packing.combined([whole.get(each.key, each), each])
    days = packing.unpack([whole[key] for key in sorted(whole) if key[0] in priced_before])
    gaps = days[days["log_return"].isna() & days.duplicated("ticker") & (days["date"] >= first)]
    if gaps.empty:
        return []
    last = gaps.loc[gaps["date"].idxmax()]
    count = "1 return is" if len(gaps) == 1 else f"{len(gaps):,} returns are"
    return [
        f"{count} missing (the latest: {last['ticker']} on {last['date']:%Y-%m-%d}), since no "
        "price is loaded for the trading day before."
    ]


_CHECKS: dict[Kind, Callable[[Update, InForce], Screening]] = {
    Kind.BALANCE_SHEETS: check_filings,
    Kind.SERIES: _check_series,
    Kind.LOANS: _check_loans,
    Kind.PRICES: _check_prices,
}

# Coverage

_SIZES = {
    Kind.BALANCE_SHEETS: "{count:,} banks with total assets of {total:,.0f} thousand",
    Kind.LOANS: "{count:,} lenders with loans of {total:,.0f}",
    Kind.PRICES: "{count:,} tickers",
}


def _compare_coverage(update: Update, known: InForce) -> list[str]:
    """How the load's last period would compare with the period before it."""
    kind, packing = update.load.kind, PACKINGS[update.load.kind]
    stated = {
        each.removesuffix(prices.CLOSE) for f in update.load.files for each in f.stated.periods
    }
    if kind not in _SIZES or not stated:
        return []
    last, stored = max(stated), (each.removesuffix(prices.CLOSE) for each in known.periods)
    before = max((each for each in (*stated, *stored) if each < last), default=last)
    rows = {each.key: each for each in known.during((before, last))}
    for key, each in update.stated.items():
        if key[1] >= packing.period_of(before):
            rows[key] = packing.combined([rows.get(key, each), each]) if packing.layered else each
    covered = packing.coverage(None, [each for each in rows.values() if each.digest is not None])
    names: dict[str, set[str]] = defaultdict(set)
    for name, period in covered:
        names[period.removesuffix(prices.CLOSE)].add(name)

    def size(period: str) -> str:
        values = (rows[name, packing.period_of(period)].value for name in names[period])
        return _SIZES[kind].format(count=len(names[period]), total=sum(filter(None, values)))

    if before == last:
        return [f"Coverage: {last} would have {size(last)}."]
    gone, come = len(names[before] - names[last]), len(names[last] - names[before])
    return [
        f"Coverage: {last} would have {size(last)}, against {size(before)} in {before} "
        f"({gone:,} missing, {come:,} new)."
    ]
