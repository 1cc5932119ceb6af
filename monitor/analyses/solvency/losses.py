"""A scenario applied to banks' books: each bank's outcome, and the system's."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np

from monitor.analyses.solvency.books import LEVERAGE, RISK_RATIOS
from monitor.analyses.solvency.settings import LOAN_KINDS, RISK_SIGNS, LoanLosses, Scenario
from monitor.core.arrays import Floats
from monitor.core.names import in_words
from monitor.filings.banks import BankColumns

LOAN_CAUSES = (*LOAN_KINDS, "bad_loans")
# Their columns in an outcome sum to the change in regulatory capital.
CAUSES = ("earnings", *LOAN_CAUSES, "securities_sold", "tax")
FAILINGS = {
    "shortfall": "fall below the {minimum} minimum",
    "under_water": "have no capital at market values",
    "runs_dry": "run out of liquid assets",
}
NINE_IN_TEN = 1.645  # standard deviations either side


def apply(scenario: Scenario, books: BankColumns) -> BankColumns:
    """Work out what a scenario would do to each bank, on an unchanged balance sheet.

    Args:
        scenario: The shock.
        books: From `books_of`.

    Returns:
        The banks that can be tested, with `bank`, `name`, `large`, `total_assets` and
        `no_loan_kinds`; each of `CAUSES`, with a loss negative; `loan_losses` and
        `securities_losses` (sold or not); `capital`, `economic_capital` and each ratio that has a
        minimum, and the same with `_after`; the `shortfall` against the hardest minimum, and
        `minimum_on`, the ratio that this is on; the `bearable` multiple of the losses; the
        `breach_chance` against the leverage minimum, with its `bearable_loan_losses`; and the
        flags `under_water`, `runs_dry` and `fails`.
    """

    def by_size(term: Callable[[LoanLosses], float | list[float]]) -> Floats:
        """Each bank's value of a term, or its row of them."""
        bands = np.array([term(scenario), term(scenario.bigger_banks or scenario)])
        return np.asarray(bands[books["bigger"].astype(int)])

    lost = _share_of(books.matrix(LOAN_CAUSES), by_size(_loss_rates))
    causes, loan_losses = dict(zip(LOAN_CAUSES, -lost.T, strict=True)), lost.sum(axis=1)

    fall = np.minimum(books["duration"] * scenario.rate_rise, 1)
    securities_losses = _share_of(books["securities"], fall)
    sold, runs_dry = _run(scenario, books, books["securities"] - securities_losses)
    realised = sold * (books["unrealised_losses"] + securities_losses)

    kept = 1 if scenario.earnings_kept is None else scenario.earnings_kept
    earnings = scenario.horizon * np.minimum(kept * books["earnings"], books["earnings"])
    profit = earnings - loan_losses - realised
    tax = scenario.tax_rate * profit.clip(0)
    change = profit - tax

    described = ("bank", "name", "large", "total_assets", "no_loan_kinds")
    banks = BankColumns({name: books[name] for name in (*described, "capital", "economic_capital")})
    banks.update(causes, earnings=earnings, securities_sold=-realised, tax=-tax)
    banks.update(loan_losses=loan_losses, securities_losses=securities_losses, runs_dry=runs_dry)
    banks["capital_after"] = books["capital"] + change
    at_market = earnings - loan_losses - securities_losses
    at_market -= scenario.tax_rate * at_market.clip(0)
    banks["economic_capital_after"] = books["economic_capital"] + at_market
    spare = {}  # capital above each minimum, before the scenario
    for ratio in (ratio for ratio in (LEVERAGE, *RISK_RATIOS) if ratio in books):
        divisor, minimum = books[f"{ratio}_divisor"], books[f"{ratio}_minimum"]
        banks[ratio], banks[f"{ratio}_minimum"] = books[ratio], minimum
        banks[f"{ratio}_after"] = books[ratio] + change / divisor
        spare[ratio] = np.round(books[ratio] - minimum, 10) * divisor
    least_spare = np.fmin.reduce(list(spare.values()))
    hardest = np.argmax(np.array(list(spare.values())) == least_spare, axis=0)
    banks["minimum_on"] = np.array(list(spare), object)[hardest]
    banks["shortfall"] = (-least_spare - change).clip(0)
    banks["under_water"] = (banks["economic_capital_after"] < 0) & (scenario.rate_rise > 0)
    banks["fails"] = np.any([banks[why] > 0 for why in FAILINGS], axis=0)

    def bearable(spare: Floats, income: Floats, losses: Floats) -> Floats:
        """The multiple of some losses that would leave a bank at its minimum."""
        room = income + np.where(spare < 0, spare / (1 - scenario.tax_rate), spare)
        multiple: Floats = np.where(room < 0, 0, np.inf)  # of no losses
        np.divide(room.clip(0), losses, out=multiple, where=losses > 0)
        return multiple

    banks["bearable"] = bearable(least_spare, earnings, loan_losses + realised)
    banks["bearable_loan_losses"] = bearable(spare[LEVERAGE], earnings - realised, loan_losses)
    tilts = by_size(lambda terms: [terms.spread.tilts.get(sign, 0) for sign in RISK_SIGNS])
    tilt = (books.matrix([f"{sign}_sign" for sign in RISK_SIGNS]) * tilts).sum(axis=1)
    banks["breach_chance"] = chance_beyond(
        banks["bearable_loan_losses"] / np.exp(tilt),
        by_size(lambda terms: terms.spread.median),
        by_size(lambda terms: terms.spread.one_in_ten),
    )
    return banks.only(np.isfinite(banks["capital_after"] + securities_losses))


