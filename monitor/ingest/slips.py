"""Telling a slip from news: a lost digit, a wrong unit, a flipped sign, swapped columns.

Each check looks for the mark that one such mistake leaves, and not for a large change as such,
since large changes are what the monitor is for. It is given an update and what is in force, and
returns the rows to hold, each with its reason. docs/loads.md gives the rates on real data.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
import pandas as pd

from monitor.core.arrays import Floats
from monitor.core.unconfirmed import unconfirmed_leap
from monitor.core.words import counted, first_lines
from monitor.ingest.filing_slips import (
    MOST_NOTED,
    check_filings,
    check_left_out,
    factor,
    grave_news,
)
from monitor.ingest.period_slips import (
    NEARLY_ALL,
    PeriodCheck,
    PeriodRules,
    Reasons,
    Rows,
    grouped,
    times,
)
from monitor.kinds import Kind
from monitor.sources.joining import concatenated
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS, loans, prices
from monitor.store.statements import InForce
from monitor.store.updates import NewFile, Replaces, Screening, Update

LEAP = 8  # a factor, in a series or in returns
FEWEST_OVERLAPPING = 3  # periods of a series
STEADY_VALUES, STEADY_RANGE = 12, 1.5  # so many values in a row, within this factor
FEWEST_DROPPED, MOST_DROPPED = 3, 0.25  # rows, and their share of a file or of one period
FEWEST_LOANS, LENDERS_UNIT = 5, 500  # so many loans show one lender's unit, by this factor
SHARED_LOANS = 0.25  # a file that has more of its loans in the stored books is no further part
FEWEST_DAYS = FEWEST_TICKERS = 5
SAME_RETURN = 0.25  # the part by which two vendors' returns may differ
# How far the typical close may stray from the market's move: at once, and by the root of the days.
STRAY_AT_ONCE, STRAY_DAILY = 0.08, 0.02
_RETURN = ("log_return", "rounding")


@dataclass
class Screen:
    """The checks of one load against what is known."""

    known: InForce
    holding: bool = True
    comparing: bool = False  # also say how the coverage compares with the period before
    _impossible: Reasons = field(default_factory=dict)

    def check(self, update: Update) -> Screening:
        """Find the rows of an update that look like slips."""
        kind, held, notes = update.load.kind, Reasons(), list[str]()
        if check := _CHECKS.get(kind):
            slips, doubts = check(update, self.known)
            for file in update.load.files:
                held |= _check_dropped_rows(file, self.known)
            held, notes = {**held, **slips, **self._impossible}, list(doubts)
        if not self.holding:
            held = {}
        if held and kind is Kind.BALANCE_SHEETS and self.known.periods:
            notes[:0] = grave_news((row for row in update.changed if row.key in held), self.known)
        if self.comparing:
            notes += _compare_coverage(update, self.known)
        return Screening(held, notes)

    def with_left_out(self, frame: pd.DataFrame, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """A file's filings, with those that do not add up because of a slip. These are held.

        Left out, such a bank would vanish from the figures with no more than a note.
        """
        if left_out is None or left_out.empty or not self.holding or not self.known.periods:
            return frame
        rows, reasons = check_left_out(left_out, self.known)
        self._impossible |= reasons
        return concatenated([frame, rows])


def _check_dropped_rows(file: NewFile, known: InForce) -> Reasons:
    """Hold a whole file that is saved again with much less than it had, in all or in one period."""
    if not file.lineage or file.replaces is not Replaces.FROM_ITS_FIRST_PERIOD or not file.stated:
        return {}
    had, first = dict[str, int](), file.stated.span[0]
    for version, ended in known.statements.counting(known.moment).items():
        if version.lineage == file.lineage and version.last_period >= first:
            is_holding = version.is_holding(known.moment)
            counts = (version.stated - version.held if is_holding else version.stated).counts()
            had |= {p: n for p, n in counts.items() if first <= p < (ended.first or "9999")}
    labels = sorted(period for period in had if not period.endswith(prices.CLOSE))
    counts = file.stated.counts()
    was, now = (np.array([side.get(p, 0) for p in labels], int) for side in (had, counts))
    was[1:] = np.minimum(was[1:], np.maximum(was[:-1], now[1:]))  # an overfull period was wrong
    places = zip(
        ["in all", *(f"for {p}" for p in labels)], [was.sum(), *was], [now.sum(), *now], strict=True
    )
    for place, before, after in places:
        if before - after >= max(FEWEST_DROPPED, MOST_DROPPED * before):
            reason = f"The file has {after:,} rows {place}, where its last version had {before:,}."
            period_of = PACKINGS[file.kind].period_of
            return {(subject, period_of(period)): reason for subject, period in file.stated}
    return {}


def _note_on_history(doubts: Sequence[str]) -> list[str]:
    if not doubts:
        return []
    return [" ".join(["A first load holds nothing, so check:", *first_lines(doubts, MOST_NOTED)])]


# Series


def _check_series(update: Update, known: InForce) -> Screening:
    """Hold a series whose sign or unit is not the stored one's, and values that leap."""
    names = {row.subject for row in update.changed}
    stated = grouped(update.stated.values(), by_period=False)
    stored = grouped(known.during(("0", "9999-12-31"), names), by_period=False)
    held, doubts, news = Reasons(), list[str](), list[str]()
    for name in sorted(names):
        new, old = stated[name], stored[name]
        if reason := _other_convention(new, old):
            held |= {(name, period): f"{name}: {reason}" for period in new}
        elif leaps := {(name, p): f"{name}, {p}: {why}" for p, why in _leaps(new, old)}:
            if old:
                held |= leaps
                news.append(unconfirmed_leap(*max(leaps), leaps[max(leaps)]))
            else:
                doubts.append(leaps[min(leaps)])
    return Screening(held, [*news, *_note_on_history(doubts)])


