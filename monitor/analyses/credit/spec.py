"""What the rest of the product knows of the credit cycle, and its sentences."""

from math import expm1, isnan

from monitor.analyses.contract import Analysis, Facts, Headline, Indicator, Unit, WorryScale
from monitor.analyses.credit.settings import CreditSettings
from monitor.kinds import Kind

GUIDE_STARTS_AT, GUIDE_FULL_AT, FULL_GUIDE = 0.02, 0.10, 0.025  # Basel III's
# Rises in three years, of Greenwood, Hanson, Shleifer and Sørensen (2022). Theirs for prices is
# in logarithms.
RED_ZONE_CREDIT, RED_ZONE_PRICES = 0.076, expm1(0.1267)
FAR_FROM_TREND = 0.05  # it chooses words only
ROUNDING = 0.001  # of the BIS's ratios, from which its GDP is inferred
NO_GAP_IS_LOW = -10.0  # a gap below zero is no comfort, since it understates a new boom

_OF_GDP = "share of GDP"


def _indicator(
    name: str, unit: str, shown_as: Unit, meaning: str, subject: str = "", signal: bool = True
) -> Indicator:
    return Indicator(
        name=f"credit.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        shown_as=shown_as,
        signal=signal,
    )


_INDICATORS = (
    _indicator("ratio", _OF_GDP, Unit.PERCENT, "Credit to the private non-financial sector."),
    _indicator("trend", _OF_GDP, Unit.PERCENT, "The ratio's trend, as it stood in that quarter."),
    _indicator("gap", _OF_GDP, Unit.POINTS, "The ratio less its trend."),
    _indicator(
        "buffer_guide",
        "share of risk-weighted assets",
        Unit.PERCENT,
        "Basel III's guide to the countercyclical capital buffer.",
    ),
    _indicator(
        "gap_move",
        _OF_GDP,
        Unit.POINTS,
        "The parts of the gap's change since the quarter before. They sum to it.",
        "<credit, gdp, ratio or trend>",
    ),
    _indicator(
        "past_boom",
        _OF_GDP,
        Unit.POINTS,
        "The highest gap of 25 years, where it was over 5 points and the gap is now under -5.",
    ),
    _indicator("household_change", _OF_GDP, Unit.POINTS, "Household credit's three-year change."),
    _indicator("business_change", _OF_GDP, Unit.POINTS, "Business credit's three-year change."),
    _indicator("house_price_growth", "share", Unit.PERCENT, "Real house prices' three-year rise."),
    _indicator(
        "red_zone",
        "1 or 0",
        Unit.NUMBER,
        "Whether household credit rose by over 7.6 points of GDP in three years, and real house "
        "prices by over 13.5%.",
    ),
    _indicator(
        "country_gap",
        _OF_GDP,
        Unit.POINTS,
        "The gap of each country that is loaded, in this country's latest quarter.",
        "<country>",
        signal=False,
    ),
)


def _points(share: float) -> str:
    return f"{100 * abs(share):.1f} points"


def _guide_fact(guide: Facts) -> str:
    return f"The credit gap is {Unit.POINTS.level(guide.value_of('credit.gap'))}"


def _guide_sentence(guide: Facts) -> str:
    gap = guide.value_of("credit.gap")
    sentences = [
        f"The guide to the countercyclical buffer is {guide.value:.2%} for {guide.period}, with "
        f"credit {_points(gap)} of GDP {'below' if gap < 0 else 'above'} its trend.",
        _what_moved(guide),
    ]
    if guide.beside("credit.past_boom"):
        sentences.append(
            "An earlier boom still holds the trend up, so the gap would understate a new one."
        )
    return " ".join(filter(None, sentences))


def _what_moved(guide: Facts) -> str:
    """Say how the gap changed in the quarter, and what changed it."""
    parts = [guide.beside("credit.gap_move", name) for name in ("credit", "gdp", "ratio", "trend")]
    if not any(parts):
        return ""
    credit, gdp, ratio, trend = (part.value if part else 0.0 for part in parts)
    if not round(move := credit + gdp + ratio + trend, 3):
        return "The gap did not move in the quarter."
    gdp_fell = move > 0 and gdp > ROUNDING
    if gdp_fell and gdp >= move:
        cause = "only because GDP fell"
    elif gdp_fell and gdp >= max(credit, trend):
        cause = "chiefly because GDP fell"
    else:
        cause = f"chiefly because {_chief_cause(move, credit, gdp, trend)}"
        cause += f", though {_points(gdp)} came from a fall in GDP" if gdp_fell else ""
    return f"The gap {'rose' if move > 0 else 'fell'} {_points(move)} in the quarter, {cause}."


def _chief_cause(move: float, credit: float, gdp: float, trend: float) -> str:
    """What moved the gap most.

    Credit and GDP both grow in most quarters, so the trend is set against their net effect.
    """
    if trend / move > 0.5:
        return f"the trend {'fell' if move > 0 else 'rose'}"
    if move > 0:
        return "credit grew faster than GDP" if credit > 0 else "credit over GDP rose"
    if credit < min(gdp, 0):
        return "credit fell"
    return "GDP grew faster than credit" if gdp < 0 else "credit over GDP fell"


def _red_zone_sentence(households: Facts) -> str:
    if isnan(households.value):
        return f"Household credit is not known for {households.period}, nor is the red zone."
    moves = [f"household credit {_rose_or_fell(households)} {_points(households.value)} of GDP"]
    if firms := households.beside("credit.business_change"):
        moves.append(f"business credit {_rose_or_fell(firms)} {_points(firms.value)}")
    if prices := households.beside("credit.house_price_growth"):
        moves.append(f"and real house prices {_rose_or_fell(prices)} {abs(prices.value):.1%}")
    verdict = "Without house prices, the red zone cannot be judged."
    if zone := households.beside("credit.red_zone"):
        verdict = (
            f"That is {'inside' if zone.value else 'outside'} the red zone, in which household "
            "credit and house prices both rise fast."
        )
    return f"In the three years to {households.period}, {', '.join(moves)}. {verdict}"


def _rose_or_fell(change: Facts) -> str:
    return "fell" if change.value < 0 else "rose"


ANALYSIS = Analysis(
    name="credit",
    title="Credit cycle",
    settings=CreditSettings,
    kinds=(Kind.SERIES,),
    indicators=_INDICATORS,
    headlines=(
        Headline(
            indicator="credit.buffer_guide",
            subject="",
            title="Countercyclical buffer guide",
            sentence=_guide_sentence,
            fact=_guide_fact,
            precedence=26,
            is_decision=True,
            unit=Unit.PERCENT,
            decimals=2,
            worry=WorryScale.of_rule(
                "credit",
                "credit-gap-high",
                lambda above: (NO_GAP_IS_LOW, above, GUIDE_FULL_AT),
                indicator="credit.gap",
            ),
        ),
        Headline(
            indicator="credit.household_change",
            subject="",
            title="Household credit over GDP, in three years",
            sentence=_red_zone_sentence,
            fact=lambda households: "Household credit and house prices are in the red zone",
            precedence=25,
            unit=Unit.POINTS,
            worry=WorryScale(indicator="credit.red_zone", bands=(0, 1, 2)),
        ),
    ),
    past_only=True,
    series=CreditSettings.series_names,
    awaited_series=CreditSettings.awaited_series,
    datasets=lambda settings: tuple(dict.fromkeys(map(str.lower, settings.countries))),
    pooled=lambda settings: tuple(map(str.lower, settings.all_countries)),
    unlisted_without_data=True,
)
