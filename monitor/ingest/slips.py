"""Telling a slip from news: a lost digit, a wrong unit, a flipped sign, swapped columns.

Each check looks for the mark that one such mistake leaves, and not for a large change as such,
since large changes are what the monitor is for. docs/loads.md gives the rates on real data.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core import periods
from monitor.core.arrays import Flags, Floats, Integers
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, ITEMS, Kind
from monitor.sources.joining import concatenated
from monitor.store.observations import Key, Observation
from monitor.store.packing import PACKINGS, loans, prices
from monitor.store.recording import Screening, Update
from monitor.store.statements import InForce

Reasons = dict[Key, str]
Names = NDArray[np.object_]

ANOTHER_UNIT = 100  # a factor: thousands for millions, give or take real growth


@dataclass
class Screen:
    """The checks of one load against what is known."""

    known: InForce
    holding: bool = True
    comparing: bool = False  # also say how the coverage compares with the period before
    _impossible: Reasons = field(default_factory=dict)

    def __call__(self, update: Update) -> Screening:
        kind = update.load.kind
        held, notes = _CHECKS[kind](update, self.known) if kind in _CHECKS else Screening()
        comparison = list(_coverage(update, self.known)) if self.comparing else []
        return Screening(
            {**held, **self._impossible} if self.holding else {}, [*notes, *comparison]
        )

    def with_left_out(self, frame: pd.DataFrame, left_out: pd.DataFrame | None) -> pd.DataFrame:
        """A file's filings, with those that do not add up because of a slip. These are held.

        Left out, such a bank would vanish from the figures with no more than a note.
        """
        if left_out is None or not self.holding or not self.known.periods:
            return frame
        left_out = left_out.astype({"bank": "str", "period": "str"})
        last = self.known.periods[-1]
        left_out = left_out.assign(
            against=left_out["period"].where(left_out["period"] < last, last)
        )
        if left_out.empty:
            return frame
        span = left_out["against"].min(), left_out["against"].max()
        stored = _filings(self.known.during(span, set(left_out["bank"])))
        rows, before = _paired(left_out, stored, "against")
        reasons = _described(rows, before, _slipped(rows, before))
        self._impossible |= reasons
        is_slip = [key in reasons for key in zip(rows["bank"], rows["period"], strict=True)]
        return concatenated([frame, rows[is_slip].drop(columns="against")])


def _changed(update: Update) -> list[Observation]:
    known = update.known
    return [
        each
        for key, each in update.stated.items()
        if each.digest is not None and (key not in known or known[key].digest != each.digest)
    ]


def _factor(new: Floats, old: Floats) -> Floats:
    """How many times the larger is the smaller; NaN unless both are positive."""
    low, high = np.minimum(new, old), np.maximum(new, old)
    return high / np.where(low > 0, low, np.nan)


def _times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 1 else f"1/{1 / ratio:,.0f} of"


# Filings

# A lost or doubled digit is a factor of ten, give or take the quarter's real change.
DIGIT_FACTORS = 6.5, 16
ASSET_FACTORS = 3, 30  # since liquid assets change much, and "other assets" hardly at all
LEAST_SHARE = 0.07  # of assets
MOST_OF_IT, NEARLY_ALL = 0.5, 0.85  # of a change
STEADY_SIZE = 1.5  # a factor. A bank that changes more has merged or sold a business
STEADY_SHARES = 0.3  # the sum of the changes in the categories' shares
BEYOND_ASSETS = 1.2  # a share that no amount reaches
MOST_MONTHS_APART = 12
MOST_NOTED = 3

# A remainder is worked out from a total, so it takes up whatever a mistyped category loses.
# Real money that leaves a category turns up in another, or leaves the total.
REMAINDERS = {
    **dict.fromkeys(ASSET_CATEGORIES, ("other_assets",)),
    **dict.fromkeys(FUNDING_CATEGORIES, ("other_liabilities",)),
    "real_estate_and_business_loans": ("other_assets", "other_loans"),
    "consumer_loans": ("other_assets", "other_loans"),
    "core_deposits": ("other_liabilities", "non_core_deposits"),
}
_WORKED_OUT = {name for names in REMAINDERS.values() for name in names}
_FUNDING = {
    *FUNDING_CATEGORIES,
    *(name for name in ITEMS if name.endswith(("deposits", "capital"))),
}
# These do leap at a failing bank, which must not drop off the watch list for it.
_BAD_NEWS = (
    "noncurrent_loans",
    "past_due_loans",
    "repossessed_property",
    "loan_loss_allowance",
    "brokered_deposits",
)
_CAPITAL = {"equity", "tier_1_capital", "net_income"}  # a real loss shows in more than one
_INCOME = ("net_income", "provisions", "interest_income", "interest_expense", "other_expense")


def _filings(stored: Sequence[Observation]) -> pd.DataFrame:
    return PACKINGS[Kind.BALANCE_SHEETS].unpack(stored)


def _paired(new: pd.DataFrame, old: pd.DataFrame, period: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The new filings whose bank has an old one for the period in a column, and those."""
    wanted = pd.MultiIndex.from_frame(new[["bank", period]])
    places = pd.MultiIndex.from_frame(old[["bank", "period"]]).get_indexer(wanted)
    return new[places >= 0], old.iloc[places[places >= 0]]


