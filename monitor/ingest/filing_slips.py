"""Slips in one filing: an amount with a digit too few or too many, a wrong unit or column.

A filing is compared with the one that it revises, or else with the bank's last. What gives a slip
away is what did not move with it. Real money that leaves a category turns up in another or leaves
the total, while a mistyped amount moves alone, or against the remainder that is worked out from it.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.notes import Note
from monitor.core.unconfirmed import Sign, unconfirmed_filing
from monitor.ingest.period_slips import (
    ANOTHER_UNIT,
    FEWEST_BANKS,
    MOST_DAYS_APART,
    NEARLY_ALL,
    PeriodCheck,
    PeriodRules,
    Reasons,
    Rows,
    day_number,
)
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES, ITEMS, Kind
from monitor.sources.joining import concatenated
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS
from monitor.store.statements import InForce
from monitor.store.updates import Screening, Update

# A lost or doubled digit is a factor of ten, give or take the quarter's real change.
DIGIT_FACTORS = 6.5, 16
ASSET_FACTORS = 3, 30  # since liquid assets change much, and "other assets" hardly at all
LEAST_SHARE = 0.07  # of assets
MOST_OF_IT = 0.5  # of a change
STEADY_SIZE = 1.5  # a factor. A bank that changes more has merged or sold a business
STEADY_SHARES = 0.3  # the sum of the changes in the categories' shares
SWAPPED_APART, SWAPPED_WITHIN = 0.03, 0.2  # of assets, and of the gap between the two columns
BEYOND_ASSETS = 1.2  # a share that no amount reaches
MOST_RISK_WEIGHT = 3  # but for risk-weighted assets, which also count what is off the balance sheet
COMMON_MOVE, FEWEST_IN_COMMON = 1.25, 10  # a factor, at the median of so many banks
EQUITY_LOST, DEPOSITS_LOST = 1 / 3, 1 / 5  # the parts whose loss is grave
LITTLE_CAPITAL = 0.05  # of assets
GRAVE_ABOVE = {
    Sign.EQUITY_LOST: EQUITY_LOST,
    Sign.RUN: DEPOSITS_LOST,
    Sign.BAD_LOANS: 0.05,  # of assets, like the rest
    Sign.LOSS: 0.01,
    Sign.BROKERED: 0.2,
    Sign.OTHER_ASSETS: 0.2,
}
PERIODS_LOOKED_BACK = 4
MOST_NOTED = 3
BANKS_SAMPLED = 500  # enough to show what most banks did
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
_DEPOSITS = ("core_deposits", "non_core_deposits")
_SUMMED_ITEMS = ("construction_loans", "commercial_property_loans", "home_loans")  # in the FR Y-9C
# These do leap at a failing bank, which must not drop off the watch list for it.
_BAD_NEWS = (
    "noncurrent_loans",
    "past_due_loans",
    "repossessed_property",
    "loan_loss_allowance",
    "brokered_deposits",
)
# Amounts that are filed apart, and that bear an amount out by moving with it.
_WITNESSES = {
    "equity": ("tier_1_capital", "net_income"),
    "tier_1_capital": ("equity", "net_income"),
    "uninsured_deposits": ("core_deposits", "non_core_deposits"),
    "non_core_deposits": ("uninsured_deposits", "brokered_deposits"),
}
_INCOME = ("net_income", "provisions", "interest_income", "interest_expense", "other_expense")


def check_filings(update: Update, known: InForce) -> Screening:
    """Hold the filings of an update that look mistyped. A first load only gets a note."""
    if not known.periods:
        return Screening(notes=_note_on_history(concatenated([f.frame for f in update.load.files])))

    def mistyped_filings(new: Rows, old: Rows) -> Reasons:
        """Filings from before the dataset's first period are history, like a first load."""
        banks = [bank for bank in new if bank in old and new[bank].period >= known.periods[0]]
        if not banks:
            return {}
        rows, before = (_frame(filings[bank] for bank in banks) for filings in (new, old))
        is_recent = _days(rows["period"]) - _days(before["period"]) <= MOST_DAYS_APART
        return _reasons(rows, before, np.where(is_recent, mistyped_amounts(rows, before), ""))

    rules = PeriodRules(
        size_name="total assets",
        size_of=lambda filing: filing.value or 1.0,
        periods_back=PERIODS_LOOKED_BACK,
        swapped_columns=_swapped_columns,
        single_slips=mistyped_filings,
    )
    return Screening(PeriodCheck(update, known, rules).slips())


