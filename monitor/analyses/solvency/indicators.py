"""The rows that are published for one period, with its absent banks and without."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from monitor.analyses import absence
from monitor.analyses.contract import Tables
from monitor.analyses.solvency.books import LEVERAGE, books_of
from monitor.analyses.solvency.losses import LOAN_CAUSES, Totals, apply, verdict
from monitor.analyses.solvency.settings import (
    KINDS_IN,
    LOAN_KINDS,
    LOANS,
    RATES,
    SolvencySettings,
)
from monitor.analyses.values import IndicatorRows
from monitor.core.arrays import Flags, Floats
from monitor.core.names import in_words
from monitor.filings.banks import BankColumns, among
from monitor.filings.period import Period

NAME = "solvency"
MOST_NAMED = 8  # a few more than are shown, since those that have failed are passed over
LEAST_PART = 0.001  # of all assets, for a bank's part in a headline to be published
POSITIONS: dict[str, tuple[str, ...]] = {**{kind: (kind,) for kind in LOAN_KINDS}, **KINDS_IN}
# By risk, the items whose new definition moves its headline.
_READ_BY = {
    LOANS: {"total_assets", "equity", "tier_1_capital", "noncurrent_loans", *LOAN_KINDS},
    RATES: {"total_assets", "equity", "tier_1_capital", "uninsured_deposits", "non_core_deposits"},
}
# The column of an outcome that each of the system's totals adds up.
_PARTS = {
    **{name: name for name in ("loan_losses", "securities_losses", "shortfall")},
    "capital_before": "capital",
    "capital_after": "capital_after",
}


def stress_period(
    settings: SolvencySettings, is_us: bool, currency: str, period: Period, is_latest: bool
) -> Tables:
    """The task of one period: its `values`, and for the latest period its `books` too."""
    label, rows = period.label, IndicatorRows(NAME)
    books = books_of(period, settings, is_us)
    outcomes = _add_outcomes(rows, label, books, settings, currency)
    _add_with_absent(rows, period, settings, is_us, currency)
    absence.count_absent(rows, period)

    whose = "" if LEVERAGE in settings.minimums_in(label, is_us) else "Basel's"
    rows.add("leverage_minimum", "", label, books[f"{LEVERAGE}_minimum"][0], whose)
    rows.add("banks_without_uninsured", "", label, books["no_uninsured"].sum())
    for name, banks in outcomes.items():
        scenario = settings.scenarios[name]
        title = scenario.title or f"the scenario {name}"
        rows.add("hindsight", name, label, scenario.has_hindsight(label), title)
        rows.add("banks_not_tested", name, label, books.count - banks.count)
        for total, part in _PARTS.items():
            rows.add_basis(total, name, label, banks["bank"], banks[part])
        if is_latest:
            _add_banks(rows, name, label, banks, books)
    for risk, name in settings.risks().items():
        _add_risk(rows, risk, label, outcomes[name], books)
        rows.add("risk_scenario", risk, label, label=name)
        if period.redefined_items & _READ_BY[risk]:
            rows.add("risk_break", risk, label, 1)
    if is_latest:
        _add_positions(rows, label, books, settings, currency)
    return {"values": rows.frame(), **({"books": pd.DataFrame(books)} if is_latest else {})}


def _add_outcomes(
    rows: IndicatorRows, period: str, books: BankColumns, settings: SolvencySettings, currency: str
) -> dict[str, BankColumns]:
    """Publish the figures that absent banks could flatter, and return each scenario's outcome."""
    outcomes = {name: apply(scenario, books) for name, scenario in settings.scenarios.items()}
    for name, banks in outcomes.items():
        for total, value in asdict(Totals.of(banks)).items() if banks.count else ():
            is_money = total in ("loan_losses", "securities_losses", "shortfall")
            rows.add(total, name, period, value, currency if is_money else "")
        large = banks.only(banks["large"])
        words = [_outcome_in_words(large, row, name, period) for row in range(large.count)]
        rows.add_many("large_bank_fails", f"{name}/" + large["bank"], period, large["fails"], words)
    for risk, name in settings.risks().items():
        if (banks := outcomes[name]).count:
            rows.add("assets_at_risk", risk, period, _assets_at_risk(banks).sum())
        else:
            rows.add("assets_at_risk", risk, period, label="not tested")
    return outcomes


def _add_with_absent(
    rows: IndicatorRows, period: Period, settings: SolvencySettings, is_us: bool, currency: str
) -> None:
    """Add the companions, and name the absent banks that are large or would not have passed."""
    whole = period.with_absent()
    if not absence.carried_rows(period, whole.banks).any():
        return
    books = books_of(whole, settings, is_us)
    ways = absence.ways_to_count(whole.banks["last_period"] < period.roll_call.since)
    with_absent = [IndicatorRows(NAME) for _ in ways]
    outcomes = [
        _add_outcomes(companions, period.label, books.only(counted), settings, currency)
        for companions, counted in zip(with_absent, ways, strict=True)
    ]
    absence.add_companions(rows, with_absent)
    failing = (outcomes[0][name] for name in settings.risks().values())
    is_weak = among(books["bank"], (bank for b in failing for bank in b["bank"][b["fails"]]))
    named = whole.banks.only((books["large"] | is_weak) & (whole.banks["absence"] != ""))
    absence.add_absentees(rows, period.label, named, period.banks)