def _other_convention(new: Rows, old: Rows) -> str | None:
    """Why the periods that both have show the new values to have another sign, unit or date."""
    pairs = [(new[period].value, old[period].value) for period in sorted(new.keys() & old.keys())]
    if not (pairs := [pair for pair in pairs if all(pair)]):
        return None
    now, was = np.array(pairs, float).T
    where = f"in {counted(len(now), 'period')} already stored"
    if len(now) < FEWEST_OVERLAPPING and (now != -was).any():
        return None
    shifted = max(np.sum(now[1:] == was[:-1]), np.sum(now[:-1] == was[1:]))
    if shifted > max(NEARLY_ALL * (len(now) - 1), FEWEST_OVERLAPPING, 2 * np.sum(now == was)):
        return f"{where}, its values are those of the period before or after."
    ratio = float(np.median(np.abs(now / was)))
    if np.abs(now / ratio + was).sum() < 0.5 * np.abs(now / ratio - was).sum():
        return f"{where}, its values have the opposite sign."
    if not 1 / LEAP < ratio < LEAP:
        return f"{where}, its values are typically {times(ratio)} those in force."
    return None


def _leaps(new: Rows, old: Rows) -> Iterator[tuple[str, str]]:
    """The changed values that lie a digit or more from a level at which the series was steady."""
    whole = sorted({**old, **new}.values(), key=attrgetter("period"))
    if len(whole) <= STEADY_VALUES:
        return
    values = np.array([row.value for row in whole], float)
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
    """Hold the periods that are wrong as a whole, and single books in another unit."""
    rules = PeriodRules(
        size_name="loans",
        size_of=_mean_loan,  # and not the total, since a file may hold only part of a book
        periods_back=1,
        swapped_columns=_swapped_parties,
        single_slips=_books_in_another_unit,
        is_restatement=_share_loans,
    )
    slips = PeriodCheck(update, known, rules).slips()
    if known.periods:
        return Screening(slips)
    return Screening(notes=_note_on_history(list(dict.fromkeys(slips.values()))))


def _books_in_another_unit(new: Rows, old: Rows) -> Reasons:
    reasons = {}
    for name, book in ((name, book) for name, book in new.items() if name in old):
        ratio = _mean_loan(book) / _mean_loan(old[name])
        fewest = min(loans.count_of(book), loans.count_of(old[name]))
        if max(ratio, 1 / ratio) > LENDERS_UNIT and fewest >= FEWEST_LOANS:
            change = f"its loans average {times(ratio)} what they did"
            reasons[book.key] = f"{name}, {book.period}: {change}."
    return reasons


def _swapped_parties(new: Rows, old: Rows) -> str | None:
    """Says whether most of the lenders are strangers, and most of the borrowers were lenders."""
    if 2 * len(new.keys() - old.keys()) > len(new):
        borrowers = set(loans.unpack(list(new.values()))["borrower"].unique())
        if 2 * len(borrowers & old.keys()) > len(borrowers):
            return "lender and borrower seem swapped, since most borrowers were lenders."
    return None


def _share_loans(new: Rows, old: Rows) -> bool:
    """Whether many new loans have the lender, borrower and maturity of an old one."""
    now, was = (loans.unpack(list(books.values())).drop(columns="amount") for books in (new, old))
    return len(now.merge(was)) > SHARED_LOANS * len(now)


def _mean_loan(book: Observation) -> float:
    return (book.value or 0.0) / loans.count_of(book)


# Prices


