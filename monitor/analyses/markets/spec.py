"""What the rest of the product knows of the market-state analysis."""

from functools import partial
from typing import Any

from monitor.analyses.contract import Analysis, Facts, Headline, Indicator, Unit, WorryScale
from monitor.analyses.markets.settings import MarketSettings
from monitor.kinds import Kind

# High worry begins with the alert on the same measure.
CORRELATION = WorryScale.of_rule(
    "markets",
    "markets-high-correlation",
    lambda above: (-1.0, 2 / 3 * above, above),
    indicator="markets.correlation_excess",
)
UNFAMILIARITY = WorryScale.of_rule(
    "markets", "markets-novel-epoch", lambda above: (-1.0, 3 / 4 * above, above)
)
assert CORRELATION.bands and UNFAMILIARITY.bands
# States and scores are named by the default bands, so that a name means the same everywhere.
CORRELATION_BANDS, UNFAMILIARITY_BANDS = CORRELATION.bands, UNFAMILIARITY.bands
# The unfamiliarity in words: below raised, raised, and high.
UNFAMILIARITY_NAMES = ("familiar", "somewhat unfamiliar", "unfamiliar")
# The names of the standard approach's states, by rising mean correlation.
LEVEL_NAMES = ("calm", "ordinary", "elevated", "crisis")


def _indicator(
    name: str, unit: str, meaning: str, subject: str = "<approach>", **fields: Any
) -> Indicator:
    return Indicator(name=f"markets.{name}", subject=subject, unit=unit, meaning=meaning, **fields)


_signal = partial(_indicator, signal=True)


def in_months(age: float) -> str:
    return "a month" if age < 1.5 else f"{age:.0f} months"


_HINDSIGHT = (
    _indicator(
        "mean_correlation",
        "correlation",
        "Mean of the epoch's matrix off the diagonal, dated by the epoch's centre.",
    ),
    _indicator(
        "state",
        "state",
        "The epoch's state with hindsight, numbered by first appearance and named in the label.",
    ),
    _indicator(
        "state_mean_correlation",
        "correlation",
        "The mean over a state's epochs of their mean correlation, with hindsight.",
        "<approach>/<state>",
    ),
    _indicator(
        "dyad_mean",
        "ratio",
        "Mean of the scaled leading dyad: 1 if all stocks follow the market alike.",
        "dyad",
    ),
    _indicator("dyad_state", "state", "State of the leading dyad alone, with hindsight.", "dyad"),
    _indicator("turning_point", "state", "The state that lastingly begins here, with hindsight."),
    _indicator(
        "quotient",
        "ratio",
        "The mean quotient ξ: how well that number of states is separated.",
        "<approach>/<states>",
    ),
    _indicator(
        "subset_agreement",
        "adjusted Rand index",
        "Mean agreement of the states with those of random draws of stocks, once calibrated.",
        "<approach>/<stocks>",
    ),
)

_LIVE = (
    _signal(
        "live_state",
        "state",
        "State from a fit on epochs up to this one, at its end; named in the label.",
    ),
    _signal(
        "live_state_age",
        "months",
        "How long that live state has lasted, at 21 trading days a month. The label says both.",
    ),
    _signal(
        "live_rank", "rank", "The live state's place by mean correlation; 1 is highest.", "standard"
    ),
    _indicator(
        "live_confidence", "share", "Share of halves of the market that give the same live state."
    ),
    _signal(
        "live_mean_correlation",
        "correlation",
        "Mean correlation without the stocks that have a suspect tick, at the epoch's end.",
    ),
    _signal(
        "usual_correlation",
        "correlation",
        "The median of that mean over the earlier epochs, up to 25 years.",
        "standard",
    ),
    _signal(
        "novelty_distance",
        "correlation",
        "Root mean square difference from the nearest state known before the epoch.",
    ),
    _signal("novelty", "percentile", "That distance among those of earlier epochs, 0 to 100."),
    _signal(
        "sector_correlation",
        "correlation",
        "Mean correlation of a sector's stocks with all other stocks, at the epoch's end.",
        "standard/<sector>",
    ),
    _signal(
        "sector_part",
        "correlation",
        "That mean times the sector's share of the stocks. The parts sum to the market's mean.",
        "standard/<sector>",
    ),
    _signal(
        "sector_stocks", "stocks", "A sector's stocks in the live reading.", "standard/<sector>"
    ),
    _signal(
        "sector_effect",
        "correlation",
        "How much lower the market's mean correlation would be without the sector.",
        "standard/<sector>",
        part_of="markets.live_mean_correlation",
        named_as="Sectors that add most to it",
    ),
    _indicator(
        "sector_move",
        "change in correlation",
        "Sector pairs whose correlation moved most from the six epochs before.",
        "<approach>/<sector pair>",
        named_as="Correlations that moved most",
    ),
    _signal("provisional_state", "state", "The known state nearest to the last 42 days."),
    _signal("provisional_mean_correlation", "correlation", "Mean of the last 42 days' matrix."),
    _signal("provisional_novelty", "percentile", "Novelty of the last 42 days, 0 to 100."),
    _signal("suspect_tick", "log return", "A lone move that may be an error, and why.", "<ticker>"),
    _signal("stocks", "stocks", "Stocks that traded in the epoch, at its end.", ""),
    _signal(
        "index_fall",
        "share",
        "The epoch's deepest fall of the equal-weighted index from its high of the last 126 days.",
        "",
    ),
)

