"""The indicators of the loans analysis."""

from math import inf

from monitor.analyses.contract import (
    Analysis,
    Facts,
    Headline,
    Indicator,
    Unit,
    WorryScale,
    basis_indicator,
    default_rules,
)
from monitor.analyses.loans.settings import LoanSettings
from monitor.kinds import Kind

LAYERS = ("total", "short", "long")
MAIN = "all-borrowers"
# The three readings of the paper's equation 5, and how their indicators' names begin.
READINGS = {MAIN: "", "existing-loans": "existing_", "binary": "binary_"}
GRAPHS = ("market", "group", "both")
RATIOS = (1, 2, 3, 4, 5, 10)
LEADING = 5  # contributions and changes are those of the ratio of this many modes
CLEAR_ERRORS = 2  # a change of more standard errors than this is more than noise
# By default a smaller one is no cause for worry, however precisely it is measured.
LEAST_CHANGE: float = default_rules("monitor.analyses.loans")["loans-more-alike"]["above"]

_SHARE = "share of variance"
_LAYER, _LENDER = "<layer>", "<layer>/<lender>"

# Name, subject, unit and meaning.
_OF_EACH_READING = (
    *(
        (f"absorption_{k}", _LAYER, _SHARE, f"E{k}: the largest {k} of the eigenvalues, over N")
        for k in RATIOS
    ),
    ("absorption_significant", _LAYER, _SHARE, "What the significant modes absorb"),
    ("absorption_above_edge", _LAYER, _SHARE, "What modes above the Marchenko-Pastur edge absorb"),
    ("null_absorption", "<layer>/<modes>/<low|median|high>", _SHARE, "95% null band of E1 and E5"),
    ("significant_modes", _LAYER, "modes", "Leading modes that beat the permutation null"),
    ("market_p_value", _LAYER, "probability", "Of so large a first eigenvalue under the null"),
    ("eigenvalue", "<layer>/<rank>", "variance", "The five largest eigenvalues"),
    ("bound", "<layer>/<bound>", "variance", "lower_edge, upper_edge, largest_entry, power_tail"),
    ("tail_exponent", _LAYER, "exponent", "Hill estimate for the standardised loans"),
    ("eigenvalue_share", "<layer>/<range>", "share", "below, bulk, above, wide_bulk, above_all"),
    ("participation", "<layer>/<rank|mean>", "ratio", "Inverse participation ratio"),
    ("correlation", "<layer>/<statistic>", "", "mean, low, high, median, skewness, kurtosis"),
    ("lenders", _LAYER, "lenders", "N, the lenders kept"),
    ("borrowers", _LAYER, "borrowers", "F, their borrowers"),
    ("communities", _LAYER, "communities", "Communities of lenders in the group part"),
    ("hub_turnover", "<layer>/<graph>", "share", "Hubs of the PMFG that are new"),
    ("compared_modes", _LAYER, "modes", "5, or 1 if changes are of E1 because E5 is always 1"),
    ("like_for_like_change", _LAYER, _SHARE, "Change in E5 on the same lenders and coverage"),
    ("like_for_like_change_1", _LAYER, _SHARE, "The same for E1"),
    ("like_for_like_error", _LAYER, _SHARE, "Standard error of the like-for-like change in E5"),
    ("coverage_effect", _LAYER, _SHARE, "What a change of coverage adds to the change in E5"),
    ("entry_exit_effect", _LAYER, _SHARE, "What lenders that enter or leave add to it"),
    ("contribution", _LENDER, _SHARE, "A lender's part of E5"),
    ("contribution_change", _LENDER, _SHARE, "A lender's part of the like-for-like change"),
)
_OF_THE_BOOK = (
    ("clear_change", _LAYER, _SHARE, "The like-for-like change if beyond two errors, else 0"),
    ("change_score", _LAYER, "standard errors", "The change over its error, or over 0.005 if more"),
    ("missing_lending", _LAYER, "share", "Earlier lending by lenders that no longer report"),
    (
        "reported_lending",
        _LAYER,
        "share of the earlier lending",
        "That by lenders who still report",
    ),
    ("no_comparison", _LAYER, "text", "Why there is no change, though there is an earlier period"),
    ("lenders_behind", _LENDER, _SHARE, "The lenders that did most for the change in likeness"),
    ("borrowers_behind", "<layer>/<borrower>", _SHARE, "The borrowers through which they did it"),
    (
        "weighted_correlation",
        _LAYER,
        "correlation",
        "Mean of two lenders, weighted by their lending",
    ),
    ("weighted_clear_change", _LAYER, "correlation", "Its like-for-like change if clear, else 0"),
    (
        "weighted_contribution",
        _LENDER,
        "correlation",
        "A lender's part of the weighted correlation",
    ),
    (
        "weighted_lenders_behind",
        _LENDER,
        "correlation",
        "How much lower the overlap would be without each lender",
    ),
    ("fingerprint", _LENDER, "number", "The same in two periods only if the lender's loans are"),
    ("community", _LENDER, "number", "A lender's community, the largest first; 0 for none"),
    ("left_out", _LAYER, "lenders", "Lenders with fewer than two borrowers or no variance"),
    ("mean_similarity", _LAYER, "index", "Mean generalised Jaccard similarity of two lenders"),
    ("overlapping_pairs", _LAYER, "share", "Pairs of lenders that share a borrower"),
)
_NAMED_AS = {
    "lenders_behind": "Added most to the change",
    "borrowers_behind": "Through these borrowers",
    "weighted_lenders_behind": "Adding most to the overlap",
}
_RESTS_ON = {
    **dict.fromkeys(("absorption_1", "null_absorption"), "absorption_5"),
    **dict.fromkeys(("clear_change", "like_for_like_error"), "like_for_like_change"),
    "weighted_clear_change": "like_for_like_change",
}
_SIGNALS = {
    *(f"absorption_{k}" for k in RATIOS),
    *("contribution", "fingerprint", "clear_change", "lenders_behind", "borrowers_behind"),
    *("change_score", "no_comparison", "weighted_correlation", "weighted_clear_change"),
    *("weighted_contribution", "weighted_lenders_behind", "missing_lending", "reported_lending"),
    *(
        prefix + name
        for prefix in READINGS.values()
        for name in (
            "compared_modes",
            "coverage_effect",
            "like_for_like_change",
            "like_for_like_change_1",
            "like_for_like_error",
            "contribution_change",
        )
    ),
}


