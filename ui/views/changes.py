"""What changed since an earlier run or date, and why."""

from dataclasses import replace
from functools import partial

import streamlit as st

from monitor import page
from monitor.core.clock import end_of
from monitor.core.exporting import as_csv
from monitor.core.tasks import sharing
from monitor.core.words import counted, listed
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


def finding() -> str:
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


def show_all() -> None:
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


def show_one() -> None:
    place = {key_of(reading): at for at, reading in enumerate(overview.by_importance())}
    offered, order, names = {}, {}, {}
    for explanation in explanations:
        for bridge in (one for one in explanation.bridges if one.causes):
            headline, dataset = bridge.headline, explanation.after.dataset
            key = f"{headline.indicator}:{dataset}"
            key = f"{key}:{headline.subject}" if key in offered else key
            importance = place.get((headline.indicator, headline.subject, dataset), len(place))
            offered[key], order[key] = (explanation, bridge), (not bridge.change, importance)
            names[key] = f"{headline.title} · {dataset}"
    if not offered:
        page.finding("No headline has a value on both sides.")
        return
    names = {key: names[key] for key in sorted(order, key=order.__getitem__)}
    explanation, bridge = offered[key := page.choose("Headline", names, key="headline", width=420)]
    rows = changes.change_rows(overview.readings, [replace(explanation, bridges=[bridge])])
    page.finding(in_words(rows[0]) if rows else f"{names[key]} shows no change to explain.")
    figures = [changes.waterfall(bridge), *([changes.movers(bridge)] if bridge.movers else [])]
    page.side_by_side(*(partial(page.show, figure) for figure in figures))


def show_inputs() -> None:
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
    for before, after in compared:
        if before and before.code_version != after.code_version:
            versions = f"from {before.code_version} to {after.code_version}"
            page.text(f"The code behind {changes.run_title(after)} changed {versions}.", quiet=True)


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
page.finding(finding())
if explanations:
    views = {"All headlines": show_all, "One headline": show_one}
    page.sections(views | {"Inputs and settings": show_inputs})
if unchanged := [changes.run_title(after) for before, after in pairs if before == after]:
    page.note(f"Unchanged: {listed(unchanged)}.")
