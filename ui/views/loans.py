"""Loan portfolios: how alike lenders' books are, whether that is noise, and who makes it so."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from monitor import page
from monitor.analyses.loans.spec import MAIN, READINGS
from monitor.charts.figure import Figure
from monitor.charts.loans import heat_maps, modes, network, through_time
from monitor.charts.loans.selection import Selection

LAYERS = {"total": "All", "short": "Short", "long": "Long"}

results = page.open_analysis(
    "loans",
    lead="How far lenders lend to the same borrowers, and who is behind a change.",
    dataset="Loan book",
)


def choose_selection() -> Selection:
    known = results.values("loans.*lenders")
    with page.controls():
        layers = {key: name for key, name in LAYERS.items() if key in set(known["subject"])}
        layer = page.switch("Maturity", layers, key="layer") if len(layers) > 1 else "total"
        known = known[known["subject"] == layer]
        readings = {
            key: key.replace("-", " ").capitalize()
            for key, prefix in READINGS.items()
            if f"loans.{prefix}lenders" in set(known["indicator"])
        }
        reading = page.switch("Reading", readings, key="reading")
        periods = known.loc[known["indicator"] == f"loans.{READINGS[reading]}lenders", "period"]
        period = page.choose_period(list(periods))
        if len(layers) == 1:
            page.text("Short and long layers need loans with maturities.", quiet=True)
    return Selection(period=period, layer=layer, reading=reading)


chosen = choose_selection()
change = chosen.value(results, "like_for_like_change")


def side_by_side(*views: Callable[[], object]) -> None:
    for column, view in zip(st.columns(len(views), gap="large"), views, strict=True):
        with column:
            view()


def figure(figure_of: Callable[..., Figure], *choices: str | int) -> Callable[[], None]:
    return lambda: page.draw(figure_of, results, chosen, *choices)


def shown(indicator: str, form: str) -> str:
    return form.format(chosen.value(results, indicator))


def change_stat() -> page.Stat:
    if change is None:
        return page.Stat("Like-for-like change", "none", "no earlier period to compare")
    margin = 2 * (chosen.value(results, "like_for_like_error") or 0)
    since = chosen.series(results, "like_for_like_change").set_index("period")["label"]
    verdict = "beyond" if abs(change) > margin else "within"
    detail = f"{since[chosen.period]}, {verdict} noise of ±{100 * margin:.1f}"
    return page.Stat("Like-for-like change", f"{100 * change:+.1f} points", detail)


def show_key_figures() -> None:
    null = chosen.parts(results, "null_absorption").set_index("part")["value"]
    band = f"reshuffled: {null['5/low']:.1%} to {null['5/high']:.1%}"
    communities = shown("communities", "communities of lenders: {:.0f}")
    page.show_stats(
        [
            page.Stat("Five patterns absorb", shown("absorption_5", "{:.1%}"), band),
            change_stat(),
            page.Stat("Significant modes", shown("significant_modes", "{:.0f}"), communities),
            page.Stat(
                "Lenders", shown("lenders", "{:,.0f}"), shown("borrowers", "{:,.0f} borrowers")
            ),
        ]
    )


def show_history() -> None:
    side_by_side(figure(through_time.ratio_with_null, 5), figure(through_time.ratio_with_null, 1))
    if not chosen.series(results, "like_for_like_change").empty:
        figure(through_time.changes)()
    side_by_side(figure(through_time.all_ratios), figure(through_time.mean_correlation))


def show_drivers() -> None:
    if change is not None:
        moved = ["contribution_change", *["borrowers_behind"] * (chosen.reading == MAIN)]
        found = [name for name in moved if not chosen.parts(results, name).empty]
        side_by_side(*(figure(through_time.ranking, name) for name in found))
    side_by_side(figure(through_time.ranking, "contribution"), show_left_out)


def show_left_out() -> None:
    page.show_table(
        chosen.table(results, "left-out").rename(columns=str.capitalize),
        title="Lenders left out",
        how_to_read="A lender needs two borrowers, and something that varies, to be correlated.",
    )


def show_communities() -> None:
    members = chosen.table(results, "lenders").query("community > 0")
    if members.empty:
        page.text("No significant mode sets any group of lenders apart.", quiet=True)
        return
    members = members.sort_values("contribution_5", ascending=False)
    ties = chosen.table(results, "ties")
    for number, group in members.groupby("community"):
        page.heading(f"Community {number}: {len(group)} lenders")
        names = " · ".join(group["lender"])
        side_by_side(partial(page.text, names), partial(show_ties, ties, number))


def show_ties(ties: pd.DataFrame, number: object) -> None:
    names = {"borrower": "Borrower", "share": "Share of the tie", "members": "Members lending"}
    names |= {"lenders": "All lenders", "amount": "Lent by members"}
    own = ties[ties["community"] == number][list(names)] if len(ties) else ties
    page.show_table(
        own.rename(columns=names),
        title=f"Borrowers that tie community {number}",
        formats={"Share of the tie": "percent", "Lent by members": "compact"},
    )


def show_spectrum() -> None:
    side_by_side(figure(modes.against_null), figure(modes.spectrum))
    side_by_side(figure(through_time.eigenvalues), figure(through_time.eigenvalue_shares))
    figure(modes.entries)()


def show_heat_map() -> None:
    with page.controls():
        matrix = page.switch("Matrix", heat_maps.MATRICES, key="matrix")
        orders = {"community": "Community", "centrality": "Centrality"}
        order = page.switch("Order", orders, key="order")
    figure(heat_maps.matrix, matrix, order)()


def show_eigenvectors() -> None:
    vector = page.switch("Elements of", modes.VECTORS, key="vector")
    side_by_side(figure(modes.elements, vector), figure(modes.participation))
    rank = page.switch("Mode", {str(rank): str(rank) for rank in range(1, 5)}, key="mode")
    figure(heat_maps.eigenvector_history, int(rank))()


def show_network() -> None:
    built = set(chosen.table(results, "edges")["graph"])
    graphs = {key: name for key, name in through_time.GRAPH_NAMES.items() if key in built}
    graph = page.switch("Built from", graphs, key="graph")
    figure(network.network, graph)()
    if not chosen.series(results, "hub_turnover", graph).empty:
        figure(through_time.hub_turnover, graph)()
        figure(heat_maps.hub_history, graph)()


def show_neighbours() -> None:
    page.show_table(
        chosen.table(results, "neighbours").rename(
            columns=lambda c: c.replace("_", " ").capitalize()
        ),
        title="Borrowers with the most similar lenders",
        how_to_read="Generalised Jaccard similarity, for the largest borrowers.",
        formats={"Similarity": "%.3f"},
        if_empty="To list these, set similar_borrowers under [loans] to a number, and refresh.",
    )


show_key_figures()
page.sections(
    {
        "History": show_history,
        "Who drives it": show_drivers,
        "Communities": show_communities,
        "Network": show_network,
        "Heat maps": show_heat_map,
        "Spectrum": show_spectrum,
        "Eigenvectors": show_eigenvectors,
        "Similar borrowers": show_neighbours,
    }
)
