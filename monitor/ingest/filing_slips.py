"""Slips in balance sheets: an amount with a digit too few or too many, a wrong unit or column.

A filing is compared with the one that it revises, or else with the bank's last. What gives a slip
away is what did not move with it. Real money that leaves a category turns up in another or leaves
the total, while a mistyped amount moves alone, or against the remainder that is worked out from it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core import periods
from monitor.core.arrays import Flags, Floats, Integers
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, ITEMS, Kind
from monitor.sources.joining import concatenated
from monitor.store.observations import Key, Observation
from monitor.store.packing import PACKINGS
from monitor.store.recording import Screening, Update
from monitor.store.statements import InForce

Reasons = dict[Key, str]

ANOTHER_UNIT = 100  # a factor: thousands for millions, give or take real growth
SURELY_ANOTHER_UNIT = 500  # where there is only one bank or lender to go by
FEWEST_BANKS = 3  # that can show a whole period to be in another unit
# A lost or doubled digit is a factor of ten, give or take the quarter's real change.
DIGIT_FACTORS = 6.5, 16
ASSET_FACTORS = 3, 30  # since liquid assets change much, and "other assets" hardly at all
LEAST_SHARE = 0.07  # of assets
MOST_OF_IT, NEARLY_ALL = 0.5, 0.85  # of a change
STEADY_SIZE = 1.5  # a factor. A bank that changes more has merged or sold a business
STEADY_SHARES = 0.3  # the sum of the changes in the categories' shares
SWAPPED_APART, SWAPPED_WITHIN = 0.03, 0.2  # of assets, and of the gap between the two columns
BEYOND_ASSETS = 1.2  # a share that no amount reaches
MOST_MONTHS_APART = 12
PERIODS_LOOKED_BACK = 4
MOST_NOTED = 3
ROWS_AT_ONCE = 20_000  # few enough to stay in the processor's cache

# A category's remainder within a subtotal. Any other's is the "other" of its side.
NEAREST_REMAINDERS = {
    "real_estate_and_business_loans": "other_loans",
    "consumer_loans": "other_loans",
    "core_deposits": "non_core_deposits",
}
_CATEGORIES = (*ASSET_CATEGORIES, *FUNDING_CATEGORIES)
_REMAINDERS = {"other_assets", "other_liabilities", *NEAREST_REMAINDERS.values()}
_FUNDING = {*FUNDING_CATEGORIES, *(n for n in ITEMS if n.endswith(("deposits", "capital")))}
_SUMMED_ITEMS = ("construction_loans", "commercial_property_loans", "home_loans")  # in the FR Y-9C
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


def check_filings(update: Update, known: InForce) -> Screening:
    """Hold the filings of an update that look mistyped. A first load only gets a note."""
    if not known.periods:
        return Screening(notes=_note_on_history(concatenated([f.frame for f in update.load.files])))
    if not update.changed:
        return Screening()
    new = _frame(update.changed)
    is_revision = np.array([each.key in update.stored for each in update.changed])
    old = _frame([update.stored[each.key] for each in update.changed if each.key in update.stored])
    return Screening(_revised(new[is_revision], old, known) | _added(new[~is_revision], known))


def check_left_out(left_out: pd.DataFrame, known: InForce) -> tuple[pd.DataFrame, Reasons]:
    """Of the filings that a reader left out for not adding up, those that a slip explains."""
    left_out, last = left_out.astype({"bank": "str", "period": "str"}), known.periods[-1]
    against = left_out["period"].where(left_out["period"] < last, last)
    stored = _frame(known.during((against.min(), against.max()), set(left_out["bank"])))
    rows, before = _paired(left_out, stored, against)
    amounts = mistyped(rows, before)
    return rows[amounts != ""], _described(rows, before, amounts)


def factor(new: Floats, old: Floats) -> Floats:
    """How many times the larger is the smaller; NaN unless both are positive."""
    low, high = np.minimum(new, old), np.maximum(new, old)
    return high / np.where(low > 0, low, np.nan)


def times(ratio: float) -> str:
    """Such as "1,000 times" or "1/1,000 of"."""
    return f"{ratio:,.0f} times" if ratio >= 1 else f"1/{1 / ratio:,.0f} of"


def mistyped(new: pd.DataFrame, old: pd.DataFrame) -> NDArray[np.object_]:
    """For each filing, the amount that looks mistyped beside the same row of `old`, or ""."""
    pairs, found = _FilingPairs(new, old), np.full(len(new), "", object)
    is_steady = pairs.growth < STEADY_SIZE
    for name in reversed(pairs.names):  # so that a category is named before an item within it
        is_slip = pairs.category_slipped(name) if name in _CATEGORIES else pairs.item_slipped(name)
        if name in _CAPITAL:
            is_slip &= ~pairs.moved_too(name, _CAPITAL, is_slip, sign=1)
        found[is_slip & is_steady] = name
    found[pairs.total_slipped()] = "total_assets"
    return found


class _FilingPairs:
    """New filings, each beside the one that it is compared with. Every answer is a flag a pair."""

    def __init__(self, new: pd.DataFrame, old: pd.DataFrame) -> None:
        amounts = new.select_dtypes("float").columns
        # Income is year to date, and so comparable with nothing.
        self.names = [name for name in amounts if name in old and name not in _INCOME]
        self.now, self.was = ({n: each[n].to_numpy() for n in self.names} for each in (new, old))
        self.change = {name: self.now[name] - self.was[name] for name in self.names}
        self.change["net_income"] = new["net_income"].to_numpy()
        self.assets = self.now["total_assets"]
        self.growth = factor(self.assets, self.was["total_assets"])
        self.is_revision = _months(new["period"]) == _months(old["period"])
        # In the FR Y-9C a category is the sum of several items, of which only one is mistyped.
        self.is_summed: Flags = (new["source"] == "fr-y9c").to_numpy()

    def category_slipped(self, name: str) -> Flags:
        """It is a digit away, and a remainder took up the difference."""
        other = "other_assets" if name in ASSET_CATEGORIES else "other_liabilities"
        is_digit = self._is_a_digit_away(name, ASSET_FACTORS if name in ASSET_CATEGORIES else None)
        is_slip = self._taken_up(name, other, is_digit)
        if nearest := NEAREST_REMAINDERS.get(name):
            # Between periods, holding companies often move loans from one class to another.
            is_telling = ~self.is_summed | (self.is_revision & (self.change[name] < 0))
            is_slip |= is_telling & self._taken_up(name, nearest, is_digit)
        return is_slip

    def item_slipped(self, name: str) -> Flags:
        """It is a digit away and nothing on its side made up for that, or it exceeds the assets."""
        now, was = self.now[name], self.was[name]
        side = {each for each in self.names if (each in _FUNDING) == (name in _FUNDING)}
        is_slip = self._is_a_digit_away(name)
        is_slip &= ~self.moved_too(name, side - _REMAINDERS, is_slip, sign=-1)
        # Honest amendments of memorandum items are large, but seldom by just a digit.
        is_slip &= ~self.is_revision | (np.abs(factor(now, was) - 10) < 1)
        # A sum need not be a digit away. Revised by much, it must move its category with it.
        is_sum = self.is_summed & (name in _SUMMED_ITEMS)
        is_large = is_sum & self.is_revision & (np.abs(now - was) > LEAST_SHARE * self.assets)
        for sign in (1, -1):
            is_large &= ~self.moved_too(name, side - _REMAINDERS, is_large, sign=sign)
        is_slip |= is_large
        if name in _BAD_NEWS:
            is_slip &= (now < was) | (now > self.assets)
        return is_slip | ((now > BEYOND_ASSETS * self.assets) & (was < self.assets))

    def total_slipped(self) -> Flags:
        """Total assets are a digit or more away, either alone or with all else in proportion."""
        before = self.was["total_assets"]
        moves = [self.now[name] / self.assets - self.was[name] / before for name in _CATEGORIES]
        is_rescaled = np.nansum(np.abs(moves), axis=0) < STEADY_SHARES
        is_alone = np.abs(self.change["other_assets"]) > MOST_OF_IT * np.abs(self.assets - before)
        is_slip: Flags = is_rescaled | is_alone | (self.growth > ANOTHER_UNIT)
        return is_slip & (self.growth > DIGIT_FACTORS[0])

    def moved_too(self, name: str, others: Collection[str], rows: Flags, *, sign: int) -> Flags:
        """In which of some rows another amount moved as much, the same way (1) or against (-1)."""
        found = np.zeros(len(rows), bool)
        for other in (self.change.keys() & others) - {name, "total_assets"} if rows.any() else ():
            found[rows] |= sign * self.change[other][rows] / self.change[name][rows] > NEARLY_ALL
        return found

    def _is_a_digit_away(self, name: str, factors: tuple[float, float] | None = None) -> Flags:
        (low, high), apart = factors or DIGIT_FACTORS, factor(self.now[name], self.was[name])
        return (low < apart) & (apart < high) & (self.was[name] > LEAST_SHARE * self.assets)

    def _taken_up(self, name: str, remainder: str, is_digit: Flags) -> Flags:
        """A sum need not be a digit away. Its remainder must then have moved by a large item."""
        taken = -np.sign(self.change[name]) * self.change[remainder]
        is_large = np.minimum(taken, np.abs(self.change[name])) > LEAST_SHARE * self.assets
        # Between periods, a rise is taken for a slip only if the filing no longer adds up.
        is_large &= self.is_revision | (self.change[name] < 0) | (self.now[remainder] < 0)
        is_slip: Flags = is_digit | (self.is_summed & is_large)
        is_slip &= taken > MOST_OF_IT * np.abs(self.change[name])
        return is_slip


def _revised(new: pd.DataFrame, old: pd.DataFrame, known: InForce) -> Reasons:
    """A revision that brings a filing into line with its neighbour is the mending of a slip."""
    amounts = mistyped(new, old)
    if not (flagged := amounts != "").any():
        return {}
    reasons, new, old = _described(new, old, amounts), new[flagged], old[flagged]
    around, stored = _stored_around(new, known, back=1)
    for labels, neighbours in ((around[1:], around), (around, around[1:])):
        against = new["period"].map(dict(zip(labels, neighbours, strict=False)))
        (rows, beside), (were, _) = _paired(new, stored, against), _paired(old, stored, against)
        mended = rows[(mistyped(were, beside) != "") & (mistyped(rows, beside) == "")]
        for key in zip(mended["bank"], mended["period"], strict=True):
            reasons.pop(key, None)
    return reasons


def _added(new: pd.DataFrame, known: InForce) -> Reasons:
    """Each new period in turn, against the last filing of each bank that is not held."""
    if new.empty:
        return {}
    around, stored = _stored_around(new, known, back=PERIODS_LOOKED_BACK)
    # Before a dataset's first period, the period after is all there is to compare with.
    latest, previous = stored[stored["period"] == around[0]], ""
    held: Reasons = {}
    whole = concatenated([stored.assign(is_new=False), new.assign(is_new=True)])
    for period, filings in whole.groupby("period", sort=True):
        arriving = filings[filings["is_new"]]
        places = pd.Index(latest["bank"]).get_indexer(arriving["bank"])
        rows, before = arriving[places >= 0], latest.iloc[places[places >= 0]]
        found = _period_in_another_unit(arriving, rows, before) or _swapped(arriving, rows, before)
        if not found and len(rows) and str(period) > known.periods[0]:
            found = _against_the_last(rows, before, previous)
        held |= found
        if len(kept := filings[~filings["bank"].isin([bank for bank, _ in found])]):
            latest = pd.concat([latest, kept]).drop_duplicates("bank", keep="last")
            previous = str(period)
    return held


def _against_the_last(rows: pd.DataFrame, before: pd.DataFrame, previous: str) -> Reasons:
    """After a held filing only the unit is checked, or a real merger would be held for ever."""
    is_recent = _months(rows["period"]) - _months(before["period"]) <= MOST_MONTHS_APART
    growth = factor(rows["total_assets"].to_numpy(), before["total_assets"].to_numpy())
    is_checked = (before["period"] == previous).to_numpy() | (growth > SURELY_ANOTHER_UNIT)
    return _described(rows, before, np.where(is_recent & is_checked, mistyped(rows, before), ""))


def _period_in_another_unit(new: pd.DataFrame, rows: pd.DataFrame, before: pd.DataFrame) -> Reasons:
    """If most banks say so, those that are new to the dataset are in that unit too."""
    if len(rows) < FEWEST_BANKS:
        return {}
    ratio = float(np.median(rows["total_assets"].to_numpy() / before["total_assets"].to_numpy()))
    if 1 / ANOTHER_UNIT < ratio < ANOTHER_UNIT:
        return {}
    period = new["period"].iloc[0]
    reason = (
        f"{period}: banks' total assets are typically {times(ratio)} what they were in "
        f"{before['period'].max()}. If the file is in another unit, give --amounts-in."
    )
    return {(bank, period): reason for bank in new["bank"]}


def _swapped(new: pd.DataFrame, rows: pd.DataFrame, before: pd.DataFrame) -> Reasons:
    """Two columns have changed places if, at most banks, each now has the other's old share."""
    if len(rows) < FEWEST_BANKS:
        return {}
    names = [name for name in (*_CATEGORIES, *ITEMS) if name in rows and name in before]
    now, was = (
        dict(zip(names, each[names].to_numpy().T / each["total_assets"].to_numpy(), strict=True))
        for each in (rows, before)
    )
    moved = [name for name in names if np.mean(abs(now[name] - was[name]) > SWAPPED_APART) > 0.5]
    for one, other in combinations(moved, 2):
        misses = np.maximum(abs(now[one] - was[other]), abs(now[other] - was[one]))
        if np.mean(misses < SWAPPED_WITHIN * abs(was[one] - was[other])) > 0.5:
            period, pair = new["period"].iloc[0], f"{one} and {other}".replace("_", " ")
            reason = f"{period}: {pair} seem to have changed places since {before['period'].max()}."
            return {(bank, period): reason for bank in new["bank"]}
    return {}


