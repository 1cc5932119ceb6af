"""What changed since an earlier run or date, and why."""

from dataclasses import replace
from functools import partial

import streamlit as st

from monitor import page
from monitor.core.clock import end_of
from monitor.core.exporting import as_csv
from monitor.core.tasks import sharing
from monitor.core.words import counted, listed
from monitor.engine.bridge import Bridge
from monitor.engine.diff import Explanation, explain, last_period, previous
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.overview import changes
from monitor.overview.freshness import freshness
from monitor.overview.headlines import in_order
from monitor.overview.markup import render
from monitor.overview.messages import Overview, key_of
from monitor.store.database import DatabaseError
from monitor.store.published import Published
from monitor.store.runs import Run


def explained(before: Run | None, after: Run) -> Explanation | None:
    """With no run before, the change over the last period."""

    def work() -> Explanation | str:
        try:
            if before is None or before.data_through is None:
                return last_period(page.database(), after)
            with sharing():
                return explain(page.database(), page.settings(), before, after)
        except DatabaseError:
            raise  # which may pass, and so must not be remembered
        except MonitorError as error:
            return f"The change in {changes.run_title(after)} cannot be explained. {error}"

    outcome = page.remembered(after, ("explanation", before and before.id), work)
    if isinstance(outcome, str):
        page.note(outcome, "warning")
        return None
    return outcome


def finding(explanations: list[Explanation]) -> str:
    """The most worrying of the headlines whose level moved, in the comparison asked for."""
    if since and not then.runs:
        return f"Nothing had been computed by {since}, so the last period's changes are shown."
    asked = [explanation for explanation in explanations if explanation.before or not then.runs]
    rows = changes.change_rows(overview.by_importance(), asked)
    if moved := [row for row in rows if len({*row.levels}) > 1]:
        return f"Since {start}, {counted(len(moved), 'headline')} moved. {in_words(moved[0])}"
    return f"No headline has moved since {start}."


def in_words(row: changes.ChangeRow) -> str:
    (before, after), reading = row.levels, row.reading
    return (
        f"{reading.headline.title} ({reading.run.dataset}) went from {before} in "
        f"{row.before.period} to {after} in {row.after.period}: "
        f"{row.why[:1].lower()}{row.why[1:]}"
    )


def show_all(explanations: list[Explanation]) -> None:
    parts = {
        f"Since {start}": [explanation for explanation in explanations if explanation.before],
        "Over the last period, where there is no earlier run": [
            explanation for explanation in explanations if not explanation.before
        ],
    }
    for title, part in parts.items():
        if rows := changes.change_rows(overview.by_importance(), part):
            page.caption(title, changes.HOW_TO_READ, partial(as_csv, changes.bridge_sheet(part)))
            st.html(render("overview/changes.html", rows=rows))
    if rows := changes.change_rows(overview.by_importance(specialist=True), explanations):
        with page.for_specialists():
            st.html(render("overview/changes.html", rows=rows))


def show_one(explanations: list[Explanation]) -> None:
    offered: dict[str, tuple[Explanation, Bridge]] = {}
    for explanation in explanations:
        for bridge in (one for one in explanation.bridges if one.causes):
            key = f"{bridge.headline.indicator}:{explanation.after.dataset}"
            offered[f"{key}:{bridge.headline.subject}" if key in offered else key] = (
                explanation,
                bridge,
            )
    if not offered:
        page.text("No headline has a value on both sides.", quiet=True)
        return
    names = {
        key: f"{one.headline.title} · {of.after.dataset}" for key, (of, one) in offered.items()
    }
    place = {key_of(reading): at for at, reading in enumerate(overview.by_importance())}

    def importance(key: str) -> int:
        headline, dataset = offered[key][1].headline, offered[key][0].after.dataset
        return place.get((headline.indicator, headline.subject, dataset), len(place))

    options = sorted(offered, key=importance)
    key = page.choose("Headline", options, key="headline", names=names.__getitem__, width=420)
    explanation, bridge = offered[key]
    rows = changes.change_rows(overview.readings, [replace(explanation, bridges=[bridge])])
    page.finding(in_words(rows[0]) if rows else f"{names[key]} shows no change to explain.")
    left, right = st.columns(2, gap="large")
    with left:
        page.show(changes.waterfall(bridge))
    if bridge.movers:
        with right:
            page.show(changes.movers(bridge))


def show_inputs(explanations: list[Explanation]) -> None:
    restated = changes.restated_once(explanations)
    figures = page.frame_of(changes.restated_sheet(restated)).rename(columns={"subject": "id"})
    settings = page.frame_of(changes.settings_sheet(explanations))
    page.finding(
        f"Since {start}: {counted(len(figures), 'figure')} restated, and "
        f"{counted(len(settings), 'setting')} changed."
    )
    units = figures["kind"].map({Kind.BALANCE_SHEETS.value: "thousands"}).fillna("as loaded")
    for explanation in restated:
        for sentence in changes.restated_in_words(explanation):
            page.text(sentence)
    page.show_table(
        figures.assign(unit=units),
        title="Restated inputs",
        how_to_read="Figures that both runs had and that differ. A balance sheet shows the item "
        "that moved most, and a loan book its total, or “details” if that is the same. An empty "
        "“after” beside a figure was withdrawn.",
        formats={"before": "localized", "after": "localized"},
        if_empty="No input was restated.",
    )
    page.show_table(settings, title="Changed settings", if_empty="No setting changed.")
    for explanation in explanations:
        if explanation.before and explanation.before.code_version != explanation.after.code_version:
            versions = f"from {explanation.before.code_version} to {explanation.after.code_version}"
            page.text(
                f"The code behind {explanation.after.dataset} changed {versions}.", quiet=True
            )


now = page.published()
with st.container(horizontal=True, vertical_alignment="bottom"):
    page.title(
        "What changed",
        "Since each dataset's previous run, or since a day such as the last committee's.",
    )
    since = page.choose_day("Since", key="since", latest=page.today())
if not now.runs:
    page.stop_empty()

start = since or "the previous run"
then = Published.as_of(page.database(), end_of(since)) if since else previous(now)
pairs = [(then.runs.get((run.analysis, run.dataset)), run) for run in in_order(now)]
compared = [(before, after) for before, after in pairs if before != after]
with st.spinner("Recomputing the steps between the runs. This is done once.", show_time=True):
    explanations = [explanation for pair in compared if (explanation := explained(*pair))]
shown = [reading for run in in_order(now) for reading in page.readings_of(run)]
overview = Overview(shown, freshness(now, page.today()))
page.finding(finding(explanations))
if explanations:
    page.sections(
        {
            "All headlines": lambda: show_all(explanations),
            "One headline": lambda: show_one(explanations),
            "Inputs and settings": lambda: show_inputs(explanations),
        }
    )
if unchanged := [changes.run_title(after) for before, after in pairs if before == after]:
    page.note(f"Unchanged: {listed(unchanged)}.")
