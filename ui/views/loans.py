"""Loan portfolios: how alike lenders' books are, whether that is noise, and who makes it so."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from monitor import page
from monitor.analyses.contract import Unit
from monitor.analyses.loans.spec import CLEAR_ERRORS, LEADING, MAIN, READINGS
from monitor.charts.figure import Figure
from monitor.charts.loans import (
    heat_maps,
    lender_aliases,
    lender_names,
    modes,
    network,
    through_time,
)
from monitor.charts.loans.selection import Selection
from monitor.charts.vulnerability.banks import searchable
from monitor.core.words import counted, first_few, listed
from monitor.page.elements import side_by_side

MOST_NAMED = 3
LAYERS = {"total": "All", "short": "Short", "long": "Long"}
TERMS = {
    "Mode": "A common pattern in lenders' books: an eigenvector of their correlation matrix. "
    "Its eigenvalue is the variance that it explains.",
    "E1, E5": "Absorption ratios: the share of all variance in the largest one or five modes. "
    "They also fall as lenders or borrowers are added.",
    "Reshuffled books": "Random books that keep only the sizes of lenders and the popularity of "
    "borrowers. A mode that beats them is significant.",
    "Reading": "What is correlated: log amounts over all borrowers, log amounts of a lender's "
    "existing loans, or only whether there is a loan.",
    "Edge": "The largest eigenvalue that independent Gaussian books would give, by the "
    "Marchenko-Pastur law.",
    "Market and groups": "The first mode, and the other significant ones.",
    "Hub": "One of the best-connected lenders in the planar maximally filtered graph (PMFG), "
    "which keeps the strongest correlations that can be drawn without crossing.",
}

results = page.open_analysis(
    "loans",
    lead="How far lenders lend to the same borrowers, and who is behind a change.",
    dataset="Loan book",
)
page.finding()


def open_with(words: str) -> None:
    page.finding(words if layer == "total" else f"{LAYERS[layer]}-term loans. {words}")


def figure(figure_of: Callable[..., Figure], *choices: str | int) -> Callable[[], None]:
    return partial(page.draw, figure_of, results, chosen, *choices)


def change_stat() -> page.Stat:
    name, change = "Change in likeness", chosen.value(results, "like_for_like_change")
    if change is None:
        reason = chosen.label(results, "no_comparison") or "no earlier period to compare"
        return page.Stat(name, "none", reason)
    margin = CLEAR_ERRORS * (chosen.value(results, "like_for_like_error") or 0)
    verdict = "beyond" if chosen.value(results, "clear_change") else "within"
    since = chosen.label(results, "like_for_like_change")
    return page.Stat(
        name, Unit.POINTS.change(change), f"{since}, {verdict} chance (±{100 * margin:.1f})"
    )


def show_key_figures() -> None:
    lenders, borrowers, communities = (
        f"{chosen.value(results, name):,.0f}" for name in ("lenders", "borrowers", "communities")
    )
    stats = [change_stat()]
    if (overlap := chosen.value(results, "weighted_correlation")) is not None:
        stats.append(page.Stat("Overlap of books", f"{overlap:.2f}", "0 if unrelated, 1 if equal"))
    stats.append(page.Stat("Communities", communities, "of lenders that lend alike"))
    page.show_stats([*stats, page.Stat("Lenders", lenders, f"{borrowers} borrowers")])


def show_history() -> None:
    open_with(page.finding_of(results, period=period, subject=layer))
    if chosen.has(results, "like_for_like_change"):
        figure(through_time.changes)()
    if chosen.has(results, "weighted_correlation"):
        figure(through_time.overlap)()


def show_drivers() -> None:
    def rankings(*names: str) -> list[Callable[[], None]]:
        present = [name for name in names if not chosen.parts(results, name).empty]
        return [figure(through_time.ranking, name) for name in present]

    change = chosen.value(results, "clear_change")
    movers = chosen.parts(results, "lenders_behind").sort_values("value", key=abs)["label"][::-1]
    if not change:
        words = f"There is no clear change in {period}, so nobody is named for one."
    else:
        names = first_few(list(movers), MOST_NAMED) or "no lender in particular"
        way = "rise" if change > 0 else "fall"
        words = f"Behind the {way} in likeness in {period}: {names}."
        if moved := rankings("lenders_behind", "borrowers_behind"):
            side_by_side(*moved)
    open_with(words)
    side_by_side(*rankings("weighted_lenders_behind"), show_left_out)


def show_left_out() -> None:
    page.show_table(
        chosen.table(results, "left-out"),
        title="Lenders left out",
        how_to_read="A lender needs two borrowers, and something that varies, to be compared.",
    )


def memberships() -> pd.DataFrame:
    key = ("memberships", layer, chosen.reading)
    return page.remembered(results.run, key, lambda: network.memberships(results, chosen))


def show_communities() -> str:
    """Returns the sentence that sums them up."""
    members = memberships()
    members = members[members["period"] == period].sort_values("lending", ascending=False)
    if members.empty:
        return f"No group of lenders stands apart by more than chance in {period}."
    ties = chosen.table(results, "ties")
    for number, group in members.groupby("community"):
        name, shared = group[["name", "shared"]].iloc[0]
        page.heading(f"{name}: {len(group)} lenders")
        if shared:
            page.text(f"{shared}.")
        borrowers = ties[ties["community"] == number] if len(ties) else ties
        page.text(" · ".join(group["lender"]))
        show_ties(borrowers, name)
    groups = counted(members["community"].nunique(), "group")
    return f"In {period}, {len(members):,} lenders form {groups} whose books are alike."


def show_ties(ties: pd.DataFrame, community: str) -> None:
    names = {"borrower": "Borrower", "share": "Share of the tie", "members": "Members lending"}
    names |= {"lenders": "All lenders", "amount": "Lent by members", "borrower_id": "id"}
    page.show_table(
        ties.reindex(columns=list(names)).rename(columns=names),
        title=f"{community}: shared borrowers",
        formats={"Share of the tie": "percent", "Lent by members": "compact"},
    )


def show_network() -> None:
    names = page.remembered(results.run, "lenders", lambda: lender_names(results))
    aliases = lender_aliases(results)
    offered = {"": "None"} | {
        lender: searchable(name, aliases.get(lender, ())) for lender, name in names.items()
    }
    asked = page.choose("Find a lender", offered, key="lender", width=340)
    picked = names.get(asked, "")
    if picked and picked not in set(chosen.table(results, "lenders")["lender"]):
        page.note(f"{picked} is not among the lenders compared in {period}.")
        picked = ""
    open_with(draw_network("both", picked))
    if picked:
        neighbours = network.neighbours(results, chosen, picked)
        if nearest := listed(list(neighbours.dropna(subset="correlation")["lender"])[:MOST_NAMED]):
            open_with(f"Most like {picked} in {period}: {nearest}.")
        page.show_table(
            neighbours,
            title=f"The lenders most like {picked}, {period}",
            how_to_read="The network's links rest on the common patterns alone, so they need not "
            "be the highest correlations.",
            formats={"correlation": "%.2f"},
            if_empty="Correlations are stored only for the largest lenders (matrix_lenders).",
        )


def draw_network(graph: str, picked: str = "") -> str:
    """Returns the sentence that sums it up."""
    if not network.has_network(results, chosen):
        page.note(
            f"In {period} at most one common pattern is more than chance, so there is no "
            "network to draw: its links would be noise."
        )
        return show_communities()
    key = ("layout", layer, chosen.reading, graph)
    places = page.remembered(results.run, key, lambda: network.layout(results, chosen, graph))
    page.show(network.network(results, chosen, graph, places, memberships(), picked))
    lenders = chosen.table(results, "lenders").sort_values(f"{graph}_degree", ascending=False)
    hubs = first_few(list(lenders.loc[lenders[f"{graph}_hub"], "lender"]), MOST_NAMED)
    return f"The best-connected lenders in {period} are {hubs}."


def show_similar_borrowers() -> None:
    pairs, words = chosen.table(results, "neighbours"), "No borrowers are compared for"
    if len(pairs):
        closest = pairs.nlargest(1, "similarity").iloc[0]
        words = f"{closest['borrower']} and {closest['neighbour']} had the most similar lenders in"
    open_with(f"{words} {period}.")
    page.show_table(
        pairs,
        title="Borrowers with the most similar lenders",
        how_to_read="For the largest borrowers: 1 for the same loans, 0 for no lender in common.",
        formats={"similarity": "%.3f"},
        if_empty="To list these, set similar_borrowers under [loans] to a number, and refresh.",
    )


def show_ratios() -> None:
    side_by_side(*(figure(through_time.ratio_with_null, count) for count in (LEADING, 1)))
    side_by_side(figure(through_time.all_ratios), figure(through_time.mean_correlation))
    # Where five modes are all that there are, every lender has the same part of E5.
    parts = ["contribution"] if (chosen.value(results, "absorption_5") or 0) < 1 - 1e-9 else []
    parts += ["contribution_change"] if chosen.value(results, "like_for_like_change") else []
    if parts:
        side_by_side(*(figure(through_time.ranking, name) for name in parts))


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
    side_by_side(figure(modes.sorted_elements, vector), figure(modes.elements, vector))
    figure(modes.participation)()
    rank = page.switch("Mode", {str(rank): str(rank) for rank in range(1, 5)}, key="mode")
    figure(heat_maps.eigenvector_history, int(rank))()


def show_hubs() -> None:
    graph = page.switch("Built from", through_time.GRAPH_NAMES, key="graph")
    draw_network(graph)
    turnover = chosen.series(results, "hub_turnover", graph)
    if (turnover["period"] <= period).any():
        figure(through_time.hub_turnover, graph)()
        figure(heat_maps.hub_history, graph)()


known = results.values("loans.lenders")
with page.controls():
    layers = {key: name for key, name in LAYERS.items() if key in set(known["subject"])}
    layer = page.switch("Maturity", layers, key="layer") if len(layers) > 1 else "total"
    period = page.choose_period(list(known.loc[known["subject"] == layer, "period"]))
chosen = Selection(period=period, layer=layer)
show_key_figures()
page.sections(
    {
        "History": show_history,
        "Who drives it": show_drivers,
        "Communities": lambda: open_with(show_communities()),
        "Network": show_network,
        "Similar borrowers": show_similar_borrowers,
    }
)
with page.for_specialists(TERMS) as is_open:
    if is_open:
        readings = {name: name.replace("-", " ").capitalize() for name in READINGS}
        chosen = replace(chosen, reading=page.switch("Reading", readings, key="reading"))
        if chosen.reading != MAIN and chosen.value(results, "lenders") is None:
            page.note(f"Too few lenders vary in this reading in {period}.")
        else:
            views = {"Ratios": show_ratios, "Spectrum": show_spectrum, "Heat maps": show_heat_map}
            views |= {"Eigenvectors": show_eigenvectors, "Hubs": show_hubs}
            page.sections(views, key="detail")
