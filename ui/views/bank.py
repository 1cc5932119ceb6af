"""One bank: who it is, what is unusual about it, its review, and its place in the herd."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from glob import escape
from typing import Any

import pandas as pd
import streamlit as st

from monitor import page
from monitor.analyses.vulnerability.ranking import standing_in_words
from monitor.charts.figure import Figure, Results
from monitor.charts.herding import bank_table
from monitor.charts.herding import banks as herding_charts
from monitor.charts.loans import lender_aliases, lender_names
from monitor.charts.solvency import bank_outcome, bank_waterfall, settings_of
from monitor.charts.vulnerability import banks as ratios
from monitor.core.money import money
from monitor.core.words import capitalised
from monitor.filings.ratios import RATIOS
from monitor.page.choices import open_view
from monitor.store.runs import Run
from monitor.supervision.directory import FAILED, MAIN_RATIOS, MERGED, with_fates

MOST_UNUSUAL = 3
GROUPS = {"asset": "Asset group", "funding": "Funding group"}
TERMS = {
    "Group": "The large banks whose assets, or funding, are nearest to one of the herding paper's "
    "model portfolios.",
    "Energy": "A bank's weighted squared distance from those portfolios, in squared shares.",
    "Objectives": "The portfolios, each with the weight that it has in the bank's energy. Their "
    "entropy is high when the bank is pulled several ways.",
    "Kinetic energy": "Half the squared change of its shares a quarter: how fast it is moving.",
    "Lead": "How far it ran ahead of its group's move.",
}
FIGURES = {
    "asset_energy": "asset energy",
    "funding_energy": "funding energy",
    "total_energy": "total energy",
    "asset_entropy": "entropy of asset objectives",
    "funding_entropy": "entropy of funding objectives",
    "diversify_energy": "diversify but avoid the market",
    "quarter_asset_kinetic_energy": "kinetic energy of assets, quarter",
    "quarter_funding_kinetic_energy": "kinetic energy of funding, quarter",
    "year_asset_kinetic_energy": "kinetic energy of assets, year",
    "year_funding_kinetic_energy": "kinetic energy of funding, year",
    "asset_lead": "lead in assets",
    "funding_lead": "lead in funding",
    "return_on_assets": "return on assets",
}

# Runs from before the vulnerability analysis have the herding paper's figures alone.
runs = {key: run for key, run in page.published().runs.items() if run.data_through}
leading = "vulnerability" if any(name == "vulnerability" for name, _ in runs) else "herding"
results = page.open_analysis(
    leading,
    heading="One bank",
    lead="What is unusual about a bank beside its peers, and what has been done about it.",
    dataset="Banking system",
)


def choose_bank() -> str:
    """A bank of this system. Choosing another system's opens that, and a lender its loan book."""
    offered: dict[str, str] = {}
    places: dict[str, tuple[Run, str]] = {}
    banks = (run for run in runs.values() if run.analysis == leading and run != results.run)
    lenders = (run for run in runs.values() if run.analysis == "loans")
    for run in (results.run, *banks, *lenders):
        entries = page.remembered(run, ("entries", run.dataset), partial(entries_of, run))
        for bank, entry in entries.items():
            option = bank if run is results.run else f"{run.analysis}/{run.dataset}/{bank}"
            offered[option], places[option] = entry, (run, bank)
    run, bank = places[page.choose("Bank", offered, key="bank", width=560, pin=True)]
    if run.analysis == "loans":
        open_view("loans", dataset=run.dataset, section="Network", lender=bank)
    if run is not results.run:
        st.query_params.update(dataset=run.dataset, bank=bank)
        st.query_params.pop("period", None)
        st.rerun()
    return bank


def entries_of(run: Run) -> dict[str, str]:
    """By id, what the search offers. The largest bank is first, whether or not it is open."""
    if run.analysis == "herding":
        banks = page.results(run).table("directory")[["bank", "name"]].to_numpy()
        return {bank: ratios.searchable(name, (), bank, run.dataset) for bank, name in banks}
    if run.analysis == "vulnerability":
        fates = with_fates(page.results(run)).sort_values("total_assets", ascending=False)
        rows: Iterable[Any] = fates.itertuples()
        return {
            bank.Index: ratios.searchable(
                bank.name, bank.other_names.split("\n"), *marks_of(bank), bank.Index, run.dataset
            )
            for bank in rows
        }
    book, where = page.results(run), f"lender in {run.dataset}"
    aliases = lender_aliases(book)
    return {
        lender: ratios.searchable(name, aliases.get(lender, ()), where)
        for lender, name in lender_names(book).items()
    }


