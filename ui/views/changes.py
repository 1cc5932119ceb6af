"""What changed since an earlier run or date, and why."""

import streamlit as st

from monitor import page
from monitor.core.clock import end_of
from monitor.core.exporting import as_csv
from monitor.engine.bridge import Bridge
from monitor.engine.diff import Explanation, explain, previous
from monitor.errors import MonitorError
from monitor.overview import changes
from monitor.overview.headlines import in_order
from monitor.store.database import DatabaseError
from monitor.store.published import Published
from monitor.store.runs import Run


def explained(before: Run, after: Run) -> Explanation | None:
    def work() -> Explanation | str:
        try:
            return explain(page.database(), page.settings(), before, after)
        except DatabaseError:
            raise  # which may pass, and so must not be remembered
        except MonitorError as error:
            return f"The change in {changes.named(after)} cannot be explained. {error}"

    found = page.remembered(after, ("explanation", before.id), work)
    if isinstance(found, str):
        page.note(found, "warning")
        return None
    return found


def show_all(explanations: list[Explanation]) -> None:
    sheet = changes.bridge_sheet(explanations)
    page.caption("Each headline's change, by cause", changes.HOW_TO_READ, lambda: as_csv(sheet))
    st.html(changes.bridge_table(explanations))


def show_one(explanations: list[Explanation]) -> None:
    found: dict[str, tuple[Explanation, Bridge]] = {
        f"{bridge.headline.indicator}:{each.after.dataset}": (each, bridge)
        for each in explanations
        for bridge in each.bridges
        if bridge.causes
    }
    if not found:
        page.text("No headline has a value on both sides.", quiet=True)
        return
    names = {key: f"{one.headline.title} · {of.after.dataset}" for key, (of, one) in found.items()}
    key = page.choose("Headline", list(found), key="headline", names=names.__getitem__, width=420)
    _, bridge = found[key]
    left, right = st.columns(2, gap="large")
    with left:
        page.show(changes.waterfall(bridge))
    if bridge.movers:
        with right:
            page.show(changes.movers(bridge))


def show_inputs(explanations: list[Explanation]) -> None:
    page.show_table(
        page.frame_of(changes.restated_sheet(explanations)),
        title="Restated inputs",
        how_to_read="Figures that both runs had and that differ. A balance sheet shows the item "
        "that moved most, and a loan book its total. An empty “after” was withdrawn.",
        formats={"before": "localized", "after": "localized"},
        if_empty="No input was restated.",
    )
    page.show_table(
        page.frame_of(changes.settings_sheet(explanations)),
        title="Changed settings",
        if_empty="No setting changed.",
    )
    for each in explanations:
        if each.before and each.before.code_version != each.after.code_version:
            versions = f"from {each.before.code_version} to {each.after.code_version}"
            page.text(f"The code behind {each.after.dataset} changed {versions}.", quiet=True)


def show_runs(words: str, runs: list[Run]) -> None:
    if runs:
        page.note(f"{words}: {', '.join(map(changes.named, runs))}.")


now = page.published()
with st.container(horizontal=True, vertical_alignment="bottom"):
    page.title(
        "What changed",
        "Since each dataset's previous run, or since a day such as the last committee's.",
    )
    since = page.choose_day("Since", key="since", latest=page.today())
if not now.runs:
    page.stop_empty()

then = Published.as_of(page.database(), end_of(since)) if since else previous(now)
pairs = [(then.runs.get((run.analysis, run.dataset)), run) for run in in_order(now)]
compared = [(before, after) for before, after in pairs if before and before != after]
with st.spinner("Recomputing the steps between the runs. This is done once.", show_time=True):
    found = [each for pair in compared if (each := explained(*pair))]
if found:
    page.sections(
        {
            "All headlines": lambda: show_all(found),
            "One headline": lambda: show_one(found),
            "Inputs and settings": lambda: show_inputs(found),
        }
    )
show_runs("Unchanged", [after for before, after in pairs if before == after])
show_runs("New, with no earlier run to compare", [after for before, after in pairs if not before])