def _note_on_history(filings: pd.DataFrame) -> list[str]:
    """On the slips between consecutive filings of one bank, naming the largest banks'."""
    banks = pd.Categorical(filings["bank"]).codes
    order = np.lexsort((_months(filings["period"]), banks))
    follows = banks[order[1:]] == banks[order[:-1]]
    later, earlier = order[1:][follows], order[:-1][follows]
    amounts = np.empty(len(later), object)
    for start in range(0, len(later), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        amounts[some] = mistyped(filings.iloc[later[some]], filings.iloc[earlier[some]])
    if not len(flagged := np.flatnonzero(amounts != "")):
        return []
    shown = flagged[np.argsort(-filings["total_assets"].to_numpy()[earlier[flagged]])][:MOST_NOTED]
    named = _described(filings.iloc[later[shown]], filings.iloc[earlier[shown]], amounts[shown])
    count = "1 filing differs" if len(flagged) == 1 else f"{len(flagged):,} filings differ"
    return [
        f"{count} from the one before as a slip would. A first load holds nothing, so check the "
        f"largest: {' '.join(named.values())}"
    ]


def _frame(stored: Sequence[Observation]) -> pd.DataFrame:
    return PACKINGS[Kind.BALANCE_SHEETS].unpack(stored)


def _stored_around(new: pd.DataFrame, known: InForce, back: int) -> tuple[list[str], pd.DataFrame]:
    """The known periods from some before the new ones to one after, and the banks' filings."""
    first = bisect_left(known.periods, new["period"].min())
    last = bisect_right(known.periods, new["period"].max())
    around = known.periods[max(first - back, 0) : last + 1]
    return around, _frame(known.during((around[0], around[-1]), set(new["bank"])))


def _paired(
    new: pd.DataFrame, old: pd.DataFrame, against: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The new filings whose bank has an old one in the period given for each, and those."""
    wanted = pd.MultiIndex.from_arrays([new["bank"].to_numpy(), against.to_numpy()])
    places = pd.MultiIndex.from_frame(old[["bank", "period"]]).get_indexer(wanted)
    return new[places >= 0], old.iloc[places[places >= 0]]


def _months(labels: pd.Series) -> Integers:
    coded = pd.Categorical(labels)
    days = [periods.last_day(each) for each in coded.categories]
    return np.array([12 * day.year + day.month for day in days], np.int64).take(coded.codes)


def _described(new: pd.DataFrame, old: pd.DataFrame, amounts: NDArray[np.object_]) -> Reasons:
    flagged, reasons = np.flatnonzero(amounts != ""), {}
    rows = (each.iloc[flagged].to_dict("records") for each in (new, old))
    for name, now, was in zip(amounts[flagged], *rows, strict=True):
        bank = now["bank"] if now["name"] in ("", now["bank"]) else f"{now['name']} ({now['bank']})"
        when = "as stored" if was["period"] == now["period"] else f"in {was['period']}"
        reasons[now["bank"], now["period"]] = (
            f"{bank}, {now['period']}: {name.replace('_', ' ')} of {now[name]:,.0f} thousand, "
            f"against {was[name]:,.0f} thousand {when}."
        )
    return reasons
