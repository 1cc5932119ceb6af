"""What the herding analysis reads and publishes."""

from monitor.analyses.contract import (
    Analysis,
    Facts,
    Headline,
    Indicator,
    Unit,
    WorryScale,
    basis_indicator,
    companion_of,
    roll_call_indicators,
)
from monitor.analyses.herding.settings import HerdingSettings
from monitor.core.money import money
from monitor.kinds import FILING_KINDS, Kind

ENERGY_HEADLINE = "commercial/funding"

BANK, GROUP = "<bank>", "<group>/<side>"
MEMBER, CATEGORY = f"{GROUP}/<bank>", f"{GROUP}/<category>"
ENERGY, DISTANCE, SHARE = "squared shares", "distance in shares", "share of total assets"

# Name, subject, unit and meaning.
_WHOLESALE = (
    (
        "wholesale_share",
        "<group>",
        SHARE,
        "Funding other than core deposits and equity, over total assets, of all covered banks "
        "(`all`) or of a group's banks together.",
    ),
    ("wholesale_funding", "<group>", "thousands", "That funding. The label is its currency."),
    ("wholesale_banks", "<group>", "banks", "Banks that report enough to count in that share."),
    ("wholesale_change", "<group>", SHARE, "The share's change over a year, on the same banks."),
    (
        "wholesale_contribution",
        "all/<bank>",
        SHARE,
        "The banks that added most to the year's change in wholesale funding.",
    ),
    ("wholesale_part", "all/<bank>", SHARE, "A bank's wholesale funding over all banks' assets."),
    ("wholesale_weight", "all/<bank>", SHARE, "A bank's assets over all banks' assets."),
    (
        "wholesale_break",
        "<group>",
        "fraction",
        "In a period that starts a new definition of wholesale funding, the banks affected.",
    ),
    (
        "wholesale_coverage",
        "<group>",
        "share of assets",
        "The part of the group's assets on which `wholesale_change` is measured.",
    ),
    ("wholesale_move", GROUP, SHARE, "A broad, sustained `wholesale_change`, else 0."),
    ("wholesale_mover", MEMBER, SHARE, "The banks that added most to the group's move."),
)
_SIGNALS = (
    ("group_energy", GROUP, ENERGY, "Mean energy of the banks then in the group."),
    ("energy_contribution", MEMBER, ENERGY, "A bank's part of the headline `group_energy`."),
    ("year_energy_change", GROUP, "fraction", "Like-for-like change in mean energy, over a year."),
    ("year_energy_difference", GROUP, ENERGY, "The same change, as a difference."),
    ("change_contribution", MEMBER, "fraction", "A bank's part of `year_energy_change`."),
    (
        "energy_break",
        GROUP,
        "fraction",
        "In a period that starts a new definition of that side, the banks affected.",
    ),
    (
        "funding_cycle",
        GROUP,
        "fraction",
        "A broad, sustained `year_energy_change` that goes the same way as core deposits and "
        "equity, else 0. Far into wholesale funding it is 0, so rules read `wholesale_move`.",
    ),
    (
        "other_move",
        GROUP,
        "fraction",
        "A broad, sustained `year_energy_change` that is no move in wholesale funding, else 0.",
    ),
    (
        "leader",
        MEMBER,
        DISTANCE,
        "How far the leaders ran ahead of their group, in the direction of its move.",
    ),
    ("mover", MEMBER, "fraction", "The banks that added most to the group's change in energy."),
    ("share_change", CATEGORY, SHARE, "How the same banks' mean shares changed over a year."),
    ("drawing_together", GROUP, "fraction", "A broad, sustained fall in dispersion, else 0."),
    ("converging_bank", MEMBER, DISTANCE, "The banks that closed most on their group's mean."),
    ("converging_category", CATEGORY, SHARE, "How far the spread of each share narrowed."),
    ("lasting_switches", GROUP, "banks", "Banks whose switch into the group has now lasted."),
    ("switching_bank", MEMBER, DISTANCE, "How far each such bank has moved since its old group."),
    ("switch_category", CATEGORY, SHARE, "How those banks' mean shares changed."),
)
_LEVELS = (
    ("asset_energy", BANK, ENERGY, "Weighted squared distance to the five asset portfolios."),
    ("funding_energy", BANK, ENERGY, "Weighted squared distance to the five funding portfolios."),
    ("asset_group", BANK, "label", "The nearest asset portfolio."),
    ("funding_group", BANK, "label", "The nearest funding portfolio."),
    ("group_size", "<group>", "banks", "Banks in an asset group, a funding group or `all`."),
    ("group_total_energy", "<group>", ENERGY, "Mean asset energy plus mean funding energy."),
    ("energy_component", f"{GROUP}/<portfolio>", ENERGY, "A portfolio's part of `group_energy`."),
    ("portfolio_energy", f"{GROUP}/<portfolio>", ENERGY, "Mean squared distance to a portfolio."),
    ("group_share", CATEGORY, SHARE, "The group's mean balance sheet."),
    ("dispersion", GROUP, DISTANCE, "Root mean squared distance from the group's own mean."),
    ("like_for_like_energy", GROUP, ENERGY, "Changes on the same banks, chained from a level."),
    ("quarter_energy_change", GROUP, "fraction", "As `year_energy_change`, over a quarter."),
)
_CHANGES = tuple(
    (f"{horizon}_{name}", GROUP, unit, f"{meaning}, over a {horizon}.")
    for horizon in ("quarter", "year")
    for name, unit, meaning in (
        ("banks_compared", "banks", "Banks compared like for like"),
        ("dispersion_change", "fraction", "Like-for-like change in dispersion"),
        ("alignment", "cosine", "Mean cosine between two banks' moves"),
        ("herding_p", "probability", "Chance of that alignment among independent banks"),
        ("kinetic_energy", ENERGY, "Mean of half the squared change of shares a quarter"),
    )
)
_EXTENSIONS = (
    ("size_weighted_energy", GROUP, ENERGY, "Mean energy weighted by total assets."),
    ("entropy", GROUP, "nats", "Mean Shannon entropy of the banks' weights on the portfolios."),
    ("diversify_energy", "<group>", ENERGY, "Energy towards equal ninths less towards the market."),
    ("return_on_assets", "<group>", "fraction a year", "Net income so far this year over assets."),
    ("energy_at_lambda", f"{GROUP}/<λ>", ENERGY, "`group_energy` at another λ."),
    ("moving_energy", GROUP, ENERGY, "Mean energy towards portfolios that follow their banks."),
    ("portfolio_drift", GROUP, DISTANCE, "A moving portfolio's distance from its start."),
    ("new_group_size", "<side>", "banks", "Banks in a lasting cluster far from every portfolio."),
    ("pro_forma_energy", GROUP, ENERGY, "`group_energy` with later mergers made. Hindsight."),
    ("calibrated_energy", GROUP, ENERGY, "`group_energy` on calibrated portfolios. Hindsight."),
    ("calibration_objective", "<side>/<stage>", DISTANCE, "Sum of the groups' mean distances."),
    ("calibration_kept", "<side>", "fraction", "Balance sheets that calibration leaves in place."),
    (
        "co_movement",
        f"{GROUP}/<change>/<series>",
        "correlation",
        "Of changes in energy with changes in the economy, over the whole sample.",
    ),
)
_PART_OF = {
    "wholesale_contribution": "herding.wholesale_change",
    "wholesale_mover": "herding.wholesale_move",
    "change_contribution": "herding.year_energy_change",
    "mover": "herding.year_energy_change",
}
_NAMED_AS = {
    **dict.fromkeys(
        ("wholesale_contribution", "wholesale_mover", "mover", "change_contribution"),
        "Added most to the change",
    ),
    "leader": "Set off first or went furthest",
    "converging_bank": "Closed most on the others",
    "converging_category": "Narrowed most",
    "switching_bank": "Changed group",
    **dict.fromkeys(("share_change", "switch_category"), "Changed most"),
}
_SHOWN_AS = {
    **dict.fromkeys(("wholesale_share", "wholesale_part", "wholesale_weight"), Unit.PERCENT),
    **dict.fromkeys(("change_contribution", "mover"), Unit.PERCENT),
    **dict.fromkeys(("wholesale_change", "wholesale_contribution"), Unit.POINTS),
    **dict.fromkeys(("wholesale_move", "wholesale_mover", "share_change"), Unit.POINTS),
    **dict.fromkeys(("leader", "converging_bank", "converging_category"), Unit.POINTS),
    **dict.fromkeys(("switching_bank", "switch_category"), Unit.POINTS),
}
_RESTS_ON = {
    "wholesale_funding": "wholesale_share",
    "wholesale_move": "wholesale_change",
    "other_move": "year_energy_difference",
}
_CHANGE_IN = {
    **dict.fromkeys(("wholesale_change", "wholesale_move"), "herding.wholesale_share"),
    "year_energy_difference": "herding.group_energy",
}
_COVERED = ("wholesale_share", "wholesale_change", "wholesale_move")
_WITH_COMPANION = (
    *_COVERED,
    *("wholesale_funding", "group_energy", "year_energy_change", "year_energy_difference"),
    *("funding_cycle", "other_move", "drawing_together"),
)
_INDICATORS = {
    name: Indicator(
        name=f"herding.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        signal=table in (_WHOLESALE, _SIGNALS),
        part_of=_PART_OF.get(name),
        named_as=_NAMED_AS.get(name, Indicator.named_as),
        shown_as=_SHOWN_AS.get(name, Unit.NUMBER),
        coverage="herding.wholesale_coverage" if name in _COVERED else None,
        is_event=name == "lasting_switches",
        public=name.endswith("_break"),
        rests_on=(f"herding.{_RESTS_ON[name]}",) if name in _RESTS_ON else (),
        change_in=_CHANGE_IN.get(name),
    )
    for table in (_WHOLESALE, _SIGNALS, _LEVELS, _CHANGES, _EXTENSIONS)
    for name, subject, unit, meaning in table
}