_SIGNALS = (
    _signal(
        "correlation_excess",
        "standard errors",
        "The mean correlation above its past median.",
        "standard",
    ),
    _signal(
        "high_correlation",
        "standard errors",
        "In the highest-correlation live state, mean correlation above its past median; else 0.",
        "standard",
    ),
    _signal(
        "confirmed_change",
        "standard errors",
        "After two epochs outside last year's live state, their shared shift from it; else 0.",
        "<reduced-rank approach>",
    ),
    _signal(
        "novelty_excess",
        "standard deviations",
        "Distance to the nearest known state above its past median, on a robust scale.",
    ),
    _signal(
        "unfamiliarity",
        "standard deviations",
        "The largest `novelty_excess` of the three approaches, and in the label in words.",
        "",
    ),
    _indicator(
        "unfamiliar_day",
        "standard deviations",
        "How much less unfamiliar the market would be without the day.",
        "<day>",
        named_as="Days that count most",
    ),
)


def _moving_together(facts: Facts) -> str:
    sentence = (
        f"In the weeks to {facts.period}, two stocks' daily returns had a correlation of "
        f"{facts.value:.2f} on average"
    )
    usual = facts.beside("markets.usual_correlation")
    return f"{sentence}, where {usual.value:.2f} is usual." if usual else f"{sentence}."


def _unfamiliar(facts: Facts) -> str:
    _, raised, high = UNFAMILIARITY_BANDS
    score = Unit.NUMBER.level(facts.value)
    if facts.value >= high:
        finding = "was like none seen before"
    elif facts.value >= raised:
        finding = "was somewhat unlike those seen before"
    else:
        finding = "was not clearly different from those seen before"
    return (
        f"In the weeks to {facts.period}, the pattern of which stocks move together {finding}. "
        f"It scores {score}, where 0 is usual and {high:.0f} is unfamiliar."
    )


def _sector_pattern(facts: Facts) -> str:
    state = facts.beside("markets.live_state") or facts
    return (
        f"Apart from the market's common motion, the pattern in the weeks to {facts.period} was "
        f"“{state.label}”. It had then lasted {in_months(facts.value)}."
    )


ANALYSIS = Analysis(
    name="markets",
    title="Market states",
    settings=MarketSettings,
    kinds=(Kind.PRICES, Kind.SECTORS),
    indicators=(*_HINDSIGHT, *_LIVE, *_SIGNALS),
    headlines=(
        Headline(
            indicator="markets.live_mean_correlation",
            subject="standard",
            title="Stocks moving together",
            sentence=_moving_together,
            decimals=2,
            fact=lambda facts: "Share prices are moving together more than is usual",
            precedence=60,
            worry=CORRELATION,
            behind=("markets.sector_effect",),
            parts="markets.sector_part",
            weights="markets.sector_stocks",
        ),
        Headline(
            indicator="markets.unfamiliarity",
            subject="",
            title="Unfamiliar market structure",
            sentence=_unfamiliar,
            unit=Unit.LABEL,  # from one epoch to the next the score moves mostly by chance
            fact=lambda facts: "Share prices are moving in an unfamiliar pattern",
            precedence=61,
            worry=UNFAMILIARITY,
            behind=("markets.unfamiliar_day",),
        ),
        Headline(
            indicator="markets.live_state_age",
            subject="correlation",
            title="Pattern among sectors",
            sentence=_sector_pattern,
            unit=Unit.LABEL,
            specialist=True,
        ),
    ),
    calibrates=True,
    past_only=True,
    carries=("calendar",),
)
