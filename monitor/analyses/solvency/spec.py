"""What the solvency analysis reads and publishes, and how its headlines are put in words."""

from collections.abc import Iterator
from functools import partial
from math import isnan
from typing import Any

from monitor.analyses.contract import (
    Analysis,
    Facts,
    Headline,
    Indicator,
    Question,
    Unit,
    WorryScale,
    basis_indicator,
    companion_of,
    roll_call_indicators,
)
from monitor.analyses.solvency.settings import LOANS, RATES, SolvencySettings
from monitor.core.money import money
from monitor.filings.ratios import capitalised, title_of
from monitor.kinds import Kind

BANKS, SHARE = "banks", "share of assets"
WORRY = WorryScale(bands=(0.01, 0.05, 0.15))  # round figures, set before any history was seen


def _indicator(name: str, subject: str, unit: str, meaning: str, **fields: Any) -> Indicator:
    return Indicator(
        name=f"solvency.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        confidential=subject.endswith("<bank>"),
        shown_as=Unit.PERCENT if unit == SHARE else Unit.NUMBER,
        **{"signal": True} | fields,
    )


_total = partial(_indicator, subject="<scenario>")
_count = partial(_total, unit=BANKS)
_money = partial(_total, unit="thousands")
_of_bank = partial(_indicator, subject="<scenario>/<bank>", signal=False)
_of_risk = partial(_indicator, subject="<risk>")

_WITH_COMPANIONS = (
    _money("loan_losses", meaning="At the scenario's rates. The label is the currency."),
    _money("securities_losses", meaning="From the rise in rates, whether or not they are sold."),
    _money("shortfall", meaning="The capital that would bring every bank back to its minimums."),
    _count("expected_breaches", meaning="The sum of the banks' `breach_chance`."),
    _total("breach_assets", unit=SHARE, meaning="The assets that are expected to be in them."),
    _count("banks_run_dry", meaning="Those whose cash and securities could not meet the run."),
    _count("banks_under_water", meaning="Those left with no economic capital."),
    _of_bank(
        "large_bank_fails",
        unit=BANKS,
        meaning="For a large bank, 1 if it would be below a minimum or run dry.",
        signal=True,
    ),
    _of_risk(
        "assets_at_risk",
        unit=SHARE,
        meaning="For `loans` and `rates`, the assets expected in banks that breach or run dry.",
        coverage="solvency.coverage",
    ),
)
_INDICATORS = (
    _count("fewest_breaches", meaning="The foot of the 90% range of `expected_breaches`."),
    _count("most_breaches", meaning="The top of that range."),
    _count("banks_tested", meaning="The banks that a scenario's figures are of."),
    _count("banks_not_tested", meaning="Those that lack an item for which nothing can stand in."),
    _total("capital_before", unit=SHARE, meaning="Tier 1 capital, or else tangible equity."),
    _total("capital_after", unit=SHARE, meaning="The same after the scenario."),
    _total(
        "hindsight",
        unit="1 or 0",
        meaning="1 if the scenario rests on later events. The label is its title.",
        public=True,
    ),
    _indicator("leverage_minimum", "", SHARE, "The legal one, or else Basel's.", public=True),
    _of_bank("bank_loan_losses", unit="thousands", meaning="Of every bank, in the latest period."),
    _of_bank(
        "breach_chance",
        unit="probability",
        meaning="Likewise the chance that its capital would end below the leverage minimum.",
    ),
    _of_bank("bank_shortfall", unit="thousands", meaning="Likewise its shortfall, if it has one."),
    _of_bank("bank_not_tested", unit=BANKS, meaning="Likewise 1 if it could not be tested."),
    _of_risk("risk_scenario", unit="label", meaning="The scenario of a headline.", public=True),
    _of_risk("risk_break", unit="1 in that period", meaning="An item is redefined.", public=True),
    _of_risk("banks_coarse", unit=BANKS, meaning="Those without kinds of loan, or fair values."),
    _of_risk(
        "coverage",
        unit="share of assets in enough detail",
        meaning="The assets of the banks that are tested, and are not among those.",
        public=True,
    ),
    _indicator("bank_at_risk", "<risk>/<bank>", SHARE, "The main parts of `assets_at_risk`."),
    _indicator(
        "position_losses",
        "<position>",
        "thousands",
        "Losses on one kind of loan under the scenario of `loans`, in the latest period.",
    ),
    _indicator("position_breaches", "<position>", BANKS, "The breaches expected from those alone."),
    _indicator(
        "largest_failing",
        "<risk or position>/<bank>",
        SHARE,
        "The largest banks that would be below a minimum or run dry, at the scenario's rates.",
        named_as="The largest that would not pass",
        without="vulnerability.failed_bank",
    ),
)


def _beside(facts: Facts, name: str, subject: str | None = None) -> Facts:
    return facts.beside(f"solvency.{name}", subject) or Facts(facts.period, 0.0, "")


def _of_scenario(facts: Facts, name: str) -> Facts:
    return _beside(facts, name, _beside(facts, "risk_scenario").label)


def _crowded(facts: Facts) -> str:
    """The asset that banks are crowding into, as the vulnerability analysis has it, if any."""
    crowd = facts.beside("vulnerability.side_crowding", "assets")
    return crowd.label if crowd and not crowd.is_withheld else ""


def _priced_crowd(facts: Facts) -> str:
    crowded = _crowded(facts)
    return crowded if crowded and facts.beside("solvency.position_losses", crowded) else ""