def verdict(banks: BankColumns, row: int) -> str:
    """What one bank of an outcome would do, such as "pass" or "fall below the tier 1 minimum"."""
    failings = " and ".join(words for why, words in FAILINGS.items() if banks[why][row])
    minimum = in_words(banks["minimum_on"][row].removesuffix("_ratio"))
    return failings.format(minimum=minimum) or "pass"


def chance_beyond(multiple: Floats, median: Floats, one_in_ten: Floats) -> Floats:
    """The chance that a bank's loan losses exceed a multiple, on a log-logistic spread."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + (multiple / median) ** (log(9) / np.log(one_in_ten / median))))


def _loss_rates(terms: LoanLosses) -> list[float]:
    return [*map(terms.rate_of, LOAN_KINDS), terms.bad_loans_lost]


def _run(scenario: Scenario, books: BankColumns, worth: Floats) -> tuple[Floats, Floats]:
    """The share of its securities that each bank sells once its cash is gone, and who runs dry."""
    lost = scenario.deposits_lost
    if not (lost.uninsured or lost.insured):
        return np.zeros(books.count), np.zeros(books.count, bool)
    outflow = _share_of(books["uninsured_deposits"], lost.uninsured)
    outflow += _share_of(books["insured_deposits"], lost.insured)
    needed = (outflow - books["cash"]).clip(0)
    sold = np.divide(needed, np.maximum(worth, needed), out=needed.copy(), where=needed > 0)
    return sold, needed > worth


def _share_of(amounts: Floats, rate: Floats | float) -> Floats:
    """An amount that is not filed matters only if the scenario touches it."""
    return np.where(rate > 0, amounts * rate, 0.0)


@dataclass(frozen=True, kw_only=True)
class Totals:
    """The outcome for a system. Amounts are in thousands.

    Attributes:
        banks_tested: The banks that all other figures are of.
        loan_losses: At the scenario's rates.
        securities_losses: From the rise in rates, whether or not the securities are sold.
        shortfall: The capital that would bring every bank back to all of its minimums.
        expected_breaches: The sum of the banks' chances of ending below the leverage minimum.
        fewest_breaches: With `most_breaches`, its 90% range if banks' luck is independent.
        breach_assets: The share of the assets that is expected to be in those banks.
        banks_run_dry: Those whose cash and securities cannot meet the run.
        banks_under_water: Those that a rise in rates leaves with no economic capital.
        capital_before: Regulatory capital as a share of assets.
        capital_after: Likewise after the scenario.
    """

    banks_tested: float
    loan_losses: float
    securities_losses: float
    shortfall: float
    expected_breaches: float
    fewest_breaches: float
    most_breaches: float
    breach_assets: float
    banks_run_dry: float
    banks_under_water: float
    capital_before: float
    capital_after: float

    @classmethod
    def of(cls, banks: BankColumns) -> "Totals":
        """Add up an outcome of `apply` that holds at least one bank."""
        chance, assets = banks["breach_chance"], banks["total_assets"]
        margin = NINE_IN_TEN * np.sqrt(chance @ (1 - chance))
        return cls(
            banks_tested=banks.count,
            loan_losses=banks["loan_losses"].sum(),
            securities_losses=banks["securities_losses"].sum(),
            shortfall=banks["shortfall"].sum(),
            expected_breaches=chance.sum(),
            fewest_breaches=max(round(chance.sum() - margin), (chance == 1).sum()),
            most_breaches=min(round(chance.sum() + margin), (chance > 0).sum()),
            breach_assets=chance @ assets / assets.sum(),
            banks_run_dry=banks["runs_dry"].sum(),
            banks_under_water=banks["under_water"].sum(),
            capital_before=banks["capital"].sum() / assets.sum(),
            capital_after=banks["capital_after"].sum() / assets.sum(),
        )
