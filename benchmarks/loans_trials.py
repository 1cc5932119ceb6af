"""The figures of docs/methods/loans.md: python -m benchmarks.loans_trials"""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from monitor.analyses.loans import LoanSettings, analyse_period
from monitor.analyses.loans.layer import CorrelationStructure
from monitor.analyses.loans.spec import MAIN
from tests.loans.helpers import Market, figures, lender, parts, rows_of, run, years_of

FIRST_SEED = 1000  # apart from those of the tests
NULL_TRIALS, TRIALS = 400, 100
THRESHOLD = 0.01


def structure(amounts: np.ndarray, seed: int) -> CorrelationStructure:
    layer = analyse_period(rows_of(amounts), "2020", settings=LoanSettings(seed=seed))
    return layer.readings[MAIN]


def markets(count: int, **shape: float) -> list[Market]:
    return [Market(seed, **shape) for seed in range(FIRST_SEED, FIRST_SEED + count)]


def print_null(popular_borrowers_take_more: bool) -> None:
    significant = past_the_edge = 0
    for seed, market in enumerate(markets(NULL_TRIALS)):
        extra = market.popularity * popular_borrowers_take_more
        found = structure(market.book(extra_log_amount=extra), seed)
        significant += found.significant_modes > 0
        past_the_edge += found.spectrum.count_above(found.bounds.upper_edge) > 0
    print(
        f"No structure, {popular_borrowers_take_more=}: of {NULL_TRIALS} books, {significant} have "
        f"a significant mode and {past_the_edge} one past the edge"
    )


def print_groups(count: int) -> None:
    right, agreement = 0, []
    for seed, market in enumerate(markets(TRIALS, lenders=60, borrowers=2000, density=-2)):
        groups, _, odds = market.groups(count)
        found = structure(market.book(odds, extra_log_amount=market.popularity), seed)
        right += found.significant_modes == count
        planted = groups[[int(name.split()[1]) for name in found.lenders]]
        agreement.append(adjusted_rand_score(planted, found.communities))
    print(f"{count} groups: modes right in {right} of {TRIALS}, agreement {np.mean(agreement):.2f}")


def print_alerts() -> None:
    calm = raised = named = 0
    for market in markets(TRIALS):
        books = [market.book(), market.book(), market.book(market.boom(), market.boom() / 4)]
        result = run(years_of(books), signals_only=True)
        change = figures(result)
        calm += change["clear_change", "total", "2021"] > THRESHOLD
        raised += change["clear_change", "total", "2022"] > THRESHOLD
        behind = parts(result, "loans.lenders_behind", "2022").nlargest(5).index
        named += set(behind) == {lender(index) for index in range(5)}
    print(f"Of {TRIALS}: {calm} calm years alert, {raised} booms do, {named} name all five banks")


if __name__ == "__main__":
    print_null(popular_borrowers_take_more=False)
    print_null(popular_borrowers_take_more=True)
    print_groups(4)
    print_alerts()
