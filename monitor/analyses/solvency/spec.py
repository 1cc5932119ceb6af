"""What the solvency analysis reads and publishes, and how its headlines are put in words."""

from collections.abc import Iterator
from functools import partial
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
from monitor.core.words import counted
from monitor.filings.ratios import title_of
from monitor.kinds import FILING_KINDS

BANKS, SHARE, SECURITIES = "banks", "share of assets", "securities"
FAILED_BANK = "vulnerability.failed_bank"
# Set so that a crisis like that of 2008 is a raised worry in a minority of US years since 1995.
WORRY = WorryScale(bands=(0.05, 0.125, 0.2))
_COARSE = {
    LOANS: "most loans are not filed by kind, so an American mix is assumed",
    RATES: "fair values are not filed, so losses that securities already carry are left out",
}


def _indicator(name: str, subject: str, unit: str, meaning: str, **fields: Any) -> Indicator:
    return Indicator(
        name=f"solvency.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        shown_as=Unit.PERCENT if unit == SHARE else Unit.NUMBER,
        signal=True,
        **fields,
    )


_total = partial(_indicator, subject="<scenario>")
_count = partial(_total, unit=BANKS)
_money = partial(_total, unit="thousands")
_of_bank = partial(_indicator, subject="<scenario>/<bank>")
_of_risk = partial(_indicator, subject="<risk>")

_WITH_COMPANIONS = (
    _money("loan_losses", meaning="At the scenario's rates. The label is the currency."),
    _money("securities_losses", meaning="From the rise in rates, whether or not they are sold."),
    _money("shortfall", meaning="The capital that would bring every bank back to its minimums."),
    _count("expected_breaches", meaning="The sum of the banks' `breach_chance`."),
    _total("breach_assets", unit=SHARE, meaning="The assets that are expected to be in them."),
    _count("banks_run_dry", meaning="Those whose cash and securities could not meet the run."),
    _count(
        "banks_under_water", meaning="Those that a rise in rates leaves with no economic capital."
    ),
    _of_bank(
        "large_bank_fails",
        unit=BANKS,
        meaning="For a large bank, 1 if it would be below a minimum, under water or run dry.",
    ),
    _of_risk(
        "assets_at_risk",
        unit=SHARE,
        meaning="For `loans` and `rates`, the assets of banks expected in breach or under water.",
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
    _indicator("leverage_minimum", "", SHARE, "The legal one, or as labelled.", public=True),
    _indicator("banks_without_uninsured", "", BANKS, "Their non-core deposits stand in."),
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
        unit=SHARE,
        meaning="The assets of the banks that are tested, and are not among those.",
        public=True,
    ),
    _indicator("bank_at_risk", "<risk>/<bank>", SHARE, "The main parts of `assets_at_risk`."),
    _indicator(
        "position_losses",
        "<position>",
        "thousands",
        "Losses on one kind of loan, or on securities, in a headline's scenario. Latest period.",
    ),
    _indicator("breaches_anyway", "", BANKS, "Under `loans` with no losses. Latest period."),
    _indicator("position_breaches", "<position>", BANKS, "The further breaches from those alone."),
    _indicator(
        "largest_failing",
        "<risk>/<bank>",
        SHARE,
        "The largest banks that would not pass, at the scenario's rates.",
        named_as="The largest that would not pass",
        without=FAILED_BANK,
    ),
    _indicator(
        "position_failing",
        "<position>/<bank>",
        SHARE,
        "The largest that would pass but for those losses, in the latest period.",
        named_as="The largest that could not bear the crowded position's losses",
        without=FAILED_BANK,
    ),
)


def _total_of(facts: Facts, name: str) -> Facts:
    """One of the system's figures under a headline's scenario; 0 if the run has none."""
    total = facts.beside(f"solvency.{name}", facts.label_of("solvency.risk_scenario"))
    return total or Facts(facts.period, 0.0, "")


def _count_of(facts: Facts, name: str) -> int:
    """Likewise, a number of banks."""
    return round(_total_of(facts, name).value)


def _crowd(risk: str, facts: Facts) -> str:
    """The crowded asset, if a risk's scenario prices it. The vulnerability analysis finds it."""
    position = facts.label_of("vulnerability.side_crowding", "assets")
    is_priced = position and facts.beside("solvency.position_losses", position)
    return position if is_priced and (position == SECURITIES) == (risk == RATES) else ""


def _expected_banks(expected: float) -> str:
    """An expected number of banks, in words."""
    if expected < 0.5:
        return "probably no bank" if expected else "no bank"
    return f"about {counted(max(round(expected), 1), 'bank')}"


def _amount(facts: Facts) -> str:
    return "a sum that is withheld" if facts.is_withheld else money(facts.value, facts.label)