def _slipped(new: pd.DataFrame, old: pd.DataFrame) -> Names:
    """For each filing, the amount that looks mistyped beside the same row of `old`, or ""."""
    amounts = new.select_dtypes("float").columns
    names = [name for name in amounts if name in old and name not in _INCOME]
    now, was = ({name: frame[name].to_numpy() for name in names} for frame in (new, old))
    change = {name: now[name] - was[name] for name in names}
    change["net_income"] = new["net_income"].to_numpy()
    assets, growth = now["total_assets"], _factor(now["total_assets"], was["total_assets"])
    least = LEAST_SHARE * assets
    # In the FR Y-9C a category is the sum of several items, of which only one is mistyped.
    is_summed = (new["source"] == "fr-y9c").to_numpy()
    is_revision = _month_numbers(new["period"]) == _month_numbers(old["period"])
    found = np.full(len(new), "", object)
    for name in reversed(names):
        most, factor = MOST_OF_IT * np.abs(change[name]), _factor(now[name], was[name])
        low, high = ASSET_FACTORS if name in ASSET_CATEGORIES else DIGIT_FACTORS
        is_slip = (low < factor) & (factor < high) & (was[name] > least)
        if name in REMAINDERS:
            taken = [-np.sign(change[name]) * change[each] > most for each in REMAINDERS[name]]
            # Between periods, holding companies often move loans from one class to another.
            loosely = ~is_summed | (is_revision & (change[name] < 0))
            is_slip |= is_summed & (np.abs(change[name]) > least)
            is_slip &= taken[0] | (loosely & taken[-1])
        else:
            side = [each for each in names if (each in _FUNDING) == (name in _FUNDING)]
            is_slip &= ~_moved(change, name, -1, set(side) - _WORKED_OUT, is_slip)
            # Honest amendments of memorandum items are large, but seldom by just a digit.
            is_slip &= ~is_revision | (np.abs(factor - 10) < 1)
            if name in _BAD_NEWS:
                is_slip &= (change[name] < 0) | (now[name] > assets)
            is_slip |= (now[name] > BEYOND_ASSETS * assets) & (was[name] < assets)
        if name in _CAPITAL:
            is_slip &= ~_moved(change, name, 1, _CAPITAL, is_slip)
        found[is_slip & (growth < STEADY_SIZE)] = name
    shares = (now[name] / assets - was[name] / was["total_assets"] for name in REMAINDERS)
    is_rescaled = (np.nansum(np.abs(list(shares)), axis=0) < STEADY_SHARES) | (
        growth > ANOTHER_UNIT
    )
    is_absorbed = np.abs(change["other_assets"]) > MOST_OF_IT * np.abs(change["total_assets"])
    found[(growth > DIGIT_FACTORS[0]) & (is_rescaled | is_absorbed)] = "total_assets"
    return found


def _moved(
    change: Mapping[str, Floats], name: str, sign: int, others: set[str], rows: Flags
) -> Flags:
    """In which of some rows another amount moved as much as one, in its direction or against."""
    found = np.zeros(len(rows), bool)
    for other in others.intersection(change) - {name, "total_assets"}:
        found[rows] |= sign * change[other][rows] / change[name][rows] > NEARLY_ALL
    return found


