"""The indicators of the loans analysis."""

from monitor.analyses.contract import Analysis, Headline, Indicator
from monitor.analyses.loans.settings import LoanSettings
from monitor.kinds import Kind

LAYERS = ("total", "short", "long")
MAIN = "all-borrowers"
# The three readings of the paper's equation 5, and how their indicators' names begin.
READINGS = {MAIN: "", "existing-loans": "existing_", "binary": "binary_"}
GRAPHS = ("market", "group", "both")
RATIOS = (1, 2, 3, 4, 5, 10)
LEADING = 5  # contributions and changes are those of the ratio of this many modes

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
    ("like_for_like_change", _LAYER, _SHARE, "Change in E5 among lenders present at both dates"),
    ("like_for_like_change_1", _LAYER, _SHARE, "The same for E1"),
    ("like_for_like_error", _LAYER, _SHARE, "Standard error of the like-for-like change in E5"),
    ("entry_exit_effect", _LAYER, _SHARE, "The rest of the change in E5"),
    ("contribution", _LENDER, _SHARE, "A lender's part of E5"),
    ("contribution_change", _LENDER, _SHARE, "A lender's part of the like-for-like change"),
)
_OF_THE_BOOK = (
    ("clear_change", _LAYER, _SHARE, "The like-for-like change if beyond two errors, else 0"),
    ("lenders_behind", _LENDER, _SHARE, "The five that did most for the like-for-like change"),
    ("borrowers_behind", "<layer>/<borrower>", _SHARE, "Parts of those five lenders' change"),
    ("community", _LENDER, "number", "A lender's community, the largest first; 0 for none"),
    ("left_out", _LAYER, "lenders", "Lenders with fewer than two borrowers or no variance"),
    ("mean_similarity", _LAYER, "index", "Mean generalised Jaccard similarity of two lenders"),
    ("overlapping_pairs", _LAYER, "share", "Pairs of lenders that share a borrower"),
)
_SIGNALS = {
    *(f"absorption_{k}" for k in RATIOS),
    *("contribution", "clear_change", "lenders_behind", "borrowers_behind"),
    *(
        prefix + name
        for prefix in READINGS.values()
        for name in (
            "like_for_like_change",
            "like_for_like_change_1",
            "like_for_like_error",
            "contribution_change",
        )
    ),
}


def _indicator(name: str, subject: str, unit: str, meaning: str) -> Indicator:
    named = subject.endswith(("<lender>", "<borrower>"))
    return Indicator(
        name=f"loans.{name}",
        signal=name in _SIGNALS,
        subject=subject,
        unit=unit,
        meaning=meaning,
        confidential=named,
    )


ANALYSIS = Analysis(
    name="loans",
    title="Loan portfolios",
    settings=LoanSettings,
    kinds=(Kind.LOANS,),
    indicators=(
        *(_indicator(READINGS[MAIN] + name, *rest) for name, *rest in _OF_THE_BOOK),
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
            sentence="In {period}, five common patterns explain {value:.1%} of how lenders "
            "spread their loans.",
            number_format=".1%",
            parts="loans.contribution",
        ),
        Headline(
            indicator="loans.like_for_like_change",
            subject="total",
            title="Like-for-like change in likeness",
            sentence="For the same lenders, the share that five patterns explain moved by "
            "{points:+.1f} points {label}.",
            number_format="+.1%",
            parts="loans.contribution_change",
        ),
    ),
)
