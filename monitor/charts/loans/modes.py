"""One period's eigenvalues and eigenvectors."""

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.loans.noise import edges, marchenko_pastur
from monitor.charts import palette
from monitor.charts.figure import HEIGHT, Figure, Results, coloured, dashes
from monitor.charts.loans.selection import Selection

MODES_SHOWN = 20
BOUNDS = {"upper_edge": "edge", "largest_entry": "largest entry", "power_tail": "power tail"}
VECTORS = {"u1": "First mode", "u4": "Fourth mode", "u_bulk": "In the bulk", "u_last": "Last mode"}
VERDICTS = {"Significant": palette.RED, "Not significant": palette.BLUE}


def _modes(results: Results, chosen: Selection) -> pd.DataFrame:
    """Those with a positive eigenvalue."""
    modes = chosen.table(results, "modes").dropna(subset="participation")
    return modes.assign(verdict=np.where(modes["significant"], *VERDICTS))


def against_null(results: Results, chosen: Selection) -> Figure:
    modes = _modes(results, chosen).dropna(subset="null_high").head(MODES_SHOWN)
    base = alt.Chart(modes).encode(alt.X("rank:O", title="Mode", axis=alt.Axis(labelAngle=0)))
    band = base.mark_bar(color=palette.faded(palette.GREY, 0.45)).encode(
        alt.Y("null_low:Q", title="Eigenvalue", scale=alt.Scale(zero=False)), alt.Y2("null_high:Q")
    )
    numbers = [alt.Tooltip(name, format=".3f") for name in ("eigenvalue", "null_high", "p_value")]
    points = base.mark_circle(size=60, opacity=1).encode(
        alt.Y("eigenvalue:Q"), coloured("verdict", VERDICTS), tooltip=numbers
    )
    return Figure(
        title=f"Leading modes against reshuffled books, {chosen.period}",
        chart=alt.LayerChart(layer=[band, points], height=HEIGHT),
        how_to_read="Grey is the range of 95% of reshuffled books. Significant modes beat it and "
        "also stand clear of the smaller modes.",
        data=modes.drop(columns="verdict"),
    )


def spectrum(results: Results, chosen: Selection) -> Figure:
    modes = _modes(results, chosen)
    lenders, borrowers = (chosen.value(results, name) or 1 for name in ("lenders", "borrowers"))
    lower, upper = edges(lenders / borrowers)
    values, grid = modes["eigenvalue"].to_numpy(), np.linspace(max(lower, upper / 200), upper, 120)
    step = max((upper - lower) / 10, values.max() / 100)
    bars = _histogram(values, np.arange(0, values.max() + step, step), lenders)
    law = pd.DataFrame({"start": grid, "density": marchenko_pastur(grid, lenders / borrowers)})
    bounds = chosen.parts(results, "bound")
    bounds = bounds.assign(bound=bounds["part"].map(BOUNDS), start=bounds["value"]).dropna()
    bounds = bounds[bounds["value"] < 1.5 * max(values.max(), upper)]
    # The labels of bounds that nearly coincide would print over each other.
    bounds = bounds[(bounds["part"] == "upper_edge") | ((bounds["value"] - upper).abs() > step)]
    marks = alt.Chart(bounds[["bound", "start"]]).encode(x="start:Q")
    labels = marks.mark_text(angle=270, align="right", dy=8, y=0, opacity=0.75).encode(text="bound")
    layers = [*_bars_and_law(bars, law, "Eigenvalue"), marks.mark_rule(strokeDash=[4, 4]), labels]
    return Figure(
        title=f"Spectrum against Marchenko-Pastur, {chosen.period}",
        chart=alt.LayerChart(layer=layers, height=HEIGHT),
        how_to_read="The curve is the law for independent Gaussian books. Dashes mark its upper "
        "edge and the two heavy-tail bounds, where in view. Zero eigenvalues are left out.",
        data=modes[["rank", "eigenvalue"]].assign(
            law_density=marchenko_pastur(values, lenders / borrowers),
            **dict(zip(bounds["part"], bounds["value"], strict=True)),
        ),
    )


def _histogram(values: np.ndarray, bins: np.ndarray, total: float) -> pd.DataFrame:
    counts, _ = np.histogram(values, bins)
    density = counts / total / np.diff(bins)
    bars = pd.DataFrame({"start": bins[:-1], "stop": bins[1:], "count": counts, "density": density})
    return bars[counts > 0]