def _described(new: pd.DataFrame, old: pd.DataFrame, amounts: Names) -> Reasons:
    flagged, reasons = np.flatnonzero(amounts), {}
    rows = (each.iloc[flagged].to_dict("records") for each in (new, old))
    for name, now, was in zip(amounts[flagged], *rows, strict=True):
        bank = now["bank"] if now["name"] in ("", now["bank"]) else f"{now['name']} ({now['bank']})"
        when = "as stored" if was["period"] == now["period"] else f"in {was['period']}"
        reasons[now["bank"], now["period"]] = (
            f"{bank}, {now['period']}: {name.replace('_', ' ')} of {now[name]:,.0f}, "
            f"against {was[name]:,.0f} {when}."
        )
    return reasons


def _check_filings(update: Update, known: InForce) -> Screening:
    if not known.periods:
        frames = [file.frame for file in update.load.files]
        return Screening(notes=_noted(_jumps_within(concatenated(frames))))
    if not (changed := _changed(update)):
        return Screening()
    new = _filings(changed)
    is_revision = np.array([each.key in update.known for each in changed])
    revised = _filings([update.known[each.key] for each in changed if each.key in update.known])
    held = _revised_filings(new[is_revision], revised, known)
    return Screening(held | _added_filings(new[~is_revision], known))


def _noted(reasons: Sequence[str]) -> list[str]:
    if not reasons:
        return []
    count = "1 filing differs" if len(reasons) == 1 else f"{len(reasons):,} filings differ"
    return [
        f"{count} from the one before as a slip would. A first load holds nothing, so check the "
        f"largest: {' '.join(reasons[:MOST_NOTED])}"
    ]


def _jumps_within(filings: pd.DataFrame) -> list[str]:
    """Among consecutive filings of one bank, the largest bank's first."""
    banks = pd.Categorical(filings["bank"]).codes
    order = np.lexsort((_month_numbers(filings["period"]), banks))
    follows = banks[order[1:]] == banks[order[:-1]]
    later, earlier = order[1:][follows], order[:-1][follows]
    amounts = np.empty(len(later), object)
    for start in range(
        0, len(later), step := 20_000
    ):  # few enough to stay in the processor's cache
        some = slice(start, start + step)
        amounts[some] = _slipped(filings.iloc[later[some]], filings.iloc[earlier[some]])
    flagged = np.flatnonzero(amounts.astype(bool))
    flagged = flagged[np.argsort(-filings["total_assets"].to_numpy()[earlier[flagged]])]
    shown = flagged[:MOST_NOTED]
    named = _described(filings.iloc[later[shown]], filings.iloc[earlier[shown]], amounts[shown])
    return [*named.values(), *[""] * (len(flagged) - len(shown))]


def _month_numbers(labels: pd.Series) -> Integers:
    coded = pd.Categorical(labels)
    days = [periods.last_day(each) for each in coded.categories]
    return np.array([12 * day.year + day.month for day in days], np.int64).take(coded.codes)


def _revised_filings(new: pd.DataFrame, old: pd.DataFrame, known: InForce) -> Reasons:
    """A revision that brings a filing into line with its neighbour is the mending of a slip."""
    amounts = _slipped(new, old)
    if not (flagged := np.array(amounts, bool)).any():
        return {}
    reasons, new, old = _described(new, old, amounts), new[flagged], old[flagged]
    first = bisect_left(known.periods, new["period"].min())
    last = bisect_right(known.periods, new["period"].max())
    around = known.periods[max(first - 1, 0) : last + 1]
    stored = _filings(known.during((around[0], around[-1]), set(new["bank"])))
    for step in (-1, 1):
        neighbour = dict(zip(around[max(-step, 0) :], around[max(step, 0) :], strict=False))
        (rows, beside), (were, _) = (
            _paired(each.assign(against=each["period"].map(neighbour)), stored, "against")
            for each in (new, old)
        )
        mends = np.array(_slipped(were, beside), bool) & ~np.array(_slipped(rows, beside), bool)
        for key in zip(rows["bank"][mends], rows["period"][mends], strict=True):
            reasons.pop(key, None)
    return reasons