def check_left_out(left_out: pd.DataFrame, known: InForce) -> tuple[pd.DataFrame, Reasons]:
    """Of the filings that a reader left out for not adding up, those that a slip explains."""
    rows = left_out.astype({"bank": "str", "period": "str"}).reset_index(drop=True)
    before = _last_filings(rows, known).dropna(subset="bank")
    rows = rows.loc[before.index]
    amounts = mistyped_amounts(rows, before)
    return rows[amounts != ""], _reasons(rows, before, amounts)


def grave_news(held: Iterable[Observation], known: InForce) -> list[Note]:
    """A note on each held filing of the newest periods that, if right, shows a bank in danger."""
    if not (newest := [filing for filing in held if filing.period >= min(known.periods[-2:])]):
        return []
    rows = _frame(newest).sort_values("total_assets", ascending=False, ignore_index=True)
    last = _last_filings(rows, known)
    pairs = _FilingPairs(rows, last.assign(period=rows["period"]))

    now = rows.reindex(columns=[*_CATEGORIES, *ITEMS, "net_income"]).div(pairs.assets, axis="index")
    has_same_unit = pairs.growth < DIGIT_FACTORS[0]
    figures = {
        Sign.EQUITY_LOST: np.where(has_same_unit, pairs.part_lost("equity"), 0),
        Sign.RUN: np.where(has_same_unit, pairs.part_lost(*_DEPOSITS), 0),
        Sign.BAD_LOANS: now[["noncurrent_loans", "repossessed_property"]].sum(axis="columns"),
        Sign.LOSS: -now["net_income"],
        Sign.BROKERED: now["brokered_deposits"],
        Sign.OTHER_ASSETS: now["other_assets"]
        - pairs.was["other_assets"] / pairs.was["total_assets"],
    }
    signs, capital = pd.DataFrame(figures), now[["equity", "tier_1_capital"]].min(axis="columns")
    signs = signs.where(signs > pd.Series(GRAVE_ABOVE))
    signs.insert(0, Sign.LITTLE_CAPITAL, capital.where(capital < LITTLE_CAPITAL))
    is_copy = rows[list(_CATEGORIES)].fillna(0).eq(last[list(_CATEGORIES)].fillna(0)).all(axis=1)
    grave = rows[signs.notna().any(axis="columns") & ~is_copy]
    return [
        unconfirmed_filing(bank, name, period, signs.loc[row].dropna().to_dict())
        for row, bank, name, period in grave[["bank", "name", "period"]].itertuples()
    ]


def factor(new: Floats, old: Floats) -> Floats:
    """How many times the larger is the smaller; NaN unless both are positive."""
    low, high = np.minimum(new, old), np.maximum(new, old)
    return high / np.where(low > 0, low, np.nan)


def mistyped_amounts(new: pd.DataFrame, old: pd.DataFrame) -> NDArray[np.object_]:
    """For each filing, the amount that looks mistyped beside the same row of `old`, or ""."""
    pairs, amounts = _FilingPairs(new, old), np.full(len(new), "", object)
    # In a merger, a collapse or a run, any amount may leap.
    is_steady = (pairs.growth < STEADY_SIZE) & ~pairs.is_in_crisis()
    for name in reversed(pairs.names):  # so that a category is named before an item within it
        is_slip = pairs.category_slipped(name) if name in _CATEGORIES else pairs.item_slipped(name)
        if (is_slip := is_slip & is_steady).any():
            amounts[is_slip & ~pairs.is_borne_out(name, is_slip)] = name
    amounts[pairs.total_slipped()] = "total_assets"
    return amounts


