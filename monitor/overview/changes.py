"""Why headlines changed: the table of bridges, its numbers, and one bridge as a chart."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import altair as alt
import pandas as pd
from markupsafe import Markup

from monitor.analyses import registry
from monitor.analyses.contract import Headline, Unit
from monitor.charts import palette
from monitor.charts.figure import Figure, amount_axis, ranked_bars
from monitor.core.exporting import ExportTable
from monitor.engine.bridge import Bridge, Cause, Mover
from monitor.engine.diff import Explanation, Restatement
from monitor.overview.headlines import level_of
from monitor.overview.markup import render
from monitor.store.runs import Run

HOW_TO_READ = (
    "The four causes sum to the change. Re-estimation is what refitting a model does to a figure "
    "whose own data did not change."
)
STEP_HEIGHT = 34


def named(run: Run) -> str:
    return f"{registry.analysis(run.analysis).title} ({run.dataset})"


def moved(amount: float, headline: Headline) -> str:
    """A change in a headline, signed, and with one more digit than its level has."""
    return headline.unit.change(amount, headline.decimals + 1)


def mover_name(mover: Mover) -> str:
    """A mover's name, marked if it was there on one side only."""
    return mover.name if mover.role == "stayed" else f"{mover.name} ({mover.role})"


def bridge_table(explanations: Sequence[Explanation]) -> Markup:
    return render(
        "overview/bridges.html",
        rows=list(_bridges(explanations)),
        causes=Cause,
        moved=moved,
        level_of=level_of,
    )


def bridge_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    sides = ("run", "period", "value")
    columns = [f"{name} {side}" for side in ("before", "after") for name in sides]
    rows = [
        (
            bridge.headline.title,
            each.after.dataset,
            each.before and each.before.id,
            *(bridge.before[3:5] if bridge.before else (None, None)),
            each.after.id,
            *(bridge.after[3:5] if bridge.after else (None, None)),
            bridge.change,
            *map(bridge.causes.get, Cause),
        )
        for each, bridge in _bridges(explanations)
    ]
    return ExportTable(("headline", "dataset", *columns, "change", *map(str, Cause)), rows)


def mover_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [
        (bridge.headline.title, each.after.dataset, *mover, mover.role)
        for each, bridge in _bridges(explanations)
        for mover in bridge.movers
    ]
    return ExportTable(
        ("headline", "dataset", "part", "name", "before", "after", "change", "role"), rows
    )


def restated_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [(each.after.dataset, *row) for each in explanations for row in each.restated]
    return ExportTable(("dataset", *Restatement._fields), rows)


def settings_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [
        (each.after.analysis, each.after.dataset, name, str(before), str(after))
        for each in explanations
        for name, before, after in each.settings
    ]
    return ExportTable(("analysis", "dataset", "setting", "before", "after"), rows)


def waterfall(bridge: Bridge) -> Figure:
    """A bridge with a value on both sides, as steps from the earlier value to the later."""
    assert bridge.before and bridge.after and bridge.before.value is not None
    headline = bridge.headline
    levels = list(accumulate(bridge.causes.values(), initial=bridge.before.value))
    steps = [
        (cause.capitalize(), *ends, moved(amount, headline) if amount else "none", False)
        for (cause, amount), ends in zip(bridge.causes.items(), pairwise(levels), strict=True)
    ]
    first, last = (
        (name, level, level, headline.unit.level(level, headline.decimals + 1), True)
        for name, level in (
            (f"Before, {bridge.before.period}", levels[0]),
            (f"After, {bridge.after.period}", levels[-1]),
        )
    )
    rows = pd.DataFrame([first, *steps, last], columns=["step", "from", "to", "text", "is_level"])
    return Figure(
        title="From before to after",
        chart=_steps_chart(rows, headline),
        how_to_read="Each bar starts where the one above it ends.",
        data=rows[["step", "from", "to"]],
    )


def movers(bridge: Bridge) -> Figure:
    """Those who pushed a headline the way that it went."""
    is_share = bridge.headline.unit in (Unit.PERCENT, Unit.POINTS)
    changes = [
        (mover_name(mover), mover.change * (100 if is_share else 1)) for mover in bridge.movers
    ]
    return ranked_bars(
        pd.DataFrame(changes, columns=["name", "value"]),
        name="name",
        title=f"Who or what pushed it {'up' if (bridge.change or 0) > 0 else 'down'}",
        unit="points" if is_share else registry.unit_of(bridge.headline.indicator),
        how_to_read="Each one's part of the change. Those that pushed the other way are left out.",
        number_format=f"+.{bridge.headline.decimals + 1}f",
        rise_is_worrying=None,
    )


def _steps_chart(rows: pd.DataFrame, headline: Headline) -> alt.LayerChart:
    rows = rows.assign(right=rows[["from", "to"]].max(axis=1))
    base = alt.Chart().encode(alt.Y("step:N", sort=None, title=None))
    level = alt.X(
        "from:Q",
        title=registry.unit_of(headline.indicator),
        axis=amount_axis(f".{headline.decimals}{'f' if headline.unit is Unit.NUMBER else '%'}"),
        scale=alt.Scale(zero=False, padding=64, nice=False),
    )
    bars = base.mark_bar(height=STEP_HEIGHT / 2).encode(level, x2="to:Q")
    ends = base.mark_circle(size=110, opacity=1, color=palette.INK).encode(level)
    labels = base.mark_text(align="left", dx=9).encode(x="right:Q", text="text:N")
    layers = [bars, ends.transform_filter("datum.is_level"), labels]
    return alt.LayerChart(data=rows, layer=layers, height=alt.Step(STEP_HEIGHT))


def _bridges(explanations: Sequence[Explanation]) -> Iterator[tuple[Explanation, Bridge]]:
    for each in explanations:
        yield from ((each, bridge) for bridge in each.bridges if bridge.before or bridge.after)
