"""Solvency: what a scenario would cost, with levers to change it."""

import pandas as pd
import streamlit as st

from monitor import page
from monitor.analyses.solvency import Scenario
from monitor.analyses.solvency.losses import Totals, apply
from monitor.analyses.solvency.settings import LOAN_KINDS
from monitor.charts import solvency as charts
from monitor.core.money import money
from monitor.core.words import capitalised
from monitor.filings.banks import BankColumns, among
from monitor.filings.ratios import title_of

MOST_SHOWN = 200

results = page.open_analysis(
    "solvency",
    lead="What a scenario would cost, and who would fall below the minimum. It is no forecast.",
    dataset="Banking system",
)
page.finding()
scenarios, risks = charts.settings_of(results).scenarios, charts.settings_of(results).risks()
name = page.choose("Scenario", list(scenarios), key="scenario")
declared, period = scenarios[name], results.run.data_through or ""
off_default: dict[str, bool] = {}  # by lever
hindsight = declared.has_hindsight(period)
page.text(f"{declared.source} {f'For {period} it has hindsight.' * hindsight}", quiet=True)


def lever(label: str, key: str, default: float, highest: float = 100) -> float:
    """A share, set in per cent. Each scenario has its own levers in the address."""
    start = round(100 * default, 6)
    moved = st.slider(
        label,
        min_value=0.0,
        max_value=max(float(highest), start),
        value=start,
        step=0.1,
        format="%.1f%%",
        key=f"{name}.{key}",
        bind="query-params",
    )
    off_default[key] = moved != start
    return round(moved / 100, 8)


def moved_scenario() -> Scenario:
    """The scenario as the levers stand. Bigger banks' rates move by as many points."""
    terms = declared.model_dump()
    for kind in LOAN_KINDS:
        rate = lever(capitalised(title_of(kind)), kind, declared.rate_of(kind), 50)
        terms["loss_rates"][kind] = rate
        if bigger := declared.bigger_banks:
            shifted = bigger.rate_of(kind) + rate - declared.rate_of(kind) if rate else 0
            terms["bigger_banks"]["loss_rates"][kind] = round(min(max(shifted, 0), 1), 8)
    terms["rate_rise"] = lever("Rise in rates", "rate_rise", declared.rate_rise, 10)
    for cover, lost in declared.deposits_lost:
        terms["deposits_lost"][cover] = lever(f"{cover.capitalize()} deposits lost", cover, lost)
    return Scenario.model_validate(terms | {"title": "", "source": f"Levers moved from {name}."})


def amount(thousands: float) -> str:
    return money(thousands) if thousands else "none"


def outcome_in_words(totals: Totals) -> str:
    """A headline's sentence, while its scenario stands as it was declared."""
    is_moved = any(off_default.values())
    if not is_moved and (risk := next((risk for risk in risks if risks[risk] == name), None)):
        return page.finding_of(results, subject=risk)
    return (
        f"Under {name}{' with these levers' * is_moved}, about {totals.expected_breaches:,.0f} of "
        f"the {totals.banks_tested:,} banks tested for {period} would fall below the leverage "
        f"minimum, and capital would end at {totals.capital_after:.1%} of assets."
    )


def show_totals(totals: Totals) -> None:
    currency = "".join(results.values("solvency.loan_losses")["label"][:1])
    page.show_stats(
        [
            page.Stat(
                "Capital after", f"{totals.capital_after:.1%}", f"from {totals.capital_before:.1%}"
            ),
            page.Stat(
                "Expected breaches",
                f"{totals.expected_breaches:,.0f}",
                f"{totals.fewest_breaches:,} to {totals.most_breaches:,} of "
                f"{totals.banks_tested:,}, with {totals.breach_assets:.1%} of assets",
            ),
            page.Stat(
                "Loan losses", amount(totals.loan_losses), currency if totals.loan_losses else ""
            ),
            page.Stat("Losses on securities", amount(totals.securities_losses), "sold or not"),
            page.Stat("Capital needed", amount(totals.shortfall), "to meet every minimum"),
            page.Stat(
                "Banks under water",
                f"{totals.banks_under_water:,}",
                f"and {totals.banks_run_dry:,} out of liquid assets",
            ),
        ]
    )


def show_banks(banks: BankColumns, books: BankColumns) -> None:
    listing = charts.listing(banks)
    formats = dict.fromkeys(listing.select_dtypes("number").columns, "%.1f%%")
    page.show_table(
        listing,
        title=f"{banks['fails'].sum():,} of {banks.count:,} banks would not pass, from {period}",
        how_to_read="They come first. The outcome is that at these very rates, against every "
        "minimum. The chance is of ending below the leverage minimum, since losses fall unevenly. "
        "The multiple is how many times these losses a bank could bear.",
        formats=formats | {"assets": "compact", "shortfall": "compact", "multiple borne": "%.1f"},
        most=MOST_SHOWN,
    )
    if banks.count < books.count:
        show_untested(books.only(~among(books["bank"], banks["bank"])))


def show_untested(books: BankColumns) -> None:
    page.show_table(
        pd.DataFrame(
            {"name": books["name"], "assets": 1000 * books["total_assets"], "id": books["bank"]}
        ),
        title=f"{books.count:,} banks are not tested",
        how_to_read="They are not counted as safe. They file no capital, or none of the loans, "
        "securities, cash or deposits that this scenario acts on.",
        formats={"assets": "compact"},
        most=MOST_SHOWN,
    )


@st.fragment
def levers() -> None:
    """A fragment, so that a lever redraws nothing else."""
    books = charts.books_of(results)
    tiles = st.container()
    left, right = st.columns([2, 3], gap="large")
    with left, st.container(gap=None):
        hint = " Bigger banks have other rates, which move by as many points." * bool(
            declared.bigger_banks
        )
        page.caption("Levers", f"The share of each kind of loan that is lost.{hint}", None)
        scenario = moved_scenario()
    if not (banks := apply(scenario, books)).count:
        page.finding(f"No bank could be tested under {name} for {period}.")
        with right:
            show_untested(books)
        return
    page.finding(outcome_in_words(totals := Totals.of(banks)))
    with tiles:
        show_totals(totals)
    with right:
        page.show(charts.waterfall(banks))
        page.caption("As settings", "Paste them into monitor.toml, or send this address.", None)
        st.code(scenario.as_settings("mine"), language=None, height=260)
    show_banks(banks, books)


def history() -> None:
    shares = charts.resilience(results, name).data.set_index("period")["value"]
    page.finding(
        f"Under {name}, {shares.iloc[-1]:.1%} of banks would fall below the minimum in "
        f"{shares.index[-1]}. The most was {shares.max():.1%}, in {shares.idxmax()}."
        if len(shares)
        else f"No bank could be tested under {name} in any period."
    )
    page.draw(charts.resilience, results, *scenarios)


page.sections({"Levers": levers, "History": history})