def _bars(bars: pd.DataFrame, unit: str) -> alt.Chart:
    chart: alt.Chart = (
        alt.Chart(bars)
        .mark_rect(opacity=0.8)
        .encode(
            alt.X("start:Q", title=unit),
            alt.X2("stop:Q"),
            alt.Y("density:Q", title="Density"),
            y2=alt.datum(0),
            tooltip=[alt.Tooltip("start:Q", format=".2f", title="from"), "count:Q"],
        )
    )
    return chart


def _bars_and_law(bars: pd.DataFrame, law: pd.DataFrame, unit: str) -> list[alt.Chart]:
    curve = alt.Chart(law).mark_line(color=palette.ORANGE).encode(x="start:Q", y="density:Q")
    return [_bars(bars, unit), curve]


def participation(results: Results, chosen: Selection) -> Figure:
    modes = _modes(results, chosen)[["rank", "eigenvalue", "participation", "verdict"]]
    points = (
        alt.Chart(modes)
        .mark_circle(size=45, opacity=0.85)
        .encode(
            alt.X("eigenvalue:Q", title="Eigenvalue (log scale)").scale(type="log", nice=False),
            alt.Y("participation:Q", title="Inverse participation ratio"),
            coloured("verdict", VERDICTS),
            tooltip=["rank:Q", alt.Tooltip("participation:Q", format=".3f")],
        )
    )
    return Figure(
        title=f"How widely each mode is shared, {chosen.period}",
        chart=alt.LayerChart(layer=[dashes(modes["participation"].mean()), points], height=HEIGHT),
        how_to_read="One over the height is about the number of lenders in a mode, so low points "
        "are shared widely. The dashes mark the mean.",
        data=modes,
    )


def elements(results: Results, chosen: Selection, vector: str) -> Figure:
    lenders = chosen.table(results, "lenders")[["lender", "id", vector]].dropna(subset=vector)
    scaled = lenders[vector].to_numpy() * np.sqrt(len(lenders))
    reach = np.ceil(np.abs(scaled).max(initial=3))
    grid = np.linspace(-reach, reach, 120)
    gaussian = pd.DataFrame({"start": grid, "density": np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi)})
    bars = _histogram(scaled, np.linspace(-reach, reach, 25), max(len(scaled), 1))
    return Figure(
        title=f"Eigenvector elements: {VECTORS[vector].lower()}, {chosen.period}",
        chart=alt.LayerChart(layer=_bars_and_law(bars, gaussian, "Element × √N"), height=HEIGHT),
        how_to_read="The elements of a mode that is only noise follow the Gaussian curve.",
        data=lenders,
    )


def sorted_elements(results: Results, chosen: Selection, vector: str) -> Figure:
    """The paper's figure 13."""
    lenders = chosen.table(results, "lenders")[["lender", "id", vector]].dropna(subset=vector)
    data = lenders.rename(columns={vector: "element"}).sort_values("element", ascending=False)
    data = data.assign(rank=range(1, len(data) + 1), equal=1 / np.sqrt(max(len(data), 1)))
    base = alt.Chart(data)
    points = base.mark_circle(size=30, opacity=0.85).encode(
        alt.X("rank:Q", title="Lenders, by falling element", axis=alt.Axis(tickMinStep=1)),
        alt.Y("element:Q", title="Element"),
        tooltip=["lender:N", alt.Tooltip("element:Q", format=".3f")],
    )
    equal = base.mark_rule(strokeDash=[4, 4]).encode(y="mean(equal):Q")
    return Figure(
        title=f"Sorted eigenvector: {VECTORS[vector].lower()}, {chosen.period}",
        chart=alt.LayerChart(layer=[equal, points], height=HEIGHT),
        how_to_read="A mode that all lenders share alike lies along the dashes. One of a few "
        "lenders is flat at zero, and steep at its ends.",
        data=data,
    )


def entries(results: Results, chosen: Selection) -> Figure:
    pairs = chosen.table(results, "pairs")
    values = pairs.loc[pairs["lender"] != pairs["other"], chosen.column("correlation")].dropna()
    bars = _histogram(values.to_numpy(), np.histogram_bin_edges(values, 40), max(len(values), 1))
    return Figure(
        title=f"Correlations between pairs of lenders, {chosen.period}",
        chart=_bars(bars, "Correlation").properties(height=HEIGHT),
        how_to_read="A long tail to the right is a few pairs with much the same borrowers.",
        data=bars,
    )