def _check_prices(update: Update, known: InForce) -> Screening:
    """Hold a ticker whose returns are not the stored ones, and all if the closes do not follow."""
    if not known.statements.all:
        return Screening()
    revising, reasons = (year for year in update.changed if year.key in update.stored), {}
    for ticker, years in grouped(revising, by_period=False).items():
        pairs = [prices.common_days(update.stored[year.key], year) for year in years.values()]
        old, new = (
            {name: np.concatenate([pair[side][name] for pair in pairs]) for name in _RETURN}
            for side in (0, 1)
        )
        if reason := _other_returns(new, old):
            reasons[ticker] = f"{ticker}: on days already stored, its returns {reason}."
    if reason := _stray_closes(update, known):
        reasons = {ticker: reason for ticker, _ in update.stated} | reasons
    held = {key: reasons[key[0]] for key in update.stated if key[0] in reasons}
    loaded = [year for year in update.changed if year.key not in held]
    return Screening(held, _note_on_missing_returns(loaded, update, known))


def _other_returns(new: dict[str, Floats], old: dict[str, Floats]) -> str | None:
    """Says how most of a ticker's returns differ. Mending one bad price changes only two."""
    moved = np.nan_to_num(new["log_return"] * old["log_return"]) != 0
    if moved.sum() < FEWEST_DAYS:
        return None
    ratios = new["log_return"][moved] / old["log_return"][moved]
    if not 1 / LEAP < (ratio := float(np.median(np.abs(ratios)))) < LEAP:
        return f"are typically {times(ratio)} those in force"
    if np.mean(prices.differ(new, old)[moved] & (np.abs(ratios - 1) > SAME_RETURN)) > 0.5:
        return "are not those in force, as another ticker's or another day's would not be"
    return None


def _stray_closes(update: Update, known: InForce) -> str | None:
    """Says whether most first or last closes are too far from the last stored ones.

    A crash moves prices together. Only a slip scatters them, or moves them by a digit.
    """
    files = sorted(known.statements.counting(known.moment), key=attrgetter("last_period"))
    trusted = (f for f in reversed(files) if not f.is_holding(known.moment) or f.stated - f.held)
    year = next((file.last_period[:4] for file in trusted), "")
    unread = {ticker for ticker, _ in update.stated if (ticker, year) not in update.stored}
    stored = [*known.during((year, year), unread), *update.stored.values()]
    old = _closes([row for row in stored if row.period == year])
    new = _closes(sorted(update.changed))
    if len(tickers := sorted(new.keys() & old.keys())) < FEWEST_TICKERS:
        return None
    last = np.array([old[ticker][-1] for ticker in tickers])
    for end in (0, -1):
        closes = np.array([new[ticker][end] for ticker in tickers])
        moves = np.log(closes["close"] / last["close"])
        drift = STRAY_DAILY * np.sqrt(np.abs(closes["date"] - last["date"]))
        allowed = STRAY_AT_ONCE + drift * (1 + 4 / np.sqrt(len(tickers)))  # a few stray by chance
        if np.mean(np.abs(moves - np.median(moves)) > allowed) > 0.5:
            return "Most closes are far from the last stored ones, as if columns were shifted."
        if np.mean(np.abs(moves) > np.log(LEAP) + allowed) > 0.5:
            return f"The closes are typically {times(np.exp(np.median(moves)))} the stored ones."
    return None


def _closes(years: Sequence[Observation]) -> dict[str, list[np.void]]:
    """By ticker, the days whose close is kept."""
    closes = defaultdict(list)
    for year in (year for year in years if year.label == prices.WITH_CLOSES):
        days = prices.days_of(year)
        closes[year.subject].extend(days[~np.isnan(days["close"])][[0, -1]])
    return closes


def _note_on_missing_returns(
    loaded: Sequence[Observation], update: Update, known: InForce
) -> list[str]:
    """On the days of an update that get no return, though their ticker had prices before."""
    packing = PACKINGS[Kind.PRICES]
    lacking = [row for row in loaded if np.isnan(prices.days_of(row)["log_return"]).any()]
    if not lacking:
        return []
    first = packing.unpack(lacking)["date"].min()
    # A ticker's first days of a year follow a close of the year before.
    opening = {ticker for ticker, _ in update.stated.keys() - update.stored.keys()}
    last_year = str(first.year - 1)
    whole = {row.key: row for row in known.during((last_year, last_year), opening)}
    whole |= update.stored
    priced_before = {ticker for ticker, _ in whole}
    for row in lacking:
        whole[row.key] = packing.combined([whole.get(row.key, row), row])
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
        period.removesuffix(prices.CLOSE) for f in update.load.files for period in f.stated.periods
    }
    if kind not in _SIZES or not stated:
        return []
    last, stored = max(stated), (period.removesuffix(prices.CLOSE) for period in known.periods)
    before = max((period for period in (*stated, *stored) if period < last), default=last)
    rows = {row.key: row for row in known.during((before, last))}
    for key, row in update.stated.items():
        if key[1] >= packing.period_of(before):
            rows[key] = packing.combined([rows.get(key, row), row]) if packing.layered else row
    covered = packing.coverage(None, [row for row in rows.values() if row.digest is not None])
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
