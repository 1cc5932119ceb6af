"""Why headlines changed: in words, as tables of numbers, and one change as a chart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import altair as alt
import pandas as pd

from monitor.analyses import registry
from monitor.analyses.contract import Headline, Unit
from monitor.charts import palette
from monitor.charts.figure import Figure, amount_axis, ranked_bars
from monitor.core.exporting import ExportTable
from monitor.core.names import told_apart
from monitor.core.words import counted, first_few, listed
from monitor.engine.bridge import Bridge, Cause, Mover
from monitor.engine.diff import Explanation, Restatement
from monitor.overview.headlines import HeadlineStatus, level_of, position_of
from monitor.overview.messages import MOST_LISTED, key_of, names_behind
from monitor.store.published import MOST_NAMED, Value
from monitor.store.runs import Run

HOW_TO_READ = (
    "Headlines that did not move are left out. "
    "These are changes in the figures as published, so they count those who joined or left. The "
    "change beside a headline in “Where things stand” compares like with like where it can, and "
    "may span a longer time."
)
NO_CHANGE = "Too small a change to show."
LEAST_PART = 0.01  # of a change, for someone to be said to have pushed it
MOST_RESTATED = 4
STEP_HEIGHT = 34


class ChangeRow(NamedTuple):
    """A headline's change, in the words of the briefing and the page."""

    reading: HeadlineStatus
    before: Value
    after: Value
    why: str  # how much, from which causes, and who pushed it

    @property
    def levels(self) -> tuple[str, str]:
        headline = self.reading.headline
        return level_of(headline, self.before), level_of(headline, self.after)


def change_rows(
    readings: Sequence[HeadlineStatus], explanations: Sequence[Explanation]
) -> list[ChangeRow]:
    """A row for each of the readings, in their order, that is not what it was."""
    bridges = {}
    for explained, its_bridge in _bridges(explanations):
        headline, dataset = its_bridge.headline, explained.after.dataset
        bridges[headline.indicator, headline.subject, dataset] = explained, its_bridge
    rows = []
    for reading in readings:
        explanation, bridge = bridges.get(key_of(reading), (None, None))
        if not (explanation and bridge and bridge.before and bridge.after):
            continue
        before, after, by_cause = bridge.before, bridge.after, explanation.before is not None
        if breaks := [start for start in reading.breaks if before.period < start <= after.period]:
            why = f"The definition changed in {listed(breaks)}."
        elif by_cause or not reading.headline.change or reading.change is not None:
            why = " ".join(_why(bridge, by_cause=by_cause))
        else:
            continue  # the analysis itself holds that its last two periods cannot be compared
        row = ChangeRow(reading, before, after, why)
        if row.levels[0] != row.levels[1] or why not in ("", NO_CHANGE):
            # A headline with no parts to compare names those behind its latest value.
            names = "" if reading.headline.parts else names_behind(reading.behind)
            words = filter(None, [why, names, *reading.caveats()])
            rows.append(row._replace(why=" ".join(words)))
    return rows


def restated_once(explanations: Sequence[Explanation]) -> list[Explanation]:
    """Of two analyses that read the same filings, only the first keeps their restatements."""
    seen: set[tuple[str, ...]] = set()
    kept = []
    for explanation in explanations:
        keys = [
            (explanation.after.dataset, row.kind, row.subject, row.period)
            for row in explanation.restated
        ]
        new = [row for row, key in zip(explanation.restated, keys, strict=True) if key not in seen]
        kept.append(replace(explanation, restated=new))
        seen.update(keys)
    return kept


def restated_in_words(explanation: Explanation) -> Iterator[str]:
    """A sentence for each kind of input: how many figures, of which periods, and whose."""
    for kind, grouped in groupby(explanation.restated, attrgetter("kind")):
        rows = list(grouped)
        span = dict.fromkeys(extreme(row.period for row in rows) for extreme in (min, max))
        names = list(dict.fromkeys(row.name or row.subject for row in rows))
        yield (
            f"{run_title(explanation.after)}: {counted(len(rows), 'figure')} of "
            f"{kind.replace('-', ' ')} restated, "
            f"for {' to '.join(span)} ({first_few(names, MOST_RESTATED)})."
        )


def setting_in_words(value: object) -> str:
    """A setting's value as a person would write it."""
    if isinstance(value, Mapping):
        value = [
            f"{key} = {setting_in_words(part)}" for key, part in value.items() if part is not None
        ]
    if isinstance(value, list):
        return f"({', '.join(map(setting_in_words, value))})" if value else "none"
    return "none" if value is None else str(value)


def _why(bridge: Bridge, *, by_cause: bool) -> Iterator[str]:
    if not (bridge.before and bridge.after) or bridge.headline.unit is Unit.LABEL:
        return
    if bridge.change is None:
        yield "The causes are withheld."
        return
    written = partial(change_in_words, headline=bridge.headline)
    causes = [
        f"{written(amount)} from {cause}"
        for cause, amount in sorted(bridge.causes.items(), key=lambda cause: -abs(cause[1]))
        if written(amount) != written(0)
    ]
    is_visible = written(bridge.change) != written(0)
    if by_cause and causes:
        yield f"{listed(causes)}."
    else:
        yield f"{written(bridge.change)}." if is_visible else NO_CHANGE
    was, now = (position_of(bridge.headline, side) for side in (bridge.before, bridge.after))
    if was and now and (was != now or is_visible):
        yield f"It is for {now}." if was == now else f"It was for {was}, and is now for {now}."
    way = "up" if bridge.change > 0 else "down"
    openings = {
        "stayed": f"Pushed {way} most by",
        "joined": f"Pushed {way} by the entry of",
        "left": f"Pushed {way} by the exit of",
    }
    felt = [
        mover for mover in bridge.movers if abs(mover.change) >= LEAST_PART * abs(bridge.change)
    ]
    for role, alike in groupby(felt if is_visible else (), attrgetter("role")):
        first = list(alike)[:MOST_LISTED]
        names = listed(told_apart([mover.name for mover in first], [mover.part for mover in first]))
        yield f"{openings[role]} {names.removesuffix('.')}."


