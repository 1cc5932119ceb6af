"""Charts of loan-portfolio correlations."""

from collections.abc import Callable
from functools import partial

from monitor.charts.figure import Figure, Results
from monitor.charts.loans.modes import against_null
from monitor.charts.loans.selection import Selection
from monitor.charts.loans.through_time import changes, overlap, ratio_with_null


def briefing_figures(results: Results) -> list[Figure]:
    """One chart for the committee, then those for specialists."""
    known = results.values("loans.absorption_5", "total")["period"]
    if known.empty:
        return []
    latest = Selection(period=known.max())
    charts: dict[str, Callable[[Results, Selection], Figure]] = {
        "like_for_like_change": changes,
        "weighted_correlation": overlap,
        "absorption_5": partial(ratio_with_null, modes=5),
    }
    figures = [
        chart(results, latest) for name, chart in charts.items() if latest.has(results, name)
    ]
    return [*figures, against_null(results, latest)] if results.table_names else figures


def lender_names(results: Results) -> dict[str, str]:
    """The name of each lender of any period, by id and in the order of the names."""
    rows = results.values("loans.contribution", "total/*").sort_values("period")
    names = dict(zip(rows["subject"].str.removeprefix("total/"), rows["label"], strict=True))
    return dict(sorted(names.items(), key=lambda entry: entry[1].casefold()))


def lender_aliases(results: Results) -> dict[str, list[str]]:
    """The other names, such as former ones, of the lenders that have any, by id."""
    if "aliases" not in results.table_names:
        return {}
    return dict(results.table("aliases").groupby("id")["alias"].agg(list))
