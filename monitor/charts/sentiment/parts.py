"""What several sentiment charts share."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Results, dated, time_axis

UNIT = "Net share of banks easing"
FORECASTS = {
    "default": "This forecast",
    "no-change": "No change",
    "ar1": "AR(1)",
    "model1": "Model 1",
}


def by_statistic(values: pd.DataFrame) -> pd.DataFrame:
    """One row a period, and one column for each last part of the subjects."""
    statistic = values["subject"].str.rsplit("/", n=1).str[-1].rename(None)
    wide = values.assign(statistic=statistic).pivot(
        index="period", columns="statistic", values="value"
    )
    return wide.rename_axis(columns=None).reset_index()


def unbroken(frame: pd.DataFrame) -> pd.DataFrame:
    """Dated, with an empty row for each missing quarter, at which lines and bands then break."""
    quarters = pd.period_range(frame["period"].min(), frame["period"].max(), freq="Q")
    every = pd.Index(quarters.astype(str), name="period")
    return dated(frame.set_index("period").reindex(every).reset_index())


def survey(results: Results) -> pd.DataFrame:
    return results.values("sentiment.dics")[["period", "value"]].rename(columns={"value": "survey"})


def index_axis(field: str) -> alt.Y:
    return alt.Y(f"{field}:Q", title=UNIT, scale=alt.Scale(zero=False))


def band(frame: pd.DataFrame, low: str, high: str, opacity: float = 0.2) -> alt.Chart:
    area = alt.Chart(frame[["date", low, high]]).mark_area(color=palette.BLUE, opacity=opacity)
    drawn: alt.Chart = area.encode(time_axis(), index_axis(low), y2=f"{high}:Q")
    return drawn


def lines(
    frame: pd.DataFrame, colours: dict[str, tuple[str, str]], y: alt.Y | None = None
) -> alt.LayerChart:
    """A line for each column in `colours`, given as {column: (name, colour)}, with a legend."""
    names = {column: name for column, (name, _) in colours.items()}
    long = frame.rename(columns=names).melt(["period", "date"], list(names.values()), "line")
    scale = alt.Scale(domain=list(names.values()), range=[hue for _, hue in colours.values()])
    base = alt.Chart().encode(
        time_axis(),
        index_axis("value") if y is None else y,
        alt.Color("line:N", title=None, scale=scale, legend=alt.Legend(symbolOpacity=1)),
    )
    tips = ["period:N", "line:N", alt.Tooltip("value:Q", format="+.2f")]
    marks = [base.mark_line(), base.mark_circle(size=60, opacity=0).encode(tooltip=tips)]
    layered: alt.LayerChart = alt.LayerChart(data=long, layer=marks)
    return layered


def zero() -> alt.Chart:
    rule: alt.Chart = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule(opacity=0.6)
    return rule.encode(y="value:Q")


def recessions(results: Results, since: pd.Timestamp, until: pd.Timestamp) -> Sequence[alt.Chart]:
    if "recessions" not in results.table_names:
        return []
    spans = results.table("recessions").clip(since, until).query("start < end")
    shade = alt.Chart(spans).mark_rect(color=palette.GREY, opacity=0.18)
    return [shade.encode(time_axis("start"), x2="end:T")]


def model_title(name: str) -> str:
    return (
        name.replace("-exact", ", exact").replace("-", " ").replace("model", "Model ").capitalize()
    )
