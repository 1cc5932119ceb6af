"""What the rest of the product knows of the market-state analysis."""

from dataclasses import replace

from monitor.analyses.contract import Analysis, Headline, Indicator
from monitor.analyses.markets.settings import MarketSettings
from monitor.kinds import Kind


def _indicator(name: str, unit: str, meaning: str, subject: str = "<approach>") -> Indicator:
    return Indicator(name=f"markets.{name}", subject=subject, unit=unit, meaning=meaning)


def _signal(name: str, unit: str, meaning: str, subject: str = "<approach>") -> Indicator:
    return replace(_indicator(name, unit, meaning, subject), signal=True)


_HINDSIGHT = (
    _indicator(
        "mean_correlation",
        "correlation",
        "Mean of the epoch's matrix off the diagonal, dated by the epoch's centre.",
    ),
    _indicator("state", "state", "The epoch's state with hindsight, numbered by first appearance."),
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
    _signal("live_state", "state", "State from a fit on epochs up to this one, at its end."),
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
    _indicator(
        "sector_move",
        "change in correlation",
        "Sector pairs whose correlation moved most from the six epochs before.",
        "<approach>/<sector pair>",
    ),
    _signal("provisional_state", "state", "The known state nearest to the last 42 days."),
    _signal("provisional_mean_correlation", "correlation", "Mean of the last 42 days' matrix."),
    _signal("provisional_novelty", "percentile", "Novelty of the last 42 days, 0 to 100."),
    _signal("suspect_tick", "log return", "A lone move that may be an error, and why.", "<ticker>"),
    _signal("stocks", "stocks", "Stocks that traded in the epoch, at its end.", ""),
)

_SIGNALS = (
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
            sentence="Stocks' returns had a mean correlation of {value:.2f} in the epoch to "
            "{period} ({label}).",
            number_format=".2f",
            parts="markets.sector_correlation",
        ),
        Headline(
            indicator="markets.novelty_distance",
            subject="correlation",
            title="Unfamiliar market structure",
            sentence="With the market's common motion removed, correlations differed by "
            "{value:.3f} from the nearest pattern seen before.",
        ),
    ),
    calibrates=True,
)