def marks_of(bank: Any) -> Iterator[str]:
    """What tells a bank from others of its name."""
    years = "–".join(dict.fromkeys(filter(None, (bank.first_period[:4], bank.last_filing[:4]))))
    fate = bank.fate if bank.fate in (FAILED, MERGED) else ""
    return filter(None, (bank.place, money(bank.total_assets), years, fate))


def show_identity(bank: str) -> None:
    directory = page.directory(results)
    entry = directory.row(bank)
    filed = " to ".join(dict.fromkeys(filter(None, (entry["first_period"], entry["last_filing"]))))
    others = entry["other_names"].replace("\n", "; ")
    marks = (entry["place"], f"id {bank} in {results.dataset}", f"filed for {filed}")
    with st.container(gap="xsmall"):
        page.heading(entry["name"])
        page.text(" · ".join(filter(None, (*marks, others and f"also {others}"))), quiet=True)
    if entry["fate"] in (FAILED, MERGED):
        page.note(f"{entry['fate_in_words']}. It last filed for {entry['last_filing']}.", "warning")
    elif entry["fate_in_words"]:
        page.note(f"{entry['fate_in_words']}.", "warning")
    if entry["buyer"] in directory.banks.index:
        page.link("bank", "Open its buyer", dataset=results.dataset, bank=entry["buyer"])


def show_vulnerability(bank: str, period: str, peers: str, ranks: pd.DataFrame) -> None:
    filed, directory = ratios.ratios_of(results), page.directory(results, period)
    entry, key = directory.row(bank), ("against peers", bank, period, peers)
    table = page.remembered(
        results.run, key, lambda: ratios.against_peers(results, bank, period, peers)
    )
    unusual = [
        f"{filed[name].described(table['value'][name])} "
        f"(peers {filed[name].written(table['median'][name])})"
        for name in ratios.most_unusual(table)[:MOST_UNUSUAL]
    ]
    page.finding(
        f"What is unusual about {entry['name']} in {period}: {'; '.join(unusual)}."
        if unusual
        else f"Nothing about {entry['name']} stands out among its peers in {period}."
    )
    page.show_stats(stats(entry, directory.banks["rank"].count(), table))
    if entry["listed"]:
        verb = "is" if period == results.run.data_through else "was"
        page.note(f"It {verb} on the watch list for {period}: {entry['reasons']}.", "warning")
    if pd.notna(entry["headroom"]) and not (entry["listed"] and entry["breach"]):
        standing = standing_in_words({name: [value] for name, value in entry.items()}, 0)
        page.text(f"Nearest to a legal minimum: {standing}.", quiet=True)
    page.show_review(results, bank)

    names = {str(name): filed[name].heading for name in table.index}
    with st.container(key="unprinted-ratio"):
        page.heading("Through time")
        name = page.choose("Ratio", names, key="ratio", width=400)
    years = tuple(ranks["period"].str[:4].unique())
    page.side_by_side(
        partial(page.draw, ratios.bank_through_time, results, bank, name, peers, years),
        partial(page.draw, ratios.rank_through_time, results, bank),
    )
    shown = {
        "ratio": list(names.values()),
        "this bank": [filed[ratio].written(table["value"][ratio]) for ratio in names],
        "median peer": [filed[ratio].written(table["median"][ratio]) for ratio in names],
        "percentile": table["percentile"].to_numpy(),
    }
    with st.container(key="unprinted-ratios"):
        page.show_table(
            pd.DataFrame(shown).replace(["nan", "nan%"], ""),
            title="All its ratios, the most unusual first",
            how_to_read="The percentile is the share of its peers that are below it. With fewer "
            "than five others of its size or place, all banks are its peers.",
            formats={"percentile": "%.0f"},
        )


def show_stress(solvency: Results, bank: str) -> None:
    with st.container(key="unprinted-scenario"):
        page.heading("Under stress")
        scenario = page.choose("Scenario", list(settings_of(solvency).scenarios), key="scenario")
    if bank_outcome(solvency, bank, scenario).count:
        page.draw(bank_waterfall, solvency, bank, scenario)
    else:
        page.text(f"It is not tested under {scenario} in {solvency.run.data_through}.")