def _indicator(name: str, subject: str, unit: str, meaning: str) -> Indicator:
    is_behind_change = name in ("lenders_behind", "borrowers_behind")
    return Indicator(
        name=f"loans.{name}",
        subject=subject,
        unit=unit,
        meaning=meaning,
        signal=name in _SIGNALS,
        part_of="loans.clear_change" if is_behind_change else None,
        shown_as=_shown_as(name, unit),
        named_as=_NAMED_AS.get(name, Indicator.named_as),
        coverage=None if name.endswith("_lending") else "loans.reported_lending",
        public=name in ("compared_modes", "no_comparison"),
        rests_on=(f"loans.{_RESTS_ON[name]}",) if name in _RESTS_ON else (),
    )


def _shown_as(name: str, unit: str) -> Unit:
    if not unit.startswith("share"):
        return Unit.NUMBER
    is_difference = any(word in name for word in ("change", "behind", "effect"))
    return Unit.POINTS if is_difference else Unit.PERCENT


def _likeness(facts: Facts) -> str:
    """The sentence on how alike loan books are.

    The change comes first, since the level depends on how many lenders and borrowers report.
    """
    patterns, share = "Five common patterns explain", facts.value
    modes = facts.beside("loans.compared_modes")
    is_small = modes.value < LEADING if modes else share > 1 - 1e-9
    if is_small and (first := facts.beside("loans.absorption_1")):
        patterns, share = "In this small book one common pattern explains", first.value
    level = f"{patterns} {Unit.PERCENT.level(share)} of how lenders spread their loans"
    change, clear = facts.beside("loans.like_for_like_change"), facts.beside("loans.clear_change")
    if not (change and clear):
        reason = facts.beside("loans.no_comparison")
        why = f" No change can be given, since {reason.label}." if reason else ""
        return f"{level} in {facts.period}.{why}"
    if clear.value:
        slightly = "slightly " if abs(clear.value) < LEAST_CHANGE else ""
        verdict, chance = f"became {slightly}{'more' if clear.value > 0 else 'less'}", "beyond"
    else:
        verdict, chance = "did not become clearly more or less", "within"
    return (
        f"Loan books {verdict} alike in {facts.period}. {level}; like for like, that is a change "
        f"of {Unit.POINTS.change(change.value)} {change.label}, which is {chance} chance."
    )


def _overlap(facts: Facts) -> str:
    level = (
        f"In {facts.period} two lenders' books overlapped by {Unit.NUMBER.level(facts.value, 2)} "
        "on average, counting each lender by its size. Unrelated books give 0 and equal ones 1."
    )
    change = facts.beside("loans.weighted_clear_change")
    if not (change and round(change.value, 2)):
        return level
    verb = "rose" if change.value > 0 else "fell"
    return f"{level} Like for like, it {verb} by {abs(change.value):.2f} {change.label}."


ANALYSIS = Analysis(
    name="loans",
    title="Loan portfolios",
    settings=LoanSettings,
    kinds=(Kind.LOANS, Kind.ENTITIES),
    past_only=True,
    indicators=(
        basis_indicator("loans"),
        *(_indicator(*row) for row in _OF_THE_BOOK),
        *(
            _indicator(prefix + name, subject, unit, f"{meaning} ({reading} reading)")
            for reading, prefix in READINGS.items()
            for name, subject, unit, meaning in _OF_EACH_READING
        ),
    ),
    headlines=(
        Headline(
            indicator="loans.absorption_5",
            subject="total",
            title="How alike loan books are",
            sentence=_likeness,
            fact=lambda facts: "Loan books have become more alike",
            precedence=40,
            unit=Unit.PERCENT,
            change="loans.clear_change",
            # Raised with the alert. High also takes three standard errors.
            worry=WorryScale.of_rule(
                "loans",
                "loans-more-alike",
                lambda above: (-above, above, 1.5 * above),
                indicator="loans.clear_change",
                at_most=WorryScale(indicator="loans.change_score", bands=(-inf, -inf, 3)),
            ),
            behind=("loans.lenders_behind", "loans.borrowers_behind"),
            parts="loans.contribution",
            fingerprints="loans.fingerprint",
        ),
        Headline(
            indicator="loans.weighted_correlation",
            subject="total",
            title="Overlap of large lenders' books",
            sentence=_overlap,
            precedence=41,
            decimals=2,
            change="loans.weighted_clear_change",
            behind=("loans.weighted_lenders_behind",),
            parts="loans.weighted_contribution",
            fingerprints="loans.fingerprint",
        ),
    ),
)