def _added_filings(new: pd.DataFrame, known: InForce) -> Reasons:
    """Each new period against the last filing of each bank that is not held."""
    if new.empty:
        return {}
    first = bisect_left(known.periods, new["period"].min())
    last = bisect_right(known.periods, new["period"].max())
    around = known.periods[max(first - 4, 0) : last + 1]
    stored = _filings(known.during((around[0], around[-1]), set(new["bank"])))
    # Before a dataset's first period, the period after is all there is to compare with.
    latest = stored[stored["period"] == around[0]]
    held: Reasons = {}
    previous = ""
    batches = concatenated([stored.assign(is_new=False), new.assign(is_new=True)])
    for period, filings in batches.groupby("period", sort=True):
        places = pd.Index(latest["bank"]).get_indexer(filings["bank"])
        compared = (places >= 0) & filings["is_new"].to_numpy()
        rows, before = filings[compared], latest.iloc[places[compared]]
        found = _period_in_another_unit(filings[filings["is_new"]], rows, before)
        if not found and str(period) > known.periods[0]:
            near = (
                _month_numbers(rows["period"]) - _month_numbers(before["period"])
                <= MOST_MONTHS_APART
            )
            # After a held filing only the unit is checked, or a real merger would be held for ever.
            follows: Flags = (before["period"] == previous).to_numpy()
            growth = _factor(rows["total_assets"].to_numpy(), before["total_assets"].to_numpy())
            amounts = np.where(
                near & (follows | (growth > 5 * ANOTHER_UNIT)), _slipped(rows, before), ""
            )
            found = _described(rows, before, amounts)
        held |= found
        kept = filings[[(bank, period) not in found for bank in filings["bank"].tolist()]]
        if len(kept):
            latest = concatenated([latest[~latest["bank"].isin(kept["bank"])], kept])
            previous = str(period)
    return held


def _period_in_another_unit(new: pd.DataFrame, rows: pd.DataFrame, before: pd.DataFrame) -> Reasons:
    """If most banks say so, those that are new to the dataset are in that unit too."""
    ratios = rows["total_assets"].to_numpy() / before["total_assets"].to_numpy()
    if len(ratios) < 3 or 1 / ANOTHER_UNIT < (ratio := float(np.median(ratios))) < ANOTHER_UNIT:
        return {}
    period = new["period"].iloc[0]
    reason = (
        f"{period}: banks' total assets are typically {_times(ratio)} what they were in "
        f"{before['period'].max()}. If the file is in another unit, give --amounts-in."
    )
    return {(bank, period): reason for bank in new["bank"]}


# Series

FEWEST_OVERLAPPING = 3
SERIES_FACTOR = 8
STEADY_VALUES, STEADY_RANGE = 12, 1.5


def _check_series(update: Update, known: InForce) -> Screening:
    held: Reasons = {}
    changed = {each.subject for each in _changed(update)}
    if not changed or not known.periods:
        return Screening()
    stored = _by_subject(known.during((known.periods[0], known.periods[-1]), changed))
    stated = _by_subject(sorted(each for each in update.stated.values() if each.subject in changed))
    for name in sorted(changed & stored.keys()):
        old, new = (
            pd.Series({each.period: each.value for each in rows[name]}, dtype=float)
            for rows in (stored, stated)
        )
        if reason := _other_series(new, old):
            held |= {(name, period): f"{name}: {reason}" for period in new.index}
        else:
            held |= {(name, period): f"{name}, {period}: {why}" for period, why in _leaps(new, old)}
    return Screening(held)


def _by_subject(rows: Sequence[Observation]) -> dict[str, list[Observation]]:
    return {name: list(own) for name, own in groupby(rows, attrgetter("subject"))}


def _other_series(new: pd.Series, old: pd.Series) -> str | None:
    """Why the periods that both have show the new values to be in another convention."""
    both = pd.concat([new, old], axis="columns", join="inner").dropna().to_numpy()
    now, was = both[both.all(axis=1)].T
    if len(now) < FEWEST_OVERLAPPING:
        return None
    ratio, where = float(np.median(np.abs(now / was))), f"in {len(now):,} periods already stored"
    if np.abs(now / ratio + was).sum() < 0.5 * np.abs(now / ratio - was).sum():
        return f"{where}, its values have the opposite sign."
    if not 1 / SERIES_FACTOR < ratio < SERIES_FACTOR:
        return f"{where}, its values are typically {_times(ratio)} those in force."
    return None