def stats(entry: dict[str, Any], out_of: int, table: pd.DataFrame) -> list[page.Stat]:
    """Its rank, its size, and its main ratios beside those of its peers."""

    def of_ratio(name: str) -> page.Stat:
        ratio, value, median = RATIOS[name], table["value"][name], table["median"][name]
        peers = "" if pd.isna(median) else f"peers {ratio.written(median)}"
        detail = "; ".join(filter(None, (ratio.of, peers)))
        return page.Stat(capitalised(ratio.title), ratio.written(value), detail)

    moved = f"{abs(entry['change']):,.0f} {'up' if entry['change'] > 0 else 'down'}"
    moved = "" if pd.isna(entry["change"]) else f"; {moved if entry['change'] else 'no change'}"
    return [
        page.Stat("Rank, 1 being weakest", f"{entry['rank']:,}", f"of {out_of:,}{moved}"),
        page.Stat("Total assets", money(entry["total_assets"]), f"size: {entry['size']}"),
        *(of_ratio(name) for name in MAIN_RATIOS if name in table.index),
    ]


def show_herding(herding: Results, bank: str, period: str) -> None:
    grouping = page.switch("Compared with its", GROUPS, key="grouping")
    banks = bank_table(herding, period)
    row = banks[banks["bank"] == bank].iloc[0]

    def group_stat(side: str) -> page.Stat:
        others = (banks[f"{side}_group"] == row[f"{side}_group"]).sum() - 1
        company = f"with {others} other {'bank' if others == 1 else 'banks'}"
        return page.Stat(GROUPS[side], row[f"{side}_group"], company)

    def on_both_sides(figure_of: Callable[..., Figure], *choices: str) -> None:
        for column, side in zip(st.columns(2, gap="large"), GROUPS, strict=True):
            with column:
                if figure_of is herding_charts.moved and row.isna()[f"year_{side}_kinetic_energy"]:
                    page.note(f"No comparable filing shows its {side} side a year before {period}.")
                else:
                    page.draw(figure_of, herding, bank, period, side, *choices)

    def where_it_stands() -> None:
        on_both_sides(herding_charts.shares, grouping)
        on_both_sides(herding_charts.objectives)

    def movement() -> None:
        on_both_sides(herding_charts.moved, grouping)
        on_both_sides(herding_charts.energy, grouping)
        page.show_table(
            herding_charts.switches(herding, "switches", bank),
            title="Its changes of group",
            formats={"gain": "percent", "loss": "percent"},
        )

    def figures() -> None:
        table = herding_charts.against_group(herding, bank, period, grouping, FIGURES)
        table = table.rename(columns={"value": "this bank"})
        numbers = ["this bank", "lowest", "median", "highest"]
        page.show_table(
            table[["item", numbers[0], "percentile", *numbers[1:]]],
            title="The bank's figures, and its group's",
            how_to_read="The percentile is the share of the group's other banks that are below it. "
            "Energies are in squared shares, and leads and returns are fractions of assets.",
            formats=dict.fromkeys(numbers, "%.5f") | {"percentile": "%.0f"},
        )

    both = f"assets {row['asset_energy']:.3f}, funding {row['funding_energy']:.3f}"
    energy = page.Stat("Total energy", f"{row['total_energy']:.3f}", both)
    page.show_stats([*map(group_stat, GROUPS), energy])
    page.sections(
        {"Where it stands": where_it_stands, "What moved": movement, "All figures": figures}
    )


herding_run = runs.get(("herding", results.dataset))
herding = page.results(herding_run) if herding_run else None
with st.container(key="unprinted-choices"), page.controls():
    bank = choose_bank()
    herded = list(herding.values("herding.asset_group", escape(bank))["period"]) if herding else []
    if leading == "vulnerability":
        ranks = page.remembered(
            results.run, ("ranks", bank), lambda: ratios.ranks_of(results, bank)
        )
        period = page.choose_period(list(ranks["period"])) if len(ranks) else ""
        peers = page.switch("Peers by", {"size": "Size", "place": "Place"}, key="peers")
    else:
        period = page.choose_period(herded)

if leading == "vulnerability":
    show_identity(bank)
    if not period:  # it failed before its only filing was published
        page.show_review(results, bank)
        st.stop()
    show_vulnerability(bank, period, peers, ranks)
    # The test is of the last filings, so it is not shown beside those of another period.
    if (tested := runs.get(("solvency", results.dataset))) and tested.data_through == period:
        show_stress(page.results(tested), bank)
with st.container(key="unprinted-specialists"), page.for_specialists(TERMS) as is_open:
    if is_open and herding and period in herded:
        show_herding(herding, bank, period)
    elif is_open:
        page.text(f"The herding analysis, which is of large banks, does not cover it in {period}.")
