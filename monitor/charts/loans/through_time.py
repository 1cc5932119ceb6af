"""How alike books are from period to period, and who is behind a change."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from monitor.analyses.loans.spec import CLEAR_ERRORS, RATIOS
from monitor.charts import palette
from monitor.charts.figure import (
    HEIGHT,
    Figure,
    Results,
    coloured,
    dated,
    period_axis,
    ranked_bars,
    time_axis,
)
from monitor.charts.history import history, history_lines, value_axis
from monitor.charts.loans.selection import Selection

SHARE, POINTS = "Share of variance", "Percentage points"
GRAPH_NAMES = {"both": "Market and groups", "market": "Market", "group": "Groups"}

# A ranking's title, unit and how to read it.
_RANKINGS = {
    "lenders_behind": (
        "The lenders behind the change",
        POINTS,
        "Each moved its own book the way that the whole went, and without it the change "
        "would be smaller. Small and large lenders count alike here.",
    ),
    "borrowers_behind": (
        "Through these borrowers",
        POINTS,
        "Where those lenders came together, or moved apart.",
    ),
    "weighted_lenders_behind": (
        "The lenders behind the overlap",
        "Overlap",
        "How much lower the overlap of books would be without each lender.",
    ),
    "contribution": ("Parts of E5", POINTS, "All lenders' parts add up to E5."),
    "contribution_change": (
        "Parts of the change",
        POINTS,
        "Red lenders and others grew more alike, whichever of them moved. All parts add up to the "
        "like-for-like change.",
    ),
}
_CAUSES = {
    "like_for_like_change": ("Like for like", palette.BLUE),
    "entry_exit_effect": ("Lenders entering or leaving", palette.ORANGE),
    "coverage_effect": ("Coverage", palette.PURPLE),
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
    statistics = _wide(chosen.series(results, "correlation", "*"))
    mean = statistics[["period"]].assign(value=statistics["mean"])
    return Figure(
        title="Mean correlation between two lenders",
        chart=_line_over_band(mean, statistics, "Correlation", ".3f"),
        how_to_read="The band is a 95% interval. The download also has the median and the shape.",
        data=statistics,
    )


def _wide(rows: pd.DataFrame) -> pd.DataFrame:
    wide = rows.pivot(index="period", columns="part", values="value")
    return wide.rename_axis(columns=None).reset_index()


def _line_over_band(
    line: pd.DataFrame, band: pd.DataFrame, unit: str, number_format: str
) -> alt.LayerChart:
    limits = alt.Chart(dated(band[["period", "low", "high"]])).encode(
        time_axis(labels=band["period"]),
        value_axis(unit, number_format, "low"),
        alt.Y2("high:Q"),
        tooltip=["period:N", *(alt.Tooltip(end, format=number_format) for end in ("low", "high"))],
    )
    grey = palette.faded(palette.GREY, 0.35)
    shade = limits.mark_area(color=grey) if len(band) > 1 else limits.mark_bar(color=grey, size=24)
    lines = history_lines(line, unit=unit, number_format=number_format)
    return alt.LayerChart(layer=[shade, lines], height=HEIGHT)


def overlap(results: Results, chosen: Selection) -> Figure:
    return history(
        chosen.series(results, "weighted_correlation"),
        title="Overlap of large lenders' books",
        unit="Overlap",
        number_format=".2f",
        how_to_read="The mean correlation of two lenders' books, with each lender counted by its "
        "size. Unrelated books give 0, and equal ones 1.",
    )


def changes(results: Results, chosen: Selection) -> Figure:
    causes = _gathered(results, chosen, {key: name for key, (name, _) in _CAUSES.items()})
    errors = chosen.series(results, "like_for_like_error").set_index("period")["value"]
    causes = causes.assign(
        value=100 * causes["value"], chance=causes["period"].map(100 * CLEAR_ERRORS * errors)
    )
    present = {*causes.loc[causes["value"] != 0, "line"], "Like for like"}
    colours = {name: colour for name, colour in _CAUSES.values() if name in present}
    noise = causes.assign(low=-causes["chance"]).drop_duplicates("period")
    band = (
        alt.Chart(noise[["period", "low", "chance"]])
        .mark_bar(color=palette.faded(palette.GREY, 0.22))
        .encode(period_axis(), value_axis(POINTS, field="low"), alt.Y2("chance:Q"))
    )
    bars = (
        alt.Chart(causes[causes["line"].isin(colours)])
        .mark_bar()
        .encode(
            period_axis(),
            alt.XOffset("line:N", sort=list(colours)),
            value_axis(POINTS),
            coloured("line", colours),
            tooltip=["period:N", "label:N", "line:N", alt.Tooltip("value:Q", format="+.1f")],
        )
    )
    return Figure(
        title="Change in how alike loan books are",
        chart=alt.LayerChart(layer=[band, bars], height=HEIGHT),
        how_to_read="Above zero, books grew more alike. Like for like compares the same lenders "
        "under the same coverage; a bar of it that leaves the grey is more than chance.",
        data=causes.rename(columns={"line": "cause", "value": "points", "label": "compared"}),
    )


def _gathered(results: Results, chosen: Selection, names: Mapping[str, str]) -> pd.DataFrame:
    """Several series, keyed "<indicator>" or "<indicator>/<part>", with their names in `line`."""
    series = [
        chosen.series(results, *key.split("/")).assign(line=name) for key, name in names.items()
    ]
    return pd.concat(series, ignore_index=True).drop(columns="part")


def all_ratios(results: Results, chosen: Selection) -> Figure:
    names = {f"absorption_{modes}": f"E{modes}" for modes in RATIOS}
    names["absorption_significant"] = "Significant modes"
    return history(
        _gathered(results, chosen, names | {"absorption_above_edge": "Above the edge"}),
        by="line",
        title="All absorption ratios",
        unit=SHARE,
        number_format=".1%",
        how_to_read="Ek is the share of variance in the k strongest modes. “Above the edge” is the "
        "paper's ratio of all modes beyond the Marchenko-Pastur edge.",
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
    """The lenders or borrowers of one of `_RANKINGS` in the chosen period."""
    title, unit, how_to_read = _RANKINGS[indicator]
    parts, scale = chosen.parts(results, indicator), 100 if unit == POINTS else 1
    if indicator == "lenders_behind":
        lending = chosen.table(results, "lenders").set_index("lender")["lending"]
        parts["remark"] = parts["label"].map(
            (lending / lending.sum()).map("{:.2%} of lending".format)
        )
    return ranked_bars(
        parts.assign(name=parts["label"], id=parts["part"], value=scale * parts["value"]),
        title=f"{title}, {chosen.period}",
        unit=unit,
        how_to_read=how_to_read,
        most=10,
    )
