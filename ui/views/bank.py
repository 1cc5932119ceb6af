"""One bank: what is unusual about it, any ratio against its peers, and its place in the herd."""

from collections.abc import Callable
from functools import partial
from glob import escape

import pandas as pd
import streamlit as st

from monitor import page
from monitor.charts import herding_banks as herding_charts
from monitor.charts import vulnerability_banks as ratios
from monitor.charts.figure import Figure, Results
from monitor.charts.herding import bank_table
from monitor.charts.loans import lender_aliases, lender_names
from monitor.charts.vulnerability import ranked_banks
from monitor.core.money import money
from monitor.filings.ratios import capitalised
from monitor.page.state import AS_OF
from monitor.store.runs import Run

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
    lead="What is unusual about a bank, and its ratios beside those of its peers.",
    dataset="Banking system",
)


def choose_bank() -> str:
    """A bank of this system. Choosing another system's opens that, and a lender its loan book."""
    offered: dict[str, tuple[Run, str, str]] = {}
    banks = (run for run in runs.values() if run.analysis == leading and run != results.run)
    lenders = (run for run in runs.values() if run.analysis == "loans")
    for run in (results.run, *banks, *lenders):
        for bank, entry in page.remembered(run, "bank entries", partial(entries_of, run)).items():
            option = bank if run is results.run else f"{run.analysis}/{run.dataset}/{bank}"
            offered.setdefault(option, (run, bank, entry))
    chosen = page.choose(
        "Bank", list(offered), key="bank", names=lambda each: offered[each][2], width=560
    )
    run, bank, _ = offered[chosen]
    if run.analysis == "loans":
        kept = {name: day for name, day in st.query_params.items() if name == AS_OF}
        wanted = {"dataset": run.dataset, "section": "Network", "lender": bank}
        st.switch_page("views/loans.py", query_params=kept | wanted)
    if run is not results.run:
        st.query_params.update(dataset=run.dataset, bank=bank)
        st.query_params.pop("period", None)
        st.rerun()
    return bank


def entries_of(run: Run) -> dict[str, str]:
    if run.analysis != "loans":
        return ratios.entries(page.results(run).table("directory"), run.dataset)
    book, where = page.results(run), f"lender in {run.dataset}"
    aliases = lender_aliases(book)
    return {
        lender: ratios.searchable(name, aliases.get(lender, ()), where)
        for lender, name in lender_names(book).items()
    }


def show_vulnerability(bank: str, period: str, peers: str, ranks: pd.DataFrame) -> None:
    filed = ratios.ratios_of(results)
    own, table = page.remembered(
        results.run, ("bank", bank, period, peers), lambda: against_peers(bank, period, peers)
    )
    unusual = [
        f"{filed[name].described(table['value'][name])} "
        f"(peers {filed[name].written(table['median'][name])})"
        for name in ratios.most_unusual(table)[:MOST_UNUSUAL]
    ]
    page.finding(
        f"What is unusual about {own['name']} in {period}: {'; '.join(unusual)}."
        if unusual
        else f"Nothing about {own['name']} stands out among its peers in {period}."
    )
    page.show_stats(stats(own, period))
    if own["listed"]:
        page.note(f"It is on the watch list. Against all banks: {own['reasons']}.", "warning")
    failures = results.table("failures")
    for day in failures.loc[failures["bank"] == bank, "date"]:
        page.note(f"It failed on {day:%Y-%m-%d}.")

    names = [str(name) for name in table.index]
    name = page.choose(
        "Ratio", names, key="ratio", names=lambda each: filed[each].heading, width=400
    )
    left, right = st.columns(2, gap="large")
    with left:
        years = tuple(ranks["period"].str[:4].unique())
        page.draw(ratios.bank_through_time, results, bank, name, peers, years)
    with right:
        page.draw(ratios.rank_through_time, results, bank)
    shown = {
        "ratio": [filed[each].heading for each in names],
        "this bank": [filed[each].written(table["value"][each]) for each in names],
        "median peer": [filed[each].written(table["median"][each]) for each in names],
        "percentile": table["percentile"].to_numpy(),
    }
    page.show_table(
        pd.DataFrame(shown).replace(["nan", "nan%"], ""),
        title="All its ratios, the most unusual first",
        how_to_read="The percentile is the share of its peers that are below it. With fewer than "
        "five others of its size or place, all banks are its peers.",
        formats={"percentile": "%.0f"},
    )


def against_peers(bank: str, period: str, peers: str) -> tuple[pd.Series, pd.DataFrame]:
    banks = ranked_banks(results, period).assign(out_of=lambda table: len(table))
    return banks[banks["bank"] == bank].iloc[0], ratios.against_peers(results, bank, period, peers)


def stats(own: pd.Series, period: str) -> list[page.Stat]:
    moved = f"{abs(own['change']):,.0f} {'up' if own['change'] > 0 else 'down'}"
    moved = "new" if pd.isna(own["change"]) else moved if own["change"] else "no change"
    filed = ratios.ratios_of(results)
    return [
        page.Stat("Rank, 1 being weakest", f"{own['rank']:,}", f"of {own['out_of']:,}; {moved}"),
        page.Stat("Total assets", money(own["total_assets"]), f"size: {own['size']}"),
        *(
            page.Stat(capitalised(ratio.title), ratio.written(own[name]), ratio.of or "")
            for name in ("capital", "texas_ratio")
            if not pd.isna(own.get(name)) and (ratio := filed[name])
        ),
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
        numbers = ["value", "lowest", "median", "highest"]
        page.show_table(
            table[["item", "value", "percentile", *numbers[1:]]],
            title="The bank's figures, and its group's",
            how_to_read="The percentile is the share of the group's other banks that are below it.",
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
with page.controls():
    bank = choose_bank()
    herded = list(herding.values("herding.asset_group", escape(bank))["period"]) if herding else []
    if leading == "vulnerability":
        ranks = page.remembered(
            results.run, ("ranks", bank), lambda: ratios.ranks_of(results, bank)
        )
        period = page.choose_period(list(ranks["period"]))
        peers = page.switch("Peers by", {"size": "Size", "place": "Place"}, key="peers")
    else:
        period = page.choose_period(herded)

if leading == "vulnerability":
    show_vulnerability(bank, period, peers, ranks)
with page.for_specialists(TERMS) as is_open:
    if is_open and herding and period in herded:
        show_herding(herding, bank, period)
    elif is_open:
        page.text(f"The herding analysis, which is of large banks, does not cover it in {period}.")