def _fact(risk: str, facts: Facts) -> str:
    """The losses: those on the crowded position, if there is one."""
    title, crowd = _total_of(facts, "hindsight").label, _crowd(risk, facts)
    if not (tested := _count_of(facts, "banks_tested")):
        return f"The cost of {title} is not known"
    held = LOANS if risk == LOANS else SECURITIES
    losses = _total_of(facts, "loan_losses" if risk == LOANS else "securities_losses")
    if crowd and (on_crowd := facts.beside("solvency.position_losses", crowd)):
        held, losses = f"the crowded {title_of(crowd)}", on_crowd
    is_rough = risk == LOANS and facts.value_of("solvency.banks_coarse") > tested / 2
    amount = f"{'very roughly ' * is_rough}{_amount(losses)}"
    return f"In {title}, losses on {held} would come to {amount}"


def _sentence(risk: str, facts: Facts) -> str:
    if not _count_of(facts, "banks_tested"):
        needed = "loans" if risk == LOANS else "securities, cash and deposits by kind"
        return f"No bank could be tested in {facts.period}: that needs their capital and {needed}."
    return " ".join([*_outcome(risk, facts), *_caveats(risk, facts)])


def _outcome(risk: str, facts: Facts) -> Iterator[str]:
    """The sentences on breaches, any run, and the shortfall."""
    total, scenario = partial(_total_of, facts), facts.label_of("solvency.risk_scenario")
    expected, fewest, most = (total(f"{n}_breaches").value for n in ("expected", "fewest", "most"))
    banks, least_told = _expected_banks(expected), expected
    if fewest == expected == most > 0:
        banks = counted(round(most), "bank")
    elif fewest < most and expected >= 0.5:
        banks += f" ({fewest:,.0f} to {most:,.0f})"
    whose = facts.label_of("solvency.leverage_minimum", "") or "the"
    minimum = facts.value_of("solvency.leverage_minimum", "")
    below = f"below {whose} {100 * minimum:g}% minimum of capital"
    outcome = f"{banks} would fall {below}"
    if risk == LOANS and (crowd := _crowd(risk, facts)):
        by_crowd = facts.value_of("solvency.position_breaches", crowd)
        alone, least_told = _expected_banks(by_crowd), min(by_crowd, expected)
        outcome = f"{title_of(crowd)} alone would put {alone} {below}, and all loans {banks}"
    tested = counted(_count_of(facts, "banks_tested"), "bank")
    yield f"Of {tested} tested under {scenario} for {facts.period}, {outcome}."
    if risk == LOANS and (anyway := facts.value_of("solvency.breaches_anyway", "")) > expected / 2:
        banks = counted(round(anyway), "bank")
        yield f"{banks} would do so with no loan losses, on present capital and earnings."
    elif risk == LOANS and least_told < 0.5 and facts.value_of("vulnerability.banks_in_breach", ""):
        yield "A bank that is below a minimum today can pass here, on the earnings that it keeps."
    if count := _count_of(facts, "banks_under_water"):
        banks = counted(count, "bank")
        yield f"With securities at market value, {banks} would have no capital left."
    if count := _count_of(facts, "banks_run_dry"):
        yield f"In the run, {counted(count, 'bank')} would use up all cash and securities."
    if not (shortfall := total("shortfall")).is_withheld and shortfall.value:
        yield f"The shortfall against all minimums would be {_amount(shortfall)}."


def _caveats(risk: str, facts: Facts) -> Iterator[str]:
    if count := _count_of(facts, "banks_not_tested"):
        yield f"The test leaves out {counted(count, 'bank')} for lack of figures."
    coarse = round(facts.value_of("solvency.banks_coarse"))
    if coarse and facts.value_of("solvency.coverage") < 0.9:
        yield f"For {counted(coarse, 'bank')}, {_COARSE[risk]}."
    tested = _count_of(facts, "banks_tested")
    if risk == RATES and facts.value_of("solvency.banks_without_uninsured", "") > tested / 2:
        yield "Non-core deposits stand in for uninsured ones, which may understate the run."
    has_hindsight = bool(_total_of(facts, "hindsight").value)
    yield f"This is no forecast{', and has hindsight' * has_hindsight}."


def _headline(risk: str, title: str, precedence: int) -> Headline:
    return Headline(
        indicator="solvency.assets_at_risk",
        subject=risk,
        title=title,
        sentence=partial(_sentence, risk),
        fact=partial(_fact, risk),
        question=Question.COST,
        unit=Unit.PERCENT,
        worry=WORRY,
        breaks="solvency.risk_break",
        behind=("solvency.position_failing", "solvency.largest_failing"),
        parts="solvency.bank_at_risk",
        is_total=True,
        crowd=partial(_crowd, risk),
        precedence=precedence,
    )


ANALYSIS = Analysis(
    name="solvency",
    title="Solvency",
    settings=SolvencySettings,
    kinds=FILING_KINDS,
    past_only=True,
    indicators=(
        *_WITH_COMPANIONS,
        *_INDICATORS,
        *map(companion_of, _WITH_COMPANIONS),
        *roll_call_indicators("solvency"),
        basis_indicator("solvency"),
    ),
    headlines=(
        _headline(LOANS, "Assets at risk from losses on loans", precedence=10),
        _headline(RATES, "Assets at risk from rates and a run", precedence=20),
    ),
)