def _assets_at_risk(banks: BankColumns) -> Floats:
    """Each bank's share of the assets, times its chance of a breach, or whole if under water."""
    shares = banks["total_assets"] / banks["total_assets"].sum()
    return np.asarray(shares * np.maximum(banks["breach_chance"], banks["under_water"]))


def _outcome_in_words(banks: BankColumns, row: int, scenario: str, period: str) -> str:
    name = banks["name"][row] or banks["bank"][row]
    if not banks["fails"][row]:
        return f"{name} would pass {scenario}, on its filing of {period}."
    ratio = banks["minimum_on"][row]
    before, after, minimum = (banks[ratio + end][row] for end in ("", "_after", "_minimum"))
    return (
        f"{name} would {verdict(banks, row)} under {scenario}, on its filing of {period}. "
        f"Its {in_words(ratio)} would go from {before:.2%} to {after:.2%}, "
        f"against a minimum of {100 * minimum:.4g}%."
    )


def _add_banks(
    rows: IndicatorRows, scenario: str, period: str, banks: BankColumns, books: BankColumns
) -> None:
    key = f"{scenario}/" + banks["bank"], period
    rows.add_many("bank_loan_losses", *key, banks["loan_losses"], banks["name"])
    rows.add_many("breach_chance", *key, banks["breach_chance"], banks["name"])
    short = banks.only(banks["shortfall"] > 0)
    subjects = f"{scenario}/" + short["bank"]
    rows.add_many("bank_shortfall", subjects, period, short["shortfall"], short["name"])
    untested = books.only(~among(books["bank"], banks["bank"]))
    rows.add_many("bank_not_tested", f"{scenario}/" + untested["bank"], period, 1, untested["name"])


def _add_risk(
    rows: IndicatorRows, risk: str, period: str, banks: BankColumns, books: BankColumns
) -> None:
    """What stands behind a headline: its coverage, its parts and its names."""
    is_coarse = books["no_loan_kinds" if risk == LOANS else "no_fair_values"]
    assets = books["total_assets"]
    in_detail = among(books["bank"], banks["bank"]) & ~is_coarse
    rows.add("coverage", risk, period, assets[in_detail].sum() / assets.sum())
    rows.add("banks_coarse", risk, period, is_coarse.sum())
    if banks.count:
        parts = _assets_at_risk(banks)
        rows.add_basis("assets_at_risk", risk, period, banks["bank"], parts * assets.sum())
        shown = banks["large"] | (parts >= LEAST_PART)
        subjects = f"{risk}/" + banks["bank"][shown]
        rows.add_many("bank_at_risk", subjects, period, parts[shown], banks["name"][shown])
        _add_largest(rows, "largest_failing", risk, period, banks, banks["fails"])


def _add_positions(
    rows: IndicatorRows, period: str, books: BankColumns, settings: SolvencySettings, currency: str
) -> None:
    """What each position would cost alone, so that a headline can price the crowded one."""

    def add(position: str, losses: str, banks: BankColumns, unharmed: BankColumns) -> None:
        if banks.count:
            unharmed = unharmed.only(unharmed.rows_of(banks["bank"]))
            further = (banks["breach_chance"] - unharmed["breach_chance"]).sum()
            rows.add("position_losses", position, period, banks[losses].sum(), currency)
            rows.add_basis("position_losses", position, period, banks["bank"], banks[losses])
            rows.add("position_breaches", position, period, further)
            tipped = banks["fails"] & ~unharmed["fails"]
            _add_largest(rows, "position_failing", position, period, banks, tipped)

    def on_loans(*kinds: str) -> BankColumns:
        spared = {cause: np.zeros(books.count) for cause in LOAN_CAUSES if cause not in kinds}
        return apply(settings.scenarios[settings.loans_scenario], BankColumns(books, **spared))

    no_losses = on_loans()
    rows.add("breaches_anyway", "", period, no_losses["breach_chance"].sum())
    for position, kinds in POSITIONS.items():
        add(position, "loan_losses", on_loans(*kinds), no_losses)
    rates = settings.scenarios[settings.rates_scenario]
    at_cost = BankColumns(books, unrealised_losses=np.zeros(books.count))
    no_rise = apply(rates.model_copy(update={"rate_rise": 0}), at_cost)
    add("securities", "securities_losses", apply(rates, books), no_rise)


def _add_largest(
    rows: IndicatorRows, name: str, subject: str, period: str, banks: BankColumns, chosen: Flags
) -> None:
    named = banks.only(chosen)
    named = named.only(np.argsort(-named["total_assets"], kind="stable")[:MOST_NAMED])
    shares = named["total_assets"] / banks["total_assets"].sum()
    rows.add_many(name, f"{subject}/" + named["bank"], period, shares, named["name"])