def _leaps(new: pd.Series, old: pd.Series) -> Iterator[tuple[str, str]]:
    """The changed values that lie a digit or more from a level at which the series was steady."""
    whole = new.combine_first(old).sort_index()
    recent = whole.rolling(STEADY_VALUES)
    low, high = recent.min().shift(), recent.max().shift()
    level = high.where((low > 0) & (high < STEADY_RANGE * low))
    leaps = pd.Series(_factor(whole.to_numpy(), level.to_numpy()) > SERIES_FACTOR, whole.index)
    changed = whole != old.reindex(whole.index)
    for start in whole.index[leaps & changed]:
        away = changed & (_factor(whole.to_numpy(), level[start]) > SERIES_FACTOR)
        for period, value in whole.loc[start:][away.loc[start:].cummin()].items():
            yield str(period), f"{value:,g}, after values of about {level[start]:,g}."


# Loans

FEWEST_LOANS = 5


def _check_loans(update: Update, known: InForce) -> Screening:
    by_period = defaultdict(list)
    for book in _changed(update) if known.periods else ():
        by_period[book.period].append(book)
    held: Reasons = {}
    for period, books in by_period.items():
        nearest = known.periods[max(bisect_right(known.periods, period) - 1, 0)]
        if nearest == period:
            stored = {key[0]: each for key, each in update.known.items() if key[1] == period}
        if nearest != period or len(stored) < len(books):
            stored = {each.subject: each for each in known.during((nearest, nearest))}
        if reason := _swapped(books, stored) or _books_in_another_unit(books, stored):
            held |= {book.key: f"{period}: {reason} in {nearest}." for book in books}
            continue
        for book in books:
            ratio = _size_ratio(book, stored.get(book.subject))
            if ratio and not 0.2 / ANOTHER_UNIT < ratio < 5 * ANOTHER_UNIT:
                held[book.key] = (
                    f"{book.subject}, {period}: its loans are on average {_times(ratio)} their "
                    f"size in {nearest}."
                )
    return Screening(held)


def _swapped(books: Sequence[Observation], stored: Mapping[str, Observation]) -> str | None:
    strangers = {book.subject for book in books} - stored.keys()
    if 2 * len(strangers) <= len(books):
        return None
    borrowers = set(loans.unpack(books)["borrower"].cat.categories)
    if 2 * len(borrowers & stored.keys()) <= len(borrowers):
        return None
    return "lender and borrower seem swapped, since most of its borrowers were the lenders"


def _books_in_another_unit(
    books: Sequence[Observation], stored: Mapping[str, Observation]
) -> str | None:
    ratios = list(filter(None, (_size_ratio(book, stored.get(book.subject), 1) for book in books)))
    if len(ratios) < 3 or 1 / ANOTHER_UNIT < (ratio := float(np.median(ratios))) < ANOTHER_UNIT:
        return None
    return f"the unit seems wrong, since loans are typically {_times(ratio)} their size"


def _size_ratio(
    book: Observation, old: Observation | None, fewest: int = FEWEST_LOANS
) -> float | None:
    """Of the mean loan, and not the total, since a file may hold only part of a book."""
    if not old or not old.value or not book.value:
        return None
    counts = loans.count_of(book), loans.count_of(old)
    return book.value / counts[0] / (old.value / counts[1]) if min(counts) >= fewest else None


# Prices

FEWEST_DAYS = 20
LEAST_CORRELATION = 0.3


def _check_prices(update: Update, known: InForce) -> Screening:
    if not known.statements.all:
        return Screening()
    changed, reasons = _changed(update), {}
    for ticker, blocks in _by_subject(
        [each for each in changed if each.key in update.known]
    ).items():
        pairs = [prices.common_days(update.known[each.key], each) for each in blocks]
        old, new = (np.concatenate([pair[side]["log_return"] for pair in pairs]) for side in (0, 1))
        if reason := _other_returns(new, old):
            reasons[ticker] = f"{ticker}: on days already stored, its returns {reason}."
    held = {key: reasons[key[0]] for key in update.stated if key[0] in reasons}
    return Screening(
        held, list(_missing_returns([b for b in changed if b.key not in held], update, known))
    )


