"""How alike books are from period to period, and who is behind a change."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from monitor.analyses.loans.spec import RATIOS
from monitor.charts import palette
from monitor.charts.bars import ranked_bars
from monitor.charts.figure import Figure, Results, dated, time_axis
from monitor.charts.history import history, history_lines, value_axis
from monitor.charts.loans.selection import Selection
from monitor.charts.rendering import HEIGHT

SHARE = "Share of variance"
GRAPH_NAMES = {"both": "Market and groups", "market": "Market", "group": "Groups"}

# The name of a part, the title, the unit and how to read it.
_WORDS = {
    "contribution": (
        "lender",
        "Top contributors",
        "Part of E5",
        "All lenders' parts add up to E5.",
    ),
    "contribution_change": (
        "lender",
        "Top movers",
        "Part of the change in E5",
        "Red lenders grew more like others. All parts add up to the like-for-like change.",
    ),
    "borrowers_behind": (
        "borrower",
        "Through these borrowers",
        "Part of the change in E5",
        "Where the five lenders that did most for the change came together, or moved apart.",
    ),
}


def ratio_with_null(results: Results, chosen: Selection, modes: int) -> Figure:
    ratio = chosen.series(results, f"absorption_{modes}")
    null = _wide(chosen.series(results, "null_absorption", f"{modes}/*"))
    null.columns = null.columns.str.removeprefix(f"{modes}/")
    patterns = "the strongest common pattern" if modes == 1 else f"{modes} common patterns"
    return Figure(
        title=f"Variance absorbed by {patterns} (E{modes})",
        chart=_line_over_band(ratio, null, SHARE, ".1%"),
        how_to_read="The higher the line, the more alike the loan books. The grey band is where "
        "95% of reshuffled books fall, which keep only large lenders and popular borrowers.",
        data=ratio[["period", "value"]].merge(null, on="period"),
    )


def mean_correlation(results: Results, chosen: Selection) -> Figure:
    found = _wide(chosen.series(results, "correlation", "*"))
    mean = found[["period"]].assign(value=found["mean"])
    return Figure(
        title="Mean correlation between two lenders",
        chart=_line_over_band(mean, found, "Correlation", ".3f"),
        how_to_read="The band is a 95% interval. The download also has the median and the shape.",
        data=found,
    )


def _wide(rows: pd.DataFrame) -> pd.DataFrame:
    wide = rows.pivot(index="period", columns="part", values="value")
    return wide.rename_axis(columns=None).reset_index()


def _line_over_band(
    line: pd.DataFrame, band: pd.DataFrame, unit: str, number_format: str
) -> alt.LayerChart:
    limits = alt.Chart(dated(band[["period", "low", "high"]])).encode(
        time_axis(),
        value_axis(unit, number_format, "low"),
        alt.Y2("high:Q"),
        tooltip=["period:N", *(alt.Tooltip(end, format=number_format) for end in ("low", "high"))],
    )
    grey = palette.faded(palette.GREY, 0.35)
    shade = limits.mark_area(color=grey) if len(band) > 1 else limits.mark_bar(color=grey, size=24)
    lines = history_lines(line, unit=unit, number_format=number_format)
    return alt.LayerChart(layer=[shade, lines], height=HEIGHT)


def changes(results: Results, chosen: Selection) -> Figure:
    names = {"like_for_like_change": "Like for like", "entry_exit_effect": "Entry and exit"}
    causes = _gathered(results, chosen, names)
    errors = chosen.series(results, "like_for_like_error")[["period", "value"]]
    noise = errors.assign(low=-2 * errors["value"], high=2 * errors["value"])
    period = alt.X("period:O", title=None, axis=alt.Axis(labelOverlap=True, labelAngle=0))
    unit, colours = "Change in E5", [palette.BLUE, palette.ORANGE]
    band = (
        alt.Chart(noise)
        .mark_bar(color=palette.faded(palette.GREY, 0.22))
        .encode(period, value_axis(unit, ".1%", "low"), alt.Y2("high:Q"))
    )
    bars = (
        alt.Chart(causes)
        .mark_bar()
        .encode(
            period,
            alt.XOffset("line:N", sort=list(names.values())),
            value_axis(unit, ".1%"),
            alt.Color("line:N", title=None).scale(domain=list(names.values()), range=colours),
            tooltip=["period:N", "label:N", "line:N", alt.Tooltip("value:Q", format="+.1%")],
        )
    )
    return Figure(
        title="Change in E5, and its cause",
        chart=alt.LayerChart(layer=[band, bars], height=HEIGHT),
        how_to_read="Like for like counts only lenders present at both dates. A blue bar that "
        "leaves the grey, two standard errors either way, is more than noise.",
        data=causes.merge(errors.rename(columns={"value": "standard_error"}), on="period"),
    )


def _gathered(results: Results, chosen: Selection, names: Mapping[str, str]) -> pd.DataFrame:
    """Several series, keyed "<indicator>" or "<indicator>/<part>", with their names in `line`."""
    found = [
        chosen.series(results, *key.split("/")).assign(line=name) for key, name in names.items()
    ]
    return pd.concat(found, ignore_index=True).drop(columns="part")


def all_ratios(results: Results, chosen: Selection) -> Figure:
    names = {f"absorption_{modes}": f"E{modes}" for modes in RATIOS}
    return history(
        _gathered(results, chosen, names | {"absorption_significant": "Significant modes"}),
        by="line",
        title="All absorption ratios",
        unit=SHARE,
        number_format=".1%",
        how_to_read="Ek is the share of variance in the k strongest patterns.",
    )


def eigenvalues(results: Results, chosen: Selection) -> Figure:
    names = {f"eigenvalue/{rank}": f"λ{rank}" for rank in range(1, 6)}
    return history(
        _gathered(results, chosen, names | {"bound/upper_edge": "Edge"}),
        by="line",
        title="The five largest eigenvalues",
        unit="Eigenvalue",
        how_to_read="Independent Gaussian books would stay below the Marchenko-Pastur edge.",
    )


def eigenvalue_shares(results: Results, chosen: Selection) -> Figure:
    ranges = {"below": "Below", "bulk": "In the bulk", "above": "Above", "above_all": "Above all"}
    return history(
        _gathered(results, chosen, {f"eigenvalue_share/{k}": v for k, v in ranges.items()}),
        by="line",
        title="Where the eigenvalues lie",
        unit="Share of eigenvalues",
        number_format=".0%",
        how_to_read="Against the Marchenko-Pastur edges. “Above all” also clears both heavy-tail "
        "bounds.",
    )


def hub_turnover(results: Results, chosen: Selection, graph: str) -> Figure:
    return history(
        chosen.series(results, "hub_turnover", graph),
        title="Hub turnover",
        unit="Hubs that are new",
        number_format=".0%",
        height=160,
        how_to_read="The share of hubs that were lenders, but not hubs, at the earlier date.",
    )


def ranking(results: Results, chosen: Selection, indicator: str) -> Figure:
    name, title, unit, how_to_read = _WORDS[indicator]
    return ranked_bars(
        chosen.parts(results, indicator).rename(columns={"part": name}),
        name=name,
        title=f"{title}, {chosen.period}",
        unit=unit,
        how_to_read=how_to_read,
        number_format=".2%",
        most=10,
    )
