"""The charts of the credit cycle."""

from collections.abc import Mapping
from dataclasses import replace

import altair as alt
import pandas as pd

from monitor.analyses.credit.spec import (
    GUIDE_FULL_AT,
    GUIDE_STARTS_AT,
    RED_ZONE_CREDIT,
    RED_ZONE_PRICES,
)
from monitor.charts import palette
from monitor.charts.figure import HEIGHT, Figure, Results, amount_axis, dated, time_axis
from monitor.charts.history import history, value_axis

SHARE = ".1%"
COUNTRY_STEP = 16
RATES_SET = "Set by the committee"


def briefing_figures(results: Results) -> list[Figure]:
    return [gap(results)] if results.run.data_through else []


def _lines(results: Results, names: Mapping[str, str]) -> pd.DataFrame:
    """Some indicators' values, each under the name of its `line`."""
    frames = (results.values(f"credit.{key}").assign(line=name) for key, name in names.items())
    return pd.concat(frames, ignore_index=True)


def ratio_and_trend(results: Results) -> Figure:
    return history(
        _lines(results, {"ratio": "Credit", "trend": "Trend"}),
        by="line",
        title="Credit and its trend",
        unit="Share of GDP",
        how_to_read="Credit to households and businesses. The trend is drawn as it stood in each "
        "quarter, from the data up to then.",
        number_format=SHARE,
    )


def gap(results: Results) -> Figure:
    return history(
        results.values("credit.gap"),
        title="The credit gap",
        unit="Share of GDP",
        how_to_read="Credit over GDP, less its trend. The buffer guide starts at the lower dashes, "
        "and reaches 2.5% at the upper.",
        number_format=SHARE,
        thresholds=(GUIDE_STARTS_AT, GUIDE_FULL_AT),
    )


def guide(results: Results) -> Figure:
    """The guide by quarter and, if they are loaded, the committee's rates from their own dates."""
    data = dated(_lines(results, {"buffer_guide": "Guide"}))[["line", "date", "value"]]
    if "buffer_rates" in results.table_names:
        rates = results.table("buffer_rates").rename(columns={"period": "date"})
        # The last rate that was set still stands.
        standing = rates.tail(1).assign(date=max(data["date"].max(), rates["date"].max()))
        rates = pd.concat([rates, standing]).drop_duplicates().assign(line=RATES_SET)
        data = pd.concat([data, rates], ignore_index=True)
    chart = alt.Chart(data, height=HEIGHT).mark_line(interpolate="step-after")
    return Figure(
        title="The buffer guide",
        chart=chart.encode(
            time_axis(),
            value_axis("Share of risk-weighted assets", ".2%").scale(zero=True),
            alt.Color("line:N", title=None),
            tooltip=["line:N", "date:T", alt.Tooltip("value:Q", format=".2%")],
        ),
        how_to_read="Basel III's starting point for the decision. It follows from the gap alone.",
        data=data,
    )


def credit_changes(results: Results) -> Figure:
    values = _lines(results, {"household_change": "Households", "business_change": "Businesses"})
    return _in_red_zone(results, values, "Credit over GDP", "Share of GDP", RED_ZONE_CREDIT)


def house_prices(results: Results) -> Figure:
    values = _lines(results, {"house_price_growth": "House prices"})
    return _in_red_zone(results, values, "Real house prices", "Change", RED_ZONE_PRICES)


def _in_red_zone(
    results: Results, values: pd.DataFrame, what: str, unit: str, limit: float
) -> Figure:
    figure = history(
        values,
        by="line",
        title=f"{what}: the change in three years",
        unit=unit,
        how_to_read="The red zone begins at the dashes. It needs both household credit and house "
        "prices over their limits, and any quarters in it are shaded.",
        number_format=SHARE,
        thresholds=(limit,),
    )
    inside = dated(results.values("credit.red_zone").query("value > 0"))[["date"]]
    quarters = alt.Chart(inside.assign(end=inside["date"] + pd.DateOffset(months=3)))
    shade = quarters.mark_rect(color=palette.RED, opacity=0.15).encode(time_axis(), x2="end:T")
    return figure if inside.empty else replace(figure, chart=alt.layer(shade, figure.chart))


def countries(results: Results) -> Figure:
    gaps = results.values("credit.country_gap").sort_values("value", ascending=False)
    data = gaps[["subject", "period", "value"]].rename(columns={"subject": "country"})
    is_chosen = data["country"].str.lower() == results.dataset
    colours = is_chosen.map({True: palette.ORANGE, False: palette.GREY})
    bars = alt.Chart(data.assign(colour=colours), height=alt.Step(COUNTRY_STEP)).mark_bar()
    return Figure(
        title=f"The credit gap of each country in {results.run.data_through}",
        chart=bars.encode(
            alt.X("value:Q", title="Share of GDP", axis=amount_axis(SHARE)),
            alt.Y("country:N", title=None, sort=None),
            alt.Color("colour:N", scale=None),
            tooltip=["country:N", alt.Tooltip("value:Q", format=SHARE, title="gap")],
        ),
        how_to_read=f"{results.dataset.upper()} is in orange, in place {is_chosen.argmax() + 1} of "
        f"the {len(data)} that are loaded for that quarter.",
        data=data,
    )
