"""One period's filings beside their own past, and the amounts that are made from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from typing import Self

import numpy as np
import pandas as pd

from monitor.core.arrays import Flags, Floats
from monitor.core.formulas import Formula
from monitor.core.periods import YEAR, month_number
from monitor.filings.banks import BankColumns, Texts, among, or_else, percentiles
from monitor.filings.breaks import Break, is_redefined
from monitor.filings.lists import Deal, deals_between, pro_forma
from monitor.filings.ratios import Ratio
from monitor.filings.roll_call import RollCall
from monitor.kinds import YEAR_TO_DATE, is_ratio

LOOK_BACK = (YEAR, 3 * YEAR)  # the months over which a bank is compared with itself
# A bank that has lost its capital must have the highest ratio to capital, not a negative one.
LEAST_CAPITAL = 0.001  # of assets
FEWEST_NEIGHBOURS = 10

# What each of the amounts that are made here lacks, when no bank has it.
_NEEDS = {
    "bad_loans": "noncurrent_loans",
    "bad_loans_change": "noncurrent_loans of a year before",
    "local_bad_loans": "noncurrent_loans of ten neighbours in one state or country",
    "capital_change": "a filing of a year before",
    "asset_growth": "a filing of a year before",
    "lasting_growth": "a filing of three years before",
    "loans": "gross_loans",
    "liquid_assets": "cash or securities",
    "unrealised_losses": "the cost and fair value of securities",
    "wholesale_funding": "core_deposits",
    "funding_premium": "interest_expense",
}
_parsed = cache(Formula)


@dataclass(frozen=True, kw_only=True)
class Period:
    """All that a task needs of one complete period. It holds nothing of a later one.

    Attributes:
        label: Such as 2007Q4.
        banks: Its filings, as `System.filings` gives them.
        roll_call: What became of the banks of the period before.
        past: By `month_number`, the filings of that period, of those in which the absent banks
            last filed, of those `LOOK_BACK` months before, and of those beside a chained break.
        deals: The mergers since the earliest of those.
        breaks: Likewise the changes of definition.
    """

    label: str
    banks: BankColumns
    roll_call: RollCall
    past: Mapping[int, BankColumns]
    deals: Sequence[Deal]
    breaks: Sequence[Break]

    @property
    def month(self) -> int:
        return month_number(self.label)

    @property
    def redefined_items(self) -> set[str]:
        """The items whose definition has changed since the period before."""
        since = month_number(self.roll_call.since or self.label)
        return {item for change in self.breaks if change.month > since for item in change.items}

    def with_absent(self) -> Self:
        """The period as if every absent bank had repeated its last filing.

        They follow the filers, with their `absence` and `last_period`; a filer's `absence` is
        empty. An item that a filer left blank stands at its share of the period before. Their
        `successors` are left out.
        """
        absent, parts = self.roll_call.absent, [self._with_blanks_filled()]
        parts[0]["absence"] = self.banks.for_each("")
        if self.roll_call.successors:
            parts[0] = parts[0].only(~among(self.banks["bank"], self.roll_call.successors))
        for last in dict.fromkeys(absent["last_period"]):
            leavers, filed = (
                absent.only(absent["last_period"] == last),
                self.past[month_number(last)],
            )
            parts.append(filed.only(filed.rows_of(leavers["bank"])))
            parts[-1]["absence"] = leavers["absence"]
        return replace(self, banks=BankColumns.joined(parts))

    def only(self, chosen: Flags) -> Self:
        """The period with some of its banks."""
        if chosen.all():
            return self
        some = replace(self, banks=self.banks.only(chosen))
        vars(some)["_earlier"] = {n: banks.only(chosen) for n, banks in self._earlier.items()}
        return some

    def earlier(self, months: int) -> BankColumns:
        """These banks' filings of one of `LOOK_BACK` months before, with what they have bought.

        They are in the order of `banks`, with NaN for one that had none, and `same_source`.
        """
        return self._earlier[months]

    @cached_property
    def _earlier(self) -> dict[int, BankColumns]:
        by_months = {months: self._look_back(months) for months in LOOK_BACK}
        for banks in by_months.values():
            banks["same_source"] = self.banks["source"] == banks["source"]
        return by_months

    def _look_back(self, months: int) -> BankColumns:
        if (filed := self.past.get(self.month - months)) is None:
            return BankColumns(bank=self.banks["bank"])
        if deals := deals_between(self.deals, self.month - months, self.month):
            names = filed.amount_names
            kept, amounts = pro_forma(filed["bank"], filed.matrix(names), deals, exact=False)
            merged = dict(zip(names, amounts.T, strict=True), part_of_year=filed["part_of_year"])
            for name in filter(is_ratio, names):  # A buyer's and the bought bank's do not add up.
                merged[name] = np.where(merged[name] == filed[name], filed[name], np.nan)
            filed = BankColumns(filed, **merged).only(kept)
        return filed.aligned(self.banks["bank"], [*filed.amount_names, "source", "bank_class"])

    def is_comparable(self, item: str, months: int) -> Flags:
        """Whether an item means for each bank what it did in its `earlier` filing."""
        earlier = self.earlier(months)
        filers = self.banks["source"], self.banks["bank_class"], earlier["bank_class"]
        changed = is_redefined(self.breaks, [item], filers, self.month - months, self.month)
        return np.asarray(earlier["same_source"] & ~changed)

    def chained_steps(self, item: str, months: int) -> Floats:
        """How far each bank's item moved, as a share of assets, at those months' chained breaks."""
        filings, steps = {**self.past, self.month: self.banks}, np.zeros(self.banks.count)

        def shares(month: int) -> Floats:
            banks = filings[month].aligned(self.banks["bank"], [item, "total_assets"])
            return np.asarray(banks[item] / banks["total_assets"])

        for change in (change for change in self.breaks if change.cause == "chained"):
            earlier = [month for month in filings if self.month - months <= month < change.month]
            if item in change.items and earlier:
                step = shares(min(m for m in filings if m >= change.month)) - shares(max(earlier))
                applies = (self.banks["source"] == change.filers) | (
                    self.banks["bank_class"] == change.filers
                )
                steps += np.where(applies, step, 0)
        return steps

    def amounts(self) -> BankColumns:
        """`banks`, with every amount that a ratio's formula may name."""
        now, (year_ago, long_ago) = derive(self.banks), map(self.earlier, LOOK_BACK)
        assets, then = now["total_assets"], derive(year_ago)
        for name in ("capital", "bad_loans"):
            now[f"{name}_change"] = now[name] / assets - then[name] / then["total_assets"]
        now["asset_growth"] = self._growth(year_ago, LOOK_BACK[0]) - 1
        now["lasting_growth"] = np.cbrt(self._growth(long_ago, LOOK_BACK[1])) - 1
        now["local_bad_loans"] = _neighbours_mean(now["bad_loans"] / assets, now["place"])
        paid = _parsed("interest_expense / part_of_year / (total_assets - equity)").evaluate(now)
        now["funding_premium"] = paid - percentiles(paid[:, None])[0]
        return now

    def _growth(self, earlier: BankColumns, months: int) -> Floats:
        filers = [self.banks["source"]]
        new_unit = is_redefined(
            self.breaks, ["total_assets"], filers, self.month - months, self.month
        )
        return np.where(new_unit, np.nan, self.banks["total_assets"] / earlier["total_assets"])

    def _with_blanks_filled(self) -> BankColumns:
        banks = BankColumns(self.banks)
        if self.roll_call.since:
            last = self.past[month_number(self.roll_call.since)]
            last = last.aligned(banks["bank"], last.amount_names)
            size, time = (banks[name] / last[name] for name in ("total_assets", "part_of_year"))
            for item in last.amount_names:
                carried = last[item] * (1 if is_ratio(item) else size)
                carried *= time if item in YEAR_TO_DATE else 1
                banks[item] = or_else(banks[item], carried)
        return banks