def _banks(expected: float) -> str:
    """An expected number, with no more digits than it can bear."""
    if expected < 0.5:
        return "probably no bank" if expected else "no bank"
    rounded = float(f"{round(expected):.2g}")
    return f"about {rounded:,.0f} bank{'s' if rounded > 1 else ''}"


def _amount(facts: Facts) -> str:
    return "a sum that is withheld" if facts.is_withheld else money(facts.value, facts.label)


def _loans_fact(facts: Facts) -> str:
    title = _of_scenario(facts, "hindsight").label
    if not _of_scenario(facts, "banks_tested").value:
        return f"The cost of {title} is not known"
    is_rough = _beside(facts, "banks_coarse").value > _of_scenario(facts, "banks_tested").value / 2
    cost = _amount(_of_scenario(facts, "loan_losses"))
    return f"{capitalised(title)} would cost {'very roughly ' * is_rough}{cost} in loan losses"


def _rates_fact(facts: Facts) -> str:
    title = _of_scenario(facts, "hindsight").label
    if not _of_scenario(facts, "banks_tested").value:
        return f"The cost of {title} is not known"
    lost = _amount(_of_scenario(facts, "securities_losses"))
    return f"{capitalised(title)} would take {lost} off the value of securities"


def _outcome(risk: str, facts: Facts) -> Iterator[str]:
    """The sentences on breaches, the shortfall and any run."""
    tested, expected, fewest, most, dry, sunk = (
        _of_scenario(facts, name).value
        for name in (
            *("banks_tested", "expected_breaches", "fewest_breaches", "most_breaches"),
            *("banks_run_dry", "banks_under_water"),
        )
    )
    banks = f"{_banks(expected)} ({fewest:,.0f} to {most:,.0f})"
    if fewest == most:
        banks = _banks(expected) if most != expected else f"{most:,.0f}" if most else "none"
    minimum = _beside(facts, "leverage_minimum", "").value
    yield (
        f"Of the {tested:,.0f} tested on the filings of {facts.period}, {banks} would have capital "
        f"under {100 * minimum:g}% of assets."
    )
    if risk == RATES and (dry or sunk):
        yield (
            f"{dry:,.0f} would run out of liquid assets, and {sunk:,.0f} would have no capital "
            "left with securities at market value."
        )
    shortfall = _of_scenario(facts, "shortfall")
    if not shortfall.is_withheld and shortfall.value:
        yield f"Meeting all minimums would take {_amount(shortfall)} of new capital."


def _caveats(facts: Facts, coarse: str) -> Iterator[str]:
    if count := _of_scenario(facts, "banks_not_tested").value:
        yield f"Another {count:,.0f} could not be tested."
    if _beside(facts, "coverage").value < 0.9 and (count := _beside(facts, "banks_coarse").value):
        yield f"For {count:,.0f} of the banks, {coarse}."
    hindsight = ", and the scenario has hindsight" * bool(_of_scenario(facts, "hindsight").value)
    yield f"This is no forecast{hindsight}."


def _crowd(facts: Facts) -> Iterator[str]:
    """What the crowded position would cost. It comes last, since the names that follow are its."""
    if position := _priced_crowd(facts):
        losses, breaches = (
            _beside(facts, f"position_{name}", position) for name in ("losses", "breaches")
        )
        yield (
            f"Losses on {title_of(position)} alone, where banks are crowding, would come to "
            f"{_amount(losses)} and put {_banks(breaches.value)} below the minimum."
        )
    elif _crowded(facts) == "securities" and (scenario := _beside(facts, "risk_scenario", RATES)):
        if _beside(facts, "banks_tested", scenario.label).value:
            yield f"Banks are crowding into securities. {_rates_fact(scenario)}."


def _sentence(risk: str, facts: Facts) -> str:
    if not facts.is_withheld and isnan(facts.value):
        needed = "loans" if risk == LOANS else "securities, cash and deposits by kind"
        return f"No bank could be tested in {facts.period}: that needs their capital and {needed}."
    coarse = {
        LOANS: "loans are not filed by kind, so an American mix is assumed",
        RATES: "fair values are not filed, so losses that securities already carry are left out",
    }
    crowd = _crowd(facts) if risk == LOANS else ()
    return " ".join([*_outcome(risk, facts), *_caveats(facts, coarse[risk]), *crowd])


def _headline(risk: str, title: str, **fields: Any) -> Headline:
    return Headline(
        indicator="solvency.assets_at_risk",
        subject=risk,
        title=title,
        sentence=partial(_sentence, risk),
        question=Question.COST,
        unit=Unit.PERCENT,
        worry=WORRY,
        breaks="solvency.risk_break",
        behind=("solvency.largest_failing",),
        parts="solvency.bank_at_risk",
        is_total=True,
        **fields,
    )


def _named_subject(facts: Facts) -> str:
    return _priced_crowd(facts) or LOANS


ANALYSIS = Analysis(
    name="solvency",
    title="Solvency",
    settings=SolvencySettings,
    kinds=(Kind.BALANCE_SHEETS, Kind.MERGERS, Kind.FAILURES, Kind.ENTITIES),
    past_only=True,
    indicators=(
        *_WITH_COMPANIONS,
        *_INDICATORS,
        *map(companion_of, _WITH_COMPANIONS),
        *roll_call_indicators("solvency"),
        basis_indicator("solvency"),
    ),
    headlines=(
        _headline(
            LOANS,
            "Assets at risk from losses on loans",
            fact=_loans_fact,
            precedence=10,
            behind_subject=_named_subject,
        ),
        _headline(RATES, "Assets at risk from rates and a run", fact=_rates_fact, precedence=20),
    ),
)
