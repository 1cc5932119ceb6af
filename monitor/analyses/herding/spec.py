"""What the herding analysis reads and publishes."""

from monitor.analyses.contract import Analysis, Headline, Indicator
from monitor.analyses.herding.settings import HerdingSettings
from monitor.kinds import Kind

HEADLINE = "commercial/funding"
HORIZONS = {"quarter": 1, "year": 4}

BANK, GROUP = "<bank>", "<group>/<side>"
MEMBER, CATEGORY = f"{GROUP}/<bank>", f"{GROUP}/<category>"
ENERGY, DISTANCE, SHARE = "squared shares", "distance in shares", "share of total assets"

# Name, subject, unit and meaning.
_BANKS = (
    ("asset_energy", BANK, ENERGY, "Weighted squared distance to the five asset portfolios."),
    ("funding_energy", BANK, ENERGY, "Weighted squared distance to the five funding portfolios."),
    ("asset_group", BANK, "label", "The nearest asset portfolio."),
    ("funding_group", BANK, "label", "The nearest funding portfolio."),
)
_LEVELS = (
    ("group_size", "<group>", "banks", "Banks in an asset group, a funding group or `all`."),
    ("group_energy", GROUP, ENERGY, "Mean energy of the banks then in the group."),
    ("group_total_energy", "<group>", ENERGY, "Mean asset energy plus mean funding energy."),
    ("energy_contribution", MEMBER, ENERGY, "A bank's part of the headline `group_energy`."),
    ("energy_component", f"{GROUP}/<portfolio>", ENERGY, "A portfolio's part of `group_energy`."),
    ("portfolio_energy", f"{GROUP}/<portfolio>", ENERGY, "Mean squared distance to a portfolio."),
    ("group_share", CATEGORY, SHARE, "The group's mean balance sheet."),
    ("dispersion", GROUP, DISTANCE, "Root mean squared distance from the group's own mean."),
    ("like_for_like_energy", GROUP, ENERGY, "Changes on the same banks, chained from a level."),
)
_CHANGES = (
    ("banks_compared", "banks", "Banks compared like for like"),
    ("energy_change", "fraction", "Like-for-like change in mean energy"),
    ("dispersion_change", "fraction", "Like-for-like change in dispersion"),
    ("alignment", "cosine", "Mean cosine between two banks' moves"),
    ("herding_p", "probability", "Chance of that alignment among independent banks"),
    ("kinetic_energy", ENERGY, "Mean of half the squared change of shares a quarter"),
)
_SIGNALS = (
    ("change_contribution", MEMBER, "fraction", "A bank's part of the headline yearly change."),
    (
        "funding_cycle",
        GROUP,
        "fraction",
        "A broad, sustained `year_energy_change` towards wholesale funding (negative) or away "
        "from it (positive), else 0.",
    ),
    ("other_move", GROUP, "fraction", "Any other broad, sustained `year_energy_change`, else 0."),
    ("leader", MEMBER, DISTANCE, "How far a bank ran ahead of its group, on average."),
    ("mover", MEMBER, "fraction", "The largest banks' parts of a sustained move."),
    ("share_change", CATEGORY, SHARE, "Like-for-like change in a mean share over a year."),
    ("drawing_together", GROUP, "fraction", "A broad, sustained fall in dispersion, else 0."),
    ("converging_bank", MEMBER, DISTANCE, "Change in a bank's distance from the group's mean."),
    ("converging_category", CATEGORY, SHARE, "Change in a share's standard deviation."),
    ("lasting_switches", GROUP, "banks", "Banks whose switch into the group has now lasted."),
    ("switching_bank", MEMBER, DISTANCE, "How far such a bank has moved since its old group."),
    ("switch_category", CATEGORY, SHARE, "Those banks' mean change in a share."),
)
_EXTENSIONS = (
    ("size_weighted_energy", GROUP, ENERGY, "Mean energy weighted by total assets."),
    ("entropy", GROUP, "nats", "Mean Shannon entropy of the banks' weights on the portfolios."),
    ("diversify_energy", "<group>", ENERGY, "Energy towards equal ninths less towards the market."),
    ("return_on_assets", "<group>", "fraction a year", "Net income so far this year over assets."),
    ("energy_at_lambda", f"{GROUP}/<λ>", ENERGY, "`group_energy` at another λ."),
    ("moving_energy", GROUP, ENERGY, "Mean energy towards portfolios that follow their banks."),
    ("portfolio_drift", GROUP, DISTANCE, "A moving portfolio's distance from the paper's."),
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
_BY_HORIZON = tuple(
    (f"{horizon}_{name}", GROUP, unit, f"{meaning}, over a {horizon}.")
    for horizon in HORIZONS
    for name, unit, meaning in _CHANGES
)

_SIGNAL_NAMES = {"group_energy", "energy_contribution", "year_energy_change"} | {
    name for name, *_ in _SIGNALS
}

ANALYSIS = Analysis(
    name="herding",
    title="Balance-sheet herding",
    settings=HerdingSettings,
    kinds=(Kind.BALANCE_SHEETS, Kind.MERGERS, Kind.SERIES),
    indicators=tuple(
        Indicator(
            name=f"herding.{name}",
            subject=subject,
            unit=unit,
            meaning=meaning,
            confidential=subject.endswith(BANK),
            signal=name in _SIGNAL_NAMES,
        )
        for name, subject, unit, meaning in _BANKS + _LEVELS + _BY_HORIZON + _SIGNALS + _EXTENSIONS
    ),
    headlines=(
        Headline(
            indicator="herding.group_energy",
            subject=HEADLINE,
            title="Commercial banks' funding energy",
            sentence="Commercial banks' funding energy was {value:.3f} in {period}; "
            "it falls as they lean on wholesale funding.",
            worrying="low",
            parts="herding.energy_contribution",
        ),
        Headline(
            indicator="herding.year_energy_change",
            subject=HEADLINE,
            title="Funding energy over a year, same banks",
            sentence="The same commercial banks' funding energy changed by {value:+.1%} "
            "in the year to {period}; a fall is a build-up.",
            number_format="+.1%",
            worrying="low",
            parts="herding.change_contribution",
        ),
    ),
    calibrates=True,
    series=lambda settings, dataset: tuple(settings.economy.model_dump().values()),
)