def run_title(run: Run) -> str:
    return f"{registry.analysis(run.analysis).title} ({run.dataset})"


def change_in_words(amount: float, headline: Headline) -> str:
    """A change in a headline, signed, and written as its level is."""
    return headline.unit.change(amount, headline.decimals)


def mover_name(mover: Mover) -> str:
    """A mover's name, marked if it was there on one side only."""
    return mover.name if mover.role == "stayed" else f"{mover.name} ({mover.role})"


def bridge_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    sides = ("run", "period", "value")
    columns = [f"{name} {side}" for side in ("before", "after") for name in sides]
    rows = [
        (
            bridge.headline.title,
            explanation.after.dataset,
            explanation.before and explanation.before.id,
            *(bridge.before[3:5] if bridge.before else (None, None)),
            explanation.after.id,
            *(bridge.after[3:5] if bridge.after else (None, None)),
            bridge.change,
            *map(bridge.causes.get, Cause),
            registry.unit_of(bridge.headline.indicator),
        )
        for explanation, bridge in _bridges(explanations)
    ]
    return ExportTable(("headline", "dataset", *columns, "change", *map(str, Cause), "unit"), rows)


def mover_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [
        (bridge.headline.title, explanation.after.dataset, *mover, mover.role)
        for explanation, bridge in _bridges(explanations)
        for mover in bridge.movers
    ]
    return ExportTable(
        ("headline", "dataset", "part", "name", "before", "after", "change", "role"), rows
    )


def restated_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [
        (explanation.after.dataset, *row)
        for explanation in explanations
        for row in explanation.restated
    ]
    return ExportTable(("dataset", *Restatement._fields), rows)


def settings_sheet(explanations: Sequence[Explanation]) -> ExportTable:
    rows = [
        (
            explanation.after.analysis,
            explanation.after.dataset,
            name,
            setting_in_words(before),
            setting_in_words(after),
        )
        for explanation in explanations
        for name, before, after in explanation.settings
    ]
    return ExportTable(("analysis", "dataset", "setting", "before", "after"), rows)


def waterfall(bridge: Bridge) -> Figure:
    """A bridge with a value on both sides, as steps from the earlier value to the later."""
    assert bridge.before and bridge.after and bridge.before.value is not None
    headline = bridge.headline
    levels = list(accumulate(bridge.causes.values(), initial=bridge.before.value))
    steps = [
        (cause.capitalize(), *ends, change_in_words(amount, headline) if amount else "none", False)
        for (cause, amount), ends in zip(bridge.causes.items(), pairwise(levels), strict=True)
    ]
    first, last = (
        (name, level, level, headline.unit.level(level, headline.decimals), True)
        for name, level in (
            (f"Before, {bridge.before.period}", levels[0]),
            (f"After, {bridge.after.period}", levels[-1]),
        )
    )
    rows = pd.DataFrame([first, *steps, last], columns=["step", "from", "to", "text", "is_level"])
    return Figure(
        title="From before to after",
        chart=_steps_chart(rows, headline),
        how_to_read="Each bar starts where the one above it ends. Re-estimation is what refitting "
        "a model does to a figure whose own data did not change.",
        data=rows[["step", "from", "to"]].assign(unit=registry.unit_of(headline.indicator)),
    )


def movers(bridge: Bridge) -> Figure:
    """Those who pushed a headline the way that it went."""
    is_share = bridge.headline.unit in (Unit.PERCENT, Unit.POINTS)
    changes = [
        (mover_name(mover), mover.part, mover.change * (100 if is_share else 1))
        for mover in bridge.movers
    ]
    return ranked_bars(
        pd.DataFrame(changes, columns=["name", "id", "value"]),
        title=f"Who or what pushed it {'up' if (bridge.change or 0) > 0 else 'down'}",
        unit="points" if is_share else registry.unit_of(bridge.headline.indicator),
        how_to_read=f"Each one's part of the change: at most {MOST_NAMED} each of those who "
        "stayed, joined and left. Those who pushed the other way are left out.",
        number_format=f"+.{bridge.headline.decimals + 1}f",
        rise_is_worrying=None,
    )


def _steps_chart(rows: pd.DataFrame, headline: Headline) -> alt.LayerChart:
    rows = rows.assign(right=rows[["from", "to"]].max(axis=1))
    base = alt.Chart().encode(alt.Y("step:N", sort=None, title=None))
    level = alt.X(
        "from:Q",
        title=None,
        axis=amount_axis(f".{headline.decimals}{'f' if headline.unit is Unit.NUMBER else '%'}"),
        scale=alt.Scale(zero=False, padding=64, nice=False),
    )
    bars = base.mark_bar(height=STEP_HEIGHT / 2).encode(level, x2="to:Q")
    ends = base.mark_circle(size=110, opacity=1, color=palette.INK).encode(level)
    labels = base.mark_text(align="left", dx=9).encode(x="right:Q", text="text:N")
    layers = [bars, ends.transform_filter("datum.is_level"), labels]
    return alt.LayerChart(data=rows, layer=layers, height=alt.Step(STEP_HEIGHT))


def _bridges(explanations: Sequence[Explanation]) -> Iterator[tuple[Explanation, Bridge]]:
    for explanation in explanations:
        yield from (
            (explanation, bridge) for bridge in explanation.bridges if bridge.before or bridge.after
        )
