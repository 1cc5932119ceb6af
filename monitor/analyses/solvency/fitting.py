"""A scenario fitted to the years that followed one December of a system's own filings."""

from math import exp, log

import numpy as np
import pandas as pd
from scipy.optimize import minimize, nnls

from monitor.analyses.solvency.books import LEVERAGE, books_of, yearly_earnings
from monitor.analyses.solvency.losses import LOAN_CAUSES, apply
from monitor.analyses.solvency.settings import (
    LOAN_KINDS,
    RISK_SIGNS,
    LoanLosses,
    Scenario,
    SolvencySettings,
    Spread,
)
from monitor.core.arrays import Floats
from monitor.core.periods import YEAR, last_day, month_number
from monitor.errors import TooLittleDataError
from monitor.filings.banks import BankColumns, among
from monitor.filings.period import derive
from monitor.filings.system import System

YEARS = 3
TAX_RATE = 0.3  # a round figure, since tax is not among the items
FEWEST_BANKS = 20  # in a band of size
FEWEST_BREACHES = 20  # with fewer, the spread is read from provisions alone
SHRINKAGE = 0.2  # towards the mean rate, since least squares makes some kinds of loan free
TAKEOVER = 1.5  # a bigger bank whose assets grow so in a year provides for another's loans too


def worst_start(system: System) -> str:
    """The December after which provisions took the largest share of loans in three years."""
    rates = {}
    for period in system.periods:
        if last_day(period).month == YEAR:
            banks = derive(system.filings(period))
            filed = np.isfinite(banks["provisions"] + banks["loans"])
            if (loans := banks["loans"][filed].sum()) > 0:
                rates[period] = (banks["provisions"] / banks["part_of_year"])[filed].sum() / loans
    later = {start: _decembers_after(system, start) for start in rates}
    totals = {
        start: sum(rates[period] for period in decembers)
        for start, decembers in later.items()
        if decembers and rates.keys() >= set(decembers)
    }
    if not totals:
        raise TooLittleDataError("A fit needs loans and provisions for four Decembers in a row.")
    return max(totals, key=totals.__getitem__)


def episode(system: System, start: str, settings: SolvencySettings) -> BankColumns:
    """The books of a December, with what befell each bank in the three years after it.

    Returns:
        The columns of `books_of`; `provided` and `earned`, which are NaN for a bank that did not
        file throughout; `took_over`; and `breached`, for one that failed by the release of the
        last December or was below the leverage minimum in any of them.

    Raises:
        TooLittleDataError: If the filings do not hold all four Decembers.
    """
    if start not in system.periods or not (decembers := _decembers_after(system, start)):
        raise TooLittleDataError(f"A fit needs {start} to be a December with three more after it.")
    books = books_of(system.period(start), settings, system.is_us)
    later = [derive(system.filings(period)).aligned(books["bank"]) for period in decembers]
    assets = np.array([banks["total_assets"] for banks in (books, *later)])
    leverage = np.array([banks["capital"] for banks in later]) / assets[1:]
    since, until = map(pd.Timestamp, (last_day(start), settings.release_day(decembers[-1])))
    failed = system.failures["bank"][system.failures["date"].between(since, until)]
    books["provided"] = np.sum([b["provisions"] / b["part_of_year"] for b in later], axis=0)
    # On the first balance sheet, since a scenario lets no bank grow.
    books["earned"] = assets[0] * np.sum([*map(yearly_earnings, later)] / assets[1:], axis=0)
    books["took_over"] = books["bigger"] & (assets[1:] > TAKEOVER * assets[:-1]).any(axis=0)
    books["breached"] = (leverage < books[f"{LEVERAGE}_minimum"]).any(axis=0)
    books["breached"] |= among(books["bank"], failed)
    return books


