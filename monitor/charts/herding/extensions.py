"""How far the results depend on their assumptions, and the paper's extensions."""

import pandas as pd

from monitor.charts.figure import Figure, Results
from monitor.charts.herding.parts import (
    ENERGY,
    SIDE,
    banks_of,
    by_part,
    group_colour,
    in_order,
    lines,
    series,
)

VARIANTS = {
    "group_energy": "headline",
    "size_weighted_energy": "weighted by size",
    "moving_energy": "moving portfolios",
    "calibrated_energy": "calibrated (hindsight)",
    "pro_forma_energy": "mergers made (hindsight)",
}


def variants(results: Results, group: str, side: str) -> Figure:
    every = [series(results, name, f"{group}/{side}", words) for name, words in VARIANTS.items()]
    return lines(
        results,
        side,
        pd.concat(every),
        title=f"{side.capitalize()} energy of {banks_of(group)}, measured in other ways",
        unit=ENERGY,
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
        unit=ENERGY,
        how_to_read="At 0 all portfolios weigh the same; as λ grows, only the nearest counts.",
    )


def entropy(results: Results, group: str, side: str) -> Figure:
    return lines(
        results,
        side,
        series(results, "entropy", f"{group}/{side}", "entropy"),
        title="Entropy of the banks' objectives",
        unit="nats (at most 1.609)",
        how_to_read="High when banks weigh the five portfolios evenly, low when one dominates.",
    )


def diversify(results: Results) -> Figure:
    values = in_order(by_part(results, "diversify_energy", "*"), SIDE["asset"].groups)
    return lines(
        results,
        "asset",
        values,
        title="Diversify, but avoid failing with the market",
        unit=ENERGY,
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