def _other_returns(new: Floats, old: Floats) -> str | None:
    """By medians and signs, so that mending one bad price is no slip."""
    moved = np.nan_to_num(new * old) != 0
    if moved.sum() < FEWEST_DAYS:
        return None
    new, old = new[moved], old[moved]
    if np.mean(np.sign(new) * np.sign(old)) < LEAST_CORRELATION:
        return "are unrelated to those in force, as another ticker's would be"
    if not 1 / SERIES_FACTOR < (ratio := float(np.median(np.abs(new / old)))) < SERIES_FACTOR:
        return f"are typically {_times(ratio)} those in force"
    return None


def _missing_returns(
    changed: Sequence[Observation], update: Update, known: InForce
) -> Iterator[str]:
    """A note on the days of an update that get no return, though their ticker had prices before."""
    packing = PACKINGS[Kind.PRICES]
    blocks = [each for each in changed if np.isnan(prices.days_of(each)["log_return"]).any()]
    if not blocks:
        return
    stated = packing.unpack(blocks)
    first = stated["date"].min()
    eve = str(first.year - 1)
    whole = {
        each.key: each for each in (known.during((eve, eve)) if first.day_of_year < 15 else ())
    }
    whole |= update.known
    had = {ticker for ticker, _ in whole}
    whole |= {
        b.key: packing.combined([*filter(None, [update.known.get(b.key)]), b]) for b in blocks
    }
    days = packing.unpack([whole[key] for key in sorted(whole) if key[0] in had])
    gaps = days[days["log_return"].isna() & days.duplicated("ticker") & (days["date"] >= first)]
    if len(gaps):
        last = gaps.loc[gaps["date"].idxmax()]
        yield (
            f"{len(gaps):,} returns are missing (the latest: {last['ticker']} on "
            f"{last['date']:%Y-%m-%d}), since no price is loaded for the trading day before."
        )


_CHECKS: dict[Kind, Callable[[Update, InForce], Screening]] = {
    Kind.BALANCE_SHEETS: _check_filings,
    Kind.SERIES: _check_series,
    Kind.LOANS: _check_loans,
    Kind.PRICES: _check_prices,
}

_COUNTED = {
    Kind.BALANCE_SHEETS: ("banks", "total assets of"),
    Kind.LOANS: ("lenders", "loans of"),
    Kind.PRICES: ("tickers", ""),
}


def _coverage(update: Update, known: InForce) -> Iterator[str]:
    """How the load's last period would compare with the period before it."""
    kind = update.load.kind
    stated = sorted({period[:10] for file in update.load.files for period in file.stated.periods})
    if kind not in _COUNTED or not stated:
        return
    last, packing = stated[-1], PACKINGS[kind]
    earlier = [period[:10] for period in (*stated, *known.periods) if period[:10] < last]
    span = max(earlier, default=last), last
    rows = {each.key: each for each in known.during(span)}
    for key, each in update.stated.items():
        if packing.period_of(span[0]) <= key[1]:
            rows[key] = (
                packing.combined([rows[key], each]) if packing.layered and key in rows else each
            )
    (subjects, amount), covered = _COUNTED[kind], packing.coverage(None, rows.values())
    present = [{name for name, period in covered if period[:10] == each} for each in span]
    sizes = []
    for period, names in zip(span, present, strict=True):
        total = sum(rows[name, period].value or 0.0 for name in names) if amount else 0.0
        sizes.append(
            f"{len(names):,} {subjects}" + (f" with {amount} {total:,.0f}" if amount else "")
        )
    if not earlier:
        yield f"{last} would have {sizes[1]}."
        return
    gone, come = len(present[0] - present[1]), len(present[1] - present[0])
    yield (
        f"Coverage: {last} would have {sizes[1]}, against {sizes[0]} in {span[0]} "
        f"({gone:,} missing, {come:,} new)."
    )