class _FilingPairs:
    """New filings, each beside the one that it is compared with. Every answer is a flag a pair."""

    def __init__(self, new: pd.DataFrame, old: pd.DataFrame) -> None:
        amounts = new.select_dtypes("float").columns
        # Income is year to date, and so comparable with nothing.
        self.names = [name for name in amounts if name in old and name not in _INCOME]
        self.now, self.was = ({n: side[n].to_numpy() for n in self.names} for side in (new, old))
        self.change = {name: self.now[name] - self.was[name] for name in self.names}
        # The loss since the last filing, whether or not a new year of income has begun.
        income = new["net_income"].to_numpy()
        self.change["net_income"] = np.fmin(income, income - old["net_income"].to_numpy())
        self.assets = self.now["total_assets"]
        self.growth = factor(self.assets, self.was["total_assets"])
        self.days = _days(new["period"])
        self.is_revision = self.days == _days(old["period"])
        # In the FR Y-9C a category is the sum of several items, of which only one is mistyped.
        self.is_summed: Flags = (new["source"] == "fr-y9c").to_numpy()

    def is_in_crisis(self) -> Flags:
        """Whether much of the equity went in a loss, or much of the deposits in a run."""
        loss, fall = -self.change["net_income"], -self.change["equity"]
        is_collapse = (self.part_lost("equity") > EQUITY_LOST) & (loss > MOST_OF_IT * fall)
        # One mistyped amount cannot lower both sorts of deposit, or one and the total.
        fled = -np.nansum([self.change[name] for name in _DEPOSITS], axis=0)
        is_general = np.minimum(*map(self.part_lost, _DEPOSITS)) > DEPOSITS_LOST
        is_paid_out = -self.change["total_assets"] > MOST_OF_IT * fled
        is_run = (self.part_lost(*_DEPOSITS) > DEPOSITS_LOST) & (is_general | is_paid_out)
        return np.asarray(is_collapse | is_run)

    def part_lost(self, *names: str) -> Floats:
        """The part of some amounts' sum that has gone; NaN unless there was any."""
        now, was = (np.nansum([side[n] for n in names], axis=0) for side in (self.now, self.was))
        return np.asarray(1 - now / np.where(was > 0, was, np.nan))

    def is_borne_out(self, name: str, rows: Flags) -> Flags:
        """In which of some rows the rest of the filing, or most banks, moved with an amount."""
        is_real = self.moved_too(name, _WITNESSES.get(name, ()), rows, sign=1, part=MOST_OF_IT)
        is_real |= (self.change[name] < 0) & self.moved_too(name, ["total_assets"], rows, sign=1)
        # A definition changes by less than a digit, at the typical bank of a period.
        ratios = self.now[name] / np.where(self.was[name] > 0, self.was[name], np.nan)
        for day in np.unique(self.days[rows & ~self.is_revision]):
            is_of_period = self.days == day
            if len(filed := ratios[is_of_period & (ratios >= 0)]) >= FEWEST_IN_COMMON:
                typical = float(np.median(filed))
                if typical and COMMON_MOVE < max(typical, 1 / typical) < DIGIT_FACTORS[0]:
                    is_real |= is_of_period & ((typical < 1) == (self.change[name] < 0))
        return is_real

    def category_slipped(self, name: str) -> Flags:
        """Whether a category is a digit away, and a remainder took up the difference."""
        other = "other_assets" if name in ASSET_CATEGORIES else "other_liabilities"
        is_digit = self._is_a_digit_away(name, ASSET_FACTORS if name in ASSET_CATEGORIES else None)
        is_slip = self._went_to_remainder(name, other, is_digit)
        if nearest := NEAREST_REMAINDERS.get(name):
            # Between periods, holding companies often move loans from one class to another.
            is_telling = ~self.is_summed | (self.is_revision & (self.change[name] < 0))
            is_slip |= is_telling & self._went_to_remainder(name, nearest, is_digit)
        return is_slip

    def item_slipped(self, name: str) -> Flags:
        """Whether an item is a digit away with nothing to make up for it, or exceeds the assets."""
        now, was = self.now[name], self.was[name]
        side = {other for other in self.names if (other in _FUNDING) == (name in _FUNDING)}
        side -= {*_REMAINDERS, "total_assets"}
        is_slip = self._is_a_digit_away(name)
        is_slip &= ~self.moved_too(name, side, is_slip, sign=-1)
        # Honest amendments of memorandum items are large, but seldom by just a digit.
        is_slip &= ~self.is_revision | (np.abs(factor(now, was) - 10) < 1)
        # A sum need not be a digit away. Revised by much, it must move its category with it.
        is_sum = self.is_summed & (name in _SUMMED_ITEMS)
        is_large = is_sum & self.is_revision & (np.abs(now - was) > LEAST_SHARE * self.assets)
        for sign in (1, -1):
            is_large &= ~self.moved_too(name, side, is_large, sign=sign)
        is_slip |= is_large
        if name in _BAD_NEWS:
            is_slip &= (now < was) | (now > self.assets)
        most = MOST_RISK_WEIGHT if name == "risk_weighted_assets" else BEYOND_ASSETS
        return is_slip | ((now > most * self.assets) & (was < self.assets))

    def total_slipped(self) -> Flags:
        """Whether total assets are a digit or more away, alone or with all else in proportion."""
        before = self.was["total_assets"]
        moves = [self.now[name] / self.assets - self.was[name] / before for name in _CATEGORIES]
        is_rescaled = np.nansum(np.abs(moves), axis=0) < STEADY_SHARES
        is_alone = np.abs(self.change["other_assets"]) > MOST_OF_IT * np.abs(self.assets - before)
        is_slip: Flags = is_rescaled | is_alone | (self.growth > ANOTHER_UNIT)
        return is_slip & (self.growth > DIGIT_FACTORS[0])

    def moved_too(
        self,
        name: str,
        others: Collection[str],
        rows: Flags,
        *,
        sign: int,
        part: float = NEARLY_ALL,
    ) -> Flags:
        """In which of some rows another amount moved as much, the same way (1) or against (-1)."""
        has_moved = np.zeros(len(rows), bool)
        for other in (self.change.keys() & others) - {name} if rows.any() else ():
            change = self.change[name][rows]
            has_moved[rows] |= sign * self.change[other][rows] * change > part * change**2
        return has_moved

    def _is_a_digit_away(self, name: str, factors: tuple[float, float] | None = None) -> Flags:
        (low, high), apart = factors or DIGIT_FACTORS, factor(self.now[name], self.was[name])
        return (low < apart) & (apart < high) & (self.was[name] > LEAST_SHARE * self.assets)

    def _went_to_remainder(self, name: str, remainder: str, is_digit: Flags) -> Flags:
        """Whether a remainder took up most of a change by a digit, or of a large one in a sum."""
        taken = -np.sign(self.change[name]) * self.change[remainder]
        is_large = np.minimum(taken, np.abs(self.change[name])) > LEAST_SHARE * self.assets
        # Between periods, a rise is taken for a slip only if the filing no longer adds up.
        is_large &= self.is_revision | (self.change[name] < 0) | (self.now[remainder] < 0)
        is_slip: Flags = is_digit | (self.is_summed & is_large)
        is_slip &= taken > MOST_OF_IT * np.abs(self.change[name])
        return is_slip