def fit(banks: BankColumns, start: str) -> Scenario:
    """Fit loss rates, earnings and the spread of losses to an `episode`.

    Raises:
        TooLittleDataError: If too few banks filed their provisions throughout.
    """
    is_known = np.isfinite(banks["provided"] + banks.matrix(LOAN_CAUSES).sum(axis=1))
    stayed = banks.only(is_known & ~banks["took_over"])
    if stayed.count < FEWEST_BANKS or stayed["provided"].sum() <= 0:
        raise TooLittleDataError(
            f"A fit needs {FEWEST_BANKS} banks that made provisions throughout the three years "
            f"after {start}, and there are {stayed.count}."
        )
    if min(stayed["bigger"].sum(), (~stayed["bigger"]).sum()) < FEWEST_BANKS:
        for some in (banks := BankColumns(banks), stayed):
            some["bigger"] = np.zeros(some.count, bool)
    earning = stayed.only(~stayed["bigger"] & (stayed["earnings"] > 0))
    kept = np.nansum(earning["earned"]) / (YEARS * earning["earnings"].sum() or 1)
    common = {"years": YEARS, "earnings_kept": round(min(max(kept, 0), 1), 2), "tax_rate": TAX_RATE}
    bands = []
    for bigger in np.unique(stayed["bigger"]):
        rates = _loss_rates(stayed.only(stayed["bigger"] == bigger))
        band = banks.only(banks["bigger"] == bigger)
        spread = _spread(Scenario(**common, **rates.model_dump()), band)
        bands.append(rates.model_copy(update={"spread": spread}))
    first, last = int(start[:4]) + 1, int(start[:4]) + YEARS
    return Scenario(
        **common,
        **bands[0].model_dump(),
        bigger_banks=bands[1] if bands[1:] else None,
        title=f"three years like {first} to {last}",
        source=f"Fitted to the provisions and breaches of {banks.count:,} banks after {start}.",
        known_from=last + 1,
    )


def _loss_rates(banks: BankColumns) -> LoanLosses:
    """Non-negative least squares of provisions on loans, scaled to match their total."""
    loans, provided = banks.matrix(LOAN_CAUSES), banks["provided"]
    # Weighted by size, and not by its square, so that the few biggest banks do not decide.
    weights = banks["total_assets"] ** -0.5
    # One made-up bank for each kind, at the mean rate, steadies a kind that few banks hold.
    made_up = np.eye(len(LOAN_CAUSES)) * np.median(banks["total_assets"]) ** 0.5
    mean = provided.sum() / loans.sum()
    rates, _ = nnls(
        np.vstack([loans * weights[:, None], made_up]),
        np.append(provided * weights, made_up.diagonal() * mean),
    )
    rates *= provided.sum() / (loans @ rates).sum()
    *by_kind, bad = (rates + SHRINKAGE * (mean - rates)).clip(0, 1).round(3).tolist()
    return LoanLosses(loss_rates=dict(zip(LOAN_KINDS, by_kind, strict=True)), bad_loans_lost=bad)


def _spread(scenario: Scenario, banks: BankColumns) -> Spread:
    """The spread that best tells who breached, or else that of the survivors' provisions."""
    outcome = apply(scenario, banks)
    banks = banks.aligned(outcome["bank"])
    multiple = outcome["bearable_loan_losses"]
    is_open = (multiple > 0) & np.isfinite(multiple)
    breached = banks["breached"][is_open].astype(bool)
    if min(breached.sum(), (~breached).sum()) >= FEWEST_BREACHES:
        logs = np.log(multiple[is_open])
        signs = banks.matrix([f"{sign}_sign" for sign in RISK_SIGNS])[is_open]

        def misfit(terms: Floats) -> float:
            log_odds = terms[1] * (terms[0] + signs @ terms[2:] - logs)
            return float(np.logaddexp(0, np.where(breached, -log_odds, log_odds)).sum())

        bounds = [(-3, 3), (0.5, 20), *[(0, 100)] * len(RISK_SIGNS)]
        centre, steepness, *fitted = minimize(misfit, np.ones(len(bounds)), bounds=bounds).x
        median, one_in_ten = exp(centre), exp(centre + log(9) / steepness)
        tilts = {sign: round(tilt, 1) for sign, tilt in zip(RISK_SIGNS, fitted, strict=True)}
    else:
        counted = (outcome["loan_losses"] > 0) & (banks["took_over"] == 0)
        multiples = banks["provided"][counted] / outcome["loan_losses"][counted]
        median, one_in_ten = np.nanpercentile(multiples, (50, 90)).clip(0.01)
        tilts = {}
    one_in_ten = max(one_in_ten, median + 0.02)
    return Spread(median=round(median, 2), one_in_ten=round(one_in_ten, 2), tilts=tilts)


def _decembers_after(system: System, start: str) -> list[str]:
    """The three that follow a December; none unless all are there."""
    wanted = [month_number(start) + YEAR * year for year in range(1, YEARS + 1)]
    decembers = [period for period in system.periods if month_number(period) in wanted]
    return decembers if len(decembers) == YEARS and last_day(start).month == YEAR else []
