"""Charts and tables of what a scenario would cost."""

from dataclasses import replace
from typing import cast

import altair as alt
import numpy as np
import pandas as pd

from monitor.analyses.contract import Unit
from monitor.analyses.solvency import SolvencySettings
from monitor.analyses.solvency.books import LEVERAGE, RISK_RATIOS
from monitor.analyses.solvency.losses import CAUSES, apply, verdict
from monitor.charts import palette
from monitor.charts.figure import BAR_STEP, Figure, Results, amount_axis, dated, time_axis
from monitor.charts.history import value_axis
from monitor.core.words import capitalised
from monitor.filings.banks import BankColumns
from monitor.filings.ratios import title_of
from monitor.settings import recorded_settings

IF = "This is what would happen if, and no forecast."
_STEP_TITLES = {
    "bad_loans": "loans already bad",
    "commercial_property_loans": "commercial property",
}


def briefing_figures(results: Results) -> list[Figure]:
    """The history of the headlines' scenarios. It names no bank."""
    figure = resilience(results, *settings_of(results).risks().values())
    return [figure] if figure.data["period"].nunique() > 1 else []


def settings_of(results: Results) -> SolvencySettings:
    return cast(SolvencySettings, recorded_settings("solvency", results.run.settings))


def books_of(results: Results) -> BankColumns:
    """The latest period's books, to which any scenario can be applied."""
    return BankColumns.of(results.table("books"))


def resilience(results: Results, *scenarios: str) -> Figure:
    """The share of banks that each scenario would have taken below the minimum, through time."""
    names = ("expected_breaches", "banks_tested", "hindsight")
    rows = pd.concat(results.values(f"solvency.{name}") for name in names)
    table = rows.pivot_table("value", ["subject", "period"], "indicator")
    table = table.reindex(columns=[f"solvency.{name}" for name in names]).set_axis(names, axis=1)
    table = table.dropna().reset_index().rename(columns={"subject": "scenario"})
    table = table[table["scenario"].isin(scenarios)].astype({"hindsight": bool})
    table["value"] = table["expected_breaches"] / table["banks_tested"]
    base = alt.Chart().encode(
        time_axis(labels=table["period"]),
        value_axis("share of banks", ".1%").scale(zero=True),
        alt.Color("scenario:N", title=None, sort=list(scenarios)),
    )
    points = base.mark_point(size=70, opacity=1, filled=True).encode(
        alt.Shape("hindsight:N", legend=None).scale(
            domain=[False, True], range=["circle", "triangle-up"]
        ),
        tooltip=["scenario:N", "period:N", alt.Tooltip("expected_breaches:Q", format=",.1f")],
    )
    return Figure(
        title="Banks that would fall below the minimum",
        chart=alt.LayerChart(data=dated(table), layer=[base.mark_line(), points]),
        how_to_read="Each point reads only that period's filings. A triangle marks hindsight: the "
        f"scenario rests on later events. {IF}",
        data=table,
    )


def waterfall(banks: BankColumns, title: str = "From capital now to capital after") -> Figure:
    """The causes of the change in capital at some banks of an outcome, as shares of assets."""
    assets = banks["total_assets"].sum()
    steps = {cause: banks[cause].sum() / assets for cause in CAUSES if banks[cause].any()}
    before, after = (banks[name].sum() / assets for name in ("capital", "capital_after"))
    levels = before + np.cumsum([0, *steps.values()])
    causes = [capitalised(_STEP_TITLES.get(cause) or title_of(cause)) for cause in steps]
    colours = [palette.BLUE if step > 0 else palette.RED for step in steps.values()]
    table = pd.DataFrame(
        {
            "step": ["Capital now", *causes, "Capital after"],
            "share of assets": [before, *steps.values(), after],
            "start": [0, *levels[:-1], 0],
            "end": [*levels, after],
            "colour": [palette.GREY, *colours, palette.GREY],
        }
    )
    minimum = float(banks[f"{LEVERAGE}_minimum"][0])
    bars = (
        alt.Chart()
        .mark_bar(height=14)
        .encode(
            alt.Y("step:N", sort=None, title=None),
            alt.X("start:Q", title="share of assets", axis=amount_axis(".1%")),
            alt.X2("end"),
            alt.Color("colour:N", scale=None),
            tooltip=["step:N", alt.Tooltip("share of assets:Q", format=".2%")],
        )
    )
    rule = alt.Chart().mark_rule(strokeDash=[4, 4]).encode(x=alt.datum(minimum))
    return Figure(
        title=title,
        chart=alt.LayerChart(data=table, layer=[bars, rule], height=alt.Step(BAR_STEP)),
        how_to_read=f"The dashed line is the leverage minimum of {100 * minimum:g}%. {IF}",
        data=table[["step", "share of assets"]],
    )


def bank_outcome(results: Results, bank: str, scenario: str) -> BankColumns:
    """What a scenario would do to one bank on the latest filings; empty if it is not tested."""
    books = books_of(results)
    return apply(settings_of(results).scenarios[scenario], books.only(books["bank"] == bank))


def bank_waterfall(results: Results, bank: str, scenario: str) -> Figure:
    """The `waterfall` of a `bank_outcome`, with its verdict."""
    outcome = bank_outcome(results, bank, scenario)
    drawn = waterfall(outcome, f"Its capital under {scenario}, from {results.run.data_through}")
    return replace(drawn, how_to_read=f"{_standing(outcome)} {drawn.how_to_read}")


def _standing(bank: BankColumns) -> str:
    multiple = np.floor(10 * bank["bearable"][0]) / 10  # so that 0.97 does not read as enough
    bears = f" It could bear {multiple:.1f} times these losses." if np.isfinite(multiple) else ""
    chance = Unit.PERCENT.level(bank["breach_chance"][0], 0)
    return (
        f"It would {verdict(bank, 0)}.{bears} "
        f"Its chance of ending below the leverage minimum is {chance}."
    )


def listing(banks: BankColumns) -> pd.DataFrame:
    """An outcome as a reader sees it: those that do not pass first, and then by size."""
    banks = banks.only(np.lexsort((-banks["total_assets"], ~banks["fails"])))
    outcomes = np.full(banks.count, "pass", object)
    outcomes[banks["fails"]] = [verdict(banks, row) for row in range(banks["fails"].sum())]
    shown = {
        "name": banks["name"],
        "it would": outcomes,
        "assets": 1000 * banks["total_assets"],
        "shortfall": 1000 * banks["shortfall"],
        "chance of a breach": 100 * banks["breach_chance"],
        "multiple borne": np.where(np.isinf(banks["bearable"]), np.nan, banks["bearable"]),
    }
    for ratio in (LEVERAGE, *RISK_RATIOS):
        if not np.isnan(banks[ratio]).all():
            shown[title_of(ratio)] = 100 * banks[ratio]
            shown[f"{title_of(ratio)} after"] = 100 * banks[f"{ratio}_after"]
    shown["economic capital after"] = 100 * banks["economic_capital_after"] / banks["total_assets"]
    return pd.DataFrame(shown | {"id": banks["bank"]})
