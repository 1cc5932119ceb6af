"""Named amounts side by side: who or what is behind a number."""

from collections.abc import Iterable
from itertools import zip_longest

import altair as alt
import pandas as pd

from monitor.charts import palette
from monitor.charts.figure import Figure

BAR_STEP = 24
NAMED_BAR_STEP = 32  # with its name above it
LONGEST_NAME = 48  # what a phone's width holds


def ranked_bars(
    values: pd.DataFrame,
    *,
    name: str,
    title: str,
    unit: str,
    how_to_read: str,
    number_format: str = ".3f",
    most: int = 12,
    rise_is_worrying: bool | None = True,
    changes: bool = False,
) -> Figure:
    """The `most` rows whose `value` is largest either way, each named by the column `name`.

    Names stand above their bars, so that however long they are the bars keep the whole width.
    Values of both signs, or that are `changes`, are red in the worrying direction, if there is one.
    """
    data = values[[name, "value"]].dropna().sort_values("value", key=abs, ascending=False)
    top = data.head(most).set_axis(["name", "value"], axis=1).sort_values("value", ascending=False)
    worrying = (top["value"] > 0) == bool(rise_is_worrying)
    signed = rise_is_worrying is not None and (changes or bool((data["value"] < 0).any()))
    top["colour"] = (worrying & signed).map({True: palette.RED, False: palette.BLUE})
    top["label"] = short_names(top["name"])
    top["row"] = range(len(top))  # two banks can share a name, and must not share a bar
    rows = alt.Chart().encode(
        alt.Y("row:O", axis=None),
        tooltip=["name:N", alt.Tooltip("value:Q", format=number_format, title=unit)],
    )
    bars = rows.mark_bar(height=10, yOffset=7).encode(
        alt.X("value:Q", title=unit, axis=amount_axis(number_format)),
        alt.Color("colour:N", scale=None),
    )
    names = rows.mark_text(align="left", x=0, dy=-6).encode(text="label:N")
    chart = alt.LayerChart(data=top, layer=[bars, names], height=alt.Step(NAMED_BAR_STEP))
    if len(data) > most:
        how_to_read += f" These are the {most} largest of {len(data):,}; the CSV has them all."
    return Figure(title=title, chart=chart, how_to_read=how_to_read, data=data)


def short_names(names: Iterable[str], longest: int = LONGEST_NAME) -> list[str]:
    """Names of at most `longest` characters, which keep the place at which they differ."""
    listed = [str(name) for name in names]
    return [_shortened(name, set(listed) - {name}, longest) for name in listed]


def _shortened(name: str, others: set[str], longest: int) -> str:
    if len(name) <= longest:
        return name
    shared = max((_shared_start(name, other) for other in others), default=0)
    if shared > longest // 2:
        head = longest // 3
        word = max(name.rfind(" ", 0, shared) + 1, shared - head)
        start = min(word, len(name) - (longest - head - 1))
        name = f"{name[:head]}…{name[start:]}"
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def _shared_start(name: str, other: str) -> int:
    pairs = enumerate(zip_longest(name, other))
    return next(at for at, (own, theirs) in pairs if own != theirs)


def amount_axis(number_format: str) -> alt.Axis:
    tick_format = "~%" if number_format.endswith("%") else alt.Undefined
    return alt.Axis(grid=True, tickCount=5, format=tick_format)