def _swapped_columns(new: Rows, old: Rows) -> str | None:
    """Names two columns if, at most banks, each now has the other's old share of assets."""
    if len(banks := [bank for bank in new if bank in old][:BANKS_SAMPLED]) < FEWEST_BANKS:
        return None
    rows, before = (_frame(filings[bank] for bank in banks) for filings in (new, old))
    names = [name for name in (*_CATEGORIES, *ITEMS) if name in rows and name in before]
    now, was = (
        dict(zip(names, side[names].to_numpy().T / side["total_assets"].to_numpy(), strict=True))
        for side in (rows, before)
    )
    moved = [name for name in names if np.mean(abs(now[name] - was[name]) > SWAPPED_APART) > 0.5]
    for one, other in combinations(moved, 2):
        misses = np.maximum(abs(now[one] - was[other]), abs(now[other] - was[one]))
        if np.mean(misses < SWAPPED_WITHIN * abs(was[one] - was[other])) > 0.5:
            return f"{one} and {other} seem to have changed places.".replace("_", " ")
    return None


def _note_on_history(filings: pd.DataFrame) -> list[str]:
    """On the slips between consecutive filings of one bank, naming the largest banks'."""
    banks = pd.Categorical(filings["bank"]).codes
    order = np.lexsort((days := _days(filings["period"]), banks))
    follows = np.flatnonzero(banks[order[1:]] == banks[order[:-1]])
    # A period stays together.
    follows = follows[np.argsort(days[order[follows + 1]], kind="stable")]
    later, earlier = order[follows + 1], order[follows]
    amounts = np.empty(len(later), object)
    figures = filings.select_dtypes("float").join(filings[["period", "source"]].astype("category"))
    for start in range(0, len(later), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        amounts[some] = mistyped_amounts(figures.take(later[some]), figures.take(earlier[some]))
    if not len(flagged := np.flatnonzero(amounts != "")):
        return []
    shown = flagged[np.argsort(-filings["total_assets"].to_numpy()[earlier[flagged]])][:MOST_NOTED]
    named = _reasons(filings.iloc[later[shown]], filings.iloc[earlier[shown]], amounts[shown])
    count = "1 filing differs" if len(flagged) == 1 else f"{len(flagged):,} filings differ"
    return [
        f"{count} from the one before as a slip would. A first load holds nothing, so check the "
        f"largest: {' '.join(named.values())}"
    ]


def _frame(stored: Iterable[Observation]) -> pd.DataFrame:
    return PACKINGS[Kind.BALANCE_SHEETS].unpack(list(stored))


def _last_filings(rows: pd.DataFrame, known: InForce) -> pd.DataFrame:
    """For each row, its bank's last filing in force up to the same period; blank if it has none."""
    first = max(bisect_left(known.periods, rows["period"].min()) - PERIODS_LOOKED_BACK, 0)
    stored = _frame(known.during((known.periods[first], rows["period"].max()), set(rows["bank"])))
    pairs = rows[["bank", "period"]].reset_index(names="row")
    pairs = pairs.rename(columns={"period": "until"}).merge(stored, on="bank")
    last = pairs[pairs["period"] <= pairs["until"]].drop_duplicates("row", keep="last")
    return last.set_index("row").reindex(rows.index)


def _days(labels: pd.Series) -> Integers:
    coded = pd.Categorical(labels)
    return np.array([*map(day_number, coded.categories.tolist())], np.int64).take(coded.codes)


def _reasons(new: pd.DataFrame, old: pd.DataFrame, amounts: NDArray[np.object_]) -> Reasons:
    flagged, reasons = np.flatnonzero(amounts != ""), {}
    rows = (side.iloc[flagged].to_dict("records") for side in (new, old))
    for name, now, was in zip(amounts[flagged], *rows, strict=True):
        bank = now["bank"] if now["name"] in ("", now["bank"]) else f"{now['name']} ({now['bank']})"
        when = "as stored" if was["period"] == now["period"] else f"in {was['period']}"
        reasons[now["bank"], now["period"]] = (
            f"{bank}, {now['period']}: {name.replace('_', ' ')} of {now[name]:,.0f} thousand, "
            f"against {was[name]:,.0f} thousand {when}."
        )
    return reasons
