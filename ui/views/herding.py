"""Balance-sheet herding: wholesale funding, banks that move together, and the paper's energies."""

from collections.abc import Callable, Hashable
from functools import partial

import pandas as pd

from monitor import page
from monitor.analyses.herding.portfolios import ASSET, EVERYONE, FUNDING, GROUPS
from monitor.charts import herding
from monitor.charts.figure import Figure
from monitor.charts.herding import banks as bank_charts
from monitor.charts.herding import energies
from monitor.charts.herding.banks import FORMATS

MOST_ROWS = 500
TERMS = {
    "Model portfolio": "One of five typical mixes of assets, and five of funding, from Ergashev's "
    "paper. A bank's group is the one that it is nearest to.",
    "Energy": "A bank's squared distance from the five portfolios, averaged with most weight on "
    "the nearest. It is lowest between them, so neither direction is worse in itself.",
    "Squared shares": "The unit of energy. Shares are of total assets.",
    "λ": "How much more the nearer portfolios weigh than the farther ones.",
    "Entropy": "How evenly a bank's weights are spread over the portfolios, in nats.",
    "Kinetic energy": "How fast a balance sheet is changing: half its squared speed.",
}

results = page.open_analysis(
    "herding",
    lead="Whether banks are reshaping their balance sheets in the same way.",
    dataset="Banking system",
)


def choose_side(key: str = "side") -> str:
    return page.switch("Side", {"funding": "Funding", "asset": "Assets"}, key=key)


def choose_group(offered: tuple[str, ...], default: str, key: str = "group") -> str:
    present = set(results.values("herding.group_size")["subject"])
    options = [group for group in offered if group in present]
    return page.choose("Group", options, key=key, default=default, names=herding.banks_of)


def choose_energy() -> tuple[str, str]:
    """The specialists' part stands below another, and so has choices of its own."""
    with page.controls():
        return choose_side("energy_side"), choose_group(GROUPS, "commercial", "energy_group")


def side_by_side(*figures: tuple[Callable[..., Figure], *tuple[Hashable, ...]]) -> None:
    page.side_by_side(*(partial(page.draw, figure, results, *how) for figure, *how in figures))


def has(indicator: str, subject: str, period: str | None = None) -> bool:
    return not results.values(f"herding.{indicator}", subject, period).empty


def show_list(table: pd.DataFrame, title: str, how_to_read: str) -> None:
    page.show_table(table, title=title, how_to_read=how_to_read, formats=FORMATS, most=MOST_ROWS)


def wholesale_funding() -> None:
    if not has("wholesale_share", EVERYONE):
        page.finding("These results do not say how far banks rely on wholesale funding.")
        page.note("It needs core deposits and equity, and a run by the present release.")
        return
    with page.controls():
        group = choose_group((EVERYONE, *ASSET.groups), EVERYONE, "banks")
        shown = results.values("herding.wholesale_share", group)["period"]
        period = page.choose_period(list(shown) or herding.periods_of(results))
    about = page.finding_of(results, period=period, subject=group)
    page.finding(about if group == EVERYONE else f"{group.capitalize()} banks. {about}")
    if has("wholesale_change", group):
        side_by_side((herding.wholesale_share, group), (herding.wholesale_change, group))
    else:
        page.draw(herding.wholesale_share, results, group)
    if group == EVERYONE and has("wholesale_contribution", f"{EVERYONE}/*", period):
        page.draw(herding.behind_wholesale, results, period)
    show_list(
        bank_charts.wholesale(results, group, period),
        f"Each bank in {period}",
        "Those that rely most on wholesale funding come first.",
    )
    page.link("bank", "Look at one bank", dataset=results.dataset, period=period)


def moving_together() -> None:
    with page.controls():
        side, group = choose_side(), choose_group(ASSET.groups, "commercial")
        tested = list(results.values("herding.year_herding_p", f"{group}/{side}")["period"])
        period = page.choose_period(tested, label="Year to", key="year_to") if tested else None
    if period is None:
        page.finding("This group has too few banks with filings a year apart to be tested.")
        return
    chance = results.values("herding.year_herding_p", f"{group}/{side}", period)["value"].iloc[0]
    is_led = chance <= herding.SIGNIFICANT
    verdict = "beyond chance" if is_led else "within chance, so no bank is named as a leader"
    page.finding(
        f"In the year to {period}, the likeness of {herding.banks_of(group)}' moves on the {side} "
        f"side was {verdict}."
    )
    page.draw(herding.alignment, results, group, side)
    figures = [herding.what_moved, herding.leaders] if is_led else [herding.what_moved]
    side_by_side(*((figure_of, group, side, period) for figure_of in figures))


