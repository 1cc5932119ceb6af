"""The figures of docs/methods/solvency.md.

    python -m benchmarks.solvency_trials DATA

DATA holds `long-history/inbox`, `inbox/balance-sheets/us` (the FR Y-9C) and
`stress/fed-results.csv`. Whatever is fitted is scored on the half of the banks that it did not see.
"""

import sys
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.stats import mannwhitneyu

from monitor.analyses.contract import InProcess
from monitor.analyses.inputs import Frames, filing_frames
from monitor.analyses.solvency import Scenario, SolvencySettings
from monitor.analyses.solvency.books import DURATIONS, books_of
from monitor.analyses.solvency.fitting import episode, fit
from monitor.analyses.solvency.losses import Totals, apply
from monitor.analyses.solvency.settings import LOAN_KINDS
from monitor.filings import System
from monitor.kinds import Kind
from monitor.sources.reading import read

SETTINGS = SolvencySettings()
EXERCISES = {
    "DFAST 2019": "2018Q3",
    "DFAST 2020": "2019Q3",
    "December 2020 Stress Test": "2020Q1",
    "DFAST 2021": "2020Q3",
    "2023 Stress Test": "2022Q3",
}
RISE = 0.0308  # in the five-year yield, from 2021Q3 to 2022Q3


def system_of(sheets, failures=None):
    return System(Frames(filing_frames(sheets, failures=failures)), SETTINGS, InProcess())


def half_of(banks):
    return np.array([crc32(bank.encode()) % 2 for bank in banks["bank"]])


def print_score(title, scenario, banks):
    outcome = apply(scenario, banks)
    banks = banks.aligned(outcome["bank"])
    totals, breached = Totals.of(outcome), banks["breached"].astype(bool)
    stayed, chance = np.isfinite(banks["provided"]), outcome["breach_chance"]
    auc = mannwhitneyu(chance[breached], chance[~breached]).statistic
    print(
        f"{title}: {outcome.count} banks; breaches {totals.expected_breaches:.0f} "
        f"({totals.fewest_breaches} to {totals.most_breaches}) for {breached.sum()}; losses "
        f"{outcome['loan_losses'][stayed].sum() / 1e6:.1f} billion for "
        f"{banks['provided'][stayed].sum() / 1e6:.1f}; "
        f"AUC {auc / breached.sum() / (~breached).sum():.3f}"
    )


def crisis(folder):
    sheets = read(folder / "filings.parquet", Kind.BALANCE_SHEETS).frame
    sheets = sheets[sheets["period"].isin([f"{year}Q4" for year in range(2006, 2011)])]
    system = system_of(sheets, read(folder / "failures.csv", Kind.FAILURES).frame)
    banks = episode(system, "2007Q4", SETTINGS)
    for half in (0, 1):
        unseen = half_of(banks) == half
        scenario = fit(banks.only(~unseen), "2007Q4")
        print_score(f"Half {half}, smaller", scenario, banks.only(unseen & ~banks["bigger"]))
        print_score(f"Half {half}, bigger", scenario, banks.only(unseen & banks["bigger"]))
    print(fit(banks, "2007Q4").as_settings("crisis-2008"))
    print("Mix of loans:", ((mix := banks.matrix(LOAN_KINDS).sum(axis=0)) / mix.sum()).round(2))


def fed_scenario(published, earnings_kept):
    """The published rates, with first and junior liens blended by their balances."""
    liens = ("loss_dom_first_mtg", "loss_dom_jr_lien_heloc")
    lost = [published[f"{lien}_amt"] for lien in liens]
    home = sum(lost) / sum(published[f"{lien}_amt"] / published[f"{lien}_rate"] for lien in liens)
    kinds = ("comml_ind", "credit_card", "other_consumer", "other")
    rates = [published["loss_dom_cre_loan_rate"]] * 3 + [home]
    rates += [published[f"loss_{kind}_loan_rate"] for kind in kinds]
    by_kind = {kind: rate / 100 for kind, rate in zip(LOAN_KINDS, rates, strict=True)}
    return Scenario(years=2.25, earnings_kept=earnings_kept, loss_rates=by_kind)


def federal_reserve(system, results):
    kept = SETTINGS.scenarios["fed-severely-adverse"].earnings_kept
    for exercise, period in EXERCISES.items():
        rows = results[results["exercise_name"] == exercise]
        whole, fed = rows[rows["id_rssd"].isna()].iloc[0], rows.dropna(subset="id_rssd")
        fed = fed.set_index(fed["id_rssd"].astype(int).astype(str))
        books = books_of(system.period(period), SETTINGS, is_us=True)
        books = books.only(np.isin(books["bank"], fed.index))
        outcome = apply(fed_scenario(whole, kept), books)
        fed = fed.loc[outcome["bank"]]
        rate = 100 * outcome["loan_losses"] / books.matrix(LOAN_KINDS).sum(axis=1)
        fall = 100 * (outcome["leverage_ratio"] - outcome["leverage_ratio_after"])
        fed_fall = fed["tier1_leverage_actual_rat"] - fed["tier1_leverage_end_rat"]
        other_losses = fed.filter(regex="loss_(securities|trading_counterparty|other)_amt")
        left = fed["revenue_preprovision_net_amt"].sum() - other_losses.sum().sum()
        print(
            f"{exercise}: {outcome.count} companies; error in the loss rate "
            f"{np.abs(rate - fed['loss_total_loan_rate']).mean():.3f}, with one rate for all "
            f"{np.abs(whole['loss_total_loan_rate'] - fed['loss_total_loan_rate']).mean():.2f}; "
            f"in the fall of leverage {np.abs(fall - fed_fall).mean():.2f}, with one fall for all "
            f"{np.abs(fed_fall.mean() - fed_fall).mean():.2f}; the Fed's earnings over filed ones "
            f"{1e6 * left / (2.25 * books['earnings'].sum()):.2f}"
        )


def rates(system):
    before = books_of(system.period("2021Q3"), SETTINGS, is_us=True)
    then, now = (system.period(label).amounts() for label in ("2021Q3", "2022Q3"))
    lost = now.aligned(then["bank"])["unrealised_losses"] - then["unrealised_losses"]
    by_maturity = then.matrix(list(DURATIONS))
    known = np.isfinite(lost) & (by_maturity.sum(axis=1) > 0)
    shares = by_maturity[known] / by_maturity[known].sum(axis=1, keepdims=True)
    held, lost, half = before["securities"][known], lost[known], half_of(then)[known]
    for title, seen in (("half 0", half == 0), ("half 1", half == 1), ("all", half < 2)):
        weights = held[seen] ** 0.5
        durations, _ = nnls(RISE * shares[seen] * weights[:, None], lost[seen] / weights)
        scored = seen if seen.all() else ~seen
        expected = (RISE * held * (shares @ durations))[scored].sum()
        print(f"Durations fitted on {title}: {durations.round(1)}; at {scored.sum()} companies")
        print(f"  {expected / 1e6:.0f} billion for {lost[scored].sum() / 1e6:.0f}")
    outcome = apply(Scenario(rate_rise=RISE), before)
    print(f"As built: {outcome['securities_losses'].sum() / 1e6:.0f} billion")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    crisis(data / "long-history/inbox/balance-sheets/fdic")
    files = sorted((data / "inbox/balance-sheets/us").iterdir())
    companies = system_of(pd.concat(read(file, Kind.BALANCE_SHEETS).frame for file in files))
    federal_reserve(companies, pd.read_csv(data / "stress/fed-results.csv"))
    rates(companies)
