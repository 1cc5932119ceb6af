"""The herding paper's figures: energies of groups and banks, its checks and its extensions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from monitor.analyses.herding.portfolios import ASSET, EVERYONE, FUNDING, SIDES
from monitor.charts import palette
from monitor.charts.figure import Figure, Results, coloured
from monitor.charts.herding import (
    SIDE,
    banks_of,
    by_part,
    every_filing,
    group_colour,
    in_order,
    lines,
    period_bars,
    series,
    values_at,
)

MOST_PATHS = 60
# The energies that can be drawn for each bank, by their column, with their words and their side.
PATHS = {
    "funding_energy": ("Funding energy", FUNDING.name),
    "asset_energy": ("Asset energy", ASSET.name),
    "total_energy": ("Total energy", FUNDING.name),
} | {
    f"energy/{group}": (f"Energy towards the {group} portfolio", side.name)
    for side in SIDES
    for group in side.groups
}
VARIANTS = {
    "group_energy": "plain mean",
    "size_weighted_energy": "weighted by size",
    "moving_energy": "moving portfolios",
    "calibrated_energy": "calibrated (hindsight)",
    "pro_forma_energy": "mergers made (hindsight)",
}


def like_for_like(results: Results, group: str, side: str) -> Figure:
    subject = f"{group}/{side}"
    both = [
        series(results, "like_for_like_energy", subject, "same banks"),
        series(results, "group_energy", subject, "banks then in the group"),
    ]
    return lines(
        results,
        side,
        pd.concat(both),
        title=f"{side.capitalize()} energy of {banks_of(group)}",
        how_to_read="It falls as banks near the other models. The lines part as members change.",
    )


def components(results: Results, group: str, side: str) -> Figure:
    title = "The energy's five components"
    how = "Each portfolio's energy times its weight. They sum to the energy."
    return _of_portfolios(results, "energy_component", group, side, title, how)


def by_portfolio(results: Results, group: str, side: str) -> Figure:
    title = "Energy towards each portfolio"
    how = "Unweighted. A falling line means that banks are nearing that portfolio."
    return _of_portfolios(results, "portfolio_energy", group, side, title, how)


def _of_portfolios(
    results: Results, indicator: str, group: str, side: str, title: str, how: str
) -> Figure:
    values = in_order(by_part(results, indicator, f"{group}/{side}/*"), SIDE[side].groups)
    colour = group_colour("series", side)
    return lines(results, side, values, title=title, how_to_read=how, colour=colour)


def dispersion(results: Results, group: str, side: str) -> Figure:
    return lines(
        results,
        side,
        series(results, "dispersion", f"{group}/{side}", "dispersion"),
        title="Spread about the group's own mean",
        unit="distance in shares",
        how_to_read="Lower means more alike. Energy can rise while this falls.",
    )


def yearly_change(results: Results, group: str, side: str) -> Figure:
    subject = f"{group}/{side}"
    data = results.values("herding.year_energy_change", subject)[["period", "value"]]
    # Energy is U-shaped in wholesale funding, so its sign cannot tell which way banks went.
    wholesale, cycle, other = (
        values_at(results, name, subject, data["period"]).fillna(0)
        for name in ("wholesale_move", "funding_cycle", "other_move")
    )
    kinds = {"build-up": palette.RED, "unwinding": palette.BLUE} if side == FUNDING.name else {}
    kinds |= {"other broad move": palette.ORANGE, "no signal": palette.GREY}
    way = wholesale.where(wholesale != 0, -cycle)
    signalled = {"build-up": way > 0, "unwinding": way < 0, "other broad move": other != 0}
    data["reading"] = np.select([*signalled.values()], [*signalled], "no signal")
    return Figure(
        title="Change in energy over a year, same banks",
        chart=period_bars(data, kinds, "change in energy", "+.1%"),
        how_to_read="Coloured where a move is broad and sustained. A build-up is a move towards "
        "wholesale funding, whichever way it takes the energy.",
        data=data,
    )


def total(results: Results, group: str) -> Figure:
    """The paper's Figure 8, with the sum of its two lines."""
    sides = [series(results, "group_energy", f"{group}/{s}", f"{s} energy") for s in SIDE]
    return lines(
        results,
        FUNDING.name,
        pd.concat([series(results, "group_total_energy", group, "total energy"), *sides]),
        title=f"Total energy of {banks_of(group)}",
        how_to_read="The mean of the banks then in the group. The total is the sum of both sides.",
    )