def derive(filed: BankColumns) -> BankColumns:
    """The filed amounts, and those that are made from a bank's own filing alone, in thousands."""
    assets, least = filed["total_assets"], LEAST_CAPITAL * filed["total_assets"]
    tangible = filed["equity"] - or_else(filed["intangibles"], 0.0)
    tangible = or_else(filed["tangible_equity"], tangible)
    capital = or_else(filed["capital"], or_else(filed["tier_1_capital"], tangible))
    loss_cover = np.maximum(tangible + or_else(filed["loan_loss_allowance"], 0.0), least)
    tangible, capital = (np.where(is_no_bank(filed), np.nan, sums) for sums in (tangible, capital))
    total_capital = or_else(filed["total_capital"], capital + or_else(filed["tier_2_capital"], 0.0))
    lent = ("real_estate_and_business_loans", "consumer_loans", "other_loans")
    liquid = ("cash", "securities", "reverse_repos")
    books = ("held_to_maturity", "available_for_sale")
    made = {
        "tangible_equity": tangible,
        "capital": capital,
        "positive_capital": np.maximum(capital, least),
        "positive_total_capital": np.maximum(total_capital, least),
        "loss_cover": loss_cover,
        "bad_loans": filed["noncurrent_loans"] + or_else(filed["repossessed_property"], 0.0),
        "loans": or_else(filed["gross_loans"], _sum_of_filed(filed[name] for name in lent)),
        "liquid_assets": _sum_of_filed(filed[name] for name in liquid),
        "unrealised_losses": _sum_of_filed(
            filed[f"{book}_cost"] - filed[f"{book}_fair_value"] for book in books
        ),
        "wholesale_funding": assets - filed["core_deposits"] - filed["equity"],
    }
    # A user's own item of one of these names is the better figure.
    return BankColumns(filed, **{name: or_else(filed[name], made[name]) for name in made})


def is_no_bank(filed: BankColumns) -> Flags:
    """Which holding companies file no tier 1 capital, while most do.

    They are insurers or lenders of other kinds, whose equity is no measure beside a bank's tier 1.
    """
    companies, has_none = filed["source"] == "fr-y9c", np.isnan(filed["tier_1_capital"])
    return np.asarray(companies & has_none & (2 * has_none[companies].sum() < companies.sum()))


def ratio_values(amounts: BankColumns, ratios: Mapping[str, Ratio]) -> dict[str, Floats]:
    """Each of some ratios that any bank has, from `Period.amounts`."""
    values = {name: _parsed(ratio.formula).evaluate(amounts) for name, ratio in ratios.items()}
    return {name: column for name, column in values.items() if not np.isnan(column).all()}


def why_missing(ratio: Ratio, amounts: BankColumns) -> str:
    """Why no bank has a ratio: the items that none files."""
    absent = [name for name in _parsed(ratio.formula).names if np.isnan(amounts[name]).all()]
    return " and ".join(_NEEDS.get(name, name) for name in absent) or "a divisor other than zero"


def _sum_of_filed(amounts: Iterable[Floats]) -> Floats:
    return reduce(lambda a, b: np.where(np.isnan(a), b, a + or_else(b, 0.0)), amounts)


def _neighbours_mean(values: Floats, places: Texts) -> Floats:
    place, counted = pd.factorize(places)[0], ~np.isnan(values) & (places != "")
    parts = np.where(counted, values, 0)
    others = np.bincount(place, counted)[place] - counted
    return (np.bincount(place, parts)[place] - parts) / np.where(
        others >= FEWEST_NEIGHBOURS, others, np.nan
    )
