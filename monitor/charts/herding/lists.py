"""Stored tables, arranged for reading."""

import pandas as pd

from monitor.analyses.herding.portfolios import EVERYONE, Side, in_words
from monitor.analyses.herding.tables import portfolio_table
from monitor.charts.figure import Results
from monitor.charts.herding.parts import bank_table, model_portfolios
from monitor.kinds import ASSET_CATEGORIES, FUNDING_CATEGORIES

_SHARES = ("gain", "loss", "growth", "kept", *map(in_words, ASSET_CATEGORIES + FUNDING_CATEGORIES))
_ENERGIES = ("asset energy", "funding energy", "total energy", "paper", "calibrated")
FORMATS = (
    dict.fromkeys(_SHARES, "percent")
    | dict.fromkeys(_ENERGIES, "%.3f")
    | {
        "assets, billions": "%.1f",
        "wholesale share, %": "%.1f",
        "change in a year, points": "%+.1f",
    }
)
CHANGES = {
    "mean": "a quarter, banks then in the group",
    "quarter": "a quarter, same banks",
    "year": "a year, same banks",
}


def newest_first(table: pd.DataFrame) -> pd.DataFrame:
    return _worded(table.sort_values("period", ascending=False, kind="stable").round(3))


def switches(results: Results, name: str, bank: str | None = None) -> pd.DataFrame:
    table = results.table(name)
    table = table[table["bank"] == bank].drop(columns=["bank", "name"]) if bank else table
    words = {column: table[column].map(in_words) for column in ("gained", "lost")}
    return newest_first(table.assign(**words).drop(columns="bank", errors="ignore"))


def new_groups(results: Results) -> pd.DataFrame:
    clusters = results.table("new_groups").groupby(["period", "side"])["name"]
    return newest_first(clusters.agg(size="size", banks="; ".join).reset_index())


def banks(results: Results, period: str) -> pd.DataFrame:
    table = bank_table(results, period).sort_values("total_assets", ascending=False)
    table["assets, billions"] = table["total_assets"] / 1e6
    places = ["asset_group", "asset_energy", "funding_group", "funding_energy", "total_energy"]
    return _worded(table[["name", "bank", "assets, billions", *places]])


def wholesale(results: Results, group: str, period: str) -> pd.DataFrame:
    """A group's banks, those that rely most on wholesale funding first."""
    table = bank_table(results, period).sort_values("wholesale_share", ascending=False)
    table = table if group == EVERYONE else table[table["asset_group"] == group]
    figures = {
        "wholesale share, %": 100 * table["wholesale_share"],
        "change in a year, points": (100 * table["year/wholesale_share"]).round(1) + 0,
        "assets, billions": table["total_assets"] / 1e6,
    }
    return table[["name"]].assign(**figures, bank=table["bank"])


def co_movement(results: Results, group: str, side: str) -> pd.DataFrame:
    table = results.table("co_movement")
    table = table[table["subject"] == f"{group}/{side}"].drop(columns="subject")
    table = table.assign(change=table["change"].map(CHANGES), series=table["series"].map(in_words))
    return _worded(table.rename(columns={"change": "change over"}))


def calibration(results: Results) -> pd.DataFrame:
    return _worded(results.table("calibration").round(3))


def portfolios(results: Results, side: Side) -> pd.DataFrame:
    versions = {"model": portfolio_table(side, model_portfolios(results, side))}
    for version in ("calibrated", "moving"):
        if f"{version}/{side.name}" in results.table_names:
            versions[version] = results.table(f"{version}/{side.name}")
    table = pd.concat(versions, names=["version", "place"]).reset_index()
    table = table.sort_values("place", kind="stable")
    return _worded(table[["group", "version", *side.categories]].round(3))


def _worded(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=in_words)