def members(results: Results, group: str) -> pd.DataFrame:
    """The filings of banks while they were in a group."""
    banks = every_filing(results)
    if group != EVERYONE:
        banks = banks[(banks["asset_group"] == group) | (banks["funding_group"] == group)]
    return banks


def paths(results: Results, group: str, column: str, marked: str = "") -> Figure:
    """The paper's Figures 5 to 7: one of `PATHS` for each bank of a group, and their mean."""
    (words, side), banks = PATHS[column], members(results, group)
    data = banks[["bank", "name", "period"]].assign(value=banks[column])
    sizes = banks.groupby("bank")["total_assets"].max()
    shown = data[data["bank"].isin([*sizes.nlargest(MOST_PATHS).index, marked])]
    mean = data.groupby("period", as_index=False)["value"].mean().assign(bank="", name="mean")
    roles = {"each bank": palette.faded(palette.GREY, 0.5), "mean": palette.BLUE}
    roles |= {"the marked bank": palette.RED} if marked else {}
    values = pd.concat([shown, mean]).rename(columns={"bank": "series"}).assign(restart="")
    values["role"] = np.select(
        [values["series"] == "", values["series"] == marked],
        ["mean", "the marked bank"],
        "each bank",
    )
    which = f"The {MOST_PATHS} largest of {len(sizes):,}" if len(sizes) > MOST_PATHS else "All"
    figure = lines(
        results,
        side,
        values,
        title=f"{words} of each of the {'banks' if group == EVERYONE else banks_of(group)}",
        how_to_read=f"{which} banks, as filed and while in the group. Lines that turn together "
        "are the paper's sign of herding.",
        colour=coloured("role", roles),
    )
    return replace(figure, data=pd.concat([data, mean]).rename(columns={"bank": "id"}))


def variants(results: Results, group: str, side: str) -> Figure:
    every = [series(results, name, f"{group}/{side}", words) for name, words in VARIANTS.items()]
    return lines(
        results,
        side,
        pd.concat(every),
        title=f"{side.capitalize()} energy of {banks_of(group)}, measured in other ways",
        how_to_read="A movement that shows in every line does not rest on one assumption.",
    )


def sensitivity(results: Results, group: str, side: str) -> Figure:
    values = by_part(results, "energy_at_lambda", f"{group}/{side}/*")
    values = values.sort_values("series", key=lambda names: names.astype(float), kind="stable")
    return lines(
        results,
        side,
        values.assign(series="λ = " + values["series"]),
        title="Sensitivity to λ",
        how_to_read="At 0 all portfolios weigh the same; as λ grows, only the nearest counts.",
    )


def entropy(results: Results, group: str, side: str) -> Figure:
    return lines(
        results,
        side,
        series(results, "entropy", f"{group}/{side}", "entropy"),
        title="Entropy of the banks' objectives",
        unit="nats (at most 1.609)",
        how_to_read="High when banks weigh the five portfolios evenly, low when one dominates. "
        "It rises as banks near the other models, where the paper expects its own entropy to fall.",
    )


def diversify(results: Results) -> Figure:
    values = in_order(by_part(results, "diversify_energy", "*"), SIDE["asset"].groups)
    return lines(
        results,
        "asset",
        values,
        title="Diversify, but avoid failing with the market",
        how_to_read="Low when assets are spread evenly and unlike the system's as a whole.",
        colour=group_colour("series", "asset", list(values["series"].unique())),
    )


def kinetic(results: Results, group: str, side: str) -> Figure:
    both = [
        series(results, f"{horizon}_kinetic_energy", f"{group}/{side}", f"over a {horizon}")
        for horizon in ("quarter", "year")
    ]
    return lines(
        results,
        side,
        pd.concat(both),
        title="Kinetic energy",
        unit="½ (shares a quarter)²",
        how_to_read="How fast the same banks are reshaping their balance sheets.",
        number_format=".2e",
    )


def income(results: Results, group: str) -> Figure:
    return lines(
        results,
        "asset",
        series(results, "return_on_assets", group, "return on assets"),
        title="Net income",
        unit="share of total assets, a year",
        how_to_read="What the banks earned meanwhile: the year to date, at a yearly rate.",
        number_format=".2%",
    )