def groups() -> None:
    side = choose_side()
    sizes = results.values("herding.group_size", period=results.run.data_through)
    on_side = sizes[sizes["subject"].isin(herding.SIDE[side].groups)]
    counts = ", ".join(
        f"{size:,.0f} {group}" for group, size in on_side[["subject", "value"]].to_numpy()
    )
    page.finding(f"Banks in each {side} group in {results.run.data_through}: {counts}.")
    page.draw(bank_charts.sizes, results, side)
    page.draw(bank_charts.membership, results, side)


def switches() -> None:
    lasting = bank_charts.switches(results, "lasting_switches")
    page.finding(f"Switches of group that lasted, over the whole history: {len(lasting):,}.")
    show_list(
        lasting,
        "Switches that lasted",
        "By the period shown, each had held for long enough and was clear of the boundary.",
    )
    show_list(
        bank_charts.switches(results, "switches"),
        "Every change of group",
        "From one filing to the next. Banks near a boundary cross it often.",
    )
    show_list(
        bank_charts.new_groups(results),
        "Signs of a new group",
        "Lasting clusters of banks that are far from all five groups.",
    )
    show_list(
        bank_charts.newest_first(results.table("possible_mergers")),
        "Leaps in size that no listed merger explains",
        "If one was a merger, add it to mergers.csv so that it does not count as a move.",
    )


def group_energies() -> None:
    side, group = choose_energy()
    if has("year_energy_change", f"{group}/{side}"):
        side_by_side((energies.like_for_like, group, side), (energies.yearly_change, group, side))
    else:
        page.draw(energies.like_for_like, results, group, side)
    side_by_side((energies.components, group, side), (energies.by_portfolio, group, side))
    grouping = FUNDING.name if group in FUNDING.groups else ASSET.name
    side_by_side((energies.dispersion, group, side), (herding.by_group, side, grouping))
    page.draw(energies.total, results, group)


def paths() -> None:
    with page.controls():
        group = choose_group(GROUPS, "commercial", "energy_group")
        words = {column: name for column, (name, _) in energies.PATHS.items()}
        column = page.choose("Energy", words, key="energy", width=360)
        banks = results.table("directory")
        names = {"": "None"} | dict(zip(banks["bank"], banks["name"], strict=True))
        marked = page.choose("Mark", names, key="mark", width=360)
    page.draw(energies.paths, results, group, column, marked)


def bank_map() -> None:
    with page.controls():
        side = choose_side("energy_side")
        period = page.choose_period(herding.periods_of(results), key="map_period")
    page.draw(bank_charts.bank_map, results, side, period)
    show_list(bank_charts.banks(results, period), f"Banks in {period}", "The largest first.")


def extended() -> None:
    side, group = choose_energy()
    side_by_side((energies.entropy, group, side), (energies.diversify,))
    if has("return_on_assets", group):
        side_by_side((energies.kinetic, group, side), (energies.income, group))
    else:
        page.draw(energies.kinetic, results, group, side)
    page.show_table(
        bank_charts.co_movement(results, group, side),
        title="Co-movement with the economy",
        how_to_read="Correlation of changes in energy with changes in the economy, over the "
        "whole sample. Yearly changes overlap, so they get no p-value.",
        formats={"correlation": "%.2f", "p value": "%.3f"},
        if_empty="There are too few quarters with both filings and economic series.",
    )


def checks() -> None:
    side, group = choose_energy()
    side_by_side((energies.variants, group, side), (energies.sensitivity, group, side))
    if "calibration" in results.table_names:
        show_list(
            bank_charts.calibration(results),
            "Calibration",
            "The sum of the groups' mean distances. Fitted on the whole sample, so with hindsight.",
        )
        page.draw(bank_charts.membership, results, side, True)
    else:
        page.note("Run “monitor calibrate herding” to set fitted portfolios beside the paper's.")
    show_list(
        bank_charts.portfolios(results, herding.SIDE[side]),
        "The portfolios",
        "Shares of total assets.",
    )


page.finding()
page.sections(
    {
        "Wholesale funding": wholesale_funding,
        "Moving together": moving_together,
        "Groups": groups,
        "Switches": switches,
    }
)
with page.for_specialists(TERMS) as is_open:
    if is_open:
        details = {"Energies": group_energies, "Each bank": paths, "Map": bank_map}
        page.sections(details | {"Extensions": extended, "Checks": checks}, key="detail")