def _wholesale_sentence(share: Facts) -> str:
    banks = share.value_of("herding.wholesale_banks")
    who = f"The {banks:,.0f} banks" if banks > 1 else "The one bank"
    sentence = f"{who} covered funded {share.value:.1%} of assets wholesale in {share.period}"
    if amount := share.beside("herding.wholesale_funding"):
        sentence += f" ({money(amount.value, amount.label)})"
    if not (change := share.beside("herding.wholesale_change")):
        return f"{sentence}; no filing of a year before is comparable."
    if change.is_withheld:
        return f"{sentence}; the change in a year is withheld."
    if not (points := round(100 * change.value, 1)):
        return f"{sentence}, unchanged in a year on the same banks."
    way = "up" if points > 0 else "down"
    return f"{sentence}, {way} {abs(points):.1f} points in a year on the same banks."


def _energy_sentence(energy: Facts) -> str:
    return (
        f"Commercial banks' funding energy was {energy.value:.3f} in {energy.period}. It measures "
        "their distance from the model portfolios, and neither direction is worse in itself."
    )


ANALYSIS = Analysis(
    name="herding",
    title="Balance-sheet herding",
    settings=HerdingSettings,
    kinds=(*FILING_KINDS, Kind.SERIES),
    indicators=(
        *_INDICATORS.values(),
        *(companion_of(_INDICATORS[name]) for name in _WITH_COMPANION),
        *roll_call_indicators("herding"),
        basis_indicator("herding"),
    ),
    headlines=(
        Headline(
            indicator="herding.wholesale_share",
            subject="all",
            title="Banks' reliance on wholesale funding",
            sentence=_wholesale_sentence,
            fact=lambda facts: "Banks are relying more on wholesale funding",
            precedence=20,
            unit=Unit.PERCENT,
            change="herding.wholesale_change",
            # Raised from the build-up rule's threshold, and high from twice that. A fall
            # is never shown as low, since wholesale funding also falls when it is withdrawn.
            worry=WorryScale.of_rule(
                "herding",
                "herding-build-up",
                lambda above: (-1.0, above, 2 * above),
                indicator="herding.wholesale_change",
            ),
            breaks="herding.wholesale_break",
            behind=("herding.wholesale_contribution",),
            parts="herding.wholesale_part",
            weights="herding.wholesale_weight",
        ),
        Headline(
            indicator="herding.group_energy",
            subject=ENERGY_HEADLINE,
            title="Commercial banks' funding energy",
            sentence=_energy_sentence,
            decimals=3,
            change="herding.year_energy_difference",
            breaks="herding.energy_break",
            parts="herding.energy_contribution",
            specialist=True,
        ),
    ),
    calibrates=True,
    past_only=True,
    # The source is not known until the filings are read, so the US series are offered to all.
    series=lambda settings, dataset: tuple(settings.economy.series(is_us=True).values()),
)
